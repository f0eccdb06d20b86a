"""Ops for measuring time."""

from __future__ import annotations

from jumar.base.dtypes import INT64
from jumar.base.enums import PipeType
from jumar.base.errors import InvalidArgument, InvalidType
from jumar.base.locations import Location
from jumar.emit import Emitter, Value
from jumar.ir.builder import current
from jumar.ir.expr import Expr
from jumar.ops import checks
from jumar.ops.registry import op
from jumar.ops.system.signals import concrete_pipe

_MAX_STAMP = 4095


@op("Debugging")
def get_cycle() -> Expr:
    """This core's cycle count. In Jumar it is an estimate, counted from the start of the launch."""
    return current().issue(PipeType.S, _read_clock, returns=[INT64])[0]


def _read_clock(e: Emitter) -> Value:
    return e.call("jumar_cycles", INT64, 0, e.core)


@op("Debugging")
def mark_stamp(pipe: PipeType, id: int) -> None:
    """Marks this point of `pipe` on the timeline. Each call in a section needs its own id, 0 to 4095."""
    builder = current()
    if isinstance(id, bool):
        raise InvalidType("mark_stamp: id must be a compile-time integer, got a bool")
    number = checks.constant_integer(id, "id", 0, _MAX_STAMP)
    first_use = builder.state(_Stamps).setdefault(number, builder.call.location)
    if first_use != builder.call.location:
        raise InvalidArgument(
            f"mark_stamp: id {number} is also used at {first_use}", hint="choose another id"
        )
    builder.issue(concrete_pipe(pipe, "pipe"), _mark)


def _mark(_: Emitter) -> int:
    return 1


class _Stamps(dict[int, Location]):
    """Where each id is used."""
