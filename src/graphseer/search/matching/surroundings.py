"""Counts around each node that can only grow from a subgraph to the graph that holds it."""

import numba
import numpy as np

from graphseer.search.links import Linked
from graphseer.search.parallel import for_slices

LONGEST_CYCLE = 8
# CLOSENESS is 1 + LONGEST_CYCLE − the length of the shortest cycle, and 0 without one.
LINKS, WITHIN_2, WITHIN_3, CLOSENESS, LINKS_ON_CYCLES = range(5)
CAPS = np.array([6, 10, 14, 6, 3], np.int32)


def surroundings(graphs: Linked) -> np.ndarray:
    """int32 [N, 5], each column up to its cap."""
    return count_surroundings(graphs.node_ptr, graphs.link_ptr, graphs.neighbors)


def count_surroundings(node_ptr: np.ndarray, *links: np.ndarray) -> np.ndarray:
    counts, sizes = np.zeros((node_ptr[-1], len(CAPS)), np.int32), np.diff(node_ptr)

    def count(part: slice) -> None:
        scratch = np.zeros((5, sizes[part].max()), np.int64)
        _count(node_ptr[part.start : part.stop + 1], *links, *scratch, counts)

    for_slices(count, len(sizes), least=128)
    return np.minimum(counts, CAPS, out=counts)


@numba.njit(cache=True, nogil=True)
def _count(
    node_ptr: np.ndarray,
    link_ptr: np.ndarray,
    neighbors: np.ndarray,
    seen_from: np.ndarray,
    on_cycle: np.ndarray,
    hops: np.ndarray,
    branch: np.ndarray,
    queue: np.ndarray,
    counts: np.ndarray,
) -> None:
    """A short breadth-first search from each node: where two branches meet, a cycle closes."""
    for graph in range(len(node_ptr) - 1):
        first = node_ptr[graph]
        for centre in range(node_ptr[graph + 1] - first):
            mark, head, tail = first + centre + 1, 0, 1
            queue[0], hops[centre], seen_from[centre] = centre, 0, mark
            found = counts[first + centre]
            while head < tail and hops[queue[head]] < LONGEST_CYCLE // 2:
                node = queue[head]
                head += 1
                if tail > CAPS[WITHIN_3] and found[CLOSENESS] == 6 and found[LINKS_ON_CYCLES] >= 3:
                    break  # no count can change any more, as soon happens in a dense graph
                for k in range(link_ptr[first + node], link_ptr[first + node + 1]):
                    other = neighbors[k]
                    if seen_from[other] != mark:
                        seen_from[other], hops[other] = mark, hops[node] + 1
                        branch[other] = other if node == centre else branch[node]
                        for column in range(hops[other] - 1, WITHIN_3 + 1):
                            found[column] += 1
                        queue[tail] = other
                        tail += 1
                    elif other != centre and branch[other] != branch[node]:
                        closeness = LONGEST_CYCLE - hops[node] - hops[other]
                        found[CLOSENESS] = max(found[CLOSENESS], closeness)
                        for end in (branch[node], branch[other]):
                            found[LINKS_ON_CYCLES] += on_cycle[end] != mark
                            on_cycle[end] = mark
