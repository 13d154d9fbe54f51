"""TU data sets (Morris et al. 2020), as a folder or a zip."""

import re
import zipfile
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import partial
from itertools import chain, islice
from pathlib import Path, PurePosixPath
from typing import IO

import numpy as np

from graphseer import limits
from graphseer.errors import InputError
from graphseer.formats.archives import DAMAGE, open_zip
from graphseer.formats.text import decode, open_text
from graphseer.graphs import Graphs
from graphseer.graphs.build import LABEL, label_text, pack
from graphseer.graphs.ragged import offsets

CLASS = "class"  # the text column that holds graph labels
LINES_AT_ONCE = 50_000
_FILE = re.compile(
    r"(.*)_(a|graph_indicator|(?:node|edge|graph)_(?:labels|attributes))\.(?:txt|csv)(?:\.gz)?",
    re.IGNORECASE,
)
_DECIMAL_COMMA = re.compile(r"(?<=\d),(?=\d)")
_PLAIN = str.maketrans(',;"\ufeff\u2212', "    -")

Opener = Callable[[], AbstractContextManager[IO[str]]]


def read_tu(path: Path) -> Graphs:
    """Undirected graphs. Attributes become float features, and graph labels the column `class`."""
    with ExitStack() as stack:
        files: dict[str, Opener] = {}
        if path.is_dir():
            for file in chain(path.glob("*"), path.glob("*/*")):
                files[str(file)] = partial(open_text, file)
        else:
            archive = stack.enter_context(open_zip(path))
            for member in archive.namelist():
                name = f"{path}/{PurePosixPath(member)}"
                files[name] = partial(_open_member, archive, member, name)
        return _read(_DataSet(path, files))


@contextmanager
def _open_member(archive: zipfile.ZipFile, member: str, name: str) -> Iterator[IO[str]]:
    try:
        with archive.open(member) as raw, decode(raw, name) as text:
            yield text
    except InputError:
        raise
    except DAMAGE as error:
        raise InputError(f"{name} can't be unpacked: {error!s:.100}.") from None


class _DataSet:
    """The files NAME_*.txt of one data set, in any letter case."""

    def __init__(self, path: Path, files: dict[str, Opener]) -> None:
        # macOS adds a hidden `._` twin of each file to the zips that it makes.
        visible = (name for name in sorted(files) if not Path(name).name.startswith("."))
        found = list(filter(None, map(_FILE.fullmatch, visible)))
        sets = [name[1] for name in found if name[2].lower() == "a"]
        if len(sets) != 1:
            raise InputError(
                f"{path} must hold one TU data set (NAME_A.txt, NAME_graph_indicator.txt, ...), "
                f"but holds {len(sets)}."
            )
        self.files, self.prefix, self.names = files, sets[0], dict[str, str]()
        for name in found:
            if name[1].lower() != self.prefix.lower():
                continue
            if (other := self.names.setdefault(name[2].lower(), name[0])) != name[0]:
                raise InputError(f"{other} and {name[0]} are one part of the set. Remove one.")

    def name(self, part: str) -> str:
        return self.names.get(part.lower(), f"{self.prefix}_{part}.txt")

    def lines(self, part: str) -> Iterator[tuple[int, str]]:
        """The lines of numbers, with only spaces between them."""
        may_be_header = True
        with self.files[self.name(part)]() as text:
            for number, line in enumerate(text, 1):
                inner = line.strip().rstrip(";")
                if "." not in inner and (";" in inner or "\t" in inner):  # commas separate nothing
                    line = _DECIMAL_COMMA.sub(".", line)
                line = line.translate(_PLAIN).strip()
                if line and not (may_be_header and _holds_words(line)):
                    may_be_header = False
                    yield number, line

    def locate(self, part: str, row: int) -> str:
        return f"{self.name(part)}, line {next(islice(self.lines(part), row, None))[0]}"

    def table(self, part: str, rows: int | None = None) -> np.ndarray | None:
        """The numbers of one file, or None if it is absent."""
        if part.lower() not in self.names:
            return None
        blocks = self._plain_blocks(part) or list(self._tidied_blocks(part))
        table = np.concatenate(blocks) if blocks else np.zeros((0, 0))
        if rows is not None and len(table) != rows:
            raise InputError(
                f"{self.name(part)} has {len(table):,} lines of numbers; {rows:,} are needed."
            )
        return table

    def _plain_blocks(self, part: str) -> list[np.ndarray]:
        """Quickly, from a file as the format has it. Empty for any other."""
        blocks, width = [], 0
        with self.files[self.name(part)]() as text:
            while block := text.read(10 * LINES_AT_ONCE) + text.readline():
                lines = block.replace(",", " ").strip().split("\n")
                width = width or len(lines[0].split())
                if "\t" in block or not lines[0] or (numbers := _numbers(lines, width)) is None:
                    return []
                blocks.append(numbers)
        return blocks

    def _tidied_blocks(self, part: str) -> Iterator[np.ndarray]:
        lines, width = self.lines(part), 0
        while block := list(islice(lines, LINES_AT_ONCE)):
            width = width or len(block[0][1].split())
            if (numbers := _numbers([line for _, line in block], width)) is None:
                place = next(place for place, line in block if _numbers([line], width) is None)
                raise InputError(
                    f"{self.name(part)}, line {place}: expected {width} finite number(s)."
                )
            yield numbers

    def labels(self, part: str, rows: int) -> dict[str, np.ndarray]:
        table = self.table(part, rows)
        if table is None:
            return {}
        return {LABEL + (str(n + 1) if n else ""): column for n, column in enumerate(table.T)}


def _holds_words(line: str) -> bool:
    """As a title, a header or a comment does, and a mistyped line of numbers does not."""
    return line.startswith("# ") or all(
        word[0].isalpha() and word.lower() not in ("nan", "inf") for word in line.split()
    )


def _numbers(lines: list[str], width: int) -> np.ndarray | None:
    """None unless each line has that many, all within the range of 32-bit floats."""
    try:
        table = np.loadtxt(lines, ndmin=2, comments=None)
    except ValueError:
        return None
    fits = table.shape[1] == width and (np.abs(table) <= np.finfo(np.float32).max).all()
    return table if fits else None


def _read(data: _DataSet) -> Graphs:
    indicator = data.table("graph_indicator")
    if indicator is None or not indicator.size:
        raise InputError(f"{data.name('graph_indicator')} is missing or empty.")
    if indicator.shape[1] != 1:
        raise InputError(f"{data.locate('graph_indicator', 0)}: expected one graph number.")
    _, graph_of, sizes = np.unique(indicator[:, 0], return_inverse=True, return_counts=True)
    nodes, largest = len(graph_of), f"A graph of {data.name('graph_indicator')}"
    limits.require_within(sizes.max(), limits.NODES, largest, "nodes")
    edges = _edges(data, graph_of)
    order = np.argsort(graph_of, kind="stable")  # a graph's nodes need not be consecutive
    node_features = data.table("node_attributes", nodes)
    columns = {}
    for name, part in ((CLASS, "graph_labels"), ("attributes", "graph_attributes")):
        if (table := data.table(part, len(sizes))) is not None:
            columns[name] = [" ".join(map(label_text, row)) for row in table]
    return pack(
        offsets(sizes),
        np.argsort(order)[edges],
        node_labels={c: v[order] for c, v in data.labels("node_labels", nodes).items()},
        edge_labels=data.labels("edge_labels", len(edges)),
        node_features=None if node_features is None else node_features[order],
        edge_features=data.table("edge_attributes", len(edges)),
        columns=columns,
        locate_edge=lambda row: data.locate("A", row),
    )


def _edges(data: _DataSet, graph_of: np.ndarray) -> np.ndarray:
    table = data.table("A")
    if table is None or not table.size:
        return np.zeros((0, 2), np.int64)
    if table.shape[1] != 2:
        raise InputError(f"{data.locate('A', 0)}: expected two node numbers.")
    edges = table.clip(0, len(graph_of) + 1).astype(np.int64) - 1
    if (missing := ((edges < 0) | (edges >= len(graph_of)) | (table % 1 != 0)).any(axis=1)).any():
        raise InputError(
            f"{data.locate('A', missing.argmax())}: the edge leads to a missing node. "
            f"Nodes are numbered 1 to {len(graph_of)}."
        )
    if (crossing := graph_of[edges[:, 0]] != graph_of[edges[:, 1]]).any():
        raise InputError(f"{data.locate('A', crossing.argmax())}: the edge joins two graphs.")
    return edges
