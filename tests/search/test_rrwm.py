import networkx as nx
import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment

import graphseer as gs
from graphseer.graphs.build import EdgeList, from_edge_lists
from graphseer.search import rrwm
from graphseer.search.ranker import UNMATCHED, get_ranker


def random_graphs(sizes, directed):
    rng, graphs = np.random.default_rng(0), []
    for n in sizes:
        edges = list(nx.gnm_random_graph(n, 2 * n, n, directed).edges)
        features = rng.normal(0, 0.2, (n, 2)), rng.normal(0, 0.2, (len(edges), 1))
        graphs.append(EdgeList(n, edges, rng.random(n) < 0.2, None, *features, directed))
    return from_edge_lists(graphs)


def dense_rrwm(query, graph):
    """The assignment and its score, from the whole affinity matrix."""
    n, m = query.sizes[0], graph.sizes[0]
    ours, theirs = (
        np.hstack([np.eye(2)[g.node_labels[:, 0]], g.node_features]) for g in (query, graph)
    )
    affinity = np.zeros((n, m, n, m))
    for u, v, e in zip(*query.arcs(), query.edge_features, strict=True):
        for s, t, f in zip(*graph.arcs(), graph.edge_features, strict=True):
            apart = np.concatenate([ours[u] - theirs[s], e - f, ours[v] - theirs[t]])
            affinity[u, s, v, t] = np.exp(-(apart @ apart) / 0.15)
    x = np.ones((n, m))
    for _ in range(50):
        x = np.tensordot(affinity, x)
        x /= x.sum()
        y = np.exp(30 * x / x.max())
        for axis in [1, 0] * 10 if n <= m else [0, 1] * 10:
            y /= y.sum(axis=axis, keepdims=True)
        x = 0.2 * y + 0.8 * x
    rows, columns = linear_sum_assignment(x, maximize=True)
    hard, images = np.zeros((n, m)), np.full(n, UNMATCHED)
    hard[rows, columns], images[rows] = 1, columns
    return images, (hard * np.tensordot(affinity, hard)).sum() / len(query.neighbors)


@pytest.mark.parametrize("directed", [False, True])
def test_rrwm_matches_a_dense_version(directed, monkeypatch):
    monkeypatch.setattr(rrwm, "CELLS", 2000)  # several chunks
    graphs = random_graphs([6, 4, 6, 7, 9, 12], directed)
    scorer, rows = get_ranker("rrwm").bind(graphs), np.array([5, 1, 2, 4, 3])
    images, scores = zip(*(dense_rrwm(graphs[0], graphs[row]) for row in rows), strict=True)
    np.testing.assert_array_equal(scorer.matches(graphs[0], rows), images)
    np.testing.assert_allclose(scorer.scores(graphs[0], rows), scores, rtol=1e-5)


def test_rrwm_scores_graphs_without_edges():
    graphs = from_edge_lists(
        [EdgeList(1, [], ["a"]), EdgeList(2, [[0, 1]], ["b", "a"]), EdgeList(2, [], ["b", "b"])]
    )
    scorer, rows = get_ranker("rrwm").bind(graphs), np.arange(3)
    np.testing.assert_allclose(scorer.scores(graphs[0], rows), [1, 1, 0], atol=1e-5)
    assert scorer.matches(graphs[0], rows)[:2].tolist() == [[0], [1]]
    np.testing.assert_allclose(scorer.scores(graphs[1], rows), [0, 1, 0])
    assert scorer.scores(graphs[1], rows[:0]).shape == (0,)


def test_a_pair_beyond_memory_is_refused(monkeypatch):
    monkeypatch.setattr(rrwm, "available_memory", lambda: 1e8)
    graphs = gs.from_networkx([nx.path_graph(1000)])
    with pytest.raises(gs.InputError, match="RRWM would need"):
        get_ranker("rrwm").bind(graphs).scores(graphs, np.array([0]))
