"""How the networks see a query's node (or link) types beside those of a corpus.

The report feeds its networks the two feature vectors side by side. We add how the two compare,
without which a network could not tell that two labels it never saw are equal.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from graphseer.search.encoding import Encoding
from graphseer.search.gxnet.arrays import Array, Operations
from graphseer.search.links import Types

# Of wider feature vectors, such as a word's, networks see only so many principal components:
# given all, they learn the training data by heart. Comparisons always use the whole vector.
MOST_FEATURES = 32


class Inputs(NamedTuple):
    codes: np.ndarray  # [T, columns]
    one_hot: Array  # [T, known labels]
    features: Array  # [T, width], standardised


class Reader:
    """Turns `Types` into a network's inputs. `sizes` counts the known labels of each column of
    codes, and `scales` has the arrays of `base.Scales`."""

    def __init__(self, sizes: Sequence[int], scales: Any, ops: Operations) -> None:
        self.scales, self.ops = scales, ops
        self.columns, self.feature_width = len(sizes), len(scales.centre)
        self.is_wide = self.feature_width > MOST_FEATURES
        self.width = sum(sizes) + min(self.feature_width, MOST_FEATURES)
        self.signals = self.columns + 3 * (self.feature_width > 0)
        self.sizes = np.array(sizes)
        self.column_of = np.repeat(np.arange(len(sizes)), sizes)
        self.code_of = np.concatenate([np.zeros(0, int), *map(np.arange, sizes)])

    def __call__(self, types: Types) -> Inputs:
        one_hot = self.floats(types.codes[:, self.column_of] == self.code_of)
        features = self.floats(types.features) - self.scales.centre
        features /= self.scales.scale
        return Inputs(types.codes[:, : self.columns], one_hot, features.clip(-100, 100))

    def floats(self, values: np.ndarray) -> Array:
        """In the library and the precision of the weights."""
        return self.ops.asarray(values, dtype=self.scales.scale.dtype)

    def seen(self, inputs: Inputs) -> Array:
        """The features, or their principal components."""
        return inputs.features @ self.scales.axes

    def dense(self, inputs: Inputs, noise: float = 0.0) -> Array:
        """[T, width], for a network's first layer.

        In training, noise keeps it from recognising single nodes.
        """
        features = self.seen(inputs)
        if noise and self.feature_width:
            features = features + noise * features.new_empty(features.shape).normal_()
        return self.ops.cat([inputs.one_hot, features], 1)

    def compare(self, ours: Inputs, theirs: Inputs, learned: bool = True) -> Array:
        """[T, T′, signals], each 0 for equal types and about 1 for unrelated ones.

        Whether each label differs; then the features' distance, squared and saturating, and angle.
        """
        signals, ops = self.floats(ours.codes[:, None] != theirs.codes), self.ops
        if not self.feature_width:
            return signals
        a, b = ours.features, theirs.features
        if learned and not self.is_wide:
            weights = ops.exp(self.scales.log_weights / 2)
            a, b = a * weights, b * weights
        a_squared, b_squared, dot = ops.vecdot(a, a)[:, None], ops.vecdot(b, b), a @ b.T
        distance = ops.relu_(a_squared + b_squared - 2 * dot) / 2
        cosine = (dot + 1e-3) * ((a_squared + 1e-3) ** -0.5 * (b_squared + 1e-3) ** -0.5)
        measures = distance, 1 - ops.exp(-3 * distance), 1 - cosine
        return ops.cat([signals, *(measure[..., None] for measure in measures)], -1)


class Readers(NamedTuple):
    nodes: Reader
    links: Reader

    @classmethod
    def of(
        cls, encoding: Encoding, weights: Any, ops: Operations, link_columns: Sequence[int] = ()
    ) -> "Readers":
        """For the types that `links.link` makes. `weights` are those of a `LinkedNetwork`."""
        nodes, edges = (list(map(len, p.labels.values())) for p in (encoding.nodes, encoding.edges))
        slots = [2, *edges] * (1 + encoding.directed)
        return cls(
            Reader([*nodes, 2, *[0] * len(edges)], weights.node_reader, ops),
            Reader([*slots, *link_columns], weights.link_reader, ops),
        )
