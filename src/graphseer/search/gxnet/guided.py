"""The guided match: GxNet's learned affinities, on the best one-to-one match instead of on walks.

The score is minus the cost of the match that the beam search finds. Training holds that match
fixed and differentiates its cost. The networks start out as plain edit costs.
"""

from collections.abc import Iterator
from dataclasses import fields
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from graphseer.graphs import Graphs
from graphseer.graphs.ragged import owners
from graphseer.search.encoding import MAX_LABELS, Encoding
from graphseer.search.gxnet.comparison import Inputs, LinkedNetwork, Reader
from graphseer.search.links import Linked, Types
from graphseer.search.matching.beam import WIDEST, cheapest_matches
from graphseer.search.matching.plan import Costs, Plan
from graphseer.search.matching.surroundings import CAPS, surroundings
from graphseer.search.network import by_query
from graphseer.search.ranker import UNMATCHED, require_range
from graphseer.training.optimizers import Recipe

# Added in training. Wide vectors get more: their components tell the training topics apart.
FEATURE_NOISE, WIDE_FEATURE_NOISE = 0.3, 0.8


class _Side(NamedTuple):
    inputs: Inputs
    counts: Tensor
    state: Tensor


class Affinity(nn.Module):
    """The costs of nodes, or of links. Types may end in `counts` columns of surroundings."""

    def __init__(self, reader: Reader, width: int, counts: int = 0, pace: float = 1) -> None:
        super().__init__()
        self.pace = pace  # of the signals' weights, against the other parameters
        self.encode = nn.Sequential(
            nn.Linear(reader.width + counts, width), nn.GELU(), nn.Linear(width, width)
        )
        signals = reader.signals + counts + 1
        if (seen := reader.feature_width) and not reader.is_wide:
            signals += 1
            self.classes = nn.Linear(seen, seen + 1)
            self.classes.weight.data = 2 * torch.eye(seen + 1, seen)
        self.log_weights = nn.Parameter(torch.zeros(signals))
        self.log_weights.data[reader.columns :] = -1 / pace
        self.our_part, self.their_part = nn.Linear(width, width // 2), nn.Linear(width, width // 2)
        self.pair_part = nn.Linear(signals, width // 2, bias=False)
        self.correction = nn.Linear(width // 2, 1)
        self.our_costs, self.their_cost = nn.Linear(width, 2), nn.Linear(width, 1)
        for layer in (self.correction, self.our_costs, self.their_cost):
            nn.init.zeros_(layer.weight)
            nn.init.zeros_(layer.bias)

    def forward(
        self, reader: Reader, ours: Types, theirs: Types, strictness: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        """The costs of pairs [T, T′] and of leaving ours out [T]; a number for each of theirs."""
        a, b = (self._side(reader, types) for types in (ours, theirs))
        apart = a.state.square().sum(1)[:, None] + b.state.square().sum(1) - 2 * a.state @ b.state.T
        signals = [
            reader.compare(a.inputs, b.inputs),
            strictness * (a.counts[:, None] - b.counts).clamp(0, 1),
            apart[..., None] / a.state.shape[1],
        ]
        if reader.feature_width and not reader.is_wide:
            # Noisy features often stand for a few classes: the chance that two share theirs.
            p, q = (self.classes(x.inputs.features @ reader.axes).softmax(1) for x in (a, b))
            signals.append(-(p @ q.T + 1e-3).log()[..., None] / 4)
        compared = torch.cat(signals, -1)
        hidden = self.pair_part(compared).add_(self.our_part(a.state)[:, None])
        hidden.add_(self.their_part(b.state)).relu_()
        importance, left_out = _factor(self.our_costs(a.state)).unbind(1)
        # The correction is added unscaled, so it still learns where equality proves unimportant.
        pairs = (
            importance[:, None] * (compared @ (self.pace * self.log_weights).exp())
            + self.correction(hidden)[..., 0]
        )
        return pairs, left_out, self.their_cost(b.state)[:, 0]

    def _side(self, reader: Reader, types: Types) -> _Side:
        inputs = reader(types)
        counts = torch.from_numpy(types.codes[:, reader.columns :]).to(reader.scale.dtype)
        noise = self.training * (WIDE_FEATURE_NOISE if reader.is_wide else FEATURE_NOISE)
        dense = reader.dense(inputs, noise)
        return _Side(inputs, counts, self.encode(torch.cat([dense, counts / 3], 1)))


class GuidedMatch(LinkedNetwork):
    recipe = Recipe(steps=600, learning_rate=0.01, clip_norm=1.0, validations=10, patience=4)
    hard_negatives = True
    pairs_per_call = 1 << 20

    def __init__(self, encoding: Encoding, width: int = 32, beam_width: int = 20) -> None:
        super().__init__(encoding)
        require_range(1, WIDEST, beam_width=beam_width)
        require_range(2, 256, width=width)
        self.beam_width = beam_width
        # A column with more labels than the encoding keeps is taken for words.
        labels = encoding.nodes.labels.values()
        self.word_columns = [n for n, known in enumerate(labels) if len(known) == MAX_LABELS]
        if self.word_columns:
            self.rarity_power = nn.Parameter(torch.ones(()))
        self.nodes = Affinity(self.node_reader, width, len(CAPS), 4 if self.word_columns else 1)
        self.structure = nn.Parameter(torch.zeros(2))
        self.links = Affinity(self.link_reader, width // 2)

    def prepare(self, graphs: Graphs) -> Linked:
        linked = super().prepare(graphs)
        return linked.with_node_codes(surroundings(linked))

    def begin_step(self, progress: float) -> None:
        """With words, the few overall weights learn first: they carry over best to new topics."""
        if self.word_columns:
            for name, parameter in self.named_parameters():
                is_overall = parameter.ndim < 2 and "encode" not in name
                parameter.requires_grad_(is_overall or progress >= 0.5)

    def rarities(self, query: Linked, corpus: Linked) -> Tensor | float:
        """With words, a weight for each query node type: its inverse document frequency."""
        if not self.word_columns:
            return 1.0
        fewest = np.full(len(query.nodes), graphs := len(corpus.sizes))
        for column in self.word_columns:
            holders, codes = corpus.holders[column], query.nodes.codes[:, column]
            fewest = np.minimum(fewest, holders.take(codes, mode="clip") * (codes < len(holders)))
        rarity = np.log((graphs + 1) / (fewest + 0.5)) / np.log(2 * graphs + 2)
        return torch.from_numpy(2 * rarity).to(self.rarity_power) ** self.rarity_power

    def costs(self, query: Linked, corpus: Linked, weights: Tensor | float = 1.0) -> Costs[Tensor]:
        shape, edges = _factor(5 * self.structure)
        nodes, unmatched, their_nodes = self.nodes(
            self.node_reader, query.nodes, corpus.nodes, shape
        )
        links, missing, their_links = self.links(self.link_reader, query.links, corpus.links, shape)
        nodes, unmatched = (weights * nodes.T).T, weights * unmatched
        extra = F.softplus(their_links + 1)
        if self.encoding.directed:  # a link must cost the same from either end
            ours, theirs = torch.from_numpy(query.reverse), torch.from_numpy(corpus.reverse)
            links = (links + links[ours][:, theirs]) / 2
            missing, extra = (missing + missing[ours]) / 2, (extra + extra[theirs]) / 2
        return Costs(
            nodes,
            edges * links,
            3 * unmatched,
            2 * edges * missing,
            their_nodes / 10,
            edges * extra,
        )

    def forward(self, queries: Linked, corpus: Linked, pairs: np.ndarray) -> Tensor:
        scores = []
        for query_row, rows in by_query(pairs):
            query = queries.take(query_row)
            if torch.is_grad_enabled():
                for graphs, part in corpus.chunks(rows, query, narrow=True):
                    costs = self.costs(query, graphs, self.rarities(query, corpus))
                    _, images = self._search(_plan(query), costs, graphs, part)
                    scores.append(-match_costs(query, graphs, costs, images))
            else:
                scores += [-torch.from_numpy(cost) for cost, _ in self._match(query, corpus, rows)]
        return torch.cat(scores)

    def matches(self, query: Linked, corpus: Linked, rows: np.ndarray) -> np.ndarray:
        return np.concatenate([images for _, images in self._match(query, corpus, rows)])

    def loss(self, good: Tensor, bad: Tensor) -> Tensor:
        """A smoothed hinge between each relevant graph and the best irrelevant one."""
        return F.softplus(bad.logsumexp(0) - good).mean()

    def _match(
        self, query: Linked, corpus: Linked, rows: np.ndarray
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        plan, weights = _plan(query), self.rarities(query, corpus)
        for graphs, part in corpus.chunks(rows, query):
            yield self._search(plan, self.costs(query, graphs, weights), graphs, part)

    def _search(
        self, plan: Plan, costs: Costs[Tensor], corpus: Linked, rows: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        tables = Costs(*(getattr(costs, field.name).detach().numpy() for field in fields(costs)))
        return cheapest_matches(plan, tables, corpus, rows, self.beam_width)


def _factor(x: Tensor) -> Tensor:
    """exp(x) near 0, but always between 1/20 and 20."""
    return (3 * (x / 3).tanh()).exp()


def _plan(query: Linked) -> Plan:
    """Start where the fewest corpus nodes will fit: among many links."""
    return Plan(query, query.nodes.codes[query.node_type, -len(CAPS) :] @ [8, 2, 0, 0, 1])


def match_costs(query: Linked, corpus: Linked, costs: Costs[Tensor], images: np.ndarray) -> Tensor:
    """The cost [G] of one given match [G, query nodes] into each graph, with gradients."""
    n = len(query.node_type)
    graph, ours = np.nonzero(images != UNMATCHED)
    partner = np.full(corpus.node_ptr[-1], n)
    partner[corpus.node_ptr[graph] + images[graph, ours]] = ours

    # Start from the cost of matching nothing; each matched node or link replaces its share.
    our_types = torch.tensor(query.node_type)
    nothing = (
        costs.unmatched[our_types].sum() + costs.missing[torch.tensor(query.link_type)].sum() / 2
    )
    node_table = torch.cat([(costs.nodes - costs.unmatched[:, None])[our_types], costs.spare[None]])
    node_terms = node_table[torch.from_numpy(partner), torch.tensor(corpus.node_type)]

    sources, targets = corpus.ends()
    inside = np.flatnonzero((sources < targets) & (partner[sources] < n) & (partner[targets] < n))
    between = np.zeros((n, n), np.int64)
    between[query.ends()] = 1 + query.link_type
    link_table = torch.cat([costs.extra[None], costs.links - costs.missing[:, None]])
    facing = between[partner[sources[inside]], partner[targets[inside]]]
    link_terms = link_table[torch.from_numpy(facing), torch.from_numpy(corpus.link_type[inside])]

    owner = owners(corpus.node_ptr)
    graph_of_term = torch.from_numpy(np.concatenate([owner, owner[sources[inside]]]))
    return nothing.repeat(len(images)).index_add(
        0, graph_of_term, torch.cat([node_terms, link_terms])
    )
