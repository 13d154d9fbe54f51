"""Arrays in files that only grow.

An entry names an array's file, type and shape, and whatever follows that many bytes does not
count. So a writer may append while others read, and its work takes effect all at once, when a new
list of entries replaces the old.
"""

import math
import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from graphseer.formats.folders import map_file

Entries = Mapping[str, Mapping[str, Any]]


def map_array(folder: Path, entry: Mapping[str, Any]) -> np.ndarray:
    """Read-only. Raises ValueError if the file is too short."""
    if not (size := _bytes(entry)):
        return np.frombuffer(b"", entry["dtype"]).reshape(entry["shape"])
    if len(data := map_file(folder / Path(entry["file"]).name)) < size:
        raise ValueError(f"{entry['file']} is cut short")
    return data[:size].view(entry["dtype"]).reshape(entry["shape"])


def tidy(folder: Path, entries: Entries) -> None:
    """Free whatever the entries don't cover: earlier states, and the work of a failed writer."""
    sizes = {entry["file"]: _bytes(entry) for entry in entries.values()}
    for file in folder.glob("*"):
        with suppress(OSError):  # on Windows a reader may hold it; the next writer tries again
            if file.name not in sizes:
                file.unlink()
            elif file.stat().st_size > sizes[file.name]:
                os.truncate(file, sizes[file.name])


class ArrayFiles:
    """The arrays of the next state. `revision` keeps the names of its new files apart."""

    def __init__(self, folder: Path, entries: Entries, revision: int) -> None:
        self.folder, self.revision = folder, revision
        self.entries = {name: dict(entry) for name, entry in entries.items()}
        self._written: set[Path] = set()

    def read(self, name: str) -> np.ndarray:
        return map_array(self.folder, self.entries[name])

    def append(self, name: str, array: np.ndarray) -> None:
        """The first rows settle the array's type and width."""
        if name not in self.entries or not self.entries[name]["shape"][0]:
            self.replace(name, array)
        elif len(array):
            entry = self.entries[name]
            assert list(array.shape[1:]) == entry["shape"][1:]
            self._write(entry["file"], _bytes(entry), array.astype(entry["dtype"], copy=False))
            entry["shape"] = [entry["shape"][0] + len(array), *array.shape[1:]]

    def append_lengths(self, name: str, lengths: np.ndarray) -> None:
        """Extend a pointer array by rows of these lengths."""
        if name not in self.entries:
            self.replace(name, np.zeros(1, np.int64))
        self.append(name, self.read(name)[-1] + np.cumsum(lengths, dtype=np.int64))

    def replace(self, name: str, array: np.ndarray) -> None:
        """In a new file, since readers may be using the old one."""
        file = f"{name}.{self.revision}"
        self._write(file, 0, array)
        self.entries[name] = {"file": file, "dtype": array.dtype.str, "shape": list(array.shape)}

    def flush(self) -> None:
        for file in sorted(self._written):
            with file.open("r+b") as stream:
                os.fsync(stream.fileno())

    def _write(self, file: str, offset: int, array: np.ndarray) -> None:
        if array.size:
            self._written.add(path := self.folder / Path(file).name)
            with path.open("r+b" if offset else "wb") as stream:
                stream.seek(offset)
                stream.write(np.ascontiguousarray(array).data)


def _bytes(entry: Mapping[str, Any]) -> int:
    return math.prod(entry["shape"]) * np.dtype(entry["dtype"]).itemsize
