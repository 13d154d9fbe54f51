import subprocess
import sys
from collections import Counter
from itertools import combinations, permutations

import networkx as nx
import numpy as np
import pytest
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

import graphseer as gs
from graphseer.graphs.build import EdgeList, from_edge_lists
from graphseer.graphs.labels import align
from graphseer.search.kernels import pyramid, spectra, transformers

KERNELS = [
    gs.ShortestPathKernel,
    gs.WeisfeilerLehmanKernel,
    gs.RandomWalkKernel,
    gs.GraphletKernel,
    gs.PyramidMatchKernel,
]


def random_graphs(count=8, directed=False, labels="abc", seed=0, density=0.3):
    rng = np.random.default_rng(seed)
    graphs = [
        nx.gnp_random_graph(int(rng.integers(4, 9)), density, seed + n, directed)
        for n in range(count)
    ]
    graphs[0].add_edge(1, 1)
    graphs += [nx.empty_graph(n, type(graphs[0])) for n in (1, 3)]
    for graph in graphs:
        nx.set_node_attributes(graph, {u: str(rng.choice(list(labels))) for u in graph}, "label")
    return graphs


def dots(counters):
    return np.array([[sum(a[key] * b[key] for key in a) for b in counters] for a in counters])


@pytest.mark.parametrize("directed", [False, True])
def test_shortest_path_counts_labelled_distances(directed):
    graphs = random_graphs(40, directed)  # enough for the dense product to take part
    counters = [
        Counter(
            (g.nodes[u]["label"], g.nodes[v]["label"], hops)
            for u, reached in nx.all_pairs_shortest_path_length(g)
            for v, hops in reached.items()
            if u != v
        )
        for g in graphs
    ]
    matrix = gs.ShortestPathKernel(normalize=False).fit_transform(graphs)
    np.testing.assert_array_equal(matrix, dots(counters))


@pytest.mark.parametrize("directed", [False, True])
def test_weisfeiler_lehman_counts_subtrees(directed):
    def tree(g, u, depth):
        if not depth:
            return g.nodes[u]["label"]
        return tree(g, u, depth - 1), tuple(sorted(tree(g, v, depth - 1) for v in g[u]))

    graphs = random_graphs(directed=directed, labels="ab")
    counters = [Counter(tree(g, u, depth) for u in g for depth in range(3)) for g in graphs]
    matrix = gs.WeisfeilerLehmanKernel(rounds=2, normalize=False).fit_transform(graphs)
    np.testing.assert_array_equal(matrix, dots(counters))


def test_weisfeiler_lehman_sees_edge_labels_on_request():
    smiles = ["CC", "C=C"]
    assert gs.WeisfeilerLehmanKernel().fit_transform(smiles)[0, 1] == pytest.approx(1)
    matrix = gs.WeisfeilerLehmanKernel(edge_labels=True).fit_transform(smiles)
    assert matrix[0, 1] == pytest.approx(1 / 6)


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("labels", [False, True])
@pytest.mark.parametrize("count_unmatched", [False, True])
def test_random_walk_inverts_the_product_graph(directed, labels, count_unmatched):
    graphs = random_graphs(directed=directed, labels="ab", density=0.6)

    def weighted(g):
        adjacency = nx.to_numpy_array(g)
        return adjacency * min(0.1**0.5, 0.9**0.5 / max(np.linalg.norm(adjacency, 2), 1e-9))

    def value(g, h):
        same = np.array(
            [not labels or g.nodes[u]["label"] == h.nodes[v]["label"] for u in g for v in h]
        )
        product = np.kron(weighted(g), weighted(h)) * np.outer(same, same)
        total = np.linalg.inv(np.eye(len(same)) - product).sum()
        return total - (not count_unmatched) * (~same).sum()

    kernel = gs.RandomWalkKernel(normalize=False, labels=labels, count_unmatched=count_unmatched)
    expected = [[value(g, h) for h in graphs] for g in graphs]
    np.testing.assert_allclose(kernel.fit_transform(graphs), expected, rtol=1e-7)


@pytest.mark.parametrize("directed", [False, True])
def test_graphlets_match_brute_force(directed):
    def counter(g):
        g = g.to_undirected()
        return Counter(
            min(
                (
                    tuple(g.nodes[u]["label"] for u in order),
                    tuple(g.has_edge(u, v) for u, v in combinations(order, 2)),
                )
                for order in permutations(nodes)
            )
            for size in (3, 4, 5)
            for nodes in combinations(g, size)
            if nx.is_connected(g.subgraph(nodes))
        )

    graphs = random_graphs(6, directed, "ab", density=0.45)
    counters = list(map(counter, graphs))
    counts = gs.GraphletKernel(normalize=False, frequencies=False).fit_transform(graphs)
    np.testing.assert_array_equal(counts, dots(counters))
    totals = np.maximum([c.total() for c in counters], 1)
    shares = gs.GraphletKernel(normalize=False).fit_transform(graphs)
    np.testing.assert_allclose(shares, counts / np.outer(totals, totals))


def test_graphlets_of_a_hub_are_refused():
    with pytest.raises(gs.InputError, match="too many to count"):
        gs.GraphletKernel().fit([nx.star_graph(2000)])


def distinct_spectrum_graphs():
    def distinct(g):
        return np.diff(np.sort(np.abs(np.linalg.eigvalsh(nx.to_numpy_array(g))))).min() > 1e-3

    graphs = [g for g in random_graphs(40, labels="ab", density=0.5)[:-2] if distinct(g)]
    assert len(graphs) > 5
    return graphs


def test_pyramid_match_follows_its_definition():
    def intersections(g):
        values, vectors = np.linalg.eigh(nx.to_numpy_array(g))
        chosen = sorted(np.argsort(-np.abs(values))[:6], reverse=True)
        return [
            Counter(
                (g.nodes[u]["label"], axis, min(int((abs(x) + 1e-9) * 2**level), 2**level - 1))
                for u in g
                for axis, x in enumerate(vectors[u, chosen])
            )
            for level in range(4)
        ]

    def value(a, b):
        common = [(x & y).total() for x, y in zip(a, b, strict=True)]
        return common[3] + sum((common[n] - common[n + 1]) / 2 ** (3 - n) for n in range(3))

    graphs = distinct_spectrum_graphs()
    levels = list(map(intersections, graphs))
    matrix = gs.PyramidMatchKernel(normalize=False).fit_transform(graphs)
    np.testing.assert_allclose(matrix, [[value(a, b) for b in levels] for a in levels])


@pytest.mark.parametrize("kernel", [gs.PyramidMatchKernel, gs.RandomWalkKernel])
def test_sparse_solvers_agree_with_dense_ones(kernel, monkeypatch):
    graphs = [nx.gnm_random_graph(70, 200, seed) for seed in range(3)]
    dense = kernel().fit_transform(graphs)
    monkeypatch.setattr(spectra, "DENSE_NODES", 10)
    monkeypatch.setattr(pyramid, "DENSE_NODES", 10)
    np.testing.assert_allclose(kernel().fit_transform(graphs), dense, rtol=1e-5)


@pytest.mark.parametrize("kernel", KERNELS)
def test_node_order_does_not_matter(kernel):
    graphs = [*random_graphs(), nx.cycle_graph(8), nx.star_graph(5)]
    shuffled = []
    for g in graphs:
        nx.set_node_attributes(g, {u: g.nodes[u].get("label", "a") for u in g}, "label")
        shuffled.append(nx.Graph())
        order = np.random.default_rng(0).permutation(len(g)).tolist()
        shuffled[-1].add_nodes_from((u, g.nodes[u]) for u in order)
        shuffled[-1].add_edges_from(g.edges)
    fitted = kernel().fit(graphs)
    np.testing.assert_allclose(fitted.transform(shuffled), fitted.transform(graphs), atol=1e-7)


@pytest.mark.parametrize("normalize", [False, True])
@pytest.mark.parametrize("kernel", KERNELS)
def test_unseen_labels_score_as_if_fitted_together(kernel, normalize):
    seen, unseen = random_graphs(labels="bd"), random_graphs(labels="abc", seed=5)
    together = kernel(normalize=normalize).fit_transform(seen + unseen)
    fitted = clone(kernel(normalize=normalize)).fit(seen)
    expected = together[len(seen) :, : len(seen)]
    assert np.isfinite(together).all() and np.linalg.eigvalsh(together).min() > -1e-6
    np.testing.assert_allclose(fitted.transform(unseen), expected, rtol=1e-7)

    corpus = gs.from_networkx(seen)
    queries, rows = align(gs.from_networkx(unseen), corpus.schema), np.array([3, 9, 0])
    scores = [fitted.bind(corpus).scores(queries[n], rows) for n in range(len(queries))]
    np.testing.assert_allclose(scores, expected[:, rows], rtol=1e-7)


@pytest.mark.parametrize("kernel", KERNELS)
def test_float_features_count(kernel):
    features = np.random.default_rng(0).normal(size=(6, 3))
    edges = list(nx.path_graph(6).edges)
    variants = [features, features + 0.02, features + 3]
    matrix = kernel().fit_transform(
        from_edge_lists(EdgeList(6, edges, node_features=f) for f in variants)
    )
    assert matrix[0, 1] > matrix[0, 2] + 0.05

    labelled = from_edge_lists(EdgeList(6, edges, [0] * 6, node_features=f) for f in variants)
    with pytest.warns(UserWarning, match="3 float features"):
        np.testing.assert_allclose(kernel().fit_transform(labelled), 1)
    np.testing.assert_allclose(kernel(features="hash").fit_transform(labelled), matrix)


def test_large_graphs_outgrow_the_counting_tables():
    path = nx.path_graph(150)
    nx.set_node_attributes(path, {u: u for u in path}, "label")
    assert gs.ShortestPathKernel(normalize=False).fit_transform([path]) == 150 * 149


def test_kernels_feed_a_support_vector_machine():
    graphs = gs.from_networkx(
        [make(n) for n in range(5, 17) for make in (nx.cycle_graph, nx.wheel_graph)]
    )
    pipeline = make_pipeline(gs.WeisfeilerLehmanKernel(), SVC(kernel="precomputed"))
    search = GridSearchCV(pipeline, {"weisfeilerlehmankernel__rounds": [0, 2]}, cv=3)
    search.fit(graphs, [0, 1] * 12)
    assert search.best_params_ == {"weisfeilerlehmankernel__rounds": 2}
    assert search.best_score_ == 1


def test_a_matrix_beyond_memory_is_refused(monkeypatch):
    monkeypatch.setattr(transformers, "available_memory", lambda: 8e9)
    graphs = gs.from_networkx([nx.path_graph(2)])[np.zeros(100_000, int)]
    with pytest.raises(gs.InputError, match=r"100,000 x 100,000 graphs needs 80\.0 GB.*-k 10"):
        gs.ShortestPathKernel().fit_transform(graphs)


def test_kernel_rankers_import_neither_torch_nor_scikit_learn():
    code = (
        "import sys; from graphseer.search.ranker import get_ranker;"
        "[get_ranker(n) for n in 'shortest-path wl random-walk graphlet pyramid'.split()];"
        "sys.exit(not {'torch', 'sklearn'}.isdisjoint(sys.modules))"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize(
    "kernel",
    [
        gs.ShortestPathKernel(labels="no"),
        gs.ShortestPathKernel(features="use"),
        gs.WeisfeilerLehmanKernel(rounds=-1),
        gs.RandomWalkKernel(decay=0),
        gs.GraphletKernel(sizes=[3, 6]),
        gs.PyramidMatchKernel(level_weights="abcd"),
    ],
)
def test_bad_settings_are_refused(kernel):
    with pytest.raises(gs.InputError):
        kernel.fit(["CCO"])
