"""Retrieval metrics, as trec_eval defines them. Among equal scores, the relevant come last."""

import numpy as np
from numpy.typing import ArrayLike


def ranked_grades(scores: ArrayLike, grades: ArrayLike) -> np.ndarray:
    """The grades from the best score down. A NaN score ranks last."""
    gains = np.maximum(np.asarray(grades, float), 0)
    return gains[np.lexsort((gains, -np.asarray(scores, float)))]


def average_precision(scores: ArrayLike, grades: ArrayLike) -> float:
    """Of one query whose candidates were all scored."""
    ranks = 1 + np.flatnonzero(ranked_grades(scores, grades))
    return _precision_sum(ranks) / max(len(ranks), 1)


def chance_precision(relevant: int, candidates: int) -> float:
    """The expected average precision of a random order."""
    harmonic = float((1 / np.arange(1, candidates + 1)).sum())
    others = (relevant - 1) / max(candidates - 1, 1)
    return (harmonic + others * (candidates - harmonic)) / candidates


def query_metrics(
    scores: ArrayLike, grades: ArrayLike, k: int = 10, all_grades: ArrayLike | None = None
) -> dict[str, float]:
    """Every metric of one query. `all_grades` includes those of graphs that were not retrieved."""
    gains = ranked_grades(scores, grades)
    possible = gains if all_grades is None else np.asarray(all_grades, float)
    ideal = -np.sort(-possible[possible > 0])
    ranks = 1 + np.flatnonzero(gains)
    relevant, found = max(len(ideal), 1), int((ranks <= k).sum())
    return {
        "MAP": _precision_sum(ranks) / relevant,
        "MRR": 1 / int(ranks[0]) if len(ranks) else 0.0,
        "nDCG": _discounted(gains) / (_discounted(ideal) or 1),
        f"nDCG@{k}": _discounted(gains[:k]) / (_discounted(ideal[:k]) or 1),
        f"P@{k}": found / k,
        f"R@{k}": found / relevant,
    }


def bootstrap_interval(values: ArrayLike, level: float = 0.95) -> tuple[float, float]:
    """A percentile interval of the mean, from resampling the values (one for each query)."""
    sample = np.asarray(values, float)
    rng = np.random.default_rng(0)
    means = [rng.choice(sample, (100, len(sample))).mean(axis=1) for _ in range(40)]
    low, high = np.quantile(means, [(1 - level) / 2, (1 + level) / 2])
    return float(low), float(high)


def _precision_sum(ranks: np.ndarray) -> float:
    return float((np.arange(1, len(ranks) + 1) / ranks).sum())


def _discounted(gains: np.ndarray) -> float:
    return float((gains / np.log2(np.arange(2, len(gains) + 2))).sum())
