"""Under `jumar fix`: leaves a sample of each kind of launch in the run's folder, and the time of all."""

from __future__ import annotations

import hashlib
import pickle
import uuid
from collections import Counter
from collections.abc import Callable, Hashable
from dataclasses import replace
from pathlib import Path

import numpy as np

from jumar import machine
from jumar.base.enums import CrossCoreSyncMode, Space
from jumar.base.options import Options
from jumar.findings import journal, statements
from jumar.ir.outcome import Ending, Outcome
from jumar.ir.points import Mark
from jumar.ir.records import Opcode
from jumar.machine import recording
from jumar.machine.recording import (
    OPCODE,
    OWNER,
    PEER,
    REACH_FLAGS,
    REACH_SITE,
    SITE,
    SPACE,
    START,
    Recording,
    Tape,
)
from jumar.runtime.compiled import CompiledKernel

_LAUNCHES_PER_KIND = 3
_BLOCKS_PER_LAUNCH = 3  # beside those that race or reach other lines
_PAGE = 4096
_seen: set[bytes] = set()
_kinds: Counter[Hashable] = Counter()


def run(
    compiled: CompiledKernel,
    folder: Path,
    options: Options,
    launch: Callable[[machine.Plan], Outcome],
    plan: machine.Plan,
) -> Outcome:
    if plan.seed is not None:
        return launch(plan)
    outcome, tapes = recording.record(
        replace(plan, timing=plan.timing or machine.Timing(max_events=0)), launch
    )
    with (folder / recording.TIMES).open("a") as times:
        print(outcome.trace.cycles if outcome.trace else 0, file=times)
    is_judged = outcome.ending is Ending.FINISHED and journal.is_reported(options)
    blocks = _sample(tapes, outcome) if is_judged else []
    buffers = _relocate(plan, blocks)
    tables = compiled.tables
    sites = [replace(site, operands=()) for site in tables.sites.entries]
    marks = sorted(tables.probed.get(Mark, ()), key=lambda mark: (mark.site, mark.core.value))
    if _is_news(compiled, blocks, outcome):
        files = {site.location.file for site in sites}
        sample = Recording(
            compiled.name,
            [*plan.programs],
            plan.chip,
            buffers,
            blocks,
            sites,
            marks,
            tables.sync_uses,
            outcome.races,
            {file: statements.text_of(file) for file in files},
        )
        (folder / f"{uuid.uuid4().hex}{recording.SUFFIX}").write_bytes(pickle.dumps(sample))
    return outcome if plan.timing else replace(outcome, trace=None)


def _lines_reached(block: list[Tape]) -> bytes:
    """With the flags of their accesses, as a small tail can need a sync that whole tiles do not."""
    sites = np.concatenate([tape.steps[:, SITE] for tape in block])
    flags = np.concatenate(
        [tape.reaches[:, REACH_SITE] << 32 | tape.reaches[:, REACH_FLAGS] for tape in block]
    )
    return np.unique(sites).tobytes() + np.unique(flags).tobytes()


def _sample(tapes: dict[int, list[Tape]], outcome: Outcome) -> list[list[Tape]]:
    """All the blocks if they sync with each other. Otherwise a few that stand for the rest."""
    for steps in (tape.steps for block in tapes.values() for tape in block):
        meets = (steps[:, OPCODE] == Opcode.SET_EVENT) & (steps[:, PEER] == CrossCoreSyncMode.INTER_BLOCK)
        if meets.any() or Opcode.SYNC_ALL in steps[:, OPCODE]:
            return list(tapes.values())
    lengths = {number: sum(len(tape.steps) for tape in block) for number, block in tapes.items()}
    longest_last = sorted(tapes, key=lambda number: (lengths[number], -number))
    by_length = list({lengths[number]: number for number in longest_last}.values())
    chosen = {
        *by_length[-_BLOCKS_PER_LAUNCH:],
        *{_lines_reached(tapes[number]): number for number in longest_last}.values(),
        *(race.first.place.block for race in outcome.races),
    }
    return [block for number, block in tapes.items() if number in chosen]


def _relocate(plan: machine.Plan, blocks: list[list[Tape]]) -> list[machine.Buffer]:
    """Packs the buffers from address 0 on, and moves the tapes' regions along. Aliases stay aliases."""
    moved: dict[int, machine.Buffer] = {}
    end = free = shift = 0
    for number, buffer in sorted(enumerate(plan.buffers), key=lambda pair: pair[1].address):
        if buffer.address >= end:
            shift = (free // _PAGE + 1) * _PAGE + buffer.address % 64 - buffer.address
        end = max(end, buffer.address + buffer.size)
        moved[number], free = machine.Buffer(buffer.address + shift, buffer.size, buffer.written), end + shift
    for reaches in (tape.reaches for block in blocks for tape in block):
        starts, owners = reaches[:, START].copy(), reaches[:, OWNER]
        for number, buffer in enumerate(plan.buffers):
            is_inside = (owners < 0) & (starts >= buffer.address) & (starts < buffer.address + buffer.size)
            rows = (reaches[:, SPACE] == Space.GM) & (is_inside | (owners == number))
            reaches[rows, START] = starts[rows] + moved[number].address - buffer.address
    return [moved[number] for number in sorted(moved)]


def _is_news(compiled: CompiledKernel, blocks: list[list[Tape]], outcome: Outcome) -> bool:
    """Of the launches that reach the same lines and have the same races, a few lengths are enough."""
    races = frozenset((race.first.place.site, race.second.place.site) for race in outcome.races)
    text = hash(tuple(site.location for site in compiled.tables.sites.entries))
    kind = text, frozenset(map(_lines_reached, blocks)), races
    digest = hashlib.sha256(str(hash(kind)).encode())
    for tape in (tape for block in blocks for tape in block):
        digest.update(tape.steps[:, SITE].tobytes())
    if digest.digest() in _seen or _kinds[kind] == _LAUNCHES_PER_KIND:
        return False
    _seen.add(digest.digest())
    _kinds[kind] += 1
    return True
