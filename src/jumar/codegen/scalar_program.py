"""A core's scalar program: a state machine that issues instructions and can pause after each."""

from __future__ import annotations

from jumar.base.dtypes import INT32
from jumar.codegen.frame import Frame
from jumar.codegen.instruction import InstructionFunctions
from jumar.codegen.state_machine import StateMachineWriter
from jumar.emit import Emitter, Module, Number, Pointer, Value
from jumar.emit.emitter import WORD
from jumar.ir.expr import AddressOf, Array, Expr, Mode, Slot, Var, as_index
from jumar.ir.program import CoreProgram, Issue, KernelProgram
from jumar.ir.records import FIRST_OPERAND, Pause, UnitFlag
from jumar.ir.sites import Table
from jumar.ir.values import Extent

# Positions in native/abi/instructions.h's Instruction.
_FUNCTION, _UNIT_FLAG, _OPERAND_COUNT = 6, 7, 12


class ScalarProgramWriter(StateMachineWriter):
    def __init__(
        self, kernel: KernelProgram, core: CoreProgram, module: Module, instructions: Module, checks: bool
    ) -> None:
        self.written_buffers: list[Expr] = []
        super().__init__(
            Emitter(module, kernel.tables, checks=checks, mode=self._mode), self.written_buffers.append
        )
        self.core = core
        self.frame = Frame(kernel.argument_words)
        self.functions = InstructionFunctions(instructions, kernel.tables, self.frame, core, checks)
        self.record = Pointer(self.emitter, "%record")
        self.most_operands = 0
        self.tracked: Table[str] = Table()

    def write_function(self) -> str:
        """Adds the function to the module, and gives its name."""
        emitter = self.emitter
        self.write_machine(self.core.body)
        emitter.entry.insert(0, f"%record = alloca [{FIRST_OPERAND + self.most_operands} x i64]")
        signature = "(ptr %core, ptr %frame) nounwind "
        return emitter.module.add("program", "define i32 ", signature + emitter.body_text())

    def value(self, expression: Expr) -> Value:
        if isinstance(expression, AddressOf):
            variable = expression.variable
            return (self.start + (0 if variable is None else self.frame.offset_of(variable))).address
        if (
            isinstance(expression, Var | Extent)
            and (known := self.functions.constants.of(expression)) is not None
        ):
            return self.emitter.constant(expression.dtype, known)
        return super().value(expression)

    def array_start(self, array: Array) -> Pointer:
        return self.start + self.frame.offset_of(array)

    def read_slot(self, slot: Slot) -> Value:
        return self.frame.read_slot(self.start, self.value(as_index(slot.index)), slot.dtype)

    def _write_issue(self, issue: Issue) -> None:
        emitter, record = self.emitter, self.record
        callee = self.functions.callee(issue.work) if issue.work else None
        head: list[Number] = [
            int(issue.opcode),
            int(issue.pipe),
            issue.site,
            self.value(issue.id),
            self.tracked.number(callee.tracked) + 1 if callee else int(issue.peer),
        ]
        emitter.store_words(record, [*head, self.value(issue.locks)])
        words = list(issue.words)
        if callee:
            emitter.module.declare(callee.name, "i64", ("ptr", "ptr", "i64"))
            emitter.line(f"store ptr @{callee.name}, {record + WORD * _FUNCTION}")
            words = callee.words
            self.written_buffers += callee.written_buffers
        flags = issue.unit_flags
        extent = map(self.value, (flags.offset, flags.run, flags.count, flags.stride) if flags else ())
        emitter.store_words(
            record + WORD * _UNIT_FLAG, [int(flags.action if flags else UnitFlag.NONE), *extent]
        )
        emitter.store_words(record + WORD * _OPERAND_COUNT, [len(words)])
        for position, word in enumerate(words, FIRST_OPERAND):
            (record + WORD * position).store(self.value(word))
        self.most_operands = max(self.most_operands, len(words))
        self.pause_if(emitter.call("jumar_issue", INT32, 0, emitter.core, record).ne(0), Pause.STALLED)

    def _mode(self, mode: Mode) -> Value:
        register = self.core.modes.get(mode)
        return self.emitter.index(mode.initial) if register is None else self.value(register)
