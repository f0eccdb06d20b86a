"""The usual aten op: one result, and written, row-major tensors of one card. `Call` does all the others.

A small op spends its time on Python's objects, so this makes none that only the other cases need.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from torch import Tensor

from jumar.device import memory as allocator
from jumar.device import sites, streams, work
from jumar.device.history import Work
from jumar.torch import memory
from jumar.torch.calls import backward_pass
from jumar.torch.schemas import Schema

_PINNING = ("pin_memory", "non_blocking")


def run(schema: Schema, args: Sequence[object], kwargs: Mapping[str, Any]) -> object:
    """None, with nothing done, if the call is not a usual one."""
    on_host, uses, taken, card, is_download = [*args], [], [], None, schema.gives_scalar
    for position, value in enumerate(args):
        if type(value) is Tensor or isinstance(value, Tensor):
            backing = value.untyped_storage().__dict__.get("_jumar_backing")
            if backing is None or backing.fractals or backing.start or not backing.size:
                return None
            block = backing.allocation
            if (block.marks and block.has_marks()) or block.as_seen or block.is_pinned:
                return None
            if block.card is not (card := card or block.card):
                return None
            if schema.sees_lazy_signs and (value.is_conj() or value.is_neg()):
                return None
            geometry = value.storage_offset(), value.shape, value.stride(), value.dtype
            _, on_host[position], footprint = backing.stand_in(geometry)
            uses.append((block, footprint, schema.is_in_place and not position, None))
            taken.append(block.address)
        elif type(value) is list and any(isinstance(item, Tensor) for item in value):
            return None
    if kwargs:
        is_download = kwargs.get("device") is not None
        if is_download and kwargs["device"] != memory.CPU or any(map(kwargs.get, _PINNING)):
            return None
    if card is None or (stream := streams.current.streams[card.index]).capture or backward_pass() >= 0:
        return None
    allocator.collect()
    this = Work(schema.label, sites.here(), stream, stream.epoch)
    is_direct = not kwargs and len(uses) == schema.tensor_count
    result = schema.cpu_kernel(*on_host) if is_direct else schema.compute(*on_host, **kwargs)
    if is_download:
        work.enter(this, uses, blocks_host=True)
        return result
    if schema.is_in_place:
        result = args[0]
    elif result is not None:
        backing = memory.adopt(result, stream, this.site, taken)
        assert backing.latest
        made, _, footprint = backing.latest
        uses.append((backing.allocation, footprint, True, None))
        result = memory.tensor_over(backing, card, made)
    work.enter(this, uses)
    return result
