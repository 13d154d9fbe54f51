"""Predictions as arrays, and as the columns of a table."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from graphseer.prediction.targets import Target


def column_names(targets: Sequence[Target]) -> list[str]:
    return [name for name, _ in column_types(targets)]


def column_types(targets: Sequence[Target]) -> list[tuple[str, str]]:
    """The name and the Arrow type of each of `Predictions.columns`."""
    numbers = [(name, "float64") for name, _, _ in _numeric_columns(targets)]
    return [*numbers, ("note", "string"), ("error", "string")]


def _numeric_columns(targets: Sequence[Target]) -> list[tuple[str, str, int]]:
    """Each column's name, the array that holds it, and its position there."""
    suffixes = {"values": "", "low": "_low", "high": "_high"}
    return [
        (f"pred_{target.name}{suffixes[array]}", array, position)
        for position, target in enumerate(targets)
        for array in (["values"] if target.yes_no else suffixes)
    ]


@dataclass(frozen=True, eq=False, repr=False)
class Predictions:
    """Arrays are [rows, targets], with NaN in a row that has an error.

    A yes/no target has probabilities; any other has a 90% interval from `low` to `high`.
    As a sequence or an array, this is `values`, without the second axis if there is one target.
    """

    targets: list[Target]
    values: np.ndarray
    low: np.ndarray
    high: np.ndarray
    notes: list[str]
    errors: list[str]
    smiles: Sequence[str] = ()  # as given to `graphseer.predict`

    @classmethod
    def concat(cls, parts: Sequence["Predictions"]) -> "Predictions":
        values, low, high = np.concatenate([(p.values, p.low, p.high) for p in parts], axis=1)
        notes = [note for part in parts for note in part.notes]
        errors = [error for part in parts for error in part.errors]
        return cls(parts[0].targets, values, low, high, notes, errors)

    def columns(self) -> dict[str, Any]:
        """What `graphseer predict` adds to a table; `pandas.DataFrame` takes it as it is."""
        numbers = {n: getattr(self, a)[:, p] for n, a, p in _numeric_columns(self.targets)}
        return {**numbers, "note": self.notes, "error": self.errors}

    def rows(self, which: slice = slice(None)) -> list[tuple[Any, ...]]:
        """The same by row, with None for NaN, and without digits that carry no information."""
        columns = []
        for _, array, position in _numeric_columns(self.targets):
            target, values = self.targets[position], getattr(self, array)[which, position]
            digits = 8 if target.yes_no else 6 - int(np.floor(np.log10(target.scale)))
            columns.append([None if v != v else v for v in values.round(digits).tolist()])
        return list(zip(*columns, self.notes[which], self.errors[which], strict=True))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        values = self.values[:, 0] if len(self.targets) == 1 else self.values
        return np.array(values, dtype, copy=copy)

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, key: Any) -> Any:
        """A column by its name, or values by position."""
        return self.columns()[key] if isinstance(key, str) else np.asarray(self)[key]

    def _repr_html_(self) -> str:
        from graphseer.prediction.page import notebook_table

        return notebook_table(self)

    def __repr__(self) -> str:
        names = ", ".join(target.name for target in self.targets)
        return f"Predictions({names}: {np.array2string(np.asarray(self), precision=3)})"
