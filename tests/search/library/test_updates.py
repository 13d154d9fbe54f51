"""An updated index answers as one that was built afresh."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import graphseer as gs
from graphseer.formats import read
from graphseer.graphs.build import EdgeList, from_edge_lists
from graphseer.search.library import folder, updating
from graphseer.search.library.batches import Batch
from tests.molecules import ORDINARY

STORED = Path(__file__).with_name("stored")
SEARCHES = [
    ("c1ccccc1C#N", {"exact": True}),
    ("[OX2H]C", {"smarts": True}),
    ("NCc1ccc(Cl)s1", {}),
    ("NCc1ccc(Cl)s1", {"ranker": "similar", "k": 30}),
    ("NCc1ccc(Cl)s1", {"ranker": "wl"}),
]


def answers(index):
    return [list(index.search(query, **options)) for query, options in SEARCHES]


def table(name, rows):
    Path(name).write_text("id,smiles\n" + "".join(f"m{n},{ORDINARY[n]}\n" for n in rows))
    return name


def pair(labels, **fields):
    return EdgeList(2, fields.pop("edges", [(0, 1)]), list(labels), id=labels, **fields)


def test_adding_and_removing_equal_a_rebuild(graphseer):
    graphseer("index", "-i", table("a.csv", range(70)), "-o", "i", "--kernel", "wl")
    graphseer("index", "-i", table("b.csv", range(70, 250)), "-o", "i", "--add", "--remove", "m3")
    Path("gone.txt").write_text("".join(f"m{n}\n" for n in range(60, 140)))
    said = graphseer("index", "-o", "i", "--remove-file", "gone.txt").stderr
    graphseer("index", "-i", table("c.csv", [3, 7, 61]), "-o", "i", "--replace")
    left = [n for n in range(250) if n not in (3, 7, *range(60, 140))] + [3, 7, 61]
    expected = answers(gs.Index.build(gs.read(table("all.csv", left))))

    assert "removed 80. i holds 169" in said
    assert list(gs.Index.load("i").graphs.ids) == [f"m{n}" for n in left]
    assert answers(gs.Index.load("i")) == expected
    size = sum(file.stat().st_size for file in Path("i/arrays").iterdir())
    graphseer("index", "-o", "i", "--compact")
    assert answers(gs.Index.load("i")) == expected
    assert sum(file.stat().st_size for file in Path("i/arrays").iterdir()) < 0.8 * size


def test_adding_writes_only_the_new_graphs(tmp_path):
    index = gs.Index.build(ORDINARY[:100], tmp_path / "i")
    before = (file := tmp_path / "i/arrays/neighbors.1").stat().st_ino, file.read_bytes()
    index.add(["CCO"])
    assert file.stat().st_ino == before[0]
    assert file.read_bytes() == before[1] + np.array([1, 0, 2, 1], np.int32).tobytes()


@pytest.mark.parametrize("path", [None, "i"])
def test_python_adds_and_removes(tmp_path, path):
    index = gs.Index.build(["CCO", "CCN"], path and tmp_path / path)
    earlier = index.search("CC")
    index.add(["CCS", "CCCl"])
    index.remove("1")
    with pytest.raises(gs.InputError, match="no id '1'"):
        index.remove(["0", "1"])
    with pytest.raises(gs.InputError, match="already in the index"):
        index.add(gs.Index.build(["CBr"]).graphs)
    with pytest.raises(gs.InputError, match="empty"):
        index.remove(["0", "2", "3"])
    assert index.search("CC").ids == ["0", "2", "3"]
    assert [hit.id for hit in earlier] == ["0", "1"]


@pytest.mark.parametrize("stored", [True, False])
def test_a_graph_without_an_id_never_takes_the_place_of_a_numbered_one(tmp_path, stored):
    (file := tmp_path / "a.csv").write_text("id,smiles\n4,CCO\n5,CCN\n9x,CCF\n1,CCS\n")
    index = gs.Index.build(file, tmp_path / "i") if stored else gs.Index.build(gs.read(file))
    index.add(["CCCl"], replace=True)
    index.remove(6)
    index.save(tmp_path / "compact")
    for changed in (index, gs.Index.load(tmp_path / "compact")):
        changed.add(["CCBr"])
        assert list(changed.graphs.ids) == ["4", "5", "9x", "1", "7"]


def test_new_columns_and_positions_carry_on(graphseer):
    Path("a.csv").write_text("smiles,gap\nCCO,1\nC(,2\n")
    Path("b.csv").write_text("vendor,smiles\nacme,CCN\n")
    assert "a.csv, line 3" in graphseer("index", "-i", "a.csv", "-o", "i").stderr
    graphseer("index", "-i", "b.csv", "-o", "i", "--add")
    rows = graphseer("search", "--index", "i", "--query", "CC").rows
    assert [(r["id"], r["gap"], r["vendor"]) for r in rows] == [("0", "1", ""), ("2", "", "acme")]


@pytest.mark.parametrize("path", [None, "i"])
def test_vocabularies_edges_and_direction_may_come_later(tmp_path, path):
    graphs = [
        pair("bd", edges=[]),
        pair("bc", edge_labels=["x"]),
        pair("ac", edge_labels=["w"], directed=True),
    ]
    index = gs.Index.build(from_edge_lists(graphs[:1]), path and tmp_path / path)
    for graph in graphs[1:]:
        index.add(from_edge_lists([graph]))
    whole = gs.Index.build(from_edge_lists(graphs))
    for query in (from_edge_lists([graph]) for graph in graphs):
        for options in ({}, {"exact": True}, {"ranker": "similar"}):
            assert list(index.search(query, **options)) == list(whole.search(query, **options))


def test_json_lines_are_streamed(graphseer, monkeypatch):
    monkeypatch.setattr(read.read_in_parts, "__defaults__", (0, 2))
    records = [{"num_nodes": 2, "edges": [[0, 1]], "node_labels": [9 - n, n]} for n in range(5)]
    Path("g.jsonl").write_text("\n".join(map(json.dumps, records)))
    graphseer("index", "-i", "g.jsonl", "-o", "i")
    graphseer("index", "-i", "g.jsonl", "-o", "i", "--add")
    for n, record in enumerate(records):
        rows = graphseer("search", "--index", "i", "--exact", "--query", json.dumps(record)).rows
        assert [row["id"] for row in rows] == [str(n), str(n + 5)]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["-i", "a.csv", "--add"], "a.csv, line 2: the id 'm0' is already in the index"),
        (["-i", "twice.csv", "--replace"], "line 103: the id 'm9' is repeated (first: twice.csv"),
        (["-i", "twice.csv"], "is repeated"),
        (["-i", "g.jsonl", "--add"], "can't join an index of molecule graphs"),
        (["-i", "bad.csv"], "holds no readable molecule. Line 2"),
        (["--remove", "m1", "--remove", "nobody"], "no id 'nobody'"),
        (["--remove-file", "a.csv"], "leave the index empty"),
        (["-i", "a.csv", "--remove", "m1"], "use --add"),
        (["--add"], "Give -i"),
    ],
)
def test_a_refused_change_changes_nothing(graphseer, arguments, message):
    table("twice.csv", [*range(101), 9])
    Path("g.jsonl").write_text('{"num_nodes": 1, "edges": []}')
    Path("bad.csv").write_text("smiles\nC(\n")
    graphseer("index", "-i", table("a.csv", range(5)), "-o", "i")
    before = {file: file.read_bytes() for file in Path("i/arrays").iterdir()}
    status = 2 if message in ("use --add", "Give -i") else 1
    assert message in graphseer("index", "-o", "i", *arguments, status=status).stderr
    assert {file: file.read_bytes() for file in Path("i/arrays").iterdir()} == before
    assert len(gs.Index.load("i")) == 5


def test_searches_go_on_during_updates(tmp_path):
    path = tmp_path / "i"
    opened = gs.Index.build(ORDINARY[:80], path)
    expected = answers(opened)

    def write():
        for _ in range(6):
            gs.Index.load(path).add(["CCBr", "OCCBr"])
            updating.update(path, updating.Change(compact=True))

    with ThreadPoolExecutor(3) as pool:
        writer, seen = pool.submit(write), set()
        while not writer.done():
            latest = gs.Index.load(path)
            assert len(latest.search("Br", exact=True)) == len(latest) - 80
            seen.add(len(latest))
            assert list(pool.map(answers, [opened] * 2)) == [expected] * 2
        writer.result()
    assert seen <= set(range(80, 93, 2))
    assert (len(opened), len(opened.refreshed())) == (80, 92)


def test_opening_retries_when_an_update_frees_the_files(tmp_path, monkeypatch):
    gs.Index.build(["CCO"], tmp_path / "i")
    map_array = folder.map_array

    def rebuilt_meanwhile(*arguments):
        monkeypatch.setattr(folder, "map_array", map_array)
        gs.Index.build(["CCO", "CCN"], tmp_path / "i")
        return map_array(*arguments)

    monkeypatch.setattr(folder, "map_array", rebuilt_meanwhile)
    assert len(gs.Index.load(tmp_path / "i")) == 2


def test_a_wide_table_opens_under_a_low_limit_of_open_files(tmp_path):
    resource = pytest.importorskip("resource")
    (tmp_path / "wide.csv").write_text(
        f"smiles,{','.join(f'x{n}' for n in range(150))}\nCCO{',1' * 150}"
    )
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (256, limits[1]))
    try:
        index = gs.Index.build(tmp_path / "wide.csv", tmp_path / "i")
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
    assert index.search("CO", where="x149 = 1").ids == ["0"]


def test_a_second_writer_is_told(tmp_path):
    index = gs.Index.build(["CCO"], tmp_path / "i")
    with folder.transaction(tmp_path / "i"):
        with pytest.raises(gs.InputError, match="Another graphseer process is writing"):
            index.add(["CCN"])
        assert len(gs.Index.load(tmp_path / "i").search("C")) == 1
    index.add(["CCN"])


def test_truncated_foreign_and_newer_indexes_get_a_message(graphseer):
    gs.Index.build(ORDINARY[:70], "i")
    search = "search", "--index", "i", "--query", "C"
    for file in [*Path("i/arrays").iterdir(), manifest := Path("i/graphseer.json")]:
        content = file.read_bytes()
        file.write_bytes(content[:-3])
        assert "is damaged" in graphseer(*search, status=1).stderr, file
        file.write_bytes(content)
    written = json.loads(manifest.read_text())
    for change, message in [
        ({"format_version": 4}, "Upgrade graphseer"),
        ({"kind": "model"}, "not a graphseer index"),
    ]:
        manifest.write_text(json.dumps(written | change))
        assert message in graphseer(*search, status=1).stderr
        assert message in graphseer("index", "-o", "i", "--compact", status=1).stderr
        assert message in graphseer("index", "-i", table("a.csv", [1]), "-o", "i", status=1).stderr


@pytest.mark.parametrize("name", ["molecules-v1", "molecules-v2", "molecules-v3"])
def test_stored_formats_still_open_and_take_updates(tmp_path, name):
    expected = json.loads((STORED / "expected.json").read_text())
    index = gs.Index.load(shutil.copytree(STORED / name, tmp_path / "i"))
    for state in range(2):
        for ranker in ("contains", "similar", "wl"):
            hits = index.search("O=C(N)c1ccncc1", ranker, 3)
            assert dict(zip(hits.ids, hits.scores, strict=True)) == pytest.approx(expected[ranker])
        assert index.search("[NH2]N", smarts=True).ids == ["isoniazid"]
        index.add(["CCBr"])
        assert len(index.search("Br", exact=True)) == state + 1
    assert not list((tmp_path / "i").glob("segment-*"))


@pytest.mark.filterwarnings("ignore:The kernel does not compare")
@pytest.mark.parametrize("name", ["molecules-v2", "graphs-v2"])
def test_todays_bits_are_those_that_were_stored(name):
    catalog = folder.open_catalog(STORED / name)
    stored, fresh = catalog.batch(catalog.rows, {}), Batch.of(catalog.graphs[catalog.rows], {})
    for array, values in fresh.arrays.items():
        np.testing.assert_array_equal(stored.arrays[array], values, array)
    index = gs.Index.load(STORED / name)
    assert index.search(index.graphs[1], "similar")[0].score == pytest.approx(1)
