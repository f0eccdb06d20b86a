"""Expressions and structured statements as LLVM text, wherever their variables live."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any

from jumar.base.errors import CodegenInner, PyptoProError
from jumar.codegen.frame import confined
from jumar.codegen.operands import Binder
from jumar.emit import Emitter, Pointer, Value
from jumar.emit.emitter import WORD
from jumar.emit.formats import encode
from jumar.emit.value import NATIVE_FLOATS
from jumar.ir.expr import Apply, Array, Const, Element, Expr, Slot, Var
from jumar.ir.marks import Use
from jumar.ir.program import Aside, Assign, Break, Continue, If, Inline, Loop, Scope, Statement


class StatementWriter(ABC):
    def __init__(self, emitter: Emitter, mark_written: Callable[[Expr], None]) -> None:
        self.emitter = emitter
        self.mark_written = mark_written
        self._ends: dict[Loop | Scope, str] = {}
        self._steps: dict[Loop, str] = {}

    @abstractmethod
    def read(self, variable: Var) -> Value: ...

    @abstractmethod
    def store(self, variable: Var, value: Value) -> None: ...

    @abstractmethod
    def array_start(self, array: Array) -> Pointer: ...

    @abstractmethod
    def read_slot(self, slot: Slot) -> Value: ...

    # One of these two keeps a loop from holding its thread for ever.

    def before_pass(self) -> None:
        return

    def after_pass(self, loop: Loop) -> None:
        return

    def value(self, expression: Expr) -> Value:
        if isinstance(expression, Var):
            return self.read(expression)
        if isinstance(expression, Const):
            return constant(self.emitter, expression)
        if isinstance(expression, Apply):
            return expression.formula(*[self.value(argument) for argument in expression.arguments])
        if isinstance(expression, Element):
            return self.place_of(expression).load(expression.dtype)
        if isinstance(expression, Slot):
            return self.read_slot(expression)
        raise CodegenInner(f"{expression!r} is not an expression")

    def place_of(self, element: Element) -> Pointer:
        index = self.value(element.index)
        return self.array_start(element.array) + confined(index, len(element.array.initial)) * WORD

    def write_all(self, statements: Sequence[Statement]) -> None:
        for statement in statements:
            self.write(statement)

    def write(self, statement: Statement) -> None:
        getattr(self, f"_write_{type(statement).__name__.lower()}")(statement)

    def _write_assign(self, statement: Assign) -> None:
        value = self.value(statement.value)
        if isinstance(statement.target, Var):
            self.store(statement.target, value)
        else:
            self.place_of(statement.target).store(value)

    def _write_if(self, statement: If) -> None:
        condition = self.value(statement.condition)
        if statement.site >= 0:
            self.emitter.use(condition, Use.BRANCH, statement.site)
        self.emitter.branch(
            condition,
            lambda: self.write_all(statement.then),
            lambda: self.write_all(statement.otherwise),
        )

    def _write_loop(self, loop: Loop) -> None:
        with self.emitter.repeat() as self._ends[loop]:
            self._steps[loop] = self.emitter.fresh("step")
            self.write_all(loop.body[: loop.start])
            self.before_pass()
            self.write_all(loop.body[loop.start :])
            self.emitter.start(self._steps[loop])
            self.write_all(loop.step)
            self.after_pass(loop)

    def _write_scope(self, scope: Scope) -> None:
        self._ends[scope] = self.emitter.fresh("end")
        self.write_all(scope.body)
        self.emitter.start(self._ends[scope])

    def _write_aside(self, aside: Aside) -> None:
        self.write_all(aside.statements)

    def _write_break(self, statement: Break) -> None:
        self.emitter.jump(self._ends[statement.target])

    def _write_continue(self, statement: Continue) -> None:
        self.emitter.jump(self._steps[statement.target])

    def _write_inline(self, inline: Inline) -> None:
        emitter = self.emitter
        outer_site, emitter.site = emitter.site, emitter.index(inline.site)
        binder = Binder(self.value, lambda _, buffer: self.mark_written(buffer))
        results = run_body(emitter, inline, binder.bind(inline.operands))
        emitter.site = outer_site
        for variable, value in zip(inline.results, as_results(results, inline), strict=True):
            self.store(variable, value)


def run_body(emitter: Emitter, inline: Inline, operands: Sequence[Any]) -> Any:
    try:
        return inline.body(emitter, *operands, **inline.options)
    except PyptoProError as error:
        error.location = error.location or emitter.tables.sites[inline.site].location
        raise


def as_results(returned: Any, inline: Inline) -> Sequence[Value]:
    if not inline.results:
        return ()
    return (returned,) if isinstance(returned, Value) else returned


def constant(emitter: Emitter, expression: Const) -> Value:
    dtype = expression.dtype
    if dtype.floating and dtype not in NATIVE_FLOATS:
        return emitter.constant(dtype, encode(expression.value, dtype))
    return emitter.constant(dtype, expression.value)
