"""Putting nodes in an order that follows from the labelled graph alone.

Colours are refined until stable, then one node of a tied class is singled out, and so on. The
result is canonical when tied nodes are symmetric, as they are in all but contrived molecules.
"""

from dataclasses import replace

import numba
import numpy as np

from graphseer import limits
from graphseer.graphs.collection import EDGE_ARRAYS, NODE_ARRAYS, Graphs
from graphseer.graphs.ragged import offsets


def in_canonical_order(graphs: Graphs, node_keys: np.ndarray, edge_keys: np.ndarray) -> Graphs:
    """Reorder each graph's nodes and arcs by its structure and the integer keys [N] and [E]."""
    nodes, arcs, neighbors = canonical_order(
        graphs.node_ptr, graphs.edge_ptr, graphs.neighbors, node_keys, edge_keys, limits.NODES
    )
    arrays = {name: getattr(graphs, name).take(nodes, axis=0) for name in NODE_ARRAYS}
    arrays |= {name: getattr(graphs, name).take(arcs, axis=0) for name in EDGE_ARRAYS}
    arrays |= {"neighbors": neighbors, "edge_ptr": offsets(np.diff(graphs.edge_ptr)[nodes])}
    return replace(graphs, **arrays)


@numba.njit(inline="always")
def _scramble(x: int) -> int:
    """A 64-bit hash; the products wrap around."""
    x = (x ^ (x >> 31)) * 0x2545F4914F6CDD1D + 0x1F83D9ABFB41BD6B
    return (x ^ (x >> 29)) * 0x5851F42D4C957F2D


@numba.njit(inline="always")
def _sort_by(items: np.ndarray, start: int, end: int, keys: np.ndarray) -> None:
    """A stable insertion sort of items[start:end]: the fastest for a few dozen."""
    u = np.uint64
    for i in range(start + 1, end):
        item, j = items[u(i)], i
        while j > start and keys[u(items[u(j - 1)])] > keys[u(item)]:
            items[u(j)] = items[u(j - 1)]
            j -= 1
        items[u(j)] = item


@numba.njit(cache=True, nogil=True)
def canonical_order(
    node_ptr: np.ndarray,
    edge_ptr: np.ndarray,
    neighbors: np.ndarray,
    node_keys: np.ndarray,
    edge_keys: np.ndarray,
    largest: int,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The old position of each node and arc, and the arcs' new targets.

    The work can be quadratic in a graph's nodes; one with over `largest` keeps its order.
    """
    u, total = np.uint64, node_ptr[-1]  # unsigned indices spare numba's test for negative ones
    nodes, arcs = np.empty(total, np.int64), np.empty(len(neighbors), np.int64)
    targets, new_neighbors = np.empty(len(neighbors), np.int64), np.empty(len(neighbors), np.int32)
    rank, colour = np.empty(total, np.int64), np.empty(total, np.int64)
    filled = 0
    for g in range(len(node_ptr) - 1):
        first, last = node_ptr[g], node_ptr[g + 1]
        is_small = last - first <= largest
        for node in range(first, last):
            nodes[node], rank[node] = node, 0 if is_small else node - first
        is_tied = is_small
        while is_tied:
            # A node's rank is where its class starts among the graph's; classes only ever split.
            for node in range(u(first), u(last)):
                mixed = _scramble(node_keys[node])
                for arc in range(u(edge_ptr[node]), u(edge_ptr[node + u(1)])):
                    mixed += _scramble(_scramble(edge_keys[arc]) + rank[u(first + neighbors[arc])])
                colour[node] = mixed
            start, tied, has_split = first, -1, False
            while start < last:
                end = start + 1
                while end < last and rank[u(nodes[u(end)])] == start - first:
                    end += 1
                _sort_by(nodes, start, end, colour)
                for i in range(start + 1, end):
                    own, before = u(nodes[u(i)]), u(nodes[u(i - 1)])
                    if colour[own] == colour[before]:
                        rank[own] = tied = rank[before]
                    else:
                        rank[own], has_split = i - first, True
                start = end
            is_tied = tied >= 0
            if is_tied and not has_split:
                for i in range(first + tied + 1, last):
                    rank[u(nodes[u(i)])] += rank[u(nodes[u(i)])] == tied
        for i in range(first, last):
            start = filled
            for arc in range(edge_ptr[nodes[i]], edge_ptr[nodes[i] + 1]):
                arcs[u(filled)], targets[u(arc)] = arc, rank[u(first + neighbors[u(arc)])]
                filled += 1
            _sort_by(arcs, start, filled if is_small else start, targets)
    for i in range(len(arcs)):
        new_neighbors[i] = targets[u(arcs[i])]
    return nodes, arcs, new_neighbors
