"""What a trained ranker knows about its inputs, and how any graphs are put in those terms."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from graphseer.errors import InputError
from graphseer.graphs import Graphs
from graphseer.graphs.build import LINE, pack

# Rarer labels get no weights of their own, but still count as equal or not.
MAX_LABELS = 64

Vocabularies = Mapping[str, Sequence[str] | None]


@dataclass(frozen=True)
class Part:
    """The labels and float features of nodes, or of edges."""

    labels: dict[str, list[str]]  # each column's known labels
    feature_width: int

    @classmethod
    def of(cls, columns: Vocabularies, codes: np.ndarray, features: np.ndarray) -> "Part":
        labels = {}
        for (name, vocabulary), column in zip(columns.items(), codes.T, strict=True):
            counts = np.bincount(column)
            common = np.argsort(-counts, kind="stable")[: min(MAX_LABELS, (counts > 0).sum())]
            labels[name] = [str(c) if vocabulary is None else vocabulary[c] for c in common]
        return cls(labels, features.shape[1])

    @property
    def width(self) -> int:
        """Columns of `dense`."""
        return sum(map(len, self.labels.values())) + self.feature_width

    def recode(self, columns: Vocabularies, codes: np.ndarray) -> np.ndarray:
        recoded = np.empty((len(codes), len(self.labels)), np.int32)
        for number, (name, known) in enumerate(self.labels.items()):
            source = list(columns).index(name) if name in columns else 0
            column, vocabulary = codes[:, source], list(columns.values())[source]
            vocabulary = vocabulary or [str(c) for c in range(int(column.max(initial=0)) + 1)]
            place = {label: code for code, label in enumerate(known)}
            table = [place.get(label, len(known) + c) for c, label in enumerate(vocabulary)]
            recoded[:, number] = np.array(table)[column]
        return recoded

    def dense(self, codes: np.ndarray, features: np.ndarray) -> np.ndarray:
        """One-hot recoded labels (zeros if unknown), then the features: float32 [rows, width]."""
        one_hot = [
            column[:, None] == np.arange(len(known))
            for column, known in zip(codes.T, self.labels.values(), strict=True)
        ]
        return np.concatenate([*one_hot, features], axis=1, dtype=np.float32)

    def check(self, columns: Vocabularies, width: int, what: str, source: str) -> None:
        missing = [name for name in self.labels if name not in columns]
        if missing and not len(self.labels) == len(columns) == 1:  # a lone column has any name
            raise InputError(
                f"The ranker was trained with the {what} label {missing[0]!r}, "
                f"which {source} lacks."
            )
        if width != self.feature_width:
            raise InputError(
                f"The ranker was trained with {self.feature_width} features per {what}, "
                f"but {source} has {width}."
            )


@dataclass(frozen=True)
class Encoding:
    """The kind of graphs that a ranker was trained on."""

    kind: str
    directed: bool
    nodes: Part
    edges: Part
    settings: dict[str, Any] = field(default_factory=dict)  # as `Schema.settings`

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> "Encoding":
        return cls(**{**stored, "nodes": Part(**stored["nodes"]), "edges": Part(**stored["edges"])})

    @classmethod
    def of(cls, graphs: Graphs) -> "Encoding":
        schema = graphs.schema
        return cls(
            schema.kind,
            schema.directed,
            Part.of(schema.node_columns, graphs.node_labels, graphs.node_features),
            Part.of(schema.edge_columns, graphs.edge_labels, graphs.edge_features),
            dict(schema.settings),
        )

    def check(self, graphs: Graphs, source: str) -> None:
        """Raise InputError unless the graphs have what the ranker needs."""
        schema, source = graphs.schema, first_record(graphs, source)
        width = graphs.node_features.shape[1]
        if self._vectors_differ(graphs):
            width = self.nodes.feature_width
        self.nodes.check(schema.node_columns, width, "node", source)
        if len(graphs.neighbors):
            self.edges.check(schema.edge_columns, graphs.edge_features.shape[1], "edge", source)
            if schema.directed and not self.directed:
                raise InputError(
                    f"The ranker was trained on undirected graphs, but {source} is directed."
                )

    def apply(self, graphs: Graphs, source: str = "the corpus") -> Graphs:
        """The same graphs, with each known label coded by its place in `Part.labels`.

        Other labels get higher codes, which are equal where the given codes were equal.
        """
        self.check(graphs, source)
        graphs = self._with_vectors(graphs)
        schema = graphs.schema
        if len(graphs.neighbors):
            edge_labels = self.edges.recode(schema.edge_columns, graphs.edge_labels)
        else:  # graphs without edges can't show their edge columns
            edge_labels = np.zeros((0, len(self.edges.labels)), np.int32)
        return replace(
            graphs,
            schema=replace(
                schema,
                directed=self.directed,
                node_columns=dict.fromkeys(self.nodes.labels),
                edge_columns=dict.fromkeys(self.edges.labels),
            ),
            node_labels=self.nodes.recode(schema.node_columns, graphs.node_labels),
            edge_labels=edge_labels,
            edge_features=graphs.edge_features.reshape(len(edge_labels), self.edges.feature_width),
        )

    def lone_node(self) -> Graphs:
        """The smallest graph that `apply` can give."""
        return pack(
            np.arange(2),
            np.zeros((0, 2)),
            directed=self.directed,
            node_labels={name: [0] for name in self.nodes.labels},
            edge_labels={name: [] for name in self.edges.labels},
            node_features=np.zeros((1, self.nodes.feature_width)),
            edge_features=np.zeros((0, self.edges.feature_width)),
        )

    def _vectors_differ(self, graphs: Graphs) -> bool:
        both_text = graphs.schema.kind == self.kind == "text"
        return both_text and graphs.schema.settings.get("vectors") != self.settings.get("vectors")

    def _with_vectors(self, graphs: Graphs) -> Graphs:
        """Sentences get the word vectors that the ranker was trained with, or none."""
        model = self.settings.get("vectors")
        if not self._vectors_differ(graphs):
            return graphs
        if model is None:
            return replace(graphs, node_features=graphs.node_features[:, :0])
        from graphseer.text.vectors import add_word_vectors

        return add_word_vectors(graphs, model)


def first_record(graphs: Graphs, source: str) -> str:
    """Where to look when a whole collection does not fit."""
    known = LINE in graphs.columns and len(graphs) and graphs.columns[LINE][0]
    return f"{source}, line {graphs.columns[LINE][0]}" if known else source
