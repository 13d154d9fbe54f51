"""Any file of graphs as `Graphs`, by its extension."""

import json
import warnings
from collections.abc import Callable
from itertools import chain
from pathlib import Path

from graphseer.errors import InputError
from graphseer.formats import records
from graphseer.formats.conllu import read_conllu
from graphseer.formats.jsonl import edge_list, json_values
from graphseer.formats.molecules import MOLECULE_EXTENSIONS, TABLE_EXTENSIONS
from graphseer.formats.scenes import from_scenes
from graphseer.formats.text import extension
from graphseer.formats.tu import read_tu
from graphseer.graphs import Graphs, Schema
from graphseer.graphs.build import from_edge_lists
from graphseer.text import trees
from graphseer.text.models import VECTORS
from graphseer.text.parsing import parse
from graphseer.text.vectors import add_word_vectors

JSON_EXTENSIONS = (".jsonl", ".ndjson", ".json")
CONLLU_EXTENSIONS = (".conllu", ".conll")


def read(
    path: Path | str,
    *,
    like: Schema | None = None,
    vectors: str | bool | None = None,
    smiles_column: str | None = None,
    skip: Callable[[str], None] | None = None,
    threads: int | None = None,
) -> Graphs:
    """Read molecules, JSON lines, a TU folder or zip, CoNLL-U, CLEVR scenes or plain text.

    `vectors` gives words float features: True for the default model, or a model's name or folder.
    Plain text has them unless it is False; CoNLL-U only on request. `like` is the schema of an
    index or ranker: text is then parsed and given vectors as it was there.

    A molecule that can't be read is left out. `skip` is called with its line and the reason;
    by default that is a warning.
    """
    path = Path(path)
    kind = extension(path)
    if not path.exists():
        raise InputError(f"{path} is missing.")
    if like is not None and vectors is None:
        vectors = like.settings.get("vectors", False)
    if path.is_dir() or kind == ".zip":
        graphs = read_tu(path)
    elif kind in JSON_EXTENSIONS:
        graphs = _read_json(path)
    elif kind in CONLLU_EXTENSIONS:
        graphs = read_conllu(path)
    elif kind in TABLE_EXTENSIONS and not smiles_column and _is_text(path, like):
        graphs = records.read_sentences(path, like.settings.get("parser") if like else None)
        vectors = True if vectors is None else vectors
    elif kind in MOLECULE_EXTENSIONS:
        graphs = records.read_molecules(path, skip or _warn, smiles_column, threads)
    else:
        known = ", ".join((*JSON_EXTENSIONS, *CONLLU_EXTENSIONS, ".zip", *MOLECULE_EXTENSIONS))
        raise InputError(f"The format of {path} is unknown. Its name must end in one of: {known}.")
    if not len(graphs):
        raise InputError(f"{path} holds no graphs.")
    return _with_vectors(graphs, vectors, str(path))


def read_query(text: str, like: Schema) -> Graphs:
    """One typed query for graphs with this schema: a SMILES, a sentence, or a graph in JSON."""
    if not text.strip():
        raise InputError("The query is empty.")
    if like.kind == "molecule":
        return records.from_smiles([text])
    if like.kind == trees.KIND:
        graphs = parse([text], like.settings.get("parser"))
        return _with_vectors(graphs, like.settings.get("vectors"), "The query")
    try:
        record = json.loads(text)
    except json.JSONDecodeError:
        raise InputError(
            'The query must be a graph in JSON, such as {"num_nodes": 2, "edges": [[0, 1]]}.'
        ) from None
    if isinstance(record, dict) and "objects" in record:
        return from_scenes([record], "The query")
    return from_edge_lists([edge_list(record, "The query")])


def _read_json(path: Path) -> Graphs:
    values = json_values(path)
    line, first = next(values, (0, None))
    if not line:
        raise InputError(f"{path} is empty.")
    if isinstance(first, dict) and "num_nodes" not in first:
        if isinstance(first.get("scenes"), list):
            return from_scenes(first["scenes"], str(path))
        if "objects" in first:
            return from_scenes([first, *(value for _, value in values)], str(path))
        if "data" in first:
            raise InputError(
                f"{path} holds no graphs. If it is SQuAD, convert it with `graphseer task squad`."
            )
    return from_edge_lists(
        edge_list(record, f"{path}, line {n}", n) for n, record in chain([(line, first)], values)
    )


def _is_text(path: Path, like: Schema | None) -> bool:
    return records.holds_sentences(path) if like is None else like.kind == trees.KIND


def _with_vectors(graphs: Graphs, vectors: str | bool | None, name: str) -> Graphs:
    if not vectors:
        return graphs
    if graphs.schema.kind != trees.KIND:
        raise InputError(f"{name} holds no sentences, which word vectors need.")
    return add_word_vectors(graphs, VECTORS if vectors is True else vectors)


def _warn(problem: str) -> None:
    warnings.warn(f"Left out: {problem}", stacklevel=4)
