"""Every command and Python call that predicts, on one molecule, a thousand and a hundred thousand.

The molecules are those of HIV, shuffled and repeated; nothing was tuned on them. Work that takes
minutes at the largest size stops at a smaller one.
"""

import os
import re
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

import pandas as pd
import psutil

import graphseer as gs
from benchmarks import harness
from benchmarks.harness import GRAPHSEER

TARGET = "HIV_active"
ALL, SOME, FEW = 100_000, 10_000, 1_000
# Each with the most rows that it gets. IN is the table, and MODEL a default model from `train`.
COMMANDS = {
    **{f"predict -i IN -o out.{kind}": ALL for kind in ("csv", "parquet", "jsonl", "xlsx")},
    "predict -i IN -o out.sdf": ALL,
    "predict -i IN -o out.html": ALL,
    "predict -i IN -o out.csv --model MODEL": ALL,
    "predict -i IN -o out.csv --measured MEASURED": SOME,
    "predict -i IN -o out.csv --explain": FEW,
    "evaluate -i IN --model MODEL": ALL,
    "featurize -i IN -o features --conformers none": ALL,
    "predict -i features -o out.csv": ALL,
    "featurize -i IN -o conformers": FEW,
}
COLD = [name for name in COMMANDS if name.endswith(("IN -o out.csv", "MODEL", "explain", "none"))]


def calls(model, estimator):
    return {
        "gs.predict": (gs.predict, ALL),
        "ExpCClassifier.predict_proba": (estimator.predict_proba, ALL),
        'gs.featurize(conformers="none")': (lambda smiles: gs.featurize(smiles, "none"), ALL),
        "gs.featurize": (gs.featurize, FEW),
        "gs.explain": (gs.explain, FEW),
        "gs.Model.load": (lambda _: gs.Model.load(model), 1),
    }


def cpu_time():
    """Of this process, its workers and the commands that it has run."""
    workers = sum(sum(child.cpu_times()[:2]) for child in psutil.Process().children())
    return time.process_time() + sum(os.times()[2:4]) + workers


def seconds(command, table, folder, clock):
    """Of a whole process, whose outputs go beside its table."""
    names = {"IN": table, "MODEL": folder / "model", "MEASURED": folder / "measured.csv"}
    words = [names.get(word, word) for word in command.split()]
    if words[0] == "featurize":  # which would reuse the shards
        shutil.rmtree(table.parent / words[4], ignore_errors=True)
    start = clock()
    subprocess.run([GRAPHSEER, *words], cwd=table.parent, check=True, capture_output=True)
    return clock() - start


def milliseconds(call, smiles, clock):
    """Of a call in a session that has made one before."""
    call(smiles[:1])
    repeats, start = 20 if len(smiles) == 1 else 1, clock()
    for _ in range(repeats):
        call(smiles)
    return 1000 * (clock() - start) / repeats


def print_sizes(title, work, sizes, measure):
    """`work` gives the most rows for each name."""
    harness.print_header(title, *(f"{size:,}" for size in sizes))
    for name, most in work.items():
        cells = [f"{measure(name, size):,.1f}" if size <= most else "" for size in sizes]
        if most == SOME and sizes[-1] > SOME:
            cells[-1] = f"{measure(name, SOME):,.1f} for {SOME:,}"
        harness.print_row(f"`{name}`", *cells)
    print()


def main(data, sizes, parts, only, clock, folder):
    hiv = pd.read_csv(data / "moleculenet/HIV.csv.gz").sample(frac=1, random_state=0)
    hiv = pd.concat([hiv] * (1 + sizes[-1] // len(hiv)))
    hiv[:SOME].to_csv(folder / "measured.csv", index=False)

    def table(rows):
        (path := Path(folder, str(rows), "rows.csv")).parent.mkdir(exist_ok=True)
        hiv[:rows].to_csv(path, index=False)
        return path

    # Speed does not depend on the weights, so the networks are trained only briefly.
    estimator = gs.ExpCClassifier(epochs=1, random_state=0).fit(hiv.smiles[:FEW], hiv[TARGET][:FEW])
    estimator.save(folder / "model")
    gs.explain(
        "CCO", estimator.model_, measured=table(9)
    )  # numba compiles once for each installation
    gs.featurize("CCO")
    gs.predict("CCO")
    if "commands" in parts:
        work = {name: most for name, most in COMMANDS.items() if re.search(only, name)}
        print_sizes("Seconds", work, sizes, lambda name, n: seconds(name, table(n), folder, clock))
    if "calls" in parts:
        known, smiles = calls(folder / "model", estimator), list(hiv.smiles)
        work = {name: most for name, (_, most) in known.items() if re.search(only, name)}
        print_sizes(
            "Milliseconds",
            work,
            sizes,
            lambda name, n: milliseconds(known[name][0], smiles[:n], clock),
        )
    if "installs" in parts:
        harness.print_header("One molecule, seconds", "First run", "Read-only: first", "second")
        for name in (name for name in COLD if re.search(only, name)):
            with harness.fresh_install():
                times = [seconds(name, table(1), folder, clock)]
            with harness.fresh_install(read_only=True):
                times += [seconds(name, table(1), folder, clock) for _ in range(2)]
            harness.print_row(f"`{name}`", *(f"{each:.1f}" for each in times))


if __name__ == "__main__":
    parser = harness.parser(__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[1, FEW, ALL])
    kinds = ["commands", "calls", "installs"]
    parser.add_argument("--parts", nargs="+", choices=kinds, default=kinds)
    parser.add_argument("--only", default="", help="a pattern for the names of the rows")
    parser.add_argument("--cpu", action="store_true", help="CPU time on one core, not wall time")
    options = parser.parse_args()
    if options.cpu:
        os.sched_setaffinity(0, harness.CORES[-1:])
    clock = cpu_time if options.cpu else time.perf_counter
    with tempfile.TemporaryDirectory() as scratch:
        main(options.data, sorted(options.rows), options.parts, options.only, clock, Path(scratch))
