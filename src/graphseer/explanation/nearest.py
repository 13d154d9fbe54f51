"""The measured molecules that are most like a predicted one."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from graphseer.chem.searchable import parse_records
from graphseer.errors import InputError
from graphseer.execution.executor import Executor
from graphseer.execution.jobs import Job
from graphseer.formats.molecules import open_molecules
from graphseer.formats.numbers import read_measurements
from graphseer.formats.records import excuse, from_smiles
from graphseer.formats.row_jobs import map_rows
from graphseer.formats.tables import Row, Table, as_text
from graphseer.prediction.targets import read_labels
from graphseer.render.results import Neighbour
from graphseer.search.library.bits import BitColumns
from graphseer.search.library.catalog import bit_counts
from graphseer.search.similar import Tanimoto

_ID_COLUMNS = ("id", "name", "title")


class Measured:
    """A table of molecules with values, searched by Tanimoto similarity as `similar` is.

    Its values are in the columns named like the model's targets or, if there are none, in the
    columns that `train` would learn. Rows without a value are left out.
    """

    def __init__(
        self,
        path: Path,
        targets: Sequence[str],
        count: int,
        say: Callable[[str], None],
        n_threads: int | None = None,
    ) -> None:
        if count < 1:
            raise InputError(f"nearest must be at least 1, not {count}.")
        with open_molecules(path, convert=False) as table:
            job = Job(partial(_fingerprinted, table.structure), excuse)
            done = list(map_rows(table, job, Executor.of(n_threads)))
        rows = [row for batch, _ in done for row in batch]
        parsed = [each for _, results in done for each in results]
        wanted = {name.casefold() for name in targets}
        self.columns = [name for name in table.columns if name.casefold() in wanted]
        self.columns = self.columns or _numeric_columns(table, rows, targets, say)
        self.count, self.molecules = count, list[Neighbour]()
        positions = {name: table.columns.index(name) for name in self.columns}
        names = [name.casefold() for name in table.columns]
        ids = [names.index(name) for name in _ID_COLUMNS if name in names]
        known = {name: _has_value(table, rows, position) for name, position in positions.items()}
        unreadable, kept = [], []
        for n, (row, (smiles, problem, bits)) in enumerate(zip(rows, parsed, strict=True)):
            if problem:
                unreadable.append(f"line {row.line}: {problem}")
                continue
            cells = [as_text(value).strip() for value in row.values]
            values = {name: cells[p] if known[name][n] else "" for name, p in positions.items()}
            if any(values.values()):
                name = next(filter(None, (cells[i] for i in ids)), f"line {row.line}")
                self.molecules.append(Neighbour(name, smiles, 1.0, values))
                kept.append(bits)
        if not self.molecules:
            raise InputError(
                f"{path} has no readable molecule with a value of {self.columns[0]!r}."
            )
        if unreadable:
            say(f"Left out {len(unreadable):,} of the rows of {path} (first, {unreadable[0]}).")
        words = np.frombuffer(b"".join(kept), np.uint64).reshape(len(kept), -1)
        self._scorer = Tanimoto(BitColumns.of(words), bit_counts(words))

    def nearest(self, smiles: Sequence[str]) -> list[list[Neighbour]]:
        """For each readable SMILES, the most similar first."""
        if not smiles:
            return []
        rows, found = np.arange(len(self.molecules)), []
        queries, k = from_smiles(smiles), min(self.count, len(rows))
        for n in range(len(queries)):
            best, scores = self._scorer.top(queries[n], rows, k)
            pairs = zip(best.tolist(), scores.tolist(), strict=True)
            found.append([self.molecules[row]._replace(similarity=score) for row, score in pairs])
        return found


def _fingerprinted(structure: int, rows: Sequence[Row]) -> list[tuple[str, str, bytes]]:
    """Each row's SMILES, problem and bits."""
    records = ((as_text(row.values[structure]).strip(), row.molfile, row.problem) for row in rows)
    molecules, smiles, _, problems = parse_records(records, fingerprint=True)
    return list(zip(smiles, problems, map(bytes, molecules.morgan), strict=True))


def _numeric_columns(
    table: Table, rows: Sequence[Row], targets: Sequence[str], say: Callable[[str], None]
) -> list[str]:
    missing = f"{table.name} has no column {targets[0]!r}"
    try:
        names = read_labels(table, rows, (), lambda _: None)[0].names
    except InputError:
        raise InputError(
            f"{missing}, nor another of plain numbers. Its columns are: {', '.join(table.columns)}."
        ) from None
    say(f"{missing}, so the nearest molecules are shown with: {', '.join(names)}.")
    return names


def _has_value(table: Table, rows: Sequence[Row], position: int) -> np.ndarray:
    """Values are shown as they were written, so an ambiguous decimal mark does no harm."""
    cells = [None if row.problem else row.values[position] for row in rows]
    column = read_measurements(cells, table.decimal_comma)
    return ~np.isnan(column.values) | np.isin(np.arange(len(rows)), column.ambiguous)
