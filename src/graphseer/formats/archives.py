"""Opening zip archives and workbooks, which are zip archives too."""

import warnings
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from lzma import LZMAError
from pathlib import Path
from typing import Any

from graphseer import limits
from graphseer.errors import InputError
from graphseer.formats.text import require_file

WORKBOOK_EXTENSIONS = (".xlsx", ".xlsm")
WORKBOOK_ROWS, WORKBOOK_COLUMNS, WORKBOOK_CELL = 1_048_576, 16_384, 32_767  # the format's own
# zipfile raises RuntimeError for a password or an unknown compression.
DAMAGE = (zipfile.BadZipFile, zlib.error, LZMAError, EOFError, OSError, RuntimeError, ValueError)
# openpyxl passes on whatever its XML parser and its descriptors raise.
_WORKBOOK_DAMAGE = (*DAMAGE, LookupError, SyntaxError, TypeError, AttributeError, OverflowError)

Sheet = Callable[[], Iterator[tuple[Any, ...]]]  # gives the rows from the top, blank ones included


def open_zip(path: Path, kind: str = "zip archive") -> zipfile.ZipFile:
    """A member never yields more than its listed size, so the list is all there is to check."""
    require_file(path)
    try:
        archive = zipfile.ZipFile(path)
    except (zipfile.BadZipFile, NotImplementedError, ValueError):
        raise InputError(f"{path} is not a whole {kind}.") from None
    size = sum(member.file_size for member in archive.infolist())
    if size > limits.UNPACKED_SIZE:
        archive.close()
    limits.require_within(size, limits.UNPACKED_SIZE, f"{path}, unpacked,", "bytes")
    return archive


@contextmanager
def open_sheets(path: Path) -> Iterator[dict[str, Sheet]]:
    """The sheets of a workbook, by title."""
    import openpyxl

    open_zip(path, "workbook").close()
    with path.open("rb") as file:
        with _reading_workbook(path), warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="openpyxl")  # of styles, which are not read
            book = openpyxl.load_workbook(file, read_only=True, data_only=True, keep_links=False)
        with closing(book):
            if not book.worksheets:
                raise InputError(f"{path} is empty.")
            yield {sheet.title: partial(_rows, path, sheet) for sheet in book.worksheets}


def several_sheets(path: Path, titles: list[str]) -> InputError:
    return InputError(
        f"{path} has a table on several sheets: {', '.join(titles)}. "
        "Save the one you mean as a file of its own."
    )


def _rows(path: Path, sheet: Any) -> Iterator[tuple[Any, ...]]:
    sheet.reset_dimensions()  # some programs record a wrong size, which would hide rows
    with _reading_workbook(path):
        for number, row in enumerate(sheet.rows, 1):
            limits.require_within(number, WORKBOOK_ROWS, str(path), "rows")
            yield tuple(map(_value, row))


def _value(cell: Any) -> Any:
    """A spreadsheet keeps the id 007 as the number 7 in the format 000."""
    value = cell.value
    if type(value) is int and not (digits := cell.number_format).strip("0") and len(digits) > 1:
        return str(value).zfill(len(digits))
    return value


@contextmanager
def _reading_workbook(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except _WORKBOOK_DAMAGE as error:
        cause = str(error).partition("\n")[0].rstrip(".")
        raise InputError(f"{path} can't be read as a workbook: {cause:.200}.") from None
