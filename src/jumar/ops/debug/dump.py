"""`dump_data`. It reads memory in Python and declares no region, so a dump is never a finding itself."""

from __future__ import annotations

from collections.abc import Sequence

from jumar.base.chip import CAPACITY
from jumar.base.enums import CoreKind, MemorySpace, PipeType, Space
from jumar.base.errors import InvalidArgument, InvalidShape, InvalidType, NotSupported, OutOfRange
from jumar.emit import Emitter, TensorRef, TileRef, Value
from jumar.ir.builder import current
from jumar.ir.expr import Expr, Index, as_index, constant_of
from jumar.ir.records import Opcode
from jumar.ir.values import Tensor, Tile
from jumar.ops import checks
from jumar.ops.debug.printing import heading
from jumar.ops.registry import op
from jumar.ops.transfer import pitch
from jumar.ops.versions import older_only

_MEMORIES = {
    CoreKind.VECTOR: (MemorySpace.Vec,),
    CoreKind.CUBE: (MemorySpace.Mat, MemorySpace.Acc, MemorySpace.Bias, MemorySpace.Scaling),
}


@op("Debugging")
def dump_data(
    data: Tensor | Tile,
    offsets: Sequence[Index] | None = None,
    shapes: Sequence[Index] | None = None,
    *,
    workspace: Tensor | None = None,
    loc: bool = False,
    flag: str | None = None,
    logical_order: bool = False,
) -> None:
    """Prints a tensor, a Vec, Mat, Acc, Bias or Scaling tile, or its window of `shapes` at `offsets`.

    It first waits for all of the core's pipes, as on the chip, which can hide a race. Rows are in logical
    order whatever `logical_order`. An Acc tile may have a `workspace`, which Jumar leaves as it is.
    """
    builder = current()
    _check_data(data, workspace)
    if not isinstance(flag, str | None) or not isinstance(logical_order, bool):
        raise InvalidType("dump_data: flag must be a compile-time str, and logical_order a bool")
    title = (f"=== [flag] {flag} ===\n" if flag else "") + heading(loc)
    window = _window(data, offsets, shapes)
    builder.synchronise(Opcode.BARRIER, PipeType.ALL)
    if isinstance(data, Tile):
        builder.inline(_dump_tile, data, [pitch.as_written(data), *window], title=title)
    else:
        builder.inline(_dump_tensor, data, window, title=title)


def _check_data(data: object, workspace: object) -> None:
    if not isinstance(data, Tensor | Tile):
        raise InvalidType(f"dump_data requires a Tensor or Tile, got {checks.describe(data)}")
    if isinstance(data, Tile):
        checks.tile(data, "data", *_MEMORIES[current().core])
    elif data.dtype.floating and data.dtype.bits == 4:
        older_only(
            NotSupported, f"dump_data of a {data.dtype} tensor", "view it as DT_UINT8 with pl.make_tensor"
        )
    if workspace is not None:
        if not isinstance(data, Tile) or data.space is not Space.L0C:
            raise InvalidArgument("dump_data takes a workspace only for an Acc tile", hint="leave it out")
        checks.same_dtype(data=data, workspace=checks.tensor(workspace, "workspace"))


def _window(data: Tensor | Tile, offsets: object, shapes: object) -> list[Expr]:
    """The offsets, then the sizes."""
    if (offsets is None) != (shapes is None):
        raise InvalidArgument("dump_data: offsets and shapes must be provided together")
    rank = len(data.shape)
    if offsets is None:
        return [*[as_index(0)] * rank, *(data.valid_shape if isinstance(data, Tile) else data.shape)]
    if isinstance(data, Tensor) and rank and constant_of(data.strides[-1]) != 1:
        raise InvalidShape("dump_data: a window needs a constant 1 as the tensor's last stride")
    sizes = checks.integers(shapes, "shapes", rank)
    if any(constant_of(size) is not None and constant_of(size) <= 0 for size in sizes):
        raise InvalidShape("dump_data: each of shapes must be positive")
    starts = checks.integers(offsets, "offsets", rank)
    for axis, extents in enumerate(zip(starts, sizes, data.shape, strict=True)):
        start, size, limit = map(constant_of, extents)
        if start is not None and (start < 0 or (limit is not None and start + (size or 1) > limit)):
            older_only(OutOfRange, f"a window that leaves axis {axis} of the data", "keep it inside")
    return [*starts, *sizes]


def _dump_tile(e: Emitter, tile: TileRef, words: list[Value], *, title: str) -> None:
    from jumar.ops.debug.dump_text import TileDump

    memory = e.memory(tile.space).address
    bounds = memory + tile.address, memory, memory + CAPACITY[tile.space]
    e.hook(TileDump(title, tile.type), *bounds, tile.rows, tile.columns, *words)


def _dump_tensor(e: Emitter, tensor: TensorRef, window: list[Value], *, title: str) -> None:
    from jumar.ops.debug.dump_text import TensorDump

    bounds = tensor.address, *e.buffer_bounds(tensor)
    e.hook(TensorDump(title, tensor.dtype, tensor.layout), *bounds, *tensor.shape, *tensor.strides, *window)
