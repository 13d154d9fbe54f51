"""TREC files: relevance judgements (qrels) and rankings (runs)."""

import csv
import math
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from sys import intern
from typing import NamedTuple
from urllib.parse import quote, unquote

from graphseer.errors import InputError
from graphseer.formats.archives import WORKBOOK_EXTENSIONS, open_sheets, several_sheets
from graphseer.formats.atomic import staged
from graphseer.formats.text import create_text, extension, open_text
from graphseer.graphs.build import label_text

Run = dict[str, dict[str, float]]  # query id -> graph id -> score
Places = tuple[int, int, int]  # of the query, the graph and the number among a line's fields


class _Layout(NamedTuple):
    shown: str
    places: Mapping[int, Places]  # for each count of fields, in a file without a header
    number_names: tuple[str, ...]


# What a header may call each column, in order of preference, without case and punctuation.
_QUERY_NAMES = ("queryid", "qid", "topicid", "query", "topic")
_GRAPH_IDS = ("graphid", "docid", "documentid", "corpusid", "passageid", "pid", "docno")
_GRAPH_NAMES = (*_GRAPH_IDS, "graph", "doc", "document")
_HEADER_WITHIN = 6  # filled lines; those above it are titles
_YEAR = re.compile(r"(19|20)\d\d")
_UNSAFE = re.compile(r"\s|^#")
_UNUSED = re.compile(r"[Qq]?[\d.]+")
_QRELS = _Layout(
    "query 0 graph grade",
    {4: (0, 2, 3), 3: (0, 1, 2)},
    ("grade", "relevance", "rel", "relevant", "label", "score"),
)
_RUN = _Layout(
    "query Q0 graph rank score tag", {6: (0, 2, 4), 5: (0, 2, 4)}, ("score", "similarity")
)


@dataclass(frozen=True)
class Qrels:
    """Query id -> graph id -> grade. A grade above 0 means relevant."""

    grades: Mapping[str, Mapping[str, int]]
    path: Path | None = None

    @classmethod
    def of(cls, given: "AnyQrels") -> "Qrels":
        if isinstance(given, Path | str):
            return read_qrels(given)
        return given if isinstance(given, Qrels) else cls(given)

    @property
    def source(self) -> str:
        return str(self.path or "The qrels")

    def locate(self, query: str, graph: str) -> str:
        """For a message: the file is read again."""
        with suppress(InputError):  # it may have gone since
            if line := self.path and _line_of(self.path, query, graph):
                return f"{self.source}, line {line}"
        return self.source


AnyQrels = Path | str | Qrels | Mapping[str, Mapping[str, int]]


def trec_id(name: str) -> str:
    """An id as one field: white space is percent-encoded, so `a b` is written `a%20b`.

    So is a leading `#`, which would start a comment.
    """
    return name if name.isalnum() else _UNSAFE.sub(lambda found: quote(found[0]), name)


def read_qrels(path: Path | str) -> Qrels:
    """Read lines of `query 0 graph grade`, or of `query graph grade`."""
    grades: dict[str, dict[str, int]] = {}
    for line, query, graph, grade in _records(Path(path), _QRELS):
        if not grade.is_integer():
            raise InputError(f"{path}, line {line}: the grade {grade:g} is not a whole number.")
        # Many queries list one graph, and share its id in memory.
        if grades.setdefault(query, {}).setdefault(intern(graph), int(grade)) != grade:
            raise InputError(
                f"{path}, line {line}: query {query!r} and graph {graph!r} have another grade "
                f"on line {_line_of(Path(path), query, graph)}."
            )
    return Qrels(grades, Path(path))


def read_run(path: Path | str) -> Run:
    """Read lines of `query Q0 graph rank score tag`. Scores decide the order, not ranks."""
    run: Run = {}
    for line, query, graph, score in _records(Path(path), _RUN):
        scores = run.setdefault(query, {})
        if graph in scores:
            raise InputError(f"{path}, line {line}: query {query!r} lists graph {graph!r} twice.")
        scores[graph] = score
    return run


def write_qrels(path: Path | str, grades: Mapping[str, Mapping[str, int]]) -> None:
    _write(
        Path(path),
        (
            f"{query} 0 {trec_id(graph)} {grade}\n"
            for query, graphs in zip(map(trec_id, grades), grades.values(), strict=True)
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
    with staged(path) as draft, create_text(draft, path) as stream:
        stream.writelines(lines)


def _line_of(path: Path, *ids: str) -> int | None:
    return next((record[0] for record in _records(path, _QRELS) if record[1:3] == ids), None)


def _records(path: Path, layout: _Layout) -> Iterator[tuple[int, str, str, float]]:
    """Each line's query, graph and number. A header that names the three gives their order."""
    lines, places, named, started = _lines(path), layout.places, False, False
    head, titles = list(islice(lines, _HEADER_WITHIN)), dict[str, int]()
    for position, (line, splits) in enumerate(head):
        if header := _header(splits, layout, f"{path}, line {line}"):
            places, named, head = header, True, head[position + 1 :]
            break
    for line, splits in chain(head, lines):
        for fields in splits:
            if (record := _record(fields, places, named)) is None:
                continue
            if not (started or named):
                places = {len(fields): places[len(fields)]}
            if record[0] in titles:
                raise InputError(f"{path}, line {titles[record[0]]}: expected `{layout.shown}`.")
            started = True
            yield line, *record
            break
        else:
            if started or named or line > head[-1][0] or any(map(_looks_like_data, splits)):
                found = unquote(" ".join(splits[0])[:60])
                raise InputError(
                    f"{path}, line {line}: expected `{layout.shown}`, found {found!r}."
                )
            titles |= {fields[0]: line for fields in splits if len(fields) > 1}
    if not started:
        raise InputError(f"{path} holds no line of `{layout.shown}`.")


def _record(
    fields: list[str], places: Mapping[int, Places], named: bool
) -> tuple[str, str, float] | None:
    if len(fields) not in places:
        return None
    # The second of four or more fields is 0 or Q0; a word there is half of an id.
    if not (named or len(fields) == 3 or _UNUSED.fullmatch(fields[1])):
        return None
    query, graph, number = places[len(fields)]
    value = _number(fields[number])
    is_whole = fields[query] and fields[graph] and not math.isnan(value)
    return (fields[query], fields[graph], value) if is_whole else None


def _looks_like_data(fields: list[str]) -> bool:
    """Rather than like a title, which may hold a year, or a header."""
    fields = [text for text in fields if not _YEAR.fullmatch(text)]
    numbered = len(fields) > 1 and any(map(str.isdigit, fields[0]))
    return numbered or (len(fields) > 2 and not all(math.isnan(_number(f)) for f in fields[1:]))


def _header(splits: Iterable[list[str]], layout: _Layout, where: str) -> dict[int, Places] | None:
    for fields in splits:
        names = [re.sub(r"%20|[\W_]", "", name.casefold()) for name in fields]
        query, graph, number = (
            next((names.index(name) for name in options if name in names), -1)
            for options in (_QUERY_NAMES, _GRAPH_NAMES, layout.number_names)
        )
        if graph < 0 <= query and "id" in names[query:]:  # before the query, it numbers the rows
            graph = names.index("id", query)
        if graph < 0 < query and number >= 0:  # by position, another column would be the query
            raise InputError(f"{where}: no column holds the graphs' ids. Call it 'graph'.")
        if min(query, graph, number) >= 0:  # spreadsheets leave out empty cells at the end
            widths = range(max(query, graph, number) + 1, len(fields) + 1)
            return dict.fromkeys(widths, (query, graph, number))
    return None


def _lines(path: Path) -> Iterator[tuple[int, list[list[str]]]]:
    """Each line that is neither blank nor a comment, and the ways to split it."""
    if extension(path) in WORKBOOK_EXTENSIONS:
        with open_sheets(path) as sheets:
            filled = [title for title, rows in sheets.items() if any(map(any, rows()))]
            if len(filled) > 1:
                raise several_sheets(path, filled)
            for line, row in enumerate(sheets[filled[0]]() if filled else (), 1):
                if cells := _tidy(map(label_text, row)):
                    yield line, [cells]
        return
    with open_text(path) as text:
        for line, content in enumerate(text, 1):
            content = content.lstrip("\ufeff")  # joined files keep their byte-order marks
            if (bare := content.strip()).strip(",;") and bare[0] != "#":
                yield line, _splits(content)


def _splits(content: str) -> list[list[str]]:
    """White space comes last, since ids may hold spaces."""
    splits = []
    for separator in "\t;,":
        if separator in content and '"' not in content:
            splits.append(_tidy(content.split(separator)))
        elif separator in content:
            with suppress(csv.Error):
                [cells] = csv.reader([content], delimiter=separator, skipinitialspace=True)
                splits.append(_tidy(cells))
    return [*splits, content.split()]


def _tidy(cells: Iterable[str]) -> list[str]:
    fields = [trec_id(cell.strip()) for cell in cells]
    while fields and not fields[-1]:
        fields.pop()
    return fields


def _number(text: str) -> float:
    """Or NaN. A comma that did not split the line marks decimals: scores have no thousands."""
    try:
        return float(text.replace(",", ".").replace("\u2212", "-"))
    except ValueError:
        return math.nan
