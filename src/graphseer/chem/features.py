"""The value of every column of `columns.py`. Each is computed only when it is asked for."""

from collections.abc import Callable, Sequence
from functools import cache, cached_property
from pathlib import Path

import numpy as np
from rdkit import Chem, RDConfig
from rdkit.Chem import rdPartialCharges

from graphseer.chem import atoms_and_bonds as raw
from graphseer.chem import columns
from graphseer.chem.contributions import REACH, contributions
from graphseer.chem.environments import grow, scramble
from graphseer.graphs import Graphs, Strings, topology
from graphseer.graphs.ragged import offsets, owners

_OTHER = 255  # any code past a column's vocabulary becomes its last


def _recode(*values: int) -> np.ndarray:
    """A table from RDKit's enumeration values to their position among these."""
    table = np.full(256, _OTHER)
    table[[int(value) for value in values]] = range(len(values))
    return table


_H, _B, _S = Chem.HybridizationType, Chem.BondType, Chem.BondStereo
_HYBRIDISATIONS = _recode(_H.SP, _H.SP2, _H.SP3, _H.SP3D, _H.SP3D2)
_BOND_TYPES = _recode(_B.SINGLE, _B.DOUBLE, _B.TRIPLE, _B.AROMATIC)
_STEREO = _recode(_S.STEREONONE, _S.STEREOZ, _S.STEREOE, _S.STEREOCIS, _S.STEREOTRANS, _S.STEREOANY)


class Molecules:
    """Parsed molecules as CSR graphs, with the intermediate results that columns share."""

    def __init__(self, mols: Sequence[Chem.Mol | raw.Packed]) -> None:
        self._given = mols
        self.node_ptr, atoms, bond_ptr, bonds = raw.tabulate(mols)
        self.atoms = atoms.T
        ends = bonds[:, [raw.BEGIN, raw.END]]
        first_atom = self.node_ptr[owners(bond_ptr), None]
        sources = (ends + first_atom).ravel()
        arcs = np.argsort(sources, kind="stable")
        self.sources, self.targets = sources[arcs], (ends[:, ::-1] + first_atom).ravel()[arcs]
        self.neighbors = ends[:, ::-1].ravel()[arcs]
        self.bond_of_arc = arcs // 2
        self.bonds = bonds.take(self.bond_of_arc, axis=0).T
        self.degree = np.bincount(sources, minlength=len(atoms))
        self.edge_ptr = offsets(self.degree)

    @cached_property
    def mols(self) -> list[Chem.Mol]:
        return list(map(raw.unpacked, self._given))

    def mol(self, row: int) -> Chem.Mol:
        return raw.unpacked(self._given[row])

    def graphs(self, featurisation: columns.Featurisation) -> Graphs:
        """Without coordinates or text. Atoms keep their order, and ids are positions."""
        atoms, arcs = len(self.degree), len(self.neighbors)
        return Graphs(
            featurisation.schema,
            self.node_ptr,
            self.edge_ptr,
            self.neighbors,
            node_labels=self.codes(featurisation.atom_columns, atoms),
            edge_labels=self.codes(featurisation.bond_columns, arcs),
            node_features=np.zeros((atoms, 0), np.float32),
            edge_features=np.zeros((arcs, 0), np.float32),
            coords=np.zeros((atoms, 0), np.float32),
            ids=Strings.of(map(str, range(len(self._given)))),
        )

    def codes(self, names: Sequence[str], count: int) -> np.ndarray:
        """The named columns of all `count` atoms or arcs: uint8 [count, columns]."""
        sizes = columns.ATOM_COLUMNS | columns.BOND_COLUMNS
        table = np.empty((count, len(names)), np.uint8)
        for position, name in enumerate(names):
            values = _COLUMNS[name](self)
            table[:, position] = np.where(values < 0, _OTHER, values).clip(max=sizes[name] - 1)
        return table

    @cached_property
    def hydrogens(self) -> np.ndarray:
        return self.atoms[raw.EXPLICIT_HS] + self.atoms[raw.IMPLICIT_VALENCE]

    @cached_property
    def rings(self) -> tuple[np.ndarray, np.ndarray]:
        return topology.rings(self.node_ptr, self.edge_ptr, self.neighbors, max(columns.RING_SIZES))

    @cached_property
    def ring_arcs(self) -> np.ndarray:
        """As in RDKit, dative, hydrogen and zero-order bonds close no ring."""
        in_ring = self.rings[1][:, 0] > 0
        unusual = _BOND_TYPES[self.bonds[raw.BOND_TYPE]] == _OTHER
        for row in np.unique(self._molecule_of(self.sources[unusual & in_ring])):
            start, end = self.edge_ptr[self.node_ptr[row : row + 2]]
            flags = np.array([bond.IsInRing() for bond in self.mol(row).GetBonds()])
            in_ring[start:end] = flags[self.bond_of_arc[start:end] - start // 2]
        return in_ring

    @cached_property
    def environments(self) -> np.ndarray:
        csr = self.node_ptr, self.edge_ptr, self.neighbors
        return topology.environment_sizes(*csr, max(columns.RADII))

    def system_sizes(self) -> np.ndarray:
        """Atoms in each atom's system of conjugated and multiple bonds."""
        pi = (self.bonds[raw.CONJUGATED] > 0) | (
            _BOND_TYPES[self.bonds[raw.BOND_TYPE]] % _OTHER > 0
        )
        system = topology.components(len(self.degree), self.sources[pi], self.targets[pi])
        return np.bincount(system)[system]

    def periodic(self, lookup: str) -> np.ndarray:
        elements, inverse = np.unique(self.atoms[raw.ELEMENT], return_inverse=True)
        value_of = getattr(Chem.GetPeriodicTable(), lookup)
        return np.array([value_of(int(element)) for element in elements])[inverse]

    def chiral_centres(self) -> np.ndarray:
        """0 for none, 1 for R, 2 for S and 3 for other stereo centres, such as ring cis/trans."""
        codes = np.zeros(len(self.degree), np.int64)
        tagged = np.flatnonzero(self.atoms[raw.CHIRAL_TAG])
        for index, row in zip(tagged, self._molecule_of(tagged), strict=True):
            atom = self.mol(row).GetAtomWithIdx(int(index - self.node_ptr[row]))
            label = atom.GetProp("_CIPCode") if atom.HasProp("_CIPCode") else ""
            codes[index] = {"R": 1, "S": 2}.get(label, _OTHER)
        return codes

    def gasteiger(self) -> np.ndarray:
        """Binned charges. An element without parameters spoils them, which the last code flags."""
        charges = []
        for mol in self.mols:
            rdPartialCharges.ComputeGasteigerCharges(mol)
            atoms = map(mol.GetAtomWithIdx, range(mol.GetNumAtoms()))
            charges += [atom.GetDoubleProp("_GasteigerCharge") for atom in atoms]
        codes = np.searchsorted(columns.GASTEIGER_BINS, charges)
        return np.where(np.isfinite(charges), codes, _OTHER)

    @cached_property
    def contributions(self) -> dict[str, np.ndarray]:
        keys: np.ndarray = np.zeros(len(self.degree), np.uint64)
        traits = (self.atoms[trait] for trait in (raw.ELEMENT, raw.AROMATIC, raw.CHARGE))
        in_ring = _COLUMNS["in_ring"](self)
        in_triangle = (self.rings[0][:, 3] > 0) * (1 + in_ring)
        for trait in (*traits, self.hydrogens, in_triangle):
            keys = keys << 8 | trait.astype(np.uint8)
        arcs = self.edge_ptr, self.targets, self.bonds[raw.BOND_TYPE].astype(np.uint8)
        layers = grow(scramble(keys), *arcs, REACH)
        found = contributions(self.mol, self.node_ptr, self.atoms[raw.ELEMENT], layers)
        return dict(zip(columns.CONTRIBUTIONS, found.T, strict=True))

    def family(self, name: str) -> np.ndarray:
        """Whether each atom is in this pharmacophore family of RDKit's BaseFeatures.fdef."""
        member = np.zeros(len(self.degree), bool)
        for pattern in _family_patterns(name):
            for first, mol in zip(self.node_ptr, self.mols, strict=False):
                for match in mol.GetSubstructMatches(pattern):
                    member[first + match[0]] = True
        return member

    def _molecule_of(self, atoms: np.ndarray) -> np.ndarray:
        return np.searchsorted(self.node_ptr, atoms, side="right") - 1


@cache
def _family_patterns(name: str) -> list[Chem.Mol]:
    from rdkit.Chem import ChemicalFeatures

    factory = ChemicalFeatures.BuildFeatureFactory(
        str(Path(RDConfig.RDDataDir, "BaseFeatures.fdef"))
    )
    definitions = factory.GetFeatureDefs().items()
    return [Chem.MolFromSmarts(smarts) for key, smarts in definitions if key.startswith(f"{name}.")]


def _ring_count(size: int) -> Callable[[Molecules], np.ndarray]:
    return lambda m: m.rings[0][:, size]


def _environment(radius: int) -> Callable[[Molecules], np.ndarray]:
    return lambda m: m.environments[:, radius]


def _contribution(name: str) -> Callable[[Molecules], np.ndarray]:
    lowest, step = columns.CONTRIBUTIONS[name]
    return lambda m: np.rint((m.contributions[name] - lowest) / step).clip(min=0)


_COLUMNS: dict[str, Callable[[Molecules], np.ndarray]] = {
    "element": lambda m: m.atoms[raw.ELEMENT] - 1,
    "chiral_tag": lambda m: m.atoms[raw.CHIRAL_TAG],
    "total_degree": lambda m: m.degree + m.hydrogens,
    "charge": lambda m: m.atoms[raw.CHARGE] + 5,
    "hydrogens": lambda m: m.hydrogens,
    "radicals": lambda m: m.atoms[raw.RADICALS],
    "hybridisation": lambda m: _HYBRIDISATIONS[m.atoms[raw.HYBRIDISATION]],
    "aromatic": lambda m: m.atoms[raw.AROMATIC],
    "in_ring": lambda m: np.bincount(m.sources[m.ring_arcs], minlength=len(m.degree)),
    "degree": lambda m: m.degree,
    "explicit_valence": lambda m: m.atoms[raw.EXPLICIT_VALENCE],
    "implicit_valence": lambda m: m.atoms[raw.IMPLICIT_VALENCE],
    "total_valence": lambda m: m.atoms[raw.EXPLICIT_VALENCE] + m.atoms[raw.IMPLICIT_VALENCE],
    "default_valence": lambda m: m.periodic("GetDefaultValence"),
    "outer_electrons": lambda m: m.periodic("GetNOuterElecs"),
    "vdw_radius": lambda m: np.searchsorted(columns.VDW_RADIUS_BINS, m.periodic("GetRvdw")),
    "bond_radius": lambda m: np.searchsorted(columns.BOND_RADIUS_BINS, m.periodic("GetRb0")),
    **{f"environment_{radius}": _environment(radius) for radius in columns.RADII},
    "gasteiger": Molecules.gasteiger,
    "donor": lambda m: m.family("Donor"),
    "acceptor": lambda m: m.family("Acceptor"),
    "chiral_centre": Molecules.chiral_centres,
    **{f"rings_{size}": _ring_count(size) for size in columns.RING_SIZES},
    "system_size": lambda m: np.searchsorted(columns.SYSTEM_SIZE_BINS, m.system_sizes()),
    **{name: _contribution(name) for name in columns.CONTRIBUTIONS},
    "bond_type": lambda m: _BOND_TYPES[m.bonds[raw.BOND_TYPE]],
    "bond_stereo": lambda m: _STEREO[m.bonds[raw.STEREO]],
    "conjugated": lambda m: m.bonds[raw.CONJUGATED],
    "bond_in_ring": lambda m: m.ring_arcs,
    "bond_direction": lambda m: m.bonds[raw.DIRECTION],
    "smallest_ring": lambda m: (m.rings[1][:, 0] - 2).clip(min=0),
    "second_ring": lambda m: (m.rings[1][:, 1] - 2).clip(min=0),
}
