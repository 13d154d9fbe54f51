"""Reweighted random walk matching (Cho, Lee and Lee 2010), on a product graph that is never built.

The affinity of the arcs uv and u′v′ is exp(−(‖Δu‖² + ‖Δuv‖² + ‖Δv‖²) / σ), over float features and
one-hot labels. A query node without arcs has the affinity exp(−‖Δu‖² / σ) to any node. The
iteration is that of pygmtools: x ∝ α Sinkhorn(exp(β x̄ / max x̄)) + (1 − α) x̄, with x̄ ∝ W x.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numba
import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from graphseer.errors import InputError
from graphseer.graphs import Graphs
from graphseer.graphs.ragged import owners
from graphseer.search.links import split_by_cost
from graphseer.search.memory import available_memory
from graphseer.search.parallel import in_threads
from graphseer.search.ranker import UNMATCHED, Ranker, Scorer, require_range

CELLS = 1 << 19  # affinities held at once by one thread
SETTLED = 1e-9  # the squared change of x, as a share of its squared length


@dataclass(frozen=True, kw_only=True)
class RRWM(Ranker):
    """The score is xᵀWx of the one-to-one assignment x, over its largest possible value."""

    is_shortlisted = True

    sigma: float = 0.15
    alpha: float = 0.2
    beta: float = 30.0
    iterations: int = 50
    sinkhorn_rounds: int = 10  # of rows, then columns

    def __post_init__(self) -> None:
        require_range(1e-12, 1e12, sigma=self.sigma)
        require_range(0.0, 1.0, alpha=self.alpha)
        require_range(0.0, 100.0, beta=self.beta)
        require_range(1, 10_000, iterations=self.iterations)
        require_range(1, 50, sinkhorn_rounds=self.sinkhorn_rounds)

    def bind(self, corpus: Graphs) -> Scorer:
        return _Matcher(self, corpus)

    def part_binder(self) -> Callable[[Graphs], Scorer]:
        return self.bind


class _Matcher(Scorer):
    def __init__(self, settings: RRWM, corpus: Graphs) -> None:
        self.settings, self.corpus = settings, corpus
        self.sizes, self.arcs = corpus.sizes, np.diff(corpus.edge_ptr[corpus.node_ptr])

    def scores(self, query: Graphs, rows: np.ndarray) -> np.ndarray:
        return self._match(query, rows)[0]

    def matches(self, query: Graphs, rows: np.ndarray) -> np.ndarray:
        return self._match(query, rows)[1]

    def _match(self, query: Graphs, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        cells = 6 * query.sizes[0] * self.sizes[rows] + len(query.neighbors) * self.arcs[rows]
        if (needed := 24 * cells.max(initial=0)) > 1e8 and needed > available_memory() / 2:
            raise InputError(
                f"RRWM would need {needed / 1e9:,.0f} GB to match the query {query.ids[0]!r} with "
                f"the graph {self.corpus.ids[rows[cells.argmax()]]!r}. Use the ranker wl."
            )
        parts = split_by_cost(rows, cells, CELLS) or [rows]
        scores, images = zip(*in_threads(lambda p: self._solve(query, p), parts), strict=True)
        return np.concatenate(scores), np.concatenate(images)

    def _solve(self, query: Graphs, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        graphs, chosen = self.corpus[rows], self.settings
        nodes, arcs = (self._affinities(graphs, query, owner) for owner in ("node", "edge"))
        sources, targets = query.arcs()
        alone = np.bincount(np.append(sources, targets), minlength=query.sizes[0]) == 0
        ours = sources.astype(np.uint32), targets.astype(np.uint32), np.flatnonzero(alone)
        theirs = graphs.node_ptr, graphs.edge_ptr, graphs.neighbors
        numbers = float(chosen.alpha), float(chosen.beta), chosen.iterations, chosen.sinkhorn_rounds
        soft = _walk(ours, theirs, nodes, arcs, *numbers)
        partners = np.full(len(soft), UNMATCHED)
        images = np.full((len(rows), query.sizes[0]), UNMATCHED)
        for row, start in enumerate(graphs.node_ptr[:-1]):
            own = slice(start, graphs.node_ptr[row + 1])
            their_nodes, our_nodes = linear_sum_assignment(soft[own], maximize=True)
            images[row, our_nodes], partners[start + their_nodes] = their_nodes, our_nodes
        fits = np.where(partners == UNMATCHED, 0, nodes[np.arange(len(soft)), partners])
        arc_between = np.full((query.sizes[0] + 1,) * 2, -1)
        arc_between[sources, targets] = np.arange(len(sources))
        starts, ends = graphs.arcs()
        matched = arc_between[partners[starts], partners[ends]]
        kept = np.flatnonzero(matched >= 0)
        terms = fits[starts[kept]] * arcs[kept, matched[kept]] * fits[ends[kept]]
        totals = fits * alone[partners] + np.bincount(starts[kept], terms, len(soft))
        graph = owners(graphs.node_ptr)
        return np.bincount(graph, totals, len(rows)) / (len(sources) + alone.sum()), images

    def _affinities(self, graphs: Graphs, query: Graphs, owner: str) -> np.ndarray:
        """[the graphs' nodes or arcs, the query's]"""
        theirs, ours = (getattr(side, f"{owner}_labels") for side in (graphs, query))
        differences = np.zeros((len(theirs), len(ours)), np.intp)
        for their_codes, our_codes in zip(theirs.T, ours.T, strict=True):
            differences += their_codes[:, None] != our_codes
        affinities = np.exp(-2 * np.arange(ours.shape[1] + 1) / self.settings.sigma)[differences]
        theirs, ours = (getattr(side, f"{owner}_features") for side in (graphs, query))
        if ours.size and theirs.size:
            affinities *= np.exp(cdist(theirs, ours, "sqeuclidean") / -self.settings.sigma)
        return affinities


@numba.njit(cache=True, nogil=True, fastmath=True)
def _walk(
    query: tuple[np.ndarray, np.ndarray, np.ndarray],
    graphs: tuple[np.ndarray, np.ndarray, np.ndarray],
    nodes: np.ndarray,
    arcs: np.ndarray,
    alpha: float,
    beta: float,
    iterations: int,
    rounds: int,
) -> np.ndarray:
    """The soft assignments [the graphs' nodes, the query's], each graph's summing to 1."""
    sources, targets, alone = query
    node_ptr, edge_ptr, neighbors = graphs
    n, soft = nodes.shape[1], np.empty(nodes.shape)
    for g in range(len(node_ptr) - 1):
        base, m = node_ptr[g], node_ptr[g + 1] - node_ptr[g]
        x, fit = soft[base : base + m].reshape(m * n), nodes[base : base + m].reshape(m * n)
        weighted, walked, jump = np.empty(m * n), np.empty(m * n), np.empty(m * n)
        by_theirs, by_ours = np.empty(m), np.empty(n)
        for i in range(m * n):
            x[i] = 1 / (m * n)
        for _ in range(iterations):
            for i in range(m * n):
                weighted[i], walked[i] = x[i] * fit[i], 0
            for u in range(m):
                row = np.uint64(u * n)
                for arc in range(edge_ptr[base + u], edge_ptr[base + u + 1]):
                    column, affinity = np.uint64(neighbors[arc] * n), arcs[arc]
                    for e in range(len(sources)):
                        walked[row + sources[e]] += affinity[e] * weighted[column + targets[e]]
                for v in alone:
                    walked[u * n + v] = x[u * n + v]
            total, peak = 0.0, 0.0
            for i in range(m * n):
                walked[i] *= fit[i]
                total += walked[i]
                peak = max(peak, walked[i])
            if peak < 1e-300:
                break
            for i in range(m * n):
                jump[i] = _exp(beta * (walked[i] / peak - 1))
            _balance(jump, by_theirs, by_ours, rounds)
            scale = 1 / (alpha * max(m, n) + 1 - alpha)
            change, length = 0.0, 0.0
            for i in range(m * n):
                new = scale * (alpha * jump[i] + (1 - alpha) / total * walked[i])
                change += (new - x[i]) ** 2
                length += new**2
                x[i] = new
            if change < SETTLED * length:
                break
    return soft


@numba.njit(inline="always")
def _exp(t: float) -> float:
    """exp on [−100, 0] to 1e-9, in plain arithmetic, which the compiler vectorises."""
    s = t / 1024
    y = 1 + s * (1 + s / 2 * (1 + s / 3 * (1 + s / 4 * (1 + s / 5 * (1 + s / 6 * (1 + s / 7))))))
    for _ in range(10):
        y *= y
    return y


@numba.njit(cache=True, nogil=True, fastmath=True)
def _balance(flat: np.ndarray, by_row: np.ndarray, by_column: np.ndarray, rounds: int) -> None:
    """Sinkhorn in place. It starts with the shorter side, the columns if both are equal."""
    m, n = len(by_row), len(by_column)
    table = flat.reshape(m, n)
    for i in range(m):
        by_row[i] = 1
    for j in range(n):
        by_column[j] = 1
    for step in range(2 * rounds):
        if (step % 2 == 0) == (n <= m):
            for j in range(n):
                by_column[j] = 0
            for i in range(m):
                factor = by_row[i]
                for j in range(n):
                    by_column[j] += factor * table[i, j]
            for j in range(n):
                by_column[j] = 1 / by_column[j]
        else:
            for i in range(m):
                total = 0.0
                for j in range(n):
                    total += table[i, j] * by_column[j]
                by_row[i] = 1 / total
    for i in range(m):
        for j in range(n):
            table[i, j] *= by_row[i] * by_column[j]
