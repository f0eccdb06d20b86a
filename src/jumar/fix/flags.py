"""The syncs that may end a race within one core. The search tries them, and keeps the fastest."""

from __future__ import annotations

import ast
from collections.abc import Iterator

import numpy as np

from jumar.base.chip import FLAG_PATHS
from jumar.base.enums import PipeType, Space
from jumar.findings import statements
from jumar.findings.naming import core_kind
from jumar.fix.model import Model
from jumar.fix.replay import Replay
from jumar.fix.syncs import Change, Line, Path, Sync, set_flag, wait_flag
from jumar.ir.outcome import Race, Touch
from jumar.ir.points import Point
from jumar.ir.records import Opcode
from jumar.machine.recording import MARK, OPCODE, PIPE, REACH_SITE, SITE, START, STEP, Rows

_MOST_SLOTS = 4
_MOST_POINTS = 8
_MOST_STRETCHES = 8


def stretches(replay: Replay, race: Race) -> list[tuple[int, int]]:
    """Some moments at which the second access comes, each after the latest first one before it."""
    firsts, seconds = _moments(replay, race.first), _moments(replay, race.second)
    latest = np.searchsorted(firsts, seconds) - 1
    pairs = {
        int(firsts[index]): int(second)
        for index, second in zip(latest[::-1], seconds[::-1], strict=True)
        if index >= 0 and replay.core_of[firsts[index]] == replay.core_of[second]
    }
    return sorted(pairs.items())[:_MOST_STRETCHES]


def _moments(replay: Replay, touch: Touch) -> Rows:
    """When the site reaches the bytes of this touch, or else when it reaches any."""
    reaches = replay.reaches[replay.reaches[:, REACH_SITE] == touch.place.site]
    region = touch.region
    base = replay.plan.buffers[region.owner].address if region.space is Space.GM and region.owner >= 0 else 0
    same = reaches[reaches[:, START] == base + region.start]
    return np.unique((same if len(same) else reaches)[:, STEP])


def candidates(model: Model, change: Change, replay: Replay, race: Race) -> Iterator[Sync]:
    """The plainest come first."""
    path = Path(core_kind(race.first.place), race.first.place.pipe, race.second.place.pipe)
    spans = stretches(replay, race)
    if not spans:
        return
    writer, user = (int(replay.steps[row, SITE]) for row in spans[0])
    points = _points_between(model, replay, path, spans, replay.around(user, "before")[:1])
    free = model.free_flags(change, path, in_one_place=True)
    if not free or path.waiter not in FLAG_PATHS[path.core][path.setter]:
        has_barrier = path.setter is path.waiter and path.setter not in (PipeType.S, PipeType.V)
        yield from (
            (Line(at, Opcode.BARRIER, path.setter if has_barrier else PipeType.ALL),) for at in points
        )
        return
    yield from ((set_flag(at, path, free[0]), wait_flag(at, path, free[0])) for at in points)
    for signal in (point for point in replay.around(writer, "after") if point in model.usable):
        for wait in (point for point in replay.around(user, "before") if point in model.usable):
            yield from _apart(signal, wait, path, model.free_flags(change, path), model)


def _points_between(
    model: Model, replay: Replay, path: Path, spans: list[tuple[int, int]], nearest: list[Point]
) -> list[Point]:
    """One of each set of points between which neither pipe has any work.

    First come those that order the least work beyond the two accesses, as they keep the overlap at any
    size. Of those, first those outside branches, as they also serve the arms that the run did not take.
    """
    steps = replay.steps
    awaited, held = (
        np.cumsum((steps[:, OPCODE] == Opcode.DATA) & (steps[:, PIPE] == pipe)) for pipe in path[1:]
    )
    excess: dict[Point, int] = {}
    for first, second in spans:
        for row in (first + np.flatnonzero(steps[first:second, OPCODE] == MARK)[::-1]).tolist():
            extra = awaited[row] - awaited[first] + held[second - 1] - held[row]
            point = replay.point_at[steps[row, SITE]]
            excess[point] = min(extra, excess.get(point, extra))
    work = np.cumsum((steps[:, OPCODE] > MARK) & np.isin(steps[:, PIPE], (*path[1:], PipeType.ALL)))
    distinct: dict[bytes, Point] = {}
    for point in sorted(excess, key=lambda point: (excess[point], replay.nesting(point)[1])):
        if point in model.usable:
            distinct.setdefault(work[replay.rows_of(point)].tobytes(), point)
    return list(dict.fromkeys([*list(distinct.values())[:_MOST_POINTS], *model.usable.intersection(nearest)]))


def _apart(signal: Point, wait: Point, path: Path, free: list[int], model: Model) -> Iterator[Sync]:
    """A set and a wait at two places of one block, so that they pair up on paths that no run took too."""
    holders = statements.holders(signal.statement)
    setting, waiting = holders[-1], statements.statement_at(wait.statement)
    block = statements.siblings(setting, holders)
    if not free or signal.statement.file != wait.statement.file or waiting not in block:
        return
    first, last = sorted((block.index(setting), block.index(waiting)))
    if any(map(_may_leave, block[first : last + 1])):
        return
    if block.index(setting) < block.index(waiting):
        yield set_flag(signal, path, free[0]), wait_flag(wait, path, free[0])
        return
    loops = _loops_around(holders)
    if loops:
        yield from _carried(signal, wait, loops[0], path, free[:1], "", model)
    counter = _counter(loops[-1]) if loops and block is loops[-1].body else None
    for slots in range(2, _MOST_SLOTS + 1) if counter else ():
        runs = [ids for start in free if set(ids := range(start, start + slots)) <= set(free)]
        if runs and not any(map(_may_leave, block)):
            yield from _carried(signal, wait, loops[-1], path, list(runs[0]), counter or "", model)


def _carried(
    signal: Point, wait: Point, loop: ast.stmt, path: Path, ids: list[int], counter: str, model: Model
) -> Iterator[Sync]:
    """Each pass waits for an earlier one's set. Sets before the loop stand in for the first of those."""
    span = statements.span_of(loop, signal.statement.file)
    before, after = Point("before", span), Point("after", span)
    if {before, after} <= model.usable and not any(isinstance(node, ast.Return) for node in ast.walk(loop)):
        yield (
            *(set_flag(before, path, id) for id in ids),
            wait_flag(wait, path, ids[0], len(ids), counter),
            set_flag(signal, path, ids[0], len(ids), counter),
            *(wait_flag(after, path, id) for id in ids),
        )


def _loops_around(holders: list[ast.stmt]) -> list[ast.For | ast.While]:
    """Those within the statement's function and section, outermost first."""
    loops: list[ast.For | ast.While] = []
    for holder in holders[:-1]:
        if isinstance(holder, ast.FunctionDef | ast.With):
            loops.clear()
        elif isinstance(holder, ast.For | ast.While):
            loops.append(holder)
    return loops


def _may_leave(node: ast.AST) -> bool:
    """Whether a path can enter the statement, and not come out at its end."""
    if isinstance(node, ast.For | ast.While):
        return any(isinstance(inner, ast.Return) for inner in ast.walk(node))
    return isinstance(node, ast.Return | ast.Break | ast.Continue) or any(
        map(_may_leave, ast.iter_child_nodes(node))
    )


def _counter(loop: ast.For | ast.While) -> str | None:
    """An expression that rises by one with each pass."""
    if not (
        isinstance(loop, ast.For) and isinstance(loop.target, ast.Name) and isinstance(loop.iter, ast.Call)
    ):
        return None
    bounds, name = loop.iter.args, loop.target.id
    step = bounds[2] if len(bounds) == 3 else ast.Constant(1)
    read = {name, *(node.id for node in ast.walk(step) if isinstance(node, ast.Name))}
    stores = (node for each in loop.body for node in ast.walk(each) if isinstance(node, ast.Name))
    is_changed = any(node.id in read and isinstance(node.ctx, ast.Store) for node in stores)
    if is_changed or loop.iter.keywords or any(isinstance(bound, ast.UnaryOp) for bound in bounds):
        return None
    return ast.unparse(ast.BinOp(loop.target, ast.FloorDiv(), step)).removesuffix(" // 1")
