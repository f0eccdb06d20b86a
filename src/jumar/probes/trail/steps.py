"""A value in the user's terms: what it is called, which line made it, and from which others."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

import numpy as np

from jumar.base.locations import Location
from jumar.emit.listing import lanes_of
from jumar.probes import elements
from jumar.probes.elements import Element
from jumar.probes.trail.flow import Flow, Lost, Named, Read, Role
from jumar.probes.trail.history import Written
from jumar.probes.trail.lanes import lane_of, ones, split
from jumar.probes.trail.record import Event, Launch
from jumar.probes.trail.recorder import Field, width_of


@dataclass(frozen=True)
class Origin:
    """The line that made a value. Without one, `remark` says why the trail ends."""

    remark: str = ""
    launch: Launch | None = None
    location: Location | None = None
    note: Event | None = None
    starts: tuple[Written | Named, ...] = ()


@dataclass(eq=False)
class Step:
    flow: Flow = field(repr=False)
    name: str
    index: tuple[int, ...]
    value: np.generic | None  # None: the line has read only a part of it
    find_origin: Callable[[], Origin]
    steers: bool = False

    def __str__(self) -> str:
        return self.name + (str(list(self.index)) if self.index else "")

    @cached_property
    def origin(self) -> Origin:
        return self.find_origin()

    @cached_property
    def sources(self) -> list[Step]:
        """In the order in which the line took them."""
        merged: dict[object, tuple[Read | Named | Lost, Role]] = {}
        for source, role in self.flow.sources(self.origin.starts).items():
            key = _identity(self.flow, source)
            if key in merged and not isinstance(source, Lost):
                other, other_role = merged[key]
                assert not isinstance(other, Lost)
                source, role = source._replace(bits=source.bits | other.bits), min(role, other_role)
            merged[key] = source, role
        ordered = sorted(merged.values(), key=lambda pair: (pair[0][0].time, pair[0][0].line.index))
        return [_step(self.flow, source, role is Role.STEERING) for source, role in ordered]


def _identity(flow: Flow, source: Read | Named | Lost) -> object:
    if isinstance(source, Read):
        return flow.op(source.event.time), source.element
    return source if isinstance(source, Lost) else (source.event, _lane(source))


def _lane(source: Named) -> int:
    return next(split(source.bits, width_of(source.event.line.statement.operands[1].type)))[0]


def _step(flow: Flow, source: Read | Named | Lost, steers: bool) -> Step:
    if isinstance(source, Lost):
        remark = "it cannot be followed, since an access out of bounds is served from a copy"
        return Step(flow, "an operand", (), None, partial(Origin, remark), steers)
    launch = flow.record.launch_at(source.event.time)
    if isinstance(source, Named):
        type_, lane = source.event.line.statement.operands[1].type, _lane(source)
        value = elements.number_of(
            lane_of(flow.record.field(source.event, 0), lane, width_of(type_)), source.name.dtype
        )
        origin = partial(Origin, "", launch, source.name.location, source.event, (source,))
        return Step(flow, source.name.name, (lane,) if lanes_of(type_) else (), value, origin, steers)
    element = source.element
    offsets = {byte: flow.offset_in(source.event, byte, Field.SOURCE) for byte in _bytes_of(element)}
    seen = {byte: flow.byte(source.event, offset) for byte, offset in offsets.items() if offset is not None}
    code = int.from_bytes(bytes(seen.values()), "little")
    origin = partial(_origin_of, flow, launch, element, source.bits, source.event, seen)
    number = element.number(code) if len(seen) == len(offsets) else None
    return Step(flow, element.name, element.index, number, origin, steers)


def _bytes_of(element: Element) -> range:
    return range(element.address, element.address + element.dtype.size)


def asked(flow: Flow, element: Element, code: int, store: Event | None = None) -> Step:
    """The element, whose bytes are `code`, just after that store, or else after the latest launch."""
    launch, bits = flow.record.launches[-1], ones(elements.width_of(element.dtype)) << element.bit % 8
    seen = dict(zip(_bytes_of(element), code.to_bytes(element.dtype.size, "little"), strict=True))
    after = store and Event(store.time, replace(store.line, index=store.line.index + 1))
    origin = partial(_origin_of, flow, launch, element, bits, after, seen)
    return Step(flow, element.name, element.index, element.number(code), origin)


def _origin_of(
    flow: Flow, launch: Launch, element: Element, bits: int, before: Event | None, seen: Mapping[int, int]
) -> Origin:
    """Of those bits of an element, whose bytes had these values."""
    record = flow.record
    since = 0 if element.is_global or before is None else flow.block_begin(before.time)
    found = flow.writers(element.address, bits, before, since)
    is_intact = not any((seen[byte] ^ flow.byte(*each[:2])) & each.bits for byte, each in found.items())
    unless = ", unless an access out of bounds wrote it" if launch.has_strays else ""
    if not found and not element.is_global:
        return Origin(f"nothing in this block had written it{unless}")
    note = flow.op(max(each.event.time for each in found.values())) if found else None
    writer = note and record.launch_at(note.time)
    if not is_intact and writer is launch:
        return Origin("cannot be followed: an access out of bounds, or another program, has changed it")
    if not (note and writer and is_intact):
        earlier = (
            "; earlier launches no longer fit in the record" if record.has_forgotten and not found else ""
        )
        return Origin(f"as the host passed it to {launch.kernel}{unless}{earlier}")
    later = record.launches[record.launches.index(writer) + 1 : record.launches.index(launch) + 1]
    remarks = []
    if any(0 <= element.address - start < size for each in later for start, size in each.changed):
        remarks.append("unless the host, which has changed this tensor since, wrote the same value")
    if launch.has_strays:
        remarks.append("unless an access out of bounds wrote the same value")
    if len(found) < len(list(split(bits, 8))) or any(
        flow.op(each.event.time) != note for each in found.values()
    ):
        remarks.append("which wrote only some of its bytes")
    starts = tuple(each for each in found.values() if each.event.time >= note.time)
    return Origin("; ".join(remarks), writer, flow.site(note).location, note, starts)
