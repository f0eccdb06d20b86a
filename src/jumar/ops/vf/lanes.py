"""Ops that fill registers, or move elements between lanes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from jumar.base.dtypes import FP32, INT32, INT64, DataType, integer_type
from jumar.emit import Value
from jumar.ir.expr import Expr
from jumar.ops import formulas
from jumar.ops.vf.enums import DuplicatePos, IndexOrder, MergeMode, PackPart
from jumar.ops.vf.operands import (
    ANY_TYPE,
    FLOATS,
    INTEGERS,
    as_wide,
    compute,
    compute_two,
    element,
    element_type,
    lanewise,
    mask,
    option,
    previous,
    register,
    vf_op,
    viewed_as,
)
from jumar.ops.vf.predicates import MASK_BITS, UNSET, Mask, constant_mask
from jumar.ops.vf.reductions import moved_up, running_sums
from jumar.ops.vf.values import Register, held_as, lanes_of

FAMILY = "Vector functions: lanes"
Bits = Register | Mask


@vf_op(FAMILY)
def full(
    src: object,
    preg: Mask | None = None,
    /,
    *,
    dtype: DataType | None = None,
    mode: MergeMode | None = None,
    pos: DuplicatePos | None = None,
) -> Register:
    """A scalar, or the first (default) or last lane of a register, in every active lane."""
    lane = 0
    if isinstance(src, Register):
        dtype = element_type(dtype, src.dtype)
        value: Any = viewed_as(src, dtype)
        if option(pos, "pos", DuplicatePos.LOWEST) is DuplicatePos.HIGHEST:
            lane = value.lanes - 1
    else:
        dtype = element_type(dtype, _implied_type(src), {each for each in ANY_TYPE if each.bits >= 8})
        value = element(src, "src", held_as(dtype))
    if preg is None:
        preg = constant_mask(dtype, [True] * lanes_of(dtype))
    return lanewise(dtype, lambda x: x.lane(lane) if x.lanes else x, preg, mode, value)


def _implied_type(number: object) -> DataType:
    old = previous()
    if isinstance(old, Register):
        return old.dtype
    if isinstance(number, Expr):
        return number.dtype
    return INT64 if isinstance(number, int) else FP32


@vf_op(FAMILY)
def arange(
    start: object, dtype: DataType | None = None, *, index_order: IndexOrder | None = None
) -> Register:
    """start, start + 1 and so on. With DECREASE_ORDER, the same numbers from the last to the first."""
    dtype = element_type(dtype, None, INTEGERS | FLOATS)
    steps = list(range(lanes_of(dtype)))
    if option(index_order, "index_order", IndexOrder.INCREASE_ORDER) is IndexOrder.DECREASE_ORDER:
        steps.reverse()

    def counted(first: Value) -> Value:
        return formulas.add(first.function.vector(first.dtype, steps), first)

    return compute(dtype, counted, element(start, "start", dtype))


@vf_op(FAMILY)
def unsqueeze(preg: Mask, /) -> Register:
    """Each lane gets the number of active lanes before it."""
    made_for = mask(preg).dtype
    chosen = made_for if made_for in INTEGERS else integer_type(8 * made_for.size)
    return compute(chosen, lambda on: running_sums(moved_up(on.cast(chosen), 1)), preg.at(lanes_of(chosen)))


def interleaving(lanes: int) -> list[int]:
    """Over two registers, one after the other."""
    return [lane // 2 + lane % 2 * lanes for lane in range(2 * lanes)]


def deinterleaving(lanes: int) -> list[int]:
    return [*range(0, 2 * lanes, 2), *range(1, 2 * lanes, 2)]


def _permuted(src0: Any, src1: Any, dtype: Any, order: Any) -> tuple[Any, Any]:
    if isinstance(src0, Mask):
        dtype = element_type(dtype, src0.dtype)
        bits = [lane * dtype.size + bit for lane in order(lanes_of(dtype)) for bit in range(dtype.size)]
        first, second = replace(src0, dtype=dtype), mask(src1, "src1")
        return _from_masks(first, second, bits[:MASK_BITS]), _from_masks(first, second, bits[MASK_BITS:])
    dtype = element_type(dtype, register(src0, "src0").dtype)
    lanes, picks = lanes_of(dtype), order(lanes_of(dtype))

    def shuffled(a: Value, b: Value) -> list[Value]:
        return [a.bits().shuffle(half, b.bits()) for half in (picks[:lanes], picks[lanes:])]

    return compute_two(dtype, shuffled, viewed_as(src0, dtype), viewed_as(as_wide(src1, "src1", src0), dtype))


def _from_masks(first: Mask, second: Mask, bits: Sequence[int]) -> Mask:
    from_first = first.rearranged([bit if bit < MASK_BITS else UNSET for bit in bits])
    return from_first | second.rearranged([UNSET if bit < MASK_BITS else bit - MASK_BITS for bit in bits])


@vf_op(FAMILY)
def interleave(src0: Bits, src1: Bits, /, *, dtype: DataType | None = None) -> tuple[Any, Any]:
    """The lanes of two registers, or two masks, in turns: src0[0], src1[0], src0[1] and so on."""
    return _permuted(src0, src1, dtype, interleaving)


@vf_op(FAMILY)
def de_interleave(src0: Bits, src1: Bits, /, *, dtype: DataType | None = None) -> tuple[Any, Any]:
    """The even lanes of src0 and then of src1; and likewise the odd ones. For registers or masks."""
    return _permuted(src0, src1, dtype, deinterleaving)


def _is_upper(part: object) -> bool:
    return option(part, "part", PackPart.LOWER) is PackPart.UPPER


@vf_op(FAMILY)
def pack(src: Bits, /, *, part: PackPart | None = None, dtype: DataType | None = None) -> Bits:
    """The low half of each element, or every second bit of a mask, in the half that `part` names."""
    upper = _is_upper(part)
    if isinstance(src, Mask):
        kept, empty = list(range(0, MASK_BITS, 2)), [UNSET] * (MASK_BITS // 2)
        return src.rearranged(empty + kept if upper else kept + empty)
    source = register(src, "src", {each for each in INTEGERS if each.bits > 8})
    narrow = element_type(dtype, None, {each for each in INTEGERS if 2 * each.bits == source.dtype.bits})

    def packed(x: Value) -> Value:
        low = x.cast(narrow)
        return low.of(0).concat(low) if upper else low.concat(low.of(0))

    return compute(narrow, packed, source)


@vf_op(FAMILY)
def unpack(src: Bits, /, *, part: PackPart | None = None, dtype: DataType | None = None) -> Bits:
    """The half that `part` names, with each element, or bit of a mask, made twice as wide."""
    upper = _is_upper(part)
    if isinstance(src, Mask):
        return src.rearranged(
            [UNSET if bit % 2 else (bit + upper * MASK_BITS) // 2 for bit in range(MASK_BITS)]
        )
    source = register(src, "src", {each for each in INTEGERS if each.bits <= INT32.bits})
    wide = element_type(dtype, None, {each for each in INTEGERS if each.bits == 2 * source.dtype.bits})
    half = source.lanes // 2
    return compute(wide, lambda x: x.part(upper * half, half).cast(wide), source)
