"""The shards of a featurised folder as one collection, from which batches are read on demand."""

from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np

from graphseer.chem.columns import Featurisation
from graphseer.formats.featurised import FEATURISED, StoredMolecules
from graphseer.formats.folders import load_array, load_column
from graphseer.graphs import Graphs, Strings
from graphseer.graphs.collection import EDGE_ARRAYS, NODE_ARRAYS
from graphseer.graphs.ragged import offsets


class _Shard(NamedTuple):
    """Views of mapped files. Slicing one costs a third of what slicing an array does."""

    node_ptr: memoryview
    edge_ptr: memoryview
    data: dict[str, memoryview]  # the bytes of each array that has any


class MappedGraphs:
    """Indexing by an array or slice of rows gives `Graphs`, without ids or text.

    Only `sizes` is held in memory; the system pages the rest in and out. Sent to another process,
    the collection maps the same files there.
    """

    def __init__(self, path: Path, featurisation: Featurisation) -> None:
        self.path, self.featurisation = path.resolve(), featurisation
        stored = StoredMolecules(path, featurisation)
        self._like = stored.load(stored.shards[0])[:0]
        self.schema = featurisation.select(self._like).schema
        wanted = set(NODE_ARRAYS + EDGE_ARRAYS) - (
            {"coords"} if featurisation.conformers == "none" else set()
        )
        self._widths = {
            name: width
            for name in wanted
            if (width := (a := getattr(self._like, name)).itemsize * int(np.prod(a.shape[1:])))
        }
        with FEATURISED.reading(path):
            self._shards = [self._open(folder) for folder in stored.shards]
        self._starts = offsets([len(shard.node_ptr) - 1 for shard in self._shards])
        self.sizes = np.concatenate([np.diff(s.node_ptr).astype(np.int32) for s in self._shards])

    def __reduce__(self) -> tuple[type, tuple[Path, Featurisation]]:
        return MappedGraphs, (self.path, self.featurisation)

    def __len__(self) -> int:
        return len(self.sizes)

    def __getitem__(self, key: np.ndarray | slice) -> Graphs:
        rows = np.arange(*key.indices(len(self))) if isinstance(key, slice) else np.atleast_1d(key)
        if rows.dtype == bool:
            rows = np.flatnonzero(rows)
        node_ptr = offsets(self.sizes[rows])  # this also refuses rows out of range
        rows = rows % len(self)
        numbers = np.searchsorted(self._starts, rows, side="right") - 1
        nodes, arcs = [], []
        for number, row in zip(
            numbers.tolist(), (rows - self._starts[numbers]).tolist(), strict=True
        ):
            shard = self._shards[number]
            first, last = shard.node_ptr[row], shard.node_ptr[row + 1]
            nodes.append((shard, first, last))
            arcs.append((shard, shard.edge_ptr[first], shard.edge_ptr[last]))
        starts = np.frombuffer(b"".join([s.edge_ptr[a:b] for s, a, b in nodes]), np.int64)
        arc_ptr = offsets([end - start for _, start, end in arcs])
        shifts = arc_ptr[:-1] - np.array([start for _, start, _ in arcs], np.int64)
        graphs = Graphs(
            self._like.schema,
            node_ptr,
            np.append(starts + np.repeat(shifts, np.diff(node_ptr)), arc_ptr[-1]),
            ids=Strings.blank(len(rows)),
            columns={},
            **{name: self._gather(name, nodes, node_ptr[-1]) for name in NODE_ARRAYS},
            **{name: self._gather(name, arcs, arc_ptr[-1]) for name in EDGE_ARRAYS},
        )
        return self.featurisation.select(graphs)

    def _gather(self, name: str, spans: list[tuple[_Shard, int, int]], total: int) -> np.ndarray:
        like = getattr(self._like, name)
        if not (width := self._widths.get(name)):
            return np.zeros((total, 0), like.dtype)
        data = b"".join([shard.data[name][a * width : b * width] for shard, a, b in spans])
        return np.frombuffer(data, like.dtype).reshape(total, *like.shape[1:])

    def _open(self, folder: Path) -> _Shard:
        node_ptr, edge_ptr = (_bytes(folder, f"{n}_ptr").cast("q") for n in ("node", "edge"))
        data = {name: _bytes(folder, name) for name in self._widths}
        return _Shard(node_ptr, edge_ptr, data)


class MappedText:
    """One text column of all shards, which reads like `Strings`."""

    def __init__(self, stored: StoredMolecules, name: str) -> None:
        with FEATURISED.reading(stored.path):
            self._parts = [load_column(folder, name) for folder in stored.shards]
        self._starts = offsets([len(part) for part in self._parts])

    def __len__(self) -> int:
        return int(self._starts[-1])

    def __iter__(self) -> Iterator[str]:
        return chain.from_iterable(self._parts)

    def __getitem__(self, row: int) -> str:
        number = int(np.searchsorted(self._starts, row, side="right")) - 1
        return self._parts[number][row - self._starts[number]]

    def take(self, rows: np.ndarray) -> Strings:
        """Quickest for rows in order."""
        numbers = np.searchsorted(self._starts, rows, side="right") - 1
        edges = np.flatnonzero(np.diff(numbers, prepend=-1))
        runs = zip(numbers[edges], np.split(rows, edges)[1:], strict=True)
        return Strings.concat(
            [Strings.of([]), *(self._parts[n].take(r - self._starts[n]) for n, r in runs)]
        )


def _bytes(folder: Path, name: str) -> memoryview:
    return load_array(folder, name).reshape(-1).view(np.uint8).data
