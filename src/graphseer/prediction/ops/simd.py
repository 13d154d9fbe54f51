"""Vectors of 16 floats for numba kernels, read from and written to fp32 or bf16 rows.

numba knows no bf16 and does not vectorise `exp`. LLVM lowers these vectors to whatever the CPU
has: one AVX-512 register, two of AVX2 or four of NEON. bf16 arrays arrive as int16.
"""

import operator
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
import torch
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

LANES = 16
# Work is cut into a fixed number of parts, so sums don't depend on the number of threads.
PARTS = 8

kernel = numba.njit(cache=True, nogil=True, parallel=True, error_model="numpy")


def has_kernel(tensor: torch.Tensor, width: int) -> bool:
    """Whether the fused kernels can take this tensor."""
    return tensor.is_cpu and width % LANES == 0 and tensor.dtype != torch.float64


def array(tensor: torch.Tensor) -> np.ndarray:
    """The tensor's memory, as a kernel takes it."""
    tensor = tensor.detach().contiguous()
    return (tensor.view(torch.int16) if tensor.dtype == torch.bfloat16 else tensor).numpy()


class _Vector(types.Type):
    pass


_VECTOR = _Vector("graphseer.float32x16")
_FLOATS, _INTS, _SHORTS = (
    ir.VectorType(element, LANES) for element in (ir.FloatType(), ir.IntType(32), ir.IntType(16))
)


@register_model(_Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _FLOATS)


def _ints(value: int) -> ir.Constant:
    return ir.Constant(_INTS, [value] * LANES)


def _address(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    kind = signature.args[0]
    rows = context.make_array(kind)(context, builder, args[0])
    index = [context.cast(builder, args[i], signature.args[i], types.intp) for i in (1, 2)]
    pointer = cgutils.get_item_pointer(context, builder, kind, rows, index)
    return builder.bitcast(
        pointer, (_SHORTS if kind.dtype == types.int16 else _FLOATS).as_pointer()
    )


def _vectors(context: Any, builder: Any, signature: Any, args: Any) -> list[Any]:
    """The arguments as vectors, with scalars repeated in every lane."""

    def widen(value: Any, kind: Any) -> Any:
        if kind == _VECTOR:
            return value
        scalar, empty = context.cast(builder, value, kind, types.float32), _FLOATS(ir.Undefined)
        first = builder.insert_element(empty, scalar, ir.IntType(32)(0))
        return builder.shuffle_vector(first, empty, _ints(0))

    return [widen(value, kind) for value, kind in zip(args, signature.args, strict=True)]


@intrinsic
def load(typing: Any, rows: Any, row: Any, column: Any) -> Any:
    """`rows[row, column : column + 16]`."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        value = builder.load(_address(context, builder, signature, args), align=2)
        if rows.dtype == types.int16:
            value = builder.bitcast(builder.shl(builder.zext(value, _INTS), _ints(16)), _FLOATS)
        return value

    return _VECTOR(rows, row, column), generate


@intrinsic
def store(typing: Any, rows: Any, row: Any, column: Any, vector: Any) -> Any:
    """`rows[row, column : column + 16] = vector`, rounding to the nearest even bf16."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        value = args[3]
        if rows.dtype == types.int16:
            bits = builder.bitcast(value, _INTS)
            odd = builder.and_(builder.lshr(bits, _ints(16)), _ints(1))
            rounded = builder.add(bits, builder.add(odd, _ints(0x7FFF)))
            value = builder.trunc(builder.lshr(rounded, _ints(16)), _SHORTS)
        builder.store(value, _address(context, builder, signature, args), align=2)

    return types.void(rows, row, column, _VECTOR), generate


@intrinsic
def splat(typing: Any, scalar: Any) -> Any:
    return _VECTOR(scalar), lambda *call: _vectors(*call)[0]


@intrinsic
def where_greater(typing: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        a, b, then, otherwise = _vectors(context, builder, signature, args)
        return builder.select(builder.fcmp_ordered(">", a, b), then, otherwise)

    return _VECTOR(a, b, then, otherwise), generate


@intrinsic
def total(typing: Any, vector: Any) -> Any:
    """The sum of the lanes."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        value = args[0]
        for step in (8, 4, 2, 1):
            partners = ir.Constant(_INTS, [lane ^ step for lane in range(LANES)])
            value = builder.fadd(value, builder.shuffle_vector(value, value, partners))
        return builder.extract_element(value, ir.IntType(32)(0))

    return types.float32(_VECTOR), generate


@intrinsic
def exp(typing: Any, vector: Any) -> Any:
    """e^x = 2^k e^r with |r| <= ln(2) / 2, by Taylor's series; x is clamped to ±80."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        def constant(value: float) -> ir.Constant:
            return ir.Constant(_FLOATS, [value] * LANES)

        def multiply_add(a: Any, b: Any, c: Any) -> Any:
            return builder.fadd(builder.fmul(a, b, flags=["contract"]), c, flags=["contract"])

        x = args[0]
        for test, bound in ((">", constant(80.0)), ("<", constant(-80.0))):
            x = builder.select(builder.fcmp_ordered(test, x, bound), bound, x)
        # Adding 1.5 * 2^23 rounds to a whole number and leaves it in the low bits.
        shift = constant(1.5 * 2**23)
        shifted = multiply_add(x, constant(1 / np.log(2)), shift)
        r = multiply_add(builder.fsub(shifted, shift), constant(-np.log(2)), x)
        series = constant(1 / 720)
        for factorial in (120, 24, 6, 2, 1, 1):
            series = multiply_add(series, r, constant(1 / factorial))
        power = builder.shl(builder.bitcast(shifted, _INTS), _ints(23))
        return builder.bitcast(builder.add(builder.bitcast(series, _INTS), power), _FLOATS)

    return _VECTOR(_VECTOR), generate


def _define(operation: Callable, instruction: str) -> None:
    @intrinsic
    def apply(typing: Any, a: Any, b: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            operands = _vectors(context, builder, signature, args)
            return getattr(builder, instruction)(*operands, flags=["contract"])

        return _VECTOR(a, b), generate

    # numba compares the two signatures, annotations included.
    overload(operation)(lambda a, b: (lambda a, b: apply(a, b)) if _VECTOR in (a, b) else None)


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")
