import json
import shutil
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.numpy import load_file, save_file

import graphseer as gs
from graphseer.formats.trec import write_qrels
from graphseer.graphs.build import EdgeList, from_edge_lists
from graphseer.search.judged import Judged
from graphseer.search.trained import TrainedRanker
from graphseer.search.training import fit_ranker, try_word_vectors
from graphseer.text import trees
from graphseer.training.optimizers import Recipe
from tests.search.matching.test_search_commands import run

BRIEF = Recipe(steps=40, learning_rate=0.02, validations=1)
FEW_WALKS = {"n_walks": 4, "max_length": 3}
STORED = Path(__file__).with_name("stored")


def swapped_labels(count=24):
    """Paths, where a query's a is a relevant graph's b and the reverse: equality misleads."""
    rng = np.random.default_rng(0)
    words = sorted({"".join(rng.choice(list("abc"), 4)) for _ in range(2 * count)})[:count]
    swap = str.maketrans("ab", "ba")

    def paths(texts):
        edges = [(0, 1), (1, 2), (2, 3)]
        return from_edge_lists([EdgeList(4, edges, list(text), id=text) for text in texts])

    texts = sorted({*words, *(word.translate(swap) for word in words)})
    qrels = {w: {t: 1 for t in texts if w.translate(swap) in (t, t[::-1])} for w in words}
    return paths(texts), paths(words), qrels


@pytest.fixture(scope="module")
def judged():
    return Judged.of(*swapped_labels())


@pytest.fixture
def files(tmp_path):
    corpus, queries, qrels = swapped_labels()
    gs.write_jsonl(corpus, tmp_path / "corpus.jsonl")
    gs.write_jsonl(queries, tmp_path / "queries.jsonl")
    write_qrels(tmp_path / "qrels", qrels)
    run("index", "-i", tmp_path / "corpus.jsonl", "-o", tmp_path / "index")
    return (
        *("train-ranker", "--corpus", tmp_path / "corpus.jsonl", "--qrels", tmp_path / "qrels"),
        *("--queries", tmp_path / "queries.jsonl", "-o", tmp_path / "ranker"),
    )


@pytest.mark.parametrize(
    ("arch", "settings"),
    [("gxnet", {}), ("gxnet", {"walks": "uniform"}), ("sprw", {"sharpness": 0.1})],
)
def test_training_beats_label_equality_on_new_queries(judged, arch, settings, tmp_path):
    train, test = judged.split()
    ranker = fit_ranker(train, train.take([0]), arch, recipe=replace(BRIEF, steps=80), **settings)
    ranker.save(tmp_path / "ranker")

    precisions = test.average_precisions(ranker)

    assert precisions.mean() > test.average_precisions("contains").mean() + 0.3
    assert test.average_precisions(tmp_path / "ranker").tolist() == precisions.tolist()


@pytest.mark.parametrize(
    ("schedule", "turns"),
    [("joint", ["θφ"] * 3), ("alternating", ["θ", "φ", "θ"]), ("phi-first", ["φ", "φ", "θ"])],
)
def test_schedules_choose_what_learns(judged, schedule, turns):
    settings = {"walks": "trainable", "schedule": schedule, **FEW_WALKS}
    network = fit_ranker(
        judged, judged.take([0]), recipe=replace(BRIEF, steps=6), **settings
    ).network
    graphs = network.prepare(network.encoding.apply(judged.corpus))
    for progress, expected in zip((0.01, 0.06, 0.51), turns, strict=True):
        network.zero_grad()
        network.begin_step(progress)
        network(graphs, graphs, np.array([[3, 5]])).backward()
        parts = {"θ": network.theta, "φ": network.phi}
        assert (
            "".join(name for name, part in parts.items() if part.w.weight.grad is not None)
            == expected
        )


def test_a_seed_fixes_the_weights(judged):
    first, again, other = (
        fit_ranker(*judged.split(), seed=seed, recipe=replace(BRIEF, steps=3)).network.state_dict()
        for seed in (1, 1, 2)
    )
    assert all(torch.equal(first[name], again[name]) for name in first)
    assert not all(torch.equal(first[name], other[name]) for name in first)


def test_a_passed_deadline_still_gives_a_ranker(judged):
    ranker = fit_ranker(*judged.split(), deadline=time.monotonic() - 1)
    assert 0 < ranker.valid_map <= 1


def test_listed_zeros_narrow_the_candidates():
    corpus, queries, _ = swapped_labels()
    (a, b, c, *_), (p, q, r, *_) = corpus.ids, queries.ids
    judged = Judged.of(corpus, queries, {q: {c: 2, a: 0}, p: {b: 1}, r: {a: 0}})
    rng = np.random.default_rng(0)

    assert list(judged.queries.ids) == [p, q]
    assert [rows.tolist() for rows in judged.relevant] == [[1], [2]]
    assert sorted(judged.irrelevant(0, 999, rng)) == [0, *range(2, len(corpus))]
    assert judged.irrelevant(1, 999, rng).tolist() == [0]


def test_irrelevant_candidates_are_drawn_from_all_the_gaps():
    corpus, queries, _ = swapped_labels()
    grades = {corpus.ids[row]: int(row in (1, 2, 6, 11)) for row in (1, 2, 3, 5, 6, 9, 11)}
    judged, rng = Judged.of(corpus, queries, {queries.ids[0]: grades}), np.random.default_rng(0)
    drawn = {frozenset(judged.irrelevant(0, 2, rng).tolist()) for _ in range(50)}
    assert drawn == set(map(frozenset, [(3, 5), (3, 9), (5, 9)]))


def test_judgements_of_unreadable_molecules_are_left_out_with_them(tmp_path):
    (tmp_path / "all.csv").write_text("id,smiles\na,CCO\nb,CCN\nc,C1CC\n")
    write_qrels(tmp_path / "qrels", {"a": {"a": 1, "c": 1}, "b": {"b": 1, "c": 0}, "c": {"a": 1}})
    told = []

    judged = Judged.read(*[tmp_path / "all.csv"] * 2, tmp_path / "qrels", skip=told.append)

    assert list(judged.queries.ids) == ["a"]
    assert judged.relevant[0].tolist() == [0]
    assert "all.csv, line 4" in told[0]


def test_an_untrained_winner_is_saved_like_any_ranker(tmp_path):
    smiles = ["CCO", "CCN", "CCS", "CCF"]
    qrels = {str(row): {str(row): 1} for row in range(4)}
    gs.train_ranker(smiles, ["O", "N", "S", "F"], qrels).save(tmp_path / "ranker")
    assert gs.Index.build(smiles).search("S", tmp_path / "ranker")[0] == ("2", 1, {0: 2})


def test_train_then_search_from_the_command_line(files, tmp_path):
    run(
        *files,
        "--walks",
        "biased",
        "--set",
        "n_walks=3",
        "--set",
        "max_length=2",
        "--time-limit",
        1,
    )
    search = "search", "--index", tmp_path / "index", "--ranker", tmp_path / "ranker"
    rows = run(*search, "--queries", tmp_path / "queries.jsonl", "-k", 2)

    ranker = gs.load_ranker(tmp_path / "ranker")
    hits = gs.Index.load(tmp_path / "index").search(gs.read(tmp_path / "queries.jsonl")[0], ranker)
    assert (ranker.settings["walks"], ranker.settings["n_walks"]) == ("biased", 3)
    assert [float(row["score"]) for row in rows[:2]] == hits.scores[:2].tolist()
    assert len(rows) == 48 and all(row["match"] for row in rows)


def test_an_unknown_id_is_named_with_its_line(files, tmp_path):
    lines = (tmp_path / "qrels").read_text().splitlines()
    (tmp_path / "qrels").write_text("\n".join([*lines[:2], f"{lines[0].split()[0]} 0 zzz 1"]))
    assert "qrels, line 3: no graph of the corpus has the id 'zzz'" in run(*files, fails=True)


def test_features_that_do_not_fit_are_named_with_their_line(files, judged, tmp_path):
    fit_ranker(*judged.split(), recipe=replace(BRIEF, steps=1)).save(tmp_path / "ranker")
    odd = tmp_path / "odd.jsonl"
    graph = {"num_nodes": 1, "edges": [], "node_labels": ["a"], "node_features": [[1, 2]]}
    odd.write_text("\n" + json.dumps(graph))
    run("index", "-i", odd, "-o", tmp_path / "odd")
    search = "search", "--ranker", tmp_path / "ranker", "--queries", odd, "--index"

    assert "odd.jsonl, line 2: each node has 2 float" in run(
        *search, tmp_path / "index", fails=True
    )
    assert "0 features per node, but odd.jsonl, line 2 has 2" in run(
        *search, tmp_path / "odd", fails=True
    )


def test_a_ranker_adds_the_word_vectors_it_was_trained_with(monkeypatch):
    def add_word_vectors(graphs, model="letters"):
        words = "\t".join(graphs.columns[trees.WORDS]).split("\t")
        features = np.array([[ord(word[0]), len(word)] for word in words], np.float32)
        schema = replace(graphs.schema, settings={"vectors": model})
        return replace(graphs, schema=schema, node_features=features)

    monkeypatch.setattr("graphseer.text.vectors.add_word_vectors", add_word_vectors)
    plain = trees.from_sentences(
        trees.Sentence(
            [trees.Word(a, a, "X", 2, "dep"), trees.Word(b, b, "X", 0, "root")], None, {}
        )
        for a, b in [("cats", "purr"), ("dogs", "bark"), ("owls", "hoot")]
    )
    judged = Judged.of(plain, plain, {name: {name: 1} for name in plain.ids})
    assert try_word_vectors(judged, time.monotonic() + 5, print) is judged
    judged = try_word_vectors(judged, None, print)
    ranker = fit_ranker(*judged.split(), recipe=replace(BRIEF, steps=3))

    results = [
        gs.Index.build(corpus).search(queries[1], ranker).scores.tolist()
        for corpus in (plain, judged.corpus)
        for queries in (plain, judged.queries)
    ]

    assert ranker.network.encoding.nodes.feature_width == 2
    assert results[1:] == results[:-1]


def test_a_damaged_ranker_is_reported(judged, tmp_path):
    fit_ranker(*judged.split(), recipe=replace(BRIEF, steps=1)).save(tmp_path / "ranker")
    (tmp_path / "ranker/weights.safetensors").write_bytes(b"\0" * 20)
    with pytest.raises(gs.InputError, match="damaged"):
        TrainedRanker.load(tmp_path / "ranker")


@pytest.mark.parametrize("change", [dict.pop, lambda w, name: w.update({name: w[name][:, 1:]})])
def test_weights_that_do_not_fit_are_reported(tmp_path, change):
    shutil.copytree(STORED / "guided", tmp_path / "ranker")
    weights = load_file(tmp_path / "ranker/weights.safetensors")
    change(weights, "nodes.pair_part.weight")
    save_file(weights, tmp_path / "ranker/weights.safetensors")
    with pytest.raises(gs.InputError, match="damaged"):
        gs.load_ranker(tmp_path / "ranker")


def test_a_stored_guided_match_searches_without_torch():
    script = (
        "import sys, graphseer as gs; index = gs.Index.load(sys.argv[1]);"
        "assert index.search(index.graphs[2], sys.argv[2]).matches; print('torch' in sys.modules)"
    )
    command = [sys.executable, "-c", script, STORED / "index", STORED / "guided"]
    assert subprocess.check_output(command, text=True) == "False\n"


def test_a_loaded_ranker_is_saved_unchanged_with_or_without_its_network(tmp_path):
    ranker = gs.load_ranker(STORED / "guided")
    ranker.save(tmp_path / "plain")
    assert ranker.network.beam_width == ranker.settings["beam_width"]
    ranker.save(tmp_path / "built")
    for name in ("plain", "built"):
        np.testing.assert_equal(
            *(load_file(f / "weights.safetensors") for f in (tmp_path / name, STORED / "guided"))
        )


@pytest.mark.parametrize("name", ["guided", "walks", "sprw"])
def test_folders_of_the_first_release_still_give_their_scores(name):
    """Never regenerate these: users hold such folders. Add new ones for a new format."""
    index = gs.Index.load(STORED / "index")
    hits = index.search(index.graphs[2], STORED / name)
    expected = json.loads((STORED / "scores.json").read_text())[name]
    assert dict(zip(hits.ids, hits.scores, strict=True)) == pytest.approx(expected, abs=1e-3)
