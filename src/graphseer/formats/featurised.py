"""Molecules with their rows, chunk by chunk: featurised from a file, or from a stored folder."""

from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple, TypeVar

from graphseer.chem.columns import Featurisation, installed_rdkit
from graphseer.errors import InputError
from graphseer.formats.folders import FolderFormat, load_graphs, save_graphs
from graphseer.formats.molecules import open_molecules
from graphseer.formats.tables import Row, Table, as_text
from graphseer.graphs import Graphs, Strings
from graphseer.threads import map_in_processes

FEATURISED = FolderFormat("featurised folder", 1)
SHARD_ROWS = 10_000

# By conformer mode: the rows in a task, few enough to stay in the CPU's cache, and in a chunk.
_TASK_ROWS = {"none": 200, "fast": 25, "paper": 5}
_CHUNK_ROWS = {"none": 1000, "fast": 250, "paper": 100}
_TASKS_WORTH_WORKERS = {"none": 50, "fast": 16, "paper": 4}  # starting them takes a second

Item = TypeVar("Item")


class Chunk(NamedTuple):
    """One graph for each row, with the text columns `note` and `error`; a bad row has no nodes."""

    rows: list[Row]
    graphs: Graphs


@dataclass(frozen=True)
class Source:
    """`table` describes the columns; its rows arrive in `chunks`."""

    table: Table
    chunks: Iterator[Chunk]
    workers: int = 0  # processes that featurise while the chunks are read


@contextmanager
def open_source(
    path: Path, featurisation: Featurisation, workers: int, smiles_column: str | None = None
) -> Iterator[Source]:
    """A file of molecules, featurised by at most that many processes, or a featurised folder."""
    if path.is_dir():
        source = _stored(path, featurisation)
        table = source.table
        if smiles_column and table.position(smiles_column, "--smiles-column") != table.structure:
            raise InputError(f"{path} was featurised from {table.columns[table.structure]!r}.")
        yield source
    else:
        with open_molecules(path, smiles_column) as table:
            yield featurise_table(table, featurisation, workers)


def featurise_table(table: Table, featurisation: Featurisation, workers: int) -> Source:
    mode = featurisation.conformers
    tasks = _batched(table.rows, _TASK_ROWS[mode])
    first_tasks = list(islice(tasks, _TASKS_WORTH_WORKERS[mode]))
    workers = workers if len(first_tasks) == _TASKS_WORTH_WORKERS[mode] else 0
    waiting: deque[list[Row]] = deque()

    def requests() -> Iterator[tuple[list[str], list[str]]]:
        for rows in chain(first_tasks, tasks):
            waiting.append(rows)
            yield [as_text(r.values[table.structure]) for r in rows], [r.problem for r in rows]

    # Workers prepare the next chunks while the caller works on this one.
    per_chunk = _CHUNK_ROWS[mode] // _TASK_ROWS[mode]
    results = map_in_processes(
        partial(_featurise, featurisation), requests(), workers, 2 * per_chunk
    )
    chunks = (Chunk(waiting.popleft(), graphs) for graphs in results)
    return Source(table, _merged(chunks, per_chunk), workers)


def write_featurised(
    path: Path, table: Table, chunks: Iterable[Chunk], featurisation: Featurisation
) -> None:
    """Store the graphs, and every cell of the table as text, in shards."""
    shards: list[str] = []
    manifest = {
        "featurisation": featurisation.to_json(),
        "rdkit_version": installed_rdkit(),
        "source": Path(table.name).name,
        "columns": table.columns,
        "structure": table.structure,
        "decimal_comma": table.decimal_comma,
        "shards": shards,
    }
    with FEATURISED.writing(path, manifest) as folder:
        for rows, graphs in _merged(chunks, SHARD_ROWS // _CHUNK_ROWS[featurisation.conformers]):
            text = {"line": Strings.of(str(row.line) for row in rows), **graphs.columns}
            text["molfile"] = Strings.of(row.molfile for row in rows)
            for i in range(len(table.columns)):
                text[f"cell{i}"] = Strings.of(as_text(row.values[i]) for row in rows)
            shards.append(f"shard-{len(shards):05d}")
            save_graphs(replace(graphs, columns=text), folder / shards[-1])


def stored_featurisation(path: Path) -> Featurisation:
    with FEATURISED.reading(path) as manifest:
        return Featurisation.from_json(manifest["featurisation"])


def _featurise(featurisation: Featurisation, request: tuple[list[str], list[str]]) -> Graphs:
    from graphseer.chem.featurise import featurise

    smiles, problems = request
    graphs = featurise(
        ["" if p else s for s, p in zip(smiles, problems, strict=True)], featurisation
    )
    errors = Strings.of(p or e for p, e in zip(problems, graphs.columns["error"], strict=True))
    return replace(graphs, columns={**graphs.columns, "error": errors})


def _stored(path: Path, featurisation: Featurisation) -> Source:
    with FEATURISED.reading(path) as manifest:
        Featurisation.from_json(manifest["featurisation"])  # refuses features of a later release
        name, shards = f"{path} ({manifest['source']})", manifest["shards"]
        table = Table(
            name, manifest["columns"], iter(()), manifest["structure"], manifest["decimal_comma"]
        )

    def chunks() -> Iterator[Chunk]:
        for shard in shards:
            with FEATURISED.reading(path):
                graphs = load_graphs(path / shard)
            text = graphs.columns
            names = ["line", "molfile", *(f"cell{i}" for i in range(len(table.columns)))]
            cells = zip(*(text[name] for name in names), strict=True)
            rows = [Row(int(line), values, molfile=molfile) for line, molfile, *values in cells]
            # Notes on conformers don't concern a model that reads none.
            notes = text["note"]
            if featurisation.conformers == "none":
                notes = Strings.of(_without_conformer_notes(note) for note in notes)
            remarks = {"note": notes, "error": text["error"]}
            yield Chunk(rows, featurisation.select(replace(graphs, columns=remarks)))

    return Source(table, chunks())


def _without_conformer_notes(note: str) -> str:
    return "; ".join(part for part in note.split("; ") if "conformer" not in part)


def _batched(items: Iterable[Item], size: int) -> Iterator[list[Item]]:
    stream = iter(items)
    while batch := list(islice(stream, size)):
        yield batch


def _merged(chunks: Iterable[Chunk], count: int) -> Iterator[Chunk]:
    for parts in _batched(chunks, count):
        rows = [row for part in parts for row in part.rows]
        yield Chunk(rows, Graphs.concat([part.graphs for part in parts]))
