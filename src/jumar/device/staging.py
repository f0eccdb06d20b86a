"""Device memory that an operator uses for itself, as NumPy arrays. Work goes to the current stream."""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import DTypeLike, NDArray

from jumar.device import memory, streams, views
from jumar.device.history import Work
from jumar.device.work import Task, Use, submit

Array = NDArray[np.generic]


def scratch(shape: tuple[int, ...], dtype: DTypeLike) -> Array:
    """It is unwritten, and freed with the array."""
    allocation = memory.allocate(math.prod(shape) * np.dtype(dtype).itemsize, streams.current_card())
    return allocation.array(memory.Lease(allocation)).view(dtype).reshape(shape)


def gathered(name: str, array: Array) -> Array:
    """A device array, or a contiguous copy of it."""
    if array.flags.c_contiguous:
        return array
    copy = scratch(array.shape, array.dtype)
    copy_elements(name, copy, array)
    return copy


def copy_elements(name: str, target: Array, source: Array) -> None:
    """Into a device array, from another or from the host's own memory."""
    to, origin = _view(target), _view(source)
    assert to

    def run(work: Work) -> list[Use]:
        to.store_marks(origin.load_marks()) if origin and origin.is_marked() else to.clear_marks()
        to.allocation.was_given = True
        target[...] = source
        return [Use(each.allocation, each.footprint, each is to) for each in (origin, to) if each]

    submit(streams.resolve(None), Task(name, [each.allocation for each in (origin, to) if each], run))


def _view(array: Array) -> views.View | None:
    allocation = memory.find(array.ctypes.data)
    return views.of_array(allocation, array) if allocation else None
