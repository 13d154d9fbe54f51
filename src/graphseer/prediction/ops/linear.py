"""A linear layer that follows its input's precision and uses the CPU's fastest product."""

import os
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

# oneDNN, and torch's wrapper around it, keep a compiled kernel for each shape that they meet. At
# nearly a megabyte each, their default of 1,024 would make memory grow all through a long file.
for _variable in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
    os.environ.setdefault(_variable, "64")

# In fp32, torch's default (MKL) runs at under half of oneDNN's speed on AMD processors.
_ONEDNN = torch.backends.mkldnn.is_available() and torch.backends.mkl.is_available()
_ACTIVATIONS: dict[str, Callable] = {
    "none": lambda x: x,
    "relu": torch.relu_,
    "gelu": functional.gelu,
}


def _product(
    x: Tensor, weight: Tensor, bias: Tensor | None = None, activation: str = "none"
) -> Tensor:
    """x @ weight.T + bias, by the operator that torch.compile emits for oneDNN."""
    approximation = "none" if activation == "gelu" else ""
    return torch.ops.mkldnn._linear_pointwise.default(
        x, weight, bias, activation, [], approximation
    )


class _OneDnnLinear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        ctx.save_for_backward(x, weight)
        return _product(x, weight, bias)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        x, weight = ctx.saved_tensors
        grad = grad.contiguous()
        grad_bias = grad.sum(0) if ctx.needs_input_grad[2] else None
        return _product(grad, weight.T), _product(grad.T, x.T), grad_bias


class Linear(nn.Linear):
    """Weights stay in fp32; the product is taken in the input's dtype.

    `activation` is "none", "relu" or "gelu". When predicting, oneDNN applies it within the product.
    """

    def __init__(self, inputs: int, outputs: int, bias: bool = True, activation: str = "none"):
        super().__init__(inputs, outputs, bias)
        self.activation = activation

    def forward(self, input: Tensor) -> Tensor:
        onednn = (
            _ONEDNN
            and input.is_cpu
            and input.dim() == 2
            and len(input) > 0
            and input.dtype != torch.float64
        )
        weight = self.weight.to(input.dtype)
        bias = None if self.bias is None else self.bias.to(input.dtype)
        if onednn and not torch.is_grad_enabled():
            return _product(input, weight, bias, self.activation)
        # In bf16, torch already calls oneDNN.
        linear = (
            _OneDnnLinear.apply if onednn and input.dtype == torch.float32 else functional.linear
        )
        return _ACTIVATIONS[self.activation](linear(input, weight, bias))


class MoleculeLinear(Linear):
    """For one row to a molecule. Their number is new in nearly every batch, and compiling a kernel
    for it would take longer than a narrow layer's product."""

    def forward(self, input: Tensor) -> Tensor:
        return _ACTIVATIONS[self.activation](functional.linear(input, self.weight, self.bias))
