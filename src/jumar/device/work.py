"""`submit`: the one way by which launches, ops, copies and replays reach device memory."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from jumar.device import host_access, memory, sites
from jumar.device.history import Access, Leftover, Narrowing, Work
from jumar.device.memory import Allocation
from jumar.device.sites import Site
from jumar.device.streams import Stream, current, lock
from jumar.device.views import View
from jumar.ir.outcome import Footprint


class Use(NamedTuple):
    allocation: Allocation
    footprint: Footprint
    writes: bool
    narrow: Narrowing | None = None


PlainUse = tuple[Allocation, Footprint, bool, Narrowing | None]  # quicker to make


class Task(NamedTuple):
    """`run` does the work, keeps the marks, and says which bytes it touched.

    Those lie in the allocations `given`, or in ones that it has made.
    """

    name: str
    given: Sequence[Allocation]
    run: Callable[[Work], Iterable[Use]]
    blocks_host: bool = False  # until its stream has finished it
    only_shows: bool = False  # it gives the host a view, which the program may read only after a wait


def submit(stream: Stream | None, task: Task, captured: Site | None = None) -> None:
    """Runs the task now, unless the stream is being captured. Without a stream it is the host's own."""
    if stream and stream.capture:
        return stream.capture.add_task(stream, task)
    memory.collect()
    work = Work(task.name, sites.here(), stream, stream.epoch if stream else 0, captured)
    shared = [each for each in task.given if each.is_pinned or each.as_seen]
    for allocation in shared:
        host_access.take_from_host(allocation)
    uses: Iterable[Use] = ()
    try:
        uses = list(task.run(work))
        enter(work, uses, task.blocks_host, task.only_shows)
    finally:
        for allocation in shared:
            written = [use.footprint for use in uses if use.allocation is allocation and use.writes]
            host_access.return_to_host(allocation, written)


def enter(work: Work, uses: Iterable[PlainUse], blocks_host: bool = False, only_shows: bool = False) -> None:
    """Judges work that has run, and adds it to the history. It is all that `submit` does for plain memory."""
    stream = work.stream
    races: list[tuple[Use, Access, Leftover | None]] = []
    with lock:
        for use in uses:
            allocation, footprint, writes, narrow = use
            if footprint[0] == footprint[1]:
                continue
            if allocation.overwritten_at:
                from jumar.device import verdicts

                verdicts.report_overwritten(work, allocation)
            history = allocation.history
            for other, _ in history:
                if other is not stream:
                    rivals = history.rivals(stream, footprint, writes, narrow)
                    races += [(Use(*use), rival, None) for rival in rivals]
                    break
            if writes and (leftover := allocation.leftover):
                rivals = leftover.history.rivals(stream, footprint, True)
                races += [(Use(*use), rival, leftover) for rival in rivals]
            if stream:
                history.add(stream, work, footprint, writes, narrow)
        if stream:
            stream.card.busy.add(stream)
    if races:
        from jumar.device import races as reports

        reports.report(work, races, blocks_host, only_shows)
    if current.capture and stream and stream.card is current.capture.card:
        from jumar.device import verdicts

        verdicts.report_left_out(work, current.capture.site)
    if blocks_host and stream:
        stream.synchronize()


def show_to_host(view: View, name: str, is_tensor: bool) -> None:
    """The host gets these elements in place. It is taken to read them now, and may write them from now on."""
    allocation = view.allocation

    def run(work: Work) -> list[Use]:
        if allocation.has_marks():
            from jumar.device import unwritten

            unwritten.report_on_host(work, allocation, view.footprint, view, only_tainted=not is_tensor)
        host_access.expose(allocation, view.itemsize)
        return [Use(allocation, view.footprint, False)]

    submit(None, Task(name, [allocation], run, only_shows=True))
