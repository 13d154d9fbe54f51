"""The model folder's format. Reading it needs no torch, so featurising can start at once."""

from pathlib import Path

from graphseer.chem.columns import Featurisation
from graphseer.formats.folders import FolderFormat

MODEL = FolderFormat("model", 1)
BUNDLED = Path(__file__).parent / "bundled"


def featurisation_of(path: Path | None) -> Featurisation:
    with MODEL.reading(path or BUNDLED) as manifest:
        return Featurisation.from_json(manifest["featurisation"])
