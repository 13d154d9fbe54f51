import time
from dataclasses import replace

import networkx as nx
import numpy as np
import pytest

from graphseer.graphs.build import EdgeList, from_edge_lists
from graphseer.search import auto
from graphseer.search.judged import Judged
from graphseer.search.network import ARCHITECTURES
from graphseer.search.ranker import load_class
from graphseer.search.tasks.clevr import generated_task


@pytest.fixture(autouse=True)
def short_runs(monkeypatch):
    monkeypatch.setattr(auto, "TRIAL_STEPS", 2)
    for arch, steps in {"subtrees": 150, "gxnet": 2, "gmn": 3, "isonet": 3}.items():
        network = load_class(ARCHITECTURES[arch])
        monkeypatch.setattr(network, "recipe", replace(network.recipe, steps=steps, validations=1))


def opposites():
    """A query wants the graphs with the other marker, which no similarity can give."""
    rng, path = np.random.default_rng(0), list(nx.path_graph(4).edges)
    graphs = from_edge_lists(
        EdgeList(4, path, ["xy"[n % 2], *rng.choice(["a", "b"], 3)]) for n in range(50)
    )
    qrels = {str(q): {str(c): 1 for c in range(1 - q % 2, 20, 2)} for q in range(20, 50)}
    return Judged.of(graphs[:20], graphs[20:], qrels)


def choose(judged, **options):
    lines = []
    return auto.choose_ranker(*judged.split(), say=lines.append, **options), lines


def test_semantic_relevance_is_learned():
    judged = opposites()
    ranker, lines = choose(judged)
    assert judged.average_precisions(ranker).mean() > 0.95
    rows = {line.split()[0]: line for line in lines[2:]}
    assert "kept" in rows[ranker.arch] and sum("kept" in line for line in lines) == 1
    assert "embed" in rows["gmn"] and "short trial" in rows["gxnet"]
    assert rows.keys() >= {"random", "contains", "wl", "gxnet", *auto.OUTSIDERS}


def test_exact_containment_needs_no_training():
    ranker, lines = choose(generated_task(0, 15, positives=3, negatives=6).judged("train"))
    assert ranker == "contains" and "nothing was trained" in lines[2]


def test_no_time_still_gives_a_ranker():
    ranker, lines = choose(opposites(), deadline=time.monotonic())
    assert ranker == "wl" and "no time left" in lines[3] and "Allow more time" in lines[-1]
