"""Finding a table's header and key column in a sample of its rows.

Sniffers are fooled by SMILES. So the layout is taken from the row that names the key column or,
in a table that names none, from where that column's values are found.
"""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

Cells = list[list[str]]


@dataclass(frozen=True)
class Key:
    """The column by which a table's layout is recognised."""

    label: str
    name_rank: Callable[[str], int]  # how a header cell names it: 0 not, 1 vaguely, more surely
    is_value: Callable[[str], bool]
    advice: str

    def is_in(self, row: list[str], column: int) -> bool:
        return column < len(row) and self.is_value(row[column])


class Layout(NamedTuple):
    evidence: tuple[int, ...]  # of several ways to split a file, the right one gives the most
    header: int | None  # its position in the sample
    key: int
    is_table: bool = False  # the key was found among several columns
    rivals: tuple[int, ...] = ()  # columns that could as well be the key

    @property
    def found(self) -> bool:
        return bool(self.evidence[0])


def find_layout(cells: Cells, key: Key | None) -> Layout:
    """Without a key, the header is the first row that is as wide as the table."""
    if key:
        return _by_name(cells, key) or _by_values(cells, key)
    width, rows = Counter(map(len, cells)).most_common(1)[0] if cells else (0, 0)
    top = next((i for i, row in enumerate(cells) if len(row) >= width), 0)
    return Layout((rows > 0, rows * (width > 1)), top, 0)


def _by_name(cells: Cells, key: Key) -> Layout | None:
    named = [
        (rank, top, column)
        for top, row in enumerate(cells)
        for column, cell in enumerate(row)
        if (rank := key.name_rank(cell))
    ]
    sure = [(rank, top, column) for rank, top, column in named if rank > 1]
    # A sure name in the first row alone needs no proof, which spares loading RDKit. Any other
    # must have values below it and none above: titles, comments and cells may hold the word too.
    values = {}
    if not sure or any(top for _, top, _ in named):
        for rank, top, column in named:
            holds = [key.is_in(row, column) for row in cells]
            if any(holds) and not any(holds[:top]):
                values[rank, top, column] = sum(holds)
    if not values and not sure:
        return None
    candidates = list(values) or [name for name in sure if name[1] == sure[0][1]]
    rank, top, column = max(candidates, key=lambda name: (name[0], name[1], -name[2]))
    below = cells[top + 1 :]
    rivals = tuple(
        other
        for _, row, other in candidates
        if (rank, row) == (1, top)
        and any(r[other : other + 1] != r[column : column + 1] for r in below)
    )
    fitting = sum(len(row) == len(cells[top]) for row in below)
    evidence = (2, fitting > 0, rank, values.get((rank, top, column), len(below)), fitting)
    return Layout(evidence, top, column, fitting > 0 and len(cells[top]) > 1, rivals)


def _by_values(cells: Cells, key: Key) -> Layout:
    hits = Counter(c for row in cells for c in range(len(row)) if key.is_in(row, c))
    if not hits:
        return Layout((0,), None, 0)
    # Element symbols and yes/no letters are SMILES too, so variety counts before frequency.
    variety = {c: len({row[c] for row in cells if key.is_in(row, c)}) for c in hits}
    column = max(hits, key=lambda c: (variety[c], hits[c], -c))
    first = next(i for i, row in enumerate(cells) if key.is_in(row, column))
    wide = (top for top in range(first) if len(cells[top]) >= len(cells[first]))
    header = next((top for top in wide if _reads_as_names(cells[top], column)), None)
    return Layout((1, hits[column]), header, column, len(cells[first]) > 1)


def _reads_as_names(row: list[str], column: int) -> bool:
    """Rather than as data with a mistyped molecule, such as C1CC or CHCl3."""
    return bool(
        re.fullmatch(r"[^\W\d][\w .\-]*", row[column])
        and not re.fullmatch(r".*[A-Za-z]\d.*[A-Za-z].*|((Cl|Br|[BCFHINOPS])\d*)+", row[column])
        and not any(re.fullmatch(r"[-+]?[\d.,]+", cell) for cell in row)
    )
