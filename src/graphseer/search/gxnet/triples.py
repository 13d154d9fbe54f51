"""GxNet's node, edge and triple networks, run on types and on the edges that walks touch."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from graphseer.graphs.ragged import offsets
from graphseer.search.gxnet.affinities import edge_affinities
from graphseer.search.gxnet.comparison import Reader, Readers
from graphseer.search.gxnet.sums import sum_rows
from graphseer.search.gxnet.walks import Walks
from graphseer.search.links import Linked, Types
from graphseer.search.parallel import for_slices


class PairNetwork(nn.Module):
    """g_node or g_edge: two layers, each with a ReLU, on every pair of types."""

    def __init__(self, reader: Reader, width: int) -> None:
        super().__init__()
        self.reader = reader
        self.first = nn.Linear(2 * reader.width + reader.signals, width)
        self.second = nn.Linear(width, width)

    def forward(self, ours: Types, theirs: Types, learned: bool) -> Tensor:
        """[T * T′, width]. The first layer is applied to each side apart, then added up."""
        reader = self.reader
        a, b = reader(ours), reader(theirs)
        for_ours, for_theirs, for_both = self.first.weight.split(
            [reader.width, reader.width, reader.signals], 1
        )
        hidden = (1 - reader.compare(a, b, learned)) @ for_both.T
        hidden += (reader.dense(a) @ for_ours.T / 4 + self.first.bias)[:, None]
        hidden += reader.dense(b) @ for_theirs.T / 4
        return self.second(hidden.relu_().flatten(0, 1)).relu_()


class TripleNetwork(nn.Module):
    """w · ρ([z ‖ r ‖ z′]) for chosen product edges."""

    def __init__(self, readers: Readers, widths: list[int], learned: bool) -> None:
        super().__init__()
        node_width, link_width, width = widths
        self.learned = learned
        self.nodes = PairNetwork(readers.nodes, node_width)
        self.links = PairNetwork(readers.links, link_width)
        self.source = nn.Linear(node_width, width, bias=False)
        self.link = nn.Linear(link_width, width)
        self.target = nn.Linear(node_width, width, bias=False)
        self.second, self.w = nn.Linear(width, width), nn.Linear(width, 1, bias=False)
        for layer in self.modules():
            if isinstance(layer, nn.Linear):
                nn.init.xavier_uniform_(layer.weight)
                if layer.bias is not None:
                    nn.init.constant_(layer.bias, 0.1)

    def first_layer(self, query: Linked, graphs: Linked) -> tuple[Tensor, Tensor]:
        """Rows that add up to ρ's first layer (see `triple_rows`), and z for all pairs of types."""
        z = self.nodes(query.nodes, graphs.nodes, self.learned)
        r = self.links(query.links, graphs.links, self.learned)
        return torch.cat([self.source(z), self.link(r), self.target(z)]), z

    def forward(self, parts: Tensor, rows: np.ndarray) -> Tensor:
        """The logits [S, 1] of the edges with these rows [S, 3] of the first layer."""
        hidden = sum_rows(parts, rows.ravel(), np.arange(0, rows.size + 1, 3))
        return self.w(self.second(hidden.relu_()).relu_())

    def affinities(
        self, parts: Tensor, ours: np.ndarray, theirs: np.ndarray, keys: np.ndarray
    ) -> Tensor:
        """s [S, 1] of the edges with these keys, as the mean over their two directions."""
        if torch.is_grad_enabled():
            logits = self(parts, edge_rows(ours, theirs, keys).reshape(-1, 3))
            return logits.sigmoid().view(-1, 2, 1).mean(1)
        table, out = _for_kernel(parts, 1), np.empty(len(keys))
        layers = (
            _for_kernel(self.second.weight, 2),
            _for_kernel(self.second.bias, 1),
            _for_kernel(self.w.weight[0], 1),
        )

        def fill(some: slice) -> None:
            edge_affinities(keys[some], ours, theirs, table, layers, out[some])

        for_slices(fill, len(keys), least=20_000)
        return torch.from_numpy(out)[:, None].to(parts)


def triple_rows(query: Linked, graphs: Linked, walks: Walks) -> tuple[np.ndarray, np.ndarray]:
    """For each side's triples, int32 [triples, 6]: summed, a product edge's rows of `first_layer`.

    They are those of its source, link and target, and then the same for the opposite direction.
    """
    ours, theirs = (
        np.column_stack([triples, triples[:, 2], side.reverse[triples[:, 1]], triples[:, 0]])
        for triples, side in ((walks.our_triples, query), (walks.their_triples, graphs))
    )
    nodes, links = len(graphs.nodes), len(graphs.links)
    starts = offsets([len(query.nodes) * nodes, len(query.links) * links])
    return (ours * np.tile([nodes, links, nodes], 2) + np.tile(starts, 2)).astype(np.int32), theirs


def edge_rows(ours: np.ndarray, theirs: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """The rows of the edges with these keys, from the two sides' `triple_rows`."""
    our_triple, their_triple = np.divmod(keys, max(len(theirs), 1))
    return ours.take(our_triple, axis=0) + theirs.take(their_triple, axis=0)


def _for_kernel(values: Tensor, axes: int) -> np.ndarray:
    """float32, with the last axes padded to a multiple of the four columns it takes at a time."""
    pad = -values.shape[-1] % 4
    return (F.pad(values, (0, pad) * axes) if pad else values).detach().float().numpy()
