"""Graphs in the form that matching and walks read: simple, symmetric, and coded by type.

A link joins two different nodes that have an edge in either direction, and is stored from both
ends. Equal nodes share a type, as do equal links, so with categorical labels everything that
compares two graphs is a small table over types. Direction and self-loops live in the types:

    node type: the node, then the slot of its self-loop
    link type: the slot of the outgoing edge, then (if directed) that of the incoming one

An edge's slot has the codes [present, *labels] and the edge's features; absent, it is all zero.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numba
import numpy as np

from graphseer.errors import InputError
from graphseer.graphs import Graphs, Strings
from graphseer.graphs.canonical import canonical_order
from graphseer.graphs.ragged import offsets, owners, read_only, take_rows

MOST_CELLS = 1 << 21  # in the tables of one pair
CHUNK_CELLS = 1 << 14  # of tables over float features; larger ones fall out of the cache
MOST_ORDERED = 500  # nodes of a graph that is put in canonical order
WHOLE_CORPUS = 16  # a table over all types may be this many times larger


@dataclass(frozen=True)
class Types:
    """Rows that describe nodes or links."""

    codes: np.ndarray  # int32 [T, columns]
    features: np.ndarray  # float32 [T, width]

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: np.ndarray | slice) -> "Types":
        return Types(self.codes[rows], self.features[rows])

    def beside(self, other: "Types") -> "Types":
        return Types(
            np.concatenate([self.codes, other.codes], axis=1, dtype=np.int32),
            np.concatenate([self.features, other.features], axis=1, dtype=np.float32),
        )

    def after_zeros(self) -> "Types":
        """With a first row that stands for no edge."""
        codes, features = (
            np.concatenate([np.zeros((1, rows.shape[1]), rows.dtype), rows])
            for rows in (self.codes, self.features)
        )
        return Types(codes, features)

    def with_codes(self, codes: np.ndarray) -> "Types":
        return Types(np.concatenate([self.codes, codes], axis=1, dtype=np.int32), self.features)

    @property
    def words(self) -> np.ndarray:
        """The codes and the bits of the features: int32 [T, columns + width]."""
        return np.concatenate([self.codes, self.features.view(np.int32)], axis=1, dtype=np.int32)

    def distinct(self) -> tuple["Types", np.ndarray]:
        """The different rows, and the place of each row among them."""
        first, place = distinct_rows(np.ascontiguousarray(self.words))
        return self[first], place


@dataclass(frozen=True, eq=False)
class Linked:
    """A collection of G graphs with N nodes and L links (each counted from both ends)."""

    ids: Strings
    node_ptr: np.ndarray  # int64 [G + 1]
    link_ptr: np.ndarray  # int64 [N + 1]
    neighbors: np.ndarray  # int32 [L], counted within the graph
    node_type: np.ndarray  # int32 [N]
    link_type: np.ndarray  # int32 [L]
    nodes: Types
    links: Types
    reverse: np.ndarray  # int32 [link types]: the type of the same link from its other end

    def __post_init__(self) -> None:
        for name in ("node_ptr", "link_ptr", "neighbors", "node_type", "link_type"):
            object.__setattr__(self, name, read_only(getattr(self, name)))

    @property
    def arrays(self) -> tuple[np.ndarray, ...]:
        """What kernels take."""
        return self.node_ptr, self.link_ptr, self.neighbors, self.node_type, self.link_type

    @cached_property
    def sizes(self) -> np.ndarray:
        return np.diff(self.node_ptr)

    @cached_property
    def link_counts(self) -> np.ndarray:
        return np.diff(self.link_ptr[self.node_ptr])

    @cached_property
    def type_counts(self) -> np.ndarray:
        """How common each node type is, judged by the first nodes."""
        return np.bincount(self.node_type[: 1 << 16], minlength=len(self.nodes))

    def counts(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The nodes and the links of these graphs, without reading those of the others."""
        first, end = self.node_ptr[rows], self.node_ptr[rows + 1]
        return end - first, self.link_ptr[end] - self.link_ptr[first]

    @cached_property
    def holders(self) -> list[np.ndarray]:
        """For each column of the nodes' codes, how many graphs have a node with each code."""
        graph, counts = owners(self.node_ptr).astype(np.int32), []
        for codes in self.nodes.codes.T:
            first, _ = distinct_rows(np.column_stack([graph, codes[self.node_type]]))
            counts.append(np.bincount(codes[self.node_type[first]]))
        return counts

    def ends(self) -> tuple[np.ndarray, np.ndarray]:
        """Sources and targets [L] of all links, as node numbers in the whole collection."""
        first_node = np.repeat(self.node_ptr[:-1], self.link_counts)
        return owners(self.link_ptr), first_node + self.neighbors

    def take(self, rows: np.ndarray) -> "Linked":
        """The chosen graphs, with only the types that they use."""
        node_ptr, nodes = take_rows(self.node_ptr, rows)
        link_ptr, links = take_rows(self.link_ptr, nodes)
        node_types, node_type = _renumber(self.node_type[nodes])
        link_types, link_type = _renumber(self.link_type[links])
        by_number = np.argsort(link_types)
        reverse = by_number[np.searchsorted(link_types[by_number], self.reverse[link_types])]
        return Linked(
            self.ids.take(rows),
            node_ptr,
            link_ptr,
            self.neighbors[links],
            node_type,
            link_type,
            self.nodes[node_types],
            self.links[link_types],
            reverse.astype(np.int32),
        )

    def in_order(
        self, rows: np.ndarray, node_keys: np.ndarray, link_keys: np.ndarray
    ) -> tuple["Linked", np.ndarray]:
        """The chosen graphs in the canonical order for these int64 keys of the types, and the
        number that each node had in its graph."""
        node_ptr, nodes = take_rows(self.node_ptr, rows)
        link_ptr, links = take_rows(self.link_ptr, nodes)
        node_type, link_type = self.node_type[nodes], self.link_type[links]
        csr = map(read_only, (node_ptr, link_ptr, self.neighbors[links]))
        order, arcs, neighbors = canonical_order(
            *csr, node_keys[node_type], link_keys[link_type], MOST_ORDERED
        )
        arrays = offsets(np.diff(link_ptr)[order]), neighbors, node_type[order], link_type[arcs]
        graphs = Linked(
            self.ids.take(rows), node_ptr, *arrays, self.nodes, self.links, self.reverse
        )
        return graphs, order - np.repeat(node_ptr[:-1], graphs.sizes)

    def with_node_codes(self, codes: np.ndarray) -> "Linked":
        """Tell nodes apart by further codes [N, columns] too."""
        first, node_type = distinct_rows(np.column_stack([self.node_type, codes]))
        nodes = self.nodes[self.node_type[first]].with_codes(codes[first])
        return replace(self, nodes=nodes, node_type=node_type)

    def chunks(
        self, rows: np.ndarray, query: "Linked", narrow: bool = False
    ) -> Iterator[tuple["Linked", np.ndarray]]:
        """Cover `rows`, in order, by (graphs, rows of those) whose tables against a query fit.

        With `narrow`, the graphs are always exactly those rows.
        """
        cells = np.zeros(len(rows), np.int64)
        for side, (theirs, ours) in enumerate(
            [(query.nodes, self.nodes), (query.links, self.links)]
        ):
            if max(len(theirs), 1) * len(ours) > WHOLE_CORPUS * CHUNK_CELLS:
                cells += max(len(theirs), 1) * np.minimum(self.counts(rows)[side], len(ours))
        if not (narrow or cells.any()) and len(self.nodes) <= 32 * len(rows):
            yield self, rows
            return
        refuse_large(query, self, rows, cells > MOST_CELLS)
        for part in split_by_cost(rows, cells, CHUNK_CELLS):
            yield self.take(part), np.arange(len(part))


def link(graphs: Graphs) -> Linked:
    sources, targets = graphs.arcs()
    is_loop = sources == targets
    edges = Types(
        np.column_stack([np.ones(len(sources), np.int32), graphs.edge_labels]).astype(np.int32),
        graphs.edge_features,
    )
    edge_types, edge_type = edges.distinct()
    slots = edge_types.after_zeros()
    slot = edge_type + np.int32(1)

    loops = np.zeros(graphs.node_ptr[-1], np.int32)
    loops[sources[is_loop]] = slot[is_loop]
    nodes, node_type = (
        Types(graphs.node_labels, graphs.node_features).beside(slots[loops]).distinct()
    )

    link_ptr, neighbors, link_type, links = graphs.edge_ptr, graphs.neighbors, edge_type, edge_types
    reverse = np.arange(len(links), dtype=np.int32)
    if graphs.schema.directed or is_loop.any():
        sources, targets, slot, n = sources[~is_loop], targets[~is_loop], slot[~is_loop], len(loops)
        keys, place = np.unique([sources * n + targets, targets * n + sources], return_inverse=True)
        sides = np.zeros((len(keys), 2), np.int32)
        sides[place[0], 0] = sides[place[1], 1] = slot
        first, link_type = distinct_rows(sides)
        twin = np.searchsorted(keys, keys[first] % n * n + keys[first] // n)
        links, reverse = slots[sides[first, 0]], link_type[twin]
        if graphs.schema.directed:
            links = links.beside(slots[sides[first, 1]])
        link_ptr = offsets(np.bincount(keys // n, minlength=n))
        first_node = np.repeat(graphs.node_ptr[:-1], graphs.sizes)
        neighbors = (keys % n - first_node[keys // n]).astype(np.int32)
    return Linked(
        graphs.ids,
        graphs.node_ptr,
        link_ptr,
        neighbors,
        node_type,
        link_type,
        nodes,
        links,
        reverse,
    )


def split_by_cost(rows: np.ndarray, costs: np.ndarray, budget: float) -> list[np.ndarray]:
    """Cut `rows` into runs that each exceed the budget by at most one row."""
    run = (np.cumsum(costs) - costs) // budget
    return np.split(rows, 1 + np.flatnonzero(np.diff(run))) if len(rows) else []


def refuse_large(query: Linked, corpus: Linked, rows: np.ndarray, too_large: np.ndarray) -> None:
    if too_large.any():
        row = rows[too_large.argmax()]
        raise InputError(
            f"The query {query.ids[0]!r} ({query.sizes[0]:,} nodes) and the graph "
            f"{corpus.ids[row]!r} ({corpus.sizes[row]:,} nodes) are too large a pair to match. "
            "Use smaller graphs, or a kernel such as `--ranker wl`."
        )


def _renumber(types: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    first, place = distinct_rows(types.reshape(-1, 1))
    return types[first], place


@numba.njit(cache=True, nogil=True)
def distinct_rows(words: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Of int32 [N, D]: where each different row first occurs, and each row's place among those.

    A hash table: O(N * D), where np.unique would sort the rows.
    """
    n, width = words.shape
    size = 2
    while size < 2 * n:
        size *= 2
    table = np.zeros(size, np.int32)  # 1 + place
    first, place = np.empty(n, np.int64), np.empty(n, np.int32)
    count = 0
    for row in range(n):
        mixed = 0
        for column in range(width):
            mixed = (mixed + words[row, column]) * 0x2545F4914F6CDD1D
            mixed ^= mixed >> 29
        cell = (mixed >> 8) & (size - 1)
        while table[cell]:
            other, column = first[table[cell] - 1], 0
            while column < width and words[other, column] == words[row, column]:
                column += 1
            if column == width:
                break
            cell = (cell + 1) & (size - 1)
        if not table[cell]:
            first[count] = row
            count += 1
            table[cell] = count
        place[row] = table[cell] - 1
    return first[:count], place
