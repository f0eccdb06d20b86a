"""Finds a kernel's stages, and the pipes on which each touches each group of tiles."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from jumar.base.enums import CoreKind, PipeType
from jumar.base.errors import InvalidOperation
from jumar.base.locations import Location
from jumar.frontend.walker import Walker
from jumar.ir.builder import memory_operands
from jumar.ir.program import Issue, Statement, walk
from jumar.ir.values import Ptr, Tile
from jumar.ops.resources.groups import Buffer, TurnsTaken


@dataclass(eq=False)
class Stage:
    name: str
    node: ast.Call
    location: Location
    core: CoreKind
    loop: ast.stmt
    pipes: dict[Buffer, list[PipeType]] = field(default_factory=dict)
    delay: int = 0  # how many iterations it runs behind the loop


class Survey:
    def __init__(self) -> None:
        self.nests: dict[ast.stmt, dict[ast.Call, Stage]] = {}  # by the outermost loop around them

    def enter_loop(self, walker: Walker, node: ast.stmt) -> None:
        if not walker.builder.loop_depth:
            walker.builder.state(TurnsTaken).clear()

    def leave_loop(self, walker: Walker, node: ast.stmt) -> None:
        if node in self.nests:
            _check_outside_stages(walker)

    def leave_kernel(self, walker: Walker) -> None:
        pass

    def call_stage(
        self,
        walker: Walker,
        node: ast.Call,
        name: str,
        arguments: list[object],
        run: Callable[[list[object]], object],
    ) -> None:
        builder, loops = walker.builder, walker.frame.loops
        _check_place(walker, name)
        stage = Stage(name, node, walker.location(node), builder.core, loops[-1].node)
        self.nests.setdefault(loops[0].node, {})[node] = stage
        statements: list[Statement] = []
        turns = builder.state(TurnsTaken)
        outside = len(turns)
        with builder.inside(statements):
            if run(arguments) is not None:
                raise InvalidOperation(f"the stage {name} must not return a value", hint="write it to a tile")
        del turns[outside:]
        for issue, buffer in _accesses(statements):
            pipes = stage.pipes.setdefault(buffer, [])
            if issue.pipe not in pipes:
                pipes.append(issue.pipe)


def _check_place(walker: Walker, name: str) -> None:
    frame, builder = walker.frame, walker.builder
    if frame.caller or not frame.loops or builder.section is None:
        raise InvalidOperation(
            f"the stage {name} must be called by the kernel itself, in a section inside a loop",
            hint="write `for i in pl.range(n):`, and in it one `with pl.section_...():` per stage",
        )
    if builder.statements is not frame.loops[-1].header.loop.body:
        raise InvalidOperation(
            f"the stage {name} is called under a run-time condition",
            hint="move the condition into the stage: every stage runs in every iteration",
        )


def _check_outside_stages(walker: Walker) -> None:
    """The loop has just been added to the builder, without the statements of its stages."""
    builder = walker.builder
    sites = builder.tables.sites
    accesses = [(buffer, sites[issue.site].location) for issue, buffer in _accesses(builder.statements[-1:])]
    for buffer, where in (*builder.state(TurnsTaken), *accesses):
        if buffer.has_events:
            raise InvalidOperation(
                f"{buffer.name} has fwd_ids or bwd_ids, and is used in the loop but outside its stages",
                hint="move it into a stage: only those get events",
                location=where,
            )


def _accesses(statements: list[Statement]) -> Iterator[tuple[Issue, Buffer]]:
    for statement in walk(statements):
        if isinstance(statement, Issue) and statement.work:
            for operand in memory_operands(statement.work.operands):
                if not isinstance(operand, Ptr):
                    buffers = operand.buffers if isinstance(operand, Tile) else operand.rings
                    yield from ((statement, buffer) for buffer in buffers)
