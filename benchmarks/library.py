"""A large library of molecules: building its index and searching it, against the peers.

Molecules, databases and exhaustive rankings take minutes at a million, so each is made once and
kept in --work, with what it cost. Delete a file there to measure it again.
"""

import json
import resource
import sys
import time
from functools import partial
from pathlib import Path

import numpy as np
from rdkit import Chem

import graphseer as gs
from benchmarks import harness, library_data, library_peers
from graphseer import threads
from graphseer.search.recall import recall

BUILDERS = {"graphseer": "graphseer", "fpsim2": "FPSim2", "substruct": "SubstructLibrary"}
PATTERNS = [
    "[CX3](=O)[OX2H1]",
    "[NX3;H2]S(=O)=O",
    "c1ccc2[nH]ccc2c1",
    "[F,Cl,Br]c1ccccn1",
    "[#6][CX3](=O)[#6]",
    "[NX2]=[CX3;!R]",
    "[$([CX3]=O)]N1CCOCC1",
    "[OH][CX4;r6]",
]


class Library:
    def __init__(self, options):
        self.data, self.work, self.count = options.data, options.work.resolve(), options.molecules
        self.options, self.threads = options, options.threads
        self.work.mkdir(exist_ok=True)

    def remembered(self, name, compute):
        path = self.work / f"{name}-{self.count}.json"
        if not path.exists():
            path.write_text(json.dumps(compute()))
        return json.loads(path.read_text())

    def built(self, builder):
        """Its database, and the cost of building that."""
        source = library_data.library(self.data, self.work, self.count)
        output, cores = self.work / f"{builder}-{self.count}.db", self.threads[0]
        command = [sys.executable, "-m", "benchmarks.library_peers", builder, source, output, cores]
        if builder == "graphseer":
            command = [harness.GRAPHSEER, "index", "-i", source, "-o", output, "--threads", cores]

        def build():
            before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
            run = harness.run(command, cores, harness.ROOT)
            cpu = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
            size = sum(file.stat().st_size for file in [output, *output.rglob("*")]) / 1e6
            return [cores, run.seconds, cpu, run.megabytes, size]

        return output, self.remembered(f"build-{builder}", build)

    def index(self):
        return gs.Index.load(self.built("graphseer")[0])

    def queries(self, each):
        return library_data.queries(self.data, self.options.split, each)


def building(library):
    harness.print_header("Build", "Cores", "Seconds", "CPU seconds", "Peak MB", "MB on disk")
    for builder in library.options.builders:
        cores, *figures = library.built(builder)[1]
        harness.print_row(BUILDERS[builder], cores, *(f"{figure:,.1f}" for figure in figures))


def timed(search, queries, clock=time.perf_counter):
    """The milliseconds and the result of each query."""
    rows = []
    for query in queries:
        started = clock()
        result = search(query)
        rows.append((1e3 * (clock() - started), result))
    return np.array([row[0] for row in rows]), [row[1] for row in rows]


def spread(times):
    return " / ".join(
        f"{t:,.1f}" if t >= 10 else f"{t:.2f}" for t in np.percentile(times, [50, 95])
    )


def compare(title, library, classes, ours, theirs, same):
    harness.print_header(title, "Threads", "graphseer, ms", "Peer, ms", "Ratio of medians", "Same")
    for cores in library.threads:
        rows = {}
        for name, queries in classes.items():
            with threads.limit(cores):
                ours(queries[-1]), theirs(queries[-1], cores)
                our_times, found = timed(ours, queries)
            their_times, expected = timed(partial(theirs, threads=cores), queries)
            rows[name] = np.array([our_times, their_times, list(map(same, found, expected))])
        if len(rows) > 1:
            rows["all"] = np.hstack(list(rows.values()))
        for name, (a, b, agree) in rows.items():
            ratio = f"{np.median(b) / np.median(a):.1f}"
            harness.print_row(
                name, cores, spread(a), spread(b), ratio, f"{agree.sum():.0f} of {len(a)}"
            )


def similar(library):
    index = library.index()
    compare(
        "`similar`, top 10",
        library,
        library.queries(library.options.queries),
        lambda query: index.search(query, "similar").scores,
        library_peers.open_fpsim2(library.built("fpsim2")[0]),
        lambda found, expected: np.allclose(found, expected, atol=1e-6),
    )


def exact(library):
    index, peer = library.index(), library_peers.open_substruct(library.built("substruct")[0])

    def same(found, expected):
        return found.tolist() == sorted(expected)

    compare(
        "`contains --exact`",
        library,
        library.queries(library.options.queries),
        lambda query: index.search(query, exact=True).rows,
        peer,
        same,
    )
    if library.options.smarts:
        compare(
            "`--smarts`",
            library,
            {"functional groups": PATTERNS},
            lambda query: index.search(query, smarts=True).rows,
            partial(peer, parse=Chem.MolFromSmarts),
            same,
        )


def _shortlisted(library):
    """Each ranker's search and queries. Ten exact hits would leave `contains` no near miss."""
    index, each = library.index(), library.options.scanned
    plenty = library.queries(10 * each)
    missed = {
        name: [text for text in texts if len(index.search(text, exact=True, k=10)) < 10][:each]
        for name, texts in plenty.items()
    }
    first = {name: texts[:each] for name, texts in plenty.items()}
    for name in library.options.rankers:
        stored = name == "gxnet" and library_data.ranker(library.data, library.work)
        ranker, classes = gs.get_ranker(stored or name), missed if name == "contains" else first
        queries = [text for texts in classes.values() for text in texts]
        search = partial(index.search, ranker=ranker, k=10)

        def scan(search=search, queries=queries):
            with threads.limit(library.threads[0]):
                search("CO[Si]", exhaustive=True)  # prepares the corpus, which is not counted
                times, hits = timed(partial(search, exhaustive=True), queries, time.process_time)
            return [times.tolist(), [found.scores.tolist() for found in hits]]

        yield (
            name,
            search,
            queries,
            library.remembered(f"scan-{name}-{library.options.split}-{each}", scan),
        )


def scans(library):
    """Only makes the exhaustive rankings, which `shortlist` would otherwise make first."""
    list(_shortlisted(library))


def shortlist(library):
    """On several threads, the ratio is to a scan that would use them all perfectly."""
    harness.print_header(
        "Top 10", "Threads", "Shortlist, ms", "Exhaustive, CPU ms", "Ratio of medians", "Recall"
    )
    for name, search, queries, (scan_times, best) in _shortlisted(library):
        for cores in library.threads:
            with threads.limit(cores):
                search(queries[0])
                times, hits = timed(search, queries)
            recalls = [recall(h.scores, np.array(b)) for h, b in zip(hits, best, strict=True)]
            harness.print_row(
                *(f"{name}, {len(queries)} queries", cores, spread(times), spread(scan_times)),
                f"{np.median(scan_times) / cores / np.median(times):.0f}",
                f"{np.mean(recalls):.3f} (lowest {min(recalls):.1f})",
            )


def process(library):
    """One query in a fresh process, with compiled kernels cached."""
    search = [harness.GRAPHSEER, "search", "--index", library.built("graphseer")[0], "--query"]
    drug, core = "CC(C)Cc1ccc(C(C)C(=O)O)cc1", "O=C(N)c1ccncc1"
    trained = library_data.ranker(library.data, library.work)
    commands = {
        "`chemprop --help`": [harness.peer_bin("chemprop") / "chemprop", "--help"],
        "`similar`": [*search, drug, "--ranker", "similar"],
        "`contains`, ten exact hits": [*search, core],
        "`contains`, near misses": [*search, drug],
        "trained guided match": [*search, drug, "--ranker", trained],
    }
    harness.print_header("Whole process", "Seconds", "Peak MB", "`chemprop --help` / it")
    yardstick = None
    for name, command in commands.items():
        runs = [harness.run(command, library.threads[0]) for _ in range(library.options.repeats)]
        seconds = np.median([run.seconds for run in runs])
        yardstick = yardstick or seconds
        harness.print_row(
            name, f"{seconds:.2f}", f"{runs[-1].megabytes:.0f}", f"{yardstick / seconds:.1f}"
        )


STEPS = {step.__name__: step for step in (building, similar, exact, scans, shortlist, process)}

if __name__ == "__main__":
    parser = harness.threaded_parser(__doc__)
    parser.add_argument("--work", type=Path, required=True, help="a folder for what is made once")
    parser.add_argument("--molecules", type=int, default=176_074)
    parser.add_argument("--steps", nargs="+", choices=STEPS, default=list(STEPS))
    parser.add_argument("--builders", nargs="+", choices=BUILDERS, default=list(BUILDERS))
    parser.add_argument("--queries", type=int, default=20, help="of each size")
    parser.add_argument("--scanned", type=int, default=5, help="queries of each size, for recall")
    parser.add_argument("--rankers", nargs="+", default=["contains", "gxnet"], help="shortlisted")
    parser.add_argument("--split", choices=["valid", "test"], default="test")
    parser.add_argument("--smarts", action="store_true", help="also time some SMARTS patterns")
    parser.add_argument("--repeats", type=int, default=3, help="of each whole process")
    options = parser.parse_args()
    for step in options.steps:
        print(f"\n{options.molecules:,} molecules\n")
        STEPS[step](Library(options))
