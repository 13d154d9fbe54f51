"""Whatever a Python caller passes as molecules, as `Graphs`."""

from typing import Any

import numpy as np

from graphseer import threads
from graphseer.chem.columns import Featurisation
from graphseer.errors import InputError
from graphseer.formats.featurised import featurise_table
from graphseer.formats.molecules import table_of_smiles
from graphseer.graphs import Graphs


def as_graphs(molecules: Any, featurisation: Featurisation, n_jobs: int | None) -> Graphs:
    """Takes a SMILES, any sequence or single column of SMILES or RDKit molecules, or `Graphs`."""
    if isinstance(molecules, Graphs):
        if not molecules.schema.settings.get("canonical") and "smiles" in molecules.columns:
            return as_graphs(list(molecules.columns["smiles"]), featurisation, n_jobs)
        return featurisation.select(molecules)
    from graphseer.chem.featurise import featurise
    from graphseer.chem.parsing import as_smiles

    if isinstance(molecules, str):
        molecules = [molecules]
    cells = np.asarray(molecules if hasattr(molecules, "shape") else list(molecules), dtype=object)
    if cells.shape[1:] not in ((), (1,)):
        raise InputError(f"Expected one column of SMILES, not an array of shape {cells.shape}.")
    table = table_of_smiles(map(as_smiles, cells.ravel()))
    chunks = featurise_table(table, featurisation, threads.workers(n_jobs)).chunks
    return Graphs.concat([chunk.graphs for chunk in chunks] or [featurise([], featurisation)])


def featurize(molecules: Any, conformers: str = "fast", n_jobs: int | None = None) -> Graphs:
    """Compute every feature once, for estimators that will be fitted several times."""
    return as_graphs(molecules, Featurisation(conformers=conformers), n_jobs)
