"""Streaming rows out, in the format of the file's extension or to standard output."""

import csv
import io
import json
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from itertools import chain, repeat
from math import inf, isfinite
from pathlib import Path
from typing import IO, Any

from graphseer.errors import InputError
from graphseer.execution.executor import Executor
from graphseer.execution.jobs import Job
from graphseer.execution.streams import batched
from graphseer.formats.archives import WORKBOOK_CELL, WORKBOOK_COLUMNS, WORKBOOK_ROWS
from graphseer.formats.atomic import staged
from graphseer.formats.sdf import format_record
from graphseer.formats.tables import as_text
from graphseer.formats.text import create_text, extension

Rows = Sequence[Sequence[Any]]
NUMBERS = "list<double>"  # the name of a type, for which Arrow has none
_DRAWINGS_WORTH_WORKERS = 2_000
_to_json = json.JSONEncoder(ensure_ascii=False, allow_nan=False, default=str).encode


@dataclass(frozen=True)
class Writer:
    """Takes rows of text, numbers and None, as often as needed."""

    put: Callable[[Rows], Any]
    takes_molfiles: bool = False

    def write(self, rows: Rows, molfiles: Iterable[str | None] = ()) -> None:
        """SDF output keeps a row's molfile. For "" it draws the SMILES, and for None nothing."""
        if self.takes_molfiles:
            given = zip(rows, chain(molfiles, repeat("")), strict=False)
            rows = [[*row, molfile] for row, molfile in given]
        self.put(rows)


@contextmanager
def open_writer(
    path: Path | None,
    columns: Sequence[str],
    *,
    types: Mapping[str, Any] | None = None,
    structure: int | None = None,
    executor: Executor | None = None,
) -> Iterator[Writer]:
    """The file appears only when the block ends without an error.

    `types` gives Parquet types (Arrow types or their names) for columns that the first rows might
    leave empty. `structure` is the position of the SMILES, which SDF output needs, and `executor`
    draws them if they are many.
    """
    if path is None:
        with _terminal(columns) if sys.stdout.isatty() else _csv(sys.stdout, columns, ",") as out:
            yield out
        return
    texts: dict[str, Callable[[IO[str]], AbstractContextManager[Writer]]] = {
        ".csv": lambda stream: _csv(stream, columns, ","),
        ".tsv": lambda stream: _csv(stream, columns, "\t"),
        ".txt": lambda stream: _csv(stream, columns, "\t"),
        ".jsonl": lambda stream: _json_lines(stream, columns),
    }
    if structure is not None:
        texts[".sdf"] = lambda stream: _sdf(stream, columns, structure, executor)
    binary = {
        ".parquet": lambda to: _parquet(to, columns, types or {}),
        ".xlsx": lambda to: _workbook(to, columns),
    }
    suffix = path.suffix.lower()
    if path.is_dir() or not (suffix in binary or extension(path) in texts):
        raise InputError(
            f"Can't write {path}. Name a file ending in {', '.join([*texts, *binary])}."
        )
    with staged(path) as draft:
        if suffix in binary:
            with binary[suffix](draft) as out:
                yield out
        else:
            with create_text(draft, path) as stream, texts[extension(path)](stream) as out:
                yield out


@contextmanager
def _csv(stream: IO[str], columns: Sequence[str], separator: str) -> Iterator[Writer]:
    def text(rows: Rows, end: str = "\n") -> str:
        csv.writer(buffer := io.StringIO(), delimiter=separator, lineterminator=end).writerows(rows)
        return buffer.getvalue()

    def write(rows: Rows) -> None:
        # csv quotes a lone carriage return only if its own line end holds one.
        if "\r" in (whole := text(rows)):
            whole = "".join(text([row], "\r\n")[:-2] + "\n" for row in rows)
        stream.write(whole)

    write([columns])
    yield Writer(write)


def json_record(columns: Sequence[str], row: Sequence[Any]) -> str:
    record = dict(zip(columns, row, strict=True))
    try:
        return _to_json(record)
    except ValueError:
        return _to_json(_finite(record))


def _finite(value: Any) -> Any:
    """JSON has no NaN and no infinity. A cell of a Parquet file may be a list or a record."""
    if isinstance(value, list | tuple):
        return list(map(_finite, value))
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    return None if isinstance(value, float) and not isfinite(value) else value


@contextmanager
def _json_lines(stream: IO[str], columns: Sequence[str]) -> Iterator[Writer]:
    yield Writer(lambda rows: stream.writelines(json_record(columns, row) + "\n" for row in rows))


@contextmanager
def _sdf(
    stream: IO[str], columns: Sequence[str], structure: int, executor: Executor | None
) -> Iterator[Writer]:
    job = Job(_draw, lambda request, _: ("", request[1]), rows=250)

    def write(rows: Rows) -> None:
        records = [(dict(zip(columns, map(as_text, r), strict=False)), r[-1]) for r in rows]
        wanted = [
            ("" if molfile is None else fields[columns[structure]], _title(fields))
            for fields, molfile in records
            if not molfile
        ]
        if executor and len(wanted) >= _DRAWINGS_WORTH_WORKERS:
            drawn = chain(*executor.map(job, batched(wanted, job.rows)))
        else:
            drawn = chain(_draw(wanted))
        for fields, given in records:
            molfile = given or next(drawn)
            if molfile.partition("\n")[0] == _title(fields):
                fields.pop("title", None)
            stream.write(format_record(molfile, fields))

    yield Writer(write, takes_molfiles=True)


def _title(fields: Mapping[str, str]) -> str:
    return fields.get("title", fields.get("id", ""))


def _draw(molecules: Sequence[tuple[str, str]]) -> list[str]:
    from graphseer.chem.parsing import smiles_to_molfile

    return [smiles_to_molfile(smiles, title) for smiles, title in molecules]


@contextmanager
def _parquet(path: Path, columns: Sequence[str], types: Mapping[str, Any]) -> Iterator[Writer]:
    import pyarrow as pa
    from pyarrow import parquet

    files: list[parquet.ParquetWriter] = []

    def first_type(name: str, values: list[Any]) -> pa.DataType:
        found = types[name] if name in types else pa.array(values).type
        if isinstance(found, str) and found == NUMBERS:
            return pa.list_(pa.float64())
        return pa.string() if found in ("string", pa.null()) else found

    def write(rows: Rows) -> None:
        values = [[row[i] for row in rows] for i in range(len(columns))]
        if not files:
            fields = [(c, first_type(c, v)) for c, v in zip(columns, values, strict=True)]
            files.append(parquet.ParquetWriter(path, pa.schema(fields)))
        schema = files[0].schema
        for i, kind in enumerate(schema.types):
            if kind == pa.string():  # a workbook's column may mix text and numbers
                values[i] = [None if value is None else str(value) for value in values[i]]
        files[0].write_table(pa.table(values, schema=schema))

    try:
        yield Writer(write)
        if not files:
            write([])
    finally:
        for file in files:
            file.close()


@contextmanager
def _workbook(path: Path, columns: Sequence[str]) -> Iterator[Writer]:
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE, KNOWN_TYPES

    book = Workbook(write_only=True)
    sheet = book.create_sheet("graphseer")
    written = 0

    def require_room(count: int, room: int, unit: str) -> None:
        if count > room:
            raise InputError(f"A workbook holds {room:,} {unit}. Write .csv or .parquet.")

    def cell(value: Any) -> Any:
        if value is None or value == "":
            return None
        plain = isinstance(value, KNOWN_TYPES) and not getattr(value, "tzinfo", None)
        # A workbook keeps 15 digits of a number, and has no infinity.
        inexact = (isinstance(value, int) and abs(value) >= 10**15) or value in (inf, -inf)
        if plain and not (inexact or isinstance(value, str | bytes)):
            return value
        require_room(len(str(value)), WORKBOOK_CELL, "characters in a cell")
        text = WriteOnlyCell(sheet, ILLEGAL_CHARACTERS_RE.sub("\ufffd", str(value)))
        text.data_type = "s"  # or text that starts with "=" would run as a formula
        return text

    def write(rows: Rows) -> None:
        nonlocal written
        require_room(written := written + len(rows), WORKBOOK_ROWS, "rows")
        for row in rows:
            sheet.append([cell(value) for value in row])

    require_room(len(columns), WORKBOOK_COLUMNS, "columns")
    try:
        write([columns])
        yield Writer(write)
    finally:
        book.save(path)


@contextmanager
def _terminal(columns: Sequence[str]) -> Iterator[Writer]:
    """A table for each batch of rows, without the columns that are empty in it."""
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    def shown(value: Any) -> Text:
        text = f"{value:.5g}" if isinstance(value, float) else as_text(value)
        return Text("".join(c if c.isprintable() else " " for c in text))

    def heading(name: str) -> Text:
        """The ends of an interval need not repeat the name of their value."""
        stem, _, end = name.rpartition("_")
        return shown(end if stem in columns and end in ("low", "high") else name)

    def write(rows: Rows) -> None:
        used = [i for i in range(len(columns)) if any(as_text(row[i]) for row in rows)]
        headers = [Column(heading(columns[i]), overflow="fold") for i in used]
        table = Table(*headers, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
        for row in rows:
            table.add_row(*(shown(row[i]) for i in used))
        Console().print(table)

    yield Writer(write)
