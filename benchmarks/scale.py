"""Featurising, one epoch and predicting at PCQM4M's number of rows, and at a tenth of it.

The rows are QM9's, repeated. The model is tiny, and each command has one thread. It reports CPU
time, and the peak of private (anonymous) memory summed over the command's processes; mapped files
are left out, since the system drops them when it needs the room. Linux only.
"""

import contextlib
import csv
import gzip
import itertools
import os
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import psutil

from benchmarks import harness

ROWS = 3_803_453


def write_rows(data, count, path):
    with gzip.open(data / "qm9/train.csv.gz", "rt") as file:
        real = [(row["smiles"], row["gap"]) for row in csv.DictReader(file)]
    with path.open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["smiles", "gap"])
        writer.writerows(itertools.islice(itertools.cycle(real), count))
    return path


def tiny_model(table, folder):
    """`train --from` it keeps its size."""
    from graphseer.cli import main
    from graphseer.prediction.networks.residual_expc import ResidualExpCConfig
    from graphseer.prediction.presets import PRESETS

    config = ResidualExpCConfig(n_layers=2, width=32, expanded_width=32, readout_width=32)
    PRESETS["expc", "default"] = replace(PRESETS["expc", "default"], config=config, members=1)
    main(["train", "-i", table, "-o", folder, "--epochs", "1", "--no-trees"], standalone_mode=False)
    return folder


def cost(*arguments):
    """CPU seconds and private megabytes."""
    before, peak = os.times(), 0
    process = psutil.Popen([harness.GRAPHSEER, *map(str, arguments), "--threads", "1"])
    while process.poll() is None:
        with contextlib.suppress(psutil.Error):
            family = [member.memory_info() for member in (process, *process.children(True))]
            peak = max(peak, sum(memory.rss - memory.shared for memory in family))
        time.sleep(0.2)
    if process.returncode:
        raise RuntimeError(f"graphseer {arguments[0]} failed")
    return sum(os.times()[2:4]) - sum(before[2:4]), peak / 1e6


def main(data, sizes, trains, folder):
    tiny = tiny_model(write_rows(data, 1000, folder / "few.csv"), folder / "tiny")
    harness.print_header("Command", "Rows", "CPU seconds", "Peak private MB")
    totals = []
    for rows in sizes:
        table, features = write_rows(data, rows, folder / "rows.csv"), folder / f"features-{rows}"
        model = folder / f"model-{rows}" if trains else tiny
        costs = []
        for command in (
            ["featurize", "-i", table, "-o", features, "--model", tiny],
            ["train", "-i", features, "-o", model, "--from", tiny, "--epochs", 1, "--no-trees"],
            ["predict", "-i", features, "-o", folder / "predicted.csv", "--model", model],
        ):
            if command[0] == "train" and not trains:
                continue
            costs.append(cost(*command))
            harness.print_row(command[0], f"{rows:,}", *(f"{x:,.0f}" for x in costs[-1]))
        totals.append(sum(seconds for seconds, _ in costs))
    growth = sizes[-1] / sizes[0], totals[-1] / totals[0]
    print("\n{:.1f} times the rows took {:.1f} times as long".format(*growth))


if __name__ == "__main__":
    parser = harness.parser(__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[ROWS // 10, ROWS])
    parser.add_argument("--no-training", action="store_true")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        main(options.data, options.rows, not options.no_training, Path(scratch))
