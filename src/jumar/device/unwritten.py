"""The verdicts on unwritten global memory: when it reaches the host, is used, or is added to."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np

from jumar.base.enums import Space
from jumar.device import origins, verdicts
from jumar.device.history import Work
from jumar.device.memory import Allocation
from jumar.device.origins import Origin
from jumar.device.sites import Site
from jumar.device.views import View
from jumar.findings import Finding
from jumar.findings.finding import ERROR, UNINITIALIZED, WARNING, counted
from jumar.findings.naming import span
from jumar.findings.unwritten import NEW_REGISTER, SEED_HINT, first_read_note
from jumar.ir.outcome import Footprint
from jumar.machine.memory import MarkKind

if TYPE_CHECKING:
    from jumar.device.origins import Line
    from jumar.device.views import MarkArray

_MOST_ORIGINS = 8
_MOST_ROW_RANGES = 4
_ZEROED = "allocate it with torch.zeros, or clear it with aclrtMemset"
_READ_LESS = f"Leave the unwritten part out of what is read, or {_ZEROED}."


def noted_lines(origin: Origin) -> list[tuple[Line, str]]:
    read = first_read_note(origin.tile, origin.is_stale)
    stored = "stores them" if origin.stored == origin.first_read else "stores the result"
    return [(origin.allocated, "allocates the memory"), (origin.first_read, read), (origin.stored, stored)]


def on_host(
    allocation: Allocation,
    footprint: Footprint,
    name: str,
    site: Site | None = None,
    view: View | None = None,
    only_tainted: bool = False,
) -> list[Finding]:
    """For bytes that reach the host, by a copy at `site` or by a kernel's store. `view` is their shape."""
    if not allocation.marks:
        return []
    survey = allocation.marks.survey(footprint)
    is_tainted = origins.kind_of(survey.worst) is MarkKind.TAINTED
    was_computed = origins.origin_of(survey.worst).first_read is not None
    if not survey.worst or not (is_tainted or not only_tainted and (allocation.was_given or was_computed)):
        return []
    label, marks = _labelled(allocation, footprint, Footprint(survey.low, survey.high), view)
    if is_tainted:
        marks[marks < origins.make_mark(MarkKind.TAINTED, Origin())] = 0
    is_all = bool(survey.least)
    chosen = (
        [survey.worst]
        if is_all and not is_tainted
        else np.unique(marks[marks != 0])[-_MOST_ORIGINS:].tolist()
    )
    found = []
    for mark in chosen:
        origin, held = origins.origin_of(mark), marks != 0 if len(chosen) == 1 else marks == mark
        lines = verdicts.lines_of([*noted_lines(origin), (site, "brings it to the host")])
        message = _arrival(label, held, origin, is_tainted, is_all)
        severity = ERROR if is_tainted or is_all else WARNING
        found.append(Finding(UNINITIALIZED, severity, name, 1, message, _hint(origin, is_tainted), lines))
    return found


def _labelled(
    allocation: Allocation, footprint: Footprint, marked: Footprint, view: View | None
) -> tuple[str, MarkArray]:
    """The marks in the shape of the tensor, and its name: "" if that is not known, "bytes" for no tensor."""
    label, geometry = allocation.tensor or ("", None)
    given = geometry and View(allocation, *geometry)
    if view is not None:
        return label if given and given[1:4] == view[1:4] else "", view.load_marks()
    if given is None or not given.footprint.low <= marked.low < marked.high <= given.footprint.high:
        return "bytes", View(
            allocation, footprint.low, (footprint.high - footprint.low,), (1,), 1
        ).load_marks()
    marks = given.load_marks()
    if not given.footprint.spans and sorted(given.strides, reverse=True) == list(given.strides):
        first, end = (max(at - given.footprint.low, 0) // given.itemsize for at in footprint[:2])
        marks.reshape(-1)[:first] = marks.reshape(-1)[end:] = 0
    return label, marks


def _arrival(
    label: str, held: np.typing.NDArray[np.bool_], origin: Origin, is_tainted: bool, is_all: bool
) -> str:
    unit, label = ("byte", "") if label == "bytes" else ("element", label)
    subject = f"`{label}`" if label else "The copy" if unit == "byte" else "The tensor"
    first = [int(index) for index in np.unravel_index(int(held.argmax()), held.shape)]
    amount = counted(int(held.sum()), unit)
    if is_all:
        part = f"All that reaches the host of {subject[0].lower()}{subject[1:]}, {amount},"
    else:
        part = (
            f"{subject} reaches the host with {amount}{_rows(held)}, starting at `{label}{first}`, whose data"
        )
    memory = "global" if origin.allocated is not None else "on-chip"
    state = "stale" if origin.is_stale else "unwritten"
    if is_tainted:
        return (
            f"{part} comes from a reduction, scan, sort or matrix product of written and {state} {memory} "
            "memory together. On a card the result is wrong."
        )
    source = f"made from {state} {memory} memory" if origin.first_read else "unwritten"
    return f"{part} is {source}. On a card it is whatever earlier work left."


def _rows(held: np.typing.NDArray[np.bool_]) -> str:
    """Rows count through all axes but the last."""
    if held.ndim < 2:
        return ""
    rows = np.flatnonzero(held.reshape(math.prod(held.shape[:-1]), -1).any(axis=1))
    ranges = [(int(part[0]), int(part[-1])) for part in np.split(rows, np.flatnonzero(np.diff(rows) > 1) + 1)]
    if len(ranges) == 1:
        return f" in {span('row', *ranges[0])}"
    listed = ", ".join(span("", *each).lstrip("s ") for each in ranges[:_MOST_ROW_RANGES])
    return f" in rows {listed}{' and more' * (len(ranges) > _MOST_ROW_RANGES)}"


def _hint(origin: Origin, is_tainted: bool) -> str:
    if origin.tile == NEW_REGISTER:
        return SEED_HINT
    if origin.allocated is None and origin.space is Space.L0C:
        return (
            f"Start {origin.tile} with pl.matmul, before any pl.matmul_acc. Give it the valid shape of the "
            "product, with pl.set_validshape."
        )
    if origin.allocated is None and origin.space not in (Space.UB, Space.L1, Space.GM):
        return (
            f"Move data into all of {origin.tile} that the product takes, or narrow it to what was "
            "moved, with pl.set_validshape."
        )
    if origin.allocated is None:
        narrow = "what is reduced" if is_tainted else "the store"
        return (
            f"Fill {origin.tile or 'the tile'} first (pl.expands, or pl.fillpad for its padding), or narrow "
            f"{narrow} to the written part with pl.set_validshape or, in a vector function, the mask."
        )
    if origin.first_read:
        return _READ_LESS
    return (
        "Check that the kernel's blocks and loops reach all of it. If that part is padding, copy only the "
        f"rest, or {_ZEROED}."
    )


def hint_for_use(origin: Origin, is_tainted: bool) -> str:
    return _hint(origin, is_tainted) if origin.allocated is None else _READ_LESS


def report_on_host(
    work: Work,
    allocation: Allocation,
    footprint: Footprint,
    view: View | None = None,
    only_tainted: bool = False,
) -> None:
    verdicts.publish(on_host(allocation, footprint, work.name, work.site, view, only_tainted))


def report_use(work: Work, mark: int, role: str) -> None:
    """For marked data that becomes `role`: a Python number, an index or a shape."""
    origin = origins.origin_of(mark)
    message = (
        f"`{work.name}` turns {'data made from ' if origin.first_read else ''}unwritten memory into {role}. "
        "On a card that depends on what earlier work left."
    )
    lines = verdicts.lines_of([*noted_lines(origin), (work.site, f"uses it as {role}")])
    hint = hint_for_use(origin, origins.kind_of(mark) is MarkKind.TAINTED)
    verdicts.publish([Finding(UNINITIALIZED, ERROR, work.name, 1, message, hint, lines)])


def report_accumulation(work: Work, mark: int) -> None:
    message = f"`{work.name}` adds to memory that nothing has written. On a card the sum starts from junk."
    lines = verdicts.lines_of([*noted_lines(origins.origin_of(mark)), (work.site, "adds to it")])
    verdicts.publish([Finding(UNINITIALIZED, ERROR, work.name, 1, message, f"First {_ZEROED}.", lines)])
