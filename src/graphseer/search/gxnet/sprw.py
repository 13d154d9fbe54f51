"""SPRW: GxNet's walks on the product of two shortest-path graphs.

Nodes up to `cap` hops apart are linked, and so are nodes that no path joins, at distance ∞. A step
weighs sim(target nodes) · exp(−|d − d′| / temperature), and ∞ agrees only with ∞.
"""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from graphseer.errors import InputError
from graphseer.graphs import Graphs
from graphseer.graphs.paths import UNREACHABLE, hop_distances
from graphseer.graphs.ragged import offsets
from graphseer.search.encoding import Encoding
from graphseer.search.gxnet.sampled import LEAST_BIAS, MOST_NODES, SampledGxNet
from graphseer.search.gxnet.triples import edge_rows
from graphseer.search.gxnet.walks import Walks
from graphseer.search.links import Linked, distinct_rows
from graphseer.search.ranker import require_range

INFINITE = 0  # the code of that distance; the others are their own


class ShortestPathWalks(SampledGxNet):
    """The other settings are those of `SampledGxNet`."""

    def __init__(
        self,
        encoding: Encoding,
        cap: int = 4,
        temperature: float = 1.0,
        disconnected: bool = True,
        walks: str = "biased",
        **others: object,
    ) -> None:
        require_range(1, 100, cap=cap)
        require_range(1e-6, 1e6, temperature=temperature)
        self.cap, self.temperature, self.disconnected = cap, temperature, disconnected
        super().__init__(encoding, walks, **others)  # type: ignore[arg-type]

    def link_columns(self) -> list[int]:
        return [self.cap + 1]

    def prepare(self, graphs: Graphs) -> Linked:
        return shortest_path_graphs(super().prepare(graphs), self.cap, self.disconnected)

    def bias(self, query: Linked, graphs: Linked) -> tuple[Tensor, Tensor]:
        ours, theirs = query.links.codes[:, -1:], graphs.links.codes[:, -1]
        apart = np.where((ours == INFINITE) == (theirs == INFINITE), abs(ours - theirs), np.inf)
        return super().bias(query, graphs)[0], torch.from_numpy(
            np.maximum(-apart / self.temperature, LEAST_BIAS)
        )

    def admitted(self, affinity: Tensor, query: Linked, graphs: Linked, walks: Walks) -> Tensor:
        """A finite distance never matches ∞; training on connected graphs can't teach that."""
        ours, theirs = (
            side.links.codes[triples[:, 1], -1:] == INFINITE
            for side, triples in ((query, walks.our_triples), (graphs, walks.their_triples))
        )
        if not (ours.any() or theirs.any()):
            return affinity
        infinite_sides = edge_rows(ours.astype(np.int8), theirs.astype(np.int8), walks.edge_keys)
        return affinity * torch.from_numpy(infinite_sides != 1)


def shortest_path_graphs(graphs: Linked, cap: int, disconnected: bool) -> Linked:
    """Each link's type gains a last code, its distance. Links of one hop keep their edges too."""
    if graphs.sizes.max() > MOST_NODES:
        row = int(graphs.sizes.argmax())
        raise InputError(
            f"The graph {graphs.ids[row]!r} has {graphs.sizes[row]:,} nodes, too large for SPRW: "
            f"the limit is {MOST_NODES:,}."
        )
    degrees, neighbors, distances = [], [], []
    for first, size in zip(graphs.node_ptr, graphs.sizes, strict=False):
        hops = hop_distances(graphs.link_ptr[first : first + size + 1], graphs.neighbors)
        linked = (hops > 0) & (hops <= cap) | (hops == UNREACHABLE) & disconnected
        degrees.append(linked.sum(axis=1))
        neighbors.append(np.nonzero(linked)[1].astype(np.int32))
        distances.append(np.maximum(hops[linked], INFINITE))
    distance = np.concatenate(distances)
    sources, targets = graphs.ends()
    direct = np.zeros(len(distance), np.int32)  # 1 + the type of the link of one hop
    direct[distance == 1] = 1 + graphs.link_type[np.lexsort((targets, sources))]
    first_rows, link_type = distinct_rows(np.column_stack([direct, distance]))
    direct, distance = direct[first_rows], distance[first_rows]
    type_of = np.zeros(1 + len(graphs.links), np.int32)
    type_of[direct] = own = np.arange(len(direct), dtype=np.int32)
    return replace(
        graphs,
        link_ptr=offsets(np.concatenate(degrees)),
        neighbors=np.concatenate(neighbors),
        link_type=link_type,
        links=graphs.links.after_zeros()[direct].with_codes(distance[:, None]),
        reverse=np.where(direct > 0, type_of[np.append(0, 1 + graphs.reverse)[direct]], own),
    )
