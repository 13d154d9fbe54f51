"""One query against a catalog: which graphs are scored, and which are never read."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from graphseer.formats.records import SMARTS
from graphseer.graphs import Graphs
from graphseer.search.library import shortlist
from graphseer.search.library.binding import Bound
from graphseer.search.library.catalog import Catalog
from graphseer.search.library.profile import profile_rows
from graphseer.search.library.screen import Keys, query_bits, query_keys
from graphseer.search.ranker import best_first

FIRST_BLOCK = 1_024  # candidates tried at first; the search stops once it has k hits
LEAST_SCREENED = 2_000

Top = tuple[np.ndarray, np.ndarray]


@dataclass(frozen=True)
class Search:
    """Among ascending `rows`. Without `effort`, nothing is screened or shortlisted."""

    catalog: Catalog
    scorer: Bound
    rows: np.ndarray
    k: int
    effort: float | None

    def ranked(self, query: Graphs) -> Top:
        if not (batch := self._batch(query, self.rows, self.k)):
            return self.scorer.top(query, self.rows, self.k)
        score, profile = partial(self.scorer.scores, query), profile_rows(query)
        return shortlist.shortlisted_top(
            score, self.catalog.profiles, profile, self.rows, self.k, batch
        )

    def exact(self, query: Graphs) -> Top:
        """The first k graphs that hold the query. The scorer's own must have `exact`."""
        candidates, found = self._screened(query), [self.rows[:0]]
        start, end = 0, max(FIRST_BLOCK, 2 * self.k)
        while start < len(candidates) and sum(map(len, found)) < self.k:
            block = candidates[start:end]
            found.append(block[self.scorer.apply(lambda s, rows: s.exact(query, rows)[0], block)])
            start, end = end, 4 * end
        rows = np.concatenate(found)[: self.k]
        return rows, np.ones(len(rows))

    def containing(self, query: Graphs) -> Top:
        """Exact hits, and after the last of them the nearest misses."""
        hits, ones = self.exact(query)
        if (k := self.k - len(hits)) == 0:
            return hits, ones
        rest = np.delete(self.rows, self.rows.searchsorted(hits)) if len(hits) else self.rows
        score = partial(self.scorer.apply, lambda scorer, rows: scorer.near(query, rows)[0])
        if batch := self._batch(query, rest, k):
            profiles, examples = self.catalog.profiles, profile_rows(_with_skeleton(query))
            misses, scores = shortlist.shortlisted_top(score, profiles, examples, rest, k, batch)
        else:
            best = best_first(scores := score(rest), k)
            misses, scores = rest[best], scores[best]
        return np.concatenate([hits, misses]), np.concatenate([ones, scores])

    def _batch(self, query: Graphs, rows: np.ndarray, k: int) -> int:
        nodes = int(query.node_ptr[-1])
        return shortlist.batch_size(len(rows), k, nodes, self.effort) if self.effort else 0

    def _screened(self, query: Graphs) -> np.ndarray:
        catalog, rows = self.catalog, self.rows
        is_worth_it = self.effort and len(catalog) > LEAST_SCREENED
        if not is_worth_it or not len(bits := query_bits(query, self._keys(query))):
            return rows
        passed = catalog.screen.holding_all(bits)
        if len(rows) == len(catalog.graphs):
            return passed
        return passed[rows.take(rows.searchsorted(passed), mode="clip") == passed]

    def _keys(self, query: Graphs) -> Keys:
        if SMARTS in query.columns:
            return self.scorer.apply(lambda scorer, _: scorer.screen_keys(query), self.rows[:0])
        return query_keys(query, self.catalog.graphs)


def _with_skeleton(query: Graphs) -> Graphs:
    """A changed label is the cheapest miss, so also the query with its commonest one throughout."""
    labels = query.node_labels.copy()
    if not labels.shape[1] or (labels[:, 0] == labels[0, 0]).all():
        return query
    labels[:, 0] = np.bincount(labels[:, 0]).argmax()
    return Graphs.concat([query, replace(query, node_labels=labels)])
