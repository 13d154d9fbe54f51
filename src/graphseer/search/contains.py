"""The `contains` ranker: graphs that hold the query score 1, and near misses follow.

Exact hits come from a complete search. The rest are ranked by the guided match with fixed edit
costs, and score 1 − cost / (the cost of matching nothing).
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np

from graphseer.chem.search_columns import NEUTRAL, OTHER_BOND
from graphseer.errors import InputError
from graphseer.graphs import Graphs, Schema
from graphseer.graphs.labels import Columns
from graphseer.search.kernels.hashing import row_keys
from graphseer.search.links import Linked, Types, link
from graphseer.search.matching.beam import WIDEST, cheapest_matches
from graphseer.search.matching.exact import Fits, Matches, exact_matches
from graphseer.search.matching.plan import Costs, Plan
from graphseer.search.ranker import Ranker, Scorer, require_range
from graphseer.search.substructure import SmartsScorer, molecule_matches

if TYPE_CHECKING:
    from graphseer.search.library.catalog import Catalog

# A changed label costs up to 1.
LOST_NODE = LOST_EDGE = 2.0
# What the least difference costs, so that only exact hits score 1.
LEAST_COST = 1e-3


@dataclass(frozen=True)
class Contains(Ranker):
    """By default, molecules follow RDKit's `HasSubstructMatch`; other graphs must be induced.

    With `stereo`, a molecule must also have the centres and double bonds that the query specifies.
    """

    is_shortlisted = finds_exact = True

    induced: bool | None = None
    beam_width: int = 24
    stereo: bool = False

    def __post_init__(self) -> None:
        for name, value in (("induced", self.induced), ("stereo", self.stereo)):
            if value not in (None, True, False):
                raise InputError(f"The setting {name} must be true or false, not {value!r}.")
        require_range(1, WIDEST, beam_width=self.beam_width)

    def check(self, graphs: Graphs, source: str) -> None:
        if self.stereo and graphs.schema.kind != "molecule":
            raise InputError(f"Only molecules have stereo, and {source} holds none.")

    def bind(self, corpus: Graphs) -> "ContainsScorer":
        return ContainsScorer(corpus, link(_compared(corpus)), self)

    def bind_stored(self, catalog: "Catalog") -> Scorer | None:
        is_stored = "atom_table" in catalog.arrays
        return ContainsScorer(catalog.graphs, catalog.linked, self) if is_stored else None

    def bind_smarts(self, catalog: "Catalog") -> SmartsScorer:
        return SmartsScorer(catalog, bool(self.induced), bool(self.stereo))

    def part_binder(self) -> Callable[[Graphs], Scorer]:
        return self.bind


class ContainsScorer(Scorer):
    def __init__(self, corpus: Graphs, linked: Linked, settings: Contains) -> None:
        self.graphs, self.corpus, self.width = _compared(corpus), linked, settings.beam_width
        self.molecules, self.stereo = corpus.schema.kind == "molecule", bool(settings.stereo)
        self.induced = not self.molecules if settings.induced is None else settings.induced

    def scores(self, query: Graphs, rows: np.ndarray) -> np.ndarray:
        return self._match(query, rows)[0]

    def matches(self, query: Graphs, rows: np.ndarray) -> np.ndarray:
        return self._match(query, rows)[1]

    def exact(self, query: Graphs, rows: np.ndarray) -> Matches:
        """Whether each graph holds the query [R] and, where it does, the partners [R, n]."""
        linked = link(_compared(query))
        if self.molecules:
            return self._exact_molecules(query, linked, rows)
        found, images = np.zeros(len(rows), bool), np.empty((len(rows), linked.sizes[0]), np.int32)
        for place, graphs, part, costs in self._tables(query.schema, linked, rows):
            found[place], images[place] = exact_matches(linked, Fits.free_of(costs), graphs, part)
        return found, images

    def near(self, query: Graphs, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The scores and partners of graphs that don't hold the query."""
        plans, numbers = _plans(query)
        scores, images = np.empty(len(rows)), np.empty((len(rows), len(numbers)), np.int32)
        is_smaller = self.corpus.counts(rows)[0] < len(numbers)
        for plan, group in zip(plans, (~is_smaller, is_smaller), strict=True):
            ours, places = plan.query, np.flatnonzero(group)
            for own, graphs, part, costs in self._tables(query.schema, ours, rows[places]):
                cost, images[places[own, None], numbers] = cheapest_matches(
                    plan, costs, graphs, part, self.width, canonical=True
                )
                nothing = costs.unmatched[ours.node_type].sum()
                nothing += costs.missing[ours.link_type].sum() / 2
                scores[places[own]] = 1 - np.clip(cost, LEAST_COST, nothing) / nothing
        return scores, images

    def _match(self, query: Graphs, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        found, images = self.exact(query, rows)
        scores = np.ones(len(rows))
        if not found.all():
            scores[~found], images[~found] = self.near(query, rows[~found])
        return scores, images

    def _exact_molecules(self, query: Graphs, linked: Linked, rows: np.ndarray) -> Matches:
        """RDKit decides whatever rests on more than elements, charges and the usual bonds."""
        from graphseer.chem import substructure
        from graphseer.chem.searchable import parse_query

        text, smiles = query.columns["smiles"][0], self.graphs.columns["smiles"]
        ours, theirs = (graphs.links.codes[:, 1] for graphs in (linked, self.corpus))
        atoms = _atom_difference(linked.nodes, self.corpus.nodes) == 0
        sure = Fits(atoms, ours[:, None] == theirs, np.full(len(theirs), not self.induced))
        unusual = (ours == OTHER_BOND)[:, None] | (theirs == OTHER_BOND)
        has_stereo = self.stereo and substructure.may_have_stereo(text)
        is_coded = substructure.is_plain(text) and not has_stereo
        return molecule_matches(
            linked,
            sure if is_coded else None,
            sure._replace(links=sure.links | unusual) if unusual.any() or not is_coded else None,
            self.corpus,
            rows,
            lambda row: substructure.find(
                parse_query(text), smiles[row], self.induced, self.stereo
            ),
        )

    def _tables(
        self, schema: Schema, query: Linked, rows: np.ndarray
    ) -> Iterator[tuple[slice, Linked, np.ndarray, Costs[np.ndarray]]]:
        start = 0
        for graphs, part in self.corpus.chunks(rows, query):
            costs = self._edit_costs(schema, query, graphs)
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


@lru_cache(8)
def _plans(query: Graphs) -> tuple[tuple[Plan, Plan], np.ndarray]:
    """For graphs with room for the query, and for smaller ones; and its nodes in the plans' terms.

    They follow from its structure and the text of its labels, not from its order or their codes.
    """
    query, schema, first = _compared(query), query.schema, np.zeros(1, np.int64)
    by_text = replace(
        query,
        node_labels=_ranked(query.node_labels, schema.node_columns),
        edge_labels=_ranked(query.edge_labels, schema.edge_columns),
    )
    twin = link(by_text)  # its types are numbered alike
    keys = (row_keys(types.words) for types in (twin.nodes, twin.links))
    ordered, numbers = link(query).in_order(first, *keys)
    linked = ordered.take(first)
    priority = 1 / np.bincount(linked.node_type)[linked.node_type]
    # Where nodes must be left out, side chains are the cheapest to lose, so they come last.
    return (Plan(linked, priority), Plan(linked, priority * _is_inner(linked))), numbers


def _ranked(codes: np.ndarray, columns: Columns) -> np.ndarray:
    """Each label as its place among those of its column, in alphabetical order."""
    ranks = codes.astype(np.int32)
    for column, words in zip(ranks.T, columns.values(), strict=True):
        if words is not None:
            texts = np.array([words[code] for code in column.tolist()], object)
            column[:] = np.unique(texts, return_inverse=True)[1]
    return ranks


def _is_inner(query: Linked) -> np.ndarray:
    """The nodes of cycles and of the paths between them; without cycles, all but the leaves."""
    (sources, targets), degrees = query.ends(), np.diff(query.link_ptr)
    kept = degrees > 1
    while True:
        inner = kept & (np.bincount(sources[kept[targets]], minlength=len(kept)) > 1)
        if (inner == kept).all():
            return inner if inner.any() else degrees > 1
        kept = inner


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
