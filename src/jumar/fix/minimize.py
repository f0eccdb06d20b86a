"""Removes the syncs that no recorded launch needs, and narrows barriers of all pipes to flags."""

from __future__ import annotations

import ast
from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Iterator
from typing import NamedTuple

import numpy as np

from jumar.base.chip import EVENT_COUNT
from jumar.base.enums import CrossCoreSyncMode, PipeType
from jumar.base.locations import Location
from jumar.findings import statements
from jumar.fix import search
from jumar.fix.model import NOISE, Model
from jumar.fix.replay import Replay, in_text
from jumar.fix.syncs import EVENTS, FLAGS, Change
from jumar.ir.records import Opcode
from jumar.ir.sites import Site
from jumar.machine.recording import CORES, ID, OPCODE, PEER, PIPE, SITE

_MUTEXES = Opcode.LOCK, Opcode.UNLOCK
_SYNCS = (*FLAGS, *EVENTS, *_MUTEXES, Opcode.BARRIER, Opcode.SYNC_ALL)


class Group(NamedTuple):
    """Statements that can only go together, such as a set and the waits that consume it."""

    statements: frozenset[Location]
    is_wide: bool  # a barrier of all pipes
    is_local: bool  # nothing runs between its ends


def is_whole_statement(site: Site) -> bool:
    """Whether the user wrote this very call on its own. Other ops, and pipelines, issue syncs too."""
    statement = statements.statement_at(site.location)
    return (
        isinstance(statement, ast.Expr)
        and isinstance(statement.value, ast.Call)
        and statements.span_of(statement, site.location.file) == in_text(site.location)
        and ast.unparse(statement.value.func).rpartition(".")[2] == site.op.rpartition(".")[2]
    )


def written(model: Model) -> list[Location]:
    """The user's own syncs, in the order of the text."""
    sites = (site for sample in model.samples for site in sample.sites if site.opcode in _SYNCS)
    return sorted({in_text(site.location) for site in sites if is_whole_statement(site)}, key=position)


def groups(model: Model) -> list[Group]:
    """In the order of the text."""
    group_of: dict[Location, frozenset[Location]] = {}
    distant: set[Location] = set()
    for replay in model.replays:
        for rows in _partners(replay):
            members = frozenset(replay.statements[site] for site in replay.steps[rows, SITE].tolist())
            if members - group_of.get(next(iter(members)), frozenset()):
                members = members.union(*(group_of.get(member, ()) for member in members))
                group_of |= dict.fromkeys(members, members)
            if not _is_local(replay, rows):
                distant |= members
    sites = [site for sample in model.samples for site in sample.sites if site.opcode in _SYNCS]
    foreign = {in_text(site.location) for site in sites if not is_whole_statement(site)}
    wide = {
        in_text(site.location) for site in sites if (site.opcode, site.pipe) == (Opcode.BARRIER, PipeType.ALL)
    }
    return [
        Group(members, members <= wide, not members & distant)
        for members in sorted(set(group_of.values()), key=lambda members: min(map(position, members)))
        if not members & foreign
    ]


def position(statement: Location) -> tuple[str, int, int]:
    return statement.file, statement.line, statement.column


def _partners(replay: Replay) -> Iterator[list[int]]:
    """The nth wait of a flag, event or mutex belongs to its nth set, and so on."""
    partners: dict[Hashable, list[int]] = defaultdict(list)
    passes: Counter[Hashable] = Counter()
    for row in np.flatnonzero(np.isin(replay.steps[:, OPCODE], _SYNCS)).tolist():
        opcode, pipe, id, peer = replay.steps[row, [OPCODE, PIPE, ID, PEER]].tolist()
        core = int(replay.core_of[row])
        channel: Hashable = row
        if opcode in FLAGS:
            channel = "flag", core, id, (pipe, peer) if opcode == Opcode.SET_FLAG else (peer, pipe)
        elif opcode in _MUTEXES:
            channel = "mutex", core, id
        elif opcode in EVENTS:
            is_across = peer in (CrossCoreSyncMode.INTRA_BLOCK, CrossCoreSyncMode.UNICAST_BLOCK)
            from_cube = (core % CORES == 0) != (is_across and opcode == Opcode.WAIT_EVENT)
            channel = "event", peer, id % EVENT_COUNT, from_cube, core // CORES if is_across else None
        elif opcode == Opcode.SYNC_ALL:
            channel = "all", peer
        passes[channel, core, opcode] += 1
        partners[channel, passes[channel, core, opcode]].append(row)
    yield from partners.values()


def _is_local(replay: Replay, rows: list[int]) -> bool:
    opcodes = replay.steps[rows[0] : rows[-1] + 1, OPCODE]
    return opcodes[0] in (Opcode.BARRIER, Opcode.SET_FLAG) and Opcode.DATA not in opcodes


def without_needless(model: Model, candidates: Collection[Group], change: Change) -> Change:
    """The widest are tried first, so that of two that do one job the narrower stays."""
    for group in sorted(candidates, key=lambda group: not group.is_wide):
        if not model.judge(change.removing(group.statements)).faults:
            change = change.removing(group.statements)
    return change


def narrowed(model: Model, candidates: Collection[Group], change: Change) -> Change:
    """All the wide barriers are replaced at once if that works, and otherwise one by one."""
    wide = [group.statements for group in candidates if group.is_wide]
    for barriers in (frozenset[Location]().union(*wide), *wide):
        if barriers - change.removed:
            tried = search.synchronise(model, change.removing(barriers))
            after = model.judge(tried)
            is_narrower = _wide_lines(tried) - _wide_lines(change) < len(barriers)
            if is_narrower and not after.faults and after.time <= model.judge(change).time * (1 + NOISE):
                change = tried
    return change


def _wide_lines(change: Change) -> int:
    return sum(line.pipe is PipeType.ALL for line in change.lines)
