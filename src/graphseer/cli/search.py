"""The `index`, `search` and `train-ranker` commands."""

import json
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click

from graphseer.cli import options
from graphseer.cli.options import PATH
from graphseer.cli.terminal import say, training_bar

# The other parameters of the functions that settings are passed through.
_NOT_SETTINGS = {"ranker", "judged", "train", "valid", "arch", "encoding", "recipe", "seed"}
_NOT_SETTINGS |= {"deadline", "report", "say", "cls"}

vectors = click.option(
    "--vectors",
    is_flag=False,
    flag_value="default",
    metavar="[MODEL]",
    callback=lambda ctx, param, name: {"default": True, "none": False}.get(name, name),
    help="Give the words of sentences vectors from this model, or 'none'.  "
    "[default: all-MiniLM-L6-v2; `index` leaves CoNLL-U without]",
)
other_settings = click.option(
    "--set",
    "others",
    multiple=True,
    metavar="NAME=VALUE",
    help="Any other setting of the ranker, such as beam_width=64.",
)


@contextmanager
def _working(threads: int | None) -> Iterator[None]:
    """Within the thread budget, and with each warning as one plain line."""
    from graphseer.threads import limit

    with limit(threads), warnings.catch_warnings():
        warnings.showwarning = lambda message, *where, **rest: say(f"Warning: {message}")
        yield


def _left_out(problem: str) -> None:
    say(f"Left out: {problem}")


@click.command()
@click.option("-i", "--input", "source", type=PATH, required=True, help="Graphs or molecules.")
@click.option("-o", "--output", type=PATH, required=True, metavar="DIR", help="The index.")
@options.smiles_column
@vectors
@options.threads
def index(source: Path, output: Path, threads: int | None, **reading: Any) -> None:
    """Index a file of graphs, molecules or sentences for `search`."""
    from graphseer.formats.atomic import refuse_overwriting
    from graphseer.formats.read import read
    from graphseer.search.index import INDEX_FOLDER, Index

    refuse_overwriting(output, source)
    INDEX_FOLDER.check_destination(output)
    with _working(threads):
        graphs = read(source, skip=_left_out, threads=threads, **reading)
        built = Index.build(graphs, output, source.name)
    say(f"Indexed {len(built):,} graphs in {output}.")


@click.command()
@click.option("--index", "folder", type=PATH, required=True, metavar="DIR", help="From `index`.")
@click.option("--query", metavar="TEXT", help="A SMILES, a sentence or a graph in JSON.")
@click.option(
    "--queries", type=PATH, metavar="FILE", help="Many, in any format that `index` reads."
)
@click.option(
    "--ranker",
    default="contains",
    show_default=True,
    metavar="NAME|DIR",
    help="contains, similar, shortest-path, wl, random-walk, graphlet, pyramid, rrwm, "
    "or a folder from `train-ranker`.",
)
@click.option("-k", type=click.IntRange(1), default=10, metavar="N", help="Hits.  [default: 10]")
@click.option(
    "-o", "--output", type=PATH, help=".csv, .tsv, .jsonl, .parquet, .xlsx, .sdf or .trec."
)
@click.option(
    "--induced/--no-induced",
    default=None,
    help="For contains: forbid extra edges among the matched nodes.  "
    "[default: yes, but not for molecules]",
)
@click.option("--normalize/--no-normalize", default=None, help="For kernels.  [default: yes]")
@other_settings
@options.smiles_column
@options.threads
def search(
    folder: Path,
    query: str | None,
    queries: Path | None,
    ranker: str,
    k: int,
    output: Path | None,
    others: tuple[str, ...],
    smiles_column: str | None,
    threads: int | None,
    **settings: Any,
) -> None:
    """Rank the graphs of an index for each query, with the matched nodes."""
    if (query is None) == (queries is None):
        raise click.UsageError("Give either --query or --queries.")
    from graphseer.formats.atomic import refuse_overwriting
    from graphseer.formats.read import read, read_query
    from graphseer.search.index import Index
    from graphseer.search.ranker import get_ranker
    from graphseer.search.results import write_hits

    refuse_overwriting(output, queries, folder)
    opened, chosen = Index.load(folder), get_ranker(ranker, **_settings(others, **settings))
    like = opened.graphs.schema
    with _working(threads):
        if queries:
            asked = read(
                queries, like=like, smiles_column=smiles_column, skip=_left_out, threads=threads
            )
        else:
            asked = read_query(str(query), like)
        results = opened.search_all(asked, chosen, k, source=str(queries or "The query"))
        write_hits(results, opened.graphs, output, Path(ranker).name or "graphseer")
    if output:
        say(f"Wrote {len(asked) * min(k, len(opened)):,} hits to {output}.")


@click.command("train-ranker")
@click.option("--corpus", type=PATH, required=True, metavar="FILE", help="The graphs to rank.")
@click.option("--queries", type=PATH, required=True, metavar="FILE", help="The queries.")
@click.option(
    "--qrels", type=PATH, required=True, metavar="FILE", help="Judgements, in TREC format."
)
@click.option("-o", "--output", type=PATH, required=True, metavar="DIR", help="The ranker.")
@click.option(
    "--arch",
    type=click.Choice(["auto", "gxnet", "sprw", "gmn", "isonet", "subtrees"]),
    default="auto",
    help="auto tries those that suit the data, and keeps the best.",
)
@click.option(
    "--walks",
    type=click.Choice(["uniform", "biased", "trainable"]),
    help="Sample walks, as in the GxNet report.  [default: the guided match; biased for sprw]",
)
@click.option(
    "--aggregate", type=click.Choice(["max", "average"]), help="Over walks.  [default: max]"
)
@click.option(
    "--schedule",
    type=click.Choice(["joint", "alternating", "phi-first"]),
    help="For trainable walks.  [default: joint]",
)
@other_settings
@options.smiles_column
@vectors
@options.seed
@options.time_limit
@options.threads
def train_ranker(
    corpus: Path,
    queries: Path,
    qrels: Path,
    output: Path,
    arch: str,
    others: tuple[str, ...],
    smiles_column: str | None,
    vectors: str | bool | None,
    seed: int,
    deadline: float | None,
    threads: int | None,
    **walking: Any,
) -> None:
    """Learn a ranker for `search` from relevance judgements."""
    from graphseer.formats.atomic import refuse_overwriting
    from graphseer.search.judged import Judged
    from graphseer.search.stored import RANKER_FOLDER

    refuse_overwriting(output, corpus, queries, qrels)
    RANKER_FOLDER.check_destination(output)
    settings = _settings(others, **walking)
    if arch == "auto" and "walks" in settings:
        arch = "gxnet"

    from graphseer.search.training import fit_or_choose, try_word_vectors

    with _working(threads):
        reading = options.given(vectors=vectors, smiles_column=smiles_column, threads=threads)
        judged = Judged.read(corpus, queries, qrels, skip=_left_out, **reading)
        schema = judged.corpus.schema
        if schema.kind == "text" and vectors is None and not schema.settings.get("vectors"):
            judged = try_word_vectors(judged, deadline, say)
        with training_bar() as report:
            ranker = fit_or_choose(
                judged, arch, seed=seed, deadline=deadline, report=report, say=say, **settings
            )
    ranker.save(output)
    if ranker.valid_map is None:
        say(f"Wrote the untrained ranker {ranker.arch} to {output}.")
    else:
        say(f"Wrote a {ranker.arch} ranker to {output}. Validation MAP: {ranker.valid_map:.3f}.")


def _settings(others: tuple[str, ...], **named: Any) -> dict[str, Any]:
    return options.given(**named) | dict(map(_setting, others))


def _setting(text: str) -> tuple[str, Any]:
    name, equals, value = text.partition("=")
    if not equals:
        raise click.BadParameter(f"{text!r} is not NAME=VALUE.", param_hint="--set")
    if (name := name.replace("-", "_")) in _NOT_SETTINGS:
        raise click.BadParameter(f"{name!r} is not a setting of a ranker.", param_hint="--set")
    try:
        return name, json.loads({"yes": "true", "no": "false"}.get(value.lower(), value.lower()))
    except ValueError:
        return name, value
