"""What an indexing operator returns, so that it touches, and declares, only the elements that it picks."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import DTypeLike

from jumar.acl.descriptors.views import Array
from jumar.acl.operators.promotion import convert, type_of, widen
from jumar.device import footprints
from jumar.device.views import View
from jumar.ir.outcome import Footprint

Key = tuple[Array | slice, ...]


@dataclass(frozen=True)
class Selection:
    """As an array it is `tensor[key]`, or with `values`, the tensor with those stored or combined there."""

    tensor: Array
    key: Key
    values: Array | float | None = None
    combine: np.ufunc | None = None

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        if self.values is None:
            return np.asarray(np.atleast_1d(self.tensor)[self.key], dtype)
        result = self.tensor.copy()
        self.write(result)
        return np.asarray(result, dtype)

    def write(self, target: Array) -> None:
        assert self.values is not None
        target = np.atleast_1d(target)
        with np.errstate(all="ignore"):
            if self.combine is None:
                target[self.key] = convert(self.values, type_of(target))
                return
            wide = widen(target)  # so that a sum is rounded once
            self.combine.at(wide, self.key, convert(self.values, type_of(wide)))  # type: ignore[arg-type]
            target[self.key] = wide[self.key]

    def lasting_key(self) -> Key:
        """The key's arrays may be views of memory that changes."""
        return tuple(part if isinstance(part, slice) else np.array(part) for part in self.key)


def footprint(view: View, key: Key) -> Footprint:
    shape, strides, length = view.shape or (1,), view.strides or (1,), 1
    # The last axes, where the key leaves them whole and they are dense, make one run.
    indexed = max(1, sum(1 if isinstance(part, slice) or part.dtype != bool else part.ndim for part in key))
    while len(shape) > indexed and (strides[-1] == length or shape[-1] == 1):
        shape, strides, length = shape[:-1], strides[:-1], length * shape[-1]
    grids = zip(np.indices(shape, sparse=True), strides, strict=True)
    offsets = sum(np.broadcast_to(grid * stride, shape)[key] for grid, stride in grids)
    starts = np.ravel(offsets + view.offset) * view.itemsize + view.skew
    return footprints.of_runs(starts, length * view.itemsize)
