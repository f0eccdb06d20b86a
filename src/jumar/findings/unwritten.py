"""Findings about unwritten data that a kernel uses. The device judges what it leaves in global memory."""

from __future__ import annotations

from collections.abc import Collection
from typing import Protocol

from jumar.base.enums import Space
from jumar.findings.finding import ERROR, OUT_OF_BOUNDS, UNINITIALIZED, Finding, SourceLine
from jumar.findings.naming import Names
from jumar.ir.marks import Tag, Use
from jumar.ir.outcome import Outcome, Touch, Unwritten
from jumar.ir.records import Access, RegionFlag

NEW_REGISTER = "the register that it assigns"
SEED_HINT = "Give that register a value first, with vf.full, or mask off the lanes that the op leaves alone."

_ROLES = {Use.SCALAR: "a scalar", Use.INDEX: "an index", Use.BRANCH: "a condition"}


class GlobalMemory(Protocol):
    """A launch's buffers. The numbers are the origins of their marks."""

    def judge(self, outcome: Outcome, names: Names, racing: Collection[int]) -> list[Finding]: ...

    def origin_lines(self, number: int) -> tuple[SourceLine, ...] | None: ...

    def origin_hint(self, number: int, is_tainted: bool) -> str: ...


def holder(read: Touch, names: Names) -> str:
    return names.name(read) if read.region.run else NEW_REGISTER


def is_left_over(read: Touch) -> bool:
    return RegionFlag.LEFT_OVER in read.flags


def first_read_note(tile: str, is_stale: bool) -> str:
    if is_stale:
        return f"reads stale bytes of {tile}, which an earlier, wider pass left there"
    return f"reads unwritten bytes of {tile}" if tile else "reads unwritten bytes"


def describe(outcome: Outcome, names: Names, memory: GlobalMemory | None) -> list[Finding]:
    # A read that races with its writer may come too early. The race is the fault, and the poison its effect.
    racing = {
        touch.place.site for race in outcome.races if race.is_error for touch in (race.first, race.second)
    }
    explained = racing | _sites_left_without_data(outcome, names)
    found = memory.judge(outcome, names, explained) if memory else []
    for entry in outcome.unwritten:
        earlier = memory.origin_lines(entry.inherited) if memory and entry.inherited else ()
        if earlier is None or (entry.source or entry.touch).place.site in explained:
            continue
        hint = memory.origin_hint(entry.inherited, entry.kind is Tag.TAINTED) if memory and earlier else ""
        sites = (*earlier, *_lines(entry, names))
        message = _message(entry, names)
        found.append(
            Finding(
                UNINITIALIZED, ERROR, names.kernel, entry.count, message, hint or _hint(entry, names), sites
            )
        )
    return found


def _sites_left_without_data(outcome: Outcome, names: Names) -> set[int]:
    """The users of a tile that was not written because its source lay too far out of bounds."""
    tiles = {
        place
        for outside in outcome.outside
        if outside.skipped and outside.touch.access is Access.READ
        for operand in names.site(outside.touch.place).operands
        if operand.tile_type
        for place in operand.declared_at or ()
    }
    return {
        number
        for number, site in enumerate(names.tables.sites.entries if tiles else ())
        if any(not tiles.isdisjoint(operand.declared_at or ()) for operand in site.operands)
    }


def without_wild_accesses(findings: list[Finding]) -> list[Finding]:
    """An index that is unwritten data explains why its line is out of bounds."""
    indexing = {
        (site.file, site.line)
        for each in findings
        if each.kind == UNINITIALIZED and not each.is_ignored
        for site in each.sites
        if site.note == _note(Use.INDEX)
    }
    return [
        each
        for each in findings
        if each.kind != OUT_OF_BOUNDS or not any((site.file, site.line) in indexing for site in each.sites)
    ]


def _lines(entry: Unwritten, names: Names) -> list[SourceLine]:
    touch, source = entry.touch, entry.source
    use = names.touching(touch) if touch.region.run else names.source(touch.place, _note(entry.use))
    if source is None or source.place.site == touch.place.site:
        return [use]
    return [names.source(source.place, first_read_note(holder(source, names), is_left_over(source))), use]


def _note(use: Use) -> str:
    return f"uses it as {_ROLES[use]}"


def _message(entry: Unwritten, names: Names) -> str:
    touch, source = entry.touch, entry.source
    subject, on_card = f"The {names.call(touch.place)}", "On a card that depends on what earlier work left."
    if entry.use is Use.BRANCH:
        line = names.line(touch.place)
        return f"A branch or loop on {line} is decided by {_data(entry, source, names)}. {on_card}"
    if not touch.region.run:
        return f"{subject} takes {_ROLES[entry.use]} from {_data(entry, source, names)}. {on_card}"
    where = names.extent(touch, entry.offset, entry.offset + max(1, touch.element))
    verb = "atomically updates" if entry.use is Use.SUM else "reads"
    if source or entry.kind is Tag.TAINTED:
        return f"{subject} {verb} {where}, which was computed from {_data(entry, source, names)}. {on_card}"
    if entry.kind is Tag.STALE:
        return f"{subject} {verb} {where}, which is left from an earlier load: the latest one was narrower."
    if touch.region.space is Space.GM:
        return f"{subject} {verb} {where}, which holds unwritten data. {on_card}"
    return (
        f"{subject} {verb} {where}, which nothing in this launch has written. On the chip it holds whatever "
        "an earlier kernel left."
    )


def _data(entry: Unwritten, source: Touch | None, names: Names) -> str:
    place = f" of {holder(source, names)}" if source else ""
    if entry.kind is Tag.TAINTED:
        return f"a reduction, scan, sort or matrix product that took in unwritten bytes{place}"
    if entry.kind is Tag.STALE and not entry.inherited:
        return f"bytes{place} that are left from an earlier, wider load"
    return f"unwritten bytes{place}"


def _hint(entry: Unwritten, names: Names) -> str:
    touch, source = entry.touch, entry.source
    if source and not source.region.run:
        return SEED_HINT
    if source or not touch.region.run or entry.kind is not Tag.UNWRITTEN:
        tile = names.name(source or touch) if source or touch.region.run else "the tile"
        return f"Fill {tile} first, or keep to its written part, with pl.set_validshape or a mask."
    name, waiter = names.name(touch), names.site(touch.place).pipe.name
    return f"Write that part of {name} first, and make {waiter} wait for the pipe that writes it."
