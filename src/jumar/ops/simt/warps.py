"""Votes, shuffles and reductions among the lanes of a warp that reach them together."""

from __future__ import annotations

from collections.abc import Callable

from jumar.base.dtypes import BOOL, FP16, FP32, INT32, INT64, UINT32, UINT64, DataType
from jumar.base.errors import InvalidArgument
from jumar.emit import Pointer, Value
from jumar.emit.convert import constant
from jumar.emit.emitter import WORD
from jumar.ir.builder import current
from jumar.ir.expr import Apply, Const, Expr, as_index, choose, constant_of
from jumar.ir.sites import Diagnostic
from jumar.ir.threads import WARP, SharedAddress, SharedSlot, Stop
from jumar.ops import checks, formulas
from jumar.ops.scalar import to_dtype
from jumar.ops.simt.floats import greater, lesser
from jumar.ops.simt.indices import lane, lanes_between
from jumar.ops.simt.operands import FLOATS, alike
from jumar.ops.simt.state import meet, simt_op

SHUFFLED = (INT32, UINT32, INT64, UINT64, *FLOATS)
_REDUCED = (INT32, UINT32, FP16, FP32)
_WIDTHS = (1, 2, 4, 8, 16, 32)
_BAD_WIDTH = Diagnostic(
    "misuse", "error", "The width of this group of lanes is {0}.", "Use 1, 2, 4, 8, 16 or 32."
)
_OUT_OF_RANGE = Diagnostic(
    "misuse",
    "warning",
    "Lane {0} gives {op} the lane, distance or mask {1}, and only 0 to {2} are defined.",
    "Keep it in that range in every lane, also where the result is not used.",
    is_check=True,
)
_IDLE_SOURCE = Diagnostic(
    "misuse",
    "warning",
    "Lane {0} reads the value of lane {1}, which does not reach this shuffle with it. On the chip the result "
    "is undefined, and here it is poison.",
    "Shuffle outside the branch, in a block of whole warps, unless that lane's result is never used.",
    is_check=True,
)
_warp = simt_op("SIMT warps")


@_warp
def warp_active_mask() -> Expr:
    """The lanes that reach this call together, as UINT32 bits."""
    meet(Stop.WARP)
    return active_lanes()


@_warp
def warp_ballot(predicate: object) -> Expr:
    """The active lanes whose `predicate` holds, as UINT32 bits."""
    meet(Stop.WARP, to_dtype(alike((INT32, BOOL), predicate=predicate)[0], BOOL))
    return current().let(Apply(UINT32, _votes, (SharedAddress(),)))


@_warp
def warp_any(predicate: object) -> Expr:
    """INT32 1 if `predicate` holds in any active lane, or else 0."""
    return to_dtype(warp_ballot(predicate).ne(0), INT32)


@_warp
def warp_all(predicate: object) -> Expr:
    """INT32 1 if `predicate` holds in every active lane, or else 0."""
    return to_dtype(warp_ballot(predicate).eq(active_lanes()), INT32)


@_warp
def warp_shfl(value: object, src_lane: object, width: object = WARP) -> Expr:
    """The `value` of lane `src_lane`, counted within this thread's group of `width` lanes. Both are INT32."""
    size = _width(width)
    return _shuffle(value, _below(WARP, src_lane, "src_lane", INT32) & size - 1, size)


@_warp
def warp_shfl_up(value: object, delta: object, width: object = WARP) -> Expr:
    """The `value` of the lane UINT32 `delta` below, or its own if that is outside its group of `width`."""
    size = _width(width)
    return _shuffle(value, (lane() & size - 1) - _below(WARP, delta, "delta", UINT32), size)


@_warp
def warp_shfl_down(value: object, delta: object, width: object = WARP) -> Expr:
    """The `value` of the lane UINT32 `delta` above, or its own if that is outside its group of `width`."""
    size = _width(width)
    return _shuffle(value, (lane() & size - 1) + _below(WARP, delta, "delta", UINT32), size)


@_warp
def warp_shfl_xor(value: object, lane_mask: object, width: object = WARP) -> Expr:
    """The `value` of the lane whose number differs in the bits of `lane_mask`, an INT32 below `width`."""
    size = _width(width)
    return _shuffle(value, flipped(lane() & size - 1, _below(size, lane_mask, "lane_mask", INT32)), size)


@_warp
def warp_reduce_add(value: object) -> Expr:
    """The sum over the active lanes. Floats are added in pairs of neighbours."""
    return _reduce(value, formulas.add, lambda like, _: constant(like, -0.0 if like.dtype.floating else 0))


@_warp
def warp_reduce_max(value: object) -> Expr:
    """The greatest value of the active lanes."""
    return _reduce(value, greater, lambda _, own: own)


@_warp
def warp_reduce_min(value: object) -> Expr:
    """The least value of the active lanes."""
    return _reduce(value, lesser, lambda _, own: own)


def active_lanes() -> Expr:
    """Those of the thread's latest meeting, as long as it has not stopped since."""
    return current().let(Apply(UINT32, _active, (SharedAddress(),)))


def offered_by(source: Expr, dtype: DataType) -> Expr:
    """What the lane brought to the thread's latest meeting."""

    def read(shared: Value, position: Value) -> Value:
        return (_offers(shared) + (position & WARP - 1) * WORD).load(INT64).from_word(dtype)

    return current().let(Apply(dtype, read, (SharedAddress(), source)))


def checked_width(width: object, name: str = "width") -> Expr:
    builder = current()
    size = builder.let(checks.integer(width, name))
    if isinstance(size, Const):
        if size.value not in _WIDTHS:
            raise InvalidArgument(
                f"{checks.subject(name)} must be one of 1, 2, 4, 8, 16 or 32, got {size.value}"
            )
        return size
    wrong = builder.let((size < 1) | (size > WARP) | (size & size - 1).ne(0))
    builder.report_if(wrong, _BAD_WIDTH, size)
    return builder.let(choose(wrong, WARP, size))


def flipped(number: Expr, bits: Expr) -> Expr:
    return (number | bits) - (number & bits)


def _control(value: object, name: str, dtype: DataType) -> Expr:
    """A constant may have any integer type."""
    number = checks.integer(value, name)
    if not isinstance(number, Const):
        alike([dtype], **{name: value})
    return current().let(number)


def _width(width: object) -> Expr:
    return checked_width(_control(width, "width", INT32))


def _below(limit: Expr | int, value: object, name: str, dtype: DataType) -> Expr:
    number, known = _control(value, name, dtype), constant_of(limit)
    if isinstance(number, Const):
        checks.constant_integer(number, name, 0, int(known or WARP) - 1)
    current().report_if((number < 0) | (number >= limit), _OUT_OF_RANGE, lane(), number, as_index(limit) - 1)
    return number


def _shuffle(value: object, position: Expr, width: Expr) -> Expr:
    builder, (operand,) = current(), alike(SHUFFLED, value=value)
    position = builder.let(position)
    inside = (position >= 0) & (position < width)
    source = builder.let(choose(inside, lane() - (lane() & width - 1) + position, lane()))
    meet(Stop.WARP, operand)
    is_idle = (active_lanes() & lanes_between(source, source + 1)).eq(0)
    builder.report_if(is_idle, _IDLE_SOURCE, lane(), source)
    return offered_by(source, operand.dtype)


def _reduce(value: object, formula: formulas.Formula, neutral: Callable[[Value, Value], Value]) -> Expr:
    builder = current()
    operand = builder.let(alike(_REDUCED, value=value)[0])

    def reduced(shared: Value, own: Value) -> Value:
        values = _offers(shared).load(INT64, WARP).from_word(own.dtype)
        taking_part = _active(shared).bitcast(BOOL, WARP)
        with own.function.combining():
            return formulas.reduce_lanes(formula, taking_part.select(values, neutral(values, own)))

    meet(Stop.WARP, operand)
    return builder.let(Apply(operand.dtype, reduced, (SharedAddress(), operand)))


def _offers(shared: Value) -> Pointer:
    return shared.function.pointer_at(shared + WORD * SharedSlot.OFFERS)


def _active(shared: Value) -> Value:
    return shared.function.pointer_at(shared + WORD * SharedSlot.ACTIVE).load(INT64).cast(UINT32)


def _votes(shared: Value) -> Value:
    """An idle lane's offer is all ones."""
    return _offers(shared).load(INT64, WARP).eq(1).bitcast(UINT32, 0)
