"""`graphseer train` against `chemprop train` on the QM9 gap, as whole processes."""

import tempfile
from pathlib import Path

import pandas as pd

from benchmarks import harness
from benchmarks.harness import GRAPHSEER, run
from benchmarks.predict import head

ROWS = {"train": 10_000, "valid": 1_000, "test": 2_000}


def error(table, predictions, column):
    return (pd.read_csv(predictions)[column] - pd.read_csv(table)["gap"]).abs().mean()


def main(data, thread_counts, losses, folder):
    chemprop = harness.peer_bin("chemprop") / "chemprop"
    train, valid, test = (
        head(data / f"qm9/{split}.csv.gz", n, folder / f"{split}.csv") for split, n in ROWS.items()
    )
    ours = [GRAPHSEER, "train", "--valid", valid, "--target", "gap", "-o", folder / "ours", "-i"]
    run([*ours, valid, "--epochs", 1], 1)  # numba compiles once for each installation

    harness.print_header("Command", "Threads", "Seconds", "Test MAE (eV)")
    for threads in thread_counts:
        results = {}
        for loss in losses:
            saved = folder / f"{loss}-{threads}"
            columns = ["-s", "smiles", "--target-columns", "gap"]
            command = [
                chemprop,
                "train",
                "-i",
                train,
                valid,
                test,
                *columns,
                "-l",
                loss,
                "-o",
                saved,
            ]
            seconds = run([*command, "--pytorch-seed", 0], threads).seconds
            results[loss] = error(test, saved / "model_0/test_predictions.csv", "gap"), seconds
            harness.print_row(
                f"chemprop train -l {loss}", threads, f"{seconds:.0f}", f"{results[loss][0]:.4f}"
            )
        losses = [min(results, key=results.get)]  # the better loss does not depend on the threads
        for share in (5, 2):
            limit = int(results[losses[0]][1] / share)
            seconds = run([*ours, train, "--time-limit", limit], threads).seconds
            run(
                [
                    GRAPHSEER,
                    "predict",
                    "-i",
                    test,
                    "--model",
                    folder / "ours",
                    "-o",
                    folder / "p.csv",
                ],
                threads,
            )
            found = error(test, folder / "p.csv", "pred_gap")
            harness.print_row(
                f"graphseer train --time-limit {limit}", threads, f"{seconds:.0f}", f"{found:.4f}"
            )


if __name__ == "__main__":
    parser = harness.threaded_parser(__doc__)
    parser.add_argument("--losses", nargs="+", default=["mse", "mae"], help="Chemprop's, to try")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        main(options.data, options.threads, options.losses, Path(scratch))
