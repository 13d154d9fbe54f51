"""SMILES and molfiles to RDKit molecules, refusing what RDKit would silently misread."""

import re

from rdkit import Chem, rdBase

from graphseer import limits
from graphseer.errors import InputError

_ATOM_MAP = re.compile(r":\d+\]")
_V3000_COUNTS = re.compile(r"V30 COUNTS +(\d+) +(\d+)", re.IGNORECASE)
_WILDCARD = re.compile(r"\*|\[\d*#0")
_STEREO_OR_HYDROGEN = re.compile(r"[@/\\ \t]|\[\d*(?:H|#1)")


def parse_smiles(text: str) -> tuple[Chem.Mol, str]:
    """The molecule, and a note if not all of the text was used. Raises InputError."""
    text = text.strip()
    if not text:
        raise InputError("no SMILES")
    if "\n" in text or "\r" in text:
        raise InputError("the SMILES holds a line break")
    smiles, *tail = text.split(None, 1)
    name = tail[0] if tail else ""
    if name.startswith("|") and (end := name.find("|", 1) + 1):  # a CXSMILES extension
        smiles, name = f"{smiles} {name[:end]}", name[end:].strip()
    _check_text(smiles)
    with rdBase.BlockLogs():
        mol = _parse(_ATOM_MAP.sub("]", smiles) if ":" in smiles else smiles)
    return mol, f"read as {smiles}; the text after the space was ignored" if name else ""


def _check_text(smiles: str) -> None:
    if len(smiles) > limits.SMILES_LENGTH:
        raise InputError(f"the SMILES is longer than {limits.SMILES_LENGTH:,} characters")
    if not (smiles.isascii() and smiles.isprintable()):
        odd = next(c for c in smiles if not (c.isascii() and c.isprintable()))
        raise InputError(f"the SMILES holds the character U+{ord(odd):04X}, which SMILES never use")
    if ">" in smiles and ">" in smiles.split()[0].replace("->", ""):
        raise InputError("a reaction, not a molecule")
    if ("*" in smiles or "#0" in smiles) and _WILDCARD.search(smiles):
        raise InputError("the SMILES holds a wildcard atom (*)")


def _parse(smiles: str) -> Chem.Mol:
    if len(smiles) > limits.ATOMS:  # only then can it have too many
        _check_size(_unsanitised_smiles(smiles))
    # A full parse also removes hydrogens and assigns stereo; most SMILES need neither.
    if _STEREO_OR_HYDROGEN.search(smiles) and (full := Chem.MolFromSmiles(smiles)) is not None:
        return full
    mol = _unsanitised_smiles(smiles)
    try:
        Chem.SanitizeMol(mol)
    except (ValueError, RuntimeError) as error:
        raise InputError(f"not a valid molecule: {' '.join(str(error).split())}") from None
    return mol


def _unsanitised_smiles(smiles: str) -> Chem.Mol:
    if (mol := Chem.MolFromSmiles(smiles, sanitize=False)) is None:
        raise InputError("not a valid SMILES")
    return mol


def _check_size(mol: Chem.Mol) -> None:
    if mol.GetNumHeavyAtoms() > limits.ATOMS:
        raise InputError(f"more than {limits.ATOMS:,} heavy atoms")


def is_smiles(text: str) -> bool:
    """Whether the whole text is a molecule."""
    try:
        return not parse_smiles(text)[1]
    except InputError:
        return False


def canonical(mol: Chem.Mol) -> Chem.Mol:
    """The molecule as parsed from its canonical SMILES, whatever the user's spelling was."""
    with rdBase.BlockLogs():
        again = Chem.MolFromSmiles(Chem.MolToSmiles(mol))
    # RDKit can't read back a few of its own aromatic SMILES.
    return again or Chem.RenumberAtoms(mol, _by_rank(mol))


def _by_rank(mol: Chem.Mol) -> list[int]:
    ranks = list(Chem.CanonicalRankAtoms(mol))
    return sorted(range(len(ranks)), key=ranks.__getitem__)


def molfile_to_smiles(block: str) -> str:
    """The SMILES of a V2000 or V3000 molfile, written from the file's first atom."""
    with rdBase.BlockLogs():
        # RDKit makes room for the atoms that are announced, and is slow on many: count them first.
        announced = _V3000_COUNTS.search(block) if "V3000" in block else None
        if announced and sum(map(float, announced.groups())) > block.count("\n"):
            raise InputError("not a valid molfile")
        if block.count("\n") > limits.ATOMS:
            _check_size(_unsanitised_molfile(block))
        # An impossible structure is kept as text: parsing that names what is wrong with it.
        mol = Chem.MolFromMolBlock(block) or _unsanitised_molfile(block)
        try:
            return Chem.MolToSmiles(mol, canonical=False)
        except (ValueError, RuntimeError):
            raise InputError("not a valid molfile") from None


def _unsanitised_molfile(block: str) -> Chem.Mol:
    if (mol := Chem.MolFromMolBlock(block, sanitize=False, removeHs=False)) is None:
        raise InputError("not a valid molfile")
    return mol


def smiles_to_molfile(smiles: str, title: str) -> str:
    """A molfile with 2D coordinates; one without atoms if the SMILES can't be read."""
    try:
        mol = parse_smiles(smiles)[0]
    except InputError:
        mol = Chem.Mol()
    mol.SetProp("_Name", " ".join(title.splitlines()))
    with rdBase.BlockLogs():
        return Chem.MolToMolBlock(mol)


def as_smiles(molecule: object) -> str:
    """Text as it is, and an RDKit molecule as its SMILES. Anything else, such as NaN, is empty."""
    if isinstance(molecule, Chem.Mol):
        return Chem.MolToSmiles(molecule)
    return molecule if isinstance(molecule, str) else ""
