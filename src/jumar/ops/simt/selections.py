"""A thread's conditional expression is a select: unwritten data may pass through its condition."""

from __future__ import annotations

from jumar.ir.builder import current
from jumar.ir.expr import Apply, Var
from jumar.ir.program import Assign, If, Inline, Statement, walk
from jumar.ir.threads import Kind
from jumar.ops.simt.state import function


def mark_as_select(branch: If) -> None:
    """Call this after an expression's arms have been joined. One with an effect stays a branch."""
    if branch.site < 0 or _has_effects([*branch.then, *branch.otherwise]):
        return
    branch.site = -1
    joined = set(_assigned(branch.otherwise))
    for result in filter(joined.__contains__, _assigned(branch.then)):
        # It changes no value, and gives the result the condition's mark.
        steered = Apply(result.dtype, lambda flag, x: flag.select(x, x), (branch.condition, result))
        current().add(Assign(result, steered))


def _assigned(arm: list[Statement]) -> list[Var]:
    return [each.target for each in arm if isinstance(each, Assign) and isinstance(each.target, Var)]


def _has_effects(arms: list[Statement]) -> bool:
    writes = {point.statement for point in function().points if point.kind is not Kind.READ}
    return any(
        not isinstance(each.target, Var)
        if isinstance(each, Assign)
        else not isinstance(each, If | Inline) or each in writes
        for each in walk(arms)
    )
