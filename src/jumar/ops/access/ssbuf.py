"""Structs passed between the cores of a block through SSBUF, laid out as in C."""

from __future__ import annotations

from collections.abc import Sequence

from jumar.base.chip import CAPACITY
from jumar.base.dtypes import UINT8, DataType
from jumar.base.enums import PipeType, Space
from jumar.base.errors import InvalidType
from jumar.emit import Emitter, Pointer, Region, TileRef, Value
from jumar.emit.tiles import aligned
from jumar.ir.builder import current
from jumar.ir.expr import Element, Expr, Index, constant_of
from jumar.ir.records import Access, RegionFlag
from jumar.ir.values import TileType
from jumar.ops import checks
from jumar.ops.registry import op
from jumar.ops.resources.structs import Stored


class _Ssbuf(TileRef):
    """No tile type can name this memory."""

    space = Space.SSBUF


@op("Data movement")
def ssbuf_store(struct_var: object, offset: Index, /) -> None:
    """Copies a struct to byte `offset` of the block's SSBUF. Signal the reader with an event set on S."""
    fields, position = _checked(struct_var, offset)
    current().issue(PipeType.S, _store, position, fields)


@op("Data movement")
def ssbuf_load(struct_var: object, offset: Index, /) -> None:
    """Fills a struct from byte `offset` of the block's SSBUF. Wait on S for the writer's event first."""
    builder = current()
    fields, position = _checked(struct_var, offset)
    dtypes = tuple(field.dtype for field in fields)
    values = builder.issue(PipeType.S, _load, position, returns=dtypes, dtypes=dtypes)
    for field, value in zip(fields, values, strict=True):
        builder.assign(field, value)


def _checked(struct_var: object, offset: Index) -> tuple[list[Element], Expr]:
    if not isinstance(struct_var, Stored) or struct_var.written:
        raise InvalidType(
            f"{checks.subject('struct_var')} must be a struct, got {checks.describe(struct_var)}",
            hint='make one with pl.struct("Name", field=0)',
        )
    fields, position = struct_var.elements(), checks.integer(offset, "offset")
    if constant_of(position) is not None:
        size = _layout([field.dtype for field in fields])[-1]
        checks.constant_integer(position, "offset", 0, CAPACITY[Space.SSBUF] - size)
    return fields, position


def _layout(dtypes: Sequence[DataType]) -> list[int]:
    """Each field's offset, then the size."""
    offsets, end = [], 0
    for dtype in dtypes:
        offsets.append(aligned(end, dtype.size))
        end = offsets[-1] + dtype.size
    return [*offsets, aligned(end, max((dtype.size for dtype in dtypes), default=1))]


def _open(e: Emitter, access: Access, offset: Value, size: int) -> Pointer:
    memory = _Ssbuf(TileType((1, size), UINT8), offset, e.index(1), e.index(size), operand=-1)
    return e.access(memory, access, Region(0, size), flags=RegionFlag.SCALAR).pointer


def _store(e: Emitter, offset: Value, fields: list[Value]) -> int:
    *offsets, size = _layout([field.dtype for field in fields])
    target = _open(e, Access.WRITE, offset, size)
    target.fill(0, size)
    for position, field in zip(offsets, fields, strict=True):
        (target + position).store(field)
    return len(fields)


def _load(e: Emitter, offset: Value, *, dtypes: Sequence[DataType]) -> list[Value]:
    *offsets, size = _layout(dtypes)
    source = _open(e, Access.READ, offset, size)
    return [(source + position).load(dtype) for position, dtype in zip(offsets, dtypes, strict=True)]
