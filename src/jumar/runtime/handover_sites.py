"""Finds the sites by which blocks may hand data to each other. native/check/handovers.h follows them."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping

from jumar.base.dtypes import BOOL
from jumar.base.enums import PipeType
from jumar.codegen.operands import leaves_of
from jumar.ir.builder import memory_operands
from jumar.ir.expr import Apply, Array, Const, Element, Expr, Var
from jumar.ir.program import (
    Assign,
    Break,
    If,
    Inline,
    Issue,
    KernelProgram,
    Loop,
    Statement,
    Subprogram,
    walk,
)
from jumar.ir.records import Access, Opcode
from jumar.ir.sites import Handover, Tables
from jumar.ir.traits import Trait
from jumar.ir.values import Declarations, Ptr, Tensor, Tile
from jumar.runtime.element_offsets import are_apart

_Storage = Var | Array
_WRITING_PIPES = (PipeType.MTE3, PipeType.FIX)


def handover_sites(program: KernelProgram) -> dict[int, Handover]:
    flows = [_Flow(core.body, program.tables) for core in program.cores.values()]
    heeded = [work for flow in flows for work in flow.heeded_atomics()]
    polls = [poll for flow in flows for loop in flow.loops for poll in _Loop(loop, flow).polls()]
    changed = {_buffer(work) for flow in flows for work in flow.atomic_writes()}
    polls = [
        (work, Handover.POLLS if role is Handover.AWAITS and not _may_be_among(work, changed) else role)
        for work, role in polls
    ]
    found = {work.site: Handover.LISTENS for work in heeded} | {work.site: role for work, role in polls}
    polled = {_buffer(work) for work, role in polls if role is not Handover.AWAITS}
    watched = polled | set(map(_buffer, heeded))
    for flow in flows:
        for issue, work in flow.global_accesses:
            if flow.writes(issue, work) and _may_be_among(work, watched if flow.is_atomic(work) else polled):
                found.setdefault(issue.site, Handover.SIGNALS)
    return found


class _Flow:
    """Where the scalars of one core's program come from."""

    def __init__(self, body: list[Statement], tables: Tables) -> None:
        self._statements, self._sites = list(walk(body)), tables.sites
        self._work = _work_in(self._statements)
        self.loops = [each for each in self._statements if isinstance(each, Loop)]
        self.sources, self.assignments = _sources_in(self._statements), _assignments(self._statements)
        self.definitions = {
            each.target: each.value
            for each in self._statements
            if isinstance(each, Assign) and isinstance(each.target, Var) and not each.target.mutable
        }
        self.global_accesses = [(issue, work) for issue, work in self._work if _tensors(work)]
        self.scalar_reads = {result: work for _, work in self._work for result in work.results}

    def is_atomic(self, work: Inline) -> bool:
        return Trait.ATOMIC in self._sites[work.site].traits

    def is_atomic_load(self, work: Inline) -> bool:
        return Trait.ONLY_READS in self._sites[work.site].traits

    def writes(self, issue: Issue, work: Inline) -> bool:
        """Of an access to global memory."""
        if self.is_atomic(work):
            return not self.is_atomic_load(work)
        return issue.pipe in _WRITING_PIPES or (issue.pipe is PipeType.S and not work.results)

    def atomic_writes(self) -> Iterator[Inline]:
        for issue, work in self.global_accesses:
            if self.writes(issue, work) and (
                self.is_atomic(work) or work.options.get("access") is Access.ATOMIC
            ):
                yield work

    def heeded_atomics(self) -> list[Inline]:
        """Those whose result can decide a branch or what is read, and not just a slot to write to."""
        atomics = [work for _, work in self._work if self.is_atomic(work)]
        if not atomics:
            return []
        uses = [each.condition for each in _branches(self._statements)]
        for issue, work in self._work:
            uses += leaves_of(work.operands) if issue.pipe is PipeType.MTE2 or work.results else ()
        heeded = _behind(_storage_in(*uses), self.sources)
        return [work for work in atomics if not heeded.isdisjoint(work.results)]


class _Loop:
    """A loop polls if a test that can end it changes only when another core writes.

    `while flag[0] == 0` and `for _ in range(n): if flag[0]: break` poll. `while i < count[0]` does not: its
    test moves with `i`, so `count` is an ordinary input, whose writer the loop races with.
    """

    def __init__(self, loop: Loop, flow: _Flow) -> None:
        self._loop, self._flow, self._inside = loop, flow, list(walk([loop]))
        self._work = _work_in(self._inside)

    def polls(self) -> Iterator[tuple[Inline, Handover]]:
        """The reads that it repeats until they let it end, and any that prime it."""
        flow, work = self._flow, [each for _, each in self._work]
        if not any(each.results for each in work):
            return
        opcodes = {each.opcode for each in self._inside if isinstance(each, Issue)}
        is_flushed = Opcode.CACHE_FLUSH in opcodes
        accesses = [each for each in work if _tensors(each)]
        reads_afresh = is_flushed or all(map(flow.is_atomic_load, accesses))
        only_reads = all(
            issue.pipe is PipeType.MTE2 or each.results or not any(memory_operands(each.operands))
            for issue, each in self._work
        )
        tiles = self._loaded_tiles()
        moving = self._moving(tiles, may_rest=reads_afresh and only_reads)
        is_idle = only_reads and not any(_place(each) & moving for each in work)
        tests = list(self._tests())
        still = [test for test in tests if moving.isdisjoint(_storage_in(test))]
        waits = is_flushed or len(still) == len(tests)
        if not is_idle and (not waits or Opcode.SYNC_ALL in opcodes):
            return
        writes = [] if is_idle else self._repeated_writes()

        def is_written(read: Inline) -> bool:
            return any(
                _place(write) & moving or not are_apart(read, write, flow.definitions)
                for write in writes
                if _may_be_among(read, {_buffer(write)})
            )

        reads = [read for read in self._reads_behind(still, tiles) if not is_written(read)]
        repeated = [read for read in reads if read in work and not _place(read) & moving]
        for read in reads:
            alike = (each for each in repeated if _buffer(each) == _buffer(read))
            if all(are_apart(read, each, flow.definitions) for each in alike):
                continue
            if flow.is_atomic(read):
                yield read, Handover.AWAITS
            else:
                is_cached = bool(read.results) and not is_flushed and read in repeated
                yield read, Handover.POLLS_CACHE if is_cached else Handover.POLLS

    def _repeated_writes(self) -> list[Inline]:
        """Those to global memory that another pass can follow."""
        last = [
            work
            for branch in _branches(self._inside)
            for side in (branch.then, branch.otherwise)
            if side and isinstance(side[-1], Break) and side[-1].target is self._loop
            for _, work in _work_in(side)
        ]
        return [
            work
            for issue, work in self._work
            if _tensors(work) and self._flow.writes(issue, work) and work not in last
        ]

    def _tests(self) -> Iterator[Expr]:
        """The comparisons that decide whether it ends: at once, or by what their branches assign."""
        branches, sources = _branches(self._inside), _sources_in(self._inside)
        deciding: list[If] = []
        behind: set[_Storage] = set()
        while more := [
            each
            for each in branches
            if each not in deciding and (_leaves(each, self._loop) or behind & {*_assignments(walk([each]))})
        ]:
            deciding += more
            behind = _behind(_storage_in(*(each.condition for each in deciding)), sources)
        pending = [each.condition for each in deciding] + [
            each.value
            for each in self._inside
            if isinstance(each, Assign) and each.value.dtype is BOOL and _target(each) in behind
        ]
        while pending:
            test = pending.pop()
            if isinstance(test, Apply) and all(each.dtype is BOOL for each in test.arguments):
                pending += test.arguments
            elif not (isinstance(test, Var) and test in sources):
                yield test

    def _loaded_tiles(self) -> dict[Declarations, set[Declarations] | None]:
        """The loaded tiles that each tile it writes is made from. None: also from earlier passes."""
        ops = [(issue, work) for issue, work in self._work if _tiles(work) and not work.results]
        targets = [_targets(issue, work) for issue, work in ops]
        made: dict[Declarations, set[Declarations] | None] = {tile: None for each in targets for tile in each}
        for (issue, work), written in zip(ops, targets, strict=True):
            inputs = [made.get(tile.declared_at, set()) for tile in _tiles(work)[1:]]
            for tile in written:
                if issue.pipe is PipeType.MTE2:
                    made[tile] = {tile}
                elif issue.pipe is PipeType.V and not _is_function(work) and None not in inputs:
                    made[tile] = {source for each in inputs for source in each or ()}
                else:
                    made[tile] = None
        return made

    def _moving(self, tiles: Mapping[Declarations, object], may_rest: bool) -> set[_Storage]:
        """What changes from pass to pass by itself. With `may_rest`, not what a pass can leave as it is."""
        flow, sources = self._flow, _sources_in(self._inside)
        copies = _sources_in(
            each for each in self._inside if isinstance(each, Assign) and isinstance(each.value, Var)
        )
        causes: set[_Storage] = set()
        for issue, work in self._work:
            for result in work.results:
                sources[result] += _place(work)
                is_input = not flow.writes(issue, work) if _tensors(work) else bool(_tiles(work))
                if not is_input or any(tiles.get(tile.declared_at, ()) is None for tile in _tiles(work)):
                    causes.add(result)
        for storage, count in _assignments(self._inside).items():
            is_carried = count < flow.assignments[storage] and storage in _behind(sources[storage], sources)
            if is_carried and not (may_rest and storage in _behind(copies[storage], copies)):
                causes.add(storage)
        users = defaultdict(list)
        for storage, its_sources in sources.items():
            for source in its_sources:
                users[source].append(storage)
        return _behind(causes, users)

    def _reads_behind(
        self, tests: list[Expr], made: Mapping[Declarations, set[Declarations] | None]
    ) -> list[Inline]:
        """The reads of global memory that these come from, at once or through tiles."""
        flow = self._flow
        behind = _behind(_storage_in(*tests), flow.sources)
        scalar = [work for result, work in flow.scalar_reads.items() if result in behind]
        read = {tile.declared_at for work in scalar for tile in _tiles(work)}
        tiles = {source for tile in read for source in made.get(tile) or ()}
        return [
            work
            for issue, work in flow.global_accesses
            if not flow.writes(issue, work)
            and (work in scalar or (issue.pipe is PipeType.MTE2 and _tiles(work)[0].declared_at in tiles))
        ]


def _sources_in(statements: Iterable[Statement]) -> defaultdict[_Storage, list[_Storage]]:
    sources: defaultdict[_Storage, list[_Storage]] = defaultdict(list)
    for statement in statements:
        if isinstance(statement, Assign):
            sources[_target(statement)] += _storage_in(statement.value)
        elif isinstance(statement, Inline):
            for result in statement.results:
                sources[result] += _storage_in(*leaves_of(statement.operands))
    return sources


def _behind(start: Iterable[_Storage], sources: Mapping[_Storage, list[_Storage]]) -> set[_Storage]:
    found, pending = set(), list(start)
    while pending:
        if (storage := pending.pop()) not in found:
            found.add(storage)
            pending += sources.get(storage, ())
    return found


def _place(work: Inline) -> set[_Storage]:
    """What its address in global memory is made from."""
    address = [operand for operand in work.operands if not isinstance(operand, Tile)]
    return set(_storage_in(*leaves_of(address))) if _tensors(work) else set()


def _targets(issue: Issue, work: Inline) -> list[Declarations]:
    """The tiles that it may write: an op's first, or any that a function is given."""
    tiles = [] if issue.pipe in _WRITING_PIPES else [tile.declared_at for tile in _tiles(work)]
    return tiles if _is_function(work) else tiles[:1]


def _is_function(work: Inline) -> bool:
    return any(isinstance(operand, Subprogram) for operand in work.operands)


def _work_in(statements: list[Statement]) -> list[tuple[Issue, Inline]]:
    return [(each, each.work) for each in statements if isinstance(each, Issue) and each.work]


def _branches(statements: list[Statement]) -> list[If]:
    return [each for each in statements if isinstance(each, If) and not _only_reports(each)]


def _target(assignment: Assign) -> _Storage:
    return next(_storage_in(assignment.target))


def _assignments(statements: Iterable[Statement]) -> Counter[_Storage]:
    return Counter(_target(each) for each in statements if isinstance(each, Assign))


def _tensors(work: Inline) -> list[Tensor | Ptr]:
    return [operand for operand in memory_operands(work.operands) if not isinstance(operand, Tile)]


def _tiles(work: Inline) -> list[Tile]:
    return [operand for operand in memory_operands(work.operands) if isinstance(operand, Tile)]


def _buffer(work: Inline) -> int | None:
    buffer = _tensors(work)[0].buffer
    return int(buffer.value) if isinstance(buffer, Const) and buffer.value >= 0 else None


def _may_be_among(work: Inline, buffers: set[int | None]) -> bool:
    return bool(buffers) and (None in buffers or _buffer(work) in {None, *buffers})


def _leaves(branch: If, loop: Loop) -> bool:
    return any(isinstance(each, Break) and each.target is loop for each in walk([branch]))


def _only_reports(branch: If) -> bool:
    """Such as the check of an index, which the user did not write."""
    return all(isinstance(each, Inline) and not each.results for each in (*branch.then, *branch.otherwise))


def _storage_in(*expressions: Expr) -> Iterator[_Storage]:
    pending, seen = list(expressions), set()
    while pending:
        expression = pending.pop()
        if isinstance(expression, Var):
            yield expression
        elif isinstance(expression, Element):
            yield expression.array
            pending.append(expression.index)
        elif isinstance(expression, Apply) and expression not in seen:
            seen.add(expression)
            pending += expression.arguments
