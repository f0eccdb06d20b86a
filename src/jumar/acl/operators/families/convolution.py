"""Convolution, as a matrix product of unfolded windows."""

from __future__ import annotations

from math import prod
from typing import Any

import numpy as np

from jumar.acl.descriptors.tensors import Dims
from jumar.acl.descriptors.views import Array
from jumar.acl.operators.families.norms import wanted
from jumar.acl.operators.families.products import check_math_type, cube_operands
from jumar.acl.operators.shapes import blank, channels_first, last_axes, per_axis, require, require_shape
from jumar.acl.operators.table import moves, multiplies
from jumar.acl.operators.windows import Windows

Sizes = list[int]


def _columns(x: Array, windows: Windows, groups: int, counts: Dims) -> Array:
    """[batch, group, a window's values in all of the group's channels, position]"""
    rank, taps = len(windows.kernel), x.shape[1] // groups * prod(windows.kernel)
    gathered = np.moveaxis(windows.gather(x), range(-rank, 0), range(2, 2 + rank))
    return gathered[last_axes(map(slice, counts))].reshape(len(x), groups, taps, prod(counts))


@moves(
    "Im2col",
    "self: reals unsigned bool c64 @3-4, kernelSize: IntArray, dilation: IntArray, padding: IntArray, "
    "stride: IntArray, const out: ~self",
)
def unfold(x: Array, kernel: Sizes, dilation: Sizes, padding: Sizes, stride: Sizes) -> Array:
    windows = Windows.of(2, kernel, stride, padding, dilation)
    columns = _columns(x if x.ndim == 4 else x[None], windows, 1, windows.counts(x.shape))
    return columns[:, 0] if x.ndim == 4 else columns[0, 0]


def _grouped(x: Array, groups: int) -> Array:
    return x.reshape(len(x), groups, x.shape[1] // groups, prod(x.shape[2:]))


def _filters(weight: Array, groups: int) -> Array:
    return weight.reshape(groups, len(weight) // groups, prod(weight.shape[1:]))


def _forward(x: Array, weight: Array, windows: Windows, groups: int, shape: Dims) -> Array:
    return (_filters(weight, groups) @ _columns(x, windows, groups, shape[2:])).reshape(shape)


def _transposed(x: Array, weight: Array, windows: Windows, groups: int, shape: Dims) -> Array:
    rank = len(windows.kernel)
    columns = _filters(weight, groups).swapaxes(1, 2) @ _grouped(x, groups)
    columns = columns.reshape(shape[:2] + windows.kernel + x.shape[2:])
    # Output padding may leave room for windows that the input has no values for.
    missing = [(0, 0)] * (2 + rank) + [(0, n) for n in np.subtract(windows.counts(shape), x.shape[2:])]
    return windows.scatter(np.moveaxis(np.pad(columns, missing), range(2, 2 + rank), range(-rank, 0)), shape)


def _geometry(
    x: Array,
    weight: Array,
    stride: Sizes,
    padding: Sizes,
    dilation: Sizes,
    transposed: bool,
    extra: Sizes,
    groups: int,
) -> tuple[Windows, Dims]:
    """The windows, and the shape of the result."""
    rank = x.ndim - 2
    taken = len(weight) if transposed else weight.shape[1] * groups
    fits = weight.ndim == x.ndim and groups > 0 and len(weight) % groups == 0 and taken == x.shape[1]
    require(fits, f"The weight {list(weight.shape)} in {groups} group(s) does not fit {list(x.shape)}.")
    windows = Windows.of(rank, weight.shape[2:], stride or [1], padding, dilation)
    if not transposed:
        return windows, (len(x), len(weight), *windows.counts(x.shape))
    added = np.array(per_axis("outputPadding", extra[:rank] or [0], rank, 0))
    sizes = (
        (np.array(x.shape[2:]) - 1) * windows.stride + windows.spans - windows.before - windows.after + added
    )
    return windows, (len(x), weight.shape[1] * groups, *sizes.tolist())


def _outline(x: Array, weight: Array, bias: Array | None, *settings: Any) -> Array:
    check_math_type(settings[-1])
    shape = _geometry(x, weight, *settings[:-1])[1]
    require_shape("bias", bias, shape[1:2])
    return blank(shape)


@multiplies(
    "Convolution",
    "input: floats @3-5 %named, weight: floats @3-5 %named, bias?: floats @1, stride: IntArray, "
    "padding: IntArray, dilation: IntArray, transposed: bool, outputPadding: IntArray, groups: int64_t, "
    "out output: floats %named, cubeMathType: int8_t",
    outline=_outline,
)
def convolve(
    x: Array,
    weight: Array,
    bias: Array | None,
    stride: Sizes,
    padding: Sizes,
    dilation: Sizes,
    transposed: bool,
    extra: Sizes,
    groups: int,
    math_type: int,
) -> Array:
    windows, shape = _geometry(x, weight, stride, padding, dilation, transposed, extra, groups)
    x, weight = cube_operands(math_type, x, weight)
    y = (_transposed if transposed else _forward)(x, weight, windows, groups, shape)
    return y if bias is None else y + bias.reshape(shape[1], *[1] * (x.ndim - 2))


@multiplies(
    "ConvDepthwise2d",
    "self: floats @4, weight: floats @4, kernelSize: IntArray, bias?: floats @1, stride: IntArray, "
    "padding: IntArray, dilation: IntArray, out: floats, cubeMathType: int8_t",
    header="convolution",
    check=channels_first,
)
def depthwise(
    x: Array,
    weight: Array,
    kernel: Sizes,
    bias: Array | None,
    stride: Sizes,
    padding: Sizes,
    dilation: Sizes,
    math_type: int,
) -> Array:
    require(tuple(kernel) == weight.shape[2:], f"kernelSize is {kernel}, but weight is {list(weight.shape)}.")
    return convolve(x, weight, bias, stride, padding, dilation, False, [], x.shape[1], math_type)


@multiplies(
    "ConvTbc",
    "self: floats @3, weight: floats @3, bias: floats @1 %ND, pad: int64_t, out output: =self %ND|NCL, "
    "cubeMathType: int8_t",
    header="convolution",
)
def time_major(x: Array, weight: Array, bias: Array, padding: int, math_type: int) -> Array:
    y = convolve(x.transpose(1, 2, 0), weight.T, bias, [1], [padding], [1], False, [], 1, math_type)
    return y.transpose(2, 0, 1)


@multiplies(
    "ConvolutionBackward",
    "gradOutput: floats %named, input: floats @3-5 %named, weight: floats %named, biasSizes?: IntArray, "
    "stride: IntArray, padding: IntArray, dilation: IntArray, transposed: bool, outputPadding: IntArray, "
    "groups: int, outputMask: BoolArray, cubeMathType: int8_t, out gradInput?: floats %named, "
    "out gradWeight?: floats %named, out gradBias?: floats",
)
def convolve_backward(
    grad: Array,
    x: Array,
    weight: Array,
    bias_sizes: Sizes | None,
    stride: Sizes,
    padding: Sizes,
    dilation: Sizes,
    transposed: bool,
    extra: Sizes,
    groups: int,
    mask: list[bool],
    math_type: int,
) -> tuple[Array | None, ...]:
    windows, shape = _geometry(x, weight, stride, padding, dilation, transposed, extra, groups)
    require_shape("gradOutput", grad, shape)
    of_bias = grad.sum((0, *range(2, grad.ndim)), np.float64)
    grad, x, weight = cube_operands(math_type, grad, x, weight)
    of_input = (_forward if transposed else _transposed)(grad, weight, windows, groups, x.shape)
    wide, narrow = (grad, x) if transposed else (x, grad)
    columns = _columns(wide, windows, groups, narrow.shape[2:])
    of_weight = (_grouped(narrow, groups) @ columns.swapaxes(2, 3)).sum(0)
    return wanted(mask, of_input, of_weight.reshape(weight.shape), of_bias)
