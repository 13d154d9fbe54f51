"""Rankers made ready for a catalog, without preparing more of it than a search reads."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from graphseer.graphs import Graphs
from graphseer.search.library import shortlist
from graphseer.search.library.catalog import Catalog
from graphseer.search.memory import available_memory
from graphseer.search.ranker import Ranker, Scorer

PART = 1 << 15  # graphs prepared at once
SPARE_BYTES = 1e9  # a part takes up to two thirds of this

# Takes a scorer and rows of its corpus, and gives something for each row, or None.
Work = Callable[[Any, np.ndarray], Any]


class Bound(Scorer):
    """A scorer of the catalog's rows, which stands for one or more of the ranker's own."""

    @abstractmethod
    def apply(self, work: Work, rows: np.ndarray) -> Any: ...

    def scores(self, query: Graphs, rows: np.ndarray) -> np.ndarray:
        return self.apply(lambda scorer, part: scorer.scores(query, part), rows)

    def matches(self, query: Graphs, rows: np.ndarray) -> np.ndarray | None:
        return self.apply(lambda scorer, part: scorer.matches(query, part), rows)


class Whole(Bound):
    """One scorer. If it is bound to only some of the catalog, `kept` lists those rows."""

    def __init__(self, scorer: Scorer, kept: np.ndarray | None = None) -> None:
        self.scorer, self.kept = scorer, kept

    def apply(self, work: Work, rows: np.ndarray) -> Any:
        return work(self.scorer, rows if self.kept is None else self.kept.searchsorted(rows))

    def top(self, query: Graphs, rows: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
        best, scores = self.apply(lambda scorer, part: scorer.top(query, part, k), rows)
        return best if self.kept is None else self.kept[best], scores


class InParts(Bound):
    """Scattered rows are prepared for one use. A part of which much is asked for is kept, while
    there is memory to spare."""

    def __init__(self, bind: Callable[[Graphs], Scorer], corpus: Graphs) -> None:
        own = {name: text for name, text in corpus.columns.items() if name in ("smiles", "text")}
        self.bind, self.corpus = bind, replace(corpus, columns=own)
        self.parts: dict[int, Scorer] = {}

    def apply(self, work: Work, rows: np.ndarray) -> Any:
        part_of = rows // PART
        is_dense = 4 * np.bincount(part_of) > PART
        places, results = [], []
        for part in np.flatnonzero(is_dense).tolist():
            scorer = self.parts.get(part) or self.bind(self.corpus[part * PART : (part + 1) * PART])
            if part not in self.parts and available_memory() > SPARE_BYTES:
                self.parts[part] = scorer
            places.append(np.flatnonzero(part_of == part))
            results.append(work(scorer, rows[places[-1]] - part * PART))
        scattered = np.flatnonzero(~is_dense[part_of])
        for start in range(0, len(scattered), PART):
            places.append(some := scattered[start : start + PART])
            results.append(work(self.bind(self.corpus[rows[some]]), np.arange(len(some))))
        if results[0] is None:
            return None
        found = np.concatenate(results)
        found[np.concatenate(places)] = found.copy()
        return found


def bind(ranker: Ranker, catalog: Catalog, corpus: Graphs) -> Bound:
    """`corpus` is the catalog's graphs, less what the queries don't ask about."""
    if stored := ranker.bind_stored(catalog):
        return Whole(stored)
    if catalog.is_stored and len(catalog) > shortlist.SMALL and (binder := ranker.part_binder()):
        return InParts(binder, corpus)
    if len(catalog.removed):
        return Whole(ranker.bind(corpus[catalog.rows]), catalog.rows)
    return Whole(ranker.bind(corpus))
