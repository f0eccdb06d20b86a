"""Comments in a kernel's LLVM text that say which op, operand or name the code there stands for."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from jumar.base.dtypes import INT64, DataType
from jumar.base.locations import Location
from jumar.emit import Emitter, PtrRef, TileRef, Value
from jumar.emit.function import Function
from jumar.ir.builder import Builder, memory_operands
from jumar.ir.expr import Apply, Expr, Slot, Var, as_index
from jumar.ir.program import Aside, Assign, Inline, Issue, KernelProgram, Statement
from jumar.ir.records import FrameSlot
from jumar.ir.sites import HookCall, Table
from jumar.ir.threads import Meet, ThreadNumber
from jumar.ir.values import Tile, TileType
from jumar.ops.transfer import pitch
from jumar.probes import session
from jumar.probes.loops import Counters, blocks_of
from jumar.probes.trail import recorder


@dataclass(frozen=True)
class Op:
    """An instruction, or an access in a vector function. Words: the site, and the loops' variables."""

    loop_names: tuple[str, ...]


@dataclass(frozen=True)
class Instruction:
    """Words: where the record stood at issue. Then for a tile, its memory, offset, pitch and valid shape,
    and for a tensor or pointer, its address."""

    operands: tuple[TileType | DataType, ...]


@dataclass(frozen=True)
class Name:
    """A scalar or register that a line assigns. Words: the value, and the loops' variables."""

    name: str
    dtype: DataType
    location: Location
    loop_names: tuple[str, ...] = ()


@dataclass(frozen=True)
class Meeting:
    """Words: the thread, and before the lanes of a warp meet, what it offers them."""

    meet: Meet
    is_over: bool


Note = Op | Instruction | Name | Meeting


@dataclass(eq=False)
class Notes:
    """Those of one kernel. The frontend fills in `builders` and `names`."""

    builders: list[Builder] = field(default_factory=list)
    names: dict[Var, Name] = field(default_factory=dict)
    table: Table[Note] = field(default_factory=Table)
    code: recorder.Code = field(default_factory=recorder.Code)

    def write(self, function: Function, note: Note, *words: Value) -> None:
        function.line(f"; note {', '.join(map(str, [function.index(self.table.number(note)), *words]))}")

    def add_to(self, program: KernelProgram) -> None:
        for builder in self.builders:
            body = program.cores[builder.core].body
            with builder.activated():
                for block, counters in list(blocks_of(body)):
                    block[:] = [new for old in block for new in self._noted(old, counters, builder)]
            body.insert(0, Aside([Inline(0, _start, (Slot(INT64, FrameSlot.BLOCK),), {})]))
        program.rewrite = self.code.rewrite

    def _noted(self, statement: Statement, counters: Counters, builder: Builder) -> Sequence[Statement]:
        loop_names, indices = tuple(name for name, _ in counters), [index for _, index in counters]
        work = statement.work if isinstance(statement, Issue) else statement
        if isinstance(work, Assign) and isinstance(work.target, Var) and work.target in self.names:
            naming = _Naming(self, self.names[work.target], loop_names)
            work.value = Apply(work.value.dtype, naming, (work.value, *indices), work.value.lanes)
        elif isinstance(work, Inline):
            is_issued = work is not statement
            is_op = is_issued or bool(builder.tables.sites[work.site].operands)
            names = tuple(self.names.get(result) for result in work.results)
            if is_op or any(names):
                tiles = [each for each in memory_operands(work.operands) if isinstance(each, Tile)]
                issued = [_TICKET, *map(pitch.as_written, tiles)] if is_issued else []
                work.body = _Noted(self, work.body, loop_names, is_op, names)
                work.operands = *work.operands, [indices, issued]
        elif isinstance(work, Meet) and work.offer is not None:
            return self._aside(Meeting(work, False), work.offer), work, self._aside(Meeting(work, True))
        return [statement]

    def _aside(self, note: Meeting, *words: Expr) -> Aside:
        return Aside([Inline(note.meet.site, self.write, (note, ThreadNumber(), *words), {})])


_TICKET = Apply(INT64, lambda zero: recorder.position(zero.function), (as_index(0),))


@dataclass(frozen=True)
class _Naming:
    notes: Notes
    name: Name
    loop_names: tuple[str, ...]

    def __call__(self, value: Value, *indices: Value) -> Value:
        if value.constant is not None:
            return value
        copy = value.like(f"bitcast {value} to {value.type}")
        note = Name(self.name.name, self.name.dtype, self.name.location, self.loop_names)
        self.notes.write(value.function, note, copy, *indices)
        return copy


@dataclass(frozen=True)
class _Noted:
    notes: Notes
    body: Callable[..., Any]
    loop_names: tuple[str, ...]
    is_op: bool
    names: tuple[Name | None, ...]  # of the results

    def __call__(self, e: Emitter, *operands: Any, **options: Any) -> Any:
        *own, (indices, issued) = operands
        if issued:
            self._describe(e, list(_memories(own)), *issued)
        if self.is_op:
            self.notes.write(e, Op(self.loop_names), e.site, *indices)
        returned = self.body(e, *own, **options)
        if not any(self.names):
            return returned
        results = zip([returned] if isinstance(returned, Value) else returned, self.names, strict=True)
        return [_Naming(self.notes, name, self.loop_names)(x, *indices) if name else x for x, name in results]

    def _describe(self, e: Emitter, memories: list[TileRef | PtrRef], ticket: Value, *pitches: Value) -> None:
        words, pitch_of = [ticket], iter(pitches)
        for each in memories:
            if isinstance(each, TileRef):
                words += [e.memory(each.space).address, each.address, next(pitch_of), each.rows, each.columns]
            else:
                words.append(each.address)
        kinds = tuple(each.type if isinstance(each, TileRef) else each.dtype for each in memories)
        self.notes.write(e, Instruction(kinds), *words)


def _memories(operands: Sequence[Any]) -> Iterator[TileRef | PtrRef]:
    for each in operands:
        if isinstance(each, TileRef | PtrRef):
            yield each
        elif isinstance(each, list | tuple):
            yield from _memories(each)


@dataclass(frozen=True)
class Start:
    """Of a core."""

    name: str
    address: int
    block: int
    position: int  # in the record, as `recorder.position` gives it


def _start(e: Emitter, block: Value) -> None:
    e.hook(_started, e.core.address, block, recorder.position(e))


def _started(call: HookCall) -> None:
    session.current().notes[Start].append(Start(call.core, *call.values))
