"""How the networks see a query's node (or link) types beside those of a corpus.

The report feeds its networks the two feature vectors side by side. We add how the two compare,
without which a network could not tell that two labels it never saw are equal.
"""

import copy
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from graphseer.graphs import Graphs
from graphseer.search.encoding import Encoding
from graphseer.search.links import Linked, Types, link
from graphseer.search.network import RankingNetwork

# Of wider feature vectors, such as a word's, networks see only so many principal components:
# given all, they learn the training data by heart. Comparisons always use the whole vector.
MOST_FEATURES = 32


class Inputs(NamedTuple):
    codes: Tensor  # [T, columns]
    one_hot: Tensor  # [T, known labels]
    features: Tensor  # [T, width], standardised


class Reader(nn.Module):
    """Turns `Types` into tensors. `sizes` counts the known labels of each column of codes."""

    centre: Tensor
    scale: Tensor
    axes: Tensor

    def __init__(self, sizes: Sequence[int], feature_width: int) -> None:
        super().__init__()
        self.columns, self.feature_width = len(sizes), feature_width
        self.is_wide = feature_width > MOST_FEATURES
        self.width = sum(sizes) + min(feature_width, MOST_FEATURES)
        self.signals = self.columns + 3 * (feature_width > 0)
        self.sizes = np.array(sizes)
        self.column_of = np.repeat(np.arange(len(sizes)), sizes)
        self.code_of = np.concatenate([np.zeros(0, int), *map(np.arange, sizes)])
        self.register_buffer("centre", torch.zeros(feature_width))
        self.register_buffer("scale", torch.ones(feature_width))
        self.register_buffer("axes", torch.eye(feature_width, min(feature_width, MOST_FEATURES)))
        self.log_weights = nn.Parameter(torch.zeros(0 if self.is_wide else feature_width))

    def adapt(self, types: Types, used: np.ndarray) -> None:
        """Scale the features, so that two random rows lie at a squared distance of about 2."""
        features = types.features[used[:: 1 + len(used) // 20_000]].astype(float)
        if not features.size:
            return
        # The range keeps a rare flag from becoming an outlier.
        spread = np.maximum(features.std(axis=0), np.ptp(features, axis=0) / 12)
        if self.is_wide:  # embeddings have dead dimensions, whose rounding noise must stay small
            spread = np.maximum(spread, np.median(spread))
        varying = spread > 1e-20
        self.centre.copy_(torch.from_numpy(features.mean(axis=0)))
        self.scale.copy_(
            torch.from_numpy(np.where(varying, spread, 1) * max(varying.sum(), 1) ** 0.5)
        )
        if self.is_wide:
            scaled = (torch.from_numpy(features).to(self.scale) - self.centre) / self.scale
            self.axes.copy_(torch.linalg.eigh(scaled.T @ scaled)[1][:, -MOST_FEATURES:])
        self.axes *= min(self.feature_width, 16) ** 0.5

    def forward(self, types: Types) -> Inputs:
        dtype = self.scale.dtype
        one_hot = torch.from_numpy(types.codes[:, self.column_of] == self.code_of).to(dtype)
        features = (torch.from_numpy(types.features).to(dtype) - self.centre).div_(self.scale)
        codes = torch.from_numpy(types.codes[:, : self.columns])
        return Inputs(codes, one_hot, features.clamp_(-100, 100))

    def dense(self, inputs: Inputs, noise: float = 0.0) -> Tensor:
        """[T, width], for a network's first layer. Noise keeps it from recognising single nodes."""
        features = inputs.features @ self.axes
        if noise and self.feature_width:
            features = features + noise * torch.randn_like(features)
        return torch.cat([inputs.one_hot, features], 1)

    def compare(self, ours: Inputs, theirs: Inputs, learned: bool = True) -> Tensor:
        """[T, T′, signals], each 0 for equal types and about 1 for unrelated ones.

        Whether each label differs; then the features' distance, squared and saturating, and angle.
        """
        signals = (ours.codes[:, None] != theirs.codes).to(self.scale.dtype)
        if not self.feature_width:
            return signals
        a, b = ours.features, theirs.features
        if learned and not self.is_wide:
            a, b = a * (self.log_weights / 2).exp(), b * (self.log_weights / 2).exp()
        a_squared, b_squared, dot = a.norm(dim=1)[:, None] ** 2, b.norm(dim=1) ** 2, a @ b.T
        distance = (a_squared + b_squared - 2 * dot).relu() / 2
        cosine = (dot + 1e-3) * ((a_squared + 1e-3).rsqrt() * (b_squared + 1e-3).rsqrt())
        measures = torch.stack([distance, 1 - torch.exp(-3 * distance), 1 - cosine], -1)
        return torch.cat([signals, measures], -1)


class LinkedNetwork(RankingNetwork):
    """A network over `Linked` graphs, with a reader for their nodes and one for their links."""

    def __init__(self, encoding: Encoding, link_columns: Sequence[int] = ()) -> None:
        super().__init__(encoding)
        nodes, edges = encoding.nodes, encoding.edges
        slot = [2, *map(len, edges.labels.values())]
        loop = [2, *[0] * len(edges.labels)]
        sides = 1 + encoding.directed
        self.node_reader = Reader(
            [*map(len, nodes.labels.values()), *loop], nodes.feature_width + edges.feature_width
        )
        self.link_reader = Reader([*slot * sides, *link_columns], edges.feature_width * sides)

    def adapt(self, corpus: Graphs) -> None:
        linked = link(corpus[:: 1 + len(corpus) // 5_000])
        self.node_reader.adapt(linked.nodes, linked.node_type)
        self.link_reader.adapt(linked.links, linked.link_type)

    def prepare(self, graphs: Graphs) -> Linked:
        return link(graphs)

    def for_search(self) -> "LinkedNetwork":
        """Matrix products round by batch. In doubles, the results' own rounding hides that."""
        return copy.deepcopy(self).double()
