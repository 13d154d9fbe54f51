"""Options that several commands share."""

import time
from pathlib import Path
from typing import Any

import click

STARTED = time.monotonic()
PATH = click.Path(path_type=Path)


def given(**settings: Any) -> dict[str, Any]:
    """The settings that the user gave, so that the others keep the library's defaults."""
    return {name: value for name, value in settings.items() if value is not None}


def _to_deadline(ctx: click.Context, param: click.Parameter, seconds: float | None) -> float | None:
    # Starting the interpreter, saving and unloading torch take about a second in all.
    return None if seconds is None else STARTED + seconds - 1.0 - 0.005 * seconds


threads = click.option(
    "--threads", type=click.IntRange(1), metavar="N", help="Cores to use.  [default: all]"
)
seed = click.option(
    "--seed",
    type=click.IntRange(0, 2**32 - 1),
    default=0,
    metavar="N",
    help="Seed of the split and the training.  [default: 0]",
)
time_limit = click.option(
    "--time-limit",
    "deadline",
    type=click.FloatRange(0, min_open=True),
    callback=_to_deadline,
    metavar="SECONDS",
    help="Finish within this time; the schedule is fitted to it.",
)
device = click.option(
    "--device",
    type=click.Choice(["auto", "cpu", "cuda"]),
    default="auto",
    help="auto takes a GPU if there is one.",
)
precision = click.option(
    "--precision",
    type=click.Choice(["auto", "fp32", "bf16"]),
    default="auto",
    help="auto takes bf16 where the hardware has it.",
)
model = click.option(
    "--model",
    "folder",
    type=PATH,
    metavar="DIR",
    help="A model folder.  [default: the bundled HOMO-LUMO gap model]",
)
smiles_column = click.option(
    "--smiles-column", metavar="NAME", help="The column of SMILES.  [default: found by itself]"
)
CONFORMERS = click.Choice(["none", "fast", "paper"])
MOLECULES_HELP = "A table, .smi or SDF file of molecules, or a featurised folder."
molecules = click.option("-i", "--input", "source", type=PATH, required=True, help=MOLECULES_HELP)
