"""Statements, and the programs made of them."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

from jumar.base.enums import CoreKind, PipeType
from jumar.ir.expr import Element, Expr, Mode, Var
from jumar.ir.records import Opcode, UnitFlag
from jumar.ir.sites import Tables
from jumar.ir.threads import Meet


@dataclass(eq=False)
class Assign:
    target: Var | Element
    value: Expr


@dataclass(eq=False)
class If:
    condition: Expr  # BOOL
    then: list[Statement] = field(default_factory=list)
    otherwise: list[Statement] = field(default_factory=list)
    site: int = -1  # of a user's branch in a SIMT function, whose condition may be unwritten data


@dataclass(eq=False)
class Loop:
    """Runs `body` and then `step`, until a `Break`. `Continue` goes on at `step`."""

    body: list[Statement] = field(default_factory=list)
    step: list[Statement] = field(default_factory=list)
    site: int = -1  # where a timeout says that the core was

    @property
    def start(self) -> int:
        """Where in `body` a pass starts: after the loop's own test, if it has one."""
        test = self.body[0] if self.body else None
        leaves = isinstance(test, If) and any(isinstance(each, Break) for each in test.then)
        return int(leaves and not any(isinstance(each, Continue) for each in walk(self.body[:1])))


@dataclass(eq=False)
class Scope:
    """Runs `body` once. A `Break` leaves it early, which is how a `return` is written."""

    body: list[Statement] = field(default_factory=list)


@dataclass(eq=False)
class Break:
    target: Loop | Scope


@dataclass(eq=False)
class Continue:
    target: Loop


@dataclass(eq=False)
class Inline:
    """Code emitted in place: `body(emitter, *operands, **options)` returns the values of `results`."""

    site: int
    body: Callable[..., Any]
    operands: tuple[Any, ...]
    options: dict[str, Any]
    results: tuple[Var, ...] = ()


@dataclass(frozen=True)
class UnitFlags:
    """What an instruction does to the unit flags of `count` runs of L0C bytes."""

    action: UnitFlag
    offset: Expr
    run: Expr
    count: Expr
    stride: Expr


@dataclass(eq=False)
class Issue:
    """Hands one instruction record to a pipe. A data instruction runs `work` when its turn comes."""

    site: int
    opcode: Opcode
    pipe: PipeType
    id: Expr
    peer: int
    locks: Expr
    work: Inline | None = None
    unit_flags: UnitFlags | None = None
    words: tuple[Expr, ...] = ()  # the operands of an instruction without work


@dataclass(eq=False)
class Aside:
    """A probe's statements, which assign nothing. `walk` passes over them, so no estimate counts them."""

    statements: list[Statement] = field(default_factory=list)


Statement = Assign | If | Loop | Scope | Break | Continue | Inline | Issue | Meet | Aside


@dataclass(eq=False)
class Subprogram:
    """Statements that run inside one instruction: a vector function.

    As an operand of `issue` it carries the values that its statements read from outside, and reaches the
    body as a `jumar.emit.operands.SubprogramRef`. Every so many passes of its loops it runs `on_poll`, and
    looks whether the launch is being ended.
    """

    body: list[Statement] = field(default_factory=list)
    passes_between_polls: int = 1 << 16
    on_poll: list[Statement] = field(default_factory=list)
    is_threaded: bool = False  # a SIMT function: each thread of a block runs it


@dataclass(eq=False)
class CoreProgram:
    """The scalar program of one kind of core."""

    body: list[Statement]
    modes: dict[Mode, Element]  # those that it uses itself; the others keep their initial values


@dataclass(eq=False)
class KernelProgram:
    name: str
    cores: dict[CoreKind, CoreProgram]
    tables: Tables
    argument_words: int
    rewrite: Callable[[dict[str, str]], None] | None = None  # a probe's, of each module's LLVM definitions


def walk(statements: list[Statement]) -> Iterator[Statement]:
    """Every statement, nested ones too, in the order of the text."""
    for statement in statements:
        yield statement
        for part in ("then", "otherwise", "body", "step"):
            nested = getattr(statement, part, None)
            if isinstance(nested, list):
                yield from walk(nested)
