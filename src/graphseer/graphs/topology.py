"""Rings, neighbourhoods and connected systems of undirected graphs. None depends on node order.

Each kernel takes a collection's node_ptr [G + 1], edge_ptr [N + 1] and neighbors [E].
"""

import numba
import numpy as np

from graphseer.graphs.paths import breadth_first


@numba.njit(cache=True, nogil=True)
def rings(
    node_ptr: np.ndarray, edge_ptr: np.ndarray, neighbors: np.ndarray, largest: int
) -> tuple[np.ndarray, np.ndarray]:
    """The shortest cycle through each angle, that is, each two edges of one node.

    Returns how many angles of each node close a cycle of each length [N, largest + 1], and the two
    shortest such cycles among the angles at each arc's source that use it [E, 2] (0 for none).
    Unlike a smallest set of smallest rings, this is unique.
    """
    counts = np.zeros((node_ptr[-1], largest + 1), np.int32)
    shortest = np.zeros((len(neighbors), 2), np.int32)
    hops, queue = np.empty(node_ptr[-1], np.int32), np.empty(node_ptr[-1], np.int32)
    for g in range(len(node_ptr) - 1):
        first, n = node_ptr[g], node_ptr[g + 1] - node_ptr[g]
        ptr = edge_ptr[first : first + n + 1]
        for centre in range(n):
            for arc in range(ptr[centre], ptr[centre + 1] - 1):
                hops[:n] = -1
                hops[centre] = hops[neighbors[arc]] = 0  # no path may cross the centre
                queue[0] = neighbors[arc]
                head, tail = 0, 1
                while head < tail:
                    u = queue[head]
                    head += 1
                    for step in range(ptr[u], ptr[u + 1]):
                        v = neighbors[step]
                        if hops[v] < 0:
                            hops[v] = hops[u] + 1
                            queue[tail] = v
                            tail += 1
                for other in range(arc + 1, ptr[centre + 1]):
                    length = hops[neighbors[other]] + 2
                    if length < 3:
                        continue
                    if length <= largest:
                        counts[first + centre, length] += 1
                    for a in (arc, other):
                        if shortest[a, 0] == 0 or length < shortest[a, 0]:
                            shortest[a, 1], shortest[a, 0] = shortest[a, 0], length
                        elif shortest[a, 1] == 0 or length < shortest[a, 1]:
                            shortest[a, 1] = length
    return counts, shortest


@numba.njit(cache=True, nogil=True)
def environment_sizes(
    node_ptr: np.ndarray, edge_ptr: np.ndarray, neighbors: np.ndarray, largest: int
) -> np.ndarray:
    """Nodes within r hops of each node [N, largest + 1]; 0 where no edge lies r steps out."""
    sizes = np.zeros((node_ptr[-1], largest + 1), np.int32)
    for g in range(len(node_ptr) - 1):
        first, n = node_ptr[g], node_ptr[g + 1] - node_ptr[g]
        ptr = edge_ptr[first : first + n + 1]
        hops, order, via = np.empty(n, np.int32), np.empty(n, np.int32), np.empty((n, 2), np.int64)
        for centre in range(n):
            reach = 0
            for i in range(breadth_first(ptr, neighbors, centre, hops, order, via)):
                u = order[i]
                for radius in range(hops[u], largest + 1):
                    sizes[first + centre, radius] += 1
                for arc in range(ptr[u], ptr[u + 1]):
                    reach = max(reach, min(hops[u], hops[neighbors[arc]]) + 1)
            sizes[first + centre, reach + 1 :] = 0
    return sizes


@numba.njit(cache=True, nogil=True)
def components(n: int, sources: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """For each of n nodes, the lowest node that the given arcs connect it to."""
    root = np.arange(n)
    for arc in range(len(sources)):
        u, v = sources[arc], targets[arc]
        while root[u] != u:
            u = root[u]
        while root[v] != v:
            v = root[v]
        root[max(u, v)] = min(u, v)
    for u in range(n):
        root[u] = root[root[u]]
    return root
