"""From the atoms of a parsed molecule back to their places in what the user wrote.

Parsing drops most written hydrogens, and the SMILES of a molfile lists its atoms in another order.
"""

from rdkit import Chem, rdBase


def smiles_atom_numbers(smiles: str) -> list[int]:
    """For each atom that parsing keeps, its position among the atoms written in the SMILES."""
    options = Chem.SmilesParserParams()
    options.removeHs = False
    with rdBase.BlockLogs():
        mol = Chem.MolFromSmiles(smiles, options) or Chem.MolFromSmiles(smiles.split()[0], options)
        return _kept_atoms(mol)[1]


def molfile_atom_numbers(block: str) -> list[int]:
    """For each atom of the SMILES that `molfile_to_smiles` gives, its position in the molfile."""
    with rdBase.BlockLogs():
        if (written := Chem.MolFromMolBlock(block, removeHs=False)) is None:
            return []
        mol, numbers = _kept_atoms(written)
        Chem.MolToSmiles(mol, canonical=False)
    order = mol.GetProp("_smilesAtomOutputOrder").strip("[],").split(",")
    return [numbers[int(atom)] for atom in order if atom]


def _kept_atoms(mol: Chem.Mol) -> tuple[Chem.Mol, list[int]]:
    if mol.GetNumAtoms() == mol.GetNumHeavyAtoms():
        return mol, list(range(mol.GetNumAtoms()))
    for atom in mol.GetAtoms():
        atom.SetIntProp("position", atom.GetIdx())
    mol = Chem.RemoveHs(mol)
    return mol, [atom.GetIntProp("position") for atom in mol.GetAtoms()]
