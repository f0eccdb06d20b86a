"""Runs each stage its delay behind the loop, with the arguments of its own iteration."""

from __future__ import annotations

import ast
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from jumar.base.dtypes import INT64
from jumar.base.enums import PipeType
from jumar.base.errors import InvalidOperation, NotSupported
from jumar.frontend.pipeline import restrictions
from jumar.frontend.pipeline.plan import Plan
from jumar.frontend.pipeline.survey import Stage
from jumar.frontend.values import map_scalars
from jumar.frontend.walker import Walker
from jumar.ir.builder import Builder, Call, memory_operands
from jumar.ir.expr import Array, Element, Expr, Index, as_index, constant_of
from jumar.ir.values import Tensor, Tile
from jumar.ops import system
from jumar.ops.resources.pointers import slot_of
from jumar.ops.resources.structs import frozen, like


@dataclass
class _Running:
    """A stage in the pass for its core."""

    run: Callable[[list[object]], object]
    calls: Element  # how many iterations have reached the stage's call
    arguments: list[Any]
    rings: dict[int, Array] = field(default_factory=dict)  # by id(): each run-time scalar's latest values


class Schedule:
    def __init__(self, plans: dict[ast.stmt, Plan]) -> None:
        self.plans = plans
        self.running: dict[Stage, _Running] = {}

    def enter_loop(self, walker: Walker, node: ast.stmt) -> None:
        """Sets the events of the first waits, which have no earlier iteration to wait for."""
        if node not in self.plans:
            return
        builder = walker.builder
        restrictions.check_stages(walker, self.plans[node].stages)
        if builder.mixed and node is not next(iter(self.plans)):
            walker.announce("system.sync_all", node)
            system.sync_all()
        for handover in self.plans[node].handovers:
            for turn in range(handover.lag):
                _signal(
                    builder, system.set_cross_core, handover.setter, handover.set_pipe, handover.ids, turn
                )

    def call_stage(
        self,
        walker: Walker,
        node: ast.Call,
        name: str,
        arguments: list[object],
        run: Callable[[list[object]], object],
    ) -> None:
        builder, plan = walker.builder, self.plans[walker.frame.loops[0].node]
        stage = next(stage for stage in plan.stages if stage.node is node)
        state = _Running(run, Element(INT64, Array([0]), as_index(0)), arguments)
        self.running[stage] = state
        turn = builder.let(state.calls)
        builder.assign(state.calls, turn + 1)
        if stage.delay == 0:
            _run_stage(builder, plan, stage, turn, lambda: run(_in_slots(arguments, turn)))
            return

        def save(value: Expr) -> Expr:
            ring = state.rings.setdefault(id(value), Array([0] * (stage.delay + 1)))
            builder.assign(Element(value.dtype, ring, turn % (stage.delay + 1)), value)
            return value

        _check_tiles(stage, arguments, walker.frame.loops[0].header.first_descriptor)
        state.arguments = frozen(arguments)
        map_scalars(state.arguments, save)
        self._run_delayed(builder, plan, stage, turn)

    def leave_loop(self, walker: Walker, node: ast.stmt) -> None:
        """Lets the delayed stages catch up, and takes the events that nothing else will wait for."""
        if node not in self.plans:
            return
        builder, plan = walker.builder, self.plans[node]
        delayed = [stage for stage in plan.stages if stage.core is builder.core and stage.delay]
        if delayed:
            outer, builder.section = builder.section, builder.core
            with builder.loop(0, max(stage.delay for stage in delayed)) as extra:
                for stage in delayed:
                    self._run_delayed(builder, plan, stage, self.running[stage].calls + extra)
            builder.section = outer
        for handover in plan.handovers:
            for turn in range(handover.lag):
                _signal(
                    builder, system.wait_cross_core, handover.waiter, handover.wait_pipe, handover.ids, turn
                )

    def leave_kernel(self, walker: Walker) -> None:
        if walker.frame.loops and walker.frame.loops[0].node in self.plans:
            raise NotSupported(
                "`return` inside a pipelined loop would skip the stages and events that are still due",
                hint="leave each loop with `break`, and return after the outermost",
            )

    def _run_delayed(self, builder: Builder, plan: Plan, stage: Stage, now: Expr) -> None:
        state, turn = self.running[stage], builder.let(now - stage.delay)

        def restore(value: Expr) -> Expr:
            return builder.let(Element(value.dtype, state.rings[id(value)], turn % (stage.delay + 1)))

        def run() -> None:
            state.run(_in_slots(map_scalars(state.arguments, restore), turn))

        with builder.when((turn >= 0) & (turn < state.calls)):
            _run_stage(builder, plan, stage, turn, run)


def _check_tiles(stage: Stage, arguments: list[object], first_in_loop: int) -> None:
    """By the time a delayed stage runs, a view that the loop makes is that of a later iteration."""
    for operand in memory_operands(arguments):
        if isinstance(operand, Tile) and (constant_of(operand.handle) or -1) >= first_in_loop:
            raise InvalidOperation(
                f"the stage {stage.name} is given a tile or view that is made inside the pipelined loop",
                hint="make it inside the stage, or before the loop",
            )


def _in_slots(value: object, turn: Expr) -> Any:
    if isinstance(value, list | tuple):
        return like(value, [_in_slots(item, turn) for item in value])
    return slot_of(value, turn) if isinstance(value, Tensor) and value.rings else value


def _run_stage(builder: Builder, plan: Plan, stage: Stage, turn: Expr, body: Callable[[], object]) -> None:
    for handover in plan.handovers:
        if handover.waiter is stage:
            _signal(builder, system.wait_cross_core, stage, handover.wait_pipe, handover.ids, turn)
    body()
    for handover in plan.handovers:
        if handover.setter is stage:
            _signal(builder, system.set_cross_core, stage, handover.set_pipe, handover.ids, turn)


def _signal(
    builder: Builder, op: Callable[..., None], stage: Stage, pipe: PipeType, ids: tuple[int, ...], turn: Index
) -> None:
    if stage.core is builder.core:
        builder.call = Call(f"system.{op.__name__}", stage.location)
        position = turn % len(ids)
        event = ids[position] if isinstance(position, int) else Element(INT64, Array(list(ids)), position)
        op(pipe=pipe, event_id=builder.let(as_index(event)))
