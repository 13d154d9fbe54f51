"""Streaming rows from delimited text, Parquet and workbooks."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import chain, count, islice
from pathlib import Path
from typing import Any, NamedTuple

from graphseer import limits
from graphseer.errors import InputError
from graphseer.formats.archives import WORKBOOK_EXTENSIONS, open_sheets, several_sheets
from graphseer.formats.delimited import SAMPLE_LINES, split_rows
from graphseer.formats.layout import Key, Layout, find_layout
from graphseer.formats.text import extension, open_text, require_file

PARQUET_EXTENSIONS = (".parquet", ".pq")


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
    remarks: list[str] = field(default_factory=list)  # guesses about the layout, to tell the user
    short_lines: list[int] = field(default_factory=list)  # of padded rows; fills as they stream

    def all_remarks(self) -> list[str]:
        """To be asked once the rows have been read."""
        lines = ", ".join(map(str, self.short_lines[:10])) + ", ..." * (len(self.short_lines) > 10)
        short = f"{self.name} has short rows, whose last cells were taken as empty: line {lines}."
        return self.remarks + [short] * bool(lines)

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


def as_text(value: Any) -> str:
    return "" if value is None else str(value)


def distinct_names(names: Iterable[str], taken: Iterable[str] = ()) -> list[str]:
    """Number any name that is already in use: a, a_2, a_3."""
    used, result = set(taken), []
    numbers: dict[str, Iterator[int]] = {}
    for name in names:
        options = chain([name], (f"{name}_{n}" for n in numbers.setdefault(name, count(2))))
        result.append(next(option for option in options if option not in used))
        used.add(result[-1])
    return result


@contextmanager
def open_table(path: Path, key: Key | None = None) -> Iterator[Table]:
    """Without a key, the header is the first row that is as wide as the table."""
    kind = extension(path)
    if kind in PARQUET_EXTENSIONS:
        with _parquet(path, key) as table:
            yield table
    elif kind in WORKBOOK_EXTENSIONS:
        with _workbook(path, key) as table:
            yield table
    else:
        with open_text(path) as text:
            separator, layout, cells = split_rows(str(path), text, key)
            table = _assemble(str(path), (Row(*row) for row in cells), layout, key, separator)
            table.decimal_comma = True if separator == ";" else None
            yield table


def _layout(sample: list[Row], key: Key | None) -> Layout:
    return find_layout([[as_text(value).strip() for value in row.values] for row in sample], key)


def _assemble(
    name: str, rows: Iterator[Row], layout: Layout, key: Key | None, separator: str | None = None
) -> Table:
    sample = list(islice(rows, SAMPLE_LINES))
    if not sample:
        raise InputError(f"{name} is empty.")
    widest = max(sample, key=lambda row: len(row.values))
    if separator != " ":  # there, a title or a sentence may have any number of words
        where = f"{name}, line {widest.line},"
        limits.require_within(len(widest.values), limits.COLUMNS, where, "columns")
    if key and not layout.found:
        start = ", ".join(map(as_text, sample[0].values))[:200]
        raise InputError(f"{name} has no {key.label} column. It starts: {start!r}. {key.advice}")
    if layout.header is None:
        width = max(len(row.values) for row in sample)
        names = [""] * (min(width, layout.key + 2) if separator == " " else width)
        names[layout.key] = key.label.lower() if key else ""
    else:
        header, sample = sample[layout.header], sample[layout.header + 1 :]
        names = [as_text(value).strip() for value in header.values]
    limits.require_within(len(names), limits.COLUMNS, name, "columns")
    table = Table(
        name, distinct_names(n or f"column_{i}" for i, n in enumerate(names, 1)), rows, layout.key
    )
    if key and layout.rivals:
        options = ", ".join(table.columns[i] for i in (layout.key, *layout.rivals))
        raise InputError(f"{name} has several {key.label} columns: {options}. {key.advice}")
    if (
        key
        and layout.header is not None
        and (layout.header or key.name_rank(names[layout.key]) < 2)
    ):
        column = table.columns[layout.key]
        table.remarks.append(
            f"{name}: the header is line {header.line}, with {key.label} in {column!r}."
        )
    table.rows = _fitted(table, chain(sample, rows), separator)
    return table


def _fitted(table: Table, rows: Iterator[Row], separator: str | None) -> Iterator[Row]:
    """Give each row the header's width. Surplus cells join the last, so that no text is lost."""
    width = len(table.columns)
    last_is_title = separator == " " and table.columns[-1].casefold().startswith(
        ("name", "title", "column_")
    )
    for row in rows:
        values, found = row.values, len(row.values)
        if found == width:
            yield row
        elif found < width:  # spreadsheets leave out empty cells at the end
            if separator and len(table.short_lines) < SAMPLE_LINES:
                table.short_lines.append(row.line)
            yield Row(row.line, values + ["" if separator else None] * (width - found))
        elif not any(as_text(value).strip() for value in values[width:]):
            yield Row(row.line, values[:width])
        else:
            last = (separator or ",").join(map(as_text, values[width - 1 :]))
            problem = (
                "" if last_is_title else f"the row has {found} cells but the header has {width}"
            )
            yield Row(row.line, [*values[: width - 1], last], problem)


def _typed(records: Iterable[Sequence[Any]]) -> Iterator[Row]:
    for line, values in enumerate(records, 1):
        if any(as_text(value).strip() for value in values):
            yield Row(line, list(values))


@contextmanager
def _parquet(path: Path, key: Key | None) -> Iterator[Table]:
    import pyarrow as pa
    from pyarrow import parquet

    @contextmanager
    def reading() -> Iterator[None]:
        try:
            yield
        except (pa.ArrowException, OSError, ValueError, OverflowError) as error:
            cause = " ".join(str(error).split())
            raise InputError(f"{path} can't be read as Parquet: {cause:.200}") from None

    def records() -> Iterator[Sequence[Any]]:
        yield schema.names
        with reading():
            for batch in file.iter_batches(4096, use_threads=False):
                yield from zip(*(column.to_pylist() for column in batch.columns), strict=True)

    require_file(path)
    with reading():
        file = parquet.ParquetFile(path)
        schema = file.schema_arrow
    with file:
        rows = _typed(records())
        sample = list(islice(rows, SAMPLE_LINES))
        layout = _layout(sample, key)._replace(header=0)
        table = _assemble(str(path), chain(sample, rows), layout, key)
        table.arrow_types = dict(zip(table.columns, schema.types, strict=True))
        yield table


@contextmanager
def _workbook(path: Path, key: Key | None) -> Iterator[Table]:
    """The sheet that holds the key column. Two such sheets are ambiguous."""
    with open_sheets(path) as sheets:
        layouts = {
            title: _layout(list(islice(_typed(rows()), SAMPLE_LINES)), key)
            for title, rows in sheets.items()
        }
        level = max(layout.evidence[0] for layout in layouts.values())
        best, *rivals = (title for title in layouts if layouts[title].evidence[0] == level)
        if level and rivals:
            raise several_sheets(path, [best, *rivals])
        yield _assemble(str(path), _typed(sheets[best]()), layouts[best], key)
