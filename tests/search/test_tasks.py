import json
from dataclasses import replace

import networkx as nx
import numpy as np
import pytest
from click.testing import CliRunner
from networkx.algorithms.isomorphism import DiGraphMatcher, GraphMatcher

import graphseer as gs
from graphseer.cli import main
from graphseer.formats.scenes import from_scenes
from graphseer.formats.trec import read_qrels
from graphseer.graphs import Strings
from graphseer.search.judged import Judged
from graphseer.search.tasks import clevr
from graphseer.search.tasks.squad import squad_task
from graphseer.search.tasks.tu import same_class_task, subgraph_task
from tests.molecules import ORDINARY


def labelled_trees(count=30):
    trees = [nx.random_labeled_tree(14, seed=n) for n in range(count)]
    for tree in trees:
        nx.set_node_attributes(tree, {u: int(u % 5 == 0) for u in tree}, "label")
    classes = Strings.of(str(n % 3) for n in range(count))
    return replace(gs.from_networkx(trees), columns={"class": classes})


def holders(task, query, key):
    def same(a, b):
        return np.array_equal(a.get(key), b.get(key))

    matcher = DiGraphMatcher if task.corpus.schema.directed else GraphMatcher
    return {
        graph.graph["id"]
        for graph in gs.to_networkx(task.corpus)
        if matcher(graph, query, same, same).subgraph_is_isomorphic()
    }


def relevant(task, query):
    return {graph for graph, grade in task.qrels[query.graph["id"]].items() if grade}


def test_fragments_of_molecules_make_a_task_of_plain_graphs(tmp_path):
    (tmp_path / "m.smi").write_text("\n".join(ORDINARY))
    subgraph_task(gs.read(tmp_path / "m.smi"), 3, 20, True, None, (3, 4), (6, 8)).write(
        tmp_path / "t"
    )
    judged = Judged.read(
        *(tmp_path / "t" / n for n in ("corpus.jsonl", "test.jsonl", "test.qrels"))
    )
    assert judged.average_precisions("contains").tolist() == [1]


def test_same_class_relevance():
    task = same_class_task(labelled_trees(), queries=9)
    assert set(task.queries.ids).isdisjoint(task.corpus.ids) and "class" not in task.corpus.columns
    assert task.held_out.sum() == 3
    for query, grades in task.qrels.items():
        assert set(grades) == {c for c in task.corpus.ids if int(c) % 3 == int(query) % 3}
    for query, grades in task.sampled(8).qrels.items():
        assert len(grades) == 8
        assert all(grade == (c in task.qrels[query]) for c, grade in grades.items())


@pytest.mark.parametrize("labels", [False, True])
def test_subgraph_relevance_is_induced_isomorphism(labels):
    task = subgraph_task(labelled_trees(), 6, 30, labels, None, (4, 7), (8, 10))
    assert set(task.corpus.sizes) <= {8, 9, 10}
    for query in gs.to_networkx(task.queries):
        assert nx.is_connected(query) and 3 <= len(relevant(task, query)) <= 8
        assert relevant(task, query) == holders(task, query, "label")


def test_noise_replaces_labels_and_keeps_relevance():
    clean, noisy = (
        subgraph_task(labelled_trees(), 6, 60, True, n, (4, 7), (8, 10)) for n in (None, 0.3)
    )
    assert noisy.qrels == clean.qrels and not noisy.corpus.node_labels.size
    noise = noisy.corpus.node_features - np.eye(2)[clean.corpus.node_labels[:, 0]]
    assert noise.std() == pytest.approx(0.3, abs=0.03)


def test_generated_scenes_hold_their_queries():
    task, noisy = (clevr.generated_task(noise, 9, positives=3, negatives=4) for noise in (0, 0.1))
    for query in gs.to_networkx(task.queries):
        assert relevant(task, query) == holders(task, query, "features")
        assert sorted(task.qrels[query.graph["id"]].values()) == [0] * 4 + [1] * 3
    train, test = (
        {c for g in task.part(name)[1].values() for c in g} for name in ("train", "test")
    )
    assert train.isdisjoint(test) and noisy.qrels == task.qrels
    changed = (noisy.corpus.node_features != task.corpus.node_features).any(axis=0)
    assert np.flatnonzero(changed).tolist() == [3, 4, 5, 8]
    left, right, front, behind = task.corpus.edge_features.sum(axis=0)
    assert left == right and front == behind


def test_real_scenes():
    rng = np.random.default_rng(0)
    thing = {"shape": "cube", "material": "metal", "size": "large"}
    scenes = [
        {
            "objects": [thing | {"color": str(c)} for c in rng.choice(["red", "blue"], 3)],
            "relationships": {"left": [[1, 2], [2], []], "right": [[], [0], [0, 1]]},
        }
        for _ in range(12)
    ]
    task = clevr.scenes_task(from_scenes(scenes, "test"), queries=6, objects=2)
    assert task.corpus.node_features.shape[1] == 9
    for query in gs.to_networkx(task.queries):
        assert relevant(task, query) == holders(task, query, "features") != set()


def test_squad_from_parses_holds_out_articles(tmp_path):
    def block(name, **comments):
        lines = [f"# {key} = {value}\n" for key, value in {"sent_id": name, **comments}.items()]
        return "".join(lines) + f"1\t{name}\t_\tX\t_\t_\t0\troot\t_\t_\n\n"

    sentences = [block(f"{a}{n}", article=a) for a in "abc" for n in range(3)]
    (tmp_path / "sentences.conllu").write_text("".join(sentences))
    questions = [block(f"q{a}", article=a, relevant=f"{a}0 {a}2") for a in "cab"]
    (tmp_path / "questions.conllu").write_text("".join(questions))
    squad_task(tmp_path).write(out := tmp_path / "task")
    assert read_qrels(out / "test.qrels").grades == {"qc": {"c0": 1, "c1": 0, "c2": 1}}
    assert len(Judged.read(out / "corpus.conllu", out / "train.conllu", out / "train.qrels")) == 2


def test_the_command_writes_files_that_read_back(tmp_path):
    def run(*arguments):
        return CliRunner().invoke(main, ["task", *map(str, arguments)])

    out = tmp_path / "task"
    assert run("clevr", "-o", out, "--queries", 6, "--noise", 0.2).exit_code == 0
    judged = Judged.read(out / "corpus.jsonl", out / "test.jsonl", out / "test.qrels")
    expected = clevr.generated_task(0.2, 6).judged("test")
    np.testing.assert_array_equal(judged.corpus.node_features, expected.corpus.node_features)
    np.testing.assert_array_equal(judged.relevant, expected.relevant)

    gs.write_jsonl(labelled_trees(), source := tmp_path / "trees.jsonl")
    assert run("tu", "-i", source, "-o", out, "--candidates", 5).exit_code == 0
    assert {len(g) for g in read_qrels(out / "train.qrels").grades.values()} == {5}
    assert "needs --relevance subgraph" in run("tu", "-i", source, "-o", out, "--noise", 1).output
    assert "would overwrite" in run("tu", "-i", source, "-o", tmp_path).output
    source.write_text(json.dumps({"num_nodes": 1, "edges": []}))
    assert "needs the column 'class'" in run("tu", "-i", source, "-o", out).output
