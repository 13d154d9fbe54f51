"""`graphseer.explain`."""

import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any

from graphseer import threads
from graphseer.chem.atom_order import smiles_order
from graphseer.errors import InputError
from graphseer.explanation.explainer import Atoms, Explainer, Explanation
from graphseer.explanation.nearest import Measured
from graphseer.formats.featurised import open_source
from graphseer.formats.featurising import Chunk
from graphseer.graphs import Graphs
from graphseer.prediction.api import as_model
from graphseer.prediction.inputs import as_list, as_path, graphs_and_smiles
from graphseer.prediction.model import Model

__all__ = ["Explanation", "explain"]


def explain(
    molecules: Any,
    model: Model | str | Path | None = None,
    *,
    measured: str | Path | None = None,
    nearest: int = 3,
    n_jobs: int | None = None,
) -> Explanation:
    """Predict as `graphseer.predict` does, and give each atom's contribution.

    `measured` is a table of molecules with values; each molecule gets the `nearest` of them.
    """
    model = as_model(model)
    if isinstance(molecules, Graphs):
        if "smiles" not in molecules.columns:
            raise InputError("To explain featurised molecules, give their SMILES or their file.")
        molecules = list(molecules.columns["smiles"])
    names = [target.name for target in model.targets]
    with threads.limit(n_jobs):
        known = None
        if measured:
            known = Measured(Path(measured), names, nearest, warnings.warn, n_jobs)
        explainer = Explainer(model, measured=known)
        if path := as_path(molecules):
            return _explain_file(explainer, path, threads.workers(n_jobs))
        given = as_list(molecules)
        graphs, smiles = graphs_and_smiles(given, model.featurisation, n_jobs)
        explanation = explainer.explain(graphs, [text.strip() for text in smiles])
    return replace(explanation, atoms=list(map(_as_given, explanation.atoms, given)))


def _explain_file(explainer: Explainer, path: Path, workers: int) -> Explanation:
    with open_source(path, explainer.model.featurisation, workers) as source:
        chunks = list(source.chunks)
    if not chunks:
        raise InputError(f"{path} has no rows.")
    rows = [row for chunk in chunks for row in chunk.rows]
    graphs = Graphs.concat([chunk.graphs for chunk in chunks])
    return explainer.explain_chunk(source.table, Chunk(rows, graphs))


def _as_given(atoms: Atoms | None, molecule: object) -> Atoms | None:
    """An RDKit molecule numbers its atoms otherwise than its SMILES does."""
    if atoms is None or (order := smiles_order(molecule)) is None:
        return atoms
    numbers = [order[number] for number in atoms.heat.numbers]
    return atoms._replace(heat=atoms.heat._replace(numbers=numbers))
