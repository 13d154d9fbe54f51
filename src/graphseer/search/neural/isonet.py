"""IsoNet (Roy, Velugoti, Chakrabarti and De 2022): align edges, and charge what stays uncovered.

R holds a graph's edge vectors, padded with zero rows to one height for both graphs. With
P = Sinkhorn(F(R_q) F(R_c)ᵀ / τ), the score is −Σ ReLU(R_q − P R_c).

The release pads to the largest graph of the data set; here the height is the pair's own, so that
a score depends on its pair alone. The zero rows are all alike, so one weighted row stands for them.
"""

import numpy as np
import torch
from torch import Tensor, nn

from graphseer.graphs import Graphs
from graphseer.graphs.ragged import offsets, owners, take_rows
from graphseer.search.encoding import Encoding
from graphseer.search.neural.propagation import (
    PropagatingNetwork,
    Propagator,
    in_order,
    of_like_size,
    pad,
    padding,
    refuse_large,
    smooth_hinge,
    sum_by,
)
from graphseer.search.ranker import require_range
from graphseer.training.optimizers import Recipe

EDGES_AT_ONCE = 4096
LOWEST_LOGIT = -200.0  # below its row's highest; keeps Sinkhorn's factors within double precision


class IsoNet(PropagatingNetwork):
    recipe = Recipe(
        steps=4000, learning_rate=7e-3, weight_decay=5e-4, clip_norm=1.0, validations=8, patience=3
    )
    queries_per_step = 8
    candidates_per_query = 8
    validation_pairs = 5000

    def __init__(
        self,
        encoding: Encoding,
        width: int = 16,
        rounds: int = 5,
        alignment_width: int = 16,
        temperature: float = 0.1,
        sinkhorn_rounds: int = 20,
    ) -> None:
        super().__init__(encoding)
        require_range(
            1,
            1024,
            width=width,
            rounds=rounds,
            alignment_width=alignment_width,
            sinkhorn_rounds=sinkhorn_rounds,
        )
        require_range(1e-3, 1e3, temperature=temperature)
        self.rounds, self.temperature, self.sinkhorn_rounds = rounds, temperature, sinkhorn_rounds
        # On a hard task plain ReLUs all die: every edge vector is then 0, and every score too.
        self.propagator = own = Propagator(encoding, width, leak=0.1)
        # With torch's smaller default, messages barely move the states, and all nodes stay alike.
        for layer in (own.sender, own.receiver, own.message):
            nn.init.normal_(layer.weight, std=0.8 / layer.in_features**0.5)
        nn.init.normal_(own.update.weight_ih, std=0.4 / own.update.input_size**0.5)
        self.align = nn.Sequential(  # F
            nn.Linear(2 * width, alignment_width),
            nn.ReLU(),
            nn.Linear(alignment_width, alignment_width),
        )

    def forward(self, queries: Graphs, corpus: Graphs, pairs: np.ndarray) -> Tensor:
        sides = []
        for graphs, rows in zip((queries, corpus), pairs.T, strict=True):
            distinct, places = np.unique(rows, return_inverse=True)
            vectors, ptr = self.edge_vectors(graphs[distinct])
            sides.append((torch.cat([vectors, self.align(vectors)], dim=1), ptr, places))
        heights = np.maximum(*(np.diff(ptr)[places] for _, ptr, places in sides))
        refuse_large(queries, corpus, pairs, heights)
        groups = of_like_size(heights + 1, EDGES_AT_ONCE)
        scores = [
            self._score(*(_padded(both, ptr, places[g], heights[g]) for both, ptr, places in sides))
            for g in groups
        ]
        return in_order(scores, groups)

    def loss(self, good: Tensor, bad: Tensor) -> Tensor:
        return smooth_hinge(good, bad)

    def edge_vectors(self, graphs: Graphs) -> tuple[Tensor, np.ndarray]:
        """The sum of each edge's two messages, and where each graph's edges start."""
        batch = self.propagator.start(graphs)
        hidden = self.propagator.hidden(batch, self.propagator.run(batch, self.rounds))
        sources, targets = graphs.arcs()
        if self.encoding.directed:
            edge = np.tile(np.arange(len(sources)), 2)
        else:
            ends = np.minimum(sources, targets) * len(batch.graph) + np.maximum(sources, targets)
            _, firsts, edge = np.unique(ends, return_index=True, return_inverse=True)
            sources = sources[firsts]
        ptr = offsets(np.bincount(owners(graphs.node_ptr)[sources], minlength=len(graphs)))
        return self.propagator.message(sum_by(hidden, torch.from_numpy(edge), len(sources))), ptr

    def _score(self, ours: tuple[Tensor, Tensor], theirs: tuple[Tensor, Tensor]) -> Tensor:
        width = self.propagator.message.out_features
        (query, our_mass), (graph, their_mass) = ours, theirs
        logits = (query[..., width:] @ graph[..., width:].mT).double() / self.temperature
        highest = logits.detach().masked_fill(their_mass.mT == 0, -1e30).amax(2, keepdim=True)
        kernel = (logits - highest).clamp(LOWEST_LOGIT, 0).exp()
        columns = their_mass
        for _ in range(self.sinkhorn_rounds):
            rows = 1 / (kernel @ columns).clamp_min(1e-300)
            columns = their_mass / (kernel.mT @ (rows * our_mass)).clamp_min(1e-300)
        covered = (rows * kernel * columns.mT).to(graph.dtype) @ graph[..., :width]
        return -(our_mass * (query[..., :width] - covered).relu()).sum((1, 2))


def _padded(
    values: Tensor, ptr: np.ndarray, rows: np.ndarray, heights: np.ndarray
) -> tuple[Tensor, Tensor]:
    """[P, most edges + 1, channels], and how many rows of R each stands for [P, edges + 1, 1]."""
    own_ptr, places = take_rows(ptr, rows)
    lengths = np.diff(own_ptr)
    real, cells = padding(lengths, lengths.max() + 1)
    mass = real.double()
    mass[:, -1] = torch.from_numpy(np.maximum(heights, 1) - lengths)
    return pad(values.index_select(0, torch.from_numpy(places)), real, cells), mass[..., None]
