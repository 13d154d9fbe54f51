import json
import re
import time
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from rdkit import Chem
from rdkit.Chem import AllChem

import graphseer as gs
from graphseer.chem.environments import environments
from graphseer.prediction import ensemble, fitting
from graphseer.prediction.plans import Plan
from graphseer.prediction.presets import get_preset
from tests.molecules import LOGP, ORDINARY
from tests.prediction.tables import column, labelled, read, write

TRAIN = "train", "-i", "t.csv", "--epochs", 1, "--threads", 1, "--precision", "fp32"


def alone(model, position, smiles):
    """What one member predicts by itself."""
    one = replace(model, members=[model.members[position]], weights=[1.0], groups=[0])
    return np.asarray(gs.predict(smiles, one))


def test_out_of_fold_predictions_come_from_the_member_that_never_saw_the_row(graphseer):
    rows = [(f"{i:03d}", ORDINARY[i], LOGP[i], i % 3 * 7) for i in range(45)]
    write("t.csv", ["id", "smiles", "logp", "series"], [*rows, ("bad", "?", 1, 0)])
    log = graphseer(*TRAIN, "-o", "m", "--folds", 3, "--split", "series").stderr
    assert "Targets: logp." in log
    found, model = read("m.oof.csv"), gs.Model.load("m", precision="fp32")
    assert [row["id"] for row in found] == [row[0] for row in rows]
    smiles, folds = [row["smiles"] for row in found], column(found, "fold").astype(int)
    each = np.array([alone(model, fold, smiles) for fold in range(3)])
    np.testing.assert_allclose(column(found, "pred_logp"), each[folds, range(45)], atol=1e-4)
    np.testing.assert_allclose(gs.predict(smiles, model), each.mean(axis=0), atol=1e-4)
    inside = abs(column(found, "pred_logp") - LOGP[:45]) - 1e-5
    assert (inside <= column(found, "pred_logp_high") - column(found, "pred_logp")).sum() == 42

    assert sorted(path.name for path in Path("m").iterdir()) == [
        "graphseer.json",
        "weights.safetensors",
    ]
    stored = Path("m/graphseer.json").read_text()
    assert not any(text in stored for text in (*smiles, *(f"{y}," for y in LOGP[:45])))


def test_finished_members_survive_an_interruption(graphseer, monkeypatch):
    labelled("t.csv", slice(30))
    graphseer(*TRAIN, "-o", "whole", "--folds", 3)
    fit, seeds = ensemble.fit_network, []

    def interrupted(*arguments, **settings):
        seeds.append(settings["seed"])
        if len(seeds) in (3, 4):
            raise KeyboardInterrupt
        return fit(*arguments, **settings)

    monkeypatch.setattr(ensemble, "fit_network", interrupted)
    graphseer(*TRAIN, "-o", "m", "--folds", 3, status=1)
    assert not Path("m").exists()
    assert "have changed" in graphseer(*TRAIN, "-o", "m", "--folds", 2, status=1).stderr
    assert "Reusing 2 of 3" in graphseer(*TRAIN, "-o", "m", "--folds", 3).stderr
    assert seeds == [0, 1, 2, 0, 2]
    for file in ("/weights.safetensors", ".oof.csv"):
        assert Path(f"m{file}").read_bytes() == Path(f"whole{file}").read_bytes()
    assert not Path("m.partial").exists()


def test_members_side_by_side_equal_members_in_turn(graphseer, monkeypatch):
    labelled("t.csv", slice(30))
    graphseer(*TRAIN, "-o", "one")
    monkeypatch.setattr(ensemble, "ATOMS_WORTH_WORKERS", 0)
    monkeypatch.setattr(ensemble, "fit_network", None)  # so only another process can train
    graphseer(*TRAIN, "-o", "two", "--threads", 2)
    assert (
        Path("one/weights.safetensors").read_bytes() == Path("two/weights.safetensors").read_bytes()
    )


def test_the_recipe_has_the_members_and_weights_of_the_report(graphseer):
    labelled("t.csv", slice(24))
    log = graphseer(*TRAIN, "-o", "m", "--recipe", "kdd2021").stderr
    table = re.findall(r"(?m)^(Graphormer|ExpC\*) +(\w+) +(\d) +\S+ +(\S+) +(\S+)$", log)
    folds = [(str(n), str(n)) for n in range(8)]
    assert [row[1:3] for row in table] == [*folds, ("All", "0"), ("All", "1"), *folds]
    assert [row[3] == "-" for row in table] == [False] * 8 + [True] * 2 + [False] * 8
    published = np.array([5, 5, 5, 8, 5, 8, 8, 5, 5, 8, 5, 5, 5, 3, 5, 3, 5, 3]) / 96
    np.testing.assert_allclose([float(row[4]) for row in table], published, atol=6e-4)
    model = gs.Model.load("m", precision="fp32")
    each = np.array([alone(model, position, ORDINARY[30:33]) for position in range(18)])
    expected = np.roll(published, 8) @ each  # ExpC* is stored first
    np.testing.assert_allclose(gs.predict(ORDINARY[30:33], model), expected, atol=1e-4)


def test_the_paper_recipe_plans_the_published_networks():
    plan = Plan(preset="paper", recipe="kdd2021")
    members = plan.assignments(3_400_000, 1, 0, None, print)
    assert [each.learner.config.width for each in members] == [600] * 8 + [768] * 10
    assert plan.featurisation.conformers == "paper"
    for each in members:
        assert (
            plan.featurisation.covering([plan.featurisation, each.learner.featurisation])
            == plan.featurisation
        )


def test_trees_stay_only_where_they_help(graphseer, monkeypatch):
    def tree_weight(name, *options):
        graphseer("train", "-i", name, "-o", "m", "--threads", 1, "--members", 1, *options)
        members = json.loads(Path("m/graphseer.json").read_text())["members"]
        return sum(member["weight"] for member in members if member["kind"] == "trees")

    # After one epoch a network knows little. The trees read Crippen's logP.
    assert tree_weight(labelled("t.csv", slice(300)), "--epochs", 1) > 0.6
    np.testing.assert_allclose(gs.predict(ORDINARY[300:], "m"), LOGP[300:], atol=0.7)
    assert tree_weight("t.csv", "--epochs", 1, "--no-trees") == 0
    grow = ensemble.grow_trees

    def grow_badly(*arguments):
        trees = grow(*arguments)
        return replace(trees, offsets=trees.offsets + 30)

    monkeypatch.setattr(ensemble, "grow_trees", grow_badly)
    assert tree_weight(labelled("t.csv", slice(100)), "--epochs", 1) == 0


def test_a_replicated_compound_leaves_no_trace_in_the_model(graphseer):
    secret = "FC(F)(F)[Si](Br)(Br)P(I)I"
    rows = [*zip(ORDINARY[:80], LOGP, strict=False), *[(secret, 50)] * 12]
    write("v.csv", ["smiles", "y"], zip(ORDINARY[200:230], LOGP[200:], strict=False))
    graphseer(
        *TRAIN[:2], write("t.csv", ["smiles", "y"], rows), "--valid", "v.csv", *TRAIN[3:], "-o", "m"
    )
    model, graph = gs.Model.load("m"), gs.featurize(secret, "none")
    assert not np.isin(environments(graph).view(np.int64)[1:], model.members[0].vocabulary).any()
    assert model.domain.novelty(graph) > 0.9


def test_members_share_a_time_limit(monkeypatch):
    """On a clock that only training steps move."""
    clock, loss = SimpleNamespace(now=0.0), fitting.Supervised.loss

    def slow_loss(*arguments):
        clock.now += 1
        return loss(*arguments)

    monkeypatch.setattr(fitting.Supervised, "loss", slow_loss)
    monkeypatch.setattr(time, "monotonic", lambda: clock.now)
    model = gs.ExpCRegressor(folds=3, time_limit=30, trees=False, n_jobs=1, random_state=0)
    steps = [m["steps"] for m in model.fit(ORDINARY[:60], LOGP[:60]).model_.training["members"]]
    assert 26 <= sum(steps) <= 30
    assert min(steps) >= 8


def test_fine_tuning_starts_from_what_a_model_knows(graphseer):
    gaps = np.asarray(gs.predict(ORDINARY[:80]))
    gaps = 23.06 * gaps - 40  # other units, from another zero
    rows = [(s, gap, int("Cl" in s)) for s, gap in zip(ORDINARY[:30], gaps, strict=False)]
    write("t.csv", ["smiles", "HomoLumoGap", "chloro"], rows)

    def error(*options):
        graphseer(*TRAIN, "-o", "m", *options)
        return abs(gs.predict(ORDINARY[30:80], "m").values[:, 0] - gaps[30:]).mean()

    assert error("--from", "bundled") < 0.5 * error()
    assert "would overwrite m" in graphseer(*TRAIN, "-o", "m", "--from", "m", status=1).stderr


def test_the_pretrained_start_knows_chemistry_that_forty_rows_do_not_teach():
    def error(**settings):
        model = gs.ExpCRegressor(epochs=8, members=1, random_state=0, n_jobs=1, **settings)
        return abs(model.fit(ORDINARY[:40], LOGP[:40]).predict(ORDINARY[40:]) - LOGP[40:]).mean()

    assert error() < 0.8 * error(pretrained=False)


def test_the_command_can_leave_the_pretrained_start_out(graphseer, monkeypatch):
    labelled("t.csv", slice(20))
    monkeypatch.setattr(fitting, "PRETRAINED", Path("missing"))
    graphseer(*TRAIN, "-o", "m", "--members", 1, "--no-pretrained")
    assert "missing" in graphseer(*TRAIN, "-o", "m", status=1).stderr


def test_only_the_network_that_was_pretrained_starts_from_it():
    def starts(n_rows, **settings):
        members = Plan(trees=False, **settings).assignments(n_rows, 1, 0, None, print)
        return {member.start is not None for member in members}

    assert starts(1000) == {True}
    older = get_preset("expc").featurisation  # a featurised folder without the contributions
    for other in ({"preset": "paper"}, {"arch": "graphormer"}, {"stored": older}):
        assert starts(1000, **other) == {False}
    assert starts(40_000) == {False}


def test_training_ends_with_a_report_beside_the_model(graphseer):
    rows = [(s, y, int("Cl" in s)) for s, y in zip(ORDINARY[:50], LOGP, strict=False)]
    write("t.csv", ["smiles", "<b>logp", "chloro"], rows)
    graphseer(*TRAIN, "-o", "out/m")
    page = Path("out/m.report.html").read_text(encoding="utf-8")
    for expected in ("&lt;b&gt;logp", "ROC", "Widest fifth", "ExpC*, seed 1", "line "):
        assert expected in page
    Path("t.csv").rename("m.oof.csv")
    assert "would overwrite" in graphseer("train", "-i", "m.oof.csv", "-o", "m", status=1).stderr


def write_geometries(name, smiles, stretch=lambda row: 1, shuffle=False):
    with Chem.SDWriter(name) as writer:
        for row, text in enumerate(smiles):
            mol = Chem.AddHs(Chem.MolFromSmiles(text))
            AllChem.EmbedMolecule(mol, randomSeed=1)
            AllChem.MMFFOptimizeMolecule(mol)
            mol.GetConformer().SetPositions(stretch(row) * mol.GetConformer().GetPositions())
            if shuffle:
                mol = Chem.RenumberAtoms(mol, list(range(mol.GetNumAtoms()))[::-1])
            mol.SetProp("y", str(stretch(row)))
            writer.write(mol)
    return name


def test_sdf_coordinates_are_read_when_asked(graphseer):
    smiles = ORDINARY[:12]
    plain = write_geometries("t.sdf", smiles, lambda row: 1 + row / 100)
    for mol, graph in zip(Chem.SDMolSupplier(plain), gs.featurize(plain, "file"), strict=True):
        ends = [(bond.GetBeginAtomIdx(), bond.GetEndAtomIdx()) for bond in mol.GetBonds()]
        expected = [Chem.Get3DDistanceMatrix(mol)[pair] for pair in ends]
        lengths = np.linalg.norm(np.subtract(*graph.coords[np.array(graph.arcs())]), axis=1)
        np.testing.assert_allclose(np.sort(lengths)[::2], sorted(expected), atol=1e-4)

    options = "--arch", "graphormer", "--conformers", "file", "--threads", 1
    graphseer("train", "-i", plain, "-o", "m", "--epochs", 2, *options)
    model = gs.Model.load("m", precision="fp32")
    before = np.asarray(gs.predict(plain, model))
    new = write_geometries("new.sdf", smiles, lambda row: 1 + row / 100 + row % 2, shuffle=True)
    after = column(graphseer("predict", "-i", new, "--model", "m", *TRAIN[-2:]).rows, "pred_y")
    assert (abs(after - before) > 3e-6).tolist() == [False, True] * 6
    np.testing.assert_allclose(gs.predict(list(Chem.SDMolSupplier(new)), model), after, atol=1e-5)
    assert "no 3D coordinates" in gs.predict("CCO", "m").errors[0]
    assert (
        "--arch graphormer"
        in graphseer("train", "-i", new, "-o", "n", *options[2:], status=1).stderr
    )


def test_the_noise_fit_recovers_a_known_stretch(graphseer):
    alkanes = ["CCCC", "CCC(C)C", "CCCCC", "CC(C)C"]
    write_geometries("t.sdf", alkanes, lambda row: 1.1, shuffle=True)
    (found,) = graphseer("fit-noise", "-i", "t.sdf", "--threads", 1).rows
    assert (found["molecules"], found["bonds"]) == ("4", "14")
    assert float(found["mu"]) == pytest.approx(0.153, abs=0.004)  # a tenth of a C-C bond
    assert 0 < float(found["b"]) < 0.005
    assert "no bonds with 3D" in graphseer("fit-noise", "-i", labelled("t.csv"), status=1).stderr


def test_a_member_cut_short_is_not_reused_under_a_longer_limit(graphseer, monkeypatch):
    labelled("t.csv", slice(30))
    fit = ensemble.fit_network

    def only_the_first(*arguments, **settings):
        if settings["seed"]:
            raise KeyboardInterrupt
        return fit(*arguments, **settings)

    monkeypatch.setattr(ensemble, "fit_network", only_the_first)
    logs = [
        graphseer(*TRAIN, "-o", "m", "--time-limit", s, status=1).stderr for s in (9e3, 9e3, 9e4)
    ]
    assert ["Reusing 1" in log for log in logs] == [False, True, False]


def test_a_wide_table_is_featurised_with_few_open_files(graphseer):
    resource = pytest.importorskip("resource")
    write("t.csv", ["smiles", *(f"assay{i}" for i in range(300))], [["CCO", *range(300)]])
    before = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (256, before[1]))
    try:
        graphseer("featurize", "-i", "t.csv", "-o", "f", "--conformers", "none", "--threads", 1)
        assert graphseer("predict", "-i", "f", "--threads", 1).rows[0]["assay299"] == "299"
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, before)
