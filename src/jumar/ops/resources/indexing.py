"""Indices into groups, tuples and arrays."""

from __future__ import annotations

from functools import cache

from jumar.base.errors import InvalidType, OutOfRange
from jumar.ir.builder import current
from jumar.ir.expr import Const, Expr, Index, choose
from jumar.ir.sites import Diagnostic
from jumar.ops import checks


def checked_index(index: object, length: int, container: str) -> Expr:
    """The index, within [0, length). At run time, one outside is reported and becomes 0."""
    if isinstance(index, slice | tuple):
        raise InvalidType(f"a {container} takes one integer index, not a slice or several indices")
    position = checks.integer(index, f"the index of a {container}")
    if isinstance(position, Const):
        if not 0 <= position.value < length:
            raise OutOfRange(
                f"index {position.value} is out of range for a {container} of {length}",
                hint=f"use an index from 0 to {length - 1}",
            )
        return position
    return report_outside(position, length, container)


def report_outside(position: Expr, length: Index, container: str) -> Expr:
    builder = current()
    position = builder.let(position)
    outside = builder.let((position < 0) | (position >= length))
    builder.report_if(outside, _outside(container), position, length)
    return builder.let(choose(outside, 0, position))


@cache
def _outside(container: str) -> Diagnostic:
    return Diagnostic(
        "out-of-bounds",
        "error",
        f"Index {{0}} is outside a {container} of {{1}}.",
        "Keep the index in range, for instance with `% {1}`.",
    )
