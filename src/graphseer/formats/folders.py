"""Stored folders: a JSON manifest that names the kind and format version, beside arrays."""

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError

from graphseer import __version__
from graphseer.errors import InputError
from graphseer.formats.atomic import move_into_place, staged
from graphseer.graphs import Graphs, Schema, Strings
from graphseer.graphs.collection import ARRAYS

MANIFEST = "graphseer.json"


@dataclass(frozen=True)
class FolderFormat:
    """One kind of folder, and the newest version of it that this release writes and reads."""

    kind: str
    version: int

    def check_destination(self, path: Path) -> None:
        """Only an earlier folder of this kind is replaced, and only if nothing was added to it."""
        parent = next(folder for folder in path.resolve().parents if folder.exists())
        if not (parent.is_dir() and os.access(parent, os.W_OK)):
            raise InputError(f"Can't write {path}: {parent} is not a writable folder.")
        if not path.exists() or (path.is_dir() and not any(path.iterdir())):
            return
        try:
            with self.reading(path) as manifest:
                own = {MANIFEST, ".DS_Store", *manifest["files"]}
        except InputError:
            raise InputError(
                f"{path} exists and is not a graphseer {self.kind}. Choose another output."
            ) from None
        if added := sorted({entry.name for entry in path.iterdir()} - own):
            raise InputError(
                f"Replacing {path} would delete {added[0]}. Move it, or choose another output."
            )

    @contextmanager
    def writing(self, path: Path, manifest: Mapping[str, Any]) -> Iterator[Path]:
        """Give an empty folder to fill. `manifest` is read last, so it may grow meanwhile."""
        self.check_destination(path)
        with staged(path) as draft:
            draft.mkdir()
            yield draft
            self.describe(draft, manifest)
            self.check_destination(path)

    def publish(self, draft: Path, path: Path, manifest: Mapping[str, Any]) -> None:
        """Turn a folder that was filled elsewhere on the same disk into `path`."""
        self.describe(draft, manifest)
        self.check_destination(path)
        move_into_place(draft, path.resolve())

    def describe(self, draft: Path, manifest: Mapping[str, Any]) -> None:
        """Write the manifest of a folder that is complete."""
        header = {
            "kind": self.kind,
            "format_version": self.version,
            "graphseer_version": __version__,
            "files": sorted({entry.name for entry in draft.iterdir()} - {MANIFEST}),
        }
        (draft / MANIFEST).write_text(json.dumps({**header, **manifest}, indent=1) + "\n")

    @contextmanager
    def reading(self, path: Path) -> Iterator[dict[str, Any]]:
        """Give the manifest. Whatever fails while the block loads the rest counts as damage."""
        if not (path / MANIFEST).is_file():
            state = f"it has no {MANIFEST}" if path.exists() else "it does not exist"
            raise InputError(f"{path} is not a graphseer {self.kind}: {state}.")
        try:
            manifest = json.loads((path / MANIFEST).read_bytes())
            if manifest["kind"] != self.kind:
                raise InputError(
                    f"{path} is not a graphseer {self.kind}: its kind is {manifest['kind']!r}."
                )
            if manifest["format_version"] > self.version:
                raise InputError(
                    f"{path} was written by graphseer {manifest['graphseer_version']} in a newer "
                    "format than this release reads. Upgrade graphseer."
                )
            yield manifest
        except InputError:
            raise
        except (
            OSError,
            EOFError,
            ValueError,
            LookupError,
            TypeError,
            RuntimeError,
            SafetensorError,
        ) as error:
            cause = f"{type(error).__name__}: {error}".splitlines()[0]
            raise InputError(f"The {self.kind} {path} is damaged ({cause}).") from None


def save_graphs(graphs: Graphs, folder: Path) -> None:
    """Write a collection into a new folder, as .npy arrays and JSON."""
    folder.mkdir()
    arrays = {name: getattr(graphs, name) for name in ARRAYS}
    for number, column in enumerate([graphs.ids, *graphs.columns.values()]):
        arrays |= {f"text{number}_ptr": column.ptr, f"text{number}_data": column.data}
    for name, array in arrays.items():
        np.save(folder / f"{name}.npy", array, allow_pickle=False)
    description = {"schema": asdict(graphs.schema), "columns": list(graphs.columns)}
    (folder / "graphs.json").write_text(json.dumps(description))


def load_graphs(folder: Path) -> Graphs:
    """Memory-map what `save_graphs` wrote."""
    description = _description(folder)
    return Graphs(
        Schema(**description["schema"]),
        ids=_text(folder, 0),
        columns={name: _text(folder, n) for n, name in enumerate(description["columns"], 1)},
        **{name: load_array(folder, name) for name in ARRAYS},
    )


def load_column(folder: Path, name: str) -> Strings:
    """One text column of those graphs."""
    return _text(folder, 1 + _description(folder)["columns"].index(name))


def load_array(folder: Path, name: str) -> np.ndarray:
    """One of their arrays."""
    file = folder / f"{name}.npy"
    like = np.load(file, mmap_mode="r", allow_pickle=False)  # refuses a truncated file
    return np.ndarray(like.shape, like.dtype, map_file(file), like.offset, like.strides)


def map_file(file: Path) -> np.ndarray:
    """Its bytes, read-only.

    NumPy's and Python's maps each keep their file open, and a few hundred shards or columns would
    pass the system's limit.
    """
    import pyarrow as pa

    with pa.memory_map(os.fsencode(file.absolute())) as stream:
        return np.frombuffer(stream.read_buffer(), np.uint8)


def _description(folder: Path) -> dict[str, Any]:
    return json.loads((folder / "graphs.json").read_bytes())


def _text(folder: Path, number: int) -> Strings:
    return Strings(*(load_array(folder, f"text{number}_{part}") for part in ("ptr", "data")))
