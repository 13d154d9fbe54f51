"""Predict molecular properties and search collections of graphs."""

from importlib import import_module
from typing import Any

from graphseer import kernel_cache

__version__ = "0.3.0"

kernel_cache.provide()

# Public names load on first use, so that `graphseer --help` imports nothing heavy.
_HOMES = {
    "ExpCClassifier": "prediction.estimators",
    "GraphormerClassifier": "prediction.estimators",
    "ExpCRegressor": "prediction.estimators",
    "GraphormerRegressor": "prediction.estimators",
    "Model": "prediction.model",
    "Predictions": "prediction.predictions",
    "featurize": "prediction.inputs",
    "predict": "prediction.api",
    "Explanation": "explanation.api",
    "explain": "explanation.api",
    "Graphs": "graphs",
    "Index": "search.index",
    "InputError": "errors",
    "Schema": "graphs",
    "GraphletKernel": "search.kernels.transformers",
    "PyramidMatchKernel": "search.kernels.transformers",
    "RandomWalkKernel": "search.kernels.transformers",
    "ShortestPathKernel": "search.kernels.transformers",
    "WeisfeilerLehmanKernel": "search.kernels.transformers",
    "from_networkx": "graphs.convert",
    "from_pyg": "graphs.convert",
    "get_ranker": "search.ranker",
    "load_ranker": "search.stored",
    "read": "formats.read",
    "to_networkx": "graphs.convert",
    "to_pyg": "graphs.convert",
    "train_ranker": "search.training",
    "write_jsonl": "formats.jsonl",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'graphseer' has no attribute {name!r}")
    return getattr(import_module(f"graphseer.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
