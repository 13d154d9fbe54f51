"""The training loop of every model and ranker."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor, nn

from graphseer.errors import InputError
from graphseer.training.optimizers import Recipe


class Task(Protocol):
    """What to learn. A batch may be anything that `loss` understands, such as row numbers."""

    def epoch(self, rng: np.random.Generator) -> Sequence[Any]:
        """One pass over the training data, as batches."""

    def loss(self, batch: Any, progress: float) -> Tensor | Iterator[Tensor]:
        """The loss of a batch, when the share `progress` of the run is done.

        A batch too large for memory may yield its loss in parts, whose gradients add up.
        """

    def validate(self) -> float:
        """The error on held-out data; lower is better. Runs in eval mode, without gradients."""


@dataclass(frozen=True)
class Checkpoint:
    """The state of a run at one validation."""

    step: int
    epoch: int
    seconds: float
    train_loss: float
    valid_error: float


# Called after every step with the share of the run that is done and the best checkpoint so far.
Reporter = Callable[[float, Checkpoint | None], None]


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seed torch inside the block, and leave the caller's random state as it was."""
    with torch.random.fork_rng(devices=range(torch.cuda.device_count())):
        torch.manual_seed(seed)
        yield


def fit(
    network: nn.Module,
    task: Task,
    recipe: Recipe,
    *,
    seed: int = 0,
    deadline: float | None = None,
    report: Reporter | None = None,
) -> list[Checkpoint]:
    """Train, and leave the network in eval mode with the weights that validated best.

    `deadline` is a `time.monotonic()` value. If the recipe's steps would pass it, the whole
    schedule is squeezed into the time; if not, the deadline changes nothing.
    """
    rng = np.random.default_rng(seed)
    batches = iter(first_epoch := task.epoch(rng))
    by_epochs = recipe.epochs * len(first_epoch) if recipe.epochs else math.inf
    pace = _Pace(min(by_epochs, recipe.steps or math.inf), deadline, recipe.validations)
    optimizers = recipe.optimizers(network)
    peaks = [(group, group["lr"]) for optimizer in optimizers for group in optimizer.param_groups]
    parameters = list(network.parameters())
    history: list[Checkpoint] = []
    best, best_weights = None, None
    losses: list[Tensor] = []
    epoch = 1
    network.train()
    while pace.progress < 1:
        if (batch := next(batches, None)) is None:
            batches, epoch = iter(task.epoch(rng)), epoch + 1
            batch = next(batches)
        start, end = pace.progress, pace.after_next_step()
        for group, peak in peaks:
            group["lr"] = peak * recipe.rate_factor(start, end)
        losses.append(_backward(task.loss(batch, start)))
        if recipe.clip_norm:
            nn.utils.clip_grad_norm_(parameters, recipe.clip_norm, foreach=True)
        for optimizer in optimizers:
            optimizer.step()
        for parameter in parameters:
            parameter.grad = None
        pace.finish_step(end)

        if int(end * recipe.validations) > int(start * recipe.validations):
            with pace.validating(), torch.no_grad():
                network.eval()
                error = task.validate()
                network.train()
            mean_loss = torch.stack(losses).mean().item()
            history.append(Checkpoint(pace.steps, epoch, pace.elapsed(), mean_loss, error))
            losses.clear()
            if error < (best.valid_error if best else math.inf):
                best = history[-1]
                best_weights = {k: v.clone() for k, v in network.state_dict().items()}
            elif recipe.patience and best and best not in history[-recipe.patience :]:
                break
        if report:
            report(pace.progress, best)
    if best_weights is None:
        raise InputError("Training diverged: the validation error was never a finite number.")
    network.load_state_dict(best_weights)
    network.eval()
    return history


def _backward(loss: Tensor | Iterator[Tensor]) -> Tensor:
    parts = []
    for part in [loss] if isinstance(loss, Tensor) else loss:
        part.backward()
        parts.append(part.detach())
    return torch.stack(parts).sum()


class _Pace:
    """Decides how much of the run each step covers, from the plan and the time left."""

    def __init__(self, planned: float, deadline: float | None, validations: int) -> None:
        if planned == math.inf and deadline is None:
            raise ValueError("A run needs epochs, steps or a deadline.")
        self.planned, self.deadline, self.validations = planned, deadline, validations
        self.progress, self.steps = 0.0, 0
        self.started = self.lap = time.monotonic()
        self.step_seconds = self.validation_seconds = 0.0

    def elapsed(self) -> float:
        return time.monotonic() - self.started

    def after_next_step(self) -> float:
        left = self.planned - self.steps
        if self.deadline is not None:
            checks = 1 + int((1 - self.progress) * self.validations)
            # Time is kept for the last validation, and for the caller to measure the result.
            seconds = self.deadline - time.monotonic() - 2 * self.validation_seconds
            # Slow validations may take at most a fifth of the time that is left.
            seconds -= min(0.2 * seconds, (checks - 1) * self.validation_seconds)
            left = min(left, seconds / max(self.step_seconds, 1e-6))
        return 1.0 if left <= 1 else self.progress + (1 - self.progress) / left

    def finish_step(self, progress: float) -> None:
        self.progress = progress
        self.steps += 1
        previous, self.lap = self.lap, time.monotonic()
        if self.steps > 1:  # the first step also compiles and loads kernels
            weight = max(1 / (self.steps - 1), 0.02)
            self.step_seconds += weight * (self.lap - previous - self.step_seconds)

    @contextmanager
    def validating(self) -> Iterator[None]:
        yield
        previous, self.lap = self.lap, time.monotonic()
        self.validation_seconds = self.lap - previous
