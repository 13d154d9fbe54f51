"""The kernels against GraKeL, on one thread: the time and values of a normalised kernel matrix.

Both sides start from graphs in memory, in their own form. GraKeL would take hours for the random
walk on a whole set, so that runs on a random sample; --sample does the same for other kernels.
"""

import time
import warnings

import grakel
import numpy as np
from sklearn.base import clone
from sklearn.preprocessing import normalize

import graphseer as gs
from benchmarks import harness
from graphseer.graphs.labels import joint_codes
from graphseer.graphs.ragged import owners
from graphseer.threads import limit

# GraKeL sums its formula inside its loop over levels, so level l of 4 counts 4 - l times.
GRAKEL_LEVELS = np.array([1 / 8, 1 / 8, 1 / 4, 1 / 2]) * [4, 3, 2, 1]
DECAY = 0.05  # low enough for every graph here, so that neither side changes it


def for_grakel(graphs):
    labels, converted = joint_codes(graphs.node_labels)[0], []
    for row, (start, size) in enumerate(zip(graphs.node_ptr, graphs.sizes, strict=False)):
        adjacency = np.zeros((size, size))
        adjacency[graphs[row].arcs()] = 1
        converted.append([adjacency, dict(enumerate(labels[start : start + size].tolist()))])
    return converted


def timed(kernel, graphs, repeats=1):
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        matrix = kernel.fit_transform(graphs)
        seconds.append(time.perf_counter() - start)
    return matrix, np.median(seconds)


def well_defined(converted):
    """The graphs whose pyramid GraKeL defines: distinct eigenvalues, no point on a cell's edge."""
    kept = []
    for row, (adjacency, _) in enumerate(converted):
        values, vectors = np.linalg.eigh(adjacency)
        top = np.argsort(-np.abs(values))[:7]
        cells = 8 * np.abs(vectors[:, top])
        on_edge = (np.abs(cells - cells.round()) < 1e-6) & (cells > 0.5)
        distinct = len(top) == 7 and np.diff(np.sort(values[top])).min() > 1e-6
        cut = distinct and abs(values[top[5]]) - abs(values[top[6]]) > 1e-6
        if cut and len(values) > 7 and not on_edge.any():
            kept.append(row)
    return np.array(kept)


def compare(kernel, ours, theirs, graphs, matrix, expected):
    """The largest difference, once the peer's own departures from the definition are set aside."""
    converted, kept = for_grakel(graphs), np.arange(len(graphs))
    if kernel == "pyramid":
        kept = well_defined(converted)
    if kernel == "graphlet":
        # GraKeL counts one too many, except where it first meets a shape, and misses graphlets.
        counts = theirs._phi_X - (theirs._phi_X > 0)
        counts[(theirs._phi_X > 0).argmax(axis=0), np.arange(counts.shape[1])] += 1
        found = clone(ours).set_params(frequencies=False).summarise(graphs)
        totals = np.bincount(owners(found.ptr), found.values, len(graphs))
        kept = np.flatnonzero((counts.sum(axis=1) == totals) & (totals > 0))
        expected = normalize(counts) @ normalize(counts).T
    if kernel == "random-walk":
        # GraKeL's fast solver pairs an arc labelled (a, b) with those labelled (b, a). Its exact
        # one does not, but inverts the whole product graph.
        kept = np.argsort(graphs.sizes, kind="stable")[:6]
        exact = grakel.RandomWalkLabeled(lamda=DECAY, normalize=True, method_type="baseline")
        expected[np.ix_(kept, kept)] = exact.fit_transform([converted[row] for row in kept])
    difference = np.abs(matrix - np.nan_to_num(expected))[np.ix_(kept, kept)].max()
    return f"{difference:.0e} on {len(kept):,} graphs"


def cases():
    own = {"features": "ignore"}  # COX2 has coordinates, which GraKeL's kernels don't read
    return {
        "shortest-path": (gs.ShortestPathKernel(**own), grakel.ShortestPath(normalize=True)),
        "wl": (gs.WeisfeilerLehmanKernel(**own), grakel.WeisfeilerLehman(normalize=True)),
        "random-walk": (
            gs.RandomWalkKernel(decay=DECAY, **own),
            grakel.RandomWalkLabeled(lamda=DECAY, normalize=True),
        ),
        "graphlet": (
            gs.GraphletKernel(sizes=[5], labels=False, **own),
            grakel.GraphletSampling(k=5, normalize=True),
        ),
        "pyramid": (
            gs.PyramidMatchKernel(level_weights=GRAKEL_LEVELS, **own),
            grakel.PyramidMatch(normalize=True),
        ),
    }


def main():
    parser = harness.parser(__doc__)
    parser.add_argument("--sets", nargs="+", default=["COX2", "Mutagenicity"])
    parser.add_argument("--kernels", nargs="+", default=list(cases()))
    parser.add_argument(
        "--sample",
        nargs="*",
        default=["random-walk=80"],
        metavar="KERNEL=GRAPHS",
    )
    options = parser.parse_args()
    samples = {name: int(count) for name, count in (text.split("=") for text in options.sample)}
    harness.print_header(
        "Set",
        "Kernel",
        "Graphs",
        "GraKeL, s",
        "graphseer, s",
        "Ratio",
        "Difference",
        "By one definition",
    )
    for name in options.sets:
        whole = gs.read(options.data / f"tu/{name}.zip")
        for kernel in options.kernels:
            ours, theirs = cases()[kernel]
            rows = np.random.default_rng(0).permutation(len(whole))[: samples.get(kernel)]
            graphs = whole[np.sort(rows)]
            converted = for_grakel(graphs)
            ours.fit_transform(graphs[:40])  # load the compiled code
            matrix, seconds = timed(ours, graphs, 3)
            expected, peer_seconds = timed(theirs, converted)
            raw = f"{np.abs(matrix - np.nan_to_num(expected)).max():.0e}"
            fair = compare(kernel, ours, theirs, graphs, matrix, expected)
            cells = f"{peer_seconds:.2f}", f"{seconds:.3f}", f"{peer_seconds / seconds:.0f}x"
            harness.print_row(name, kernel, f"{len(graphs):,}", *cells, raw, fair)


if __name__ == "__main__":
    warnings.simplefilter("ignore", RuntimeWarning)
    with limit(1):
        main()
