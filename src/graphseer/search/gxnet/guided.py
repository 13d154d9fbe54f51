"""The weights of the guided match, and how they learn. `matcher` says what they compute.

Training holds the match that the beam search finds fixed, and differentiates its cost. The networks
start out as plain edit costs.
"""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from graphseer.graphs.ragged import owners
from graphseer.search.encoding import Encoding
from graphseer.search.gxnet.base import LinkedNetwork
from graphseer.search.gxnet.comparison import Reader
from graphseer.search.gxnet.matcher import Matcher, node_pace, plan_of, word_columns
from graphseer.search.links import Linked
from graphseer.search.matching.beam import WIDEST
from graphseer.search.matching.plan import Costs
from graphseer.search.matching.surroundings import CAPS
from graphseer.search.network import by_query
from graphseer.search.ranker import UNMATCHED, require_range


class Affinity(nn.Module):
    """The layers for nodes, or for links. Types may end in `counts` columns of surroundings."""

    def __init__(self, reader: Reader, width: int, counts: int = 0, pace: float = 1) -> None:
        super().__init__()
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


class GuidedMatch(LinkedNetwork):
    hard_negatives = True
    prepare = staticmethod(Matcher.prepare)

    def __init__(self, encoding: Encoding, width: int = 32, beam_width: int = 20) -> None:
        super().__init__(encoding)
        require_range(1, WIDEST, beam_width=beam_width)
        require_range(2, 256, width=width)
        self.beam_width = beam_width
        if word_columns(encoding):
            self.rarity_power = nn.Parameter(torch.ones(()))
        self.nodes = Affinity(self.readers.nodes, width, len(CAPS), node_pace(encoding))
        self.structure = nn.Parameter(torch.zeros(2))
        self.links = Affinity(self.readers.links, width // 2)

    @property
    def matcher(self) -> Matcher:
        return Matcher(self.encoding, self, self.readers, self.beam_width, self.training)

    def for_search(self) -> Matcher:
        return Matcher.of(self.encoding, self.arrays(), self.beam_width)

    def begin_step(self, progress: float) -> None:
        """With words, the few overall weights learn first: they carry over best to new topics."""
        if word_columns(self.encoding):
            for name, parameter in self.named_parameters():
                is_overall = parameter.ndim < 2 and "encode" not in name
                parameter.requires_grad_(is_overall or progress >= 0.5)

    def forward(self, queries: Linked, corpus: Linked, pairs: np.ndarray) -> Tensor:
        matcher, scores = self.matcher, []
        for query_row, rows in by_query(pairs):
            query = queries.take(query_row)
            plan, rarities = plan_of(query), matcher.rarities(query, corpus)
            for graphs, part in corpus.chunks(rows, query, narrow=True):
                costs = matcher.costs(query, graphs, rarities)
                _, images = matcher.search(plan, costs, graphs, part)
                scores.append(-match_costs(query, graphs, costs, images))
        return torch.cat(scores)

    @torch.no_grad()
    def scores(self, queries: Linked, query: int, corpus: Linked, rows: np.ndarray) -> np.ndarray:
        return self.matcher.scores(queries, query, corpus, rows)

    def loss(self, good: Tensor, bad: Tensor) -> Tensor:
        """A smoothed hinge between each relevant graph and the best irrelevant one."""
        return F.softplus(bad.logsumexp(0) - good).mean()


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
