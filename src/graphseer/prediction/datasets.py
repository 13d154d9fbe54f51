"""Molecules with measured values, and reading them."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from graphseer.chem.environments import molecule_keys
from graphseer.errors import InputError
from graphseer.formats.featurised import Source, StoredMolecules
from graphseer.formats.long_columns import read_long_column
from graphseer.formats.mapped import MappedGraphs, MappedText
from graphseer.formats.numbers import Measurements
from graphseer.formats.tables import Row, Table, as_text
from graphseer.graphs import Graphs, Strings
from graphseer.prediction.batches import some_rows
from graphseer.prediction.targets import Labels, choose_labels, read_labels

LINES_SHOWN = 10  # with their reason
LINES_NAMED = 50  # after those
PIECE_ROWS = 5_000


@dataclass(frozen=True)
class Cells:
    """An input table as text: one `Strings` for each column, and each row's line."""

    table: Table
    columns: Sequence[Strings | MappedText]
    lines: np.ndarray


@dataclass(frozen=True)
class Dataset:
    """Some rows of `store`, each with a molecule and at least one value. Subsets copy no graphs.

    `store` and `cells` have every row of the input; `labels` has only those in `rows`.
    """

    store: Graphs | MappedGraphs
    rows: np.ndarray
    labels: Labels
    cells: Cells | None = None

    @classmethod
    def of(cls, graphs: Graphs, labels: Labels) -> "Dataset":
        return cls(replace(graphs, columns={}), np.arange(len(graphs)), labels)

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, positions: np.ndarray) -> "Dataset":
        subset = replace(self, rows=self.rows[positions], labels=self.labels[positions])
        if "keys" in vars(self):  # which took a pass over all molecules
            vars(subset)["keys"] = self.keys[positions]
        return subset

    def graphs(self, positions: np.ndarray | slice = slice(None)) -> Graphs:
        return self.store[self.rows[positions]]

    def pieces(self) -> Iterator[Graphs]:
        return (self.graphs(slice(i, i + PIECE_ROWS)) for i in range(0, len(self), PIECE_ROWS))

    def map(self, function: Callable[[Graphs], np.ndarray]) -> np.ndarray:
        """What `function` gives for each molecule, computed piece by piece."""
        return np.concatenate(list(map(function, self.pieces())))

    def sample(self, most: int) -> "Dataset":
        return self[some_rows(len(self), most)]

    @property
    def sizes(self) -> np.ndarray:
        return self.store.sizes[self.rows]

    @cached_property
    def keys(self) -> np.ndarray:
        """Equal for copies of a molecule, and for its stereoisomers."""
        return self.map(molecule_keys)

    def digest(self) -> str:
        """Changes with any feature or value."""
        found = hashlib.sha256(self.labels.values.tobytes() + self.labels.bounds.tobytes())
        for graphs in self.pieces():
            for name in ("node_ptr", "neighbors", "node_labels", "edge_labels", "coords"):
                found.update(getattr(graphs, name).tobytes())
        return found.hexdigest()


def read_dataset(
    source: Source,
    targets: Sequence[str],
    say: Callable[[str], None],
    on_rows: Callable[[int], None],
    split_column: str | None = None,
) -> Dataset:
    """Read a whole source, and say which rows and cells were left out."""
    table = source.table
    reserved = check_columns(table, targets, split_column)  # before the featurising, not after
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
    labels = _reported(table, *read_labels(table, rows, targets, say, reserved), say)
    lines = np.array([row.line for row in rows])
    texts = [Strings.of(as_text(row.values[i]) for row in rows) for i in range(len(table.columns))]
    data = usable_rows(Graphs.concat(parts), labels, lines, table.name, say)
    return replace(data, cells=Cells(table, texts, lines))


def read_stored_dataset(
    stored: StoredMolecules,
    targets: Sequence[str],
    say: Callable[[str], None],
    split_column: str | None = None,
) -> Dataset:
    """The same for a featurised folder, whose molecules and text stay on the disk."""
    table, store = stored.table, MappedGraphs(stored.path, stored.featurisation)
    reserved = check_columns(table, targets, split_column)
    texts = [MappedText(stored, f"cell{i}") for i in range(len(table.columns))]
    lines = np.fromiter(map(int, MappedText(stored, "line")), np.int32, len(store))

    def column(position: int) -> Measurements:
        return read_long_column(texts[position], table.decimal_comma)

    def row_at(row: int) -> Row:
        return Row(int(lines[row]), [text[row] for text in texts])

    labels = _reported(table, *choose_labels(table, column, row_at, targets, say, reserved), say)
    data = Dataset(store, np.arange(len(store), dtype=np.int32), labels, Cells(table, texts, lines))
    return _usable(data, MappedText(stored, "error"), lines, table.name, say)


def check_columns(table: Table, targets: Sequence[str], split_column: str | None) -> list[int]:
    """Refuse names that the table lacks. Gives the positions that can't be targets."""
    for name in targets:
        table.position(name, "--target")
    return [table.position(split_column, "--split")] if split_column else []


def usable_rows(
    graphs: Graphs, labels: Labels, lines: np.ndarray, name: str, say: Callable[[str], None]
) -> Dataset:
    """Leave out the rows without a molecule or without any value, and say which they were."""
    return _usable(Dataset.of(graphs, labels), graphs.columns.get("error"), lines, name, say)


def _usable(
    data: Dataset,
    errors: Strings | MappedText | None,
    lines: np.ndarray,
    name: str,
    say: Callable[[str], None],
) -> Dataset:
    usable = (data.store.sizes > 0) & ~np.isnan(data.labels.values).all(axis=1)
    skipped = np.flatnonzero(~usable)
    first = [
        (int(lines[row]), (errors and errors[row]) or "no value for any target")
        for row in skipped[: LINES_SHOWN + LINES_NAMED].tolist()
    ]
    if not usable.any():
        raise InputError(f"{name} has no usable row. Line {first[0][0]}: {first[0][1]}.")
    if first:
        say(
            _listing(
                f"Skipped {len(skipped):,} of {len(data):,} rows of {name}", first, len(skipped)
            )
        )
    return data[usable]


def _reported(
    table: Table, labels: Labels, unreadable: list[tuple[int, str]], say: Callable[[str], None]
) -> Labels:
    if count := len(unreadable):
        heading = f"Left out {count:,} unreadable value(s) of {table.name}"
        say(_listing(heading, sorted(unreadable), count))
    return labels


def _listing(heading: str, first: Sequence[tuple[int, str]], count: int) -> str:
    lines = [f"  line {line}: {reason}" for line, reason in first[:LINES_SHOWN]]
    if named := [str(line) for line, _ in first[LINES_SHOWN : LINES_SHOWN + LINES_NAMED]]:
        rest = count - LINES_SHOWN - len(named)
        lines.append(f"  also lines {', '.join(named)}" + f" and {rest:,} more" * (rest > 0))
    return "\n".join([f"{heading}:", *lines])
