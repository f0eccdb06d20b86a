"""Lane-by-lane arithmetic. Inactive lanes of the result are zero."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any

from jumar.base.dtypes import BOOL, FP32, INT32, INT64, UINT32, UINT64, DataType
from jumar.emit import Value
from jumar.ir.expr import Var
from jumar.ops import formulas, removed
from jumar.ops.formulas import Formula
from jumar.ops.vf.enums import MergeMode
from jumar.ops.vf.operands import (
    ALL_FLOATS,
    FLOATS,
    NUMBERS,
    SIGNED,
    WIDE_INTEGERS,
    alike,
    compute_two,
    destination,
    evaluate,
    lanewise,
    mask,
    new_register,
    register,
    removed_keyword,
    scalar,
    vf_op,
)
from jumar.ops.vf.predicates import Mask, mask_of_flags
from jumar.ops.vf.values import Register

FAMILY = "Vector functions: arithmetic"
Types = Collection[DataType]
Mode = MergeMode | None
_WORDS = (INT32, UINT32)
_LEAST_NORMAL = 2.0**-126


def _unary(formula: Formula, types: Types, src: Any, preg: Any, mode: Mode) -> Register:
    source = register(src, "src", types)
    return lanewise(source.dtype, formula, preg, mode, source)


def _binary(
    formula: Formula, types: Types, src0: Any, src1: Any, preg: Any, mode: Mode, *, merges: bool = False
) -> Register:
    first = register(src0, "src0", types)
    return lanewise(first.dtype, formula, preg, mode, first, alike(src1, "src1", first), merges=merges)


def _with_scalar(formula: Formula, types: Types, src: Any, number: Any, preg: Any, mode: Mode) -> Register:
    source = register(src, "src", types)
    return lanewise(source.dtype, formula, preg, mode, source, scalar(number, "scalar", source.dtype))


@formulas.arithmetic
def flushed_exp(x: Value) -> Value:
    """The chip's plain FP32 exponential gives zero for a denormal."""
    result = formulas.exp(x)
    return (result < _LEAST_NORMAL).select(0.0, result) if x.dtype is FP32 else result


@vf_op(FAMILY)
def add(src0: Register, src1: Register, preg: Mask, /, *, mode: Mode = None) -> Register:
    """src0 + src1."""
    return _binary(formulas.add, NUMBERS, src0, src1, preg, mode, merges=True)


@vf_op(FAMILY)
def sub(src0: Register, src1: Register, preg: Mask, /, *, mode: Mode = None) -> Register:
    """src0 - src1."""
    return _binary(formulas.sub, NUMBERS, src0, src1, preg, mode)


@vf_op(FAMILY)
def mul(src0: Register, src1: Register, preg: Mask, /, *, mode: Mode = None) -> Register:
    """src0 * src1."""
    return _binary(formulas.mul, WIDE_INTEGERS | ALL_FLOATS, src0, src1, preg, mode)


@vf_op(FAMILY)
def div(
    src0: Register, src1: Register, preg: Mask, /, *, mode: Mode = None, precision: bool | None = None
) -> Register:
    """src0 / src1, correctly rounded at either precision. Integers round toward zero."""
    return _binary(formulas.div, WIDE_INTEGERS | FLOATS, src0, src1, preg, mode)


@vf_op(FAMILY, name="max")
def maximum(src0: Register, src1: Register, preg: Mask, /, *, mode: Mode = None) -> Register:
    """The greater of the two; NaN if either is."""
    return _binary(formulas.maximum, NUMBERS, src0, src1, preg, mode, merges=True)


@vf_op(FAMILY, name="min")
def minimum(src0: Register, src1: Register, preg: Mask, /, *, mode: Mode = None) -> Register:
    """The lesser of the two; NaN if either is."""
    return _binary(formulas.minimum, NUMBERS, src0, src1, preg, mode, merges=True)


@vf_op(FAMILY)
def abs_sub(src0: Register, src1: Register, preg: Mask, /, *, mode: Mode = None) -> Register:
    """The absolute value of src0 - src1."""
    return _binary(formulas.abs_sub, FLOATS, src0, src1, preg, mode)


@vf_op(FAMILY)
def prelu(src: Register, slope: Register, preg: Mask, /, *, mode: Mode = None) -> Register:
    """src where it is not negative, and src * slope elsewhere."""
    return _binary(_leaky, FLOATS, src, slope, preg, mode)


@vf_op(FAMILY)
def adds(src: Register, scalar: Any, preg: Mask, /, *, mode: Mode = None) -> Register:
    """src + scalar."""
    return _with_scalar(formulas.add, NUMBERS, src, scalar, preg, mode)


@vf_op(FAMILY)
def subs(src: Register, scalar: Any, preg: Mask, /, *, mode: Mode = None) -> Register:
    """src - scalar. Removed from the language."""
    removed.use_of("vf.subs")
    return _with_scalar(formulas.sub, NUMBERS, src, scalar, preg, mode)


@vf_op(FAMILY)
def muls(src: Register, scalar: Any, preg: Mask, /, *, mode: Mode = None) -> Register:
    """src * scalar."""
    return _with_scalar(formulas.mul, WIDE_INTEGERS | FLOATS, src, scalar, preg, mode)


@vf_op(FAMILY)
def maxs(src: Register, scalar: Any, preg: Mask, /, *, mode: Mode = None) -> Register:
    """The greater of src and the scalar."""
    return _with_scalar(formulas.maximum, NUMBERS, src, scalar, preg, mode)


@vf_op(FAMILY)
def mins(src: Register, scalar: Any, preg: Mask, /, *, mode: Mode = None) -> Register:
    """The lesser of src and the scalar."""
    return _with_scalar(formulas.minimum, NUMBERS, src, scalar, preg, mode)


@vf_op(FAMILY)
def leaky_relu(src: Register, scalar: Any, preg: Mask, /, *, mode: Mode = None) -> Register:
    """src where it is not negative, and src * scalar elsewhere."""
    return _with_scalar(_leaky, FLOATS, src, scalar, preg, mode)


@vf_op(FAMILY, name="abs")
def absolute(src: Register, preg: Mask, /, *, mode: Mode = None) -> Register:
    """The absolute value. The least integer stays as it is."""
    return _unary(formulas.absolute, SIGNED | FLOATS, src, preg, mode)


@vf_op(FAMILY)
def neg(src: Register, preg: Mask, /, *, mode: Mode = None) -> Register:
    """-src."""
    return _unary(formulas.neg, SIGNED | FLOATS, src, preg, mode)


@vf_op(FAMILY)
def relu(src: Register, preg: Mask, /, *, mode: Mode = None) -> Register:
    """src where it is positive or NaN, and 0 elsewhere."""
    return _unary(formulas.relu, {INT32, INT64, *FLOATS}, src, preg, mode)


@vf_op(FAMILY)
def sqrt(src: Register, preg: Mask, /, *, mode: Mode = None, precision: bool | None = None) -> Register:
    """The square root, correctly rounded at either precision."""
    return _unary(formulas.sqrt, FLOATS, src, preg, mode)


@vf_op(FAMILY)
def exp(src: Register, preg: Mask, /, *, mode: Mode = None, precision: bool | None = None) -> Register:
    """e ** src. An FP32 result that would be a denormal is 0, unless `precision` is set."""
    return _unary(formulas.exp if precision else flushed_exp, FLOATS, src, preg, mode)


@vf_op(FAMILY)
def ln(src: Register, preg: Mask, /, *, mode: Mode = None, precision: bool | None = None) -> Register:
    """The natural logarithm."""
    return _unary(formulas.log, FLOATS, src, preg, mode)


@vf_op(FAMILY)
def log(src: Register, preg: Mask, /, *, mode: Mode = None, precision: bool | None = None) -> Register:
    """The natural logarithm, like `ln`."""
    return _unary(formulas.log, FLOATS, src, preg, mode)


@vf_op(FAMILY)
def log2(src: Register, preg: Mask, /, *, mode: Mode = None, precision: bool | None = None) -> Register:
    """The logarithm to base 2."""
    return _unary(formulas.log2, FLOATS, src, preg, mode)


@vf_op(FAMILY)
def log10(src: Register, preg: Mask, /, *, mode: Mode = None, precision: bool | None = None) -> Register:
    """The logarithm to base 10."""
    return _unary(formulas.log10, FLOATS, src, preg, mode)


@formulas.arithmetic
def _leaky(x: Value, slope: Value) -> Value:
    return formulas.ge(x, x.of(0)).select(x, formulas.mul(x, slope))


@vf_op(FAMILY)
def mul_add_dst(src0: Register, src1: Register, preg: Mask, /, *, mode: Mode = None) -> Register:
    """`dst = mul_add_dst(...)` gives src0 * src1 + dst, rounded once."""
    old = destination(register(src0, "src0").dtype, must_be_set=True)
    return mul_add_dst_acc(old, src0, src1, preg, mode=mode)


@vf_op(FAMILY)
def mul_add_dst_acc(
    dst: Register, src0: Register, src1: Register, preg: Mask, /, *, mode: Mode = None
) -> Register:
    """src0 * src1 + dst, rounded once."""
    first = register(src0, "src0", WIDE_INTEGERS | ALL_FLOATS)
    others = alike(src1, "src1", first), alike(dst, "dst", first)
    return lanewise(first.dtype, formulas.fma, preg, mode, first, *others)


@vf_op(FAMILY)
def mul_dst_add(src0: Register, src1: Register, preg: Mask, /, *, mode: Mode = None) -> Register:
    """`dst = mul_dst_add(...)` gives dst * src0 + src1, rounded once."""
    old = destination(register(src0, "src0").dtype, must_be_set=True)
    return mul_dst_add_acc(old, src0, src1, preg, mode=mode)


@vf_op(FAMILY)
def mul_dst_add_acc(
    dst: Register, src0: Register, src1: Register, preg: Mask, /, *, mode: Mode = None
) -> Register:
    """dst * src0 + src1, rounded once."""
    first = register(src0, "src0", ALL_FLOATS)
    others = alike(dst, "dst", first), alike(src1, "src1", first)
    return lanewise(first.dtype, formulas.fma, preg, mode, first, *others)


@vf_op(FAMILY)
def axpy(src: Register, scalar: Any, preg: Mask, /, *, mode: Mode = None) -> Register:
    """`dst = axpy(...)` gives src * scalar + dst, rounded once."""
    return axpy_acc(destination(register(src, "src").dtype, must_be_set=True), src, scalar, preg, mode=mode)


@vf_op(FAMILY)
def axpy_acc(dst: Register, src: Register, factor: Any, preg: Mask, /, *, mode: Mode = None) -> Register:
    """src * factor + dst, rounded once."""
    source = register(src, "src", {INT64, UINT64, *FLOATS})
    others = scalar(factor, "scalar", source.dtype), alike(dst, "dst", source)
    return lanewise(source.dtype, formulas.fma, preg, mode, source, *others)


@vf_op(FAMILY)
def mull(src0: Register, src1: Register, preg: Mask, /, *, mode: Mode = None) -> tuple[Register, Register]:
    """The low and the high 32 bits of src0 * src1."""
    removed_keyword(mode, "vf.select/mull/addc/subc(mode=)")
    first = register(src0, "src0", _WORDS)
    wide = INT64 if first.dtype.signed else UINT64

    def halves(a: Value, b: Value, active: Value) -> list[Value]:
        product = a.cast(wide) * b.cast(wide)
        return [active.select(half.cast(a.dtype), 0) for half in (product, product >> 32)]

    return compute_two(first.dtype, halves, first, alike(src1, "src1", first), mask(preg).at(first.lanes))


@vf_op(FAMILY)
def addc(
    src0: Register, src1: Register, carry_src: Mask, preg: Mask, /, *, mode: Mode = None
) -> tuple[Mask, Register]:
    """The carry and the sum of src0 + src1 + carry_src."""
    return _with_carry(src0, src1, carry_src, preg, mode, subtract=False)


@vf_op(FAMILY)
def subc(
    src0: Register, src1: Register, borrow_src: Mask, preg: Mask, /, *, mode: Mode = None
) -> tuple[Mask, Register]:
    """The carry and the sum of src0 + ~src1 + borrow_src. So in both masks, a set bit means no borrow."""
    return _with_carry(src0, src1, borrow_src, preg, mode, subtract=True)


def _with_carry(
    src0: Any, src1: Any, carry: Any, preg: Any, mode: Mode, *, subtract: bool
) -> tuple[Mask, Register]:
    removed_keyword(mode, "vf.select/mull/addc/subc(mode=)")
    first = register(src0, "src0", _WORDS)

    def total(a: Value, b: Value, carried: Value, active: Value) -> list[Value]:
        partial = a.bits() + (~b if subtract else b).bits()
        whole = partial + carried.cast(UINT32)
        return [((partial < a.bits()) | (whole < partial)) & active, active.select(whole, 0)]

    flags, result = Var(BOOL, first.lanes), new_register(first.dtype)
    masks = mask(carry, "the carry").at(first.lanes), mask(preg).at(first.lanes)
    evaluate(total, first, alike(src1, "src1", first), *masks, results=[flags, result.value])
    return mask_of_flags(first.dtype, flags), result
