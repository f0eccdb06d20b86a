"""How aligned loads and stores arrange the bytes that they move."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from jumar.base.chip import BLOCK_BYTES, REGISTER_BYTES
from jumar.base.dtypes import DataType, integer_type
from jumar.base.errors import InvalidArgument
from jumar.emit import Value
from jumar.ops import checks
from jumar.ops.vf.enums import LoadDist, StoreDist
from jumar.ops.vf.lanes import deinterleaving, interleaving

BLOCKS = REGISTER_BYTES // BLOCK_BYTES


@dataclass(frozen=True)
class Distribution:
    """`count` elements of type `unit` in memory. `arrange` makes registers of them, or them of registers."""

    meaning: str
    unit: DataType
    count: int
    arrange: Callable[..., Any]
    registers: int = 1
    masked: bool = True

    @property
    def size(self) -> int:
        return self.count * self.unit.size

    @property
    def alignment(self) -> int:
        return min(BLOCK_BYTES, self.size)


def _loads(unit: DataType) -> dict[str, Distribution]:
    lanes, per_block = REGISTER_BYTES // unit.size, BLOCK_BYTES // unit.size

    def picking(meaning: str, count: int, source: Callable[[int], int]) -> Distribution:
        return Distribution(
            meaning, unit, count, lambda x: x.shuffle([source(lane) for lane in range(lanes)])
        )

    def widening(ratio: int) -> Distribution:
        meaning = f"Each element in the low bits of a lane {ratio} times as wide, under zeros"
        return Distribution(meaning, unit, lanes // ratio, lambda x: x.cast(integer_type(unit.bits * ratio)))

    def split(x: Value) -> list[Value]:
        return [x.shuffle(deinterleaving(lanes)[start : start + lanes]) for start in (0, lanes)]

    return {
        "NORM": Distribution("One element in each lane", unit, lanes, lambda x: x),
        "BRC": picking("One element in all lanes", 1, lambda _: 0),
        "US": picking("Each element twice", lanes // 2, lambda lane: lane // 2),
        "DS": picking("Every second element", 2 * lanes, lambda lane: 2 * lane),
        "BLK": picking("One 32-byte block in all eight", per_block, lambda lane: lane % per_block),
        "E2B": picking("Eight elements, each over one block", BLOCKS, lambda lane: lane // per_block),
        "UNPK": widening(2),
        "UNPK4": widening(4),
        "DINTLV": Distribution(
            "Two registers: the even and the odd elements", unit, 2 * lanes, split, registers=2
        ),
    }


def _stores(unit: DataType) -> dict[str, Distribution]:
    lanes = REGISTER_BYTES // unit.size

    def narrowing(meaning: str, ratio: int) -> Distribution:
        narrow = integer_type(max(8, unit.bits // ratio))
        return Distribution(meaning, narrow, lanes, lambda x: x.bitcast(unit).cast(narrow))

    def joined(even: Value, odd: Value) -> Value:
        return even.bitcast(unit).shuffle(interleaving(lanes), odd.bitcast(unit))

    return {
        "NORM": narrowing("Each active lane", 1),
        "FIRST_ELEMENT": Distribution(
            "Lane 0, whatever the mask", unit, 1, lambda x: x.bitcast(unit).part(0, 1), masked=False
        ),
        "PACK": narrowing("The low half of each active lane, with no gaps", 2),
        "PACK4": narrowing("The low quarter of each active lane, with no gaps", 4),
        "INTLV": Distribution(
            "Two registers, lane by lane in turns, whatever the mask",
            unit,
            2 * lanes,
            joined,
            registers=2,
            masked=False,
        ),
    }


# The least and greatest element width that each one has. A name without a width takes the nearest.
_WIDTHS: Mapping[str, tuple[int, int]] = {
    "NORM": (8, 64),
    "BLK": (8, 64),
    "US": (8, 16),
    "DS": (8, 16),
    "E2B": (16, 32),
    "UNPK4": (8, 8),
    "PACK": (16, 64),
    "PACK4": (32, 32),
    "BRC": (8, 64),
    "FIRST_ELEMENT": (8, 64),
}


def distribution(dist: LoadDist | StoreDist, dtype: DataType) -> Distribution:
    name, _, width = dist.name.partition("_B")
    least, greatest = _WIDTHS.get(name, (8, 32))
    unit = integer_type(int(width) if width else min(max(dtype.bits, least), greatest))
    return (_loads if isinstance(dist, LoadDist) else _stores)(unit)[name]


def for_masks(dist: LoadDist | StoreDist, choices: Mapping[str, object]) -> Any:
    if dist.name not in choices:
        raise InvalidArgument(
            f"{checks.subject('dist')} {dist.name} does not apply to a mask", hint=f"use {', '.join(choices)}"
        )
    return choices[dist.name]
