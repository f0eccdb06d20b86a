"""The pipelined loops that no version of PyPTO Pro compiles."""

from __future__ import annotations

import ast
from collections import defaultdict
from collections.abc import Sequence

from jumar.base.errors import InvalidOperation
from jumar.frontend.pipeline.survey import Stage
from jumar.frontend.walker import Walker
from jumar.ops.resources.groups import Buffer


def check_stages(walker: Walker, stages: Sequence[Stage]) -> None:
    for number, stage in enumerate(stages):
        if any(earlier.name == stage.name for earlier in stages[:number]):
            raise InvalidOperation(
                f"the stage {stage.name} is called twice in one loop",
                hint="give each step a function of its own",
                location=stage.location,
            )
    _check_statements(walker, stages)
    _check_buffers(stages)


def _check_statements(walker: Walker, stages: Sequence[Stage]) -> None:
    """An `if` is passed over, since one on constants may choose between stages."""
    calls, body = {stage.node for stage in stages}, getattr(stages[0].loop, "body", [])
    holders = [statement for statement in body if not calls.isdisjoint(ast.walk(statement))]
    between = body[body.index(holders[0]) : body.index(holders[-1])]
    beside = [inner for holder in holders if isinstance(holder, ast.With) for inner in holder.body]
    for statement in (*between, *beside):
        if not isinstance(statement, ast.If) and calls.isdisjoint(ast.walk(statement)):
            raise InvalidOperation(
                "no statement can stand between two stages, or in a stage's section",
                hint="move it before the first stage's section, after the last one's, or into a stage",
                location=walker.location(statement),
            )


def _check_buffers(stages: Sequence[Stage]) -> None:
    users: defaultdict[Buffer, list[int]] = defaultdict(list)
    for number, stage in enumerate(stages):
        for buffer in stage.pipes:
            users[buffer].append(number)
    for buffer, numbers in users.items():
        if buffer.has_events and numbers != [numbers[0], numbers[0] + 1]:
            names = " and ".join(stages[number].name for number in numbers)
            raise InvalidOperation(
                f"{buffer.name} has fwd_ids or bwd_ids, and is used by {names}",
                hint="hand it from one stage to the next, or leave the ids out",
                location=buffer.location,
            )
