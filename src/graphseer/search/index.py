"""A collection of graphs, ready to be searched.

Its folder holds segments, each a memory-mapped `Graphs` with (for molecules) its fingerprints.
The manifest lists them in order, so an update only has to add a segment and replace the manifest.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from graphseer.chem.columns import FEATURE_VERSION
from graphseer.errors import InputError
from graphseer.formats.folders import FolderFormat, load_graphs, save_graphs
from graphseer.formats.read import read_query
from graphseer.formats.records import SEARCH_FEATURES
from graphseer.graphs import Graphs
from graphseer.graphs.build import refuse_repeated_ids
from graphseer.graphs.labels import align
from graphseer.search.hits import Hits
from graphseer.search.queries import fit_edgeless, fit_queries, to_graphs, without_unasked
from graphseer.search.ranker import Ranker, Scorer, get_ranker
from graphseer.search.similar import MORGAN, Similar, Tanimoto, fingerprints

INDEX_FOLDER = FolderFormat("index", 1)
FINGERPRINTS = "morgan.npy"
KEPT_SCORERS = 4


class Index:
    """Make one with `Index.build` or `Index.load`."""

    def __init__(self, graphs: Graphs, source: str = "the corpus") -> None:
        self.graphs, self.source = graphs, source  # messages name the source
        self._scorers: dict[Any, tuple[Ranker, Scorer]] = {}

    @classmethod
    def build(
        cls,
        graphs: Any,
        path: Path | str | None = None,
        source: str = "the corpus",
    ) -> "Index":
        """From `Graphs`, SMILES, NetworkX or PyG graphs. With `path`, it is saved there too."""
        graphs = to_graphs(graphs)
        if not len(graphs) or not graphs.sizes.all():
            raise InputError("An index needs at least one graph, and each graph a node.")
        _require_searchable(graphs)
        refuse_repeated_ids(list(graphs.ids), "Graph {}".format)
        index = cls(graphs, source)
        if path is not None:
            index.save(path)
        return index

    @classmethod
    def load(cls, path: Path | str) -> "Index":
        path = Path(path)
        with INDEX_FOLDER.reading(path) as manifest:
            folders = [path / Path(segment["name"]).name for segment in manifest["segments"]]
            parts = list(map(load_graphs, folders))
            for part, segment in zip(parts, manifest["segments"], strict=True):
                _check_lengths(part, segment["graphs"])
            index = cls(_join(parts), manifest["segments"][0].get("source", str(path)))
            if manifest.get("morgan") == MORGAN:
                words = [np.load(folder / FINGERPRINTS, mmap_mode="r") for folder in folders]
                index._fingerprints = np.concatenate(words) if words[1:] else np.asarray(words[0])
                if len(index._fingerprints) != len(index):
                    raise ValueError("its fingerprints are not those of its molecules")
        return index

    def save(self, path: Path | str) -> None:
        segment = "segment-000001"
        entry = {"name": segment, "graphs": len(self), "source": self.source}
        manifest: dict[str, Any] = {"segments": [entry]}
        with INDEX_FOLDER.writing(Path(path), manifest) as folder:
            save_graphs(self.graphs, folder / segment)
            if self.graphs.schema.kind == "molecule":
                from graphseer.chem.columns import installed_rdkit

                np.save(folder / segment / FINGERPRINTS, self._fingerprints)
                manifest.update(
                    morgan=MORGAN, feature_version=FEATURE_VERSION, rdkit=installed_rdkit()
                )

    def search(
        self,
        query: Any,
        ranker: Ranker | str | Path = "contains",
        k: int = 10,
        **settings: Any,
    ) -> Hits:
        """The best k graphs for one query: a graph, a SMILES, a sentence or a graph in JSON.

        `ranker` is a name, a folder written by `train-ranker`, or a ranker. A named one takes
        `settings`, such as `induced=False`.
        """
        graphs = (
            read_query(query, self.graphs.schema) if isinstance(query, str) else to_graphs(query)
        )
        if len(graphs) != 1:
            raise InputError(f"search takes one query, not {len(graphs):,}. Use search_all.")
        return next(self.search_all(graphs, ranker, k, source="The query", **settings))

    def search_all(
        self,
        queries: Any,
        ranker: Ranker | str | Path = "contains",
        k: int = 10,
        *,
        source: str = "The queries",
        **settings: Any,
    ) -> Iterator[Hits]:
        """The hits of each query, computed as they are asked for. `source` starts any message."""
        if k < 1:
            raise InputError(f"k must be at least 1, not {k}.")
        queries = to_graphs(queries)
        _require_searchable(queries)
        corpus = without_unasked(fit_edgeless(self.graphs, queries), queries)
        queries = fit_queries(queries, corpus, source)
        scorer, rows = self._scorer(ranker, settings, corpus, queries, source), np.arange(len(self))
        singles = (queries[row] for row in range(len(queries)))
        return (Hits(one, self.graphs, *scorer.top(one, rows, k), scorer) for one in singles)

    def _scorer(
        self,
        chosen: Ranker | str | Path,
        settings: dict[str, Any],
        corpus: Graphs,
        queries: Graphs,
        source: str,
    ) -> Scorer:
        # A folder may be trained anew between two searches; it is then another file.
        folder = not isinstance(chosen, Ranker) and Path(chosen).is_dir()
        version = Path(chosen).stat().st_mtime_ns if folder else None  # type: ignore[arg-type]
        parts = corpus.node_features, corpus.edge_features, corpus.edge_labels
        view = *(part.shape[1] for part in parts), corpus.schema.directed
        key = id(chosen) if isinstance(chosen, Ranker) else chosen, version, repr(settings), view
        if key not in self._scorers:
            ranker = get_ranker(chosen, **settings)
            ranker.check(self.graphs, self.source)
            ranker.check(queries, source)
            stored = isinstance(ranker, Similar) and self.graphs.schema.kind == "molecule"
            scorer = Tanimoto(self._fingerprints) if stored else ranker.bind(corpus)
            recent = list(self._scorers.items())[1 - KEPT_SCORERS :]
            self._scorers = dict([*recent, (key, (ranker, scorer))])
            return scorer
        return self._scorers[key][1]

    @cached_property
    def _fingerprints(self) -> np.ndarray:
        return fingerprints(self.graphs)

    def __len__(self) -> int:
        return len(self.graphs)

    def __repr__(self) -> str:
        return f"Index({self.graphs!r})"


def _require_searchable(graphs: Graphs) -> None:
    schema = graphs.schema
    fits = tuple(schema.node_columns) == SEARCH_FEATURES.atom_columns and "smiles" in graphs.columns
    if schema.kind == "molecule" and not fits:
        raise InputError(
            "Molecules to search must come from graphseer.read, or be given as SMILES."
        )


def _check_lengths(graphs: Graphs, count: int) -> None:
    """Kernels trust these, so arrays from two different indexes must not get through."""
    nodes, arcs = graphs.node_ptr[-1], graphs.edge_ptr[-1]
    if not (
        count == len(graphs) == len(graphs.ids)
        and nodes
        == len(graphs.edge_ptr) - 1
        == len(graphs.node_labels)
        == len(graphs.node_features)
        and arcs == len(graphs.neighbors) == len(graphs.edge_labels) == len(graphs.edge_features)
    ):
        raise ValueError("its arrays differ in length")


def _join(segments: list[Graphs]) -> Graphs:
    """Each segment has its own vocabularies."""
    aligned = segments[:1]
    for segment in segments[1:]:
        aligned.append(align(segment, aligned[-1].schema))
    return Graphs.concat([replace(part, schema=aligned[-1].schema) for part in aligned])
