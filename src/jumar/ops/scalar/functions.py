"""Functions of scalars."""

from __future__ import annotations

import builtins
import math
import operator
from collections.abc import Callable

from jumar.base.dtypes import FP32, DataType
from jumar.base.enums import RoundMode
from jumar.base.errors import InvalidType, NotSupported, OutOfRange
from jumar.emit import Value
from jumar.emit.convert import round_to_integral
from jumar.ir.expr import Apply, Const, Expr, constant_of
from jumar.ir.traits import Trait
from jumar.ops.checks import describe
from jumar.ops.registry import op
from jumar.ops.scalar.arithmetic import binary
from jumar.ops.scalar.types import Scalar, dtype_of, is_storage_only, promoted, to_dtype


@op(
    "Scalars",
    traits=Trait.COMPUTES | Trait.IN_VECTOR_FUNCTIONS,
    literals={"value": "write the number, or use pl.astype"},
    in_threads="use pl.simt.cast",
)
def const(value: int | float, dtype: DataType, /) -> Expr:
    """A literal number, as a compile-time constant of the given type."""
    number = constant_of(value)
    if number is None:
        raise InvalidType(
            f"const: value must be a compile-time number, got {describe(value)}",
            hint="pl.astype converts a run-time scalar",
        )
    if is_storage_only(_scalar_dtype("const", dtype)):
        raise NotSupported(
            f"const: a scalar cannot have the storage-only type {dtype}", hint="use pl.DT_FP32"
        )
    result = to_dtype(number, dtype)
    if isinstance(result, Const) and math.isfinite(number) and not math.isfinite(result.value):
        raise OutOfRange(
            f"const: {number} is out of range for {dtype}", hint='for infinity, write float("inf")'
        )
    return result


@op("Scalars", traits=Trait.COMPUTES, in_threads="use pl.simt.cast")
def astype(x: Scalar, dtype: DataType, /) -> Expr:
    """The scalar converted to `dtype`. Integers wrap, and floats become integers by truncation."""
    for role, side in {"source": dtype_of(x), "destination": _scalar_dtype("astype", dtype)}.items():
        if is_storage_only(side):
            raise NotSupported(
                f"pl.astype(): the {role} dtype {side} is storage-only",
                hint="convert registers with vf.astype",
            )
    return to_dtype(to_dtype(x, dtype_of(x)), dtype)


@op("Scalars", traits=Trait.COMPUTES | Trait.IN_VECTOR_FUNCTIONS, in_threads="use pl.simt.min")
def min(lhs: Scalar, rhs: Scalar, /) -> Scalar:
    """The smaller of two scalars. In a kernel, Python's `min` means the same."""
    return _extreme(builtins.min, lhs, rhs)


@op("Scalars", traits=Trait.COMPUTES | Trait.IN_VECTOR_FUNCTIONS, in_threads="use pl.simt.max")
def max(lhs: Scalar, rhs: Scalar, /) -> Scalar:
    """The larger of two scalars. In a kernel, Python's `max` means the same."""
    return _extreme(builtins.max, lhs, rhs)


@op("Scalars", traits=Trait.COMPUTES, in_threads="use pl.simt.abs")
def scalar_abs(x: Scalar, /) -> Scalar:
    """The absolute value, in the scalar's own type."""
    dtype = dtype_of(x)
    if not isinstance(x, Expr):
        return abs(x)
    if dtype.floating:
        return to_dtype(Apply(FP32, _float_magnitude, (to_dtype(x, FP32),)), dtype)
    if isinstance(x, Const):
        return to_dtype(abs(x.value), dtype, wrap=True)
    return Apply(dtype, _integer_magnitude, (x,)) if dtype.signed else x


@op("Scalars", traits=Trait.COMPUTES, in_threads="use pl.simt.ceil")
def scalar_ceil(x: Scalar, /) -> Scalar:
    """The scalar rounded up to a whole number, in its own type."""
    return _rounded(x, math.ceil, _ceil)


@op("Scalars", traits=Trait.COMPUTES, in_threads="use pl.simt.floor")
def scalar_floor(x: Scalar, /) -> Scalar:
    """The scalar rounded down to a whole number, in its own type."""
    return _rounded(x, math.floor, _floor)


@op("Scalars", traits=Trait.COMPUTES, in_threads="use pl.simt.ceil")
def ceil(x: Scalar, /) -> Scalar:
    """Another name for `scalar_ceil`."""
    return scalar_ceil(x)


@op("Scalars", traits=Trait.COMPUTES, in_threads="use pl.simt.floor")
def floor(x: Scalar, /) -> Scalar:
    """Another name for `scalar_floor`."""
    return scalar_floor(x)


@op("Scalars", traits=Trait.COMPUTES, in_threads="write (a + b - 1) // b")
def ceildiv(lhs: Scalar, rhs: Scalar, /) -> Scalar:
    """The quotient, rounded up, in the type that `lhs // rhs` has."""
    if promoted(dtype_of(lhs), dtype_of(rhs)).floating:
        return scalar_ceil(binary(operator.truediv, lhs, rhs))
    quotient = binary(operator.floordiv, lhs, rhs)
    inexact = binary(operator.ne, binary(operator.mul, quotient, rhs), lhs)
    if not isinstance(quotient, Expr):
        return binary(operator.add, quotient, inexact)
    return binary(operator.add, quotient, to_dtype(inexact, quotient.dtype))


def _scalar_dtype(name: str, dtype: object) -> DataType:
    if not isinstance(dtype, DataType):
        raise InvalidType(f"{name}: dtype must be a type such as pl.DT_INT32, got {describe(dtype)}")
    return dtype


def _extreme(choice: Callable[..., Scalar], lhs: Scalar, rhs: Scalar) -> Scalar:
    dtype_of(lhs), dtype_of(rhs)
    return binary(choice, lhs, rhs)


def _rounded(x: Scalar, fold: Callable[[float], int], formula: Callable[[Value], Value]) -> Scalar:
    dtype, number = dtype_of(x), constant_of(x)
    if not dtype.floating:
        return x
    if number is None:
        return to_dtype(Apply(FP32, formula, (to_dtype(x, FP32),)), dtype)
    whole = math.copysign(fold(number), number) if math.isfinite(number) else number
    return Const(dtype, whole) if isinstance(x, Const) else whole


def _ceil(value: Value) -> Value:
    return round_to_integral(value, RoundMode.CAST_CEIL)


def _floor(value: Value) -> Value:
    return round_to_integral(value, RoundMode.CAST_FLOOR)


def _float_magnitude(value: Value) -> Value:
    return value.intrinsic("fabs")


def _integer_magnitude(value: Value) -> Value:
    return (value < 0).select(-value, value)
