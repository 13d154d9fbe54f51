"""Readers, `task`, `train-ranker`, trained rankers and pages, on data that nothing was tuned on.

Molecules are HIV's and graphs AIDS's, repeated as needed. Cells are CPU seconds on one thread.
"""

import csv
import zipfile
from collections import deque
from functools import partial

import numpy as np

import graphseer as gs
from benchmarks import harness
from benchmarks.everywhere_search import Case, cpu_seconds, main, measured
from graphseer.formats.molecules import open_molecules
from graphseer.formats.trec import read_qrels, read_run
from graphseer.formats.writers import open_writer
from graphseer.search.tasks.tu import same_class_task

ARCHITECTURES = {
    "gxnet": {},
    "gxnet-walks": {"walks": "biased"},
    "sprw": {},
    "gmn": {},
    "isonet": {},
    "subtrees": {},
}
CLASSES = {"HIV": "activity", "AIDS": "class"}
LEAST_FOR_A_TASK = 200
QUERIES = 30
SD_RECORDS = 1_000  # are drawn, and then repeated


def stream(path):
    with open_molecules(path, convert=False) as opened:
        deque(opened.rows, 0)


def saved_as(case, kind):
    if (path := case.corpus.with_suffix(f".{kind}")).exists():
        return path
    columns, *rows = csv.reader(case.corpus.read_text().splitlines())
    with open_writer(path, columns, structure=columns.index("smiles")) as writer:
        writer.write(rows[:SD_RECORDS] if kind == "sdf" else rows)
    if kind == "sdf":
        path.write_bytes(path.read_bytes() * max(1, case.size // SD_RECORDS))
    return path


def tu_archive(case):
    if (path := case.corpus.with_suffix(".zip")).exists():
        return path
    graphs = gs.read(case.corpus)
    parts = {
        "A": 1 + np.column_stack(graphs.arcs()),
        "graph_indicator": 1 + np.arange(len(graphs)).repeat(graphs.sizes)[:, None],
        **{name: getattr(graphs, name) for name in ("node_labels", "edge_labels")},
        "node_attributes": graphs.node_features.astype(float).round(4),
    }
    with zipfile.ZipFile(path, "w") as archive:
        for name, rows in parts.items():
            lines = str(rows.tolist())[2:-2].replace("], [", "\n")
            archive.writestr(f"X_{name}.txt", lines)
    return path


def readers(case):
    """Tables are streamed, without RDKit."""
    if case.name == "HIV":
        for kind in ("csv", "parquet", "xlsx", "sdf"):
            yield f"rows of .{kind}", partial(cpu_seconds, partial(stream, saved_as(case, kind)))
        return
    case.run.write_text("".join(f"q Q0 {n} {n} {1 / (n + 1)} t\n" for n in range(case.size)))
    case.qrels.write_text("".join(f"q 0 {n} 1\n" for n in range(case.size)))
    for name, read, path in (
        ("JSON lines", gs.read, case.corpus),
        ("a TU archive", gs.read, tu_archive(case)),
        ("lines of a run", read_run, case.run),
        ("lines of qrels", read_qrels, case.qrels),
    ):
        yield name, partial(cpu_seconds, partial(read, path))


def stored_ranker(case, arch):
    """Its speed does not depend on how well it was trained."""
    if not (path := case.folder.parent / f"{case.name}-{arch}").exists():
        few = Case(case.data, case.folder.parent, case.name, LEAST_FOR_A_TASK)
        task = same_class_task(gs.read(few.corpus), 6, CLASSES[case.name])
        settings = ARCHITECTURES[arch]
        gs.train_ranker(task.corpus, *task.part("train"), arch, trial_steps=5, **settings).save(
            path
        )
    return path


def commands(case):
    def timed(*words):
        return partial(harness.cpu_seconds, [harness.GRAPHSEER, *words, "--threads", 1])

    if not case.index.exists():
        timed("index", "-i", case.corpus, "-o", case.index)()
    search, page = (
        ["search", "--index", case.index, "--queries", case.query],
        case.folder / "p.html",
    )
    for arch in ARCHITECTURES:
        yield f"search, trained {arch}", timed(*search, "--ranker", stored_ranker(case, arch))
    yield "search, all to .html", timed(*search, "--ranker", "similar", "-k", case.size, "-o", page)
    if case.name == "HIV":
        yield "predict -o .html", timed("predict", "-i", case.corpus, "-o", page)
    elif case.size >= LEAST_FOR_A_TASK:
        task, folder = ["task", "tu", "-i", case.corpus, "--queries", QUERIES], case.folder / "task"
        yield "task, subgraph", timed(*task, "--relevance", "subgraph", "-o", case.folder / "parts")
        yield "task, class", timed(*task, "-o", folder)
        files = {"corpus": "corpus.jsonl", "queries": "train.jsonl", "qrels": "train.qrels"}
        given = [f"--{option}={folder / name}" for option, name in files.items()]
        yield "train-ranker", timed("train-ranker", *given, "-o", case.folder / "ranker")


def by_reader(cases, only):
    measured(readers(cases[0]), only)  # loads the libraries
    return {case.title: measured(readers(case), only) for case in cases}


def by_command(cases, only):
    return {case.title: measured(commands(case), only) for case in cases}


def by_install(cases, only):
    """The commands follow one another, so each compiles only what those above it did not."""
    steps = list(commands(cases[-1]))
    with harness.fresh_install():
        return {f"{cases[-1].title}, new install": measured(steps, only)}


if __name__ == "__main__":
    main(__doc__, {"readers": by_reader, "commands": by_command, "installs": by_install}, CLASSES)
