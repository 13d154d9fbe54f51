"""Rows as JSON, or as a file to download."""

import json
import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from starlette.responses import Response

from graphseer.errors import InputError
from graphseer.execution.streams import batched
from graphseer.formats.tables import as_text
from graphseer.formats.writers import Writer, json_record, open_writer
from graphseer.web.work import Turns

_MEDIA = {
    "csv": "text/csv",
    "xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
    "sdf": "chemical/x-mdl-sdfile",
}
FORMATS = ("json", "html", *_MEDIA)
_FORMULA_STARTS = ("=", "+", "-", "@")
_ROWS_AT_ONCE = 20
_GROUPED = re.compile(r"^\D*[1-9]\d{0,2}(,\d{3})+(\.\d*)?$")


def require_format(name: str) -> None:
    if name not in FORMATS:
        raise InputError(f"The format must be one of {', '.join(FORMATS)}, not {name!r}.")


@dataclass(frozen=True)
class Sheet:
    """Each row comes with its molfile, or ""; `structure` is the position of the SMILES."""

    name: str
    columns: list[str]
    rows: list[tuple[list[Any], str]]
    structure: int | None
    remarks: Sequence[str] = ()

    def sorted_by(self, column: str, descending: bool) -> "Sheet":
        """As the page sorts: numbers before text, and empty cells last, in either direction."""
        position = self.columns.index(column)
        keys = _sort_keys([as_text(cells[position]).strip().lower() for cells, _ in self.rows])
        keyed = list(zip(keys, self.rows, strict=True))
        keyed.sort(key=lambda item: item[0], reverse=descending)
        keyed.sort(key=lambda item: item[0][0])
        return replace(self, rows=[row for _, row in keyed])

    async def response(self, kind: str, turns: Turns) -> Response:
        if kind == "json":
            records = (json_record(self.columns, cells) for cells, _ in self.rows)
            rows = ",".join(await turns.collect(records))
            body = f'{{"rows":[{rows}],"remarks":{json.dumps(list(self.remarks))}}}'
            return Response(body, media_type="application/json")
        if kind == "sdf" and self.structure is None:
            raise InputError("Only molecules can be written as sdf.")
        saving = {"content-disposition": f'attachment; filename="{self.name}.{kind}"'}
        return Response(await self._file(kind, turns), headers=saving, media_type=_MEDIA[kind])

    async def _file(self, kind: str, turns: Turns) -> bytes:
        # A workbook types its text as text; CSV can't.
        guard = as_inert if kind == "csv" else lambda cell: cell

        def write(out: Writer) -> Iterator[None]:
            for rows in batched(self.rows, _ROWS_AT_ONCE):
                out.write([list(map(guard, cells)) for cells, _ in rows], [m for _, m in rows])
                yield

        with TemporaryDirectory() as folder:
            path = Path(folder, f"{self.name}.{kind}")
            writer = open_writer(path, list(map(guard, self.columns)), structure=self.structure)
            async with turns.opening(writer) as out:
                await turns.collect(write(out))
            return await turns.aside(path.read_bytes)


def as_inert(cell: Any) -> Any:
    """Text that a spreadsheet would run as a formula gets an apostrophe. Numbers stay numbers."""
    if not isinstance(cell, str) or not cell.lstrip().startswith(_FORMULA_STARTS):
        return cell
    return cell if _as_number(cell.replace(",", ".")) is not None else f"'{cell}"


def _sort_keys(texts: list[str]) -> Iterator[tuple[int, Any]]:
    """A bound sorts as its number. Commas mark decimals, unless all could mark thousands."""
    comma = "" if all(_GROUPED.search(text) for text in texts if "," in text) else "."
    for text in texts:
        digits = text.replace(".", "") if comma and "," in text.rpartition(".")[2] else text
        value = _as_number(digits.lstrip("<>=~≤≥").replace(",", comma))
        yield (0, value) if value is not None else (1 if text else 2, text)


def _as_number(text: str) -> float | None:
    try:
        value = float(text)
    except ValueError:
        return None
    return value if math.isfinite(value) and "_" not in text else None
