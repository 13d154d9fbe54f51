"""Molecules with their rows, chunk by chunk: featurised from a file, or from a stored folder."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from pathlib import Path

from graphseer.chem.columns import Featurisation, installed_rdkit
from graphseer.errors import InputError
from graphseer.execution.executor import Executor
from graphseer.execution.streams import batched
from graphseer.formats import shards
from graphseer.formats.featurising import Chunk, featurising, requests
from graphseer.formats.folders import FolderFormat, load_graphs, save_graphs
from graphseer.formats.molecules import open_molecules
from graphseer.formats.row_jobs import map_rows
from graphseer.formats.tables import Row, Table, as_text
from graphseer.graphs import Graphs, Strings

FEATURISED = FolderFormat("featurised folder", 1)


@dataclass(frozen=True)
class Source:
    """`table` describes the columns; its rows arrive in `chunks`."""

    table: Table
    chunks: Iterator[Chunk]


@contextmanager
def open_source(
    path: Path,
    featurisation: Featurisation,
    workers: int,
    smiles_column: str | None = None,
    seconds: float | None = None,
) -> Iterator[Source]:
    """A file of molecules, featurised by at most that many processes, or a featurised folder."""
    if path.is_dir():
        stored = StoredMolecules(path, featurisation, smiles_column)
        yield Source(stored.table, map(stored.chunk, stored.shards))
    else:
        with open_rows(path, smiles_column) as table:
            yield featurise_table(table, featurisation, workers, seconds)


@contextmanager
def open_rows(path: Path, smiles_column: str | None = None) -> Iterator[Table]:
    """The table of a file, or of a featurised folder, for the job of `featurising`."""
    if path.is_dir():
        stored = StoredMolecules(path, Featurisation(), smiles_column)
        yield replace(stored.table, rows=chain.from_iterable(map(stored.rows_again, stored.shards)))
    else:
        with open_molecules(path, smiles_column, convert=False) as table:
            yield table


def featurise_table(
    table: Table, featurisation: Featurisation, workers: int, seconds: float | None = None
) -> Source:
    """`seconds` limits the time for a molecule, as in `Executor`."""
    job, asked = featurising(featurisation), partial(requests, table, featurisation)
    done = map_rows(table, job, Executor(workers, seconds=seconds), asked)
    return Source(table, (Chunk.of(table, rows, graphs) for rows, graphs in done))


def write_featurised(
    path: Path,
    table: Table,
    featurisation: Featurisation,
    executor: Executor,
    on_rows: Callable[[int], None],
    on_shard: Callable[[list[Row], Graphs], None],
) -> list[str]:
    """Store the graphs, and every cell of the table as text, in shards; resume if interrupted.

    `on_rows` is told of rows as they are computed, and `on_shard` of every finished shard.
    Returns remarks for the user.
    """
    job, asked = featurising(featurisation), partial(requests, table, featurisation)
    settings = {"featurisation": featurisation.to_json(), "rdkit_version": installed_rdkit()}
    layout = {
        "source": Path(table.name).name,
        "columns": table.columns,
        "structure": table.structure,
        "decimal_comma": table.decimal_comma,
    }

    def compute(missing: Iterator[list[Row]]) -> Iterator[list[Graphs]]:
        return executor.map_shards(job, map(asked, missing), on_rows=on_rows)

    def save(rows: list[Row], parts: list[Graphs], folder: Path) -> None:
        rows, graphs = Chunk.of(table, rows, Graphs.concat(parts))
        text = {"line": Strings.of(str(row.line) for row in rows), **graphs.columns}
        text["molfile"] = Strings.of(row.molfile for row in rows)
        for i in range(len(table.columns)):
            text[f"cell{i}"] = Strings.of(as_text(row.values[i]) for row in rows)
        save_graphs(replace(graphs, columns=text), folder)

    FEATURISED.check_destination(path)
    reading = {"structure": table.structure, "timeout": executor.seconds}
    with shards.resumable(path, {**settings, **reading}) as run:
        for rows, folder in run.shards(batched(table.rows, shards.SHARD_ROWS), compute, save):
            on_shard(rows, load_graphs(folder))
        if not run.names:
            raise InputError(f"{table.name} has no rows.")
        run.publish(FEATURISED, {**settings, **layout, "shards": run.names})
    return run.remarks()


def stored_featurisation(path: Path) -> Featurisation:
    with FEATURISED.reading(path) as manifest:
        return Featurisation.from_json(manifest["featurisation"])


class StoredMolecules:
    """A featurised folder, as a model with this featurisation reads it. `table` has no rows."""

    def __init__(self, path: Path, featurisation: Featurisation, smiles_column: str | None = None):
        self.path, self.featurisation = path, featurisation
        with FEATURISED.reading(path) as manifest:
            Featurisation.from_json(manifest["featurisation"])  # refuses a later release's features
            self.shards: list[Path] = [path / name for name in manifest["shards"]]
            self.table = table = Table(
                f"{path} ({manifest['source']})",
                manifest["columns"],
                iter(()),
                manifest["structure"],
                manifest["decimal_comma"],
            )
        if smiles_column and table.position(smiles_column, "--smiles-column") != table.structure:
            raise InputError(f"{path} was featurised from {table.columns[table.structure]!r}.")

    def load(self, shard: Path) -> Graphs:
        """A shard as it is stored, with every feature and every cell."""
        with FEATURISED.reading(self.path):
            return load_graphs(shard)

    def rows(self, shard: Path) -> list[Row]:
        text = self.load(shard).columns
        cells = zip(*(text[name] for name in self._row_columns()), strict=True)
        return [Row(int(line), values, "", molfile) for line, molfile, *values in cells]

    def rows_again(self, shard: Path) -> list[Row]:
        """For featurising anew: a row that failed, perhaps as it was ragged, still fails."""
        errors = self.load(shard).columns["error"]
        return [
            r._replace(problem=e) if e else r for r, e in zip(self.rows(shard), errors, strict=True)
        ]

    def graphs(self, shard: Path) -> Graphs:
        graphs, of_rows = self.load(shard), set(self._row_columns())
        text = {name: c for name, c in graphs.columns.items() if name not in of_rows}
        # Notes on conformers don't concern a model that reads none.
        if self.featurisation.conformers == "none" and len(text["note"].data):
            text["note"] = Strings.of(map(_without_conformer_notes, text["note"]))
        return self.featurisation.select(replace(graphs, columns=text))

    def chunk(self, shard: Path) -> Chunk:
        return Chunk(self.rows(shard), self.graphs(shard))

    def _row_columns(self) -> list[str]:
        return ["line", "molfile", *(f"cell{i}" for i in range(len(self.table.columns)))]


def _without_conformer_notes(note: str) -> str:
    return "; ".join(part for part in note.split("; ") if "conformer" not in part)
