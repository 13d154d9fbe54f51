"""The best few of many graphs, by scoring only those that the ranker's own scores point to.

Round by round, a ridge regression on the graphs' profile bits is fitted to the scores so far, and
the graphs that it rates highest are scored next. So the shortlist follows any ranker, while its
scores stay the ranker's. The search ends when the best k have stopped changing.
"""

from collections.abc import Callable

import numba
import numpy as np

from graphseer.graphs.ragged import read_only
from graphseer.search.library.simd import LINE, WORD, add_where, prefetch, sum_where
from graphseer.search.parallel import for_slices
from graphseer.search.ranker import best_first

SMALL = 10_000  # graphs that are always scored in full
LEAST_BATCH, BATCH_SHARE, BATCH_PER_HIT = 250, 1 / 800, 5
EASY_NODES = 16  # the scores of larger queries are harder to guess
LEAST_ROUNDS, QUIET_ROUNDS, MOST_ROUNDS = 7, 3, 24
# Only these rounds rate the whole corpus; the others choose from the best rated.
WIDE_ROUNDS, POOL_BATCHES = (0, 2, 5, 9, 14, 19), 40
RIDGE, ITERATIONS = 15.0, 5
OTHER_BITS = 0.15  # the prior variance of their weights, against those of the query's own bits
TILT = 2.0  # the best scores weigh e^TILT times the worst


def batch_size(graphs: int, k: int, query_nodes: int, effort: float = 1.0) -> int:
    """The graphs scored in each round; 0 where scoring them all would cost little more."""
    hardness = min(max(query_nodes / EASY_NODES, 1), 1.5)
    size = max(LEAST_BATCH, BATCH_SHARE * graphs, BATCH_PER_HIT * k)
    size = max(round(effort * hardness * size), k)
    return size if graphs > max(SMALL, 2 * LEAST_ROUNDS * size) else 0


def shortlisted_top(
    score: Callable[[np.ndarray], np.ndarray],
    profiles: np.ndarray,
    examples: np.ndarray,
    rows: np.ndarray,
    k: int,
    batch: int,
) -> tuple[np.ndarray, np.ndarray]:
    """As `Scorer.top`. `profiles` is uint64 [G, words], and `examples` are those of the query and
    of any other graphs that are known to score well."""
    asked = np.unpackbits(examples.view(np.uint8), axis=1, bitorder="little").astype(np.float32)
    spread = np.linspace(0, len(rows) - 1, 4 * batch).astype(np.int64)
    common = _sum_rows(profiles, rows[spread], np.full(len(spread), 1 / len(spread), np.float32))
    model = _Ridge(profiles, np.maximum(asked.max(axis=0), OTHER_BITS))
    guesses = list(asked * (1 - common))  # until there are scores: the examples' rarer bits
    is_scored = np.zeros(len(rows), bool)
    places, scores, quiet, bar = spread[:0], np.zeros(0), 0, -np.inf
    for number in range(MOST_ROUNDS):
        if number in WIDE_ROUNDS:
            pool = _best_rated(profiles, rows, guesses, POOL_BATCHES * batch)
        pool = pool[~is_scored[pool]]
        chosen = pool[_best_rated(profiles, rows[pool], guesses, batch)]
        if not number:  # the ranker may prefer graphs that are unlike the query
            chosen = np.union1d(chosen, spread[::12])
        found = score(rows[chosen])
        is_scored[chosen] = True
        places, scores = np.concatenate([places, chosen]), np.concatenate([scores, found])
        quiet = 0 if found.max() > bar else quiet + 1
        if len(places) == len(rows) or (quiet >= QUIET_ROUNDS and number + 1 >= LEAST_ROUNDS):
            break
        ordered = np.sort(scores)
        bar = ordered[-k] if len(scores) >= k else -np.inf
        rank = sum(ordered.searchsorted(scores, side) for side in ("left", "right")) / 2
        rank /= len(scores)
        # Ranks suit any scale of scores, and their logarithm spreads out the best.
        guesses = [model.fit(rows[places], -np.log(1.02 - rank), np.exp(TILT * rank))]
    order = places.argsort()
    best = order[best_first(scores[order], k)]
    return rows[places[best]], scores[best]


class _Ridge:
    """Weighted ridge regression by preconditioned conjugate gradients, from the last solution."""

    def __init__(self, profiles: np.ndarray, variances: np.ndarray) -> None:
        self.profiles, self.penalty = profiles, RIDGE / variances
        self.weights = np.zeros_like(variances)

    def fit(self, rows: np.ndarray, targets: np.ndarray, importance: np.ndarray) -> np.ndarray:
        table, everyone = read_only(self.profiles[rows]), np.arange(len(rows))
        importance = (importance / importance.mean()).astype(np.float32)
        targets = (targets - np.average(targets, weights=importance)) / (targets.std() + 1e-9)
        mean = _sum_rows(table, everyone, importance) / len(rows)

        def curvature(weights: np.ndarray) -> np.ndarray:
            whole, unit = _whole(weights)
            centred = _rate(table, everyone, [whole])[0].astype(np.float32) * unit - weights @ mean
            return _sum_rows(table, everyone, importance * centred) + self.penalty * weights

        scale = 1 / (len(rows) * mean * (1 - mean).clip(0) + self.penalty)
        residual = _sum_rows(table, everyone, (importance * targets).astype(np.float32))
        residual -= curvature(self.weights)
        direction, size = scale * residual, residual @ (scale * residual)
        for _ in range(ITERATIONS):
            if size < 1e-12:
                break
            bent = curvature(direction)
            step = size / (direction @ bent)
            self.weights, residual = self.weights + step * direction, residual - step * bent
            size, before = residual @ (scale * residual), size
            direction = scale * residual + size / before * direction
        return self.weights


def _best_rated(
    profiles: np.ndarray, rows: np.ndarray, guesses: list[np.ndarray], count: int
) -> np.ndarray:
    """The ascending positions of the `count` best rows under each set of weights; of equals, the
    first."""
    count, is_best = min(count, len(rows)), np.zeros(len(rows), bool)
    for rated in _rate(profiles, rows, [_whole(weights)[0] for weights in guesses]):
        last = np.partition(rated, -count)[-count]
        is_best |= (above := rated > last)
        is_best[np.flatnonzero(rated == last)[: count - np.count_nonzero(above)]] = True
    return np.flatnonzero(is_best)


def _whole(weights: np.ndarray) -> tuple[np.ndarray, float]:
    """As 16-bit integers, which are summed twice as fast, and their unit. No sum can overflow."""
    largest = max((np.abs(weights).sum() + abs(weights.sum())) / 2, 1e-20)
    unit = largest / (32_767 - len(weights))
    return np.rint(weights / unit).astype(np.int16), float(unit)


def _rate(profiles: np.ndarray, rows: np.ndarray, guesses: list[np.ndarray]) -> np.ndarray:
    """int32 [guesses, R]: without AVX-512, NumPy partitions shorter integers far more slowly."""
    rated = np.empty((len(guesses), len(rows)), np.int32)

    def weigh(part: slice) -> None:
        for weights, own in zip(guesses, rated, strict=True):
            _weigh(profiles, rows[part], weights, own[part])

    for_slices(weigh, len(rows), 4096)
    return rated


@numba.njit(cache=True, nogil=True)
def _weigh(profiles: np.ndarray, rows: np.ndarray, weights: np.ndarray, rated: np.ndarray) -> None:
    for n in range(len(rows)):
        for place in range(0, profiles.shape[1], LINE):
            prefetch(profiles, rows[min(n + 12, len(rows) - 1)] * profiles.shape[1] + place)
        rated[n] = sum_where(weights, profiles, rows[n])


@numba.njit(cache=True, nogil=True)
def _sum_rows(profiles: np.ndarray, rows: np.ndarray, factors: np.ndarray) -> np.ndarray:
    sums = np.zeros(WORD * profiles.shape[1], np.float32)
    for n in range(len(rows)):
        for place in range(profiles.shape[1]):
            add_where(sums, place, profiles[rows[n], place], factors[n])
    return sums
