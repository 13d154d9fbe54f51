"""The next state of an index, written batch by batch."""

from collections.abc import Iterable
from dataclasses import asdict, replace

import numpy as np

from graphseer.chem.columns import installed_rdkit
from graphseer.errors import InputError
from graphseer.graphs import Graphs, Schema, Strings
from graphseer.graphs.collection import EDGE_ARRAYS, NODE_ARRAYS
from graphseer.graphs.labels import align, fit_widths
from graphseer.search.library import bits, ids
from graphseer.search.library.batches import Batch, Kernels
from graphseer.search.library.catalog import BATCH_ROWS, Catalog, Kinds, Source, bit_counts
from graphseer.search.library.files import ArrayFiles
from graphseer.search.library.folder import Manifest, map_catalog
from graphseer.search.parallel import in_threads

EMPTY = "That would leave the index empty, so nothing was changed."


class Fitter:
    """Puts graphs in the terms of those before them. Vocabularies grow, and codes never change."""

    def __init__(self, earlier: Graphs | None) -> None:
        self.schema: Schema | None = None
        self._widths, self._has_arcs = (0, 0), False
        if earlier is not None:
            self._adopt(earlier)

    def __call__(self, graphs: Graphs, where: str) -> Graphs:
        if (schema := self.schema) is not None:
            own = graphs.schema
            if (own.kind, dict(own.settings)) != (schema.kind, dict(schema.settings)):
                raise InputError(f"{where}: {_kind(own)} can't join an index of {_kind(schema)}.")
            widths = self._widths
            if not self._has_arcs:  # nothing has shown yet what edges carry
                schema = replace(schema, edge_columns=own.edge_columns)
                widths = widths[0], graphs.edge_features.shape[1]
            schema = replace(schema, directed=schema.directed or own.directed)
            fitted = align(fit_widths(graphs, *widths, where), schema, where)
            for owner in ("node", "edge"):
                ours, theirs = (getattr(g, f"{owner}_labels") for g in (fitted, graphs))
                if len(theirs) and theirs.shape[1] > ours.shape[1]:
                    raise InputError(
                        f"{where}: these graphs have more {owner} labels than the index."
                    )
            graphs = fitted
        self._adopt(graphs)
        return graphs

    def _adopt(self, graphs: Graphs) -> None:
        self.schema, self._has_arcs = graphs.schema, self._has_arcs or len(graphs.neighbors) > 0
        self._widths = graphs.node_features.shape[1], graphs.edge_features.shape[1]


def _kind(schema: Schema) -> str:
    settings = schema.settings if schema.kind != "molecule" else {}
    made = ", ".join(f"{name} {value}" for name, value in settings.items())
    return f"{schema.kind} graphs" + f" ({made})" * bool(made)


class Draft:
    """Starts from the catalog whose arrays `files` has, or from nothing."""

    def __init__(self, files: ArrayFiles, start: Catalog | None, kernels: Kernels) -> None:
        self.files, self.kernels = files, kernels
        self.fit = Fitter(None if start is None else start.graphs)
        self.rows = self.old_rows = 0 if start is None else len(start.graphs)
        self.columns = [] if start is None else list(start.graphs.columns)
        self.sources = [] if start is None else list(start.sources)
        self.positions = 0 if start is None else start.positions
        # The rows of each table of bits that don't fill a block yet.
        self._waiting: dict[str, np.ndarray] = {}

    def begin(self, source: str, decimal_comma: bool | None = None) -> None:
        """The next graphs come from there."""
        self.sources.append(Source(source, self.rows, decimal_comma))

    def add_graphs(self, parts: Iterable[tuple[Graphs, str]]) -> None:
        """Each part comes with its place, for messages."""
        fitted = (self.fit(graphs, where) for graphs, where in parts)
        for batch in in_threads(lambda graphs: Batch.of(graphs, self.kernels), fitted):
            self.append(batch)

    def copy(self, catalog: Catalog) -> None:
        """Start with the graphs that are still in another index."""
        rows = catalog.rows
        self.sources = [s._replace(first=int(rows.searchsorted(s.first))) for s in catalog.sources]
        self.positions, self.fit = catalog.positions, Fitter(catalog.graphs)
        parts = [rows[start : start + BATCH_ROWS] for start in range(0, len(rows), BATCH_ROWS)]
        if catalog.is_molecules:
            _ = catalog.morgan, catalog.kinds  # if they are computed, then once and on all cores
        for batch in in_threads(lambda part: catalog.batch(part, self.kernels), parts):
            self.append(batch)
        self.old_rows = self.rows

    def append(self, batch: Batch) -> None:
        """Its graphs must have been through `fit`."""
        files, graphs, arrays = self.files, batch.graphs, batch.arrays
        files.append_lengths("node_ptr", graphs.sizes)
        files.append_lengths("edge_ptr", np.diff(graphs.edge_ptr))
        for name in NODE_ARRAYS + EDGE_ARRAYS:
            array = getattr(graphs, name)
            is_code = name.endswith("_labels") and graphs.schema.kind != "molecule"
            files.append(name, array.astype(np.int32) if is_code else array)
        self._append_text(graphs)
        files.append("profile", arrays["profile"])
        self._append_bits("screen", arrays["screen"])
        if "morgan" in arrays:
            self._append_bits("morgan", arrays["morgan"])
            files.append("morgan_counts", bit_counts(arrays["morgan"]))
            self._append_kinds("atom", graphs.node_labels, arrays["atom_facts"])
            self._append_kinds("bond", graphs.edge_labels, arrays["bond_facts"])
        for name in self.kernels:
            from graphseer.search.library.postings import append_run

            append_run(files, name, arrays, self.rows)
        self.rows += len(graphs)

    def remove(self, rows: np.ndarray) -> None:
        self.files.append("removed", rows.astype(np.int64))

    def finish(self, replace_ids: bool = False) -> Manifest:
        """What the manifest must say. With `replace_ids`, a new graph ousts an old one's id."""
        if not self.rows:
            raise InputError(EMPTY)
        for name, rows in self._waiting.items():
            self.files.replace(f"{name}_rest", bits.transpose(rows))
        assert self.fit.schema
        contents = {
            "schema": asdict(self.fit.schema),
            "columns": self.columns,
            "sources": self.sources,
            "positions": self.positions,
            "kernels": self.kernels,
            "rdkit": installed_rdkit() if self.fit.schema.kind == "molecule" else None,
        }
        catalog = map_catalog(self.files.folder, contents | {"arrays": self.files.entries})
        if not len(catalog):
            raise InputError(EMPTY)
        if self.rows > self.old_rows:
            self.remove(ids.replaced_rows(catalog, self.old_rows, replace_ids))
        return contents

    def _append_text(self, graphs: Graphs) -> None:
        """A column is empty for the graphs that lack it."""
        for name in graphs.columns:
            if name not in self.columns:
                self.columns.append(name)
                self.files.append_lengths(f"text{len(self.columns)}_ptr", np.zeros(self.rows))
        blank = Strings.blank(len(graphs))
        texts = [graphs.ids, *(graphs.columns.get(name, blank) for name in self.columns)]
        for number, text in enumerate(texts):
            self.files.append_lengths(f"text{number}_ptr", np.diff(text.ptr))
            self.files.append(f"text{number}_data", text.data)

    def _append_bits(self, name: str, rows: np.ndarray) -> None:
        if name not in self._waiting and self.rows:
            blocks, rest = (self.files.read(f"{name}_{part}") for part in ("blocks", "rest"))
            self._waiting[name] = bits.transpose(rest)[: self.rows - len(blocks) * bits.BLOCK]
        rows = np.concatenate([self._waiting.get(name, rows[:0]), rows])
        whole = len(rows) - len(rows) % bits.BLOCK
        self.files.append(f"{name}_blocks", bits.BitColumns.of(rows[:whole]).blocks)
        self._waiting[name] = rows[whole:]

    def _append_kinds(self, owner: str, labels: np.ndarray, facts: np.ndarray) -> None:
        known = self.files.read(f"{owner}_table") if self.rows else None
        table, codes = Kinds.of(labels, facts, known)
        self.files.append(f"{owner}_table", table[0 if known is None else len(known) :])
        self.files.append(f"{owner}_codes", codes)
