"""Boosted trees as flat arrays, and predicting with them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numba
import numpy as np
import torch
from torch import Tensor

from graphseer.chem.columns import Featurisation
from graphseer.graphs import Graphs
from graphseer.prediction.descriptors import describe
from graphseer.prediction.members import TREES

LEAF = -1
ROWS_IN_CACHE = 256
ARRAYS = ("vocabulary", "offsets", "roots", "branches", "numbers")


@dataclass(frozen=True)
class Trees:
    featurisation: Featurisation
    vocabulary: np.ndarray  # int64: the fragments that are counted
    offsets: np.ndarray  # float64 [targets]: the output before any tree
    roots: np.ndarray  # int32 [trees, 2]: the first node, and the target
    branches: np.ndarray  # int32 [nodes, 3]: the feature or LEAF, then the left and right child
    numbers: np.ndarray  # float64 [nodes]: a branch's threshold, or a leaf's value

    @classmethod
    def checked(
        cls, featurisation: Featurisation, n_targets: int, arrays: Mapping[str, np.ndarray]
    ) -> "Trees":
        """From stored arrays, in which children follow their parents."""
        trees = cls(featurisation, *(arrays[name] for name in ARRAYS))
        inner = np.flatnonzero(trees.branches[:, 0] != LEAF)
        if len(trees.offsets) != n_targets or np.any(inner >= trees.branches[inner, 1:].T):
            raise ValueError("its trees are malformed")
        return trees

    def outputs(self, graphs: Graphs, precision: str) -> np.ndarray:
        features = describe(self.featurisation.select(graphs), self.vocabulary)
        sums = np.tile(self.offsets, (len(graphs), 1))
        for start in range(0, len(graphs), ROWS_IN_CACHE):
            rows = slice(start, start + ROWS_IN_CACHE)
            columns = np.ascontiguousarray(features[rows].T)
            _add_leaves(columns, self.roots, self.branches, self.numbers, sums[rows])
        sums[graphs.sizes == 0] = np.nan
        return np.stack([sums, 0 * sums], axis=1, dtype=np.float32)

    def description(self) -> dict[str, Any]:
        return {"kind": TREES, "featurisation": self.featurisation.to_json()}

    def tensors(self) -> Mapping[str, Tensor]:
        return {name: torch.from_numpy(getattr(self, name)) for name in ARRAYS}


@numba.njit(cache=True, nogil=True, boundscheck=True)
def _add_leaves(
    columns: np.ndarray,
    roots: np.ndarray,
    branches: np.ndarray,
    numbers: np.ndarray,
    sums: np.ndarray,
) -> None:
    """All rows pass each node together, which vectorises. Following one row would mispredict."""
    places = np.empty(len(sums), np.int32)
    for tree in range(len(roots)):
        end = roots[tree + 1, 0] if tree + 1 < len(roots) else len(branches)
        places[:] = roots[tree, 0]
        for node in range(roots[tree, 0], end):
            feature, left, right = branches[node, 0], branches[node, 1], branches[node, 2]
            if feature != LEAF:
                _descend(places, np.int32(node), columns[feature], numbers[node], left, right)
        for row in range(len(sums)):
            sums[row, roots[tree, 1]] += numbers[places[row]]


@numba.njit(cache=True, nogil=True)
def _descend(
    places: np.ndarray, node: Any, values: np.ndarray, threshold: float, left: int, right: int
) -> None:
    for row in range(len(places)):
        child = right if values[row] > threshold else left
        places[row] = child if places[row] == node else places[row]
