"""Streaming rows from delimited text, Parquet and workbooks.

Sniffers are fooled by SMILES, so the separator and the header are taken from the line that names
the key column or, in a file that names none, from where that column's values are found.
"""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from itertools import chain, count, islice
from pathlib import Path
from typing import Any, NamedTuple
from zipfile import BadZipFile

from graphseer.errors import InputError
from graphseer.formats.text import extension, open_text, require_file

SEPARATORS = (",", "\t", ";", "|", " ")
SAMPLE_LINES = 60
_EXCEL_HINT = re.compile(r'"?sep=(.)"?\s*$')


class Row(NamedTuple):
    """`problem` says why the values can't be trusted; it is empty for a sound row."""

    line: int
    values: list[Any]
    problem: str = ""
    molfile: str = ""  # of an SD record, whose atoms are in another order than in its SMILES


@dataclass
class Table:
    """Values are text as typed, or as the file types them in Parquet and workbooks."""

    name: str
    columns: list[str]
    rows: Iterator[Row]
    structure: int = 0  # the position of the key column
    decimal_comma: bool | None = None  # None where the file's form leaves it open
    arrow_types: Mapping[str, Any] = field(default_factory=dict)

    def position(self, column: str, option: str) -> int:
        """Find a column by name, ignoring case and outer spaces unless they tell two apart."""
        if column in self.columns:
            return self.columns.index(column)
        found = [i for i, c in enumerate(self.columns) if c.casefold() == column.strip().casefold()]
        if len(found) != 1:
            raise InputError(
                f"{self.name} has no column {column!r}. Its columns are: "
                f"{', '.join(self.columns)}. Name one with {option}."
            )
        return found[0]


@dataclass(frozen=True)
class Key:
    """The column by which a table's layout is recognised."""

    label: str
    name_rank: Callable[[str], int]  # how surely a header cell names it; 0 for not at all
    is_value: Callable[[str], bool]
    advice: str


class _Layout(NamedTuple):
    evidence: tuple[int, ...]  # the separator that gives the most is the right one
    header: int | None  # positions in the sample
    body: int
    key: int
    is_table: bool = False  # the key was found among several columns


def as_text(value: Any) -> str:
    return "" if value is None else str(value)


def distinct_names(names: Iterable[str], taken: Iterable[str] = ()) -> list[str]:
    """Number any name that is already in use: a, a_2, a_3."""
    used, result = set(taken), []
    for name in names:
        options = chain([name], (f"{name}_{n}" for n in count(2)))
        result.append(next(option for option in options if option not in used))
        used.add(result[-1])
    return result


@contextmanager
def open_table(path: Path, key: Key | None = None) -> Iterator[Table]:
    """Without a key, the header is the first row that is as wide as the table."""
    kind = extension(path)
    if kind in (".parquet", ".pq"):
        with _parquet(path, key) as table:
            yield table
    elif kind in (".xlsx", ".xlsm"):
        with _workbook(path, key) as table:
            yield table
    else:
        with open_text(path) as text:
            yield _delimited(str(path), text, key)


def _delimited(name: str, text: Iterator[str], key: Key | None) -> Table:
    head = list(islice(text, SAMPLE_LINES))
    separators: Sequence[str] = SEPARATORS
    if head and (hint := _EXCEL_HINT.match(head[0])):
        separators, head[0] = [hint[1]], "\n"
    padded = {s: _is_padded(head, s) for s in separators}
    layouts = {
        s: _layout(list(_split(name, head, s, padded[s], whole=False)), key) for s in separators
    }
    # Names and titles hold spaces, so a space separates only where nothing else does.
    separator = max(separators, key=lambda s: layouts[s].evidence)
    if separator == " ":
        separator = next((s for s in separators if layouts[s].is_table), " ")
    rows = _split(name, chain(head, text), separator, padded[separator], whole=True)
    table = _assemble(name, rows, layouts[separator], key, spaced=separator == " ")
    table.decimal_comma = True if separator == ";" else None
    return table


def _is_padded(lines: list[str], separator: str) -> bool:
    """Whether the file is typed as `a, b, c`. In any other, a cell's spaces are its own."""
    text = "".join(lines)
    return text.count(f"{separator} ") > 0.8 * text.count(separator)


def _split(
    name: str, lines: Iterable[str], separator: str, padded: bool, *, whole: bool
) -> Iterator[Row]:
    """The rows that are not blank. An unclosed quote is an error: it would swallow rows."""
    if separator == " ":
        yield from (Row(n, cells) for n, line in enumerate(lines, 1) if (cells := line.split()))
        return
    ended = False

    def watched() -> Iterator[str]:
        nonlocal ended
        yield from lines
        ended = True

    reader, line = csv.reader(watched(), delimiter=separator, skipinitialspace=padded), 1
    try:
        for cells in reader:
            if ended and whole:
                raise csv.Error("a quotation mark is never closed")
            if "".join(cells).strip():
                yield Row(line, cells)
            line = reader.line_num + 1
    except csv.Error as error:
        if whole:
            raise InputError(f"{name}, line {line}: {error}. Check its quotation marks.") from None


def _layout(sample: list[Row], key: Key | None) -> _Layout:
    cells = [[as_text(value).strip() for value in row.values] for row in sample]
    filled = [sum(map(bool, row)) for row in cells]
    if key is None:
        width, rows = Counter(map(len, cells)).most_common(1)[0] if cells else (0, 0)
        top = next((i for i, row in enumerate(cells) if len(row) >= width), 0)
        return _Layout((rows > 0, rows * (width > 1)), top, top + 1, 0)

    def holds_value(row: list[str], column: int) -> bool:
        return column < len(row) and key.is_value(row[column])

    named = [
        (rank, filled[top], -top, -column)
        for top, row in enumerate(cells)
        for column, cell in enumerate(row)
        if (rank := key.name_rank(cell))
    ]
    # A sure name needs no proof, which spares loading RDKit. A vague one needs values below it.
    for rank, _, top, column in sorted(named, reverse=True):
        top, column = -top, -column
        below = cells[top + 1 :]
        follows = (
            [holds_value(row, column) for row in cells] if rank == 1 else [False] * top + [True]
        )
        if any(follows) and not any(follows[:top]):
            fitting = sum(len(row) == len(cells[top]) for row in below)
            evidence = (2, fitting > 0, rank, sum(follows), fitting)
            return _Layout(evidence, top, top + 1, column, fitting > 0 and len(cells[top]) > 1)

    hits = Counter(c for row in cells for c in range(len(row)) if holds_value(row, c))
    if not hits:
        return _Layout((0,), None, 0, 0)
    # Element symbols and yes/no letters are SMILES too, so variety counts before frequency.
    variety = {c: len({row[c] for row in cells if holds_value(row, c)}) for c in hits}
    column = max(hits, key=lambda c: (variety[c], hits[c], -c))
    first = next(i for i, row in enumerate(cells) if holds_value(row, column))
    header = _unnamed_header(cells, first, column)
    body = 0 if header is None else header + 1
    return _Layout((1, hits[column]), header, body, column, len(cells[first]) > 1)


def _unnamed_header(cells: list[list[str]], first: int, column: int) -> int | None:
    """The row above the first value that reads as names, not as a mistyped molecule."""
    for top, row in enumerate(cells[:first]):
        if len(row) >= len(cells[first]) and re.fullmatch(r"[^\W\d][\w .\-]*", row[column]):
            has_number = any(re.fullmatch(r"[-+]?[\d.,]+", cell) for cell in row)
            if not has_number and not re.search(r"[A-Za-z]\d.*[A-Za-z]", row[column]):
                return top
    return None


def _assemble(
    name: str, rows: Iterator[Row], layout: _Layout, key: Key | None, spaced: bool = False
) -> Table:
    sample = list(islice(rows, SAMPLE_LINES))
    if not sample:
        raise InputError(f"{name} is empty.")
    if key and not layout.evidence[0]:
        start = ", ".join(map(as_text, sample[0].values))[:200]
        raise InputError(f"{name} has no {key.label} column. It starts: {start!r}. {key.advice}")
    body = sample[layout.body :]
    if layout.header is None:
        width = max(len(row.values) for row in body)
        names = [""] * (min(width, layout.key + 2) if spaced else width)
        names[layout.key] = key.label.lower() if key else ""
    else:
        names = [as_text(value).strip() for value in sample[layout.header].values]
    names = distinct_names(name or f"column_{i}" for i, name in enumerate(names, 1))
    return Table(name, names, _fitted(chain(body, rows), len(names), spaced), layout.key)


def _fitted(rows: Iterator[Row], width: int, spaced: bool) -> Iterator[Row]:
    """Give each row the header's width. Surplus cells join the last, so that no text is lost."""
    for row in rows:
        values, found = row.values, len(row.values)
        if found == width:
            yield row
        elif found < width:  # spreadsheets leave out empty cells at the end
            yield Row(row.line, values + [""] * (width - found))
        elif not any(as_text(value).strip() for value in values[width:]):
            yield Row(row.line, values[:width])
        else:
            last = (" " if spaced else ",").join(map(as_text, values[width - 1 :]))
            problem = "" if spaced else f"the row has {found} cells but the header has {width}"
            yield Row(row.line, [*values[: width - 1], last], problem)


def _typed(records: Iterable[Sequence[Any]]) -> Iterator[Row]:
    for line, values in enumerate(records, 1):
        if any(as_text(value).strip() for value in values):
            yield Row(line, list(values))


@contextmanager
def _parquet(path: Path, key: Key | None) -> Iterator[Table]:
    import pyarrow as pa
    from pyarrow import parquet

    require_file(path)
    try:
        with parquet.ParquetFile(path) as file:
            records = chain.from_iterable(
                zip(*(column.to_pylist() for column in batch.columns), strict=True)
                for batch in file.iter_batches(4096, use_threads=False)
            )
            rows = _typed(chain([file.schema_arrow.names], records))
            sample = list(islice(rows, SAMPLE_LINES))
            layout = _layout(sample, key)._replace(header=0, body=1)
            table = _assemble(str(path), chain(sample, rows), layout, key)
            table.arrow_types = dict(zip(table.columns, file.schema_arrow.types, strict=True))
            yield table
    except pa.ArrowInvalid as error:
        raise InputError(f"{path} can't be read as Parquet: {error}") from None


@contextmanager
def _workbook(path: Path, key: Key | None) -> Iterator[Table]:
    """The sheet that holds the key column. Two such sheets are ambiguous."""
    import openpyxl

    require_file(path)
    try:
        book = openpyxl.load_workbook(path, read_only=True, data_only=True)
    except (BadZipFile, KeyError, ValueError) as error:
        raise InputError(f"{path} can't be read as a workbook: {error}.") from None
    with closing(book):
        layouts = {}
        for sheet in book.worksheets:
            sheet.reset_dimensions()  # some programs record a wrong size, which would hide rows
            layouts[sheet] = _layout(list(islice(_typed(sheet.values), SAMPLE_LINES)), key)
        best = max(layouts, key=lambda sheet: layouts[sheet].evidence[0])
        level = layouts[best].evidence[0]
        rivals = [sheet.title for sheet in layouts if level and layouts[sheet].evidence[0] == level]
        if len(rivals) > 1:
            raise InputError(
                f"{path} has a table on several sheets: {', '.join(rivals)}. "
                "Save the one you mean as a file of its own."
            )
        yield _assemble(str(path), _typed(best.values), layouts[best], key)
