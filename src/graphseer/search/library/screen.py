"""Bits that a graph must have if it holds a query: counts of its paths, cycles and branches.

A one-to-one match maps different paths of the query to different paths with the same labels, so
no count can shrink. What is unknown in a query is left out, and what is unknown in a graph, or
too much work to list, sets every bit: neither can lose a match.

Indexes store these bits. Any change to them needs a new format version.
"""

import numba
import numpy as np

from graphseer.chem.search_columns import OTHER_BOND
from graphseer.graphs import Graphs
from graphseer.search.kernels.hashing import combine, row_keys
from graphseer.search.library.bits import COUNTERS, set_bits, tally

WORDS = 32
UNKNOWN = 0  # as a key
STEPS_PER_NODE = 400
MOST_EDGES = 6  # of a path
_BASE = 0x2545F4914F6CDD1D
_POWERS = np.int64(_BASE) ** np.arange(2 * MOST_EDGES)  # they wrap around

# The fewest and most edges of the paths, and the words that they fill. Short paths have their own,
# so that they still screen a dense graph; so do those without edge labels, which queries may omit.
_LONG, _SHORT = (3, MOST_EDGES, slice(0, 18)), (0, 2, slice(18, 24))
_NODES_ONLY = 0, 4, slice(24, 32)

Keys = tuple[np.ndarray, np.ndarray, np.ndarray]


def screen_keys(graphs: Graphs) -> Keys:
    """Of the nodes, the arcs, and the nodes again for paths without edge labels."""
    nodes, arcs = graphs.node_labels, graphs.edge_labels
    if graphs.schema.kind != "molecule":
        return row_keys(nodes) | 1, row_keys(arcs) | 1, row_keys(nodes) | 1
    bonds = arcs[:, 0].astype(np.int64)
    return molecule_keys(nodes[:, 0], nodes[:, 2], np.where(bonds == OTHER_BOND, -1, bonds))


def query_keys(query: Graphs, corpus: Graphs) -> Keys:
    """Unknown where a match need not agree: aromaticity, and edge labels that the query omits."""
    nodes, arcs, lone_nodes = screen_keys(query)
    has_edge_labels = query.edge_labels.shape[1] == corpus.edge_labels.shape[1]
    return nodes, arcs * has_edge_labels, lone_nodes * (query.schema.kind != "molecule")


def molecule_keys(element: np.ndarray, aromatic: np.ndarray, bond: np.ndarray) -> Keys:
    """From codes, or -1 for any. SMARTS often tells aromaticity, but leaves the bonds open."""
    element, aromatic, bond = (codes.astype(np.int64) + 1 for codes in (element, aromatic, bond))
    return element, bond, (2 * element + aromatic) * (element > 0) * (aromatic > 0)


def screen_rows(graphs: Graphs) -> np.ndarray:
    """uint64 [G, WORDS]."""
    return _rows(graphs, screen_keys(graphs), ~np.uint64(0))


def query_bits(query: Graphs, keys: Keys) -> np.ndarray:
    """The bits that any graph with a match has, the more telling first."""
    return set_bits(_rows(query, keys, np.uint64(0))[0])


def _rows(graphs: Graphs, keys: Keys, if_unsure: np.uint64) -> np.ndarray:
    nodes, arcs, lone_nodes = keys
    rows = np.zeros((len(graphs), WORDS), np.uint64)
    csr = graphs.node_ptr, graphs.edge_ptr, graphs.neighbors
    # Each kind of allocation inside a kernel adds a tenth of a second to its compilation.
    stacks = np.empty((5, MOST_EDGES + 1), np.int64)
    scratch = np.empty(COUNTERS, np.uint16), np.zeros(len(nodes), bool), stacks
    for (least, most, words), *labels in (
        (_LONG, nodes, arcs),
        (_SHORT, nodes, arcs),
        (_NODES_ONLY, lone_nodes, np.ones_like(arcs)),
    ):
        part = np.zeros_like(rows[:, words], order="C")
        _count_paths(*csr, *labels, graphs.schema.directed, least, most, if_unsure, *scratch, part)
        rows[:, words] = part
    return rows


@numba.njit(cache=True, nogil=True)
def _count_paths(
    node_ptr: np.ndarray,
    edge_ptr: np.ndarray,
    neighbors: np.ndarray,
    node_keys: np.ndarray,
    arc_keys: np.ndarray,
    directed: bool,
    least: int,
    most: int,
    if_unsure: np.uint64,
    counts: np.ndarray,
    on_path: np.ndarray,
    stacks: np.ndarray,
    rows: np.ndarray,
) -> None:
    """A directed path counts half, so an undirected graph has the bits of its two-way twin."""
    u, half, one = np.uint64, np.int64(1), np.int64(2)  # literals would compile `tally` anew
    # A path's labels as a polynomial read forwards and backwards, and as a plain sum for cycles.
    ahead, behind, total, path, cursor = stacks[0], stacks[1], stacks[2], stacks[3], stacks[4]
    for graph in range(len(rows)):
        first, end, words = node_ptr[graph], node_ptr[graph + 1], rows[graph]
        steps_left, unsure = STEPS_PER_NODE * (end - first + 16), False
        counts[:] = 0
        for start in range(first, end):
            root = node_keys[start]
            if root == UNKNOWN:
                continue
            forks = edge_ptr[start + 1] - edge_ptr[start] > 2
            if least == 0:
                for degree in range(min(edge_ptr[start + 1] - edge_ptr[start], 16) + 1):
                    tally(combine(root, -1 - degree), one, counts, words)
            depth, path[0], cursor[0], on_path[start] = 0, start, edge_ptr[start], True
            ahead[0], behind[0], total[0] = root, root, root * root
            while depth >= 0:
                arc, tip = cursor[u(depth)], path[u(depth)]
                if arc == edge_ptr[u(tip + 1)] or steps_left < 0:
                    on_path[u(tip)], depth = False, depth - 1
                    continue
                cursor[u(depth)], steps_left = arc + 1, steps_left - 1
                node, link = first + neighbors[u(arc)], arc_keys[u(arc)]
                key = node_keys[u(node)]
                if link == UNKNOWN or key == UNKNOWN:
                    unsure = True
                    continue
                summed = total[u(depth)] + link * link * _BASE
                if node == start and depth >= 2:
                    tally(combine(summed, 100 + depth), half, counts, words)
                if on_path[u(node)] or depth == most:
                    continue
                forwards = (ahead[u(depth)] * _BASE + link) * _BASE + key
                backwards = behind[u(depth)] + (link + key * _BASE) * _POWERS[u(2 * depth + 1)]
                depth += 1
                if depth >= least and (directed or start < node):
                    tally(combine(min(forwards, backwards), depth), 2 - directed, counts, words)
                if forks and least <= depth <= 3:
                    tally(combine(forwards, 200 + depth), one, counts, words)
                path[u(depth)], cursor[u(depth)], on_path[u(node)] = node, edge_ptr[u(node)], True
                ahead[u(depth)], behind[u(depth)] = forwards, backwards
                total[u(depth)] = summed + key * key
        if unsure or steps_left < 0:
            for place in range(len(words)):
                words[place] |= if_unsure
