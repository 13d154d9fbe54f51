"""Writing files and folders so that they appear whole or not at all."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from graphseer.errors import InputError


@contextmanager
def staged(destination: Path) -> Iterator[Path]:
    """Give a path at which to write a file or folder; on success, move it to `destination`."""
    destination = destination.resolve()
    destination.parent.mkdir(parents=True, exist_ok=True)
    stage = Path(tempfile.mkdtemp(prefix=f".{destination.name}.", dir=destination.parent))
    draft, previous = stage / destination.name, stage / f"{destination.name}.previous"
    try:
        yield draft
        for file in [draft, *draft.rglob("*")]:
            if file.is_file():
                with file.open("r+b") as stream:
                    os.fsync(stream.fileno())
        if draft.is_dir() and destination.is_dir():  # no portable call swaps two folders
            destination.rename(previous)
        draft.replace(destination)
    finally:
        if previous.exists() and not destination.exists():
            previous.rename(destination)
        shutil.rmtree(stage)


def refuse_overwriting(output: Path | None, *inputs: Path | None) -> None:
    """No command writes over what it reads."""
    for source in inputs:
        if output and source and source.resolve().is_relative_to(output.resolve()):
            raise InputError(f"Writing {output} would overwrite {source}. Choose another output.")
