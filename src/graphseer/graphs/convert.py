"""Conversion from and to NetworkX and PyTorch Geometric. Only `to_*` import them."""

from collections.abc import Iterable, Mapping, Sequence
from importlib import import_module
from typing import Any

import numpy as np

from graphseer.errors import InputError
from graphseer.graphs.build import LABEL, EdgeList, from_edge_lists, to_edge_lists
from graphseer.graphs.collection import Graphs

FEATURES = "features"
LABEL_NAMES = "label_attributes"  # the graph attribute in which `to_networkx` lists them


def from_networkx(
    graphs: Any,
    node_labels: str | Sequence[str] | None = None,
    edge_labels: str | Sequence[str] | None = None,
    node_features: str | None = None,
    edge_features: str | None = None,
) -> Graphs:
    """One NetworkX graph or several. Nodes are numbered in the order of `graph.nodes`.

    The other arguments name attributes; by default `label` and `features`, where present, or
    those that `to_networkx` wrote. `node_labels=[]` asks for none.
    A graph's id is its attribute `id`, else its position.
    """

    def convert(position: int, graph: Any) -> EdgeList:
        number = {node: n for n, node in enumerate(graph.nodes)}
        nodes = [data for _, data in graph.nodes(data=True)]
        edges = [data for _, _, data in graph.edges(data=True)]
        own = {k: str(v) for k, v in graph.graph.items() if isinstance(v, str | int | float)}
        recorded = graph.graph.get(LABEL_NAMES, (None, None))
        for_nodes = recorded[0] if node_labels is None else node_labels
        for_edges = recorded[1] if edge_labels is None else edge_labels
        present = set().union(*nodes)
        if for_nodes is None and not node_features and present and not present & {LABEL, FEATURES}:
            raise InputError(
                f"Graph {position}: its nodes have the attributes {sorted(map(str, present))}, but "
                "no 'label'. Choose with from_networkx(graphs, node_labels=[...]); [] takes none."
            )
        try:
            return EdgeList(
                len(number),
                [(number[u], number[v]) for u, v in graph.edges()],
                _attributes(nodes, for_nodes, LABEL),
                _attributes(edges, for_edges, LABEL),
                next(iter(_attributes(nodes, node_features, FEATURES).values()), None),
                next(iter(_attributes(edges, edge_features, FEATURES).values()), None),
                graph.is_directed(),
                own.pop("id", None),
                own,
            )
        except KeyError as error:
            raise InputError(
                f"Graph {position}: a node or an edge lacks the attribute {error}."
            ) from None

    several = [graphs] if hasattr(graphs, "is_directed") else graphs
    return from_edge_lists(convert(position, graph) for position, graph in enumerate(several))


def to_networkx(graphs: Graphs) -> list[Any]:
    """Each label column becomes an attribute, and float features the attribute `features`."""
    networkx = _library("networkx")
    converted = []
    for graph in to_edge_lists(graphs):
        result = networkx.DiGraph() if graph.directed else networkx.Graph()
        result.graph.update(graph.columns, id=graph.id)
        result.graph[LABEL_NAMES] = (
            list(graphs.schema.node_columns),
            list(graphs.schema.edge_columns),
        )
        result.add_nodes_from(
            (n, _row(graph.node_labels, graph.node_features, n)) for n in range(graph.num_nodes)
        )
        result.add_edges_from(
            (u, v, _row(graph.edge_labels, graph.edge_features, n))
            for n, (u, v) in enumerate(graph.edges)
        )
        converted.append(result)
    return converted


def from_pyg(data: Any, directed: bool | None = None) -> Graphs:
    """A PyTorch Geometric `Data`, `Batch`, data set or list.

    An integer `x` or `edge_attr` gives labels, and a float one features; `node_labels` and
    `edge_labels` are read too. Unless `directed` says, the graphs are directed if some arc lacks
    its reverse.
    """
    if hasattr(data, "to_data_list"):
        data = data.to_data_list()
    items = list([data] if hasattr(type(data), "num_nodes") else data)
    lists = [_pyg_edge_list(item) for item in items]
    if directed is None:
        directed = not all(map(_is_symmetric, lists))
    for graph in lists:
        graph.directed = directed
    return from_edge_lists(lists)


def to_pyg(graphs: Graphs) -> list[Any]:
    """`x` and `edge_attr` hold the float features or, if there are none, the label codes.

    Where there are both, the codes are in `node_labels` and `edge_labels`. Codes are positions
    in the vocabularies of `graphs.schema`.
    """
    data_class, tensor = _library("torch_geometric.data").Data, _library("torch").tensor
    converted = []
    for position, name in enumerate(graphs.ids):
        graph = graphs[position]
        fields = {"edge_index": tensor(np.stack(graph.arcs()))}
        for key, owner in (("x", "node"), ("edge_attr", "edge")):
            features, codes = (getattr(graph, f"{owner}_{a}") for a in ("features", "labels"))
            if features.shape[1]:
                fields[key] = tensor(features)
            if codes.shape[1]:
                fields[f"{owner}_labels" if key in fields else key] = tensor(codes.astype(np.int64))
        converted.append(data_class(num_nodes=int(graph.sizes[0]), id=name, **fields))
    return converted


def as_graphs(graphs: Any) -> Graphs:
    """`Graphs` as they are; NetworkX or PyTorch Geometric graphs converted."""
    if isinstance(graphs, Graphs):
        return graphs
    single = hasattr(graphs, "adjacency") or hasattr(type(graphs), "num_nodes")
    items = [graphs] if single and not hasattr(graphs, "to_data_list") else graphs
    items = items.to_data_list() if hasattr(items, "to_data_list") else list(items)
    if items and all(hasattr(item, "adjacency") for item in items):
        return from_networkx(items)
    if items and all(hasattr(item, "edge_index") for item in items):
        return from_pyg(items)
    raise InputError("Expected Graphs, or a list of NetworkX or PyTorch Geometric graphs.")


def _attributes(
    rows: Sequence[Mapping], names: str | Sequence[str] | None, default: str
) -> dict[str, list]:
    if names is None:
        names = [default] if any(default in row for row in rows) else []
    wanted: Iterable[str] = [names] if isinstance(names, str) else names
    return {name: [row[name] for row in rows] for name in wanted}


def _row(labels: Mapping[str, list] | None, features: np.ndarray | None, n: int) -> dict[str, Any]:
    row = {name: values[n] for name, values in (labels or {}).items()}
    return row if features is None else {**row, FEATURES: features[n]}


def _pyg_edge_list(data: Any) -> EdgeList:
    def array(name: str) -> np.ndarray | None:
        value = getattr(data, name, None)
        return None if value is None else value.detach().cpu().numpy()

    edges, name = array("edge_index"), getattr(data, "id", None)
    graph = EdgeList(data.num_nodes, () if edges is None else edges.T)
    graph.id = None if name is None else str(name.item() if hasattr(name, "item") else name)
    for key, owner in (("x", "node"), ("edge_attr", "edge")):
        for values in (array(key), array(f"{owner}_labels")):
            if values is None:
                continue
            table = values[:, None] if values.ndim == 1 else values
            if table.dtype.kind == "f":
                setattr(graph, f"{owner}_features", table)
            else:
                labels = {LABEL + (str(n + 1) if n else ""): c for n, c in enumerate(table.T)}
                setattr(graph, f"{owner}_labels", labels)
    return graph


def _is_symmetric(graph: EdgeList) -> bool:
    """Whether each arc has a reverse with the same labels and features."""
    if not len(graph.edges):
        return True
    floats = [] if graph.edge_features is None else [graph.edge_features]
    values = [*(graph.edge_labels or {}).values(), *floats]
    forward, backward = (
        np.unique(np.column_stack([edges, *values]), axis=0)
        for edges in (graph.edges, graph.edges[:, ::-1])
    )
    return np.array_equal(forward, backward)


def _library(name: str) -> Any:
    try:
        return import_module(name)
    except ImportError:
        package = name.split(".")[0].replace("_", "-")
        raise InputError(f"This conversion needs the package {package}. Install it.") from None
