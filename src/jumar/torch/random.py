"""The device's random numbers, which come from a generator of their own and leave the CPU's alone."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Iterator
from typing import Any

import torch

_generator = torch.Generator()
_generator.manual_seed(torch.initial_seed())
_lock = threading.RLock()


class _AnyGenerator(type(torch._C.Generator)):  # type: ignore[misc]
    def __instancecheck__(cls, instance: object) -> bool:
        return type.__instancecheck__(torch._C.Generator if cls is Generator else cls, instance)


class Generator(torch._C.Generator, metaclass=_AnyGenerator):
    """`torch.Generator`. For "npu", which torch's own refuses, it is the CPU's under another name."""

    _device = torch.device("cpu")

    def __new__(cls, device: torch.device | str | int = "cpu") -> Any:
        named = torch.device(device)
        if cls is Generator and named.type != "npu":
            return torch._C.Generator(named)
        generator = super().__new__(cls, "cpu" if named.type == "npu" else named)  # type: ignore[call-arg]
        generator._device = named
        return generator

    @property
    def device(self) -> torch.device:  # type: ignore[override]
        return self._device

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._device,), super().__reduce__()[2]


@contextlib.contextmanager
def device_generator() -> Iterator[None]:
    """Have CPU kernels draw from the device's generator. Many take no `generator` argument."""
    with _lock:
        host_state = torch.default_generator.get_state()
        torch.default_generator.set_state(_generator.get_state())
        try:
            yield
        finally:
            _generator.set_state(torch.default_generator.get_state())
            torch.default_generator.set_state(host_state)


@contextlib.contextmanager
def same_draws(generator: torch.Generator | None, is_random: bool) -> Iterator[None]:
    """For a trial run of an op: the real one then draws the same numbers."""
    if not is_random:
        yield
        return
    with _lock:
        states = [(each, each.get_state()) for each in (_generator, generator) if each]
        try:
            with device_generator():
                yield
        finally:
            for each, state in states:
                each.set_state(state)


def manual_seed(seed: int) -> None:
    _generator.manual_seed(int(seed))


def initial_seed() -> int:
    return _generator.initial_seed()


def get_rng_state(device: object = None) -> torch.Tensor:
    return _generator.get_state()


def set_rng_state(new_state: torch.Tensor, device: object = None) -> None:
    _generator.set_state(new_state)
