"""The message passing that GMN and IsoNet share (Li et al. 2019).

Each round, with the same weights: m_ji = MLP([h_i ‖ h_j ‖ t_ij]) and h_i ← GRU(h_i, Σ_j m_ji).
In a directed graph each arc also carries a message backwards, with inputs of its own.
"""

from copy import deepcopy
from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor, nn

from graphseer.errors import InputError
from graphseer.graphs import Graphs
from graphseer.graphs.ragged import owners
from graphseer.search.encoding import Encoding, Part
from graphseer.search.network import RankingNetwork

LARGEST_SIDE = 4_000
SAMPLE = 50_000  # rows from which feature scales are taken


class Batch(NamedTuple):
    """Shapes count the whole batch: N nodes and M messages."""

    states: Tensor  # [N, width]
    senders: Tensor  # [M]
    receivers: Tensor
    edge_inputs: Tensor  # [M, hidden]: the first layer's share of t_ij
    graph: Tensor  # [N]


class Inputs(nn.Module):
    """One-hot labels and standardised features, through a linear layer."""

    centre: Tensor
    scale: Tensor

    def __init__(self, part: Part, width: int) -> None:
        super().__init__()
        self.part, self.linear = part, nn.Linear(max(part.width, 1), width)
        self.register_buffer("centre", torch.zeros(part.feature_width))
        self.register_buffer("scale", torch.ones(part.feature_width))

    def adapt(self, features: np.ndarray) -> None:
        if features.size:
            sample = features[:: 1 + len(features) // SAMPLE].astype(np.float64)
            spread = sample.std(axis=0)
            self.centre.copy_(torch.from_numpy(sample.mean(axis=0)))
            self.scale.copy_(torch.from_numpy(np.where(spread > 1e-6, spread, 1)))

    def forward(self, codes: np.ndarray, features: np.ndarray) -> Tensor:
        if not self.part.width:
            return self.linear(self.scale.new_ones(len(codes), 1))
        dense = self.part.dense(codes, (features - self.centre.numpy()) / self.scale.numpy())
        return self.linear(torch.from_numpy(dense).to(self.scale.dtype))


class Propagator(nn.Module):
    def __init__(
        self, encoding: Encoding, width: int, extra_inputs: int = 0, leak: float = 0.0
    ) -> None:
        super().__init__()
        self.activation = nn.LeakyReLU(leak, inplace=True) if leak else nn.ReLU(inplace=True)
        hidden, self.directed = 2 * width, encoding.directed
        self.nodes = Inputs(encoding.nodes, width)
        self.edges = Inputs(encoding.edges, hidden * (1 + self.directed))
        self.sender = nn.Linear(width, hidden, bias=False)
        self.receiver = nn.Linear(width, hidden, bias=False)
        self.message = nn.Linear(hidden, hidden, bias=False)
        self.update = nn.GRUCell(hidden + extra_inputs, width)

    def start(self, graphs: Graphs) -> Batch:
        senders, receivers = map(torch.from_numpy, graphs.arcs())
        edge_inputs = self.edges(graphs.edge_labels, graphs.edge_features)
        if self.directed:
            senders, receivers = torch.cat([senders, receivers]), torch.cat([receivers, senders])
            edge_inputs = torch.cat(edge_inputs.chunk(2, dim=1))
        states = self.nodes(graphs.node_labels, graphs.node_features)
        return Batch(
            states, senders, receivers, edge_inputs, torch.from_numpy(owners(graphs.node_ptr))
        )

    def hidden(self, batch: Batch, states: Tensor) -> Tensor:
        """Each message before its last layer, which is linear and so can follow the sum."""
        sent = self.sender(states).index_select(0, batch.senders)
        received = self.receiver(states).index_select(0, batch.receivers)
        return self.activation(sent.add_(received).add_(batch.edge_inputs))

    def step(self, batch: Batch, states: Tensor, *extra: Tensor) -> Tensor:
        summed = sum_by(self.hidden(batch, states), batch.receivers, len(states))
        return self.update(torch.cat([self.message(summed), *extra], dim=1), states)

    def run(self, batch: Batch, rounds: int) -> Tensor:
        states = batch.states
        for _ in range(rounds):
            states = self.step(batch, states)
        return states


class NeuralBaseline(RankingNetwork):
    def for_search(self) -> Self:
        """Rounded from double precision, a score does not depend on the rest of its batch."""
        return deepcopy(self).double()


class PropagatingNetwork(NeuralBaseline):
    propagator: Propagator

    def adapt(self, corpus: Graphs) -> None:
        self.propagator.nodes.adapt(corpus.node_features)
        self.propagator.edges.adapt(corpus.edge_features)

    def prepare(self, graphs: Graphs) -> Graphs:
        return replace(graphs, columns={})


def refuse_large(queries: Graphs, corpus: Graphs, pairs: np.ndarray, sizes: np.ndarray) -> None:
    """`sizes` [P] is the larger side of each pair's table of nodes or edges."""
    if len(sizes) and sizes.max() > LARGEST_SIDE:
        query, row = pairs[sizes.argmax()]
        raise InputError(
            f"The query {queries.ids[query]!r} and the graph {corpus.ids[row]!r} are too large a "
            f"pair for this ranker, which takes {LARGEST_SIDE:,} nodes or edges. "
            "Use a kernel such as `--ranker wl`."
        )


def smooth_hinge(good: Tensor, bad: Tensor) -> Tensor:
    """A pairwise loss that keeps a gradient where the hinge lets training stall."""
    return nn.functional.softplus(bad - good[:, None]).mean()


def sum_by(values: Tensor, groups: Tensor, count: int) -> Tensor:
    return values.new_zeros(count, values.shape[1]).index_add_(0, groups, values)


def padding(lengths: np.ndarray, width: int) -> tuple[Tensor, Tensor]:
    """Which cells of [rows, width] are real, and their flat positions."""
    real = np.arange(width) < lengths[:, None]
    return torch.from_numpy(real), torch.from_numpy(np.flatnonzero(real))


def pad(values: Tensor, real: Tensor, places: Tensor) -> Tensor:
    """Packed rows as [rows, width, channels], with zeros after each row's end."""
    flat = values.new_zeros(real.numel(), values.shape[1]).index_copy_(0, places, values)
    return flat.view(*real.shape, values.shape[1])


def of_like_size(sizes: np.ndarray, cells: int) -> list[np.ndarray]:
    """Positions in groups that pad to at most `cells`, or to one member."""
    order, groups, start = np.argsort(sizes, kind="stable"), [], 0
    while start < len(order):
        padded = sizes[order[start:]] * np.arange(1, len(order) - start + 1)
        end = start + max(1, int(np.searchsorted(padded, cells, "right")))
        groups.append(order[start:end])
        start = end
    return groups


def in_order(scores: list[Tensor], groups: list[np.ndarray]) -> Tensor:
    return torch.cat(scores)[torch.from_numpy(np.concatenate(groups).argsort())].float()
