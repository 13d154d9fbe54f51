"""Random walks on the product of a query and each of some graphs, without building it.

A product node is a query node with a graph's node; a product edge, a query link with a graph's
link. A walk steps along one link of each. Only what the walks touch is recorded, by type: the key
of a product edge is its query triple * graph triples + its graph triple, where a triple is the
types of a link and of its two ends.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numba
import numpy as np

from graphseer.search.links import Linked, distinct_rows

UNIFORM, BIASED, TRAINABLE = range(3)


class Walking(NamedTuple):
    mode: int
    per_length: int  # n
    longest: int  # K
    restart: float

    @property
    def steps(self) -> int:
        """Nodes visited for one pair of graphs."""
        return self.per_length * (self.longest * (self.longest + 3) // 2)

    @property
    def node_pairs(self) -> int:
        """The most induced edges that the walks of one pair can have."""
        return self.per_length * sum(k * (k + 1) // 2 for k in range(1, self.longest + 1))


@dataclass(frozen=True)
class Walks:
    """The W walks of some pairs: for each pair, n walks of length 1, then n of length 2, and so on.

    A choice is one option of a start, or of a step from one product node; the options of one
    decision form a block. Only trainable walks record choices.
    """

    our_triples: np.ndarray  # int32 [triples, 3]: source type, link type, target type
    their_triples: np.ndarray
    visits: np.ndarray  # int32 [W, K + 1]: query node * graph's size + its node; k + 1 are set
    edge_ptr: np.ndarray  # int64 [W + 1]
    edges: np.ndarray  # int32: each walk's induced edges, as places in edge_keys
    edge_keys: np.ndarray
    moves: np.ndarray  # int32: the choice behind each visit
    block_ptr: np.ndarray  # int64
    chances: np.ndarray  # float64: each choice's probability under the fixed bias
    choices: np.ndarray  # int32: places in choice_keys
    choice_keys: np.ndarray  # an edge's key or, for a start, all keys + its pair of node types


def most_choices(query: Linked, graphs: Linked, walking: Walking) -> np.ndarray:
    """For each graph, a bound on the options that biased walks weigh."""
    degrees = np.maximum.reduceat(np.diff(graphs.link_ptr), graphs.node_ptr[:-1])
    per_step = degrees * np.diff(query.link_ptr).max()
    exits = np.minimum(len(query.neighbors) * graphs.link_counts, walking.steps * per_step)
    return exits + query.sizes[0] * graphs.sizes


def draw_walks(
    query: Linked,
    graphs: Linked,
    walking: Walking,
    node_bias: np.ndarray,
    link_bias: np.ndarray,
    seeds: np.ndarray,
) -> Walks:
    """The biases are positive float32 tables over types. `seeds` is int64 [G]."""
    (our_triples, ours), (their_triples, theirs) = _triples(query), _triples(graphs)
    key_count = len(our_triples) * len(their_triples)
    pairs, walks = len(seeds), len(seeds) * walking.per_length * walking.longest
    bounds = most_choices(query, graphs, walking) if walking.mode != UNIFORM else np.zeros(1, int)
    recorded = walking.mode == TRAINABLE
    pool = bounds.sum() if recorded else bounds.max()
    visits = np.empty((walks, walking.longest + 1), np.int32)
    edge_ptr = np.zeros(walks + 1, np.int64)
    edges = np.empty(pairs * walking.node_pairs + 1, np.int32)
    moves = np.empty(recorded * pairs * walking.steps, np.int32)
    block_ptr = np.zeros(recorded * pairs * (walking.steps + 1) + 1, np.int64)
    chances, choices = np.empty(recorded * pool), np.empty(recorded * pool, np.int32)
    blocks = _draw(
        (*query.arrays, ours * np.int32(len(their_triples))),
        (*graphs.arrays, theirs),
        walking,
        (node_bias, link_bias),
        seeds,
        key_count,
        np.empty(pool),
        (visits, edge_ptr, edges, moves, block_ptr, chances, choices),
    )
    edges, edge_keys = _places(edges[: edge_ptr[-1]], key_count)
    used = block_ptr[blocks]
    choices, choice_keys = _places(choices[:used], key_count + node_bias.size)
    return Walks(
        our_triples,
        their_triples,
        visits,
        edge_ptr,
        edges,
        edge_keys,
        moves,
        block_ptr[: blocks + 1],
        chances[:used],
        choices,
        choice_keys,
    )


def _triples(graphs: Linked) -> tuple[np.ndarray, np.ndarray]:
    sources, targets = graphs.ends()
    rows = np.column_stack([graphs.node_type[sources], graphs.link_type, graphs.node_type[targets]])
    first, place = distinct_rows(rows)
    return rows[first], place


def _places(keys: np.ndarray, key_count: int) -> tuple[np.ndarray, np.ndarray]:
    """Each key's place among the distinct keys, and those. Overwrites `keys`."""
    if key_count <= 8 * len(keys):
        return keys, _number_in_place(keys, key_count)
    first, place = distinct_rows(keys.reshape(-1, 1))
    return place, keys[first]


@numba.njit(cache=True, nogil=True)
def _number_in_place(keys: np.ndarray, key_count: int) -> np.ndarray:
    place, distinct = np.zeros(key_count, np.int32), np.empty(key_count + 1, np.int32)
    for k in range(len(keys)):
        place[np.uint32(keys[k])] = 1
    count = 0
    for key in range(key_count):
        distinct[count], used = key, place[key]
        place[key] = count
        count += used
    for k in range(len(keys)):
        keys[k] = place[np.uint32(keys[k])]
    return distinct[:count]


@numba.njit(cache=True, nogil=True, error_model="numpy")
def _draw(
    query: tuple[np.ndarray, ...],
    graphs: tuple[np.ndarray, ...],
    walking: Walking,
    bias: tuple[np.ndarray, np.ndarray],
    seeds: np.ndarray,
    key_count: int,
    running: np.ndarray,
    out: tuple[np.ndarray, ...],
) -> int:
    """Fills `out` and returns the number of blocks. `running` holds the blocks' running sums."""
    _, our_ptr, our_neighbors, our_nodes, our_links, our_keys = query
    node_ptr, link_ptr, neighbors, node_type, link_type, their_keys = graphs
    mode, count, longest, restart = walking
    node_bias, link_bias = bias
    visits, edge_ptr, edges, moves, block_ptr, chances, choices = out
    n, u, largest = len(our_nodes), np.uint64, 0
    for graph in range(len(seeds)):
        largest = max(largest, node_ptr[graph + 1] - node_ptr[graph])

    # An induced edge is keyed from its lower query node, so that it has one key.
    absent = -(1 << 40)  # negative whatever key is added to it
    our_table = np.full((n, n + 1), absent, np.int64)  # column n: a node that was visited before
    for a in range(n):
        for k in range(our_ptr[a], our_ptr[a + 1]):
            if a < our_neighbors[k]:
                our_table[a, our_neighbors[k]] = our_table[our_neighbors[k], a] = our_keys[k]
    their_table = np.full((largest, largest, 2), absent, np.int64)
    our_key, their_key = our_table.ravel(), their_table.ravel()
    block_of, last_walk = np.empty(n * largest, np.int64), np.full(n * largest, -1, np.int32)
    seen_ours, seen_theirs = np.empty(longest + 1, np.uint64), np.empty(longest + 1, np.uint64)
    threshold = np.int64(restart * (1 << 16))
    walk = move_count = blocks = filled = 0
    edge_count = u(0)

    for graph in range(len(seeds)):
        first, state = node_ptr[graph], u(seeds[graph])
        size = node_ptr[graph + 1] - first
        for c in range(size):
            for k in range(link_ptr[first + c], link_ptr[first + c + 1]):
                their_table[c, neighbors[k], 0] = their_table[neighbors[k], c, 1] = their_keys[k]
        if mode != UNIFORM:
            for cell in range(n * size):
                block_of[cell] = -1
            filled = filled if mode == TRAINABLE else 0
        starts = -1

        for length in range(1, longest + 1):
            for _ in range(count):
                a = c = 0
                for step in range(length + 1):
                    state += u(0x9E3779B97F4A7C15)  # SplitMix64
                    bits = (state ^ (state >> u(30))) * u(0xBF58476D1CE4E5B9)
                    bits = (bits ^ (bits >> u(27))) * u(0x94D049BB133111EB)
                    bits ^= bits >> u(31)
                    our_low, their_low = our_ptr[u(a)], link_ptr[u(first + c)]
                    ours = our_ptr[u(a + 1)] - our_low
                    theirs = link_ptr[u(first + c + 1)] - their_low
                    jumps = step == 0 or ours * theirs == 0
                    jumps |= (step > 1) & (np.int64(bits & u(0xFFFF)) < threshold)
                    if jumps:
                        ours, theirs = n, size

                    if mode == UNIFORM:
                        i = np.int64(bits >> u(40)) * ours >> 24
                        j = np.int64(bits >> u(16) & u(0xFFFFFF)) * theirs >> 24
                    else:
                        block = starts if jumps else block_of[u(a * size + c)]
                        if block < 0:
                            block, total = filled, 0.0
                            for i in range(ours):
                                for j in range(theirs):
                                    b, d, weight = i, j, 1.0
                                    if not jumps:
                                        x, y = u(our_low + i), u(their_low + j)
                                        b, d = our_neighbors[x], neighbors[y]
                                        weight = link_bias[u(our_links[x]), u(link_type[y])]
                                    our_type, their_type = our_nodes[u(b)], node_type[u(first + d)]
                                    weight *= node_bias[u(our_type), u(their_type)]
                                    total += weight
                                    running[u(filled)] = total
                                    if mode == TRAINABLE:
                                        chances[filled] = weight
                                        choices[filled] = (
                                            key_count + our_type * node_bias.shape[1] + their_type
                                            if jumps
                                            else our_keys[our_low + i] + their_keys[their_low + j]
                                        )
                                    filled += 1
                            if mode == TRAINABLE:
                                for k in range(block, filled):
                                    chances[k] /= total
                                blocks += 1
                                block_ptr[blocks] = filled
                            if jumps:
                                starts = block
                            else:
                                block_of[a * size + c] = block
                        choice, span = block, ours * theirs
                        drawn = np.int64(bits >> u(16)) * 2.0**-48 * running[u(block + span - 1)]
                        while span > 1:  # a binary search without branches
                            half = span >> 1
                            choice += half * (running[u(choice + half - 1)] <= drawn)
                            span -= half
                        i = np.int64(np.uint32(choice - block) // np.uint32(theirs))
                        j = choice - block - i * theirs
                        if mode == TRAINABLE:
                            moves[move_count] = choice
                            move_count += 1
                    a = int(i if jumps else our_neighbors[u(our_low + i)])
                    c = int(j if jumps else neighbors[u(their_low + j)])
                    visits[u(walk), u(step)] = a * size + c

                    is_new, found = last_walk[u(a * size + c)] != walk, edge_count
                    last_walk[u(a * size + c)] = walk
                    our_row, their_row = u(a * (n + 1)), u(2 * c * largest)
                    for k in range(step):
                        earlier = seen_ours[u(k)]
                        key = (
                            our_key[our_row + earlier]
                            + their_key[their_row + seen_theirs[u(k)] + u(earlier < u(a))]
                        )
                        edges[found] = key
                        found += u(key >= 0)
                    edge_count = found if is_new else edge_count
                    seen_ours[u(step)], seen_theirs[u(step)] = a if is_new else n, 2 * c
                walk += 1
                edge_ptr[u(walk)] = edge_count

        for c in range(size):
            for k in range(link_ptr[first + c], link_ptr[first + c + 1]):
                their_table[c, neighbors[k], 0] = their_table[neighbors[k], c, 1] = absent
    return blocks
