"""The marks of one SSA value, and how marks are joined and regrouped."""

from __future__ import annotations

from dataclasses import dataclass

from jumar.base.dtypes import BOOL, UINT8, UINT16, DataType, integer_type
from jumar.emit import Value
from jumar.ir.marks import Tag


@dataclass(frozen=True, eq=False)
class Mark:
    """A tag for each lane. A lane's tag counts as marked exactly if one of its `bits` is set.

    Tags with equal `terms` are equal, so a long formula of one operand costs nothing.
    """

    tag: Value
    bits: Value | None  # None: a marked lane is marked throughout
    terms: frozenset[str]

    @staticmethod
    def new(tag: Value, bits: Value | None = None) -> Mark:
        return Mark(tag, bits, frozenset() if tag.constant == Tag.CONSTANT else frozenset({tag.text}))

    @staticmethod
    def of_bits(tag: Value, bits: Value) -> Mark:
        """Lanes that are left with no marked bit count as written."""
        return Mark.new(bits.ne(0).select(tag, least(tag, Tag.WRITTEN.value)), bits)

    @property
    def is_marked(self) -> Value:
        return self.tag >= Tag.STALE.value

    @property
    def whole(self) -> Mark:
        return Mark(self.tag, None, self.terms)

    def bits_as(self, dtype: DataType) -> Value:
        """`dtype` is the unsigned type of a lane."""
        if self.bits is not None:
            return self.bits
        return (
            self.is_marked
            if dtype is BOOL
            else self.is_marked.select(self.tag.function.constant(dtype, -1), 0)
        )

    def splat(self, lanes: int) -> Mark:
        return self if self.tag.lanes == lanes else Mark.new(self.tag.splat(lanes))


def least(first: Value, second: Value | int) -> Value:
    return first.intrinsic("umin", second)


def worst(first: Value, second: Value) -> Value:
    if first.constant == Tag.CONSTANT or second.constant == Tag.CONSTANT:
        return second if first.constant == Tag.CONSTANT else first
    return first.intrinsic("umax", second)


def joined(first: Mark, second: Mark) -> Mark:
    """Of a result that depends on the whole of both."""
    if second.terms <= first.terms:
        return first.whole
    if first.terms <= second.terms:
        return second.whole
    return Mark(worst(first.tag, second.tag), None, first.terms | second.terms)


def combined(first: Mark, second: Mark) -> Mark:
    """Of two terms of a reduction."""
    if not first.terms or not second.terms or first.terms == second.terms:
        return joined(first, second)
    has_written = least(first.tag, second.tag).eq(Tag.WRITTEN.value)
    return tainted(joined(first, second), has_written)


def tainted(mark: Mark, where: Value | None = None) -> Mark:
    chosen = mark.is_marked if where is None else mark.is_marked & where
    return Mark.new(chosen.select(mark.tag | Tag.TAINTED.value, mark.tag))


def steered(mark: Mark, control: Mark, dtype: DataType | None) -> Mark:
    """Of a value that `control` chose. A written choice does not make a constant a written term."""
    if not control.terms:
        return mark
    control = control.splat(mark.tag.lanes)
    tag = control.is_marked.select(worst(mark.tag, control.tag), mark.tag)
    if mark.bits is None or dtype is None:
        return Mark.new(tag)
    return Mark.new(tag, mark.bits | control.whole.bits_as(dtype))


def regrouped(tag: Value, lanes: int) -> Value:
    """For the same bytes in other lanes: a tag is repeated, or neighbours give the worst of theirs."""
    if tag.lanes == lanes:
        return tag
    if not lanes:
        return tag.reduce("umax")
    if not tag.lanes:
        return tag.splat(lanes)
    while tag.lanes > lanes:
        pairs = tag.bitcast(UINT16)
        tag = worst(pairs.cast(UINT8), (pairs >> 8).cast(UINT8))
    while tag.lanes < lanes:
        factor = min(lanes // tag.lanes, 4)
        tag = (tag.cast(integer_type(8 * factor)) * int.from_bytes(b"\1" * factor, "little")).bitcast(UINT8)
    return tag
