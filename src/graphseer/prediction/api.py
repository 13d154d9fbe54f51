"""`graphseer.predict`."""

from functools import cache
from pathlib import Path
from typing import Any

from graphseer import threads
from graphseer.prediction.inputs import as_graphs
from graphseer.prediction.model import Model
from graphseer.prediction.predictions import Predictions

_bundled = cache(Model.load)


def predict(
    molecules: Any, model: Model | str | Path | None = None, n_jobs: int | None = None
) -> Predictions:
    """Predict SMILES with a model or model folder; by default, their HOMO-LUMO gap in eV.

    A molecule that can't be read gets NaN, and its reason in `errors`.
    """
    if not isinstance(model, Model):
        model = Model.load(model) if model else _bundled()
    graphs = as_graphs(molecules, model.featurisation, n_jobs)
    with threads.limit(n_jobs):
        return model.predict(graphs)
