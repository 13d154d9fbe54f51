"""What a request brings: its fields, or a file. Nothing in it ever names a path."""

import gzip
import json
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from itertools import accumulate
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from starlette.exceptions import HTTPException
from starlette.requests import Request

from graphseer.errors import InputError
from graphseer.formats.archives import WORKBOOK_EXTENSIONS
from graphseer.formats.molecules import MOLECULE_EXTENSIONS, open_molecules
from graphseer.formats.tables import PARQUET_EXTENSIONS, Table
from graphseer.formats.text import extension

MEGABYTE = 1_000_000
EXPANSION = 10  # a compressed file may unpack to this many times the limit
_KINDS = {str: "text", int: "a whole number", bool: "true or false", list: "a list"}


async def read_body(request: Request, limit: int) -> bytes:
    """A declared length over the limit is refused before any of the body is read."""
    too_large = HTTPException(
        413,
        f"The request is larger than the limit of {limit / MEGABYTE:g} MB. "
        "Use `graphseer predict`, or start the server with a higher --max-upload.",
    )
    if int(request.headers.get("content-length", 0)) > limit:
        raise too_large
    body = bytearray()
    async for part in request.stream():
        body += part
        if len(body) > limit:
            raise too_large
    return bytes(body)


def json_fields(body: bytes, /, **defaults: Any) -> dict[str, Any]:
    """Each field has the type of its default. One text stands for a list of one."""
    try:
        given = json.loads(body)
        json.dumps(given, ensure_ascii=False).encode()  # JSON can spell half a character
    except (ValueError, RecursionError) as error:
        raise InputError(f"The request is not valid JSON: {error}.") from None
    if not isinstance(given, dict):
        raise InputError(f"The request must be a JSON object with: {', '.join(defaults)}.")
    for name, value in given.items():
        if isinstance(value, str) and isinstance(defaults.get(name), list):
            given[name] = [value]
    return _checked(given, defaults)


def query_fields(request: Request, /, **defaults: Any) -> dict[str, Any]:
    flags = {"true": True, "1": True, "false": False, "0": False}
    given = {
        name: flags.get(value.lower(), value) if isinstance(defaults.get(name), bool) else value
        for name, value in request.query_params.items()
    }
    return _checked(given, defaults)


def _checked(given: Mapping[str, Any], defaults: Mapping[str, Any]) -> dict[str, Any]:
    for name, value in given.items():
        if name not in defaults:
            raise InputError(f"There is no field {name!r}. The fields are: {', '.join(defaults)}.")
        if type(value) is not (kind := type(defaults[name])):
            raise InputError(f"The field {name!r} must be {_KINDS[kind]}.")
        if kind is list and not all(isinstance(item, str) for item in value):
            raise InputError(f"The field {name!r} must hold only text.")
    return {**defaults, **given}


class Upload:
    """A file's bytes. Of its name, only the extension reaches the disk."""

    def __init__(self, name: str, content: bytes, smiles_column: str, limit: int) -> None:
        self.name, self.content, self.limit = name, content, limit
        self.smiles_column = smiles_column or None
        if (kind := extension(Path(name))) not in MOLECULE_EXTENSIONS:
            known = ", ".join(MOLECULE_EXTENSIONS)
            raise InputError(f"Can't read {name!r}. The file's name must end in one of: {known}.")
        self.stored_as = "upload" + kind + ".gz" * name.lower().endswith(".gz")

    @contextmanager
    def open(self) -> Iterator[Table]:
        """Molfiles are left for the workers to read. Messages speak of the request."""
        with TemporaryDirectory() as folder:
            path = Path(folder, self.stored_as)
            path.write_bytes(self.content)
            if any(size > EXPANSION * self.limit for size in accumulate(_unpacked_sizes(path))):
                most = f"{EXPANSION * self.limit / MEGABYTE:g} MB"
                raise HTTPException(413, f"{self.name} unpacks to more than {most}.")
            try:
                with open_molecules(path, self.smiles_column, convert=False) as table:
                    table.name = self.name
                    table.remarks = [r.replace(str(path), self.name) for r in table.remarks]
                    yield table
            except InputError as error:
                message = str(error).replace("--smiles-column", "smiles_column")
                raise InputError(message.replace(str(path), self.name)) from None


def _unpacked_sizes(path: Path) -> Iterator[int]:
    """Of a compressed file's parts. A damaged one is left for its reader to describe."""
    with suppress(OSError, EOFError, ValueError, zlib.error, zipfile.BadZipFile):
        if path.suffix == ".gz":
            with gzip.open(path) as stream:
                while block := stream.read(MEGABYTE):
                    yield len(block)
        if extension(path) in WORKBOOK_EXTENSIONS:
            with zipfile.ZipFile(path) as book:
                yield from (part.file_size for part in book.infolist())
        if extension(path) in PARQUET_EXTENSIONS:
            from pyarrow.parquet import read_metadata

            about = read_metadata(path)
            yield from (about.row_group(n).total_byte_size for n in range(about.num_row_groups))
