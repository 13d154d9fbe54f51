"""SD files as tables: the structure as a SMILES, the title, and a column for each data field."""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from graphseer.errors import InputError
from graphseer.formats.tables import Row, Table, distinct_names
from graphseer.formats.text import open_text

_FIELD_HEADER = re.compile(r">[^<]*<(.*)>")


@contextmanager
def open_sdf(path: Path) -> Iterator[Table]:
    # Any record may bring a new field, so a first, quick pass collects their names.
    with open_text(path) as text:
        fields = list({name: None for _, lines in _records(text) for name in _split(lines)[1]})
    with open_text(path) as text:
        own = distinct_names(["smiles", "title"], taken=fields)
        rows = (_row(line, lines, fields) for line, lines in _records(text))
        yield Table(str(path), own + fields, rows)


def format_record(molfile: str, fields: Mapping[str, str]) -> str:
    """One record. Blank lines and `$$$$` would end a value or the record, so they are defused."""
    parts = [molfile]
    for name, value in fields.items():
        lines = [line for line in value.splitlines() if line.strip()]
        parts.append(f"> <{' '.join(name.splitlines())}>\n")
        parts += [f"{line}\n" for line in lines] + ["\n"]
    return re.sub(r"(?m)^\$\$\$\$", " $$$$", "".join(parts)) + "$$$$\n"


def _records(text: Iterable[str]) -> Iterator[tuple[int, list[str]]]:
    start, lines = 1, list[str]()
    for number, line in enumerate(text, 1):
        if line.startswith("$$$$"):
            if any(lines):
                yield start, lines
            start, lines = number + 1, []
        else:
            lines.append(line.rstrip())
    if any(lines):
        yield start, lines


def _split(lines: list[str]) -> tuple[list[str], dict[str, str]]:
    """The molfile, and the data fields after it."""
    end = lines.index("M  END") + 1 if "M  END" in lines else 0
    fields: dict[str, list[str]] = {}
    value = None
    for line in lines[end:]:
        if value is None and (header := _FIELD_HEADER.match(line)):
            value = fields.setdefault(header[1], [])
        elif not line:
            value = None
        elif value is not None:
            value.append(line)
    return lines[: end or None], {name: "\n".join(value) for name, value in fields.items()}


def _row(line: int, lines: list[str], fields: list[str]) -> Row:
    from graphseer.chem.parsing import molfile_to_smiles

    molfile, values = _split(lines)
    # Three lines precede the counts; editors add or strip blank ones.
    counts = next((i for i, text in enumerate(molfile) if text.endswith(("V2000", "V3000"))), 3)
    molfile = [""] * (3 - counts) + molfile[max(0, counts - 3) :]
    block = "\n".join([*molfile, ""])
    try:
        smiles, problem = molfile_to_smiles(block), ""
    except InputError as error:
        smiles, problem = "", str(error)
    cells = [smiles, molfile[0], *(values.get(name, "") for name in fields)]
    return Row(line, cells, problem, block)
