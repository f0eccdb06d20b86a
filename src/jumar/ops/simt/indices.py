"""Which thread is running."""

from __future__ import annotations

from collections.abc import Sequence

from jumar.base.dtypes import INT32, UINT32, DataType
from jumar.ir.builder import current
from jumar.ir.expr import Apply, Const, Expr
from jumar.ir.threads import WARP, ThreadNumber
from jumar.ops.resources.structs import NamedTuple
from jumar.ops.scalar import to_dtype
from jumar.ops.simt.state import Dimensions, function, simt_op

_index = simt_op("SIMT")


@_index
def thread_idx() -> NamedTuple:
    """The thread's `x`, `y` and `z` within its block, as UINT32."""
    return _coordinates(thread_number(), function().block)


@_index
def block_dim() -> NamedTuple:
    """The block's threads along `x`, `y` and `z`, as UINT32."""
    return _named(function().block)


@_index
def block_idx() -> NamedTuple:
    """The block's `x`, `y` and `z` within the grid. In a SIMT function, `x` is `pl.get_block_idx()`."""
    return _coordinates(function().block_number, function().grid)


@_index
def grid_dim() -> NamedTuple:
    """The grid's blocks along `x`, `y` and `z`. In a SIMT function, `x` counts the vector cores."""
    return _named(function().grid)


@_index
def linear_thread_idx() -> Expr:
    """The thread's number within its block, with `x` counting fastest, as UINT32."""
    return to_dtype(thread_number(), UINT32)


@_index
def warp_size() -> Expr:
    """32, as INT32."""
    function()
    return Const(INT32, WARP)


@_index
def lane_id() -> Expr:
    """The thread's place in its warp, from 0 to 31, as INT32."""
    return to_dtype(lane(), INT32)


@_index
def lanemask_eq() -> Expr:
    """The bit of the thread's own lane, as INT32."""
    return lanes_between(lane(), lane() + 1, INT32)


@_index
def lanemask_le() -> Expr:
    """The bits of its own lane and those below, as INT32."""
    return lanes_between(0, lane() + 1, INT32)


@_index
def lanemask_lt() -> Expr:
    """The bits of the lanes below its own, as INT32."""
    return lanes_between(0, lane(), INT32)


@_index
def lanemask_ge() -> Expr:
    """The bits of its own lane and those above, as INT32."""
    return lanes_between(lane(), WARP, INT32)


@_index
def lanemask_gt() -> Expr:
    """The bits of the lanes above its own, as INT32."""
    return lanes_between(lane() + 1, WARP, INT32)


def thread_number() -> Expr:
    function()
    return ThreadNumber()


def lane() -> Expr:
    return thread_number() % WARP


def lanes_between(start: Expr | int, stop: Expr | int, dtype: DataType = UINT32) -> Expr:
    bounds = to_dtype(start, DataType.INT64), to_dtype(stop, DataType.INT64)
    return Apply(dtype, lambda low, high: ((low.of(1) << high) - (low.of(1) << low)).cast(dtype), bounds)


def _coordinates(number: Expr, sizes: Dimensions) -> NamedTuple:
    x, y, z = sizes
    if isinstance(y, Const) and isinstance(z, Const) and y.value == z.value == 1:
        return _named((number, y - 1, z - 1))
    row = current().let(number // x)
    return _named((number - row * x, row % y, row // y))


def _named(values: Sequence[Expr]) -> NamedTuple:
    return NamedTuple({axis: to_dtype(value, UINT32) for axis, value in zip("xyz", values, strict=True)})
