"""What the guided match and the sampled walks share in training."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from graphseer.graphs import Graphs
from graphseer.search.encoding import Encoding
from graphseer.search.gxnet.arrays import Operations
from graphseer.search.gxnet.comparison import MOST_FEATURES, Readers
from graphseer.search.links import Types, link
from graphseer.search.network import RankingNetwork
from graphseer.training.optimizers import Recipe


def _numpy(tensor: Tensor) -> np.ndarray:
    return tensor.detach().numpy()


TORCH = Operations(
    torch.asarray,
    _numpy,
    torch.cat,
    torch.exp,
    torch.log,
    torch.tanh,
    torch.linalg.vecdot,
    F.linear,
    torch.relu_,
    F.gelu,
    F.softplus,
    torch.softmax,
)


class Scales(nn.Module):
    """What a `Reader` knows about float features."""

    centre: Tensor
    scale: Tensor
    axes: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.is_wide = width > MOST_FEATURES
        self.register_buffer("centre", torch.zeros(width))
        self.register_buffer("scale", torch.ones(width))
        self.register_buffer("axes", torch.eye(width, min(width, MOST_FEATURES)))
        self.log_weights = nn.Parameter(torch.zeros(0 if self.is_wide else width))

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
        self.axes *= min(len(self.scale), 16) ** 0.5


class LinkedNetwork(RankingNetwork):
    """A network over `Linked` graphs, with a reader for their nodes and one for their links."""

    recipe = Recipe(steps=600, learning_rate=0.01, clip_norm=1.0, validations=10, patience=4)
    pairs_per_call = 1 << 20

    def __init__(self, encoding: Encoding, link_columns: Sequence[int] = ()) -> None:
        super().__init__(encoding)
        edge_width = encoding.edges.feature_width
        self.node_reader = Scales(encoding.nodes.feature_width + edge_width)
        self.link_reader = Scales(edge_width * (1 + encoding.directed))
        self.readers = Readers.of(encoding, self, TORCH, link_columns)

    def adapt(self, corpus: Graphs) -> None:
        linked = link(corpus[:: 1 + len(corpus) // 5_000])
        self.node_reader.adapt(linked.nodes, linked.node_type)
        self.link_reader.adapt(linked.links, linked.link_type)
