"""Training a model on a data set, and calibrating its intervals."""

import math
from collections.abc import Iterator
from dataclasses import asdict, replace

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from graphseer.chem.columns import installed_rdkit
from graphseer.prediction.batches import by_size
from graphseer.prediction.datasets import Dataset
from graphseer.prediction.domain import Domain
from graphseer.prediction.model import Model
from graphseer.prediction.networks.committee import Committee
from graphseer.prediction.ops.lookup import ColumnEmbedding
from graphseer.prediction.presets import Preset
from graphseer.prediction.scoring import score
from graphseer.prediction.targets import Target
from graphseer.training.devices import choose_device, compute_dtype
from graphseer.training.loop import Reporter, fit, seeded

COVERAGE = 0.9
PART_ATOMS = {"cpu": 6144, "cuda": 65536}  # larger batches accumulate their gradients in parts


def train_model(
    train: Dataset,
    valid: Dataset,
    preset: Preset,
    *,
    yes_no: list[bool] | None = None,
    epochs: int | None = None,
    seed: int = 0,
    deadline: float | None = None,
    device: str = "auto",
    precision: str = "auto",
    report: Reporter | None = None,
) -> Model:
    """`valid` chooses the checkpoint and calibrates the intervals. Unless `yes_no` says
    otherwise, a target of only zeros and ones is classified."""
    labels = train.labels
    yes_no = yes_no or [
        a and b for a, b in zip(labels.yes_no(), valid.labels.yes_no(), strict=True)
    ]
    targets = list(map(Target.describing, labels.names, labels.values.T, yes_no))
    batch_size, recipe = preset.plan(len(train), len(valid), epochs)
    with seeded(seed):
        network = Committee(preset.config, preset.members, preset.featurisation, len(targets))
        network.to(choose_device(device))
        domain = Domain.of(train.graphs)
        model = Model(network, preset.featurisation, targets, domain, [], precision=precision)
        tables = [m.table for m in network.modules() if isinstance(m, ColumnEmbedding)]
        untrained = [table.detach().clone() for table in tables]
        task = _Supervised(model, train, valid, batch_size)
        history = fit(network, task, recipe, seed=seed, deadline=deadline, report=report)
    # A code that training never met should add nothing, rather than a random vector.
    for table, before in zip(tables, untrained, strict=True):
        table.detach()[(table == before).all(dim=1)] = 0
    values, spreads = model.estimate(valid.graphs)
    model.interval_factors = _calibrate(targets, np.abs(valid.labels.errors(values)) / spreads)
    predicted = model.predictions(valid.graphs, values, spreads)
    model.training = {
        "train_rows": len(train),
        "valid_rows": len(valid),
        "seed": seed,
        "rdkit_version": installed_rdkit(),
        "batch_size": batch_size,
        "recipe": asdict(recipe),
        "steps": history[-1].step,
        "epochs": round(task.seen / len(train), 1),
        "validation": score(predicted, replace(valid.labels, names=labels.names)),
    }
    return model


class _Supervised:
    """Mean absolute error for numbers and cross-entropy for yes/no, over the cells with values."""

    def __init__(self, model: Model, train: Dataset, valid: Dataset, batch_size: int) -> None:
        self.model, self.graphs, self.valid, self.batch_size = (
            model,
            train.graphs,
            valid,
            batch_size,
        )
        self.seen = 0
        self.sizes = model.network.rows(train.graphs)
        self.device = next(model.network.parameters()).device
        self.dtype = compute_dtype(self.device, model.precision)
        self.scales = np.array([target.scale for target in model.targets])
        self.is_yes_no = np.array([target.yes_no for target in model.targets])
        scaled = (train.labels.values - [target.mean for target in model.targets]) / self.scales
        self.known = ~np.isnan(scaled)
        cells = np.stack([np.nan_to_num(scaled), train.labels.bounds, self.known])
        self.cells = torch.as_tensor(cells, dtype=torch.float32, device=self.device)

    def epoch(self, rng: np.random.Generator) -> list[np.ndarray]:
        order = rng.permutation(len(self.graphs))
        n_batches = math.ceil(len(order) / self.batch_size)
        # A little slack keeps the last batch from being a few left-over molecules.
        return by_size(self.sizes, order, math.ceil(1.005 * self.sizes.sum() / n_batches))

    def loss(self, batch: np.ndarray, progress: float) -> Iterator[Tensor]:
        self.seen += len(batch)
        n_known = self.known[batch].sum() * len(self.model.network)
        for rows in by_size(self.sizes, batch, PART_ATOMS[self.device.type]):
            graphs, (values, bounds, known) = self.graphs[rows], self.cells[:, rows]
            for member in self.model.network:
                member.progress = progress
                outputs, log_spreads = member(graphs, self.dtype)
                losses = self._losses(outputs, log_spreads, values, bounds)
                yield (losses * known).sum() / n_known

    def _losses(
        self, outputs: Tensor, log_spreads: Tensor, values: Tensor, bounds: Tensor
    ) -> Tensor:
        errors = outputs - values
        losses = errors.abs() * (errors * bounds <= 0)
        if self.is_yes_no.any():
            entropy = functional.binary_cross_entropy_with_logits(outputs, values, reduction="none")
            losses = entropy.where(torch.as_tensor(self.is_yes_no, device=self.device), losses)
        # The spread is the scale of a Laplace distribution, fitted to the errors as they are.
        # It adds to the gradient, but not to the loss that is reported.
        surprise = (losses.detach() + 1e-3) * torch.exp(-log_spreads) + log_spreads
        return losses + 0.1 * (surprise - surprise.detach())

    def validate(self) -> float:
        """The mean loss; for a single number, its mean absolute error in its own units."""
        labels = self.valid.labels
        losses = np.abs(labels.errors(self.model.estimate(self.valid.graphs)[0]))
        losses = np.where(self.is_yes_no, -np.log1p(-losses.clip(max=1 - 1e-9)), losses)
        if len(self.scales) > 1:
            losses = losses / self.scales
        return float(losses[~np.isnan(labels.values)].mean())


def _calibrate(targets: list[Target], ratios: np.ndarray) -> list[float | None]:
    """Split conformal prediction: the ratio of error to spread that covers 90% of new rows."""
    factors: list[float | None] = []
    for target, column in zip(targets, ratios.T, strict=True):
        scores = np.sort(column[~np.isnan(column)])
        rank = math.ceil(COVERAGE * (len(scores) + 1) - 1e-9)
        # Fewer than nine values can't support the claim, so they give no interval.
        factors.append(None if target.yes_no or rank > len(scores) else float(scores[rank - 1]))
    return factors
