"""Tasks from any collection of graphs, such as a TU set."""

from dataclasses import replace

import numpy as np

from graphseer.errors import InputError
from graphseer.formats.tu import CLASS
from graphseer.graphs import Graphs
from graphseer.graphs.labels import joint_codes
from graphseer.search.tasks.fragments import containment, grow, induced
from graphseer.search.tasks.task import Task, last_share, numbered, relevant_of

RELEVANT_RATIO = (0.1, 0.4)  # of relevant to irrelevant graphs, for a query to be kept
TRIES = 100  # for each fragment wanted


def same_class_task(
    graphs: Graphs,
    queries: int = 300,
    column: str = CLASS,
    seed: int = 0,
) -> Task:
    """Up to half of the graphs become queries, the rest the corpus. Relevant: the same class.

    Neither keeps the class.
    """
    if column not in graphs.columns:
        column = next((c for c in graphs.columns if c.casefold() == column.casefold()), column)
    if column not in graphs.columns:
        raise InputError(
            f"Same-class relevance needs the column {column!r}, which the graphs lack."
        )
    rng = np.random.default_rng(seed)
    classes = np.array([name.strip() for name in graphs.columns[column]])
    order = rng.permutation(np.flatnonzero(classes != ""))
    asked, rest = np.split(order, [min(queries, len(order) // 2)])
    rest, asked = np.sort(rest), asked[np.isin(classes[asked], classes[rest])]
    if len(set(classes[rest])) < 2:
        raise InputError(f"Same-class relevance needs at least two classes in {column!r}.")
    graphs = replace(graphs, columns={c: v for c, v in graphs.columns.items() if c != column})
    corpus = graphs[rest]
    ids = list(corpus.ids)
    members = {name: relevant_of(ids, classes[rest] == name) for name in set(classes[asked])}
    qrels = {graphs.ids[q]: members[classes[q]] for q in asked}
    return Task(corpus, graphs[asked], qrels, last_share(len(asked)))


def subgraph_task(
    graphs: Graphs,
    queries: int = 150,
    corpus: int = 800,
    labels: bool = True,
    noise: float | None = None,
    query_sizes: tuple[int, int] = (6, 10),
    corpus_sizes: tuple[int, int] = (12, 15),
    seed: int = 0,
) -> Task:
    """Random connected fragments. Relevant: the query is an induced subgraph, labels included.

    Without `labels` this is IsoNet's protocol. With `noise`, once relevance is settled, each
    node's label becomes its one-hot vector plus N(0, noise²). The source's float features are
    dropped, since they would give away where a fragment was cut.
    """
    rng = np.random.default_rng(seed)
    graphs = _plain(graphs if labels else _without_labels(graphs))
    if noise is not None and not graphs.node_labels.shape[1]:
        raise InputError("Noise is added to node labels, and these graphs have none.")
    pieces = numbered(_fragments(graphs, corpus, corpus_sizes, rng), "c")
    holders, ids = containment(pieces), list(pieces.ids)
    batches = (_fragments(graphs, queries, query_sizes, rng) for _ in range(TRIES))
    asked, masks = [], []
    for query in (batch[row] for batch in batches for row in range(queries)):
        found = holders(query)
        low, high = (share * (~found).sum() for share in RELEVANT_RATIO)
        if low <= found.sum() <= high:
            asked.append(query)
            masks.append(found)
            if len(asked) == queries:
                break
    else:
        raise InputError(
            f"Only {len(asked)} fragments of {query_sizes[0]} to {query_sizes[1]} nodes occur in "
            "9% to 29% of the corpus. Ask for fewer queries, for other sizes, or for no labels."
        )
    wanted = numbered(Graphs.concat(asked), "q")
    qrels = {q: relevant_of(ids, m) for q, m in zip(wanted.ids, masks, strict=True)}
    if noise is not None:
        pieces, wanted = _noisy(pieces, wanted, noise, rng)
    return Task(pieces, wanted, qrels, last_share(queries))


def _fragments(
    graphs: Graphs, count: int, sizes: tuple[int, int], rng: np.random.Generator
) -> Graphs:
    if not 1 <= sizes[0] <= sizes[1]:
        raise InputError(f"Sizes must run upwards from 1 or more, not {sizes[0]} to {sizes[1]}.")
    found = []
    for size in rng.integers(sizes[0], sizes[1] + 1, TRIES * count):
        if (nodes := grow(graphs, size, rng)) is not None:
            found.append(nodes)
            if len(found) == count:
                return induced(graphs, found)
    raise InputError(f"Too few of the graphs have {sizes[0]} connected nodes. Use smaller sizes.")


def _plain(graphs: Graphs) -> Graphs:
    """Without float features. A fragment has no text, so it is no molecule and no sentence."""
    return replace(
        graphs,
        schema=replace(graphs.schema, kind="graph", settings={}),
        node_features=graphs.node_features[:, :0],
        edge_features=graphs.edge_features[:, :0],
    )


def _without_labels(graphs: Graphs) -> Graphs:
    return replace(
        graphs,
        schema=replace(graphs.schema, node_columns={}, edge_columns={}),
        node_labels=graphs.node_labels[:, :0],
        edge_labels=graphs.edge_labels[:, :0],
    )


def _noisy(corpus: Graphs, queries: Graphs, noise: float, rng: np.random.Generator) -> list[Graphs]:
    codes = joint_codes(corpus.node_labels, queries.node_labels)
    one_hot = np.eye(1 + max(part.max() for part in codes))
    return [
        replace(
            graphs,
            schema=replace(graphs.schema, node_columns={}),
            node_labels=graphs.node_labels[:, :0],
            node_features=rng.normal(one_hot[own], noise).astype(np.float32),
        )
        for graphs, own in zip((corpus, queries), codes, strict=True)
    ]
