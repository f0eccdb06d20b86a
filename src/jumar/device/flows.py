"""How an op on whole tensors passes marks on. It runs only when an input has some.

An element-wise op passes on the worst mark at each position. Any other op is run again, on copies in which
the marked elements hold several kinds of junk: the results that vary are marked. The sum of a row with an
unwritten tail varies with the junk, and also when the row's written part is changed, so it is tainted. The
sum of a row that is unwritten throughout moves only with the junk: it is padding that rides along.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from jumar.device import origins
from jumar.device.history import Work
from jumar.machine.memory import ORIGIN_BITS, MarkKind

Array = NDArray[np.generic]
MarkArray = NDArray[np.uint32]
Mask = NDArray[np.bool_]
# Gives the op's results for these inputs, and leaves the inputs as they are.
Rerun = Callable[[Sequence[Array]], Sequence[Array]]

_TAINTED = MarkKind.TAINTED << ORIGIN_BITS
_LARGE = 200.0  # beyond ordinary data, within every float type, and small enough to square in float16


def _passed_on(mark: int, work: Work, kind: MarkKind = MarkKind.UNWRITTEN) -> int:
    return origins.make_mark(max(origins.kind_of(mark), kind), origins.passed_on(mark, work.site, work.site))


def elementwise(work: Work, marks: Sequence[MarkArray]) -> MarkArray:
    """The result broadcasts to the op's."""
    worst = np.asarray(np.max(np.broadcast_arrays(*marks), axis=0), np.uint32)
    distinct, positions = np.unique(worst, return_inverse=True)
    renamed = [mark and _passed_on(mark, work) for mark in distinct.tolist()]
    return np.array(renamed, np.uint32)[positions].reshape(worst.shape)


def by_rerunning(
    work: Work, rerun: Rerun, inputs: Sequence[Array], marks: Sequence[MarkArray | None]
) -> list[MarkArray]:
    """The marks of each result, or none if junk makes the op fail: see `spoiled`."""
    marked = [(number, each) for number, each in enumerate(marks) if each is not None and each.any()]
    tame = list(inputs)
    for number, each in marked:
        tame[number] = _replaced(inputs[number], each != 0, np.ones((), inputs[number].dtype))
    try:
        with np.errstate(all="ignore"):
            usual = rerun(tame)
            results = [np.zeros(result.shape, np.uint32) for result in usual]
            for number, each in marked:
                _follow(work, _Trial(rerun, tame, number, usual), each, results)
    except Exception:  # such as a matrix that is no longer positive definite
        return []
    return results


class _Trial:
    """Runs the op with one input changed."""

    def __init__(self, rerun: Rerun, inputs: Sequence[Array], number: int, usual: Sequence[Array]) -> None:
        self.input = inputs[number]
        self.usual = usual
        self.run = lambda changed: rerun([*inputs[:number], changed, *inputs[number + 1 :]])


def _follow(work: Work, trial: _Trial, marks: MarkArray, results: list[MarkArray]) -> None:
    for held in (marks != 0) & (marks < _TAINTED), marks >= _TAINTED:
        if not held.any():
            continue
        mark = int(marks[held].max())
        varies = [np.zeros(result.shape, bool) for result in results]
        mixes = [np.zeros(result.shape, bool) for result in results]
        for junk in _junk(trial.input):
            spoiled = _replaced(trial.input, held, junk)
            outcome = trial.run(spoiled)
            _note_differences(varies, trial.usual, outcome)
            if mark < _TAINTED and not marks.all():
                _note_differences(mixes, outcome, trial.run(_replaced(spoiled, marks == 0, _other(spoiled))))
        for result, vary, mix in zip(results, varies, mixes, strict=True):
            passed = np.where(mix, _passed_on(mark, work, MarkKind.TAINTED), _passed_on(mark, work))
            np.maximum(result, (passed * vary).astype(np.uint32), out=result)


def _replaced(array: Array, where: Mask, values: Array) -> Array:
    copy = np.array(array)
    np.copyto(copy, values, where=where)
    return copy


def _junk(like: Array) -> Iterator[Array]:
    dtype, noise = like.dtype, np.random.default_rng(0).uniform(0.5, 1, like.shape).astype(np.float32)
    if dtype.kind == "b":
        yield from (np.asarray(each) for each in (False, True, noise < 0.75))
    elif dtype.kind in "iu":
        limits = np.iinfo(dtype.name)
        extremes = (np.array(each, dtype) for each in (0, limits.min, limits.max))
        yield from (*extremes, (noise * 200 - 100).astype(dtype))
    else:
        yield from (
            np.asarray(each).astype(dtype) for each in (np.nan, 0.0, noise, noise * _LARGE, -noise * _LARGE)
        )


def _other(array: Array) -> Array:
    """Values that differ from these, and not by one factor or offset, which a norm would cancel."""
    if array.dtype.kind in "biu":
        return np.asarray(np.invert(array))
    noise = np.random.default_rng(1).uniform(1, 2, array.shape).astype(np.float32)
    return np.asarray(noise - array.real.astype(np.float32) / 2).astype(array.dtype)


def _note_differences(found: list[Mask], first: Sequence[Array], second: Sequence[Array]) -> None:
    for differs, one, two in zip(found, first, second, strict=True):
        differs |= (one != two) & ((one == one) | (two == two))


def spoiled(work: Work, marks: Sequence[MarkArray | None]) -> MarkArray:
    """The one mark for results that may depend on any element."""
    present = [each for each in marks if each is not None and each.any()]
    kind = MarkKind.UNWRITTEN if all(each.all() for each in present) else MarkKind.TAINTED
    return np.array(_passed_on(max(int(each.max()) for each in present), work, kind), np.uint32)
