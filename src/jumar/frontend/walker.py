"""The state of one pass over a kernel's text, for one kind of core."""

from __future__ import annotations

import ast
import difflib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from types import FunctionType
from typing import Any, Protocol

from jumar.base.enums import CoreKind, PipeType
from jumar.base.errors import NameNotFound, NotSupported
from jumar.base.locations import Location
from jumar.frontend.failures import located
from jumar.frontend.joins import Edge, LoopHeader, Names, settle
from jumar.frontend.names import ABSENT, Dependencies
from jumar.ir.builder import Builder, Call
from jumar.ir.expr import Apply, Element
from jumar.ir.program import Scope, Statement
from jumar.ir.sites import Site
from jumar.ir.traits import Trait
from jumar.ops.resources.structs import like

MAX_STEPS = 100_000  # statements and expressions, counted after inlining

Rule = Callable[["Walker", Any], Any]


class Moment(Enum):
    """A point on a path through the text, where a probe may add code."""

    ENTERING = auto()  # a function
    BEFORE = auto()  # a statement
    AFTER = auto()  # a statement that does not end its path
    SKIPPING = auto()  # the body of an `if`, a loop or a section
    RETURNING = auto()  # by a `return`, or from the end of a definition


Listener = Callable[["Walker", Moment, Any, Any], None]  # given the node, and what a function returns


class Pipeline(Protocol):
    """What the pass over a kernel with `pipeline=` reports to."""

    def enter_loop(self, walker: Walker, node: ast.stmt) -> None: ...

    def leave_loop(self, walker: Walker, node: ast.stmt) -> None: ...

    def leave_kernel(self, walker: Walker) -> None: ...

    def call_stage(
        self,
        walker: Walker,
        node: ast.Call,
        name: str,
        arguments: list[object],
        run: Callable[[list[object]], object],
    ) -> None: ...


@dataclass
class LoopContext:
    node: ast.For | ast.While
    header: LoopHeader
    exits: list[Edge] = field(default_factory=list)


@dataclass
class Frame:
    """One inlined call, or the kernel itself."""

    function: FunctionType
    names: Names
    caller: Frame | None = None
    called_at: Location | None = None
    mode: str | None = None  # that of a vector function
    scope: Scope = field(default_factory=Scope)
    loops: list[LoopContext] = field(default_factory=list)
    returns: list[tuple[Edge, Any]] = field(default_factory=list)

    @property
    def chain(self) -> list[Frame]:
        return [self, *self.caller.chain] if self.caller else [self]


@dataclass
class Walker:
    builder: Builder
    frame: Frame
    rules: Mapping[type, Rule]
    constants: Mapping[str, Any]
    dependencies: Dependencies
    sections: set[CoreKind] = field(default_factory=set)  # those that the text has, skipped or not
    pipeline: Pipeline | None = None
    listeners: Sequence[Listener] = ()
    steps: int = 0

    def visit(self, node: ast.expr | ast.stmt) -> Any:
        """An expression's value. For a statement, whether it ends its path, as `return` does."""
        self.steps += 1
        try:
            return self.rules.get(type(node), _unsupported)(self, node)
        except Exception as error:
            failure = located(error, self.location(node))
        raise failure

    def run(self, statements: Sequence[ast.stmt]) -> bool:
        """Compiles a block. Returns whether its end cannot be reached."""
        for statement in statements:
            if self.steps > MAX_STEPS:
                raise NotSupported(
                    f"the kernel has more than {MAX_STEPS:,} statements and expressions after inlining",
                    hint="call repeated helpers from a pl.range loop",
                    location=self.location(statement),
                )
            self.reach(Moment.BEFORE, statement)
            if self.visit(statement):
                return True
            self.reach(Moment.AFTER, statement)
        return False

    def reach(self, moment: Moment, node: ast.stmt, result: object = None) -> None:
        for listener in self.listeners:
            listener(self, moment, node, result)

    def location(self, node: ast.expr | ast.stmt) -> Location:
        return Location(
            self.frame.function.__code__.co_filename,
            node.lineno,
            node.col_offset,
            node.end_lineno or node.lineno,
            node.end_col_offset or 0,
            self.frame.called_at,
        )

    def announce(
        self,
        op: str,
        node: ast.expr | ast.stmt,
        names: dict[int, str] | None = None,
        traits: Trait = Trait.NONE,
    ) -> None:
        """Says which piece of text the statements that follow come from."""
        self.builder.call = Call(op, self.location(node), names or {}, traits=traits)

    def branch_site(self, node: ast.expr | ast.stmt) -> int:
        """For `If.site`."""
        if self.builder.function_mode != "simt":
            return -1
        return self.builder.tables.sites.number(Site("branch", self.location(node), PipeType.V))

    def lookup(self, name: str) -> Any:
        value = self.find(name)
        if value is not ABSENT:
            return value
        known = [*self.frame.names, *self.constants, *self.frame.function.__globals__]
        hint = "assign it before this line; a helper sees its own parameters, and not its caller's names"
        for similar in difflib.get_close_matches(name, known, n=1, cutoff=0.8):
            hint = f"did you mean `{similar}`?"
        raise NameNotFound(f"undefined variable `{name}`", hint=hint)

    def find(self, name: str) -> Any:
        if name in self.frame.names:
            return settle(self.frame.names[name])
        if name in self.constants:
            return self.constants[name]
        value = self.dependencies.outer(self.frame.function, name)
        if value is ABSENT and name == "vf":
            from jumar.ops.vf import Vf

            return Vf
        return value

    def held(self, value: object, name: str = "") -> Any:
        """The value with its computations done here, once, however often it is used."""
        if isinstance(value, Apply | Element):
            return self.builder.let(value, name)
        if isinstance(value, list | tuple) and any(
            isinstance(v, Apply | Element | list | tuple) for v in value
        ):
            return like(value, [self.held(item, name) for item in value])
        return value

    def edge(self, jump: Statement | None = None) -> Edge:
        """Marks this point of this path, and adds the statement that leaves it, if there is one."""
        if jump is not None:
            self.builder.add(jump)
        return Edge(self.builder.statements, jump, dict(self.frame.names))


_ADVICE: dict[type, str] = {
    ast.FunctionDef: "define the function outside the kernel: calls of it are inlined",
    ast.Import: "import at the top of the file",
    ast.ImportFrom: "import at the top of the file",
    ast.Assert: "use pl.pto_assert",
    ast.Raise: "use pl.trap to end the launch",
    ast.Match: "use `if` and `elif`",
    ast.NamedExpr: "assign in a statement of its own",
}


def _unsupported(_walker: Walker, node: ast.AST) -> None:
    raise NotSupported(
        f"unsupported syntax in a kernel: {type(node).__name__}",
        hint=_ADVICE.get(type(node), "a kernel has assignments, calls, if, for, while, with and return"),
    )
