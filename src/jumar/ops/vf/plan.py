"""The memory accesses in a vector function's text, as native/check/address_log.h describes them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum, IntFlag
from typing import Any

from jumar.base.chip import CAPACITY, REGISTER_BYTES
from jumar.base.enums import Space
from jumar.base.errors import NotSupported
from jumar.ir.expr import Apply, Var
from jumar.ir.program import Assign, Inline, Statement, Subprogram, walk
from jumar.ir.sites import Diagnostic, Tables

LOG_WORDS = 1 << 17
RESERVE_WORDS = LOG_WORDS // 4  # the most that is logged between two checks for room
_REGISTER_NAMES = 31


class Kind(IntEnum):
    LOAD = 0
    STORE = 1
    BARRIER = 2


class Order(IntFlag):
    NONE = 0
    STORE_LOAD = 1
    LOAD_STORE = 2
    STORE_STORE = 4


def _hazard(severity: str, what: str, mode: str) -> Diagnostic:
    return Diagnostic(
        "race",
        severity,
        f"{{op}} {what} ({{2}} bytes of `{{names[0]}}`, from its byte {{1}}).",
        "Inside one vector function, only mem_bar orders accesses through different registers.",
        barrier=f"vf.mem_bar(mode=pl.MemBarMode.{mode})",
        other_site=0,
        is_check=True,
    )


_STALE = "may read bytes before an earlier store has written them"
_OVERTAKEN = "may be overwritten by an earlier store"
_EARLY = "may overwrite bytes before an earlier load has read them"
_IN_PART = ", which matters if those lanes are used"
_WRONG_KIND = "; the mem_bar between them is of the wrong kind"

# In the order of `Fault`. The values are the other site, the offset in the tile and a size.
_DIAGNOSTICS = (
    _hazard("error", _STALE, "VST_VLD"),
    _hazard("error", _STALE + _WRONG_KIND, "VST_VLD"),
    _hazard("warning", _STALE + _IN_PART, "VST_VLD"),
    _hazard("error", _OVERTAKEN, "VST_VST"),
    _hazard("error", _OVERTAKEN + _WRONG_KIND, "VST_VST"),
    _hazard("error", _EARLY, "VLD_VST"),
    _hazard("warning", _EARLY + _IN_PART, "VLD_VST"),
    Diagnostic(
        "misuse",
        "error",
        "{op} needs an address that is a multiple of {2} bytes, but gets byte {1} of `{names[0]}`.",
        "The chip faults on this. Pad the rows, or use vf.load and vf.store, which take any address.",
    ),
    Diagnostic(
        "out-of-bounds",
        "warning",
        "{op} writes {2} bytes from byte {1} of `{names[0]}`, which goes beyond that tile.",
        "Mask the store with vf.update_mask, or make the tile larger.",
        is_check=True,
    ),
)


@dataclass(eq=False)
class Point:
    """One access or barrier. It logs a run of bytes, or else `pieces` addresses of `piece` bytes each."""

    site: int
    kind: Kind
    element: int = 1
    alignment: int = 1
    tile: int = -1
    registers: tuple[str, ...] = ()
    piece: int = 0
    pieces: int = 1


def point_of(statement: Statement) -> Point | None:
    first = statement.operands[0] if isinstance(statement, Inline) and statement.operands else None
    return first if isinstance(first, Point) else None


def points_in(statements: list[Statement]) -> list[Point]:
    return [point for statement in walk(statements) if (point := point_of(statement))]


@dataclass(eq=False)
class Plan:
    numbers: dict[Point, int]
    dependencies: list[tuple[int, int]]
    has_junk: bool
    site: int = 0  # of the instruction

    @classmethod
    def of(cls, subprogram: Subprogram, has_junk: bool) -> Plan:
        numbers = {point: number for number, point in enumerate(points_in(subprogram.body))}
        pairs = sorted((numbers[store], numbers[load]) for store, load in _dependencies(subprogram))
        plan = cls(numbers, pairs, has_junk)
        if not plan.passes_between_checks:
            raise NotSupported(
                f"this vector function has more than {RESERVE_WORDS:,} loads and stores, "
                "counting each lane of a gather",
                hint="split it in two",
            )
        return plan

    @property
    def passes_between_checks(self) -> int:
        """Between the starts of two passes of loops, each point logs at most once."""
        return RESERVE_WORDS // (1 + sum(1 + point.pieces for point in self.numbers))

    def encoded(self, tables: Tables, tile_count: int, *, checks: bool) -> list[int]:
        words = [CAPACITY[Space.UB], int(checks), tile_count, len(self.numbers), len(self.dependencies)]
        words += map(tables.diagnostics.number, _DIAGNOSTICS)
        names: dict[str, int] = {}
        for point in self.numbers:
            registers = {
                1 << names.setdefault(name, len(names)) % _REGISTER_NAMES for name in point.registers
            }
            words += [point.site - self.site, int(point.kind), point.element, point.alignment, point.tile]
            words += [sum(registers), point.piece]
        words += [number for pair in self.dependencies for number in pair]
        words += [self._margin(tile, kind) for tile in range(tile_count) for kind in (Kind.LOAD, Kind.STORE)]
        return [1 + len(words), *words]

    def _margin(self, tile: int, kind: Kind) -> int:
        points = (point for point in self.numbers if point.kind is kind and point.tile in (tile, -1))
        return max(
            (0 if point.alignment > 1 or point.piece else REGISTER_BYTES for point in points), default=-1
        )


def _dependencies(subprogram: Subprogram) -> list[tuple[Point, Point]]:
    """Each store, with each load whose value may reach it."""
    flows: list[tuple[set[Var], tuple[Any, ...], Point | None]] = []
    for statement in walk(subprogram.body):
        if isinstance(statement, Assign):
            flows.append((set(_variables(statement.value)), (statement.target,), None))
        elif isinstance(statement, Inline):
            flows.append((set(_variables(statement.operands)), statement.results, point_of(statement)))
    loads: dict[Any, set[Point]] = defaultdict(set)  # by variable or store
    total = -1
    while total != (total := sum(map(len, loads.values()))):
        for inputs, outputs, point in flows:
            reaching = {load for variable in inputs for load in loads[variable]}
            if point and point.kind is Kind.LOAD:
                reaching.add(point)
            for output in (point,) if point and point.kind is Kind.STORE else outputs:
                loads[output] |= reaching
    return [(store, load) for store in list(loads) if isinstance(store, Point) for load in loads[store]]


def _variables(operand: Any) -> Iterator[Var]:
    if isinstance(operand, Var):
        yield operand
    elif isinstance(operand, Apply | list | tuple):
        for item in operand.arguments if isinstance(operand, Apply) else operand:
            yield from _variables(item)
