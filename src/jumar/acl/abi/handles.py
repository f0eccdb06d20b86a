"""Handles: numbers that C sees as pointers. None is ever reused, so a stale one is always recognised."""

from __future__ import annotations

from typing import ClassVar, TypeVar

from jumar.acl.abi.status import Fault, Status, null_error
from jumar.device import sites

# Outside every address space, so that no real pointer passes for a handle.
_FIRST = 0x4A55_0000_0000_0000
_STEP = 16

live: dict[int, Resource] = {}


class Resource:
    """Something that a program creates, names by a handle, and must destroy."""

    c_type: ClassVar[str]
    gone: ClassVar[str] = "has already been destroyed"
    _next_handle: ClassVar[int] = _FIRST

    handle: int
    origin: sites.Site

    def register(self) -> int:
        self.handle = Resource._next_handle
        Resource._next_handle += _STEP
        self.origin = sites.here()
        live[self.handle] = self
        return self.handle

    def release(self) -> None:
        del live[self.handle]

    @property
    def alive(self) -> bool:
        return self.handle in live


R = TypeVar("R", bound=Resource)


def find(handle: int, kind: type[R], name: str, if_null: Status = Status.ACLNN_ERR_PARAM_NULLPTR) -> R:
    """The live object behind the parameter `name`."""
    resource = live.get(handle)
    if type(resource) is kind:
        return resource
    if not handle:
        raise null_error(name, if_null)
    if resource is not None:
        message = f"{name} is an {resource.c_type}, not an {kind.c_type}."
    elif handle in range(_FIRST, Resource._next_handle, _STEP):
        message = f"{name} {kind.gone}."
    else:
        message = f"{name} ({handle:#x}) is not an {kind.c_type} that this library created."
    raise Fault(message, f"Pass a live {kind.c_type}: the real library may crash on this one.", passes=False)
