"""A corpus, queries and their relevance judgements, joined by position."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from graphseer.errors import InputError
from graphseer.formats.read import read
from graphseer.formats.trec import AnyQrels, Qrels, read_qrels, trec_id
from graphseer.graphs import Graphs
from graphseer.search.metrics import average_precision
from graphseer.search.queries import fit_edgeless, fit_queries
from graphseer.search.ranker import Ranker, get_ranker

VALIDATION_SHARE = 0.2


@dataclass(frozen=True, eq=False)
class Judged:
    """Only queries with both relevant and irrelevant candidates are kept.

    A query that lists only relevant graphs has the rest of the corpus as irrelevant. One that
    lists zeros too has only its listed graphs as candidates.
    """

    corpus: Graphs
    queries: Graphs  # with the corpus' label codes
    relevant: Sequence[np.ndarray]  # for each query, corpus rows in ascending order
    listed: Sequence[np.ndarray | None]  # its candidates likewise; None for the whole corpus

    @classmethod
    def read(
        cls, corpus: Path | str, queries: Path | str, qrels: Path | str, **options: Any
    ) -> "Judged":
        """From three files. `options` are those of `graphseer.read`.

        The judgements of molecules that can't be read are left out with them.
        """
        grades, tell = read_qrels(qrels), options.pop("skip", warnings.warn)
        left_out: tuple[list[Any], list[Any]] = [], []
        graphs = read(corpus, skip=left_out[0].append, **options)
        asked = read(queries, like=graphs.schema, skip=left_out[1].append, **options)
        for message in chain(*left_out):
            tell(message)
        if any(left_out):
            no_graph, no_query = (
                {trec_id(message.id) for message in messages} - set(_rows_by_id(kept))
                for messages, kept in zip(left_out, (graphs, asked), strict=True)
            )
            grades = replace(grades, grades=dict(_without(grades, no_query, no_graph)))
        graphs = fit_edgeless(graphs, asked)
        return cls.of(graphs, fit_queries(asked, graphs, str(queries)), grades)

    @classmethod
    def of(cls, corpus: Graphs, queries: Graphs, qrels: AnyQrels) -> "Judged":
        """`qrels` maps a query's id to graph ids and their grades; above 0 is relevant."""
        qrels = Qrels.of(qrels)
        query_row, corpus_row = _rows_by_id(queries), _rows_by_id(corpus)
        found = {}
        for query, grades in qrels.grades.items():
            if str(query) not in query_row:
                where = qrels.locate(query, next(iter(grades), ""))
                raise InputError(f"{where}: no query has the id {query!r}.")
            rows = np.array([corpus_row.get(str(graph), -1) for graph in grades], np.int64)
            if (rows < 0).any():
                graph = list(grades)[rows.argmin()]
                where = qrels.locate(query, graph)
                raise InputError(f"{where}: no graph of the corpus has the id {graph!r}.")
            relevant = np.sort(rows[np.array(list(grades.values())) > 0])
            if 0 < len(relevant) < len(corpus):
                listed = np.sort(rows) if len(relevant) < len(rows) else None
                found[query_row[str(query)]] = relevant, listed
        if not found:
            raise InputError(f"{qrels.source}: no query has both relevant and irrelevant graphs.")
        kept, corpus = sorted(found), fit_edgeless(corpus, queries)
        return cls(
            corpus,
            fit_queries(queries, corpus)[kept],
            [found[row][0] for row in kept],
            [found[row][1] for row in kept],
        )

    def __len__(self) -> int:
        return len(self.queries)

    def candidates(self, query: int) -> np.ndarray:
        listed = self.listed[query]
        return np.arange(len(self.corpus)) if listed is None else listed

    def count(self, query: int) -> int:
        """How many candidates it has."""
        listed = self.listed[query]
        return len(self.corpus if listed is None else listed)

    @property
    def pairs(self) -> int:
        return sum(map(self.count, range(len(self))))

    def irrelevant(self, query: int, most: int, rng: np.random.Generator) -> np.ndarray:
        """A random sample of a query's irrelevant candidates, in a time that suits its size."""
        listed, passed = self.listed[query], self._passed[query]
        total = self.count(query) - len(passed)
        ranks = rng.choice(total, min(total, most), replace=False)
        places = ranks + passed.searchsorted(ranks, "right")
        return places if listed is None else listed[places]

    @cached_property
    def _passed(self) -> list[np.ndarray]:
        """For each query, how many irrelevant candidates come before each relevant one."""
        return [
            (rows if listed is None else listed.searchsorted(rows)) - np.arange(len(rows))
            for rows, listed in zip(self.relevant, self.listed, strict=True)
        ]

    def divide(self, query: int, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Those of `rows` that are relevant to a query, and those that are irrelevant."""
        if (listed := self.listed[query]) is not None:
            rows = rows[_among(rows, listed)]
        is_relevant = _among(rows, self.relevant[query])
        return rows[is_relevant], rows[~is_relevant]

    def take(self, queries: Sequence[int] | np.ndarray) -> "Judged":
        return replace(
            self,
            queries=self.queries[list(queries)],
            relevant=[self.relevant[q] for q in queries],
            listed=[self.listed[q] for q in queries],
        )

    def split(self, seed: int = 0) -> tuple["Judged", "Judged"]:
        """Queries to train on and to validate on. A lone query has to serve for both."""
        order = np.random.default_rng(seed).permutation(len(self))
        held = max(1, round(VALIDATION_SHARE * len(self)))
        rest = np.sort(order[held:]) if len(self) > 1 else order
        return self.take(rest), self.take(order[:held])

    def sample(self, pairs: int, seed: int = 0) -> "Judged":
        """About this many pairs at most: fewer queries, down to 30, then fewer candidates."""
        rng = np.random.default_rng(seed)
        sizes = np.array([self.count(query) for query in range(len(self))])
        if sizes.sum() <= pairs:
            return self
        count = min(len(self), max(int(pairs / sizes.mean()), min(30, 1 + pairs // 20)))
        chosen, each = np.sort(rng.permutation(len(self))[:count]), max(2, pairs // count)
        relevant, listed = [], []
        for query in chosen:
            good = rng.permutation(self.relevant[query])
            share = round(len(good) * each / sizes[query])
            good = good[: min(max(share, each // 10, 1), each - 1)]
            relevant.append(np.sort(good))
            listed.append(np.union1d(good, self.irrelevant(query, each - len(good), rng)))
        return replace(self, queries=self.queries[chosen], relevant=relevant, listed=listed)

    def average_precision(self, query: int, scores: np.ndarray) -> float:
        """Of scores for a query's candidates."""
        return average_precision(scores, np.isin(self.candidates(query), self.relevant[query]))

    def average_precisions(self, ranker: Ranker | str | Path) -> np.ndarray:
        """For each query; their mean is the MAP."""
        scorer = get_ranker(ranker).bind(self.corpus)
        return np.array(
            [
                self.average_precision(q, scorer.scores(self.queries[q], self.candidates(q)))
                for q in range(len(self))
            ]
        )


def _among(rows: np.ndarray, ascending: np.ndarray) -> np.ndarray:
    """`np.isin`, several times faster on a handful of rows."""
    return ascending.take(ascending.searchsorted(rows), mode="clip") == rows


def _without(
    qrels: Qrels, queries: set[str], graphs: set[str]
) -> Iterator[tuple[str, dict[str, int]]]:
    for query, grades in qrels.grades.items():
        kept = {graph: grade for graph, grade in grades.items() if graph not in graphs}
        # Without its last listed zero, a query would have the whole corpus as irrelevant.
        lost_zeros = min(grades.values()) <= 0 < min(kept.values(), default=1)
        if query not in queries and not lost_zeros:
            yield query, kept


def _rows_by_id(graphs: Graphs) -> dict[str, int]:
    rows = {name: row for row, name in enumerate(graphs.ids)}
    return {trec_id(name): row for name, row in rows.items() if not name.isalnum()} | rows
