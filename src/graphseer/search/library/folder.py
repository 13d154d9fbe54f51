"""An index folder: opening it, and changing it all at once.

    graphseer.json    the format version, the schema, and the entries of the arrays
    arrays/           files that only grow
    write.lock        held by the one writer

Renaming a new manifest into place is the only step that changes what readers see.
"""

import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from graphseer.chem.search_columns import MORGAN
from graphseer.errors import InputError
from graphseer.formats.atomic import staged
from graphseer.formats.folders import MANIFEST, FolderFormat, load_graphs
from graphseer.graphs import Graphs, Schema, Strings
from graphseer.graphs.collection import ARRAYS
from graphseer.graphs.labels import align
from graphseer.search.library.catalog import Catalog, Source
from graphseer.search.library.files import ArrayFiles, map_array, tidy

INDEX_FOLDER = FolderFormat("index", 3)
ARRAY_FOLDER, LOCK = "arrays", "write.lock"

Manifest = dict[str, Any]


def stamp(path: Path) -> tuple[int, ...] | None:
    """Changes with every update."""
    try:
        status = (path / MANIFEST).stat()
    except OSError:
        return None
    return status.st_ino, status.st_mtime_ns, status.st_size


def open_catalog(path: Path) -> Catalog:
    """The index as it is now. Later updates leave it untouched."""
    while True:
        before = stamp(path)
        try:
            with INDEX_FOLDER.reading(path) as manifest:
                if manifest["format_version"] == 1:
                    return _from_segments(path, manifest)
                return map_catalog(path / ARRAY_FOLDER, manifest)
        except InputError:
            if stamp(path) == before:  # else an update has just freed the old files
                raise


def map_catalog(folder: Path, manifest: Mapping[str, Any]) -> Catalog:
    arrays = {name: map_array(folder, entry) for name, entry in manifest["arrays"].items()}

    def text(number: int) -> Strings:
        return Strings(arrays[f"text{number}_ptr"], arrays[f"text{number}_data"])

    graphs = Graphs(
        Schema(**manifest["schema"]),
        ids=text(0),
        columns={name: text(number) for number, name in enumerate(manifest["columns"], 1)},
        **{name: arrays[name] for name in ARRAYS},
    )
    _check_lengths(graphs, len(arrays["profile"]))
    shared = [manifest["decimal_comma"]] if "decimal_comma" in manifest else []  # in format 2
    sources = [Source._make([*entry, *shared]) for entry in manifest["sources"]]
    return Catalog(graphs, sources, arrays, manifest["kernels"], manifest["positions"])


def check_destination(path: Path) -> None:
    """Replacing an index deletes nothing but its own files, so others may lie in its folder."""
    if not (path / MANIFEST).is_file():
        INDEX_FOLDER.check_destination(path)
    else:
        _manifest(path)


class Transaction:
    """The one writer of an index folder. `manifest` is the last that was committed."""

    def __init__(self, folder: Path, manifest: Manifest) -> None:
        self.folder, self.manifest = folder, manifest
        self._revision: int = manifest.get("revision", 0)

    def files(self, keep: bool) -> ArrayFiles:
        """To add to the committed arrays, or to start without any."""
        self._revision += 1
        entries = self.manifest["arrays"] if keep else {}
        return ArrayFiles(self.folder / ARRAY_FOLDER, entries, self._revision)

    def commit(self, files: ArrayFiles, contents: Manifest) -> None:
        files.flush()
        segments = [Path(segment["name"]).name for segment in self.manifest.get("segments", [])]
        own = {"files": [ARRAY_FOLDER, LOCK], "revision": self._revision, "arrays": files.entries}
        INDEX_FOLDER.describe(files.folder, contents | own)
        with (files.folder / MANIFEST).open("r+b") as stream:
            os.fsync(stream.fileno())
        _flush_folder(files.folder)
        (files.folder / MANIFEST).replace(self.folder / MANIFEST)
        _flush_folder(self.folder)
        self.manifest = _manifest(self.folder)
        for name in segments:
            if name.startswith("segment-"):
                shutil.rmtree(self.folder / name, ignore_errors=True)


@contextmanager
def transaction(path: Path) -> Iterator[Transaction]:
    """A new folder appears only when the block ends, which must have committed."""
    from filelock import FileLock, Timeout

    check_destination(path)
    with ExitStack() as stack:
        is_new = not (path / MANIFEST).is_file()
        folder = stack.enter_context(staged(path)) if is_new else path
        (folder / ARRAY_FOLDER).mkdir(parents=True, exist_ok=True)
        if is_new:
            yield Transaction(folder, {})
            check_destination(path)
            return
        try:
            stack.enter_context(FileLock(path / LOCK, blocking=False))
        except Timeout:
            raise InputError(f"Another graphseer process is writing {path}.") from None

        def free_unused() -> None:
            tidy(path / ARRAY_FOLDER, _manifest(path).get("arrays", {}))

        free_unused()
        stack.callback(free_unused)
        yield Transaction(path, _manifest(path))


def _manifest(path: Path) -> Manifest:
    with INDEX_FOLDER.reading(path) as manifest:
        return manifest


def _flush_folder(folder: Path) -> None:
    """So that its names outlast a power cut. Windows neither can nor needs to."""
    if os.name == "posix":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def _check_lengths(graphs: Graphs, count: int) -> None:
    """Kernels trust these, so arrays from two different indexes must not get through."""
    nodes, arcs = graphs.node_ptr[-1], graphs.edge_ptr[-1]
    texts = [graphs.ids, *graphs.columns.values()]
    if not (
        count == len(graphs)
        and all(len(text) == count and text.ptr[-1] == len(text.data) for text in texts)
        and nodes == len(graphs.edge_ptr) - 1 == len(graphs.node_labels)
        and nodes == len(graphs.node_features)
        and arcs == len(graphs.neighbors) == len(graphs.edge_labels) == len(graphs.edge_features)
    ):
        raise ValueError("its arrays differ in length")


def _from_segments(path: Path, manifest: Manifest) -> Catalog:
    """Format 1: folders of graphs, each with its own vocabularies, and of fingerprints."""
    segments = manifest["segments"]
    folders, parts = [path / Path(segment["name"]).name for segment in segments], list[Graphs]()
    for folder, segment in zip(folders, segments, strict=True):
        _check_lengths(part := load_graphs(folder), segment["graphs"])
        parts.append(align(part, parts[-1].schema) if parts else part)
    graphs = Graphs.concat([replace(part, schema=parts[-1].schema) for part in parts])
    arrays = {}
    if manifest.get("morgan") == MORGAN:
        arrays["morgan"] = np.concatenate([np.load(f / "morgan.npy") for f in folders])
        if len(arrays["morgan"]) != len(graphs):
            raise ValueError("its fingerprints are not those of its molecules")
    source = segments[0].get("source", str(path))
    return Catalog(graphs, [Source(source)], arrays)
