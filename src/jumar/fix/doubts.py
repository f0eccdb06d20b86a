"""Where a run has shown too little for `--minimize` to call a sync needless."""

from __future__ import annotations

import ast
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from jumar.base.enums import PipeType, Space
from jumar.base.locations import Location
from jumar.findings import statements
from jumar.fix.minimize import Group, position
from jumar.fix.model import Model
from jumar.fix.replay import Replay
from jumar.ir.points import Point
from jumar.ir.records import Access, Opcode
from jumar.machine.recording import ACCESS, END, MARK, OPCODE, PIPE, REACH_SITE, SITE, SPACE, START, STEP


def reasons_to_keep(model: Model, groups: Sequence[Group]) -> dict[Group, str]:
    """What did not run could depend on any sync as far as the next barrier of all pipes, either way.

    It could also hold one end of any flag or event whose ends stand apart.
    """
    reasons: dict[Group, str] = {}
    for statement, reason in _doubts(model):
        find = _directly_in if _ends_with_a_wall(statement, groups) else _near
        near = {each for replay in model.replays for each in find(replay, statement)}
        for group in groups:
            if not group.is_local or group.statements & near:
                reasons.setdefault(group, reason)
    return reasons


def _doubts(model: Model) -> Iterator[tuple[Location, str]]:
    passes: Counter[Location] = Counter()
    for replay in model.replays:
        sites, counts = np.unique(replay.steps[replay.steps[:, OPCODE] == MARK, SITE], return_counts=True)
        for point, count in zip(
            map(replay.point_at.__getitem__, sites.tolist()), counts.tolist(), strict=True
        ):
            passes[point.statement] += count * (point.side == "before")
    for place in sorted(+passes, key=position):
        node = statements.holders(place)[-1]
        if isinstance(node, ast.If) and not _took_both_ways(node, place, passes):
            yield place, f"the run took the branch on line {place.line} only one way"
        elif isinstance(node, ast.For | ast.While) and not _is_shown_whole(node, place, passes, model):
            yield place, f"the loop on line {place.line} made too few passes to reuse its buffers"


def _entries(block: list[ast.stmt], file: str, passes: Counter[Location]) -> int:
    return max((passes[statements.span_of(node, file)] for node in block), default=0)


def _does_work(block: list[ast.stmt]) -> bool:
    """Whether it can do more than compute scalars."""
    return any(isinstance(part, ast.Call | ast.Subscript) for node in block for part in ast.walk(node))


def _took_both_ways(node: ast.If, place: Location, passes: Counter[Location]) -> bool:
    entries = [_entries(arm, place.file, passes) for arm in (node.body, node.orelse) if _does_work(arm)]
    return all(0 < count < passes[place] for count in entries)


def _is_shown_whole(
    node: ast.For | ast.While, place: Location, passes: Counter[Location], model: Model
) -> bool:
    bounds = node.iter.args if isinstance(node, ast.For) and isinstance(node.iter, ast.Call) else [node]
    if not _does_work(node.body) or all(isinstance(bound, ast.Constant) for bound in bounds):
        return True
    reused: dict[Location, bool] = defaultdict(bool)
    for replay in model.replays:
        reaches = replay.reaches
        writes = reaches[(reaches[:, ACCESS] != Access.READ) & (reaches[:, SPACE] != Space.GM)]
        writes = writes[np.unique(writes[:, [STEP, REACH_SITE]], axis=0, return_index=True)[1]]
        keys = np.column_stack([writes[:, [REACH_SITE, SPACE, START]], replay.core_of[writes[:, STEP]]])
        distinct, counts = np.unique(keys, axis=0, return_counts=True)
        for site, count in zip(distinct[:, 0].tolist(), counts.tolist(), strict=True):
            if Point("before", place) in replay.around(site, "before"):
                reused[replay.statements[site]] |= count > 1
    return _entries(node.body, place.file, passes) > passes[place] and all(reused.values())


def _ends_with_a_wall(statement: Location, groups: Sequence[Group]) -> bool:
    """Whether it is a loop whose passes a barrier of all pipes keeps apart. Its inner loops are then free."""
    node = statements.holders(statement)[-1]
    if isinstance(node, ast.If) or any(isinstance(part, ast.Continue) for part in ast.walk(node)):
        return False
    last = [each for each in getattr(node, "body", ()) if _does_work([each])][-1]
    return any(
        group.is_wide and statements.span_of(last, statement.file) in group.statements for group in groups
    )


def _directly_in(replay: Replay, loop: Location) -> Iterator[Location]:
    for number, site in enumerate(replay.sample.sites):
        loops = [block.start for block in statements.blocks_around(site.location) if block.is_loop]
        if loops and position(loops[-1]) == position(loop):
            yield replay.statements[number]


def _near(replay: Replay, statement: Location) -> set[Location]:
    steps = replay.steps
    is_wide = (steps[:, OPCODE] == Opcode.BARRIER) & (steps[:, PIPE] == PipeType.ALL)
    inside = [
        site
        for site in set(steps[is_wide, SITE].tolist())
        if Point("before", statement) in replay.around(site, "before")
    ]
    is_wall = (is_wide & ~np.isin(steps[:, SITE], inside)) | (steps[:, OPCODE] == END)
    stretch = np.cumsum(is_wall)  # a wall belongs to the stretch that it opens
    touched = stretch[replay.rows_of(Point("before", statement))]
    is_near = np.isin(stretch, touched) | (is_wall & np.isin(stretch - 1, touched))
    return {
        replay.statements[site]
        for site in np.unique(steps[is_near & (steps[:, OPCODE] > MARK), SITE]).tolist()
    }
