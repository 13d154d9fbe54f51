"""A collection of graphs, ready to be searched and changed. `library` has its workings."""

import threading
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from graphseer.chem.search_columns import SEARCH_FEATURES
from graphseer.errors import InputError
from graphseer.formats.records import SMARTS
from graphseer.graphs import Graphs, Schema, Strings
from graphseer.graphs.build import refuse_repeated_ids
from graphseer.search.contains import Contains
from graphseer.search.hits import Hits
from graphseer.search.library import folder
from graphseer.search.library.binding import Bound, Whole, bind
from graphseer.search.library.catalog import Catalog, Source
from graphseer.search.library.searching import Search
from graphseer.search.queries import (
    fit_edgeless,
    fit_queries,
    to_graphs,
    to_queries,
    without_unasked,
)
from graphseer.search.ranker import Ranker, get_ranker, require_range

if TYPE_CHECKING:
    from graphseer.search.library.filters import Filters
    from graphseer.search.library.updating import Change

KEPT_SCORERS = 4
USUAL_HITS = 10

AnyRanker = Ranker | str | Path


class Index:
    """Make one with `Index.build` or `Index.load`. Threads may search it at the same time."""

    def __init__(self, catalog: Catalog, path: Path | None = None, stamp: Any = None) -> None:
        self.path, self._state, self._writing = path, _State(catalog, stamp), threading.Lock()

    @classmethod
    def build(
        cls,
        graphs: Any,
        path: Path | str | None = None,
        source: str = "the corpus",
        *,
        kernels: Sequence[str] = (),
    ) -> "Index":
        """From `Graphs`, SMILES, NetworkX or PyG graphs. With `path`, the index is stored there,
        with the features of any `kernels`; `graphs` may then be a file, which is streamed."""
        if path is not None and isinstance(graphs, str | Path):
            from graphseer.search.library.updating import File, create

            create(Path(path), File.on_all_cores(Path(graphs)), kernels)
            return cls.load(path)
        graphs = _require_indexable(to_graphs(graphs))
        refuse_repeated_ids(list(graphs.ids), "Graph {}".format)
        index = cls(Catalog(graphs, [Source(source)], positions=len(graphs)))
        if path is None:
            return index
        index.save(path, kernels)
        return cls.load(path)

    @classmethod
    def load(cls, path: Path | str) -> "Index":
        """It stays as it is now, whatever other processes write; see `refreshed`."""
        path = Path(path)
        stamp = folder.stamp(path)
        return cls(folder.open_catalog(path), path.absolute(), stamp)

    def refreshed(self) -> "Index":
        """This index, or a new one if its folder has been updated since it was loaded."""
        is_current = self.path is None or folder.stamp(self.path) == self._state.stamp
        return self if is_current or self.path is None else self.load(self.path)

    def save(self, path: Path | str, kernels: Sequence[str] = ()) -> None:
        """Write a copy, without the space that removed graphs take."""
        from graphseer.search.library.updating import create

        create(Path(path), self._state.catalog, kernels)

    def add(self, graphs: Any, replace: bool = False) -> None:
        """Add whatever `build` takes, to the index and its folder. Graphs without ids are numbered
        on. With `replace`, a graph takes the place of any that has its id."""
        from graphseer.search.library.updating import Change, File

        if self.path is not None and isinstance(graphs, str | Path):
            self._change(Change(File.on_all_cores(Path(graphs)), replace=replace))
        else:
            self._change(Change(_to_add(graphs), replace=replace))

    def remove(self, ids: str | int | Iterable[str | int]) -> None:
        """Remove graphs from the index and its folder. An unknown id is an error."""
        from graphseer.search.library.updating import Change

        many = ids if isinstance(ids, Iterable) and not isinstance(ids, str) else [ids]
        self._change(Change(removed=list(map(str, many))))

    def search(
        self, query: Any, ranker: AnyRanker = "contains", k: int | None = None, **options: Any
    ) -> Hits:
        """The best k graphs for one query: a graph, a SMILES, a sentence or a graph in JSON.

        `ranker` is a name, a folder written by `train-ranker`, or a ranker. See `search_all` for
        the options.
        """
        queries = [query] if isinstance(query, str) else to_graphs(query)
        if len(queries) != 1:
            raise InputError(f"search takes one query, not {len(queries):,}. Use search_all.")
        return next(self.search_all(queries, ranker, k, source="The query", **options))

    def search_all(
        self,
        queries: Any,
        ranker: AnyRanker = "contains",
        k: int | None = None,
        *,
        where: str | Sequence[str] = (),
        exact: bool = False,
        smarts: bool = False,
        exhaustive: bool = False,
        effort: float = 1.0,
        source: str = "The queries",
        **settings: Any,
    ) -> Iterator[Hits]:
        """The hits of each query, computed as they are asked for: by default, the best ten.

        `where` holds conditions on stored columns, such as "2 <= gap <= 3". `exact` gives only
        the graphs that contain the query, by default all; `smarts` reads the queries as SMARTS,
        and implies it. `effort` scales the shortlist, and `exhaustive` turns it off. A named
        ranker takes `settings`, such as `stereo=True`. `source` starts any message.
        """
        if k is not None and k < 1:
            raise InputError(f"k must be at least 1, not {k}.")
        require_range(0.01, 1e6, effort=effort)
        state, catalog = self._state, self._state.catalog
        queries = to_queries(queries, self.schema, smarts, exact)
        _require_searchable(queries)
        corpus = without_unasked(fit_edgeless(catalog.graphs, queries), queries)
        queries = fit_queries(queries, corpus, source)
        chosen, scorer = state.scorer(ranker, settings, corpus, queries, source)
        exact = exact or SMARTS in queries.columns
        if exact and not chosen.finds_exact:
            raise InputError("Only the ranker contains lists exact matches.")
        filters = (where,) if isinstance(where, str) else tuple(where)
        rows = state.filters.rows(filters) if filters else catalog.rows
        k = min(len(rows), k or (len(rows) if exact else USUAL_HITS))
        shortlisted = chosen.is_shortlisted and not exhaustive
        search = Search(catalog, scorer, rows, k, effort if shortlisted else None)
        top = search.exact if exact else search.containing if chosen.finds_exact else search.ranked

        def hits(query: Graphs) -> Hits:
            best, scores = top(query) if k else (rows, np.zeros(0))
            return Hits(query, catalog.graphs, best, scores, scorer)

        count = len(queries)
        return map(hits, (queries[n] for n in range(count)) if count > 1 else [queries])

    @property
    def schema(self) -> Schema:
        return self._state.catalog.graphs.schema

    @property
    def columns(self) -> list[str]:
        """The stored columns, which hits carry and filters may name."""
        return [name for name in self._state.catalog.graphs.columns if not name.startswith("_")]

    @property
    def graphs(self) -> Graphs:
        """All that are in the index. After a removal, this is a copy in memory."""
        return self._state.graphs

    def _change(self, change: "Change") -> None:
        from graphseer.search.library.updating import changed, update

        with self._writing:
            if self.path is None:
                self._state = _State(changed(self._state.catalog, change), None)
            else:
                update(self.path, change)
                self._state = self.load(self.path)._state

    def __len__(self) -> int:
        return len(self._state.catalog)

    def __repr__(self) -> str:
        return f"Index({len(self):,} graphs of kind {self.schema.kind!r})"


class _State:
    """A catalog, and what has been made ready for searching it. An update replaces all of it."""

    def __init__(self, catalog: Catalog, stamp: Any) -> None:
        self.catalog, self.stamp = catalog, stamp
        self._scorers: dict[Any, tuple[Any, Ranker, Bound]] = {}
        self._binding = threading.Lock()

    @cached_property
    def graphs(self) -> Graphs:
        catalog = self.catalog
        return catalog.graphs[catalog.rows] if len(catalog.removed) else catalog.graphs

    @cached_property
    def filters(self) -> "Filters":
        from graphseer.search.library.filters import Filters

        return Filters(self.catalog)

    def scorer(
        self,
        chosen: AnyRanker,
        settings: dict[str, Any],
        corpus: Graphs,
        queries: Graphs,
        source: str,
    ) -> tuple[Ranker, Bound]:
        # A folder may be trained anew between two searches; it is then another file.
        version = None if isinstance(chosen, Ranker) else folder.stamp(Path(chosen))
        parts = corpus.node_features, corpus.edge_features, corpus.edge_labels
        view = *(part.shape[1] for part in parts), corpus.schema.directed, SMARTS in queries.columns
        key = id(chosen) if isinstance(chosen, Ranker) else chosen, version, repr(settings), view
        if (found := self._scorers.get(key)) is None:
            with self._binding:
                if (found := self._scorers.get(key)) is None:
                    ranker = get_ranker(chosen, **settings)
                    found = chosen, ranker, self._bind(ranker, corpus, queries, source)
                    recent = list(self._scorers.items())[1 - KEPT_SCORERS :]
                    self._scorers = dict([*recent, (key, found)])
        return found[1:]

    def _bind(self, ranker: Ranker, corpus: Graphs, queries: Graphs, source: str) -> Bound:
        ranker.check(self.catalog.graphs, self.catalog.sources[0].name)
        ranker.check(queries, source)
        if SMARTS not in queries.columns:
            return bind(ranker, self.catalog, corpus)
        if not isinstance(ranker, Contains):
            raise InputError("Only the ranker contains takes SMARTS.")
        return Whole(ranker.bind_smarts(self.catalog))


def _to_add(given: Any) -> Graphs:
    graphs = _require_indexable(to_graphs(given))
    if isinstance(given, Graphs) or list(graphs.ids) != list(map(str, range(len(graphs)))):
        return graphs
    return replace(graphs, ids=Strings.blank(len(graphs)))


def _require_indexable(graphs: Graphs) -> Graphs:
    if not len(graphs) or not graphs.sizes.all():
        raise InputError("An index needs at least one graph, and each graph a node.")
    if SMARTS in graphs.columns:
        raise InputError("SMARTS patterns can be searched for, but not indexed.")
    _require_searchable(graphs)
    return graphs


def _require_searchable(graphs: Graphs) -> None:
    schema = graphs.schema
    fits = tuple(schema.node_columns) == SEARCH_FEATURES.atom_columns and "smiles" in graphs.columns
    if schema.kind == "molecule" and not fits:
        raise InputError(
            "Molecules to search must come from graphseer.read, or be given as SMILES."
        )
