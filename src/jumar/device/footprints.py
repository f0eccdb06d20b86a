"""The bytes that a strided view, or a list of elements, really takes up."""

from __future__ import annotations

import functools
import itertools
from array import array
from typing import TYPE_CHECKING

from jumar.ir.outcome import Footprint
from jumar.ir.records import REGION_RANK, SPAN_WORDS

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

EMPTY = Footprint(0, 0)


@functools.lru_cache(maxsize=4096)
def of_view(offset: int, shape: tuple[int, ...], strides: tuple[int, ...], itemsize: int) -> Footprint:
    """`offset` and `strides` count elements."""
    if 0 in shape:
        return EMPTY
    low, run = offset * itemsize, itemsize
    levels: list[tuple[int, int]] = []
    for stride, count in sorted((s * itemsize, n) for s, n in zip(strides, shape, strict=True) if n > 1):
        if not levels and stride <= run:
            run += (count - 1) * stride
        elif levels and stride == levels[-1][0] * levels[-1][1]:
            levels[-1] = levels[-1][0] * count, levels[-1][1]
        else:
            levels.append((count, stride))
    high = low + run + sum((count - 1) * stride for count, stride in levels)
    if not levels:
        return Footprint(low, high)
    # A span holds the longest levels, and there is one span for each step of the others.
    levels = sorted(levels + [(1, 0)] * REGION_RANK, reverse=True)
    held = list(itertools.chain.from_iterable(levels[:REGION_RANK]))
    steps = [range(0, count * stride, stride) for count, stride in levels[REGION_RANK:] if count > 1]
    starts = sorted(map(sum, itertools.product(*steps)))
    return Footprint(low, high, array("q", [word for at in starts for word in (at, run, *held)]).tobytes())


def of_runs(starts: NDArray[np.int64], run: int) -> Footprint:
    """`run` bytes at each of the offsets `starts`."""
    import numpy as np

    if not starts.size or not run:
        return EMPTY
    ordered = np.sort(starts, axis=None, kind="stable")  # fast on the long sorted stretches that rows make
    after_gap = np.flatnonzero(np.diff(ordered) > run) + 1
    lows, highs = ordered[np.r_[0, after_gap]], ordered[np.r_[after_gap - 1, -1]] + run
    spans = np.zeros((len(lows), SPAN_WORDS), np.int64)
    spans[:, 0], spans[:, 1], spans[:, 2::2] = lows - lows[0], highs - lows, 1
    return Footprint(int(lows[0]), int(highs[-1]), spans.tobytes() if len(lows) > 1 else b"")


def row_major(shape: tuple[int, ...]) -> tuple[int, ...]:
    strides, step = [], 1
    for size in reversed(shape):
        strides.append(step)
        step *= size
    return tuple(reversed(strides))


def shifted(footprint: Footprint, distance: int) -> Footprint:
    return Footprint(footprint.low + distance, footprint.high + distance, footprint.spans)
