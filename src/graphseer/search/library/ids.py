"""Finding graphs by their ids, without decoding them all."""

from collections.abc import Sequence

import numba
import numpy as np

from graphseer.errors import InputError
from graphseer.graphs import Strings
from graphseer.graphs.build import LINE
from graphseer.graphs.ragged import read_only
from graphseer.search.kernels.hashing import combine
from graphseer.search.library.catalog import Catalog

_ZERO, _MOST_DIGITS = ord("0"), 18  # as many as int64 holds


def rows_of(catalog: Catalog, names: Sequence[str]) -> np.ndarray:
    """Every id must be in the index."""
    ids, rows = catalog.graphs.ids, catalog.rows
    likely = rows[np.isin(_keys(ids)[rows], _keys(Strings.of(names)))]
    found = dict(zip(ids.take(likely), likely.tolist(), strict=True))
    if missing := [name for name in names if name not in found]:
        more = f", nor {len(missing) - 1:,} of the others" * (len(missing) > 1)
        raise InputError(f"The index has no id {missing[0]!r}{more}. Nothing was changed.")
    return np.unique(np.array([found[name] for name in names], np.int64))


def replaced_rows(catalog: Catalog, first_new: int, allowed: bool) -> np.ndarray:
    """The old rows whose ids the new ones repeat. Any other repeat is an error."""
    ids, keys = catalog.graphs.ids, _keys(catalog.graphs.ids)[catalog.rows]
    ordered = np.sort(keys)
    likely = catalog.rows[np.isin(keys, ordered[1:][ordered[1:] == ordered[:-1]])]
    latest, replaced = dict[str, int](), []
    for name, row in zip(ids.take(likely), likely.tolist(), strict=True):
        if (earlier := latest.get(name)) is not None:
            if earlier >= first_new:
                raise InputError(
                    f"{_place(catalog, row)}: the id {name!r} is repeated (first: "
                    f"{_place(catalog, earlier)}). Give each graph its own id."
                )
            if not allowed:
                raise InputError(
                    f"{_place(catalog, row)}: the id {name!r} is already in the index. "
                    "Give the graph another id, or use --replace."
                )
            replaced.append(earlier)
        latest[name] = row
    return np.array(replaced, np.int64)


def next_position(catalog: Catalog) -> int:
    """For the next graph without an id: beyond the records read, and any id that is a number."""
    ids = catalog.graphs.ids
    largest = _largest_number(read_only(ids.ptr), read_only(ids.data))
    return max(catalog.positions, len(ids), largest + 1)


def _place(catalog: Catalog, row: int) -> str:
    source, first, _ = next(s for s in reversed(catalog.sources) if s.first <= row)
    line = LINE in catalog.graphs.columns and catalog.graphs.columns[LINE][row]
    return f"{source}, line {line}" if line else f"{source}, graph {row - first}"


def _keys(texts: Strings) -> np.ndarray:
    return _hash(read_only(texts.ptr), read_only(texts.data))


@numba.njit(cache=True, nogil=True)
def _largest_number(ptr: np.ndarray, data: np.ndarray) -> int:
    largest = -1
    for row in range(len(ptr) - 1):
        number, is_number = 0, 0 < ptr[row + 1] - ptr[row] <= _MOST_DIGITS
        for at in range(ptr[row], ptr[row + 1] if is_number else 0):
            digit = data[at] - _ZERO
            number, is_number = 10 * number + digit, is_number and 0 <= digit <= 9
        largest = max(largest, number) if is_number else largest
    return largest


@numba.njit(cache=True, nogil=True)
def _hash(ptr: np.ndarray, data: np.ndarray) -> np.ndarray:
    keys = np.zeros(len(ptr) - 1, np.int64)
    for row in range(len(keys)):
        for at in range(ptr[row], ptr[row + 1]):
            keys[row] = combine(keys[row], data[at])
    return keys
