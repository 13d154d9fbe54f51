"""Reading molecules with measured values, for `train` and `evaluate`."""

import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from graphseer.cli.tally import Tally
from graphseer.cli.terminal import counting, say
from graphseer.errors import InputError
from graphseer.threads import launched_by_torchrun

if TYPE_CHECKING:
    from graphseer.chem.columns import Featurisation
    from graphseer.formats.tables import Row, Table
    from graphseer.prediction.datasets import Dataset

# By conformer mode. More rows than this take too much memory, or too long to lose to a crash.
ROWS_IN_MEMORY = {"none": 200_000, "fast": 50_000, "paper": 10_000}


def load_dataset(
    path: Path,
    targets: "Sequence[str] | Callable[[Table], Sequence[str]]",
    featurisation: "Featurisation",
    threads: int | None,
    smiles_column: str | None,
    deadline: float | None = None,
    split_column: str | None = None,
    spill: Path | None = None,
    pick: "Callable[[Table], Iterator[Row]] | None" = None,
) -> "Dataset":
    """`targets` names columns, or chooses them once the header is known.

    A long file is featurised into the folder `spill`, if there is one, rather than into memory.
    `pick` gives the rows of a file that are wanted.
    """
    from graphseer import threads as budget
    from graphseer.execution.executor import Executor
    from graphseer.formats.featurised import (
        StoredMolecules,
        featurise_table,
        open_rows,
        write_featurised,
    )
    from graphseer.formats.row_jobs import peek
    from graphseer.prediction.datasets import check_columns, read_dataset, read_stored_dataset

    def names(table: "Table") -> Sequence[str]:
        return targets(table) if callable(targets) else targets

    if path.is_dir():
        stored = StoredMolecules(path, featurisation, smiles_column)
        return read_stored_dataset(stored, names(stored.table), say, split_column)
    with open_rows(path, smiles_column) as table, counting("Reading") as show:
        if pick:
            table.rows = pick(table)

        def on_rows(done: int) -> None:
            show(done)
            if done and deadline and time.monotonic() > deadline:
                raise InputError(
                    f"The time limit ran out after featurising {done:,} rows of {path}. "
                    "Raise it, or run `graphseer featurize` first."
                )

        most = ROWS_IN_MEMORY.get(featurisation.conformers, ROWS_IN_MEMORY["none"])
        if not (spill and len(peek(table, most + 1)) > most):
            source = featurise_table(table, featurisation, budget.workers(threads))
            return read_dataset(source, names(table), say, on_rows, split_column)
        if launched_by_torchrun():
            raise InputError(
                f"{path} is too long to featurise under torchrun. Use `graphseer featurize`."
            )
        check_columns(table, names(table), split_column)
        tally = Tally(table, on_rows)
        remarks = write_featurised(
            spill, table, featurisation, Executor.of(threads), tally.advance, tally.add_graphs
        )
    for remark in table.all_remarks() + remarks:
        say(remark)
    stored = StoredMolecules(spill, featurisation)
    stored.table.name = table.name
    return read_stored_dataset(stored, names(table), say, split_column)
