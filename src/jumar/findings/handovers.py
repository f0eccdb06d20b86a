"""Remedies for races between cores. Those have no common program order, so the text's order is the guide."""

from __future__ import annotations

from collections.abc import Sequence

from jumar.base.enums import CoreKind, PipeType
from jumar.base.locations import Location
from jumar.findings import statements
from jumar.findings.naming import Names, code, core_kind, free_id
from jumar.ir.outcome import Race, Touch
from jumar.ir.records import Access, Opcode
from jumar.ir.sites import SyncUse

_FIRST_RESERVED_EVENT = 11  # sync_all uses the ids from here on


def between_cores(race: Race, names: Names) -> str:
    first, second = _producer_first(race, names)
    if names.op(first.place) == "init_output" and not _is_split_wrongly(first, second):
        return between_blocks(race, names)
    if _fence(second, first, names):
        return between_blocks(race, names)
    if core_kind(first.place) is not core_kind(second.place):
        return _by_event(first, second, names)
    own_parts = (
        "Both vector cores of a block run the vector section. Give each its own part, chosen by "
        "pl.get_subblock_idx(), or leave the work to one of them."
    )
    if _is_split_wrongly(first, second):
        return own_parts
    return f"{own_parts} If one must use the other's result, {_sync_all(first, second, names)}"


def between_blocks(race: Race, names: Names) -> str:
    first, second = _producer_first(race, names)
    if not _is_split_wrongly(first, second) or _fence(second, first, names):
        return (
            f"Make every core finish the {names.call(first.place)} first: {_sync_all(first, second, names)}"
        )
    own_parts = (
        "Give each block its own part, chosen by pl.get_block_idx(), and narrow a last, shorter tile with "
        "pl.set_validshape. To sum the blocks' results, store with atomic=pl.AtomicType.AtomicAdd."
    )
    if first.place.site == second.place.site:
        return own_parts
    return (
        f"{own_parts} If a block only reads the part that another writes, {_sync_all(first, second, names)}"
    )


def _is_split_wrongly(first: Touch, second: Touch) -> bool:
    """Two cores run one store, or each reads and rewrites the same bytes: no barrier makes that right."""
    is_update = first.access is Access.READ and first.region == second.region
    return first.place.site == second.place.site or is_update


def _order(location: Location) -> list[int]:
    """Sorts the places of one kernel by their order in its inlined text."""
    return [call.line for call in (*reversed(location.callers), location)]


def _position(touch: Touch, names: Names) -> list[int]:
    return _order(names.site(touch.place).location)


def _producer_first(race: Race, names: Names) -> tuple[Touch, Touch]:
    def rank(touch: Touch) -> tuple[object, ...]:
        if core_kind(race.first.place) is core_kind(race.second.place):
            return (_position(touch, names),)
        # The order of sections means nothing.
        return touch.access is Access.READ, names.op(touch.place) != "init_output", _position(touch, names)

    first, second = sorted((race.first, race.second), key=rank)
    return (second, first) if _fence(first, second, names) else (first, second)


def _fence(first: Touch, second: Touch, names: Names) -> Location | None:
    """The sync_all that orders the two within a pass of a loop, if any. Then they race across passes."""
    fences = _barriers(names)
    later = [fence for fence in fences if _order(fence) > _position(first, names)]
    earlier = [fence for fence in fences if _order(fence) < _position(second, names)]
    start, end = (names.site(touch.place).location for touch in (first, second))
    if core_kind(first.place) is core_kind(second.place):
        return next((fence for fence in later if fence in earlier and _share_a_loop(start, end)), None)
    if not any(_share_a_loop(fence, end) for fence in earlier):
        return None
    return next((fence for fence in later if _share_a_loop(start, fence)), None)


def _share_a_loop(first: Location, second: Location) -> bool:
    return any(
        other.file == place.file and other.line in statements.loop_around(place)
        for place in (first, *first.callers)
        for other in (second, *second.callers)
    )


def _barriers(names: Names) -> list[Location]:
    return [site.location for site in names.tables.sites.entries if site.opcode is Opcode.SYNC_ALL]


def _beside(side: str, touch: Touch, names: Names, anchors: Sequence[Location] = (), loops: int = 0) -> str:
    """Where a sync goes "before" or "after" an access, so that it runs as often as its other end.

    It leaves each loop and branch around the access, but for those with an anchor and the outer `loops`.
    """
    for block in statements.blocks_around(names.statement(touch.place)):
        if loops <= 0 and not any(map(block.holds, anchors)):
            line = names.line_at(statements.start_of(block.start))
            whole = f"the whole {'loop' if block.is_loop else 'branch'} of "
            return f"{side} {whole if side == 'after' else ''}{line}"
        loops -= block.is_loop
    return f"{side} {names.statement_line(touch.place)}"


def _loops_around(touch: Touch, names: Names) -> int:
    return sum(block.is_loop for block in statements.blocks_around(names.statement(touch.place)))


def _sync_all(first: Touch, second: Touch, names: Names) -> str:
    kinds = {core_kind(first.place), core_kind(second.place)}
    if len(kinds) == 2:
        fence = _fence(second, first, names)
        other = f"after {names.line_at(fence)}" if fence else _beside("before", second, names)
        after = _beside("after", first, names, _barriers(names) if fence else ())
        where, core_type = f"{after}, and in the other section {other}", "MIX"
    else:
        before = _beside("before", second, names, [names.statement(first.place)])
        where = f"{before} (outside loops and branches that differ by core)"
        core_type = "AIC_ONLY" if CoreKind.CUBE in kinds else "AIV_ONLY"
    return f"{where}, add:{code(f'sync_all(core_type=pl.SyncCoreType.{core_type})')}"


def _by_event(producer: Touch, consumer: Touch, names: Names) -> str:
    uses = names.tables.sync_uses
    id = free_id({use.id for use in uses if use.opcode is Opcode.SET_EVENT}, _FIRST_RESERVED_EVENT) or 0

    def call(name: str, touch: Touch) -> str:
        return code(f"{name}_cross_core(pipe=pl.PipeType.{touch.place.pipe.name}, event_id={id})")

    def beside(side: str, touch: Touch, loops: int = 0) -> str:
        events = [*_uses(Opcode.SET_EVENT, touch, names), *_uses(Opcode.WAIT_EVENT, touch, names)]
        return _beside(side, touch, names, [use.location for use in events], loops)

    signal = _handover(producer, consumer, names)
    if signal is None:
        loops = min(_loops_around(touch, names) for touch in (producer, consumer))
        written, used = beside("after", producer, loops), beside("before", consumer, loops)
        return (
            f"Hand the data over with an event between these two pipes: {written}, add:"
            f"{call('set', producer)}\nand {used}:{call('wait', consumer)}"
            f"{_wrong_pipe(producer, consumer, names)}"
        )
    return (
        f"The event on {names.line_at(signal.location)} hands the data over, but {consumer.place.pipe.name} "
        f"does not hand the buffer back before it is written again: {beside('after', consumer)}, add:"
        f"{call('set', consumer)}\nand after {names.line_at(signal.location)}:{call('wait', producer)}\n"
        f"To keep several slots in flight, wait {beside('before', producer)} instead, with an id for "
        "each slot that is set once before the loop."
    )


def _handover(producer: Touch, consumer: Touch, names: Names) -> SyncUse | None:
    """The set of an event that seems to order the consumer after the producer, if the kernel has one."""
    awaited = {
        use.id
        for use in _uses(Opcode.WAIT_EVENT, consumer, names)
        if _order(use.location) < _position(consumer, names) and _leads_to(use.pipe, consumer, names)
    }
    return next(
        (
            use
            for use in _uses(Opcode.SET_EVENT, producer, names)
            if use.id in awaited
            and use.pipe is producer.place.pipe
            and _order(use.location) > _position(producer, names)
        ),
        None,
    )


def _wrong_pipe(producer: Touch, consumer: Touch, names: Names) -> str:
    """Names an event that stands where the hand-over should, but has one end on another pipe."""
    start, end = _position(producer, names), _position(consumer, names)
    sets = [use for use in _uses(Opcode.SET_EVENT, producer, names) if _order(use.location) > start]
    waits = [use for use in _uses(Opcode.WAIT_EVENT, consumer, names) if _order(use.location) < end]
    signal = min(sets, key=lambda use: _order(use.location), default=None)
    wait = max(waits, key=lambda use: _order(use.location), default=None)
    if signal is None or wait is None or signal.id != wait.id:
        return ""
    use, touch = (wait, consumer) if signal.pipe is producer.place.pipe else (signal, producer)
    return (
        f"\nOr change a pipe: the event on {names.line_at(use.location)} has pipe={use.pipe.name}, but the "
        f"{names.call(touch.place)} runs on {touch.place.pipe.name}."
    )


def _uses(opcode: Opcode, touch: Touch, names: Names) -> list[SyncUse]:
    return [
        use for use in names.tables.sync_uses if (use.opcode, use.core) == (opcode, core_kind(touch.place))
    ]


def _leads_to(pipe: PipeType, touch: Touch, names: Names) -> bool:
    """Whether a wait on `pipe` holds the access back too."""
    flags = {(use.pipe, use.peer) for use in _uses(Opcode.SET_FLAG, touch, names)}
    is_relayed = bool(touch.mutexes) and any(
        site.pipe is pipe
        and _order(site.location) < _position(touch, names)
        and names.operand(touch) in site.operands
        for site in names.tables.sites.entries
    )
    return pipe in (touch.place.pipe, PipeType.S) or (pipe, touch.place.pipe) in flags or is_relayed
