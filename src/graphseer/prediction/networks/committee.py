"""Networks of one kind, trained on the same batches from different starts, and averaged."""

from collections.abc import Iterator
from typing import Any, cast

import numpy as np
import torch
from torch import Tensor, nn

from graphseer.chem.columns import Featurisation
from graphseer.graphs import Graphs
from graphseer.prediction.networks.base import Network
from graphseer.prediction.networks.expc import ExpC, ExpCConfig
from graphseer.prediction.networks.graphormer import Graphormer, GraphormerConfig
from graphseer.prediction.networks.residual_expc import ResidualExpC, ResidualExpCConfig
from graphseer.prediction.ops.linear import Linear

# Stored models name their network by these keys.
NETWORKS: dict[str, tuple[type, Any]] = {
    "expc": (ExpCConfig, ExpC),
    "residual-expc": (ResidualExpCConfig, ResidualExpC),
    "graphormer": (GraphormerConfig, Graphormer),
}


class Committee(nn.ModuleList):
    def __init__(self, config: Any, size: int, featurisation: Featurisation, n_targets: int):
        kind = next(name for name, (cls, _) in NETWORKS.items() if isinstance(config, cls))
        super().__init__(NETWORKS[kind][1](config, featurisation, n_targets) for _ in range(size))
        self.kind, self.config = kind, config

    def __iter__(self) -> Iterator[Network]:
        return cast(Iterator[Network], super().__iter__())

    def forward(self, graphs: Graphs, dtype: torch.dtype) -> Tensor:
        """The mean outputs and the spreads, [2, G, targets]. Disagreement widens the spread."""
        outputs, log_spreads = torch.stack([torch.stack(m(graphs, dtype)) for m in self], dim=1)
        mean = outputs.mean(0)
        return torch.stack([mean, (log_spreads.exp() + (outputs - mean).abs()).mean(0)])

    def rows(self, graphs: Graphs) -> np.ndarray:
        """The rows that each molecule takes in the matrices of a batch."""
        return graphs.sizes + next(iter(self)).extra_rows

    def hidden_matrices(self) -> Iterator[Tensor]:
        """The weights that suit Muon: all but the embeddings and the output layers."""
        return (module.weight for module in self.modules() if isinstance(module, Linear))
