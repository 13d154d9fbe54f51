"""Molecules in the terms of search: their graphs, and what only an index needs of them."""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import starmap

import numpy as np
from rdkit import Chem, DataStructs, rdBase
from rdkit.Chem import rdFingerprintGenerator

from graphseer.chem import atoms_and_bonds as raw
from graphseer.chem.features import Molecules
from graphseer.chem.numbering import molfile_atom_numbers
from graphseer.chem.parsing import molfile_to_smiles, parse_smiles
from graphseer.chem.search_columns import ATOM_FACTS, MORGAN, SEARCH_FEATURES
from graphseer.errors import InputError
from graphseer.graphs import Graphs

_MORGAN = rdFingerprintGenerator.GetMorganGenerator(radius=MORGAN["radius"], fpSize=MORGAN["bits"])


@lru_cache(16)
def parse_query(smiles: str) -> Chem.Mol:
    """A search asks for its query several times. Callers must not change it."""
    return parse_smiles(smiles)[0]


class Parsed(Molecules):
    """Keeps no molecule of RDKit's, which is then a fifth quicker. `morgan` has a row of words for
    each, if it is asked for."""

    def __init__(self, mols: Iterable[Chem.Mol], fingerprint: bool) -> None:
        packed, prints = [], []
        with rdBase.BlockLogs():
            for mol in mols:
                packed.append(raw.Packed.of(mol))
                prints.append(_morgan(mol) if fingerprint else b"")
        super().__init__(packed)
        self.morgan = np.frombuffer(b"".join(prints), "<u8").reshape(-1, MORGAN["bits"] // 64)


def parse_records(
    records: Iterable[tuple[str, str, str]], fingerprint: bool = False
) -> tuple[Parsed, list[str], list[str], list[str]]:
    """From each row's SMILES, molfile and known problem. An unreadable row gets no atoms.

    Also gives each SMILES, its atoms' positions in the molfile, and its problem.
    """
    texts, numbers, problems = [], [], []

    def parse(text: str, molfile: str, problem: str) -> Chem.Mol:
        mol, places = None, list[int]()
        if not problem:
            try:
                text = text or (molfile and molfile_to_smiles(molfile))
                mol = parse_smiles(text)[0]
                places = molfile_atom_numbers(molfile) if molfile else []
            except InputError as error:
                problem = str(error)
        texts.append(text)
        numbers.append(" ".join(map(str, places)))
        problems.append(problem)
        return Chem.Mol() if mol is None else mol

    return Parsed(starmap(parse, records), fingerprint), texts, numbers, problems


def graphs_of(molecules: Molecules) -> Graphs:
    """Atoms keep their order, and ids are positions."""
    return molecules.graphs(SEARCH_FEATURES)


def morgan_words(mol: Chem.Mol) -> np.ndarray:
    """uint64 [bits / 64]."""
    with rdBase.BlockLogs():
        return np.frombuffer(_morgan(mol), "<u8")


def _morgan(mol: Chem.Mol) -> bytes:
    return DataStructs.BitVectToBinaryText(_MORGAN.GetFingerprint(mol))


def facts_of_smiles(smiles: Sequence[str]) -> dict[str, np.ndarray]:
    return facts_of(Parsed((parse_smiles(text)[0] for text in smiles), fingerprint=True))


def facts_of(molecules: Parsed) -> dict[str, np.ndarray]:
    """The fingerprints, int8 [N, ATOM_FACTS], and whether each arc is in a ring [E, 1]."""
    atoms, in_ring = molecules.atoms, molecules.ring_arcs

    def per_atom(chosen: np.ndarray) -> np.ndarray:
        return np.bincount(molecules.sources[chosen], minlength=len(molecules.degree))

    written_hydrogens = per_atom(atoms[raw.ELEMENT][molecules.targets] == 1)
    facts = {
        "element": atoms[raw.ELEMENT],
        "charge": atoms[raw.CHARGE],
        "aromatic": atoms[raw.AROMATIC],
        "own_hydrogens": molecules.hydrogens,
        "hydrogens": molecules.hydrogens + written_hydrogens,
        "degree": molecules.degree,
        "valence": atoms[raw.EXPLICIT_VALENCE] + atoms[raw.IMPLICIT_VALENCE],
        "ring_bonds": per_atom(in_ring),
        "hybridisation": atoms[raw.HYBRIDISATION],
    }
    columns = np.column_stack([facts[name] for name in ATOM_FACTS])
    return {
        "morgan": molecules.morgan,
        "atom_facts": columns.clip(-128, 127).astype(np.int8),
        "bond_facts": in_ring[:, None].astype(np.int8),
    }
