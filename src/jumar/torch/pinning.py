"""Pinned host memory. Torch wants a C++ allocator for it, so these stand in for its own ways to get some."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch.jit._builtins import _register_builtin
from torch.utils._device import _device_constructors

from jumar.device import memory as allocator
from jumar.torch import memory

# Not `empty_like` and its kin: a tensor subclass would no longer recognise them in `__torch_function__`.
_FACTORIES = (
    "tensor scalar_tensor empty empty_strided zeros ones full eye arange linspace logspace rand randn "
    "randint randperm"
)


def empty_as(like: torch.Tensor) -> torch.Tensor:
    """With the type and geometry of a meta tensor."""
    size = like.untyped_storage().nbytes()
    storage = memory.storage_over(memory.Backing(allocator.allocate_pinned(size), size))
    return memory.point_at(torch.empty(0, dtype=like.dtype, device=memory.CPU), storage, like)


def _pin_memory(tensor: torch.Tensor, device: object = None) -> torch.Tensor:
    if not tensor.is_cpu:
        raise RuntimeError(f"only CPU tensors can be pinned, and this one is on {tensor.device}")
    if _is_pinned(tensor):
        return tensor
    return empty_as(torch.empty_like(tensor, device=memory.META)).copy_(tensor)


def _is_pinned(tensor: torch.Tensor, device: object = None) -> bool:
    if not (tensor.is_cpu and torch._C._has_storage(tensor)):
        return False
    allocation = allocator.find(tensor.untyped_storage().data_ptr())
    return allocation is not None and allocation.is_pinned


def _pinning(factory: Callable[..., torch.Tensor]) -> Callable[..., torch.Tensor]:
    @functools.wraps(factory)
    def make(*args: Any, **kwargs: Any) -> torch.Tensor:
        if kwargs.get("pin_memory"):
            tensor = factory(*args, **{**kwargs, "pin_memory": False})
            return _pin_memory(tensor.detach()).requires_grad_(tensor.requires_grad)
        return factory(*args, **kwargs)

    return make


def register() -> None:
    # `with torch.device(...)` and TorchScript know the factories by identity.
    _device_constructors()
    for name in _FACTORIES.split():
        wrapper = _pinning(getattr(torch, name))
        wrapper.__qualname__ = name  # for pickle
        _register_builtin(wrapper, f"aten::{name}")
        setattr(torch, name, wrapper)
    for name, method in ("is_pinned", _is_pinned), ("pin_memory", _pin_memory):
        setattr(torch.Tensor, name, method)
