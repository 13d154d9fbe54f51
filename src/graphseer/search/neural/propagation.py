"""The message passing that GMN and IsoNet share (Li et al. 2019).

Each round, with the same weights: m_ji = MLP([h_i ‖ h_j ‖ t_ij]) and h_i ← GRU(h_i, Σ_j m_ji).
In a directed graph each arc also carries a message backwards, with inputs of its own.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from graphseer.errors import InputError
from graphseer.graphs import Graphs
from graphseer.graphs.ragged import owners
from graphseer.search.encoding import Encoding, Part
from graphseer.search.links import distinct_rows
from graphseer.search.network import RankingNetwork
from graphseer.search.neural import portable
from graphseer.search.neural.fused import gru, sum_messages
from graphseer.training.devices import send
from graphseer.training.optimizers import Recipe

LARGEST_SIDE = 4_000
SAMPLE = 50_000  # rows from which feature scales are taken


class Batch(NamedTuple):
    """Shapes count the whole batch: N nodes and M messages."""

    states: Tensor  # [N, width]
    arcs: Tensor  # [M, 3]: the sender, the receiver and the row of `edge_inputs`
    edge_inputs: Tensor  # the first layer's share of t_ij
    gate_weights: Tensor  # the GRU's input layer, after the messages' last, which is linear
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
        if portable.is_needed(self.scale):  # reading the scales back would wait for the device
            inputs = send(self.part.dense(codes, features), self.scale.device).to(self.scale.dtype)
            inputs[:, self.part.width - len(self.scale) :].sub_(self.centre).div_(self.scale)
            return self.linear(inputs)
        dense = self.part.dense(codes, (features - self.centre.numpy()) / self.scale.numpy())
        return self.linear(torch.from_numpy(dense).to(self.scale.dtype))


class Standardiser(nn.BatchNorm1d):
    """Batch normalisation. Outside training it is a fixed linear map.

    Without it, what all nodes share drowns what tells them apart, and training crawls.
    """

    def __init__(self, width: int) -> None:
        super().__init__(width, eps=1e-3, momentum=0.2)

    def forward(self, rows: Tensor) -> Tensor:
        statistics = self.running_mean, self.running_var, self.weight, self.bias
        has_spread = self.training and len(rows) > 1
        return nn.functional.batch_norm(rows, *statistics, has_spread, self.momentum or 0, self.eps)


def standardiser(width: int, wanted: bool) -> nn.Module:
    return Standardiser(width) if wanted else nn.Identity()


class Propagator(nn.Module):
    def __init__(
        self,
        encoding: Encoding,
        width: int,
        rounds: int,
        batch_norm: bool,
        extra_inputs: int = 0,
        leak: float = 0.0,
    ) -> None:
        super().__init__()
        hidden, self.directed, self.leak = 2 * width, encoding.directed, leak
        self.nodes = Inputs(encoding.nodes, width)
        self.edges = Inputs(encoding.edges, hidden * (1 + self.directed))
        self.sender = nn.Linear(width, hidden, bias=False)
        self.receiver = nn.Linear(width, hidden, bias=False)
        self.message = nn.Linear(hidden, hidden, bias=False)
        self.update = nn.GRUCell(hidden + extra_inputs, width)
        self.rounds = nn.ModuleList(standardiser(hidden, batch_norm) for _ in range(rounds))
        # With torch's smaller default, messages barely move the states, and all nodes stay alike.
        for layer in (self.sender, self.receiver, self.message):
            nn.init.normal_(layer.weight, std=0.8 / layer.in_features**0.5)
        nn.init.normal_(self.update.weight_ih, std=0.4 / self.update.input_size**0.5)

    @torch.no_grad()
    def start_quietly(self) -> None:
        """Initial weights under which a node mostly keeps its own inputs."""
        self.update.bias_hh.view(3, -1)[1] += 2  # the gate that keeps the old state
        for standardise in self.rounds:
            if isinstance(standardise, Standardiser):
                standardise.weight.fill_(0.1)

    def start(self, graphs: Graphs) -> Batch:
        senders, receivers = graphs.arcs()
        labels, features, rows = graphs.edge_labels, graphs.edge_features, np.arange(len(senders))
        if len(rows) and not features.size:  # a few kinds of edge stand for them all
            firsts, rows = distinct_rows(labels)
            labels, features = labels[firsts], features[firsts]
        edge_inputs, arcs = self.edges(labels, features), [senders, receivers, rows]
        if self.directed:
            backwards = [receivers, senders, rows + len(labels)]
            arcs = [np.concatenate(both) for both in zip(arcs, backwards, strict=True)]
            edge_inputs = torch.cat(edge_inputs.chunk(2, dim=1))
        return Batch(
            self.nodes(graphs.node_labels, graphs.node_features),
            send(np.column_stack(arcs), edge_inputs.device),
            edge_inputs,
            self.update.weight_ih[:, : self.message.out_features] @ self.message.weight,
            send(owners(graphs.node_ptr), edge_inputs.device),
        )

    def summed(self, batch: Batch, states: Tensor, groups: Tensor, count: int) -> Tensor:
        """Sums of messages before their last layer, which is linear and so can follow the sum."""
        ends = states @ torch.cat([self.sender.weight, self.receiver.weight]).T
        return sum_messages(ends, batch.edge_inputs, batch.arcs, groups, count, self.leak)

    def run(self, batch: Batch, extra: Callable[[Tensor], Tensor] | None = None) -> Tensor:
        """The last states. `extra` gives the GRU's further inputs from each round's states."""
        cell, states, receivers = self.update, batch.states, batch.arcs[:, 1].contiguous()
        for standardise in self.rounds:
            summed = standardise(self.summed(batch, states, receivers, len(states)))
            inputs = torch.addmm(cell.bias_ih[:, None], batch.gate_weights, summed.T)
            if extra:
                inputs = inputs.addmm(cell.weight_ih[:, summed.shape[1] :], extra(states).T)
            own = torch.addmm(cell.bias_hh[:, None], cell.weight_hh, states.T)
            states = gru(inputs, own, states.T).T
        return states


class PropagatingNetwork(RankingNetwork):
    recipe = Recipe(
        steps=1000, learning_rate=7e-3, muon_rate=0.02, clip_norm=1.0, validations=5, patience=3
    )
    until_flat = True
    runs_on_gpu = True
    candidates_per_query = 4
    propagator: Propagator

    def adapt(self, corpus: Graphs) -> None:
        self.propagator.nodes.adapt(corpus.node_features)
        self.propagator.edges.adapt(corpus.edge_features)

    def prepare(self, graphs: Graphs) -> Graphs:
        return replace(graphs, columns={})

    def hidden_matrices(self) -> list[nn.Parameter]:
        """All but the input layers."""
        return [p for name, p in self.named_parameters() if p.ndim == 2 and ".linear." not in name]

    def loss(self, good: Tensor, bad: Tensor) -> Tensor:
        return smooth_hinge(good, bad)


def side_by_side(ours: Graphs, theirs: Graphs) -> Graphs:
    """One batch of both, whatever else their schemas record."""
    blank: dict[str, Any] = {"schema": ours.schema, "columns": {}}
    return Graphs.concat([replace(g, coords=g.coords[:, :0], **blank) for g in (ours, theirs)])


def distinct_graphs(
    queries: Graphs, corpus: Graphs, pairs: np.ndarray
) -> tuple[Graphs, np.ndarray]:
    """Each graph of the pairs once, and the pairs [P, 2] as positions among those."""
    (ours, our_places), (theirs, their_places) = (
        np.unique(rows, return_inverse=True) for rows in pairs.T
    )
    places = np.column_stack([our_places, len(ours) + their_places])
    return side_by_side(queries[ours], corpus[theirs]), places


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
