"""RRWM against pygmtools, on one thread: speed, and whether the assignments agree.

pygmtools gets its affinity matrices ready-made, in float32, in batches of graphs of one size, so
that it pads nothing. Only its solver and its Hungarian step are timed. graphseer's time includes
the affinities.
"""

import time
from dataclasses import replace

import numpy as np
import pygmtools
import torch
from scipy.spatial.distance import cdist

import graphseer as gs
from benchmarks import harness
from graphseer.search.rrwm import RRWM
from graphseer.search.tasks.clevr import generated_task
from graphseer.threads import limit


def vectors(graphs, owner):
    labels = getattr(graphs, f"{owner}_labels")
    return np.hstack([*np.eye(64)[labels.T], getattr(graphs, f"{owner}_features")])


def affinity_matrix(query, graph):
    """In pygmtools' layout: the pair (u, u′) is at u′ n + u."""
    n, m = query.sizes[0], graph.sizes[0]
    nodes, arcs = (
        np.exp(-cdist(vectors(graph, o), vectors(query, o), "sqeuclidean") / RRWM.sigma)
        for o in ("node", "edge")
    )
    (u, v), (s, t) = query.arcs(), (ends[:, None] for ends in graph.arcs())
    matrix = np.zeros((m * n, m * n))
    matrix[s * n + u, t * n + v] = nodes[s, u] * arcs * nodes[t, v]
    return matrix / matrix.max()  # the scale changes nothing, and this keeps it in float32's range


def peer(query, corpus, backend, batch, dtype=np.float32):
    """The assignments, and the seconds that they took."""
    n, seconds = int(query.sizes[0]), 0.0
    images = np.empty((len(corpus), n), int)
    for m in np.unique(corpus.sizes).tolist():
        alike = np.flatnonzero(corpus.sizes == m)
        for rows in np.split(alike, range(batch, len(alike), batch)):
            stack = np.array([affinity_matrix(query, corpus[row]) for row in rows], dtype)
            stack = torch.from_numpy(stack) if backend == "pytorch" else stack
            start = time.perf_counter()
            soft = pygmtools.rrwm(stack, n1max=n, n2max=m, backend=backend)
            hard = np.asarray(pygmtools.hungarian(soft, backend=backend))
            seconds += time.perf_counter() - start
            images[rows] = np.where(hard.any(axis=2), hard.argmax(axis=2), -1)
    return images, seconds


def is_tie(query, graph, *assignments):
    """Whether pygmtools' own soft solution values these assignments equally."""
    sizes = {"n1max": int(query.sizes[0]), "n2max": int(graph.sizes[0])}
    soft = pygmtools.rrwm(affinity_matrix(query, graph), **sizes, backend="numpy")
    totals = [
        soft[np.flatnonzero(images >= 0), images[images >= 0]].sum() for images in assignments
    ]
    return np.ptp(totals) < 1e-12


def jittered(graphs):
    """Small random node features, which break the ties between symmetric atoms."""
    noise = np.random.default_rng(0).normal(0, 0.1, (graphs.node_ptr[-1], 2))
    return replace(graphs, node_features=noise.astype(np.float32))


def main():
    data = harness.parser(__doc__).parse_args().data
    mutag, cox2 = (gs.read(data / f"tu/{name}.zip") for name in ("MUTAG", "COX2"))
    mutag, clevr = jittered(mutag), generated_task(0.1)
    cases = {
        "MUTAG": (mutag[0], mutag[1:]),
        "COX2": (jittered(cox2)[0], jittered(cox2)[1:41]),
        "CLEVR": (clevr.queries[0], clevr.corpus[:1000]),
    }
    harness.print_header(
        "Set", "Pairs", "Same, of tie-free", "pygmtools, pairs/s", "Its best", "graphseer", "Ratio"
    )
    for name, (query, corpus) in cases.items():
        scorer, rows = RRWM().bind(corpus), np.arange(len(corpus))
        ours = scorer.matches(query, rows)
        start = time.perf_counter()
        for _ in range(3):
            scorer.matches(query, rows)
        rate = 3 * len(rows) / (time.perf_counter() - start)
        options = [(backend, batch) for backend in ("numpy", "pytorch") for batch in (16, 1024)]
        rates = {option: len(rows) / peer(query, corpus, *option)[1] for option in options}
        best = max(rates, key=rates.get)
        theirs = peer(query, corpus, *best, np.float64)[0]
        different = np.flatnonzero((theirs != ours).any(axis=1))
        ties = sum(is_tie(query, corpus[row], ours[row], theirs[row]) for row in different)
        same = f"{len(rows) - len(different):,} of {len(rows) - ties:,}"
        cells = f"{rates[best]:,.0f}", "{}, batches of {}".format(*best), f"{rate:,.0f}"
        harness.print_row(name, len(rows), same, *cells, f"{rate / rates[best]:.1f}x")


if __name__ == "__main__":
    with limit(1):
        main()
