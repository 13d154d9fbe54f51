"""`graphseer evaluate`."""

from pathlib import Path
from typing import Any

import click

from graphseer.cli import options, rankers
from graphseer.cli.reading import load_dataset
from graphseer.errors import InputError


@click.command()
@click.option(
    "-i",
    "--input",
    "source",
    type=options.molecules_path,
    help="Molecules with measured values, or an OGB folder for its validation split.",
)
@options.model
@click.option(
    "--target",
    metavar="COLUMN",
    help="The measured column, if the model has one target and the table names it otherwise.",
)
@click.option("--run", type=options.PATH, help="A TREC run, as `search -o run.trec` writes it.")
@click.option("--qrels", type=options.PATH, help="Relevance judgements in TREC format.")
@click.option(
    "--index",
    type=options.PATH,
    metavar="DIR",
    help="Report how much of this index's exhaustive top k the shortlist finds.",
)
@click.option("--queries", type=options.PATH, metavar="FILE", help="For --index.")
@rankers.shortlisting
@click.option(
    "-k", type=click.IntRange(1), default=10, show_default=True, help="The cut-off of a ranking."
)
@click.option("-o", "--output", type=options.PATH, help="A table.  [default: standard output]")
@options.smiles_column
@options.threads
@options.device
@options.precision
def evaluate(
    source: Path | None,
    folder: Path | None,
    run: Path | None,
    qrels: Path | None,
    index: Path | None,
    queries: Path | None,
    ranker: str,
    where: tuple[str, ...],
    effort: float | None,
    k: int,
    output: Path | None,
    **settings: Any,
) -> None:
    """Score a model on a labelled table, a search run against qrels, or an index's shortlist."""
    modes = sum(map(bool, (source, run, index)))
    if modes != 1 or bool(run) != bool(qrels) or bool(index) != bool(queries):
        raise click.UsageError(
            "Give either -i FILE, or --run and --qrels, or --index and --queries."
        )
    if (where or effort) and not index:
        raise click.UsageError("--where and --effort apply only to --index.")
    from graphseer.formats.atomic import refuse_overwriting
    from graphseer.formats.writers import open_writer

    refuse_overwriting(output, source, folder, run, qrels, index, queries)
    records: list[dict[str, Any]] = []
    if run and qrels:
        from graphseer.search.evaluation import evaluate_run

        records = [evaluate_run(run, qrels, k)]
    elif index and queries:
        shared = {name: settings[name] for name in ("smiles_column", "threads", "device")}
        records = [rankers.score_shortlist(index, queries, k, ranker, where, effort, **shared)]
    elif source:
        records = _score_model(source, folder, **settings)
    columns = list({name: None for record in records for name in record})
    with open_writer(output, columns) as writer:
        writer.write([[record.get(name) for name in columns] for record in records])


def _score_model(
    source: Path,
    folder: Path | None,
    target: str | None,
    smiles_column: str | None,
    threads: int | None,
    device: str,
    precision: str,
) -> list[dict[str, Any]]:
    from dataclasses import replace
    from functools import partial

    from graphseer import threads as budget
    from graphseer.formats.tables import Table
    from graphseer.prediction.model import Model
    from graphseer.prediction.ogb import official_rows, official_splits
    from graphseer.prediction.predictions import Predictions
    from graphseer.prediction.scoring import score

    model = Model.load(folder, device, precision)
    names = [t.name for t in model.targets]
    if target and target not in names and len(names) > 1:
        raise InputError(f"The model has no target {target!r}. It predicts: {', '.join(names)}.")
    if target in names:
        names = [target]

    def measured(table: Table) -> list[str]:
        present = {column.casefold() for column in table.columns}
        names[:] = [name for name in names if name.casefold() in present] or names
        return [target] if target else names

    pick = None
    if official := options.ogb_folder(source):
        if model.training.get("saw_ogb_validation"):
            raise InputError(
                "The recipe trained this model on OGB's validation rows too, so they can't score "
                "it. Its report gives the out-of-fold error."
            )
        pick = partial(official_rows, folder=official, wanted=official_splits(official)["valid"])
    data = load_dataset(source, measured, model.featurisation, threads, smiles_column, pick=pick)
    asked = {t.name for t in model.targets if t.yes_no}
    for name, column, yes_no in zip(names, data.labels.names, data.labels.yes_no(), strict=True):
        if name in asked and not yes_no:
            raise InputError(f"The model predicts yes or no, but {column!r} holds other numbers.")
    with budget.limit(threads):
        predicted = Predictions.concat(list(map(model.predict, data.pieces())))
    scores = score(predicted, replace(data.labels, names=names))
    return [{"target": name, **metrics} for name, metrics in scores.items()]
