"""Adjacency matrices and their spectra."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from graphseer.graphs import Graphs
from graphseer.graphs.build import pack
from graphseer.graphs.ragged import owners, take_rows

DENSE_NODES = 1500  # larger graphs go to a sparse solver
STACK_CELLS = 1 << 22


def without_direction(graphs: Graphs) -> Graphs:
    """The same nodes, with every arc both ways and without edge labels."""
    if not graphs.schema.directed:
        return graphs
    bare = pack(graphs.node_ptr, np.stack(graphs.arcs(), axis=1))
    return replace(bare, ids=graphs.ids)


def adjacency_stacks(graphs: Graphs, rows: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Rows of one size n, and their dense adjacency matrices [rows, n, n]."""
    sizes = graphs.sizes[rows]
    for n in np.unique(sizes[sizes > 0]).tolist():
        alike, step = rows[sizes == n], max(1, STACK_CELLS // n**2)
        for start in range(0, len(alike), step):
            part = alike[start : start + step]
            nodes = (graphs.node_ptr[part, None] + np.arange(n)).ravel()
            ptr, arcs = take_rows(graphs.edge_ptr, nodes)
            stack = np.zeros((len(nodes), n))
            stack[owners(ptr), graphs.neighbors[arcs]] = 1
            yield part, stack.reshape(-1, n, n)


def sparse_adjacency(graphs: Graphs) -> Any:
    """The block-diagonal adjacency matrix of the whole collection."""
    from scipy.sparse import csr_array

    nodes = int(graphs.node_ptr[-1])
    ones = np.ones(len(graphs.neighbors))
    return csr_array((ones, graphs.arcs()[1], graphs.edge_ptr.copy()), (nodes, nodes))


def spectral_norms(graphs: Graphs, rows: np.ndarray) -> np.ndarray:
    """The largest singular value of the rows' adjacency matrices; 0 for the other graphs."""
    norms = np.zeros(len(graphs))
    large = graphs.sizes[rows] > DENSE_NODES
    for alike, stack in adjacency_stacks(graphs, rows[~large]):
        hermitian = not graphs.schema.directed
        norms[alike] = np.linalg.svd(stack, compute_uv=False, hermitian=hermitian)[:, 0]
    for row in rows[large]:
        from scipy.sparse.linalg import svds

        adjacency = sparse_adjacency(graphs[row])
        start = np.ones(adjacency.shape[0])
        norms[row] = svds(adjacency, 1, v0=start, tol=1e-4, return_singular_vectors=False)[0]
    return norms
