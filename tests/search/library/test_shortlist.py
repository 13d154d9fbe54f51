import itertools

import numpy as np
import pytest

import graphseer as gs
from graphseer.formats.records import from_smiles
from graphseer.search.library import binding, shortlist
from graphseer.search.library.binding import InParts
from graphseer.search.ranker import Ranker, Scorer
from graphseer.search.recall import recall
from tests.molecules import ORDINARY
from tests.search.matching.tiny import shaken

_PARTS = ["C", "N(C)", "O", "C(=O)", "c1ccc(cc1)", "C(Cl)", "S", "C1CC(C1)"]
CHAINS = ["C" + "".join(parts) + "C" for parts in itertools.product(_PARTS, repeat=4)]


@pytest.fixture(scope="module")
def chains():
    return gs.Index.build(CHAINS)


class Sulfur(Ranker, Scorer):
    """Ignores the query, and prefers much sulfur and little chlorine."""

    is_shortlisted = True

    def bind(self, corpus):
        texts, self.scored = list(corpus.columns["smiles"]), 0
        self.values = np.array([3.0 * s.count("S") - s.count("Cl") - len(s) / 99 for s in texts])
        return self

    def scores(self, query, rows):
        self.scored += len(rows)
        return self.values[rows]


def test_the_shortlist_follows_a_ranker_that_ignores_the_query(chains, counts_as_large):
    ranker = Sulfur()
    hits = chains.search("Clc1ccccc1", ranker, effort=3)
    assert recall(hits.scores, np.sort(ranker.values)[:-11:-1]) >= 0.9
    assert hits.scores.tolist() == ranker.values[hits.rows].tolist()
    assert ranker.scored < len(chains) / 6


def test_small_corpora_and_exhaustive_searches_are_scored_in_full(chains, monkeypatch):
    small, exhaustive = Sulfur(), Sulfur()
    chains.search("C", small)
    monkeypatch.setattr(shortlist, "SMALL", 20)
    chains.search("C", exhaustive, exhaustive=True)
    assert small.scored == exhaustive.scored == len(chains)


def test_near_misses_follow_every_exact_hit(chains, counts_as_large):
    queries = ["CSc1ccc(cc1)C(Cl)N(C)C", "COC(=O)c1ccc(cc1)SCBr", "ClC(C)C1CC(C1)C(=O)NC"]
    recalls = []
    for query in queries:
        exact = chains.search(query, exact=True)
        k = len(exact) + 10
        hits, best = chains.search(query, k=k, effort=3), chains.search(query, k=k, exhaustive=True)
        assert hits.ids[: len(exact)] == exact.ids
        assert len(set(hits.ids)) == k
        recalls.append(recall(hits.scores[len(exact) :], best.scores[len(exact) :]))
    assert np.mean(recalls) >= 0.9


@pytest.mark.parametrize("arch", ["contains", "gxnet", "gmn"])
def test_scores_in_parts_are_those_of_the_whole(arch, monkeypatch):
    graphs, query = from_smiles(ORDINARY[:140]), from_smiles(["OCc1ccccc1"])
    ranker = gs.get_ranker(arch) if arch == "contains" else shaken(arch, graphs)
    rows = np.array([139, 3, *range(64, 100), 130, 1])
    parts, whole = InParts(ranker.part_binder(), graphs), ranker.bind(graphs)
    monkeypatch.setattr(binding, "SPARE_BYTES", np.inf)
    np.testing.assert_allclose(parts.scores(query, rows), whole.scores(query, rows), rtol=1e-5)
    assert not parts.parts
    monkeypatch.setattr(binding, "SPARE_BYTES", 0)
    np.testing.assert_array_equal(parts.matches(query, rows), whole.matches(query, rows))
    assert list(parts.parts) == [1]


@pytest.mark.parametrize(
    ("found", "expected"),
    [([5, 4, 3, 3], 1), ([5, 3, 3, 3], 0.75), ([3, 3, 3, 3], 0.5), ([5, 4, 2, 1], 0.5)],
)
def test_a_tie_counts_only_for_a_place_that_ties(found, expected):
    assert recall(np.array(found, float), np.array([5.0, 4, 3, 3])) == expected


def test_evaluate_reports_the_recall(graphseer, counts_as_large, tmp_path, monkeypatch):
    monkeypatch.setattr(shortlist, "MOST_ROUNDS", 1)
    queries = ["BrCc1ccc(CCN)s1", "OC(=O)C1CCOC1C#N"]
    (tmp_path / "q.smi").write_text("\n".join(queries))
    index = gs.Index.build(ORDINARY, tmp_path / "i")
    recalls = [
        recall(index.search(q, effort=0.1).scores, index.search(q, exhaustive=True).scores)
        for q in queries
    ]
    [row] = graphseer("evaluate", "--index", "i", "--queries", "q.smi", "--effort", 0.1).rows
    assert float(row["recall@10"]) == pytest.approx(np.mean(recalls))
    assert float(row["lowest_recall"]) == pytest.approx(min(recalls)) != 1
