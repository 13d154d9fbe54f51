"""RDKit's atom and bond properties as two integer tables, for many molecules at once.

Asking for each property of each atom from Python takes several times longer than parsing. So a
kernel reads them from `Mol.ToBinary()`, whose layout RDKit's MolPickler.cpp defines. Molecules
that the kernel does not recognise (over 255 atoms, queries, another version) go through the API.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numba
import numpy as np
from rdkit import Chem

from graphseer.graphs.ragged import offsets

# Enumerations keep RDKit's values. Atoms are numbered within their molecule.
ELEMENT, AROMATIC, CHARGE, CHIRAL_TAG, HYBRIDISATION = range(5)
EXPLICIT_HS, EXPLICIT_VALENCE, IMPLICIT_VALENCE, RADICALS = range(5, 9)
BEGIN, END, CONJUGATED, BOND_TYPE, DIRECTION, STEREO = range(6)

_MAJOR_VERSION = 16
_HEADER_BYTES, _BEGIN_ATOMS, _BEGIN_BONDS = 29, 1, 11
_SP3, _SINGLE = 4, 1


class Packed(NamedTuple):
    """A molecule without its computed labels, such as R and S.

    RDKit is a fifth quicker when each molecule is freed before the next is parsed.
    """

    blob: bytes
    atoms: int
    bonds: int

    @classmethod
    def of(cls, mol: Chem.Mol) -> "Packed":
        return cls(mol.ToBinary(0), mol.GetNumAtoms(), mol.GetNumBonds())


def unpacked(mol: Chem.Mol | Packed) -> Chem.Mol:
    return Chem.Mol(mol.blob) if isinstance(mol, Packed) else mol


def tabulate(
    mols: Sequence[Chem.Mol | Packed],
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Atom pointers [G + 1], atoms [N, 9], bond pointers [G + 1] and bonds [B, 6]."""
    packed = [mol if isinstance(mol, Packed) else Packed.of(mol) for mol in mols]
    atom_ptr, bond_ptr = offsets([p.atoms for p in packed]), offsets([p.bonds for p in packed])
    atoms = np.zeros((atom_ptr[-1], 9), np.int32)
    bonds = np.zeros((bond_ptr[-1], 6), np.int32)
    blobs = [p.blob for p in packed]
    data, data_ptr = np.frombuffer(b"".join(blobs), np.uint8), offsets([len(b) for b in blobs])
    decoded = _decode_all(data, data_ptr, atoms, atom_ptr, bonds, bond_ptr)
    for row in np.flatnonzero(~decoded).tolist():
        mol = unpacked(mols[row])
        atoms[atom_ptr[row] : atom_ptr[row + 1]] = _ask_atoms(mol)
        bonds[bond_ptr[row] : bond_ptr[row + 1]] = _ask_bonds(mol)
    return atom_ptr, atoms, bond_ptr, bonds


def _ask_atoms(mol: Chem.Mol) -> np.ndarray:
    rows = [
        (
            atom.GetAtomicNum(),
            atom.GetIsAromatic(),
            atom.GetFormalCharge(),
            int(atom.GetChiralTag()),
            int(atom.GetHybridization()),
            atom.GetNumExplicitHs(),
            atom.GetValence(Chem.ValenceType.EXPLICIT),
            atom.GetValence(Chem.ValenceType.IMPLICIT),
            atom.GetNumRadicalElectrons(),
        )
        for atom in mol.GetAtoms()
    ]
    return np.reshape(rows, (-1, 9))


def _ask_bonds(mol: Chem.Mol) -> np.ndarray:
    rows = [
        (
            bond.GetBeginAtomIdx(),
            bond.GetEndAtomIdx(),
            bond.GetIsConjugated(),
            int(bond.GetBondType()),
            int(bond.GetBondDir()),
            int(bond.GetStereo()),
        )
        for bond in mol.GetBonds()
    ]
    return np.reshape(rows, (-1, 6))


@numba.njit(cache=True, nogil=True)
def _decode_all(
    data: np.ndarray,
    data_ptr: np.ndarray,
    atoms: np.ndarray,
    atom_ptr: np.ndarray,
    bonds: np.ndarray,
    bond_ptr: np.ndarray,
) -> np.ndarray:
    decoded = np.empty(len(data_ptr) - 1, np.bool_)
    for g in range(len(decoded)):
        decoded[g] = _decode(
            data[data_ptr[g] : data_ptr[g + 1]],
            atoms[atom_ptr[g] : atom_ptr[g + 1]],
            bonds[bond_ptr[g] : bond_ptr[g + 1]],
        )
    return decoded


@numba.njit(cache=True, nogil=True, boundscheck=True)
def _decode(blob: np.ndarray, atoms: np.ndarray, bonds: np.ndarray) -> bool:
    """Fill one molecule's rows. A property is stored only if its bit says that it is unusual."""
    if blob[8] != _MAJOR_VERSION or len(atoms) > 255 or blob[_HEADER_BYTES] != _BEGIN_ATOMS:
        return False
    at = _HEADER_BYTES + 1
    for atom in atoms:
        flags, present, more = blob[at + 1], blob[at + 2], blob[at + 3]
        if flags & 0b10011111 or present & 1 or more > 1 or blob[at + 4] or blob[at + 5]:
            return False
        atom[ELEMENT], atom[AROMATIC], atom[HYBRIDISATION] = blob[at], flags >> 6, _SP3
        at += 6
        for column in range(CHARGE, RADICALS + 1):
            if present >> (column - CHARGE + 1) & 1:
                atom[column] = np.int8(blob[at])
                at += 1
        at += 4 * more  # the isotope
    if blob[at] != _BEGIN_BONDS:
        return False
    at += 1
    for bond in bonds:
        flags = blob[at + 2]
        if flags & 0b10010001:
            return False
        bond[BEGIN], bond[END] = blob[at], blob[at + 1]
        bond[CONJUGATED], bond[BOND_TYPE] = flags >> 5 & 1, _SINGLE
        at += 3
        for column in range(BOND_TYPE, STEREO + 1):
            if flags >> (3 - column + BOND_TYPE) & 1:
                bond[column] = blob[at]
                at += 1
        if bond[STEREO]:
            at += 1 + blob[at]  # the atoms that define it
    return True
