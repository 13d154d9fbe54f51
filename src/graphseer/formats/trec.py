"""TREC files: relevance judgements (qrels) and rankings (runs)."""

import csv
import math
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import quote

from graphseer.errors import InputError
from graphseer.formats.atomic import staged
from graphseer.formats.text import open_text

Run = dict[str, dict[str, float]]  # query id -> graph id -> score


@dataclass(frozen=True)
class Qrels:
    """Query id -> graph id -> grade. A grade above 0 means relevant."""

    grades: Mapping[str, Mapping[str, int]]
    source: str = "The qrels"
    lines: Mapping[tuple[str, str], int] = field(default_factory=dict, compare=False)

    def locate(self, query: str, graph: str) -> str:
        line = self.lines.get((query, graph))
        return f"{self.source}, line {line}" if line else self.source


def trec_id(name: str) -> str:
    """An id as one field: white space is percent-encoded, so `a b` is written `a%20b`."""
    return re.sub(r"\s", lambda space: quote(space[0]), name)


def read_qrels(path: Path | str) -> Qrels:
    """Read lines of `query 0 graph grade`, or of `query graph grade`."""
    grades: dict[str, dict[str, int]] = {}
    lines: dict[tuple[str, str], int] = {}
    for line, fields in _records(Path(path), (4, 3), -1, "query 0 graph grade"):
        query, graph, grade = fields[0], fields[-2], float(fields[-1])
        if not grade.is_integer():
            raise InputError(f"{path}, line {line}: the grade {fields[-1]} is not a whole number.")
        if grades.setdefault(query, {}).setdefault(graph, int(grade)) != grade:
            raise InputError(
                f"{path}, line {line}: query {query!r} and graph {graph!r} have another grade "
                f"on line {lines[query, graph]}."
            )
        lines.setdefault((query, graph), line)
    return Qrels(grades, str(path), lines)


def read_run(path: Path | str) -> Run:
    """Read lines of `query Q0 graph rank score tag`. Scores decide the order, not ranks."""
    run: Run = {}
    for line, fields in _records(Path(path), (6, 5), 4, "query Q0 graph rank score tag"):
        scores = run.setdefault(fields[0], {})
        if fields[2] in scores:
            raise InputError(
                f"{path}, line {line}: query {fields[0]!r} lists graph {fields[2]!r} twice."
            )
        scores[fields[2]] = float(fields[4])
    return run


def write_qrels(path: Path | str, grades: Mapping[str, Mapping[str, int]]) -> None:
    _write(
        Path(path),
        (
            f"{trec_id(query)} 0 {trec_id(graph)} {grade}\n"
            for query, graphs in grades.items()
            for graph, grade in graphs.items()
        ),
    )


def write_run(
    path: Path | str,
    rankings: Iterable[tuple[str, Iterable[str], Iterable[float]]],
    tag: str = "graphseer",
) -> None:
    """Write (query id, graph ids, scores), best first. Scores keep every digit."""
    tag = trec_id(tag)
    _write(
        Path(path),
        (
            f"{trec_id(query)} Q0 {trec_id(graph)} {rank} {float(score)!r} {tag}\n"
            for query, graphs, scores in rankings
            for rank, (graph, score) in enumerate(zip(graphs, scores, strict=True), 1)
        ),
    )


def _write(path: Path, lines: Iterable[str]) -> None:
    with staged(path) as draft, draft.open("w", encoding="utf-8") as stream:
        stream.writelines(lines)


def _records(
    path: Path, widths: tuple[int, ...], number_at: int, layout: str
) -> Iterator[tuple[int, list[str]]]:
    """The fields of each line. Comments and a header are skipped; commas may separate too."""

    def fits(fields: list[str]) -> bool:
        if len(fields) not in widths or width not in (0, len(fields)):
            return False
        # The second of four or more fields is 0 or Q0; a word there is half of an id.
        unused = len(fields) == 3 or re.fullmatch(r"[Qq]?[\d.]+", fields[1])
        return bool(unused) and _is_number(fields[number_at])

    width, header_allowed = 0, True
    with open_text(path) as text:
        for line, content in enumerate(text, 1):
            content = content.strip()
            if not content.strip(",;") or content.startswith("#"):
                continue
            if fields := next(filter(fits, _splits(content)), None):
                width = len(fields)
                yield line, fields
            elif not header_allowed or any(any(map(_is_number, f)) for f in _splits(content)):
                raise InputError(
                    f"{path}, line {line}: expected `{layout}`, found {content[:60]!r}."
                )
            header_allowed = False
    if not width:
        raise InputError(f"{path} is empty. Expected lines of `{layout}`.")


def _splits(content: str) -> Iterator[list[str]]:
    """The ways to read a line. White space comes last, since ids may hold spaces."""
    for separator in "\t,;":
        if separator in content:
            cells = next(csv.reader([content], delimiter=separator, skipinitialspace=True))
            yield [trec_id(cell.strip()) for cell in cells]
    yield content.split()


def _is_number(text: str) -> bool:
    try:
        return not math.isnan(float(text))
    except ValueError:
        return False
