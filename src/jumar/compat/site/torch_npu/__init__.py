"""torch's `npu` device and the torch_npu helpers that kernel authors use, served by Jumar."""

import importlib

from jumar.torch import setup as _setup

_setup.register()

from jumar.torch import npu
from jumar.torch.formats import Format, empty_with_format, get_npu_format, npu_format_cast
from jumar.torch.fused import exported as _fused
from jumar.torch.numbering import NUMBERS as _NUMBERS

__all__ = [
    "Format",
    "empty_with_format",
    "get_npu_format",
    "npu",
    "npu_format_cast",
]
globals().update(_fused | _NUMBERS)
__all__ += sorted(_fused)
__version__ = f"{_setup.RELEASE}+jumar"


def __getattr__(name: str) -> object:
    if name == "profiler":
        return importlib.import_module("torch_npu.profiler")
    raise AttributeError(f"Jumar has no torch_npu.{name}; it has {', '.join(__all__)} and profiler")
