"""When each stage runs, and which events pass between stages."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise, permutations, product

from jumar.base.chip import EVENT_COUNT
from jumar.base.enums import CoreKind, PipeType
from jumar.base.errors import InvalidArgument, InvalidOperation, InvalidShape
from jumar.frontend.pipeline.survey import Stage, Survey
from jumar.ir.sites import Notice
from jumar.ops.pipeline import PipelineConfig
from jumar.ops.resources.groups import Buffer
from jumar.ops.versions import notice_of


@dataclass(frozen=True)
class Handover:
    """Iteration `t` of `waiter` follows iteration `t - lag` of `setter`, by event `ids[t % len(ids)]`."""

    setter: Stage
    set_pipe: PipeType
    waiter: Stage
    wait_pipe: PipeType
    ids: tuple[int, ...]
    lag: int


@dataclass(frozen=True)
class Plan:
    stages: list[Stage]
    handovers: list[Handover]
    notices: list[Notice]


def make_plans(survey: Survey, config: PipelineConfig, *, strict: bool) -> dict[ast.stmt, Plan]:
    """One for each nest of loops that has stages, in the order of the text."""
    nests = sorted(survey.nests, key=lambda loop: loop.lineno)
    if not nests:
        raise InvalidOperation(
            "the kernel has `pipeline=`, and calls no stage",
            hint="decorate the steps of its main loop with @pl.pipeline.stage",
        )
    preloads = [config.preload] * len(nests) if isinstance(config.preload, int) else config.preload
    if len(preloads) != len(nests):
        raise InvalidArgument(f"preload has {len(preloads)} entries for {len(nests)} pipelined loops")
    plans = {}
    for loop, preload in zip(nests, preloads, strict=True):
        stages = sorted(survey.nests[loop].values(), key=lambda stage: stage.node.lineno)
        _check_chain(stages)
        if preload:
            _set_delays(stages, preload)
        handovers = _Handovers(stages, strict)
        plans[loop] = Plan(stages, handovers.all(), handovers.notices)
    return plans


def _check_chain(stages: list[Stage]) -> None:
    for earlier, later in pairwise(stages):
        if later.loop is not earlier.loop:
            raise InvalidOperation(
                f"the stages {earlier.name} and {later.name} are in different loops of one nest",
                hint="put them in one loop, or in loops that no other loop encloses",
                location=later.location,
            )
        if later.core is earlier.core:
            raise InvalidOperation(
                f"the stages {earlier.name} and {later.name} both run on the {later.core.value} core",
                hint="stages alternate between cube and vector: join these two into one",
                location=later.location,
            )


def _set_delays(stages: list[Stage], preload: int) -> None:
    for number, stage in enumerate(stages):
        stage.delay = number % 2 + number // 2 * preload


class _Handovers:
    def __init__(self, stages: list[Stage], strict: bool) -> None:
        self.stages = stages
        self.strict = strict
        self.notices: list[Notice] = []
        buffers = sorted({buffer for stage in stages for buffer in stage.pipes}, key=_declaration_order)
        self.users = {buffer: [stage for stage in stages if buffer in stage.pipes] for buffer in buffers}
        self.shared = [buffer for buffer in buffers if self._is_shared(buffer)]
        taken = {id for buffer in buffers for id in (*buffer.fwd_ids, *buffer.bwd_ids)}
        self.free_ids = [id for id in range(EVENT_COUNT) if id not in taken]

    def all(self) -> list[Handover]:
        handovers = [handover for buffer in self.shared for handover in self._of_buffer(buffer)]
        for old, new in permutations(self.users, 2):
            if (old in self.shared or new in self.shared) and old.overlaps(new):
                handovers += self._of_reuse(old, new)
        return handovers

    def _is_shared(self, buffer: Buffer) -> bool:
        cores = {stage.core for stage in self.users[buffer]}
        return buffer.has_events and cores == set(CoreKind)

    def _of_buffer(self, buffer: Buffer) -> Iterator[Handover]:
        self._check_shared(buffer)
        producer, consumer = self.users[buffer]
        yield from _between(producer, buffer, consumer, buffer, buffer.fwd_ids, 0)
        yield from _between(consumer, buffer, producer, buffer, buffer.bwd_ids, buffer.depth)

    def _check_shared(self, buffer: Buffer) -> None:
        users, where = self.users[buffer], buffer.location
        if len(users) != 2:
            raise InvalidOperation(
                f"{buffer.name} is used by the stages {', '.join(stage.name for stage in users)}",
                hint="a buffer between cores has one producer and one consumer: add another buffer",
                location=where,
            )
        for ids in (buffer.fwd_ids, buffer.bwd_ids):
            if len(ids) not in (0, 1, buffer.depth):
                raise InvalidShape(
                    f"{buffer.name} has {buffer.depth} tiles and the event ids {list(ids)}",
                    hint="give one id per tile, or one for all",
                    location=where,
                )
        producer, consumer = users
        needed = consumer.delay - producer.delay + 1
        if buffer.depth < needed:
            what = f"a preload that {buffer.name} has too few tiles for"
            hint = f"{buffer.name} needs at least {needed} tiles at this preload"
            self.notices.append(
                notice_of(
                    InvalidShape, what, f"lower the preload, or add tiles: {hint}", where, strict=self.strict
                )
            )

    def _of_reuse(self, old: Buffer, new: Buffer) -> Iterator[Handover]:
        """Two buffers at one address: `new` may be written once the last user of `old` has finished."""
        if old.depth != new.depth:
            raise InvalidShape(
                f"{old.name} and {new.name} share addresses, and have different numbers of tiles",
                location=new.location,
            )
        filler, reader, writer = self.users[old][0], self.users[old][-1], self.users[new][0]
        if reader.core is writer.core:
            return
        position = self.stages.index
        ahead = filler.delay - writer.delay + (position(filler) >= position(writer))
        lag = -(-ahead // new.depth) * new.depth  # back to the iteration that filled this tile last
        if lag < 0 or (lag == 0 and position(reader) > position(writer)):
            raise InvalidOperation(
                f"{writer.name} would write {new.name} before {reader.name} has read {old.name} there",
                hint="use a lower preload, more tiles, or separate addresses",
                location=writer.location,
            )
        if lag:  # within one iteration, the chain of stages orders the two
            yield from _between(reader, old, writer, new, self._reuse_ids(old, new, lag), lag)

    def _reuse_ids(self, old: Buffer, new: Buffer, lag: int) -> tuple[int, ...]:
        if old not in self.shared and new.bwd_ids and lag == new.depth:
            return new.bwd_ids
        if not self.free_ids:
            raise InvalidOperation(
                f"no event id is left to order {old.name} and {new.name}, which share addresses",
                hint="give a buffer one id for all its tiles",
                location=new.location,
            )
        count = new.depth if len(self.free_ids) >= new.depth else 1
        ids, self.free_ids = self.free_ids[:count], self.free_ids[count:]
        return tuple(ids)


def _declaration_order(buffer: Buffer) -> tuple[int, str]:
    return buffer.location.line, buffer.name


def _between(
    setter: Stage, done: Buffer, waiter: Stage, wanted: Buffer, ids: tuple[int, ...], lag: int
) -> Iterator[Handover]:
    for set_pipe, wait_pipe in product(setter.pipes[done], waiter.pipes[wanted]) if ids else ():
        yield Handover(setter, set_pipe, waiter, wait_pipe, ids, lag)
