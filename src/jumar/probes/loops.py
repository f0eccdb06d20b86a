"""The user's `for` loops round each statement of a program that is already built."""

from __future__ import annotations

from collections.abc import Iterator

from jumar.ir.expr import Expr, Var
from jumar.ir.program import Assign, If, Inline, Issue, Loop, Scope, Statement, Subprogram
from jumar.ir.threads import ThreadNumber

Counters = tuple[tuple[str, Expr], ...]


def blocks_of(block: list[Statement], counters: Counters = ()) -> Iterator[tuple[list[Statement], Counters]]:
    """This list of statements and all inside it, each with the variables of its loops, outermost first."""
    yield block, counters
    for statement in block:
        if isinstance(statement, Issue) and statement.work:
            for function in functions_of(statement.work):
                thread = [("thread", ThreadNumber())] if function.is_threaded else []
                yield from blocks_of(function.body, (*counters, *thread))
        elif isinstance(statement, If):
            yield from blocks_of(statement.then, counters)
            yield from blocks_of(statement.otherwise, counters)
        elif isinstance(statement, Scope):
            yield from blocks_of(statement.body, counters)
        elif isinstance(statement, Loop):
            stepped = [step.target for step in statement.step if isinstance(step, Assign)]
            named = [(each.name, each) for each in stepped if isinstance(each, Var) and each.name]
            yield from blocks_of(statement.body, (*counters, *named))


def functions_of(work: Inline) -> list[Subprogram]:
    return [operand for operand in work.operands if isinstance(operand, Subprogram)]
