"""Training one network."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor
from torch.nn import functional

from graphseer.prediction.batches import by_size
from graphseer.prediction.datasets import Dataset
from graphseer.prediction.members import NetworkMember
from graphseer.prediction.networks.base import Network
from graphseer.prediction.networks.kinds import build_network
from graphseer.prediction.ops.batch import Batch
from graphseer.prediction.ops.lookup import ColumnEmbedding
from graphseer.prediction.presets import PRETRAINED, Preset
from graphseer.prediction.targets import Target, mean_error, standardised
from graphseer.training.devices import choose_device, compute_dtype, send
from graphseer.training.loop import Reporter, fit, seeded
from graphseer.training.saving import Savepoint
from graphseer.training.team import ALONE, Team

# Larger batches accumulate their gradients in parts. On a GPU, the report's batch is one part.
PART_ATOMS = {"cpu": 6144, "cuda": 20480}
RESCALING_ROWS = 500


@dataclass(frozen=True)
class Start:
    """A trained network's weights to go on from, and what its outputs stand for."""

    weights: dict[str, Tensor]
    targets: Sequence[Target] = ()

    @classmethod
    def pretrained(cls) -> "Start":
        """All but the outputs of a network that learned RDKit's descriptors."""
        return cls(load_file(PRETRAINED))

    def output_for(self, target: Target) -> int | None:
        names = [(known.name.casefold(), known.yes_no) for known in self.targets]
        wanted = target.name.casefold(), target.yes_no
        return names.index(wanted) if wanted in names else None


def fit_network(
    train: Dataset,
    valid: Dataset,
    targets: Sequence[Target],
    preset: Preset,
    *,
    start: Start | None = None,
    epochs: int | None = None,
    seed: int = 0,
    deadline: float | None = None,
    device: str = "auto",
    precision: str = "auto",
    report: Reporter | None = None,
    savepoint: Savepoint | None = None,
    team: Team = ALONE,
    compile_mode: str | None = None,
) -> tuple[NetworkMember, dict[str, Any]]:
    """The network as it did best on `valid`, and a record of the run."""
    only_yes_no = all(target.yes_no for target in targets)
    batch_size, recipe = preset.plan(len(train), len(valid), epochs, only_yes_no)
    place = choose_device(device)
    with seeded(seed):
        network = build_network(preset.config, preset.featurisation, len(targets))
        _initialise(network, targets, start)
        member = NetworkMember(network.to(place), preset.featurisation)
        if start and start.targets:
            _rescale_outputs(member, train.sample(RESCALING_ROWS), targets, start, precision)
        tables = [m.table for m in network.modules() if isinstance(m, ColumnEmbedding)]
        untrained = [table.detach().clone() for table in tables]
        if compile_mode:
            network.compile_layers(mode=compile_mode)
        task = Supervised(member, train, valid, targets, batch_size, precision, team)
        task.graphed = compile_mode == "reduce-overhead"
        history = fit(
            network,
            task,
            recipe,
            seed=seed,
            deadline=deadline,
            report=report,
            assemble=task.assemble,
            savepoint=savepoint,
            team=team,
        )
    # A code that training never met should add nothing, rather than a random vector.
    for table, before in () if start else zip(tables, untrained, strict=True):
        table.detach()[(table == before).all(dim=1)] = 0
    epochs_at = [point.step * batch_size / len(train) for point in history]
    return member, {
        "batch_size": batch_size,
        "recipe": asdict(recipe),
        "steps": history[-1].step,
        "epochs": round(epochs_at[-1], 1),
        "curve": [
            [round(epoch, 2), point.train_loss, point.valid_error]
            for epoch, point in zip(epochs_at, history, strict=True)
        ],
    }


def _last_layer(network: Network) -> list[str]:
    """The names of its weight and bias."""
    return [name for name in network.state_dict() if name.startswith("head.")][-2:]


def _initialise(network: Network, targets: Sequence[Target], start: Start | None) -> None:
    """A target that `start` did not learn gets a new output, which begins near its mean."""
    weights, last = network.state_dict(), _last_layer(network)
    weights[last[1]] += torch.tensor([target.trivial_output for target in targets])
    if start is None:
        return
    for name, trained in start.weights.items():
        if name not in (*last, "spread.weight", "spread.bias"):
            weights[name].copy_(trained)
            continue
        for row, old in enumerate(map(start.output_for, targets)):
            if old is not None:
                weights[name][row] = trained[old]


def _rescale_outputs(
    member: NetworkMember, data: Dataset, targets: Sequence[Target], start: Start, precision: str
) -> None:
    """Fit a line from each kept output to the new values, which may have other units."""
    member.network.eval()
    outputs = member.outputs(data.graphs(), precision)[:, 0]
    weight, bias = map(member.network.state_dict().__getitem__, _last_layer(member.network))
    for row, values in enumerate(standardised(targets, data.labels.values).T):
        target, known = targets[row], ~np.isnan(values)
        if not target.yes_no and start.output_for(target) is not None and known.any():
            x = np.c_[outputs[known, row], np.ones(known.sum())]
            slope, shift = np.linalg.lstsq(x, values[known], rcond=1e-3)[0].tolist()
            weight[row] *= slope
            bias[row] = slope * bias[row] + shift


class _Part(NamedTuple):
    batch: Batch
    cells: Tensor  # [3, molecules, targets]: the values, their bounds, and whether they are known
    n_known: int  # in the whole batch, of all processes


class Supervised:
    """Mean absolute error for numbers and cross-entropy for yes/no, over the cells with values."""

    graphed = False  # the layers run as CUDA graphs

    def __init__(
        self,
        member: NetworkMember,
        train: Dataset,
        valid: Dataset,
        targets: Sequence[Target],
        batch_size: int,
        precision: str,
        team: Team = ALONE,
    ) -> None:
        self.member, self.train, self.valid, self.targets = member, train, valid, targets
        self.batch_size, self.precision, self.team = batch_size, precision, team
        self.sizes = train.sizes + member.network.extra_rows
        self.device = member.network.device
        self.dtype = compute_dtype(self.device, precision)
        is_yes_no = np.array([target.yes_no for target in targets])
        self.is_yes_no = send(is_yes_no, self.device) if is_yes_no.any() else None

    def epoch(self, rng: np.random.Generator) -> list[np.ndarray]:
        order = rng.permutation(np.arange(len(self.train), dtype=np.int32))
        n_batches = math.ceil(len(order) / self.batch_size)
        # A little slack keeps the last batch from being a few left-over molecules.
        return by_size(self.sizes, order, math.ceil(1.005 * self.sizes.sum() / n_batches))

    def assemble(self, batch: np.ndarray, generator: torch.Generator | None) -> Iterable[_Part]:
        """This process's share. Without a generator, each part is made just before its turn."""
        n_known = int((~np.isnan(self.train.labels.values[batch])).sum())
        shares = by_size(self.sizes, self.team.share(batch), PART_ATOMS[self.device.type])
        parts = (self._part(rows, n_known, generator) for rows in shares)
        return list(parts) if generator else parts

    def loss(self, batch: Iterable[_Part], progress: float) -> Iterator[Tensor]:
        network = self.member.network
        network.progress = progress
        for parameter in network.parameters() if self.graphed else ():
            # Left empty, it would be a buffer of the graph, which the next part overwrites.
            parameter.grad = torch.zeros_like(parameter)
        for molecules, (values, bounds, known), n_known in batch:
            outputs, log_spreads = network(molecules, self.dtype)
            yield (self._losses(outputs, log_spreads, values, bounds) * known).sum() / n_known

    def _part(self, rows: np.ndarray, n_known: int, generator: torch.Generator | None) -> _Part:
        graphs = self.member.featurisation.select(self.train.graphs(rows))
        labels = self.train.labels[rows]
        scaled = standardised(self.targets, labels.values)
        known = ~np.isnan(scaled)
        cells = np.array([np.where(known, scaled, 0), labels.bounds, known], np.float32)
        batch = self.member.network.assemble(graphs, training=True, generator=generator)
        return _Part(batch, send(cells, self.device), n_known)

    def _losses(
        self, outputs: Tensor, log_spreads: Tensor, values: Tensor, bounds: Tensor
    ) -> Tensor:
        errors = outputs - values
        losses = errors.abs() * (errors * bounds <= 0)
        if self.is_yes_no is not None:
            entropy = functional.binary_cross_entropy_with_logits(outputs, values, reduction="none")
            losses = entropy.where(self.is_yes_no, losses)
        # The spread is the scale of a Laplace distribution, fitted to the errors as they are.
        # It adds to the gradient, but not to the loss that is reported.
        surprise = (losses.detach() + 1e-3) * torch.exp(-log_spreads) + log_spreads
        return losses + 0.1 * (surprise - surprise.detach())

    def validate(self) -> float:
        outputs = self.valid.map(lambda graphs: self.member.outputs(graphs, self.precision))
        return mean_error(self.targets, outputs[:, 0], self.valid.labels)
