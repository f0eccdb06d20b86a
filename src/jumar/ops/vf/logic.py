"""Bitwise ops, shifts, comparisons and selection, on data registers and on masks."""

from __future__ import annotations

from jumar.base.dtypes import INT16, DataType
from jumar.base.errors import InvalidArgument
from jumar.emit import Value
from jumar.ir.expr import Expr, Index
from jumar.ops import checks, formulas
from jumar.ops.formulas import Formula
from jumar.ops.tile.constraints import Scalar
from jumar.ops.vf.enums import MergeMode
from jumar.ops.vf.operands import (
    ANY_TYPE,
    INTEGERS,
    NUMBERS,
    SIGNED,
    alike,
    as_wide,
    compute,
    compute_mask,
    destination,
    element,
    lanewise,
    mask,
    option,
    register,
    scalar,
    select_lanes,
    vf_op,
    zeroing_only,
)
from jumar.ops.vf.predicates import Mask
from jumar.ops.vf.values import Register

FAMILY = "Vector functions: logic"
Mode = MergeMode | None
Bits = Register | Mask
_WHOLE_BYTES = {dtype for dtype in ANY_TYPE if dtype.size * 8 == dtype.bits or dtype is DataType.BOOL}


def _on_masks(formula: Formula, preg: Mask, mode: Mode, *sources: Bits) -> Mask:
    zeroing_only(mode)
    active, operands = mask(preg), [mask(source, "each operand") for source in sources]
    lanes = active.finest_lanes
    flags = (operand.at(lanes) for operand in operands)
    return compute_mask(
        operands[0].dtype, lanes, lambda on, *bits: formula(*bits) & on, active.at(lanes), *flags
    )


def _bitwise(formula: Formula, preg: Mask, mode: Mode, src0: Bits, *others: Bits) -> Bits:
    if isinstance(src0, Mask):
        return _on_masks(formula, preg, mode, src0, *others)
    first = register(src0, "src0", _WHOLE_BYTES)
    rest = [alike(other, "src1", first) for other in others]
    return lanewise(first.dtype, formula, preg, mode, first, *rest)


@vf_op(FAMILY)
def and_(src0: Bits, src1: Bits, preg: Mask, /, *, mode: Mode = None) -> Bits:
    """The bits that are set in both registers, or in both masks."""
    return _bitwise(formulas.and_, preg, mode, src0, src1)


@vf_op(FAMILY)
def or_(src0: Bits, src1: Bits, preg: Mask, /, *, mode: Mode = None) -> Bits:
    """The bits that are set in either register, or in either mask."""
    return _bitwise(formulas.or_, preg, mode, src0, src1)


@vf_op(FAMILY)
def xor(src0: Bits, src1: Bits, preg: Mask, /, *, mode: Mode = None) -> Bits:
    """The bits in which two registers, or two masks, differ."""
    return _bitwise(formulas.xor, preg, mode, src0, src1)


@vf_op(FAMILY)
def not_(src: Bits, preg: Mask, /, *, mode: Mode = None) -> Bits:
    """Each bit of a register or mask, inverted."""
    return _bitwise(formulas.not_, preg, mode, src)


def _shift(formula: Formula, src: Register, shift: Register | Index, preg: Mask, mode: Mode) -> Register:
    source = register(src, "src")
    if isinstance(shift, Register):
        count: Register | Expr = as_wide(register(shift, "shift", SIGNED), "shift", source)
    else:
        count = scalar(checks.integer(shift, "shift"), "shift", INT16)
    return lanewise(source.dtype, formula, preg, mode, source, count)


@vf_op(FAMILY, dtypes=INTEGERS)
def shift_left(src: Register, shift: Register | Index, preg: Mask, /, *, mode: Mode = None) -> Register:
    """src << shift, which is a scalar or a signed register. A count beyond the width shifts every bit out."""
    return _shift(formulas.shift_left, src, shift, preg, mode)


@vf_op(FAMILY, dtypes=INTEGERS)
def shift_right(src: Register, shift: Register | Index, preg: Mask, /, *, mode: Mode = None) -> Register:
    """src >> shift, which is a scalar or a signed register. A signed type keeps its sign."""
    return _shift(formulas.shift_right, src, shift, preg, mode)


def _compare(formula: Formula, src0: Register, src1: Register | Scalar, preg: Mask) -> Mask:
    first = register(src0, "src0")
    second = (
        as_wide(src1, "src1", first) if isinstance(src1, Register) else element(src1, "src1", first.dtype)
    )
    active = mask(preg).at(first.lanes)
    return compute_mask(first.dtype, first.lanes, lambda a, b, on: formula(a, b) & on, first, second, active)


@vf_op(FAMILY, dtypes=NUMBERS)
def eq(src0: Register, src1: Register | Scalar, preg: Mask, /) -> Mask:
    """The active lanes where src0 equals src1, which is a register or a scalar."""
    return _compare(formulas.eq, src0, src1, preg)


@vf_op(FAMILY, dtypes=NUMBERS)
def ne(src0: Register, src1: Register | Scalar, preg: Mask, /) -> Mask:
    """The active lanes where src0 differs from src1, which is a register or a scalar."""
    return _compare(formulas.ne, src0, src1, preg)


@vf_op(FAMILY, dtypes=NUMBERS)
def lt(src0: Register, src1: Register | Scalar, preg: Mask, /) -> Mask:
    """The active lanes where src0 is less than src1, which is a register or a scalar."""
    return _compare(formulas.lt, src0, src1, preg)


@vf_op(FAMILY, dtypes=NUMBERS)
def le(src0: Register, src1: Register | Scalar, preg: Mask, /) -> Mask:
    """The active lanes where src0 is at most src1, which is a register or a scalar."""
    return _compare(formulas.le, src0, src1, preg)


@vf_op(FAMILY, dtypes=NUMBERS)
def gt(src0: Register, src1: Register | Scalar, preg: Mask, /) -> Mask:
    """The active lanes where src0 is greater than src1, which is a register or a scalar."""
    return _compare(formulas.gt, src0, src1, preg)


@vf_op(FAMILY, dtypes=NUMBERS)
def ge(src0: Register, src1: Register | Scalar, preg: Mask, /) -> Mask:
    """The active lanes where src0 is at least src1, which is a register or a scalar."""
    return _compare(formulas.ge, src0, src1, preg)


@vf_op(FAMILY)
def select(src0: Bits, src1: Bits, preg: Mask, /) -> Bits:
    """src0 in the active lanes and src1 in the others, for registers or for masks."""
    if isinstance(src0, Mask):
        lanes = (src0 | mask(src1, "src1")).finest_lanes
        flags = (mask(each).at(lanes) for each in (preg, src0, src1))
        return compute_mask(src0.dtype, lanes, Value.select, *flags)
    first = register(src0, "src0")
    second = as_wide(src1, "src1", first)
    on, count = mask(preg).at(first.lanes), mask(preg).leading(first.lanes)
    return compute(first.dtype, select_lanes, on, count, first, second)


@vf_op(FAMILY)
def move(src: Bits, preg: Mask | None = None, /, *, mode: Mode = None) -> Bits:
    """A copy. Inactive lanes of a register keep the destination's value, and those of a mask are cleared."""
    if isinstance(src, Mask):
        return mask(src) if preg is None else _on_masks(lambda bits: bits, preg, None, src)
    source = register(src, "src")
    if preg is None:
        return source
    return move_acc(destination(source.dtype, mask(preg)), source, preg, mode=mode)


@vf_op(FAMILY)
def move_acc(dst: Bits, src: Bits, preg: Mask, /, *, mode: Mode = None) -> Bits:
    """src in the active lanes and dst in the others."""
    if option(mode, "mode", MergeMode.MERGING) is not MergeMode.MERGING:
        raise InvalidArgument(
            f"{checks.subject('mode')} cannot be ZEROING: this op only supports MERGING",
            hint="to clear the inactive lanes, use vf.select with a register of zeros",
        )
    return select(src, dst, preg)


@vf_op(FAMILY)
def move_merg(dst: Bits, src: Bits, preg: Mask, /, *, mode: Mode = None) -> Bits:
    """Another name for `move_acc`."""
    return move_acc(dst, src, preg, mode=mode)
