"""The table that `predict` writes, with the columns of an explanation, or as a page."""

import math
from collections.abc import Container, Iterable, Iterator, Sequence
from typing import Any

from graphseer.explanation.explainer import Explainer, Explanation
from graphseer.formats.extended import Extended
from graphseer.formats.tables import Row, Table, as_text
from graphseer.formats.writers import NUMBERS
from graphseer.prediction import page
from graphseer.prediction.predictions import column_types
from graphseer.prediction.targets import Target
from graphseer.render.results import Entry, Neighbour, PredictionTable

Explained = tuple[list[Row], Explanation]


class Output(Extended):
    """What is made of the rows of one input table."""

    def __init__(self, explainer: Explainer, table: Table) -> None:
        self.explainer, targets = explainer, explainer.model.targets
        wanted = column_types(targets)
        if explainer.with_atoms:
            wanted += [(f"contrib_{target.name}", NUMBERS) for target in targets]
        if measured := explainer.measured:
            parts = [("id", "string"), ("smiles", "string"), ("similarity", "float64")]
            parts += [(name, "string") for name in measured.columns]
            ranks = range(1, measured.count + 1)
            wanted += [(f"nearest_{rank}_{name}", kind) for rank in ranks for name, kind in parts]
        super().__init__(table, wanted)

    def cells(
        self, rows: Sequence[Row], explanation: Explanation, for_sdf: bool = False
    ) -> list[list[Any]]:
        """An SD record made from a SMILES lacks its written hydrogens, and so must the numbers."""
        lines = []
        parts = explanation.predictions.rows(), explanation.atoms, explanation.nearest
        for row, predicted, atoms, nearest in zip(rows, *parts, strict=True):
            line, targets = [*row.values, *predicted], self.explainer.model.targets
            if atoms:
                parsed = for_sdf and not row.molfile
                values = atoms.heat.contributions if parsed else atoms.as_written()
                line += [
                    (column.round(_decimals(target)) + 0.0).tolist()
                    for column, target in zip(values.T, targets, strict=True)
                ]
            elif self.explainer.with_atoms:
                line += [None] * len(targets)
            line += [cell for neighbour in nearest for cell in _cells(neighbour)]
            lines.append(line + [None] * (len(self.columns) - len(line)))
        return lines

    def page(self, explained: Iterable[Explained], omit: Container[int] = ()) -> PredictionTable:
        """Without the input's columns at the positions in `omit`."""
        others = [
            i for i in range(len(self.table.columns)) if i != self.table.structure and i not in omit
        ]

        def entries() -> Iterator[Entry]:
            for rows, explanation in explained:
                cells = ([as_text(row.values[i]) for i in others] for row in rows)
                for row, entry in zip(rows, explanation.entries(cells), strict=True):
                    yield entry._replace(molfile=row.molfile)

        quantities = page.quantities(self.explainer.model.targets)
        return PredictionTable(
            [
                quantity._replace(column=self.names[f"pred_{quantity.name}"])
                for quantity in quantities
            ],
            [self.table.columns[i] for i in others],
            entries(),
            self.explainer.with_atoms,
            self.explainer.measured is not None,
        )


def _decimals(target: Target) -> int:
    return 4 if target.yes_no else 4 - math.floor(math.log10(target.scale))


def _cells(neighbour: Neighbour) -> list[Any]:
    name, smiles, similarity, values = neighbour
    return [name, smiles, round(similarity, 4), *values.values()]
