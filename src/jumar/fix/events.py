"""Finds the events with which a block's cube and vector cores hand buffers to each other, and back.

The two have no common program order, so which write a read is meant to see has to be inferred: a hand-over
is right if each write is read before the next replaces it, and no read comes before the first.
"""

from __future__ import annotations

import ast
from collections.abc import Iterator, Sequence
from itertools import islice, product
from typing import NamedTuple

import numpy as np

from jumar.base.enums import PipeType, Space
from jumar.findings import statements
from jumar.fix.model import Model
from jumar.fix.replay import Replay
from jumar.fix.syncs import Change, Sync, event
from jumar.ir.outcome import Race
from jumar.ir.points import Point, Side
from jumar.ir.records import Access, Opcode
from jumar.machine.recording import (
    ACCESS,
    CORES,
    COUNTS,
    OWNER,
    PIPE,
    REACH_SITE,
    RUN,
    SITE,
    SPACE,
    START,
    STEP,
    STRIDES,
    Rows,
)

_MOST_BUFFERS = 16  # per core
_MOST_TRIES = 4
_MOST_AHEAD = 8
Points = tuple[Point, ...]  # that together stand for one end of an event


class _Buffer(NamedTuple):
    """Bytes that one core writes and another uses, and the moments of that."""

    replay: Replay
    writes: Rows
    replacements: Rows  # the writes that keep nothing of what was there
    uses: Rows
    reads: Rows

    def passes(self, points: Points, moments: Rows) -> Rows:
        """How often the core has passed the points by each of its moments."""
        rows = self.replay.rows_at(points)
        return np.searchsorted(rows[self.replay.core_of[rows] == self.replay.core_of[moments[0]]], moments)


def candidates(model: Model, change: Change, replay: Replay, race: Race) -> Iterator[Change]:
    """The change with events added. It may have more of them than it needs."""
    for writer in (touch for touch in (race.first, race.second) if touch.access is not Access.READ):
        statement, pipe = replay.statements[writer.place.site], writer.place.pipe
        buffers = [
            buffer
            for each in model.replays
            for buffer in _buffers(
                each, [site for site, at in enumerate(each.statements) if at == statement], pipe
            )
        ]
        for signal, wait in islice(_handovers(model, buffers), _MOST_TRIES):
            tried = _with_events(model, change, buffers, pipe, signal, wait)
            if tried:
                yield tried


def _buffers(replay: Replay, sites: list[int], pipe: PipeType) -> Iterator[_Buffer]:
    reaches = replay.reaches.copy()
    cores, is_write = replay.core_of[reaches[:, STEP]], reaches[:, ACCESS] != Access.READ
    own_ub = np.where(reaches[:, OWNER] < 0, cores % CORES - 1, reaches[:, OWNER])
    reaches[:, OWNER] = np.where(reaches[:, SPACE] == Space.UB, own_ub, 0)
    regions = reaches[:, [SPACE, OWNER, *range(START, STRIDES.stop)]]
    is_chosen = is_write & np.isin(reaches[:, REACH_SITE], sites)
    is_alike = is_write & (replay.steps[reaches[:, STEP], PIPE] == pipe)
    for core in np.unique(cores[is_chosen]).tolist():
        block = core - core % CORES
        written = np.flatnonzero(is_chosen & (cores == core))
        for index in written[np.unique(regions[written], axis=0, return_index=True)[1][:_MOST_BUFFERS]]:
            writes = reaches[is_alike & (cores == core) & (regions == regions[index]).all(axis=1)]
            replacements = writes[writes[:, ACCESS] == Access.WRITE]
            for other in (block,) if core != block else (block + 1, block + 2):
                uses = _overlapping(reaches[cores == other], reaches[index])
                reads = uses[uses[:, ACCESS] != Access.WRITE]
                if len(reads):
                    yield _Buffer(
                        replay, *(np.unique(rows[:, STEP]) for rows in (writes, replacements, uses, reads))
                    )


def _overlapping(reaches: Rows, region: Rows) -> Rows:
    (starts, ends), (start, end) = _hulls(reaches), _hulls(region[None])
    in_memory = (reaches[:, SPACE] == region[SPACE]) & (reaches[:, OWNER] == region[OWNER])
    near = reaches[in_memory & (starts < end) & (start < ends)]
    distinct, which = np.unique(near[:, : STRIDES.stop][:, START:], axis=0, return_inverse=True)
    own = _as_array(region[START : STRIDES.stop])
    return near[np.array([np.shares_memory(own, _as_array(each)) for each in distinct], bool)[which.ravel()]]


def _hulls(reaches: Rows) -> tuple[Rows, Rows]:
    spans = (reaches[:, COUNTS] - 1) * reaches[:, STRIDES]
    starts = reaches[:, START]
    return starts + spans.clip(max=0).sum(axis=1), starts + reaches[:, RUN] + spans.clip(min=0).sum(axis=1)


def _as_array(words: Rows) -> np.ndarray:
    """A view that is never read: NumPy can tell exactly whether two strided regions share a byte."""
    start, run, *levels = words.tolist()
    view = {
        "data": (start + 1, True),
        "shape": (*levels[:3], run),
        "strides": (*levels[3:], 1),
        "typestr": "|u1",
    }
    return np.asarray(type("Region", (), {"__array_interface__": view})())


def _ends(model: Model, side: Side, moments: Sequence[tuple[Replay, Rows]]) -> list[Points]:
    """Each statement around the accesses by itself, and those of all the accesses at each depth."""
    chains = [
        chain
        for replay, rows in moments
        for site in np.unique(replay.steps[rows, SITE]).tolist()
        if (chain := [point for point in replay.around(site, side) if point in model.usable])
    ]
    depths = range(max(map(len, chains), default=0))
    levels = [tuple(dict.fromkeys(chain[min(depth, len(chain) - 1)] for chain in chains)) for depth in depths]
    singles = [(point,) for chain in chains for point in chain]
    return list(dict.fromkeys([*singles, *levels, *map(_one_per_block, levels)]))


def _one_per_block(points: Points) -> Points:
    """Of statements that follow each other, a wait stands before the first, and a set after the last."""
    chosen: dict[ast.stmt, Point] = {}
    for point in sorted(points, key=lambda point: point.statement.line, reverse=points[0].side == "after"):
        holders = statements.holders(point.statement)
        chosen.setdefault(statements.siblings(holders[-1], holders)[0], point)
    return tuple(point for point in points if point in chosen.values())


def _pairs(model: Model, signals: list[Points], waits: list[Points]) -> Iterator[tuple[Points, Points]]:
    """Those that all three cores of each block pass equally often.

    First come those that are likeliest to do so in any launch: equally deep in loops, and in no branch.
    """
    counts = {
        end: np.concatenate([replay.counts(end) for replay in model.replays]) for end in (*signals, *waits)
    }
    nesting = {end: max(replay.nesting(point) for replay in model.replays for point in end) for end in counts}

    def rank(pair: tuple[Points, Points]) -> tuple[int, ...]:
        loops, branches = zip(*map(nesting.__getitem__, pair), strict=True)
        return (
            -counts[pair[0]].max(axis=1).sum(),
            max(loops) - min(loops),
            -min(loops),
            sum(map(len, pair)),
            sum(branches),
        )

    equal = [
        pair
        for pair in product(signals, waits)
        if not np.ptp(counts[pair[0]] + counts[pair[1]], axis=1).any()
    ]
    yield from sorted(equal, key=rank)


def _handovers(model: Model, buffers: list[_Buffer]) -> list[tuple[Points, Points]]:
    signals = _ends(model, "after", [(buffer.replay, buffer.writes) for buffer in buffers])
    waits = _ends(model, "before", [(buffer.replay, buffer.reads) for buffer in buffers])
    fed = [pair for pair in _pairs(model, signals, waits) if all(_is_fed(each, *pair) for each in buffers)]

    def rank(signal: Points) -> tuple[int, int]:
        """A set that also runs without a write stands too far out, where it may wait for the other core."""
        useful = {
            (buffer.replay, buffer.replay.core_of[buffer.writes[0]], number)
            for buffer in buffers
            for number in buffer.passes(signal, buffer.writes).tolist()
        }
        return -len(useful), sum(len(replay.rows_at(signal)) for replay in model.replays)

    return sorted(fed, key=lambda pair: rank(pair[0]))


def _is_fed(buffer: _Buffer, signal: Points, wait: Points) -> bool:
    written, read = buffer.passes(signal, buffer.writes), buffer.passes(wait, buffer.reads) - 1
    replaced = written[np.isin(buffer.writes, buffer.replacements)]
    is_own = buffer.uses[0] != buffer.reads[0]  # the reader has written the bytes itself before
    return (
        len(set(replaced)) == len(replaced)
        and set(written) <= set(read)
        and (is_own or read[0] == written[0])
    )


def _with_events(
    model: Model, change: Change, buffers: list[_Buffer], pipe: PipeType, signal: Points, wait: Points
) -> Change | None:
    users = {PipeType(number) for buffer in buffers for number in buffer.replay.steps[buffer.uses, PIPE]}
    for user in sorted(users):
        if not (free := model.free_events(change)):
            return None
        sets = (event(point, Opcode.SET_EVENT, pipe, free[0]) for point in signal)
        change = change.adding((*sets, *(event(point, Opcode.WAIT_EVENT, user, free[0]) for point in wait)))
        for sync in islice(_returns(model, change, buffers, (signal, wait), user, pipe), _MOST_TRIES):
            if not model.judge(change.adding(sync)).hangs:
                change = change.adding(sync)
                break
    return change


def _returns(
    model: Model,
    change: Change,
    buffers: list[_Buffer],
    handover: tuple[Points, Points],
    user: PipeType,
    writer: PipeType,
) -> Iterator[Sync]:
    """Events that keep each write behind the uses of what it replaces, and let it run ahead of all others."""
    needs = []  # for each buffer: writes, and the use that each must follow
    for buffer in buffers:
        uses = buffer.uses[buffer.replay.steps[buffer.uses, PIPE] == user]
        if len(uses):
            written = buffer.passes(handover[0], buffer.writes)
            latest = np.searchsorted(buffer.passes(handover[1], uses) - 1, written) - 1
            if (latest >= 0).any():
                needs.append((buffer, buffer.writes[latest >= 0], uses[latest[latest >= 0]]))
    signals = _ends(model, "after", [(buffer.replay, uses) for buffer, _, uses in needs])
    waits = _ends(model, "before", [(buffer.replay, writes) for buffer, writes, _ in needs])
    for id, (signal, wait) in product(model.free_events(change)[:1], _pairs(model, signals, waits)):
        leads = (
            buffer.passes(wait, writes) - buffer.passes(signal, uses) - 1 for buffer, writes, uses in needs
        )
        ahead = min(_MOST_AHEAD, *(int(lead.min()) for lead in leads))
        start, end = (
            _outside(model, *end) if ahead > 0 else [] for end in ((signal, "before"), (wait, "after"))
        )
        if ahead >= 0 and start is not None and end is not None:
            yield (
                *(event(point, Opcode.SET_EVENT, user, id) for point in [*start * ahead, *signal]),
                *(event(point, Opcode.WAIT_EVENT, writer, id) for point in [*wait, *end * ahead]),
            )


def _outside(model: Model, points: Points, side: Side) -> list[Point] | None:
    """In each kernel, a point that its cores pass once, before or after all their passes of these."""
    found = []
    for replay in model.replays:
        sites = [site for site, point in replay.point_at.items() if point in points]
        if sites:
            chain = replay.around((min if side == "before" else max)(sites), side)
            once = [point for point in chain if point in model.usable and replay.counts([point]).max() == 1]
            if not once:
                return None
            found.append(once[-1])
    return list(dict.fromkeys(found))
