"""The shortest-path kernel (Borgwardt and Kriegel 2005)."""

from dataclasses import dataclass

import numba
import numpy as np

from graphseer.graphs import Graphs
from graphseer.graphs.paths import breadth_first
from graphseer.search.kernels.base import Kernel, Summary
from graphseer.search.kernels.feature_maps import count_features
from graphseer.search.kernels.hashing import FULL, combine, count


@dataclass(eq=False, repr=False, kw_only=True)
class ShortestPath(Kernel):
    """Counts (label, label, hops) over the ordered pairs of distinct, connected nodes."""

    def _summarise(self, graphs: Graphs, node_keys: np.ndarray) -> Summary:
        return count_features(graphs, node_keys, _count_paths)


@numba.njit(cache=True, nogil=True)
def _count_paths(
    node_ptr: np.ndarray,
    edge_ptr: np.ndarray,
    neighbors: np.ndarray,
    node_keys: np.ndarray,
    slots: np.ndarray,
    ptr: np.ndarray,
    keys: np.ndarray,
    counts: np.ndarray,
) -> int:
    end = 0
    for g in range(len(node_ptr) - 1):
        base, n, first = node_ptr[g], node_ptr[g + 1] - node_ptr[g], ptr[g]
        own_arcs = edge_ptr[base : base + n + 1]
        hops, order, via = np.empty(n, np.int32), np.empty(n, np.int32), np.empty((n, 2), np.int64)
        for u in range(n):
            reached = breadth_first(own_arcs, neighbors, u, hops, order, via)
            for repeat in range(len(node_keys)):
                source = combine(node_keys[repeat, base + u], 0)
                for step in range(1, reached):
                    v = order[step]
                    key = combine(source + hops[v], node_keys[repeat, base + v])
                    end = count(key, slots, keys, counts, first, end)
                    if end == FULL:
                        return FULL
        ptr[g + 1] = end
    return end
