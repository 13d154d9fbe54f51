"""MAP of the neural baselines on the IsoNet sets, and of `--arch auto` on same-class Mutagenicity.

Both rank the whole corpus for each test query, with default settings.
"""

import time

import graphseer as gs
from benchmarks import harness, retrieval_peers
from benchmarks.retrieval import ISONET_SETS, isonet_task, show, splits
from graphseer.search.auto import choose_ranker
from graphseer.search.study.plan import TRAINED
from graphseer.search.tasks.tu import same_class_task
from graphseer.search.training import fit_ranker

NETWORKS = ("isonet", "gmn-match", "gmn-embed")


def on_isonet(data, name, networks):
    train, valid, test = isonet_task(data, name)
    for network in networks:
        (arch, settings), started = TRAINED[network], time.process_time()
        ranker = fit_ranker(train, valid, arch, **settings)
        seconds = f"{time.process_time() - started:.0f}"
        show(name, network, test.average_precisions(ranker), seconds)


def on_mutagenicity(data):
    train, valid, test = splits(same_class_task(gs.read(data / "tu/Mutagenicity.zip")))
    started = time.process_time()
    ranker = choose_ranker(train, valid)
    seconds, kept = f"{time.process_time() - started:.0f}", getattr(ranker, "arch", ranker)
    show("Mutagenicity", f"auto, which kept {kept}", test.average_precisions(ranker), seconds)
    show("Mutagenicity", "wl", test.average_precisions("wl"))
    show("Mutagenicity", "random", retrieval_peers.at_random(test))


if __name__ == "__main__":
    works = ("Mutagenicity", *ISONET_SETS)
    parser = harness.parser(__doc__)
    parser.add_argument("--only", nargs="+", choices=works, default=works)
    parser.add_argument("--networks", nargs="+", choices=NETWORKS, default=NETWORKS)
    options = parser.parse_args()
    harness.print_header("Work", "Ranker", "MAP", "95% interval", "Training, CPU seconds")
    for work in options.only:
        if work in ISONET_SETS:
            on_isonet(options.data, work, options.networks)
        else:
            on_mutagenicity(options.data)
