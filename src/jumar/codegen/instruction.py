"""The native function of a data instruction, and the words that each issue passes to it."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Hashable
from dataclasses import dataclass

from jumar.base.dtypes import BOOL
from jumar.base.errors import NotSupported
from jumar.codegen.constants import Constants, agreed
from jumar.codegen.frame import Frame
from jumar.codegen.operands import Binder, leaves_of, static_part
from jumar.codegen.statements import as_results, constant, run_body
from jumar.codegen.subprogram import SubprogramWriter
from jumar.codegen.threads import ThreadWriter
from jumar.emit import Emitter, Module, Value
from jumar.emit.emitter import WORD
from jumar.emit.operands import ThreadCode
from jumar.emit.value import llvm_type
from jumar.ir import rates
from jumar.ir.builder import memory_operands
from jumar.ir.expr import AddressOf, Const, Expr, Mode
from jumar.ir.program import CoreProgram, Inline, Issue, Subprogram, walk
from jumar.ir.sites import Diagnostic, Tables
from jumar.ir.values import Tile

MAX_FUNCTION_TEXT = 2 << 20  # characters: LLVM's time grows faster than a function does
_MOST_PORTABLE = 1024
_WORD_NAME = re.compile(r"%w(\d+)")


@dataclass(frozen=True)
class Callee:
    name: str
    tracked: str  # the function that may need a twin: this one, or the program of its threads
    words: list[Expr]
    written_buffers: list[Expr]


@dataclass(frozen=True)
class _Shared:
    """A function that several sites call. Words are numbered through a site's leaves, then `extras`."""

    name: str
    tracked: str
    used_words: list[int]
    extras: list[Expr]
    written_operands: set[int]
    written_extras: list[Expr]
    definitions: dict[str, str]  # its own, and all that it uses
    diagnostics: dict[int, Diagnostic]
    is_portable: bool  # it holds nothing of the kernel that it was written for


# Kernels have most of their functions in common, and writing one takes longer than finding its object code.
_portable: dict[Hashable, _Shared] = {}


class InstructionFunctions:
    """Those of one core's program."""

    def __init__(self, module: Module, tables: Tables, frame: Frame, core: CoreProgram, checks: bool) -> None:
        self.module = module
        self.tables = tables
        self.frame = frame
        self.modes = core.modes
        self.checks = checks
        self._shared: dict[Hashable, _Shared] = {}
        self._setting = module.target, checks, tables.has_breakpoints, frozenset(core.modes)
        self.constants = Constants(core.body, module.target)
        self._keys: dict[Inline, Hashable] = {}
        self._callers: dict[Hashable, list[Inline]] = defaultdict(list)
        for each in walk(core.body):
            if isinstance(each, Issue) and each.work:
                self._callers[self._key_of(each.work)].append(each.work)

    def _key_of(self, work: Inline) -> Hashable:
        if work not in self._keys:
            self._keys[work] = (
                work.body,
                static_part((work.operands, tuple(work.options.items()), work.results)),
            )
        return self._keys[work]

    def _fixed_words(self, work: Inline) -> list[int | None]:
        """For each leaf, the number that every caller passes. It goes into the function's text."""
        callers = self._callers.get(self._key_of(work), [work])
        passed = ([*map(self.constants.of, leaves_of(each.operands))] for each in callers)
        return [agreed(numbers) for numbers in zip(*passed, strict=True)]

    def _function_for(self, work: Inline, leaves: list[Expr]) -> _Shared:
        fixed, number_of = self._fixed_words(work), self.tables.diagnostics.number
        key = self._key_of(work), self._setting, *fixed
        shared = _portable.get(key)
        if shared is None or any(number_of(each) != number for number, each in shared.diagnostics.items()):
            shared = _FunctionWriter(self, work, leaves, fixed).write()
            if len(_portable) == _MOST_PORTABLE:
                _portable.clear()
            if shared.is_portable:
                _portable[key] = shared
        self.module.definitions.update(shared.definitions)
        return shared

    def callee(self, work: Inline) -> Callee:
        leaves, key = [*leaves_of(work.operands), *map(AddressOf, work.results)], self._key_of(work)
        if key not in self._shared:
            self._shared[key] = self._function_for(work, leaves)
        shared = self._shared[key]
        words = leaves + shared.extras
        written = [
            operand.buffer
            for number, operand in enumerate(memory_operands(work.operands))
            if number in shared.written_operands and not isinstance(operand, Tile)
        ]
        used = [words[n] for n in shared.used_words]
        return Callee(shared.name, shared.tracked, used, written + shared.written_extras)


class _FunctionWriter:
    def __init__(
        self, functions: InstructionFunctions, work: Inline, leaves: list[Expr], fixed: list[int | None]
    ) -> None:
        self.functions = functions
        self.work = work
        self.leaf_count = len(leaves)
        self.fixed = iter(fixed)
        self.words: list[Expr] = []
        self.captured: dict[int, Value] = {}
        module = Module(functions.module.target)
        self.emitter = Emitter(module, functions.tables, checks=functions.checks, mode=self.mode)
        self.emitter.issued_site = work.site
        self.written_operands: set[int] = set()
        self.written_extras: list[Expr] = []
        self.thread_program = ""
        self.is_portable = not functions.tables.has_breakpoints

    def write(self) -> _Shared:
        emitter, work = self.emitter, self.work
        binder = Binder(
            self.leaf, lambda number, _: self.written_operands.add(number), self.size, self.subprogram
        )
        operands = binder.bind(work.operands)
        result_addresses = [self.word(AddressOf(result)) for result in work.results]
        returned = run_body(emitter, work, operands)
        for address, value in zip(result_addresses, as_results(returned, work), strict=True):
            emitter.pointer_at(address).store(value)
        cycles = rates.SCALAR_ACCESS if work.results or returned is None else returned
        emitter.line(f"ret {emitter.index(cycles).to_word()}")

        text = emitter.body_text()
        if len(text) > MAX_FUNCTION_TEXT:
            raise NotSupported(
                f"this call compiles to more than {MAX_FUNCTION_TEXT >> 20} MB of code in one function",
                hint="split the vector function in two, or call its repeated helpers from a pl.range loop",
                location=emitter.tables.sites[work.site].location,
            )
        used = sorted({int(number) for number in _WORD_NAME.findall(text)})
        emitter.entry[:0] = [self.load(position, number) for position, number in enumerate(used)]
        signature = "(ptr %core, ptr %operands, i64 %site) nounwind "
        name = emitter.module.add("instruction", "define i64 ", signature + emitter.body_text())
        return _Shared(
            name,
            self.thread_program or name,
            used,
            self.words[self.leaf_count :],
            self.written_operands,
            self.written_extras,
            emitter.module.definitions,
            emitter.reported,
            self.is_portable and "jumar_hook" not in emitter.module.definitions,
        )

    def word(self, expression: Expr) -> Value:
        self.words.append(expression)
        return Value(self.emitter, expression.dtype, 0, f"%w{len(self.words) - 1}")

    def leaf(self, expression: Expr) -> Value:
        word, number = self.word(expression), next(self.fixed)
        return word if number is None else self.emitter.constant(expression.dtype, number)

    def size(self, expression: Expr) -> Value:
        return constant(self.emitter, expression) if isinstance(expression, Const) else self.leaf(expression)

    def capture(self, expression: Expr) -> Value:
        self.is_portable = False
        if (number := self.functions.constants.of(expression)) is not None:
            return self.emitter.constant(expression.dtype, number)
        if id(expression) not in self.captured:
            self.captured[id(expression)] = self.word(expression)
        return self.captured[id(expression)]

    def mode(self, mode: Mode) -> Value:
        register = self.functions.modes.get(mode)
        return self.emitter.index(mode.initial) if register is None else self.capture(register)

    def subprogram(self, subprogram: Subprogram) -> ThreadCode | None:
        frame, self.is_portable = self.functions.frame, False
        writer = SubprogramWriter(self.emitter, self.written_extras.append, subprogram, frame, self.capture)
        if subprogram.is_threaded:
            code = ThreadWriter(writer).write_function()
            self.thread_program = code.program.text.removeprefix("@")
            return code
        writer.write_all(subprogram.body)
        return None

    def load(self, position: int, number: int) -> str:
        dtype, name = self.words[number].dtype, f"%w{number}"
        place = f"{name}.at = getelementptr i8, ptr %operands, i64 {WORD * position}\n"
        if dtype is BOOL:
            return f"{place}{name}.byte = load i8, ptr {name}.at\n{name} = icmp ne i8 {name}.byte, 0"
        return f"{place}{name} = load {llvm_type(dtype)}, ptr {name}.at"
