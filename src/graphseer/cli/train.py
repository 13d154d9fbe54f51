"""`graphseer train`."""

from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from graphseer.cli import options
from graphseer.cli.reading import load_dataset
from graphseer.cli.terminal import say, training_bar
from graphseer.errors import InputError

if TYPE_CHECKING:
    from graphseer.prediction.ensemble import Settings
    from graphseer.prediction.pipeline import Trained
    from graphseer.prediction.plans import Plan
    from graphseer.prediction.splits import Split

REPORT_SECONDS = 0.7
METRICS_SECONDS = 1.0  # scoring yes/no targets imports scikit-learn


@click.command()
@options.molecules
@click.option("-o", "--output", type=options.PATH, required=True, help="The model folder to write.")
@click.option(
    "--target",
    "targets",
    multiple=True,
    metavar="COLUMN ...",
    help="What to predict.  [default: every numeric column that is not an id]",
)
@click.argument("more_targets", nargs=-1, metavar="")
@click.option(
    "--valid", type=options.PATH, help="Validation molecules.  [default: a tenth of the input]"
)
@click.option(
    "--split",
    metavar="HOW",
    help="random, scaffold, a column (of train/valid/test, or of groups), or an OGB folder.  "
    "[default: random, or an OGB input's own]",
)
@click.option(
    "--arch", type=click.Choice(["expc", "graphormer"]), default="expc", show_default=True
)
@click.option(
    "--preset",
    type=click.Choice(["default", "paper"]),
    default="default",
    help="default suits a laptop; paper has the published sizes and needs a GPU.",
)
@click.option(
    "--folds",
    type=click.IntRange(2, 100),
    metavar="K",
    help="An ensemble of K cross-validated members, with out-of-fold predictions.",
)
@click.option(
    "--members",
    type=click.IntRange(1, 100),
    metavar="N",
    help="Networks on one split.  [default: 2 of ExpC*'s default preset, else 1]",
)
@click.option(
    "--recipe",
    type=click.Choice(["kdd2021"]),
    help="The winning ensemble: ten Graphormers and eight ExpC*.",
)
@click.option(
    "--weights",
    type=click.Choice(["published", "fitted"]),
    help="The recipe's own, or fitted on out-of-fold predictions.  [default: published]",
)
@click.option(
    "--trees/--no-trees",
    default=None,
    help="Try boosted trees, and keep them if they help.  [default: up to 50,000 rows]",
)
@click.option(
    "--no-pretrained",
    "pretrained",
    flag_value=False,
    default=True,
    help="Start from random weights, not from the network that learned descriptors.",
)
@click.option(
    "--from", "start_from", metavar="DIR", help="Fine-tune this model folder, or 'bundled'."
)
@click.option(
    "--conformers",
    type=options.CONFORMERS,
    help="Graphormer's 3D coordinates; file takes an SD file's own.  "
    "[default: those of a featurised input, else the preset's]",
)
@click.option(
    "--bond-noise",
    type=(float, click.FloatRange(0)),
    metavar="MU B",
    help="Graphormer's noise on bond lengths, in Å; see fit-noise.  [default: the report's]",
)
@click.option(
    "--epochs", type=click.IntRange(1), metavar="N", help="[default: by the number of rows]"
)
@options.time_limit
@options.seed
@options.smiles_column
@options.threads
@options.device
@options.precision
@click.option(
    "--compile",
    "compile_mode",
    type=click.Choice(["default", "reduce-overhead"]),
    help="Pass Graphormer's GPU layers to torch.compile; reduce-overhead adds CUDA graphs.",
)
def train(
    source: Path,
    output: Path,
    targets: tuple[str, ...],
    more_targets: tuple[str, ...],
    valid: Path | None,
    split: str | None,
    weights: str | None,
    start_from: str | None,
    smiles_column: str | None,
    **chosen: Any,
) -> None:
    """Train a model on a table of molecules and measured values. An interrupted run resumes."""
    if more_targets and not targets:
        raise click.UsageError(f"Got unexpected extra argument ({more_targets[0]})")
    if weights and not chosen["recipe"]:
        raise click.UsageError("--weights goes with --recipe.")
    arch_source = click.get_current_context().get_parameter_source("arch")
    if (start_from or chosen["recipe"]) and arch_source is not ParameterSource.DEFAULT:
        raise click.UsageError("--from and --recipe choose the networks, so leave out --arch.")
    from graphseer.formats.atomic import refuse_overwriting, work_path
    from graphseer.formats.featurised import stored_featurisation
    from graphseer.formats.shards import work_folder
    from graphseer.prediction.manifest import MODEL

    report, out_of_fold = (_beside(output, name) for name in ("report.html", "oof.csv"))
    for written in (output, report, out_of_fold):
        refuse_overwriting(written, source, valid, Path(start_from) if start_from else None)
    MODEL.check_destination(output)

    from graphseer.prediction.ensemble import Settings
    from graphseer.prediction.model import Model
    from graphseer.prediction.pipeline import assist, train_model
    from graphseer.prediction.plans import Plan
    from graphseer.prediction.report import write_out_of_fold, write_training_report
    from graphseer.training.devices import choose_device
    from graphseer.training.team import joined

    settings = Settings(
        **{name: chosen.pop(name) for name in Settings.__dataclass_fields__ if name in chosen}
    )
    if settings.deadline:
        settings = replace(settings, allowance=round(settings.deadline - options.STARTED, 2))
    plan = Plan(
        **chosen,
        fit_weights=weights == "fitted" or not chosen["recipe"],
        source=Model.named(start_from, "cpu") if start_from else None,
        stored=stored_featurisation(source) if source.is_dir() else None,
    )
    with ExitStack() as stack:
        team = stack.enter_context(joined(choose_device(settings.device)))
        settings = replace(settings, team=team)
        work = stack.enter_context(work_folder(output)) if team.leads else work_path(output)
        rows = _read(
            source, valid, targets + more_targets, split, plan, settings, smiles_column, work
        )
        if settings.deadline:
            after = REPORT_SECONDS + METRICS_SECONDS * any(rows.train.labels.yes_no())
            settings = replace(settings, deadline=settings.deadline - after)
        if not team.leads:
            return assist(rows, plan, settings, work)
        facts = _facts(source, rows, split, settings)
        say(f"Targets: {', '.join(rows.train.labels.names)}.")
        checks = [f"{plan.n_folds} folds"] * bool(plan.n_folds)
        checks += [f"{len(rows.valid):,}"] if rows.valid else []
        say(f"Training on {len(rows.train):,} molecules, validating on {' and '.join(checks)}.")
        with training_bar() as progress:
            trained = train_model(rows, plan, settings, work=work, report=progress, say=say)
        if plan.recipe and options.ogb_folder(Path(split) if split else source):
            trained.model.training = {**trained.model.training, "saw_ogb_validation": True}
        trained.model.save(output)
        write_training_report(trained, output.resolve().name, facts, report)
        if rows.folds is not None:
            write_out_of_fold(trained.held_out["out-of-fold"], rows.folds, out_of_fold)
    _summarise(trained, settings)
    if rows.folds is None and out_of_fold.exists():
        say(f"{out_of_fold} is from an earlier run, and does not describe this model.")
    say(f"Saved {output}, with {report}" + f" and {out_of_fold}" * bool(plan.n_folds) + ".")


def _beside(model: Path, ending: str) -> Path:
    """These show training structures and values, so they stay out of the model folder."""
    model = model if model.name not in ("", "..") else model.resolve()
    return model.with_name(f"{model.name}.{ending}")


def _read(
    source: Path,
    valid: Path | None,
    targets: tuple[str, ...],
    by: str | None,
    plan: "Plan",
    settings: "Settings",
    smiles_column: str | None,
    work: Path,
) -> "Split":
    import numpy as np

    from graphseer.prediction.ogb import official_split
    from graphseer.prediction.splits import METHODS, split_rows

    official = options.ogb_folder(Path(by) if by else source)
    if official and valid:
        raise InputError(f"{official} has validation rows of its own, so leave out --valid.")
    by = "random" if official or not by else by
    reading = plan.featurisation, settings.threads, smiles_column, settings.deadline
    data = load_dataset(source, targets, *reading, None if by in METHODS else by, work / "input")
    held_out = (
        load_dataset(valid, data.labels.names, *reading, None, work / "valid") if valid else None
    )
    if not official:
        return split_rows(
            data, by, valid=held_out, n_folds=plan.n_folds, seed=settings.seed, say=say
        )
    rows = official_split(data, official)
    assert rows.valid
    say(f"Using the official split of {official}.")
    if plan.recipe:
        say("As in the report, its validation rows join the folds.")
        pooled = data[np.isin(data.rows, np.r_[rows.train.rows, rows.valid.rows])]
        return split_rows(pooled, n_folds=plan.n_folds, seed=settings.seed)
    if plan.n_folds:
        return replace(
            split_rows(rows.train, n_folds=plan.n_folds, seed=settings.seed), valid=rows.valid
        )
    return rows


def _facts(source: Path, rows: "Split", by: str | None, settings: "Settings") -> dict[str, str]:
    parts = {"Training": rows.train, "Validation": rows.valid, "Test": rows.test}
    facts = {"Input": source.name, **{f"{k} rows": f"{len(v):,}" for k, v in parts.items() if v}}
    if rows.folds is not None:
        facts["Folds"] = str(rows.folds.max() + 1)
    return facts | ({"Split": Path(by).name} if by else {}) | {"Seed": str(settings.seed)}


def _summarise(trained: "Trained", settings: "Settings") -> None:
    from graphseer.prediction.report import member_table

    model, table = trained.model, member_table(trained)
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    for row in table:
        say("  ".join(map(str.ljust, row, widths)).rstrip())
    for title, scores in model.training["scores"].items():
        for name, metrics in scores.items():
            figures = ", ".join(f"{k} {v:.5g}" for k, v in metrics.items())
            say(f"{title.capitalize()}, {name}: {figures}")
    for target, interval in zip(model.targets, model.intervals, strict=True):
        if interval is None and not target.yes_no:
            say(f"{target.name} gets no intervals: they need nine validation values.")
    epochs = min(member.get("epochs", 1e9) for member in model.training["members"])
    if settings.deadline and not settings.epochs and epochs < 3:
        say("The time limit left too little time to train well. Expect a poor model.")
