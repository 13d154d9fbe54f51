"""Tables of molecules or sentences as collections to search."""

import re
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path

import numpy as np

from graphseer.chem.columns import Featurisation
from graphseer.errors import InputError
from graphseer.formats.featurised import featurise_table
from graphseer.formats.layout import Key
from graphseer.formats.molecules import open_molecules
from graphseer.formats.tables import Row, Table, as_text, distinct_names, open_table
from graphseer.formats.text import extension, open_text
from graphseer.graphs import Graphs, Strings
from graphseer.graphs.build import LINE, label_text, refuse_repeated_ids
from graphseer.text.parsing import parse
from graphseer.text.trees import Sentence
from graphseer.threads import Result, map_in_processes, workers

SEARCH_FEATURES = Featurisation(("element", "charge", "aromatic"), ("bond_type",), canonical=False)
ATOMS = "_atoms"  # the text column of each atom's position in its molfile
CHUNK = 2000  # molecules featurised at once
WORTH_WORKERS = 8  # chunks; below it, starting processes costs more than it saves
TEXT_NAMES = ("text", "sentence", "question", "query")

Skip = Callable[[str], None]


class LeftOut(str):
    """The message about a row that can't be read. It also carries the row's id."""

    id: str


_TEXT = Key(
    "text", lambda cell: 2 * (cell.casefold() in TEXT_NAMES), lambda value: False, "Call it 'text'."
)
_PROSE = "line"  # the one column of a file without a header


def from_smiles(smiles: Sequence[str]) -> Graphs:
    """Molecules to search or to search with. An unreadable one is an error."""
    graphs = _featurise(smiles)
    for text, error in zip(smiles, graphs.columns["error"], strict=True):
        if error:
            raise InputError(f"{text!r} can't be read as SMILES: {error}")
    return replace(graphs, columns={"smiles": Strings.of(text.strip() for text in smiles)})


def read_molecules(
    path: Path, skip: Skip, smiles_column: str | None = None, threads: int | None = None
) -> Graphs:
    """Every column is kept as text. `skip` is told of each row that can't be read."""
    with open_molecules(path, smiles_column) as table:
        rows, atoms, parts = [], [], []
        for chunk in featurise_table(table, SEARCH_FEATURES, workers(threads)).chunks:
            parts.append(chunk.graphs)
            for row in chunk.rows:
                rows.append(row._replace(molfile="") if row.molfile else row)
                atoms.append(_atom_numbers(row.molfile) if row.molfile and not row.problem else "")
    for remark in table.all_remarks():
        warnings.warn(remark, stacklevel=3)
    if not rows:
        raise InputError(f"{path} holds no molecules.")
    ids, columns = _ids(table, rows), _columns(table, rows, "smiles")
    if any(atoms):
        columns[ATOMS] = atoms
    graphs = Graphs.concat(parts)
    problems = list(graphs.columns["error"])
    if all(problems):
        raise InputError(f"{path} holds no readable molecule. Line {rows[0].line}: {problems[0]}")
    for row, name, problem in zip(rows, ids, problems, strict=True):
        if problem:
            message = LeftOut(f"{path}, line {row.line}: {problem}")
            message.id = name
            skip(message)
    kept = np.flatnonzero([not problem for problem in problems])
    refuse_repeated_ids([ids[n] for n in kept], lambda n: f"{path}, line {rows[kept[n]].line}")
    texts = {name: Strings.of(values) for name, values in columns.items()}
    graphs = replace(graphs, ids=Strings.of(ids), columns=texts)
    return graphs if len(kept) == len(rows) else graphs[kept]


def map_chunks(
    function: Callable[[Sequence[str]], Result], smiles: Sequence[str], threads: int | None
) -> list[Result]:
    """Apply a function to the SMILES in chunks, in worker processes if there are many."""
    chunks = [smiles[n : n + CHUNK] for n in range(0, len(smiles), CHUNK)]
    processes = workers(threads) if len(chunks) >= WORTH_WORKERS else 0
    return list(map_in_processes(function, chunks, processes))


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


def read_sentences(path: Path, parser: str | None = None) -> Graphs:
    """One graph for each row of a table's text column, or for each line of a .txt file."""
    with _open_sentences(path) as table:
        rows = list(table.rows)
    for row in rows:
        if row.problem or not as_text(row.values[table.structure]).strip():
            raise InputError(f"{path}, line {row.line}: {row.problem or 'the text is empty'}.")
    columns = _columns(table, rows, "text")
    records = (
        Sentence([], name, {c: v[n] for c, v in columns.items()}, f"{path}, line {rows[n].line}")
        for n, name in enumerate(_ids(table, rows))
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


def _atom_numbers(molfile: str) -> str:
    from graphseer.chem.numbering import molfile_atom_numbers

    return " ".join(map(str, molfile_atom_numbers(molfile)))


def _featurise(smiles: Sequence[str]) -> Graphs:
    from graphseer.chem.featurise import featurise

    return featurise(smiles, SEARCH_FEATURES)


def _ids(table: Table, rows: Sequence[Row]) -> list[str]:
    """The `id` column, else the title, else the position."""
    names = [name.casefold() for name in table.columns]
    sources = [names.index(name) for name in ("id", "title") if name in names]

    def options(position: int, row: Row) -> Iterator[str]:
        return chain((label_text(row.values[c]).strip() for c in sources), [str(position)])

    return [next(filter(None, options(position, row))) for position, row in enumerate(rows)]


def _columns(table: Table, rows: Sequence[Row], key: str) -> dict[str, list[str]]:
    others = [
        c
        for c, name in enumerate(table.columns)
        if c != table.structure and name.casefold() != "id"
    ]
    names = distinct_names([table.columns[c] for c in others], [key, LINE])
    return {
        key: [as_text(row.values[table.structure]).strip() for row in rows],
        **{n: [as_text(row.values[c]) for row in rows] for n, c in zip(names, others, strict=True)},
        LINE: [str(row.line) for row in rows],
    }
