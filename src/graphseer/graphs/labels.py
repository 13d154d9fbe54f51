"""Making the labels of two collections comparable."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from graphseer.errors import InputError
from graphseer.graphs.collection import Graphs, Schema

Columns = Mapping[str, Sequence[str] | None]


def align(graphs: Graphs, schema: Schema, name: str = "The queries") -> Graphs:
    """Recode the labels as `schema` codes them. Unseen labels get new codes after its own.

    To align both a corpus and its queries with a trained ranker, align the corpus with the
    ranker's schema, then the queries with the result's. `name` starts any message.
    """
    if graphs.schema.directed and not schema.directed and len(graphs.neighbors):
        raise InputError(f"{name}: directed graphs can't be compared with undirected ones.")
    node_columns, node_labels = _recode(
        graphs.node_labels, graphs.schema.node_columns, schema.node_columns, f"{name}: node"
    )
    edge_columns, edge_labels = _recode(
        graphs.edge_labels, graphs.schema.edge_columns, schema.edge_columns, f"{name}: edge"
    )
    aligned = replace(
        graphs.schema,
        directed=schema.directed,
        node_columns=node_columns,
        edge_columns=edge_columns,
    )
    return replace(graphs, schema=aligned, node_labels=node_labels, edge_labels=edge_labels)


def fit_widths(graphs: Graphs, nodes: int, edges: int, name: str = "The queries") -> Graphs:
    """Require float features of these widths. Edgeless graphs fit any width of edge features."""
    if not len(graphs.neighbors):
        graphs = replace(graphs, edge_features=np.zeros((0, edges), np.float32))
    for owner, expected in (("node", nodes), ("edge", edges)):
        if (found := getattr(graphs, f"{owner}_features").shape[1]) != expected:
            raise InputError(
                f"{name}: each {owner} has {found} float features, but {expected} are needed."
            )
    return graphs


def joint_codes(*tables: np.ndarray) -> list[np.ndarray]:
    """One int32 code for each row of aligned label tables: equal codes for equal rows."""
    rows = np.concatenate(tables).astype(np.int64)
    codes = np.zeros(len(rows), np.int64)
    for column in rows.T:
        codes = np.unique(codes * (column.max(initial=0) + 1) + column, return_inverse=True)[1]
    return np.split(codes.astype(np.int32), np.cumsum([len(table) for table in tables[:-1]]))


def _recode(
    codes: np.ndarray, own: Columns, wanted: Columns, owner: str
) -> tuple[Columns, np.ndarray]:
    if not len(codes):
        return wanted, np.zeros((0, len(wanted)), codes.dtype)
    if list(own.items()) == list(wanted.items()):
        return wanted, codes
    if len(own) == len(wanted) == 1:  # a lone column may go by any name
        own = dict(zip(wanted, own.values(), strict=True))
    if not own.keys() >= wanted.keys() or (own and not wanted):
        found, needed = (", ".join(columns) or "none" for columns in (own, wanted))
        raise InputError(f"{owner} labels don't fit. Found: {found}. Needed: {needed}.")
    columns: dict[str, Sequence[str] | None] = {}
    recoded = np.empty((len(codes), len(wanted)), np.int32)
    for number, (name, vocabulary) in enumerate(wanted.items()):
        column, words = codes[:, list(own).index(name)], own[name]
        if vocabulary is None:
            if words is not None and not all(word.isdecimal() for word in words):
                raise InputError(f"{owner} labels in {name!r} must be whole numbers.")
            columns[name] = None
            recoded[:, number] = column if words is None else np.array(words, np.int32)[column]
            continue
        words = [str(code) for code in range(column.max() + 1)] if words is None else words
        position = {word: code for code, word in enumerate(vocabulary)}
        table = [position.setdefault(word, len(position)) for word in words]
        columns[name] = list(position)
        recoded[:, number] = np.array(table, np.int32)[column]
    return columns, recoded
