"""Matches that cost nothing, by a complete depth-first search."""

from typing import NamedTuple

import numba
import numpy as np

from graphseer.errors import InputError
from graphseer.search.links import Linked
from graphseer.search.matching.plan import Costs, Plan, Steps, link_table
from graphseer.search.parallel import for_slices

ABSENT, FOUND, UNDECIDED = 0, 1, 2
# Subgraph isomorphism is NP-complete: after some ten seconds on one pair, say so.
MOST_TRIALS = 2_000_000_000


Matches = tuple[np.ndarray, np.ndarray]


class Fits(NamedTuple):
    """Boolean tables over the types of a query (first axis) and of a corpus."""

    nodes: np.ndarray
    links: np.ndarray
    extra: np.ndarray  # may this link join matched nodes whose partners have none?

    @classmethod
    def free_of(cls, costs: Costs[np.ndarray]) -> "Fits":
        return cls(costs.nodes == 0, costs.links == 0, costs.extra == 0)


def exact_matches(query: Linked, fits: Fits, corpus: Linked, rows: np.ndarray) -> Matches:
    """Whether each graph holds the whole query [R] and, if so, where [R, n]."""
    if not len(rows):
        return np.zeros(0, bool), np.zeros((0, len(query.node_type)), np.int32)
    # The order can't change what a complete search decides, only how soon.
    fitting = (fits.nodes @ corpus.type_counts)[query.node_type]
    plan = Plan(query, np.log((np.diff(query.link_ptr) + 1) / (fitting + 1)))
    n = len(plan.order)
    node_fits = np.ascontiguousarray(fits.nodes[plan.node_type])
    link_fits = np.ascontiguousarray(link_table(~fits.extra, ~fits.links) == 0)
    _, firsts, counts = np.unique(plan.node_type, return_index=True, return_counts=True)
    alike = np.zeros(n, np.int64)
    alike[firsts] = counts
    degrees = np.diff(plan.query.link_ptr)[plan.order]
    tables = node_fits, link_fits, degrees, alike, _twins(plan)
    outcomes, images = np.zeros(len(rows), np.int8), np.empty((len(rows), n), np.int32)
    rows = np.array(rows, np.int64)
    for_slices(
        lambda part: _search(
            plan.steps, tables, corpus.arrays, rows[part], MOST_TRIALS, outcomes[part], images[part]
        ),
        len(rows),
        least=512,
    )
    if (outcomes == UNDECIDED).any():
        row = rows[(outcomes == UNDECIDED).argmax()]
        raise InputError(
            f"A complete search for the query {plan.query.ids[0]!r} in the graph "
            f"{corpus.ids[row]!r} would take too long. Use a smaller query, or another ranker."
        )
    return outcomes == FOUND, plan.in_query_order(images)


def _twins(plan: Plan) -> np.ndarray:
    """For each step, the last earlier one with the same type and links, or -1.

    Twins can swap partners, so only one of their orders needs to be tried.
    """
    twins, last = np.empty(len(plan.order), np.int64), dict[tuple[int, bytes], int]()
    for step, links in enumerate(plan.steps.between):
        key = plan.node_type[step], links.tobytes()
        twins[step], last[key] = last.get(key, -1), step
    return twins


@numba.njit(cache=True, nogil=True)
def _search(
    steps: Steps,
    tables: tuple[np.ndarray, ...],
    corpus: tuple[np.ndarray, ...],
    rows: np.ndarray,
    most_trials: int,
    outcomes: np.ndarray,
    images: np.ndarray,
) -> None:
    between, back_ptr, back = steps
    node_fits, link_fits, degrees, alike, twins = tables
    node_ptr, link_ptr, neighbors, node_type, link_type = corpus
    n, largest = len(degrees), 0
    for row in rows:
        largest = max(largest, node_ptr[row + 1] - node_ptr[row])
    step_of, cursor = np.empty(largest, np.int32), np.empty(n + 1, np.int64)
    for result in range(len(rows)):
        first = node_ptr[rows[result]]
        size = node_ptr[rows[result] + 1] - first
        enough = size >= n
        for step in range(n):
            if enough and alike[step]:
                fitting = 0
                for node in range(first, first + size):
                    fitting += node_fits[step, node_type[node]]
                enough = fitting >= alike[step]
        for node in range(size):
            step_of[node] = n
        step, cursor[0], trials = 0 if enough else -1, 0, 0
        while 0 <= step < n and trials < most_trials:
            wanted = back_ptr[step + 1] - back_ptr[step]
            start, options = 0, size
            if wanted:
                anchor = first + images[result, back[back_ptr[step]]]
                start, options = link_ptr[anchor], link_ptr[anchor + 1] - link_ptr[anchor]
            lowest = images[result, twins[step]] if twins[step] >= 0 else 0
            fits, node = False, 0
            while not fits and cursor[step] < options:
                node = neighbors[start + cursor[step]] if wanted else cursor[step]
                cursor[step] += 1
                trials += 1
                low, high = link_ptr[first + node], link_ptr[first + node + 1]
                fits = step_of[node] == n and node >= lowest and high - low >= degrees[step]
                fits = fits and node_fits[step, node_type[first + node]]
                if fits:
                    kept = 0
                    for k in range(low, high):
                        other = step_of[neighbors[k]]
                        fits &= link_fits[between[step, other], link_type[k]]
                        kept += (other != n) & (between[step, other] != 0)
                    fits &= kept == wanted
                    trials += (high - low) // 4
            if fits:
                images[result, step], step_of[node] = node, step
                step += 1
                cursor[step] = 0
            else:
                step -= 1
                if step >= 0:
                    step_of[images[result, step]] = n
        outcomes[result] = FOUND if step == n else ABSENT if step < 0 else UNDECIDED
        if outcomes[result] == UNDECIDED:
            return
