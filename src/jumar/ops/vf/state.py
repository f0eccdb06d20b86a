"""What is known about the vector function that is being compiled."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, field

from jumar.base.errors import InvalidOperation
from jumar.ir.builder import Call, Turn, current
from jumar.ir.expr import Var, as_index
from jumar.ir.program import Assign, Statement
from jumar.ir.values import Tile, TileField
from jumar.ops.vf.values import TileArgument, TilePointer, UnalignRegister


@dataclass
class VectorFunction:
    body: list[Statement]
    outer_loops: int  # how many of the frontend's loops enclose the call
    pointers: dict[Tile, TilePointer] = field(default_factory=dict)
    latest_stores: dict[UnalignRegister, Call] = field(default_factory=dict)
    counters: dict[Hashable, Var] = field(default_factory=dict)
    has_junk: bool = False  # it may use lanes of a register that has no value yet

    def pointer_to(self, tile: Tile, name: str) -> TilePointer:
        if tile not in self.pointers:
            argument = TileArgument(tile, name, len(self.pointers))
            self.pointers[tile] = TilePointer(argument, tile.field(TileField.ADDRESS), self.body)
        return self.pointers[tile]

    def counter(self, key: Hashable) -> Var:
        """An integer that is zero when the function starts."""
        if key not in self.counters:
            self.counters[key] = zero_on_entry(self.body)
        return self.counters[key]

    @property
    def loops(self) -> list[Turn]:
        """Of the function's own loops around this point, outermost first."""
        return current().turns[self.outer_loops :]


class Entered(list[VectorFunction]):
    """The vector functions so far. The last is the one being compiled."""


def zero_on_entry(block: list[Statement]) -> Var:
    zero = as_index(0)
    variable = Var(zero.dtype, mutable=True)
    block.insert(0, Assign(variable, zero))
    return variable


def vector_function() -> VectorFunction:
    builder = current()
    if builder.function_mode != "simd":
        raise InvalidOperation(
            f"{builder.call.op} can only be used inside a vector function",
            hint="move it into a function decorated with @pl.vector_function, and call that from the kernel",
        )
    return builder.state(Entered)[-1]
