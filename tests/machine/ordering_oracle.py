"""Random programs, and their races by brute force: a graph of moments, and sets of single bytes.

It shares no method with the machine, which uses vector clocks and strided spans.
"""

import random
from collections import defaultdict
from dataclasses import dataclass, replace
from graphlib import TopologicalSorter
from itertools import combinations

import machine_script as script
from machine_script import ALL, FIX, GM, L0C, L1, MTE1, MTE2, MTE3, UB, M, Op, Region, S, V

from jumar.base.enums import CrossCoreSyncMode as Mode
from jumar.base.enums import Space, SyncCoreType
from jumar.ir.outcome import RaceKind
from jumar.ir.records import Access, Opcode

MEMORY_BYTES = 400
# What each pipe writes and reads.
CUBE_MOVES = {
    S: [(GM, None), (None, GM)],
    MTE2: [(L1, GM)],
    MTE1: [(None, L1)],
    M: [(L0C, None)],
    FIX: [(GM, L0C), (UB, L0C)],
}
VECTOR_MOVES = {
    S: [(GM, None), (None, GM), (UB, None), (None, UB)],
    MTE2: [(UB, GM)],
    V: [(UB, UB)],
    MTE3: [(GM, UB), (L1, UB)],
}


class Program:
    """Each wait is added together with its set, so it never hangs. Every op has a site of its own."""

    def __init__(self, seed):
        self.random = rng = random.Random(seed)
        self.kinds = rng.choice([(1,), (1,), (0,), (0, 1, 2), (0, 1, 2)])
        self.blocks = rng.choice([1, 2, 3] if len(self.kinds) == 1 else [1, 2])
        self.cores = {(block, kind): [] for block in range(self.blocks) for kind in self.kinds}
        self.passes = rng.choice([1] * 12 + [2, 2, 3, 12])
        self.sites = 0
        steps = [self._data, self._flag, self._mutex, self._barrier, self._event, self._meeting]
        weights = [5, 6 * rng.random(), rng.random(), rng.random(), 3 * rng.random(), 2 * rng.random()]
        for step in rng.choices(steps, weights, k=rng.randint(3, 10 if self.passes > 3 else 30)):
            step(rng.choice(list(self.cores)))

    def scripts(self, **changes):
        def ops(core):
            changed = [replace(op, **changes) if op.opcode == Opcode.DATA else op for op in self.cores[core]]
            return [*changed, script.repeat(self.passes)]

        return [
            [ops((block, kind)) if kind in self.kinds else None for kind in range(3)]
            for block in range(self.blocks)
        ]

    def _add(self, core, *ops):
        for op in ops:
            self.cores[core].append(replace(op, site=self.sites))
            self.sites += 1

    def _pipe(self, core):
        return self.random.choice(list(VECTOR_MOVES if core[1] else CUBE_MOVES))

    def _region(self, access, space, core, pipe):
        rng = self.random
        if pipe == S:
            return Region(access, space, rng.randrange(100, 200), rng.choice([1, 4]))
        strides = [-20, 3, 8, 16, 16, 16, 20, 33]
        levels = tuple((rng.randint(1, 3), rng.choice(strides)) for _ in range(rng.choice([0, 1, 1, 2, 3])))
        region = Region(access, space, rng.randrange(120, 180), rng.randint(1, 9), levels)
        return replace(region, owner=rng.randrange(2)) if space == UB and core[1] == 0 else region

    def _data(self, core, pipe=None, locks=None):
        rng = self.random
        pipe = self._pipe(core) if pipe is None else pipe
        written, read = rng.choice((VECTOR_MOVES if core[1] else CUBE_MOVES)[pipe])
        access = Access.ATOMIC if written == GM and pipe != S and rng.random() < 0.2 else Access.WRITE
        # The write comes first, so that its value does not depend on what is read.
        regions = [
            self._region(access, space, core, pipe)
            for access, space in [(access, written), (Access.READ, read)]
            if space is not None
        ]
        locks = tuple(rng.sample(range(3), rng.choice([0, 0, 1, 2]))) if locks is None else locks
        self._add(core, script.data(pipe, *regions, value=rng.randint(1, 2), locks=locks))

    def _flag(self, core):
        source, target = self._pipe(core), self._pipe(core)
        if source != target:
            pair = script.sync(source, target, self.random.randrange(2))
            self._add(core, *(pair if target == S or self.random.random() < 0.8 else reversed(pair)))

    def _mutex(self, core):
        pipe, mutex = self._pipe(core), self.random.randrange(3)
        self._add(core, script.lock(pipe, mutex))
        for _ in range(self.random.randrange(3)):
            self._data(core, pipe, ())
        self._add(core, script.unlock(pipe, mutex))

    def _barrier(self, core):
        pipe = self._pipe(core)
        self._add(core, script.barrier(ALL if pipe == S else pipe))

    def _event(self, core):
        if len(self.kinds) == 1:
            return
        cube, *vectors = [(core[0], kind) for kind in range(3)]
        mode, number = self.random.choice(
            [(Mode.INTRA_BLOCK, 0), (Mode.UNICAST_BLOCK, 1), (Mode.INTER_SUBBLOCK, 2)]
        )
        if mode == Mode.INTER_SUBBLOCK:
            return self._signal(vectors, vectors, mode, number)
        vectors = [self.random.choice(vectors)] if mode == Mode.UNICAST_BLOCK else vectors
        ends = ([cube], vectors) if core == cube else (vectors, [cube])
        self._signal(*ends, mode, number, 16 * (vectors == [(core[0], 2)]))

    def _signal(self, setters, waiters, mode, number, cube_offset=0):
        # Events of one id stay on one pipe per core, so that the n-th wait takes the n-th set.
        for cores, make in [(setters, script.set_event), (waiters, script.wait_event)]:
            for core in cores:
                event = number + (cube_offset if core[1] == 0 else 0)
                earlier = [
                    op.pipe
                    for op in self.cores[core]
                    if op == replace(make(op.pipe, event, mode), site=op.site)
                ]
                self._add(core, make(earlier[0] if earlier else self._pipe(core), event, mode))

    def _meeting(self, core):
        alike = [other for other in self.cores if bool(other[1]) == bool(core[1])]
        choice = self.random.random()
        if choice < 0.6:
            return self._signal(alike, alike, Mode.INTER_BLOCK, self.random.randint(3, 5))
        everybody = choice < 0.8 and len(self.kinds) == 3
        kind = SyncCoreType.MIX if everybody else SyncCoreType.AIV_ONLY if core[1] else SyncCoreType.AIC_ONLY
        for member in self.cores if everybody else alike:
            self._add(member, script.sync_all(kind))


@dataclass(eq=False)
class Run:
    """One execution of an op. Its moments are (run, "issue"), "start", "end", and "done" for a sync."""

    op: Op
    core: tuple
    order: int

    @property
    def pipe(self):
        return S if self.op.pipe == ALL else self.op.pipe

    @property
    def lane(self):
        return self.core, self.pipe


class Oracle:
    def __init__(self, program):
        self.cores = {
            core: [Run(op, core, order) for order, op in enumerate(ops * program.passes)]
            for core, ops in program.cores.items()
        }
        self.before = defaultdict(set)
        self.relocks = []  # a pipe's unlock, and its next lock of that mutex
        for runs in self.cores.values():
            self._link_pipes(runs)
            self._link_mutexes(runs)
        self._link_signals()
        self.sure = self._close()
        for runs in self.cores.values():
            for run, following in zip(runs, runs[1:], strict=False):
                if run.pipe == S:
                    self.before[following, "issue"].add((run, "end"))
        self.likely = self._close()  # if issuing an instruction comes after the scalar accesses before it

    def _link_pipes(self, runs):
        for index, run in enumerate(runs):
            drains = run.op.pipe == ALL or run.op.opcode == Opcode.SYNC_ALL
            self.before[run, "start"].add((run, "issue"))
            self.before[run, "end"].add((run, "start"))
            self.before[run, "done"].add((run, "issue") if drains else (run, "start"))
            for earlier in runs[:index]:
                self.before[run, "issue"].add((earlier, "start" if earlier.pipe == S else "issue"))
                if earlier.pipe == run.pipe:
                    self.before[run, "start"].add((earlier, "start"))
                if earlier.pipe == run.pipe or drains:
                    self.before[run, "done"].add((earlier, "end"))
            if run.op.opcode == Opcode.DATA:
                self.before[run, "done"].add((run, "end"))
            if run.op.opcode == Opcode.BARRIER and not drains:
                self.before[run, "done"].remove((run, "start"))
            if run.op.opcode in (Opcode.BARRIER, Opcode.SYNC_ALL):
                self.before[run, "start"].add((run, "done"))

    def _link_mutexes(self, runs):
        released = {}
        for run in runs:
            named = (run.op.id,) if run.op.opcode in (Opcode.LOCK, Opcode.UNLOCK) else run.op.locks
            for mutex in named:
                if run.op.opcode != Opcode.UNLOCK and mutex in released:
                    if released[mutex].pipe == run.pipe:
                        self.relocks.append((released[mutex], run))
                    else:
                        self.before[run, "start"].add((released[mutex], "done"))
                if run.op.opcode != Opcode.LOCK:
                    released[mutex] = run

    def _listeners(self, run):
        """The other ends of a set or wait, with the name of the signal."""
        op, (block, kind) = run.op, run.core
        if op.opcode in (Opcode.SET_FLAG, Opcode.WAIT_FLAG):
            pipes = (op.pipe, op.peer) if op.opcode == Opcode.SET_FLAG else (op.peer, op.pipe)
            return [run.core], (*pipes, op.id)
        alike = [core for core in self.cores if bool(core[1]) == bool(kind)]
        if op.opcode == Opcode.SYNC_ALL:
            return list(self.cores) if op.peer == SyncCoreType.MIX else alike, ("all", op.peer)
        if op.peer == Mode.INTER_BLOCK:
            return alike, op.id
        if kind and op.peer != Mode.INTER_SUBBLOCK:
            return [(block, 0)], op.id
        return [(block, 1 + op.id // 16)] if op.peer == Mode.UNICAST_BLOCK else [
            (block, 1),
            (block, 2),
        ], op.id % 16

    def _link_signals(self):
        sets, waits = defaultdict(list), defaultdict(list)
        for runs in self.cores.values():
            for run in runs:
                signals = run.op.opcode in (Opcode.SET_FLAG, Opcode.SET_EVENT, Opcode.SYNC_ALL)
                listens = run.op.opcode in (Opcode.WAIT_FLAG, Opcode.WAIT_EVENT, Opcode.SYNC_ALL)
                others, name = self._listeners(run) if signals or listens else ([], None)
                for other in others:
                    sets[run.core, other, name] += [run] * signals
                    waits[other, run.core, name] += [run] * listens
        for key, waiters in waits.items():
            for setter, waiter in zip(sets[key], waiters, strict=True):
                self.before[waiter, "start"].add((setter, "done"))

    def _close(self):
        moments = list(TopologicalSorter(self.before).static_order())
        bit = {moment: 1 << index for index, moment in enumerate(moments)}
        reach = dict(bit)
        for moment in moments:
            for earlier in self.before[moment]:
                reach[moment] |= reach[earlier]
        return lambda first, second: bool(reach[second, "start"] & bit[first, "end"])

    def data_runs(self):
        return [run for runs in self.cores.values() for run in runs if run.op.opcode == Opcode.DATA]

    def _verdict(self, first, second):
        """For two runs in conflict; within a core, `first` is the earlier."""
        if self.sure(first, second) or self.sure(second, first):
            return None
        if first.lane == second.lane:
            if first.pipe in (S, V):
                return None
            for unlock, lock in self.relocks:
                if unlock.lane == first.lane and first.order <= unlock.order and lock.order <= second.order:
                    return RaceKind.SAME_PIPE_MUTEX, first.pipe in (MTE2, MTE3)
            return RaceKind.SAME_PIPE, first.pipe in (MTE2, MTE3)
        if self.likely(first, second) or self.likely(second, first):
            return RaceKind.AFTER_SCALAR, False
        if first.core == second.core:
            return RaceKind.BETWEEN_PIPES, True
        return RaceKind.BETWEEN_CORES if first.core[0] == second.core[0] else RaceKind.BETWEEN_BLOCKS, True

    def races(self):
        """Two sets of (sites, kind, is_error): those that must be found, and those that may."""
        touches = [
            (run, region, bytes_of(run, region)) for run in self.data_runs() for region in run.op.regions
        ]
        must, may = set(), set()
        for one, other in combinations(touches, 2):
            (first, first_region, first_bytes), (second, second_region, second_bytes) = one, other
            accesses, shared = {first_region.access, second_region.access}, first_bytes & second_bytes
            if not shared or first is second or accesses in ({Access.READ}, {Access.ATOMIC}):
                continue
            verdict = self._verdict(first, second)
            if verdict is None:
                continue
            certain = possible = True
            if (
                first_region.space == GM
                and accesses == {Access.WRITE}
                and (first.pipe == S) == (second.pipe == S)
            ):
                certain, possible = self._differ(first, second, shared, verdict[0], touches)
            elif first_region.space != GM and first.lane == second.lane and first.pipe == FIX:
                certain = False  # only if the second changes what is there by then
            race = frozenset({first.op.site, second.op.site}), *verdict
            if first_region.space != GM and verdict == (RaceKind.SAME_PIPE_MUTEX, True):
                may.add(race)  # once the bytes are read
                race = *race[:2], False
            must |= {race} if certain else set()
            may |= {race} if possible else set()
        return must, may

    def _differ(self, first, second, shared, kind, touches):
        """Whether racing stores surely, and whether they possibly, count as having different values."""
        differ, open_bytes = first.op.value != second.op.value, set(shared)
        between_cores = kind in (RaceKind.BETWEEN_CORES, RaceKind.BETWEEN_BLOCKS)
        doubtful = set()
        for run, region, touched in touches:
            if region.access == Access.READ or run in (first, second):
                continue
            for own, rival in [(first, second), (second, first)]:
                again = run.core == own.core and run.order > own.order and region.access == Access.WRITE
                pair = sorted([run, rival], key=lambda each: each.order)
                again = again and (run.pipe == S) == (own.pipe == S)
                if between_cores and again and self._verdict(*pair) == (kind, True):
                    open_bytes -= touched  # not that core's last value
                elif not self.sure(run, own):
                    excusable = (
                        region.access == Access.WRITE and not self.likely(own, run) and run.lane != own.lane
                    )
                    doubtful |= set() if excusable else touched
        return differ and bool(open_bytes - doubtful), (differ and bool(open_bytes)) or bool(
            shared & doubtful
        )


def bytes_of(run, region):
    block, kind = run.core
    unit = (region.owner if kind == 0 else kind - 1) if region.space == Space.UB else 0
    memory = None if region.space == GM else (block, region.space, unit)
    return {(memory, offset) for offset in region.offsets()}
