"""A tensor as device work holds it: by its bytes and geometry, as a card does, so that the tensor can die."""

from __future__ import annotations

import math

import torch

from jumar.device import footprints
from jumar.device.history import Narrowing
from jumar.device.views import View
from jumar.device.work import Use
from jumar.ir.outcome import Footprint
from jumar.torch import memory
from jumar.torch.memory import Backing

# What an op does with a tensor. Plain numbers, since an enum's operators would be a tenth of a small op.
SHAPE_ONLY, READS, WRITES, INDEXES = 0, 1, 2, 4


class Operand:
    """`host` is its CPU stand-in while the work runs."""

    __slots__ = ("backing", "dtype", "flags", "host", "narrow", "offset", "role", "shape", "strides")
    host: torch.Tensor

    def __init__(self, backing: Backing, like: torch.Tensor, role: int) -> None:
        self.backing, self.role, self.dtype = backing, role, like.dtype
        self.narrow: Narrowing | None = None
        self.flags = like.is_conj(), like.is_neg()
        self.shape: tuple[int, ...] = like.shape
        self.strides, self.offset = like.stride(), int(like.storage_offset())

    @property
    def view(self) -> View:
        backing, itemsize = self.backing, self.dtype.itemsize
        order = backing.fractals.order_for(itemsize) if backing.fractals else None
        return View(
            backing.allocation, self.offset, tuple(self.shape), self.strides, itemsize, backing.start, order
        )

    def use(self) -> Use:
        backing = self.backing
        footprint = footprints.of_view(self.offset, self.shape, self.strides, self.dtype.itemsize)
        if backing.fractals:
            is_all = math.prod(self.shape) >= backing.fractals.order.size
            footprint = Footprint(0, backing.size) if is_all and not footprint.spans else self.view.footprint
        elif backing.start:
            footprint = footprints.shifted(footprint, backing.start)
        return Use(backing.allocation, footprint, self.role & WRITES != 0, self.narrow)

    def open(self, unpacked: dict[Backing, torch.UntypedStorage]) -> torch.Tensor:
        """`unpacked` gathers the row-major copies of NZ storages, for `close`."""
        backing = self.backing
        geometry = self.offset, self.shape, self.strides, self.dtype
        if backing.size and not (self.role & WRITES or backing.fractals or any(self.flags)):
            self.host = backing.stand_in(geometry)[1]
            return self.host
        # The op may grow an empty storage: this is how `out=` usually arrives.
        storage = backing.host_storage if backing.size else torch.UntypedStorage()
        if backing.fractals:
            if backing not in unpacked:
                unpacked[backing] = backing.fractals.unpack(storage)
            storage = unpacked[backing]
        self.host = memory.host_view(storage, geometry)
        if any(self.flags):
            torch._C._set_conj(self.host, self.flags[0])
            torch._C._set_neg(self.host, self.flags[1])
        return self.host

    def close(self) -> None:
        """Takes over what the op did to the stand-in."""
        host, backing = self.host, self.backing
        if backing.fractals:
            backing.fractals.pack(host.untyped_storage(), backing.host_storage)
        self.shape, self.strides, self.offset = host.shape, host.stride(), int(host.storage_offset())


def operand_of(tensor: torch.Tensor, role: int) -> Operand:
    return Operand(memory.backing_of(tensor.untyped_storage()), tensor, role)
