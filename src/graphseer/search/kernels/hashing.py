"""64-bit keys for labels and substructures, and a table that counts them."""

import numba
import numpy as np

from graphseer.graphs import Graphs

FULL = -1


@numba.njit(cache=True, inline="always")
def combine(key: int, value: int) -> int:
    """The int64 key of a sequence that goes on with `value`. Also takes arrays."""
    x = key * -7046029254386353131 + value + 1442695040888963407  # then SplitMix64's finaliser
    x = (x ^ ((x >> 30) & 0x3FFFFFFFF)) * -4658895280553007687
    x = (x ^ ((x >> 27) & 0x1FFFFFFFFF)) * -7723592293110705685
    return x ^ ((x >> 31) & 0x1FFFFFFFF)


def combine_all(keys: np.ndarray, *values: np.ndarray | int) -> np.ndarray:
    for value in values:
        keys = combine.py_func(keys, value)
    return keys


def row_keys(table: np.ndarray) -> np.ndarray:
    """One key for each row of an integer table."""
    return combine_all(np.zeros(len(table), np.int64), *table.astype(np.int64).T)


def hashed_features(graphs: Graphs, repeats: int, bin_width: float) -> np.ndarray:
    """Bins of random projections of the node features: int64 [repeats, N] (Morris et al. 2016)."""
    # RandomState, unlike Generator, promises the same numbers in every NumPy release.
    rng = np.random.RandomState(0)
    shifts = rng.random_sample((repeats, 1))
    directions = rng.standard_normal((repeats, graphs.node_features.shape[1]))
    projected = directions @ graphs.node_features.T / bin_width + shifts
    return np.floor(projected).view(np.int64)


@numba.njit(cache=True, inline="always")
def find(key: int, slots: np.ndarray, keys: np.ndarray, first: int) -> int:
    """The slot that points at `key` in `keys`, or the free one that should.

    A slot that points before `first` is free, so the table needs no clearing between graphs.
    """
    mask = len(slots) - 1
    slot = key & mask
    while slots[slot] >= first and keys[slots[slot]] != key:
        slot = (slot + 1) & mask
    return slot


@numba.njit(cache=True, inline="always")
def count(
    key: int, slots: np.ndarray, keys: np.ndarray, counts: np.ndarray, first: int, end: int
) -> int:
    """Count `key` among keys[first:end]. Returns the new end, or FULL."""
    slot = find(key, slots, keys, first)
    if slots[slot] >= first:
        counts[slots[slot]] += 1
        return end
    if end == len(keys) or 2 * (end - first) > len(slots):
        return FULL
    slots[slot], keys[end], counts[end] = end, key, 1
    return end + 1
