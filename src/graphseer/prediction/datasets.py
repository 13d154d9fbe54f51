"""Molecules with measured values: reading them, and holding some out."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from graphseer.errors import InputError
from graphseer.formats.featurised import Source
from graphseer.formats.tables import Row
from graphseer.graphs import Graphs
from graphseer.prediction.targets import Labels, read_labels

VALID_SHARE = 0.1
MAX_VALID_ROWS = 20_000
LINES_SHOWN = 10


@dataclass(frozen=True)
class Dataset:
    """Every graph has nodes, and every row at least one value."""

    graphs: Graphs
    labels: Labels

    def __len__(self) -> int:
        return len(self.graphs)

    def __getitem__(self, rows: np.ndarray) -> "Dataset":
        return Dataset(self.graphs[rows], self.labels[rows])

    def split(self, seed: int) -> tuple["Dataset", "Dataset"]:
        """Training and validation rows, at random. Copies of a molecule stay together."""
        groups = molecule_groups(self.graphs)
        n_groups = groups.max() + 1
        if n_groups < 2:
            raise InputError("Training needs at least two different molecules with values.")
        # Small tables give a larger share, because a 90% interval needs nine molecules.
        wanted = max(round(VALID_SHARE * n_groups), min(10, n_groups // 4), 1)
        order = np.random.default_rng(seed).permutation(n_groups)
        held_out = order[groups] < min(wanted, MAX_VALID_ROWS)
        for known in ~np.isnan(self.labels.values).T:
            if not (known & ~held_out).any():  # a rare target is better learned than validated
                held_out &= ~np.isin(groups, groups[known])
        if not held_out.any():
            raise InputError("There are too few values to hold any out for validation.")
        return self[~held_out], self[held_out]


def molecule_groups(graphs: Graphs) -> np.ndarray:
    """A number for each graph in canonical order; equal graphs get the same."""
    numbers: dict[tuple[bytes, ...], int] = {}
    groups = np.empty(len(graphs), np.int64)
    for row, (first, last) in enumerate(pairwise(graphs.node_ptr.tolist())):
        arcs = slice(graphs.edge_ptr[first], graphs.edge_ptr[last])
        parts = graphs.node_labels[first:last], graphs.neighbors[arcs], graphs.edge_labels[arcs]
        groups[row] = numbers.setdefault(tuple(part.tobytes() for part in parts), len(numbers))
    return groups


def read_dataset(
    source: Source,
    targets: Sequence[str],
    say: Callable[[str], None],
    on_rows: Callable[[int], None],
) -> Dataset:
    """Read a whole source, and say which rows and cells were left out."""
    table = source.table
    for name in targets:
        table.position(name, "--target")  # fail before the featurising, not after it
    rows: list[Row] = []
    parts = []
    for chunk in source.chunks:
        on_rows(len(rows))
        rows += chunk.rows
        parts.append(chunk.graphs)
    if not rows:
        raise InputError(f"{table.name} has no rows.")
    for remark in table.all_remarks():
        say(remark)
    labels, unreadable = read_labels(table, rows, targets, say)
    if unreadable:
        say(
            _listing(
                f"Left out {len(unreadable):,} unreadable value(s) of {table.name}", unreadable
            )
        )
    return usable_rows(Graphs.concat(parts), labels, [row.line for row in rows], table.name, say)


def usable_rows(
    graphs: Graphs, labels: Labels, lines: Sequence[int], name: str, say: Callable[[str], None]
) -> Dataset:
    """Leave out the rows without a molecule or without any value, and say which they were."""
    usable = (graphs.sizes > 0) & ~np.isnan(labels.values).all(axis=1)
    errors = graphs.columns.get("error")
    skipped = [
        (lines[row], (errors and errors[row]) or "no value for any target")
        for row in np.flatnonzero(~usable).tolist()
    ]
    if not usable.any():
        raise InputError(f"{name} has no usable row. Line {skipped[0][0]}: {skipped[0][1]}.")
    if skipped:
        say(_listing(f"Skipped {len(skipped):,} of {len(graphs):,} rows of {name}", skipped))
    return Dataset(replace(graphs, columns={}), labels)[usable]


def _listing(heading: str, problems: Sequence[tuple[int, str]]) -> str:
    problems = sorted(problems)
    lines = [f"  line {line}: {reason}" for line, reason in problems[:LINES_SHOWN]]
    if rest := [str(line) for line, _ in problems[LINES_SHOWN:]]:
        more = f" and {len(rest) - 50:,} more" if len(rest) > 50 else ""
        lines.append(f"  also lines {', '.join(rest[:50])}{more}")
    return "\n".join([f"{heading}:", *lines])
