"""Tables of sentences, and files of prose, as collections to search."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import chain, islice
from pathlib import Path

from graphseer.errors import InputError
from graphseer.formats.layout import Key
from graphseer.formats.records import Header, with_positions
from graphseer.formats.tables import Row, Table, as_text, open_table
from graphseer.formats.text import extension, open_text
from graphseer.graphs import Graphs
from graphseer.text.parsing import parse
from graphseer.text.trees import Sentence

TEXT_NAMES = ("text", "sentence", "question", "query")
_TEXT = Key(
    "text", lambda cell: 2 * (cell.casefold() in TEXT_NAMES), lambda value: False, "Call it 'text'."
)
_PROSE = "line"  # the one column of a file without a header


def holds_sentences(path: Path) -> bool:
    """A table with a column of text and none named SMILES, or a .txt file of prose."""
    from graphseer.chem.parsing import is_smiles

    try:
        with _open_sentences(path) as table:
            rows = [list(map(as_text, row.values)) for row in islice(table.rows, 30)]
    except InputError:
        return False
    headless = table.columns == [_PROSE]
    names = rows[0] if headless and rows else table.columns
    if not rows or any("smiles" in name.casefold() for name in names):
        return False

    # "I", "No" and "B" are SMILES too, so a column of molecules must hold mostly longer ones.
    def holds_molecules(cells: Sequence[str]) -> bool:
        firsts = [cell.split()[0] for cell in cells if cell.strip()]
        valid = [first for first in firsts if is_smiles(first)]
        telling = len(valid) == len(cells) or any(len(first) > 2 for first in valid)
        return 2 * len(valid) > len(cells) and telling

    if headless:  # words between spaces; a table of molecules may have other separators
        lines = [row[0].split() for row in rows]
        wordy = sum(len(words) > 1 and words[1].strip(",.?!").isalpha() for words in lines)
        return 2 * wordy > len(lines) and not holds_molecules(
            [re.split("[,;]", r[0])[0] for r in rows]
        )
    columns = list(zip(*rows, strict=True))
    others = [c for c in columns if any(len(cell) > 2 for cell in c)]
    return not any(map(holds_molecules, [columns[table.structure], *others]))


def read_sentences(path: Path, parser: str | None = None, position: int = 0) -> Graphs:
    """One graph for each row of a table's text column, or for each line of a .txt file."""
    with _open_sentences(path) as table:
        rows = list(table.rows)
    for row in rows:
        if row.problem or not as_text(row.values[table.structure]).strip():
            raise InputError(f"{path}, line {row.line}: {row.problem or 'the text is empty'}.")
    header = Header(table.columns, table.structure)
    columns = header.texts(rows, "text")
    records = (
        Sentence([], name, {c: v[n] for c, v in columns.items()}, f"{path}, line {rows[n].line}")
        for n, name in enumerate(with_positions(header.ids(rows), position))
    )
    return parse(columns["text"], parser, records)


@contextmanager
def _open_sentences(path: Path) -> Iterator[Table]:
    """A .txt file is prose unless its first line names a column of text."""
    if extension(path) == ".txt":
        with open_text(path) as text:
            rows = (Row(n, [line.strip()]) for n, line in enumerate(text, 1) if line.strip())
            first = list(islice(rows, 1))
            cells = re.split("[\t,;|]", first[0].values[0]) if first else []
            if not any(_TEXT.name_rank(cell.strip(' "')) for cell in cells):
                yield Table(str(path), [_PROSE], chain(first, rows))
                return
    with open_table(path, _TEXT) as table:
        yield table
