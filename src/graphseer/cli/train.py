"""`graphseer train`."""

import time
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from graphseer.cli import options
from graphseer.cli.terminal import counting, say, training_bar
from graphseer.errors import InputError

if TYPE_CHECKING:
    from graphseer.chem.columns import Featurisation
    from graphseer.prediction.datasets import Dataset


@click.command()
@options.molecules
@click.option("-o", "--output", type=options.PATH, required=True, help="The model folder to write.")
@click.option(
    "--target",
    "targets",
    multiple=True,
    metavar="COLUMN ...",
    help="What to predict.  [default: every numeric column that is not an id]",
)
@click.argument("more_targets", nargs=-1, metavar="")
@click.option(
    "--valid", type=options.PATH, help="Validation molecules.  [default: a tenth of the input]"
)
@click.option(
    "--arch", type=click.Choice(["expc", "graphormer"]), default="expc", show_default=True
)
@click.option(
    "--preset",
    type=click.Choice(["default", "paper"]),
    default="default",
    help="default suits a laptop; paper has the published sizes and needs a GPU.",
)
@click.option(
    "--conformers",
    type=options.CONFORMERS,
    help="Graphormer's 3D coordinates.  [default: those of a featurised input, else the preset's]",
)
@click.option(
    "--epochs", type=click.IntRange(1), metavar="N", help="[default: by the number of rows]"
)
@options.time_limit
@options.seed
@options.smiles_column
@options.threads
@options.device
@options.precision
def train(
    source: Path,
    output: Path,
    targets: tuple[str, ...],
    more_targets: tuple[str, ...],
    valid: Path | None,
    arch: str,
    preset: str,
    conformers: str | None,
    epochs: int | None,
    deadline: float | None,
    seed: int,
    smiles_column: str | None,
    threads: int | None,
    device: str,
    precision: str,
) -> None:
    """Train a model on a table of molecules and measured values."""
    if more_targets and not targets:
        raise click.UsageError(f"Got unexpected extra argument ({more_targets[0]})")
    from graphseer import threads as budget
    from graphseer.formats.atomic import refuse_overwriting
    from graphseer.formats.featurised import stored_featurisation
    from graphseer.prediction.manifest import MODEL

    refuse_overwriting(output, source, valid)
    MODEL.check_destination(output)
    if source.is_dir():
        conformers = conformers or stored_featurisation(source).conformers

    from graphseer.prediction.fitting import train_model
    from graphseer.prediction.presets import get_preset

    chosen = get_preset(arch, preset, conformers)
    reading = chosen.featurisation, threads, smiles_column, deadline
    data = load_dataset(source, targets + more_targets, *reading)
    names = data.labels.names
    data, held_out = (data, load_dataset(valid, names, *reading)) if valid else data.split(seed)
    if deadline and any(data.labels.yes_no()):
        deadline -= 1  # scoring them imports scikit-learn
    say(f"Targets: {', '.join(names)}.")
    say(f"Training {arch} on {len(data):,} molecules, validating on {len(held_out):,}.")
    with budget.limit(threads):
        with training_bar() as report:
            model = train_model(
                data,
                held_out,
                chosen,
                epochs=epochs,
                seed=seed,
                deadline=deadline,
                device=device,
                precision=precision,
                report=report,
            )
        model.save(output)
    for name, metrics in model.training["validation"].items():
        say(f"Validation, {name}: " + ", ".join(f"{k} {v:.5g}" for k, v in metrics.items()))
    for target, factor in zip(model.targets, model.interval_factors, strict=True):
        if factor is None and not target.yes_no:
            say(f"{target.name} gets no intervals: they need nine validation values.")
    if deadline and not epochs and model.training["epochs"] < 3:
        say("The time limit left too little time to train well. Expect a poor model.")
    say(f"Saved {output} after {model.training['epochs']:g} epochs.")


def load_dataset(
    path: Path,
    targets: Sequence[str],
    featurisation: "Featurisation",
    threads: int | None,
    smiles_column: str | None,
    deadline: float | None = None,
) -> "Dataset":
    from graphseer import threads as budget
    from graphseer.formats.featurised import open_source
    from graphseer.prediction.datasets import read_dataset

    with (
        open_source(path, featurisation, budget.workers(threads), smiles_column) as source,
        counting("Reading") as show,
    ):

        def on_rows(done: int) -> None:
            show(done)
            if done and deadline and time.monotonic() > deadline:
                raise InputError(
                    f"The time limit ran out after featurising {done:,} rows of {path}. "
                    "Raise it, or run `graphseer featurize` first."
                )

        return read_dataset(source, targets, say, on_rows)
