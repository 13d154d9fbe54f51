"""What a match costs, and the order in which a query's nodes are placed."""

from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from graphseer.errors import InputError
from graphseer.graphs.ragged import offsets
from graphseer.search.links import Linked

# Searches add whole numbers, so that their results can't depend on rounding.
UNIT = 1 << 14
MOST_QUERY_NODES = 2_000

Array = TypeVar("Array")


@dataclass(frozen=True)
class Costs(Generic[Array]):
    """Tables over the types of a query (first axis) and of a corpus. Each link counts once."""

    nodes: Array  # a query node matched to a corpus node
    links: Array  # a query link matched to a corpus link
    unmatched: Array  # a query node left out
    missing: Array  # a query link without a partner
    spare: Array  # a corpus node left out
    extra: Array  # a corpus link between matched nodes whose partners have none; not negative


class Steps(NamedTuple):
    """A query of n nodes, renumbered in the order in which they are placed."""

    between: np.ndarray  # int32 [n, n + 1]: rows of a `link_table`; column n stands for "free"
    back_ptr: np.ndarray  # int64 [n + 1]
    back: np.ndarray  # int64: the earlier steps linked to each step


class Plan:
    """Places next the node with most links to those placed, so that mistakes show early."""

    def __init__(self, query: Linked, priority: np.ndarray) -> None:
        n = len(query.node_type)
        if n > MOST_QUERY_NODES:
            raise InputError(
                f"The query {query.ids[0]!r} has {n:,} nodes, too large to match: the limit is "
                f"{MOST_QUERY_NODES:,}. Use a kernel such as `--ranker wl`."
            )
        between = np.zeros((n, n), np.int32)
        between[query.ends()] = 1 + query.link_type
        urgency = priority / (np.ptp(priority) + 1.0)
        self.order = np.empty(n, np.int64)
        for step in range(n):
            self.order[step] = node = urgency.argmax()
            urgency += between[node] > 0
            urgency[node] = -np.inf
        between = between[self.order][:, self.order]
        earlier = np.tril(between) > 0
        free = np.full((n, 1), 1 + len(query.links), np.int32)
        self.query = query
        self.node_type = query.node_type[self.order]
        self.steps = Steps(
            np.ascontiguousarray(np.hstack([between, free])),
            offsets(earlier.sum(axis=1)),
            np.nonzero(earlier)[1].copy(),
        )

    def in_query_order(self, images: np.ndarray) -> np.ndarray:
        return images[:, np.argsort(self.order)]


def whole(costs: np.ndarray) -> np.ndarray:
    """Costs as the whole numbers that searches add."""
    return np.ascontiguousarray(np.rint(np.clip(costs, -1e3, 1e3) * UNIT), np.int32)


def link_table(extra: np.ndarray, links: np.ndarray) -> np.ndarray:
    """What a corpus link adds: facing no query link, each type of query link, or a free node."""
    return np.vstack([extra, links, np.zeros_like(extra)])
