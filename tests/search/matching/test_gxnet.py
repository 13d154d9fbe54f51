"""Scores and gradients, against enumeration on a product graph that is written out."""

from collections import Counter
from itertools import pairwise, product

import numpy as np
import pytest
import torch
from scipy.sparse import csr_array
from scipy.sparse.csgraph import floyd_warshall
from scipy.stats import chisquare

import graphseer as gs
from graphseer import threads
from graphseer.graphs.build import EdgeList, from_edge_lists
from graphseer.search import links
from graphseer.search.encoding import Encoding
from graphseer.search.gxnet.sampled import LARGEST_SHIFT
from graphseer.search.gxnet.sprw import ShortestPathWalks
from graphseer.search.network import ARCHITECTURES
from graphseer.search.trained import TrainedRanker
from tests.search.matching.tiny import (
    all_matches,
    assert_same_gradients,
    links_of,
    random_graphs,
    shaken,
)

FIRST = np.array([0])
RANKERS = [
    ("gxnet", {}),
    ("gxnet-walks", {"walks": "uniform", "restart": 0.2}),
    ("gxnet-walks", {"walks": "trainable"}),
    ("sprw", {}),
]


def prepared(arch, graphs, **settings):
    network = shaken(arch, graphs, **settings).network
    linked = network.prepare(network.encoding.apply(graphs))
    return network, *(linked.take(np.array([row])) for row in range(len(graphs)))


@pytest.mark.parametrize("sizes", [(3, 4), (4, 3)])
@pytest.mark.parametrize(("directed", "features"), [(False, 0), (True, 0), (True, 2), (False, 40)])
def test_guided_score_is_that_of_the_best_match(sizes, directed, features):
    graphs = random_graphs(sizes, 5, directed, features=features)
    network, query, graph = prepared("gxnet", graphs, beam_width=1000)
    costs, ours, theirs = network.matcher.costs(query, graph), links_of(query), links_of(graph)

    def cost(match):
        terms = [
            costs.unmatched[kind] if v < 0 else costs.nodes[kind, graph.node_type[v]]
            for kind, v in zip(query.node_type, match, strict=True)
        ]
        terms += [costs.spare[kind] for v, kind in enumerate(graph.node_type) if v not in match]
        for a, b in product(range(len(match)), repeat=2):
            our_link, their_link = ours.get((a, b)), theirs.get((match[a], match[b]))
            if our_link is not None:
                lost = their_link is None
                terms.append(
                    (costs.missing[our_link] if lost else costs.links[our_link, their_link]) / 2
                )
            elif their_link is not None:
                terms.append(costs.extra[their_link] / 2)
        return sum(terms)

    expected = -min(map(cost, all_matches(*sizes)))
    [found] = network(query, graph, np.array([[0, 0]]))
    [searched] = network.for_search().scores(query, 0, graph, FIRST)
    [match] = network.for_search().matches(query, graph, FIRST).tolist()

    assert found.item() == pytest.approx(expected.item())
    assert searched.item() == pytest.approx(expected.item(), abs=1e-3)
    assert -cost(match).item() == pytest.approx(expected.item())
    assert_same_gradients(network, found, expected)


class Product:
    """The product graph in dictionaries, with the report's equations written out."""

    def __init__(self, network, query, graph):
        self.network, self.query, self.graph = network, query, graph
        self.nodes = list(product(range(query.sizes[0]), range(graph.sizes[0])))
        self.edges = {
            ((a, c), (b, d)): (ours, theirs)
            for (a, b), ours in links_of(query).items()
            for (c, d), theirs in links_of(graph).items()
        }
        self.node_bias, self.link_bias = (b.detach() for b in network.bias(query, graph))
        self.theta, _ = self.logits(network.theta)
        if isinstance(network, ShortestPathWalks):
            for edge, (ours, theirs) in self.edges.items():
                if (query.links.codes[ours, -1] == 0) != (graph.links.codes[theirs, -1] == 0):
                    self.theta[edge] = torch.tensor(-np.inf, dtype=float)

    def types(self, node):
        return self.query.node_type[node[0]], self.graph.node_type[node[1]]

    def logits(self, net):
        query, graph = self.query, self.graph
        z = net.nodes(query.nodes, graph.nodes, net.learned)
        r = net.links(query.links, graph.links, net.learned)
        z, r = z.unflatten(0, (len(query.nodes), -1)), r.unflatten(0, (len(query.links), -1))
        first = torch.cat([net.source.weight, net.link.weight, net.target.weight], 1)
        logits = {}
        for (source, target), kinds in self.edges.items():
            triple = torch.cat([z[self.types(source)], r[kinds], z[self.types(target)]])
            logits[source, target] = net.w(
                net.second((first @ triple + net.link.bias).relu()).relu()
            )[0]
        return logits, {node: z[self.types(node)] for node in self.nodes}

    def q(self, walk):
        inside = [s for (a, b), s in self.theta.items() if a in walk and b in walk]
        return torch.stack(inside).sigmoid().mean() if inside else torch.zeros((), dtype=float)

    def transitions(self, use_phi=False):
        """Node (None for a start) → next node → log-probability."""
        logits = {None: {node: self.node_bias[self.types(node)] for node in self.nodes}}
        for (source, target), kinds in self.edges.items():
            logits.setdefault(source, {})[target] = logits[None][target] + self.link_bias[kinds]
        if self.network.walking.mode == 0:
            logits = {a: {b: 0 * value for b, value in row.items()} for a, row in logits.items()}
        if use_phi:
            shifts, z = self.logits(self.network.phi)
            shifts |= {(None, node): self.network.phi_start(z[node])[0] for node in self.nodes}
            for (a, b), shift in shifts.items():
                logits[a][b] = logits[a][b] + LARGEST_SHIFT * (shift / LARGEST_SHIFT).tanh()
        table = {
            a: dict(zip(row, torch.stack(list(row.values())).log_softmax(0), strict=True))
            for a, row in logits.items()
        }
        return {node: table.get(node, table[None]) for node in [None, *self.nodes]}

    def walks(self):
        [(_, drawn)] = self.network.draw(self.query, self.graph, FIRST)
        size, count = self.graph.sizes[0], self.network.walking.per_length
        return [
            tuple(divmod(int(cell), size) for cell in row[: 2 + number // count])
            for number, row in enumerate(drawn.visits)
        ]


@pytest.mark.parametrize(
    ("arch", "directed", "settings"),
    [
        ("gxnet-walks", False, {"walks": "uniform", "aggregate": "average", "restart": 0.3}),
        ("gxnet-walks", True, {"walks": "biased", "aggregate": "softmax"}),
        ("gxnet-walks", True, {"walks": "trainable"}),
        (
            "gxnet-walks",
            False,
            {"walks": "trainable", "aggregate": "average", "self_normalize": False},
        ),
        ("sprw", True, {"walks": "trainable", "cap": 2}),
    ],
)
def test_sampled_score_follows_the_equations(arch, directed, settings):
    graphs = random_graphs([4, 5], 7, directed, features=2 * directed, density=0.35)
    sizes = {
        "n_walks": 5,
        "max_length": 4,
        "decay": 0.8,
        "alpha": 3.0,
        "sharpness": 1.0,
        "triple_width": 10,
    }
    network, query, graph = prepared(arch, graphs, **sizes, **settings)
    written = Product(network, query, graph)
    walks = written.walks()
    q = torch.stack([written.q(walk) for walk in walks]).view(4, 5)
    weights = torch.ones_like(q)
    if settings["walks"] == "trainable":
        b, phi = written.transitions(), written.transitions(use_phi=True)
        logs = [sum(phi[u][v] - b[u][v] for u, v in pairwise([None, *walk])) for walk in walks]
        weights = torch.stack(logs).view(4, 5).exp()
        if network.self_normalize:
            weights = weights / weights.mean(1, keepdim=True)
    by_length = {
        "max": (weights * (3 * q).exp()).sum(1).log() / 3,
        "average": (weights * q).mean(1),
        "softmax": (q * q.softmax(1)).sum(1),
    }[network.aggregate]
    expected = sum(0.8 ** (k + 1) * y for k, y in enumerate(by_length)) / 4

    [found] = network(query, graph, np.array([[0, 0]]))

    with torch.no_grad():
        [searched] = network(query, graph, np.array([[0, 0]]))

    assert [found.item(), searched.item()] == pytest.approx([expected.item()] * 2, rel=1e-6)
    assert_same_gradients(network, found, expected)


@pytest.mark.parametrize("restart", [0.0, 0.3])
@pytest.mark.parametrize("walks", ["uniform", "biased"])
def test_walks_have_the_enumerated_probabilities(walks, restart):
    graphs = from_edge_lists(
        [
            EdgeList(2, [(0, 1)], ["a", "b"], ["x"]),
            EdgeList(4, [(0, 1), (1, 2)], ["a", "b", "b", "a"], ["x", "y"]),
        ]
    )
    settings = {
        "walks": walks,
        "restart": restart,
        "n_walks": 100,
        "max_length": 2,
        "sharpness": 0.7,
    }
    written = Product(*prepared("gxnet-walks", graphs, **settings))
    written.network.train()  # fresh walks at each call
    counts = Counter(walk for _ in range(200) for walk in written.walks()[100:])
    table = {
        a: {b: p.exp().item() for b, p in row.items()} for a, row in written.transitions().items()
    }
    exact = {
        (a, b, c): table[None][a]
        * table[a].get(b, 0)
        * ((1 - restart) * table[b].get(c, 0) + restart * table[None][c])
        for a, b, c in product(written.nodes, repeat=3)
    }
    possible = [walk for walk, chance in exact.items() if chance]

    assert set(counts) <= set(possible)
    assert (
        chisquare([counts[w] for w in possible], [20_000 * exact[w] for w in possible]).pvalue
        > 1e-3
    )


def test_importance_weights_recover_the_mean_under_phi():
    graphs = random_graphs([3, 4], 7, density=0.6)
    settings = {"aggregate": "average", "self_normalize": False, "sharpness": 0.5}
    network, query, graph = prepared(
        "gxnet-walks", graphs, walks="trainable", n_walks=100, max_length=1, **settings
    )
    with torch.no_grad():
        network.phi_start.weight *= 3
        written = Product(network, query, graph)
        means = [
            sum(
                (p + t).exp() * written.q((a, b))
                for a, p in table[None].items()
                for b, t in table[a].items()
            )
            for table in (written.transitions(), written.transitions(use_phi=True))
        ]
        network.train()
        scores = torch.cat([network(query, graph, np.array([[0, 0]])) for _ in range(200)])

    error = 4 * scores.std() / len(scores) ** 0.5
    assert abs(scores.mean() - means[1]) < error


@pytest.mark.parametrize("disconnected", [False, True])
def test_sprw_in_the_limit_is_the_shortest_path_kernel(disconnected):
    graphs = from_edge_lists(
        [
            EdgeList(5, [(0, 1), (1, 2), (2, 3)], list("abaab")),
            EdgeList(7, [(0, 1), (1, 2), (2, 3), (3, 4), (1, 3), (5, 6)], list("ababaab")),
        ]
    )
    limit = {"cap": 100, "temperature": 1e-6, "sharpness": 1000.0, "disconnected": disconnected}
    written = Product(*prepared("sprw", graphs, **limit))
    mass = sum(
        (
            written.node_bias[written.types(a)]
            + written.link_bias[kinds]
            + written.node_bias[written.types(b)]
        ).exp()
        for (a, b), kinds in written.edges.items()
    )

    def counts(graph):
        n, labels = graph.sizes[0], graph.node_labels[:, 0]
        hops = floyd_warshall(csr_array((np.ones(len(graph.neighbors)), graph.arcs()), (n, n)))
        pairs = np.argwhere((hops > 0) & (np.isfinite(hops) | disconnected))
        return Counter((labels[u], labels[v], hops[u, v]) for u, v in pairs)

    ours, theirs = counts(graphs[0]), counts(graphs[1])
    assert mass.item() == sum(ours[key] * theirs[key] for key in ours) > 0
    if not disconnected:
        kernel = gs.Index.build(graphs[1]).search(graphs[0], "shortest-path", normalize=False)
        assert mass.item() == pytest.approx(kernel.scores[0])


@pytest.mark.parametrize("features", [0, 3])
@pytest.mark.parametrize(("arch", "settings"), RANKERS)
def test_a_score_depends_on_its_pair_alone(arch, settings, features, monkeypatch):
    corpus = random_graphs([1, 1, 2, 9, 5, 3, 7] * 20, 8, features=features)
    ranker, query = shaken(arch, corpus, **settings), corpus[4]
    rows, order = np.arange(len(corpus)), np.random.default_rng(0).permutation(len(corpus))
    with threads.limit(1):
        together = ranker.bind(corpus).scores(query, rows)
    alone = [ranker.bind(corpus[row]).scores(query, FIRST)[0] for row in range(7)]
    monkeypatch.setattr(links, "CHUNK_CELLS", 100)
    monkeypatch.setattr("numba.get_num_threads", lambda: 3)
    shuffled = ranker.bind(corpus[order]).scores(query, rows)

    assert np.isfinite(together).all() and len(set(together)) > 50
    assert alone == together[:7].tolist()
    assert shuffled.tolist() == together[order].tolist()


@pytest.mark.parametrize(("arch", "settings"), RANKERS)
def test_odd_graphs_get_finite_scores_and_one_to_one_matches(arch, settings):
    ranker = shaken(arch, random_graphs([5, 6]), **settings)
    odd = from_edge_lists(
        [
            EdgeList(1, [], ["new"]),
            EdgeList(3, [], [0, 1, "new"]),
            EdgeList(2, [(0, 0), (0, 1), (1, 0), (0, 1)], [0, 0], [1, 7, 7, 7]),
            EdgeList(8, [(0, 1), (5, 6)], [1] * 8, [0, 0]),
        ]
    )
    for corpus in (odd, from_edge_lists([EdgeList(2, [], [0, 1])])):
        for hits in gs.Index.build(corpus).search_all(odd, ranker):
            assert np.isfinite(hits.scores).all()
            for match, size in zip(hits.matches, hits.graphs.sizes, strict=True):
                assert len(set(match.values()) & set(range(size))) == len(match)


def test_sprw_finds_nothing_of_a_connected_query_in_an_edgeless_graph():
    corpus = from_edge_lists([EdgeList(10), EdgeList(3, [(0, 1), (1, 2)])])
    hits = gs.Index.build(corpus).search(corpus[1], shaken("sprw", corpus[1], aggregate="average"))
    assert hits.ids == ["1", "0"]
    assert hits.scores[1] == 0


def test_unseen_labels_still_count_as_equal_or_not():
    graphs = random_graphs([5, 6])
    ranker = TrainedRanker.build("gxnet", Encoding.of(graphs))
    corpus = from_edge_lists(
        [EdgeList(2, [(0, 1)], list(pair), [0]) for pair in ("xy", "yz", "xz")]
    )
    hits = gs.Index.build(corpus).search(
        from_edge_lists([EdgeList(2, [(0, 1)], list("zy"), [0])]), ranker
    )
    assert hits.ids[0] == "1" and hits.scores[0] > hits.scores[1]


@pytest.mark.parametrize("arch", ["contains", "gxnet", "gxnet-walks", "sprw"])
def test_a_huge_pair_is_refused(arch):
    chain = [(node, node + 1) for node in range(19_999)]
    huge = from_edge_lists([EdgeList(20_000, chain, id="huge")])
    query = from_edge_lists([EdgeList(1_500, [*chain[:1_499], (0, 2)])])
    ranker = shaken(arch, query) if arch in ARCHITECTURES else arch
    with pytest.raises(gs.InputError, match=r"'huge'.*too large"):
        gs.Index.build(huge).search(query, ranker)


def test_a_rare_word_counts_for_more_than_a_common_one():
    words = [["common", f"word{n}"] for n in range(70)]
    corpus = from_edge_lists(EdgeList(2, [], pair) for pair in [*words, ["rare", "word0"]])
    ranker = TrainedRanker.build("gxnet", Encoding.of(corpus))
    query = from_edge_lists([EdgeList(2, [], ["common", "rare"])])

    hits = gs.Index.build(corpus).search(query, ranker)
    backwards = gs.Index.build(corpus[::-1]).search(query, ranker)

    assert hits.ids[0] == backwards.ids[0] == "70"
    assert hits.scores[0] > hits.scores[1] + 1
    assert hits.scores.tolist() == backwards.scores.tolist()
