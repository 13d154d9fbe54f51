"""The kernels as scikit-learn transformers, to feed `SVC(kernel="precomputed")`."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from graphseer.errors import InputError
from graphseer.graphs.labels import align, fit_widths
from graphseer.search.kernels.base import Kernel
from graphseer.search.kernels.graphlet import Graphlet
from graphseer.search.kernels.pyramid import PyramidMatch
from graphseer.search.kernels.random_walk import RandomWalk
from graphseer.search.kernels.shortest_path import ShortestPath
from graphseer.search.kernels.weisfeiler_lehman import WeisfeilerLehman
from graphseer.search.memory import available_memory
from graphseer.search.queries import to_graphs


def _refuse_oversized_matrix(rows: int, columns: int) -> None:
    needed, available = 8 * rows * columns, available_memory()
    if needed > 0.9 * available:
        raise InputError(
            f"A kernel matrix of {rows:,} x {columns:,} graphs needs {needed / 1e9:,.1f} GB, but "
            f"{available / 1e9:,.1f} GB are free. For each graph's nearest neighbours, use "
            "`graphseer search --ranker NAME -k 10`, or Index.search(query, ranker=NAME, k=10)."
        )


class _Transformer(TransformerMixin, BaseEstimator, Kernel):
    """X is `Graphs`, or a list of SMILES, NetworkX or PyTorch Geometric graphs.

    `transform` gives the matrix [len(X), fitted graphs].
    """

    def fit(self, X: Any, y: Any = None) -> Self:
        graphs = to_graphs(X)
        self.schema_ = graphs.schema
        self.widths_ = graphs.node_features.shape[1], graphs.edge_features.shape[1]
        self.summary_, self.n_graphs_ = self.summarise(graphs), len(graphs)
        return self

    def transform(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        graphs = fit_widths(align(to_graphs(X), self.schema_, "X"), *self.widths_, "X")
        _refuse_oversized_matrix(len(graphs), self.n_graphs_)
        return self.summary_.against(self.summarise(graphs, warn=False), self.normalize)

    def fit_transform(self, X: Any, y: Any = None) -> np.ndarray:
        graphs = to_graphs(X)
        _refuse_oversized_matrix(len(graphs), len(graphs))
        summary = self.fit(graphs).summary_
        return summary.against(summary, self.normalize)


class ShortestPathKernel(ShortestPath, _Transformer):
    __doc__ = ShortestPath.__doc__


class WeisfeilerLehmanKernel(WeisfeilerLehman, _Transformer):
    __doc__ = WeisfeilerLehman.__doc__


class RandomWalkKernel(RandomWalk, _Transformer):
    __doc__ = RandomWalk.__doc__


class GraphletKernel(Graphlet, _Transformer):
    __doc__ = Graphlet.__doc__


class PyramidMatchKernel(PyramidMatch, _Transformer):
    __doc__ = PyramidMatch.__doc__
