"""MAP of GxNet and SPRW, with default settings, on queries that training never saw."""

import gzip
import json
import time
from dataclasses import replace
from functools import cache

import numpy as np

import graphseer as gs
from benchmarks import harness, retrieval_peers
from graphseer.search.judged import Judged
from graphseer.search.metrics import bootstrap_interval
from graphseer.search.tasks import clevr, squad, tu
from graphseer.search.training import fit_ranker

ISONET_SETS = ("aids", "mutag", "ptc_fm", "ptc_fr", "ptc_mm", "ptc_mr")
CLEVR_NOISE = (0.0, 0.1, 0.2, 0.3, 0.4)
COX2_NOISE = 0.35


def isonet_task(data, name):
    """The published training, validation and test queries."""
    folder = data / "isonet" / name
    corpus, queries = gs.read(folder / "corpus.jsonl.gz"), gs.read(folder / "queries.jsonl.gz")
    with gzip.open(folder / "queries.jsonl.gz") as lines:
        records = list(map(json.loads, lines))
    return [
        Judged.of(
            corpus,
            queries,
            {r["id"]: dict.fromkeys(r["relevant"], 1) for r in records if r["split"] == split},
        )
        for split in ("train", "valid", "test")
    ]


def splits(task):
    return *task.judged("train").split(), task.judged("test")


def show(work, ranker, precisions, seconds=""):
    low, high = bootstrap_interval(precisions)
    harness.print_row(work, ranker, f"{precisions.mean():.3f}", f"{low:.3f}–{high:.3f}", seconds)


def train_and_show(work, parts, arch="gxnet", **settings):
    train, valid, test = parts
    started = time.process_time()
    ranker = fit_ranker(train, valid, arch, **settings)
    seconds = f"{time.process_time() - started:.0f}"
    name = f"{settings['walks']} walks" if settings else {"gxnet": "guided", "sprw": "SPRW"}[arch]
    show(work, name, precisions := test.average_precisions(ranker), seconds)
    return precisions


def on_isonet(data):
    for name in ISONET_SETS:
        parts = isonet_task(data, name)
        train_and_show(name, parts)
        show(name, "random", retrieval_peers.at_random(parts[2]))


def on_clevr(data):
    for noise in CLEVR_NOISE:
        train_and_show(f"CLEVR, σ = {noise}", parts := splits(clevr.generated_task(noise)))
        show(f"CLEVR, σ = {noise}", "contains", parts[2].average_precisions("contains"))
    show("CLEVR", "random", retrieval_peers.at_random(parts[2]))


def on_clevr_by_walks(data):
    parts = splits(clevr.generated_task(0.0))
    for walks in ("uniform", "biased", "trainable"):
        train_and_show("CLEVR, σ = 0", parts, walks=walks)


def under_noise(data):
    graphs = gs.read(data / "tu/COX2.zip")
    parts, clean = splits(tu.subgraph_task(graphs, noise=COX2_NOISE)), tu.subgraph_task(graphs)
    labels = np.concatenate([clean.corpus.node_labels, clean.queries.node_labels])
    prior = np.unique(labels, return_counts=True)[1] / len(labels)
    train_and_show("noisy COX2", parts)
    for name, precisions in retrieval_peers.noise_aware_matcher(
        parts[2], COX2_NOISE, prior
    ).items():
        show("noisy COX2", f"exhaustive, {name}", precisions)
    show("noisy COX2", "contains", parts[2].average_precisions("contains"))
    show("noisy COX2", "random", retrieval_peers.at_random(parts[2]))


@cache
def squad_with_vectors(data):
    return squad.squad_task(data / "squad", vectors=True)


def on_squad(data):
    parts = train, _, test = splits(squad_with_vectors(data))
    guided = train_and_show("SQuAD", parts)
    bm25, settings = retrieval_peers.tuned_bm25(train, test)
    show("SQuAD", f"BM25 {settings}", bm25)
    show("SQuAD", "guided − BM25", guided - bm25)
    show("SQuAD", "sentence embeddings", retrieval_peers.sentence_embeddings(test))
    show("SQuAD", "random", retrieval_peers.at_random(test))


def on_other_articles(data):
    """The task's four training articles, held out in pairs in their turn."""
    task = squad_with_vectors(data)
    articles = np.array(list(task.queries.columns["article"]))
    for pair in np.unique(articles[~task.held_out]).reshape(-1, 2):
        work = f"SQuAD, {' and '.join(pair)}"
        parts = train, _, test = splits(replace(task, held_out=np.isin(articles, pair)))
        guided, (bm25, _) = train_and_show(work, parts), retrieval_peers.tuned_bm25(train, test)
        show(work, "BM25", bm25)
        show(work, "guided − BM25", guided - bm25)


def on_squad_by_sprw(data):
    train_and_show("SQuAD", splits(squad_with_vectors(data)), "sprw")


def on_squad_without_vectors(data):
    parts = splits(squad.squad_task(data / "squad"))
    work = "SQuAD, no vectors"
    train_and_show(work, parts)
    train_and_show(work, parts, "sprw")
    show(work, "shortest-path kernel", parts[2].average_precisions("shortest-path"))


WORKS = {
    "isonet": on_isonet,
    "clevr": on_clevr,
    "clevr-walks": on_clevr_by_walks,
    "noise": under_noise,
    "squad": on_squad,
    "squad-folds": on_other_articles,
    "squad-sprw": on_squad_by_sprw,
    "squad-lemmas": on_squad_without_vectors,
}

if __name__ == "__main__":
    parser = harness.parser(__doc__)
    parser.add_argument("--only", nargs="+", choices=WORKS, default=WORKS)
    options = parser.parse_args()
    harness.print_header("Work", "Ranker", "MAP", "95% interval", "Training, CPU seconds")
    for work in options.only:
        WORKS[work](options.data)
