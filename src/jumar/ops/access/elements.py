"""Single elements of tiles and tensors, read and written by the scalar unit."""

from __future__ import annotations

from collections.abc import Sequence

from jumar.base import dtypes
from jumar.base.dtypes import INT64, UINT64, DataType
from jumar.base.enums import CoreKind, MemorySpace, PipeType
from jumar.base.errors import InvalidShape, InvalidType, InvalidVal, OutOfRange
from jumar.emit import Emitter, Pointer, PtrRef, Region, TileRef, Value
from jumar.ir.builder import current
from jumar.ir.expr import Expr, Index, as_index, constant_of
from jumar.ir.records import Access, RegionFlag
from jumar.ir.sites import Diagnostic
from jumar.ir.values import Tensor, Tile
from jumar.ops import checks
from jumar.ops.access.extent import check_offset, is_outside, strided_offset
from jumar.ops.registry import op
from jumar.ops.scalar import to_dtype

INTEGER_TYPES = frozenset(dtype for dtype in DataType if dtype.integer and dtype.bits >= 8)
NUMBER_TYPES = INTEGER_TYPES | {dtypes.FP16, dtypes.BF16, dtypes.FP32}
# Offsets are clamped to this before they are scaled, so that a huge one cannot wrap back into range.
FAR = 1 << 56

_STRIDES_IGNORED = Diagnostic(
    "misuse",
    "error",
    "A subscript ignores the strides of `{names[0]}`, so this one means element {0}, and not element {1}.",
    "Work out the offset from the strides, and pass it to pl.getval or pl.setval.",
    is_check=True,
)


@op("Elements", in_threads="use a subscript")
def getval(container: Tile | Tensor, offset: Index) -> Expr:
    """The element at a linear `offset` of a tensor or a Vec tile. Integers other than UINT64 become INT64.

    It runs on S, at once: a tile that another pipe writes needs a mutex or a flag from that pipe to S.
    """
    return _read(container, _checked_offset(container, offset))


@op("Elements", in_threads="use a subscript")
def setval(container: Tile | Tensor, offset: Index, value: object) -> None:
    """Writes `value`, converted to the element type, at a linear `offset` of a tensor or a Vec tile.

    A write to a tensor goes through this core's cache, whose 64-byte lines no other core may write.
    """
    _write(container, _checked_offset(container, offset), value)


def read_element(container: Tile | Tensor, indices: Sequence[Index]) -> Expr:
    """`container[i, j]`."""
    return _read(container, offset_of(container, indices))


def write_element(container: Tile | Tensor, indices: Sequence[Index], value: object) -> None:
    """`container[i, j] = value`."""
    _write(container, offset_of(container, indices), value)


def element(
    e: Emitter, memory: TileRef | PtrRef, offset: Value, access: Access, flags: RegionFlag
) -> Pointer:
    size = memory.dtype.size
    return e.access(memory, access, Region(offset.clamp(-FAR, FAR) * size, size), flags=flags).pointer


def _check_container(container: object) -> None:
    if isinstance(container, Tile):
        checks.tile(container, "container", MemorySpace.Vec)
        current().require_core(CoreKind.VECTOR)
    elif not isinstance(container, Tensor):
        raise InvalidType(
            f"{checks.subject('container', container)} must be a Tile or Tensor, got "
            f"{checks.describe(container)}",
            hint="use an attribute for a field of a struct, and pl.make_tensor to index through a pointer",
        )
    if container.dtype not in NUMBER_TYPES | {dtypes.BOOL}:
        raise InvalidType(
            f"{current().call.op} does not support container dtype {container.dtype}, which is storage-only",
            hint="view the bytes as DT_UINT8, or cast the tile to a wider type first",
        )


def _checked_offset(container: Tile | Tensor, offset: Index) -> Expr:
    _check_container(container)
    position = checks.integer(offset, "offset")
    check_offset(container, position)
    return position


def offset_of(container: Tile | Tensor, indices: Sequence[Index]) -> Expr:
    """Row-major over the shape, as the language defines it, whatever the strides or layout."""
    _check_container(container)
    shape: Sequence[Index] = container.shape
    builder, rank = current(), len(shape)
    if len(indices) != rank:
        raise InvalidShape(
            f"`{builder.name_of(container)}` has rank {rank}, and the subscript has {len(indices)} indices",
            hint="give one index per dimension, or a linear offset to pl.getval or pl.setval",
        )
    positions = [builder.let(index) for index in checks.integers(indices, "index")]
    offset = as_index(0)
    for axis, (index, size) in enumerate(zip(positions, map(as_index, shape), strict=True)):
        _check_index(container, axis, index, size)
        offset = offset * size + index
    offset = builder.let(offset)
    if isinstance(container, Tensor) and builder.settings.checks:
        strided = strided_offset(container, positions)
        builder.report_if(offset.ne(strided), _STRIDES_IGNORED, offset, strided, about=[container])
    return offset


def _check_index(container: Tile | Tensor, axis: int, index: Expr, size: Expr) -> None:
    known, limit = constant_of(index), constant_of(size)
    if known is not None and known < 0:
        raise InvalidVal(
            f"the index for axis {axis} must be non-negative, got {known}", hint="count from the start"
        )
    if known is not None and limit is not None and known >= limit:
        raise OutOfRange(f"the index {known} for axis {axis} is out of range for its size {limit}")
    builder, bound = current(), "size {1}"
    if builder.settings.sanitizer and isinstance(container, Tile):
        size, bound = container.valid_shape[axis], "size {1} in its runtime valid_shape"
    outside = Diagnostic(
        "out-of-bounds",
        "error",
        f"The index {{0}} is outside dimension {axis} of `{{names[0]}}`, which has {bound}.",
        f"Keep the index for dim{axis} from 0 to one less than that size.",
        axis=axis,
    )
    builder.report_if(is_outside(index, size), outside, index, size, about=[container])


def _read(container: Tile | Tensor, offset: Expr) -> Expr:
    if threads := current().threads:
        return threads.read(container, offset)
    dtype = container.dtype
    result = INT64 if dtype.integer and dtype is not UINT64 else dtype
    return current().issue(PipeType.S, _load, container, offset, returns=[result], dtype=result)[0]


def _write(container: Tile | Tensor, offset: Expr, value: object) -> None:
    if threads := current().threads:
        threads.write(container, offset, value)
    else:
        checks.float_range(value, container.dtype)
        current().issue(PipeType.S, _store, container, offset, to_dtype(value, container.dtype))


def _load(e: Emitter, memory: TileRef | PtrRef, offset: Value, *, dtype: DataType) -> Value:
    return element(e, memory, offset, Access.READ, RegionFlag.SCALAR).load(memory.dtype).cast(dtype)


def _store(e: Emitter, memory: TileRef | PtrRef, offset: Value, value: Value) -> None:
    element(e, memory, offset, Access.WRITE, RegionFlag.SCALAR).store(value)
