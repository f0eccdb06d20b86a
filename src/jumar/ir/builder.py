"""Collects one core's statements while the frontend walks a kernel and calls its ops."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, Protocol, TypeVar, cast

from jumar.base.chip import PIPES
from jumar.base.dtypes import INT64, DataType
from jumar.base.enums import CoreKind, PipeType
from jumar.base.errors import InvalidOperation, NotSupported
from jumar.base.locations import Location
from jumar.ir.expr import Array, Const, Element, Expr, Index, Mode, Var, as_index
from jumar.ir.program import Aside, Assign, Break, If, Inline, Issue, Loop, Statement, Subprogram, UnitFlags
from jumar.ir.records import Opcode
from jumar.ir.sites import Diagnostic, Operand, Site, Tables
from jumar.ir.traits import Trait
from jumar.ir.values import Descriptors, Extent, Ptr, Tensor, Tile, TileField, TileType, family_of

MAX_STATEMENTS = 200_000  # of one core's program: some ops add thousands

State = TypeVar("State")


@dataclass
class Call:
    """The call in the user's text that is being compiled."""

    op: str
    location: Location
    names: dict[int, str] = field(default_factory=dict)  # id() of an argument: its source text
    targets: tuple[str, ...] = ()  # the names that the result is assigned to...
    previous: tuple[Any, ...] = ()  # ...and what each holds now, or None
    by_keyword: frozenset[int] = frozenset()  # id() of each argument that auto_mutex passes over for that
    traits: Trait = Trait.NONE


@dataclass(frozen=True)
class Turn:
    """One pass of a `for` loop of the user's."""

    counter: Expr
    number: Expr  # how many passes came before it


class ThreadMemory(Protocol):
    """How the threads of a SIMT function reach elements."""

    def read(self, container: Tile | Tensor, offset: Expr) -> Expr: ...

    def write(self, container: Tile | Tensor, offset: Expr, value: object) -> None: ...


@dataclass(frozen=True)
class Probes:
    """What the debugger is asked to add to a kernel."""

    breakpoints: tuple[str, ...] = ()  # as `--break` takes them
    watches: frozenset[str] = frozenset()  # names
    questions: frozenset[str] = frozenset()  # the names that `--why` asks about
    first_nan: bool = False
    coverage: bool = False
    points: bool = False  # where `jumar fix` may put a sync
    steps: bool = False  # once the kernel is known to have a breakpoint
    first_word: int = 0  # of the argument words that the debugger adds
    unshown: frozenset[str] = frozenset()  # names that have no single type where paths meet


@dataclass(frozen=True)
class Settings:
    """What, beside the source, decides the code of a kernel."""

    auto_mutex: bool = True
    strict: bool = False
    checks: bool = True
    mode: str = "simd"  # that of `pl.jit`
    sanitizer: bool = False
    probes: Probes = Probes()


_active: ContextVar[Builder | None] = ContextVar("builder", default=None)


def active() -> Builder | None:
    return _active.get()


def current() -> Builder:
    """The builder of the kernel that is being compiled."""
    builder = _active.get()
    if builder is None:
        raise InvalidOperation(
            "this function belongs to the kernel language, and works only inside a kernel",
            hint="call it from a function decorated with @pl.jit, or from a helper that the kernel calls",
        )
    return builder


class Builder:
    def __init__(self, core: CoreKind, mixed: bool, tables: Tables, settings: Settings, call: Call) -> None:
        self.core = core
        self.mixed = mixed  # whether the kernel has both kinds of core
        self.tables = tables
        self.settings = settings
        self.call = call
        self.section: CoreKind | None = None
        self.function_mode: str | None = None  # "simd" or "simt" inside a vector function
        self.size = 0
        self.loop_depth = 0  # how many of the user's loops stand around the call
        self.statements: list[Statement] = []
        self.descriptors = Descriptors()
        self.modes: dict[Mode, Element] = {}
        self.restrided: set[Tensor] = set()  # the tensors whose transfers have been given other strides
        self.turns: list[Turn] = []  # of the `for` loops around the call, outermost first
        self.threads: ThreadMemory | None = None  # inside a SIMT function
        self.assigned_names: dict[tuple[str, int, int], str] = {}  # of calls, by their file, line and column
        self._states: dict[type, object] = {}

    def state(self, kind: type[State]) -> State:
        """What an op family remembers from call to call: this builder's one instance of its class."""
        if kind not in self._states:
            self._states[kind] = kind()
        return cast(State, self._states[kind])

    @contextmanager
    def activated(self) -> Iterator[Builder]:
        token = _active.set(self)
        try:
            yield self
        finally:
            _active.reset(token)

    @contextmanager
    def inside(self, statements: list[Statement]) -> Iterator[None]:
        """Sends new statements to `statements`."""
        outer, self.statements = self.statements, statements
        try:
            yield
        finally:
            self.statements = outer

    def add(self, statement: Statement) -> None:
        self.size += 1
        if self.size > MAX_STATEMENTS:
            raise NotSupported(
                f"the kernel's ops expand to more than {MAX_STATEMENTS:,} steps",
                hint="use smaller tile groups and structs, or call repeated ops from a pl.range loop",
            )
        self.statements.append(statement)

    def let(self, value: Expr, name: str = "") -> Expr:
        """The value as it is now, whatever is assigned later."""
        if isinstance(value, Const) or (isinstance(value, Var) and not value.mutable):
            return value
        variable = Var(value.dtype, value.lanes, name=name)
        self.add(Assign(variable, value))
        return variable

    def variable(self, initial: Expr, name: str = "") -> Var:
        variable = Var(initial.dtype, initial.lanes, mutable=True, name=name)
        self.add(Assign(variable, initial))
        return variable

    def assign(self, target: Var | Element, value: Expr) -> None:
        if isinstance(target, Extent):
            target.array.reshapings.append((target, value))
        self.add(Assign(target, value))

    def mode(self, mode: Mode) -> Element:
        """The register, to read or assign. Instruction bodies see it through `Emitter.mode`."""
        if mode not in self.modes:
            self.modes[mode] = Element(INT64, Array([mode.initial]), as_index(0))
        return self.modes[mode]

    @contextmanager
    def when(self, condition: Expr) -> Iterator[If]:
        """For an else branch, go on with `inside(statement.otherwise)`."""
        statement = If(condition)
        self.add(statement)
        with self.inside(statement.then):
            yield statement

    @contextmanager
    def aside(self) -> Iterator[None]:
        """For a probe's statements. They count against no limit, and leave the current call as it is."""
        aside, size, call = Aside(), self.size, self.call
        self.statements.append(aside)
        with self.inside(aside.statements):
            yield
        self.size, self.call = size, call

    @contextmanager
    def loop(self, start: Index, stop: Index, step: Index = 1) -> Iterator[Expr]:
        counter, end = self.variable(as_index(start)), self.let(as_index(stop))
        statement = Loop(step=[Assign(counter, counter + self.let(as_index(step)))])
        statement.body.append(If(counter >= end, [Break(statement)]))
        self.add(statement)
        with self.inside(statement.body):
            yield self.let(counter)

    def new_tile(self, tile_type: TileType, address: int, mutex_ids: Iterable[int] = ()) -> Tile:
        """A tile with a descriptor of its own, which follows the previous one. It checks nothing."""
        ids = frozenset(mutex_ids)
        declared = tile_type.valid_shape or tile_type.shape
        valid = [full if size < 0 else size for size, full in zip(declared, tile_type.shape, strict=True)]
        handle = self.descriptors.extend([address, *valid, sum(1 << id for id in ids), 0])
        self.descriptors.handles.setdefault(family_of(tile_type), []).append(handle)
        return Tile(tile_type, self.descriptors, as_index(handle), family_of(tile_type), ids)

    def issue(
        self,
        pipe: PipeType,
        body: Callable[..., Any],
        *operands: Any,
        lock: Sequence[Tile] | None = None,
        mutex_mask: int = 0,
        unit_flags: UnitFlags | None = None,
        returns: Sequence[DataType] = (),
        **options: Any,
    ) -> tuple[Var, ...]:
        """Adds a data instruction, which runs `body(emitter, *operands, **options)` on `pipe`.

        Tiles, tensors, pointers, expressions and subprograms among the operands, or in lists among them,
        are copied at issue and reach the body as `jumar.emit` values. Other operands and the options reach
        it as they are, and sites that agree on all of those share one function.

        Under auto_mutex it locks the tiles of `lock`, by default all tile operands. It always locks
        `mutex_mask`. An instruction on S may return scalars, of the types in `returns`.
        """
        self.require_pipe(pipe)
        if lock is None:
            lock = [value for value in memory_operands(operands) if isinstance(value, Tile)]
        lock = [tile for tile in lock if id(tile) not in self.call.by_keyword]
        locked = [tile for tile in lock if tile.mutex_ids and self.settings.auto_mutex]
        locks = as_index(mutex_mask)
        for tile in locked:
            locks = locks | tile.field(TileField.LOCKS)
        site = self.site(pipe, Opcode.DATA, operands, locked)
        for value in memory_operands(operands):
            if isinstance(value, Tensor) and value not in self.restrided:
                self.tables.dense_uses |= value.arguments
        work = Inline(site, body, operands, options, tuple(Var(dtype) for dtype in returns))
        self.add(Issue(site, Opcode.DATA, pipe, as_index(0), 0, locks, work, unit_flags))
        return work.results

    def synchronise(
        self, opcode: Opcode, pipe: PipeType, id: Index = 0, peer: int = 0, words: Sequence[Index] = ()
    ) -> None:
        """Adds an instruction that the machine carries out itself."""
        self.require_pipe(pipe)
        operands = tuple(as_index(word) for word in words)
        self.add(
            Issue(self.site(pipe, opcode), opcode, pipe, as_index(id), peer, as_index(0), words=operands)
        )

    def inline(
        self, body: Callable[..., Any], *operands: Any, results: Sequence[Var] = (), **options: Any
    ) -> tuple[Var, ...]:
        """Like `issue`, but the code stands right here, in the scalar program or the vector function."""
        pipe = PipeType.V if self.function_mode else PipeType.S
        self.add(Inline(self.site(pipe, Opcode.DATA, operands), body, operands, options, tuple(results)))
        return tuple(results)

    def report(self, diagnostic: Diagnostic, *values: Index, about: Any = ()) -> None:
        """Reports a finding at run time. `about` lists the operands that the message names."""
        self.inline(_report, list(about), [as_index(v) for v in values], diagnostic=diagnostic)

    def report_if(self, condition: Expr, diagnostic: Diagnostic, *values: Index, about: Any = ()) -> None:
        if not isinstance(condition, Const) or condition.value:
            with self.when(condition):
                self.report(diagnostic, *values, about=about)

    @contextmanager
    def subprogram(self, mode: str) -> Iterator[Subprogram]:
        subprogram, outer = Subprogram(), self.function_mode
        self.function_mode = mode
        try:
            with self.inside(subprogram.body):
                yield subprogram
        finally:
            self.function_mode = outer

    def site(
        self, pipe: PipeType, opcode: Opcode, operands: Sequence[Any] = (), locked: Sequence[Tile] = ()
    ) -> int:
        described = tuple(
            Operand(
                self.name_of(value),
                value.dtype,
                value.type if isinstance(value, Tile) else None,
                any(value is tile for tile in locked),
                value.declared_at if isinstance(value, Tile) else None,
            )
            for value in memory_operands(operands)
        )
        return self.tables.sites.number(
            Site(self.call.op, self.call.location, pipe, opcode, described, self.call.traits)
        )

    def name_of(self, value: Any) -> str:
        """The argument as the user wrote it."""
        return self.call.names.get(id(value), f"the {type(value).__name__.lower()} of {self.call.op}")

    def require_core(self, core: CoreKind) -> None:
        if self.core is not core:
            raise InvalidOperation(
                f"{self.call.op} runs on a {core.value} core, and this line is compiled for the "
                f"{self.core.value} core",
                hint=f"put it inside `with pl.section_{core.value}():`",
            )

    def require_pipe(self, pipe: PipeType) -> None:
        if self.function_mode:
            raise InvalidOperation(
                f"{self.call.op} cannot be used inside a vector function",
                hint="move it to the kernel, before or after the call of this function",
            )
        if pipe is not PipeType.ALL and pipe not in PIPES[self.core]:
            self.require_core(CoreKind.CUBE if self.core is CoreKind.VECTOR else CoreKind.VECTOR)


def memory_operands(operands: Iterable[Any]) -> Iterator[Tile | Tensor | Ptr]:
    """The tiles, tensors and pointers, in the order that numbers them in sites and regions."""
    for value in operands:
        if isinstance(value, Tile | Tensor | Ptr):
            yield value
        elif isinstance(value, list | tuple):
            yield from memory_operands(value)


def _report(emitter: Any, _about: Any, values: Any, *, diagnostic: Diagnostic) -> None:
    emitter.report(diagnostic, *values)
