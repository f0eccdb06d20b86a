"""Lane-by-lane arithmetic. Inactive lanes of the result are zero."""

from __future__ import annotations

from functools import partial

from jumar.base.dtypes import BOOL, FP32, INT32, INT64, UINT32, UINT64
from jumar.emit import Value
from jumar.emit import math as elementary
from jumar.ir.expr import Var
from jumar.ir.traits import Trait
from jumar.ops import formulas, undefined
from jumar.ops.formulas import Formula
from jumar.ops.tile.constraints import Scalar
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
    element,
    emitter_of,
    evaluate,
    lanewise,
    mask,
    new_register,
    register,
    vf_op,
)
from jumar.ops.vf.predicates import Mask, mask_of_flags
from jumar.ops.vf.values import Register

__all__ = [
    "abs", "abs_sub", "add", "addc", "adds", "axpy", "axpy_acc", "div", "exp", "leaky_relu", "ln", "log",
    "log2", "log10", "max", "maxs", "min", "mins", "mul", "mul_add_dst", "mul_add_dst_acc", "mul_dst_add",
    "mul_dst_add_acc", "mull", "muls", "neg", "prelu", "relu", "sqrt", "sub", "subc",
]  # fmt: skip

_op = partial(vf_op, "Vector functions: arithmetic", traits=Trait.COMPUTES)
_special = partial(_op, traits=Trait.COMPUTES | Trait.SPECIAL_PORT)
_updating = partial(_op, traits=Trait.COMPUTES | Trait.READS_TARGET)
Mode = MergeMode | None
_WORDS = (INT32, UINT32)
_MUL_ADD_DST_TYPES = WIDE_INTEGERS | ALL_FLOATS
_MUL_DST_ADD_TYPES = ALL_FLOATS
_AXPY_TYPES = {INT64, UINT64, *FLOATS}


def _unary(formula: Formula, src: Register, preg: Mask, mode: Mode) -> Register:
    source = register(src, "src")
    return lanewise(source.dtype, formula, preg, mode, source)


def _binary(formula: Formula, src0: Register, src1: Register, preg: Mask, mode: Mode) -> Register:
    first = register(src0, "src0")
    return lanewise(first.dtype, formula, preg, mode, first, alike(src1, "src1", first))


def with_scalar(formula: Formula, src: Register, number: Scalar, preg: Mask, mode: Mode) -> Register:
    source = register(src, "src")
    return lanewise(source.dtype, formula, preg, mode, source, element(number, "scalar", source.dtype))


@formulas.arithmetic
def flushed_exp(x: Value) -> Value:
    """The chip's plain FP32 exponential gives zero for a denormal."""
    return elementary.exp(x, flushes=True) if x.dtype is FP32 else formulas.exp(x)


@_op(dtypes=NUMBERS)
def add(src0: Register, src1: Register, preg: Mask, /, *, mode: Mode = None) -> Register:
    """src0 + src1."""
    return _binary(formulas.add, src0, src1, preg, mode)


@_op(dtypes=NUMBERS)
def sub(src0: Register, src1: Register, preg: Mask, /, *, mode: Mode = None) -> Register:
    """src0 - src1."""
    return _binary(formulas.sub, src0, src1, preg, mode)


@_op(dtypes=WIDE_INTEGERS | ALL_FLOATS)
def mul(src0: Register, src1: Register, preg: Mask, /, *, mode: Mode = None) -> Register:
    """src0 * src1."""
    return _binary(formulas.mul, src0, src1, preg, mode)


@_special(dtypes=WIDE_INTEGERS | FLOATS)
def div(
    src0: Register, src1: Register, preg: Mask, /, *, mode: Mode = None, precision: bool | None = None
) -> Register:
    """src0 / src1, correctly rounded at either precision. Integers round toward zero."""
    quotient = _binary(formulas.div, src0, src1, preg, mode)
    if quotient.dtype.integer:
        evaluate(_check_divisors, mask(preg).at(quotient.lanes), src1, results=[])
    return quotient


def _check_divisors(active: Value, divisors: Value) -> None:
    undefined.check_lanes(emitter_of(active), formulas.div, divisors, active)


@_op(dtypes=NUMBERS)
def max(src0: Register, src1: Register, preg: Mask, /, *, mode: Mode = None) -> Register:
    """The greater of the two; NaN if either is."""
    return _binary(formulas.maximum, src0, src1, preg, mode)


@_op(dtypes=NUMBERS)
def min(src0: Register, src1: Register, preg: Mask, /, *, mode: Mode = None) -> Register:
    """The lesser of the two; NaN if either is."""
    return _binary(formulas.minimum, src0, src1, preg, mode)


@_op(dtypes={INT64, *FLOATS})
def abs_sub(src0: Register, src1: Register, preg: Mask, /, *, mode: Mode = None) -> Register:
    """The absolute value of src0 - src1."""
    return _binary(formulas.abs_sub, src0, src1, preg, mode)


@_op(dtypes=FLOATS)
def prelu(src: Register, slope: Register, preg: Mask, /, *, mode: Mode = None) -> Register:
    """src where it is not negative, and src * slope elsewhere."""
    return _binary(_leaky, src, slope, preg, mode)


@_op(dtypes=NUMBERS)
def adds(src: Register, scalar: Scalar, preg: Mask, /, *, mode: Mode = None) -> Register:
    """src + scalar."""
    return with_scalar(formulas.add, src, scalar, preg, mode)


@_op(dtypes=WIDE_INTEGERS | FLOATS)
def muls(src: Register, scalar: Scalar, preg: Mask, /, *, mode: Mode = None) -> Register:
    """src * scalar."""
    return with_scalar(formulas.mul, src, scalar, preg, mode)


@_op(dtypes=NUMBERS)
def maxs(src: Register, scalar: Scalar, preg: Mask, /, *, mode: Mode = None) -> Register:
    """The greater of src and the scalar."""
    return with_scalar(formulas.maximum, src, scalar, preg, mode)


@_op(dtypes=NUMBERS)
def mins(src: Register, scalar: Scalar, preg: Mask, /, *, mode: Mode = None) -> Register:
    """The lesser of src and the scalar."""
    return with_scalar(formulas.minimum, src, scalar, preg, mode)


@_op(dtypes=FLOATS)
def leaky_relu(src: Register, scalar: Scalar, preg: Mask, /, *, mode: Mode = None) -> Register:
    """src where it is not negative, and src * scalar elsewhere."""
    return with_scalar(_leaky, src, scalar, preg, mode)


@_op(dtypes=SIGNED | FLOATS)
def abs(src: Register, preg: Mask, /, *, mode: Mode = None) -> Register:
    """The absolute value. The least integer stays as it is."""
    return _unary(formulas.absolute, src, preg, mode)


@_op(dtypes=SIGNED | FLOATS)
def neg(src: Register, preg: Mask, /, *, mode: Mode = None) -> Register:
    """-src."""
    return _unary(formulas.neg, src, preg, mode)


@_op(dtypes={INT32, INT64, *FLOATS})
def relu(src: Register, preg: Mask, /, *, mode: Mode = None) -> Register:
    """src where it is positive or NaN, and 0 elsewhere."""
    return _unary(formulas.relu, src, preg, mode)


@_special(dtypes=FLOATS)
def sqrt(src: Register, preg: Mask, /, *, mode: Mode = None, precision: bool | None = None) -> Register:
    """The square root, correctly rounded at either precision."""
    return _unary(formulas.sqrt, src, preg, mode)


@_special(dtypes=FLOATS)
def exp(src: Register, preg: Mask, /, *, mode: Mode = None, precision: bool | None = None) -> Register:
    """e ** src. An FP32 result that would be a denormal is 0, unless `precision` is set."""
    return _unary(formulas.exp if precision else flushed_exp, src, preg, mode)


@_special(dtypes=FLOATS)
def ln(src: Register, preg: Mask, /, *, mode: Mode = None, precision: bool | None = None) -> Register:
    """The natural logarithm."""
    return _unary(formulas.log, src, preg, mode)


@_special(dtypes=FLOATS)
def log(src: Register, preg: Mask, /, *, mode: Mode = None, precision: bool | None = None) -> Register:
    """The natural logarithm, like `ln`."""
    return _unary(formulas.log, src, preg, mode)


@_special(dtypes=FLOATS)
def log2(src: Register, preg: Mask, /, *, mode: Mode = None, precision: bool | None = None) -> Register:
    """The logarithm to base 2."""
    return _unary(formulas.log2, src, preg, mode)


@_special(dtypes=FLOATS)
def log10(src: Register, preg: Mask, /, *, mode: Mode = None, precision: bool | None = None) -> Register:
    """The logarithm to base 10."""
    return _unary(formulas.log10, src, preg, mode)


@formulas.arithmetic
def _leaky(x: Value, slope: Value) -> Value:
    return formulas.ge(x, x.of(0)).select(x, formulas.mul(x, slope))


@_updating(dtypes=_MUL_ADD_DST_TYPES)
def mul_add_dst(src0: Register, src1: Register, preg: Mask, /, *, mode: Mode = None) -> Register:
    """`dst = mul_add_dst(...)` gives src0 * src1 + dst, rounded once."""
    old = destination(register(src0, "src0").dtype)
    return mul_add_dst_acc(old, src0, src1, preg, mode=mode)


@_op(dtypes=_MUL_ADD_DST_TYPES)
def mul_add_dst_acc(
    dst: Register, src0: Register, src1: Register, preg: Mask, /, *, mode: Mode = None
) -> Register:
    """src0 * src1 + dst, rounded once."""
    first = register(src0, "src0")
    others = alike(src1, "src1", first), alike(dst, "dst", first)
    return lanewise(first.dtype, formulas.fma, preg, mode, first, *others)


@_updating(dtypes=_MUL_DST_ADD_TYPES)
def mul_dst_add(src0: Register, src1: Register, preg: Mask, /, *, mode: Mode = None) -> Register:
    """`dst = mul_dst_add(...)` gives dst * src0 + src1, rounded once."""
    old = destination(register(src0, "src0").dtype)
    return mul_dst_add_acc(old, src0, src1, preg, mode=mode)


@_op(dtypes=_MUL_DST_ADD_TYPES)
def mul_dst_add_acc(
    dst: Register, src0: Register, src1: Register, preg: Mask, /, *, mode: Mode = None
) -> Register:
    """dst * src0 + src1, rounded once."""
    first = register(src0, "src0")
    others = alike(dst, "dst", first), alike(src1, "src1", first)
    return lanewise(first.dtype, formulas.fma, preg, mode, first, *others)


@_updating(dtypes=_AXPY_TYPES)
def axpy(src: Register, scalar: Scalar, preg: Mask, /, *, mode: Mode = None) -> Register:
    """`dst = axpy(...)` gives src * scalar + dst, rounded once."""
    return axpy_acc(destination(register(src, "src").dtype), src, scalar, preg, mode=mode)


@_op(dtypes=_AXPY_TYPES)
def axpy_acc(dst: Register, src: Register, factor: Scalar, preg: Mask, /, *, mode: Mode = None) -> Register:
    """src * factor + dst, rounded once."""
    source = register(src, "src")
    others = element(factor, "scalar", source.dtype), alike(dst, "dst", source)
    return lanewise(source.dtype, formulas.fma, preg, mode, source, *others)


@_op(dtypes=_WORDS)
def mull(src0: Register, src1: Register, preg: Mask, /) -> tuple[Register, Register]:
    """The low and the high 32 bits of src0 * src1."""
    first = register(src0, "src0")
    wide = INT64 if first.dtype.signed else UINT64

    def halves(a: Value, b: Value, active: Value) -> list[Value]:
        product = a.cast(wide) * b.cast(wide)
        return [active.select(half.cast(a.dtype), 0) for half in (product, product >> 32)]

    return compute_two(first.dtype, halves, first, alike(src1, "src1", first), mask(preg).at(first.lanes))


@_op(dtypes=_WORDS)
def addc(src0: Register, src1: Register, carry_src: Mask, preg: Mask, /) -> tuple[Mask, Register]:
    """The carry and the sum of src0 + src1 + carry_src."""
    return _with_carry(src0, src1, carry_src, preg, subtract=False)


@_op(dtypes=_WORDS)
def subc(src0: Register, src1: Register, borrow_src: Mask, preg: Mask, /) -> tuple[Mask, Register]:
    """The carry and the sum of src0 + ~src1 + borrow_src. So in both masks, a set bit means no borrow."""
    return _with_carry(src0, src1, borrow_src, preg, subtract=True)


def _with_carry(
    src0: Register, src1: Register, carry: Mask, preg: Mask, *, subtract: bool
) -> tuple[Mask, Register]:
    first = register(src0, "src0")

    def total(a: Value, b: Value, carried: Value, active: Value) -> list[Value]:
        partial = a.bits() + (~b if subtract else b).bits()
        whole = partial + carried.cast(UINT32)
        return [((partial < a.bits()) | (whole < partial)) & active, active.select(whole, 0)]

    flags, result = Var(BOOL, first.lanes), new_register(first.dtype)
    masks = mask(carry, "the carry").at(first.lanes), mask(preg).at(first.lanes)
    evaluate(total, first, alike(src1, "src1", first), *masks, results=[flags, result.value])
    return mask_of_flags(first.dtype, flags), result
