"""Says what a race between streams, or with the host, is, and which wait ends it."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

from jumar.device import sites, verdicts, waits
from jumar.device.history import Access, Leftover, Work
from jumar.device.memory import Allocation
from jumar.device.work import Use
from jumar.findings import Finding, SourceLine
from jumar.findings.edits import Remedy
from jumar.findings.finding import ERROR, RACE, WARNING


def report(
    work: Work, races: Iterable[tuple[Use, Access, Leftover | None]], blocks_host: bool, only_shows: bool
) -> None:
    verdicts.publish(
        _reused(work, use, rival, leftover)
        if leftover
        else _unordered(work, use, rival, blocks_host, only_shows)
        for use, rival, leftover in races
    )


def report_host(work: Work, allocation: Allocation, writes: bool, rival: Access) -> None:
    """For the host's own access to pinned memory."""
    message = (
        f"The host {_verb(writes)}s {allocation}, which {_called(rival.work)} may still be "
        f"{_doing(rival)}: that copy is only queued, and the host has not waited for it."
    )
    remedy = waits.for_host(work, rival.work)
    verdicts.publish([_finding(rival.work.name, message, remedy, _lines(rival, work, writes))])


def report_free(work: Work, allocation: Allocation, rivals: Iterable[Access]) -> None:
    def finding(rival: Access) -> Finding:
        message = (
            f"{_called(work)} releases {allocation}, which {_called(rival.work)} may still be "
            f"{_doing(rival)} on {waits.describe(rival.work.stream)}: it waits for no stream."
        )
        noted = [(rival.work.site, f"{_verb(rival.writes)}s the block"), (work.site, "releases it")]
        return _finding(work.name, message, waits.for_host(work, rival.work), verdicts.lines_of(noted))

    verdicts.publish(map(finding, rivals))


def _unordered(work: Work, use: Use, rival: Access, blocks_host: bool, only_shows: bool) -> Finding:
    low, high = max(use.footprint.low, rival.footprint.low), min(use.footprint.high, rival.footprint.high)
    part = "" if high - low >= use.allocation.size else f"bytes {low:,} to {high - 1:,} of "
    other = waits.describe(rival.work.stream)
    message = (
        f"{_called(work)} {_verb(use.writes)}s {part}{use.allocation}, which {_called(rival.work)} may still "
        f"be {_doing(rival)} on {other}: "
    )
    if work.stream is None:
        message += "it waits for no stream."
    elif blocks_host:
        message += f"it waits only for {waits.describe(work.stream)}."
    else:
        message += f"nothing makes {waits.describe(work.stream)} wait for it."
    is_hosts = work.stream is None or blocks_host
    remedy = (waits.for_host if is_hosts else waits.for_stream)(work, rival.work)
    finding = _finding(work.name, message, remedy, _lines(rival, work, use.writes))
    return replace(finding, severity=WARNING) if only_shows else finding


def _reused(work: Work, use: Use, rival: Access, leftover: Leftover) -> Finding:
    is_own_stream = rival.work.stream is use.allocation.stream
    message = (
        f"{_called(work)} writes a block that {_called(rival.work)} may still be {_doing(rival)} on "
        f"{waits.describe(rival.work.stream)}. The tensor from {sites.describe(leftover.site)} had that "
        "block and has died, and the allocator hands a block out again without waiting for "
        f"{'its work' if is_own_stream else 'other streams'}."
    )
    lines = _lines(rival, work, True, (leftover.site, "allocates the tensor that dies"))
    wait = waits.for_stream if work.stream else waits.for_host
    return _finding(work.name, message, (wait if is_own_stream else waits.for_reuse)(work, rival.work), lines)


def _finding(name: str, message: str, remedy: Remedy, lines: tuple[SourceLine, ...]) -> Finding:
    return Finding(RACE, ERROR, name, 1, message, remedy.hint, lines, remedy.edits)


def _lines(rival: Access, work: Work, writes: bool, *more: tuple[sites.Site, str]) -> tuple[SourceLine, ...]:
    noted: list[tuple[sites.Site | None, str]] = list(more)
    for each, verb in (rival.work, _verb(rival.writes)), (work, _verb(writes)):
        noted += [(each.captured, "is captured"), (each.site, f"{verb}s the block")]
    return verdicts.lines_of(noted)


def _called(work: Work) -> str:
    return f"`{work.name}` {'replayed ' if work.captured else ''}at {sites.describe(work.site)}"


def _verb(writes: bool) -> str:
    return "write" if writes else "read"


def _doing(access: Access) -> str:
    return "writing" if access.writes else "reading"
