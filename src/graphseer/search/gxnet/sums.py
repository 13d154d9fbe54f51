"""Differentiable sums over ragged lists of rows: all that walks need from autograd."""

from typing import Any

import numba
import numpy as np
import torch
from torch import Tensor


def sum_rows(values: Tensor, index: np.ndarray, ptr: np.ndarray) -> Tensor:
    """Row i of the result is the sum of `values[index[ptr[i] : ptr[i + 1]]]`. Values are [V, H]."""
    return _SumRows.apply(values, index, ptr)


class _SumRows(torch.autograd.Function):
    """`F.embedding_bag` does the same, but sorts all indices in its backward pass."""

    @staticmethod
    def forward(ctx: Any, values: Tensor, index: np.ndarray, ptr: np.ndarray) -> Tensor:
        ctx.lists, ctx.shape = (index, ptr), values.shape
        sums = values.new_zeros(len(ptr) - 1, values.shape[1])
        _gather(values.detach().contiguous().numpy(), index, ptr, sums.numpy())
        return sums

    @staticmethod
    def backward(ctx: Any, sums: Tensor) -> tuple[Tensor, None, None]:
        values = sums.new_zeros(ctx.shape)
        _scatter(values.numpy(), *ctx.lists, sums.contiguous().numpy())
        return values, None, None


@numba.njit(cache=True, nogil=True)
def _gather(values: np.ndarray, index: np.ndarray, ptr: np.ndarray, sums: np.ndarray) -> None:
    width = values.shape[1]
    for row in range(len(sums)):
        if width == 1:
            total = 0.0
            for k in range(ptr[row], ptr[row + 1]):
                total += values[np.uint64(index[np.uint64(k)]), 0]
            sums[row, 0] = total
        else:
            for k in range(ptr[row], ptr[row + 1]):
                source = np.uint64(index[k])
                for column in range(width):
                    sums[row, column] += values[source, column]


@numba.njit(cache=True, nogil=True)
def _scatter(values: np.ndarray, index: np.ndarray, ptr: np.ndarray, sums: np.ndarray) -> None:
    width = values.shape[1]
    for row in range(len(sums)):
        if width == 1:
            for k in range(ptr[row], ptr[row + 1]):
                values[np.uint64(index[np.uint64(k)]), 0] += sums[row, 0]
        else:
            for k in range(ptr[row], ptr[row + 1]):
                target = np.uint64(index[k])
                for column in range(width):
                    values[target, column] += sums[row, column]
