"""Any file of molecules as a table with a SMILES column."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import filterfalse, islice
from pathlib import Path

from graphseer.errors import InputError
from graphseer.formats.archives import WORKBOOK_EXTENSIONS
from graphseer.formats.delimited import SAMPLE_LINES
from graphseer.formats.layout import Key
from graphseer.formats.sdf import open_sdf
from graphseer.formats.tables import PARQUET_EXTENSIONS, Row, Table, open_table
from graphseer.formats.text import extension, open_text

SDF_EXTENSIONS = (".sdf", ".sd", ".mol")
SMILES_EXTENSIONS = (".smi", ".smiles", ".ism", ".cxsmiles")
TABLE_EXTENSIONS = (".csv", ".tsv", ".tab", ".txt", *PARQUET_EXTENSIONS, *WORKBOOK_EXTENSIONS)
MOLECULE_EXTENSIONS = TABLE_EXTENSIONS + SMILES_EXTENSIONS + SDF_EXTENSIONS

_SMILES_LINE = re.compile(r"(\S+(?:[ \t]+\|[^|]*\|)?)\s*(.*)", re.DOTALL)


def _name_rank(cell: str) -> int:
    name = cell.casefold().lstrip("# ")
    if name == "smiles":
        return 3
    if re.fullmatch(r"((canonical|isomeric|cx)[ _-]?)smiles", name):
        return 2
    if re.search(r"[,;\t|]", name):
        return 0  # a whole line, split by the wrong separator
    return int("smiles" in name or name in ("smi", "smile", "mol", "molecule", "structure"))


def _is_smiles(text: str) -> bool:
    from graphseer.chem.parsing import is_smiles

    return is_smiles(text)


_SMILES = Key(
    "SMILES",
    _name_rank,
    _is_smiles,
    "Call the right one 'smiles', or name it with --smiles-column.",
)


@contextmanager
def open_molecules(
    path: Path, smiles_column: str | None = None, convert: bool = True
) -> Iterator[Table]:
    """Stream a table, .smi or SDF file. `Table.structure` is the position of the SMILES.

    `convert` is that of `open_sdf`.
    """
    kind = extension(path)
    if kind in SDF_EXTENSIONS:
        opened = open_sdf(path, convert)
    elif kind in SMILES_EXTENSIONS:
        opened = _open_smi(path)
    elif smiles_column:
        wanted = smiles_column.strip().casefold()

        # Any likely column shows the layout, so that a wrong name is answered with the right ones.
        def rank(cell: str) -> int:
            return 4 if cell.casefold() == wanted else _name_rank(cell)

        opened = open_table(path, Key(repr(smiles_column), rank, _is_smiles, ""))
    else:
        opened = open_table(path, _SMILES)
    with opened as table:
        if smiles_column:
            table.structure = table.position(smiles_column, "--smiles-column")
        yield table


def table_of_smiles(smiles: Iterable[str]) -> Table:
    return Table("the input", ["smiles"], (Row(n, [text]) for n, text in enumerate(smiles, 1)))


@contextmanager
def _open_smi(path: Path) -> Iterator[Table]:
    """Each line is a SMILES and then its title, unless the file is a table."""
    with open_text(path) as text:
        head = list(islice(filter(None, map(str.strip, text)), SAMPLE_LINES))
    if not head:
        raise InputError(f"{path} is empty.")
    if _is_table(head):
        with open_table(path, _SMILES) as table:
            table.rows = filterfalse(_is_comment, table.rows)
            yield table
        return
    with open_text(path) as text:
        lines = ((n, _SMILES_LINE.match(line.strip())) for n, line in enumerate(text, 1))
        rows = (Row(n, list(found.groups())) for n, found in lines if found and found[1][0] != "#")
        yield Table(str(path), ["smiles", "title"], rows)


def _is_comment(row: Row) -> bool:
    return str(row.values[0]).startswith("#") and not any(row.values[1:])


def _is_table(lines: list[str]) -> bool:
    """It has a header, or more tabs, or SMILES only in cells, as when columns are pasted."""
    if lines[0].count("\t") > 1 or any(_name_rank(c) > 1 for c in re.split(r"[\s,;]+", lines[0])):
        return True
    lines = [line for line in lines if line[0] != "#"]
    first = sum(_is_smiles(line.split()[0]) for line in lines)
    if 2 * first > len(lines):
        return False
    rows = (re.split('[\t,;"]', line) for line in lines)
    return sum(any(_is_smiles(cell.strip()) for cell in row) for row in rows) > first
