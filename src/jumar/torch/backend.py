"""Plugging the device into torch, and mending the parts of torch that expect a C++ allocator."""

from __future__ import annotations

import sys
from typing import Any

import torch
from torch.utils.backend_registration import _setup_privateuseone_for_python_backend

from jumar.device.streams import DEVICE
from jumar.torch import dispatch, memory, npu, pinning, random

_KERNELS = torch.library.Library("aten", "IMPL")  # The kernels last as long as this object.


def _new_storage(cls: type, *args: Any, **kwargs: Any) -> torch.UntypedStorage:
    device = kwargs.get("device")
    if device is None or torch.device(device).type != "npu":
        return torch._C.StorageBase.__new__(cls, *args, **kwargs)
    return memory.adopt_storage(torch.UntypedStorage(*args), npu.device_index(device))


def _empty_storage_like(storage: torch.UntypedStorage) -> torch.UntypedStorage:
    return torch.UntypedStorage(device=storage.device)


def _write_file(storage: torch.UntypedStorage, *args: Any) -> None:
    """What pickle saves a storage with. Saved tensors have no format, so NZ bytes go in logical order."""
    plain = storage.cpu() if storage.device.type == "npu" else storage
    torch._C.StorageBase._write_file(plain, *args)  # type: ignore[attr-defined]


def _record_stream(tensor: torch.Tensor, stream: object) -> None:
    """Do nothing: no stream has work left that could outlive the tensor."""


def register() -> None:
    DEVICE.default_stream = npu.Stream()
    DEVICE.default_stream.handle = 0
    _setup_privateuseone_for_python_backend("npu", npu)
    sys.modules["torch_npu.npu"] = npu
    dispatch.register(_KERNELS)
    pinning.register()
    # The device needs no backward thread, and torch would start one for npu:0 alone.
    torch.autograd.set_multithreading_enabled(False)
    patches = (
        # Left alone, deepcopy, torch.save and torch.load would call a null allocator.
        (torch.UntypedStorage, "__new__", staticmethod(_new_storage)),
        (torch.UntypedStorage, "new", _empty_storage_like),
        (torch.UntypedStorage, "_write_file", _write_file),
        (torch, "Generator", random.Generator),
        (torch.Tensor, "record_stream", _record_stream),
        (torch.accelerator, "synchronize", npu.synchronize),
    )
    for owner, name, replacement in patches:
        setattr(owner, name, replacement)
