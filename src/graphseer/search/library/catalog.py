"""One state of an index: its graphs, which of them are still in, and what is derived from them.

A stored index maps the derived arrays from its files. One in memory computes each on first use.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from graphseer.graphs import Graphs
from graphseer.graphs.ragged import read_only
from graphseer.search.library.batches import (
    Arrays,
    Batch,
    Kernels,
    molecule_facts,
    nodes_and_arcs,
)
from graphseer.search.library.bits import BitColumns
from graphseer.search.library.profile import profile_rows
from graphseer.search.library.screen import screen_rows
from graphseer.search.links import Linked, Types, distinct_rows
from graphseer.search.parallel import in_threads

BATCH_ROWS = 10_000


class Source(NamedTuple):
    """Where the graphs from one row on came from."""

    name: str  # for messages
    first: int = 0
    decimal_comma: bool | None = None  # as the file's separator suggests


class Kinds(NamedTuple):
    """Atoms or arcs, each as a row of a small table of their labels and then their facts."""

    table: np.ndarray  # int32 [kinds, columns]
    codes: np.ndarray  # int32 [atoms or arcs]

    @classmethod
    def of(cls, labels: np.ndarray, facts: np.ndarray, known: np.ndarray | None = None) -> "Kinds":
        """The rows of a `known` table keep their codes."""
        rows = np.concatenate([labels, facts], axis=1, dtype=np.int32)
        rows = rows if known is None else np.concatenate([known, rows])
        first, codes = distinct_rows(rows)
        return cls(rows[first], codes[len(rows) - len(labels) :])


@dataclass(frozen=True, eq=False)
class Catalog:
    graphs: Graphs  # with those that were removed, whose rows stay taken
    sources: Sequence[Source]
    arrays: Mapping[str, np.ndarray] = field(default_factory=dict)
    kernels: Kernels = field(default_factory=dict)
    positions: int = 0  # records read so far, from which those without an id are numbered on

    @property
    def is_molecules(self) -> bool:
        return self.graphs.schema.kind == "molecule"

    @property
    def is_stored(self) -> bool:
        return "profile" in self.arrays

    @property
    def removed(self) -> np.ndarray:
        return self.arrays.get("removed", np.zeros(0, np.int64))

    @cached_property
    def rows(self) -> np.ndarray:
        """Of the graphs that are still in."""
        return np.delete(np.arange(len(self.graphs)), self.removed)

    @cached_property
    def screen(self) -> BitColumns:
        return self._bit_columns("screen") or BitColumns.of(self._by_batch(screen_rows))

    @cached_property
    def profiles(self) -> np.ndarray:
        return self.arrays["profile"] if self.is_stored else read_only(self._by_batch(profile_rows))

    @cached_property
    def morgan(self) -> tuple[BitColumns, np.ndarray]:
        """The bits, and how many each molecule has."""
        if stored := self._bit_columns("morgan"):
            return stored, self.arrays["morgan_counts"]
        words = self.arrays["morgan"] if "morgan" in self.arrays else self._facts["morgan"]
        return BitColumns.of(words), bit_counts(words)

    @cached_property
    def kinds(self) -> tuple[Kinds, Kinds]:
        """Of the atoms, and of the arcs."""
        atoms, bonds = (
            Kinds(self.arrays[f"{owner}_table"], self.arrays[f"{owner}_codes"])
            if f"{owner}_table" in self.arrays
            else Kinds.of(labels, self._facts[f"{owner}_facts"])
            for owner, labels in self._labels.items()
        )
        return atoms, bonds

    @cached_property
    def linked(self) -> Linked:
        """Molecules as `link` would give them, but with a type for each kind."""
        graphs, (atoms, bonds) = self.graphs, self.kinds
        nodes = np.pad(atoms.table[:, : graphs.node_labels.shape[1]], [(0, 0), (0, 2)])
        links = np.pad(bonds.table[:, :1], [(0, 0), (1, 0)], constant_values=1)
        return Linked(
            graphs.ids,
            graphs.node_ptr,
            graphs.edge_ptr,
            graphs.neighbors,
            atoms.codes,
            bonds.codes,
            Types(nodes, np.zeros((len(nodes), 0), np.float32)),
            Types(links, np.zeros((len(links), 0), np.float32)),
            np.arange(len(links), dtype=np.int32),
        )

    def batch(self, rows: np.ndarray, kernels: Kernels) -> Batch:
        """These ascending rows, to be stored elsewhere. Nothing stored is computed again."""
        known: Arrays = {}
        if self.is_stored:
            known = {"screen": self.screen.take(rows), "profile": self.profiles[rows]}
        if self.is_molecules:
            known["morgan"] = self.morgan[0].take(rows)
            for (owner, labels), kinds, places in zip(
                self._labels.items(), self.kinds, nodes_and_arcs(self.graphs, rows), strict=True
            ):
                known[f"{owner}_facts"] = kinds.table[:, labels.shape[1] :][kinds.codes[places]]
        return Batch.of(self.graphs[rows], kernels, known)

    @property
    def _labels(self) -> Arrays:
        return {"atom": self.graphs.node_labels, "bond": self.graphs.edge_labels}

    @cached_property
    def _facts(self) -> Arrays:
        return molecule_facts(self.graphs)

    def _bit_columns(self, name: str) -> BitColumns | None:
        if f"{name}_rest" not in self.arrays:
            return None
        return BitColumns(self.arrays[f"{name}_blocks"], self.arrays[f"{name}_rest"])

    def _by_batch(self, derive: Callable[[Graphs], np.ndarray]) -> np.ndarray:
        starts = range(0, len(self.graphs), BATCH_ROWS)
        parts = in_threads(lambda start: derive(self.graphs[start : start + BATCH_ROWS]), starts)
        return np.concatenate(list(parts))

    def __len__(self) -> int:
        return len(self.graphs) - len(self.removed)


def bit_counts(words: np.ndarray) -> np.ndarray:
    return read_only(np.bitwise_count(words).sum(axis=1, dtype=np.uint16))
