"""Filling, copying and converting tensors, and making sequences."""

from __future__ import annotations

import math

import numpy as np

from jumar.acl.abi.enums import DataType
from jumar.acl.descriptors.views import Array, TensorInfo
from jumar.acl.operators.packing import plain_type
from jumar.acl.operators.promotion import convert, type_of
from jumar.acl.operators.shapes import blank, broadcast, require, require_shape
from jumar.acl.operators.table import INNER_NULL, moves


@moves("InplaceFillScalar", "out selfRef: reals bool complex, value: Number", header="fill_scalar")
def fill(value: Array | complex, *, selfRef: TensorInfo) -> Array:
    return np.broadcast_to(convert(value, plain_type(selfRef.dtype)), selfRef.shape)


moves(
    "InplaceZero",
    "out selfRef: reals u16 bool complex fp8 hif8 fp4",
    lambda *, selfRef: fill(0, selfRef=selfRef),
    header="zero",
)
moves(
    "InplaceOne", "const out selfRef: reals bool", lambda *, selfRef: fill(1, selfRef=selfRef), header="ones"
)


@moves("InplaceFillTensor", "out selfRef: reals bool complex, value: ~selfRef", header="fill_tensor")
def fill_tensor(value: Array, *, selfRef: TensorInfo) -> Array:
    require_shape("value", value, (), (1,))
    return fill(value.reshape(()), selfRef=selfRef)


def _copy_outline(source: Array, *, selfRef: TensorInfo) -> Array:
    return blank(broadcast(selfRef.shape, source.shape), bool)


@moves(
    "InplaceCopy",
    "out selfRef: reals unsigned bool complex fp8 e8m0 hif8, src: ~selfRef",
    header="copy",
    outline=_copy_outline,
)
def copy(source: Array, *, selfRef: TensorInfo) -> Array:
    return fill(source, selfRef=selfRef)


def _cast_outline(x: Array, dtype: DataType, *, out: TensorInfo) -> Array:
    require(out.dtype is dtype, f"out is {out.dtype.c_name}, which cannot hold the {dtype.c_name} result.")
    return blank(x.shape, bool)


@moves(
    "Cast",
    "self: reals unsigned bool complex fp8 hif8 fp4, dtype: DataType, "
    "out: reals unsigned bool complex fp8 hif8 i4 fp4",
    outline=_cast_outline,
)
def cast(x: Array, dtype: DataType, *, out: TensorInfo) -> Array:
    return convert(x, plain_type(dtype))


@moves("Arange", "start: Number, end: Number, step: Number, out: floats f64 i32 i64")
@moves("Range", "start: Number, end: Number, step: Number, out: floats f64 i32 i64", null_status=INNER_NULL)
def arange(start: float, end: float, step: float, *, out: TensorInfo) -> Array:
    require(step and (end - start) * step >= 0, f"A step of {step} does not lead from {start} to {end}.")
    count = math.ceil((end - start) / step)
    # The real operator fills an output of any length, since callers round the count in their own ways.
    require(out.size >= count, f"out has {out.size} elements, but the result has {count}.")
    return convert(start + step * np.arange(out.size), out.dtype).reshape(out.shape)


@moves("Linspace", "start: Number, end: Number, steps: int64_t, out: reals", null_status=INNER_NULL)
def linspace(start: float, end: float, steps: int, *, out: TensorInfo) -> Array:
    require(steps == out.size, f"steps is {steps}, but out has {out.size} elements.")
    return convert(np.linspace(start, end, steps), out.dtype)


moves(
    "LogSpace",
    "start: Number, end: Number, steps: int64_t, base: double, const out result: floats",
    lambda start, end, steps, base: base ** np.linspace(start, end, steps),
    header="logspace",
    outline=lambda start, end, steps, base: blank([steps]),
    null_status=INNER_NULL,
)
moves(
    "Eye",
    "n: int64_t, m: int64_t, out: floats ints bool",
    lambda rows, columns: np.eye(rows, columns, dtype=bool),
    outline=lambda rows, columns: blank([rows, columns], bool),
)


@moves(
    "OneHot",
    "self: u8 i32 i64 @0-7, numClasses: int, onValue: f16 f32 i8 u8 i32 i64, offValue: =onValue, "
    "axis: int64_t, out: =onValue",
)
def one_hot(x: Array, classes: int, on: Array, off: Array, axis: int, *, out: TensorInfo) -> Array:
    require(classes >= 0 and -1 <= axis <= x.ndim, f"numClasses is {classes} and axis {axis}.")
    require(classes in out.shape, f"numClasses is {classes}, but out has the shape {list(out.shape)}.")
    return np.moveaxis(np.where(x[..., None] == np.arange(classes), on.flat[0], off.flat[0]), -1, axis)


@moves(
    "InplaceFillDiagonal", "selfRef: reals bool @2-8, fillValue: Number, wrap: bool", header="fill_diagonal"
)
def fill_diagonal(x: Array, value: float, wrap: bool) -> Array:
    filled = x.copy()
    np.fill_diagonal(filled, convert(value, type_of(x)), wrap)
    return filled
