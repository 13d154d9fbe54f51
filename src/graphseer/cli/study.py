"""`graphseer study`: every ranker on every task."""

import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import click

from graphseer.cli import options
from graphseer.cli.terminal import say


@click.command()
@click.option(
    "--data",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="A folder with tu/NAME.zip and squad/. CLEVR is generated.",
)
@click.option(
    "-o", "--output", type=options.PATH, required=True, metavar="DIR", help="The study's folder."
)
@click.option("--quick", is_flag=True, help="Small tasks and brief training: a check, in minutes.")
@click.option("--task", "tasks", multiple=True, metavar="NAME", help="Only these tasks.")
@click.option("--ranker", "rankers", multiple=True, metavar="NAME", help="Only these rankers.")
@click.option(
    "--cap",
    type=click.FloatRange(0, min_open=True),
    metavar="SECONDS",
    help="The longest that one ranker may train.  [default: no limit]",
)
@click.option(
    "--pause-after",
    type=click.FloatRange(0),
    metavar="SECONDS",
    help="Start no run that would pass this time. The same command resumes.",
)
@click.option(
    "--vectors/--no-vectors",
    default=None,
    help="Word vectors for SQuAD, which need the text extra.  [default: unless --quick]",
)
@options.seed
@options.threads
def study(
    data: Path | None,
    output: Path,
    quick: bool,
    tasks: Sequence[str],
    rankers: Sequence[str],
    cap: float | None,
    pause_after: float | None,
    vectors: bool | None,
    seed: int,
    threads: int | None,
) -> None:
    """Compare all rankers on SQuAD, CLEVR and TU sets. Resumes where it stopped."""
    deadline = None if pause_after is None else time.monotonic() + pause_after
    import torch  # noqa: F401  (before `limit`, so that the budget covers it)

    from graphseer.search.study import plan
    from graphseer.search.study.report import write_report
    from graphseer.search.study.runs import run_study
    from graphseer.threads import limit

    tasks = _chosen("--task", tasks, (*plan.TASKS, *plan.SUBGRAPH_TASKS)) or plan.TASKS
    rankers = _chosen("--ranker", rankers, plan.RANKERS) or plan.RANKERS
    sizes = replace(plan.QUICK if quick else plan.Sizes(), seed=seed)
    sizes = sizes if vectors is None else replace(sizes, vectors=vectors)
    cap = cap or (plan.QUICK_CAP if quick else None)
    with limit(threads):
        complete = run_study(output, data, sizes, tasks, rankers, cap, deadline, say)
    click.echo(write_report(output), nl=False)
    say(f"Wrote the results to {output}." + " Run the same command to go on." * (not complete))


def _chosen(option: str, names: Sequence[str], known: Sequence[str]) -> list[str]:
    spelling = {name.casefold(): name for name in known}
    for name in names:
        if name.casefold() not in spelling:
            raise click.BadParameter(
                f"{name!r} is not one of: {', '.join(known)}.", param_hint=option
            )
    return [spelling[name.casefold()] for name in names]
