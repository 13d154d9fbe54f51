"""Miniature folders, read by the ogb package as well."""

import gzip
from pathlib import Path

import numpy as np
import pytest
import torch
from ogb import lsc

import graphseer as gs
from tests.molecules import LOGP, ORDINARY

SMILES = [*ORDINARY[:59], "not a molecule"]
ORDER = np.r_[np.random.default_rng(0).permutation(59), 59]
VERSIONS = {
    "pcqm4m-v2": (lsc.PCQM4Mv2Dataset, lsc.PCQM4Mv2Evaluator, ["test-dev", "test-challenge"]),
    "pcqm4m_kddcup2021": (lsc.PCQM4MDataset, lsc.PCQM4MEvaluator, ["test"]),
}


def miniature(name, tests, convert=np.asarray):
    folder = Path("root", name)
    (folder / "raw").mkdir(parents=True)
    (folder / "RELEASE_v1.txt").touch()
    splits = {"train": ORDER[:30], "valid": ORDER[30:42]}
    splits |= dict(zip(tests, np.array_split(ORDER[42:], len(tests)), strict=True))
    torch.save({key: convert(rows) for key, rows in splits.items()}, folder / "split_dict.pt")
    rows = (f"{i},{s},{LOGP[i] if i in ORDER[:42] else ''}\n" for i, s in enumerate(SMILES))
    with gzip.open(folder / "raw/data.csv.gz", "wt") as table:
        table.writelines(["idx,smiles,homolumogap\n", *rows])
    return folder


@pytest.mark.parametrize("name", VERSIONS)
def test_splits_scores_and_submissions_agree_with_ogb(graphseer, name):
    dataset, evaluator, tests = VERSIONS[name]
    folder = miniature(name, tests, torch.as_tensor)
    theirs = dataset("root", only_smiles=True)
    splits = theirs.get_idx_split()
    exact = "--precision", "fp32", "--threads", 1
    log = graphseer("train", "-i", "root", "-o", "m", "--epochs", 2, *exact).stderr
    assert "Training on 30 molecules, validating on 12." in log
    model = gs.Model.load("m", precision="fp32")

    def predicted(split):
        values = np.asarray(gs.predict([theirs[int(row)][0] for row in splits[split]], model))
        return np.nan_to_num(values, nan=theirs.labels[splits["train"]].mean())

    pair = {"y_true": theirs.labels[splits["valid"]], "y_pred": predicted("valid")}
    (scores,) = graphseer("evaluate", "-i", folder, "--model", "m", *exact).rows
    assert float(scores["mae"]) == pytest.approx(evaluator().eval(pair)["mae"], abs=1e-5)

    graphseer("featurize", "-i", folder, "-o", "f", "--conformers", "none", "--threads", 1)
    graphseer("ogb-submit", "-i", folder, "--model", "m", "-o", "a", *exact)
    graphseer("ogb-submit", "-i", folder, "--model", "m", "-o", "b", "--features", "f", *exact)
    for split, size in zip(tests, [147_037, 147_432] if tests[1:] else [377_423], strict=True):
        # ogb insists on the real length, so its copy is padded.
        padded = {"y_pred": np.resize(predicted(split), size)}
        evaluator().save_test_submission(padded, "theirs", *[split] * (split != "test"))
    for expected in Path("theirs").iterdir():
        for ours in ("a", "b"):
            found, wanted = np.load(Path(ours, expected.name)), np.load(expected)
            assert (found.files, found["y_pred"].dtype) == (wanted.files, wanted["y_pred"].dtype)
            values = found["y_pred"]
            assert len(values) == 18 // len(tests)
            np.testing.assert_allclose(values, wanted["y_pred"][: len(values)], atol=1e-4)


def test_numpy_splits_apply_to_a_featurised_folder_but_to_no_other_table(graphseer):
    folder = miniature("pcqm4m-v2", ["test-dev"])
    graphseer("featurize", "-i", folder, "-o", "f", "--conformers", "none", "--threads", 1)
    options = "-o", "m", "--split", folder, "--epochs", 1, "--threads", 1
    log = graphseer("train", "-i", "f", *options, "--folds", 2).stderr
    assert "Training on 30 molecules, validating on 2 folds and 12." in log
    Path("t.csv").write_text("smiles,y\nC,1\nCC,5\n")
    assert "are for 60 rows" in graphseer("train", "-i", "t.csv", *options, status=1).stderr


def test_code_in_a_split_file_is_never_run(graphseer):
    class Trap:
        def __reduce__(self):
            return open, ("sprung", "w")

    folder = miniature("pcqm4m-v2", ["test-dev"], lambda rows: Trap())
    assert (
        "does not hold OGB's splits" in graphseer("train", "-i", folder, "-o", "m", status=1).stderr
    )
    assert not Path("sprung").exists()


def test_a_table_saved_by_a_spreadsheet_is_read_unless_it_was_sorted(graphseer):
    folder = miniature("pcqm4m-v2", ["test-dev"])
    table, name = folder / "raw/data.csv.gz", "y_pred_pcqm4m-v2_test-dev.npz"
    header, *rows = gzip.decompress(table.read_bytes()).decode().splitlines()
    graphseer("ogb-submit", "-i", folder, "-o", "clean")

    def save(lines):
        text = "\r\n".join([header.upper(), "", *lines, ",,"]).replace(",", ";")
        table.write_bytes(gzip.compress(text.encode("utf-16")))

    save(rows)
    graphseer("ogb-submit", "-i", folder, "-o", "saved")
    np.testing.assert_array_equal(*(np.load(Path(n, name))["y_pred"] for n in ("clean", "saved")))

    save(sorted(rows, key=lambda row: row.split(",")[1]))
    graphseer("featurize", "-i", folder, "-o", "f", "--conformers", "none")
    submit = "ogb-submit", "-o", "sorted"
    for command in (submit, [*submit, "--features", "f"], ["evaluate"], ["train", "-o", "m"]):
        assert "is not in OGB's order" in graphseer(*command, "-i", folder, status=1).stderr
