"""Opening users' files, gzipped or not, as text."""

import gzip
import io
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, cast

from graphseer.errors import InputError

BLOCK = 1 << 16


def extension(path: Path) -> str:
    """The lower-case extension that names the format, behind any `.gz`."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def require_file(path: Path) -> None:
    if not path.is_file():
        raise InputError(f"{path} is {'not a regular file' if path.exists() else 'missing'}.")


@contextmanager
def open_text(path: Path) -> Iterator[IO[str]]:
    """Stream a file as text in its own encoding. Line ends are left as they are."""
    require_file(path)
    opener: Callable = gzip.open if path.suffix.lower() == ".gz" else open
    with opener(path, "rb") as raw, decode(raw, str(path)) as text:
        yield text


@contextmanager
def decode(raw: IO[bytes], name: str) -> Iterator[IO[str]]:
    """Read a seekable byte stream, such as a member of a zip, as text."""
    import chardet

    try:
        encoding = chardet.detect(
            _telling_sample(raw),
            encoding_era=chardet.EncodingEra.MODERN_WEB,
            prefer_superset=True,
        )["encoding"]
        if encoding is None:
            raise InputError(f"{name} is not a text file.")
        raw.seek(0)
        yield io.TextIOWrapper(cast(io.BufferedReader, raw), encoding, newline="")
    except (UnicodeError, EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise InputError(f"{name} can't be read as text: {error}.") from None


def _telling_sample(raw: IO[bytes]) -> bytes:
    """The first block that is not plain ASCII, which may lie deep in a large file."""
    first = block = raw.read(BLOCK) + raw.readline(BLOCK)
    while block and block.isascii():
        block = raw.read(BLOCK) + raw.readline(BLOCK)
    return block or first
