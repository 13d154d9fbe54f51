"""The graphlet kernel (Shervashidze et al. 2009), on connected graphlets, counted exactly."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import permutations

import numba
import numpy as np

from graphseer.errors import InputError
from graphseer.graphs import Graphs
from graphseer.graphs.ragged import offsets, owners
from graphseer.search.kernels.base import Kernel, Summary
from graphseer.search.kernels.feature_maps import FeatureMap, count_features
from graphseer.search.kernels.hashing import FULL, combine, count
from graphseer.search.kernels.spectra import without_direction

LARGEST = 5
MOST_STARS = 2e8  # in one graph: minutes of work
PAIRS = [(i, j) for j in range(LARGEST) for i in range(j)]  # a shape has a bit for each


@dataclass(eq=False, repr=False, kw_only=True)
class Graphlet(Kernel):
    """Counts the connected induced subgraphs of each of `sizes` nodes, by shape and labels.

    Direction and self-loops are left out. With `frequencies`, the counts of a graph sum to 1.
    """

    sizes: Sequence[int] = (3, 4, 5)
    frequencies: bool = True

    def _summarise(self, graphs: Graphs, node_keys: np.ndarray) -> Summary:
        sizes = np.atleast_1d(self.sizes).tolist()
        if not sizes or not set(sizes) <= set(range(2, LARGEST + 1)):
            raise InputError(f"Graphlets have 2 to {LARGEST} nodes, not {self.sizes}.")
        graphs = without_direction(graphs)
        _refuse_dense(graphs, max(sizes))
        wanted = np.isin(np.arange(max(sizes) + 1), sizes)
        found = count_features(graphs, node_keys, _count_graphlets, wanted, *_symmetries())
        if not self.frequencies:
            return found
        graph = owners(found.ptr)
        totals = np.bincount(graph, found.values) / np.sqrt(len(node_keys))
        return FeatureMap(found.ptr, found.keys, found.values / totals[graph])


def _refuse_dense(graphs: Graphs, size: int) -> None:
    """Any size - 1 neighbours of a node make a graphlet with it; their number shows the work."""
    degrees = np.diff(graphs.edge_ptr)
    stars = np.prod([np.maximum(degrees - n, 0) / (n + 1) for n in range(size - 1)], axis=0)
    totals = np.bincount(owners(graphs.node_ptr), stars, 1)
    if totals[densest := int(totals.argmax())] > MOST_STARS:
        raise InputError(
            f"The graph {graphs.ids[densest]!r} has some {totals.max():.0e} graphlets of "
            f"{size} nodes, too many to count. Use smaller `sizes`, or another kernel."
        )


@cache
def _symmetries() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For the shape `size << 10 | bits`: its least bits, and the node orders that give them."""
    least, lengths, orders = [], [], []
    for size in range(LARGEST + 1):
        pairs = PAIRS[: size * (size - 1) // 2]
        options = np.array([p + tuple(range(size, LARGEST)) for p in permutations(range(size))])
        bit_of = np.zeros((LARGEST, LARGEST), np.int64)
        for bit, (i, j) in enumerate(pairs):
            bit_of[i, j] = bit_of[j, i] = bit
        shapes = np.arange(1 << len(PAIRS))[:, None]
        renumbered = np.zeros((len(shapes), len(options)), np.int64)
        for bit, (i, j) in enumerate(pairs):
            renumbered |= (shapes >> bit_of[options[:, i], options[:, j]] & 1) << bit
        best = renumbered == renumbered.min(axis=1, keepdims=True)
        least.append(renumbered.min(axis=1) | size << len(PAIRS))
        lengths.append(best.sum(axis=1))
        orders.append(options[np.nonzero(best)[1]])
    return np.concatenate(least), offsets(np.concatenate(lengths)), np.concatenate(orders)


@numba.njit(cache=True, nogil=True)
def _count_graphlets(
    node_ptr: np.ndarray,
    edge_ptr: np.ndarray,
    neighbors: np.ndarray,
    node_keys: np.ndarray,
    wanted: np.ndarray,
    least: np.ndarray,
    order_ptr: np.ndarray,
    orders: np.ndarray,
    slots: np.ndarray,
    ptr: np.ndarray,
    keys: np.ndarray,
    counts: np.ndarray,
) -> int:
    """Visit each connected set of nodes once, from its lowest node (Wernicke's ESU)."""
    end, largest = 0, len(wanted) - 1
    members, bits = np.zeros(LARGEST, np.int64), np.zeros(LARGEST + 1, np.int64)
    taken, offered = np.zeros(LARGEST + 1, np.int64), np.zeros(LARGEST + 1, np.int64)
    for g in range(len(node_ptr) - 1):
        base, n = node_ptr[g], node_ptr[g + 1] - node_ptr[g]
        touches = np.zeros(n, np.int64)  # bit i: adjacent to members[i]
        frontier = np.empty(n + 1, np.int64)
        for root in range(n):
            size, frontier[0], taken[0], offered[0] = 0, root, 0, 1
            while size >= 0:
                if taken[size] == offered[size]:
                    size -= 1
                    if size >= 0:
                        u = base + members[size]
                        for arc in range(edge_ptr[u], edge_ptr[u + 1]):
                            touches[neighbors[arc]] &= ~(1 << size)
                    continue
                members[size] = v = frontier[taken[size]]
                taken[size] += 1
                bits[size + 1] = bits[size] | touches[v] << size * (size - 1) // 2
                if wanted[size + 1]:
                    shape = (size + 1) << 10 | bits[size + 1]
                    for repeat in range(len(node_keys)):
                        key = 0  # summed over the symmetries, so the same for every numbering
                        for option in range(order_ptr[shape], order_ptr[shape + 1]):
                            part = least[shape]
                            for i in range(size + 1):
                                node = base + members[orders[option, i]]
                                part = combine(part, node_keys[repeat, node])
                            key += part
                        end = count(combine(key, key >> 32), slots, keys, counts, ptr[g], end)
                        if end == FULL:
                            return FULL
                if size + 1 < largest:
                    taken[size + 1], offered[size + 1] = taken[size], offered[size]
                    for arc in range(edge_ptr[base + v], edge_ptr[base + v + 1]):
                        w = neighbors[arc]
                        if w > root and not touches[w]:
                            frontier[offered[size + 1]] = w
                            offered[size + 1] += 1
                        touches[w] |= 1 << size
                    size += 1
        ptr[g + 1] = end
    return end
