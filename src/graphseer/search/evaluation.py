"""Judging rankings against qrels."""

from pathlib import Path

import numpy as np

from graphseer.errors import InputError
from graphseer.formats.trec import AnyQrels, Qrels, Run, read_run
from graphseer.search.metrics import query_metrics


def evaluate_run(run: Path | str | Run, qrels: AnyQrels, k: int = 10) -> dict[str, float]:
    """Means over the judged queries. A judged query that the run omits scores 0."""
    rows = list(evaluate_queries(run, qrels, k).values())
    return {name: float(np.mean([row[name] for row in rows])) for name in rows[0]}


def evaluate_queries(
    run: Path | str | Run, qrels: AnyQrels, k: int = 10
) -> dict[str, dict[str, float]]:
    """The metrics of each judged query."""
    run_name = str(run) if isinstance(run, Path | str) else "the run"
    scored = read_run(run) if isinstance(run, Path | str) else run
    qrels = Qrels.of(qrels)
    if scored.keys().isdisjoint(qrels.grades):
        raise InputError(f"{qrels.source} and {run_name} have no query id in common.")
    results = {}
    for query, grades in qrels.grades.items():
        scores = scored.get(query, {})
        if any(grade <= 0 for grade in grades.values()):
            scores = {graph: score for graph, score in scores.items() if graph in grades}
        retrieved = [grades.get(graph, 0) for graph in scores]
        results[query] = query_metrics(list(scores.values()), retrieved, k, list(grades.values()))
    return results
