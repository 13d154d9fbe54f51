"""RDKit's work on the rows of a table: in guarded workers or, for a few ordinary rows, here."""

from collections.abc import Callable, Iterator, Sequence
from itertools import chain, islice
from typing import Any

from graphseer.execution.executor import Executor
from graphseer.execution.jobs import Job
from graphseer.execution.streams import batched, paired
from graphseer.formats.tables import Row, Table, as_text

FAILED = "RDKit failed on this molecule"
BATCHES_WORTH_WORKERS = 4  # starting one takes most of a second
ORDINARY_LENGTH = 120


def are_few(rows: Sequence[Row], table: Table, job: Job) -> bool:
    """Whether these rows are better computed in this process than by a guarded worker."""
    return len(rows) < BATCHES_WORTH_WORKERS * job.rows and all(
        len(as_text(row.values[table.structure])) <= ORDINARY_LENGTH
        and row.molfile.count("\n") <= 2 * ORDINARY_LENGTH
        for row in rows
    )


def peek(table: Table, count: int) -> list[Row]:
    """The first rows, which stay in the table."""
    first = list(islice(table.rows, count))
    table.rows = chain(iter(first), table.rows)
    return first


def map_rows(
    table: Table, job: Job, executor: Executor, ask: Callable[[list[Row]], list[Any]] = list
) -> Iterator[tuple[list[Row], Any]]:
    """Each batch of rows with its result. `ask` makes the job's requests of them."""
    first = peek(table, BATCHES_WORTH_WORKERS * job.rows + 1)
    batches = batched(table.rows, job.rows)
    if not executor.seconds and are_few(first, table, job):
        return ((rows, job.compute(ask(rows))) for rows in batches)
    return paired(batches, lambda some: executor.map(job, map(ask, some)))
