"""AI CPU kernels: scalar code alone, which ends with a status."""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import contextmanager

from jumar.base.enums import PipeType
from jumar.base.errors import NotSupported, RuntimeFailure
from jumar.emit import Emitter, Value
from jumar.ir.builder import current
from jumar.ir.expr import Expr, as_index
from jumar.ir.program import Issue, walk
from jumar.ir.records import Opcode
from jumar.ir.sites import HookCall
from jumar.ir.values import Tensor
from jumar.ops import checks
from jumar.ops.registry import op

MODE = "aicpu_kernel"
_ADVICE = "an AI CPU kernel has scalars, getval and setval; do the rest in a kernel of the default mode"


@op("AI CPU")
def numel(tensor: Tensor) -> Expr:
    """The number of elements of a tensor, as INT64. Only an AI CPU kernel has it."""
    if current().settings.mode != MODE:
        raise NotSupported(
            f'numel works only in a kernel with mode="{MODE}"', hint="multiply the sizes in `tensor.shape`"
        )
    return math.prod(checks.tensor(tensor, "tensor").shape, start=as_index(1))


@contextmanager
def kernel() -> Iterator[None]:
    """The body of an AI CPU kernel is compiled inside this."""
    builder = current()
    yield
    for tile in builder.tables.allocations:
        raise NotSupported("the AI CPU has no memory for tiles", hint=_ADVICE, location=tile.location)
    for statement in walk(builder.statements):
        if isinstance(statement, Issue) and (
            statement.pipe is not PipeType.S or statement.opcode not in (Opcode.DATA, Opcode.TRAP)
        ):
            site = builder.tables.sites[statement.site]
            raise NotSupported(f"{site.op} does not run on the AI CPU", hint=_ADVICE, location=site.location)


def return_status(status: object) -> None:
    """Any status but 0 fails the launch."""
    current().inline(_fail_unless_zero, checks.integer(status, "the status"))


def _fail_unless_zero(e: Emitter, status: Value) -> None:
    with e.when(status.ne(0), rarely=True):
        e.hook(_fail, status)


def _fail(call: HookCall) -> None:
    raise RuntimeFailure(
        f"the AI CPU kernel failed with status {call.values[0]}",
        hint="check its arguments against the condition that leads to this `return`",
        location=call.site.location,
    )
