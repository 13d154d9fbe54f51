"""The command line: parse, call, print. Heavy imports stay inside the commands."""

import atexit
import gc
from typing import Any

import click

from graphseer import __version__
from graphseer.cli import (
    evaluate,
    index,
    kdd,
    predict,
    search,
    serve,
    study,
    task,
    train,
    train_ranker,
)
from graphseer.errors import InputError


class _Program(click.Group):
    """Turns what the user can mend into one line, without a traceback."""

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # click leaves quietly, as `| head` expects
        except (InputError, OSError) as error:
            raise click.ClickException(str(error)) from None


@click.group(cls=_Program, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="graphseer")
def main() -> None:
    """Predict molecular properties and search collections of graphs."""
    # Each full collection walks the objects of torch and numba for a tenth of a second.
    gc.set_threshold(10_000)
    atexit.register(gc.freeze)


main.add_command(predict.predict)
main.add_command(train.train)
main.add_command(predict.featurize)
main.add_command(evaluate.evaluate)
main.add_command(index.index)
main.add_command(search.search)
main.add_command(train_ranker.train_ranker)
main.add_command(serve.serve)
main.add_command(task.task)
main.add_command(study.study)
main.add_command(kdd.ogb_submit)
main.add_command(kdd.fit_noise)
