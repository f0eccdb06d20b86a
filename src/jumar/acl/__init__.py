"""The host API for Python programs: device memory, tensor descriptors, streams and operators.

It works on the same state as the C library and as pyACL's `import acl`, and raises `AclError` where they
return a status.
"""

from __future__ import annotations

import importlib

# C programs and `jumar run` load this package too, and need none of these names.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from jumar.acl.abi.enums import DataType as DataType
    from jumar.acl.abi.enums import Format as Format
    from jumar.acl.abi.status import AclError as AclError
    from jumar.acl.operators.custom import Input as Input
    from jumar.acl.operators.custom import Launch as Launch
    from jumar.acl.operators.custom import Output as Output
    from jumar.acl.operators.custom import operator as operator
    from jumar.acl.python.calls import Executor as Executor
    from jumar.acl.python.calls import ops as ops
    from jumar.acl.python.objects import Buffer as Buffer
    from jumar.acl.python.objects import Device as Device
    from jumar.acl.python.objects import Event as Event
    from jumar.acl.python.objects import Stream as Stream
    from jumar.acl.python.objects import Tensor as Tensor

_NAMES = {
    "python.calls": ("Executor", "ops"),
    "operators.custom": ("Input", "Launch", "Output", "operator"),
    "abi.enums": ("DataType", "Format"),
    "python.objects": ("Buffer", "Device", "Event", "Stream", "Tensor"),
    "abi.status": ("AclError",),
}
_HOMES = {name: module for module, names in _NAMES.items() for name in names}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'jumar.acl' has no attribute {name!r}")
    return getattr(importlib.import_module(f"jumar.acl.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
