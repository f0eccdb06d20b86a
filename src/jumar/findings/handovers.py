"""Remedies for races between cores. Those have no common program order, so the text's order is the guide."""

from __future__ import annotations

from collections.abc import Sequence

from jumar.base.enums import CoreKind, CrossCoreSyncMode, PipeType, SyncCoreType
from jumar.base.locations import Location
from jumar.findings import statements
from jumar.findings.edits import Action, Edit, Remedy, system_call
from jumar.findings.naming import Names, core_kind, free_id
from jumar.findings.statements import share_a_loop, text_order
from jumar.ir.outcome import Race, Touch
from jumar.ir.records import Access, Opcode
from jumar.ir.sites import Handover, SyncUse
from jumar.ir.traits import Trait

FIRST_RESERVED_EVENT = 11  # sync_all uses the ids from here on


def between_cores(race: Race, names: Names) -> Remedy:
    first, second = _producer_first(race, names)
    if names.fills_output(first.place) and not _is_split_wrongly(first, second):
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
        return Remedy(own_parts)
    return names.remedy(f"{own_parts} If one must use the other's result, ", _sync_all(first, second, names))


def between_blocks(race: Race, names: Names) -> Remedy:
    first, second = _producer_first(race, names)
    pairs = sorted([(first, second), (second, first)], key=lambda pair: pair[0].access is Access.READ)
    drains = (_drain_before_signal(*pair, names) for pair in pairs if first.place.site != second.place.site)
    if drain := next(filter(None, drains), None):
        return drain
    fence = _fence(second, first, names)
    if fence or not _is_split_wrongly(first, second):
        passes = f"{different_passes(first, second, names)} " if fence else ""
        return names.remedy(
            f"{passes}Make every core finish the {names.call(first.place)} first: ",
            _sync_all(first, second, names),
        ).noting(_left_set(second, names))
    own_parts = (
        "Give each block its own part, chosen by pl.get_block_idx(), and narrow a last, shorter tile with "
        "pl.set_validshape. To sum the blocks' results, store with atomic=pl.AtomicType.AtomicAdd."
    )
    if first.place.site == second.place.site:
        return Remedy(own_parts)
    return names.remedy(
        f"{own_parts} If a block only reads the part that another writes, ", _sync_all(first, second, names)
    )


def _drain_before_signal(first: Touch, second: Touch, names: Names) -> Remedy | None:
    """For a handover whose first block signals before its pipe has finished."""
    tables, start = names.tables, _position(first, names)
    roles = {tables.sites[site]: role for site, role in tables.handovers.items()}
    listeners = [site for site, role in roles.items() if role is not Handover.SIGNALS]
    if first.place.pipe is PipeType.S or not any(
        text_order(site.location) < _position(second, names) for site in listeners
    ):
        return None
    later = [site for site in tables.sites.entries if text_order(site.location) > start]
    for site in sorted(later, key=lambda site: text_order(site.location)):
        if site.pipe is PipeType.ALL or (site.opcode is Opcode.WAIT_FLAG and site.pipe is PipeType.S):
            break
        changes = Trait.ATOMIC in site.traits and Trait.ONLY_READS not in site.traits
        if changes or roles.get(site) is Handover.SIGNALS:
            return names.remedy(
                f"The {site.op} on {names.line_at(site.location)} hands over only what has finished, and the "
                f"{names.call(first.place)} may not have. ",
                Edit.at("after", names.statement(first.place), system_call("bar_all")),
            )
    return None


def _left_set(second: Touch, names: Names) -> str:
    """Names a wait that may be meant to order the access."""
    waits = [
        names.tables.sites[site].location
        for site, role in names.tables.handovers.items()
        if role in (Handover.POLLS, Handover.AWAITS)
    ]
    earlier = [wait for wait in waits if text_order(wait) < _position(second, names)]
    if not earlier or second.place.site in names.tables.handovers:
        return ""
    return (
        f"The poll on {names.line_at(max(earlier, key=text_order))} orders nothing if its flag is already "
        "set, so clear the flag before each launch, or before a sync_all."
    )


def different_passes(earlier: Touch, later: Touch, names: Names) -> str:
    return (
        f"The two are in different passes of the loop: the {names.call(earlier.place)} belongs to an earlier "
        f"pass than the {names.call(later.place)}."
    )


def event_call(opcode: Opcode, pipe: PipeType, id: int) -> str:
    name = "set_cross_core" if opcode is Opcode.SET_EVENT else "wait_cross_core"
    return system_call(name, pipe=pipe, event_id=id)


def _is_split_wrongly(first: Touch, second: Touch) -> bool:
    """Two cores run one store, or each reads and rewrites the same bytes: no barrier makes that right."""
    is_update = first.access is Access.READ and first.region == second.region
    return first.place.site == second.place.site or is_update


def _position(touch: Touch, names: Names) -> list[int]:
    return text_order(names.site(touch.place).location)


def _producer_first(race: Race, names: Names) -> tuple[Touch, Touch]:
    def rank(touch: Touch) -> tuple[object, ...]:
        if core_kind(race.first.place) is core_kind(race.second.place):
            return (_position(touch, names),)
        # The order of sections means nothing.
        return touch.access is Access.READ, not names.fills_output(touch.place), _position(touch, names)

    first, second = sorted((race.first, race.second), key=rank)
    return (second, first) if _fence(first, second, names) else (first, second)


def _fence(first: Touch, second: Touch, names: Names) -> Location | None:
    """The sync that orders the two within a pass of a loop, if any. Then they race across passes."""
    fences = _barriers(names)
    later = [fence for fence in fences if text_order(fence) > _position(first, names)]
    earlier = [fence for fence in fences if text_order(fence) < _position(second, names)]
    start, end = (names.site(touch.place).location for touch in (first, second))
    if core_kind(first.place) is core_kind(second.place):
        between = [*(fence for fence in later if fence in earlier), *_relays(first, second, names)]
        return between[0] if between and share_a_loop(start, end) else None
    if not any(share_a_loop(fence, end) for fence in earlier):
        return None
    return next((fence for fence in later if share_a_loop(start, fence)), None)


def _relays(first: Touch, second: Touch, names: Names) -> list[Location]:
    """The waits between two accesses of one kind of core that follow the set of an event there."""
    start, end = _position(first, names), _position(second, names)
    scope = CrossCoreSyncMode.INTER_BLOCK if first.place.block != second.place.block else None
    sets, waits = (
        [
            use
            for use in _uses(opcode, first, names)
            if start < text_order(use.location) < end and scope in (None, use.peer)
        ]
        for opcode in (Opcode.SET_EVENT, Opcode.WAIT_EVENT)
    )
    signals = [text_order(use.location) for use in sets if use.pipe is first.place.pipe]
    return [
        use.location
        for use in waits
        if signals and min(signals) < text_order(use.location) and _leads_to(use.pipe, second, names)
    ]


def _barriers(names: Names) -> list[Location]:
    return [site.location for site in names.tables.sites.entries if site.opcode is Opcode.SYNC_ALL]


def _beside(
    side: Action, touch: Touch, code: str, names: Names, anchors: Sequence[Location] = (), loops: int = 0
) -> Edit:
    """Puts a sync before or after an access, so that it runs as often as its other end.

    It leaves each loop and branch around the access, but for those with an anchor and the outer `loops`.
    """
    for block in statements.blocks_around(names.statement(touch.place)):
        if loops <= 0 and not any(map(block.holds, anchors)):
            return Edit.at(side, block.start, code)
        loops -= block.is_loop
    return Edit.at(side, names.statement(touch.place), code)


def _loops_around(touch: Touch, names: Names) -> int:
    return sum(block.is_loop for block in statements.blocks_around(names.statement(touch.place)))


def _sync_all(first: Touch, second: Touch, names: Names) -> Remedy:
    kinds = {core_kind(first.place), core_kind(second.place)}
    fence = _fence(second, first, names)
    if len(kinds) == 2:
        call = system_call("sync_all", core_type=SyncCoreType.MIX)
        other = Edit.at("after", fence, call) if fence else _beside("before", second, call, names)
        after = _beside("after", first, call, names, _barriers(names) if fence else ())
        return names.remedy(after, "\nand in the other section, ", other)
    core_type = SyncCoreType.AIC_ONLY if CoreKind.CUBE in kinds else SyncCoreType.AIV_ONLY
    call = system_call("sync_all", core_type=core_type)
    start, end = names.statement(first.place), names.statement(second.place)
    loops = _shared_loops(start, end)
    parts: list[str | Edit] = [_beside("before", second, call, names, [start], loops)]
    if share_a_loop(start, end) and not fence:
        parts += [
            "\nand, unless each pass of the loop has its own bytes, ",
            _beside("before", first, call, names, [end], loops),
        ]
    return names.remedy(*parts).noting("Keep it outside loops and branches that differ by core.")


def _shared_loops(first: Location, second: Location) -> int:
    return sum(block.is_loop and block.holds(first) for block in statements.blocks_around(second))


def _by_event(producer: Touch, consumer: Touch, names: Names) -> Remedy:
    uses = names.tables.sync_uses
    id = free_id({use.id for use in uses if use.opcode is Opcode.SET_EVENT}, FIRST_RESERVED_EVENT) or 0

    def beside(side: Action, touch: Touch, opcode: Opcode, loops: int = 0) -> Edit:
        events = [*_uses(Opcode.SET_EVENT, touch, names), *_uses(Opcode.WAIT_EVENT, touch, names)]
        code = event_call(opcode, touch.place.pipe, id)
        return _beside(side, touch, code, names, [use.location for use in events], loops)

    signal = _handover(producer, consumer, names)
    if signal is None:
        loops = min(_loops_around(touch, names) for touch in (producer, consumer))
        return names.remedy(
            "Hand the data over with an event between these two pipes: ",
            beside("after", producer, Opcode.SET_EVENT, loops),
            "\nand ",
            beside("before", consumer, Opcode.WAIT_EVENT, loops),
        ).noting(_wrong_pipe(producer, consumer, names))
    early = names.line_at(statements.start_of(beside("before", producer, Opcode.WAIT_EVENT).location))
    return names.remedy(
        f"The event on {names.line_at(signal.location)} hands the data over, but {consumer.place.pipe.name} "
        "does not hand the buffer back before a later pass writes it again: ",
        beside("after", consumer, Opcode.SET_EVENT),
        "\nand ",
        Edit.at("after", signal.location, event_call(Opcode.WAIT_EVENT, producer.place.pipe, id)),
    ).noting(
        f"To keep several slots in flight, wait before {early} instead, with an id for each slot that is "
        "set once before the loop."
    )


def _handover(producer: Touch, consumer: Touch, names: Names) -> SyncUse | None:
    """The set of an event that seems to order the consumer after the producer, if the kernel has one."""
    awaited = {
        use.id
        for use in _uses(Opcode.WAIT_EVENT, consumer, names)
        if text_order(use.location) < _position(consumer, names) and _leads_to(use.pipe, consumer, names)
    }
    return next(
        (
            use
            for use in _uses(Opcode.SET_EVENT, producer, names)
            if use.id in awaited
            and use.pipe is producer.place.pipe
            and text_order(use.location) > _position(producer, names)
        ),
        None,
    )


def _wrong_pipe(producer: Touch, consumer: Touch, names: Names) -> str:
    """Names an event that stands where the hand-over should, but has one end on another pipe."""
    start, end = _position(producer, names), _position(consumer, names)
    sets = [use for use in _uses(Opcode.SET_EVENT, producer, names) if text_order(use.location) > start]
    waits = [use for use in _uses(Opcode.WAIT_EVENT, consumer, names) if text_order(use.location) < end]
    signal = min(sets, key=lambda use: text_order(use.location), default=None)
    wait = max(waits, key=lambda use: text_order(use.location), default=None)
    if signal is None or wait is None or signal.id != wait.id:
        return ""
    use, touch = (wait, consumer) if signal.pipe is producer.place.pipe else (signal, producer)
    return (
        f"Or change a pipe: the event on {names.line_at(use.location)} has pipe={use.pipe.name}, but the "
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
        and text_order(site.location) < _position(touch, names)
        and names.operand(touch) in site.operands
        for site in names.tables.sites.entries
    )
    return pipe in (touch.place.pipe, PipeType.S) or (pipe, touch.place.pipe) in flags or is_relayed
