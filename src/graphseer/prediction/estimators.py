"""scikit-learn estimators. X is SMILES, RDKit molecules, or the result of `graphseer.featurize`."""

import time
import warnings
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, is_classifier
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from graphseer.chem.columns import Featurisation
from graphseer.errors import InputError
from graphseer.graphs import Graphs
from graphseer.prediction.api import predict
from graphseer.prediction.datasets import Dataset, usable_rows
from graphseer.prediction.ensemble import Settings
from graphseer.prediction.inputs import as_graphs
from graphseer.prediction.model import Model
from graphseer.prediction.pipeline import train_model
from graphseer.prediction.plans import Plan
from graphseer.prediction.splits import split_rows
from graphseer.prediction.targets import Labels


class _Estimator(BaseEstimator):
    """The parameters are those of `graphseer train`; `n_jobs` is its `--threads`, and `start_from`
    its `--from`. Rows that can't be read are skipped with a warning by `fit`.

    The fitted `Model` is `model_`. With folds, `oof_prediction_` is [rows, targets].
    """

    _arch: ClassVar[str]

    def __init__(
        self,
        *,
        preset: str = "default",
        conformers: str | None = None,
        epochs: int | None = None,
        folds: int | None = None,
        members: int | None = None,
        trees: bool | None = None,
        pretrained: bool = True,
        split: str = "random",
        start_from: Any = None,
        time_limit: float | None = None,
        random_state: Any = None,
        n_jobs: int | None = None,
        device: str = "auto",
        precision: str = "auto",
    ) -> None:
        self.preset = preset
        self.conformers = conformers
        self.epochs = epochs
        self.folds = folds
        self.members = members
        self.trees = trees
        self.pretrained = pretrained
        self.split = split
        self.start_from = start_from
        self.time_limit = time_limit
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.device = device
        self.precision = precision

    def fit(self, X: Any, y: Any, *, X_val: Any = None, y_val: Any = None) -> Self:
        """Without `X_val` and `y_val` or folds, a tenth of the rows is held out for validation."""
        deadline = None if self.time_limit is None else time.monotonic() + self.time_limit
        seed = self.random_state
        if not isinstance(seed, int | np.integer):
            seed = check_random_state(seed).randint(2**31)
        source = self.start_from
        plan = Plan(
            self._arch,
            self.preset,
            self.conformers,
            self.folds,
            self.members,
            trees=self.trees,
            pretrained=self.pretrained,
            source=source if source is None or isinstance(source, Model) else Model.named(source),
        )
        self._learn_classes(y)
        data = self._dataset(X, y, plan.featurisation, "X")
        valid = None if X_val is None else self._dataset(X_val, y_val, plan.featurisation, "X_val")
        if valid and np.ndim(y) > 1:
            names = data.labels.names, valid.labels.names
            named = hasattr(y, "columns") and hasattr(y_val, "columns")
            if len(names[0]) != len(names[1]) or (named and names[0] != names[1]):
                raise InputError(f"y has the columns {names[0]}, but y_val has {names[1]}.")
        split = split_rows(
            data, self.split, valid=valid, n_folds=self.folds, seed=int(seed), say=warnings.warn
        )
        settings = Settings(
            self.epochs,
            int(seed),
            deadline,
            threads=self.n_jobs,
            device=self.device,
            precision=self.precision,
        )
        yes_no = [is_classifier(self)] * len(data.labels.names)
        trained = train_model(split, plan, settings, yes_no=yes_no)
        self.model_, self._flat = trained.model, np.ndim(y) == 1
        if self.folds:
            self.oof_prediction_ = np.full((len(data.store), len(yes_no)), np.nan)
            self.oof_prediction_[data.rows] = trained.held_out["out-of-fold"].predictions.values
        return self

    def save(self, path: str | Path) -> None:
        """Write a model folder, for `graphseer predict --model` or `graphseer.predict`."""
        check_is_fitted(self)
        self.model_.save(path)

    def _values(self, X: Any) -> np.ndarray:
        check_is_fitted(self, "model_")
        return predict(X, self.model_, self.n_jobs).values

    def _learn_classes(self, y: Any) -> None:
        pass

    def _labels(self, y: Any) -> tuple[list[str], np.ndarray]:
        """The targets' names, and their values [rows, targets]."""
        values = np.asarray(y, float)
        if values.ndim not in (1, 2) or not values.size:
            raise InputError(f"y has the shape {values.shape}.")
        if np.isinf(values).any():
            raise InputError("y holds an infinite value. Use NaN for a missing one.")
        values = values.reshape(len(values), -1)
        numbered = [f"y{i}" for i in range(values.shape[1])] if values.shape[1] > 1 else None
        names = getattr(y, "columns", numbered or [getattr(y, "name", None) or "y"])
        return list(map(str, names)), values

    def _dataset(self, X: Any, y: Any, featurisation: Featurisation, name: str) -> Dataset:
        graphs: Graphs = as_graphs(X, featurisation, self.n_jobs)
        names, values = self._labels(y)
        if len(values) != len(graphs):
            raise InputError(f"{name} has {len(graphs)} rows, but y has the shape {np.shape(y)}.")
        labels = Labels(names, values, np.zeros(values.shape, np.int8))
        return usable_rows(graphs, labels, np.arange(1, len(graphs) + 1), name, warnings.warn)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = tags.input_tags.one_d_array = tags.target_tags.multi_output = True
        tags.input_tags.two_d_array = False
        return tags


def _mean_score(metric: Any, measured: np.ndarray, predicted: np.ndarray, weights: Any) -> float:
    """Over the targets, each on the rows that have a value and a readable molecule."""
    weights = np.ones(len(measured)) if weights is None else np.asarray(weights)
    scores = [
        metric(measured[known, i], predicted[known, i], sample_weight=weights[known])
        for i, known in enumerate(~np.isnan(predicted + measured).T)
        if known.any()
    ]
    return float(np.mean(scores))


class _Regressor(RegressorMixin, _Estimator):
    """y is [rows] or [rows, targets], with NaN for a missing value."""

    def predict(self, X: Any) -> np.ndarray:
        """NaN for a row that can't be read."""
        values = self._values(X)
        return values[:, 0] if self._flat else values

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The mean R² of the targets."""
        return _mean_score(r2_score, self._labels(y)[1], self._values(X), sample_weight)


class _Classifier(ClassifierMixin, _Estimator):
    """y is [rows] of any classes, or [rows, targets] of 0 and 1. NaN or None is missing."""

    def predict_proba(self, X: Any) -> np.ndarray:
        """[rows, classes], or for several targets [rows, targets]; NaN for an unreadable row."""
        values = self._values(X)
        if not self._flat:
            return values
        if len(self.classes_) == 2:
            return np.c_[1 - values, values]
        return values / values.sum(axis=1, keepdims=True)

    def predict(self, X: Any) -> np.ndarray:
        """A class can't stand for "unknown", so a row that can't be read is refused."""
        probabilities = self.predict_proba(X)
        if len(unread := np.flatnonzero(np.isnan(probabilities[:, 0]))):
            raise InputError(
                f"Row {unread[0] + 1} of X can't be read. predict_proba gives NaN for such rows."
            )
        if self._flat:
            return self.classes_[probabilities.argmax(axis=1)]
        return (probabilities > 0.5).astype(int)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The mean accuracy of the targets."""
        measured, predicted = self._labels(y)[1], self._values(X)
        if self._flat and len(self.classes_) > 2:
            measured, predicted = (
                a.argmax(axis=1, keepdims=True) + 0 * a[:, :1] for a in (measured, predicted)
            )
        return _mean_score(accuracy_score, measured, predicted.round(), sample_weight)

    def _learn_classes(self, y: Any) -> None:
        if np.ndim(y) != 1:
            self.classes_ = np.arange(np.shape(y)[-1])  # as scikit-learn has it for several labels
            return
        self.classes_ = np.unique([label for label in y if not _is_missing(label)])
        if len(self.classes_) < 2:
            raise InputError("y needs at least two classes.")
        if self.classes_.dtype.kind == "f" and (self.classes_ % 1).any():
            raise InputError("y holds fractions, not classes. Use a regressor.")

    def _labels(self, y: Any) -> tuple[list[str], np.ndarray]:
        if np.ndim(y) != 1:
            names, values = super()._labels(y)
            if not np.isin(values[~np.isnan(values)], (0, 1)).all():
                raise InputError("With several columns, y may hold only 0, 1 and NaN.")
            return names, values
        name = str(getattr(y, "name", None) or "y")
        # Two classes are one yes/no target; more are one each.
        classes = self.classes_[len(self.classes_) == 2 :].tolist()
        cells = [[np.nan if _is_missing(v) else v == c for c in classes] for v in y]
        names = [name] if len(classes) == 1 else [f"{name}_{c}" for c in classes]
        return names, np.array(cells, float).reshape(-1, len(classes))


def _is_missing(label: Any) -> bool:
    return label is None or str(label) in ("nan", "<NA>")


class ExpCRegressor(_Regressor):
    """ExpC*, a message-passing network on the 2D structure. The faster of the two."""

    _arch = "expc"


class GraphormerRegressor(_Regressor):
    """Graphormer, a transformer that also reads distances in a 3D conformer."""

    _arch = "graphormer"


class ExpCClassifier(_Classifier):
    """ExpC* for classes."""

    _arch = "expc"


class GraphormerClassifier(_Classifier):
    """Graphormer for classes."""

    _arch = "graphormer"
