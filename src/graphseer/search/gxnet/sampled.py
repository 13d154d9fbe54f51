"""GxNet as the report has it: score the subgraphs that walks on the product graph induce.

θ is the network that scores product edges; φ, the one that reweighs trainable walks. Walks are
always drawn from the fixed bias b. docs/gxnet.md gives the equations and each interpretation.
"""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from graphseer.errors import InputError
from graphseer.graphs import Graphs
from graphseer.graphs.ragged import offsets, owners
from graphseer.search.encoding import Encoding
from graphseer.search.gxnet.base import LinkedNetwork
from graphseer.search.gxnet.comparison import Reader
from graphseer.search.gxnet.sums import sum_rows
from graphseer.search.gxnet.triples import TripleNetwork, edge_rows, triple_rows
from graphseer.search.gxnet.walks import (
    TRAINABLE,
    UNIFORM,
    Walking,
    Walks,
    draw_walks,
    most_choices,
)
from graphseer.search.links import Linked, Types, link, refuse_large, split_by_cost
from graphseer.search.network import by_query, require_choice
from graphseer.search.parallel import in_threads
from graphseer.search.ranker import UNMATCHED, require_range

WALKS = ("uniform", "biased", "trainable")
MOST_NODES = 3_000
MOST_EDGE_KEYS = 1 << 29
MOST_CHOICES = 1 << 22  # weighed for one pair; φ also runs on each
CHUNK_WORK = 1 << 20
LEAST_BIAS = -70.0  # a logarithm; a walk must have somewhere to go
LARGEST_SHIFT = 4.0  # of a logit by φ, which keeps importance weights finite


class SampledGxNet(LinkedNetwork):
    candidates_per_query = 16
    validation_pairs = 8_000

    def __init__(
        self,
        encoding: Encoding,
        walks: str = "uniform",
        aggregate: str = "max",
        schedule: str = "joint",
        n_walks: int = 15,  # n
        max_length: int = 15,  # K
        restart: float = 0.0,  # p
        alpha: float = 10.0,
        decay: float = 1.0,  # λ
        margin: float = 0.1,  # Δ
        sharpness: float = 4.0,
        self_normalize: bool = True,
        node_width: int = 16,
        edge_width: int = 8,
        triple_width: int = 16,
    ) -> None:
        super().__init__(encoding, self.link_columns())
        require_choice("walks", walks, WALKS)
        require_choice("aggregate", aggregate, ("max", "average", "softmax"))
        require_choice("schedule", schedule, ("joint", "alternating", "phi-first"))
        if schedule != "joint" and walks != "trainable":
            raise InputError(f"The schedule {schedule!r} needs trainable walks.")
        require_range(1, 100, n_walks=n_walks, max_length=max_length)
        require_range(
            1, 256, node_width=node_width, edge_width=edge_width, triple_width=triple_width
        )
        require_range(0.0, 1.0, restart=restart, margin=margin)
        require_range(0.01, 1000.0, alpha=alpha, sharpness=sharpness)
        require_range(0.01, 2.0, decay=decay)
        self.walking = Walking(WALKS.index(walks), n_walks, max_length, float(restart))
        self.aggregate, self.schedule, self.self_normalize = aggregate, schedule, self_normalize
        self.alpha, self.decay, self.margin, self.sharpness = alpha, decay, margin, sharpness
        widths = [node_width, edge_width, triple_width]
        self.theta = TripleNetwork(self.readers, widths, learned=True)
        if self.walking.mode == TRAINABLE:
            self.phi = TripleNetwork(self.readers, widths, learned=False)
            self.phi_start = nn.Linear(node_width, 1, bias=False)
            nn.init.zeros_(self.phi.w.weight)  # so that P_φ starts as b
            nn.init.zeros_(self.phi_start.weight)

    def link_columns(self) -> list[int]:
        """The sizes of further columns that `prepare` gives links."""
        return []

    def prepare(self, graphs: Graphs) -> Linked:
        return link(graphs)

    def begin_step(self, progress: float) -> None:
        if self.schedule == "joint":
            return
        phi_turn = progress < 1 / 3 if self.schedule == "phi-first" else int(20 * progress) % 2 == 1
        for name, parameter in self.named_parameters():
            parameter.requires_grad_(name.startswith("phi") == phi_turn)

    def bias(self, query: Linked, graphs: Linked) -> tuple[Tensor, Tensor]:
        """The logarithms of b's weights for pairs of node types, and of link types."""
        columns = len(self.encoding.nodes.labels), len(self.encoding.edges.labels)
        nodes = _difference(self.readers.nodes, query.nodes, graphs.nodes, columns[0])
        links = _difference(self.readers.links, query.links, graphs.links, columns[1])
        return -self.sharpness * nodes, -self.sharpness * links

    def forward(self, queries: Linked, corpus: Linked, pairs: np.ndarray) -> Tensor:
        scores = []
        for query_row, rows in by_query(pairs):
            query = queries.take(query_row)
            scores += [self.score(query, *drawn) for drawn in self.draw(query, corpus, rows)]
        return torch.cat(scores).float()

    def draw(
        self, query: Linked, corpus: Linked, rows: np.ndarray
    ) -> Iterator[tuple[Linked, Walks]]:
        """Some of `rows` at a time, with their walks. Each training step draws new ones."""
        sizes, edges = corpus.sizes[rows], len(query.neighbors) * corpus.link_counts[rows]
        work = np.full(len(rows), self.walking.steps) + np.minimum(edges, self.walking.node_pairs)
        if self.walking.mode == TRAINABLE:
            work += query.sizes[0] * sizes + edges
        too_large = (np.maximum(sizes, query.sizes[0]) > MOST_NODES) | (edges > MOST_EDGE_KEYS)
        refuse_large(query, corpus, rows, too_large)
        parts = split_by_cost(rows, np.maximum(work, edges // 512), CHUNK_WORK)
        salt = int(torch.randint(1 << 62, ())) if self.training else 0
        chunks = (graphs for part in parts for graphs, _ in corpus.chunks(part, query, narrow=True))
        return in_threads(
            partial(self._draw, query, salt), map(partial(self._biased, query), chunks)
        )

    def _biased(self, query: Linked, graphs: Linked) -> tuple[Any, ...]:
        if self.walking.mode == UNIFORM:
            return graphs, *[np.zeros((0, 0), np.float32)] * 2
        most = MOST_CHOICES * (1 if self.walking.mode == TRAINABLE else 16)
        too_many = most_choices(query, graphs, self.walking) > most
        refuse_large(query, graphs, np.arange(len(too_many)), too_many)
        with torch.no_grad():
            return graphs, *(
                b.clamp_min(LEAST_BIAS).exp().float().numpy() for b in self.bias(query, graphs)
            )

    def _draw(self, query: Linked, salt: int, job: tuple[Any, ...]) -> tuple[Linked, Walks]:
        graphs, node_bias, link_bias = job
        seeds = self._seeds(graphs) + self._seeds(query) * 0x2545F4914F6CDD1D + salt
        return graphs, draw_walks(query, graphs, self.walking, node_bias, link_bias, seeds)

    def _seeds(self, graphs: Linked) -> np.ndarray:
        """int64 [G], from each graph's labels and degrees: not from its id or its place.

        Features are left out, since the last bits of a word's vector vary with its batch.
        """
        known = np.minimum(graphs.nodes.codes, self.readers.nodes.sizes).sum(axis=1)
        content = 1 + known[graphs.node_type] + 1009 * np.diff(graphs.link_ptr)
        place = np.arange(len(content)) - np.repeat(graphs.node_ptr[:-1], graphs.sizes)
        mixed = content * (2 * place + 1) * 0x5851F42D4C957F2D
        return np.add.reduceat(mixed ^ mixed >> 31, graphs.node_ptr[:-1])

    def score(self, query: Linked, graphs: Linked, walks: Walks) -> Tensor:
        """y [G]."""
        n, longest = self.walking.per_length, self.walking.longest
        q = self.subgraph_scores(query, graphs, walks).view(-1, longest, n)
        log_weights = torch.zeros_like(q)
        if self.walking.mode == TRAINABLE:
            log_weights = self.log_importance(query, graphs, walks).view_as(q)
            if self.self_normalize:
                log_weights = log_weights.log_softmax(-1) + np.log(n)
        if self.aggregate == "max":
            by_length = (self.alpha * q + log_weights).logsumexp(-1) / self.alpha
        elif self.aggregate == "average":
            by_length = (log_weights.clamp_max(30).exp() * q).mean(-1)
        else:
            by_length = ((q + log_weights).softmax(-1) * q).sum(-1)
        return (by_length * self.decay ** torch.arange(1, longest + 1, dtype=q.dtype)).mean(-1)

    def subgraph_scores(self, query: Linked, graphs: Linked, walks: Walks) -> Tensor:
        """q [W]: the mean affinity over both directions of each induced edge; 0 without any."""
        parts, _ = self.theta.first_layer(query, graphs)
        affinity = self.theta.affinities(parts, *triple_rows(query, graphs, walks), walks.edge_keys)
        affinity = self.admitted(affinity, query, graphs, walks)
        counts = torch.from_numpy(np.maximum(np.diff(walks.edge_ptr), 1))
        return sum_rows(affinity, walks.edges, walks.edge_ptr)[:, 0] / counts

    def admitted(self, affinity: Tensor, query: Linked, graphs: Linked, walks: Walks) -> Tensor:
        """The affinities [S, 1] of `walks.edge_keys`, with 0 for edges that can never match."""
        return affinity

    def log_importance(self, query: Linked, graphs: Linked, walks: Walks) -> Tensor:
        """log ω [W] = log P_φ(walk) − log P_b(walk), where φ shifts the logits of b."""
        key_count = len(walks.our_triples) * len(walks.their_triples)
        keys = walks.choice_keys
        is_step = keys < key_count
        parts, z = self.phi.first_layer(query, graphs)
        ours, theirs = triple_rows(query, graphs, walks)
        steps = self.phi(parts, edge_rows(ours[:, :3], theirs[:, :3], keys[is_step]))
        logits = torch.cat([steps, self.phi_start(z)])
        place = np.where(is_step, np.cumsum(is_step) - 1, len(steps) + keys - key_count)
        shifts = LARGEST_SHIFT * (logits / LARGEST_SHIFT).tanh()
        choices = place.astype(np.int32)[walks.choices]
        each = np.arange(len(choices) + 1)
        weights = (
            sum_rows(shifts.exp(), choices, each) * torch.from_numpy(walks.chances).to(z)[:, None]
        )
        totals = sum_rows(weights, each[:-1].astype(np.int32), walks.block_ptr)
        lengths = np.repeat(np.arange(2, self.walking.longest + 2), self.walking.per_length)
        move_ptr = offsets(np.tile(lengths, len(graphs.sizes)))
        blocks = owners(walks.block_ptr).astype(np.int32)[walks.moves]
        chosen = sum_rows(shifts, choices[walks.moves], move_ptr)
        return (chosen - sum_rows(totals.log(), blocks, move_ptr))[:, 0]

    @torch.no_grad()
    def matches(self, query: Linked, corpus: Linked, rows: np.ndarray) -> np.ndarray:
        """Each product node is credited with the walks through it; then the best assignment."""
        from scipy.optimize import linear_sum_assignment

        n, longest = query.sizes[0], self.walking.longest
        lengths = np.repeat(np.arange(1, longest + 1), self.walking.per_length)
        walk, step = np.nonzero(np.arange(longest + 1) <= lengths[:, None])
        images = []
        for graphs, walks in self.draw(query, corpus, rows):
            q = self.subgraph_scores(query, graphs, walks).view(-1, len(lengths))
            credit = (q * (self.alpha * q).softmax(1)).float().numpy()
            visits = walks.visits.reshape(len(q), len(lengths), -1)
            for size, visited, earned in zip(graphs.sizes, visits, credit, strict=True):
                table = np.bincount(visited[walk, step], earned[walk], n * size).reshape(n, size)
                ours, theirs = linear_sum_assignment(table, maximize=True)
                images.append(np.full(n, UNMATCHED))
                images[-1][ours] = np.where(table[ours, theirs] > 0, theirs, UNMATCHED)
        return np.array(images)


def _difference(reader: Reader, ours: Types, theirs: Types, label_columns: int) -> Tensor:
    """The share of labels that differ, plus the features' distance (1 for two random rows)."""
    signals = reader.compare(reader(ours), reader(theirs), learned=False)
    difference = signals[..., : reader.columns].sum(-1) / max(label_columns, 1)
    if reader.feature_width:
        # Rounding leaves equal rows a tiny distance, which the root would magnify.
        difference += (signals[..., reader.columns] + 1e-4).sqrt()
    return difference
