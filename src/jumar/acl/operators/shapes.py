"""What the meanings of operators share: axes, broadcasting and refusals."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from itertools import zip_longest
from types import EllipsisType

import numpy as np
from numpy.typing import DTypeLike

from jumar.acl.abi.enums import Format
from jumar.acl.abi.status import AclError
from jumar.acl.descriptors.tensors import Dims
from jumar.acl.descriptors.views import Array, TensorInfo


def require(condition: object, message: str) -> None:
    if not condition:
        raise AclError(message)


def require_shape(name: str, array: Array | None, *shapes: Sequence[int]) -> None:
    """An absent tensor passes."""
    if array is not None and array.shape not in map(tuple, shapes):
        allowed = " or ".join(str(list(shape)) for shape in shapes)
        raise AclError(f"{name} has the shape {list(array.shape)}; it must be {allowed}.")


def blank(shape: Sequence[int], dtype: DTypeLike = np.float32) -> Array:
    """An array that only has a shape and a type, and takes no memory."""
    if np.prod([size for size in shape if size], dtype=object) * np.dtype(dtype).itemsize >= 2**63:
        raise AclError(f"No output fits: the result has {list(shape)}, whose size in bytes overflows.")
    return np.broadcast_to(np.zeros((), dtype), shape)


def last_axes(cuts: Iterable[slice]) -> tuple[EllipsisType | slice, ...]:
    """The key that cuts a tensor's last axes."""
    return ..., *cuts


def broadcast(*shapes: Dims) -> Dims:
    # NumPy's own function takes a result that is too large for one that does not broadcast.
    axes = [set(sizes) - {1} for sizes in zip_longest(*map(reversed, shapes), fillvalue=1)]
    if any(len(sizes) > 1 for sizes in axes):
        raise AclError(f"The shapes {' and '.join(str(list(s)) for s in shapes)} do not broadcast.")
    return tuple(max(sizes, default=1) for sizes in reversed(axes))


def axis_of(dim: int, x: Array) -> int:
    """As in torch, a tensor of rank 0 has the axis 0."""
    rank = max(x.ndim, 1)
    require(-rank <= dim < rank, f"dim is {dim}, outside a tensor of shape {list(x.shape)}.")
    return dim % rank


def axes_of(dims: Sequence[int] | None, x: Array) -> tuple[int, ...]:
    """The axes that a reduction removes: all of them if none is named."""
    axes = tuple(axis_of(dim, x) for dim in dims or ())
    require(len(set(axes)) == len(axes), f"dims is {dims}, which names an axis twice.")
    return axes if axes and x.ndim else tuple(range(x.ndim))


def per_axis(name: str, values: Sequence[int], count: int, least: int = 1) -> tuple[int, ...]:
    """A setting with one value for each of `count` axes, or one for all."""
    require(len(values) in (1, count), f"{name} is {list(values)}; it must have 1 or {count} values.")
    require(min(values) >= least, f"{name} is {list(values)}; its values must be at least {least}.")
    return tuple(values) * (count // len(values))


def channels_first(tensors: Mapping[str, Sequence[TensorInfo]]) -> None:
    """Jumar does not implement the formats NHWC, NDHWC and HWCN for it."""
    for tensor in (tensor for members in tensors.values() for tensor in members):
        require(
            tensor.format not in (Format.NHWC, Format.NDHWC, Format.HWCN),
            f"{tensor.name} has the format {tensor.format.c_name}, which Jumar does not implement here.",
        )


def keeps_format(tensors: Mapping[str, Sequence[TensorInfo]]) -> None:
    """The output must have the input's format, unless that is ND."""
    first, *others = (tensor for members in tensors.values() for tensor in members)
    for other in others:
        require(
            first.format in (other.format, Format.ND),
            f"{other.name} has the format {other.format.c_name}, but {first.name} has {first.format.c_name}.",
        )
