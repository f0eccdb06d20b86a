"""Plugging the device into torch, and mending the parts of torch that expect a C++ allocator."""

from __future__ import annotations

import sys
from typing import Any

import torch
from torch.utils.backend_registration import _setup_privateuseone_for_python_backend

from jumar.device import sites, streams
from jumar.torch import (
    accelerator,
    autocast,
    compiling,
    dispatch,
    fused,  # noqa: F401  (it defines torch.ops.npu)
    memory,
    npu,
    pinning,
    random,
)

_KERNELS = torch.library.Library("aten", "IMPL")  # The kernels last as long as this object.


def _new_storage(cls: type, *args: Any, **kwargs: Any) -> torch.UntypedStorage:
    device = kwargs.get("device")
    if device is None or torch.device(device).type != "npu":
        return torch._C.StorageBase.__new__(cls, *args, **kwargs)
    card = memory.card_of(torch.device(device))
    if not args or isinstance(args[0], int):
        return memory.new_storage(args[0] if args else 0, card)
    return memory.new_storage(len(args[0]), card).copy_(torch.UntypedStorage(*args))


def _empty_storage_like(storage: torch.UntypedStorage) -> torch.UntypedStorage:
    return torch.UntypedStorage(device=storage.device)


def _write_file(storage: torch.UntypedStorage, *args: Any) -> None:
    """What pickle saves a storage with. Saved tensors have no format, so NZ bytes go in logical order."""
    plain = storage.cpu() if storage.device.type == "npu" else storage
    torch._C.StorageBase._write_file(plain, *args)  # type: ignore[attr-defined]


def _record_stream(tensor: torch.Tensor, stream: object) -> None:
    """The tensor's block is not handed out again until that stream is done with it."""
    if not tensor.is_cpu:
        memory.backing_of(tensor.untyped_storage()).allocation.recorded |= {streams.resolve(stream)}


def _tensor_text(tensor: torch.Tensor, indent: int, text_of: Any = torch._tensor_str._tensor_str) -> str:
    """As in torch_npu, printing is one copy to the host, and not a series of ops on the device."""
    return text_of(tensor.cpu() if tensor.device.type == "npu" else tensor, indent)


def _process_group(*arguments: Any) -> object:
    from jumar.torch.distributed import Group

    return Group(*arguments)


def register() -> None:
    sites.look_past(torch.__file__)
    streams.framework.sets_cards = True
    _setup_privateuseone_for_python_backend("npu", npu)
    sys.modules["torch_npu.npu"] = npu
    dispatch.register(_KERNELS)
    autocast.register(_KERNELS)
    pinning.register()
    accelerator.register()
    if torch.distributed.is_available():
        torch.distributed.Backend.register_backend("hccl", _process_group, devices=["npu"])
    # The device needs no backward thread, and torch would start one for npu:0 alone.
    torch.autograd.set_multithreading_enabled(False)
    patches = (
        # Left alone, deepcopy, torch.save and torch.load would call a null allocator.
        (torch.UntypedStorage, "__new__", staticmethod(_new_storage)),
        (torch.UntypedStorage, "new", _empty_storage_like),
        (torch.UntypedStorage, "resize_", memory.resize_storage),
        (torch.UntypedStorage, "_write_file", _write_file),
        (torch, "compile", compiling.with_backend(torch.compile)),
        (torch, "Generator", random.Generator),
        (torch.Tensor, "record_stream", _record_stream),
        (torch._tensor_str, "_tensor_str", _tensor_text),
    )
    for owner, name, replacement in patches:
        setattr(owner, name, replacement)
