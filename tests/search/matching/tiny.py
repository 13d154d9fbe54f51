"""Small random graphs, and the slow, obvious way to list every match."""

from itertools import permutations

import numpy as np
import torch

from graphseer.graphs.build import EdgeList, from_edge_lists
from graphseer.search.encoding import Encoding
from graphseer.search.trained import TrainedRanker


def random_graphs(sizes, seed=0, directed=False, labels=2, features=0, density=0.45):
    """With self-loops, isolated nodes and labels on nodes and edges."""
    rng, graphs = np.random.default_rng(seed), []
    for n in sizes:
        edges = [
            (u, v)
            for u in range(n)
            for v in range(n)
            if (directed or u <= v) and rng.random() < (0.1 if u == v else density)
        ]
        graphs.append(
            EdgeList(
                n,
                edges,
                rng.integers(labels, size=n) if labels else None,
                rng.integers(labels, size=len(edges)) if labels else None,
                rng.normal(size=(n, features)) if features else None,
                rng.normal(size=(len(edges), features)) if features else None,
                directed,
            )
        )
    return from_edge_lists(graphs)


def all_matches(ours, theirs):
    """Each query node's partner, or -1."""
    return set(permutations([*range(theirs), *[-1] * ours], ours))


def shaken(arch, graphs, **settings):
    """A ranker whose weights are all far from their start, in double precision."""
    torch.manual_seed(0)
    ranker = TrainedRanker.build(arch, Encoding.of(graphs), **settings)
    ranker.network.adapt(ranker.network.encoding.apply(graphs))
    with torch.no_grad():
        for parameter in ranker.network.parameters():
            parameter += 0.15 * torch.randn_like(parameter)
    ranker.network.double()
    return ranker


def links_of(graph):
    """(source, target) → link type, of a `Linked` of one graph."""
    return dict(
        zip(
            zip(*map(np.ndarray.tolist, graph.ends()), strict=True),
            graph.link_type.tolist(),
            strict=True,
        )
    )


def assert_same_gradients(network, found, expected):
    parameters = list(network.parameters())
    ours, theirs = (
        torch.autograd.grad(score, parameters, allow_unused=True, materialize_grads=True)
        for score in (found, expected)
    )
    assert any(gradient.abs().sum() > 1e-4 for gradient in theirs)
    torch.testing.assert_close(ours, theirs, atol=1e-6, rtol=1e-5)
