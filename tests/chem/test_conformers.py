import numpy as np
import pytest
from rdkit import Chem
from rdkit.Chem import AllChem

from graphseer.chem.conformers import coordinates
from tests.molecules import HARD, ORDINARY


def bond_lengths(mol, positions):
    ends = np.array([(b.GetBeginAtomIdx(), b.GetEndAtomIdx()) for b in mol.GetBonds()])
    return np.linalg.norm(positions[ends[:, 0]] - positions[ends[:, 1]], axis=1)


@pytest.mark.parametrize("mode", ["fast", "paper"])
def test_bond_lengths_are_those_of_a_converged_force_field(mode):
    differences = []
    for mol in map(Chem.MolFromSmiles, ORDINARY[:12]):
        full = Chem.AddHs(mol)
        AllChem.EmbedMolecule(full, randomSeed=5)
        AllChem.MMFFOptimizeMolecule(full, maxIters=2000)
        expected = bond_lengths(mol, full.GetConformer().GetPositions())
        differences += list(bond_lengths(mol, coordinates(mol, mode)[0]) - expected)
    assert np.abs(differences).mean() < 0.01


def test_paper_mode_keeps_the_lowest_energy():
    butane = coordinates(Chem.MolFromSmiles("CCCC"), "paper")[0]
    assert np.linalg.norm(butane[0] - butane[3]) > 3.7  # anti; gauche is 3.1 Å


@pytest.mark.parametrize("mode", ["fast", "paper"])
def test_stereochemistry_survives(mode):
    for smiles in ("C[C@H](N)C(=O)O", "C[C@@H](N)C(=O)O", "C/C=C\\CC", "C/C=C/CC"):
        mol = Chem.MolFromSmiles(smiles)
        expected, conformer = Chem.MolToSmiles(mol), Chem.Conformer(mol.GetNumAtoms())
        conformer.SetPositions(coordinates(mol, mode)[0])
        mol.AddConformer(conformer)
        Chem.AssignStereochemistryFrom3D(mol)
        assert Chem.MolToSmiles(mol) == expected


@pytest.mark.parametrize(
    ("smiles", "note"),
    [
        ("CCO", ""),
        (HARD["boron"], "MMFF has no parameters"),
        ("O[C@H]1C[C@@H]2CC[C@@H]1C2", "without stereochemistry"),
        (HARD["too large to embed"], "no conformer"),
    ],
)
def test_fallbacks_are_reported(smiles, note):
    positions, reported = coordinates(Chem.MolFromSmiles(smiles), "fast")
    assert note in reported if note else not reported
    assert np.isnan(positions).all() if note == "no conformer" else np.isfinite(positions).all()


def test_the_molecule_is_left_as_it_was():
    mol = Chem.MolFromSmiles(HARD["pyridone"])
    before = mol.ToBinary()
    coordinates(mol, "fast")
    assert mol.ToBinary() == before
