"""A peer: GxNet with uniform walks in batched PyTorch, on a product graph that is built.

It uses a graphseer network's weights, and its trick of applying first layers to each side apart.
The product graph of each pair is a padded tensor [query links, graph links].
"""

import numpy as np
import torch

from graphseer.graphs.ragged import owners


def padded(values, ptr):
    """Ragged rows as a tensor, filled up with zeros."""
    owner = owners(ptr)
    table = np.zeros((len(ptr) - 1, max(np.diff(ptr).max(), 1)), np.int64)
    table[owner, np.arange(len(owner)) - ptr[owner]] = values
    return torch.from_numpy(table)


class Batch:
    """Linked graphs as padded tensors. Made once for a corpus, outside the timing."""

    def __init__(self, graphs):
        link_ptr = graphs.link_ptr[graphs.node_ptr]
        sources, _ = graphs.ends()
        graph_of_link = owners(link_ptr)
        sources = sources - graphs.node_ptr[graph_of_link]
        self.nodes, self.links = graphs.nodes[graphs.node_type], graphs.links
        self.sizes = torch.from_numpy(graphs.sizes)
        self.node = padded(np.arange(len(self.nodes)), graphs.node_ptr)
        self.degree = padded(np.diff(graphs.link_ptr), graphs.node_ptr)
        self.first_link = self.degree.cumsum(1) - self.degree
        self.source, self.target = padded(sources, link_ptr), padded(graphs.neighbors, link_ptr)
        self.link_type = padded(graphs.link_type, link_ptr)
        # 1 + the link between two nodes, or 0.
        self.between = torch.zeros(len(self.sizes), *[self.node.shape[1]] * 2, dtype=torch.int32)
        number = 1 + np.arange(len(sources)) - link_ptr[graph_of_link]
        self.between[graph_of_link, sources, graphs.neighbors.copy()] = torch.tensor(number).int()


@torch.inference_mode()
def scores(network, query, batch):
    affinity = _product_graph(network, query, batch).flatten(1)
    count, longest = network.walking.per_length, network.walking.longest
    ours, theirs = _walks(query, batch, count * longest, longest)
    n, m, links = query.node.shape[1], batch.node.shape[1], 1 + batch.source.shape[1]
    by_length = []
    for k in range(1, longest + 1):
        a, c = (side[:, (k - 1) * count : k * count, : k + 1] for side in (ours, theirs))
        cells = a * m + c
        fresh = ~(cells[..., None] == cells[..., None, :]).tril(-1).any(-1)
        our_link = query.between.flatten()[a[..., None] * n + a[..., None, :]]
        pairs = c[..., None] * m + c[..., None, :]
        their_link = batch.between.flatten(1).gather(1, pairs.flatten(1)).view_as(pairs)
        edge = our_link * their_link.bool() * (fresh[..., None] & fresh[..., None, :])
        values = affinity.gather(1, (edge * links + their_link).flatten(1).long()).view_as(pairs)
        q = values.sum((2, 3)) / edge.count_nonzero((2, 3)).clamp_min(1)
        by_length.append((network.alpha * q).logsumexp(1) / network.alpha)
    return torch.stack(by_length).mean(0)


def _product_graph(network, query, batch):
    """s [B, 1 + query links, 1 + graph links], with zeros for "no link"."""
    net = network.theta
    z = net.nodes(query.nodes, batch.nodes, True)
    r = net.links(query.links, batch.links, True)
    z, r = z.unflatten(0, (len(query.nodes), -1)), r.unflatten(0, (len(query.links), -1))

    def spread(table, ours, theirs):
        return table.index_select(0, ours[0]).index_select(1, theirs.flatten())

    hidden = spread(net.link(r), query.link_type, batch.link_type)
    hidden += spread(net.source(z), query.source, batch.node.gather(1, batch.source))
    hidden += spread(net.target(z), query.target, batch.node.gather(1, batch.target))
    s = net.w(net.second(hidden.relu_()).relu_()).sigmoid_().view(-1, *batch.source.shape)
    return torch.nn.functional.pad(s.transpose(0, 1), (1, 0, 1, 0))


def _walks(query, batch, walks, longest):
    """Nodes [B, walks, longest + 1] of the query and of each graph. No node may be isolated."""
    paths, pairs = [], len(batch.sizes)
    for side in (query, batch):
        degree, first, target = (
            t.expand(pairs, -1) for t in (side.degree, side.first_link, side.target)
        )
        path = torch.zeros(longest + 1, pairs, walks, dtype=torch.int64)
        path[0] = torch.rand(pairs, walks) * side.sizes[:, None]
        for step in range(1, longest + 1):
            going = slice((step - 1) * walks // longest, None)  # shorter walks have ended
            node = path[step - 1, :, going]
            choice = (torch.rand(node.shape) * degree.gather(1, node)).long()
            path[step, :, going] = target.gather(1, first.gather(1, node) + choice)
        paths.append(path.permute(1, 2, 0))
    return paths
