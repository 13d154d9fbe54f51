import json
import re
import zipfile

import numpy as np
import pytest

import graphseer as gs
from graphseer.formats.conllu import write_conllu
from graphseer.formats.read import read_queries
from graphseer.formats.sentences import holds_sentences
from graphseer.graphs.build import to_edge_lists

GRAPHS = [
    {"id": "é", "num_nodes": 3, "edges": [[0, 1]], "node_labels": ["a", "b", "a"], "note": "x"},
    {"num_nodes": 1, "edges": [], "node_labels": ["c"]},
]
TU = {
    "A": "1, 2\n2, 1\n4, 3\n",
    "graph_indicator": "1\n1\n2\n2\n2\n",
    "graph_labels": "-1\n1\n",
    "node_labels": "0\n1\n0\n0\n2\n",
    "edge_labels": "5\n5\n6\n",
    "node_attributes": "0.5, 1\n" * 5,
}
CONLLU = (
    "# sent_id = s1\n# text = Dogs don't bark\n"
    "1\tDogs\tDog\tNOUN\t_\t_\t4\tnsubj\t_\t_\n"
    "2-3\tdon't\t_\t_\t_\t_\t_\t_\t_\t_\n"
    "2\tdo\tdo\tAUX\t_\t_\t4\taux\t_\t_\n"
    "3\tn't\tnot\tPART\t_\t_\t4\tadvmod\t_\t_\n"
    "3.1\tx\t_\t_\t_\t_\t_\t_\t_\t_\n"
    "4\tbark\t_\tVERB\t_\t_\t0\troot\t_\t_\n\n"
    "1\tHi\thi\tINTJ\t_\t_\t0\troot\t_\t_\n"
)


def saved(folder, name, text, encoding="utf-8"):
    (folder / name).write_bytes(text.encode(encoding))
    return folder / name


def described(graphs):
    return [(g.id, g.edges, g.node_labels, g.edge_labels) for g in to_edge_lists(graphs)]


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("\n".join(map(json.dumps, GRAPHS)), "utf-8"),
        ("\r\n\r\n".join(json.dumps(g, ensure_ascii=False) for g in GRAPHS), "utf-16"),
        (json.dumps(GRAPHS, indent=2, ensure_ascii=False), "utf-8-sig"),
    ],
)
def test_json_lines_as_people_save_them(tmp_path, text, encoding):
    graphs = gs.read(saved(tmp_path, "g.jsonl", text, encoding))
    assert described(graphs) == [
        ("é", [[0, 1]], {"label": ["a", "b", "a"]}, None),
        ("1", [], {"label": ["c"]}, None),
    ]
    assert list(graphs.columns["note"]) == ["x", ""]


def test_json_lines_round_trip(tmp_path):
    features = np.random.default_rng(0).normal(size=(2, 3)).tolist()
    record = {"num_nodes": 2, "edges": [[1, 0], [0, 1]], "directed": True}
    record |= {"node_labels": {"x": ["a", "b"], "y": ["c", "c"]}, "edge_features": features}
    graphs = gs.read(saved(tmp_path, "a.jsonl", json.dumps(record)))
    gs.write_jsonl(graphs, tmp_path / "b.jsonl.gz")
    back = gs.read(tmp_path / "b.jsonl.gz")
    assert back.schema == graphs.schema and described(back) == described(graphs)
    np.testing.assert_array_equal(back.edge_features, np.float32(features[::-1]))


@pytest.mark.parametrize("value", [float("nan"), 1e39])
def test_a_feature_that_is_not_finite_is_named_with_its_line(tmp_path, value):
    graphs = [{"num_nodes": 2, "edges": [], "node_features": [[1], [v]]} for v in (2, value, 3)]
    with pytest.raises(gs.InputError, match=r"line 2: node_features .* not a finite"):
        gs.read(saved(tmp_path, "g.jsonl", "\n".join(map(json.dumps, graphs))))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"edges": [[0, 2]]}, r"the edge \(0, 2\) leads to a missing node"),
        ({"edges": [[-1, 0]]}, "missing node"),
        ({"edges": [[0, 1], [1]]}, "pairs of node numbers"),
        ({"id": "a"}, "the id 'a' is repeated"),
        ({"num_nodes": 0}, "num_nodes must be"),
        ({"node_labels": ["a"]}, "one label for each of 2 nodes"),
        ({"node_labels": ["a", "b"]}, "but the first"),
        ({"node_label": ["a", "b"]}, "Did you mean 'node_labels'"),
        ({"edges": [[0, 1], [1, 0]], "edge_labels": [1, 2]}, "twice with different labels"),
        ({"features": [[1], [2]]}, "Did you mean 'node_features'"),
        ({"directed": "false"}, "true or false"),
    ],
)
def test_bad_json_lines_name_the_line(tmp_path, change, message):
    good = {"id": "a", "num_nodes": 2, "edges": []}
    text = json.dumps(good) + "\n\n" + json.dumps(good | {"id": "b"} | change)
    with pytest.raises(gs.InputError, match=rf"g\.jsonl, line 3: .*{message}"):
        gs.read(saved(tmp_path, "g.jsonl", text))


def test_a_line_cut_short_is_named(tmp_path):
    line = json.dumps(GRAPHS[1])
    with pytest.raises(gs.InputError, match="line 2: not valid JSON"):
        gs.read(saved(tmp_path, "g.jsonl", f"{line}\n{line[:-1]}\n{line}\n"))


def test_tu_folders_and_zips(tmp_path):
    with zipfile.ZipFile(tmp_path / "set.zip", "w") as archive:
        archive.writestr("__MACOSX/X/._X_A.txt", b"\0")
        for part, text in TU.items():
            archive.writestr(f"X//X_{part}.txt", text.replace("\n", "\r\n"))
            saved(tmp_path, f"X_{part}.txt", text)
    for graphs in (gs.read(tmp_path), gs.read(tmp_path / "set.zip")):
        assert described(graphs) == [
            ("0", [[0, 1]], {"label": ["0", "1"]}, {"label": ["5"]}),
            ("1", [[0, 1]], {"label": ["0", "0", "2"]}, {"label": ["6"]}),
        ]
        assert list(graphs.columns["class"]) == ["-1", "1"]
        assert graphs.node_features.tolist() == [[0.5, 1]] * 5


@pytest.mark.parametrize(
    ("part", "text", "message"),
    [
        ("A", "1, 2\n\n2, 1\n4, 6\n", "X_A.txt, line 4: the edge leads to a missing node"),
        ("A", "1, 2\n2, 1\n2, 3\n", "X_A.txt, line 3: the edge joins two graphs"),
        ("node_labels", "0\n1\nC\n0\n2\n", "X_node_labels.txt, line 3: expected 1"),
        ("node_labels", "0\n", "has 1 lines of numbers; 5 are needed"),
    ],
)
def test_bad_tu_files_name_the_line(tmp_path, part, text, message):
    for name, content in (TU | {part: text}).items():
        saved(tmp_path, f"X_{name}.txt", content)
    with pytest.raises(gs.InputError, match=message):
        gs.read(tmp_path)


def test_conllu_round_trip(tmp_path):
    graphs = gs.read(saved(tmp_path, "s.conllu", CONLLU))
    assert described(graphs)[0] == (
        "s1",
        [[0, 3], [1, 3], [2, 3]],
        {"lemma": ["dog", "do", "not", "bark"], "upos": ["NOUN", "AUX", "PART", "VERB"]},
        {"deprel": ["nsubj", "aux", "advmod"]},
    )
    assert list(graphs.columns["text"]) == ["Dogs don't bark", "Hi"]
    write_conllu(graphs, tmp_path / "back.conllu")
    assert described(gs.read(tmp_path / "back.conllu")) == described(graphs)
    with pytest.raises(gs.InputError, match="line 5: the head 9 is a missing word"):
        gs.read(saved(tmp_path, "s.conllu", CONLLU.replace("4\taux", "9\taux")))


def test_scenes(tmp_path):
    thing = {"shape": "cube", "color": "red", "material": "metal", "size": "small"}
    scene = {
        "objects": [thing, thing | {"color": "blue"}],
        "relationships": {"left": [[1], []], "behind": [[1], []], "right": [[], [0]]},
    }
    graphs = gs.read(saved(tmp_path, "s.json", json.dumps({"scenes": [scene]})))
    ((_, edges, nodes, relations),) = described(graphs)
    assert graphs.schema.directed and edges == [[0, 1], [1, 0]]
    assert nodes["color"] == ["red", "blue"] and relations == {"relation": ["behind+left", "right"]}
    assert described(read_queries([json.dumps(scene)], graphs.schema)) == described(graphs)


def test_molecules_keep_their_order_and_columns(tmp_path):
    path = saved(tmp_path, "m.csv", "ID,SMILES,price\nx,OCC,1\ny,C1C,2\n,NC,3\n")
    skipped = []
    graphs = gs.read(path, skip=skipped.append)
    assert list(graphs.ids) == ["x", "2"] and list(graphs.columns["price"]) == ["1", "3"]
    oxygen, carbon, _, nitrogen, _ = graphs.node_labels[:, 0].tolist()
    assert (oxygen - carbon, nitrogen - carbon) == (2, 1)
    assert len(skipped) == 1 and re.search(r"m\.csv, line 3: ", skipped[0])
    with pytest.warns(UserWarning, match="line 3"):
        gs.read(path)
    with pytest.raises(gs.InputError, match="line 3: the id 'a' is repeated"):
        gs.read(saved(tmp_path, "m.smi", "C a\nCC b\nCCC a\n"))


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("a.txt", "I read the text twice.\nThe question was hard, they said.\n", True),
        ("a.txt", "id,text\n1,Dogs bark\n", True),
        ("a.csv", "question\nWho came?\n", True),
        ("a.txt", "CCO ethyl alcohol\nCC(=O)O acetic acid\n", False),
        ("a.txt", "smiles and name\nCCO x y\n", False),
        ("a.txt", "I like cats\nNo dogs here\nI do not\nWho won?\n", True),
        ("a.txt", "CCO ethanol\nCO methanol\nC1CC broken\n", False),
        ("a.txt", "CCO,ethyl alcohol\nCO,wood spirit\n", False),
        ("a.csv", "molecule,text\nCCO,a common solvent\n", False),
        ("a.csv", "grade,text\nB,Dogs bark\nC,Cats sleep\n", True),
        ("a.csv", "query\nCCO\nCCN\n", False),
        ("a.csv", "smiles,text\nCCO,A common solvent\n", False),
    ],
)
def test_sentences_are_told_from_molecules(tmp_path, name, text, expected):
    assert holds_sentences(saved(tmp_path, name, text)) == expected


@pytest.mark.parametrize(
    ("name", "message"), [("g.jsonl", "is empty"), ("g.conllu", "no graphs"), ("g.gml", "unknown")]
)
def test_files_without_graphs(tmp_path, name, message):
    with pytest.raises(gs.InputError, match=message):
        gs.read(saved(tmp_path, name, "\n"))
