"""Ops that join the lanes of one register. Lanes of the result that they do not name are zero."""

from __future__ import annotations

from jumar.base.chip import BLOCK_BYTES, REGISTER_BYTES
from jumar.base.dtypes import FP16, INT64, UINT8, UINT16, UINT64
from jumar.emit import Value
from jumar.emit.convert import constant, convert
from jumar.ir.traits import Trait
from jumar.ops import formulas
from jumar.ops.formulas import Formula
from jumar.ops.tile.control import saturate_as_set
from jumar.ops.vf.enums import BinType, HistType, MergeMode
from jumar.ops.vf.operands import (
    FLOATS,
    WIDE_INTEGERS,
    compute,
    destination,
    emitter_of,
    mask,
    option,
    register,
    vf_op,
    viewed_as,
    zeroing_only,
)
from jumar.ops.vf.predicates import Mask
from jumar.ops.vf.values import Register, lanes_of

FAMILY = "Vector functions: reductions"
Mode = MergeMode | None
_BLOCKS = REGISTER_BYTES // BLOCK_BYTES
_REDUCIBLE = WIDE_INTEGERS | FLOATS
_BY_BLOCKS = _REDUCIBLE - {INT64, UINT64}
_REDUCED = {"src": _REDUCIBLE, "src with datablock": _BY_BLOCKS}
_BYTE_VALUES = 256


def _tree(formula: Formula, x: Value, active: Value, results: int) -> Value:
    """Joins neighbours, and then neighbouring results, until `results` lanes are left. FP16 rounds once."""
    wide = formulas.widen(x)
    wide = active.select(wide, constant(wide, formulas.identity(formula, wide.dtype)))
    with x.function.combining():
        if results == 1:
            join = formulas.reduce_lanes if formula is formulas.add else formulas.reduce_halves
            wide = join(formula, wide)
        while wide.lanes > results:
            wide = formula(wide.shuffle(range(0, wide.lanes, 2)), wide.shuffle(range(1, wide.lanes, 2)))
    joined = convert(wide, x.dtype)
    return saturate_as_set(emitter_of(x), joined) if x.dtype is FP16 and formula is formulas.add else joined


def _padded(first: Value, like: Value) -> Value:
    if not first.lanes:
        return like.of(0).with_lane(0, first)
    return first.shuffle([min(lane, first.lanes) for lane in range(like.lanes)], first.of(0))


def _first_set(flags: Value) -> Value:
    """The index of the first true lane, or 0."""
    flags = flags if flags.lanes >= 64 else flags.concat(flags.of(0))
    words, found = flags.bitcast(UINT64, flags.lanes // 64), flags.function.constant(UINT64, 0)
    for number in reversed(range(words.lanes)):
        word = words.lane(number)
        zeros = flags.function.call("llvm.cttz.i64", UINT64, 0, word, "i1 0")
        found = word.ne(0).select(zeros + 64 * number, found)
    return found


def _reduce(formula: Formula, src: Register, preg: Mask, datablock: bool, merge_mode: Mode) -> Register:
    zeroing_only(merge_mode, "merge_mode")
    source = register(src, "src", _BY_BLOCKS if datablock else _REDUCIBLE)

    def reduced(x: Value, active: Value) -> Value:
        joined = _tree(formula, x, active, _BLOCKS if datablock else 1)
        result = _padded(joined, x)
        if datablock or formula is formulas.add:
            return result
        found = x.bits().eq(joined.bits())
        if x.dtype.floating:
            found |= formulas.ne(x, x)
        return result.with_lane(1, _first_set(found & active).from_word(x.dtype))

    return compute(source.dtype, reduced, source, mask(preg).at(source.lanes))


@vf_op(FAMILY, traits=Trait.COMPUTES | Trait.SUMS_LANES, dtypes=_REDUCED)
def reduce_sum(src: Register, preg: Mask, /, *, datablock: bool = False, merge_mode: Mode = None) -> Register:
    """Lane 0 gets the sum of the active lanes, added as a binary tree.

    With `datablock`, lane i gets the sum of the ith 32 bytes.
    """
    return _reduce(formulas.add, src, preg, datablock, merge_mode)


@vf_op(FAMILY, dtypes=_REDUCED)
def reduce_max(src: Register, preg: Mask, /, *, datablock: bool = False, merge_mode: Mode = None) -> Register:
    """Lane 0 gets the greatest active lane, or the first NaN, and lane 1 its index as an integer's bits.

    With `datablock`, lane i gets the greatest of the ith 32 bytes, and there is no index.
    """
    return _reduce(formulas.maximum, src, preg, datablock, merge_mode)


@vf_op(FAMILY, dtypes=_REDUCED)
def reduce_min(src: Register, preg: Mask, /, *, datablock: bool = False, merge_mode: Mode = None) -> Register:
    """Like `reduce_max`, for the least."""
    return _reduce(formulas.minimum, src, preg, datablock, merge_mode)


@vf_op(FAMILY, traits=Trait.COMPUTES | Trait.SUMS_PAIRS, dtypes=FLOATS)
def pair_reduce_sum(src: Register, preg: Mask, /, *, mode: Mode = None) -> Register:
    """Lane i of the lower half gets the sum of the active ones among lanes 2i and 2i + 1."""
    zeroing_only(mode)
    source = register(src, "src")

    def paired(x: Value, active: Value) -> Value:
        return _padded(_tree(formulas.add, x, active, x.lanes // 2), x)

    return compute(source.dtype, paired, source, mask(preg).at(source.lanes))


def running_sums(x: Value) -> Value:
    distance = 1
    with x.function.combining():
        while distance < x.lanes:
            x = x + moved_up(x, distance)
            distance *= 2
    return x


def moved_up(x: Value, distance: int) -> Value:
    return x.of(0).shuffle(range(x.lanes - distance, 2 * x.lanes - distance), x)


@vf_op(FAMILY)
def histograms(
    src: Register, preg: Mask, /, *, bin_type: BinType | None = None, hist_type: HistType | None = None
) -> Register:
    """`dst = histograms(...)` is `histogram_acc(dst, ...)`."""
    register(src, "src")
    old = destination(UINT16)
    return histogram_acc(old, src, preg, bin_type=bin_type, hist_type=hist_type)


@vf_op(FAMILY)
def histogram_acc(
    dst: Register,
    src: Register,
    preg: Mask,
    /,
    *,
    bin_type: BinType | None = None,
    hist_type: HistType | None = None,
) -> Register:
    """Adds to lane n of dst how many active bytes of src are at most n (default), or equal n (FREQUENCY).

    With BIN1, lane n stands for the value n + 128.
    """
    counts, source = viewed_as(register(dst, "dst"), UINT16), register(src, "src", [UINT8])
    upper = option(bin_type, "bin_type", BinType.BIN0) is BinType.BIN1
    cumulative = option(hist_type, "hist_type", HistType.ACCUMULATE) is HistType.ACCUMULATE

    def counted(old: Value, data: Value, active: Value) -> Value:
        f, bins = data.function, lanes_of(UINT16)
        items, weights, table = f.scratch(data.lanes), f.scratch(data.lanes), f.scratch(2 * _BYTE_VALUES)
        items.store(active.select(data, 0))
        weights.store(active)
        table.store(f.constant(UINT16, 0, _BYTE_VALUES))
        with f.combining(), f.loop(0, data.lanes) as lane:
            place = table + (items + lane).load(UINT8).cast(INT64) * 2
            place.store(place.load(UINT16) + (weights + lane).load(UINT8).cast(UINT16))
        found = (table + 2 * bins * upper).load(UINT16, bins)
        if cumulative:
            found = running_sums(found) + (table.load(UINT16, bins).reduce("add") if upper else 0)
        return old + found

    return compute(UINT16, counted, counts, source, mask(preg).at(source.lanes))
