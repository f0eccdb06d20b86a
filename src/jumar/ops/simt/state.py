"""The SIMT function that is being compiled, and its accesses to memory."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from jumar.base.dtypes import INT64, DataType
from jumar.base.enums import PipeType, Space
from jumar.base.errors import InvalidOperation, NotSupported
from jumar.emit import Emitter, PtrRef, Region, TileRef, Value, Window
from jumar.ir.builder import current
from jumar.ir.expr import Expr, Var, constant_of
from jumar.ir.marks import Use
from jumar.ir.program import Inline, Statement
from jumar.ir.records import Access, Opcode
from jumar.ir.threads import Kind, Meet, Stop
from jumar.ir.traits import Trait
from jumar.ir.values import Tensor, Tile
from jumar.ops.access.elements import FAR
from jumar.ops.registry import op
from jumar.ops.scalar import to_dtype

MAX_POINTS = 1 << 16

simt_op = partial(op, namespace="simt", shared=Trait.IN_THREADS)

Dimensions = tuple[Expr, Expr, Expr]  # INT64


@dataclass(eq=False)
class Point:
    """One access in the function's text."""

    kind: Kind
    space: Space
    dtype: DataType
    buffer: int | None  # of a tensor, if it is known
    statement: Inline
    needs_old: bool  # an atomic whose result is worthless if nothing has written the element


@dataclass(eq=False)
class ThreadFunction:
    block: Dimensions
    grid: Dimensions
    block_number: Expr
    is_kernel: bool
    body: list[Statement] = field(default_factory=list)
    siblings: list[ThreadFunction] = field(default_factory=list)  # all of its kernel's, itself too
    points: list[Point] = field(default_factory=list)
    device_fences: list[Inline] = field(default_factory=list)

    def read(self, container: Tile | Tensor, offset: Expr) -> Expr:
        return self.access(Kind.READ, container, offset)

    def write(self, container: Tile | Tensor, offset: Expr, value: Any) -> None:
        self.access(Kind.WRITE, container, offset, [to_dtype(value, container.dtype)])

    def access(
        self,
        kind: Kind,
        container: Tile | Tensor,
        offset: Expr,
        operands: Sequence[Expr] = (),
        formula: Callable[..., Value] | None = None,
        *,
        needs_old: bool = False,
    ) -> Var:
        """Gives the element as it was, unless it only writes. An atomic stores `formula(old, *operands)`."""
        builder, old = current(), Var(container.dtype)
        if len(self.points) == MAX_POINTS:
            raise NotSupported(f"a SIMT function has at most {MAX_POINTS} accesses after inlining")
        results = [] if kind is Kind.WRITE else [old]
        options = {"point": len(self.points), "kind": kind, "formula": formula}
        builder.inline(_access, container, offset, list(operands), results=results, **options)
        space, buffer = Space.UB, None
        if isinstance(container, Tensor):
            space, buffer = Space.GM, constant_of(container.buffer)
        self.points.append(Point(kind, space, container.dtype, buffer, latest_inline(), needs_old))
        return old


def function() -> ThreadFunction:
    builder = current()
    if not isinstance(builder.threads, ThreadFunction):
        raise InvalidOperation(
            f"{builder.call.op} can be used only inside a SIMT function",
            hint='move it into a function with @pl.vector_function(mode="simt", max_threads=...), or a '
            'kernel with @pl.jit(mode="simt", max_threads=...)',
        )
    return builder.threads


def latest_inline() -> Inline:
    return next(each for each in reversed(current().statements) if isinstance(each, Inline))


def meet(scope: Stop, offer: Expr | None = None) -> None:
    function()
    builder = current()
    builder.add(Meet(builder.site(PipeType.V, Opcode.DATA), scope, offer))


def _access(
    e: Emitter,
    memory: TileRef | PtrRef,
    offset: Value,
    operands: list[Value],
    *,
    point: int,
    kind: Kind,
    formula: Callable[..., Value] | None,
) -> Value | None:
    owner = e.index(-1)
    if isinstance(memory, PtrRef):
        owner = memory.buffer
        if kind is not Kind.READ:
            memory.mark_written()
    e.use(offset, Use.INDEX)
    stored = operands[0].to_word() if kind is Kind.WRITE else e.constant(INT64, 0)
    where = e.index(point), owner, memory.address, offset.clamp(-FAR, FAR)
    place = e.pointer(e.call_text("jumar_thread_access", "ptr", e.core, *where, stored))
    if e.checks and kind is not Kind.WRITE:
        with e.when(place.address.eq(0), rarely=True):
            e.leave()
    for observer in e.observers:
        region = Region(where[-1] * memory.dtype.size, memory.dtype.size)
        observer(memory, Access[kind.name], region, Window(place, ()))
    if kind is Kind.WRITE:
        place.store(operands[0])
        return None
    old = place.load(memory.dtype)
    if formula:
        place.store(formula(old, *operands))
    return old
