"""Weights in FRACTAL_NZ, the layout that the cube reads."""

from __future__ import annotations

from math import prod

from jumar.acl.abi.enums import DataType, Format
from jumar.acl.abi.handles import find
from jumar.acl.abi.status import AclError
from jumar.acl.descriptors.tensors import Descriptor, Dims
from jumar.acl.descriptors.values import IntArray
from jumar.acl.descriptors.views import describe
from jumar.acl.operators.families.products import matmul, product_outline
from jumar.acl.operators.packing import fractal_shape
from jumar.acl.operators.shapes import require
from jumar.acl.operators.table import Tensors, companion, moves, multiplies


def _is_one_matrix(tensors: Tensors) -> None:
    """A weight of 16-bit floats must have two dimensions."""
    (weight,) = tensors["mmWeightRef"]
    require(weight.dtype.bits == 8 or len(weight.shape) == 2, f"{weight.name} must have two dimensions.")


def _is_nz(tensors: Tensors) -> None:
    """mat2 must be in FRACTAL_NZ."""
    require(tensors["mat2"][0].format.is_nz, "mat2 must be in FRACTAL_NZ: see aclnnTransMatmulWeight.")


moves(
    "TransMatmulWeight",
    "mmWeightRef: f16 bf16 i8 u8 e4m3 hif8 @2-6 %ND",
    lambda weight: weight,
    to_nz=True,
    check=_is_one_matrix,
)
multiplies(
    "MatmulWeightNz",
    "self: floats @2, mat2: floats nz @2, out: floats, cubeMathType: int8_t",
    matmul,
    header="matmul",
    outline=product_outline,
    check=_is_nz,
)
multiplies(
    "BatchMatMulWeightNz",
    "self: f16 bf16 @3, mat2: f16 bf16 nz @3, out: f16 bf16, cubeMathType: int8_t",
    matmul,
    header="batch_matmul",
    outline=product_outline,
    check=_is_nz,
)


@companion(
    "trans_matmul_weight",
    "aclnnStatus aclnnCalculateMatmulWeightSize"
    "(const aclIntArray* tensorShape, out uint64_t* weightTensorSize)",
)
@companion(
    "trans_matmul_weight",
    "aclnnStatus aclnnCalculateMatmulWeightSizeV2"
    "(const aclIntArray* tensorShape, aclDataType dataType, out uint64_t* weightTensorSize)",
)
def weight_size(handle: int, code: int = DataType.FLOAT16) -> int:
    """The number of elements, with padding."""
    shape, dtype = find(handle, IntArray, "tensorShape").items, DataType(code)
    require(
        len(shape) <= 6 and min(shape, default=0) > 0, f"tensorShape is {list(shape)}, which no weight has."
    )
    require(dtype.bits, f"dataType {code} is no type that a weight can have.")
    return prod(fractal_shape(shape, dtype))


def _changes_format(tensors: Tensors) -> None:
    """One tensor must be in FRACTAL_NZ, and the other not. Jumar does not implement other formats."""
    (source,), (target,) = tensors.values()
    require(source.format.is_nz != target.format.is_nz, "Exactly one of the tensors must be in FRACTAL_NZ.")
    packed = source if source.format.is_nz else target
    needed = fractal_shape(packed.shape, packed.dtype, packed.format)
    fits = packed.size and packed.storage_shape == needed
    require(fits, f"{packed.name} is stored as {list(packed.storage_shape)}, not as {list(needed)}.")


moves(
    "NpuFormatCast",
    "srcTensor: floats i8 u8 i32 e4m3 hif8 fp4 nz dense @2-6, out dstTensor: =srcTensor nz dense",
    lambda x: x,
    check=_changes_format,
)


@companion(
    "npu_format_cast",
    "aclnnStatus aclnnNpuFormatCastCalculateSizeAndFormat(const aclTensor* srcTensor, int dstFormat, "
    "int additionalDtype, out int64_t** dstShape[dstShapeSize], out uint64_t* dstShapeSize, "
    "out int* actualFormat)",
)
def storage_for(handle: int, wanted: int, partner: int) -> tuple[Dims, int]:
    """The type that the weight is multiplied with, or -1 for its own, decides the width of its fractals."""
    source = describe("srcTensor", find(handle, Descriptor, "srcTensor").fields)
    require(source.size, "srcTensor is empty.")
    if source.format.is_nz and wanted == Format.ND:
        return source.shape, Format.ND
    other = source.dtype if partner == -1 else DataType(partner)
    widths = {16: Format.FRACTAL_NZ_C0_16, 8: Format.FRACTAL_NZ_C0_32}
    format = Format.FRACTAL_NZ if other is source.dtype else widths.get(other.bits)
    if wanted != Format.FRACTAL_NZ or source.format.private or format is None or other.bits > 16:
        raise AclError(
            f"Jumar does not cast {source.format.c_name} to the format {wanted} for {other.c_name}."
        )
    return fractal_shape(source.shape, source.dtype, format), format
