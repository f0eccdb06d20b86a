"""The program of one SIMT thread: a state machine like a core's, with a frame for each thread."""

from __future__ import annotations

from collections.abc import Callable, Hashable

from jumar.base.dtypes import BOOL, INT64
from jumar.codegen.frame import Frame
from jumar.codegen.state_machine import StateMachineWriter
from jumar.codegen.subprogram import SubprogramWriter
from jumar.emit import Emitter, Number, Pointer, Value
from jumar.emit.emitter import WORD
from jumar.emit.operands import ThreadCode
from jumar.ir.builder import memory_operands
from jumar.ir.expr import AddressOf, Array, Element, Expr, Mode, Slot, Var, as_index
from jumar.ir.marks import PLANES
from jumar.ir.program import Inline, Loop, walk
from jumar.ir.records import FrameSlot
from jumar.ir.threads import OFFER_WORDS, Meet, SharedAddress, Stop, ThreadNumber, ThreadSlot

_FIRST_OWN_WORD = PLANES * OFFER_WORDS


class _ThreadEmitter(Emitter):
    retry_point = 0  # the resume point before the statement that is being written

    def leave(self, cycles: Number = 0) -> None:
        """The thread has met marked data, and its twin starts the statement again."""
        (Pointer(self, "%frame") + WORD * FrameSlot.RESUME_POINT).store(self.index(self.retry_point))
        self.end_block(f"ret i32 {Stop.MARKED.value}")


class ThreadWriter(StateMachineWriter):
    """`outer` writes the instruction, which puts the scalar program's values among the shared words."""

    emitter: _ThreadEmitter

    def __init__(self, outer: SubprogramWriter) -> None:
        parent = outer.emitter
        emitter = _ThreadEmitter(parent.module, parent.tables, checks=parent.checks, mode=self._mode)
        emitter.issued_site = parent.issued_site
        super().__init__(emitter, outer.mark_written)
        self.outer = outer
        self.frame = Frame(0)
        self.shared = Pointer(emitter, "%shared")
        self._positions: dict[Hashable, int] = {}
        self._words: list[Value] = []
        self._keyed: list[Expr] = []  # kept alive, so that no other expression gets their ids

    def write_function(self) -> ThreadCode:
        self.write_machine(self.outer.subprogram.body)
        signature = "(ptr %core, ptr noalias %frame, ptr noalias %shared, i64 %distance) nounwind "
        name = self.emitter.module.add("thread", "define i32 ", signature + self.emitter.body_text())
        parent = self.outer.emitter
        shared = parent.scratch(WORD * (_FIRST_OWN_WORD + len(self._words)))
        parent.store_words(shared + WORD * _FIRST_OWN_WORD, self._words)
        return ThreadCode(Pointer(parent, f"@{name}"), shared, len(self.frame.image()) // WORD)

    def value(self, expression: Expr) -> Value:
        if isinstance(expression, ThreadNumber):
            return self.header(ThreadSlot.THREAD).load(INT64)
        if isinstance(expression, SharedAddress):
            return self.shared.address
        if isinstance(expression, Var | Element | Slot) and self.outer.is_outer(expression):
            self._keyed.append(expression)
            return self._from_outside(id(expression), lambda: self.outer.value(expression))
        return super().value(expression)

    def array_start(self, array: Array) -> Pointer:
        return self.emitter.pointer_at(
            self._from_outside(array, lambda: self.outer.array_start(array).address)
        )

    def read_slot(self, slot: Slot) -> Value:
        start = self.emitter.pointer_at(self._from_outside(Slot, lambda: self.outer.capture(AddressOf())))
        return self.outer.frame.read_slot(start, self.value(as_index(slot.index)), slot.dtype)

    def after_pass(self, loop: Loop) -> None:
        super().after_pass(loop)
        if any(isinstance(each, Meet) and each.scope is Stop.WARP for each in walk(loop.body)):
            self.pause_if(self.emitter.constant(BOOL, 1), Stop.CONVERGE)

    def _write_inline(self, inline: Inline) -> None:
        if self.emitter.checks and inline.results and any(memory_operands(inline.operands)):
            self.emitter.start(self.resume_label())
            self.emitter.retry_point = len(self._resume_labels)
        super()._write_inline(inline)

    def _write_meet(self, meet: Meet) -> None:
        self.header(ThreadSlot.MEETING_SITE).store(self.emitter.index(meet.site))
        if meet.offer is not None:
            self.header(ThreadSlot.OFFERED).store(self.value(meet.offer).to_word())
        self.pause_if(self.emitter.constant(BOOL, 1), meet.scope)

    def _from_outside(self, key: Hashable, make: Callable[[], Value]) -> Value:
        if key not in self._positions:
            self._positions[key] = len(self._words)
            self._words.append(make())
        position = self._positions[key]
        word = (self.shared + WORD * (_FIRST_OWN_WORD + position)).load(INT64)
        return word.from_word(self._words[position].dtype)

    def _mode(self, mode: Mode) -> Value:
        return self._from_outside(mode, lambda: self.outer.emitter.mode(mode))
