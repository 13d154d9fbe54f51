"""Graphs together with all that an index derives from them: the work of one shard."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numba
import numpy as np

from graphseer.errors import InputError
from graphseer.execution.executor import Executor
from graphseer.execution.jobs import Job
from graphseer.execution.streams import batched
from graphseer.formats.folders import load_graphs, save_graphs
from graphseer.formats.records import Header
from graphseer.formats.tables import Row
from graphseer.graphs import Graphs
from graphseer.graphs.ragged import take_rows
from graphseer.search.library.profile import profile_rows
from graphseer.search.library.screen import screen_rows

MOLECULES_WORTH_WORKERS = 8_000  # these have been parsed before, so a few need no guard

Arrays = dict[str, np.ndarray]
Kernels = Mapping[str, Mapping[str, Any]]  # the names and settings of those to store


@dataclass(frozen=True, eq=False)
class Batch:
    """An array has a row for each graph, unless it is named for atoms, bonds or a kernel's keys."""

    graphs: Graphs
    arrays: Arrays

    @classmethod
    def of(cls, graphs: Graphs, kernels: Kernels, known: Arrays | None = None) -> "Batch":
        """Derive whatever is not `known`."""
        arrays = dict(known or {})
        if graphs.schema.kind == "molecule" and "morgan" not in arrays:
            arrays |= molecule_facts(graphs)
        for name, derive in (("screen", screen_rows), ("profile", profile_rows)):
            if name not in arrays:
                arrays[name] = derive(graphs)
        if kernels:
            from graphseer.search.library.postings import feature_arrays

            arrays |= feature_arrays(graphs, kernels)
        return cls(graphs, arrays)

    @classmethod
    def of_rows(cls, header: Header, kernels: Kernels, rows: Sequence[Row]) -> "Batch":
        """The executor's job. As with `Header.parse`, unreadable rows stay in."""
        from graphseer.chem.searchable import facts_of

        graphs, molecules = header.parse(rows, fingerprint=True)
        return cls.of(graphs, kernels, facts_of(molecules))

    @classmethod
    def concat(cls, parts: Sequence["Batch"]) -> "Batch":
        return cls(Graphs.concat([part.graphs for part in parts]), _join([p.arrays for p in parts]))

    @classmethod
    def load(cls, folder: Path) -> "Batch":
        with np.load(folder / "derived.npz", allow_pickle=False) as arrays:
            return cls(load_graphs(folder), dict(arrays))

    def save(self, folder: Path) -> None:
        save_graphs(self.graphs, folder)
        np.savez(folder / "derived.npz", allow_pickle=False, **self.arrays)

    def without_empty(self, graphs: Graphs, kept: np.ndarray) -> "Batch":
        """Of the rows `kept`, which are `graphs`. The others have no nodes, so no keys either."""
        own = {name: a[kept] for name, a in self.arrays.items() if not name.endswith(_NOT_BY_GRAPH)}
        return replace(self, graphs=graphs, arrays=self.arrays | own)


_NOT_BY_GRAPH = ("_facts", "_keys", "_values")


def molecule_facts(molecules: Graphs) -> Arrays:
    """What only RDKit can tell, on as many processes as the thread budget allows."""
    from graphseer.chem.searchable import facts_of_smiles

    job, executor = Job(facts_of_smiles, _refuse, rows=500), Executor.of(numba.get_num_threads())
    parts = batched(molecules.columns["smiles"], job.rows)
    is_shared = executor.workers and len(molecules) >= MOLECULES_WORTH_WORKERS
    return _join(list(executor.map(job, parts) if is_shared else map(job.compute, parts)))


def _refuse(smiles: str, reason: str) -> None:
    raise InputError(f"RDKit failed on {smiles!r:.200}: {reason}")


def nodes_and_arcs(graphs: Graphs, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where those of these graphs are in the collection."""
    nodes = take_rows(graphs.node_ptr, rows)[1]
    return nodes, take_rows(graphs.edge_ptr, nodes)[1]


def _join(parts: Sequence[Arrays]) -> Arrays:
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
