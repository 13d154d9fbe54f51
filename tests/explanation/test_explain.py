import csv
import itertools
import json
import random
from dataclasses import replace
from pathlib import Path

import numpy as np
import openpyxl
import pytest
from pyarrow import parquet
from rdkit import Chem, DataStructs
from rdkit.Chem import rdDistGeom, rdFingerprintGenerator

import graphseer as gs
from graphseer.explanation import occlusion
from graphseer.graphs.ragged import owners
from graphseer.prediction.targets import Target
from tests.molecules import HARD, LOGP, ORDINARY, SPELLINGS, UNREADABLE, respelled
from tests.pages import HOSTILE, parse, pictures, words


def write_csv(path, rows):
    with path.open("w", newline="") as stream:
        csv.writer(stream).writerows(rows)


def test_the_counted_group_ranks_first_in_held_out_molecules(graphseer, tmp_path):
    """The other groups share the nitrile's elements and its triple bond."""
    cores = ["c1c({})cc({})cc1{}", "C({})CC({})CC{}", "C1C({})CC({})OC1{}", "c1({})nc({})sc1{}"]
    groups = ["C#N", "C#C", "N", "CN", "C(=O)N", "O", "Cl", "c2ccncc2"]
    made = (core.format(*g) for core in cores for g in itertools.product(groups, repeat=3))
    smiles = sorted({Chem.CanonSmiles(text) for text in made})
    random.Random(0).shuffle(smiles)
    nitrile = Chem.MolFromSmarts("C#N")
    matches = {text: Chem.MolFromSmiles(text).GetSubstructMatches(nitrile) for text in smiles}
    write_csv(tmp_path / "t.csv", [("smiles", "n"), *((s, len(matches[s])) for s in smiles[:300])])
    held_out = [respelled(text, 0) for text in smiles[300:] if matches[text]][:200]

    graphseer("train", "-i", "t.csv", "-o", "model", "--epochs", 8, "--threads", 1)
    explained = gs.explain(held_out, "model")

    right = []
    for text, values in zip(held_out, explained.contributions, strict=True):
        group = set(itertools.chain(*Chem.MolFromSmiles(text).GetSubstructMatches(nitrile)))
        right.append(set(np.argsort(-values[:, 0])[: len(group)]) == group)
    assert len(right) == 200 and np.mean(right) >= 0.95


@pytest.fixture(scope="module")
def additive():
    """A model that adds up a number for each atom, which `worth` gives independently."""
    model = gs.Model.load()

    def estimate(graphs):
        column = dict(zip(graphs.schema.node_columns, graphs.node_labels.T * 1.0, strict=True))
        each = column["element"] + 1 + column["hydrogens"] / 10 + (column["charge"] - 5) / 100
        each += (column["chiral_centre"] == 1) / 1000
        values = np.bincount(owners(graphs.node_ptr), each, len(graphs))[:, None]
        return values, values

    def predict(graphs, real=model.predict):
        return replace(real(graphs), values=estimate(graphs)[0])

    model.targets, model.estimate, model.predict = [Target("y")], estimate, predict
    return model


def worth(mol):
    """For each atom of a molecule that may have hydrogens of its own."""
    for atom in mol.GetAtoms():
        atom.SetIntProp("place", atom.GetIdx())
    values, parsed = np.zeros(mol.GetNumAtoms()), Chem.RemoveHs(mol)
    Chem.AssignStereochemistry(parsed, cleanIt=True, force=True)
    for atom in parsed.GetAtoms():
        is_r = atom.HasProp("_CIPCode") and atom.GetProp("_CIPCode") == "R"
        parts = atom.GetAtomicNum(), atom.GetTotalNumHs(), atom.GetFormalCharge(), is_r
        values[atom.GetIntProp("place")] = np.dot(parts, [1, 0.1, 0.01, 0.001])
    return values


def as_written(smiles):
    options = Chem.SmilesParserParams()
    options.removeHs = False
    return Chem.MolFromSmiles(smiles.strip(), options)


MIRRORED = "C[C@H](O)CC[C@H](C)O"  # its two halves differ only in being R and S
LOOKALIKES = [MIRRORED, "c1c[nH]cn1", "[O-]c1ccc(O)cc1", "C1CC1.C1CC1.C1CCCCC1", "OCC([H])(F)[H]"]


def test_contributions_are_in_the_order_of_the_smiles(additive, monkeypatch):
    smiles = [*LOOKALIKES, *itertools.chain(*SPELLINGS), *HARD.values(), *ORDINARY[:20]]
    smiles += [respelled(text, seed) for text in LOOKALIKES for seed in range(4)]
    monkeypatch.setattr(occlusion, "_BATCH_ATOMS", 5000)

    explained = gs.explain(smiles, additive)

    for text, values in zip(smiles, explained.contributions, strict=True):
        np.testing.assert_allclose(values[:, 0], worth(as_written(text)), atol=1e-6, err_msg=text)


def test_contributions_are_in_the_order_of_a_molfile_or_an_rdkit_molecule(additive, tmp_path):
    mols = [Chem.AddHs(Chem.MolFromSmiles(text)) for text in LOOKALIKES]
    shuffled = (np.random.default_rng(0).permutation(mol.GetNumAtoms()).tolist() for mol in mols)
    mols = list(map(Chem.RenumberAtoms, mols, shuffled))
    (tmp_path / "m.sdf").write_text("".join(Chem.MolToMolBlock(mol) + "$$$$\n" for mol in mols))

    for given in (mols, tmp_path / "m.sdf"):
        for mol, values in zip(mols, gs.explain(given, additive).contributions, strict=True):
            np.testing.assert_allclose(values[:, 0], worth(mol), atol=1e-6)


def test_occlusion_removes_an_atom_with_its_bonds():
    graphs = gs.featurize(["CC(N)=O", "c1ccsc1"], conformers="none")

    for atom in range(4):
        cut = occlusion._without(graphs, np.array([atom, atom]))
        for row in range(2):
            arcs = zip(*graphs[row].arcs(), graphs[row].edge_labels.tolist(), strict=True)
            kept = [(u - (u > atom), v - (v > atom), e) for u, v, e in arcs if atom not in (u, v)]
            assert kept == list(zip(*cut[row].arcs(), cut[row].edge_labels.tolist(), strict=True))


def test_a_probability_is_explained_in_log_odds():
    model = gs.Model.load()
    plain = replace(model, targets=[Target("y")])
    yes_no = replace(model, targets=[Target("y", yes_no=True)], intervals=[None])

    [expected], [found] = (gs.explain("O=Nc1ccccc1", m).contributions for m in (plain, yes_no))

    np.testing.assert_allclose(found, expected, atol=1e-6)


def test_the_bundled_model_blames_the_chromophore_whatever_the_spelling():
    explained = gs.explain(["CCCCc1ccc(N=O)cc1", "O=Nc1ccc(CCCC)cc1", *UNREADABLE, "C" * 301])

    one, other, *rest = explained.contributions
    assert set(np.argsort(one[:, 0])[:2]) == {8, 9}
    np.testing.assert_allclose(one[[9, 8, 7, 0]], other[[0, 1, 2, 9]], atol=0.02)
    assert rest == [None] * len(rest) and all(explained.predictions.errors[2:-1])
    assert "not explained" in explained.predictions.notes[-1]
    assert np.isfinite(explained.predictions.values[-1])


@pytest.mark.parametrize("name", ["expc", "graphormer"])
def test_other_networks_are_explained_in_the_same_order(name):
    folder = Path(__file__).parents[1] / "prediction/stored/v1" / name
    spellings = ["N[C@@H](CCl)C(=O)O.[Na+]", "[Na+].OC(=O)[C@H](CCl)N", "O"]

    one, other, lone = gs.explain(spellings, gs.Model.load(folder, precision="fp32")).contributions

    np.testing.assert_allclose(one, other[[7, 4, 5, 6, 2, 3, 1, 0]], atol=1e-4)
    assert np.isfinite(lone).all() and len(np.unique(one[:, 0])) == 8


def test_explaining_adds_columns_and_changes_no_prediction(graphseer, tmp_path):
    write_csv(tmp_path / "m.csv", [("smiles", "n"), ("[H]OCC=O", 1), ("xx", 2), ("c1ccncc1", 3)])
    plain = graphseer("predict", "-i", "m.csv").rows
    graphseer("featurize", "-i", "m.csv", "-o", "stored", "--conformers", "none", "--threads", 1)

    rows = graphseer("predict", "-i", "m.csv", "--explain").rows
    for name in ("o.sdf", "o.jsonl", "o.parquet", "o.xlsx"):
        graphseer("predict", "-i", "m.csv", "--explain", "-o", name)

    assert graphseer("predict", "-i", "stored", "--explain").rows == rows
    column = "contrib_homolumogap"
    cells = [json.loads(row.pop(column) or "null") for row in rows]
    assert rows == plain and cells[1] is None
    np.testing.assert_allclose(cells[0], gs.explain("[H]OCC=O").contributions[0][:, 0], atol=0.02)
    assert parquet.read_table("o.parquet")[column].to_pylist() == cells
    assert [
        json.loads(line)[column] for line in (tmp_path / "o.jsonl").read_text().splitlines()
    ] == cells
    assert json.loads(list(openpyxl.load_workbook("o.xlsx").active.values)[1][-1]) == cells[0]
    # The SD record has no atom for the written hydrogen.
    assert json.loads(next(Chem.SDMolSupplier("o.sdf")).GetProp(column)) == cells[0][1:]


def test_nearest_measured_molecules(graphseer, tmp_path):
    known = [(f"m{n}", smiles, LOGP[n]) for n, smiles in enumerate(ORDINARY[:60])]
    query = "Clc1ccc(CO)cc1"
    odd = [("bad", "xx", 1), ("unmeasured", query, ""), ("failed", query, "n/a")]
    write_csv(tmp_path / "k.csv", [("ID", "smiles", "logP"), *odd, *known])
    morgan = rdFingerprintGenerator.GetMorganGenerator(radius=2, fpSize=2048).GetFingerprint
    ours, *theirs = (morgan(Chem.MolFromSmiles(s)) for s in [query, *ORDINARY[:60]])
    similarities = np.array(DataStructs.BulkTanimotoSimilarity(ours, theirs))

    result = graphseer("predict", "--smiles", query, "xx", "--measured", "k.csv", "--nearest", 2)

    row, unreadable = result.rows
    for rank, n in enumerate(np.argsort(-similarities, kind="stable")[:2], 1):
        found = [row[f"nearest_{rank}_{part}"] for part in ("id", "smiles", "logP", "similarity")]
        assert found[:3] == list(map(str, known[n]))
        assert float(found[3]) == pytest.approx(similarities[n], abs=1e-4)
    assert not unreadable["nearest_1_id"] and "nearest_3_id" not in row
    assert "line 2: not a valid SMILES" in result.stderr and "shown with: logP" in result.stderr


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["--measured", "names.csv"], 1, "has no column 'homolumogap'"),
        (["--measured", "names.csv", "-o", "names.csv"], 1, "would overwrite"),
        (["--nearest", 2], 2, "needs --measured"),
    ],
)
def test_refusals(graphseer, tmp_path, arguments, status, message):
    write_csv(tmp_path / "names.csv", [("smiles", "name"), ("CCO", "ethanol")])

    assert message in graphseer("predict", "--smiles", "C", *arguments, status=status).stderr


def test_the_page_is_whole_and_text_stays_text(graphseer, tmp_path):
    rows = [(f"CCCCN=O {HOSTILE}", HOSTILE), (HOSTILE, "bad")]
    write_csv(tmp_path / "m.csv", [("smiles", HOSTILE), *rows])
    write_csv(tmp_path / "k.csv", [("smiles", "id", "HomoLumoGap"), ("CCN=O", HOSTILE, ">3")])
    [expected, _] = graphseer("predict", "-i", "m.csv").rows

    graphseer("predict", "-i", "m.csv", "--explain", "--measured", "k.csv", "-o", "out.html")

    good, bad = parse(tmp_path / "out.html").find(".//tbody")
    shown = [f"{float(expected[f'pred_homolumogap{end}']):.2f}" for end in ("", "_low", "_high")]
    assert words(good[1]) == HOSTILE and words(good[2]) == "{} {} to {}".format(*shown)
    assert words(good[3]).startswith(f">3 HomoLumoGap {HOSTILE}")
    bluest = min(good[0].iter("circle"), key=lambda circle: circle.get("fill"))
    assert words(bluest).startswith(("N, atom 4: −", "O, atom 5: −"))
    assert words(bad.find(".//code")) == HOSTILE and bad.find(".//p[@class='error']") is not None


def test_notebooks_show_the_first_rows_with_pictures(tmp_path):
    smiles = ["xx", *ORDINARY[:24]]
    predicted, explained = gs.predict(smiles), gs.explain(smiles)
    explained.save_html(tmp_path / "all.html")

    plain, coloured = parse(predicted._repr_html_()), parse(explained._repr_html_())

    for cell in (plain, coloured):
        assert [words(code) for code in cell.iter("code")] == smiles[:20]
        assert len(pictures(cell, "molecule")) == 19 and "first 20 of 25" in words(cell)
    assert coloured.find(".//circle") is not None and plain.find(".//circle") is None
    assert len(pictures(parse(tmp_path / "all.html"), "molecule")) == 24


def test_rdkit_molecules_bring_their_coordinates():
    model = gs.Model.load(Path(__file__).parent.parent / "prediction/stored/v1/graphormer")
    [member] = model.members
    features = replace(member.featurisation, conformers="file")
    model = replace(model, members=[replace(member, featurisation=features)])
    mol = Chem.AddHs(Chem.MolFromSmiles("CC(C)CO"))
    rdDistGeom.EmbedMolecule(mol, randomSeed=0)
    why = gs.explain([Chem.RemoveHs(mol)], model)
    assert why.predictions.errors == [""]
    assert why.contributions[0].shape == (5, len(model.targets))
