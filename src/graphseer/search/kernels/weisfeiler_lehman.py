"""The Weisfeiler-Lehman subtree kernel (Shervashidze et al. 2011)."""

from dataclasses import dataclass

import numpy as np

from graphseer.graphs import Graphs
from graphseer.search.kernels.base import Kernel, Summary
from graphseer.search.kernels.feature_maps import count_features, count_node_keys
from graphseer.search.kernels.hashing import combine_all, row_keys
from graphseer.search.ranker import require_range


@dataclass(eq=False, repr=False, kw_only=True)
class WeisfeilerLehman(Kernel):
    """Counts the node colours of refinement rounds 0 to `rounds`.

    A new colour is the old one with the multiset of its successors' colours, each joined with its
    arc's labels if `edge_labels` is set.
    """

    rounds: int = 5
    edge_labels: bool = False

    def _summarise(self, graphs: Graphs, node_keys: np.ndarray) -> Summary:
        require_range(0, 1000, rounds=self.rounds)
        targets = graphs.arcs()[1]
        arc_keys = row_keys(graphs.edge_labels) if self.edge_labels else 0
        colours = [node_keys]
        sums = np.zeros((len(node_keys), len(targets) + 1), np.int64)
        for _ in range(self.rounds):
            # A sum of well-mixed keys, wrapping around, identifies a multiset.
            np.cumsum(combine_all(colours[-1][:, targets], arc_keys), axis=1, out=sums[:, 1:])
            colours.append(combine_all(colours[-1], 1, np.diff(sums[:, graphs.edge_ptr])))
        features = np.ascontiguousarray(np.concatenate(colours))
        return count_features(graphs, node_keys, count_node_keys, features)
