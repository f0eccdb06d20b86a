"""Finds the sites by which blocks may hand data to each other. native/check/handovers.h follows them."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

from jumar.base.enums import PipeType
from jumar.codegen.operands import leaves_of
from jumar.ir.builder import memory_operands
from jumar.ir.expr import Apply, Array, Const, Element, Expr, Var
from jumar.ir.program import Assign, Break, If, Inline, Issue, KernelProgram, Loop, Statement, walk
from jumar.ir.records import Opcode
from jumar.ir.sites import Handover, Tables
from jumar.ir.traits import Trait
from jumar.ir.values import Ptr, Tensor, Tile

_Storage = Var | Array
_WRITING_PIPES = (PipeType.MTE3, PipeType.FIX)


def handover_sites(program: KernelProgram) -> dict[int, Handover]:
    flows = [_Flow(core.body, program.tables) for core in program.cores.values()]
    found = {site: Handover.LISTENS for flow in flows for site in flow.heeded_atomics()}
    polled = set()
    for work, role in (poll for flow in flows for poll in flow.polls()):
        found[work.site] = role
        polled.add(_buffer(work))
    for issue, work in (each for flow in flows for each in flow.global_accesses if polled):
        is_plain = Trait.ATOMIC not in program.tables.sites[issue.site].traits
        writes = issue.pipe in _WRITING_PIPES or (issue.pipe is PipeType.S and not work.results)
        if is_plain and writes and (None in polled or _buffer(work) in {None, *polled}):
            found[issue.site] = Handover.SIGNALS
    return found


class _Flow:
    """Where the scalars of one core's program come from."""

    def __init__(self, body: list[Statement], tables: Tables) -> None:
        self._statements, self._sites = list(walk(body)), tables.sites
        self._sources: dict[_Storage, list[_Storage]] = defaultdict(list)
        for statement in self._statements:
            if isinstance(statement, Assign):
                self._sources[next(_storage_in(statement.target))] += _storage_in(statement.value)
            elif isinstance(statement, Inline):
                for result in statement.results:
                    self._sources[result] += _storage_in(*leaves_of(statement.operands))
        self._work = _work_in(self._statements)
        self.global_accesses = [(issue, work) for issue, work in self._work if _tensors(work)]
        self._scalar_reads = {result: work for _, work in self._work for result in work.results}

    def heeded_atomics(self) -> list[int]:
        """Those whose result can decide a branch or what is read, and not just a slot to write to."""
        atomics = [work for _, work in self._work if Trait.ATOMIC in self._sites[work.site].traits]
        if not atomics:
            return []
        uses = [
            each.condition for each in self._statements if isinstance(each, If) and not _only_reports(each)
        ]
        for issue, work in self._work:
            uses += leaves_of(work.operands) if issue.pipe is PipeType.MTE2 or work.results else ()
        heeded = self._behind(uses)
        return [work.site for work in atomics if not heeded.isdisjoint(work.results)]

    def polls(self) -> Iterator[tuple[Inline, Handover]]:
        """Plain reads that an idle loop repeats until they let it end, and any that prime it."""
        for loop in (each for each in self._statements if isinstance(each, Loop)):
            inside = list(walk([loop]))
            work = _work_in(inside)
            if not all(issue.pipe is PipeType.MTE2 or each.results for issue, each in work):
                continue
            exits = [each.condition for each in inside if isinstance(each, If) and _leaves(each, loop)]
            reads = self._reads_behind(exits)
            repeated = [each for _, each in work if each in reads and self._stays_put(each, inside)]
            is_flushed = any(isinstance(each, Issue) and each.opcode is Opcode.CACHE_FLUSH for each in inside)
            for read in reads:
                if _buffer(read) in map(_buffer, repeated):
                    is_cached = bool(read.results) and not is_flushed and read in repeated
                    yield read, Handover.POLLS_CACHE if is_cached else Handover.POLLS

    def _behind(self, expressions: Iterable[Expr]) -> set[_Storage]:
        found, pending = set(), list(_storage_in(*expressions))
        while pending:
            if (storage := pending.pop()) not in found:
                found.add(storage)
                pending += self._sources.get(storage, ())
        return found

    def _reads_behind(self, expressions: Iterable[Expr]) -> list[Inline]:
        """The plain reads of global memory that these come from, at once or through a tile."""
        scalar = [
            self._scalar_reads[each] for each in self._behind(expressions) if each in self._scalar_reads
        ]
        tiles = {tile.declared_at for work in scalar for tile in _tiles(work)}
        return [
            work
            for issue, work in self.global_accesses
            if Trait.ATOMIC not in self._sites[work.site].traits
            and (work in scalar or (issue.pipe is PipeType.MTE2 and _tiles(work)[0].declared_at in tiles))
        ]

    def _stays_put(self, read: Inline, inside: list[Statement]) -> bool:
        """Whether its address owes nothing to a variable that the loop carries from pass to pass."""
        everywhere, here = _assignments(self._statements), _assignments(inside)
        address = [operand for operand in read.operands if not isinstance(operand, Tile)]
        pending, seen = list(_storage_in(*leaves_of(address))), set()
        while pending:
            if (storage := pending.pop()) not in seen and here[storage]:
                if here[storage] < everywhere[storage]:
                    return False
                seen.add(storage)
                pending += self._sources[storage]
        return True


def _work_in(statements: list[Statement]) -> list[tuple[Issue, Inline]]:
    return [(each, each.work) for each in statements if isinstance(each, Issue) and each.work]


def _assignments(statements: list[Statement]) -> Counter[_Storage]:
    return Counter(next(_storage_in(each.target)) for each in statements if isinstance(each, Assign))


def _tensors(work: Inline) -> list[Tensor | Ptr]:
    return [operand for operand in memory_operands(work.operands) if not isinstance(operand, Tile)]


def _tiles(work: Inline) -> list[Tile]:
    return [operand for operand in memory_operands(work.operands) if isinstance(operand, Tile)]


def _buffer(work: Inline) -> int | None:
    buffer = _tensors(work)[0].buffer
    return int(buffer.value) if isinstance(buffer, Const) and buffer.value >= 0 else None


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
