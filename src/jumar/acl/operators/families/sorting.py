"""Sorting, ranks, searching and counting. NaN is the largest value, and equal values keep their order."""

from __future__ import annotations

from functools import partial

import numpy as np

from jumar.acl.descriptors.views import Array, TensorInfo
from jumar.acl.operators.shapes import axis_of, blank, require
from jumar.acl.operators.table import combines


@combines("Argsort", "self: floats ints unsigned, dim: int64_t, descending: bool, out: i32 i64")
def argsort(x: Array, dim: int, descending: bool) -> Array:
    axis, rows = axis_of(dim, x), np.atleast_1d(x)
    if not descending:
        return rows.argsort(axis, kind="stable").reshape(x.shape)
    backwards = np.flip(rows, axis).argsort(axis, kind="stable")
    return (rows.shape[axis] - 1 - np.flip(backwards, axis)).reshape(x.shape)


def _picked(x: Array, order: Array, dim: int, keep: bool = True) -> tuple[Array, Array]:
    values = np.take_along_axis(np.atleast_1d(x), np.atleast_1d(order), dim)
    return (values, order) if keep and x.ndim else (values.squeeze(dim), order.squeeze(dim))


@combines(
    "Sort",
    "self: floats ints unsigned bool, stable: bool, dim: int64_t, descending: bool, valuesOut: ~self, "
    "indicesOut: i64",
)
def sort(x: Array, stable: bool, dim: int, descending: bool) -> tuple[Array, Array]:
    return _picked(x, argsort(x, dim, descending), dim)


def _length(x: Array, dim: int, k: int, least: int) -> int:
    length = np.atleast_1d(x).shape[axis_of(dim, x)]
    require(least <= k <= length, f"k is {k}, for an axis of {length}.")
    return length


@combines(
    "Topk",
    "self: reals unsigned, k: int64_t, dim: int64_t, largest: bool, sorted: bool, valuesOut: =self, "
    "indicesOut: i64",
)
def top_k(x: Array, k: int, dim: int, largest: bool, is_sorted: bool) -> tuple[Array, Array]:
    _length(x, dim, k, 0)
    return _picked(x, argsort(x, dim, largest).take(range(k), dim), dim)


@combines(
    "Kthvalue",
    "self: floats ints unsigned, k: int64_t, dim: int64_t, keepdim: bool, valuesOut: =self, indicesOut: i64",
    idle_if_empty="self",
)
def kth_value(x: Array, k: int, dim: int, keep: bool) -> tuple[Array, Array]:
    _length(x, dim, k, 1)
    return _picked(x, argsort(x, dim, False).take([k - 1], dim), dim, keep)


def _median(x: Array, dim: int, keep: bool, skips_nan: bool) -> tuple[Array, Array]:
    """The lower of the two middle values."""
    length, rows = _length(x, dim, 1, 1), np.atleast_1d(x)
    numbers = (rows == rows).sum(dim, keepdims=True)
    middle = np.maximum(numbers - 1, 0) // 2
    rank = middle if skips_nan else np.where(numbers < length, numbers, middle)
    return _picked(x, np.take_along_axis(argsort(rows, dim, False), rank, dim), dim, keep)


def _median_of_all(skips_nan: bool, x: Array) -> Array:
    return _median(x.reshape(-1), 0, False, skips_nan)[0] if x.size else np.array(np.nan).astype(x.dtype)


combines(
    "MedianDim",
    "self: floats ints, dim: int64_t, keepDim: bool, valuesOut: =self, indicesOut: i64",
    lambda x, dim, keep: _median(x, dim, keep, False),
    header="median",
    idle_if_empty="self",
)
combines(
    "NanMedianDim",
    "self: floats ints, dim: int64_t, keepDim: bool, valuesOut: =self, indicesOut: i64",
    lambda x, dim, keep: _median(x, dim, keep, True),
    header="median",
)
combines("Median", "self: floats ints, valuesOut: =self", partial(_median_of_all, False))
combines(
    "NanMedian",
    "self: floats ints, out: =self",
    partial(_median_of_all, True),
    header="median",
)


@combines(
    "SearchSorted",
    "sortedSequence: f16 f32 f64 ints, self: ~sortedSequence, outInt32: bool, right: bool, "
    "index sorter?: i64 @sortedSequence, out: i32 i64",
    header="searchsorted",
)
def search_sorted(rows: Array, x: Array, as_int32: bool, right: bool, sorter: Array | None = None) -> Array:
    rows = rows if sorter is None else np.take_along_axis(rows, sorter, -1)
    if rows.ndim == 1:
        return np.searchsorted(rows, x, "right" if right else "left")
    fits = rows.ndim and rows.shape[:-1] == x.shape[:-1]
    require(fits, f"The shapes {list(rows.shape)} and {list(x.shape)} differ before the last axis.")
    found = [search_sorted(row, values, as_int32, right) for row, values in zip(rows, x, strict=True)]
    return np.array(found, np.int64).reshape(x.shape)


combines(
    "Bucketize",
    "self: floats ints, boundaries: ~self @1, outInt32: bool, right: bool, out: i32 i64",
    lambda x, boundaries, as_int32, right: search_sorted(boundaries, x, as_int32, right),
)


def _bin_outline(x: Array, weights: Array | None, least: int, *, out: TensorInfo) -> Array:
    require(least >= 0, f"minlength is {least}; it must not be negative.")
    return blank([max(out.size, least)], bool)


@combines(
    "Bincount",
    "index self: ints @1, weights?: f16 f32 f64 ints bool @self %self, minlength: int64_t, "
    "out: f32 f64 i32 i64",
    outline=_bin_outline,
)
def bin_count(x: Array, weights: Array | None, least: int, *, out: TensorInfo) -> Array:
    counts = np.bincount(x, weights, out.size)
    return counts if weights is None or weights.dtype.kind == "f" else counts.astype(np.int64)


@combines("Histc", "self: f16 f32 ints, bins: int64_t, min: Number, max: Number, out: ~self")
def histogram(x: Array, bins: int, low: float, high: float) -> Array:
    """If min and max are equal, the tensor's own extremes stand for them."""
    if low == high and x.size:
        low, high = float(x.min()), float(x.max())
    return np.histogram(x, bins, (low, high) if low != high else (low - 1, high + 1))[0]


@combines(
    "Unique",
    "index self: reals unsigned bool dense, sorted: bool, returnInverse: bool, valueOut: =self, "
    "inverseOut: i64",
    resizes=True,
)
def unique(x: Array, is_sorted: bool, gives_inverse: bool) -> tuple[Array, Array | None]:
    """Jumar always sorts the values."""
    values, inverse = np.unique(x, return_inverse=True, equal_nan=False)
    return values, inverse.reshape(x.shape) if gives_inverse else None


@combines(
    "UniqueConsecutive",
    "index self: reals unsigned bool complex, returnInverse: bool, returnCounts: bool, dim: int64_t, "
    "valueOut: =self, inverseOut: i32 i64, countsOut: =inverseOut",
    resizes=True,
)
def runs(x: Array, gives_inverse: bool, gives_counts: bool, dim: int) -> tuple[Array | None, ...]:
    """A dim of 1000 flattens."""
    rows, axis = (x.reshape(-1), 0) if dim == 1000 else (np.atleast_1d(x), axis_of(dim, x))
    changes = np.moveaxis(rows, axis, 0)
    is_new = np.append(True, (changes[1:] != changes[:-1]).any(tuple(range(1, rows.ndim))))[: len(changes)]
    starts, inverse = (
        np.flatnonzero(is_new),
        (is_new.cumsum() - 1).reshape(x.shape if dim == 1000 else len(is_new)),
    )
    counts = np.diff(starts, append=len(is_new))
    return rows.take(starts, axis), inverse if gives_inverse else None, counts if gives_counts else None
