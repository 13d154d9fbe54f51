"""Predicting a table of any length, here or on a cluster, in shards that survive a crash."""

import json
from collections.abc import Callable, Generator, Iterator
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from graphseer import threads
from graphseer.chem.columns import Featurisation, installed_rdkit
from graphseer.errors import InputError
from graphseer.execution.executor import Executor
from graphseer.execution.streams import batched, paired
from graphseer.formats import shards
from graphseer.formats.featurised import StoredMolecules
from graphseer.formats.featurising import FROM_MOLFILE, featurising, requests, with_smiles
from graphseer.formats.folders import MANIFEST
from graphseer.formats.tables import Row, Table
from graphseer.graphs import Graphs
from graphseer.prediction.manifest import BUNDLED

if TYPE_CHECKING:
    from graphseer.prediction.model import Model

MOST_FEEDERS = 3  # without conformers, more workers than this outrun a network on the CPU
_CELLS = "predictions.json"

Predicted = tuple[list[Row], list[list[Any]]]  # rows, and for each the cells that predicting adds


@dataclass(frozen=True)
class Predictor:
    """Stands for a model in whichever process it is sent to, and loads it there once."""

    folder: Path | None
    checksum: str
    device: str
    precision: str

    @classmethod
    def of(cls, folder: Path | None, device: str, precision: str) -> "Predictor":
        return cls(folder and folder.resolve(), _checksum(folder), device, precision)

    @property
    def model(self) -> "Model":
        return _load(self)

    def __call__(self, graphs: Graphs) -> list[list[Any]]:
        """For each row, the SMILES of its molfile, if it was read from one, and the added cells."""
        found = graphs.columns.get(FROM_MOLFILE, [""] * len(graphs))
        added = self.model.predict(graphs).rows()
        return [[smiles, *cells] for smiles, cells in zip(found, added, strict=True)]

    def feeders(self, cores: int) -> int:
        """The workers that featurise beside it. They cost about as much as a network on a CPU."""
        from graphseer.training.devices import choose_device

        if self.model.featurisation.conformers in ("fast", "paper"):
            return threads.workers(cores)
        if choose_device(self.device).type == "cpu":
            return min(cores // 2, MOST_FEEDERS)
        return cores - 1

    def settings(self) -> dict[str, Any]:
        """What a finished shard depends on, including what "auto" stands for on this machine."""
        from graphseer.training.devices import choose_device, compute_dtype

        best = choose_device("cpu" if self.device == "cpu" else "auto")
        return {
            "model": self.checksum,
            "device": [self.device, best.type],
            "precision": [self.precision, compute_dtype(best, self.precision)],
            "rdkit": installed_rdkit(),
        }


def _checksum(model: Path | None) -> str:
    return shards.checksum(model or BUNDLED, patterns=(MANIFEST, "*.safetensors"))


@lru_cache(1)
def _load(predictor: Predictor) -> "Model":
    from graphseer.prediction.model import Model

    if _checksum(predictor.folder) != predictor.checksum:
        raise InputError(
            f"A worker does not find the same model at {predictor.folder or BUNDLED}. "
            "Keep it unchanged, on a file system that all workers share."
        )
    return Model.load(predictor.folder, predictor.device, predictor.precision)


def predict_table(
    table: Table,
    featurisation: Featurisation,
    predictor: Predictor,
    executor: Executor,
    run: shards.Run | None,
    on_rows: Callable[[int], None],
) -> Generator[Predicted, None, None]:
    """With a `run`, whole shards, which it keeps; without, each batch as soon as it is done."""
    job, asked = featurising(featurisation), partial(requests, table, featurisation)

    def compute(pieces: Iterator[list[Row]]) -> Iterator[list[Any]]:
        for parts in executor.map_shards(job, map(asked, pieces), predictor, on_rows):
            yield [row for part in parts for row in part]

    pieces = batched(table.rows, shards.SHARD_ROWS if run else job.rows)
    for rows, results in _kept(run, pieces, compute, asked):
        yield _predicted(table, rows, results)


def predict_stored(
    stored: StoredMolecules, predictor: Predictor, executor: Executor, run: shards.Run | None
) -> Generator[Predicted, None, None]:
    def compute(folders: Iterator[Path]) -> Iterator[list[Any]]:
        return executor.map(None, map(stored.graphs, folders), predictor)

    for folder, results in _kept(run, iter(stored.shards), compute, shards.checksum):
        yield _predicted(stored.table, stored.rows(folder), results)


def _kept(
    run: shards.Run | None,
    pieces: Iterator[Any],
    compute: Callable[[Iterator[Any]], Iterator[list[Any]]],
    identify: Callable[[Any], Any],
) -> Iterator[tuple[Any, list[Any]]]:
    def save(_: Any, results: list[Any], folder: Path) -> None:
        folder.mkdir()
        (folder / _CELLS).write_text(json.dumps(results))

    if run is None:
        yield from paired(pieces, compute)
    else:
        for piece, folder in run.shards(pieces, compute, save, identify):
            yield piece, json.loads((folder / _CELLS).read_bytes())


def _predicted(table: Table, rows: list[Row], results: list[list[Any]]) -> Predicted:
    return with_smiles(table, rows, [cells.pop(0) for cells in results]), results
