"""The KDD Cup recipe at laptop size on pcqm4m + pubchem_gap, and what Graphormer's 3D parts add."""

import subprocess
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np

from benchmarks import harness
from benchmarks.bundled_model import GAP_SETS, TARGET, table
from benchmarks.harness import GRAPHSEER
from graphseer.cli.reading import load_dataset
from graphseer.execution.processes import map_in_processes
from graphseer.prediction.datasets import Dataset
from graphseer.prediction.fitting import fit_network
from graphseer.prediction.model import Model
from graphseer.prediction.plans import Plan
from graphseer.prediction.presets import get_preset
from graphseer.prediction.targets import Target, mean_error

PRESET = get_preset("graphormer")
VARIANTS = {
    "The laptop preset": PRESET,
    "Without 3D distances": get_preset("graphormer", conformers="none"),
    "With the release's wide kernels": replace(
        PRESET, config=replace(PRESET.config, narrow_kernels=False)
    ),
    "Without bond noise": PRESET.with_noise((0.0, 0.0)),
}


def featurised(data, work, split):
    if not (folder := work / split).exists():
        work.mkdir(parents=True, exist_ok=True)
        table(data, GAP_SETS, split)[["smiles", TARGET]].to_csv(work / "table.csv", index=False)
        subprocess.run([GRAPHSEER, "featurize", "-i", work / "table.csv", "-o", folder], check=True)
    rows = load_dataset(folder, [TARGET], Plan(recipe="kdd2021").featurisation, None, None)
    return Dataset.of(rows.graphs(), rows.labels)


def error(member, targets, rows):
    outputs = rows.map(lambda graphs: member.outputs(graphs, "auto"))[:, 0]
    return mean_error(targets, outputs, rows.labels), outputs


def recipe(work, test, epochs):
    if not (folder := work / f"recipe-{epochs}").exists():
        command = [GRAPHSEER, "train", "-i", work / "train", "--valid", work / "valid"]
        command += ["-o", folder, "--recipe", "kdd2021", "--epochs", str(epochs)]
        subprocess.run(command, check=True)
    model = Model.load(folder)
    errors, outputs = map(
        np.array, zip(*(error(m, model.targets, test) for m in model.members), strict=True)
    )
    families = np.array([member["family"] for member in model.training["members"]])
    harness.print_header("Model", "Test MAE (eV)")
    for family in sorted(set(families)):
        own = errors[families == family]
        harness.print_row(f"{family}, best and worst member", f"{own.min():.4f}, {own.max():.4f}")
    whole = np.einsum("m,mrt->rt", model.weights, outputs)
    harness.print_row("The recipe", f"{mean_error(model.targets, whole, test.labels):.4f}")


def ablation(train, valid, test, epochs, seeds, workers):
    targets = [Target.describing(TARGET, train.labels.values, False)]

    def run(job):
        preset, seed = job
        member, _ = fit_network(train, valid, targets, preset, epochs=epochs, seed=seed)
        return error(member, targets, test)[0]

    errors = map_in_processes(run, product(VARIANTS.values(), range(seeds)), workers)
    harness.print_header("Graphormer", "Test MAE (eV), by seed")
    for name in VARIANTS:
        harness.print_row(name, ", ".join(f"{next(errors):.4f}" for _ in range(seeds)))


if __name__ == "__main__":
    parser = harness.parser(__doc__)
    parser.add_argument("--work", type=Path, default=harness.ROOT / "build/recipe")
    parser.add_argument("--epochs", type=int, default=36, help="of each member of the recipe")
    parser.add_argument("--ablation-epochs", type=int, default=36)
    parser.add_argument("--seeds", type=int, default=3, help="of each variant in the ablation")
    parser.add_argument("--workers", type=int, default=len(harness.CORES), help="of the ablation")
    options = parser.parse_args()
    splits = [featurised(options.data, options.work, name) for name in ("train", "valid", "test")]
    recipe(options.work, splits[2], options.epochs)
    ablation(*splits, options.ablation_epochs, options.seeds, options.workers)
