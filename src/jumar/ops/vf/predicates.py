"""Mask registers.

A mask has one bit per byte of a register, and an op reads the first bit of each of its lanes. Here a mask
is a recipe that says where each of its bits comes from. Rearranging one costs no code, a constant one
folds away, and each op computes just the lanes that it reads, in the width in which it needs them.
"""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, replace

from jumar.base.chip import REGISTER_BYTES
from jumar.base.dtypes import BOOL, INT16, UINT8, UINT64, DataType, integer_type
from jumar.emit import Value
from jumar.ir.expr import Apply, Const, Expr, as_index
from jumar.ir.values import Composite

MASK_BITS = REGISTER_BYTES
UNSET = -1
_PLANES = 4  # of 64 bits each: plane k holds the bits 4i + k

# Takes a source and some of its positions, and gives one BOOL lane for each; false for UNSET.
Reader = Callable[[Value, Sequence[int]], Value]


@dataclass(frozen=True, eq=False)
class Part:
    read: Reader
    source: Expr
    positions: tuple[int, ...]  # per bit of the mask


@dataclass(frozen=True, eq=False)
class Mask(Composite):
    """The union of its parts. `dtype` is the type that it was made for."""

    dtype: DataType
    parts: tuple[Part, ...]
    planes: tuple[Expr, ...] = ()  # if it was made of those

    def bits(self, wanted: Iterable[int]) -> Expr:
        """One BOOL lane per wanted bit."""
        wanted = tuple(wanted)
        parts = self.rearranged(wanted).parts or (Part(_read_constant, _ANY, (UNSET,) * len(wanted)),)

        def read(*sources: Value) -> Value:
            lanes = (part.read(source, part.positions) for part, source in zip(parts, sources, strict=True))
            return functools.reduce(operator.or_, lanes)

        return Apply(BOOL, read, tuple(part.source for part in parts), len(wanted))

    def at(self, lanes: int) -> Expr:
        """As an op on that many lanes reads it."""
        return self.bits(first_bits(lanes))

    def known(self, lanes: int) -> list[bool] | None:
        """The lanes, if they are constant."""
        parts = self.rearranged(first_bits(lanes)).parts
        if any(part.read is not _read_constant for part in parts):
            return None
        return [any(part.positions[lane] != UNSET for part in parts) for lane in range(lanes)]

    def leading(self, lanes: int) -> Expr | None:
        """How many lanes are active, if those are sure to be the first ones."""
        known = self.known(lanes)
        if known is not None:
            return as_index(sum(known)) if known == sorted(known, reverse=True) else None
        part, *others = self.rearranged(first_bits(lanes)).parts
        step = part.positions[1]
        if others or part.read is not _read_count or part.positions != tuple(i * step for i in range(lanes)):
            return None
        return (part.source + (step - 1)) // step

    def rearranged(self, origins: Sequence[int]) -> Mask:
        """Bit i of the result is bit `origins[i]` of this mask."""
        parts = (
            replace(part, positions=tuple(UNSET if bit == UNSET else part.positions[bit] for bit in origins))
            for part in self.parts
        )
        return Mask(self.dtype, tuple(part for part in parts if max(part.positions) != UNSET))

    def __or__(self, other: Mask) -> Mask:
        return Mask(self.dtype, self.parts + other.parts)

    @property
    def finest_lanes(self) -> int:
        """The fewest lanes that show every bit that may be set."""
        used = {
            bit for part in self.parts for bit, position in enumerate(part.positions) if position != UNSET
        }
        return next(lanes for lanes in (64, 128, 256) if used <= set(first_bits(lanes)))

    @property
    def signature(self) -> Hashable:
        return Mask

    @property
    def leaves(self) -> tuple[Expr, ...]:
        planes = (self.bits(range(plane, MASK_BITS, _PLANES)) for plane in range(_PLANES))
        return self.planes or tuple(Apply(UINT64, _as_word, (plane,)) for plane in planes)

    def with_leaves(self, leaves: Sequence[Expr]) -> Mask:
        parts = (
            Part(
                _read_bits,
                word,
                tuple(b // _PLANES if b % _PLANES == plane else UNSET for b in range(MASK_BITS)),
            )
            for plane, word in enumerate(leaves)
        )
        return Mask(self.dtype, tuple(parts), tuple(leaves))


def first_bits(lanes: int) -> range:
    return range(0, MASK_BITS, MASK_BITS // lanes)


def spread(positions: Sequence[int]) -> tuple[int, ...]:
    """Puts one position in the first bit of each lane."""
    step = MASK_BITS // len(positions)
    return tuple(UNSET if bit % step else positions[bit // step] for bit in range(MASK_BITS))


def constant_mask(dtype: DataType, active: Sequence[bool]) -> Mask:
    return Mask(dtype, (Part(_read_constant, _ANY, spread([0 if lane else UNSET for lane in active])),))


def counted_mask(dtype: DataType, count: Expr, lanes: int) -> Mask:
    """`count` is an INT64 from 0 to `lanes`."""
    return Mask(dtype, (Part(_read_count, count, spread(range(lanes))),))


def mask_of_flags(dtype: DataType, flags: Expr) -> Mask:
    return Mask(dtype, (Part(_read_flags, flags, spread(range(flags.lanes))),))


def mask_of_bits(dtype: DataType, source: Expr, positions: Sequence[int]) -> Mask:
    """`positions` count the bits of an integer or a vector, from the least one of its first byte."""
    return Mask(dtype, (Part(_read_bits, source, tuple(positions)),))


_ANY = Const(BOOL, 1)


def _read_constant(source: Value, positions: Sequence[int]) -> Value:
    active = [int(position != UNSET) for position in positions]
    if len(set(active)) == 1:
        return source.function.constant(BOOL, active[0], len(active))
    return source.function.vector(BOOL, active)


def _read_count(count: Value, positions: Sequence[int]) -> Value:
    dtype = _lane_type(len(positions), signed=True) if len(positions) < MASK_BITS else INT16
    limits = [MASK_BITS if position == UNSET else position for position in positions]
    return count.function.vector(dtype, limits) < count.cast(dtype)


def _read_flags(flags: Value, positions: Sequence[int]) -> Value:
    if list(positions) == list(range(flags.lanes)):
        return flags
    # CPUs shuffle bytes far better than bits.
    picks = [flags.lanes if position == UNSET else position for position in positions]
    bytes_ = flags.cast(UINT8)
    return bytes_.shuffle(picks, bytes_.of(0)).ne(0)


def _read_bits(source: Value, positions: Sequence[int]) -> Value:
    dtype = UINT8 if source.lanes else _lane_type(len(positions), signed=False)
    words = source.bitcast(dtype, max(1, source.lanes) * source.dtype.size // dtype.size)
    holders = words.shuffle([max(position, 0) // dtype.bits for position in positions])
    bits = [0 if position == UNSET else 1 << position % dtype.bits for position in positions]
    return (holders & source.function.vector(dtype, bits)).ne(0)


def _lane_type(lanes: int, *, signed: bool) -> DataType:
    return integer_type(min(32, 8 * REGISTER_BYTES // lanes), signed=signed)


def _as_word(flags: Value) -> Value:
    if flags.constant is not None:
        return flags.function.constant(UINT64, -flags.constant)
    return flags.bitcast(UINT64, 0)
