"""Products of 8-bit floats, two steps along K at a time, on CPUs that have an instruction for that.

It takes pairs of BF16, which holds every such float. It adds the upper pair's product and then the lower's,
rounding each sum, so the bits are those of two multiply-adds. But it takes denormals for zeros. No operand
or product is that small, so only a sum that starts as one rules it out.
"""

from __future__ import annotations

from dataclasses import replace

from jumar.base.dtypes import FP8E4M3FN, FP8E5M2, FP32, HF8, UINT8, UINT16, UINT32, DataType
from jumar.emit import Emitter, Target, Value
from jumar.emit.convert import convert
from jumar.ops.cube.packing import Factor

_SIGN, _LEAST_NORMAL = 1 << 31, 1 << 23


def is_quick_on(target: Target) -> bool:
    """Intel's CPUs have the instruction too, but no faster."""
    return target.has("avx512bf16") and target.cpu.startswith("znver")


def can_pair(e: Emitter, left: Factor) -> bool:
    """Not with probes, which follow each product."""
    is_narrow = left.found.matrix.plane.dtype in (FP8E4M3FN, FP8E5M2, HF8) and left.dtype is FP32
    return is_quick_on(e.target) and is_narrow and not e.tables.has_breakpoints


def is_denormal(sums: Value) -> Value:
    return (sums.bits() & (_SIGN - 1)) - 1 < _LEAST_NORMAL - 1


def paired(e: Emitter, factor: Factor, depth: Value, *, is_left: bool) -> Factor:
    """Its elements are pairs. An odd K ends with -0 times +0, which changes no sum."""
    matrix = factor.found.matrix
    dtype = matrix.plane.dtype

    def widen(pair: Value, _line: Value, position: Value) -> Value:
        first, second = (convert(code.cast(UINT8).bitcast(dtype), FP32).bits() for code in (pair, pair >> 8))
        second = e.first_lanes(depth // 2 - position, pair.lanes).select(second, _SIGN * is_left)
        return first & 0xFFFF0000 | second >> 16

    plane = replace(matrix.plane, dtype=UINT16, strip=matrix.plane.strip // 2)
    found = factor.found._replace(matrix=replace(matrix, plane=plane))
    kind = None if factor.kind is None else factor.kind + len(DataType) * (1 + depth % 2)
    return replace(factor, found=found, widen=widen, dtype=UINT32, kind=kind)


def multiply_add(a: Value, b: Value, total: Value) -> Value:
    halves = f"<{2 * total.lanes} x bfloat>"
    pairs = (f"{halves} {each.like(f'bitcast {each} to {halves}', each.dtype).text}" for each in (a, b))
    return total.function.call("llvm.x86.avx512bf16.dpbf16ps.512", FP32, total.lanes, total, *pairs)
