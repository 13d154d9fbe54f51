"""The guided match: GxNet's learned affinities, on the best one-to-one match instead of on walks.

The score is minus the cost of the match that the beam search finds. `guided` trains the weights.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from graphseer.graphs import Graphs
from graphseer.search.encoding import MAX_LABELS, Encoding
from graphseer.search.gxnet.arrays import NUMPY, Array, Operations, nested
from graphseer.search.gxnet.comparison import Inputs, Reader, Readers
from graphseer.search.links import Linked, Types, link
from graphseer.search.matching.beam import WIDEST, cheapest_matches
from graphseer.search.matching.plan import Costs, Plan
from graphseer.search.matching.surroundings import CAPS, surroundings
from graphseer.search.ranker import require_range

# Added in training. Wide vectors get more: their components tell the training topics apart.
FEATURE_NOISE, WIDE_FEATURE_NOISE = 0.3, 0.8


class _Side(NamedTuple):
    inputs: Inputs
    counts: Array
    state: Array


def word_columns(encoding: Encoding) -> list[int]:
    """A column with more labels than the encoding keeps is taken for words."""
    labels = encoding.nodes.labels.values()
    return [n for n, known in enumerate(labels) if len(known) == MAX_LABELS]


def node_pace(encoding: Encoding) -> int:
    """How much faster than other parameters the weights of the nodes' signals learn."""
    return 4 if word_columns(encoding) else 1


@dataclass(frozen=True)
class Matcher:
    """`weights` is a `GuidedMatch`, or its arrays under the same names."""

    encoding: Encoding
    weights: Any
    readers: Readers
    beam_width: int
    training: bool = False

    @classmethod
    def of(cls, encoding: Encoding, state: Mapping[str, np.ndarray], beam_width: int) -> "Matcher":
        """Matrix products round by batch. In doubles, the costs' own rounding hides that."""
        weights = nested(state)
        require_range(1, WIDEST, beam_width=beam_width)
        return cls(encoding, weights, Readers.of(encoding, weights, NUMPY), beam_width)

    @property
    def ops(self) -> Operations:
        return self.readers.nodes.ops

    @staticmethod
    def prepare(graphs: Graphs) -> Linked:
        linked = link(graphs)
        return linked.with_node_codes(surroundings(linked))

    def scores(self, queries: Linked, query: int, corpus: Linked, rows: np.ndarray) -> np.ndarray:
        asked = queries.take(np.array([query])) if len(queries.sizes) > 1 else queries
        found = self._match(asked, corpus, rows)
        return -np.concatenate([np.zeros(0), *(costs for costs, _ in found)])

    def matches(self, query: Linked, corpus: Linked, rows: np.ndarray) -> np.ndarray:
        return np.concatenate([images for _, images in self._match(query, corpus, rows)])

    def rarities(self, query: Linked, corpus: Linked) -> Array:
        """With words, a weight for each query node type: its inverse document frequency."""
        if not (columns := word_columns(self.encoding)):
            return 1.0
        fewest = np.full(len(query.nodes), graphs := len(corpus.sizes))
        for column in columns:
            holders, codes = corpus.holders[column], query.nodes.codes[:, column]
            fewest = np.minimum(fewest, holders.take(codes, mode="clip") * (codes < len(holders)))
        rarity = np.log((graphs + 1) / (fewest + 0.5)) / np.log(2 * graphs + 2)
        return self.readers.nodes.floats(2 * rarity) ** self.weights.rarity_power

    def costs(self, query: Linked, corpus: Linked, rarities: Array = 1.0) -> Costs[Array]:
        shape, edges = self._factor(5 * self.weights.structure)
        pace = node_pace(self.encoding)
        nodes, unmatched, their_nodes = self._affinity(
            self.weights.nodes, self.readers.nodes, query.nodes, corpus.nodes, shape, pace
        )
        links, missing, their_links = self._affinity(
            self.weights.links, self.readers.links, query.links, corpus.links, shape
        )
        nodes, unmatched = (rarities * nodes.T).T, rarities * unmatched
        extra = self.ops.softplus(their_links + 1)
        if self.encoding.directed:  # a link must cost the same from either end
            ours, theirs = self.ops.asarray(query.reverse), self.ops.asarray(corpus.reverse)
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

    def search(
        self, plan: Plan, costs: Costs[Array], corpus: Linked, rows: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        tables = Costs(*(self.ops.numpy(getattr(costs, field.name)) for field in fields(costs)))
        return cheapest_matches(plan, tables, corpus, rows, self.beam_width)

    def _match(
        self, query: Linked, corpus: Linked, rows: np.ndarray
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        plan, rarities = plan_of(query), self.rarities(query, corpus)
        for graphs, part in corpus.chunks(rows, query):
            yield self.search(plan, self.costs(query, graphs, rarities), graphs, part)

    def _affinity(
        self, net: Any, reader: Reader, ours: Types, theirs: Types, strictness: Array, pace: int = 1
    ) -> tuple[Array, Array, Array]:
        """The costs of pairs [T, T′] and of leaving ours out [T]; a number for each of theirs."""
        ops, layer = self.ops, self._layer
        a, b = (self._side(net, reader, types) for types in (ours, theirs))
        a_squared, b_squared = (ops.vecdot(x.state, x.state) for x in (a, b))
        apart = a_squared[:, None] + b_squared - 2 * a.state @ b.state.T
        signals = [
            reader.compare(a.inputs, b.inputs),
            strictness * (a.counts[:, None] - b.counts).clip(0, 1),
            apart[..., None] / a.state.shape[1],
        ]
        if reader.feature_width and not reader.is_wide:
            # Noisy features often stand for a few classes: the chance that two share theirs.
            p, q = (ops.softmax(layer(net.classes, reader.seen(x.inputs)), 1) for x in (a, b))
            signals.append(-ops.log(p @ q.T + 1e-3)[..., None] / 4)
        compared = ops.cat(signals, -1)
        hidden = ops.linear(compared, net.pair_part.weight)
        hidden += layer(net.our_part, a.state)[:, None]
        hidden += layer(net.their_part, b.state)
        importance, left_out = self._factor(layer(net.our_costs, a.state)).T
        # The correction is added unscaled, so it still learns where equality proves unimportant.
        pairs = (
            importance[:, None] * (compared @ ops.exp(pace * net.log_weights))
            + layer(net.correction, ops.relu_(hidden))[..., 0]
        )
        return pairs, left_out, layer(net.their_cost, b.state)[:, 0]

    def _side(self, net: Any, reader: Reader, types: Types) -> _Side:
        inputs, counts = reader(types), reader.floats(types.codes[:, reader.columns :])
        noise = self.training * (WIDE_FEATURE_NOISE if reader.is_wide else FEATURE_NOISE)
        first, second = (getattr(net.encode, name) for name in "02")
        hidden = self._layer(first, self.ops.cat([reader.dense(inputs, noise), counts / 3], 1))
        return _Side(inputs, counts, self._layer(second, self.ops.gelu(hidden)))

    def _layer(self, layer: Any, x: Array) -> Array:
        return self.ops.linear(x, layer.weight, layer.bias)

    def _factor(self, x: Array) -> Array:
        """exp(x) near 0, but always between 1/20 and 20."""
        return self.ops.exp(3 * self.ops.tanh(x / 3))


@lru_cache(8)
def plan_of(query: Linked) -> Plan:
    """Start where the fewest corpus nodes will fit: among many links."""
    return Plan(query, query.nodes.codes[query.node_type, -len(CAPS) :] @ [8, 2, 0, 0, 1])
