"""Whatever a Python caller passes as molecules, as `Graphs`."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from graphseer import threads
from graphseer.chem.columns import Featurisation
from graphseer.errors import InputError
from graphseer.formats.featurised import Source, featurise_table, open_source
from graphseer.formats.folders import MANIFEST
from graphseer.formats.molecules import MOLECULE_EXTENSIONS, table_of_smiles
from graphseer.formats.text import extension
from graphseer.graphs import Graphs


def as_graphs(molecules: Any, featurisation: Featurisation, n_jobs: int | None) -> Graphs:
    """Takes SMILES or RDKit molecules (one, a sequence or a column), a file, or `Graphs`."""
    if isinstance(molecules, Graphs):
        if not molecules.schema.settings.get("canonical") and "smiles" in molecules.columns:
            return as_graphs(list(molecules.columns["smiles"]), featurisation, n_jobs)
        return featurisation.select(molecules)
    if path := as_path(molecules):
        with open_source(path, featurisation, threads.workers(n_jobs)) as source:
            return _joined(source, featurisation)
    return graphs_and_smiles(as_list(molecules), featurisation, n_jobs)[0]


def graphs_and_smiles(
    molecules: list[Any], featurisation: Featurisation, n_jobs: int | None
) -> tuple[Graphs, list[str]]:
    """Of SMILES or RDKit molecules."""
    from graphseer.chem.parsing import as_smiles

    table = table_of_smiles(smiles := list(map(as_smiles, molecules)))
    if featurisation.conformers == "file":
        from graphseer.chem.conformers import molfile_of

        rows = zip(table.rows, molecules, strict=True)
        table.rows = (row._replace(molfile=molfile_of(molecule)) for row, molecule in rows)
    source = featurise_table(table, featurisation, threads.workers(n_jobs))
    return _joined(source, featurisation), smiles


def as_path(molecules: Any) -> Path | None:
    """The file or folder, if that is what was passed. No SMILES ends like a file's name."""
    if isinstance(molecules, str) and (
        extension(Path(molecules)) in MOLECULE_EXTENSIONS
        or os.path.isfile(f"{molecules}/{MANIFEST}")  # noqa: PTH113, as Path's raises if it is long
    ):
        return Path(molecules)
    return molecules if isinstance(molecules, Path) else None


def as_list(molecules: Any) -> list[Any]:
    """One molecule, a sequence or a column, as a flat list of the same objects."""
    if hasattr(molecules, "to_pylist"):  # Arrow
        molecules = molecules.to_pylist()
    if isinstance(molecules, str) or not isinstance(molecules, Iterable):
        molecules = [molecules]
    cells = np.asarray(molecules if hasattr(molecules, "shape") else list(molecules), dtype=object)
    if cells.shape[1:] not in ((), (1,)):
        raise InputError(f"Expected one column of SMILES, not an array of shape {cells.shape}.")
    return cells.ravel().tolist()


def _joined(source: Source, featurisation: Featurisation) -> Graphs:
    if parts := [chunk.graphs for chunk in source.chunks]:
        return Graphs.concat(parts)
    from graphseer.chem.featurise import featurise

    return featurise([], featurisation)


def featurize(molecules: Any, conformers: str = "fast", n_jobs: int | None = None) -> Graphs:
    """Compute every feature once, for estimators that will be fitted several times."""
    return as_graphs(molecules, Featurisation(conformers=conformers), n_jobs)
