"""Findings about device work, placed at the lines of the host program."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable
from dataclasses import replace
from typing import TYPE_CHECKING, NoReturn

from jumar.base import options
from jumar.base.locations import Location
from jumar.device import pages, sites, waits
from jumar.device.history import Work
from jumar.device.memory import Allocation
from jumar.device.sites import Site
from jumar.findings import Finding, SourceLine, exit_status, journal, terminal
from jumar.findings.finding import ERROR, MISUSE, WARNING

if TYPE_CHECKING:
    from jumar.device.origins import Line


def lines_of(noted: Iterable[tuple[Line, str]]) -> tuple[SourceLine, ...]:
    """One for each line that is known, with all its notes."""
    found: dict[tuple[str, int], SourceLine] = {}
    for place, note in noted:
        if isinstance(place, SourceLine):
            line = replace(place, note=note)
        elif located := place and sites.locate(place):
            line = SourceLine.at(Location(*located), note=note)
        else:
            continue
        first = found.setdefault((line.file, line.line), line)
        if note not in first.note:
            found[line.file, line.line] = replace(first, note=f"{first.note}, and {note}")
    return tuple(found.values())


def publish(found: Iterable[Finding]) -> None:
    """`--check off` drops all but misuse."""
    chosen = options.current()
    kept = [finding for finding in found if chosen.check != "off" or finding.kind == MISUSE]
    if kept:
        journal.record(journal.sift(kept, chosen, launches=0), chosen)


def report_dead_tensor(name: str, captured: Site, allocation: Allocation) -> None:
    message = (
        f"The graph replays {name} on {allocation}, whose tensor has died since the capture. A graph holds "
        "only the address, so on a card it uses whatever lies there now."
    )
    hint = (
        "Keep that tensor alive for as long as the graph, and change it in place, with copy_. If it has to "
        "move, capture the graph again."
    )
    lines = lines_of([(captured, "is captured with the block's address"), (sites.here(), "replays it")])
    publish([Finding(MISUSE, ERROR, name, 1, message, hint, lines)])


def report_left_out(work: Work, capture: Site) -> None:
    message = (
        f"`{work.name}` is queued during a capture, but on {waits.describe(work.stream)}, which is not being "
        "captured. It runs once, now, and no replay repeats it."
    )
    hint = (
        "Use the stream that is current inside the capture, or first make this one wait for that one, and "
        "that one for this afterwards. If it is meant to run once, move it before the capture."
    )
    lines = lines_of([(capture, "begins the capture"), (work.site, "runs outside the graph")])
    publish([Finding(MISUSE, WARNING, work.name, 1, message, hint, lines)])


def report_shared_card(work: Work, first: int, second: int) -> None:
    assert work.stream
    message = (
        f"Ranks {first} and {second} both run `{work.name}` on {work.stream.card}. On one server HCCL needs "
        "a card for each rank."
    )
    hint = "Call torch.npu.set_device(local_rank) in each process, before it makes its tensors."
    publish([Finding(MISUSE, WARNING, work.name, 1, message, hint, lines_of([(work.site, "calls it")]))])


def report_overwritten(work: Work, allocation: Allocation) -> None:
    call, allocation.overwritten_at = allocation.overwritten_at, None
    message = (
        f"`{work.name}` uses a result of a function compiled with npugraph_ex, which has been called again "
        "since. A graph writes to fixed addresses, so on a card this result may hold the later values."
    )
    hint = 'Clone the result before the next call, or compile with options={"clone_output": True}.'
    lines = lines_of([(allocation.site, "makes it"), (call, "overwrites it"), (work.site, "uses it")])
    publish([Finding(MISUSE, WARNING, work.name, 1, message, hint, lines)])


def stop_at_device_pointer(allocation: Allocation, offset: int, direction: int, site: Site) -> NoReturn:
    """The access cannot go on, so neither a capture nor a baseline holds this finding back."""
    verb = {0: "reads", 1: "writes"}.get(direction, "touches")
    message = (
        f"The host {verb} byte {offset:,} of {allocation}{', which has been freed' * allocation.is_freed}. "
        "A pointer from aclrtMalloc is an address on the card, and the program stops here, as it does there."
    )
    hint = "Copy between it and host memory with aclrtMemcpy."
    lines = lines_of([(allocation.site, "allocates it"), (site, f"{verb} it on the host")])
    finding = Finding(MISUSE, ERROR, None, 1, message, hint, lines)
    pages.libc.fflush(None)
    try:
        journal.publish(journal.Entry(journal.Report(0, [finding]), options.current(), [finding]))
        sys.stdout.flush()
    finally:
        os.write(2, f"{terminal.plain_text(finding)}\n".encode(errors="backslashreplace"))
        os._exit(exit_status.FAILED)
