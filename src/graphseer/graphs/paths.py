"""Shortest paths within one graph of a collection."""

import numba
import numpy as np

UNREACHABLE = -1


@numba.njit(cache=True, nogil=True)
def breadth_first(
    edge_ptr: np.ndarray,
    neighbors: np.ndarray,
    source: int,
    hops: np.ndarray,
    order: np.ndarray,
    via: np.ndarray,
) -> int:
    """Search from one node of the graph whose slice of `Graphs.edge_ptr` [n + 1] is given.

    Fills hops [n] (UNREACHABLE where no path exists), order [n] (nodes, nearest first) and
    via [n, 2] (the node and the arc by which each was first reached). Returns the number reached.
    """
    hops[:] = UNREACHABLE
    hops[source] = 0
    order[0] = source
    head, tail = 0, 1
    while head < tail:
        u = order[head]
        head += 1
        for arc in range(edge_ptr[u], edge_ptr[u + 1]):
            v = neighbors[arc]
            if hops[v] == UNREACHABLE:
                hops[v] = hops[u] + 1
                via[v, 0] = u
                via[v, 1] = arc
                order[tail] = v
                tail += 1
    return tail


@numba.njit(cache=True, nogil=True)
def hop_distances(edge_ptr: np.ndarray, neighbors: np.ndarray) -> np.ndarray:
    """Edges on the shortest path between all pairs of one graph: int32 [n, n]."""
    n = len(edge_ptr) - 1
    hops = np.empty((n, n), np.int32)
    order, via = np.empty(n, np.int32), np.empty((n, 2), np.int64)
    for source in range(n):
        breadth_first(edge_ptr, neighbors, source, hops[source], order, via)
    return hops
