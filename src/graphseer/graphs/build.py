"""Packing edge lists into `Graphs`.

An undirected edge may be listed one way or both, and any edge more than once: it is stored once
in each direction. Each node's arcs are sorted by target, and each vocabulary is sorted, so the
result does not depend on how the edges were listed.
"""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import Any
from unicodedata import normalize

import numpy as np
from numpy.typing import ArrayLike

from graphseer import limits
from graphseer.errors import InputError
from graphseer.graphs.collection import Graphs, Schema
from graphseer.graphs.ragged import offsets, owners
from graphseer.graphs.strings import Strings

LABEL = "label"  # the name of a label column that has no other
LINE = "_line"  # the text column of source lines; a leading _ marks a column as internal

Labels = Mapping[str, Sequence[Any] | np.ndarray]


@dataclass
class EdgeList:
    """One graph. Labels are one value per node or edge, or several such columns by name."""

    num_nodes: int
    edges: Any = ()
    node_labels: Any = None
    edge_labels: Any = None
    node_features: Any = None
    edge_features: Any = None
    directed: bool = False
    id: str | None = None  # by default, the position
    columns: Mapping[str, str] = field(default_factory=dict)
    where: str = ""  # its place in a file, for messages


def from_edge_lists(
    graphs: Iterable[EdgeList], kind: str = "graph", settings: Mapping[str, Any] | None = None
) -> Graphs:
    """Check and pack graphs. If any is directed, the others get an arc in each direction."""
    parts = [_checked(graph, position) for position, graph in enumerate(graphs)]
    directed = any(part.directed for part in parts)
    if directed:
        parts = [part if part.directed else _both_ways(part) for part in parts]
    ids = [str(part.id) for part in parts]
    refuse_repeated_ids(ids, lambda position: parts[position].where)
    with_edges = [part for part in parts if len(part.edges)]
    node_ptr = offsets([part.num_nodes for part in parts])
    edge_graph = owners(offsets([len(part.edges) for part in parts]))
    edges = _join_edges(parts, edge_graph)
    names = dict.fromkeys(chain.from_iterable(part.columns for part in parts))
    if parts:
        whole = f"{parts[-1].where}: the collection up to here"
        limits.require_within(node_ptr[-1], limits.NODES_AT_ONCE, whole, "nodes")
        limits.require_within(len(names), limits.COLUMNS, whole, "other fields")
    return pack(
        node_ptr,
        edges + node_ptr[edge_graph, None],
        directed=directed,
        node_labels=_join_labels(parts, "node_labels"),
        edge_labels=_join_labels(with_edges, "edge_labels"),
        node_features=_join_features(parts, "node_features"),
        edge_features=_join_features(with_edges, "edge_features"),
        ids=ids,
        columns={name: [part.columns.get(name, "") for part in parts] for name in names},
        kind=kind,
        settings=settings,
        locate_edge=lambda edge: parts[edge_graph[edge]].where,
    )


def pack(
    node_ptr: np.ndarray,
    edges: np.ndarray,
    *,
    directed: bool = False,
    node_labels: Labels | None = None,
    edge_labels: Labels | None = None,
    node_features: np.ndarray | None = None,
    edge_features: np.ndarray | None = None,
    ids: Iterable[str] | None = None,
    columns: Mapping[str, Iterable[str]] | None = None,
    kind: str = "graph",
    settings: Mapping[str, Any] | None = None,
    locate_edge: Callable[[int], str] = "Edge {}".format,
) -> Graphs:
    """Pack a whole collection at once. `edges` [M, 2] number the nodes of the whole collection."""
    nodes = int(node_ptr[-1])
    node_columns, node_codes = _encode(node_labels or {}, nodes)
    edge_columns, edge_codes = _encode(edge_labels or {}, len(edges))
    edge_floats = _floats(edge_features, len(edges))
    edges = np.asarray(edges, np.int64)
    arcs = edges if directed else np.concatenate([edges, edges[:, ::-1]])
    order = np.argsort(arcs[:, 0] * nodes + arcs[:, 1], kind="stable")
    arcs, origin = arcs[order], order % max(len(edges), 1)
    repeats = 1 + np.flatnonzero((arcs[1:] == arcs[:-1]).all(axis=1))
    first_node = np.repeat(node_ptr[:-1], np.diff(node_ptr))
    for values, what in ((edge_codes, "labels"), (edge_floats, "features")):
        differs = (values[origin[repeats]] != values[origin[repeats - 1]]).any(axis=1)
        if differs.any():
            arc = repeats[differs][0]
            u, v = arcs[arc] - first_node[arcs[arc, 0]]
            advice = "." if directed else ", or mark the graph as directed."
            raise InputError(
                f"{locate_edge(max(origin[arc - 1 : arc + 1]))}: the edge ({u}, {v}) is listed "
                f"twice with different {what}. Merge the two{advice}"
            )
    arcs, origin = np.delete(arcs, repeats, axis=0), np.delete(origin, repeats)
    return Graphs(
        Schema(kind, directed, node_columns, edge_columns, dict(settings or {})),
        node_ptr=np.asarray(node_ptr, np.int64),
        edge_ptr=offsets(np.bincount(arcs[:, 0], minlength=nodes)),
        neighbors=(arcs[:, 1] - first_node[arcs[:, 0]]).astype(np.int32),
        node_labels=node_codes,
        edge_labels=edge_codes[origin],
        node_features=_floats(node_features, nodes),
        edge_features=edge_floats[origin],
        coords=_floats(None, nodes),
        ids=Strings.of(map(str, range(len(node_ptr) - 1)) if ids is None else ids),
        columns={name: Strings.of(texts) for name, texts in (columns or {}).items()},
    )


def to_edge_lists(graphs: Graphs) -> Iterable[EdgeList]:
    """The inverse of `from_edge_lists`, in plain lists. An undirected edge is listed once."""
    sources, targets = graphs.arcs()
    kept = np.flatnonzero(graphs.schema.directed | (sources <= targets))
    edge_ptr = np.searchsorted(sources[kept], graphs.node_ptr)
    edges = np.stack([sources[kept], targets[kept]], axis=1)
    node_labels = _decode(graphs.schema.node_columns, graphs.node_labels)
    edge_labels = _decode(graphs.schema.edge_columns, graphs.edge_labels[kept])
    edge_features = graphs.edge_features[kept]
    for g, name in enumerate(graphs.ids):
        own_nodes = slice(graphs.node_ptr[g], graphs.node_ptr[g + 1])
        own_edges = slice(edge_ptr[g], edge_ptr[g + 1])
        yield EdgeList(
            int(own_nodes.stop - own_nodes.start),
            (edges[own_edges] - own_nodes.start).tolist(),
            {c: values[own_nodes] for c, values in node_labels.items()} or None,
            {c: values[own_edges] for c, values in edge_labels.items()} or None,
            graphs.node_features[own_nodes] if graphs.node_features.shape[1] else None,
            edge_features[own_edges] if edge_features.shape[1] else None,
            graphs.schema.directed,
            name,
            {column: texts[g] for column, texts in graphs.columns.items()},
        )


def refuse_repeated_ids(ids: Sequence[str], locate: Callable[[int], str]) -> None:
    seen: dict[str, int] = {}
    for position, name in enumerate(ids):
        if seen.setdefault(name, position) != position:
            raise InputError(
                f"{locate(position)}: the id {name!r} is repeated (first: "
                f"{locate(seen[name])}). Give each graph its own id."
            )


def label_text(value: Any) -> str:
    """1, 1.0 and "1" are one label."""
    if isinstance(value, float | np.floating) and float(value).is_integer():
        value = int(value)
    return "" if value is None else str(value)


def _encode(labels: Labels, rows: int) -> tuple[dict[str, Sequence[str] | None], np.ndarray]:
    columns: dict[str, Sequence[str] | None] = {}
    codes = np.empty((rows, len(labels)), np.int32)
    for number, (name, values) in enumerate(labels.items()):
        values = values.tolist() if isinstance(values, np.ndarray) else values
        texts = {value: normalize("NFC", label_text(value)) for value in set(values)}
        columns[name] = vocabulary = sorted(set(texts.values()))
        position = {text: code for code, text in enumerate(vocabulary)}
        code_of = {value: position[text] for value, text in texts.items()}
        codes[:, number] = np.fromiter(map(code_of.__getitem__, values), np.int32, rows)
    return columns, codes


def _decode(columns: Mapping[str, Sequence[str] | None], codes: np.ndarray) -> dict[str, list]:
    return {
        name: (column if vocabulary is None else np.array(vocabulary, object)[column]).tolist()
        for (name, vocabulary), column in zip(columns.items(), codes.T, strict=True)
    }


def _floats(features: np.ndarray | None, rows: int) -> np.ndarray:
    if features is None:
        return np.zeros((rows, 0), np.float32)
    return np.ascontiguousarray(features, np.float32)


def _checked(graph: EdgeList, position: int) -> EdgeList:
    """The same graph with arrays for edges and features, and named label columns."""
    where = graph.where or f"Graph {position}"
    try:
        nodes = graph.num_nodes
        if not isinstance(nodes, int | np.integer) or not 0 < nodes <= limits.NODES:
            raise InputError(
                f"num_nodes must be a number from 1 to {limits.NODES:,}, not {nodes!r:.40}."
            )
        edges = _edge_array(graph.edges)
        return EdgeList(
            nodes,
            edges,
            _label_columns(graph.node_labels, nodes, "node"),
            _label_columns(graph.edge_labels, len(edges), "edge"),
            _feature_array(graph.node_features, nodes, "node"),
            _feature_array(graph.edge_features, len(edges), "edge"),
            graph.directed,
            str(position) if graph.id is None else graph.id,
            graph.columns,
            where,
        )
    except InputError as error:
        raise InputError(f"{where}: {error}") from None


def _numbers(values: ArrayLike) -> np.ndarray | None:
    try:
        array = np.asarray(values)
    except ValueError:  # rows of unequal length
        return None
    return array if array.dtype.kind in "biuf" else None


def _edge_array(pairs: Any) -> np.ndarray:
    edges = _numbers(pairs)
    if edges is not None and not edges.size:
        return np.zeros((0, 2), np.int64)
    if (
        edges is None
        or edges.shape[1:] != (2,)
        or (edges.dtype.kind == "f" and (edges != edges.round()).any())
    ):
        raise InputError("edges must be pairs of node numbers, as in [[0, 1], [1, 2]].")
    return edges


def _label_columns(labels: Any, rows: int, owner: str) -> dict[str, Sequence]:
    if labels is None:
        return {}
    columns: dict[str, Sequence] = {}
    for name, values in labels.items() if isinstance(labels, Mapping) else [(LABEL, labels)]:
        values = values.tolist() if isinstance(values, np.ndarray) else values
        if not isinstance(values, list | tuple) or len(values) != rows:
            raise InputError(f"{owner}_labels must list one label for each of {rows} {owner}s.")
        if not {list, dict}.isdisjoint(map(type, values)):
            raise InputError(
                f"each of {owner}_labels must be one word or number. Give vectors as "
                f'{owner}_features, or several labels as {{"name": [...], ...}}.'
            )
        columns[name] = values
    return columns


def _feature_array(features: Any, rows: int, owner: str) -> np.ndarray | None:
    if features is None or not rows:
        return None
    array = _numbers(features)
    if array is None or array.ndim not in (1, 2) or len(array) != rows:
        raise InputError(
            f"{owner}_features must list one vector of numbers for each of {rows} {owner}s, "
            "all of one length."
        )
    with np.errstate(over="ignore"):  # which is refused once all are joined
        return array.reshape(rows, -1).astype(np.float32)


def _both_ways(part: EdgeList) -> EdgeList:
    part.edges = np.concatenate([part.edges, part.edges[:, ::-1]])
    part.edge_labels = {name: [*values, *values] for name, values in part.edge_labels.items()}
    if part.edge_features is not None:
        part.edge_features = np.tile(part.edge_features, (2, 1))
    return part


def _require_alike(parts: Sequence[EdgeList], kinds: list, describe: Callable[[Any], str]) -> None:
    for part, kind in zip(parts, kinds, strict=True):
        if kind != kinds[0]:
            raise InputError(
                f"{part.where}: this graph has {describe(kind)}, but the first ({parts[0].where}) "
                f"has {describe(kinds[0])}. All graphs of a collection need the same."
            )


def _join_edges(parts: Sequence[EdgeList], owner: np.ndarray) -> np.ndarray:
    """Values are checked for all graphs at once, here and in `_join_features`: that is quicker."""
    edges = np.concatenate([np.zeros((0, 2), np.int64), *(part.edges for part in parts)])
    sizes = np.array([part.num_nodes for part in parts], np.int64)[owner, None]
    if (missing := (edges < 0) | (edges >= sizes)).any():
        part, (u, v) = parts[owner[row := missing.argmax() // 2]], map(label_text, edges[row])
        raise InputError(
            f"{part.where}: the edge ({u}, {v}) leads to a missing node. "
            f"This graph's nodes are numbered 0 to {part.num_nodes - 1}."
        )
    return edges.astype(np.int64, copy=False)


def _join_labels(parts: Sequence[EdgeList], name: str) -> dict[str, list]:
    def describe(columns: Collection[str]) -> str:
        return f"{name} ({', '.join(sorted(columns)):.200})" if columns else f"no {name}"

    labels = [getattr(part, name) for part in parts]
    _require_alike(parts, [columns.keys() for columns in labels], describe)
    return {
        column: list(chain.from_iterable(own[column] for own in labels))
        for column in (labels[0] if parts else ())
    }


def _join_features(parts: Sequence[EdgeList], name: str) -> np.ndarray | None:
    def describe(width: int | None) -> str:
        return f"no {name}" if width is None else f"{name} of length {width}"

    arrays = [getattr(part, name) for part in parts]
    _require_alike(parts, [None if a is None else a.shape[1] for a in arrays], describe)
    if not parts or arrays[0] is None:
        return None
    features = np.concatenate(arrays)
    if not (finite := np.isfinite(features).all(axis=1)).all():
        where = parts[owners(offsets(list(map(len, arrays))))[finite.argmin()]].where
        raise InputError(f"{where}: {name} hold a value that is not a finite 32-bit number.")
    return features
