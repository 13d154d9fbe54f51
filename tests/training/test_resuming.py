import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import graphseer as gs
from graphseer.cli import reading
from graphseer.formats import long_columns, shards
from graphseer.formats.numbers import read_measurements
from graphseer.prediction import fitting
from graphseer.training import devices, loop, saving
from tests.molecules import LOGP, ORDINARY
from tests.training.together import first_gradients

TRAIN = ["train", "-i", "t.csv", "--epochs", 3, "--no-trees", "--device", "cpu", "--threads", 1]


@pytest.fixture
def table(tmp_path):
    rows = [f"{smiles},{value}\n" for smiles, value in zip(ORDINARY[:70], LOGP, strict=False)]
    (tmp_path / "t.csv").write_text("smiles,logp\n" + "".join(rows) + "?,1\nCC,unknown\n")


@pytest.fixture
def steps(monkeypatch):
    """Counts training steps, and calls `stop` after step number `at`."""

    class Steps:
        count, at, stop = 0, None, None

    def step(*arguments, original=loop._Run.step):
        original(*arguments)
        Steps.count += 1
        if Steps.count == Steps.at:
            Steps.stop()

    monkeypatch.setattr(loop._Run, "step", step)
    return Steps


@pytest.fixture(autouse=True)
def heeding_ctrl_c():
    """A shell starts its background jobs with Ctrl-C ignored."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


def press_ctrl_c():
    signal.raise_signal(signal.SIGINT)


def crash():
    raise OSError("Unlike Ctrl-C, this leaves no time to save.")


@pytest.mark.parametrize(
    ("options", "ahead", "stop", "at", "lost"),
    [
        (["--members", 2], False, press_ctrl_c, 19, 0),
        (["--members", 1], False, crash, 9, 1),
        (["--arch", "graphormer"], False, press_ctrl_c, 4, 0),
        (["--arch", "graphormer"], True, crash, 7, 1),
    ],
)
def test_an_interrupted_run_ends_as_an_unbroken_one(
    graphseer, table, steps, monkeypatch, options, ahead, stop, at, lost
):
    monkeypatch.setattr(devices, "works_ahead", lambda device: ahead)
    graphseer(*TRAIN, *options, "-o", "unbroken")
    total, steps.count, steps.at, steps.stop = steps.count, 0, at, stop
    with monkeypatch.context() as patch:
        patch.setattr(saving.Savepoint, "is_due", lambda _: stop is crash)
        graphseer(*TRAIN, *options, "-o", "m", status=1)
    assert not Path("m").exists()

    assert "Resuming the training of 1 member" in graphseer(*TRAIN, *options, "-o", "m").stderr

    assert steps.count == total + lost
    for name in ("weights.safetensors", "graphseer.json"):
        assert Path("m", name).read_bytes() == Path("unbroken", name).read_bytes()
    assert not Path("m.partial").exists()


def test_other_settings_start_afresh(graphseer, table, steps):
    steps.at, steps.stop = 2, press_ctrl_c
    graphseer(*TRAIN, "--members", 1, "-o", "m", status=1)
    log = graphseer(*TRAIN, "--members", 1, "-o", "m", "--seed", 1).stderr
    assert "have changed" in log
    record = json.loads(Path("m/graphseer.json").read_text())["training"]
    assert steps.count == 2 + record["members"][0]["steps"]


def test_a_long_file_trains_from_shards_as_it_would_from_memory(graphseer, table, monkeypatch):
    in_memory = graphseer(*TRAIN, "--folds", 2, "-o", "a").stderr
    monkeypatch.setitem(reading.ROWS_IN_MEMORY, "none", 30)
    monkeypatch.setattr(shards, "SHARD_ROWS", 25)
    monkeypatch.setattr("graphseer.prediction.datasets.read_dataset", None)
    from_shards = graphseer(*TRAIN, "--folds", 2, "-o", "b").stderr
    for line in ("Skipped 2 of 72 rows of t.csv", "line 72: not a valid", "line 73: 'unknown'"):
        assert line in in_memory
        assert line in from_shards
    for name in ("/weights.safetensors", ".oof.csv"):
        assert Path(f"a{name}").read_bytes() == Path(f"b{name}").read_bytes()


@pytest.mark.parametrize(
    "cells",
    [
        "1.234|5|-0.5|1e3||7.3171|5.|.5",
        "1|0|yes|no|>5|n/a|text|1e999",
        "yes|no|1|0|active",
        "1.234|5.678|2|7,5",
        "1.234|2|3|1.234.567",
        "1_0|inf|-|1-2|٣|1\n2",
    ],
)
@pytest.mark.parametrize("decimal_comma", [None, True])
def test_a_long_column_reads_as_a_short_one(monkeypatch, cells, decimal_comma):
    monkeypatch.setattr(long_columns, "PIECE_ROWS", 2)
    found = long_columns.read_long_column(cells.split("|"), decimal_comma)
    np.testing.assert_equal(vars(found), vars(read_measurements(cells.split("|"), decimal_comma)))


def test_accumulated_gradients_equal_those_of_the_whole_batch(monkeypatch):
    whole = first_gradients()
    monkeypatch.setitem(fitting.PART_ATOMS, "cpu", 100)
    parts = first_gradients()
    np.testing.assert_allclose(parts, whole, atol=1e-6)
    assert not np.array_equal(parts, whole)


def test_two_processes_have_the_gradients_of_one(graphseer, table):
    launch = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node", 2]
    local = [
        "--rdzv-backend",
        "c10d",
        "--rdzv-endpoint",
        "127.0.0.1:0",
        "--local-addr",
        "127.0.0.1",
    ]
    root = Path(__file__).parents[2]
    loopback = {"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo"}
    command = [
        *launch,
        *local,
        "-m",
        "tests.training.together",
        *TRAIN[:5],
        "--trees",
        "--device",
        "cpu",
        "-o",
        "m",
    ]
    done = subprocess.run(
        list(map(str, command)),
        env=os.environ | loopback | {"PYTHONPATH": str(root)},
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert done.returncode == 0, done.stderr
    for rows in (41, 1):
        first, second = (np.load(f"gradients-{rows}-{rank}.npy") for rank in range(2))
        np.testing.assert_array_equal(first, second)
        np.testing.assert_allclose(first, first_gradients(rows=rows), atol=1e-6)
        assert np.abs(first).max() > 1e-2
    assert done.stderr.count("Saved m") == 1
    assert np.corrcoef(gs.predict(ORDINARY[70:], "m"), LOGP[70:])[0, 1] > 0.8
