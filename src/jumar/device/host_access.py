"""Memory that the host touches behind the device's back: pinned blocks, exposed ones, and device pointers."""

from __future__ import annotations

import contextvars
import ctypes
import mmap
import os
import sys
import threading
import traceback
from collections.abc import Iterable, Sequence

from jumar.device import instructions, memory, pages, sites, streams
from jumar.device.history import Work
from jumar.device.memory import Allocation
from jumar.device.sites import Site
from jumar.ir.outcome import Footprint
from jumar.machine.memory import FaultJudge, watch_faults

_FOREIGN, _OPENED = -2, -1  # as in native/device/host_faults.cpp
_HANDLER_FRAMES = 2  # its own, and the kernel's return path

# Pinned blocks with pending copies, whose pages are protected; and the context that queued the last copy.
_guarded: dict[Allocation, contextvars.Context] = {}


def expose(allocation: Allocation, itemsize: int) -> None:
    """From now on the host may write this device memory, and what it changes counts as written."""
    # Smaller elements would too often equal their poison by chance.
    allocation.host_grain = itemsize if itemsize >= 4 else len(pages.POISON)
    if allocation.as_seen is None:
        allocation.as_seen = pages.Poisoned(allocation.size)
        if allocation.was_given:
            return_to_host(allocation, [allocation.whole])


def take_from_host(allocation: Allocation) -> None:
    """Before work on a pinned or an exposed block."""
    if allocation.is_pinned:
        _open(allocation)
    elif allocation.marks and allocation.as_seen:
        allocation.marks.forget_changed(allocation.as_seen.address, allocation.host_grain)


def return_to_host(allocation: Allocation, written: Iterable[Footprint]) -> None:
    if allocation.is_pinned:
        _guard(allocation, contextvars.copy_context())
    elif allocation.as_seen and allocation.has_marks():
        for low, high, _ in written:
            ctypes.memmove(allocation.as_seen.address + low, allocation.address + low, high - low)


def _open(allocation: Allocation) -> None:
    with streams.lock:
        if _guarded.pop(allocation, None) is not None:
            pages.protect(allocation.address, allocation.size, pages.READ_WRITE)


def _guard(allocation: Allocation, context: contextvars.Context) -> None:
    with streams.lock:
        pending = sorted(allocation.history.pending(None, 0, allocation.size), key=lambda each: each.writes)
        if not pending or allocation.is_freed:
            return
        watch()
        _guarded[allocation] = context
        for _, (low, high, _), writes in pending:
            pages.protect(
                allocation.address + low, high - low, pages.NO_ACCESS if writes else pages.READ_ONLY
            )


def _lift_guards() -> None:
    for allocation, context in list(_guarded.items()):
        _open(allocation)
        _guard(allocation, context)


streams.after_waits.append(_lift_guards)


def watch() -> None:
    watch_faults(_judge)


@FaultJudge
def _judge(address: int, direction: int, callers: Sequence[int], count: int) -> int:
    try:
        allocation = memory.find(address)
        if allocation is None or not (allocation.is_pinned or allocation.fence):
            return _FOREIGN
        calls = callers[_HANDLER_FRAMES:count]
        if allocation.is_pinned:
            return _judge_pinned(allocation, address - allocation.address, direction, calls)
        from jumar.device import verdicts

        verdicts.stop_at_device_pointer(allocation, address - allocation.pointer, direction, _site_of(calls))
    except BaseException:  # ctypes would answer 0, and the access would be tried for ever
        traceback.print_exc()
    return _FOREIGN


def _judge_pinned(allocation: Allocation, offset: int, direction: int, calls: Sequence[int]) -> int:
    with streams.lock:
        context = _guarded.get(allocation)
        start = offset - offset % mmap.PAGESIZE
        in_page = list(allocation.history.pending(None, start, start + mmap.PAGESIZE))
        if context is None or not in_page:
            pages.protect(allocation.address + start, 1, pages.READ_WRITE)
            return _OPENED
        is_closed = any(access.writes for access in in_page)
        writes = direction > 0 or not is_closed
        # An access that runs into a page from the one before is reported at that page's start.
        is_start_known = direction >= 0 and (offset != start or not offset)
        width = instructions.access_width(calls[0]) if calls and is_start_known else 1
        rivals = allocation.history.rivals(None, Footprint(offset, offset + width), writes)
        if not rivals:
            return pages.NO_ACCESS if is_closed else pages.READ_ONLY
        _open(allocation)
    from jumar.device import races

    # One of torch's worker threads has no context to say where its findings go.
    context = contextvars.copy_context() if sites.here() else context.copy()
    context.run(races.report_host, Work("the host", _site_of(calls), None, 0), allocation, writes, rivals[0])
    return _OPENED


def _site_of(calls: Sequence[int]) -> Site:
    """`calls` starts with the faulting instruction, and goes on with return addresses."""
    python = sites.here()
    for address in [calls[0] + 1, *calls[1:]] if calls else []:
        found = sites.locate(address)
        if found and not (python and _is_in_python(found[0])):
            return address
    main = sys._current_frames().get(threading.main_thread().ident or 0)
    frame = next(sites.user_frames(main), None)
    return python or ((frame.f_code.co_filename, frame.f_lineno) if frame else 0)


def _is_in_python(file: str) -> bool:
    return os.path.abspath(file).startswith(sys.base_prefix + os.sep)
