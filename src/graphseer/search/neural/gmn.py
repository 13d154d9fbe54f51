"""Graph matching networks (Li et al. 2019). The score is −‖g − g′‖² of two graph vectors.

The variant "embed" gives each graph its vector alone. In "match", every round also feeds each
node μ_i = h_i − Σ_j softmax_j(h_i · h′_j) h′_j, over the other graph's nodes.
"""

from weakref import WeakKeyDictionary

import numpy as np
import torch
from torch import Tensor, nn

from graphseer.graphs import Graphs
from graphseer.search.encoding import Encoding
from graphseer.search.network import require_choice
from graphseer.search.neural.propagation import (
    Batch,
    PropagatingNetwork,
    Propagator,
    in_order,
    of_like_size,
    pad,
    padding,
    refuse_large,
    sum_by,
)
from graphseer.search.ranker import require_range
from graphseer.training.optimizers import Recipe

NODES_AT_ONCE = 4096


class GMN(PropagatingNetwork):
    recipe = Recipe(
        steps=4000, learning_rate=5e-3, muon_rate=0.02, clip_norm=1.0, validations=8, patience=3
    )
    queries_per_step = 8
    candidates_per_query = 8
    margin = 1.0

    def __init__(
        self,
        encoding: Encoding,
        variant: str = "match",
        width: int = 32,
        rounds: int = 5,
        graph_width: int = 128,
    ) -> None:
        super().__init__(encoding)
        require_choice("variant", variant, ("embed", "match"))
        require_range(1, 1024, width=width, rounds=rounds, graph_width=graph_width)
        self.matching, self.rounds, self.graph_width = variant == "match", rounds, graph_width
        self.propagator = Propagator(encoding, width, width * self.matching)
        self.gated = nn.Sequential(nn.Linear(width, 2 * graph_width), nn.GLU())
        self.readout = nn.Sequential(
            nn.LayerNorm(graph_width),
            nn.Linear(graph_width, graph_width),
            nn.ReLU(),
            nn.Linear(graph_width, graph_width),
        )
        self.remembered = WeakKeyDictionary[Graphs, tuple[Tensor, np.ndarray]]()
        self.validation_pairs = 3000 if self.matching else 40_000

    def hidden_matrices(self) -> list[nn.Parameter]:
        """All but the input layers."""
        return [p for name, p in self.named_parameters() if p.ndim == 2 and ".linear." not in name]

    def begin_step(self, progress: float) -> None:
        self.remembered.clear()

    def forward(self, queries: Graphs, corpus: Graphs, pairs: np.ndarray) -> Tensor:
        if not self.matching:
            ours, theirs = self._vectors(queries, pairs[:, 0]), self._vectors(corpus, pairs[:, 1])
            return -(ours - theirs).square().sum(1).float()
        sizes = np.maximum(queries.sizes[pairs[:, 0]], corpus.sizes[pairs[:, 1]])
        refuse_large(queries, corpus, pairs, sizes)
        groups = of_like_size(sizes, NODES_AT_ONCE)
        scores = [self._match(queries[pairs[g, 0]], corpus[pairs[g, 1]]) for g in groups]
        return in_order(scores, groups)

    def _vectors(self, graphs: Graphs, rows: np.ndarray) -> Tensor:
        """Outside training, each graph is embedded once until the weights change."""
        distinct, places = np.unique(rows, return_inverse=True)
        if torch.is_grad_enabled():
            return self._embed(graphs[distinct])[torch.from_numpy(places)]
        if graphs not in self.remembered:
            empty = self.propagator.nodes.scale.new_empty(len(graphs), self.graph_width)
            self.remembered[graphs] = empty, np.zeros(len(graphs), bool)
        vectors, known = self.remembered[graphs]
        new = distinct[~known[distinct]]
        for group in of_like_size(graphs.node_ptr[new + 1] - graphs.node_ptr[new], NODES_AT_ONCE):
            vectors[new[group]] = self._embed(graphs[new[group]])
        known[new] = True
        return vectors[np.ascontiguousarray(rows)]

    def _embed(self, graphs: Graphs) -> Tensor:
        batch = self.propagator.start(graphs)
        return self._read_out(batch, self.propagator.run(batch, self.rounds), len(graphs))

    def _read_out(self, batch: Batch, states: Tensor, count: int) -> Tensor:
        return self.readout(sum_by(self.gated(states), batch.graph, count))

    def _match(self, ours: Graphs, theirs: Graphs) -> Tensor:
        """Scores of the pairs (ours[n], theirs[n])."""
        batches = [self.propagator.start(graphs) for graphs in (ours, theirs)]
        layouts = [padding(graphs.sizes, graphs.sizes.max()) for graphs in (ours, theirs)]
        states = [batch.states for batch in batches]
        hidden = [torch.where(real, 0.0, -1e9)[:, None] for real, _ in layouts]
        for _ in range(self.rounds):
            a, b = (pad(h, *layout) for h, layout in zip(states, layouts, strict=True))
            products = a @ b.mT
            attended = (
                (products + hidden[1]).softmax(2) @ b,
                (products.mT + hidden[0]).softmax(2) @ a,
            )
            states = [
                self.propagator.step(batch, h, h - other.flatten(0, 1).index_select(0, places))
                for batch, h, other, (_, places) in zip(
                    batches, states, attended, layouts, strict=True
                )
            ]
        first, second = (
            self._read_out(*side, len(ours)) for side in zip(batches, states, strict=True)
        )
        return -(first - second).square().sum(1)
