"""What all kernels share: node labels, float features and normalisation."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any

import numpy as np

from graphseer.errors import InputError
from graphseer.graphs import Graphs
from graphseer.search.kernels.hashing import combine_all, hashed_features, row_keys
from graphseer.search.ranker import RANKERS, Ranker, Scorer, load_class, require_range

if TYPE_CHECKING:
    from graphseer.search.library.catalog import Catalog
    from graphseer.search.library.postings import Postings


class Summary(ABC):
    """A collection in the form that one kernel compares."""

    @property
    @abstractmethod
    def diagonal(self) -> np.ndarray:
        """k(g, g) of each graph."""

    @abstractmethod
    def against_one(self, query: Any, rows: np.ndarray) -> np.ndarray:
        """Unnormalised values [R] of a one-graph summary against these rows."""

    @abstractmethod
    def against(self, queries: Any, normalize: bool) -> np.ndarray:
        """Values [queries, graphs]. `queries` may be this summary itself."""

    @property
    def inverse_norms(self) -> np.ndarray:
        """0 for a graph in which the kernel finds nothing, so that its values are 0, not NaN."""
        found = self.diagonal > 0
        return found / np.sqrt(np.where(found, self.diagonal, 1))


@dataclass(eq=False, repr=False, kw_only=True)
class Kernel(Ranker):
    """Nodes are equal if all their labels are; with `labels=False`, always.

    `features` says what becomes of float node features. "hash" bins `repeats` random projections
    of them, `bin_width` apart, joins each to the labels, and averages the kernel over these
    (the hash graph kernel). "ignore" leaves them out. "auto" hashes them in graphs that have no
    labels, and otherwise leaves them out with a warning.
    """

    normalize: bool = True
    labels: bool = True
    features: str = "auto"
    repeats: int = 8
    bin_width: float = 1.0

    @abstractmethod
    def _summarise(self, graphs: Graphs, node_keys: np.ndarray) -> Summary:
        """`node_keys` is int64 [repeats, N]: the kernel is averaged over these labellings."""

    def summarise(self, graphs: Graphs, warn: bool = True) -> Summary:
        if self.features not in ("auto", "hash", "ignore"):
            raise InputError(f"features must be auto, hash or ignore, not {self.features!r}.")
        for switch in (field.name for field in fields(self) if field.type is bool):
            if (value := getattr(self, switch)) not in (True, False):
                raise InputError(f"The setting {switch} must be true or false, not {value!r}.")
        require_range(1, 1000, repeats=self.repeats)
        require_range(1e-12, 1e12, bin_width=self.bin_width)
        labels = graphs.node_labels if self.labels else graphs.node_labels[:, :0]
        keys = row_keys(labels)[None]
        if (width := graphs.node_features.shape[1]) and self.features != "ignore":
            if self.features == "hash" or not graphs.node_labels.shape[1]:
                bins = hashed_features(graphs, self.repeats, self.bin_width)
                keys = combine_all(keys, np.arange(self.repeats)[:, None], bins)
            elif warn:
                warnings.warn(
                    f"The kernel does not compare the {width} float features of labelled nodes. "
                    "Its setting features=hash uses them; features=ignore hides this note.",
                    stacklevel=3,
                )
        return self._summarise(graphs, keys)

    def bind(self, corpus: Graphs) -> Scorer:
        return _KernelScorer(self, self.summarise(corpus))

    def bind_stored(self, catalog: "Catalog") -> Scorer | None:
        from graphseer.search.library.postings import Postings, settings_of

        for name, settings in catalog.kernels.items():
            if type(self) is load_class(RANKERS[name]) and settings_of(self) == settings:
                self.summarise(catalog.graphs[0])  # checks the settings, and warns as `bind` does
                return _KernelScorer(self, Postings.stored(catalog.arrays, name))
        return None

    def part_binder(self) -> Callable[[Graphs], Scorer]:
        return self.bind


class _KernelScorer(Scorer):
    def __init__(self, kernel: Kernel, corpus: "Summary | Postings") -> None:
        self.kernel, self.corpus = kernel, corpus

    def scores(self, query: Graphs, rows: np.ndarray) -> np.ndarray:
        summary: Any = self.kernel.summarise(query, warn=False)
        values = self.corpus.against_one(summary, rows)
        if not self.kernel.normalize:
            return values
        norms = np.sqrt(summary.diagonal[0] * self.corpus.diagonal[rows])
        return values / np.where(norms > 0, norms, 1)
