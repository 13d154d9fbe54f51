"""Progress and summaries, on standard error."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import click

from graphseer.threads import launched_by_torchrun

if TYPE_CHECKING:
    from graphseer.training.loop import Checkpoint, Reporter


def say(message: str) -> None:
    if _speaks():
        click.echo(message, err=True)


def _speaks() -> bool:
    return not launched_by_torchrun() or os.environ["RANK"] == "0"


@contextmanager
def _bar(title: str, total: float | None) -> Iterator[Callable[[float, str], None]]:
    if not (sys.stderr.isatty() and _speaks()):
        yield lambda done, text: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    columns = title, BarColumn(), TimeElapsedColumn(), TextColumn("{task.description}")
    with Progress(
        *columns,
        console=Console(stderr=True),
        transient=True,
        refresh_per_second=2,
        redirect_stdout=False,
    ) as progress:
        task = progress.add_task("", total=total)
        yield lambda done, text: progress.update(task, completed=done, description=text)


@contextmanager
def counting(title: str, unit: str = "rows") -> Iterator[Callable[[int], None]]:
    """A bar for a stream of unknown length; call it with the count so far."""
    with _bar(title, None) as update:
        yield lambda done: update(done, f"{done:,} {unit}")


@contextmanager
def training_bar() -> Iterator["Reporter"]:
    """A bar for `training.loop.fit`. Off a terminal, a line for each tenth of the run."""
    on_terminal = sys.stderr.isatty()
    tenths = 0

    def report(progress: float, best: "Checkpoint | None") -> None:
        nonlocal tenths
        text = f"{progress:.0%}"
        if best:
            text += f", best validation score {abs(best.valid_error):.4g}"
        update(progress, text)
        tenths = min(tenths, int(10 * progress))  # some rankers repeat their schedule
        if not on_terminal and int(10 * progress) > tenths:
            tenths = int(10 * progress)
            say(f"Training: {text}")

    with _bar("Training", 1) as update:
        yield report
