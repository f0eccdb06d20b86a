"""Sums, extremes, moments, norms and scans."""

from __future__ import annotations

from collections.abc import Callable
from functools import reduce
from math import prod

import numpy as np

from jumar.acl.abi.enums import DataType
from jumar.acl.descriptors.views import Array, TensorInfo
from jumar.acl.operators.promotion import ARITHMETIC, convert, widen
from jumar.acl.operators.shapes import axes_of, axis_of, channels_first, require
from jumar.acl.operators.table import MUTABLE, combines

Axes = list[int] | None


def _as(x: Array, dtype: DataType, out: TensorInfo) -> Array:
    """The tensor in the type that the caller asked to compute in, which must be the output's."""
    require(dtype in ARITHMETIC, f"dtype is {dtype.c_name}, which this operator does not compute in.")
    require(out.dtype is dtype, f"out is {out.dtype.c_name}, which cannot hold the {dtype.c_name} result.")
    return np.asarray(widen(convert(x, dtype)))


def total(x: Array, axes: tuple[int, ...], keep: bool = False) -> Array:
    """A sum whose error does not grow with its length, along whichever axes."""
    return x.sum(axes, np.float64 if x.dtype.kind == "f" else x.dtype, keepdims=keep).astype(x.dtype)


def average(x: Array, axes: tuple[int, ...], keep: bool = False) -> Array:
    return total(x, axes, keep) / prod(x.shape[axis] for axis in axes)


@combines(
    "ReduceSum", "self: reals bool complex, dims: IntArray, keepDims: bool, dtype: DataType, out: ~self"
)
def reduce_sum(x: Array, dims: Axes, keep: bool, dtype: DataType, *, out: TensorInfo) -> Array:
    return total(_as(x, dtype, out), axes_of(dims, x), keep)


@combines("ReduceNansum", "self: floats ints bool, dim: IntArray, keepDim: bool, dtype: DataType, out: ~self")
def nan_sum(x: Array, dims: Axes, keep: bool, dtype: DataType, *, out: TensorInfo) -> Array:
    return reduce_sum(np.where(x != x, 0, x), dims, keep, dtype, out=out)


@combines("Mean", "self: reals complex, dim: IntArray, keepDim: bool, dtype: DataType, out: ~self")
def mean(x: Array, dims: Axes, keep: bool, dtype: DataType, *, out: TensorInfo) -> Array:
    x = _as(x, dtype, out)
    return average(x, axes_of(dims, x), keep).astype(x.dtype)


@combines(
    "ProdDim",
    "self: reals bool complex, dim: int64_t, keepDim: bool, dtype: DataType, out: ~self",
    header="prod",
)
def product(x: Array, dim: int, keep: bool, dtype: DataType, *, out: TensorInfo) -> Array:
    x = _as(x, dtype, out)
    return x.prod(axes_of([dim], x), x.dtype, keepdims=keep)


combines(
    "Prod",
    "self: reals bool complex, dtype: DataType, out: ~self",
    lambda x, dtype, *, out: product(x.reshape(-1), 0, False, dtype, out=out),
)


def _over(function: Callable[..., Array]) -> Callable[..., Array]:
    """A reduction over `dims`. With none named it takes all axes, or none if `noop`."""

    def meaning(x: Array, dims: Axes = None, keep: bool = False, noop: bool = False) -> Array:
        return x if noop and not dims else function(x, axes_of(dims, x), keepdims=keep)

    return meaning


largest, smallest = _over(np.max), _over(np.min)
combines("Max", "self: reals bool, out: ~self", largest, idle_if_empty="self")
combines(
    "MaxV2",
    "self: reals bool, dims: IntArray, keepDims: bool, noopWithEmptyDims: bool, out: =self",
    largest,
    idle_if_empty="self",
)
combines("Amax", "self: reals bool, dim: IntArray, keepDim: bool, out: =self", largest)
combines("Min", "self: reals bool, out: ~self", smallest, idle_if_empty="self")
combines("Amin", "self: reals bool, dim: IntArray, keepDim: bool, out: =self", smallest)
combines("All", "self: reals bool, dim: IntArray, keepdim: bool, out: u8 bool", _over(np.all))
combines("Any", "self: reals bool, dim: IntArray, keepdim: bool, out: u8 bool", _over(np.any))
combines(
    "MeanV2",
    "self: reals complex, dim: IntArray, keepDim: bool, noopWithEmptyAxes: bool, out: =self",
    _over(lambda x, axes, keepdims: average(x, axes, keepdims).astype(x.dtype)),
    header="mean",
)
combines(
    "ReduceLogSum",
    "data: floats, axes: IntArray, keepDims: bool, noopWithEmptyAxes: bool, out reduce: =data",
    _over(lambda x, axes, keepdims: np.log(total(x, axes, keepdims))),
)
combines(
    "GlobalAveragePool",
    "self: floats f64 @4-8, out: =self %self",
    lambda x: average(x, tuple(range(2, x.ndim)), True),
    check=channels_first,
)
combines(
    "GlobalMaxPool",
    "self: f16 f32 f64 @4-8 %ND|NCHW|NCDHW, out: =self %ND|NCHW|NCDHW",
    lambda x: x.max(tuple(range(2, x.ndim)), keepdims=True),
)
combines("Sum", "tensors[]: floats i8 u8 i32, out: ~tensors", lambda tensors: reduce(np.add, _some(tensors)))
combines(
    "MaxN",
    "tensors[]: floats i8 u8 i32 i64, out: =tensors",
    lambda tensors: reduce(np.maximum, _some(tensors)),
    header="maxn",
)
combines(
    "MinN",
    "tensors[]: floats i8 u8 i32 i64, out: =tensors",
    lambda tensors: reduce(np.minimum, _some(tensors)),
    header="minn",
)
combines("Trace", "self: reals bool complex @2, out: floats f64 i64 complex", np.trace)


def _some(tensors: list[Array]) -> list[Array]:
    require(len({tensor.dtype for tensor in tensors}) == 1, "tensors must hold tensors, all of one type.")
    return tensors


@combines("Aminmax", "self: reals bool, dim: IntArray, keepDim: bool, minOut: =self, maxOut: =self")
@combines("AminmaxAll", "self: reals bool, minOut: =self, maxOut: =self", idle_if_empty="self")
def extremes(x: Array, dims: Axes = None, keep: bool = False) -> tuple[Array, Array]:
    return smallest(x, dims, keep), largest(x, dims, keep)


combines(
    "AminmaxDim",
    "self: reals bool, dim: int64_t, keepDim: bool, minOut: =self, maxOut: =self",
    lambda x, dim, keep: extremes(x, [dim], keep),
)


@combines(
    "ArgMax",
    "self: reals u16, dim: int64_t, keepdim: bool, out: i32 i64",
    header="argmax",
    idle_if_empty="self",
)
def arg_max(x: Array, dim: int, keep: bool) -> Array:
    return x.argmax(axis_of(dim, x), keepdims=keep)


@combines("ArgMin", "self: reals, dim: int64_t, keepdim: bool, out: i32 i64", header="argmin")
def arg_min(x: Array, dim: int, keep: bool) -> Array:
    return x.argmin(axis_of(dim, x), keepdims=keep)


combines(
    "MaxDim",
    "self: floats i32 i64 bool, dim: int64_t, keepdim: bool, out: =self, out indices: i32 i64",
    lambda x, dim, keep: (largest(x, [dim], keep), arg_max(x, dim, keep)),
    idle_if_empty="self",
)
combines(
    "MinDim",
    "self: floats i32 i64 bool, dim: int64_t, keepdim: bool, out: =self, out indices: i32 i64",
    lambda x, dim, keep: (smallest(x, [dim], keep), arg_min(x, dim, keep)),
    idle_if_empty="self",
)


@combines(
    "LogSumExp", "self: floats ints bool, dim: IntArray, keepDim: bool, out: floats", header="logsumexp"
)
def log_sum_exp(x: Array, dims: Axes, keep: bool) -> Array:
    x, axes = x.astype(np.float32), axes_of(dims, x)
    peak = np.nan_to_num(x.max(axes, keepdims=True, initial=-np.inf), posinf=0, neginf=0)
    result = np.log(total(np.exp(x - peak), axes, True)) + peak
    return result if keep else result.squeeze(axes)


@combines(
    "VarMean",
    "self: floats, dim?: IntArray, correction: int64_t, keepdim: bool, varOut: floats, meanOut: floats",
)
def moments(x: Array, dims: Axes, correction: int, keep: bool) -> tuple[Array, Array]:
    axes = axes_of(dims, x)
    freedom = max(prod(x.shape[axis] for axis in axes) - correction, 0)
    return total((x - average(x, axes, True)) ** 2, axes, keep) / freedom, average(x, axes, keep)


@combines(
    "StdMeanCorrection",
    "self: floats, dim?: IntArray, correction: int64_t, keepdim: bool, stdOut: floats, meanOut: floats",
)
def deviation_and_mean(x: Array, dims: Axes, correction: int, keep: bool) -> tuple[Array, Array]:
    variance, centre = moments(x, dims, correction, keep)
    return np.sqrt(variance), centre


combines(
    "Var",
    "self: floats, dim?: IntArray, unbiased: bool, keepdim: bool, out: floats",
    lambda *arguments: moments(*arguments)[0],
)
combines(
    "VarCorrection",
    "self: floats, dim?: IntArray, correction: int64_t, keepdim: bool, out: floats",
    lambda *arguments: moments(*arguments)[0],
    header="var",
)
combines(
    "Std",
    "self: floats, dim?: IntArray, correction: int64_t, keepdim: bool, out: floats",
    lambda *arguments: deviation_and_mean(*arguments)[0],
)


@combines("Norm", "self: floats, pScalar: Number, dim: IntArray, keepdim: bool, out: floats")
def norm(x: Array, p: float, dims: Axes, keep: bool) -> Array:
    sizes, axes = abs(x).astype(np.float64), axes_of(dims, x)
    if abs(p) == np.inf:
        return (np.max if p > 0 else np.min)(sizes, axes, keepdims=keep)
    return (sizes**p).sum(axes, keepdims=keep) ** (1 / p) if p else np.sign(sizes).sum(axes, keepdims=keep)


@combines(
    "LinalgVectorNorm",
    "self: floats, ord: Number, dims: IntArray, keepDims: bool, dtype: DataType, out: floats",
    idle_if_empty="self",
)
def vector_norm(x: Array, p: float, dims: Axes, keep: bool, dtype: DataType, *, out: TensorInfo) -> Array:
    return norm(_as(x, dtype, out), p, dims, keep)


@combines(
    "Renorm",
    "self: floats @2-8, p: Number, dim: int64_t, maxNorm: Number, out: =self %self",
    in_place=MUTABLE,
)
def renorm(x: Array, p: float, dim: int, most: float) -> Array:
    require(p > 0 and most >= 0, f"p is {p} and maxNorm {most}: p must be positive, and maxNorm at least 0.")
    norms = norm(x, p, [axis for axis in range(x.ndim) if axis != axis_of(dim, x)], True)
    return x * np.where(norms > most, most / (norms + 1e-7), 1)


@combines(
    "CumsumV2",
    "self: reals complex, dim: int64_t, exclusive: bool, reverse: bool, out: =self",
    header="cumsum",
)
def running_sum(x: Array, dim: int, exclusive: bool = False, reverse: bool = False) -> Array:
    rows = np.moveaxis(np.atleast_1d(x), axis_of(dim, x), 0)[:: -1 if reverse else 1]
    if exclusive:
        rows = np.concatenate([np.zeros_like(rows[:1]), rows[:-1]])
    sums = rows.cumsum(0, np.float64 if x.dtype.kind == "f" else x.dtype)
    return np.moveaxis(sums[:: -1 if reverse else 1], 0, dim).reshape(x.shape)


combines(
    "Cumsum",
    "self: reals complex, dim: int64_t, dtype: DataType, out: ~self",
    lambda x, dim, dtype, *, out: running_sum(_as(x, dtype, out), dim),
)


@combines("Cummin", "self: reals bool, dim: int64_t, valuesOut: ~self, indicesOut: i32 i64")
def running_min(x: Array, dim: int) -> tuple[Array, Array]:
    """Of equal values, the last one's index is given."""
    rows = np.moveaxis(np.atleast_1d(x), axis_of(dim, x), -1)
    least = np.minimum.accumulate(rows, -1)
    at = np.maximum.accumulate(np.where((rows == least) | (rows != rows), np.arange(rows.shape[-1]), 0), -1)
    return np.moveaxis(least, -1, dim).reshape(x.shape), np.moveaxis(at, -1, dim).reshape(x.shape)
