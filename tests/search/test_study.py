import csv
import json
from dataclasses import asdict, replace
from xml.etree import ElementTree

import pytest
from click.testing import CliRunner

from graphseer.cli import main
from graphseer.search import training
from graphseer.search.encoding import Encoding
from graphseer.search.judged import Judged
from graphseer.search.neural.subtrees import SubtreeBag
from graphseer.search.study import plan
from graphseer.search.study.report import write_report
from graphseer.search.study.runs import Run, finished, run_study
from graphseer.search.trained import TrainedRanker
from graphseer.search.training import fit_and_record
from graphseer.training.optimizers import Recipe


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
    assert {"wl", "random"} & {text.strip() for text in plot.getroot().itertext()} == {"random"}

    assert "other settings" in study(tmp_path, "--ranker", "random").stderr
    assert "is not a study" in study(tmp_path / "runs", *first).stderr
    assert "is not one of" in study(tmp_path, "--ranker", "best").stderr


def study_subtrees(folder, monkeypatch, cap=None, **changes):
    monkeypatch.setattr(SubtreeBag, "recipe", replace(SubtreeBag.recipe, **changes))
    run_study(folder, None, plan.QUICK, ["CLEVR-0"], ["subtrees"], cap)
    (run,) = finished(folder).values()
    return run


def test_a_schedule_is_repeated_while_validation_improves(tmp_path, monkeypatch):
    maps, validate = (
        [0.3, 0.4, 0.5, 0.45, 0.6, 0.7, 0.704, 0.6, 0.9, 0.9],
        training._Ranking.validate,
    )

    def scripted(task):
        monkeypatch.setattr(Judged, "average_precision", lambda *_: maps[len(task.course.maps)])
        return validate(task)

    monkeypatch.setattr(training._Ranking, "validate", scripted)
    run = study_subtrees(tmp_path, monkeypatch, steps=6, validations=2, patience=2)
    assert run.valid_maps == pytest.approx(maps[:8])
    assert (run.stopped_by, run.squeezed, run.steps) == ("validation", False, 6 * 4)


def test_a_run_that_learns_nothing_stops_early(tmp_path, monkeypatch):
    run = study_subtrees(tmp_path, monkeypatch, steps=96, patience=1, learning_rate=0.0)
    assert run.stopped_by == "validation" and run.steps < 10


def test_a_capped_run_is_marked(tmp_path, monkeypatch):
    run = study_subtrees(tmp_path, monkeypatch, cap=0.001)
    assert (run.stopped_by, run.squeezed) == ("time", True)
    assert " t |" in write_report(tmp_path)


def test_the_best_weights_and_their_map_are_kept():
    train, valid = plan.build("CLEVR-0.4", None, plan.QUICK)[0].split()
    wild = Recipe(steps=30, learning_rate=1.0, validations=6, patience=6, decay_stages=1)
    ranker, course = fit_and_record(train, valid, "subtrees", recipe=wild, until_flat=True)
    assert len(course.maps) > 6 and course.maps[-1] < max(course.maps) == ranker.valid_map
    assert valid.average_precisions(ranker).mean() == pytest.approx(ranker.valid_map)


def test_a_repeat_that_diverges_keeps_the_earlier_weights(monkeypatch):
    train, valid = plan.build("CLEVR-0.4", None, plan.QUICK)[0].split()
    monkeypatch.setattr(training, "_gentler", lambda recipe: replace(recipe, learning_rate=1e38))
    short = Recipe(steps=6, learning_rate=0.01, validations=2, patience=2)
    ranker, course = fit_and_record(train, valid, "subtrees", recipe=short, until_flat=True)
    assert len(course.maps) == 4 and not ranker.network.training
    assert valid.average_precisions(ranker).mean() == pytest.approx(max(course.maps[:2]))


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
