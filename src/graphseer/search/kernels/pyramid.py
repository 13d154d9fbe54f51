"""The pyramid match kernel (Nikolentzos, Meladianos and Vazirgiannis 2017).

min(a, b) counts the t with t < a and t < b, so a histogram intersection is a dot product of
sparse vectors with one feature for each (cell, t).
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from graphseer.errors import InputError
from graphseer.graphs import Graphs
from graphseer.graphs.ragged import offsets, owners
from graphseer.search.kernels.base import Kernel, Summary
from graphseer.search.kernels.feature_maps import CHUNK, FeatureMap, count_features, count_node_keys
from graphseer.search.kernels.hashing import combine_all
from graphseer.search.kernels.spectra import (
    DENSE_NODES,
    adjacency_stacks,
    sparse_adjacency,
    without_direction,
)
from graphseer.search.parallel import in_threads
from graphseer.search.ranker import require_range

TOLERANCE = 1e-9  # eigenvalues closer than this are one; a value this near a cell's edge is on it
LEVEL_BITS = 5  # the top bits of a key say which level it belongs to


@dataclass(eq=False, repr=False, kw_only=True)
class PyramidMatch(Kernel):
    """Nodes lie in the unit cube, at the absolute values of `dimensions` adjacency eigenvectors.

    Each axis is cut into 1, 2, ... 2^(levels - 1) cells. Nodes with one label match in a cell, and
    a match counts half as much for each level coarser. `level_weights` replaces the weights that
    this gives the levels' intersections.
    """

    levels: int = 4
    dimensions: int = 6
    level_weights: Sequence[float] | None = None

    def _summarise(self, graphs: Graphs, node_keys: np.ndarray) -> Summary:
        require_range(1, 2**LEVEL_BITS, levels=self.levels)
        require_range(1, 100, dimensions=self.dimensions)
        weights = 0.5 ** (self.levels - np.maximum(np.arange(self.levels), 1))
        if self.level_weights is not None:
            weights = np.asarray(self.level_weights)
            usable = weights.shape == (self.levels,) and weights.dtype.kind in "iuf"
            if not (usable and (weights >= 0).all()):
                raise InputError(f"level_weights must be {self.levels} numbers, none negative.")

        def run(start: int) -> FeatureMap:
            first, end = graphs.node_ptr[[start, min(start + CHUNK, len(graphs))]]
            return self._features(
                graphs[start : start + CHUNK], node_keys[:, first:end].copy(), weights
            )

        return FeatureMap.concat(list(in_threads(run, range(0, max(len(graphs), 1), CHUNK))))

    def _features(self, graphs: Graphs, node_keys: np.ndarray, weights: np.ndarray) -> FeatureMap:
        points = embed(graphs, self.dimensions).T
        level = np.arange(self.levels)[:, None, None]
        cells = np.minimum((np.nan_to_num(points) + TOLERANCE) * 2.0**level, 2.0**level - 1)
        axis = np.arange(self.dimensions)[:, None]
        keys = combine_all(node_keys[:, None, None], axis, cells.astype(np.int64))
        keys = (keys & (1 << 62 - LEVEL_BITS) - 1) | (level << 62 - LEVEL_BITS)
        keys[..., np.isnan(points)] = -1
        stacked = keys.reshape(len(keys) * self.levels * self.dimensions, -1)
        histograms = count_features(graphs, node_keys[:1], count_node_keys, stacked)
        heights = np.where(histograms.keys < 0, 0, histograms.values).astype(np.int64)
        starts = offsets(heights)
        cell = owners(starts)
        return FeatureMap(
            starts[histograms.ptr],
            combine_all(histograms.keys[cell], np.arange(len(cell)) - starts[cell]),
            np.sqrt(weights / len(node_keys))[histograms.keys[cell] >> 62 - LEVEL_BITS],
        )


def embed(graphs: Graphs, dimensions: int) -> np.ndarray:
    """Points [N, dimensions]; NaN on the axes that a graph is too small to have."""
    graphs = without_direction(graphs)
    points = np.full((graphs.node_ptr[-1], dimensions), np.nan)

    def place(rows: np.ndarray, values: np.ndarray, vectors: np.ndarray) -> None:
        # A repeated eigenvalue has no unique vectors. The mean square over its space is unique.
        same = np.abs(values[:, :, None] - values[:, None, :]) < TOLERANCE
        largest = np.argsort(-np.abs(values + TOLERANCE), axis=1)[:, :dimensions]
        chosen = np.take_along_axis(same, np.sort(largest)[:, None, ::-1], axis=2)
        squares = vectors**2 @ (chosen / chosen.sum(axis=1, keepdims=True))
        nodes = graphs.node_ptr[rows, None] + np.arange(vectors.shape[1])
        points[nodes, : squares.shape[2]] = np.sqrt(squares)

    large = graphs.sizes > max(DENSE_NODES, 8 * dimensions)
    for rows, stack in adjacency_stacks(graphs, np.flatnonzero(~large)):
        place(rows, *np.linalg.eigh(stack))
    for row in np.flatnonzero(large):
        from scipy.sparse import eye_array
        from scipy.sparse.linalg import eigsh

        adjacency = sparse_adjacency(graphs[row])
        n = adjacency.shape[0]
        start = np.random.RandomState(0).random_sample(n)
        values, vectors = eigsh(
            adjacency if adjacency.nnz else eye_array(n), 2 * dimensions, v0=start
        )
        order = values.argsort()
        place(np.array([row]), values[None, order], vectors[:, order][None])
    return points
