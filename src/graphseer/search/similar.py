"""The `similar` ranker: Tanimoto on Morgan bits for molecules, the WL kernel for other graphs."""

from collections.abc import Callable
from typing import Any

import numba
import numpy as np

from graphseer.graphs import Graphs
from graphseer.search.library.bits import BitColumns, set_bits
from graphseer.search.library.catalog import Catalog
from graphseer.search.ranker import Ranker, Scorer, best_first, get_ranker

LEVELS = 1024  # of the histogram of scores that tracks the k-th best
RUN = 128  # rows that are skipped together


class Similar(Ranker):
    def bind(self, corpus: Graphs) -> Scorer:
        return self.bind_stored(Catalog(corpus, ())) or get_ranker("wl").bind(corpus)

    def bind_stored(self, catalog: Catalog) -> Scorer | None:
        if catalog.is_molecules:
            return Tanimoto(*catalog.morgan)
        return get_ranker("wl").bind_stored(catalog)

    def part_binder(self) -> Callable[[Graphs], Scorer]:
        return self.bind


class Tanimoto(Scorer):
    """Reads only the columns of the query's bits: some fifty of 2,048."""

    def __init__(self, bits: BitColumns, counts: np.ndarray) -> None:
        self.bits, self.counts = bits, counts

    def scores(self, query: Graphs, rows: np.ndarray) -> np.ndarray:
        return self._scores(*self._common(query), rows)

    def top(self, query: Graphs, rows: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
        common, ours = self._common(query)
        rows = _contenders(common, ours, self.counts, rows, k)
        best = best_first(scores := self._scores(common, ours, rows), k)
        return rows[best], scores[best]

    def _common(self, query: Graphs) -> tuple[np.ndarray, int]:
        from graphseer.chem.searchable import morgan_words, parse_query

        bits = set_bits(morgan_words(parse_query(query.columns["smiles"][0])))
        return self.bits.count(bits), len(bits)

    def _scores(self, common: np.ndarray, ours: int, rows: np.ndarray) -> np.ndarray:
        shared = common[rows].astype(np.int64)
        return shared / np.maximum(self.counts[rows] - shared + ours, 1)


@numba.njit(cache=True, nogil=True)
def _contenders(
    common: np.ndarray, ours: int, counts: np.ndarray, rows: np.ndarray, k: int
) -> np.ndarray:
    """The rows, in order, less most of those that k others beat."""
    kept, histogram = np.empty(len(rows), np.int64), np.zeros(LEVELS + 1, np.int64)
    end = floor = above = np.int64(0)  # `above` counts the kept rows of level `floor` or higher
    for start in range(0, len(rows), RUN):
        run = rows[start : start + RUN]
        if not _any_reaches(common[run[0] : run[-1] + 1], ours, counts[run[0] :], floor):
            continue
        for row in run:
            shared: Any = np.int64(common[row])
            either: Any = max(np.int64(counts[row]) - shared + ours, 1)
            if shared * LEVELS >= floor * either:
                histogram[shared * LEVELS // either] += 1
                kept[end], end, above = row, end + 1, above + 1
                while above - histogram[floor] >= k:
                    above, floor = above - histogram[floor], floor + 1
    return kept[:end]


@numba.njit(cache=True, nogil=True)
def _any_reaches(common: np.ndarray, ours: int, counts: np.ndarray, floor: int) -> bool:
    """Without branches, and in floats that hold these integers exactly, so that it vectorises."""
    reaches: Any = False
    gain, loss = np.float32(LEVELS + floor), np.float32(floor)
    for n in range(len(common)):
        reaches |= gain * np.float32(common[n]) >= loss * (np.float32(counts[n]) + np.float32(ours))
    return reaches
