"""Tables of molecules as collections to search."""

import re
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from graphseer.errors import InputError
from graphseer.execution.executor import Executor
from graphseer.execution.jobs import Job
from graphseer.execution.streams import batched
from graphseer.formats.layout import Key
from graphseer.formats.molecules import SDF_EXTENSIONS, SMILES_EXTENSIONS, open_molecules
from graphseer.formats.row_jobs import FAILED, map_rows
from graphseer.formats.tables import Row, as_text, distinct_names, open_table
from graphseer.formats.text import extension, open_text
from graphseer.graphs import Graphs, Strings
from graphseer.graphs.build import LINE, label_text, refuse_repeated_ids

# Internal text columns: each atom's position in its molfile, why a row can't be read, and the
# pattern of a SMARTS query.
ATOMS, PROBLEM, SMARTS = "_atoms", "_problem", "_smarts"

Skip = Callable[[str], None]


class LeftOut(str):
    """The message about a row that can't be read. It also carries the row's id."""

    id: str


_ID = Key(
    "id",
    lambda cell: 2 * (cell.casefold() in ("id", "title")),
    lambda value: False,
    "Call it 'id'.",
)


@dataclass(frozen=True)
class Header:
    """A table's column names, and which of them holds the structure."""

    columns: Sequence[str]
    structure: int

    def ids(self, rows: Sequence[Row]) -> list[str]:
        """The `id` column, else the title, else empty."""
        names, ids = [name.casefold() for name in self.columns], [""] * len(rows)
        for column in (names.index(name) for name in ("id", "title") if name in names):
            ids = [
                i or label_text(r.values[column]).strip() for i, r in zip(ids, rows, strict=True)
            ]
        return ids

    def texts(self, rows: Sequence[Row], key: str) -> dict[str, list[str]]:
        """Every column but the id. The structure comes first, and is called `key`."""
        others = [
            c
            for c, name in enumerate(self.columns)
            if c != self.structure and name.casefold() != "id"
        ]
        names = distinct_names(
            [self.columns[c] for c in others], [key, LINE, ATOMS, PROBLEM, SMARTS]
        )
        return {
            key: [as_text(row.values[self.structure]).strip() for row in rows],
            **{n: [as_text(r.values[c]) for r in rows] for n, c in zip(names, others, strict=True)},
            LINE: [str(row.line) for row in rows],
        }

    def parse(self, rows: Sequence[Row], fingerprint: bool = False) -> tuple[Graphs, Any]:
        """A graph for each row, and RDKit's `Molecules`. A row with a PROBLEM has no nodes."""
        from graphseer.chem.searchable import graphs_of, parse_records

        texts = self.texts(rows, "smiles")
        records = ((s, r.molfile, r.problem) for s, r in zip(texts["smiles"], rows, strict=True))
        molecules, texts["smiles"], texts[ATOMS], texts[PROBLEM] = parse_records(
            records, fingerprint
        )
        columns = {name: Strings.of(values) for name, values in texts.items()}
        ids = Strings.of(self.ids(rows))
        return replace(graphs_of(molecules), ids=ids, columns=columns), molecules

    def graphs(self, rows: Sequence[Row]) -> Graphs:
        return self.parse(rows)[0]


def excuse(row: Row, reason: str) -> Row:
    return row._replace(problem=f"{FAILED}: {reason}")


def from_smiles(smiles: Sequence[str]) -> Graphs:
    """Molecules to search or to search with. An unreadable one is an error."""
    from graphseer.chem.features import Molecules
    from graphseer.chem.searchable import graphs_of, parse_query

    def parse_one(text: str) -> Any:
        try:
            return parse_query(text)
        except InputError as problem:
            raise InputError(f"{text!r} can't be read as SMILES: {problem}") from None

    texts = [text.strip() for text in smiles]
    graphs = Graphs.concat(
        [graphs_of(Molecules(list(map(parse_one, t)))) for t in batched(texts, 250)]
    )
    ids = Strings.of(map(str, range(len(texts))))
    return replace(graphs, ids=ids, columns={"smiles": Strings.of(texts)})


def read_molecules(
    path: Path, skip: Skip, smiles_column: str | None = None, threads: int | None = None
) -> Graphs:
    """Every column is kept as text. `skip` is told of each row that can't be read."""
    with open_molecules(path, smiles_column, convert=False) as table:
        job = Job(Header(table.columns, table.structure).graphs, excuse)
        parts = [graphs for _, graphs in map_rows(table, job, Executor.of(threads))]
    for remark in table.all_remarks():
        warnings.warn(remark, stacklevel=3)
    [(graphs, _)] = readable([Graphs.concat(parts)] if parts else [], path, skip)
    lines = graphs.columns[LINE]
    refuse_repeated_ids(list(graphs.ids), lambda n: f"{path}, line {lines[n]}")
    return graphs


def readable(
    parts: Iterable[Graphs], path: Path, skip: Skip, position: int = 0
) -> Iterator[tuple[Graphs, np.ndarray]]:
    """Of each result of `Header.parse`: the molecules that could be read, and their rows in it.

    One without an id gets its position, counted on from `position`.
    """
    held_back, found = list[LeftOut](), False  # if no row is readable, one line says it all
    for graphs in parts:
        columns, ids = dict(graphs.columns), with_positions(graphs.ids, position)
        problems, position = columns.pop(PROBLEM), position + len(graphs)
        if not len(columns[ATOMS].data):
            del columns[ATOMS]
        for row in np.flatnonzero(np.diff(problems.ptr)).tolist():
            held_back.append(LeftOut(f"{path}, line {columns[LINE][row]}: {problems[row]}"))
            held_back[-1].id = ids[row]
        kept = np.flatnonzero(np.diff(problems.ptr) == 0)
        if found := found or len(kept) > 0:
            for message in held_back:
                skip(message)
            held_back.clear()
        graphs = replace(graphs, ids=ids, columns=columns)
        yield graphs if len(kept) == len(graphs) else graphs[kept], kept
    if held_back:
        first = held_back[0].removeprefix(f"{path}, line")
        raise InputError(f"{path} holds no readable molecule. Line{first}")
    if not found:
        raise InputError(f"{path} holds no molecules.")


def with_positions(ids: Iterable[str], first: int = 0) -> Strings:
    """An empty id becomes its position."""
    return Strings.of(name or str(position) for position, name in enumerate(ids, first))


def read_ids(path: Path) -> list[str]:
    """The `id` (or `title`) column of a table or a file of molecules, or one id a line."""
    kind = extension(path)
    if kind in (".txt", ".ids", ".lst", ""):
        with open_text(path) as text:
            lines = [line.strip() for line in text if line.strip()]
        if not lines or not any(map(_ID.name_rank, re.split("[\t,;]", lines[0]))):
            return lines
    with (
        open_molecules(path)
        if kind in SDF_EXTENSIONS + SMILES_EXTENSIONS
        else open_table(path, _ID) as table
    ):
        rows = list(table.rows)
    ids = Header(table.columns, table.structure).ids(rows)
    for row, name in zip(rows, ids, strict=True):
        if not name:
            raise InputError(f"{path}, line {row.line}: there is no id.")
    return ids
