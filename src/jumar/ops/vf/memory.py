"""What the loads and stores of vector functions share: addresses, cursors and barriers."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from jumar.base.dtypes import FP32, DataType
from jumar.base.enums import MemorySpace, PipeType
from jumar.base.errors import InvalidArgument, InvalidOperation
from jumar.emit import Emitter, Value
from jumar.ir.builder import current
from jumar.ir.expr import Expr, Index, Var, as_index, constant_of
from jumar.ir.program import Inline
from jumar.ir.records import Opcode
from jumar.ir.sites import Operand, Site
from jumar.ir.values import Tile
from jumar.ops import checks
from jumar.ops.vf.enums import MemBarMode
from jumar.ops.vf.log import log_of
from jumar.ops.vf.operands import element_type, expression_of, fitted, option, vf_op
from jumar.ops.vf.plan import Kind, Order, Point
from jumar.ops.vf.state import vector_function, zero_on_entry
from jumar.ops.vf.values import AddressRegister, Register, TilePointer

FAMILY = "Vector functions: loads and stores"
_LOOP_AXES = 4
_ORDERS = {
    MemBarMode.VST_VLD: Order.STORE_LOAD,
    MemBarMode.VLD_VST: Order.LOAD_STORE,
    MemBarMode.VST_VST: Order.STORE_STORE,
    MemBarMode.VV_ALL: Order.STORE_LOAD | Order.LOAD_STORE | Order.STORE_STORE,
}


def pointer(value: Any, parameter: str = "tile") -> TilePointer:
    function = vector_function()
    if isinstance(value, Tile):
        value = function.pointer_to(value, current().name_of(value))
    checks.tile(value.argument.tile if isinstance(value, TilePointer) else value, parameter, MemorySpace.Vec)
    return value


def byte_offset(place: TilePointer, offset: object) -> Expr:
    """From elements of the tile, `[row, column]`, or an address register."""
    if isinstance(offset, AddressRegister):
        return offset.offset
    if isinstance(offset, list | tuple):
        row, column = checks.integers(offset, "offset", 2)
        offset = row * place.shape[1] + column
    return checks.integer(0 if offset is None else offset, "offset") * place.dtype.size


def address_of(place: TilePointer, offset: object, post_update: bool) -> Expr:
    """With `post_update`, the offset is how far the cursor moves after the access."""
    distance = byte_offset(place, offset)
    if post_update and not isinstance(offset, AddressRegister):
        return step_cursor(place, distance)
    return place.address + distance


def step_cursor(place: TilePointer, distance: Expr) -> Expr:
    """The address of the cursor, which then moves on. Each way to write the pointer has its own."""
    builder = current()
    text = builder.call.names.get(id(place), "")
    if not text.isidentifier():
        cursor = vector_function().counter((place.argument, text))
    elif text in place.cursors:
        cursor = place.cursors[text]
    else:
        cursor = place.cursors[text] = zero_on_entry(place.home)
    address = builder.let(place.address + cursor)
    builder.assign(cursor, cursor + distance)
    return address


def access(
    kind: Kind,
    place: TilePointer,
    body: Callable[..., Any],
    *operands: object,
    results: Sequence[Expr] = (),
    alignment: int = 1,
    piece: int = 0,
    pieces: int = 1,
) -> None:
    """Adds `body(log, point, *operands)`, which logs one run or else `pieces` of `piece` bytes each."""
    builder, tile = current(), place.argument.tile
    call, locked = builder.call, bool(tile.mutex_ids) and builder.settings.auto_mutex
    name = place.argument.name if place.certain else builder.name_of(place)
    described = Operand(name, tile.dtype, tile.type, locked, tile.declared_at if place.certain else None)
    site = builder.tables.sites.number(
        Site(call.op, call.location, PipeType.V, Opcode.DATA, (described,), traits=call.traits)
    )
    names = call.targets if kind is Kind.LOAD else _stored_names(operands)
    number = place.argument.number if place.certain else -1
    point = Point(site, kind, tile.dtype.size, alignment, number, names, piece, pieces)
    variables = tuple(result for result in results if isinstance(result, Var))

    def emit(e: Emitter, *values: object) -> list[Value]:
        return fitted(body(log_of(e), *values), variables)

    builder.add(Inline(site, emit, (point, *map(expression_of, operands)), {}, variables))


def _stored_names(operands: Sequence[object]) -> tuple[str, ...]:
    names = current().call.names
    return tuple(names[id(each)] for each in operands if isinstance(each, Register) and id(each) in names)


@vf_op(FAMILY)
def mem_bar(*, mode: MemBarMode | None = None) -> None:
    """Makes later accesses of one kind wait for earlier ones of another: by default, loads for stores."""
    vector_function()
    builder, order = current(), _ORDERS.get(option(mode, "mode", MemBarMode.VST_VLD), Order.NONE)
    point = Point(builder.site(PipeType.V, Opcode.DATA), Kind.BARRIER)
    builder.inline(lambda e, *arguments: log_of(e).barrier(*arguments), point, order)


@vf_op(FAMILY)
def create_addr_reg(*strides: Index, dtype: DataType | None = None) -> AddressRegister:
    """An offset that grows by one stride, in elements of `dtype` (FP32), with each pass of a loop.

    It takes one stride for each of the innermost one to four loops, the outermost of those first.
    """
    passes = [turn.number for turn in vector_function().loops]
    return address_register(passes[-len(strides) :], strides, dtype)


def address_register(
    passes: Sequence[Expr], strides: Sequence[Index], dtype: DataType | None
) -> AddressRegister:
    if not 1 <= len(strides) <= _LOOP_AXES:
        raise InvalidArgument(f"vf.create_addr_reg takes 1 to {_LOOP_AXES} strides, got {len(strides)}")
    if any(constant_of(stride) != 0 for stride in strides[: len(strides) - len(passes)]):
        raise InvalidOperation(
            f"vf.create_addr_reg has {len(strides)} strides, but only {len(passes)} loops enclose it",
            hint="give one stride for each enclosing pl.range loop of the vector function",
        )
    terms = (
        count * checks.integer(stride, "stride")
        for count, stride in zip(passes[::-1], strides[::-1], strict=False)
    )
    return AddressRegister(current().let(sum(terms, as_index(0)) * element_type(dtype, FP32).size))
