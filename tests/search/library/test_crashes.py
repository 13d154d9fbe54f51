"""A writer that is killed, or whose disk fills up, leaves the old index or the new one."""

import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import graphseer as gs
from graphseer.execution.executor import Executor
from graphseer.formats import shards
from graphseer.search.library.updating import File, create
from tests.search.library.crashes import SCENARIOS
from tests.search.library.test_updates import table


def state(path):
    if not path.exists():
        return None
    index = gs.Index.load(path)
    hits = index.search("CCO", exact=True), index.search("NCc1ccccc1", "similar")
    return list(index.graphs.ids), [(found.ids, found.scores.tolist()) for found in hits]


def contents(path):
    return {file.name: file.read_bytes() for file in [*path.glob("arrays/*"), *path.glob("*.json")]}


@pytest.mark.skipif(not hasattr(os, "fork"), reason="the writers are forked")
def test_a_crash_leaves_the_old_index_or_the_new(tmp_path, monkeypatch):
    monkeypatch.setattr(shards, "SHARD_ROWS", 40)
    gs.Index.build(table(tmp_path / "old.csv", range(50)), tmp_path / "before")
    more = table(tmp_path / "more.csv", range(50, 130))
    command = [sys.executable, Path(__file__).with_name("crashes.py"), tmp_path]
    lines = subprocess.run(command, check=True, capture_output=True, text=True).stdout.splitlines()

    outcomes = set()
    for name, status in dict(map(str.split, lines)).items():
        path, (scenario, fault) = tmp_path / name, name.split("-")
        old = None if scenario == "first" else state(tmp_path / "before")
        found, new = state(path), state(tmp_path / f"{scenario}-after")
        assert found in (old, new), name
        assert int(status) in ([-signal.SIGKILL] if "kill" in fault else [0, 1]), name
        outcomes.add((scenario, fault[:4], found == new))
        if found == old:  # the same command finishes the job, and leaves no debris
            SCENARIOS[scenario](path, File(more))
            assert contents(path) == contents(tmp_path / f"{scenario}-after"), name
    for scenario in SCENARIOS:
        assert outcomes >= {
            (scenario, "kill", False),
            (scenario, "kill", True),
            (scenario, "full", False),
        }


def test_workers_write_the_same_index_and_survive_a_crashing_molecule(graphseer, monkeypatch):
    from graphseer.execution.processes import end_resting_workers
    from graphseer.formats import row_jobs

    Path("faults").mkdir()
    shutil.copy(Path(__file__).parents[2] / "execution/faults/sitecustomize.py", "faults")
    graphseer("index", "-i", table("a.csv", range(120)), "-o", "here")
    monkeypatch.setattr(row_jobs, "BATCHES_WORTH_WORKERS", 0)
    end_resting_workers()
    monkeypatch.syspath_prepend(Path("faults").resolve())
    Path("a.csv").write_text(Path("a.csv").read_text() + "xenon,[Xe]\n")

    said = graphseer("index", "-i", "a.csv", "-o", "there", "--threads", 1).stderr

    end_resting_workers()
    assert "line 122: RDKit failed on this molecule" in said
    ours, expected = contents(Path("there")), contents(Path("here"))
    assert ours.pop("graphseer.json") != expected.pop("graphseer.json")  # one more row was read
    assert ours == expected


def test_a_resumed_run_reuses_shards_only_under_the_same_timeout(graphseer):
    Path("a.csv").write_text("id,smiles\n7,CCO\n7,CCN\n")  # fails once its shard is done

    def said(*options):
        messages = []
        file = File(Path("a.csv"), executor=Executor(0, None, *options), say=messages.append)
        with pytest.raises(gs.InputError, match="repeated"):
            create(Path("i"), file)
        return " ".join(messages)

    assert (said(), said()) == ("", "Reused 1 of 1 shards from an earlier run.")
    assert "anew" in said(60.0)
