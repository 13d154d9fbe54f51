"""What lets one network be trained in torch and then search in NumPy.

Importing torch takes longer than searching a million graphs.
"""

import math
from collections.abc import Callable, Mapping
from functools import partial
from types import SimpleNamespace
from typing import Any, NamedTuple

import numba
import numpy as np

Array = Any  # of NumPy or of torch


class Operations(NamedTuple):
    """Those that are not methods in both libraries. Each is named as torch names it."""

    asarray: Callable[..., Array]
    numpy: Callable[[Array], np.ndarray]
    cat: Callable[..., Array]
    exp: Callable[[Array], Array]
    log: Callable[[Array], Array]
    tanh: Callable[[Array], Array]
    vecdot: Callable[[Array, Array], Array]
    linear: Callable[..., Array]
    relu_: Callable[[Array], Array]
    gelu: Callable[[Array], Array]
    softplus: Callable[[Array], Array]
    softmax: Callable[[Array, int], Array]


def nested(arrays: Mapping[str, np.ndarray]) -> SimpleNamespace:
    """A `state_dict` in doubles, with the attributes of the module that it came from."""
    root = SimpleNamespace()
    for name, array in arrays.items():
        *path, last = name.split(".")
        owner = root
        for part in path:
            owner = vars(owner).setdefault(part, SimpleNamespace())
        setattr(owner, last, array.astype(float))
    return root


def _linear(x: np.ndarray, weight: np.ndarray, bias: np.ndarray | None = None) -> np.ndarray:
    # Row by row: a whole product wakes BLAS's threads, which then spin on the beam's cores.
    y = (x[:, None] @ weight.T)[:, 0] if x.ndim == 2 else x @ weight.T
    if bias is not None:
        y += bias
    return y


@numba.njit(cache=True, nogil=True)
def _gelu(x: np.ndarray) -> np.ndarray:
    y = np.empty(x.shape)
    for row in range(x.shape[0]):
        for k in range(x.shape[1]):
            y[row, k] = x[row, k] * (1 + math.erf(x[row, k] * 0.5**0.5)) / 2
    return y


def _relu(x: np.ndarray) -> np.ndarray:
    return np.maximum(x, 0, out=x)


def _softmax(x: np.ndarray, axis: int) -> np.ndarray:
    x = np.exp(x - x.max(axis, keepdims=True))
    return x / x.sum(axis, keepdims=True)


NUMPY = Operations(
    np.asarray,
    np.asarray,
    np.concatenate,
    np.exp,
    np.log,
    np.tanh,
    np.vecdot,
    _linear,
    _relu,
    _gelu,
    partial(np.logaddexp, 0),
    _softmax,
)
