"""Morgan fingerprints, packed into words."""

from collections.abc import Sequence

import numpy as np
from rdkit import DataStructs, rdBase
from rdkit.Chem import rdFingerprintGenerator

from graphseer.chem.parsing import parse_smiles


def morgan_words(smiles: Sequence[str], radius: int, bits: int) -> np.ndarray:
    """uint64 [molecules, bits / 64]."""
    generator = rdFingerprintGenerator.GetMorganGenerator(radius=radius, fpSize=bits)
    with rdBase.BlockLogs():
        packed = b"".join(
            DataStructs.BitVectToBinaryText(generator.GetFingerprint(parse_smiles(text)[0]))
            for text in smiles
        )
    return np.frombuffer(packed, "<u8").reshape(-1, bits // 64)
