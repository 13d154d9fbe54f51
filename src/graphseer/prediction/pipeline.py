"""From split data to a model: train the members, weigh them, and calibrate the intervals."""

import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from graphseer import threads
from graphseer.chem.columns import installed_rdkit
from graphseer.prediction.blending import blend, fit_intervals, fit_weights
from graphseer.prediction.datasets import Dataset
from graphseer.prediction.domain import Domain
from graphseer.prediction.ensemble import Finished, Settings, train_members
from graphseer.prediction.members import TREES
from graphseer.prediction.model import Model
from graphseer.prediction.plans import Plan
from graphseer.prediction.predictions import Predictions
from graphseer.prediction.scoring import score
from graphseer.prediction.splits import Split
from graphseer.prediction.targets import Target, mean_error
from graphseer.training.loop import Reporter

LEAST_TREE_WEIGHT = 0.1  # trees that earn less are not worth their time in `predict`


@dataclass(frozen=True)
class HeldOut:
    """Predictions for rows by members that did not train on them."""

    data: Dataset
    predictions: Predictions


@dataclass(frozen=True)
class Trained:
    model: Model
    # Any of "out-of-fold", "validation" and "test", in that order.
    held_out: dict[str, HeldOut]


def _silent(line: str) -> None:
    pass


def train_model(
    split: Split,
    plan: Plan,
    settings: Settings,
    *,
    yes_no: Sequence[bool] | None = None,
    work: Path | None = None,
    report: Reporter | None = None,
    say: Callable[[str], None] = _silent,
) -> Trained:
    """Finished members are kept in `work`. Unless `yes_no` says otherwise, a target of only zeros
    and ones is classified."""
    import scipy.optimize  # noqa: F401  (now, so that the time limit covers it)

    targets = _targets(split, yes_no)
    domain = Domain.of(split.train)
    novelty = _held_out_novelty(split, domain)  # before the members take the time that is left
    seconds = settings.deadline and settings.deadline - time.monotonic()
    assignments = plan.assignments(len(split.train), len(targets), settings.seed, seconds, say)
    with nullcontext(work) if work else tempfile.TemporaryDirectory() as folder:
        finished = train_members(split, targets, assignments, settings, Path(folder), report, say)
    with threads.limit(settings.threads):
        return _assemble(finished, split, targets, domain, novelty, settings, plan.fit_weights)


def assist(split: Split, plan: Plan, settings: Settings, work: Path) -> None:
    """What the other processes of a team do while its leader is in `train_model`."""
    targets = _targets(split, None)
    assignments = plan.assignments(len(split.train), len(targets), settings.seed, None, _silent)
    train_members(split, targets, assignments, settings, work, None, _silent)


def _assemble(
    finished: Sequence[Finished],
    split: Split,
    targets: list[Target],
    domain: Domain,
    novelty: np.ndarray,
    settings: Settings,
    fitted: bool,
) -> Trained:
    """Make a model of these members. Without `fitted` they keep the weights of their plan."""
    name, data = (
        ("validation", split.valid) if split.folds is None else ("out-of-fold", split.train)
    )
    assert data
    outputs, slots = _held_out_outputs(finished, split)
    weights = _weights(finished, outputs, slots, targets, data, fitted)
    kept = np.flatnonzero(weights).tolist()
    # Out of fold, a row meets the members of one fold; a validation row meets them all.
    folds = [-1 if each.assignment.fold is None else each.assignment.fold for each in finished]
    groups = [0 if split.valid else folds[i] for i in kept]
    members = [finished[i].member for i in kept]
    model = Model(
        members, weights[kept].tolist(), groups, targets, domain, [], {}, settings.precision
    )

    by_slot = np.bincount(slots, weights)
    blends = {name: (data, blend(outputs, by_slot, np.zeros(len(by_slot)), novelty))}
    for title, part in (("validation", split.valid), ("test", split.test)):
        if part and title not in blends:
            pieces = [model.blended(graphs, domain.novelty(graphs)) for graphs in part.pieces()]
            means, terms = zip(*pieces, strict=True)
            blends[title] = part, (np.concatenate(means), np.concatenate(terms, axis=1))
    calibration, (mean, terms) = blends.get("validation", blends[name])
    model.intervals = fit_intervals(mean, terms, targets, calibration.labels)

    held_out = {}
    for title, (part, blended) in blends.items():
        calibrated = model
        if title == "out-of-fold" and split.valid:  # the model's factors suit the whole ensemble
            calibrated = replace(model, intervals=fit_intervals(*blended, targets, part.labels))
        values, margins = calibrated.finish(*blended)
        blank = [""] * len(part)
        predicted = Predictions(targets, values, values - margins, values + margins, blank, blank)
        held_out[title] = HeldOut(part, predicted)
    names = [target.name for target in targets]
    model.training = {
        "train_rows": len(split.train),
        "seed": settings.seed,
        "rdkit_version": installed_rdkit(),
        "error": mean_error(targets, blends[name][1][0], data.labels),
        "scores": {
            title: score(each.predictions, replace(each.data.labels, names=names))
            for title, each in held_out.items()
        },
        "members": list(map(_record, finished, weights.tolist())),
    }
    return Trained(model, held_out)


def _targets(split: Split, yes_no: Sequence[bool] | None) -> list[Target]:
    labels = split.train.labels
    parts = [part.labels.yes_no() for part in (split.train, split.valid, split.test) if part]
    kinds = yes_no or np.all(parts, axis=0).tolist()
    return list(map(Target.describing, labels.names, labels.values.T, kinds))


def _held_out_outputs(finished: Sequence[Finished], split: Split) -> tuple[np.ndarray, np.ndarray]:
    """Outputs [slots, rows, 2, targets], and each member's slot. A family's folds share one."""
    if split.folds is None:
        return np.stack([each.held_out for each in finished]), np.arange(len(finished))
    slots = np.unique([each.assignment.family for each in finished], return_inverse=True)[1]
    shape = slots.max() + 1, len(split.folds), *finished[0].held_out.shape[1:]
    outputs = np.empty(shape, np.float32)
    for each, slot in zip(finished, slots, strict=True):
        if each.assignment.fold is not None:
            outputs[slot, split.folds == each.assignment.fold] = each.held_out
    return outputs, slots


def _weights(
    finished: Sequence[Finished],
    outputs: np.ndarray,
    slots: np.ndarray,
    targets: Sequence[Target],
    data: Dataset,
    fitted: bool,
) -> np.ndarray:
    """Only the families' shares are fitted: members of one differ by chance alone."""
    weights = np.array([each.assignment.weight for each in finished])
    names, family = np.unique([each.assignment.family for each in finished], return_inverse=True)
    if fitted and len(names) > 1:
        planned = np.bincount(family, weights)
        within = np.zeros((len(names), len(outputs)))
        np.add.at(within, (family, slots), weights / planned[family])
        by_family = np.einsum("fs,srt->frt", within, outputs[:, :, 0])
        shares = fit_weights(by_family, planned, targets, data.labels)
        shares[(names == TREES) & (shares < LEAST_TREE_WEIGHT)] = 0
        weights *= (shares / planned)[family]
    return weights / weights.sum()


def _held_out_novelty(split: Split, domain: Domain) -> np.ndarray:
    """A held-out row must not make its own fragments familiar."""
    if split.folds is None:
        assert split.valid
        return split.valid.map(domain.novelty)
    novelty = np.empty(len(split.folds))
    for fold in range(split.folds.max() + 1):
        others, own = split.rows_of(fold)
        assert own
        novelty[split.folds == fold] = own.map(Domain.of(others).novelty)
    return novelty


def _record(finished: Finished, weight: float) -> dict[str, Any]:
    each = finished.assignment
    return {
        "family": each.family,
        "fold": each.fold,
        "seed": each.seed,
        "weight": weight,
    } | finished.record
