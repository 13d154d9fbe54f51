import sys
from types import ModuleType

import networkx as nx
import numpy as np
import pytest
import torch

import graphseer as gs
from graphseer.graphs.build import EdgeList, from_edge_lists, to_edge_lists
from graphseer.graphs.collection import ARRAYS
from graphseer.graphs.labels import align


def assert_same(a, b):
    assert a.schema == b.schema and list(a.ids) == list(b.ids)
    for name in ARRAYS:
        np.testing.assert_array_equal(getattr(a, name), getattr(b, name))


def test_edges_may_be_listed_in_any_way():
    once = from_edge_lists([EdgeList(4, [[0, 1], [1, 2], [2, 2]], edge_labels=[7, 8, 9])])
    edges, labels = [[2, 2], [2, 1], [1, 0], [0, 1], [1, 0], [2, 2]], [9, "8", 7.0, 7, 7, 9]
    assert_same(from_edge_lists([EdgeList(4, edges, edge_labels=labels)]), once)
    assert once.edge_ptr.tolist() == [0, 1, 3, 5, 5]
    assert once.neighbors.tolist() == [1, 0, 2, 1, 2]
    assert once.edge_labels[:, 0].tolist() == [0, 0, 1, 1, 2]


def test_undirected_graphs_among_directed_ones_go_both_ways():
    graphs = from_edge_lists([EdgeList(2, [[0, 1]], directed=True), EdgeList(2, [[0, 1]])])
    assert [graph.edges for graph in to_edge_lists(graphs)] == [[[0, 1]], [[0, 1], [1, 0]]]


def test_alignment_keeps_what_labels_mean():
    corpus = from_edge_lists([EdgeList(2, [[0, 1]], ["b", "d"], ["x"])])
    queries = align(from_edge_lists([EdgeList(3, [], ["d", "a", "b"])]), corpus.schema)
    assert queries.node_labels[:, 0].tolist() == [1, 2, 0]
    assert queries.schema.node_columns == {"label": ["b", "d", "a"]}
    assert queries.edge_labels.shape == (0, 1)
    with pytest.raises(gs.InputError, match=r"Found: none\. Needed: label"):
        align(from_edge_lists([EdgeList(1)]), corpus.schema)


@pytest.mark.parametrize("kind", [nx.Graph, nx.DiGraph])
def test_networkx_round_trip(kind):
    graph = kind(id="g")
    for n, name in enumerate("zyx"):
        graph.add_node(name, label=name.upper(), features=[n, 0.5])
    graph.add_edge("y", "z", label="bond")
    packed = gs.from_networkx(graph)
    (back,) = gs.to_networkx(packed)
    assert type(back) is kind and back.graph["id"] == "g"
    assert dict(back.nodes(data="label")) == {0: "Z", 1: "Y", 2: "X"}
    assert back.nodes[2]["features"].tolist() == [2, 0.5] and back.edges[1, 0]["label"] == "bond"
    assert_same(gs.from_networkx(back), packed)
    with pytest.raises(gs.InputError, match="lacks the attribute 'element'"):
        gs.from_networkx(graph, node_labels="element")


def test_networkx_labels_are_never_dropped_silently():
    graphs = from_edge_lists([EdgeList(2, [[0, 1]], {"x": [1, 2], "y": [3, 4]}, {"z": [5]})])
    assert_same(gs.from_networkx(gs.to_networkx(graphs)), graphs)
    graph = nx.Graph()
    graph.add_node(0, element="C")
    with pytest.raises(gs.InputError, match=r"attributes \['element'\]"):
        gs.from_networkx(graph)
    assert not gs.from_networkx(graph, node_labels=[]).node_labels.size


class Data:
    """The part of PyTorch Geometric's `Data` that the conversions use."""

    num_nodes = None

    def __init__(self, **fields):
        vars(self).update(fields)


def test_pytorch_geometric_round_trip(monkeypatch):
    module = ModuleType("torch_geometric.data")
    module.Data = Data
    monkeypatch.setitem(sys.modules, "torch_geometric.data", module)
    features = [[0.5], [1.5], [2.5]]
    graphs = from_edge_lists([EdgeList(3, [[0, 2]], [1, 0, 1], [0], features, id="a")])
    (data,) = gs.to_pyg(graphs)
    assert data.edge_index.tolist() == [[0, 2], [2, 0]] and data.x.tolist() == features
    assert_same(gs.from_pyg([data]), graphs)
    assert gs.from_pyg(Data(num_nodes=2, edge_index=torch.tensor([[0], [1]]))).schema.directed
