"""CLEVR tasks: find the scenes that contain the query's objects in the same arrangement.

A node has 9 features: shape (3, one-hot), colour (RGB / 256), material (2, one-hot) and size.
The arc (i, j) has 4: whether j is left of, right of, in front of and behind i. Noise N(0, σ²) is
added once to the colours and sizes of queries and corpus, and clipped to [0, 1].
"""

from dataclasses import replace

import numpy as np

from graphseer.errors import InputError
from graphseer.formats import scenes
from graphseer.graphs import Graphs, Schema
from graphseer.graphs.build import pack
from graphseer.graphs.ragged import offsets
from graphseer.search.tasks.fragments import containment, induced
from graphseer.search.tasks.task import Task, last_share, numbered, relevant_of

COLOURS = {
    "gray": (87, 87, 87),
    "red": (173, 35, 35),
    "blue": (42, 75, 215),
    "green": (29, 105, 20),
    "brown": (129, 74, 25),
    "purple": (129, 38, 192),
    "cyan": (41, 208, 208),
    "yellow": (255, 238, 51),
}
VECTORS = {
    "shape": dict(zip(("cube", "sphere", "cylinder"), np.eye(3), strict=True)),
    "color": {name: np.array(rgb) / 256 for name, rgb in COLOURS.items()},
    "material": dict(zip(("rubber", "metal"), np.eye(2), strict=True)),
    "size": {"small": np.array([0.35]), "large": np.array([0.7])},
}
NOISY_FEATURES = [3, 4, 5, 8]
DIRECTIONS = {
    "left": (-0.6563, -0.7545),
    "right": (0.6563, 0.7545),
    "front": (0.7545, -0.6563),
    "behind": (-0.7545, 0.6563),
}
LEAST_DISPLACEMENT = 0.2
OBJECTS = 5  # in a generated query; a relevant scene has as many more


def generated_task(
    noise: float = 0.0, queries: int = 150, positives: int = 20, negatives: int = 80, seed: int = 0
) -> Task:
    """Each query's irrelevant scenes were made for other queries on its side of the split.

    One seed gives the same scenes at every level of noise.
    """
    rng = np.random.default_rng(seed)
    asked = _random_objects((queries, OBJECTS), rng)
    added = _random_objects((queries * positives, OBJECTS), rng)
    filled = np.concatenate([asked.repeat(positives, axis=0), added], axis=1)
    places = rng.permuted(np.tile(np.arange(2 * OBJECTS), (len(filled), 1)), axis=1)
    order = rng.permutation(len(filled))  # neither order may give the answer away
    filled = np.take_along_axis(filled, places[..., None], axis=1)[order]
    made_for, held_out = order // positives, last_share(queries)
    qrels = {}
    for query in range(queries):
        others = np.flatnonzero((made_for != query) & (held_out[made_for] == held_out[query]))
        if not len(others):
            raise InputError("The task needs at least 5 queries.")
        rows = np.union1d(np.flatnonzero(made_for == query), rng.permutation(others)[:negatives])
        qrels[f"q{query}"] = {f"c{row}": int(made_for[row] == query) for row in rows}
    corpus, wanted = (_noisy(_arranged(objects), noise, rng) for objects in (filled, asked))
    return Task(numbered(corpus, "c"), numbered(wanted, "q"), qrels, held_out)


def scenes_task(
    real: Graphs,
    noise: float = 0.0,
    queries: int = 150,
    objects: int = 3,
    seed: int = 0,
) -> Task:
    """Real scenes are the corpus. A query is some objects of one; all that hold it are relevant."""
    if real.schema.kind != scenes.KIND:
        raise InputError("The task needs CLEVR scenes.")
    rng = np.random.default_rng(seed)
    sources = rng.permutation(np.flatnonzero(real.sizes >= objects))[:queries]
    if not len(sources):
        raise InputError(f"No scene has {objects} objects.")
    chosen = [real.node_ptr[s] + rng.permutation(real.sizes[s])[:objects] for s in sources]
    asked, holders, ids = numbered(induced(real, chosen), "q"), containment(real), list(real.ids)
    qrels = {q: relevant_of(ids, holders(asked[n])) for n, q in enumerate(asked.ids)}
    corpus, wanted = (_noisy(_as_features(graphs), noise, rng) for graphs in (real, asked))
    return Task(corpus, wanted, qrels, last_share(len(asked)))


def _random_objects(shape: tuple[int, int], rng: np.random.Generator) -> np.ndarray:
    """The 9 features of each object, then its position."""
    parts = [rng.choice(np.array(list(options.values())), shape) for options in VECTORS.values()]
    return np.concatenate([*parts, rng.uniform(-3, 3, (*shape, 2))], axis=-1)


def _arranged(objects: np.ndarray) -> Graphs:
    count, size = objects.shape[:2]
    displacements = objects[:, None, :, -2:] - objects[:, :, None, -2:]
    relations = displacements @ np.array(list(DIRECTIONS.values())).T > LEAST_DISPLACEMENT
    scene, source, target = np.nonzero(relations.any(axis=-1))
    return pack(
        offsets([size] * count),
        size * scene[:, None] + np.column_stack([source, target]),
        directed=True,
        node_features=objects[..., :-2].reshape(count * size, -1),
        edge_features=relations[scene, source, target],
    )


def _as_features(graphs: Graphs) -> Graphs:
    try:
        nodes = [
            np.array([VECTORS[name][word] for word in words or ()])[codes]
            for (name, words), codes in zip(
                graphs.schema.node_columns.items(), graphs.node_labels.T, strict=True
            )
        ]
    except KeyError as error:
        raise InputError(f"{error} is not one of CLEVR's attributes.") from None
    words = graphs.schema.edge_columns[scenes.RELATION] or ()
    relations = [[name in word.split("+") for name in DIRECTIONS] for word in words]
    return replace(
        graphs,
        schema=Schema(directed=True),
        node_labels=graphs.node_labels[:, :0],
        edge_labels=graphs.edge_labels[:, :0],
        node_features=np.concatenate(nodes, axis=1, dtype=np.float32),
        edge_features=np.array(relations, np.float32)[graphs.edge_labels[:, 0]],
    )


def _noisy(graphs: Graphs, noise: float, rng: np.random.Generator) -> Graphs:
    features = graphs.node_features.copy()
    features[:, NOISY_FEATURES] = rng.normal(features[:, NOISY_FEATURES], noise).clip(0, 1)
    return replace(graphs, node_features=features)
