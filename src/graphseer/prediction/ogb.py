"""PCQM4M and PCQM4Mv2 as the Open Graph Benchmark lays them out (Hu et al. 2021)."""

import pickle
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from itertools import repeat
from pathlib import Path
from typing import Any

import numpy as np
import torch

from graphseer import threads
from graphseer.errors import InputError
from graphseer.execution.streams import Item
from graphseer.formats.atomic import staged
from graphseer.formats.featurised import StoredMolecules, featurise_table, open_rows
from graphseer.formats.mapped import MappedGraphs, MappedText
from graphseer.formats.tables import Row, Table, as_text
from graphseer.graphs import Graphs
from graphseer.prediction.datasets import PIECE_ROWS, Dataset
from graphseer.prediction.model import Model
from graphseer.prediction.splits import Split

SPLITS = "split_dict.pt"
TARGET = "homolumogap"
SUBMISSIONS = {
    "test": "y_pred_pcqm4m.npz",
    "test-dev": "y_pred_pcqm4m-v2_test-dev.npz",
    "test-challenge": "y_pred_pcqm4m-v2_test-challenge.npz",
}


def official_splits(folder: Path) -> dict[str, np.ndarray]:
    """Row numbers by the split's name. The file may hold arrays, but nothing in it is run."""
    rebuild = np.zeros(0).__reduce__()[0]
    arrays = [np.ndarray, np.dtype, *(type(np.dtype(kind)) for kind in ("int32", "int64"))]
    # NumPy 1, which wrote OGB's files, kept that function in another module.
    names = [(rebuild, f"numpy.{core}.multiarray._reconstruct") for core in ("core", "_core")]
    try:
        with torch.serialization.safe_globals([*arrays, *names]):  # type: ignore[list-item]
            stored = torch.load(folder / SPLITS, weights_only=True)
        splits = {name: np.asarray(rows, np.int64).ravel() for name, rows in stored.items()}
        return {"train": splits["train"], "valid": splits["valid"]} | splits
    except (
        pickle.UnpicklingError,
        EOFError,
        RuntimeError,
        AttributeError,
        LookupError,
        TypeError,
        ValueError,
    ):
        raise InputError(f"{folder / SPLITS} does not hold OGB's splits.") from None


def _in_order(
    folder: Path, table: Table, cells: Iterable[tuple[Any, Item]]
) -> Iterator[tuple[int, Item]]:
    """Number each row's item, which comes with its `idx` or None.

    The splits are positions, so they fit no table that was sorted or filtered, as in a spreadsheet.
    """
    number = -1
    for number, (idx, item) in enumerate(cells):
        if (text := as_text(idx).strip()).isdecimal() and text != str(number):
            raise InputError(
                f"{table.name} is not in OGB's order: idx {text:.20} stands in place of {number}."
            )
        yield number, item
    listed = np.concatenate(list(official_splits(folder).values()))
    if listed.min() < 0 or listed.max() != number:
        raise InputError(
            f"The splits of {folder} are for {listed.max() + 1:,} rows, "
            f"but there are {number + 1:,}."
        )


def _idx(table: Table) -> int | None:
    return next((i for i, name in enumerate(table.columns) if name.casefold() == "idx"), None)


def official_rows(table: Table, folder: Path, wanted: np.ndarray) -> Iterator[Row]:
    """The table's rows at these positions."""
    idx, keep = _idx(table), set(wanted.tolist())
    cells = ((None if idx is None else row.values[idx], row) for row in table.rows)
    return (row for number, row in _in_order(folder, table, cells) if number in keep)


def _check_order(folder: Path, table: Table, n_rows: int, column: Callable[[int], Any]) -> None:
    idx = _idx(table)
    cells = repeat(None, n_rows) if idx is None else column(idx)
    deque(_in_order(folder, table, zip(cells, repeat(None))), 0)


def official_split(data: Dataset, folder: Path) -> Split:
    splits = official_splits(folder)
    assert data.cells
    _check_order(folder, data.cells.table, len(data.store), data.cells.columns.__getitem__)
    train, valid = (data[np.isin(data.rows, splits[name])] for name in ("train", "valid"))
    if not (train and valid):
        raise InputError(f"The train or valid split of {folder} has no usable row.")
    return Split(train, valid)


def predict_tests(
    folder: Path,
    source: Path,
    model: Model,
    n_threads: int | None,
    on_rows: Callable[[int], None],
    say: Callable[[str], None],
) -> dict[str, np.ndarray]:
    """The gaps of each test split, in its order. `source` is the table or its features."""
    splits = official_splits(folder)
    if not (tests := {name: rows for name, rows in splits.items() if name in SUBMISSIONS}):
        raise InputError(f"{folder / SPLITS} has no test split.")
    names = [target.name for target in model.targets]
    if len(names) > 1 and TARGET not in names:
        raise InputError(f"The model predicts {', '.join(names)}, and none is {TARGET}.")
    column = names.index(TARGET) if len(names) > 1 else 0
    wanted, parts = np.unique(np.concatenate(list(tests.values()))), []
    with threads.limit(n_threads):
        for graphs in _only(wanted, folder, source, model, n_threads):
            parts.append(model.estimate(graphs)[0][:, column])
            on_rows(sum(map(len, parts)))
    values = np.concatenate(parts)
    if unread := np.isnan(values).sum():
        say(f"{unread:,} test molecule(s) could not be read, and get the training mean.")
    values = np.nan_to_num(values, nan=model.targets[column].mean)
    return {name: values[np.searchsorted(wanted, rows)] for name, rows in tests.items()}


def _only(
    wanted: np.ndarray, folder: Path, source: Path, model: Model, n_threads: int | None
) -> Iterator[Graphs]:
    """The molecules of these rows. No others are featurised: they are nine in ten."""
    if source.is_dir():
        stored = StoredMolecules(source, model.featurisation)
        graphs = MappedGraphs(source, model.featurisation)
        _check_order(folder, stored.table, len(graphs), lambda i: MappedText(stored, f"cell{i}"))
        yield from (graphs[wanted[i : i + PIECE_ROWS]] for i in range(0, len(wanted), PIECE_ROWS))
        return
    with open_rows(source) as table:
        table.rows = official_rows(table, folder, wanted)
        chunks = featurise_table(table, model.featurisation, threads.workers(n_threads)).chunks
        yield from (chunk.graphs for chunk in chunks)


def write_submission(path: Path, predicted: np.ndarray) -> None:
    with staged(path) as draft:
        np.savez_compressed(draft, y_pred=predicted.astype(np.float32))
