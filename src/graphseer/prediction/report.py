"""What training leaves beside the model: its report, and the out-of-fold predictions."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from graphseer.formats.tables import distinct_names
from graphseer.formats.writers import open_writer
from graphseer.prediction.batches import some_rows
from graphseer.prediction.datasets import PIECE_ROWS
from graphseer.prediction.model import Model
from graphseer.prediction.pipeline import HeldOut, Trained
from graphseer.prediction.predictions import column_names
from graphseer.prediction.scoring import score
from graphseer.render.training import MemberReport, TargetReport, TrainingReport, write_report

MOST_ROWS = 200_000  # in the report
FAMILIES = {"graphormer": "Graphormer", "expc": "ExpC*", "trees": "Boosted trees"}


def error_name(model: Model) -> str:
    """What `mean_error` measures for these targets."""
    kinds = {target.yes_no for target in model.targets}
    if kinds == {False}:
        return "MAE" if len(model.targets) == 1 else "scaled MAE"
    return "log loss" if kinds == {True} else "mean loss"


def member_table(trained: Trained) -> list[list[str]]:
    """A header, the members as in the report's Table 4, and the whole."""
    record, measure = trained.model.training, error_name(trained.model)
    rows = [["Model", "Fold", "Seed", f"Train {measure}", f"Valid {measure}", "Weight"]]
    for member in _in_published_order(record):
        fold = "All" if member["fold"] is None else str(member["fold"])
        errors = (member.get(f"{part}_error") for part in ("train", "valid"))
        cells = ["-" if error is None else f"{error:.4g}" for error in errors]
        rows.append(
            [
                FAMILIES[member["family"]],
                fold,
                str(member["seed"]),
                *cells,
                f"{member['weight']:.3f}",
            ]
        )
    whole = "Out of fold" if "out-of-fold" in trained.held_out else "Ensemble"
    return [*rows, [whole, "", "", "", f"{record['error']:.4g}", ""]]


def write_training_report(
    trained: Trained, title: str, facts: Mapping[str, str], path: Path
) -> None:
    """It shows the rows that had the least say in training: test, else validation, else folds."""
    model, (name, held_out) = trained.model, list(trained.held_out.items())[-1]
    if name != "test":
        facts = {**facts, "Intervals": "calibrated on these rows, so they cover 90% by design"}
    whole = held_out.predictions
    shown = some_rows(len(whole), MOST_ROWS)
    data, arrays = held_out.data[shown], ("values", "low", "high")
    predicted = replace(whole, **{array: getattr(whole, array)[shown] for array in arrays})
    labels = replace(data.labels, names=[target.name for target in model.targets])
    means = np.broadcast_to([target.mean for target in model.targets], predicted.values.shape)
    trivial = score(replace(predicted, values=means, high=np.nan * means), labels)
    scores = score(predicted, labels)
    targets = [
        TargetReport(
            target.name,
            labels.values[:, i],
            predicted.values[:, i],
            scores[target.name],
            trivial[target.name],
            target.yes_no,
            predicted.low[:, i] if model.intervals[i] else None,
            predicted.high[:, i] if model.intervals[i] else None,
            labels.bounds[:, i],
        )
        for i, target in enumerate(model.targets)
        if target.name in scores
    ]
    members = [
        MemberReport(
            FAMILIES[member["family"]]
            + (
                f", seed {member['seed']}" if member["fold"] is None else f", fold {member['fold']}"
            ),
            member["weight"],
            member.get("valid_error"),
            [
                (epoch, error)
                for epoch, _, error in member.get("curve", ())
                if "valid_error" in member
            ],
            [(epoch, loss) for epoch, loss, _ in member.get("curve", ())],
        )
        for member in _in_published_order(model.training)
    ]
    cells = data.cells
    assert cells
    smiles = cells.columns[cells.table.structure].take(data.rows)
    lines = [f"line {line}" for line in cells.lines[data.rows].tolist()]
    write_report(
        TrainingReport(title, targets, members, facts, smiles, lines, name, error_name(model)), path
    )


def write_out_of_fold(held_out: HeldOut, folds: np.ndarray, path: Path) -> None:
    """The training rows as they were read, each with its fold and what that fold's members say."""
    data, predicted = held_out.data, held_out.predictions
    assert data.cells
    own = data.cells.table.columns
    added = distinct_names(["fold", *column_names(predicted.targets)[:-2]], taken=own)
    with open_writer(path, own + added) as writer:
        for start in range(0, len(data), PIECE_ROWS):
            piece = slice(start, start + PIECE_ROWS)
            texts = zip(
                *(column.take(data.rows[piece]) for column in data.cells.columns), strict=True
            )
            rows = zip(texts, folds[piece].tolist(), predicted.rows(piece), strict=True)
            writer.write([[*cells, fold, *numbers[:-2]] for cells, fold, numbers in rows])


def _in_published_order(record: Mapping[str, Any]) -> list[dict[str, Any]]:
    return sorted(record["members"], key=lambda member: list(FAMILIES).index(member["family"]))
