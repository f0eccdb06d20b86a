"""Where a run has shown too little for `--minimize` to call a sync needless."""

from __future__ import annotations

import ast
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import takewhile
from typing import NamedTuple, get_args

import numpy as np
from numpy.typing import NDArray

from jumar.base.enums import CrossCoreSyncMode, PipeType, Space
from jumar.base.locations import Location
from jumar.findings import statements
from jumar.fix import branches
from jumar.fix.branches import does_work
from jumar.fix.minimize import Group, position
from jumar.fix.model import Model
from jumar.fix.replay import Replay, holds, in_text
from jumar.fix.syncs import Line
from jumar.ir.points import Point, Way
from jumar.ir.records import Access, Opcode
from jumar.machine.recording import ACCESS, END, MARK, OPCODE, PEER, PIPE, SITE, SPACE, START, STEP, Rows

_SMALL_TILES = "smaller tiles would need it"


class Unseen(NamedTuple):
    statement: Location
    reason: str
    is_far: bool = False  # what did not run is not confined to the statement


class Doubts(NamedTuple):
    reasons: dict[Group, str]  # to leave a group alone
    walls: tuple[Line, ...]  # to add, if the other groups are to change


def of(model: Model, groups: Sequence[Group]) -> Doubts:
    """What did not run could depend on any sync as far as the next barrier of all pipes, either way.

    It could also hold one end of any flag or event whose ends stand apart. If such a barrier ends each pass
    of a loop, the passes that did not run depend on nothing in its inner loops.
    """
    reasons: dict[Group, str] = {}
    walls: list[Line] = []
    wide = {statement for group in groups if group.is_wide for statement in group.statements}
    for statement, reason, is_far in reversed(unseen(model)):  # inner loops first
        near = {each for replay in model.replays for each in _near(replay, statement)}
        if not is_far and (end := _end_of_pass(model, statement)):
            own, inner = _contents(model, statement)
            kept = {each for group in reasons for each in group.statements}
            if end.statement in wide or (inner & wide) - own - kept:
                near = own
                walls += [] if end.statement in wide else [Line(end, Opcode.BARRIER, PipeType.ALL)]
        for group in groups:
            if is_far or not group.is_local or group.statements & near:
                reasons.setdefault(group, reason)
    for_tails = set(_barriers_for_tails(model))
    reasons |= {group: _SMALL_TILES for group in groups if group.statements & for_tails}
    return Doubts(reasons, tuple(walls))


def _barriers_for_tails(model: Model) -> Iterator[Location]:
    """The cube orders large products by itself, so a run with whole tiles says nothing of `bar_m`."""
    sites = [site for sample in model.samples for site in sample.sites]
    if any("set_validshape" in statements.text_of(file) for file in {site.location.file for site in sites}):
        on_cube = Opcode.BARRIER, PipeType.M
        yield from (in_text(site.location) for site in sites if (site.opcode, site.pipe) == on_cube)


def unseen(model: Model) -> list[Unseen]:
    """What other launches may run in another way."""
    passes: Counter[Point] = Counter()
    for replay in model.replays:
        sites, counts = np.unique(replay.steps[replay.steps[:, OPCODE] == MARK, SITE], return_counts=True)
        for site, count in zip(sites.tolist(), counts.tolist(), strict=True):
            passes[replay.point_at[site]] += count
    found = (
        *_one_way_branches(passes, model),
        *_short_loops(passes, model),
        *_other_calls(model),
        *_lone_meetings(model),
    )
    return sorted(found, key=lambda each: position(each.statement))


def _one_way_branches(passes: Counter[Point], model: Model) -> Iterator[Unseen]:
    turns = set(_group_turns(model))
    ways = Counter(point.statement for point in passes if point.side in get_args(Way))
    for place in (place for place, count in ways.items() if count == 1):
        branch = branches.at(place)
        is_far = branches.reaches_beyond(branch, place) or any(holds(place, turn) for turn in turns)
        if is_far or does_work(branches.arms(branch)):
            statement = statements.span_of(statements.holders(place)[-1], place.file)
            yield Unseen(statement, f"the run took the branch on line {place.line} only one way", is_far)


def _group_turns(model: Model) -> Iterator[Location]:
    """Each `group.next()`, and the calls that lead to it. It chooses the group's later tiles as well."""
    marked = {sample.sites[mark.site].location for sample in model.samples for mark in sample.marks}
    for place in marked:
        for statement in statements.holders(place)[-1:]:
            parts = (part for part in ast.iter_child_nodes(statement) if isinstance(part, ast.expr))
            for node in (node for part in parts for node in ast.walk(part)):
                if isinstance(node, ast.Attribute) and node.attr == "next":
                    yield from (statements.span_of(node, place.file), *place.callers)


def _short_loops(passes: Counter[Point], model: Model) -> Iterator[Unseen]:
    entries = Counter({point.statement: count for point, count in passes.items() if point.side == "before"})
    for place in entries:
        node = statements.holders(place)[-1]
        if isinstance(node, ast.For | ast.While) and not _is_shown_whole(node, place, entries, model):
            yield Unseen(place, f"the loop on line {place.line} made too few passes to reuse its buffers")


def _other_calls(model: Model) -> Iterator[Unseen]:
    """Calls of a helper that holds instructions, from a function that no launch compiled."""
    sites = [site for sample in model.samples for site in sample.sites]
    places = {in_text(place) for site in sites for place in (site.location, *site.location.callers)}
    around = {place: _functions_around(place) for place in places}
    compiled = {(place.file, each.lineno) for place in places for each in around[place]}
    issued = {
        replay.sample.sites[site].location
        for replay in model.replays
        for site in np.unique(replay.steps[replay.steps[:, OPCODE] > MARK, SITE]).tolist()
    }
    inlined = (place for each in issued for place in (each, *each.callers) if place.caller)
    helpers = {each.name for place in inlined for each in around[in_text(place)][-1:]}
    for file in {place.file for place in places}:
        for node in ast.walk(statements.parsed(statements.text_of(file))[0]):
            if isinstance(node, ast.Call) and (name := ast.unparse(node.func).rpartition(".")[2]) in helpers:
                call = statements.span_of(node, file)
                if any((file, each.lineno) not in compiled for each in _functions_around(call)[-1:]):
                    yield Unseen(call, f"no launch made the call of `{name}` on line {call.line}", True)


def _lone_meetings(model: Model) -> Iterator[Unseen]:
    """A recording has all the blocks of a launch in which they sync."""
    is_met: dict[Location, bool] = defaultdict(bool)
    for replay in model.replays:
        opcodes, peers = replay.steps[:, OPCODE], replay.steps[:, PEER]
        is_signal = (opcodes == Opcode.SET_EVENT) & (peers == CrossCoreSyncMode.INTER_BLOCK)
        for site in np.unique(replay.steps[is_signal | (opcodes == Opcode.SYNC_ALL), SITE]).tolist():
            is_met[replay.statements[site]] |= len(replay.sample.blocks) > 1
    for place in (place for place, met in is_met.items() if not met):
        yield Unseen(place, f"the sync between blocks on line {place.line} ran on one block only", True)


def _functions_around(place: Location) -> list[ast.FunctionDef]:
    return [each for each in statements.holders(place) if isinstance(each, ast.FunctionDef)]


def _is_shown_whole(
    node: ast.For | ast.While, place: Location, passes: Counter[Location], model: Model
) -> bool:
    bounds = node.iter.args if isinstance(node, ast.For) and isinstance(node.iter, ast.Call) else [node]
    if not does_work(node.body) or all(isinstance(bound, ast.Constant) for bound in bounds):
        return True
    firsts = (statements.span_of(each, place.file) for each in node.body)
    first = next((statement for statement in firsts if passes[statement]), None)
    if first is None or passes[first] <= passes[place]:
        return False
    shown: dict[Location, bool] = defaultdict(bool)
    for replay in model.replays:
        for site, is_reused, is_repeated in _writers(replay, place, first):
            is_single = not (is_repeated or _may_recur(replay, site, place))
            shown[replay.statements[site]] |= is_reused or is_single
    return all(shown.values())


def _writers(replay: Replay, loop: Location, first: Location) -> Iterator[tuple[int, bool, bool]]:
    """Each site in the loop that writes on the chip.

    With it: whether another pass of the same run of the loop wrote that buffer too, and whether the site
    ran in two passes of one.
    """
    reaches = replay.reaches
    writes = reaches[(reaches[:, ACCESS] != Access.READ) & (reaches[:, SPACE] != Space.GM)]
    sites = replay.steps[writes[:, STEP], SITE]
    inside = [site for site in np.unique(sites).tolist() if _is_inside(replay, site, loop)]
    writes, sites = writes[np.isin(sites, inside)], sites[np.isin(sites, inside)]
    runs, turns = (
        np.searchsorted(replay.rows_of(Point("before", at)), writes[:, STEP]) for at in (loop, first)
    )
    is_reused = _recurs(np.column_stack([runs, writes[:, [SPACE, START]]]), turns)
    is_repeated = _recurs(np.column_stack([runs, sites]), turns)
    for site in inside:
        yield site, bool(is_reused[sites == site].any()), bool(is_repeated[sites == site].any())


def _recurs(keys: Rows, turns: Rows) -> NDArray[np.bool_]:
    """For each row: whether its key also comes with another turn."""
    which = np.unique(keys, axis=0, return_inverse=True)[1].ravel()
    return np.bincount(np.unique(np.column_stack([which, turns]), axis=0)[:, 0])[which] > 1


def _may_recur(replay: Replay, site: int, loop: Location) -> bool:
    """False for what the loop does only once, such as in its first pass: a test of equality guards it."""
    blocks = statements.blocks_around(replay.sample.sites[site].location)
    inner = takewhile(lambda block: position(block.start) != position(loop), reversed(blocks))
    nodes = (statements.holders(block.start)[-1] for block in inner)
    tests = [ast.unparse(node.test) for node in nodes if isinstance(node, ast.If)]
    return not any("==" in test and not re.search(r"[%&]| or ", test) for test in tests)


def _is_inside(replay: Replay, site: int, statement: Location) -> bool:
    return Point("before", statement) in replay.around(site, "before")


def _end_of_pass(model: Model, statement: Location) -> Point | None:
    """If the statement is a loop: a point that all the work of each pass comes before."""
    node = statements.holders(statement)[-1]
    if not isinstance(node, ast.For | ast.While) or any(isinstance(n, ast.Continue) for n in ast.walk(node)):
        return None
    last = [each for each in node.body if does_work([each])][-1]
    end = Point("after", statements.span_of(last, statement.file))
    return end if end in model.usable else None


def _contents(model: Model, loop: Location) -> tuple[set[Location], set[Location]]:
    """The loop's own instructions, and those of its inner loops."""
    own, inner = set[Location](), set[Location]()
    for site in (site for sample in model.samples for site in sample.sites):
        loops = [position(block.start) for block in statements.blocks_around(site.location) if block.is_loop]
        if position(loop) in loops:
            (own if loops[-1] == position(loop) else inner).add(in_text(site.location))
    return own, inner


def _near(replay: Replay, statement: Location) -> set[Location]:
    steps = replay.steps
    is_wide = (steps[:, OPCODE] == Opcode.BARRIER) & (steps[:, PIPE] == PipeType.ALL)
    inside = [site for site in set(steps[is_wide, SITE].tolist()) if _is_inside(replay, site, statement)]
    is_wall = (is_wide & ~np.isin(steps[:, SITE], inside)) | (steps[:, OPCODE] == END)
    stretch = np.cumsum(is_wall)  # a wall belongs to the stretch that it opens
    touched = stretch[replay.rows_of(Point("before", statement))]
    is_near = np.isin(stretch, touched) | (is_wall & np.isin(stretch - 1, touched))
    return {
        replay.statements[site]
        for site in np.unique(steps[is_near & (steps[:, OPCODE] > MARK), SITE]).tolist()
    }
