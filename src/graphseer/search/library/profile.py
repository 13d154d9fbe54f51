"""Bits that describe a graph well enough for a linear model to guess a ranker's scores.

They count pairs of nodes by their distance, under four labellings: by what lies between them, by
their own labels and shape, by their neighbours, and (of single nodes) by their surroundings.

Indexes store these bits. Any change to them needs a new format version.
"""

import numba
import numpy as np

from graphseer.graphs import Graphs
from graphseer.search.kernels.hashing import combine, combine_all, hashed_features, row_keys
from graphseer.search.library.bits import COUNTERS, tally
from graphseer.search.matching.surroundings import CLOSENESS, LINKS, count_surroundings

WORDS = 32
MOST_REACHED = 48  # nodes paired with one, which bounds the work on a large graph
PROJECTIONS = 8  # of float features


def profile_rows(graphs: Graphs) -> np.ndarray:
    """uint64 [G, WORDS]."""
    csr = graphs.node_ptr, graphs.edge_ptr, graphs.neighbors
    around, labels, arcs = count_surroundings(*csr), graphs.node_labels, graphs.edge_labels
    # An atom's charge and aromaticity show in the later labellings.
    nodes = row_keys(labels[:, :1] if graphs.schema.kind == "molecule" else labels)
    singles = [combine_all(row_keys(labels), row_keys(around))]
    if graphs.node_features.shape[1]:
        bins = hashed_features(graphs, PROJECTIONS, 1.0)
        singles += list(combine_all(bins, np.arange(PROJECTIONS)[:, None]))
        nodes = nodes if labels.shape[1] else row_keys(bins[:2].T)
    arcs = combine_all(row_keys(arcs), 1)
    sums = np.concatenate([[0], np.cumsum(combine_all(nodes[graphs.arcs()[1]], arcs))])
    shapes = combine_all(nodes, row_keys(labels), around[:, LINKS], around[:, CLOSENESS] > 0)
    colours = combine_all(nodes, np.diff(sums[graphs.edge_ptr]), around[:, CLOSENESS])
    rows = np.zeros((len(graphs), WORDS), np.uint64)
    counts, queues = np.empty(COUNTERS, np.uint16), np.zeros((3, MOST_REACHED), np.int64)
    keys = nodes, arcs, shapes, colours, np.array(singles)
    _count_pairs(*csr, *keys, counts, np.zeros_like(nodes), queues, rows)
    return rows


@numba.njit(cache=True, nogil=True)
def _count_pairs(
    node_ptr: np.ndarray,
    edge_ptr: np.ndarray,
    neighbors: np.ndarray,
    nodes: np.ndarray,
    arcs: np.ndarray,
    shapes: np.ndarray,
    colours: np.ndarray,
    singles: np.ndarray,
    counts: np.ndarray,
    seen_from: np.ndarray,
    queues: np.ndarray,
    rows: np.ndarray,
) -> None:
    queue, distances, between, one = queues[0], queues[1], queues[2], np.int64(2)
    for graph in range(len(rows)):
        first, row = node_ptr[graph], rows[graph]
        by_path, by_shape, by_colour, by_node = row[:13], row[13:22], row[22:28], row[28:]
        counts[:] = 0
        for start in range(first, node_ptr[graph + 1]):
            for kind in range(len(singles)):
                tally(singles[kind, start], one, counts, by_node)
            queue[0], seen_from[start], head, tail = start, start + 1, 0, 1
            while head < tail:
                node, hops, inner = queue[head], distances[head], between[head]
                if node >= start:
                    tally(combine(nodes[start] + nodes[node] + inner, hops), one, counts, by_path)
                    tally(combine(shapes[start] + shapes[node], hops), one, counts, by_shape)
                    if hops <= 2:
                        tally(combine(colours[start] + colours[node], hops), one, counts, by_colour)
                inner += 3 * nodes[node] * (hops > 0)
                for arc in range(edge_ptr[node], edge_ptr[node + 1] if hops < 7 else 0):
                    other = first + neighbors[arc]
                    if seen_from[other] != start + 1 and tail < MOST_REACHED:
                        seen_from[other], queue[tail] = start + 1, other
                        distances[tail], between[tail] = hops + 1, inner + arcs[arc]
                        tail += 1
                head += 1
