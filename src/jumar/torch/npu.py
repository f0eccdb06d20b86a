"""The module that programs know as `torch.npu` and `torch_npu.npu`."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial as _partial
from types import SimpleNamespace
from typing import NoReturn

import torch

from jumar.device import memory as _allocator
from jumar.device import pages as _pages
from jumar.device import streams as _cards
from jumar.runtime import platform
from jumar.torch import streams as _streams
from jumar.torch.autocast import amp
from jumar.torch.random import get_rng_state, initial_seed, manual_seed, set_rng_state
from jumar.torch.streams import (
    Device,
    Event,
    NPUGraph,
    Stream,
    current_stream,
    default_stream,
    get_device_limit,
    get_stream_limit,
    graph,
    graph_pool_handle,
    is_current_stream_capturing,
    reset_stream_limit,
    set_device_limit,
    set_stream,
    set_stream_limit,
    stream,
    synchronize,
)

manual_seed_all = manual_seed
is_autocast_enabled = _partial(torch.is_autocast_enabled, "npu")
set_autocast_enabled = _partial(torch.set_autocast_enabled, "npu")
get_autocast_dtype = _partial(torch.get_autocast_dtype, "npu")
set_autocast_dtype = _partial(torch.set_autocast_dtype, "npu")
config = SimpleNamespace(allow_internal_format=False)
npugraph_ex = SimpleNamespace(scope=SimpleNamespace(limit_core_num=_streams.limit_core_num))


@dataclass(frozen=True)
class DeviceProperties:
    """The chip's name and core counts, and the host's memory."""

    name: str
    cube_core_num: int
    vector_core_num: int
    multi_processor_count: int
    total_memory: int


def current_device() -> int:
    return _cards.current_card().index


def set_device(device: Device) -> None:
    _streams.set_card(_streams.card_named(device))


class device:
    """Make a device current inside a `with` block."""

    def __init__(self, device: Device) -> None:
        self._card = _streams.card_named(None if device == -1 else device)

    def __enter__(self) -> None:
        self._before = _cards.current_card()
        _streams.set_card(self._card)

    def __exit__(self, *exception: object) -> None:
        _streams.set_card(self._before)


def device_count() -> int:
    return _cards.CARD_COUNT


def is_available() -> bool:
    return True


is_initialized = is_bf16_supported = is_available


def _is_in_bad_fork() -> bool:
    return False


def init() -> None:
    """Do nothing: the device is ready once torch is imported."""


def set_compile_mode(jit_compile: bool = False) -> None:
    """Do nothing: torch's ops run through the same CPU kernels in either mode."""


def get_amp_supported_dtype() -> list[torch.dtype]:
    return [torch.float16, torch.bfloat16, torch.float32]


def get_soc_version() -> int:
    return platform.SOC_VERSION


def get_device_name(device: Device = None) -> str:
    return platform.device_name()


def get_device_properties(device: Device = None) -> DeviceProperties:
    chip = platform.get_platform_info()
    vectors = chip.vector_core_num
    return DeviceProperties(get_device_name(), chip.cube_core_num, vectors, vectors, _pages.CAPACITY)


def _settled(device: Device) -> _cards.Card:
    _allocator.collect()
    return _streams.card_named(device)


def memory_allocated(device: Device = None) -> int:
    return _settled(device).bytes_in_use


def max_memory_allocated(device: Device = None) -> int:
    return _settled(device).peak_bytes


def reset_peak_memory_stats(device: Device = None) -> None:
    _settled(device).peak_bytes = memory_allocated(device)


def mem_get_info(device: Device = None) -> tuple[int, int]:
    """The free and the total bytes."""
    return max(_pages.CAPACITY - memory_allocated(device), 0), _pages.CAPACITY


memory_reserved, max_memory_reserved = memory_allocated, max_memory_allocated
reset_max_memory_allocated = reset_peak_memory_stats


def empty_cache() -> None:
    """Give back the memory of tensors that have died."""
    _allocator.collect()


def __getattr__(name: str) -> NoReturn:
    raise AttributeError(f"Jumar's npu device has no torch.npu.{name}")
