"""What a match makes of each node and edge, and how that looks. All kinds of graph share it."""

import colorsys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import Enum
from functools import lru_cache
from typing import Any, NamedTuple

from graphseer.chem.search_columns import NEUTRAL
from graphseer.graphs.build import EdgeList
from graphseer.render.markup import INK

RED, PALE_RED, AMBER = "#c5221f", "#fde3e1", "#b06000"
FIRST_HUE, LAST_HUE = 48 / 360, 290 / 360  # red is kept for what is missing

Edge = tuple[int, int]


class State(Enum):
    SAME = "matched"
    OTHER = "different"  # matched, but with another label
    MISSING = "missing"
    EXTRA = "only in the hit"


class Mark(NamedTuple):
    state: State
    hue: float = 0.0

    def colour(self, lightness: float = 0.78) -> str:
        return _colour(self.hue, lightness)

    def ground(self) -> dict[str, Any]:
        """The style of a shape behind a node. Outlines differ too, not colours alone."""
        if self.state is State.MISSING:
            return {"fill": PALE_RED, "stroke": RED, "stroke_width": 1.5, "stroke_dasharray": "4 2"}
        outline = {"stroke": INK, "stroke_width": 1.5, "stroke_dasharray": "1.5 2"}
        return {"fill": self.colour()} | (outline if self.state is State.OTHER else {})

    def line(self) -> dict[str, Any]:
        """The style of an edge."""
        if self.state in (State.MISSING, State.EXTRA):
            colour = RED if self.state is State.MISSING else AMBER
            return {"stroke": colour, "stroke_width": 1.8, "stroke_dasharray": "5 3"}
        dashes = "2 3" if self.state is State.OTHER else None
        return {"stroke": self.colour(0.42), "stroke_width": 2.6, "stroke_dasharray": dashes}


@dataclass(frozen=True)
class Marks:
    """Of one graph. An undirected edge has its lower end first."""

    nodes: dict[int, Mark]
    edges: dict[Edge, Mark]


def compare(
    query: EdgeList, hit: EdgeList, partners: Mapping[int, int], kind: str
) -> tuple[Marks, Marks]:
    """The marks of the query and of the hit. Partners have one colour."""
    ours, theirs = Marks({}, {}), Marks({}, {})
    step = (LAST_HUE - FIRST_HUE) / max(query.num_nodes - 1, 1)
    for u in range(query.num_nodes):
        if (v := partners.get(u)) is None:
            ours.nodes[u] = Mark(State.MISSING)
            continue
        labels = label_of(query.node_labels, u), label_of(hit.node_labels, v)
        same = _same_atom(*labels) if kind == "molecule" and query.node_labels else _same(*labels)
        ours.nodes[u] = theirs.nodes[v] = Mark(_state(same), FIRST_HUE + step * u)
    unclaimed = {edge: n for n, edge in enumerate(edges_of(hit))}
    for n, (u, w) in enumerate(edges_of(query)):
        image = edge_key(partners.get(u, -1), partners.get(w, -1), hit.directed)
        if (found := unclaimed.pop(image, None)) is None:
            ours.edges[u, w] = Mark(State.MISSING)
            continue
        same = _same(label_of(query.edge_labels, n), label_of(hit.edge_labels, found))
        hue = (ours.nodes[u].hue + ours.nodes[w].hue) / 2
        ours.edges[u, w] = theirs.edges[image] = Mark(_state(same), hue)
    if kind != "molecule":  # a substructure may lie in a ring that it doesn't close
        extra = (edge for edge in unclaimed if theirs.nodes.keys() >= set(edge))
        theirs.edges.update(dict.fromkeys(extra, Mark(State.EXTRA)))
    return ours, theirs


def edges_of(graph: EdgeList) -> list[Edge]:
    return [edge_key(u, v, graph.directed) for u, v in graph.edges]


def edge_key(u: int, v: int, directed: bool = False) -> Edge:
    return (u, v) if directed or u <= v else (v, u)


def label_of(columns: Mapping[str, Sequence[Any]] | None, position: int) -> dict[str, Any]:
    return {name: values[position] for name, values in (columns or {}).items()}


@lru_cache(1024)
def _colour(hue: float, lightness: float) -> str:
    channels = colorsys.hls_to_rgb(hue, lightness, 0.75)
    return "#" + "".join(f"{round(255 * channel):02x}" for channel in channels)


def _state(same: bool) -> State:
    return State.SAME if same else State.OTHER


def _same(ours: Mapping[str, Any], theirs: Mapping[str, Any]) -> bool:
    """A label that the query leaves out fits any."""
    return all(theirs.get(name, value) == value for name, value in ours.items())


def _same_atom(ours: Mapping[str, Any], theirs: Mapping[str, Any]) -> bool:
    """As in a substructure search, an uncharged atom of the query fits a charged one."""
    charge = int(ours["charge"])
    return ours["element"] == theirs["element"] and charge in (NEUTRAL, int(theirs["charge"]))
