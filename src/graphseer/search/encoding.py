"""What a trained ranker knows about its inputs, and how any graphs are put in those terms."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from graphseer.errors import InputError
from graphseer.graphs import Graphs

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
            column = codes[:, list(columns).index(name)]
            vocabulary = columns[name] or [str(c) for c in range(int(column.max(initial=0)) + 1)]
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

    def check(self, columns: Vocabularies, features: np.ndarray, what: str, source: str) -> None:
        if missing := [name for name in self.labels if name not in columns]:
            raise InputError(
                f"The ranker was trained with the {what} label {missing[0]!r}, "
                f"which {source} lacks."
            )
        if len(features) and features.shape[1] != self.feature_width:
            raise InputError(
                f"The ranker was trained with {self.feature_width} features per {what}, "
                f"but {source} has {features.shape[1]}."
            )


@dataclass(frozen=True)
class Encoding:
    """The kind of graphs that a ranker was trained on."""

    kind: str
    directed: bool
    nodes: Part
    edges: Part

    @classmethod
    def of(cls, graphs: Graphs) -> "Encoding":
        schema = graphs.schema
        return cls(
            schema.kind,
            schema.directed,
            Part.of(schema.node_columns, graphs.node_labels, graphs.node_features),
            Part.of(schema.edge_columns, graphs.edge_labels, graphs.edge_features),
        )

    def apply(self, graphs: Graphs, source: str = "the corpus") -> Graphs:
        """The same graphs, with each known label coded by its place in `Part.labels`.

        Other labels get higher codes, which are equal where the given codes were equal.
        """
        schema = graphs.schema
        if schema.directed != self.directed:
            ours, theirs = ("directed", "undirected")[:: 1 if self.directed else -1]
            raise InputError(f"The ranker was trained on {ours} graphs, but {source} is {theirs}.")
        self.nodes.check(schema.node_columns, graphs.node_features, "node", source)
        if len(graphs.neighbors):
            self.edges.check(schema.edge_columns, graphs.edge_features, "edge", source)
            edge_labels = self.edges.recode(schema.edge_columns, graphs.edge_labels)
        else:  # graphs without edges can't show their edge columns
            edge_labels = np.zeros((0, len(self.edges.labels)), np.int32)
        return replace(
            graphs,
            schema=replace(
                schema,
                node_columns=dict.fromkeys(self.nodes.labels),
                edge_columns=dict.fromkeys(self.edges.labels),
            ),
            node_labels=self.nodes.recode(schema.node_columns, graphs.node_labels),
            edge_labels=edge_labels,
            edge_features=graphs.edge_features.reshape(len(edge_labels), self.edges.feature_width),
        )
