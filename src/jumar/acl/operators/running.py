"""An operator's second phase as work on the device."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from jumar.acl.descriptors.views import Array, TensorInfo
from jumar.acl.operators.selections import Key, footprint
from jumar.base import options
from jumar.device import origins
from jumar.device.history import Work
from jumar.device.streams import Stream
from jumar.device.views import View
from jumar.device.work import Task, Use, submit

_ACCUMULATING = ("aclnnInplaceAdd", "aclnnInplaceSub")


class Bound(NamedTuple):
    """A tensor at the address that it has for this run. An empty one has no view."""

    name: str
    array: Array
    view: View | None
    reads: bool
    writes: bool
    is_index: bool = False


class Done(NamedTuple):
    """From a second phase: new descriptions of outputs, and what it picked of its first tensor."""

    described: Sequence[TensorInfo] = ()
    picked: Key | None = None


def run_builtin(
    name: str,
    stream: Stream,
    tensors: Sequence[Bound],
    workspace: View | None,
    compute: Callable[[Sequence[Array]], Done],
    is_elementwise: bool,
) -> None:
    """`compute` takes an array for each tensor, and fills those of the outputs."""
    views = [(tensor, tensor.view) for tensor in tensors if tensor.view]

    def run(work: Work) -> list[Use]:
        marked = [n for n, each in enumerate(tensors) if each.reads and each.view and each.view.is_marked()]
        marks = _passed_on(work, tensors, marked, compute, is_elementwise) if marked else {}
        done = compute([tensor.array for tensor in tensors])
        for number, tensor in enumerate(tensors):
            if view := tensor.view:
                view.allocation.was_given = True
                if tensor.writes:
                    view.allocation.tensor = tensor.name, view[1:6]
                    view.store_marks(marks[number]) if number in marks else view.clear_marks()
        uses = [Use(view.allocation, view.footprint, tensor.writes) for tensor, view in views]
        if done.picked is not None and (first := tensors[0].view):
            uses[0] = uses[0]._replace(narrow=cache(partial(footprint, first, done.picked)))
        return uses + ([Use(workspace.allocation, workspace.footprint, True)] if workspace else [])

    submit(stream, Task(name, [view.allocation for _, view in views], run))


def _passed_on(
    work: Work,
    tensors: Sequence[Bound],
    marked: list[int],
    compute: Callable[[Sequence[Array]], object],
    is_elementwise: bool,
) -> dict[int, Array]:
    """The marks of the outputs, by their numbers."""
    if options.current().check == "off":
        return {}
    from jumar.device import flows, unwritten

    marks = {number: view.load_marks() for number in marked if (view := tensors[number].view)}
    for number, found in list(marks.items()):
        worst, tensor = int(found.max()), tensors[number]
        is_fresh = found.all() and not origins.origin_of(worst).first_read
        if tensor.is_index:
            unwritten.report_use(work, worst, "an index")
        elif tensor.writes and is_fresh and work.name.startswith(_ACCUMULATING):
            unwritten.report_accumulation(work, worst)
        else:
            continue
        del marks[number]
    outputs = [number for number, tensor in enumerate(tensors) if tensor.writes]
    if not marks:
        return {}
    shapes = [tensors[number].array.shape for number in outputs]
    if is_elementwise and all(_broadcasts(each.shape, shape) for each in marks.values() for shape in shapes):
        return dict.fromkeys(outputs, flows.elementwise(work, list(marks.values())))

    def rerun(inputs: Sequence[Array]) -> list[Array]:
        arrays = [
            np.array(array) if each.writes else array for each, array in zip(tensors, inputs, strict=True)
        ]
        compute(arrays)
        return [arrays[number] for number in outputs]

    listed = [marks.get(number) for number in range(len(tensors))]
    passed = flows.by_rerunning(work, rerun, [tensor.array for tensor in tensors], listed)
    return dict(zip(outputs, passed or [flows.spoiled(work, listed)] * len(outputs), strict=True))


def _broadcasts(shape: tuple[int, ...], target: tuple[int, ...]) -> bool:
    """Not so for tensors in packed formats, which are viewed as bytes."""
    pairs = zip(reversed(shape), reversed(target), strict=False)
    return len(shape) <= len(target) and all(size in (1, wanted) for size, wanted in pairs)
