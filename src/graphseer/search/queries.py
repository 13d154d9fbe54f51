"""Putting queries in the terms of a corpus."""

from dataclasses import replace

import numpy as np

from graphseer.errors import InputError
from graphseer.graphs import Graphs
from graphseer.graphs.labels import align, fit_widths
from graphseer.search.encoding import first_record


def fit_queries(queries: Graphs, corpus: Graphs, source: str = "The queries") -> Graphs:
    """The same queries with the corpus' label codes, as a `Scorer` needs them."""
    kinds = queries.schema.kind, corpus.schema.kind
    if kinds[0] != kinds[1] and "molecule" in kinds:
        raise InputError(
            f"{source}: a {kinds[0]} query can't be compared with a {kinds[1]} corpus."
        )
    if not queries.sizes.all():
        raise InputError(
            f"{source}: the query {queries.ids[int(queries.sizes.argmin())]!r} is empty."
        )
    if model := corpus.schema.settings.get("vectors"):
        if queries.schema.kind == "text" and queries.schema.settings.get("vectors") != model:
            from graphseer.text.vectors import add_word_vectors

            queries = add_word_vectors(queries, model)
    elif queries.schema.settings.get("vectors") and not corpus.node_features.shape[1]:
        settings = {k: v for k, v in queries.schema.settings.items() if k != "vectors"}
        queries = replace(
            queries,
            schema=replace(queries.schema, settings=settings),
            node_features=np.zeros((queries.node_ptr[-1], 0), np.float32),
        )
    where = first_record(queries, source)
    widths = corpus.node_features.shape[1], corpus.edge_features.shape[1]
    return align(fit_widths(queries, *widths, where), corpus.schema, where)


def fit_edgeless(corpus: Graphs, queries: Graphs) -> Graphs:
    """A corpus without edges can't show what edges carry, so it takes that from the queries."""
    ours, theirs = ((g.edge_labels.shape[1], g.edge_features.shape[1]) for g in (corpus, queries))
    if len(corpus.neighbors) or not len(queries.neighbors) or ours == theirs:
        return corpus
    schema = queries.schema
    return replace(
        corpus,
        schema=replace(corpus.schema, edge_columns=schema.edge_columns, directed=schema.directed),
        edge_labels=queries.edge_labels[:0],
        edge_features=queries.edge_features[:0],
    )
