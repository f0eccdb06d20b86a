"""aclTensor: creating a descriptor, re-setting it with aclInitTensor, and querying it."""

from __future__ import annotations

from functools import partial
from math import prod
from operator import mul

from jumar.acl.abi import notices
from jumar.acl.abi.enums import DataType, Format
from jumar.acl.abi.handles import Resource, find
from jumar.acl.abi.status import AclError, null_error
from jumar.acl.abi.table import MAX_RANK, declare
from jumar.acl.runtime.library import find_stream
from jumar.device.footprints import row_major as row_major

meta = partial(declare, "aclnn/acl_meta.h")

Dims = tuple[int, ...]
# View shape, data type, strides, offset, format and storage shape: a plain tuple is the cheapest to build.
Fields = tuple[Dims, int, Dims, int, int, Dims]

ALIGNMENT = 32
_INT64_MAX = 2**63 - 1
_DESCRIPTION = (
    "const int64_t* viewDims[viewDimsNum], uint64_t viewDimsNum, aclDataType dataType, "
    "const int64_t* stride[viewDimsNum], int64_t offset, aclFormat format, "
    "const int64_t* storageDims[storageDimsNum], uint64_t storageDimsNum, void* tensorDataAddr"
)


class Descriptor(Resource):
    c_type = "aclTensor"

    def __init__(self, fields: Fields, address: int) -> None:
        self.fields = fields
        self.address = address


def _check(shape: Dims, strides: Dims, offset: int, storage: Dims) -> None:
    if min((offset, *shape, *strides, *storage)) < 0:
        if 0 in shape and min((offset, *shape, *strides)) >= 0:
            return  # ggml derives the storage from (size - 1) * stride, and an empty view never reads it
        message = f"offset is {offset}, but it must not be negative."
        for name, values in (("storageDims", storage), ("stride", strides), ("viewDims", shape)):
            if min(values, default=0) < 0:
                message = f"{name} is {list(values)}, but its values must not be negative."
        notices.warn(f"{message} The call failed.", "CANN's manual forbids it; its library does not check.")
        raise AclError(message)
    if prod(filter(None, shape)) > _INT64_MAX or prod(storage) > _INT64_MAX:
        raise AclError(
            f"The element count of viewDims {list(shape)} or storageDims {list(storage)} overflows."
        )
    if offset + sum(map(mul, shape, strides)) - sum(strides) > _INT64_MAX:
        raise AclError(f"viewDims {list(shape)} with stride {list(strides)} and offset {offset} overflow.")


def _rank_error(rank: int, storage_rank: int) -> AclError:
    return AclError(f"viewDimsNum is {rank} and storageDimsNum {storage_rank}; the most is {MAX_RANK}.")


def check_alignment(address: int) -> None:
    if address % ALIGNMENT:
        notices.warn(
            f"A tensor's address is not {ALIGNMENT}-byte aligned, which is undefined on the device.",
            "Pass an aligned address, and reach the first element through the tensor's offset.",
        )


@meta(f"aclTensor* aclCreateTensor({_DESCRIPTION})")
def create_tensor(
    shape: Dims | None,
    rank: int,
    dtype: int,
    strides: Dims | None,
    offset: int,
    format: int,
    storage: Dims | None,
    storage_rank: int,
    address: int,
) -> int:
    if rank > MAX_RANK or storage_rank > MAX_RANK:
        raise _rank_error(rank, storage_rank)
    if shape is None and rank:
        raise null_error("viewDims")
    if storage is None and storage_rank:
        raise null_error("storageDims")
    shape, storage = shape or (), storage or ()
    strides = row_major(shape) if strides is None else strides
    _check(shape, strides, offset, storage)
    check_alignment(address)
    return Descriptor((shape, dtype, strides, offset, format, storage), address).register()


@meta(f"aclnnStatus aclInitTensor(aclTensor* tensor, {_DESCRIPTION})")
def init_tensor(
    handle: int,
    shape: Dims | None,
    rank: int,
    dtype: int,
    strides: Dims | None,
    offset: int,
    format: int,
    storage: Dims | None,
    storage_rank: int,
    address: int,
) -> None:
    """Like the real function, it keeps the old shape, storage shape or address when given none."""
    tensor = find(handle, Descriptor, "tensor")
    if rank > MAX_RANK or storage_rank > MAX_RANK:
        raise _rank_error(rank, storage_rank)
    shape, storage = shape or tensor.fields[0], storage or tensor.fields[5]
    strides = row_major(shape) if strides is None else strides
    _check(shape, strides, offset, storage)
    if shape and not rank:
        notices.warn(
            f"aclInitTensor ignores a rank-0 shape: the tensor keeps its view shape {list(shape)}.",
            "Make a rank-0 tensor with aclCreateTensor.",
        )
    if address:
        check_alignment(address)
        tensor.address = address
    tensor.fields = (shape, dtype, strides, offset, format, storage)


def _fields(handle: int) -> Fields:
    return find(handle, Descriptor, "tensor").fields


def _dims_getter(name: str, values: str, count: str) -> str:
    return (
        f"aclnnStatus {name}(const aclTensor* tensor, out int64_t** {values}[{count}], out uint64_t* {count})"
    )


@meta(_dims_getter("aclGetViewShape", "viewDims", "viewDimsNum"))
def get_view_shape(handle: int) -> Dims:
    return _fields(handle)[0]


@meta("aclnnStatus aclGetDataType(const aclTensor* tensor, out aclDataType* dataType)")
def get_data_type(handle: int) -> DataType:
    return DataType(_fields(handle)[1])


@meta(_dims_getter("aclGetViewStrides", "stridesValue", "stridesNum"))
def get_view_strides(handle: int) -> Dims:
    return _fields(handle)[2]


@meta("aclnnStatus aclGetViewOffset(const aclTensor* tensor, out int64_t* offset)")
def get_view_offset(handle: int) -> int:
    return _fields(handle)[3]


@meta("aclnnStatus aclGetFormat(const aclTensor* tensor, out aclFormat* format)")
def get_format(handle: int) -> Format:
    return Format(_fields(handle)[4])


@meta(_dims_getter("aclGetStorageShape", "storageDims", "storageDimsNum"))
def get_storage_shape(handle: int) -> Dims:
    return _fields(handle)[5]


@meta("aclnnStatus aclGetRawTensorAddr(const aclTensor* tensor, out void** addr)")
def get_raw_tensor_addr(handle: int) -> int:
    return find(handle, Descriptor, "tensor").address


@meta("aclnnStatus aclSetRawTensorAddr(aclTensor* tensor, void* addr)")
def set_raw_tensor_addr(handle: int, address: int) -> None:
    find(handle, Descriptor, "tensor").address = address
    check_alignment(address)


@meta("aclnnStatus aclDestroyTensor(const aclTensor* tensor)")
def destroy_tensor(handle: int) -> None:
    if handle:
        find(handle, Descriptor, "tensor").release()


@meta(
    "aclnnStatus aclDumpOpTensors(const char* opType, const char* opName, aclTensor** tensors, "
    "size_t inputTensorNum, size_t outputTensorNum, aclrtStream stream)"
)
def dump_op_tensors(
    kind: str | None, name: str | None, tensors: int, _in: int, _out: int, stream: int
) -> None:
    """Dumping is never switched on, and while it is off the real function only checks its arguments."""
    if kind is None or name is None or not tensors or not stream:
        raise null_error("opType, opName, tensors or stream")
    find_stream(stream)
