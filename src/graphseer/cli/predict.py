"""`graphseer predict` and `graphseer featurize`."""

from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path

import click

from graphseer.cli import cluster, explain, options
from graphseer.cli.tally import Tally
from graphseer.cli.terminal import counting


@click.command()
@click.option("-i", "--input", "source", type=options.molecules_path, help=options.MOLECULES_HELP)
@click.option("--smiles", multiple=True, metavar="TEXT", help="SMILES to predict, not a file.")
@click.argument("more_smiles", nargs=-1, metavar="")
@click.option(
    "-o",
    "--output",
    type=options.PATH,
    help="A .csv, .tsv, .xlsx, .parquet, .jsonl, .sdf or .html file.  [default: standard output]",
)
@options.model
@options.smiles_column
@options.threads
@options.device
@options.precision
@cluster.scheduler
@cluster.molecule_timeout
@explain.options
def predict(
    source: Path | None,
    smiles: tuple[str, ...],
    more_smiles: tuple[str, ...],
    output: Path | None,
    folder: Path | None,
    smiles_column: str | None,
    threads: int | None,
    device: str,
    precision: str,
    scheduler: str | None,
    molecule_timeout: float | None,
    explaining: explain.Explaining,
) -> None:
    """Add predictions to a table of molecules. With -o, an interrupted run resumes."""
    if bool(source) == bool(smiles) or (more_smiles and not smiles):
        raise click.UsageError("Give either -i FILE or --smiles TEXT ...")
    from graphseer import threads as budget
    from graphseer.execution.executor import Executor
    from graphseer.formats.atomic import refuse_overwriting
    from graphseer.formats.extended import Extended
    from graphseer.formats.featurised import StoredMolecules, open_rows
    from graphseer.formats.featurising import featurising
    from graphseer.formats.molecules import table_of_smiles
    from graphseer.formats.shards import resumable
    from graphseer.prediction.manifest import featurisation_of
    from graphseer.prediction.predictions import column_types
    from graphseer.prediction.streaming import Predictor, predict_stored, predict_table

    refuse_overwriting(output, source, folder, explaining.measured)
    featurisation, cores = featurisation_of(folder), budget.count(threads)
    predictor = Predictor.of(folder, device, precision)
    executor = Executor.of(cores, scheduler, molecule_timeout)
    if explaining.needed_for(output):
        if scheduler:
            raise click.UsageError("--scheduler can't be used with --explain, --measured or .html.")
        molecules = source or smiles + more_smiles
        return explaining.run(molecules, smiles_column, output, predictor.model, executor)
    with ExitStack() as stack:
        stored = None
        if source and source.is_dir():
            stored = StoredMolecules(source, featurisation, smiles_column)
            table = stored.table
        else:
            if source:
                table = stack.enter_context(open_rows(source, smiles_column))
            else:
                table = table_of_smiles(smiles + more_smiles)
            executor.start_early(featurising(featurisation))
        # On a cluster, the model is loaded here only to check it and to name the columns.
        here = replace(predictor, device="cpu") if scheduler else predictor
        result = Extended(table, column_types(here.model.targets))
        run = None
        if output:
            sealed = {**predictor.settings(), "timeout": executor.seconds}
            run = stack.enter_context(resumable(output, sealed))
        write = stack.enter_context(result.writing(output, executor))
        feeders = replace(executor, workers=0 if stored else here.feeders(cores))
        stack.enter_context(budget.limit(max(1, cores - feeders.workers)))
        tally = Tally(table, stack.enter_context(counting("Predicting")) if output else None)
        if stored:
            pieces = predict_stored(stored, predictor, feeders, run)
        else:
            pieces = predict_table(table, featurisation, predictor, feeders, run, tally.advance)
        for rows, added in stack.enter_context(closing(pieces)):
            notes, errors = [cells[-2] for cells in added], [cells[-1] for cells in added]
            tally.add(rows, notes, errors)
            write(rows, [row.values + new for row, new in zip(rows, added, strict=True)], errors)
        tally.require_rows()
    tally.conclude("Predicted", output, result.remarks() + (run.remarks() if run else []))


@click.command()
@options.molecules
@click.option("-o", "--output", type=options.PATH, required=True, help="The folder to write.")
@click.option(
    "--conformers",
    type=options.CONFORMERS,
    help="Graphormer's 3D coordinates: none, one quick conformer, the best of ten, or an SD "
    "file's own.  [default: fast]",
)
@click.option(
    "--model",
    "folder",
    type=options.PATH,
    metavar="DIR",
    help="Only the features that this model reads, which is quicker.  [default: all]",
)
@options.smiles_column
@options.threads
@cluster.scheduler
@cluster.molecule_timeout
def featurize(
    source: Path,
    output: Path,
    conformers: str | None,
    folder: Path | None,
    smiles_column: str | None,
    threads: int | None,
    scheduler: str | None,
    molecule_timeout: float | None,
) -> None:
    """Compute features once, for train and predict to reuse. An interrupted run resumes."""
    from graphseer.chem.columns import Featurisation
    from graphseer.execution.executor import Executor
    from graphseer.formats.atomic import refuse_overwriting
    from graphseer.formats.featurised import open_rows, write_featurised
    from graphseer.prediction.manifest import featurisation_of

    if folder and conformers:
        raise click.UsageError("The model sets the conformers: leave out --conformers.")
    refuse_overwriting(output, source, folder)
    featurisation = (
        featurisation_of(folder) if folder else Featurisation(conformers=conformers or "fast")
    )
    executor = Executor.of(threads, scheduler, molecule_timeout)
    with open_rows(source, smiles_column) as table, counting("Featurising") as show:
        tally = Tally(table, show)
        remarks = write_featurised(
            output, table, featurisation, executor, tally.advance, tally.add_graphs
        )
    tally.conclude("Featurised", output, remarks)
