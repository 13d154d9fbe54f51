"""TU data sets (Morris et al. 2020), as a folder or a zip."""

import io
import zipfile
import zlib
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path, PurePosixPath

import numpy as np

from graphseer.errors import InputError
from graphseer.formats.text import decode
from graphseer.graphs import Graphs
from graphseer.graphs.build import LABEL, label_text, pack
from graphseer.graphs.ragged import offsets

CLASS = "class"  # the text column that holds graph labels
EDGES = "A.txt"


def read_tu(path: Path) -> Graphs:
    """Undirected graphs. Attributes become float features, and graph labels the column `class`."""
    with ExitStack() as stack:
        if path.is_dir():
            found = [*path.glob("*.txt"), *path.glob("*/*.txt")]
            files = {str(file): file.read_bytes for file in found}
        else:
            files = _members(path, stack)
        return _read(_DataSet(path, files))


def _members(path: Path, stack: ExitStack) -> dict[str, Callable[[], bytes]]:
    def reader(name: str) -> Callable[[], bytes]:
        def read() -> bytes:
            try:
                return archive.read(name)
            except (zipfile.BadZipFile, RuntimeError, zlib.error) as error:
                raise InputError(f"{path} can't be unpacked: {error}.") from None

        return read

    try:
        archive = stack.enter_context(zipfile.ZipFile(path))
    except zipfile.BadZipFile:
        raise InputError(f"{path} is not a whole zip archive.") from None
    return {f"{path}/{PurePosixPath(name)}": reader(name) for name in archive.namelist()}


class _DataSet:
    """The files NAME_*.txt of one data set."""

    def __init__(self, path: Path, files: dict[str, Callable[[], bytes]]) -> None:
        # macOS adds a hidden `._` twin of each file to the zips that it makes.
        sets = [f for f in files if f.endswith(f"_{EDGES}") and not Path(f).name.startswith(".")]
        if len(sets) != 1:
            raise InputError(
                f"{path} must hold one TU data set (NAME_A.txt, NAME_graph_indicator.txt, ...), "
                f"but holds {len(sets)}."
            )
        self.files, self.prefix = files, sets[0].removesuffix(EDGES)

    def name(self, part: str) -> str:
        return f"{self.prefix}{part}.txt"

    def lines(self, part: str) -> list[str]:
        with decode(io.BytesIO(self.files[self.name(part)]()), self.name(part)) as text:
            return text.read().splitlines()

    def locate(self, part: str, row: int) -> str:
        filled = [number for number, line in enumerate(self.lines(part), 1) if line.strip()]
        return f"{self.name(part)}, line {filled[row]}"

    def table(self, part: str, rows: int | None = None) -> np.ndarray | None:
        """The numbers of one file, or None if it is absent."""
        if self.name(part) not in self.files:
            return None
        lines = [line.replace(",", " ") for line in self.lines(part) if line.strip()]
        try:
            table = np.loadtxt(lines, ndmin=2, comments=None) if lines else np.zeros((0, 0))
            usable = bool(np.isfinite(table).all())
        except ValueError:
            usable = False
        if not usable:
            width = len(lines[0].split())
            row = next(r for r, line in enumerate(lines) if not _holds_numbers(line, width))
            raise InputError(f"{self.locate(part, row)}: expected {width} finite number(s).")
        if rows is not None and len(table) != rows:
            raise InputError(f"{self.name(part)} has {len(table):,} lines; {rows:,} are needed.")
        return table

    def labels(self, part: str, rows: int) -> dict[str, np.ndarray]:
        table = self.table(part, rows)
        if table is None:
            return {}
        return {LABEL + (str(n + 1) if n else ""): column for n, column in enumerate(table.T)}


def _holds_numbers(line: str, width: int) -> bool:
    try:
        numbers = np.loadtxt([line], ndmin=1, comments=None)
    except ValueError:
        return False
    return len(numbers) == width and bool(np.isfinite(numbers).all())


def _read(data: _DataSet) -> Graphs:
    indicator = data.table("graph_indicator")
    if indicator is None or not indicator.size:
        raise InputError(f"{data.name('graph_indicator')} is missing or empty.")
    _, graph_of, sizes = np.unique(indicator[:, 0], return_inverse=True, return_counts=True)
    nodes = len(graph_of)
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
    edges = table.astype(np.int64) - 1
    if (missing := ((edges < 0) | (edges >= len(graph_of)) | (table % 1 != 0)).any(axis=1)).any():
        raise InputError(
            f"{data.locate('A', missing.argmax())}: the edge leads to a missing node. "
            f"Nodes are numbered 1 to {len(graph_of)}."
        )
    if (crossing := graph_of[edges[:, 0]] != graph_of[edges[:, 1]]).any():
        raise InputError(f"{data.locate('A', crossing.argmax())}: the edge joins two graphs.")
    return edges
