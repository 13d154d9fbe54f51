"""An input table with new columns, as `predict` writes it."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from graphseer.execution.executor import Executor
from graphseer.formats.row_jobs import FAILED
from graphseer.formats.tables import Row, Table, distinct_names
from graphseer.formats.writers import open_writer

# Takes rows of the input, each one's cells in all columns, and each one's error.
Write = Callable[[Sequence[Row], Sequence[Sequence[Any]], Iterable[str]], None]


class Extended:
    """`wanted` gives the name and type of each new column. One whose name is taken is numbered."""

    def __init__(self, table: Table, wanted: Iterable[tuple[str, str]]) -> None:
        names, self._types = zip(*wanted, strict=True)
        added = distinct_names(names, taken=table.columns)
        self.table, self.columns = table, table.columns + added
        self.names = dict(zip(names, added, strict=True))

    def remarks(self) -> list[str]:
        return [
            f"The input has a column {name!r}, so the new one is called {instead!r}."
            for name, instead in self.names.items()
            if name != instead
        ]

    @contextmanager
    def writing(self, path: Path | None, executor: Executor | None = None) -> Iterator[Write]:
        """As `open_writer` does."""
        own = [self.table.arrow_types.get(name, "string") for name in self.table.columns]
        types = dict(zip(self.columns, [*own, *self._types], strict=True))
        with open_writer(
            path, self.columns, types=types, structure=self.table.structure, executor=executor
        ) as out:
            yield lambda rows, cells, errors: out.write(cells, map(_molfile, rows, errors))


def _molfile(row: Row, error: str) -> str | None:
    """A molecule that RDKit failed on is not given to it again, to be drawn."""
    return row.molfile or (None if error.startswith(FAILED) else "")
