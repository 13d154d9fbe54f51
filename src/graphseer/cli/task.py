"""`graphseer task`: retrieval tasks as corpus, queries and qrels files."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from graphseer.cli import options
from graphseer.cli.rankers import left_out, working
from graphseer.cli.terminal import say

if TYPE_CHECKING:
    from graphseer.search.tasks.task import Task


def _count(name: str, text: str, least: int = 1) -> Callable:
    return click.option(name, type=click.IntRange(least), metavar="N", help=text)


def _sizes(name: str, text: str) -> Callable:
    return click.option(name, type=click.IntRange(1), nargs=2, metavar="MIN MAX", help=text)


output = click.option(
    "-o", "--output", type=options.PATH, required=True, metavar="DIR", help="Folder to write."
)
candidates = _count("--candidates", "Judge each query on a sample of this many graphs.", 2)


@click.group()
def task() -> None:
    """Build a retrieval task: corpus, queries and qrels files."""


@task.command()
@click.option(
    "-i",
    "--input",
    "source",
    type=options.PATH,
    required=True,
    help="SQuAD's JSON, or a folder with sentences.conllu and questions.conllu.",
)
@output
@_count("--articles", "Use only the first articles.", 2)
@_count("--queries", "Use a sample of the questions.", 2)
@candidates
@options.seed
@options.threads
def squad(source: Path, output: Path, **settings: Any) -> None:
    """From a question to its answer sentence; articles are held out."""
    from graphseer.search.tasks.squad import squad_task

    _build(partial(squad_task, source), output, source, options.given(**settings))


@task.command()
@click.option("-i", "--input", "source", type=options.PATH, help="Real scenes, in CLEVR's JSON.")
@output
@click.option(
    "--noise", type=click.FloatRange(0), metavar="SIGMA", help="On colours and sizes.  [default: 0]"
)
@_count("--queries", "Queries, a third of them held out.  [default: 150]", 5)
@_count("--objects", "Objects in a query cut from a real scene.  [default: 3]")
@candidates
@options.seed
@options.threads
def clevr(source: Path | None, output: Path, **settings: Any) -> None:
    """From objects to the scenes that hold them; generated without -i."""
    from graphseer.search.tasks.clevr import generated_task, scenes_task

    given = options.given(**settings)
    if source is None:
        _refuse(given, ["objects"], "-i")
    _build(scenes_task if source else generated_task, output, source, given, reads=True)


@task.command()
@click.option(
    "-i",
    "--input",
    "source",
    type=options.PATH,
    required=True,
    help="A TU folder or zip, or any other file of graphs.",
)
@output
@click.option(
    "--relevance", type=click.Choice(["class", "subgraph"]), default="class", show_default=True
)
@_count("--queries", "Queries, a third of them held out.  [default: class 300, subgraph 150]", 2)
@candidates
@click.option("--column", metavar="NAME", help="class: the column of classes.  [default: class]")
@_count("--corpus", "subgraph: fragments in the corpus.  [default: 800]", 4)
@_sizes("--query-sizes", "subgraph: nodes in a query.  [default: 6 10]")
@_sizes("--corpus-sizes", "subgraph: nodes in a corpus graph.  [default: 12 15]")
@click.option(
    "--labels/--no-labels", default=None, help="subgraph: labels must match, or are dropped."
)
@click.option(
    "--noise",
    type=click.FloatRange(0),
    metavar="SIGMA",
    help="subgraph: replace node labels by one-hot vectors with this noise.",
)
@options.seed
@options.threads
def tu(source: Path, output: Path, relevance: str, **settings: Any) -> None:
    """From a graph to those of its class, or to those that contain it."""
    from graphseer.search.tasks.tu import same_class_task, subgraph_task

    given = options.given(**settings)
    if relevance == "class":
        names = ["corpus", "query_sizes", "corpus_sizes", "labels", "noise"]
        _refuse(given, names, "--relevance subgraph")
    else:
        _refuse(given, ["column"], "--relevance class")
    builder: Callable = same_class_task if relevance == "class" else subgraph_task
    _build(builder, output, source, given, reads=True)


def _refuse(given: dict[str, Any], names: list[str], needed: str) -> None:
    for name in names:
        if name in given:
            raise click.UsageError(f"--{name.replace('_', '-')} needs {needed}.")


def _build(
    make: Callable[..., "Task"],
    output: Path,
    source: Path | None,
    given: dict[str, Any],
    reads: bool = False,
) -> None:
    """If it `reads`, the source's graphs are the first argument of `make`."""
    from graphseer.formats.atomic import refuse_overwriting
    from graphseer.formats.read import read
    from graphseer.search.tasks.task import TASK_FOLDER

    refuse_overwriting(output, source)
    TASK_FOLDER.check_destination(output)
    candidates, threads = given.pop("candidates", None), given.pop("threads", None)
    with working(threads):
        if reads and source:
            make = partial(make, read(source, skip=left_out, threads=threads))
        built = make(**given).sampled(candidates, given["seed"])
    built.write(output)
    held = int(built.held_out.sum())
    say(
        f"Wrote {output}: {len(built.corpus):,} graphs, "
        f"{len(built.queries) - held:,} training queries and {held:,} test queries."
    )
