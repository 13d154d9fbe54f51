"""Graphormer: a pre-norm transformer over atoms and a graph token (Ying et al. 2021, section 3.1).

Departures: the in- and out-degree tables, whose indices are equal in a molecule, are one table;
vocabularies are tight; the last layer computes only the graph token, which is all that is read.
Shapes count the whole packed batch: tokens [N + G, width] -> graphs [G, width].
"""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from graphseer.chem.columns import Featurisation
from graphseer.graphs import Graphs
from graphseer.graphs.ragged import owners
from graphseer.prediction.networks.base import Network
from graphseer.prediction.networks.pair_bias import PairBias
from graphseer.prediction.ops.attention import attend
from graphseer.prediction.ops.linear import Linear
from graphseer.prediction.ops.lookup import ColumnEmbedding
from graphseer.prediction.ops.noise import dropout

MAX_DEGREE = 15


@dataclass(frozen=True, slots=True)
class GraphormerConfig:
    """Defaults follow the report's Table 2."""

    n_layers: int = 12
    width: int = 768  # d
    inner_width: int = 768
    heads: int = 32  # H
    dropout: float = 0.1
    n_kernels: int = 256
    # The authors' release starts with kernels so wide that they nearly coincide; PhysNet, which
    # the report cites, with kernels as narrow as their spacing.
    narrow_kernels: bool = False
    noise_mean: float = 0.001994  # μ of the Laplace noise on bond lengths, in Å
    noise_scale: float = 0.031939  # b


class Graphormer(Network):
    extra_rows = 1

    def __init__(
        self, config: GraphormerConfig, featurisation: Featurisation, n_targets: int
    ) -> None:
        d = config.width
        super().__init__(config, featurisation, n_targets, d)
        self.atoms = ColumnEmbedding(self.atom_sizes, d)
        self.centrality = ColumnEmbedding([MAX_DEGREE + 1], d)
        self.token = nn.Parameter(torch.randn(1, d))
        noise = config.noise_mean, config.noise_scale
        self.bias = PairBias(
            self.bond_sizes, config.heads, config.n_kernels, config.narrow_kernels, noise
        )
        self.blocks = nn.ModuleList(_Block(config) for _ in range(config.n_layers))
        self.norm = nn.LayerNorm(d)
        self.head = nn.Linear(d, n_targets)

    def represent(self, graphs: Graphs, dtype: torch.dtype) -> Tensor:
        degrees = np.diff(graphs.edge_ptr).clip(max=MAX_DEGREE).astype(np.uint8)
        atoms = self.atoms(graphs.node_labels) / len(self.atom_sizes)
        atoms = atoms + self.centrality(degrees[:, None])
        token_ptr = graphs.node_ptr + np.arange(len(graphs) + 1)
        atom_rows = torch.as_tensor(np.arange(len(atoms)) + owners(graphs.node_ptr) + 1)
        x = self.token.expand(token_ptr[-1], -1).index_copy(0, atom_rows.to(atoms.device), atoms)
        bias = self.bias(graphs)
        for number, block in enumerate(self.blocks, 1):
            x = block(x, bias, token_ptr, dtype, token_only=number == len(self.blocks))
        return self.norm(x)


class _Block(nn.Module):
    def __init__(self, config: GraphormerConfig) -> None:
        super().__init__()
        d, self.dropout = config.width, config.dropout
        self.attention_norm, self.feed_norm = nn.LayerNorm(d), nn.LayerNorm(d)
        self.query, self.key_value, self.output = Linear(d, d), Linear(d, 2 * d), Linear(d, d)
        self.widen = Linear(d, config.inner_width, activation="gelu")
        self.narrow = Linear(config.inner_width, d)

    def forward(
        self, x: Tensor, bias: Tensor, token_ptr: np.ndarray, dtype: torch.dtype, token_only: bool
    ) -> Tensor:
        rate = self.dropout if self.training else 0.0
        h = self.attention_norm(x).to(dtype)
        keys_values, query_ptr = self.key_value(h), token_ptr
        if token_only:
            x, h, query_ptr = x[token_ptr[:-1]], h[token_ptr[:-1]], np.arange(len(token_ptr))
        mixed = attend(self.query(h), keys_values, bias, query_ptr, token_ptr, rate)
        x = x + dropout(self.output(mixed), rate)
        inner = self.widen(self.feed_norm(x).to(dtype))
        return x + dropout(self.narrow(inner), rate)
