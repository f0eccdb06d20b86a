"""What to add to a kernel, and where, to end a race."""

from __future__ import annotations

import ast
from collections.abc import Callable, Hashable, Iterator, Sequence

from jumar.base.chip import FLAG_COUNT, FLAG_PATHS
from jumar.base.enums import CoreKind, PipeType, Space
from jumar.base.locations import Location
from jumar.findings import handovers, statements
from jumar.findings.edits import Edit, Remedy, system_call
from jumar.findings.naming import Names, core_kind, free_id
from jumar.ir.outcome import Race, RaceKind, Touch
from jumar.ir.records import Opcode, RegionFlag
from jumar.ir.sites import Handover, Site
from jumar.ir.traits import Trait

_SMALL_MATMULS = "The cube itself orders matmuls on one accumulator only if (m/16) x (n/16) is 10 or more."
_WITHIN_GEMM = (
    "No barrier can stand between the steps of a gemm's `splitk`: there, enlarge m or n, or write the steps "
    "out with pl.move and pl.matmul_acc."
)


def remedy(race: Race, leader: Race, names: Names) -> Remedy:
    """The sync that ends the race and its leader, then why what the kernel already has does not."""
    return _explained(sync_for(leader, names), race, names)


def by_flag(race: Race, setter: PipeType, before: Location, names: Names) -> Remedy:
    """With a flag from `setter`, which is the first access's pipe or already waits for that."""
    first, waiter = race.first.place.pipe, race.second.place.pipe
    relay = "" if setter is first else f", which already waits for {first.name}"
    edit = Edit.at("before", before, *_flag_code(core_kind(race.first.place), setter, waiter, names))
    return _explained(names.remedy(f"Make {waiter.name} wait for {setter.name}{relay}. ", edit), race, names)


def _explained(sync: Remedy, race: Race, names: Names) -> Remedy:
    notes = [*_near_misses(race, names), *_mutex_notes(race, names)] if _is_between_pipes(race) else []
    return sync.noting(_passes(race, names), *notes)


def leaders(races: Sequence[Race], names: Names) -> dict[Race, Race]:
    """One missing flag makes many lines race. For each race, the first of those whose flag ends it too."""
    found = {race: race for race in races}
    flagged = [race for race in races if race.kind is RaceKind.BETWEEN_PIPES]
    spans = {
        race: (names.statement(race.first.place), names.statement(race.second.place)) for race in flagged
    }
    earlier: dict[Hashable, list[Race]] = {}
    for race in sorted(flagged, key=lambda race: spans[race][1].line):
        path = core_kind(race.first.place), race.first.place.pipe, race.second.place.pipe
        candidates = earlier.setdefault(path, [])
        ending = (other for other in candidates if statements.stands_between(spans[other][1], *spans[race]))
        found[race] = next(ending, race)
        if found[race] is race and not statements.is_repeated_after(*reversed(spans[race])):
            candidates.append(race)
    return found


def sync_for(race: Race, names: Names) -> Remedy:
    return _REMEDIES[race.kind](race, names)


def sync_needed(race: Race, names: Names) -> Hashable:
    """Equal for races of two lines that one sync ends."""
    if race.first.place.core != race.second.place.core:
        return None
    return race.first.place.pipe, race.second.place.pipe, names.line(race.second.place)


def flag_pair(setter: PipeType, waiter: PipeType, id: int | str) -> tuple[str, str]:
    """The set and the wait that make `waiter` wait for `setter`."""
    flag = {"set_pipe": setter, "wait_pipe": waiter, "event_id": id}
    return system_call("sync_src", **flag), system_call("sync_dst", **flag)


def barrier(pipe: PipeType) -> str:
    """The call that lets the pipe's earlier work end. S and V have no barrier of their own."""
    return system_call("bar_all" if pipe in (PipeType.S, PipeType.V) else f"bar_{pipe.name.lower()}")


def barrier_between(first: Location, second: Location, call: str) -> Edit:
    """For two accesses in a vector function. The barrier stays outside loops that hold only the second."""
    shared = {call for call in first.callers if call in second.callers}
    loops = [
        block
        for block in statements.blocks_around(second)
        if block.is_loop and not block.holds(first) and shared <= set(block.start.callers)
    ]
    return Edit.at("before", loops[0].start if loops else second, call)


def _is_between_pipes(race: Race) -> bool:
    return race.kind in (RaceKind.BETWEEN_PIPES, RaceKind.AFTER_SCALAR)


def _passes(race: Race, names: Names) -> str:
    first, second = (names.site(touch.place).location for touch in (race.first, race.second))
    is_backward = statements.text_order(first) > statements.text_order(second)
    if race.first.place.core == race.second.place.core and is_backward:
        return handovers.different_passes(race.first, race.second, names)
    return ""


def _flags(race: Race, names: Names) -> Remedy:
    core, setter, waiter = core_kind(race.first.place), race.first.place.pipe, race.second.place.pipe
    if setter is waiter:
        return _barrier(race, names)
    edit = _between(race, names, *_flag_code(core, setter, waiter, names))
    return names.remedy(f"Make {waiter.name} wait for {setter.name}. ", edit)


def _flag_code(core: CoreKind, setter: PipeType, waiter: PipeType, names: Names) -> tuple[str, ...]:
    uses = [use for use in names.tables.sync_uses if use.core is core and use.opcode is Opcode.SET_FLAG]
    id = free_id({use.id for use in uses if (use.pipe, use.peer) == (setter, waiter)}, FLAG_COUNT)
    if id is None or waiter not in FLAG_PATHS[core][setter]:
        return (barrier(PipeType.ALL),)
    return flag_pair(setter, waiter, id)


def _between(race: Race, names: Names, *code: str) -> Edit:
    first, second = names.statement(race.first.place), names.statement(race.second.place)
    if statements.is_repeated_after(second, first):
        return Edit.at("after", first, *code)
    return Edit.at("before", second, *code)


def _barrier(race: Race, names: Names) -> Remedy:
    pipe = race.first.place.pipe
    reason = _SMALL_MATMULS if pipe is PipeType.M else "Let the first one end."
    advice = names.remedy(f"{reason} ", _between(race, names, barrier(pipe)))
    first, second = names.site(race.first.place), names.site(race.second.place)
    is_one_gemm = (
        pipe is PipeType.M and Trait.CHAINS_PRODUCTS in first.traits and first.location == second.location
    )
    return advice.noting(_WITHIN_GEMM) if is_one_gemm else advice


def _own_cache_line(race: Race, names: Names) -> Remedy:
    return Remedy(
        f"Keep the elements of {names.name(race.second)} that a scalar unit writes at least 64 bytes apart "
        "from those that others write, or put the value in a tile and write it with pl.store, which writes "
        "only its own bytes."
    )


def _dcci(touch: Touch, names: Names) -> str:
    operand = names.operand(touch)
    return f"pl.system.dcci({operand.name if operand else 'tensor'})"


def _flush(race: Race, names: Names) -> Remedy:
    edit = Edit.at("after", names.statement(race.first.place), _dcci(race.first, names))
    return names.remedy("Write the cache back. ", edit)


def _invalidate(race: Race, names: Names) -> Remedy:
    call, read = _dcci(race.second, names), names.statement(race.second.place)
    if names.tables.handovers.get(race.second.place.site) is not Handover.POLLS_CACHE:
        return names.remedy("Drop the cached line. ", _between(race, names, call))
    loop = statements.statement_at(read)
    place = statements.span_of(loop.body[0], read.file) if isinstance(loop, ast.While) else read
    return names.remedy("On the chip this loop may never see the write. ", Edit.at("before", place, call))


def _sites_between(race: Race, names: Names) -> Iterator[Site]:
    start, end = (names.statement(touch.place) for touch in (race.first, race.second))
    for site in names.tables.sites.entries:
        if site.location.file == start.file == end.file and start.line < site.location.line < end.line:
            yield site


def _near_misses(race: Race, names: Names) -> Iterator[str]:
    setter, waiter = race.first.place.pipe, race.second.place.pipe
    between = list(_sites_between(race, names))
    for site in between:
        if site.opcode is Opcode.BARRIER and site.pipe in (setter, waiter):
            barrier = f"{site.op.removeprefix('system.')} on {names.line_at(site.location)}"
            yield f"The {barrier} orders only its own pipe, {site.pipe.name}."
            return
    locations = {site.location for site in between}
    for use in names.tables.sync_uses:
        is_near = use.opcode is Opcode.SET_FLAG and use.location in locations and use.peer == waiter
        if is_near and use.pipe is not setter:
            yield (
                f"The flag on {names.line_at(use.location)} is set by {use.pipe.name}, but the "
                f"{names.call(race.first.place)} runs on {setter.name}."
            )
            return


def _mutex_notes(race: Race, names: Names) -> Iterator[str]:
    touches = race.first, race.second
    if race.first.region.space is Space.GM:
        if all(touch.mutexes for touch in touches):
            yield "auto_mutex orders the uses of a tile, not those of global memory."
    elif any(names.is_staging(touch) or touch.flags & RegionFlag.UNPROMISED for touch in touches):
        yield "auto_mutex does not know about init_output's buffer."
    elif any(touch.mutexes for touch in touches) or not _has_flags(names):
        yield from _tile_mutex_note(touches, names)


def _has_flags(names: Names) -> bool:
    return any(use.opcode is Opcode.SET_FLAG for use in names.tables.sync_uses)


def _tile_mutex_note(touches: tuple[Touch, Touch], names: Names) -> Iterator[str]:
    tiles = [names.allocation(touch) for touch in touches]
    if tiles[0] is None or tiles[1] is None:
        return
    for touch, tile in zip(touches, tiles, strict=True):
        if tile and not tile.mutex_ids:
            yield (
                f"Or let auto_mutex do it: {names.name(touch)} has no mutex id, which only "
                "pl.make_tile_group can give it."
            )
            return
    if not set(tiles[0].mutex_ids) & set(tiles[1].mutex_ids):
        yield (
            f"Or give both one mutex id: they have {list(tiles[0].mutex_ids)} and "
            f"{list(tiles[1].mutex_ids)}, and auto_mutex goes by ids, not by addresses."
        )
    elif unlocked := [touch for touch in touches if not touch.mutexes]:
        yield (
            f"The {names.call(unlocked[0].place)} takes no mutex: auto_mutex is off, or passes over tiles "
            "given by keyword, and an accumulator under phase=."
        )


_REMEDIES: dict[RaceKind, Callable[[Race, Names], Remedy]] = {
    RaceKind.BETWEEN_PIPES: _flags,
    RaceKind.SAME_PIPE: _barrier,
    RaceKind.SAME_PIPE_MUTEX: _barrier,
    RaceKind.AFTER_SCALAR: _flags,
    RaceKind.ONLY_MUTEX: _flags,
    RaceKind.BETWEEN_CORES: handovers.between_cores,
    RaceKind.BETWEEN_BLOCKS: handovers.between_blocks,
    RaceKind.CACHE_LINE: _own_cache_line,
    RaceKind.UNFLUSHED_WRITE: _flush,
    RaceKind.STALE_READ: _invalidate,
}
