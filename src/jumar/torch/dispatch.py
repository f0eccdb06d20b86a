"""aten ops on the device: each runs its CPU kernel on CPU views of the same bytes."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable
from typing import Any

import torch

from jumar.device.streams import DEVICE
from jumar.torch import formats, memory, random
from jumar.torch.memory import CPU, CPU_KEYS

META = torch.device("meta")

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
    "_new_zeros_with_same_feature_meta _lazy_clone dense_dim sparse_dim is_coalesced".split()
)
_TAKE_CPU_TENSORS = frozenset(
    "copy_ copy _foreach_copy_ index index_put index_put_ _index_put_impl_ _unsafe_index _unsafe_index_put "
    "_pack_padded_sequence _ctc_loss _ctc_loss_backward".split()
)
# torch's CPU kernels for these are some 30 times slower on 16-bit floats than on float32.
_MATMULS = frozenset("mm bmm addmm baddbmm addbmm mv addmv dot".split())
_HALVES = (torch.float16, torch.bfloat16)


def _map(function: Callable[[Any], Any], value: Any) -> Any:
    """Apply `function` to an argument or a result, or to each item of it if it is a list."""
    return [_map(function, item) for item in value] if type(value) in (list, tuple) else function(value)


def _flat(value: Any) -> list[Any]:
    return [leaf for item in value for leaf in _flat(item)] if type(value) in (list, tuple) else [value]


def _overload(name: str) -> Any:
    packet, _, overload = name.partition(".")
    return getattr(getattr(torch.ops.aten, packet), overload or "default")


def _on_device(value: Any) -> bool:
    return isinstance(value, torch.Tensor) and value.device.type == "npu"


class _HostViews:
    """The CPU stand-ins for the device tensors of one call."""

    def __init__(self) -> None:
        self._views: dict[int, torch.Tensor] = {}
        self._unpacked: dict[int, torch.UntypedStorage] = {}

    def __call__(self, value: Any) -> Any:
        if not _on_device(value):
            return CPU if isinstance(value, torch.device) and value.type == "npu" else value
        if id(value) not in self._views:
            self._views[id(value)] = memory.host_view(self._storage(value), value)
        return self._views[id(value)]

    def _storage(self, tensor: torch.Tensor) -> torch.UntypedStorage:
        storage = tensor.untyped_storage()
        if storage.nbytes() == 0:
            return torch.UntypedStorage()  # The op may grow it: this is how `out=` usually arrives.
        fractals = formats.fractals_of(storage)
        if fractals is None:
            return memory.host_storage(storage)
        if storage.data_ptr() not in self._unpacked:
            self._unpacked[storage.data_ptr()] = fractals.unpack(memory.host_storage(storage))
        return self._unpacked[storage.data_ptr()]

    def write_back(self, tensor: torch.Tensor) -> None:
        """Carry over what the op did to the stand-in of a tensor that it writes."""
        view, storage = self._views[id(tensor)], tensor.untyped_storage()
        if fractals := formats.fractals_of(storage):
            fractals.pack(view.untyped_storage(), memory.host_storage(storage))
        if view.shape != tensor.shape or view.stride() != tensor.stride():
            if storage.nbytes() == 0:
                storage = memory.adopt_storage(view.untyped_storage(), tensor.device.index)
            memory.point_at(tensor, storage, view)


def _on_meta(value: Any) -> Any:
    if _on_device(value):
        return torch.empty_strided(value.shape, value.stride(), dtype=value.dtype, device=META)
    return META if isinstance(value, torch.device) else value


class _Op:
    """One aten overload, with what its schema says about its arguments and results."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.overload = _overload(name)
        schema = self.overload._schema
        self.parameters = [argument.name for argument in schema.arguments]
        writes = [each for each in schema.arguments if each.alias_info and each.alias_info.is_write]
        self.written = [argument.name for argument in writes]
        self.takes_cpu = name.partition(".")[0] in _TAKE_CPU_TENSORS or "device" in self.parameters
        self.is_random = torch.Tag.nondeterministic_seeded in self.overload.tags

    def __call__(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        tensors = [value for value in _flat([args, list(kwargs.values())]) if isinstance(value, torch.Tensor)]
        self._check_devices(tensors)
        target = kwargs.get("device") or next(filter(_on_device, tensors)).device
        if target.type == "npu" and target.index is None:
            target = torch.device("npu", torch.get_device_module("npu").current_device())
        given = dict(zip(self.parameters, args, strict=False), **kwargs)
        written = [tensor for name in self.written for tensor in _flat(given.get(name)) if tensor is not None]
        if DEVICE.current_stream.capture is not None:
            return self._record(args, kwargs, written, target, given.get("non_blocking", False))
        return self._run(args, kwargs, written, target)

    def _check_devices(self, tensors: list[torch.Tensor]) -> None:
        if not self.takes_cpu and any(tensor.is_cpu and tensor.dim() for tensor in tensors):
            raise RuntimeError(
                "Expected all tensors to be on the same device, but found at least two devices, npu and cpu "
                f"(in aten::{self.name}). Move the CPU tensor with .npu(), or the other with .cpu()."
            )

    def _run(
        self, args: tuple[Any, ...], kwargs: dict[str, Any], written: list[Any], target: torch.device
    ) -> Any:
        views = _HostViews()
        host_args = _map(views, args)
        # No memory is pinned here, and a copy that need not block would ask for some.
        host_kwargs = {
            k: _map(views, v) for k, v in kwargs.items() if k not in ("pin_memory", "non_blocking")
        }
        with random.device_generator() if self.is_random else contextlib.nullcontext():
            result = self._compute(host_args, host_kwargs)
        for tensor in filter(_on_device, written):
            views.write_back(tensor)
        originals = {id(views(tensor)): tensor for tensor in written}
        return _deliver(result, originals, target)

    def _compute(self, args: list[Any], kwargs: dict[str, Any]) -> Any:
        if self.name in _MATMULS and args[0].dtype in _HALVES and all(a.dtype == args[0].dtype for a in args):
            return self.overload(*(operand.float() for operand in args), **kwargs).to(args[0].dtype)
        return self.overload(*args, **kwargs)

    def _record(
        self,
        args: tuple[Any, ...],
        kwargs: dict[str, Any],
        written: list[Any],
        target: torch.device,
        non_blocking: bool,
    ) -> Any:
        """Add the op to the graph being captured. Its results exist at once, and each replay fills them."""
        reaches_host = target.type != "npu" or not all(map(_on_device, written))
        if reaches_host and not non_blocking:
            raise self._cannot_capture()
        result = written[0] if self.name == "copy_" else self._allocate_results(args, kwargs, written, target)

        def replay() -> None:
            fresh = self._run(args, kwargs, written, target)
            for kept, new in zip(_flat(result), _flat(fresh), strict=True):
                if isinstance(kept, torch.Tensor) and kept is not new:
                    kept.data.copy_(new)

        # As on the chip, allocating is not a step of the graph.
        if "empty" not in self.name and (capture := DEVICE.current_stream.capture):
            capture.work.append(replay)
        return result

    def _allocate_results(
        self, args: tuple[Any, ...], kwargs: dict[str, Any], written: list[Any], target: torch.device
    ) -> Any:
        stand_ins = {id(tensor): _on_meta(tensor) for tensor in written}
        originals = {id(stand_ins[id(tensor)]): tensor for tensor in written}

        def to_meta(value: Any) -> Any:
            return stand_ins[id(value)] if id(value) in stand_ins else _on_meta(value)

        def allocate(value: Any) -> Any:
            if not isinstance(value, torch.Tensor) or id(value) in originals:
                return value
            return torch.empty_strided(value.shape, value.stride(), dtype=value.dtype, device=CPU)

        try:
            shapes = self.overload(*_map(to_meta, args), **{k: _map(to_meta, v) for k, v in kwargs.items()})
        except RuntimeError as error:
            raise self._cannot_capture() from error
        return _deliver(_map_result(allocate, shapes), originals, target)

    def _cannot_capture(self) -> RuntimeError:
        return RuntimeError(
            f"aten::{self.name} cannot be captured in an NPUGraph: the host would have to read values that "
            "only a replay computes. Move it (.cpu(), .item(), print, nonzero, ...) out of the capture."
        )


def _map_result(function: Callable[[Any], Any], result: Any) -> Any:
    mapped = _map(function, result)
    return tuple(mapped) if isinstance(result, tuple) else mapped


def _deliver(result: Any, originals: dict[int, torch.Tensor], target: torch.device) -> Any:
    """Turn a CPU kernel's result into the device's: new tensors move over, written ones are the caller's."""

    def deliver(value: Any) -> Any:
        if not isinstance(value, torch.Tensor):
            return value
        if id(value) in originals:
            return originals[id(value)]
        if target.type != "npu":
            return value
        if value.layout != torch.strided or value.is_quantized:
            raise NotImplementedError("Jumar's npu device holds only dense tensors: use .cpu() first")
        # Autograd's all-zero tensors have no bytes until they are cloned.
        return memory.adopt(value.clone() if value._is_zerotensor() else value, target.index)

    return _map_result(deliver, result)


_op = functools.cache(_Op)


def _kernel(name: str) -> Callable[..., Any]:
    return lambda *args, **kwargs: _op(name)(args, kwargs)


def _geometry_kernel(name: str) -> Callable[..., Any]:
    return functools.partial(_overload(name).redispatch, CPU_KEYS)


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
    kernels = {name: _kernel(name) for name in _computing_ops()}
    kernels.update({name: _geometry_kernel(name) for name in _GEOMETRY})
    kernels.update({"resize_": formats.resize, "set_": memory.clear})
    for name, kernel in kernels.items():
        library.impl(name, kernel, "PrivateUse1")
