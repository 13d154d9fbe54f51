"""Pairs scored per second on one thread, by GxNet and its peers, on a prepared corpus."""

import time
from dataclasses import replace

import numpy as np
import rustworkx

import graphseer as gs
from benchmarks import harness, product_graph
from benchmarks.retrieval import ISONET_SETS, isonet_task, splits
from benchmarks.retrieval_peers import to_rustworkx
from graphseer import threads
from graphseer.search.gxnet.guided import GuidedMatch
from graphseer.search.gxnet.sampled import SampledGxNet
from graphseer.search.tasks import clevr, tu
from graphseer.search.training import fit_ranker


def rate(score, queries, pairs_each):
    """Pairs per second, and the scores, after one call to warm up."""
    score(queries[0])
    started = time.perf_counter()
    scores = [score(query) for query in queries]
    return len(queries) * pairs_each / (time.perf_counter() - started), np.concatenate(scores)


def our_rate(ranker, corpus, queries):
    scorer, rows = gs.get_ranker(ranker).bind(corpus), np.arange(len(corpus))
    singles = [queries[row] for row in range(len(queries))]
    return rate(lambda query: scorer.scores(query, rows), singles, len(rows))


def vf2_rate(corpus, queries):
    """With id_order=False, VF2++'s ordering, which is the faster here."""
    graphs = to_rustworkx(corpus)
    return rate(
        lambda query: [rustworkx.is_subgraph_isomorphic(g, query, id_order=False) for g in graphs],
        to_rustworkx(queries),
        len(graphs),
    )[0]


def against_vf2(data, steps):
    harness.print_header("Set", "Guided, trained", "`contains`", "rustworkx VF2", "Guided / VF2")
    for name in ISONET_SETS:
        train, valid, test = isonet_task(data, name)
        ranker = fit_ranker(
            train, valid, recipe=replace(GuidedMatch.recipe, steps=steps, validations=1)
        )
        guided, contains = (our_rate(r, test.corpus, test.queries)[0] for r in (ranker, "contains"))
        vf2 = vf2_rate(test.corpus, test.queries)
        harness.print_row(
            name, *(f"{r:,.0f}" for r in (guided, contains, vf2)), f"{guided / vf2:.2f}"
        )


def peer_rate(network, corpus, queries):
    """At its best batch size, with graphs of like size batched together."""
    graphs, asked = (network.prepare(network.encoding.apply(g)) for g in (corpus, queries))
    singles = [product_graph.Batch(asked.take(np.array([row]))) for row in range(len(queries))]
    order, results = np.argsort(graphs.link_counts), []
    for size in (8, 32, 128):
        parts = np.split(order, range(size, len(order), size))
        batches = [product_graph.Batch(graphs.take(part)) for part in parts]

        def score(query, batches=batches):
            found = np.concatenate([product_graph.scores(network, query, b) for b in batches])
            return found[np.argsort(order)]

        results.append(rate(score, singles, len(order)))
    return max(results, key=lambda result: result[0])


def against_product_graph(data, steps):
    harness.print_header("Data", "graphseer", "PyTorch", "Ratio", "Mean scores", "Correlation")
    cox2 = gs.read(data / "tu/COX2.zip")
    tasks = {
        "COX2, labels": splits(
            tu.same_class_task(replace(cox2, node_features=cox2.node_features[:, :0]))
        ),
        "MUTAG, labels": splits(tu.same_class_task(gs.read(data / "tu/MUTAG.zip"))),
        "COX2, with coordinates": splits(tu.same_class_task(cox2)),
        "CLEVR, σ = 0": splits(clevr.generated_task(0.0)),
        "CLEVR, σ = 0.2": splits(clevr.generated_task(0.2)),
    }
    for name, (train, valid, test) in tasks.items():
        recipe = replace(SampledGxNet.recipe, steps=steps // 2, validations=1)
        ranker = fit_ranker(train, valid.sample(200), walks="uniform", recipe=recipe)
        corpus, queries = test.corpus[:800], test.queries[:4]
        (ours, found), (theirs, expected) = (
            our_rate(ranker, corpus, queries),
            peer_rate(ranker.network, corpus, queries),
        )
        harness.print_row(
            name,
            *(f"{ours:,.0f}", f"{theirs:,.0f}", f"{ours / theirs:.1f}"),
            f"{found.mean():.4f}, {expected.mean():.4f}",
            f"{np.corrcoef(found, expected)[0, 1]:.3f}",
        )


if __name__ == "__main__":
    parser = harness.parser(__doc__)
    parser.add_argument("--only", choices=["vf2", "walks"])
    parser.add_argument("--steps", type=int, default=100, help="of the brief training beforehand")
    options = parser.parse_args()
    with threads.limit(1):
        if options.only != "walks":
            against_vf2(options.data, options.steps)
        if options.only != "vf2":
            against_product_graph(options.data, options.steps)
