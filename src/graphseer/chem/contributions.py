"""Each atom's share of Crippen's logP and refractivity, and of the polar surface area.

Asking RDKit takes longer than parsing. But its rules look only at an atom's neighbours, or for
oxygen two bonds out and for hydrogen three, so it is asked once for each such environment.
"""

from collections.abc import Callable
from functools import cache

import numpy as np
from rdkit import Chem
from rdkit.Chem import rdMolDescriptors

REACH = 3
_known: dict[int, tuple[float, float, float]] = {}


def contributions(
    mol_at: Callable[[int], Chem.Mol],
    node_ptr: np.ndarray,
    elements: np.ndarray,
    layers: list[np.ndarray],
) -> np.ndarray:
    """[atoms, 3]. `layers` hash each atom's surroundings out to 0, 1, ... REACH bonds."""
    keys = np.select([elements == 1, elements == 8], [layers[3], layers[2]], layers[1])
    keys, examples, kinds = np.unique(keys, return_index=True, return_inverse=True)
    rows = np.searchsorted(node_ptr, examples, side="right") - 1
    asked = cache(lambda row: _ask(mol_at(row)))
    for key, row, atom in zip(keys.tolist(), rows, examples - node_ptr[rows], strict=True):
        if key not in _known:
            _known[key] = asked(row)[atom]
    return np.reshape([_known[key] for key in keys.tolist()], (-1, 3))[kinds]


def _ask(mol: Chem.Mol) -> list[tuple[float, float, float]]:
    crippen = rdMolDescriptors._CalcCrippenContribs(mol)
    polar = rdMolDescriptors._CalcTPSAContribs(mol)
    return [(*pair, area) for pair, area in zip(crippen, polar, strict=True)]
