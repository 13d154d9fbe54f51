"""Molecules for the tests: ordinary ones with a target that is known, and hard ones."""

import itertools
import random

from rdkit import Chem
from rdkit.Chem import Crippen

_CORES = ["c1cc({})ccc1{}", "C({})CC{}", "C1C({})CN({})C1", "c1nc({})sc1{}", "O=C({})N{}"]
_GROUPS = ["C", "O", "N", "Cl", "CC", "C#N", "OC", "C(=O)O", "c2ccccc2"]
ORDINARY = [core.format(*pair) for pair in itertools.product(_GROUPS, repeat=2) for core in _CORES]
random.Random(0).shuffle(ORDINARY)
LOGP = [round(Crippen.MolLogP(Chem.MolFromSmiles(smiles)), 4) for smiles in ORDINARY]

HARD = {
    "one atom": "O",
    "noble gas": "[Ne]",
    "only hydrogen": "[H][H]",
    "isotopes": "[2H]C([2H])([2H])[18OH]",
    "radical": "C[C](C)C",
    "salt": "[Na+].[O-]c1ccccc1",
    "ions without bonds": "[K+].[Br-]",
    "mixture": "CCO.c1ccncc1",
    "boron": "CB(C)C",
    "selenium": "c1cc[se]c1",
    "hypervalent": "FS(F)(F)(F)(F)c1ccccc1",
    "dative ring": "Cl[Pt]1(Cl)<-[NH2]CC[NH2]->1",
    "square planar": "F[Pt@SP2](Cl)(Br)I",
    "high charge": "[W+6]",
    "impossible stereo": "C1C[C@H]2CC[C@H]1C2O",
    "strained": "C1#CCC1",
    "cubane": "C12C3C4C1C5C2C3C45",
    "macrocycle": "O=C1CCCCCCCCCCCCCCN1",
    "long chain": "C" * 70,
    "too large to embed": "OCC" * 90,
    "double bond stereo": "C/C=C\\C=C\\Br",
    "ring stereo": "C[C@H]1CC[C@@H](O)CC1",
    "atropisomer": "Cc1cccc(Cl)c1-c1c(C)cccc1F |wU:7.6|",
    "stereo group": "C[C@H](O)[C@H](N)Cl |&1:1,3|",
    "pyridone": "O=c1cc[nH]cc1",
    "named": "CCN ethylamine",
    "padded": "  CCCO ",
}
SPELLINGS = [
    ["CCO", "OCC", "C(O)C", "[CH3:3][CH2:1][OH:9]", "[H]C([H])(C)O[H]"],
    ["C[C@H](N)C(=O)O", "N[C@@H](C)C(=O)O", "OC(=O)[C@H](C)N"],
    ["Oc1ccc2ccccc2c1", "C1=CC=C2C=C(O)C=CC2=C1"],
    ["F/C=C/CO", "OC/C=C/F", "C(\\F)=C/CO"],
]
UNREADABLE = {
    "": "no SMILES",
    "C1CC": "not a valid SMILES",
    "caffeine": "not a valid SMILES",
    "N/A": "not a valid SMILES",
    "CN(C)(C)(C)C": "valence",
    "c1ccnc1": "kekulize",
    "CC=O>>CCO": "reaction",
    "*c1ccccc1": "wildcard",
    "CC\u041e": "U+041E",
    "CCO\nCCC": "line break",
    "C" * 1001: "1,000 heavy atoms",
}


def respelled(smiles, seed):
    return Chem.MolToRandomSmilesVect(Chem.MolFromSmiles(smiles), 1, randomSeed=seed + 1)[0]
