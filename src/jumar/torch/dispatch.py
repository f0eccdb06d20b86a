"""The device's kernel for each aten op."""

from __future__ import annotations

import functools
import warnings
from collections.abc import Callable
from typing import Any

import torch

from jumar.torch import formats, memory, pinning, plain
from jumar.torch.calls import Call
from jumar.torch.memory import CPU_KEYS, META
from jumar.torch.schemas import overload_named, schema_of

# These only rearrange sizes and strides, which their CPU kernels do for a tensor of any device.
_GEOMETRY = (
    "as_strided",
    "view",
    "_reshape_alias",
    "unfold",
    "view_as_real",
    "view_as_complex",
    "is_set_to",
    "set_.source_Storage",
    "set_.source_Storage_storage_offset",
    "set_.source_Tensor",
)
# torch's generic kernels for these reach no data, or do so through other ops.
_GENERIC = frozenset(
    "_unsafe_view resize_as_ is_same_size is_pinned _pin_memory _has_same_storage_numel "
    "_new_zeros_with_same_feature_meta _lazy_clone dense_dim sparse_dim is_coalesced "
    "empty empty_strided empty_like empty_permuted new_empty new_empty_strided".split()
)


def _run(name: str, /, *args: object, **kwargs: object) -> Any:
    schema = schema_of(name)
    result = plain.run(schema, args, kwargs) if schema.is_plain else None
    return Call(schema, args, kwargs).submit() if result is None else result


@functools.cache
def _warn_of_doubles() -> None:
    warnings.warn(
        "As on a card, casting an npu tensor to float64 gives float32. For float64, use .cpu().double().",
        stacklevel=3,
    )


def _to_copy(source: torch.Tensor, **options: Any) -> torch.Tensor:
    """A copy into pinned memory, or onto another card, needs its target first."""
    device = options.get("device")
    is_cast = device is None and options.get("layout") is None and source.dtype != torch.float64
    if is_cast and options.get("dtype") == torch.float64:
        _warn_of_doubles()
        options["dtype"] = torch.float32
    if device is not None and not source.is_cpu:
        is_async = bool(options.get("non_blocking"))
        like = functools.partial(torch.empty_like, source, dtype=options.get("dtype"), device=META)
        layout = options.get("memory_format") or torch.preserve_format
        if device.type == "cpu" and is_async:
            return pinning.empty_as(like(memory_format=layout)).copy_(source, non_blocking=True)
        if device.type == "npu" and memory.card_of(device) is not memory.card_of(source.device):
            return memory.empty_as(like(memory_format=layout), memory.card_of(device)).copy_(source)
    return _run("_to_copy", source, **options)


def _computing_ops() -> set[str]:
    """The names of the aten overloads that have a CPU kernel and do more than make or change a view."""
    keys = ("CPU", "CompositeExplicitAutograd", "CompositeExplicitAutogradNonFunctional")
    registered = {name for key in keys for name in torch._C._dispatch_get_registrations_for_dispatch_key(key)}
    names = {name.removeprefix("aten::") for name in registered if name.startswith("aten::")}
    return {name for name in names if name.partition(".")[0] not in _GENERIC and not _is_view(name)}


def _is_view(name: str) -> bool:
    packet, _, overload = name.partition(".")
    handle = torch._C._get_operation_overload(f"aten::{packet}", overload)
    if handle is not None and torch.Tag.inplace_view in handle[2]:
        return True
    results = torch._C._get_schema(f"aten::{packet}", overload).returns
    return any(result.alias_info and not result.alias_info.is_write for result in results)


def register(library: torch.library.Library) -> None:
    """Give the device a kernel for each aten op."""
    kernels: dict[str, Callable[..., Any]] = {
        name: functools.partial(_run, name) for name in _computing_ops()
    }
    kernels |= {name: functools.partial(overload_named(name).redispatch, CPU_KEYS) for name in _GEOMETRY}
    for name in ("empty.memory_format", "empty_strided"):
        kernels[name] = functools.partial(memory.empty, overload_named(name))
    kernels |= {"resize_": formats.resize, "set_": memory.clear, "_to_copy": _to_copy}
    for name, kernel in kernels.items():
        library.impl(name, kernel, "PrivateUse1")
