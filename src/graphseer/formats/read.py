"""Any file of graphs as `Graphs`, by its extension."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path

from graphseer.errors import InputError
from graphseer.execution.streams import batched
from graphseer.formats import records
from graphseer.formats.conllu import read_conllu
from graphseer.formats.json_text import json_value, json_values
from graphseer.formats.jsonl import edge_list
from graphseer.formats.molecules import MOLECULE_EXTENSIONS, TABLE_EXTENSIONS
from graphseer.formats.scenes import from_scenes
from graphseer.formats.sentences import holds_sentences, read_sentences
from graphseer.formats.text import extension
from graphseer.formats.tu import read_tu
from graphseer.graphs import Graphs, Schema
from graphseer.graphs.build import EdgeList, from_edge_lists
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
    if holds_molecules(path, like, smiles_column):
        graphs = records.read_molecules(path, skip or warn_left_out, smiles_column, threads)
        return _with_vectors(graphs, vectors, str(path))
    [graphs] = read_in_parts(path, like, vectors, rows=None)
    return graphs


def holds_molecules(path: Path, like: Schema | None, smiles_column: str | None) -> bool:
    if not path.exists():
        raise InputError(f"{path} is missing.")
    kind = extension(path)
    if path.is_dir() or kind not in MOLECULE_EXTENSIONS:
        return False
    if smiles_column or kind not in TABLE_EXTENSIONS:
        return True
    return not holds_sentences(path) if like is None else like.kind != trees.KIND


def read_in_parts(
    path: Path,
    like: Schema | None,
    vectors: str | bool | None,
    position: int = 0,
    rows: int | None = 10_000,
) -> Iterator[Graphs]:
    """Any graphs but molecules. JSON lines come `rows` at a time, each part with its own
    vocabularies. Graphs without ids are numbered from `position` on."""
    kind, parts = extension(path), list[Graphs]()
    if like is not None and vectors is None:
        vectors = like.settings.get("vectors", False)
    if path.is_dir() or kind == ".zip":
        parts = [_numbered_on(read_tu(path), position)]
    elif kind in JSON_EXTENSIONS:
        yield from (_with_vectors(p, vectors, str(path)) for p in _read_json(path, position, rows))
    elif kind in CONLLU_EXTENSIONS:
        parts = [_numbered_on(read_conllu(path), position)]
    elif kind in TABLE_EXTENSIONS:
        parts = [read_sentences(path, like.settings.get("parser") if like else None, position)]
        vectors = True if vectors is None else vectors
    else:
        known = ", ".join((*JSON_EXTENSIONS, *CONLLU_EXTENSIONS, ".zip", *MOLECULE_EXTENSIONS))
        raise InputError(f"The format of {path} is unknown. Its name must end in one of: {known}.")
    yield from (_with_vectors(graphs, vectors, str(path)) for graphs in parts)


def read_queries(texts: Sequence[str], like: Schema) -> Graphs:
    """Typed queries for graphs with this schema: SMILES, sentences, or graphs in JSON."""
    if not all(text.strip() for text in texts):
        raise InputError("The query is empty.")
    if like.kind == "molecule":
        return records.from_smiles(texts)
    if like.kind == trees.KIND:
        graphs = parse(list(texts), like.settings.get("parser"))
        return _with_vectors(graphs, like.settings.get("vectors"), "The query")
    if not all(text.lstrip().startswith("{") for text in texts):
        raise InputError(
            'The query must be a graph in JSON, such as {"num_nodes": 2, "edges": [[0, 1]]}.'
        )
    values = [json_value(text, "The query") for text in texts]
    if isinstance(values[0], dict) and "objects" in values[0]:
        return from_scenes(values, "The query")
    return from_edge_lists(edge_list(record, "The query") for record in values)


def _read_json(path: Path, position: int, rows: int | None) -> Iterator[Graphs]:
    values = json_values(path)
    line, first = next(values, (0, None))
    if not line:
        raise InputError(f"{path} is empty.")
    if isinstance(first, dict) and "num_nodes" not in first:
        scenes = first.get("scenes")
        if not isinstance(scenes, list) and "objects" in first:
            scenes = [first, *(value for _, value in values)]
        if isinstance(scenes, list):
            yield _numbered_on(from_scenes(scenes, str(path)), position)
            return
        if "data" in first:
            raise InputError(
                f"{path} holds no graphs. If it is SQuAD, convert it with `graphseer task squad`."
            )

    def graphs() -> Iterator[EdgeList]:
        for number, (n, record) in enumerate(chain([(line, first)], values), position):
            graph = edge_list(record, f"{path}, line {n}", n)
            graph.id = str(number) if graph.id is None else graph.id
            yield graph

    yield from map(from_edge_lists, batched(graphs(), rows) if rows else [graphs()])


def _numbered_on(graphs: Graphs, position: int) -> Graphs:
    """For formats whose readers number the graphs themselves."""
    if position and all(name == str(n) for n, name in enumerate(graphs.ids)):
        return replace(graphs, ids=records.with_positions([""] * len(graphs), position))
    return graphs


def _with_vectors(graphs: Graphs, vectors: str | bool | None, name: str) -> Graphs:
    if not len(graphs):
        raise InputError(f"{name} holds no graphs.")
    if not vectors:
        return graphs
    if graphs.schema.kind != trees.KIND:
        raise InputError(f"{name} holds no sentences, which word vectors need.")
    return add_word_vectors(graphs, VECTORS if vectors is True else vectors)


def warn_left_out(problem: str) -> None:
    warnings.warn(f"Left out: {problem}", stacklevel=4)
