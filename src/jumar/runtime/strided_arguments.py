"""A kernel gets only an argument's address and shape. This finds strided ones that it takes for dense."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace

from jumar.base.enums import Space
from jumar.device import footprints
from jumar.device.arrays import HostArray
from jumar.findings.naming import end_of
from jumar.ir.outcome import Footprint, Outcome, Touch
from jumar.ir.records import Access
from jumar.machine import memory

HINT = (
    "Pass a contiguous copy, and copy a result back. Or pass the strides too, and address the argument "
    "through pl.make_tensor(..., stride=)."
)


def complaint(name: str, array: HostArray, as_passed: bool, touched: list[tuple[bool, Footprint]]) -> str:
    """Empty if all is well. `touched` has what the launch wrote (True) and read of the array's storage.

    `as_passed`: the kernel uses the parameter itself, whose strides are dense, and not a view of its own.
    """
    start = array.address - array.storage_address
    dense_end = start + math.prod(array.shape) * array.itemsize
    gaps = list(_gaps(start, array.shape, array.strides, array.itemsize))
    # A view may well read whole rows of the storage, and drop the rest. It then goes beyond the dense size.
    strays = [
        writes
        for writes, footprint in touched
        if (writes or footprint.high <= dense_end) and any(memory.overlap(footprint, gap) for gap in gaps)
    ]
    if not as_passed and not strays:
        return ""
    effect = "takes its elements from the wrong places"
    if any(strays):
        effect = "overwrites memory between its elements"
    elif any(writes for writes, _ in touched):
        effect = "puts its elements in the wrong places"
    return (
        f"The argument for `{name}` is not contiguous: it has the shape {list(array.shape)} and the strides "
        f"{[stride // array.itemsize for stride in array.strides]}. A kernel is not told the strides, and "
        "this one "
        f"{effect}."
    )


def without_overruns(outcome: Outcome, buffer: int, array: HostArray) -> Outcome:
    """Taken for dense, an expanded or reversed argument is longer than its storage."""
    dense_end = array.address - array.storage_address + math.prod(array.shape) * array.itemsize

    def follows(touch: Touch) -> bool:
        region = touch.region
        is_its = region.space is Space.GM and region.owner == buffer
        return is_its and touch.access is Access.READ and region.start >= 0 and end_of(region) <= dense_end

    return replace(outcome, outside=[each for each in outcome.outside if not follows(each.touch)])


def _gaps(start: int, shape: tuple[int, ...], strides: tuple[int, ...], itemsize: int) -> Iterator[Footprint]:
    """The bytes between the elements: for each axis, those from the end of one step to the next."""
    start += sum((count - 1) * min(stride, 0) for count, stride in zip(shape, strides, strict=True))
    axes = sorted((abs(stride), count) for count, stride in zip(shape, strides, strict=True) if count > 1)
    extent, gaps = itemsize, []
    for index, (stride, count) in enumerate(axes):
        if 0 < stride < extent:
            return  # its steps interleave, so what lies between them may be elements too
        if stride > extent:
            steps, counts = zip((1, stride - extent), (stride, count - 1), *axes[index + 1 :], strict=True)
            gaps.append(footprints.of_view(start + extent, counts, steps, 1))
        extent += (count - 1) * stride
    yield from gaps
