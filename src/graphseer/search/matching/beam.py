"""The cheapest one-to-one match, by beam search.

A state is a match of the first steps of the plan. Each step extends every state by each free
corpus node, or by none, and keeps the cheapest states. A beam wide enough for all is exact.
"""

from typing import Any

import numba
import numpy as np

from graphseer.search.kernels.hashing import row_keys
from graphseer.search.links import Linked, refuse_large
from graphseer.search.matching.plan import UNIT, Costs, Plan, Steps, link_table, whole
from graphseer.search.parallel import for_slices
from graphseer.search.ranker import UNMATCHED

USUAL_SIZE = 20
MOST_NODES = 100_000
MOST_WORK = 2e10  # states × steps × (nodes + links): some ten seconds

# A candidate is one sortable number: its cost, the state that it extends, and 1 + the node.
NODE_BITS, STATE_BITS = 17, 10
COST_SHIFT = NODE_BITS + STATE_BITS
WIDEST = 1 << STATE_BITS
NO_LIMIT = np.iinfo(np.int64).max


def cheapest_matches(
    plan: Plan,
    costs: Costs[np.ndarray],
    corpus: Linked,
    rows: np.ndarray,
    width: int,
    canonical: bool = False,
) -> tuple[np.ndarray, np.ndarray]:
    """The cost [R] of the match found in each graph, and each query node's partner [R, n].

    Beyond USUAL_SIZE nodes the beam widens in proportion, up to sixteen times. Ties are broken by
    the nodes' numbers or, if `canonical`, by an order that follows from each graph and the costs.
    """
    n, (sizes, links) = len(plan.order), corpus.counts(rows)
    widths = np.clip(width * sizes // USUAL_SIZE, width, min(16 * width, WIDEST))
    work = widths * n * (sizes + links)
    refuse_large(plan.query, corpus, rows, (sizes > MOST_NODES) | (work > MOST_WORK))
    spare, missing = whole(costs.spare), whole(costs.missing)
    node_cost = whole(costs.nodes)[plan.node_type] - spare
    link_cost = link_table(whole(costs.extra), whole(costs.links) - missing[:, None])
    missing = np.pad(missing, 1)
    # Leaving a node out forfeits its links to later steps too; charging them at once guides better.
    forfeits = np.triu(missing[plan.steps.between]).sum(axis=1)
    unmatched = whole(costs.unmatched)[plan.node_type] + forfeits
    tables = node_cost, link_cost, unmatched, missing, spare
    totals, images = np.empty(len(rows), np.int64), np.empty((len(rows), n), np.int32)
    rows = np.array(rows, np.int64)
    keys = [_column_keys(table) for table in (node_cost, link_cost) if canonical]

    def search(part: slice) -> None:
        graphs, own, found = corpus, rows[part], images[part]
        if canonical:
            (graphs, numbers), own = corpus.in_order(own, *keys), np.arange(len(own))
        _search(plan.steps, tables, graphs.arrays, own, widths[part], totals[part], found)
        if canonical:
            np.copyto(found, numbers[graphs.node_ptr[:-1, None] + found], where=found != UNMATCHED)

    for_slices(search, len(rows), least=32)
    return totals / UNIT, plan.in_query_order(images)


def _column_keys(table: np.ndarray) -> np.ndarray:
    return row_keys(np.arange(len(table))[:, None]) @ table


@numba.njit(cache=True, nogil=True)
def _search(
    steps: Steps,
    tables: tuple[np.ndarray, ...],
    corpus: tuple[np.ndarray, ...],
    rows: np.ndarray,
    widths: np.ndarray,
    totals: np.ndarray,
    images: np.ndarray,
) -> None:
    """Indices are unsigned in the inner loops, which spares numba's test for negative ones."""
    between, back_ptr, back = steps
    node_cost, link_cost, unmatched, missing, spare = tables
    node_ptr, link_ptr, neighbors, node_type, link_type = corpus
    n, u = len(unmatched), np.uint64
    largest = widest = 0
    for result, row in enumerate(rows):
        largest = max(largest, node_ptr[row + 1] - node_ptr[row])
        widest = max(widest, widths[result])
    # A state lists each step's partner, then each corpus node's step (n if it is free).
    states = np.empty(widest * (n + largest), np.int32)
    children = np.empty(widest * (n + largest), np.int32)
    state_cost = np.empty(widest, np.int64)
    candidates = np.empty(3 * widest + largest + 2, np.int64)
    tried = np.zeros(largest, np.int64)
    visit = 0
    for result in range(len(rows)):
        first = node_ptr[rows[result]]
        size = node_ptr[rows[result] + 1] - first
        width, stride = widths[result], n + size
        state_cost[0], alive = 0, 1
        for node in range(size):
            states[n + node] = n
            state_cost[0] += spare[node_type[first + node]]
        for step in range(n):
            count: Any = np.int64(0)  # a literal would compile `_keep_least` twice
            limit = NO_LIMIT
            # First the nodes that keep a link of the query. They set the limit for all others.
            for state in range(alive):
                at, cost = state * stride, state_cost[state]
                for b in range(back_ptr[step], back_ptr[step + 1]):
                    if states[u(at + back[u(b)])] != UNMATCHED:
                        cost += missing[u(between[u(step), u(back[u(b)])])]
                state_cost[state] = cost
                key = ((cost + unmatched[step]) << COST_SHIFT) + (state << NODE_BITS)
                candidates[u(count)] = key
                count += key < limit
                visit += 1
                for b in range(back_ptr[step], back_ptr[step + 1]):
                    anchor = states[u(at + back[u(b)])]
                    if anchor == UNMATCHED:
                        continue
                    for way in range(link_ptr[u(first + anchor)], link_ptr[u(first + anchor + 1)]):
                        node = neighbors[u(way)]
                        if states[u(at + n + node)] != n or tried[u(node)] == visit:
                            continue
                        tried[u(node)] = visit
                        total = cost + node_cost[u(step), u(node_type[u(first + node)])]
                        for k in range(link_ptr[u(first + node)], link_ptr[u(first + node + 1)]):
                            facing = between[u(step), u(states[u(at + n + neighbors[u(k)])])]
                            total += link_cost[u(facing), u(link_type[u(k)])]
                        key = (total << COST_SHIFT) + (state << NODE_BITS) + node + 1
                        candidates[u(count)] = key
                        count += key < limit
                if count >= 3 * width or (state == alive - 1 and count >= width):
                    limit, count = _keep_least(candidates, count, width), width

            # The others keep no link, and extra links only add: their node cost bounds them.
            # They would flood a full beam, so where a link is at stake only a few are tried.
            cheapest, jumps = NO_LIMIT, 0
            rationed = limit != NO_LIMIT and back_ptr[step + 1] > back_ptr[step]
            for node in range(size):
                cheapest = min(cheapest, node_cost[u(step), u(node_type[u(first + node)])])
            for state in range(alive):
                if rationed and 2 * jumps >= width:
                    break
                at, room = state * stride, (limit >> COST_SHIFT) - state_cost[state]
                if cheapest >= room:
                    continue
                for node in range(size):
                    added = np.int64(node_cost[u(step), u(node_type[u(first + node)])])
                    if (added >= room) | (states[u(at + n + node)] != n):
                        continue
                    is_new, jumps = True, jumps + 1
                    for k in range(link_ptr[u(first + node)], link_ptr[u(first + node + 1)]):
                        other = states[u(at + n + neighbors[u(k)])]
                        facing = between[u(step), u(other)]
                        is_new &= (facing == 0) | (other == n)
                        added += link_cost[u(facing), u(link_type[u(k)])]
                    total = state_cost[state] + added
                    candidates[u(count)] = (total << COST_SHIFT) + (state << NODE_BITS) + node + 1
                    count += is_new & (added < room)
                if count >= 2 * width:
                    limit, count = _keep_least(candidates, count, width), width

            alive = min(count, width if step < n - 1 else 1)
            if count > alive:
                _keep_least(candidates, count, alive)
            best = 0
            for state in range(alive):
                best = state if candidates[state] < candidates[u(best)] else best
            candidates[0], candidates[best] = candidates[best], candidates[0]
            for state in range(alive):
                key = candidates[state]
                at, parent = state * stride, ((key >> NODE_BITS) & (WIDEST - 1)) * stride
                for k in range(stride):
                    children[u(at + k)] = states[u(parent + k)]
                node = (key & ((1 << NODE_BITS) - 1)) - 1
                children[u(at + n + node)] = step  # for UNMATCHED, a later step's unused cell
                children[u(at + step)] = node
                state_cost[state] = key >> COST_SHIFT
            states, children = children, states
        totals[result] = state_cost[0]
        for step in range(n):
            images[result, step] = states[step]


@numba.njit(cache=True, nogil=True)
def _keep_least(keys: np.ndarray, count: int, kept: int) -> int:
    """Move the least of `count` different keys to the front, and return the last of them.

    Quickselect, with a partition that has no branch to mispredict.
    """
    u = np.uint64
    low, high = 0, count - 1
    while low < high:
        middle = (low + high) // 2
        pivot = keys[u(middle)]
        keys[u(middle)] = keys[u(high)]
        split = low
        for k in range(low, high):
            key = keys[u(k)]
            keys[u(k)] = keys[u(split)]
            keys[u(split)] = key
            split += key < pivot
        keys[u(high)] = keys[u(split)]
        keys[u(split)] = pivot
        if split >= kept - 1:
            high = split - 1
        if split <= kept - 1:
            low = split + 1
    return keys[kept - 1]
