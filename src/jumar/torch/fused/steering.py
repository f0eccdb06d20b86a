"""For functions whose index tensors say which other bytes they touch.

They read those tensors without making the host wait, and then use ordinary ops on just the rows concerned.
So the rest of a cache races with nothing, and rows that a card leaves alone stay unwritten.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, TypeVar, cast

import torch
from torch import Tensor

from jumar.device import sites, streams
from jumar.device.history import Work
from jumar.device.work import Task, Use, submit
from jumar.torch import memory
from jumar.torch.calls import map_items, tensors_in
from jumar.torch.operands import READS, operand_of

Fill = TypeVar("Fill", bound=Callable[..., None])


def _stream_of(tensor: Tensor) -> streams.Stream:
    return streams.current.streams[memory.card_of(tensor.device).index]


def peek(name: str, indices: Tensor) -> Tensor:
    """The values, on the CPU, as the work called `name` finds them."""
    operand, found = operand_of(indices, READS), []

    def run(work: Work) -> list[Use]:
        if operand.view.is_marked():
            from jumar.device import unwritten

            unwritten.report_use(work, int(operand.view.load_marks().max()), "an index")
        found.append(operand.open({}).to(torch.int64, copy=True))
        return [operand.use()]

    submit(_stream_of(indices), Task(name, [operand.backing.allocation], run))
    return found[0]


def placed(values: Tensor, beside: Tensor) -> Tensor:
    """A CPU tensor's values on the device, with no copy that the host would wait for."""
    own = values.clone()
    return memory.device_view(memory.storage_over(memory.adopt(own, _stream_of(beside), sites.here())), own)


def _borrowed(value: object) -> object:
    """A graph holds only addresses, so the tensor must stay free to die."""
    if not isinstance(value, Tensor):
        return value
    backing = memory.backing_of(value.untyped_storage())
    return memory.device_view(memory.borrowed_storage(backing), value)


def steered(fill: Fill) -> Fill:
    """`fill` writes into some of its arguments. A graph runs it at each replay, and a meta call never."""

    @functools.wraps(fill)
    def call(*arguments: Any) -> None:
        tensors = tensors_in(arguments)
        if tensors[0].is_meta:
            return
        stream = _stream_of(tensors[0])
        if not stream.capture:
            return fill(*arguments)
        kept = map_items(_borrowed, arguments)

        def replay(on: streams.Stream) -> None:
            with streams.made_current(on):
                fill(*kept)

        given = [memory.backing_of(tensor.untyped_storage()).allocation for tensor in tensors]
        submit(stream, Task("a fused operator", given, lambda work: ()))  # for the check that they live
        stream.capture.add_step(stream, replay)

    return cast(Fill, call)
