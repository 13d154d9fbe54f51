"""ExpC* reshaped for a laptop: the same gated aggregation, in narrow pre-norm residual layers.

Departures from the report, each chosen on validation data: root-mean-square normalisation; gates
that are plain sums of bond embeddings; a virtual node that reads sums and maxima, at only some
layers; a readout of the virtual node's updates and the last atoms; and noise on the atom
embeddings that fades out over training. Layers with one row for each molecule work in fp32.
"""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from graphseer.chem.columns import Featurisation
from graphseer.prediction.networks.base import Network
from graphseer.prediction.ops.batch import BondBatch
from graphseer.prediction.ops.linear import Linear, MoleculeLinear
from graphseer.prediction.ops.lookup import ColumnEmbedding
from graphseer.prediction.ops.messages import gated_sum
from graphseer.prediction.ops.noise import uniform_noise
from graphseer.prediction.ops.pooling import sum_and_max
from graphseer.prediction.ops.residual import add_and_norm

SUM_SCALE = 1 / 8  # brings a molecule's sums to about the size of its maxima


@dataclass(frozen=True, slots=True)
class ResidualExpCConfig:
    n_layers: int = 6
    width: int = 128
    expanded_width: int = 128
    readout_width: int = 256
    virtual_every: int = 3
    noise: float = 1.0


class ResidualExpC(Network):
    def __init__(
        self, config: ResidualExpCConfig, featurisation: Featurisation, n_targets: int
    ) -> None:
        d, wide, readout = config.width, config.expanded_width, config.readout_width
        super().__init__(config, featurisation, n_targets, readout)
        self.atoms = ColumnEmbedding(self.atom_sizes, d, std=0.5)
        self.gates = ColumnEmbedding(self.bond_sizes, config.n_layers * wide, std=0.7)
        layers = range(config.n_layers)
        self.expand = nn.ModuleList(Linear(d, wide, bias=False) for _ in layers)
        self.update = nn.ModuleList(
            nn.Sequential(Linear(wide, wide, activation="relu"), Linear(wide, d, bias=False))
            for _ in layers
        )
        self.virtual = nn.ModuleDict(
            {
                str(layer): nn.Sequential(MoleculeLinear(2 * d, d), nn.SiLU(), MoleculeLinear(d, d))
                for layer in layers[config.virtual_every - 1 : -1 : config.virtual_every]
            }
        )
        self.atom_readout = Linear(d, readout, activation="relu")
        self.readout = nn.Sequential(MoleculeLinear(2 * readout + d, readout), nn.SiLU())
        self.head = nn.Linear(readout, n_targets)

    def represent(self, batch: BondBatch, dtype: torch.dtype) -> Tensor:
        graphs = batch.graphs
        gates = (self.gates(batch.bonds) + 0.5).chunk(self.config.n_layers, dim=1)
        x = self.atoms(graphs.node_labels)
        noise = self.config.noise * (1 - self.progress) if self.training else 0
        update = (uniform_noise(x, noise) if noise else torch.zeros_like(x)).to(dtype)
        nothing = shared = virtual = x.new_zeros(len(graphs), x.shape[1])
        for layer, gate in enumerate(gates):
            x, h = add_and_norm(x, update, shared, batch)
            update = self.update[layer](gated_sum(self.expand[layer](h), gate, batch, silu=True))
            shared = nothing
            if str(layer) in self.virtual:
                shared = self.virtual[str(layer)](_pool(h, batch))
                virtual = virtual + shared
        _, h = add_and_norm(x, update, shared, batch)
        return self.readout(torch.cat([_pool(self.atom_readout(h), batch), virtual], dim=1))


def _pool(atoms: Tensor, batch: BondBatch) -> Tensor:
    sums, maxima = sum_and_max(atoms, batch).chunk(2, dim=1)
    return torch.cat([SUM_SCALE * sums, maxima], dim=1)
