"""How a loop carries a value that has mutable storage, which the same line fills again in the next turn."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from jumar.base.dtypes import INT64
from jumar.base.errors import InvalidOperation
from jumar.ir.builder import current
from jumar.ir.expr import Var, choose
from jumar.ir.program import Assign, Statement
from jumar.ir.values import Tile, TileField
from jumar.ops.resources.structs import Stored


@dataclass
class Carrier:
    """`receive` gives the statements for the end of a path into a turn, and `begin` those for its start."""

    inside: Any  # what the body sees
    receive: Callable[[Any], list[Statement]]
    begin: list[Statement]


def of_struct(initial: Stored) -> Carrier:
    inside, waiting = initial.blank(), initial.blank()
    return Carrier(inside, waiting.copying, inside.copying(waiting))


def of_array(initial: Stored, loop_depth: int) -> Carrier:
    """An array is never copied, so one that the loop declares ends with its turn."""
    variable, base = Var(INT64, mutable=True), Var(INT64)

    def receive(array: Stored) -> list[Statement]:
        if array.loop_depth > loop_depth:
            raise InvalidOperation(
                "an array that is declared in a loop cannot be carried into the next turn",
                hint="declare it before the loop",
            )
        return [Assign(variable, array.base)]

    return Carrier(initial.with_leaves([base]), receive, [Assign(base, variable)])


def of_tile(initial: Tile, first_in_loop: int) -> Carrier:
    """A tile with a descriptor from `first_in_loop` on moves to a spare one. Others stay themselves."""
    spare = current().new_tile(initial.type, 0)
    variable, handle = Var(INT64, mutable=True), Var(INT64)
    words = {field: Var(INT64, mutable=True) for field in TileField}

    def receive(tile: Tile) -> list[Statement]:
        return [Assign(variable, tile.handle), *(Assign(word, tile.field(f)) for f, word in words.items())]

    begin: list[Statement] = [Assign(spare.field(field), word) for field, word in words.items()]
    begin.append(Assign(handle, choose(variable < first_in_loop, variable, spare.handle)))
    return Carrier(initial.with_leaves([handle]), receive, begin)
