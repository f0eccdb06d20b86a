"""aclScalar, the arrays and the lists."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, ClassVar

from jumar.acl.abi.enums import DataType
from jumar.acl.abi.handles import Resource, find, live
from jumar.acl.abi.status import AclError, null_error
from jumar.acl.abi.table import lock
from jumar.acl.descriptors.tensors import Descriptor, meta
from jumar.acl.runtime.memory import read_host


class Scalar(Resource):
    c_type = "aclScalar"

    def __init__(self, data: bytes, dtype: DataType) -> None:
        self.data = data
        self.dtype = dtype

    @property
    def value(self) -> Any:
        import numpy as np

        return np.frombuffer(self.data, self.dtype.numpy)[0]


@meta("aclScalar* aclCreateScalar(void* value, aclDataType dataType)")
def create_scalar(address: int, code: int) -> int:
    dtype = DataType(code)
    if not dtype.bits:
        raise AclError(f"dataType {code} is no type that a scalar can have.")
    return Scalar(read_host(address, -(-dtype.bits // 8), "value"), dtype).register()


@meta("aclnnStatus aclDestroyScalar(const aclScalar* scalar)")
def destroy_scalar(handle: int) -> None:
    if handle:
        find(handle, Scalar, "scalar").release()


class Collection(Resource):
    """An array of numbers, or a list that holds handles of `member` and owns them."""

    element: ClassVar[str]
    member: ClassVar[type[Resource] | None] = None

    def __init__(self, items: Sequence[Any]) -> None:
        self.items = tuple(items)

    def members(self, name: str) -> list[Resource]:
        if self.member is None:
            return []
        return [find(item, self.member, f"{name}[{index}]") for index, item in enumerate(self.items) if item]


class IntArray(Collection):
    c_type, element = "aclIntArray", "const int64_t"


class FloatArray(Collection):
    c_type, element = "aclFloatArray", "const float"


class BoolArray(Collection):
    c_type, element = "aclBoolArray", "const bool"


class TensorList(Collection):
    c_type, element, member = "aclTensorList", "const aclTensor* const", Descriptor


class ScalarList(Collection):
    c_type, element, member = "aclScalarList", "const aclScalar* const", Scalar


def forget(handle: int) -> None:
    """Release a handle alone, without any members."""
    with lock:
        live[handle].release()


def _declare(kind: type[Collection]) -> None:
    name = kind.c_type.removeprefix("acl")

    @meta(f"{kind.c_type}* aclCreate{name}({kind.element}* value[size], uint64_t size)")
    def create(items: Sequence[Any] | None, size: int) -> int:
        if items is None and size and kind.member:
            raise null_error("value")
        collection = kind(items or ())
        collection.members("value")
        return collection.register()

    @meta(f"aclnnStatus aclGet{name}Size(const {kind.c_type}* array, out uint64_t* size)")
    def get_size(handle: int) -> int:
        return len(find(handle, kind, "array").items)

    @meta(f"aclnnStatus aclDestroy{name}(const {kind.c_type}* array)")
    def destroy(handle: int) -> None:
        if not handle:
            return
        collection = find(handle, kind, "array")
        try:
            members = collection.members("array")
        except AclError as error:
            raise AclError(f"{error} A list destroys its members, so destroy only the list.") from None
        if len(set(members)) < len(members):
            raise AclError("The list holds one member twice, and would destroy it twice.")
        for resource in (*members, collection):
            resource.release()


COLLECTIONS = {kind.c_type: kind for kind in (IntArray, FloatArray, BoolArray, TensorList, ScalarList)}
for _kind in COLLECTIONS.values():
    _declare(_kind)
