"""The statements of a vector function, inside the native function of its instruction."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from jumar.codegen.frame import Frame
from jumar.codegen.statements import StatementWriter
from jumar.emit import Emitter, Pointer, Value, Variable
from jumar.emit.emitter import WORD
from jumar.ir.expr import AddressOf, Apply, Array, Const, Element, Expr, Slot, Var, as_index
from jumar.ir.program import Assign, Inline, Subprogram, walk


class SubprogramWriter(StatementWriter):
    """`capture` gives the value that an expression of the scalar program had when the instruction issued."""

    def __init__(
        self,
        emitter: Emitter,
        mark_written: Callable[[Expr], None],
        subprogram: Subprogram,
        frame: Frame,
        capture: Callable[[Expr], Value],
    ) -> None:
        super().__init__(emitter, mark_written)
        self.subprogram = subprogram
        self.frame = frame
        self.capture = capture
        self.assigned = _assigned_in(subprogram)
        self.values: dict[Var, Value] = {}
        self.variables: dict[Var, Variable] = {}
        self.arrays: dict[Array, Pointer] = {}
        with emitter.at_entry():
            self.passes_left = emitter.variable(subprogram.passes_between_polls)

    def value(self, expression: Expr) -> Value:
        if isinstance(expression, Var | Element | Slot) and self.is_outer(expression):
            return self.capture(expression)
        return super().value(expression)

    def is_outer(self, expression: Any) -> bool:
        if isinstance(expression, Var):
            return expression not in self.assigned
        if isinstance(expression, Element):
            return expression.array not in self.assigned and self.is_outer(expression.index)
        if isinstance(expression, Slot):
            return self.is_outer(expression.index)
        if isinstance(expression, Apply):
            return all(map(self.is_outer, expression.arguments))
        return isinstance(expression, Const | int)

    def read(self, variable: Var) -> Value:
        return self._variable(variable).get() if variable.mutable else self.values[variable]

    def store(self, variable: Var, value: Value) -> None:
        if variable.mutable:
            self._variable(variable).set(value)
        else:
            self.values[variable] = value

    def _variable(self, variable: Var) -> Variable:
        if variable not in self.variables:
            with self.emitter.at_entry():
                zero = self.emitter.constant(variable.dtype, 0, variable.lanes)
                self.variables[variable] = self.emitter.variable(zero)
        return self.variables[variable]

    def array_start(self, array: Array) -> Pointer:
        """The function works on its own copy, since the scalar program has moved on by the time it runs."""
        if array not in self.arrays:
            self.arrays[array] = self.emitter.scratch(WORD * max(1, len(array.initial)))
            positions = map(as_index, range(len(array.initial)))
            words = [self.capture(Element(position.dtype, array, position)) for position in positions]
            with self.emitter.at_entry():
                self.emitter.store_words(self.arrays[array], words)
        return self.arrays[array]

    def read_slot(self, slot: Slot) -> Value:
        start = self.emitter.pointer_at(self.capture(AddressOf()))
        return self.frame.read_slot(start, self.value(as_index(slot.index)), slot.dtype)

    def before_pass(self) -> None:
        """Not after it: LLVM would sink the arithmetic past the branch, and spill all that is loaded."""
        emitter, left = self.emitter, self.passes_left.get() - 1
        self.passes_left.set(left)
        with emitter.when(left.eq(0), rarely=True):
            self.passes_left.set(self.subprogram.passes_between_polls)
            self.write_all(self.subprogram.on_poll)
            with emitter.when(emitter.stopping()):
                emitter.leave()


def _assigned_in(subprogram: Subprogram) -> set[Var | Array]:
    assigned: set[Var | Array] = set()
    for statement in walk(subprogram.body):
        if isinstance(statement, Assign):
            target = statement.target
            assigned.add(target if isinstance(target, Var) else target.array)
        elif isinstance(statement, Inline):
            assigned.update(statement.results)
    return assigned
