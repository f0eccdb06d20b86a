"""The recorded launches that share some text, so that one change must suit them all."""

from __future__ import annotations

import functools
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from jumar.base.chip import EVENT_COUNT, FLAG_COUNT
from jumar.base.enums import CoreKind
from jumar.findings.handovers import FIRST_RESERVED_EVENT
from jumar.fix.replay import HANG, Replay, in_text, sites_of
from jumar.fix.syncs import EVENTS, Change, Path, is_in_one_place
from jumar.ir.outcome import Race
from jumar.ir.points import Point
from jumar.ir.records import Opcode
from jumar.machine.recording import ID, MARK, OPCODE, PEER, PIPE, SITE, Recording

NOISE = 0.002  # of the estimate: a smaller gain is not worth another line


class Fault(NamedTuple):
    replay: Replay
    key: Hashable


class Judgement(NamedTuple):
    faults: dict[Fault, Race | None]
    time: float  # as a part of what the launches took unchanged

    @property
    def hangs(self) -> bool:
        return any(fault.key == HANG for fault in self.faults)

    def is_within(self, other: Judgement) -> bool:
        return self.faults.keys() <= other.faults.keys()


class Model:
    """It overlooks what the unchanged launches show, but for the races that `is_wanted` picks."""

    def __init__(self, samples: Sequence[Recording], is_wanted: Callable[[Recording, Race], bool]) -> None:
        self.samples = samples
        replays = [Replay(sample) for sample in samples if sample.blocks]
        self.replays = [replay for replay in replays if HANG not in replay.judge(Change()).faults]
        self.is_whole = len(self.replays) == len(samples)
        self._overlooked: set[Fault] = set()
        for replay in self.replays:
            wanted = {sites_of(race) for race in replay.sample.races if is_wanted(replay.sample, race)}
            self._overlooked |= {Fault(replay, key) for key in replay.judge(Change()).faults.keys() - wanted}

    def judge(self, change: Change) -> Judgement:
        faults: dict[Fault, Race | None] = {}
        time = 0.0
        for replay in self.replays:
            verdict = replay.judge(change)
            found = {Fault(replay, key): race for key, race in verdict.faults.items()}
            faults |= {fault: race for fault, race in found.items() if fault not in self._overlooked}
            time += verdict.cycles / max(1, replay.judge(Change()).cycles) / len(self.replays)
        return Judgement(faults, time)

    @functools.cached_property
    def usable(self) -> frozenset[Point]:
        """The points beside an instruction that only one kind of core compiles."""
        cores: dict[Point, set[CoreKind]] = defaultdict(set)
        for mark in (mark for sample in self.samples for mark in sample.marks):
            cores[mark.point].add(mark.core)
        return frozenset(
            point
            for replay in self.replays
            for site in np.unique(replay.steps[replay.steps[:, OPCODE] > MARK, SITE]).tolist()
            for point in (*replay.around(site, "before"), *replay.around(site, "after"))
            if len(cores[point]) == 1
        )

    def free_flags(self, change: Change, path: Path, *, in_one_place: bool = False) -> list[int]:
        """A set that its wait follows at once can share its id with others of its kind."""
        taken = set(self._ids(change, Opcode.SET_FLAG, path))
        for sync in change.added:
            own = [line for line in sync if line[1:4] == (Opcode.SET_FLAG, path.setter, path.waiter)]
            if not (in_one_place and is_in_one_place(sync)):
                taken |= {line.id + slot for line in own for slot in range(line.slots)}
        return [id for id in range(FLAG_COUNT) if id not in taken]

    def free_events(self, change: Change) -> list[int]:
        taken = {id % EVENT_COUNT for id in self._ids(change, Opcode.SET_EVENT)}
        taken |= {line.id for line in change.lines if line.opcode in EVENTS}
        meets = any(site.opcode is Opcode.SYNC_ALL for sample in self.samples for site in sample.sites)
        return [id for id in range(FIRST_RESERVED_EVENT if meets else EVENT_COUNT) if id not in taken]

    def _ids(self, change: Change, opcode: Opcode, path: Path | None = None) -> Iterator[int]:
        """Those that the text names, and those that it came to at run time."""
        for use in (use for sample in self.samples for use in sample.sync_uses):
            is_alike = use.opcode is opcode and path in (None, (use.core, use.pipe, use.peer))
            if is_alike and use.id is not None and in_text(use.location) not in change.removed:
                yield use.id
        for replay in self.replays:
            steps = replay.steps[replay.steps[:, OPCODE] == opcode]
            if path:
                steps = steps[(steps[:, PIPE] == path.setter) & (steps[:, PEER] == path.waiter)]
            for site, id in np.unique(steps[:, [SITE, ID]], axis=0).tolist():
                if replay.statements[site] not in change.removed:
                    yield id


def related(samples: Iterable[Recording]) -> list[list[Recording]]:
    """Sorts launches into groups whose kernels have no instruction of the text in common."""
    groups: list[tuple[set[Hashable], list[Recording]]] = []
    for sample in samples:
        marks = {mark.site for mark in sample.marks}
        places: set[Hashable] = {
            in_text(site.location) for number, site in enumerate(sample.sites) if number not in marks
        }
        joined = [group for group in groups if group[0] & places]
        groups = [group for group in groups if not group[0] & places]
        members = [each for _, others in joined for each in others]
        groups.append((places.union(*(group[0] for group in joined)), [*members, sample]))
    return [members for _, members in groups]
