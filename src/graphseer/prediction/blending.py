"""Joining the members' outputs into a prediction with an interval, as held-out rows advise.

Outputs are [members, rows, 2, targets], as `Member.outputs` gives them.
"""

import math
from collections.abc import Callable, Sequence

import numpy as np

from graphseer.prediction.batches import some_rows
from graphseer.prediction.targets import Labels, Target, in_units, mean_error

COVERAGE = 0.9
FITTED_ROWS = 20_000  # plenty for a handful of numbers
# An interval's half-width is a sum of these terms, each with a factor.
TERMS = ("constant", "learned", "disagreement", "novelty")


def blend(
    outputs: np.ndarray, weights: np.ndarray, groups: np.ndarray, novelty: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The weighted mean [rows, targets], and the TERMS of its error [terms, rows, targets].

    Disagreement counts only within a group. The members of one fold are all that a held-out row
    could be asked of, so that is the disagreement which was calibrated.
    """
    values, spreads = outputs[:, :, 0].astype(float), outputs[:, :, 1]
    together = (groups[:, None] == groups) * weights
    consensus = np.einsum("mn,nrt->mrt", together / together.sum(axis=1, keepdims=True), values)
    mean, learned, disagreement = (
        np.einsum("m,mrt->rt", weights, each) for each in (values, spreads, abs(values - consensus))
    )
    constant = np.ones_like(mean)
    return mean, np.stack([constant, learned, disagreement, constant * novelty[:, None]])


def fit_weights(
    outputs: np.ndarray, prior: np.ndarray, targets: Sequence[Target], labels: Labels
) -> np.ndarray:
    """Weights for [members, rows, targets] that add up to one. Few rows leave them near `prior`."""
    rows = some_rows(len(labels.values), FITTED_ROWS)
    outputs, labels = outputs[:, rows], labels[rows]
    count = (~np.isnan(labels.values)).sum()

    def surprise(weights: np.ndarray) -> float:
        mean = np.einsum("m,mrt->rt", weights, outputs)
        return count * math.log(mean_error(targets, mean, labels) + 1e-12)

    return _likeliest_shares(surprise, prior)


def fit_intervals(
    mean: np.ndarray, terms: np.ndarray, targets: Sequence[Target], labels: Labels
) -> list[dict[str, float] | None]:
    """For each target, the factors of the TERMS that cover 90% of new rows (split conformal)."""
    predicted = in_units(targets, mean)
    errors = np.abs(labels.errors(predicted)) / [t.scale for t in targets]
    telling = labels.telling(predicted)
    factors: list[dict[str, float] | None] = []
    for column, target in enumerate(targets):
        known = telling[:, column]
        rank = math.ceil(COVERAGE * (known.sum() + 1) - 1e-9)
        # Fewer than nine values can't support the claim, so they give no interval.
        if target.yes_no or rank > known.sum():
            factors.append(None)
            continue
        error, parts = errors[known, column], terms[:, known, column]
        shape = _error_shape(error, parts)
        stretch = np.sort(error / (shape @ parts))[rank - 1]
        factors.append(dict(zip(TERMS, (stretch * shape).tolist(), strict=True)))
    return factors


def _error_shape(errors: np.ndarray, terms: np.ndarray) -> np.ndarray:
    """The mix of terms that, as the scale of a Laplace distribution, best explains the errors."""
    sizes = terms.mean(axis=1)
    useful, rows = sizes > 1e-9, some_rows(len(errors), FITTED_ROWS)
    errors, terms = errors[rows], terms[useful][:, rows] / sizes[useful, None]

    def surprise(shares: np.ndarray) -> float:
        scales = shares @ terms
        return len(errors) * math.log((errors / scales).mean() + 1e-12) + np.log(scales).sum()

    shape = np.zeros(len(sizes))
    shape[useful] = _likeliest_shares(surprise, np.ones(useful.sum())) / sizes[useful]
    return shape


def _likeliest_shares(surprise: Callable[[np.ndarray], float], prior: np.ndarray) -> np.ndarray:
    """Minimise a negative log-likelihood, with a standard normal prior on each log share."""
    from scipy.optimize import minimize

    def shares(shifts: np.ndarray) -> np.ndarray:
        unscaled = prior * np.exp(shifts - shifts.max())
        return unscaled / unscaled.sum()

    return shares(minimize(lambda s: surprise(shares(s)) + s @ s / 2, 0.0 * prior).x)
