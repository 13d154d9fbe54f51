"""Putting nodes in an order that follows from the labelled graph alone.

Colours are refined until stable, then one node of a tied class is singled out, and so on. The
result is canonical when tied nodes are symmetric, as they are in all but contrived molecules.
"""

from dataclasses import replace

import numba
import numpy as np

from graphseer.graphs.collection import EDGE_ARRAYS, NODE_ARRAYS, Graphs
from graphseer.graphs.ragged import offsets


def in_canonical_order(graphs: Graphs, node_keys: np.ndarray, edge_keys: np.ndarray) -> Graphs:
    """Reorder each graph's nodes and arcs by its structure and the integer keys [N] and [E]."""
    nodes, arcs, neighbors = _order(
        graphs.node_ptr, graphs.edge_ptr, graphs.neighbors, node_keys, edge_keys
    )
    arrays = {name: getattr(graphs, name).take(nodes, axis=0) for name in NODE_ARRAYS}
    arrays |= {name: getattr(graphs, name).take(arcs, axis=0) for name in EDGE_ARRAYS}
    arrays |= {"neighbors": neighbors, "edge_ptr": offsets(np.diff(graphs.edge_ptr)[nodes])}
    return replace(graphs, **arrays)


@numba.njit(cache=True, nogil=True)
def _scramble(x: int) -> int:
    """A 64-bit hash; the products wrap around."""
    x = (x ^ (x >> 31)) * 0x2545F4914F6CDD1D + 0x1F83D9ABFB41BD6B
    return (x ^ (x >> 29)) * 0x5851F42D4C957F2D


@numba.njit(cache=True, nogil=True)
def _sort_by(items: np.ndarray, keys: np.ndarray) -> None:
    """A stable insertion sort, in place: the fastest for a few dozen items."""
    for i in range(1, len(items)):
        item, j = items[i], i
        while j and keys[items[j - 1]] > keys[item]:
            items[j] = items[j - 1]
            j -= 1
        items[j] = item


@numba.njit(cache=True, nogil=True)
def _order(
    node_ptr: np.ndarray,
    edge_ptr: np.ndarray,
    neighbors: np.ndarray,
    node_keys: np.ndarray,
    edge_keys: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The old position of each node and arc, and the arcs' new targets."""
    nodes, arcs = np.empty(node_ptr[-1], np.int64), np.empty(len(neighbors), np.int64)
    targets, new_neighbors = np.empty(len(neighbors), np.int64), np.empty(len(neighbors), np.int32)
    ranks, colours = np.zeros(len(nodes), np.int64), np.empty(len(nodes), np.int64)
    filled = 0
    for g in range(len(node_ptr) - 1):
        first, n = node_ptr[g], node_ptr[g + 1] - node_ptr[g]
        ptr = edge_ptr[first : first + n + 1]
        order, rank, colour = nodes[first:][:n], ranks[first:][:n], colours[first:][:n]
        for u in range(n):
            order[u] = u
        classes = 0
        while classes < n:
            # A node's rank is where its class starts in `order`; classes only ever split.
            for u in range(n):
                colour[u] = _scramble(node_keys[first + u])
                for arc in range(ptr[u], ptr[u + 1]):
                    colour[u] += _scramble(_scramble(edge_keys[arc]) + rank[neighbors[arc]])
            before, classes, start, tied = classes, 0, 0, -1
            while start < n:
                end = start + 1
                while end < n and rank[order[end]] == start:
                    end += 1
                _sort_by(order[start:end], colour)
                for i in range(start, end):
                    if i > start and colour[order[i]] == colour[order[i - 1]]:
                        rank[order[i]] = tied = rank[order[i - 1]]
                    else:
                        rank[order[i]] = i
                        classes += 1
                start = end
            if classes == before:
                for u in order[tied + 1 :]:
                    rank[u] += rank[u] == tied
                classes += 1
        for i in range(n):
            start = filled
            for arc in range(ptr[order[i]], ptr[order[i] + 1]):
                arcs[filled], targets[arc] = arc, rank[neighbors[arc]]
                filled += 1
            _sort_by(arcs[start:filled], targets)
            order[i] += first
    for i in range(len(arcs)):
        new_neighbors[i] = targets[arcs[i]]
    return nodes, arcs, new_neighbors
