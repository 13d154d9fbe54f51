"""SMILES to `Graphs`."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import zip_longest

import numpy as np
from rdkit import Chem

from graphseer.chem.atoms_and_bonds import Packed
from graphseer.chem.columns import SPELLING_DEPENDENT, Featurisation
from graphseer.chem.features import Molecules
from graphseer.chem.parsing import canonical, parse_smiles
from graphseer.errors import InputError
from graphseer.graphs import Graphs, Strings
from graphseer.graphs.canonical import in_canonical_order

# The order is the same for every featurisation, so that any subset of columns agrees with it.
_ATOM_KEY = ("element", "charge", "hydrogens", "radicals", "aromatic", "chiral_centre")
_BOND_KEY = ("bond_type", "bond_stereo", "smallest_ring")


def featurise(
    smiles: Sequence[str], featurisation: Featurisation, molfiles: Sequence[str] = ()
) -> Graphs:
    """One graph for each SMILES, with the text columns `note` and `error`.

    A SMILES that can't be read gives a graph without nodes, so rows never shift. `molfiles` hold
    the coordinates of the conformer mode "file".
    """
    mols, notes, errors = _parse_all(smiles, featurisation, molfiles)
    molecules = Molecules(mols)
    n_atoms, n_arcs = len(molecules.degree), len(molecules.neighbors)
    coords = np.zeros((n_atoms, 0 if featurisation.conformers == "none" else 3), np.float32)
    if coords.size:
        from graphseer.chem.conformers import coordinates

        for row in np.flatnonzero(np.diff(molecules.node_ptr)):
            start, end = molecules.node_ptr[row : row + 2]
            coords[start:end], fallback = coordinates(mols[row], featurisation.conformers)
            notes[row] = "; ".join(filter(None, (notes[row], fallback)))
    remarks = {"note": Strings.of(notes), "error": Strings.of(errors)}
    graphs = replace(molecules.graphs(featurisation), coords=coords, columns=remarks)
    if not featurisation.canonical:
        return graphs
    keys = molecules.codes(_ATOM_KEY, n_atoms), molecules.codes(_BOND_KEY, n_arcs)
    return in_canonical_order(graphs, *(key @ 256 ** np.arange(key.shape[1]) for key in keys))


def _parse_all(
    smiles: Sequence[str], featurisation: Featurisation, molfiles: Sequence[str]
) -> tuple[list[Chem.Mol | Packed], list[str], list[str]]:
    follows_spelling = featurisation.conformers != "none" or not SPELLING_DEPENDENT.isdisjoint(
        featurisation.atom_columns + featurisation.bond_columns
    )
    mols, notes, errors = [], [], []
    for text, molfile in zip_longest(smiles, molfiles, fillvalue=""):
        try:
            (mol, note), error = parse_smiles(text), ""
            # Stereo labels can follow the spelling too, in rings and on atropisomers.
            if not (follows_spelling or "@" in text or "|" in text):
                mol = Packed.of(mol)
            elif featurisation.canonical:
                mol = canonical(mol)
            if featurisation.conformers == "file":
                from graphseer.chem.conformers import place_as_in_molfile

                place_as_in_molfile(mol, molfile)
        except InputError as problem:
            mol, note, error = Chem.Mol(), "", str(problem)
        mols.append(mol)
        notes.append(note)
        errors.append(error)
    return mols, notes, errors
