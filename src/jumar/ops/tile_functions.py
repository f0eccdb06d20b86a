"""Vector functions made of tile ops."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from jumar.base.enums import CoreKind, PipeType
from jumar.base.errors import InvalidOperation, InvalidType
from jumar.ir.builder import current, memory_operands
from jumar.ir.program import Issue, Statement, walk
from jumar.ir.values import Tile
from jumar.ops import checks


def call(arguments: list[Any], inline: Callable[[list[Any]], Any]) -> Any:
    """The chip fuses the ops into one instruction. V runs them in order, so issuing each gives the same."""
    builder = current()
    name = builder.call.op
    builder.require_core(CoreKind.VECTOR)
    builder.require_pipe(PipeType.V)
    for value in memory_operands(arguments):
        if not isinstance(value, Tile):
            raise InvalidType(
                f'{name} has mode="simd_tile" and takes tiles and scalars, got {checks.describe(value)}',
                hint="load the data into a tile first",
            )
    body: list[Statement] = []
    with builder.inside(body):
        result = inline(arguments)
    for statement in walk(body):
        if isinstance(statement, Issue) and statement.pipe is not PipeType.V:
            site = builder.tables.sites[statement.site]
            raise InvalidOperation(
                f'{site.op} does not run on V, so it cannot stand in a function with mode="simd_tile"',
                hint=f"move it to the kernel, before or after the call of {name}",
                location=site.location,
            )
    builder.statements.extend(body)
    return result
