"""Graphs: one immutable packed collection, be it a corpus, a batch or a single graph.

Shapes count the whole collection: G graphs, N nodes, E arcs. An undirected edge is two arcs
(a self-loop is one).
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from graphseer.errors import InputError
from graphseer.graphs.ragged import join_pointers, owners, read_only, take_rows
from graphseer.graphs.strings import Strings

NODE_ARRAYS = ("node_labels", "node_features", "coords")
EDGE_ARRAYS = ("neighbors", "edge_labels", "edge_features")
ARRAYS = ("node_ptr", "edge_ptr", *NODE_ARRAYS, *EDGE_ARRAYS)


@dataclass(frozen=True)
class Schema:
    """What the arrays of a collection mean.

    `node_columns` and `edge_columns` map the name of each categorical column, in order, to its
    vocabulary: code c stands for `vocabulary[c]`. None means that the codes are the same in
    every collection, as atomic numbers are. `settings` records how the graphs were made.
    """

    kind: str = "graph"
    directed: bool = False
    node_columns: Mapping[str, Sequence[str] | None] = field(default_factory=dict)
    edge_columns: Mapping[str, Sequence[str] | None] = field(default_factory=dict)
    settings: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, eq=False, repr=False)
class Graphs:
    """Graphs in CSR form. Whatever is absent has zero columns.

    Indexing by position, slice, mask or list gives another `Graphs`.
    """

    schema: Schema
    node_ptr: np.ndarray  # int64 [G + 1]: each graph's nodes
    edge_ptr: np.ndarray  # int64 [N + 1]: each node's outgoing arcs
    neighbors: np.ndarray  # int32 [E]: an arc's target, counted within its graph
    node_labels: np.ndarray  # integer [N, node columns]
    edge_labels: np.ndarray  # integer [E, edge columns]
    node_features: np.ndarray  # float32 [N, width]
    edge_features: np.ndarray  # float32 [E, width]
    coords: np.ndarray  # float32 [N, 3 or 0], in Å; NaN where unknown
    ids: Strings
    columns: Mapping[str, Strings] = field(default_factory=dict)  # other text, one per graph

    def __post_init__(self) -> None:
        for name in ARRAYS:
            object.__setattr__(self, name, read_only(getattr(self, name)))

    @classmethod
    def concat(cls, parts: Sequence["Graphs"]) -> "Graphs":
        """Join collections that have one schema and the same text columns."""
        first = parts[0]
        if len(parts) == 1:
            return first
        if any(p.schema != first.schema or set(p.columns) != set(first.columns) for p in parts):
            raise InputError("These graphs can't be joined: their labels or columns differ.")
        return cls(
            first.schema,
            join_pointers([p.node_ptr for p in parts]),
            join_pointers([p.edge_ptr for p in parts]),
            ids=Strings.concat([p.ids for p in parts]),
            columns={c: Strings.concat([p.columns[c] for p in parts]) for c in first.columns},
            **{
                name: np.concatenate([getattr(p, name) for p in parts])
                for name in NODE_ARRAYS + EDGE_ARRAYS
            },
        )

    def __len__(self) -> int:
        return len(self.node_ptr) - 1

    @property
    def shape(self) -> tuple[int]:
        """What scikit-learn needs to split a collection like an array."""
        return (len(self),)

    @property
    def sizes(self) -> np.ndarray:
        """Nodes in each graph."""
        return np.diff(self.node_ptr)

    def arcs(self) -> tuple[np.ndarray, np.ndarray]:
        """Sources and targets [E] of all arcs, as node numbers in the whole collection."""
        first_node = np.repeat(self.node_ptr[:-1], np.diff(self.edge_ptr[self.node_ptr]))
        return owners(self.edge_ptr), first_node + self.neighbors

    def __getitem__(self, key: Any) -> "Graphs":
        rows = self._positions(key[0] if isinstance(key, tuple) else key)  # sklearn: X[rows, ...]
        node_ptr, nodes = take_rows(self.node_ptr, rows)
        edge_ptr, edges = take_rows(self.edge_ptr, nodes)
        return replace(
            self,
            node_ptr=node_ptr,
            edge_ptr=edge_ptr,
            ids=self.ids.take(rows),
            columns={name: column.take(rows) for name, column in self.columns.items()},
            **{name: getattr(self, name).take(nodes, axis=0) for name in NODE_ARRAYS},
            **{name: getattr(self, name).take(edges, axis=0) for name in EDGE_ARRAYS},
        )

    def _positions(self, key: Any) -> np.ndarray:
        if isinstance(key, slice):
            return np.arange(*key.indices(len(self)))
        rows = np.atleast_1d(key)
        if rows.dtype == bool:
            return np.arange(len(self))[rows]
        if not rows.size:
            return np.zeros(0, np.int64)
        if rows.min() < -len(self) or rows.max() >= len(self):
            raise IndexError(f"index out of range for {len(self)} graphs")
        return rows % len(self)

    def __repr__(self) -> str:
        return (
            f"Graphs({len(self):,} of kind {self.schema.kind!r}, "
            f"{self.node_ptr[-1]:,} nodes, {len(self.neighbors):,} arcs)"
        )
