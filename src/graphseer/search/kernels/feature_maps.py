"""Kernels that are dot products of sparse feature vectors."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numba
import numpy as np

from graphseer.graphs import Graphs
from graphseer.graphs.ragged import join_pointers, offsets, owners
from graphseer.search.kernels.base import Summary
from graphseer.search.kernels.hashing import FULL, count, find
from graphseer.search.parallel import for_slices, in_threads

CHUNK = 256  # graphs counted in one call
# A feature that this share of all pairs has in common is cheaper in a dense matrix product.
DENSE_SHARE = 1 / 25


@dataclass(eq=False)
class FeatureMap(Summary):
    """Each graph's distinct feature keys, and their values, in CSR form."""

    ptr: np.ndarray
    keys: np.ndarray
    values: np.ndarray

    @cached_property
    def diagonal(self) -> np.ndarray:
        return _sum_squares(self.ptr, self.values)

    @classmethod
    def concat(cls, parts: Sequence["FeatureMap"]) -> "FeatureMap":
        if len(parts) == 1:
            return parts[0]
        return cls(
            join_pointers([part.ptr for part in parts]),
            np.concatenate([part.keys for part in parts]),
            np.concatenate([part.values for part in parts]),
        )

    @cached_property
    def _inverted(self) -> "_Inverted":
        return _Inverted(self)

    def against_one(self, query: "FeatureMap", rows: np.ndarray) -> np.ndarray:
        index = self._inverted
        values = np.zeros((1, len(self.ptr) - 1))
        columns = index.columns_of(query.keys)
        add_products(query.ptr, columns, query.values, index.ptr, index.rows, index.values, values)
        return values[0, rows]

    def against(self, queries: "FeatureMap", normalize: bool) -> np.ndarray:
        index, shape = self._inverted, (len(queries.ptr) - 1, len(self.ptr) - 1)
        columns = index.columns if queries is self else index.columns_of(queries.keys)
        ours, theirs, posted = self.values, queries.values, index.values
        if normalize:
            ours = ours * np.repeat(self.inverse_norms, np.diff(self.ptr))
            theirs = theirs * np.repeat(queries.inverse_norms, np.diff(queries.ptr))
            posted = posted * self.inverse_norms[index.rows]
        pairs = np.diff(index.ptr) * np.bincount(columns + 1, minlength=len(index.ptr))[1:]
        common = np.flatnonzero(pairs > DENSE_SHARE * shape[0] * shape[1])
        if min(shape) < 32:  # too thin to repay the dense copies
            common = common[:0]
        place = np.full(len(index.ptr), -1, np.int32)  # the last entry serves the column -1
        place[common] = np.arange(len(common))
        left = _dense(queries.ptr, place[columns], theirs, len(common))
        matrix = left @ _dense(self.ptr, place[index.columns], ours, len(common)).T
        rare = np.where(place[columns] < 0, columns, -1)

        def fill(part: slice) -> None:
            ptr, block = queries.ptr[part.start : part.stop + 1], matrix[part]
            add_products(ptr, rare, theirs, index.ptr, index.rows, posted, block)

        for_slices(fill, shape[0], 64)
        return matrix


def count_features(
    graphs: Graphs, node_keys: np.ndarray, counter: Callable[..., int], *settings: object
) -> FeatureMap:
    """Run a compiled counter over the graphs, with larger tables whenever it returns FULL.

    It takes (node_ptr, edge_ptr, neighbors, node_keys, *settings, slots, ptr, keys, counts).
    """

    def run(bounds: tuple[int, int]) -> FeatureMap:
        node_ptr = graphs.node_ptr[bounds[0] : bounds[1] + 1]
        arrays = (node_ptr, graphs.edge_ptr, graphs.neighbors, node_keys, *settings)
        room, width = 16 * len(node_keys) * int(node_ptr[-1] - node_ptr[0]) + 16, 1 << 12
        while True:
            ptr, slots = np.zeros(len(node_ptr), np.int64), np.full(width, -1)
            keys, counts = np.empty(room, np.int64), np.empty(room)
            if (end := counter(*arrays, slots, ptr, keys, counts)) != FULL:
                return FeatureMap(ptr, keys[:end].copy(), counts[:end] / np.sqrt(len(node_keys)))
            room, width = 3 * room, 4 * width

    cuts = [*range(0, max(len(graphs), 1), CHUNK), len(graphs)]
    return FeatureMap.concat(list(in_threads(run, list(pairwise(cuts)))))


@numba.njit(cache=True, nogil=True)
def count_node_keys(
    node_ptr: np.ndarray,
    edge_ptr: np.ndarray,
    neighbors: np.ndarray,
    node_keys: np.ndarray,
    features: np.ndarray,
    slots: np.ndarray,
    ptr: np.ndarray,
    keys: np.ndarray,
    counts: np.ndarray,
) -> int:
    """The counter of features that belong to nodes: int64 [any number, N]."""
    end = 0
    for g in range(len(node_ptr) - 1):
        for row in range(len(features)):
            for u in range(node_ptr[g], node_ptr[g + 1]):
                end = count(features[row, u], slots, keys, counts, ptr[g], end)
                if end == FULL:
                    return FULL
        ptr[g + 1] = end
    return end


class _Inverted:
    """A column for each distinct key, and the graphs that have it."""

    def __init__(self, features: FeatureMap) -> None:
        size = 1 << 14
        while True:  # most keys repeat, so a small table often does
            self.slots, self.keys = np.full(2 * size, -1, np.int32), np.empty(size, np.int64)
            self.columns = _look_up(features.keys, self.slots, self.keys, True)
            if len(self.columns) == len(features.keys):
                break
            size *= 8
        self.ptr = offsets(np.bincount(self.columns))
        self.rows, self.values = _transpose(features.ptr, self.columns, features.values, self.ptr)

    def columns_of(self, keys: np.ndarray) -> np.ndarray:
        """-1 for a key that no graph has."""
        return _look_up(keys, self.slots, self.keys, False)


def _dense(ptr: np.ndarray, columns: np.ndarray, values: np.ndarray, width: int) -> np.ndarray:
    dense = np.zeros((len(ptr) - 1, width + 1))
    dense[owners(ptr), columns] = values
    return dense[:, :width]


@numba.njit(cache=True, nogil=True)
def _sum_squares(ptr: np.ndarray, values: np.ndarray) -> np.ndarray:
    """In the order of `add_products`, so that a graph scores exactly 1 against itself."""
    sums = np.empty(len(ptr) - 1)
    for row in range(len(sums)):
        total = 0.0
        for n in range(ptr[row], ptr[row + 1]):
            total += values[n] * values[n]
        sums[row] = total
    return sums


@numba.njit(cache=True, nogil=True)
def _look_up(wanted: np.ndarray, slots: np.ndarray, keys: np.ndarray, add: bool) -> np.ndarray:
    """Stops short if `keys` has no room for one more."""
    columns = np.empty(len(wanted), np.int32)
    known = 0
    for n in range(len(wanted)):
        slot = find(wanted[n], slots, keys, 0)
        if add and slots[slot] < 0:
            if known == len(keys):
                return columns[:n]
            slots[slot], keys[known] = known, wanted[n]
            known += 1
        columns[n] = slots[slot]
    return columns


@numba.njit(cache=True, nogil=True)
def _transpose(
    ptr: np.ndarray, columns: np.ndarray, values: np.ndarray, column_ptr: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    rows, moved = np.empty(len(columns), np.uint32), np.empty(len(columns))
    free = column_ptr.copy()
    for row in range(len(ptr) - 1):
        for n in range(ptr[row], ptr[row + 1]):
            place = free[columns[n]]
            rows[place], moved[place] = row, values[n]
            free[columns[n]] += 1
    return rows, moved


@numba.njit(cache=True, nogil=True)
def add_products(
    ptr: np.ndarray,
    columns: np.ndarray,
    values: np.ndarray,
    column_ptr: np.ndarray,
    rows: np.ndarray,
    posted: np.ndarray,
    out: np.ndarray,
) -> None:
    for query in range(len(ptr) - 1):
        sums = out[query]
        for n in range(ptr[query], ptr[query + 1]):
            if columns[n] >= 0:
                value = values[n]
                for m in range(
                    np.uint64(column_ptr[columns[n]]), np.uint64(column_ptr[columns[n] + 1])
                ):
                    sums[rows[m]] += value * posted[m]
