"""`graphseer predict` with an explanation, or as a page."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from graphseer.cli.options import PATH
from graphseer.cli.tally import Tally
from graphseer.cli.terminal import counting, say
from graphseer.render import is_page

if TYPE_CHECKING:
    from graphseer.execution.executor import Executor
    from graphseer.explanation.explainer import Explainer
    from graphseer.explanation.tables import Explained, Output
    from graphseer.formats.featurised import Source
    from graphseer.formats.featurising import Chunk
    from graphseer.prediction.model import Model

NEAREST = 3
_ROWS_AT_ONCE = 200  # so that progress shows, and a page stops explaining where it stops drawing

measured_option = click.option(
    "--measured",
    type=PATH,
    metavar="FILE",
    help="A table of measured molecules: show the nearest of them, with their values.",
)
nearest_option = click.option(
    "--nearest",
    type=click.IntRange(1, 100),
    metavar="N",
    help=f"How many of the measured molecules to show.  [default: {NEAREST}]",
)


def options(command: Callable[..., None]) -> Callable[..., None]:
    """Adds three options, which the command receives together as `explaining`."""

    @click.option("--explain", is_flag=True, help="Add each atom's contribution.")
    @measured_option
    @nearest_option
    @wraps(command)
    def gathered(explain: bool, measured: Path | None, nearest: int | None, **others: Any) -> None:
        command(explaining=Explaining(explain, measured, nearest), **others)

    return gathered


@dataclass(frozen=True)
class Explaining:
    atoms: bool
    measured: Path | None
    nearest: int | None

    def __post_init__(self) -> None:
        if self.nearest and not self.measured:
            raise click.UsageError("--nearest needs --measured FILE.")

    def needed_for(self, output: Path | None) -> bool:
        return bool(self.atoms or self.measured or is_page(output))

    def explainer(self, model: "Model", threads: int | None = None) -> "Explainer":
        from graphseer.explanation.explainer import Explainer

        if not self.measured:
            return Explainer(model, self.atoms)
        from graphseer.explanation.nearest import Measured

        names, count = [target.name for target in model.targets], self.nearest or NEAREST
        return Explainer(model, self.atoms, Measured(self.measured, names, count, say, threads))

    def run(
        self,
        molecules: Path | Sequence[str],
        smiles_column: str | None,
        output: Path | None,
        model: "Model",
        executor: "Executor",
    ) -> None:
        from graphseer import threads
        from graphseer.explanation.tables import Output
        from graphseer.formats.featurised import featurise_table, open_source
        from graphseer.formats.molecules import table_of_smiles

        features, cores = model.featurisation, executor.workers or 1
        # Without conformers, one worker keeps well ahead.
        workers = executor.workers if features.conformers != "none" else min(executor.workers, 1)
        opened: AbstractContextManager[Source]
        if isinstance(molecules, Path):
            opened = open_source(molecules, features, workers, smiles_column, executor.seconds)
        else:
            table = table_of_smiles(molecules)
            opened = nullcontext(featurise_table(table, features, workers, executor.seconds))
        with (
            threads.limit(cores),
            opened as source,
            counting("Predicting") if output else nullcontext() as show,
        ):
            result = Output(self.explainer(model, cores), source.table)
            tally = Tally(source.table, show)
            explained = _explained(result, source.chunks, tally, output)
            if output and is_page(output):
                remarks = _write_page(result, explained, tally, output)
            else:
                remarks = _write_table(result, explained, output)
        tally.conclude("Predicted", output, remarks)


def _explained(
    result: "Output", chunks: Iterable["Chunk"], tally: Tally, output: Path | None
) -> Iterator["Explained"]:
    from graphseer.render.results import MAX_DRAWN, within_limit

    explainer = result.explainer
    for whole in chunks:
        size = _ROWS_AT_ONCE if explainer.with_atoms else len(whole.rows)
        for start in range(0, len(whole.rows), size):
            part = slice(start, start + size)
            chunk = whole._replace(rows=whole.rows[part], graphs=whole.graphs[part])
            if output and is_page(output):
                within_limit(tally.rows + len(chunk.rows), output)
                explainer = replace(
                    explainer, with_atoms=explainer.with_atoms and tally.rows < MAX_DRAWN
                )
            explanation = explainer.explain_chunk(result.table, chunk)
            tally.add(chunk.rows, explanation.predictions.notes, explanation.predictions.errors)
            yield chunk.rows, explanation
    tally.require_rows()


def _write_page(
    result: "Output", explained: Iterable["Explained"], tally: Tally, path: Path
) -> list[str]:
    from graphseer.render.results import MAX_DRAWN, write_results

    write_results(result.page(explained), f"Predictions for {Path(result.table.name).name}", path)
    return [f"The page draws only the first {MAX_DRAWN:,} rows."] * (tally.rows > MAX_DRAWN)


def _write_table(
    result: "Output", explained: Iterable["Explained"], path: Path | None
) -> list[str]:
    from graphseer.formats.text import extension

    for_sdf = path is not None and extension(path) == ".sdf"
    with result.writing(path) as write:
        for rows, explanation in explained:
            write(rows, result.cells(rows, explanation, for_sdf), explanation.predictions.errors)
    return result.remarks()
