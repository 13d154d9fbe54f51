"""Cutting subgraphs out of graphs, and finding where else they occur."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from graphseer.graphs import Graphs, Strings
from graphseer.graphs.collection import NODE_ARRAYS
from graphseer.graphs.ragged import offsets, owners, take_rows
from graphseer.search.ranker import get_ranker


def induced(graphs: Graphs, node_sets: Sequence[np.ndarray]) -> Graphs:
    """A graph for each array of nodes, in its order. Nodes are counted in the whole collection."""
    node_ptr, nodes = offsets([len(s) for s in node_sets]), np.concatenate(node_sets)
    piece, total = owners(node_ptr), int(graphs.node_ptr[-1])
    arc_ptr, arcs = take_rows(graphs.edge_ptr, nodes)
    sources = owners(arc_ptr)
    keys, wanted = piece * total + nodes, piece[sources] * total + graphs.arcs()[1][arcs]
    by_key = keys.argsort()
    targets = by_key[np.searchsorted(keys, wanted, sorter=by_key) % len(keys)]
    kept = np.flatnonzero(keys[targets] == wanted)
    kept = kept[np.lexsort((targets[kept], sources[kept]))]
    return replace(
        graphs,
        node_ptr=node_ptr,
        edge_ptr=offsets(np.bincount(sources[kept], minlength=len(nodes))),
        neighbors=(targets - node_ptr[piece[sources]])[kept].astype(np.int32),
        edge_labels=graphs.edge_labels[arcs[kept]],
        edge_features=graphs.edge_features[arcs[kept]],
        ids=Strings.of(map(str, range(len(node_sets)))),
        columns={},
        **{name: getattr(graphs, name)[nodes] for name in NODE_ARRAYS},
    )


def grow(graphs: Graphs, size: int, rng: np.random.Generator) -> np.ndarray | None:
    """Connected nodes, by random steps from a random node, shuffled. None if they run out."""
    start = int(rng.integers(graphs.node_ptr[-1]))
    first = graphs.node_ptr[np.searchsorted(graphs.node_ptr, start, "right") - 1]
    chosen, frontier = list[int](), [start]
    while frontier and len(chosen) < size:
        chosen.append(node := frontier.pop(rng.integers(len(frontier))))
        around = first + graphs.neighbors[graphs.edge_ptr[node] : graphs.edge_ptr[node + 1]]
        frontier += [v for v in around.tolist() if v not in chosen and v not in frontier]
    return rng.permutation(chosen) if len(chosen) == size else None


def containment(corpus: Graphs) -> Callable[[Graphs], np.ndarray]:
    """A test of which graphs hold a query as an induced subgraph with equal labels."""
    scorer, rows = get_ranker("contains", induced=True).bind(corpus), np.arange(len(corpus))
    return lambda query: scorer.exact(query, rows)[0]  # type: ignore[attr-defined]
