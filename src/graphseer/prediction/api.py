"""`graphseer.predict`."""

from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from graphseer import threads
from graphseer.graphs import Graphs
from graphseer.prediction.inputs import as_graphs, as_list, as_path, graphs_and_smiles
from graphseer.prediction.model import Model
from graphseer.prediction.predictions import Predictions

_bundled = cache(Model.load)


def predict(
    molecules: Any, model: Model | str | Path | None = None, n_jobs: int | None = None
) -> Predictions:
    """Predict SMILES with a model or model folder; by default, their HOMO-LUMO gap in eV.

    A molecule that can't be read gets NaN, and its reason in `errors`.
    """
    model = as_model(model)
    if isinstance(molecules, Graphs) or as_path(molecules):
        graphs, smiles = as_graphs(molecules, model.featurisation, n_jobs), list[str]()
    else:
        graphs, smiles = graphs_and_smiles(as_list(molecules), model.featurisation, n_jobs)
    with threads.limit(n_jobs):
        return replace(model.predict(graphs), smiles=smiles)


def as_model(model: Model | str | Path | None) -> Model:
    if isinstance(model, Model):
        return model
    return Model.load(model) if model else _bundled()
