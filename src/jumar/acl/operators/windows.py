"""The sliding windows of convolution and pooling, over the last axes of a tensor."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from jumar.acl.descriptors.tensors import Dims
from jumar.acl.descriptors.views import Array
from jumar.acl.operators.shapes import last_axes, per_axis, require


class Windows(NamedTuple):
    """Each field has a value for each axis. `before` and `after` are the padding."""

    kernel: Dims
    stride: Dims
    dilation: Dims
    before: Dims
    after: Dims

    @classmethod
    def of(
        cls,
        rank: int,
        kernel: Sequence[int],
        stride: Sequence[int],
        padding: Sequence[int],
        dilation: Sequence[int] = (),
    ) -> Windows:
        """No stride means the kernel's size. `padding` may have a pair of values for each axis."""
        if len(padding) == 2 * rank:
            before, after = (per_axis("padding", padding[side::2], rank, 0) for side in (0, 1))
        else:
            before = after = per_axis("padding", padding or [0], rank, 0)
        sizes, steps = per_axis("The kernel", kernel, rank), per_axis("stride", stride or kernel, rank)
        return cls(sizes, steps, per_axis("dilation", dilation or [1], rank), before, after)

    @property
    def spans(self) -> Array:
        return (np.array(self.kernel) - 1) * self.dilation + 1

    def room(self, shape: Dims) -> Array:
        """How far the first window can move along each axis."""
        return np.array(shape[-len(self.kernel) :]) + self.before + self.after - self.spans

    def counts(self, shape: Dims) -> Dims:
        room = self.room(shape)
        require(room.min() >= 0, f"A window of {self.spans.tolist()} does not fit the shape {list(shape)}.")
        return tuple((room // self.stride + 1).tolist())

    def rounded_up(self, shape: Dims) -> Windows:
        """With padding for a last, partial window, unless that would start in the padding."""
        stride, room = np.array(self.stride), self.room(shape)
        last = -(-room // stride) * stride
        extra = np.where(last < np.add(shape[-len(self.kernel) :], self.before), last - room, 0)
        return self._replace(after=tuple((extra + self.after).tolist()))

    def gather(self, x: Array, fill: float = 0) -> Array:
        """A view of the padded tensor, with the axes of the windows' positions and then those of a window."""
        rank = len(self.kernel)
        self.counts(x.shape)
        margins = [(0, 0)] * (x.ndim - rank) + list(zip(self.before, self.after, strict=True))
        view = sliding_window_view(
            np.pad(x, margins, constant_values=fill), self.spans, tuple(range(-rank, 0))
        )
        return view[last_axes(slice(None, None, step) for step in self.stride + self.dilation)]

    def scatter(self, windows: Array, shape: Dims) -> Array:
        """The reverse of `gather`: add each window's values to where they lie in a tensor of this shape."""
        rank = len(self.kernel)
        sizes, counts = shape[-rank:], windows.shape[-2 * rank : -rank]
        require(counts == self.counts(shape), f"{list(counts)} windows do not come from {list(shape)}.")
        padded = np.zeros((*shape[:-rank], *(np.array(sizes) + self.before + self.after)), windows.dtype)
        for tap in np.ndindex(*self.kernel):
            axes = zip(np.multiply(tap, self.dilation), self.stride, counts, strict=True)
            padded[last_axes(slice(at, at + step * n, step) for at, step, n in axes)] += windows[(..., *tap)]
        return padded[last_axes(slice(at, at + size) for at, size in zip(self.before, sizes, strict=True))]
