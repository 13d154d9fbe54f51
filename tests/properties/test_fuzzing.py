"""A damaged file is read or refused in one line that names it. Nothing else may be raised."""

import io
import json
import zipfile

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from rdkit import Chem

import graphseer as gs
from graphseer.formats.molecules import open_molecules
from graphseer.formats.numbers import read_measurements
from graphseer.formats.read import read_queries
from graphseer.formats.trec import read_qrels, read_run
from graphseer.formats.writers import open_writer
from tests.properties.strategies import examples

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

GRAPH = {
    "id": "a",
    "num_nodes": 3,
    "edges": [[0, 1], [1, 2]],
    "node_labels": {"kind": ["C", "C", "O"]},
    "edge_labels": [1, 2],
    "node_features": [[0.5], [1], [2]],
    "edge_features": [0.5, 1],
    "directed": False,
    "note": "x",
}
THING = {"shape": "cube", "color": "red", "material": "metal", "size": "large"}
SCENE = {"id": 1, "objects": [THING, THING], "relationships": {"left": [[1], []]}}
MOLECULE = Chem.MolFromSmiles("C[C@H](N)[O-]")
TU = {
    "X_A.txt": b"1, 2\n2, 3\n4, 5\n",
    "X_graph_indicator.txt": b"1\n1\n1\n2\n2\n",
    "X_node_labels.txt": b"0\n1\n2\n0\n1\n",
    "X_edge_attributes.txt": b"0.5, 1\n2, 3\n4, 5\n",
    "X_graph_labels.txt": b"1\n-1\n",
}
PIECES = [bytes([byte]) for byte in b'\n\r\t ,;|"#-.019[]{}:$<>=\\\0\xe9\xff']
PIECES += [b"\xef\xbb\xbf", "²".encode(), "\u2028".encode(), b"nan", b"1e999", b"smiles", b"sep="]
PIECES += [b"9" * 10, b"9" * 30, b"9" * 5000, b"\\ud800", b"[" * 5000, b"$$$$\n", b"M  END\n"]


@st.composite
def damaged(draw, data):
    for _ in range(draw(st.integers(1, 4))):
        start = draw(st.sampled_from(range(len(data) + 1)))
        end = start + draw(st.sampled_from([0, 0, 1, 1, 2, 8, 40, len(data)]))
        piece = draw(st.sampled_from([b"", data[start:end] * 2]) | st.sampled_from(PIECES))
        data = data[:start] + piece + data[end:]
    return data


ODD_VALUES = [None, True, -1, 0, 1.5, 10**30, 10**400, float("nan"), float("inf"), "", "1"]
ODD_VALUES += ["\ud800", [], {}, [[]], [None], [[0, 1, 2]], {"a": {}}, [[1e300, 0]], [[0], 1]]


@st.composite
def mistyped(draw, value):
    """Valid JSON, in which one value has been swapped for another."""
    if not isinstance(value, dict | list) or not value or draw(st.integers(0, 5)) == 5:
        return draw(st.sampled_from(ODD_VALUES))
    key = draw(st.sampled_from(list(value) if isinstance(value, dict) else range(len(value))))
    value = value.copy()
    value[key] = draw(mistyped(value[key]))
    return value


def read_table(path):
    with open_molecules(path) as table:
        rows = list(table.rows)
    assert all(len(row.values) == len(table.columns) > table.structure for row in rows)
    read_measurements([row.values[-1] for row in rows], table.decimal_comma)


def read_graphs(path):
    graphs = gs.read(path)
    sources, targets = graphs.arcs()
    graph_of = graphs.node_ptr.searchsorted
    assert graphs.sizes.min() > 0 and len(set(graphs.ids)) == len(graphs)
    assert (graph_of(sources, "right") == graph_of(targets, "right")).all()


def attempt(read, path, data):
    path.write_bytes(data)
    try:
        read(path)
    except gs.InputError as error:
        assert path.name in str(error) and "\n" not in str(error) and len(str(error)) < 1000


def zipped(files):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in files.items():
            archive.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED)
    return buffer.getvalue()


def workbook_parts():
    book = openpyxl.Workbook()
    for row in (["smiles", "y"], ["CCO", 1.5]):
        book.active.append(row)
    book.save(buffer := io.BytesIO())
    with zipfile.ZipFile(buffer) as archive:
        return {n: archive.read(n) for n in archive.namelist() if not n.startswith("docProps")}


SAMPLES = {
    "t.csv": (read_table, 'Title\nid,smiles,y\n007,CCO,1.5\n"a,b",C#N,"-2,5"\n'),
    "bare.txt": (read_table, "CCO 1,5\nc1ccccc1 >2\n"),
    "t.smi": (read_table, "CCO ethanol\nC[C@H](N)O |&1:1| an amine\n"),
    "t.sdf": (read_table, Chem.MolToMolBlock(MOLECULE) + "> <y>\n1.5\n\n$$$$\n"),
    "v3000.sdf": (read_table, Chem.MolToV3KMolBlock(MOLECULE) + "$$$$\n"),
    "g.jsonl": (read_graphs, f"{json.dumps(GRAPH)}\n{json.dumps(GRAPH | {'id': 'b'})}\n"),
    "s.conllu": (
        read_graphs,
        "# sent_id = a\n1\tHe\the\tPRON\t_\t_\t2\tnsubj\t_\t_\n"
        "2\tran\trun\tVERB\t_\t_\t0\troot\t_\t_\n",
    ),
    "a.qrels": (read_qrels, "q1 0 d1 1\nq1 0 d2 0\n"),
    "qrels.csv": (read_qrels, 'doc;query;grade\nd1;"q 1";1\nd2;q2;0\n'),
    "a.trec": (read_run, "q1 Q0 d1 1 2.5 t\nq1 Q0 d2 2 -1e3 t\n"),
}


@pytest.mark.parametrize("name", SAMPLES)
@examples(25)
@given(st.data())
def test_damaged_text(tmp_path, name, data):
    read, text = SAMPLES[name]
    attempt(read, tmp_path / name, data.draw(damaged(text.encode())))


@pytest.mark.parametrize("record", [GRAPH, {"scenes": [SCENE]}], ids=["graph", "scenes"])
@examples(40)
@given(st.data())
def test_json_of_the_wrong_shape(tmp_path, record, data):
    attempt(read_graphs, tmp_path / "g.json", json.dumps(data.draw(mistyped(record))).encode())


@examples(25)
@given(damaged(json.dumps(GRAPH).encode()))
def test_damaged_typed_queries(text):
    try:
        assert len(read_queries([text.decode(errors="replace")], gs.Schema())) == 1
    except gs.InputError as error:
        assert "query" in str(error)


@pytest.mark.parametrize(
    ("name", "read", "files"),
    [("X.zip", read_graphs, TU), ("t.xlsx", read_table, workbook_parts())],
)
@examples(25)
@given(st.data())
def test_damaged_archives(tmp_path, name, read, files, data):
    if member := data.draw(st.sampled_from([*files, None, None])):
        archive = zipped(files | {member: data.draw(damaged(files[member]))})
    else:
        archive = data.draw(damaged(zipped(files)))
    attempt(read, tmp_path / name, archive)


@examples(25)
@given(st.data())
def test_damaged_parquet(tmp_path, data):
    with open_writer(path := tmp_path / "t.parquet", ["smiles", "y"]) as writer:
        writer.write([["CCO", 1.5], ["C#N", None]])
    attempt(read_table, path, data.draw(damaged(path.read_bytes())))
