import csv
import json
from dataclasses import asdict, replace
from xml.etree import ElementTree

import pytest
from click.testing import CliRunner

from graphseer.cli import main
from graphseer.search.encoding import Encoding
from graphseer.search.neural.subtrees import SubtreeBag
from graphseer.search.study import plan
from graphseer.search.study.report import write_report
from graphseer.search.study.runs import Run, finished, run_study
from graphseer.search.trained import TrainedRanker


def study(folder, *arguments):
    return CliRunner().invoke(main, ["study", "-o", str(folder), *arguments])


def test_a_study_resumes_and_reports(tmp_path):
    first = ["--quick", "--ranker", "random", "--ranker", "wl"]
    assert "same command to go on" in study(tmp_path, *first, "--pause-after", "0").stderr
    result = study(tmp_path, *first, "--task", "clevr-0", "--task", "MUTAG")
    assert result.exit_code == 0 and "MUTAG is left out" in result.stderr
    before = finished(tmp_path)
    assert set(before) == {("CLEVR-0", "random"), ("CLEVR-0", "wl")}

    result = study(tmp_path, *first)
    after = finished(tmp_path)
    assert len(after) == 6 and all(after[key] == run for key, run in before.items())
    assert result.stdout == (tmp_path / "results.md").read_text(encoding="utf-8")
    with (tmp_path / "results.csv").open() as stream:
        rows = {(row["task"], row["ranker"]): row for row in csv.DictReader(stream)}
    assert float(rows["CLEVR-0", "random"]["map"]) == pytest.approx(0.234, abs=0.001)
    assert float(rows["CLEVR-0", "wl"]["map"]) > float(rows["CLEVR-0.4", "wl"]["map_high"])
    plot = ElementTree.parse(tmp_path / "clevr-noise.svg")
    assert len(plot.findall("{*}circle")) == 3

    assert "other settings" in study(tmp_path, "--ranker", "random").stderr
    assert "is not a study" in study(tmp_path / "runs", *first).stderr
    assert "is not one of" in study(tmp_path, "--ranker", "best").stderr


@pytest.mark.parametrize(
    ("changes", "cap", "expected"),
    [
        ({"steps": 6, "patience": None}, None, ("steps", False)),
        ({"steps": 100, "patience": 1, "learning_rate": 0.0}, None, ("validation", False)),
        ({"steps": 10**6, "patience": None}, 0.001, ("time", True)),
    ],
)
def test_runs_say_why_they_stopped(tmp_path, monkeypatch, changes, cap, expected):
    monkeypatch.setattr(SubtreeBag, "recipe", replace(SubtreeBag.recipe, **changes))
    run_study(tmp_path, None, plan.QUICK, ["CLEVR-0"], ["subtrees"], cap)
    (run,) = finished(tmp_path).values()
    assert (run.stopped_by, run.squeezed) == expected


def test_every_trained_ranker_of_the_plan_exists():
    encoding = Encoding.of(plan.build("CLEVR-0", None, plan.QUICK)[0].corpus)
    built = {
        json.dumps([arch, TrainedRanker.build(arch, encoding, **settings).settings])
        for name, settings in plan.TRAINED.values()
        for arch in ["gxnet-walks" if "walks" in settings else name]
    }
    assert len(built) == len(plan.TRAINED)


def test_the_report_pairs_queries(tmp_path):
    (folder := tmp_path / "runs" / "MUTAG").mkdir(parents=True)
    values = {"random": [0.1, 0.5, 0.8], "shortest-path": [0.2, 0.6, 0.9], "auto": [0.1] * 3}
    for ranker, precisions in values.items():
        run = Run("MUTAG", ranker, precisions, precisions)
        (folder / f"{ranker}.json").write_text(json.dumps(asdict(run)))
    text = write_report(tmp_path)
    assert "**+0.100 ± 0.000**" in text and text.endswith("| no |\n")
