"""A program that can pause, and go on later. Its state lives in a frame, so no SSA value crosses a pause."""

from __future__ import annotations

from enum import IntEnum

from jumar.base.dtypes import INT64
from jumar.codegen.frame import Frame
from jumar.codegen.statements import StatementWriter
from jumar.emit import Pointer, Value
from jumar.emit.emitter import WORD
from jumar.ir.expr import Var
from jumar.ir.program import Loop, Statement
from jumar.ir.records import FrameSlot, Pause


class StateMachineWriter(StatementWriter):
    frame: Frame

    def write_machine(self, body: list[Statement]) -> None:
        """Writes the statements, and a jump from the function's start to wherever they paused."""
        emitter = self.emitter
        self.start = Pointer(emitter, "%frame")
        self._resume_labels: list[str] = []
        self._pauses: dict[str, int] = {}
        emitter.line("begin:")
        self.write_all(body)
        emitter.line(f"ret i32 {Pause.FINISHED.value}")
        for name, number in self._pauses.items():
            emitter.line(f"{name}:\nret i32 {number}")
        cases = " ".join(f"i64 {n}, label %{label}" for n, label in enumerate(self._resume_labels, 1))
        with emitter.at_entry():
            emitter.line(f"switch {self.header(FrameSlot.RESUME_POINT).load(INT64)}, label %begin [{cases}]")

    def read(self, variable: Var) -> Value:
        return (self.start + self.frame.offset_of(variable)).load(variable.dtype)

    def store(self, variable: Var, value: Value) -> None:
        (self.start + self.frame.offset_of(variable)).store(value)

    def after_pass(self, loop: Loop) -> None:
        fuel = self.header(FrameSlot.FUEL)
        left = fuel.load(INT64) - 1
        fuel.store((left > 0).select(left, loop.site + 1))
        self.pause_if(left <= 0, Pause.OUT_OF_FUEL)

    def resume_label(self) -> str:
        """For the next resume point."""
        self._resume_labels.append(self.emitter.fresh("resume"))
        return self._resume_labels[-1]

    def pause_if(self, condition: Value, pause: IntEnum) -> None:
        emitter, label = self.emitter, self.resume_label()
        self._pauses[pause.name] = pause.value
        self.header(FrameSlot.RESUME_POINT).store(emitter.index(len(self._resume_labels)))
        emitter.line(f"br {condition}, label %{pause.name}, label %{label}\n{label}:")

    def header(self, slot: int) -> Pointer:
        return self.start + WORD * slot
