"""`graphseer predict` and `graphseer featurize`."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING

import click

from graphseer.cli import options
from graphseer.cli.terminal import counting, say
from graphseer.errors import InputError

if TYPE_CHECKING:
    from graphseer.formats.featurised import Chunk, Source
    from graphseer.formats.tables import Table


@click.command()
@click.option("-i", "--input", "source", type=options.PATH, help=options.MOLECULES_HELP)
@click.option("--smiles", multiple=True, metavar="TEXT", help="SMILES to predict, not a file.")
@click.argument("more_smiles", nargs=-1, metavar="")
@click.option(
    "-o",
    "--output",
    type=options.PATH,
    help="A .csv, .tsv, .xlsx, .parquet, .jsonl or .sdf file.  [default: standard output]",
)
@options.model
@options.smiles_column
@options.threads
@options.device
@options.precision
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
) -> None:
    """Add predictions to a table of molecules."""
    if bool(source) == bool(smiles) or (more_smiles and not smiles):
        raise click.UsageError("Give either -i FILE or --smiles TEXT ...")
    from graphseer import threads as budget
    from graphseer.formats.atomic import refuse_overwriting
    from graphseer.formats.featurised import featurise_table, open_source
    from graphseer.formats.molecules import table_of_smiles
    from graphseer.formats.tables import distinct_names
    from graphseer.formats.writers import open_writer
    from graphseer.prediction.manifest import featurisation_of
    from graphseer.prediction.predictions import column_names

    refuse_overwriting(output, source, folder)
    featurisation, cores = featurisation_of(folder), budget.count(threads)
    # Without conformers, featurising and the network cost about the same.
    workers = cores // 2 if featurisation.conformers == "none" else budget.workers(cores)
    opened: AbstractContextManager[Source]
    if source:
        opened = open_source(source, featurisation, workers, smiles_column)
    else:
        opened = nullcontext(
            featurise_table(table_of_smiles(smiles + more_smiles), featurisation, workers)
        )
    with opened as molecules:
        from graphseer.prediction.model import Model

        model, table = Model.load(folder, device, precision), molecules.table
        wanted = column_names(model.targets)
        added = distinct_names(wanted, taken=table.columns)
        for name, instead in zip(wanted, added, strict=True):
            if name != instead:
                say(f"The input has a column {name!r}, so the new one is called {instead!r}.")
        types = {name: table.arrow_types.get(name, "string") for name in table.columns}
        types |= dict.fromkeys(added[:-2], "float64")
        with (
            budget.limit(max(1, cores - molecules.workers)),
            open_writer(
                output, table.columns + added, types=types, structure=table.structure
            ) as out,
            counting("Predicting") if output else nullcontext(lambda _: None) as on_rows,
        ):
            tally = _Tally(table, on_rows)
            for rows, graphs in tally.watch(molecules.chunks):
                predicted = model.predict(graphs).rows()
                cells = [[*row.values, *new] for row, new in zip(rows, predicted, strict=True)]
                out.write(cells, [row.molfile for row in rows])
    tally.conclude("Predicted", output)


@click.command()
@options.molecules
@click.option("-o", "--output", type=options.PATH, required=True, help="The folder to write.")
@click.option(
    "--conformers",
    type=options.CONFORMERS,
    default="fast",
    show_default=True,
    help="Graphormer's 3D coordinates: none, one quick conformer, or the best of ten.",
)
@options.smiles_column
@options.threads
def featurize(
    source: Path, output: Path, conformers: str, smiles_column: str | None, threads: int | None
) -> None:
    """Compute features once, for train and predict to reuse."""
    from graphseer import threads as budget
    from graphseer.chem.columns import Featurisation
    from graphseer.formats.atomic import refuse_overwriting
    from graphseer.formats.featurised import open_source, write_featurised

    refuse_overwriting(output, source)
    featurisation = Featurisation(conformers=conformers)
    with (
        open_source(source, featurisation, budget.workers(threads), smiles_column) as molecules,
        counting("Featurising") as on_rows,
    ):
        tally = _Tally(molecules.table, on_rows)
        write_featurised(output, molecules.table, tally.watch(molecules.chunks), featurisation)
    tally.conclude("Featurised", output)


class _Tally:
    """Counts the rows that stream past, and those that failed."""

    def __init__(self, table: "Table", on_rows: Callable[[int], None]) -> None:
        self.table, self.name, self.on_rows = table, table.name, on_rows
        self.rows = self.failed = self.fallbacks = 0
        self.first_failure = ""

    def watch(self, chunks: Iterable["Chunk"]) -> Iterator["Chunk"]:
        for chunk in chunks:
            failed = (chunk.graphs.sizes == 0).nonzero()[0]
            if len(failed) and not self.failed:
                line, reason = chunk.rows[failed[0]].line, chunk.graphs.columns["error"][failed[0]]
                self.first_failure = f"line {line}: {reason}"
            self.rows += len(chunk.rows)
            self.failed += len(failed)
            self.fallbacks += sum("conformer" in note for note in chunk.graphs.columns["note"])
            yield chunk
            self.on_rows(self.rows)
        if not self.rows:
            raise InputError(f"{self.name} has no rows.")

    def conclude(self, verb: str, output: Path | None) -> None:
        if self.failed == self.rows:
            raise InputError(f"No row of {self.name} could be read ({self.first_failure}).")
        for remark in self.table.all_remarks():
            say(remark)
        summary = f"{verb} {self.rows - self.failed:,} of {self.rows:,} rows"
        say(f"{summary} into {output}." if output else f"{summary}.")
        if self.failed:
            say(f"{self.failed:,} could not be read (first, {self.first_failure}).")
        if self.fallbacks:
            say(f"{self.fallbacks:,} needed a fallback for their conformer; their note says which.")
