"""Optimisers and learning-rate schedules."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor, nn

from graphseer.training.devices import compute_dtype

NEWTON_SCHULZ_STEPS = 4  # the usual fifth gains nothing at these widths


@dataclass(frozen=True)
class Recipe:
    """How to optimise. A run ends at the first of `epochs`, `steps`, `patience` and its deadline.

    The rate rises over the share `warmup` of the run. Then it falls linearly to zero or, with
    `decay_stages`, by `decay_factor` at the end of each of that many equal stages.
    """

    epochs: int | None = None
    steps: int | None = None
    learning_rate: float = 1e-3  # AdamW
    muon_rate: float | None = None  # if set, Muon takes the network's `hidden_matrices()`
    weight_decay: float = 0.0
    clip_norm: float | None = None
    warmup: float = 0.03
    decay_stages: int | None = None
    decay_factor: float = 1.0
    validations: int = 40  # spread evenly over the run
    patience: int | None = None  # validations in a row without a new best
    tolerance: float = 0.0  # the share by which a later checkpoint may be worse, and still be kept

    def slowed(self, share: float) -> "Recipe":
        """With this share of its learning rates."""
        muon_rate = self.muon_rate and share * self.muon_rate
        return replace(self, learning_rate=share * self.learning_rate, muon_rate=muon_rate)

    def rate_factor(self, start: float, end: float) -> float:
        """The share of the peak rate for the step that takes the run from `start` to `end`."""
        if end < self.warmup:
            return end / self.warmup
        if self.decay_stages:
            return self.decay_factor ** int(start * self.decay_stages)
        return min(1.0, (1 - start) / (1 - self.warmup))

    def optimizers(self, network: Any) -> list[torch.optim.Optimizer]:
        matrices = list(network.hidden_matrices()) if self.muon_rate else []
        taken = set(map(id, matrices))
        rest = [p for p in network.parameters() if id(p) not in taken]
        adam = torch.optim.AdamW(
            rest, self.learning_rate, weight_decay=0 if matrices else self.weight_decay, fused=True
        )
        return (
            [adam, Muon(matrices, self.muon_rate, self.weight_decay)] if self.muon_rate else [adam]
        )


class Muon(torch.optim.Optimizer):
    """Nesterov momentum, orthogonalised by Newton-Schulz steps (Jordan et al. 2024).

    `torch.optim.Muon` takes one matrix at a time and always works in bf16, which CPUs without
    bf16 emulate very slowly. This one stacks the matrices of each shape and follows the device.
    """

    def __init__(
        self, matrices: Iterable[nn.Parameter], lr: float, weight_decay: float = 0.0
    ) -> None:
        by_shape = defaultdict(list)
        for matrix in matrices:
            by_shape[matrix.shape].append(matrix)
        defaults = {"lr": lr, "weight_decay": weight_decay, "momentum": 0.95}
        super().__init__([{"params": group} for group in by_shape.values()], defaults)

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            matrices, rate, beta = group["params"], group["lr"], group["momentum"]
            gradients = torch.stack([matrix.grad for matrix in matrices])
            state = self.state[matrices[0]]
            if not state:
                state["momentum"] = torch.zeros_like(gradients)
            direction = gradients.lerp_(state["momentum"].lerp_(gradients, 1 - beta), beta)
            rows, columns = matrices[0].shape
            updates = _orthogonalise(direction).float().unbind()
            torch._foreach_mul_(matrices, 1 - rate * group["weight_decay"])
            torch._foreach_add_(matrices, updates, alpha=-rate * max(1, rows / columns) ** 0.5)


def _orthogonalise(stack: Tensor) -> Tensor:
    """Move the singular values of each matrix [B, rows, columns] close to one."""
    if stack.shape[1] > stack.shape[2]:
        return _orthogonalise(stack.mT).mT
    norms = torch.linalg.vector_norm(stack, dim=(1, 2), keepdim=True).clamp_min(1e-7)
    x = (stack / norms).to(compute_dtype(stack.device)).contiguous()
    for _ in range(NEWTON_SCHULZ_STEPS):
        gram = x @ x.mT
        polynomial = torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315)
        x = torch.baddbmm(x, polynomial, x, beta=3.4445)
    return x
