"""A learned embedding of Weisfeiler-Lehman subtree counts. The score is a dot product.

It suits relevance that follows what a graph is rather than what it contains, such as a shared
class, and passes no messages, so it trains in seconds. Stored weights depend on the hashing of
`kernels.weisfeiler_lehman`.
"""

from dataclasses import replace
from typing import NamedTuple, cast

import numpy as np
from torch import Tensor, nn

from graphseer.graphs import Graphs
from graphseer.graphs.ragged import take_rows
from graphseer.search.encoding import Encoding, Part
from graphseer.search.kernels.feature_maps import FeatureMap
from graphseer.search.kernels.weisfeiler_lehman import WeisfeilerLehman
from graphseer.search.network import RankingNetwork
from graphseer.search.neural.propagation import Inputs, smooth_hinge
from graphseer.search.ranker import require_range
from graphseer.training.devices import send
from graphseer.training.optimizers import Recipe


class Bags(NamedTuple):
    ptr: np.ndarray  # [G + 1]
    buckets: np.ndarray
    weights: np.ndarray
    means: np.ndarray  # [G, width]: of the node features, then of the edge features


class SubtreeBag(RankingNetwork):
    recipe = Recipe(steps=1200, learning_rate=0.01, validations=24, patience=8)
    queries_per_step = 8
    candidates_per_query = 48
    pairs_per_call = 1 << 14
    runs_on_gpu = True

    def __init__(
        self,
        encoding: Encoding,
        rounds: int = 3,
        buckets: int = 1 << 14,
        width: int = 32,
        dropout: float = 0.3,
    ) -> None:
        super().__init__(encoding)
        require_range(1, 1024, width=width)
        require_range(1, 1 << 22, buckets=buckets)
        require_range(0.0, 0.99, dropout=dropout)
        self.kernel = WeisfeilerLehman(rounds=rounds, edge_labels=True, features="ignore")
        self.table = nn.EmbeddingBag(buckets, width, mode="sum")
        nn.init.normal_(self.table.weight, std=0.02)
        self.dropout = nn.Dropout(dropout)
        floats = encoding.nodes.feature_width + encoding.edges.feature_width
        self.floats = Inputs(Part({}, floats), width)
        self.floats.linear.weight.data *= 0.1
        # Relevance need not be symmetric, so each side has a head of its own.
        self.query_head, self.corpus_head = nn.Linear(width, width), nn.Linear(width, width)

    def adapt(self, corpus: Graphs) -> None:
        self.floats.adapt(_means(corpus))

    def prepare(self, graphs: Graphs) -> Bags:
        # Labels that the encoding lacks have codes that vary between collections: make them one.
        nodes, edges = (
            np.array([len(known) for known in part.labels.values()], np.int32)
            for part in (self.encoding.nodes, self.encoding.edges)
        )
        known = replace(
            graphs,
            node_labels=np.minimum(graphs.node_labels, nodes),
            edge_labels=np.minimum(graphs.edge_labels, edges),
        )
        found = cast(FeatureMap, self.kernel.summarise(known))
        weights = (np.log1p(found.values) / 4).astype(np.float32)
        return Bags(found.ptr, found.keys % self.table.num_embeddings, weights, _means(graphs))

    def forward(self, queries: Bags, corpus: Bags, pairs: np.ndarray) -> Tensor:
        ours = self._embed(queries, pairs[:, 0], self.query_head)
        theirs = self._embed(corpus, pairs[:, 1], self.corpus_head)
        return (ours * theirs).sum(1).float()

    def loss(self, good: Tensor, bad: Tensor) -> Tensor:
        return smooth_hinge(good, bad)

    def _embed(self, bags: Bags, rows: np.ndarray, head: nn.Linear) -> Tensor:
        distinct, places = np.unique(rows, return_inverse=True)
        ptr, items = take_rows(bags.ptr, distinct)
        buckets, starts, weights, chosen = (
            send(array, self.device)
            for array in (bags.buckets[items], ptr[:-1], bags.weights[items], places)
        )
        summed = self.table(buckets, starts, self.dropout(weights.to(self.table.weight.dtype)))
        means = bags.means[distinct]
        summed = summed + self.floats(means[:, :0], means)
        return (summed + head(summed.relu())).index_select(0, chosen)


def _means(graphs: Graphs) -> np.ndarray:
    parts = []
    arc_ptr = graphs.edge_ptr[graphs.node_ptr]
    for features, ptr in ((graphs.node_features, graphs.node_ptr), (graphs.edge_features, arc_ptr)):
        means = np.zeros((len(graphs), features.shape[1]), np.float32)
        if features.size:
            filled = np.flatnonzero(np.diff(ptr))
            means[filled] = np.add.reduceat(features, ptr[filled]) / np.diff(ptr)[filled, None]
        parts.append(means)
    return np.hstack(parts)
