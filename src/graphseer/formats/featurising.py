"""Featurising the rows of a table, as a job for the executor."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from graphseer.chem.columns import Featurisation
from graphseer.errors import InputError
from graphseer.execution.jobs import Job
from graphseer.execution.streams import batched
from graphseer.formats.row_jobs import FAILED
from graphseer.formats.tables import Row, Table, as_text
from graphseer.graphs import Graphs, Strings

Request = tuple[str, str, str]  # a row's SMILES, its problem and, if it is needed, its molfile
FROM_MOLFILE = "from_molfile"  # a text column of the job's result: SMILES that the table lacked

_ROWS_IN_CACHE = 200
# By conformer mode: the rows in a batch, and the seconds after which a molecule counts as hung.
_PACE = {"fast": (100, 60.0), "paper": (4, 600.0)}
_PACE_WITHOUT_EMBEDDING = 1000, 30.0


class Chunk(NamedTuple):
    """One graph for each row, with the text columns `note` and `error`; a bad row has no nodes."""

    rows: list[Row]
    graphs: Graphs

    @classmethod
    def of(cls, table: Table, rows: list[Row], result: Graphs) -> "Chunk":
        """From the job's result for these rows."""
        columns = dict(result.columns)
        rows = with_smiles(table, rows, columns.pop(FROM_MOLFILE))
        return cls(rows, replace(result, columns=columns))


def featurising(featurisation: Featurisation) -> Job:
    """Takes the `requests` of a table's rows, and gives the `Graphs` for `Chunk.of`."""
    pace = _PACE.get(featurisation.conformers, _PACE_WITHOUT_EMBEDDING)
    return Job(partial(_featurise, featurisation), _excuse, *pace)


def requests(table: Table, featurisation: Featurisation, rows: Iterable[Row]) -> list[Request]:
    keep = featurisation.conformers == "file"
    return [
        (smiles := as_text(values[table.structure]), problem, molfile if keep or not smiles else "")
        for _, values, problem, molfile in rows
    ]


def with_smiles(table: Table, rows: list[Row], found: Iterable[str]) -> list[Row]:
    """Fill in the SMILES that the job read from molfiles."""
    if rows and rows[0].molfile:
        for row, smiles in zip(rows, found, strict=True):
            row.values[table.structure] = row.values[table.structure] or smiles
    return rows


def _excuse(request: Request, reason: str) -> Request:
    return request[0], f"{FAILED}: {reason}", ""


def _featurise(featurisation: Featurisation, batch: Sequence[Request]) -> Graphs:
    parts = list(batched(batch, _ROWS_IN_CACHE)) or [[]]
    return Graphs.concat([_featurise_part(featurisation, part) for part in parts])


def _featurise_part(featurisation: Featurisation, part: Sequence[Request]) -> Graphs:
    from graphseer.chem.featurise import featurise
    from graphseer.chem.parsing import molfile_to_smiles

    smiles, problems, converted = [], [], []
    for text, problem, molfile in part:
        found = ""
        if molfile and not (text or problem):
            try:
                found = molfile_to_smiles(molfile)
            except InputError as error:
                problem = str(error)
        smiles.append("" if problem else text or found)
        problems.append(problem)
        converted.append(found)
    graphs = featurise(smiles, featurisation, [molfile for *_, molfile in part])
    errors = Strings.of(p or e for p, e in zip(problems, graphs.columns["error"], strict=True))
    return replace(
        graphs, columns={**graphs.columns, "error": errors, FROM_MOLFILE: Strings.of(converted)}
    )
