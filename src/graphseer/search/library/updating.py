"""Building an index from a stream, and changing one."""

import errno
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain
from pathlib import Path

import numba
import numpy as np

from graphseer.chem.columns import installed_rdkit
from graphseer.errors import InputError
from graphseer.execution.executor import Executor
from graphseer.execution.jobs import Job
from graphseer.execution.streams import batched, paired
from graphseer.formats import read, records, shards
from graphseer.formats.molecules import open_molecules
from graphseer.formats.row_jobs import are_few
from graphseer.formats.tables import Row
from graphseer.graphs import Graphs, Schema, Strings
from graphseer.search.encoding import first_record
from graphseer.search.library import ids
from graphseer.search.library.batches import Batch, Kernels
from graphseer.search.library.catalog import BATCH_ROWS, Catalog, Source
from graphseer.search.library.draft import EMPTY, Draft, Fitter
from graphseer.search.library.folder import INDEX_FOLDER, Transaction, open_catalog, transaction

ADDED = "the added graphs"
ROWS_IN_CACHE = 250  # molecules parsed at once


@dataclass(frozen=True)
class File:
    """A file to index, and how to read it. `on_rows` is told of progress, and `say` the rest."""

    path: Path
    smiles_column: str | None = None
    vectors: str | bool | None = None
    skip: records.Skip = read.warn_left_out
    executor: Executor = field(default_factory=Executor)
    on_rows: Callable[[int], None] = lambda _: None
    say: Callable[[str], None] = lambda _: None

    @classmethod
    def on_all_cores(cls, path: Path) -> "File":
        """Or on as many as the thread budget allows."""
        return cls(path, executor=Executor.of(numba.get_num_threads()))


@dataclass(frozen=True)
class Change:
    """`added` are graphs, or a file of them. An empty id becomes the graph's position."""

    added: Graphs | File | None = None
    removed: Sequence[str] = ()
    replace: bool = False  # an added graph may oust the one with its id
    compact: bool = False
    kernels: Sequence[str] = ()  # to store from now on


def create(path: Path, content: Catalog | File, kernels: Sequence[str] = ()) -> None:
    """Write an index, in place of any that is there."""
    with _writing(path) as (writer, run):
        files = writer.files(keep=False)
        if isinstance(content, File):
            molecules = read.holds_molecules(content.path, None, content.smiles_column)
            draft = Draft(files, None, _kernels({}, kernels, molecules))
            _add_file(draft, content, molecules, run)
        else:
            draft = Draft(files, None, _kernels(content.kernels, kernels, content.is_molecules))
            draft.copy(content)
        writer.commit(files, draft.finish())


def update(path: Path, change: Change) -> tuple[int, int]:
    """Make the whole change or none of it. Returns how many graphs were added and removed."""
    open_catalog(path)  # says why, if this is no index
    with _writing(path) as (writer, run):
        old = open_catalog(path)
        old = replace(old, positions=ids.next_position(old))
        kernels = _kernels(old.kernels, change.kernels, old.is_molecules)
        gone = ids.rows_of(old, change.removed) if change.removed else old.rows[:0]
        mostly_gone = 2 * (len(old) - len(gone)) < len(old.graphs)
        if old.is_stored and kernels == old.kernels and not (change.compact or mostly_gone):
            draft = Draft(writer.files(keep=True), old, kernels)
            draft.remove(gone)
        else:
            draft = Draft(writer.files(keep=False), None, kernels)
            draft.copy(_without(old, gone))
        if isinstance(added := change.added, File):
            molecules = read.holds_molecules(added.path, old.graphs.schema, added.smiles_column)
            _add_file(draft, added, molecules, run)
        elif added is not None:
            draft.begin(ADDED)
            draft.add_graphs(_parts(_numbered(added, draft.positions), ADDED))
            draft.positions += len(added)
        writer.commit(draft.files, draft.finish(change.replace))
        count = draft.rows - draft.old_rows
        return count, len(old) + count - len(open_catalog(path))


def changed(old: Catalog, change: Change) -> Catalog:
    """The same for an index in memory."""
    if change.removed:
        old = _without(old, ids.rows_of(old, change.removed))
    graphs, sources, positions = old.graphs, list(old.sources), ids.next_position(old)
    if (added := change.added) is not None:
        assert isinstance(added, Graphs)
        added = Fitter(graphs)(_numbered(added, positions), ADDED)
        if not len(graphs.neighbors):
            empty = {name: getattr(added, name)[:0] for name in ("edge_labels", "edge_features")}
            graphs = replace(graphs, **empty)
        sources.append(Source(ADDED, len(graphs)))
        names, positions = dict.fromkeys([*graphs.columns, *added.columns]), positions + len(added)
        graphs = Graphs.concat([_with_columns(g, names, added.schema) for g in (graphs, added)])
    new = Catalog(graphs, sources, {"removed": old.removed}, positions=positions)
    new = _without(new, ids.replaced_rows(new, len(old.graphs), change.replace))
    if not len(new):
        raise InputError(EMPTY)
    return new


@contextmanager
def _writing(path: Path) -> Iterator[tuple[Transaction, shards.Run]]:
    settings = {"format": INDEX_FOLDER.version, "rdkit": installed_rdkit()}
    try:
        with shards.resumable(path, settings) as run, transaction(path) as writer:
            yield writer, run
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        raise InputError(
            f"Can't write {path}: {error.strerror}. Make room, and repeat the command."
        ) from None


def _kernels(stored: Kernels, asked: Sequence[str], molecules: bool) -> Kernels:
    """`similar` needs the WL kernel, except on molecules."""
    names = [name for name in [*asked, *["wl"] * (not molecules)] if name not in stored]
    if not names:
        return stored
    from graphseer.search.library.postings import default_settings

    return {**stored, **{name: default_settings(name) for name in names}}


def _add_file(draft: Draft, file: File, molecules: bool, run: shards.Run) -> None:
    if molecules:
        _add_molecules(draft, file, run)
        return
    draft.begin(file.path.name)
    stream = read.read_in_parts(file.path, draft.fit.schema, file.vectors, draft.positions)

    def parts() -> Iterator[tuple[Graphs, str]]:
        for graphs in stream:
            draft.positions += len(graphs)
            for part in _parts(graphs, str(file.path)):
                yield part
                file.on_rows(len(part[0]))

    draft.add_graphs(parts())


def _add_molecules(draft: Draft, file: File, run: shards.Run) -> None:
    if file.vectors:
        raise InputError(f"{file.path} holds no sentences, which word vectors need.")
    with open_molecules(file.path, file.smiles_column, convert=False) as table:
        draft.begin(file.path.name, table.decimal_comma)
        header, executor = records.Header(table.columns, table.structure), file.executor
        job = Job(partial(_compute, header, draft.kernels), records.excuse)

        def compute(missing: Iterator[list[Row]]) -> Iterator[list[Batch]]:
            first = next(missing)
            if executor.scheduler or executor.seconds or not are_few(first, table, job):
                return executor.map_shards(job, chain([first], missing), on_rows=file.on_rows)
            return ([job.compute(rows)] for rows in chain([first], missing))

        done = run.shards(
            batched(table.rows, shards.SHARD_ROWS),
            compute,
            save=lambda rows, parts, folder: Batch.concat(parts).save(folder),
            identify=lambda rows: [header, draft.kernels, executor.seconds, rows],
        )
        read_on = partial(
            records.readable, path=file.path, skip=file.skip, position=draft.positions
        )
        batches = (Batch.load(folder) for _, folder in done)
        for batch, (graphs, kept) in paired(batches, lambda some: read_on(b.graphs for b in some)):
            draft.positions += len(batch.graphs)
            if len(kept):
                draft.append(batch.without_empty(draft.fit(graphs, str(file.path)), kept))
    for remark in table.all_remarks():
        warnings.warn(remark, stacklevel=2)
    for remark in run.remarks():
        file.say(remark)


def _compute(header: records.Header, kernels: Kernels, rows: list[Row]) -> Batch:
    parts = list(batched(rows, ROWS_IN_CACHE)) or [[]]
    return Batch.concat([Batch.of_rows(header, kernels, part) for part in parts])


def _parts(graphs: Graphs, source: str) -> Iterator[tuple[Graphs, str]]:
    for start in range(0, len(graphs), BATCH_ROWS):
        part = graphs[start : start + BATCH_ROWS] if len(graphs) > BATCH_ROWS else graphs
        yield part, first_record(part, source)


def _numbered(graphs: Graphs, first: int) -> Graphs:
    return replace(graphs, ids=records.with_positions(graphs.ids, first))


def _without(catalog: Catalog, rows: np.ndarray) -> Catalog:
    removed = np.concatenate([catalog.removed, rows])
    return replace(catalog, arrays={**catalog.arrays, "removed": removed})


def _with_columns(graphs: Graphs, names: Iterable[str], schema: Schema) -> Graphs:
    blank = Strings.blank(len(graphs))
    return replace(graphs, schema=schema, columns={n: graphs.columns.get(n, blank) for n in names})
