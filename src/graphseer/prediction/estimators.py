"""scikit-learn estimators. X is SMILES, RDKit molecules, or the result of `graphseer.featurize`."""

import time
import warnings
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.metrics import r2_score
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from graphseer import threads
from graphseer.errors import InputError
from graphseer.prediction.api import predict
from graphseer.prediction.datasets import Dataset, usable_rows
from graphseer.prediction.fitting import train_model
from graphseer.prediction.inputs import as_graphs
from graphseer.prediction.presets import Preset, get_preset
from graphseer.prediction.targets import Labels


class _Regressor(RegressorMixin, BaseEstimator):
    """The parameters are those of `graphseer train`; `n_jobs` is its `--threads`.

    y is [rows] or [rows, targets], with NaN for a missing value. Rows that can't be read are
    skipped with a warning by `fit`, and NaN in `predict`. The fitted `Model` is `model_`.
    """

    _arch: ClassVar[str]

    def __init__(
        self,
        *,
        preset: str = "default",
        conformers: str | None = None,
        epochs: int | None = None,
        time_limit: float | None = None,
        random_state: Any = None,
        n_jobs: int | None = None,
        device: str = "auto",
        precision: str = "auto",
    ) -> None:
        self.preset = preset
        self.conformers = conformers
        self.epochs = epochs
        self.time_limit = time_limit
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.device = device
        self.precision = precision

    def fit(self, X: Any, y: Any, *, X_val: Any = None, y_val: Any = None) -> Self:
        """Without `X_val` and `y_val`, a tenth of the rows is held out for validation."""
        deadline = None if self.time_limit is None else time.monotonic() + self.time_limit
        seed = self.random_state
        if not isinstance(seed, int | np.integer):
            seed = check_random_state(seed).randint(2**31)
        preset = get_preset(self._arch, self.preset, self.conformers)
        train = self._dataset(X, y, preset, "X")
        if X_val is None:
            train, valid = train.split(int(seed))
        else:
            valid = self._dataset(X_val, y_val, preset, "X_val")
        with threads.limit(self.n_jobs):
            self.model_ = train_model(
                train,
                valid,
                preset,
                yes_no=[False] * len(train.labels.names),
                epochs=self.epochs,
                seed=int(seed),
                deadline=deadline,
                device=self.device,
                precision=self.precision,
            )
        self._flat = np.ndim(y) == 1
        return self

    def predict(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        values = predict(X, self.model_, self.n_jobs).values
        return values[:, 0] if self._flat else values

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The mean R² of the targets, over the rows that have a value and a readable molecule."""
        predicted = self.predict(X).reshape(len(y), -1)
        measured = np.asarray(y, float).reshape(predicted.shape)
        weights = np.ones(len(y)) if sample_weight is None else np.asarray(sample_weight)
        scores = [
            r2_score(measured[known, i], predicted[known, i], sample_weight=weights[known])
            for i, known in enumerate(~np.isnan(predicted + measured).T)
        ]
        return float(np.mean(scores))

    def save(self, path: str | Path) -> None:
        """Write a model folder, for `graphseer predict --model` or `graphseer.predict`."""
        check_is_fitted(self)
        self.model_.save(path)

    def _dataset(self, X: Any, y: Any, preset: Preset, name: str) -> Dataset:
        graphs, values = as_graphs(X, preset.featurisation, self.n_jobs), np.asarray(y, float)
        if values.ndim not in (1, 2) or len(values) != len(graphs) or not values.size:
            raise InputError(f"{name} has {len(graphs)} rows, but y has the shape {values.shape}.")
        if np.isinf(values).any():
            raise InputError("y holds an infinite value. Use NaN for a missing one.")
        values = values.reshape(len(graphs), -1)
        numbered = [f"y{i}" for i in range(values.shape[1])] if values.shape[1] > 1 else None
        names = getattr(y, "columns", numbered or [getattr(y, "name", None) or "y"])
        labels = Labels(list(map(str, names)), values, np.zeros(values.shape, np.int8))
        return usable_rows(graphs, labels, range(1, len(graphs) + 1), name, warnings.warn)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = tags.input_tags.one_d_array = tags.target_tags.multi_output = True
        tags.input_tags.two_d_array = False
        return tags


class ExpCRegressor(_Regressor):
    """ExpC*, a message-passing network on the 2D structure. The faster of the two."""

    _arch = "expc"


class GraphormerRegressor(_Regressor):
    """Graphormer, a transformer that also reads distances in a 3D conformer."""

    _arch = "graphormer"
