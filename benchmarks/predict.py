"""`graphseer predict` and `--help` against Chemprop, as whole processes."""

import gzip
import itertools
import statistics
import tempfile
from pathlib import Path

from benchmarks import harness
from benchmarks.harness import GRAPHSEER, run

ROWS = 50_000


def head(source, rows, destination):
    with gzip.open(source, "rt") as lines:
        destination.write_text("".join(itertools.islice(lines, rows + 1)))
    return destination


def main(data, thread_counts, folder):
    chemprop = harness.peer_bin("chemprop") / "chemprop"
    corpus, out = data / "corpus/moses_test.csv.gz", folder / "out.csv"
    molecules = head(corpus, ROWS, folder / "molecules.csv")
    # Speed does not depend on the weights, so both default networks are trained only briefly.
    tiny = head(data / "pcqm4m/train.csv.gz", 300, folder / "tiny.csv")
    run(
        [
            chemprop,
            "train",
            "-i",
            tiny,
            "--target-columns",
            "homolumogap",
            "--epochs",
            3,
            "-o",
            folder / "peer",
        ],
        1,
    )
    run([GRAPHSEER, "train", "-i", tiny, "--epochs", 1, "-o", folder / "ours"], 1)
    ours = [GRAPHSEER, "predict", "-o", out, "-i"]
    run([*ours, tiny], 1)  # numba compiles once for each installation
    peer = [
        chemprop,
        "predict",
        "-i",
        molecules,
        "-o",
        out,
        "--model-path",
        folder / "peer/model_0/best.pt",
    ]

    harness.print_header("Command", "Threads", "Seconds", "Molecules/s", "Peak MB")
    for threads in thread_counts:
        # With its own featuriser, Chemprop gains from worker processes.
        workers = ["--num-workers", threads] if threads > 1 else []
        commands = {
            "graphseer predict, bundled model": [*ours, molecules],
            "graphseer predict, a model from `train`": [
                *ours,
                molecules,
                "--model",
                folder / "ours",
            ],
            "chemprop predict": [*peer, *workers],
            "chemprop predict, cuik-molmaker": [
                *peer,
                *workers,
                "--use-cuikmolmaker-featurization",
            ],
        }
        for name, command in commands.items():
            done = run(command, threads)
            harness.print_row(
                name,
                threads,
                f"{done.seconds:.1f}",
                f"{ROWS / done.seconds:,.0f}",
                f"{done.megabytes:,.0f}",
            )
    if 1 in thread_counts:
        print(f"\nPeak memory on the whole corpus: {run([*ours, corpus], 1).megabytes:,.0f} MB")
        for program in (GRAPHSEER, chemprop):
            seconds = statistics.median(run([program, "--help"], 1).seconds for _ in range(3))
            print(f"{Path(program).name} --help: {seconds:.3f} s")


if __name__ == "__main__":
    options = harness.threaded_parser(__doc__).parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        main(options.data, options.threads, Path(scratch))
