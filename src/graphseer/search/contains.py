"""The `contains` ranker: graphs that hold the query score 1, and near misses follow.

Exact hits come from a complete search. The rest are ranked by the guided match with fixed edit
costs, and score 1 − cost / (the cost of matching nothing).
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from graphseer.chem.columns import BOND_COLUMNS
from graphseer.errors import InputError
from graphseer.graphs import Graphs, Schema
from graphseer.search.links import Linked, Types, link
from graphseer.search.matching.beam import WIDEST, cheapest_matches
from graphseer.search.matching.exact import exact_matches
from graphseer.search.matching.plan import Costs, Plan
from graphseer.search.ranker import Ranker, Scorer, best_first, require_range

# A changed label costs up to 1.
LOST_NODE = LOST_EDGE = 2.0
# What the least difference costs, so that only exact hits score 1.
LEAST_COST = 1e-3
FIRST_BLOCK = 4_096

NEUTRAL = 5  # the code of charge 0
OTHER_BOND = BOND_COLUMNS["bond_type"] - 1


@dataclass(frozen=True)
class Contains(Ranker):
    """By default, molecules follow RDKit's `HasSubstructMatch`; other graphs must be induced."""

    induced: bool | None = None
    beam_width: int = 24

    def __post_init__(self) -> None:
        if self.induced not in (None, True, False):
            raise InputError(f"The setting induced must be true or false, not {self.induced!r}.")
        require_range(1, WIDEST, beam_width=self.beam_width)

    def bind(self, corpus: Graphs) -> "ContainsScorer":
        return ContainsScorer(corpus, self)


class ContainsScorer(Scorer):
    def __init__(self, corpus: Graphs, settings: Contains) -> None:
        self.graphs, self.width = _compared(corpus), settings.beam_width
        self.corpus = link(self.graphs)
        self.molecules = corpus.schema.kind == "molecule"
        self.induced = not self.molecules if settings.induced is None else settings.induced
        self.frequency = np.bincount(self.corpus.node_type, minlength=len(self.corpus.nodes))

    def scores(self, query: Graphs, rows: np.ndarray) -> np.ndarray:
        return self._match(query, rows)[0]

    def matches(self, query: Graphs, rows: np.ndarray) -> np.ndarray:
        return self._match(query, rows)[1]

    def exact(self, query: Graphs, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Whether each graph holds the query [R] and, where it does, the partners [R, n]."""
        return self._exact(query, link(_compared(query)), rows)

    def top(self, query: Graphs, rows: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
        """Stops as soon as there are k exact hits."""
        linked, found = link(_compared(query)), np.zeros(len(rows), bool)
        start, end = 0, max(FIRST_BLOCK, k)
        while start < len(rows) and found.sum() < k:
            found[start:end] = self._exact(query, linked, rows[start:end])[0]
            start, end = end, 4 * end
        scores = found.astype(float)
        if found.sum() < k:
            scores[~found] = self._near(query.schema, linked, rows[~found])[0]
        best = best_first(scores, k)
        return rows[best], scores[best]

    def _match(self, query: Graphs, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        linked = link(_compared(query))
        found, images = self._exact(query, linked, rows)
        scores = np.ones(len(rows))
        scores[~found], images[~found] = self._near(query.schema, linked, rows[~found])
        return scores, images

    def _exact(
        self, query: Graphs, linked: Linked, rows: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        found, images = np.zeros(len(rows), bool), np.empty((len(rows), linked.sizes[0]), np.int32)
        for place, graphs, part, costs in self._tables(query.schema, linked, rows):
            # The order can't change what a complete search decides, only how soon.
            frequency = self.frequency if graphs is self.corpus else np.bincount(graphs.node_type)
            fitting = ((costs.nodes == 0) @ frequency)[linked.node_type]
            plan = Plan(linked, np.log(np.diff(linked.link_ptr) + 1) - np.log(fitting + 1))
            found[place], images[place] = exact_matches(plan, costs, graphs, part)
        if self.molecules:
            self._ask_rdkit(query, rows, found, images)
        return found, images

    def _ask_rdkit(
        self, query: Graphs, rows: np.ndarray, found: np.ndarray, images: np.ndarray
    ) -> None:
        """Put right the hits that rest on more than elements, charges and the usual bonds."""
        from graphseer.chem.substructure import Pattern

        pattern, doubtful = Pattern(query.columns["smiles"][0]), np.flatnonzero(found)
        if pattern.is_plain:
            unusual = self.corpus.links.codes[:, 1] == OTHER_BOND
            if not unusual.any():
                return
            links = np.flatnonzero(unusual[self.corpus.link_type])
            holders = (
                np.searchsorted(self.corpus.link_ptr[self.corpus.node_ptr], links, "right") - 1
            )
            doubtful = doubtful[np.isin(rows[doubtful], holders)]
        for place in doubtful:
            atoms = pattern.find(self.graphs.columns["smiles"][rows[place]], self.induced)
            found[place] = bool(atoms)
            if atoms:
                images[place] = atoms

    def _near(
        self, schema: Schema, query: Linked, rows: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        scores, images = np.empty(len(rows)), np.empty((len(rows), query.sizes[0]), np.int32)
        plan = Plan(query, np.diff(query.link_ptr) / np.bincount(query.node_type)[query.node_type])
        for place, graphs, part, costs in self._tables(schema, query, rows, lenient=False):
            cost, images[place] = cheapest_matches(plan, costs, graphs, part, self.width)
            nothing = (
                costs.unmatched[query.node_type].sum() + costs.missing[query.link_type].sum() / 2
            )
            scores[place] = 1 - np.clip(cost, LEAST_COST, nothing) / nothing
        return scores, images

    def _tables(
        self, schema: Schema, query: Linked, rows: np.ndarray, lenient: bool = True
    ) -> Iterator[tuple[slice, Linked, np.ndarray, Costs[np.ndarray]]]:
        """`lenient` lets an unusual bond fit any other, for RDKit to decide."""
        start = 0
        for graphs, part in self.corpus.chunks(rows, query):
            costs = self._edit_costs(schema, query, graphs)
            if self.molecules and lenient:
                costs.links[query.links.codes[:, 1] == OTHER_BOND] = 0
                costs.links[:, graphs.links.codes[:, 1] == OTHER_BOND] = 0
            yield slice(start, start := start + len(part)), graphs, part, costs

    def _edit_costs(self, schema: Schema, query: Linked, corpus: Linked) -> Costs[np.ndarray]:
        columns, width = len(schema.node_columns), self.graphs.node_features.shape[1]
        (ours, our_loops), (theirs, their_loops) = (
            _split(graphs.nodes, columns, width) for graphs in (query, corpus)
        )
        differ: Callable = _atom_difference if self.molecules else _difference
        nodes = differ(ours, theirs) + self._slot_costs(our_loops, their_loops)
        our_sides, their_sides = (_sides(g.links, schema.directed) for g in (query, corpus))
        return Costs(
            nodes=nodes,
            links=np.sum(list(map(self._slot_costs, our_sides, their_sides)), axis=0),
            unmatched=LOST_NODE + LOST_EDGE * our_loops.codes[:, 0],
            missing=LOST_EDGE * np.sum([side.codes[:, 0] for side in our_sides], axis=0),
            spare=np.zeros(len(theirs)),
            extra=LOST_EDGE * self.induced * np.sum([s.codes[:, 0] for s in their_sides], axis=0),
        )

    def _slot_costs(self, ours: Types, theirs: Types) -> np.ndarray:
        we_have, they_have = ours.codes[:, :1] > 0, theirs.codes[:, 0] > 0
        changed = _difference(_split(ours, 1, 0)[1], _split(theirs, 1, 0)[1])
        if_we_have = np.where(they_have, changed, LOST_EDGE)
        return np.where(we_have, if_we_have, LOST_EDGE * self.induced * they_have)


def _compared(graphs: Graphs) -> Graphs:
    """Float features count only where there are no labels."""
    return replace(
        graphs,
        node_features=graphs.node_features[:, : 0 if graphs.schema.node_columns else None],
        edge_features=graphs.edge_features[:, : 0 if graphs.schema.edge_columns else None],
    )


def _split(types: Types, columns: int, width: int) -> tuple[Types, Types]:
    return (
        Types(types.codes[:, :columns], types.features[:, :width]),
        Types(types.codes[:, columns:], types.features[:, width:]),
    )


def _sides(links: Types, directed: bool) -> tuple[Types, ...]:
    if not directed:
        return (links,)
    return _split(links, links.codes.shape[1] // 2, links.features.shape[1] // 2)


def _difference(ours: Types, theirs: Types) -> np.ndarray:
    """From 0 to 1 [T, T′]: the share of labels that differ; without labels, by the features."""
    if ours.codes.shape[1]:
        return (ours.codes[:, None] != theirs.codes).mean(axis=2)
    difference = np.zeros((len(ours), len(theirs)))
    others = theirs.features.astype(float)
    for row, features in zip(difference, ours.features.astype(float), strict=True):
        apart = np.square(others - features).sum(axis=1)
        size = np.square(others).sum(axis=1) + np.square(features).sum()
        row[apart > 0] = np.clip(apart[apart > 0] / size[apart > 0], LEAST_COST, 1)
    return difference


def _atom_difference(ours: Types, theirs: Types) -> np.ndarray:
    """RDKit's rule: equal elements and, if the query's atom is charged, equal charges."""
    element, charge = ours.codes[:, :1], ours.codes[:, 1:2]
    wrong_charge = (charge != NEUTRAL) & (charge != theirs.codes[:, 1])
    return np.maximum(element != theirs.codes[:, 0], wrong_charge / 2)
