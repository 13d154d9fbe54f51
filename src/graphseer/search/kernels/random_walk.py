"""The geometric random-walk kernel (Gärtner, Flach and Wrobel 2003): 1ᵀ(I − λA×)⁻¹1.

A× joins the node pairs (u, u′) and (v, v′) if uv and u′v′ are arcs, u and u′ have one label, and
so have v and v′. It is never built: each graph's arcs are sorted by their two labels, and a
product with A× runs over the matching stretches.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numba
import numpy as np

from graphseer.errors import InputError
from graphseer.graphs import Graphs
from graphseer.graphs.ragged import offsets, owners
from graphseer.search.kernels.base import Kernel, Summary
from graphseer.search.kernels.hashing import combine_all
from graphseer.search.kernels.spectra import sparse_adjacency, spectral_norms
from graphseer.search.memory import available_memory
from graphseer.search.parallel import for_slices
from graphseer.search.ranker import require_range

MOST_GROWTH = 0.9  # of the sum over walks, from one length to the next
LONGEST = 240  # steps; MOST_GROWTH ** LONGEST is 1e-11
TOLERANCE = 1e-9
BLOCK = 1 << 14  # pairs of a kernel matrix listed at once


@dataclass(eq=False, repr=False, kw_only=True)
class RandomWalk(Kernel):
    """Counts the pairs of walks with equal labels; those of k steps weigh `decay`^k.

    A graph whose own series would grow by over 0.9 a step has its arcs weighted down until it
    doesn't, so every value is finite and depends on its two graphs alone. With `count_unmatched`,
    as in GraKeL, a pair of nodes with different labels counts as one walk of no steps.
    """

    is_shortlisted = True

    decay: float = 0.1
    count_unmatched: bool = True

    def _summarise(self, graphs: Graphs, node_keys: np.ndarray) -> Summary:
        require_range(1e-12, 1.0, decay=self.decay)
        weights = np.full(len(graphs), np.sqrt(self.decay))
        sources, targets = graphs.arcs()
        degrees = np.diff(graphs.edge_ptr)
        # A row sum of AᵀA bounds the squared norm, and spares most graphs the eigenvalues.
        bounds = np.bincount(targets, degrees[sources], len(degrees))
        risky = np.unique(owners(graphs.node_ptr)[self.decay * bounds > MOST_GROWTH])
        limits = np.sqrt(MOST_GROWTH) / spectral_norms(graphs, risky)[risky]
        weights[risky] = np.minimum(weights[risky], limits)
        if len(node_keys) == 1 and not (self.labels and graphs.node_labels.shape[1]):
            return _WalkCounts(graphs, weights)
        return _LabelledWalks(graphs, node_keys, weights, self.count_unmatched)


class _WalkCounts(Summary):
    """Without labels, walks in the product are pairs of walks: the kernel is a dot product."""

    def __init__(self, graphs: Graphs, weights: np.ndarray) -> None:
        graph, adjacency = owners(graphs.node_ptr), sparse_adjacency(graphs)
        walks, step = np.ones(len(graph)), weights[graph]
        self.counts = np.zeros((len(graphs), LONGEST))
        for length in range(LONGEST):
            self.counts[:, length] = np.bincount(graph, walks, len(graphs))
            walks = step * (adjacency @ walks)

    @cached_property
    def diagonal(self) -> np.ndarray:
        return (self.counts**2).sum(axis=1)

    def against_one(self, query: "_WalkCounts", rows: np.ndarray) -> np.ndarray:
        return np.einsum("ij,j->i", self.counts[rows], query.counts[0])

    def against(self, queries: "_WalkCounts", normalize: bool) -> np.ndarray:
        left, right = (
            side.counts * side.inverse_norms[:, None] if normalize else side.counts
            for side in (queries, self)
        )
        return left @ right.T


class _Sorted(NamedTuple):
    """One labelling of a collection. A group is a graph's nodes, or arcs, with equal labels."""

    weights: np.ndarray  # [G]
    group_ptr: np.ndarray  # [G + 1]: each graph's groups of nodes, by ascending key
    group_keys: np.ndarray
    group_sizes: np.ndarray
    stretch_ptr: np.ndarray  # [G + 1]: each graph's groups of arcs, by ascending key
    stretch_keys: np.ndarray
    stretch_groups: np.ndarray  # [stretches, 2]: the groups of source and target, within the graph
    arc_ptr: np.ndarray  # [stretches + 1]
    sources: np.ndarray  # uint32 [E]: a node's place in its group
    targets: np.ndarray


def _grouped(graph: np.ndarray, keys: np.ndarray, graphs: int) -> tuple[np.ndarray, ...]:
    """The order by graph and key, where each group starts in it, and each graph's groups."""
    order = np.lexsort((keys, graph))
    graph, keys = graph[order], keys[order]
    new = np.ones(len(order), bool)
    new[1:] = (graph[1:] != graph[:-1]) | (keys[1:] != keys[:-1])
    starts = np.append(np.flatnonzero(new), len(order))
    return order, starts, offsets(np.bincount(graph[new], minlength=graphs))


def _sort(graphs: Graphs, keys: np.ndarray, weights: np.ndarray) -> _Sorted:
    graph = owners(graphs.node_ptr)
    nodes, node_starts, group_ptr = _grouped(graph, keys, len(graphs))
    group, place = np.empty((2, len(nodes)), np.int64)
    group[nodes] = owners(node_starts)
    place[nodes] = np.arange(len(nodes)) - node_starts[group[nodes]]
    group -= group_ptr[graph]
    sources, targets = graphs.arcs()
    arc_keys = combine_all(keys[sources], keys[targets])
    arcs, arc_ptr, stretch_ptr = _grouped(graph[sources], arc_keys, len(graphs))
    firsts = arcs[arc_ptr[:-1]]
    return _Sorted(
        weights,
        group_ptr,
        keys[nodes[node_starts[:-1]]],
        np.diff(node_starts),
        stretch_ptr,
        arc_keys[firsts],
        np.stack([group[sources[firsts]], group[targets[firsts]]], axis=1),
        arc_ptr,
        place[sources[arcs]].astype(np.uint32),
        place[targets[arcs]].astype(np.uint32),
    )


class _LabelledWalks(Summary):
    def __init__(
        self, graphs: Graphs, node_keys: np.ndarray, weights: np.ndarray, count_unmatched: bool
    ) -> None:
        self.labellings = [_sort(graphs, keys, weights) for keys in node_keys]
        self.sizes, self.directed = graphs.sizes, graphs.schema.directed
        self.count_unmatched = count_unmatched
        largest = max(int(one.group_sizes.max(initial=0)) for one in self.labellings)
        if (needed := 32 * largest**2) > 1e8 and needed > available_memory() / 2:
            raise InputError(
                f"A graph has {largest:,} nodes with one label: the random-walk kernel would need "
                f"{needed / 1e9:,.0f} GB for it. Use the kernel wl."
            )

    @cached_property
    def diagonal(self) -> np.ndarray:
        rows = np.arange(len(self.sizes))
        return self._values(self, rows, rows)

    def _values(self, queries: "_LabelledWalks", left: np.ndarray, right: np.ndarray) -> np.ndarray:
        symmetric = not (self.directed or queries.directed)
        values = np.zeros(len(left))

        def run(part: slice) -> None:
            for a, b in zip(queries.labellings, self.labellings, strict=True):
                _add_walks(
                    a, b, left[part], right[part], symmetric, not self.count_unmatched, values[part]
                )

        for_slices(run, len(left), 32)
        values /= len(self.labellings)
        return values + self.count_unmatched * queries.sizes[left] * self.sizes[right]

    def against_one(self, query: "_LabelledWalks", rows: np.ndarray) -> np.ndarray:
        return self._values(query, np.zeros(len(rows), np.int64), np.array(rows, np.int64))

    def against(self, queries: "_LabelledWalks", normalize: bool) -> np.ndarray:
        matrix = np.empty((len(queries.sizes), len(self.sizes)))
        step = max(1, BLOCK // max(len(self.sizes), 1))
        for start in range(0, len(matrix), step):
            needed = np.ones(matrix[start : start + step].shape, bool)
            rows, right = np.nonzero(np.triu(needed, start) if queries is self else needed)
            left, right = rows + start, right.copy()
            matrix[left, right] = values = self._values(queries, left, right)
            if queries is self:
                matrix[right, left] = values
        if normalize:
            matrix *= queries.inverse_norms[:, None]
            matrix *= self.inverse_norms
        return matrix


@numba.njit(cache=True, nogil=True, fastmath=True)
def _add_walks(
    a: _Sorted,
    b: _Sorted,
    left: np.ndarray,
    right: np.ndarray,
    symmetric: bool,
    with_nodes: bool,
    out: np.ndarray,
) -> None:
    """Add each pair's sum over walks of one step or more and, `with_nodes`, its matched nodes."""
    for pair in range(len(left)):
        g, h = left[pair], right[pair]
        # Matched node pairs lie in one block for each label: where it starts, and its row length.
        blocks = np.zeros((a.group_ptr[g + 1] - a.group_ptr[g], 2), np.int64)
        n, j = 0, b.group_ptr[h]
        for i in range(a.group_ptr[g], a.group_ptr[g + 1]):
            while j < b.group_ptr[h + 1] and b.group_keys[j] < a.group_keys[i]:
                j += 1
            if j < b.group_ptr[h + 1] and b.group_keys[j] == a.group_keys[i]:
                blocks[i - a.group_ptr[g], 0], blocks[i - a.group_ptr[g], 1] = n, b.group_sizes[j]
                n += a.group_sizes[i] * b.group_sizes[j]
        # For each arc of g: the rows of its two ends, and the stretch of h that it matches.
        first, last = a.stretch_ptr[g], a.stretch_ptr[g + 1]
        plan = np.empty((a.arc_ptr[last] - a.arc_ptr[first], 4), np.uint64)
        steps, j = 0, b.stretch_ptr[h]
        for i in range(first, last):
            while j < b.stretch_ptr[h + 1] and b.stretch_keys[j] < a.stretch_keys[i]:
                j += 1
            if j < b.stretch_ptr[h + 1] and b.stretch_keys[j] == a.stretch_keys[i]:
                s, t = a.stretch_groups[i, 0], a.stretch_groups[i, 1]
                for arc in range(a.arc_ptr[i], a.arc_ptr[i + 1]):
                    plan[steps, 0] = blocks[s, 0] + a.sources[arc] * blocks[s, 1]
                    plan[steps, 1] = blocks[t, 0] + a.targets[arc] * blocks[t, 1]
                    plan[steps, 2], plan[steps, 3] = b.arc_ptr[j], b.arc_ptr[j + 1]
                    steps += 1
        if steps:
            decay = a.weights[g] * b.weights[h]
            out[pair] += _solve(plan[:steps], b.sources, b.targets, n, decay, symmetric) - n
        out[pair] += n * with_nodes


@numba.njit(cache=True, nogil=True, fastmath=True)
def _solve(
    plan: np.ndarray,
    sources: np.ndarray,
    targets: np.ndarray,
    n: int,
    decay: float,
    symmetric: bool,
) -> float:
    """1ᵀ(I − λA×)⁻¹1, by conjugate gradients if A× is symmetric, else term by term."""
    direction, residual, product = np.ones(n), np.ones(n), np.empty(n)
    total, squared = 0.0 if symmetric else float(n), float(n)
    for _ in range(LONGEST):
        for i in range(n):
            product[i] = 0
        for step in range(len(plan)):
            row, column = plan[step, 0], plan[step, 1]
            for arc in range(plan[step, 2], plan[step, 3]):
                product[row + sources[arc]] += direction[column + targets[arc]]
        gain = 0.0
        if symmetric:
            curvature, previous, squared = 0.0, squared, 0.0
            for i in range(n):
                product[i] = direction[i] - decay * product[i]
                curvature += direction[i] * product[i]
            length = previous / curvature
            for i in range(n):
                residual[i] -= length * product[i]
                squared += residual[i] * residual[i]
            for i in range(n):
                direction[i] = residual[i] + squared / previous * direction[i]
            total += length * previous
            gain = squared  # what is still missing is at most this over 1 - MOST_GROWTH
        else:
            for i in range(n):
                direction[i] = decay * product[i]
                gain += direction[i]
            total += gain
        if gain < TOLERANCE * total:
            break
    return total
