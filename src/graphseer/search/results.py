"""Writing hits as a table, an SD file, a page or a TREC run."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numba

from graphseer.errors import InputError
from graphseer.execution.executor import Executor
from graphseer.formats.tables import distinct_names
from graphseer.formats.text import extension
from graphseer.formats.trec import write_run
from graphseer.formats.writers import open_writer
from graphseer.render import is_page
from graphseer.search.hits import Hits
from graphseer.search.index import Index
from graphseer.search.ranker import UNMATCHED

RUN_EXTENSIONS = (".trec", ".run")
COLUMNS = ["query", "rank", "id", "score", "match"]
HITS_AT_ONCE = 10_000


def write_hits(results: Iterable[Hits], index: Index, path: Path | None, tag: str) -> None:
    """In the format of the path's extension; without a path, to standard output."""
    if path and is_page(path):
        from graphseer.search.page import write_page

        write_page(results, path, tag)
        return
    if path and path.suffix.lower() in RUN_EXTENSIONS:
        write_run(path, ((hits.query.ids[0], hits.ids, hits.scores) for hits in results), tag)
        return
    is_sdf = path is not None and extension(path) == ".sdf"
    if is_sdf and index.schema.kind != "molecule":
        raise InputError(f"Can't write {path}: the index holds no molecules. Write .csv or .trec.")
    # An SD record's title becomes the hit's id.
    stored = [name for name in index.columns if not (is_sdf and name == "title")]
    own = COLUMNS + ["matched_atoms"] * is_sdf
    structure = len(own) + stored.index("smiles") if is_sdf else None
    columns, executor = own + distinct_names(stored, own), Executor.of(numba.get_num_threads())
    with open_writer(path, columns, structure=structure, executor=executor) as out:
        for before, hits in _in_pieces(results):
            values: list[Iterable[Any]] = [
                [hits.query.ids[0]] * len(hits),
                range(before + 1, before + len(hits) + 1),
                hits.ids,
                hits.scores.tolist(),
                [" ".join(f"{u}={v}" for u, v in (match or {}).items()) for match in hits.matches],
                *([_record_atoms(hits)] if is_sdf else []),
                *(hits.corpus.columns[name].take(hits.rows) for name in stored),
            ]
            out.write(list(zip(*values, strict=True)))


def _in_pieces(results: Iterable[Hits]) -> Iterator[tuple[int, Hits]]:
    """Each with the number of hits before it. A small fragment may have millions."""
    for hits in results:
        for start in range(0, len(hits), HITS_AT_ONCE):
            yield start, hits[start : start + HITS_AT_ONCE]


def _record_atoms(hits: Hits) -> list[str]:
    """The matched atoms as the written record numbers them, from 1."""
    partners = [[]] * len(hits) if hits.partners is None else hits.partners.tolist()
    return [" ".join(str(atom + 1) for atom in atoms if atom != UNMATCHED) for atoms in partners]
