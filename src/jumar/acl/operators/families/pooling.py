"""Pooling and resampling. An index counts the elements of its own channel, row by row."""

from __future__ import annotations

from functools import partial
from itertools import product
from math import prod
from typing import Any

import numpy as np

from jumar.acl.descriptors.tensors import Dims
from jumar.acl.descriptors.views import Array
from jumar.acl.operators.families.indexing import in_range
from jumar.acl.operators.shapes import blank, channels_first, per_axis, require, require_shape
from jumar.acl.operators.table import combines, moves
from jumar.acl.operators.windows import Windows

Sizes = list[int]


def _windows(rank: int, kernel: Sizes, stride: Sizes, padding: Sizes, dilation: Sizes) -> Windows:
    windows = Windows.of(rank, kernel, stride, padding, dilation)
    fits = (2 * np.maximum(windows.before, windows.after) <= windows.spans).all()
    require(fits, f"padding is {padding}, which is more than half of the window.")
    return windows


def _positions(sizes: Dims) -> Array:
    return np.arange(prod(sizes)).reshape(sizes)


def _max_pool(
    rank: int, x: Array, kernel: Sizes, stride: Sizes, padding: Sizes, dilation: Sizes, ceil: bool
) -> tuple[Array, Array]:
    require(all(x.shape[-rank - 1 :]), f"The shape {list(x.shape)} may be empty only in its batch axis.")
    windows = _windows(rank, kernel, stride, padding, dilation)
    windows = windows.rounded_up(x.shape) if ceil else windows
    values = windows.gather(x, -np.inf if x.dtype.kind == "f" else np.iinfo(x.dtype).min)
    values = values.reshape(*values.shape[:-rank], prod(windows.kernel))
    positions = windows.gather(_positions(x.shape[-rank:]), -1).reshape(values.shape[-rank - 1 :])
    peaks = values.max(-1)
    first = (((values == peaks[..., None]) | (values != values)) & (positions >= 0)).argmax(-1)
    return peaks, np.take_along_axis(np.broadcast_to(positions, values.shape), first[..., None], -1)[..., 0]


combines(
    "MaxPool2dWithIndices",
    "self: floats @3-4, kernelSize: IntArray, stride: IntArray, padding: IntArray, dilation: IntArray, "
    "ceilMode: bool, out: =self %self, out indices: i32 i64",
    partial(_max_pool, 2),
    check=channels_first,
)
combines(
    "MaxPool3dWithArgmax",
    "self: floats @4-5 %ND|NCHW|NCDHW|NDHWC, kernelSize: IntArray, stride: IntArray, padding: IntArray, "
    "dilation: IntArray, ceilMode: bool, out: =self %self, out indices: i32 i64 %self",
    partial(_max_pool, 3),
    check=channels_first,
)


@combines(
    "MaxPool",
    "self: floats ints u16 @3-4, kernelShape: IntArray, strides: IntArray, autoPad: int64_t, "
    "pads: IntArray, dilations: IntArray, ceilMode: int64_t, out: =self %self",
    check=channels_first,
)
def max_pool(
    x: Array, kernel: Sizes, stride: Sizes, auto_pad: int, pads: Sizes, dilation: Sizes, ceil: int
) -> Array:
    """Four pads are the top, left, bottom and right."""
    require(not auto_pad and set(dilation) <= {1}, "autoPad must be 0, and dilations 1.")
    padding = pads[::2] + pads[1::2] if len(pads) == 4 else pads
    return _max_pool(2, x, kernel, stride or [1], padding, [1], bool(ceil))[0]


def _unpool(rank: int, grad: Array, x: Array, indices: Array, *settings: Any) -> Array:
    if settings:
        require_shape("gradOutput", grad, _max_pool(rank, x, *settings)[0].shape)
    require_shape("indices", indices, grad.shape)
    require(
        grad.shape[:-rank] == x.shape[:-rank], f"gradOutput {list(grad.shape)} does not fit {list(x.shape)}."
    )
    planes, size = prod(x.shape[:-rank]), prod(x.shape[-rank:])
    at = in_range(indices, size) + size * np.arange(planes).reshape(x.shape[:-rank] + (1,) * rank)
    return np.bincount(at.reshape(-1), grad.reshape(-1), x.size).reshape(x.shape)


combines(
    "MaxPool2dWithIndicesBackward",
    "gradOutput: floats @3-4, self: =gradOutput @3-4 %gradOutput, index indices: i32 i64 @gradOutput, "
    "kernelSize: IntArray, stride: IntArray, padding: IntArray, dilation: IntArray, ceilMode: bool, "
    "out gradInput: =gradOutput %gradOutput",
    partial(_unpool, 2),
    check=channels_first,
)
combines(
    "MaxPool3dWithArgmaxBackward",
    "gradOutput: floats @4-5, self: =gradOutput @4-5 %gradOutput, index indices: i32 i64 @4-5, "
    "kernelSize: IntArray, stride: IntArray, padding: IntArray, dilation: IntArray, ceilMode: bool, "
    "out gradInput: =gradOutput %gradOutput",
    partial(_unpool, 3),
    check=channels_first,
)
combines(
    "AdaptiveMaxPool2dBackward",
    "gradOutput: floats @3-4, self: floats @3-4 %gradOutput, "
    "index indices: i32 i64 @gradOutput %gradOutput, out gradInput: floats %gradOutput",
    partial(_unpool, 2),
    check=channels_first,
)
combines(
    "AdaptiveMaxPool3dBackward",
    "gradOutput: floats @4-5, self: =gradOutput @4-5 %gradOutput, "
    "index indices: i32 i64 @gradOutput %gradOutput, out gradInput: =gradOutput %gradOutput",
    partial(_unpool, 3),
    check=channels_first,
)


def _averaging(
    rank: int,
    shape: Dims,
    kernel: Sizes,
    stride: Sizes,
    padding: Sizes,
    ceil: bool,
    counts_padding: bool,
    divisor: int,
    math_type: int = 0,
) -> tuple[Windows, Array]:
    """The windows, and what each one's sum is divided by."""
    plain = _windows(rank, kernel, stride, padding, [1])
    windows, counted = plain.rounded_up(shape) if ceil else plain, np.ones(shape[-rank:], np.float32)
    counter = windows
    if counts_padding:
        counted = np.pad(counted, list(zip(plain.before, plain.after, strict=True)), constant_values=1)
        counter = windows._replace(before=(0,) * rank, after=tuple(np.subtract(windows.after, plain.after)))
    counts = counter.gather(counted).sum(tuple(range(-rank, 0)))
    return windows, np.full_like(counts, divisor) if divisor else counts


def _average_pool(rank: int, x: Array, *settings: Any) -> Array:
    windows, divisors = _averaging(rank, x.shape, *settings)
    return windows.gather(x).sum(tuple(range(-rank, 0))) / divisors


def _average_pool_backward(rank: int, grad: Array, x: Array, *settings: Any) -> Array:
    windows, divisors = _averaging(rank, x.shape, *settings)
    require_shape("gradOutput", grad, x.shape[:-rank] + divisors.shape)
    shares = (grad / divisors).reshape(grad.shape + (1,) * rank)
    return windows.scatter(np.broadcast_to(shares, grad.shape + windows.kernel), x.shape)


combines(
    "AvgPool2d",
    "self: floats @3-4 %named, kernelSize: IntArray, strides: IntArray, paddings: IntArray, ceilMode: bool, "
    "countIncludePad: bool, divisorOverride: int64_t, cubeMathType: int8_t, out: =self %named",
    partial(_average_pool, 2),
    header="avgpool2d",
)
combines(
    "AvgPool3d",
    "self: floats @4-5, kernelSize: IntArray, stride: IntArray, padding: IntArray, ceilMode: bool, "
    "countIncludePad: bool, divisorOverride: int64_t, out: =self %self",
    partial(_average_pool, 3),
    header="avgpool3d",
    check=channels_first,
)
combines(
    "AvgPool2dBackward",
    "gradOutput: floats @3-4 %named, self: floats @3-4 %NCL|NCHW, kernelSize: IntArray, stride: IntArray, "
    "padding: IntArray, ceilMode: bool, countIncludePad: bool, divisorOverride: int64_t, "
    "cubeMathType: int8_t, out gradInput: floats %named",
    partial(_average_pool_backward, 2),
    header="avgpool2d_backward",
)
combines(
    "AvgPool3dBackward",
    "gradOutput: floats @4-5, self: =gradOutput @4-5, kernelSize: IntArray, stride: IntArray, "
    "padding: IntArray, ceilMode: bool, countIncludePad: bool, divisorOverride: int64_t, "
    "out output: =gradOutput %gradOutput",
    partial(_average_pool_backward, 3),
    header="avgpool3d_backward",
    check=channels_first,
)


def _bins(size: int, count: int) -> list[slice]:
    return [slice(n * size // count, -(-(n + 1) * size // count)) for n in range(count)]


def _bin_weights(size: int, count: int) -> Array:
    """The matrix that averages `size` values into `count`."""
    weights = np.zeros((size, count), np.float32)
    for column, rows in enumerate(_bins(size, count)):
        weights[rows, column] = 1 / (rows.stop - rows.start)
    return weights


def _adaptive_outline(rank: int, has_indices: bool, x: Array, sizes: Sizes) -> Array | tuple[Array, Array]:
    require(all(x.shape[-rank:]), f"The shape {list(x.shape)} has nothing to pool.")
    shape = x.shape[:-rank] + per_axis("outputSize", sizes, rank)
    return (blank(shape), blank(shape, np.int64)) if has_indices else blank(shape)


def _adaptive_average(rank: int, x: Array, sizes: Sizes) -> Array:
    for axis, count in zip(range(-rank, 0), per_axis("outputSize", sizes, rank), strict=True):
        x = np.stack(
            [x.take(range(cut.start, cut.stop), axis).mean(axis) for cut in _bins(x.shape[axis], count)], axis
        )
    return x


def _adaptive_average_backward(rank: int, grad: Array, x: Array) -> Array:
    fits = grad.shape[:-rank] == x.shape[:-rank] and all(grad.shape[-rank:])
    require(fits, f"gradOutput {list(grad.shape)} does not fit {list(x.shape)}.")
    for axis in range(-rank, 0):
        grad = np.moveaxis(
            np.moveaxis(grad, axis, -1) @ _bin_weights(x.shape[axis], grad.shape[axis]).T, -1, axis
        )
    return grad


def _adaptive_max(rank: int, x: Array, sizes: Sizes) -> tuple[Array, Array]:
    counts, positions = per_axis("outputSize", sizes, rank), _positions(x.shape[-rank:])
    flat = x.reshape(*x.shape[:-rank], positions.size)
    boxes = [positions[box].reshape(-1) for box in product(*map(_bins, positions.shape, counts))]
    indices = np.stack([box[flat[..., box].argmax(-1)] for box in boxes], -1)
    shape = x.shape[:-rank] + counts
    return np.take_along_axis(flat, indices, -1).reshape(shape), indices.reshape(shape)


combines(
    "AdaptiveAvgPool2d",
    "self: floats @3-4 %named, outputSize: IntArray, out: =self %named",
    partial(_adaptive_average, 2),
    outline=partial(_adaptive_outline, 2, False),
    idle_if_empty="self",
)
combines(
    "AdaptiveAvgPool3d",
    "self: floats @4-5 %ND|NCHW|NCDHW, outputSize: IntArray, out: =self %self",
    partial(_adaptive_average, 3),
    outline=partial(_adaptive_outline, 3, False),
)
combines(
    "AdaptiveAvgPool2dBackward",
    "gradOutput: floats @3-4, self: =gradOutput %gradOutput, out: =gradOutput",
    partial(_adaptive_average_backward, 2),
    check=channels_first,
)
combines(
    "AdaptiveAvgPool3dBackward",
    "gradOutput: floats @4-5, self: =gradOutput %gradOutput, out: =gradOutput %gradOutput",
    partial(_adaptive_average_backward, 3),
    check=channels_first,
)
combines(
    "AdaptiveMaxPool2d",
    "self: floats f64 @3-4, outputSize: IntArray, outputOut: =self, indicesOut: i64",
    partial(_adaptive_max, 2),
    outline=partial(_adaptive_outline, 2, True),
    check=channels_first,
)
combines(
    "AdaptiveMaxPool3d",
    "self: floats @4-5 %ND|NCHW|NCDHW, outputSize: IntArray, outputOut: =self %self, indicesOut: i32 i64",
    partial(_adaptive_max, 3),
    outline=partial(_adaptive_outline, 3, True),
)


@moves(
    "UpsampleNearest2d",
    "self: floats f64 u8 @4, outputSize: IntArray, out: =self",
    header="upsample_nearest_2d",
    check=channels_first,
)
def upsample_nearest(x: Array, sizes: Sizes) -> Array:
    for axis, count in zip((2, 3), per_axis("outputSize", sizes, 2), strict=True):
        sources = np.arange(count, dtype=np.float32) * (np.float32(x.shape[axis]) / np.float32(count))
        x = x.take(sources.astype(np.int64), axis, mode="clip")
    return x
