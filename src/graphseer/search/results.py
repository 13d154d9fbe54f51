"""Writing hits as a table, an SD file or a TREC run."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from graphseer.errors import InputError
from graphseer.formats.tables import distinct_names
from graphseer.formats.text import extension
from graphseer.formats.trec import write_run
from graphseer.formats.writers import open_writer
from graphseer.graphs import Graphs
from graphseer.search.hits import Hits
from graphseer.search.ranker import UNMATCHED

RUN_EXTENSIONS = (".trec", ".run")
COLUMNS = ["query", "rank", "id", "score", "match"]


def write_hits(results: Iterable[Hits], corpus: Graphs, path: Path | None, tag: str) -> None:
    """In the format of the path's extension; without a path, to standard output."""
    if path and path.suffix.lower() in RUN_EXTENSIONS:
        write_run(path, ((hits.query.ids[0], hits.ids, hits.scores) for hits in results), tag)
        return
    is_sdf = path is not None and extension(path) == ".sdf"
    if is_sdf and corpus.schema.kind != "molecule":
        raise InputError(f"Can't write {path}: the index holds no molecules. Write .csv or .trec.")
    # An SD record's title becomes the hit's id.
    stored = [c for c in corpus.columns if not c.startswith("_") and not (is_sdf and c == "title")]
    own = COLUMNS + ["matched_atoms"] * is_sdf
    structure = len(own) + stored.index("smiles") if is_sdf else None
    with open_writer(path, own + distinct_names(stored, own), structure=structure) as out:
        for hits in results:
            values: list[Iterable[Any]] = [
                [hits.query.ids[0]] * len(hits),
                range(1, len(hits) + 1),
                hits.ids,
                hits.scores.tolist(),
                [" ".join(f"{u}={v}" for u, v in (match or {}).items()) for match in hits.matches],
                *([_record_atoms(hits)] if is_sdf else []),
                *(corpus.columns[name].take(hits.rows) for name in stored),
            ]
            out.write(list(zip(*values, strict=True)))


def _record_atoms(hits: Hits) -> list[str]:
    """The matched atoms as the written record numbers them, from 1."""
    partners = [[]] * len(hits) if hits.partners is None else hits.partners.tolist()
    return [" ".join(str(atom + 1) for atom in atoms if atom != UNMATCHED) for atoms in partners]
