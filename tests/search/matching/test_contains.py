from dataclasses import replace

import networkx as nx
import numpy as np
import pytest
from networkx.algorithms import isomorphism
from rdkit import Chem

import graphseer as gs
from graphseer.graphs.build import EdgeList, from_edge_lists, to_edge_lists
from graphseer.graphs.labels import align
from graphseer.search.library import searching
from graphseer.search.links import link
from graphseer.search.matching import exact
from graphseer.search.matching.surroundings import CAPS, surroundings
from tests.molecules import ORDINARY
from tests.properties.strategies import renumbered
from tests.search.matching.tiny import all_matches, random_graphs

MOLECULES = """C c1ccccc1 C1CCCCC1 C1CC1 CCC CC(=O)O CC(=O)[O-] C[N+](C)(C)C CN c1ccncc1
O=C(N)c1ccncc1 CNC(=O)c1ccncc1 C=CC=C C#N [13CH4] [13CH3]CO [2H]OC [CH3] C[CH2] [Na+].[Cl-] C.C Cl
N->[Pt] [NH3+][Pt] [Pt]->N C~C C$C [Fe+6] [Fe+7] [Fe] C[C@H](N)O C[C@@H](N)O c1ccc2ccccc2c1 [H][H]
[H]OC([H])C c1cc[nH+]cc1""".split()  # noqa: SIM905


def test_near_misses_ignore_the_spelling_of_both_molecules():
    def scores(seed):
        texts = [
            Chem.MolToRandomSmilesVect(Chem.MolFromSmiles(s), 1, seed)[0] for s in ORDINARY[:60]
        ]
        found = gs.Index.build(texts).search_all(texts[:6], k=60, beam_width=2)
        return [dict(zip(hits.ids, hits.scores, strict=True)) for hits in found]

    assert scores(1) == scores(2)


def test_near_misses_ignore_node_order_and_the_codes_of_labels():
    edges = [list(nx.random_labeled_tree(15, seed=seed).edges) for seed in range(30)]
    trees, rng = (
        [EdgeList(15, e, [*"abc"] * 5, [*"xy"] * 7) for e in edges],
        np.random.default_rng(0),
    )
    graphs, moved = from_edge_lists(trees), from_edge_lists(renumbered(t, rng) for t in trees)
    recoded = align(moved, replace(moved.schema, node_columns={"label": ["c", "a", "b"]}))
    first, second = (
        [hits.scores.tolist() for hits in gs.Index.build(g).search_all(g[:5], k=30, beam_width=2)]
        for g in (graphs, recoded)
    )
    assert first == second


def to_networkx(graphs):
    for one in to_edge_lists(graphs):
        graph = nx.DiGraph() if one.directed else nx.Graph()
        for node in range(one.num_nodes):
            graph.add_node(node, label=one.node_labels and one.node_labels["label"][node])
        for n, edge in enumerate(one.edges):
            graph.add_edge(*edge, label=one.edge_labels and one.edge_labels["label"][n])
        yield graph


def edit_cost(query, graph, match, induced):
    cost = sum(2 if u not in match else query.nodes[u] != graph.nodes[match[u]] for u in query)
    for u, v, data in query.edges(data=True):
        theirs = graph.get_edge_data(match.get(u), match.get(v))
        cost += 2 if theirs is None else data != theirs
    back = {theirs: ours for ours, theirs in match.items()}
    extra = sum(not query.has_edge(back[u], back[v]) for u, v in graph.subgraph(back).edges)
    return cost + 2 * extra * induced


@pytest.mark.parametrize("induced", [True, False])
@pytest.mark.parametrize(("directed", "labels"), [(False, 0), (False, 2), (True, 0), (True, 2)])
def test_exact_hits_are_those_of_networkx(directed, labels, induced):
    corpus = random_graphs([1, 3, 5, 6, 7, 8, 9] * 3, 1, directed, labels)
    queries = random_graphs([1, 2, 3, 3, 4, 4, 5] * 2, 2, directed, labels, density=0.3)
    matcher = isomorphism.DiGraphMatcher if directed else isomorphism.GraphMatcher
    graphs, outcomes = list(to_networkx(corpus)), set()
    results = gs.Index.build(corpus).search_all(queries, k=99, induced=induced, beam_width=1)

    for query, hits in zip(to_networkx(queries), results, strict=True):
        for hit in hits:
            graph = graphs[int(hit.id)]
            test = matcher(graph, query, dict.__eq__, dict.__eq__)
            expected = test.subgraph_is_isomorphic() if induced else test.subgraph_is_monomorphic()
            assert (hit.score == 1) == expected
            assert not expected or edit_cost(query, graph, hit.match, induced) == 0
            outcomes.add(expected)
    assert outcomes == {True, False}


@pytest.mark.parametrize("induced", [True, False])
@pytest.mark.parametrize("directed", [False, True])
def test_a_wide_beam_finds_the_cheapest_near_miss(directed, induced):
    corpus = random_graphs([1, 2, 4, 4, 5], 3, directed)
    queries = random_graphs([1, 3, 4, 4], 4, directed, labels=3)
    graphs = list(to_networkx(corpus))
    results = gs.Index.build(corpus).search_all(queries, induced=induced, beam_width=1000)

    for query, hits in zip(to_networkx(queries), results, strict=True):
        nothing = 2 * (len(query) + len(query.edges))
        for hit in hits:
            graph = graphs[int(hit.id)]
            least = min(
                edit_cost(query, graph, {u: v for u, v in enumerate(match) if v >= 0}, induced)
                for match in all_matches(len(query), len(graph))
            )
            assert hit.score == pytest.approx(1 - least / nothing)
            assert edit_cost(query, graph, hit.match, induced) == least


def test_exact_molecules_are_those_of_rdkit():
    index = gs.Index.build(MOLECULES)
    mols = list(map(Chem.MolFromSmiles, MOLECULES))
    for smiles, pattern in zip(MOLECULES, mols, strict=True):
        hits = index.search(smiles, k=99)
        expected = [row for row, mol in enumerate(mols) if mol.HasSubstructMatch(pattern)]
        assert hits.rows[hits.scores == 1].tolist() == expected, smiles
        for row, partners in zip(expected, hits.partners.tolist(), strict=False):
            assert tuple(partners) in mols[row].GetSubstructMatches(pattern, uniquify=False)


@pytest.mark.parametrize(("chain", "atoms"), [("Cl", 1), ("CC", 2), ("OC(=O)", 3)])
def test_a_smaller_molecule_loses_only_the_side_chain(chain, atoms):
    [hit] = gs.Index.build(["c1ccccc1"]).search(f"{chain}c1ccccc1")
    assert list(hit.match) == list(range(atoms, atoms + 6))
    assert hit.score == pytest.approx(6 / (6 + atoms))


@pytest.mark.parametrize("query", ["CCC", "[13CH3]CC"])
def test_induced_forbids_closing_a_ring(query):
    index = gs.Index.build(["[13CH2]1CC1", "[13CH3]CCC"])
    assert index.search(query).scores.tolist() == [1, 1]
    hits = index.search(query, induced=True)
    assert hits.ids == ["1", "0"]
    assert hits.scores[0] == 1 > hits.scores[1]


def test_stopping_early_gives_the_top_of_the_full_ranking(monkeypatch):
    monkeypatch.setattr(searching, "FIRST_BLOCK", 2)
    index = gs.Index.build(MOLECULES)
    for k in (1, 3, 20):
        assert index.search("CC", k=k).ids == index.search("CC", k=99).ids[:k]


def test_features_stand_in_for_absent_labels():
    def path(*features):
        return EdgeList(2, [(0, 1)], node_features=[[x, 1.0] for x in features])

    index = gs.Index.build(from_edge_lists([path(5, 9), path(1, 2.1), path(2, 1)]))
    hits = index.search(from_edge_lists([path(1, 2)]))
    assert hits.ids == ["2", "1", "0"]
    assert hits.scores[0] == 1 > hits.scores[1]
    assert hits.matches[0] == {0: 1, 1: 0}


def test_equal_leaves_are_not_tried_in_every_order(monkeypatch):
    monkeypatch.setattr(exact, "MOST_TRIALS", 10**6)
    star = [(0, leaf) for leaf in range(1, 13)]
    index = gs.Index.build(from_edge_lists([EdgeList(13, [*star, (11, 12)])]))
    assert index.search(from_edge_lists([EdgeList(13, star)])).scores[0] < 1


def test_an_endless_search_is_reported(monkeypatch):
    monkeypatch.setattr(exact, "MOST_TRIALS", 3)
    graphs = random_graphs([8], labels=0)
    with pytest.raises(gs.InputError, match="would take too long"):
        gs.Index.build(graphs).search(graphs)


def test_surroundings_match_networkx():
    graphs = random_graphs([12, 20], labels=0, density=0.15)
    graphs = gs.Graphs.concat([graphs, random_graphs([25], labels=0, density=0.6)])
    expected = []
    for graph in to_networkx(graphs):
        graph.remove_edges_from(list(nx.selfloop_edges(graph)))
        for node in graph:
            hops = np.array(list(nx.shortest_path_length(graph, node).values()))
            cycles = [
                1
                + nx.shortest_path_length(nx.restricted_view(graph, [], [(node, v)]), node).get(
                    v, 99
                )
                for v in graph[node]
            ]
            cycles = [length for length in cycles if length <= 8]
            within = [(hops <= radius).sum() - 1 for radius in (1, 2, 3)]
            expected.append([*within, 9 - min(cycles, default=9), len(cycles)])

    np.testing.assert_array_equal(surroundings(link(graphs)), np.minimum(expected, CAPS))


def test_a_corpus_without_edges_takes_queries_with_labelled_edges():
    index = gs.Index.build(from_edge_lists([EdgeList(2, [], ["b", "a"])]))
    [hit] = index.search(from_edge_lists([EdgeList(2, [(0, 1)], ["a", "b"], ["x"])]))
    assert hit.match == {0: 1, 1: 0}
    assert hit.score == pytest.approx(1 - 2 / 6)
