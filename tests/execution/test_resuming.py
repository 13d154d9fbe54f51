import random
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from rdkit import Chem

import graphseer as gs
from graphseer.chem.columns import Featurisation
from graphseer.chem.featurise import featurise
from graphseer.formats import shards
from graphseer.formats.mapped import MappedGraphs
from graphseer.graphs.collection import ARRAYS
from graphseer.prediction.streaming import Predictor
from tests.molecules import ORDINARY

FEATURIZE = ["featurize", "-i", "t.csv", "--conformers", "none"]
OTHER_MODEL = Path(__file__).parent.parent / "prediction/stored/v1/expc"
# Runs a command, and is killed just before its n-th change to the current folder.
KILLED = """
import os, sys
from graphseer.cli import main
from graphseer.formats import featurising, shards
shards.SHARD_ROWS, featurising._PACE_WITHOUT_EMBEDDING = 50, (20, 30.0)
left = int(sys.argv[1])
def count(event, details):
    global left
    changes = event in ("os.rename", "os.mkdir") or (event == "open" and "w" in str(details[1]))
    if changes and str(details[0]).startswith(os.getcwd()) and (left := left - 1) == 0:
        os.kill(os.getpid(), 9)
sys.addaudithook(count)
main(sys.argv[2:])
"""


def written(folder):
    """When each finished shard was sealed."""
    return {s.parent.name: s.stat().st_mtime_ns for s in Path(folder).rglob("seal.txt")}


@pytest.mark.parametrize("point", sorted(random.Random(0).sample(range(1, 110), 3)))
def test_featurize_resumes_after_a_kill(graphseer, table, contents, point):
    graphseer(*FEATURIZE, "-o", "unbroken", "--threads", 1)
    killed = subprocess.run([sys.executable, "-c", KILLED, str(point), *FEATURIZE, "-o", "f"])
    assert killed.returncode == -9
    assert not Path("f").exists()
    finished = written("f.partial")

    graphseer(*FEATURIZE, "-o", "f", "--threads", 2)

    assert contents("f") == contents("unbroken")
    assert finished.items() <= written("f").items()
    assert len(finished) >= point // 40
    assert sorted(path.name for path in Path().iterdir()) == ["f", "t.csv", "unbroken"]


@pytest.fixture
def predicted(monkeypatch):
    """Counts the rows that reach the network, and presses Ctrl-C at `stop`."""

    class Counter:
        rows, stop = 0, None

    def call(self, graphs, original=Predictor.__call__):
        if Counter.stop is not None and Counter.rows >= Counter.stop:
            Counter.rows, Counter.stop = 0, None
            raise KeyboardInterrupt
        Counter.rows += len(graphs)
        return original(self, graphs)

    monkeypatch.setattr(Predictor, "__call__", call)
    return Counter


@pytest.mark.parametrize(
    ("source", "kind"), [("t.csv", "csv.gz"), ("t.csv", "parquet"), ("f", "sdf")]
)
def test_predict_resumes(graphseer, table, predicted, source, kind):
    table(row3="?")
    graphseer(*FEATURIZE, "-o", "f")
    command, output = ["predict", "-i", source, "-o", f"p.{kind}"], Path(f"p.{kind}")
    graphseer(*command, "--threads", 1)
    unbroken = output.read_bytes()
    output.unlink()
    predicted.rows, predicted.stop = 0, 100
    graphseer(*command, status=1)
    assert not output.exists()

    log = graphseer(*command, "--threads", 2).stderr

    assert (predicted.rows, output.read_bytes()) == (70, unbroken)
    assert "Reused 2 of 4 shards" in log
    assert "Predicted 169 of 170 rows" in log
    assert sorted(path.name for path in Path().iterdir()) == ["f", output.name, "t.csv"]


@pytest.mark.parametrize(
    ("changed", "options", "again"),
    [
        ({"row60": "CCBr"}, [], 120),
        ({}, ["--model", OTHER_MODEL], 170),
        ({}, ["--precision", "fp32"], 170),
    ],
)
def test_predict_notices_changes(graphseer, table, predicted, changed, options, again):
    predicted.stop = 100
    graphseer("predict", "-i", "t.csv", "-o", "p.csv", status=1)
    log = graphseer("predict", "-i", table(**changed), "-o", "p.csv", *options).stderr
    assert predicted.rows == again
    assert "had changed" in log
    graphseer("predict", "-i", "t.csv", "-o", "fresh.csv", *options)
    assert Path("p.csv").read_text() == Path("fresh.csv").read_text()


def test_featurize_redoes_only_what_changed_or_was_damaged(graphseer, table, contents):
    graphseer(*FEATURIZE, "-o", "f")
    table(row120="CCBr")
    Path("f/shard-00000/node_labels.npy").write_bytes(b"torn")
    assert "Reused 2 of 4" in graphseer(*FEATURIZE, "-o", "f").stderr
    graphseer(*FEATURIZE, "-o", "fresh")
    assert contents("f") == contents("fresh")

    Path("t.csv").write_text("id,smiles\nm0,CC\n")
    assert "Reused" not in graphseer(*FEATURIZE, "-o", "f").stderr
    assert "Reused" not in graphseer("featurize", "-i", "t.csv", "-o", "f").stderr
    assert list(written("f")) == ["shard-00000"]


def test_a_crash_or_hang_costs_that_molecule_and_a_killed_worker_nothing(
    graphseer, table, faulty_rdkit
):
    table(row7="[Xe]", row90="[Kr]", row130="[Rn]")
    (faulty_rdkit / "kill-once").touch()
    rows = graphseer("predict", "-i", "t.csv", "--molecule-timeout", 2, "--precision", "fp32").rows
    assert not (faulty_rdkit / "kill-once").exists()
    assert {row["id"]: row["error"] for row in rows if row["error"]} == {
        "m7": "RDKit failed on this molecule: the worker process died (Killed)",
        "m90": "RDKit failed on this molecule: gave up after 2 seconds",
    }
    sound = [row for row in rows if not row["error"]]
    expected = gs.predict([row["smiles"] for row in sound], gs.Model.load(precision="fp32"))
    np.testing.assert_allclose([float(r["pred_homolumogap"]) for r in sound], expected, atol=1e-4)


def test_molfiles_are_read_by_the_workers(graphseer, small_shards):
    blocks = [Chem.MolToMolBlock(Chem.MolFromSmiles(s)) for s in ("CCO", "c1ccccc1")]
    Path("t.sdf").write_text("$$$$\n".join([blocks[0], "broken\nM  END\n", blocks[1], ""]))
    graphseer("featurize", "-i", "t.sdf", "-o", "f", "--conformers", "none")
    for source in ("t.sdf", "f"):
        rows = graphseer("predict", "-i", source).rows
        expected = [("CCO", ""), ("", "not a valid molfile"), ("c1ccccc1", "")]
        assert [(row["smiles"], row["error"]) for row in rows] == expected


def test_a_folder_in_the_way_and_a_second_run_are_refused(graphseer, table):
    Path("f.partial").mkdir()
    Path("f.partial/notes.txt").write_text("precious")
    assert "is in the way" in graphseer(*FEATURIZE, "-o", "f", status=1).stderr
    assert Path("f.partial/notes.txt").exists()
    with shards.work_folder(Path("g")):
        assert "Another graphseer process" in graphseer(*FEATURIZE, "-o", "g", status=1).stderr


@pytest.mark.parametrize("conformers", ["none", "fast"])
def test_mapped_shards_give_the_graphs_of_their_rows(graphseer, small_shards, conformers):
    smiles = ["?", "O", *ORDINARY[:60]]
    Path("t.smi").write_text("\n".join(["smiles", *smiles]))
    graphseer("featurize", "-i", "t.smi", "-o", "f")
    features = Featurisation(("charge", "element"), ("conjugated",), conformers)
    mapped, expected = MappedGraphs(Path("f"), features), featurise(smiles, features)
    assert (len(mapped), mapped.schema) == (62, expected.schema)
    np.testing.assert_array_equal(mapped.sizes, expected.sizes)
    for rows in (np.array([61, 0, 49, 50, 1, 61, -3]), slice(40, 55), slice(0), expected.sizes > 9):
        for name in ARRAYS:
            np.testing.assert_array_equal(
                getattr(mapped[rows], name), getattr(expected[rows], name)
            )
    with pytest.raises(IndexError):
        mapped[np.array([62])]


def test_a_molecule_that_hung_is_neither_explained_nor_drawn(graphseer, faulty_rdkit):
    Path("t.csv").write_text("id,smiles\na,CCO\nb,[Kr]\n")
    graphseer("predict", "-i", "t.csv", "-o", "why.sdf", "--explain", "--molecule-timeout", 1)
    found = [(m.GetProp("_Name"), Chem.MolToSmiles(m)) for m in Chem.SDMolSupplier("why.sdf")]
    assert found == [("a", "CCO"), ("b", "")]
    assert "gave up after 1 seconds" in Path("why.sdf").read_text()


def test_workers_draw_the_same_sd_file(graphseer, table, monkeypatch):
    graphseer("predict", "-i", table(row3="?"), "-o", "here.sdf")
    monkeypatch.setattr("graphseer.formats.writers._DRAWINGS_WORTH_WORKERS", 0)
    graphseer("predict", "-i", "t.csv", "-o", "there.sdf")
    assert Path("here.sdf").read_text() == Path("there.sdf").read_text()


def test_python_takes_a_featurised_folder_by_its_name(graphseer, table):
    graphseer(*FEATURIZE, "-o", "f")
    np.testing.assert_allclose(gs.predict("f"), gs.predict(ORDINARY[:170]), atol=0.02)
