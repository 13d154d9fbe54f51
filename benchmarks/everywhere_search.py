"""Every command and Python call that indexes or searches, on data that no setting was tuned on.

Molecules are HIV's, graphs AIDS's and sentences UD English PUD's, repeated as needed. Cells are
CPU seconds on one thread, so other work barely disturbs them.
"""

import gzip
import os
import re
import time
import warnings
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path

import numpy as np
import psutil

import graphseer as gs
from benchmarks import harness
from graphseer.graphs import Strings
from graphseer.search.evaluation import evaluate_run
from graphseer.search.ranker import RANKERS
from graphseer.threads import limit

SETS = {"HIV": "csv", "AIDS": "jsonl", "UD": "conllu"}
KERNELS = [name for name in gs.__all__ if name.endswith("Kernel")]
QUERY = 100  # its position in each set
MOST_FITTED = 1_000  # a kernel matrix is square; beyond this, one row of it is timed


def write(data, name, rows, path):
    """These records of the set, repeated without the query. Row -1 is that; rows serve as ids."""

    def places(count):
        return [QUERY if row < 0 else (QUERY + 1 + row % (count - 1)) % count for row in rows]

    if name == "AIDS":
        graphs = gs.read(data / "tu/AIDS.zip")
        gs.write_jsonl(replace(graphs[places(len(graphs))], ids=Strings.of(map(str, rows))), path)
    elif name == "HIV":
        lines = gzip.decompress((data / "moleculenet/HIV.csv.gz").read_bytes()).decode().split()
        chosen = zip(rows, places(len(lines) - 1), strict=True)
        path.write_text(f"id,{lines[0]}\n" + "".join(f"{n},{lines[1 + p]}\n" for n, p in chosen))
    else:
        text = gzip.decompress((data / "ud/en_pud-ud-test.conllu.gz").read_bytes()).decode()
        trees = re.sub("# sent_id.*\n", "", text).strip().split("\n\n")
        chosen = zip(rows, places(len(trees)), strict=True)
        path.write_bytes("".join(f"# sent_id = {n}\n{trees[p]}\n\n" for n, p in chosen).encode())


class Case:
    """The files of one set at one size."""

    def __init__(self, data, work, name, size):
        self.data, self.name, self.size, self.title = data, name, size, f"{name}, {size:,}"
        self.folder = work / f"{name}-{size}"
        self.folder.mkdir(parents=True, exist_ok=True)
        parts = {"corpus": range(size), "added": [size], "query": [-1]}
        for part, rows in parts.items():
            setattr(self, part, path := self.folder / f"{part}.{SETS[name]}")
            if not path.exists():
                write(data, name, rows, path)
        self.index, self.run, self.qrels = (self.folder / n for n in ("index", "all.trec", "qrels"))
        self.qrels.write_text("".join(f"-1 0 {n} 1\n" for n in range(0, size, 7)))


def commands(case):
    index = ["index", "-o", case.index]
    search = ["search", "--index", case.index, "--queries", case.query]
    everything = [*search, "--ranker", "similar", "-k", case.size, "-o"]
    formats = ["csv", "jsonl", "parquet", "xlsx", "html", *["sdf"] * (case.name == "HIV")]
    arguments = {
        "index": [*index, "-i", case.corpus],
        "index --add": [*index, "-i", case.added, "--add"],
        "index --remove": [*index, "--remove", case.size],
        "index --compact": [*index, "--compact"],
        **{f"search --ranker {name}": [*search, "--ranker", name] for name in RANKERS},
        "search --exact": [*search, "--exact"],
        "search --where": [*search, "--where", "id != 0"],
        **{f"search -o .{f}": [*search, "-o", case.folder / f"hits.{f}"] for f in formats},
        "search, all to .csv": [*everything, case.folder / "all.csv"],
        "search, all to .trec": [*everything, case.run],
    }
    for name, words in arguments.items():
        command = [harness.GRAPHSEER, *words, "--threads", 1]
        yield name, partial(harness.cpu_seconds, command)
    evaluate = [harness.GRAPHSEER, "evaluate", "--run", case.run, "--qrels", case.qrels]
    yield "evaluate --run", partial(harness.cpu_seconds, evaluate)


def calls(case):
    """An index is in memory unless it says otherwise. Its first search prepares it."""
    graphs, query, added = (gs.read(path) for path in (case.corpus, case.query, case.added))
    index, stored = gs.Index.build(graphs), partial(gs.Index.load, case.folder / "saved")
    work = {
        "gs.read": partial(gs.read, case.corpus),
        "Index.build": partial(gs.Index.build, graphs),
    }
    for name in RANKERS:
        for turn in ("first", "next"):
            work[f"search, {name}, {turn}"] = lambda name=name: list(index.search(query, name))
    work |= {
        "Index.save": partial(index.save, case.folder / "saved"),
        "Index.load": stored,
        "add, stored": lambda: stored().add(added),
        "remove, stored": lambda: stored().remove(added.ids),
        "add": partial(index.add, added),
        "remove": partial(index.remove, added.ids),
    }
    rows = graphs if case.size <= MOST_FITTED else query
    for name in KERNELS:
        work[name] = lambda name=name: getattr(gs, name)().fit(graphs).transform(rows)
    run = {"-1": dict(zip(graphs.ids, np.linspace(1, 0, len(graphs)), strict=True))}
    work["evaluate_run"] = partial(evaluate_run, run, case.qrels)
    for name, call in work.items():
        yield name, partial(cpu_seconds, call)


def cpu_seconds(call):
    """With those of the worker processes."""

    def workers():
        ended = sum(os.times()[2:4])
        return ended + sum(sum(child.cpu_times()[:2]) for child in psutil.Process().children())

    before = workers() + time.process_time()
    call()
    return time.process_time() + workers() - before


def measured(steps, only):
    return {name: measure() for name, measure in steps if re.search(only, name)}


def by_command(cases, only):
    return {case.title: measured(commands(case), only) for case in cases}


def by_call(cases, only):
    for case in {case.name: case for case in cases}.values():  # loads libraries and kernels
        measured(calls(Case(case.data, case.folder.parent, case.name, 2)), only)
    return {case.title: measured(calls(case), only) for case in cases}


def by_install(cases, only):
    """The commands follow one another, so each compiles only what those above it did not."""
    with harness.fresh_install():
        columns = {"New install": measured(commands(cases[0]), only)}
    with harness.fresh_install(read_only=True):
        return columns | {t: measured(commands(cases[0]), only) for t in ("Read-only", "Again")}


def main(description, tables, sets=SETS):
    parser = harness.parser(description)
    parser.add_argument("--work", type=Path, required=True, help="a folder for the inputs")
    parser.add_argument("--sets", nargs="+", choices=sets, default=list(sets))
    parser.add_argument("--sizes", type=int, nargs="+", default=[1, 1_000, 100_000])
    parser.add_argument("--tables", nargs="+", choices=tables, default=list(tables))
    parser.add_argument("--only", default="", help="a regular expression for the rows")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    cases = [Case(options.data, options.work, s, n) for s in options.sets for n in options.sizes]
    for table in options.tables:
        with limit(1):
            columns = tables[table](cases, options.only)
        print()
        harness.print_header("CPU seconds", *columns)
        for name in dict.fromkeys(chain(*columns.values())):
            cells = (f"{c[name]:.3f}" if name in c else "" for c in columns.values())
            harness.print_row(name, *cells)


if __name__ == "__main__":
    main(__doc__, {"commands": by_command, "calls": by_call, "installs": by_install})
