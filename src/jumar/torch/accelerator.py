"""`torch.Stream`, `torch.Event` and `torch.accelerator`. Left alone, they know one card with one stream."""

from __future__ import annotations

from typing import Any

import torch

from jumar.torch import npu


class _InPlaceOfTorchs(type):
    """Such a class stands for its base, but makes one of the device's objects where that is asked for."""

    def __instancecheck__(cls, instance: object) -> bool:
        return type.__instancecheck__(cls.__mro__[1] if cls in (Stream, Event) else cls, instance)

    def __subclasscheck__(cls, other: type) -> bool:
        return type.__subclasscheck__(cls.__mro__[1] if cls in (Stream, Event) else cls, other)

    def __call__(cls, *args: Any, **kwargs: Any) -> Any:
        if cls not in (Stream, Event):
            return super().__call__(*args, **kwargs)
        device = args[0] if args else kwargs.get("device")
        is_by_number = len(args) > 1 or "stream_id" in kwargs
        if is_by_number or (device is not None and torch.device(device).type != "npu"):
            return cls.__mro__[1](*args, **kwargs)
        kwargs.pop("device", None)
        return npu.Stream(device, **kwargs) if cls is Stream else npu.Event(**kwargs)


class Stream(torch._C.Stream, metaclass=_InPlaceOfTorchs):
    pass


class Event(torch._C.Event, metaclass=_InPlaceOfTorchs):
    pass


def register() -> None:
    replacements: dict[object, dict[str, object]] = {
        torch: {"Stream": Stream, "Event": Event},
        torch.accelerator: {
            "current_device_index": npu.current_device,
            "set_device_index": npu.set_device,
            "device_index": npu.device,
            "current_stream": npu.current_stream,
            "set_stream": npu.set_stream,
            "synchronize": npu.synchronize,
        },
    }
    for module, names in replacements.items():
        vars(module).update(names)
