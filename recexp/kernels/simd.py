"""64-byte vectors for numba, and the padded rows that they work on.

Factor rows are too short for LLVM's loop vectoriser to pay off. With rows padded to whole vectors there
is no remainder loop, and LLVM splits each vector into whatever registers the CPU has.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

from recexp.kernels.jit import inlined

VECTOR_BYTES = 64
LANES = VECTOR_BYTES // 4
_FLAGS = ("contract", "reassoc")


def padded(columns: int) -> int:
    return -(-columns // LANES) * LANES


def aligned_zeros(rows: int, columns: int, dtype: type = np.float32) -> np.ndarray:
    """Rows that start on cache lines."""
    size = rows * columns * np.dtype(dtype).itemsize
    memory = np.zeros(size + VECTOR_BYTES, np.uint8)
    skip = -memory.ctypes.data % VECTOR_BYTES
    return memory[skip : skip + size].view(dtype).reshape(rows, columns)


def pad_rows(values: np.ndarray, spare_columns: int = 0) -> np.ndarray:
    rows = aligned_zeros(len(values), padded(values.shape[1] + spare_columns))
    rows[:, : values.shape[1]] = values
    return rows


class Vector(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        self.lanes = VECTOR_BYTES * 8 // dtype.bitwidth
        super().__init__(name=f"Vector({dtype})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        super().__init__(manager, vector, ir.VectorType(manager.lookup(vector.dtype).get_value_type(), vector.lanes))


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """Where the vector at a flat position of a contiguous array lies."""
    array_type, position_type = signature.args[:2]
    data = context.make_array(array_type)(context, builder, arguments[0]).data
    element = builder.gep(data, [context.cast(builder, arguments[1], position_type, types.intp)])
    return builder.bitcast(element, context.get_value_type(Vector(array_type.dtype)).as_pointer())


def _as_vector(context: Any, builder: Any, value: Any, value_type: Any, vector: Vector) -> Any:
    if isinstance(value_type, Vector):
        return value
    empty = ir.Constant(context.get_value_type(vector), ir.Undefined)
    first = builder.insert_element(empty, context.cast(builder, value, value_type, vector.dtype), cgutils.int32_t(0))
    return builder.shuffle_vector(first, empty, _lanes([0] * vector.lanes))


def _lanes(positions: Any) -> Any:
    return ir.Constant(ir.VectorType(cgutils.int32_t, len(positions)), list(positions))


@intrinsic
def load(typing_context: Any, array: Any, position: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments), align=4)

    return Vector(array.dtype)(array, position), emit


@intrinsic
def store(typing_context: Any, array: Any, position: Any, value: Any) -> Any:
    """Write a vector, or one number into every lane."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = _as_vector(context, builder, arguments[2], value, Vector(array.dtype))
        builder.store(vector, _address(context, builder, signature, arguments), align=4)

    return types.void(array, position, value), emit


@intrinsic
def zero(typing_context: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return ir.Constant(context.get_value_type(signature.return_type), None)

    return Vector(types.float32)(), emit


@intrinsic
def total(typing_context: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        value, lanes = arguments[0], vector.lanes
        while lanes > 1:
            lanes //= 2
            low, high = (builder.shuffle_vector(value, value, _lanes(range(k, k + lanes))) for k in (0, lanes))
            value = builder.fadd(low, high)
        return builder.extract_element(value, cgutils.int32_t(0))

    return vector.dtype(vector), emit


@intrinsic
def at_least(typing_context: Any, vector: Any, floor: Any) -> Any:
    """A bit for each lane that reaches the floor, which is a number or a vector."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        reached = builder.fcmp_ordered(">=", arguments[0], _as_vector(context, builder, arguments[1], floor, vector))
        return builder.zext(builder.bitcast(reached, ir.IntType(vector.lanes)), ir.IntType(64))

    return types.int64(vector, floor), emit


@intrinsic
def prefetch(typing_context: Any, array: Any, position: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = builder.bitcast(_address(context, builder, signature, arguments), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t] + [cgutils.int32_t] * 3)
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, cgutils.int32_t(0), cgutils.int32_t(3), cgutils.int32_t(1)])

    return types.void(array, position), emit


@intrinsic
def reinterpret(typing_context: Any, value: Any) -> Any:
    """A float32's bits as an int32, or the other way round."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.bitcast(arguments[0], context.get_value_type(signature.return_type))

    return {types.float32: types.int32, types.int32: types.float32}[value](value), emit


@intrinsic
def trailing_zeros(typing_context: Any, word: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], cgutils.true_bit)

    return types.int64(word), emit


def _define_operator(function: Callable[..., Any], instruction: str) -> None:
    """`vector op vector`, where either side may be a number."""

    @intrinsic
    def apply(typing_context: Any, left: Any, right: Any) -> Any:
        vector = left if isinstance(left, Vector) else right

        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            sides = (
                _as_vector(context, builder, *side, vector) for side in zip(arguments, signature.args, strict=True)
            )
            return getattr(builder, instruction)(*sides, flags=_FLAGS)

        return vector(left, right), emit

    @overload(function, inline="always")
    def choose(left: Any, right: Any) -> Any:
        if not isinstance(left, Vector) and not isinstance(right, Vector):
            return None

        def implementation(left: Any, right: Any) -> Any:
            return apply(left, right)

        return implementation


_define_operator(operator.add, "fadd")
_define_operator(operator.sub, "fsub")
_define_operator(operator.mul, "fmul")
_define_operator(operator.truediv, "fdiv")


@inlined
def dot(left: np.ndarray, left_at: int, right: np.ndarray, right_at: int, width: int) -> float:
    """The product of two padded rows, which start at these flat positions."""
    products = load(left, left_at) * load(right, right_at)
    k = LANES
    while k < width:
        products = products + load(left, left_at + k) * load(right, right_at + k)
        k += LANES
    return total(products)


@inlined
def add_scaled(target: np.ndarray, target_at: int, factor: float, row: np.ndarray, row_at: int, width: int) -> None:
    k = 0
    while k < width:
        store(target, target_at + k, load(target, target_at + k) + load(row, row_at + k) * factor)
        k += LANES
