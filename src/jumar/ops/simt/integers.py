"""Functions on integers and their bits."""

from __future__ import annotations

import operator
from functools import reduce
from typing import Any

from jumar.base.dtypes import INT32, INT64, UINT32, UINT64
from jumar.emit import Value
from jumar.ir.expr import Apply, Expr
from jumar.ops.simt.operands import formula_op, math_op, math_operands

_SIGNED, _UNSIGNED, _WORDS = (INT32, INT64), (UINT32, UINT64), (INT32, UINT32)
_PAIR = "lhs rhs"


def count_bits(x: Value) -> Value:
    return x.intrinsic("ctpop").cast(INT32)


def zeros(x: Value, end: str) -> Value:
    """How many zero bits lead ("l") or trail ("t")."""
    return x.function.call(f"llvm.ct{end}z.{x.type}", x.dtype, 0, x, "i1 0").cast(INT32)


def _doubled(x: Value) -> Value:
    return x.cast(INT64 if x.dtype.signed else UINT64)


def _high_half(a: Value, b: Value) -> Value:
    wide, extend = f"i{2 * a.dtype.bits}", "sext" if a.dtype.signed else "zext"
    first, second = (x.like(f"{extend} {x} to {wide}").text for x in (a, b))
    product = a.like(f"mul {wide} {first}, {second}")
    high = a.like(f"lshr {wide} {product.text}, {a.dtype.bits}")
    return a.like(f"trunc {wide} {high.text} to {a.type}")


def _picked_bytes(low: Value, high: Value, selector: Value) -> Value:
    both = _doubled(high) << 32 | _doubled(low)
    picks = (both >> _doubled(selector >> 4 * n & 7) * 8 & 0xFF for n in range(4))
    return reduce(operator.or_, (byte << 8 * n for n, byte in enumerate(picks))).cast(UINT32)


def _mean(carry: int) -> Any:
    return lambda a, b: ((_doubled(a) + _doubled(b) + carry) >> 1).cast(a.dtype)


popcount = formula_op("popcount", "How many bits are set, as INT32.", count_bits, _UNSIGNED, result=INT32)
brev = formula_op("brev", "The bits in reverse order.", lambda x: x.intrinsic("bitreverse"), _UNSIGNED)
clz = formula_op("clz", "How many zero bits lead, as INT32.", lambda x: zeros(x, "l"), _SIGNED, result=INT32)
ffs = formula_op(
    "ffs",
    "The place of the lowest set bit, counted from 1, or 0 for none, as INT32.",
    lambda x: x.eq(0).select(0, zeros(x, "t") + 1),
    _SIGNED,
    result=INT32,
)
byte_perm = formula_op(
    "byte_perm",
    "Four of the eight bytes of `lhs` and then `rhs`, each chosen by three bits of a nibble of `selector`.",
    _picked_bytes,
    [UINT32],
    "lhs rhs selector",
)
mul_hi = formula_op("mul_hi", "The high half of the full product.", _high_half, _SIGNED + _UNSIGNED, _PAIR)
mul24 = formula_op(
    "mul24",
    "The product of the low 24 bits of each.",
    lambda a, b: (a << 8 >> 8) * (b << 8 >> 8),
    _WORDS,
    _PAIR,
)
hadd = formula_op("hadd", "The mean, rounded down, with no overflow.", _mean(0), _WORDS, _PAIR)
rhadd = formula_op("rhadd", "The mean, rounded up, with no overflow.", _mean(1), _WORDS, _PAIR)


@math_op
def mul_i32_to_i64(lhs: object, rhs: object) -> Expr:
    """The full product of two INT32 as INT64, or of two UINT32 as UINT64."""
    a, b = math_operands(_WORDS, lhs=lhs, rhs=rhs)
    return Apply(INT64 if a.dtype.signed else UINT64, lambda a, b: _doubled(a) * _doubled(b), (a, b))


@math_op
def sad(lhs: object, rhs: object, addend: object) -> Expr:
    """The distance between two INT32 or UINT32, plus a UINT32 `addend`, as UINT32."""
    operands = *math_operands(_WORDS, lhs=lhs, rhs=rhs), *math_operands([UINT32], addend=addend)
    return Apply(UINT32, lambda a, b, c: (a.max(b) - a.min(b)).bits() + c, operands)
