"""Rows of unequal length, stored end to end: row i is `data[ptr[i] : ptr[i + 1]]`."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike


def read_only(array: np.ndarray) -> np.ndarray:
    """A view like that of a mapped file, so that a kernel is compiled only once for both."""
    view = array.view(np.ndarray)
    view.flags.writeable = False
    return view


def offsets(lengths: ArrayLike) -> np.ndarray:
    """The int64 pointer array [rows + 1] of rows with these lengths."""
    sizes = np.asarray(lengths, np.int64)
    ptr = np.zeros(len(sizes) + 1, np.int64)
    np.cumsum(sizes, out=ptr[1:])
    return ptr


def owners(ptr: np.ndarray) -> np.ndarray:
    """The row of each element."""
    return np.repeat(np.arange(len(ptr) - 1), np.diff(ptr))


def take_rows(ptr: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The pointer array of the chosen rows, and the old positions of their elements."""
    starts = ptr[rows]
    lengths = ptr[rows + 1] - starts
    new_ptr = offsets(lengths)
    return new_ptr, np.repeat(starts - new_ptr[:-1], lengths) + np.arange(new_ptr[-1])


def join_pointers(ptrs: Sequence[np.ndarray]) -> np.ndarray:
    """The pointer array of several ragged arrays laid end to end."""
    return offsets(np.concatenate([np.diff(ptr) for ptr in ptrs]))
