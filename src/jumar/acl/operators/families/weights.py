"""Weights in FRACTAL_NZ, the layout that the cube reads."""

from __future__ import annotations

from math import prod

from jumar.acl.abi.enums import DataType
from jumar.acl.abi.handles import find
from jumar.acl.descriptors.values import IntArray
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
