"""The `npugraph_ex` backend of `torch.compile`: what torch has traced is captured, and replayed."""

from __future__ import annotations

import functools
from collections import OrderedDict
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any

import torch

from jumar.device import sites
from jumar.torch import memory, streams
from jumar.torch.calls import map_items, tensors_in

NAME = "npugraph_ex"
_MOST_CAPTURES = 8  # each keeps its tensors


def _identity(value: object) -> Hashable:
    if not isinstance(value, torch.Tensor):
        return value
    if value.device.type != "npu":  # a graph holds such a scalar by value
        return value.dtype, value.shape, *value.flatten().tolist()
    return memory.backing_of(value.untyped_storage()), value.storage_offset(), value.shape, value.stride()


class _Replayer:
    """A graph holds addresses, so there is one for each set of inputs."""

    def __init__(self, traced: Callable[..., Any], is_overwritten: bool) -> None:
        self._boxed_call = True  # torch passes the inputs as one list
        self._traced = traced
        self._is_overwritten = is_overwritten
        self._captures: OrderedDict[Hashable, tuple[streams.NPUGraph, Any]] = OrderedDict()
        self._latest: dict[Hashable, list[memory.Backing]] = {}  # the last results for inputs of these shapes

    def __call__(self, inputs: list[object]) -> Any:
        first = next((each for each in tensors_in(inputs) if each.device.type == "npu"), None)
        if first is None:
            return self._traced(*inputs)
        key = tuple(map(_identity, inputs))
        if key not in self._captures:
            self._captures[key] = self._capture(inputs, first.device)
            if len(self._captures) > _MOST_CAPTURES:
                self._captures.popitem(last=False)
        graph, kept = self._captures[key]
        graph.replay()
        return self._results(inputs, kept)

    def _capture(self, inputs: list[object], device: torch.device) -> tuple[streams.NPUGraph, Any]:
        graph = streams.NPUGraph()
        with streams.stream(streams.Stream(device)):
            graph.capture_begin()
            try:
                return graph, self._traced(*inputs)
            finally:
                graph.capture_end()

    def _results(self, inputs: list[object], kept: Any) -> Any:
        """Copies, so that they stay right. On a card they would not, and their later use is reported."""
        given = {memory.backing_of(each.untyped_storage()) for each in tensors_in(inputs) if not each.is_cpu}
        copies: dict[memory.Backing, torch.UntypedStorage] = {}

        def copied(value: object) -> object:
            if not isinstance(value, torch.Tensor) or value.is_cpu:
                return value
            storage = value.untyped_storage()
            if (backing := memory.backing_of(storage)) in given:
                return value
            if backing not in copies:
                copies[backing] = value.new_empty(0).set_(storage).clone().untyped_storage()
            return memory.device_view(copies[backing], value)

        results = map_items(copied, kept)
        if self._is_overwritten:
            shapes = tuple(getattr(each, "shape", each) for each in inputs)
            for backing in self._latest.get(shapes, ()):
                backing.allocation.overwritten_at = sites.here()
            self._latest[shapes] = list(map(memory.backing_of, copies.values()))
        return results


def backend(
    traced: torch.fx.GraphModule, examples: Sequence[object], options: Mapping[str, object] | None = None
) -> Callable[..., Any]:
    """Of the options only `clone_output` changes what a program means; the others tune its speed."""
    from torch._dynamo.backends.common import aot_autograd

    def compiler(is_overwritten: bool) -> Callable[..., _Replayer]:
        return lambda module, examples: _Replayer(module, is_overwritten)

    compiled: Callable[..., Any] = aot_autograd(
        fw_compiler=compiler(False),
        inference_compiler=compiler(not (options or {}).get("clone_output")),
        keep_inference_input_mutations=True,
    )(traced, examples)
    return compiled


@functools.cache
def _register() -> None:
    torch._dynamo.register_backend(backend, NAME)  # type: ignore[arg-type]
    torch._dynamo.trace_rules.add("jumar")  # The device is written in Python, but is not the program's code.


def with_backend(compile: Callable[..., Any]) -> Callable[..., Any]:
    """`torch.compile`. Registering any sooner would import the compiler into every program."""

    @functools.wraps(compile)
    def call(*args: object, **kwargs: object) -> Any:
        _register()
        return compile(*args, **kwargs)

    return call
