"""Bitwise ops, shifts, comparisons and selection, on data registers and on masks."""

from __future__ import annotations

from typing import Any

from jumar.base.dtypes import INT16, DataType
from jumar.base.errors import InvalidArgument
from jumar.emit import Value
from jumar.ops import checks, formulas
from jumar.ops.formulas import Formula
from jumar.ops.vf.enums import MergeMode
from jumar.ops.vf.operands import (
    INTEGERS,
    NUMBERS,
    alike,
    compute,
    compute_mask,
    destination,
    element_type,
    lanewise,
    mask,
    option,
    register,
    removed_keyword,
    scalar,
    vf_op,
    viewed_as,
    zeroing_only,
)
from jumar.ops.vf.predicates import Mask
from jumar.ops.vf.values import Register

FAMILY = "Vector functions: logic"
Mode = MergeMode | None
Bits = Register | Mask


def _on_masks(formula: Formula, preg: Any, mode: Mode, *sources: Any) -> Mask:
    zeroing_only(mode)
    active, operands = mask(preg), [mask(source, "each operand") for source in sources]
    lanes = active.finest_lanes
    flags = (operand.at(lanes) for operand in operands)
    return compute_mask(
        operands[0].dtype, lanes, lambda on, *bits: formula(*bits) & on, active.at(lanes), *flags
    )


def _bitwise(formula: Formula, preg: Any, mode: Mode, src0: Any, *others: Any) -> Bits:
    if isinstance(src0, Mask):
        return _on_masks(formula, preg, mode, src0, *others)
    first = register(src0, "src0")
    rest = [viewed_as(register(other, "src1"), first.dtype) for other in others]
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
def xor(src0: Bits, src1: Bits, preg: Mask, /, *, mode: Mode = None, dtype: DataType | None = None) -> Bits:
    """The bits in which two registers, or two masks, differ."""
    return _bitwise(formulas.xor, preg, mode, _retyped(src0, dtype), src1)


@vf_op(FAMILY)
def not_(src: Bits, preg: Mask, /, *, mode: Mode = None) -> Bits:
    """Each bit of a register or mask, inverted."""
    return _bitwise(formulas.not_, preg, mode, src)


def _retyped(source: Any, dtype: Any) -> Any:
    removed_keyword(dtype, "vf.xor/shift_right/unsqueeze(dtype=)")
    return viewed_as(source, element_type(dtype, source.dtype)) if isinstance(source, Register) else source


def _shift(formula: Formula, src: Any, shift: Any, preg: Any, mode: Mode) -> Register:
    source = register(src, "src", INTEGERS)
    if isinstance(shift, Register):
        count: Any = alike(shift, "shift", source)
    else:
        count = scalar(checks.integer(shift, "shift"), "shift", INT16)
    return lanewise(source.dtype, formula, preg, mode, source, count)


@vf_op(FAMILY)
def shift_left(src: Register, shift: Any, preg: Mask, /, *, mode: Mode = None) -> Register:
    """src << shift, which is a scalar or a register. A count beyond the width shifts every bit out."""
    return _shift(formulas.shift_left, src, shift, preg, mode)


@vf_op(FAMILY)
def shift_right(
    src: Register, shift: Any, preg: Mask, /, *, mode: Mode = None, dtype: DataType | None = None
) -> Register:
    """src >> shift, which is a scalar or a register. A signed type keeps its sign."""
    return _shift(formulas.shift_right, _retyped(src, dtype), shift, preg, mode)


def _compare(formula: Formula, src0: Any, src1: Any, preg: Any, cmp_dtype: Any) -> Mask:
    removed_keyword(cmp_dtype, "vf comparisons: cmp_dtype=")
    dtype = element_type(cmp_dtype, register(src0, "src0", NUMBERS).dtype, NUMBERS)
    first = viewed_as(src0, dtype)
    if not isinstance(src1, Register):
        second: Any = scalar(src1, "src1", dtype)
    else:
        second = alike(src1, "src1", first) if cmp_dtype is None else viewed_as(src1, dtype)
    active = mask(preg).at(first.lanes)
    return compute_mask(dtype, first.lanes, lambda a, b, on: formula(a, b) & on, first, second, active)


@vf_op(FAMILY)
def eq(src0: Register, src1: Any, preg: Mask, /, *, cmp_dtype: DataType | None = None) -> Mask:
    """The active lanes where src0 equals src1, which is a register or a scalar."""
    return _compare(formulas.eq, src0, src1, preg, cmp_dtype)


@vf_op(FAMILY)
def ne(src0: Register, src1: Any, preg: Mask, /, *, cmp_dtype: DataType | None = None) -> Mask:
    """The active lanes where src0 differs from src1, which is a register or a scalar."""
    return _compare(formulas.ne, src0, src1, preg, cmp_dtype)


@vf_op(FAMILY)
def lt(src0: Register, src1: Any, preg: Mask, /, *, cmp_dtype: DataType | None = None) -> Mask:
    """The active lanes where src0 is less than src1, which is a register or a scalar."""
    return _compare(formulas.lt, src0, src1, preg, cmp_dtype)


@vf_op(FAMILY)
def le(src0: Register, src1: Any, preg: Mask, /, *, cmp_dtype: DataType | None = None) -> Mask:
    """The active lanes where src0 is at most src1, which is a register or a scalar."""
    return _compare(formulas.le, src0, src1, preg, cmp_dtype)


@vf_op(FAMILY)
def gt(src0: Register, src1: Any, preg: Mask, /, *, cmp_dtype: DataType | None = None) -> Mask:
    """The active lanes where src0 is greater than src1, which is a register or a scalar."""
    return _compare(formulas.gt, src0, src1, preg, cmp_dtype)


@vf_op(FAMILY)
def ge(src0: Register, src1: Any, preg: Mask, /, *, cmp_dtype: DataType | None = None) -> Mask:
    """The active lanes where src0 is at least src1, which is a register or a scalar."""
    return _compare(formulas.ge, src0, src1, preg, cmp_dtype)


@vf_op(FAMILY)
def select(src0: Bits, src1: Bits, preg: Mask, /, *, mode: Mode = None) -> Bits:
    """src0 in the active lanes and src1 in the others, for registers or for masks."""
    removed_keyword(mode, "vf.select/mull/addc/subc(mode=)")
    if isinstance(src0, Mask):
        lanes = (src0 | mask(src1, "src1")).finest_lanes
        flags = (mask(each).at(lanes) for each in (preg, src0, src1))
        return compute_mask(src0.dtype, lanes, Value.select, *flags)
    first = register(src0, "src0")
    second = viewed_as(register(src1, "src1"), first.dtype)
    return compute(first.dtype, Value.select, mask(preg).at(first.lanes), first, second)


@vf_op(FAMILY)
def move(src: Bits, preg: Mask | None = None, /, *, mode: Mode = None) -> Bits:
    """A copy. Inactive lanes of a register keep the destination's value, and those of a mask are cleared."""
    if isinstance(src, Mask):
        return mask(src) if preg is None else _on_masks(lambda bits: bits, preg, None, src)
    source = register(src, "src")
    if preg is None:
        return source
    return move_acc(destination(source.dtype, must_be_set=False), source, preg, mode=mode)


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
