"""RDKit's own substructure test, for what the stored atom and bond codes can't decide."""

from rdkit import Chem

from graphseer.chem.parsing import parse_smiles

# The codes tell these apart; RDKit also heeds isotopes, radicals and the direction of dative bonds.
_CODED_BONDS = {
    Chem.BondType.SINGLE,
    Chem.BondType.DOUBLE,
    Chem.BondType.TRIPLE,
    Chem.BondType.AROMATIC,
}
_CODED_CHARGE = 4


class Pattern:
    """A molecule to look for in others, as `HasSubstructMatch` does by default."""

    def __init__(self, smiles: str) -> None:
        self.mol = parse_smiles(smiles)[0]
        self.is_plain = all(
            bond.GetBondType() in _CODED_BONDS for bond in self.mol.GetBonds()
        ) and not any(
            atom.GetIsotope()
            or atom.GetNumRadicalElectrons()
            or abs(atom.GetFormalCharge()) > _CODED_CHARGE
            or atom.HasQuery()
            for atom in self.mol.GetAtoms()
        )

    def find(self, smiles: str, induced: bool) -> tuple[int, ...]:
        """Each pattern atom's partner in the molecule, or nothing."""
        mol = parse_smiles(smiles)[0]
        if not induced:
            return mol.GetSubstructMatch(self.mol)
        bonds = [(bond.GetBeginAtomIdx(), bond.GetEndAtomIdx()) for bond in mol.GetBonds()]
        options = Chem.SubstructMatchParameters()
        options.maxMatches = 1
        options.setExtraFinalCheck(
            lambda _, atoms: sum(map(set(atoms).issuperset, bonds)) == self.mol.GetNumBonds()
        )
        return mol.GetSubstructMatch(self.mol, options)
