"""Matrix and vector products, and linear algebra."""

from __future__ import annotations

import numpy as np

from jumar.acl.abi.enums import DataType
from jumar.acl.descriptors.views import Array
from jumar.acl.operators.families.reductions import norm
from jumar.acl.operators.promotion import common_type, unify, widen
from jumar.acl.operators.shapes import axis_of, blank, broadcast, require
from jumar.acl.operators.table import CONST, INNER_NULL, MUTABLE, combines, multiplies

_USE_FP16 = 2


def check_math_type(math_type: int) -> None:
    require(math_type in range(5), f"cubeMathType is {math_type}; it must be 0 to 4.")


def cube_operands(math_type: int, *operands: Array) -> list[Array]:
    """What the cube multiplies. It sums in 32 bits, and the output's type alone decides the rounding."""
    check_math_type(math_type)
    dtype = common_type(operands)
    fed = DataType.FLOAT16 if math_type == _USE_FP16 and dtype is DataType.FLOAT else dtype
    # NumPy is fast only if the rows or the columns are dense.
    return [x if x.itemsize in x.strides[-2:] else x.copy() for x in unify(operands, fed, exact=True)]


def product_outline(a: Array, b: Array, math_type: int = 0) -> Array:
    check_math_type(math_type)
    fits = a.ndim and b.ndim and a.shape[-1] == b.shape[-2:][0]
    require(fits, f"The shapes {list(a.shape)} and {list(b.shape)} cannot be multiplied.")
    return blank(broadcast(a.shape[:-2], b.shape[:-2]) + a.shape[-2:-1] + b.shape[-2:][1:])


@multiplies(
    "Matmul",
    "matrix self: floats @0-6, matrix mat2: floats nz @0-6, out: floats, cubeMathType: int8_t",
    outline=product_outline,
)
@multiplies(
    "Mm",
    "matrix self: floats @2, matrix mat2: floats nz @2, out: floats, cubeMathType: int8_t",
    outline=product_outline,
)
@multiplies("Mv", "self: floats @2, vec: =self @1, out: =self, cubeMathType: int8_t", outline=product_outline)
@multiplies(
    "BatchMatMul",
    "matrix self: floats @3, matrix mat2: floats nz @3, out: floats, cubeMathType: int8_t",
    header="batch_matmul",
    outline=product_outline,
)
def matmul(a: Array, b: Array, math_type: int = 0) -> Array:
    product_outline(a, b, math_type)
    return np.matmul(*cube_operands(math_type, a, b))


@multiplies(
    "TransposeBatchMatMul",
    "x1: floats @3, x2: =x1 @3, lacking bias?: any, lacking scale?: any, permX1: IntArray, permX2: IntArray, "
    "permY: IntArray, cubeMathType: int8_t, batchSplitFactor: int32_t, out: =x1",
)
def transposed_product(
    a: Array,
    b: Array,
    order_a: list[int],
    order_b: list[int],
    order: list[int],
    math_type: int,
    parts: int,
) -> Array:
    """permY must be [1, 0, 2]."""
    known = order_a in ([0, 1, 2], [1, 0, 2]) and order_b in ([0, 1, 2], [0, 2, 1]) and order == [1, 0, 2]
    require(known, f"The operator does not have the orders {order_a}, {order_b} and {order}.")
    y = matmul(a.transpose(order_a), b.transpose(order_b), math_type).transpose(order)
    require(parts > 0 and y.shape[1] % parts == 0, f"{y.shape[1]} matrices do not make {parts} parts.")
    return y if parts == 1 else y.reshape(len(y), parts, y.shape[1] // parts * y.shape[2]).swapaxes(0, 1)


def _blend(x: Array, product: Array, beta: float | None, alpha: float | None) -> Array:
    """beta x + alpha product. As in torch, a beta of 0 drops x, even if it holds NaN."""
    fits = broadcast(x.shape, product.shape) == product.shape
    require(fits, f"The shape {list(x.shape)} does not broadcast to the product's, {list(product.shape)}.")
    product = product if alpha in (None, 1) else alpha * product
    return product if beta == 0 else product + (widen(x) if beta in (None, 1) else beta * widen(x))


@multiplies(
    "Addmm",
    "self: floats @0-2, mat1: floats @2, mat2: floats @2, beta: Number, alpha: Number, out: floats, "
    "cubeMathType: int8_t",
    in_place=CONST,
)
@multiplies(
    "Baddbmm",
    "self: floats @1-3, batch1: floats @3, batch2: floats @3 %batch1, beta: Number, alpha: Number, "
    "out: floats %batch1, cubeMathType: int8_t",
    in_place=CONST,
)
def add_product(x: Array, a: Array, b: Array, beta: float, alpha: float, math_type: int) -> Array:
    return _blend(x, matmul(a, b, math_type), beta, alpha)


@multiplies(
    "Addbmm",
    "self: floats @1-2, batch1: floats @3, batch2: floats @3 %batch1, beta: Number, alpha: Number, "
    "out: floats, cubeMathType: int8_t",
    in_place=MUTABLE,
)
def add_products(x: Array, a: Array, b: Array, beta: float, alpha: float, math_type: int) -> Array:
    return _blend(x, matmul(a, b, math_type).sum(0), beta, alpha)


@multiplies(
    "Gemm",
    "A: floats @2 %ND, B: floats @2 %ND, C: floats @0-2 %ND, alpha: float, beta: float, transA: int64_t, "
    "transB: int64_t, out: floats %ND, cubeMathType: int8_t",
)
def gemm(a: Array, b: Array, c: Array, alpha: float, beta: float, *settings: int) -> Array:
    turns_a, turns_b, math_type = settings
    return add_product(c, a.T if turns_a else a, b.T if turns_b else b, beta, alpha, math_type)


multiplies(
    "Addmv",
    "self: reals bool @1, mat: ~self @2, vec: ~self @1, alpha: Number, beta: Number, out: reals, "
    "cubeMathType: int8_t",
    lambda x, a, b, alpha, beta, math_type: add_product(x, a, b, beta, alpha, math_type),
)
combines(
    "Addr",
    "self: floats i8 u8 bool, vec1: ~self @1, vec2: ~self @1, betaOptional?: Number, "
    "alphaOptional?: Number, out: ~self",
    lambda x, a, b, beta, alpha: _blend(x, np.outer(a, b), beta, alpha),
    in_place=MUTABLE,
    idle_if_empty="vec1 vec2",
)
combines("Dot", "self: floats i8 u8 i32 @1, tensor: =self @self, out: =self @0", np.dot)
combines("Ger", "self: reals bool complex @1, vec2: ~self @1, out: ~self", np.outer)


@combines("Einsum", "tensors[]: f16 f32 i16 i32 i64 unsigned %ND, equation: str, out output: =tensors")
def einsum(tensors: list[Array], equation: str) -> Array:
    """The only equations are abcd,abced->abce and a,b->ab, in any letters. No axis broadcasts."""
    known, letters = ("abcd,abced->abce", "a,b->ab"), dict.fromkeys(filter(str.isalpha, equation))
    plain = equation.translate(dict(zip(map(ord, letters), "abcde", strict=False)))
    require(plain in known, f"equation is {equation!r}; the real operator has only {' and '.join(known)}.")
    a, b = tensors
    require(a.dtype == b.dtype and (a.ndim == 1 or b.size), "The tensors must have one type, and elements.")
    require(
        a.ndim == 1 or a.shape == b.shape[:3] + b.shape[4:], f"{list(a.shape)} does not fit {list(b.shape)}."
    )
    return np.einsum(equation, *tensors)


@combines("LinalgCross", "self: reals complex, other: =self, dim: int64_t, out: =other")
def cross(a: Array, b: Array, dim: int) -> Array:
    a, b = np.broadcast_arrays(a, b)
    require(a.shape[axis_of(dim, a)] == 3, f"The shape {list(a.shape)} does not have 3 along dim {dim}.")
    return np.cross(a, b, axis=dim)


@combines("Cdist", "x1: floats @2-8, x2: =x1 @2-8, p: float, compute_mode: int64_t, out: =x2")
def distances(a: Array, b: Array, p: float, mode: int) -> Array:
    require(p >= 0 and a.shape[-1] == b.shape[-1], "p must not be negative, and the last axes must be equal.")
    require(p != 2 or mode == 2, f"compute_mode is {mode}; with p = 2 it must be 2.")
    return norm(a[..., :, None, :] - b[..., None, :, :], p, [-1], False)


def _square(x: Array) -> Array:
    require(x.ndim > 1 and x.shape[-1] == x.shape[-2], f"The shape {list(x.shape)} is not square.")
    return x


combines("Inverse", "self: f16 f32 f64 complex @2-8, out: ~self", np.linalg.inv, outline=_square)
combines(
    "Slogdet", "self: f32 f64 complex, signOut: ~self, logOut: ~self", lambda x: np.linalg.slogdet(_square(x))
)


@combines("Logdet", "self: f32 f64 complex @2-8, out: ~self")
def log_determinant(x: Array) -> Array:
    sign, size = np.linalg.slogdet(_square(x))
    return np.log(sign) + size


@combines(
    "TriangularSolve",
    "self: f32 f64 complex @2-8, A: =self @2-8, upper: bool, transpose: bool, unitriangular: bool, "
    "xOut: =self, mOut: =self",
    null_status=INNER_NULL,
)
def triangular_solve(b: Array, a: Array, upper: bool, transpose: bool, unit: bool) -> tuple[Array, Array]:
    """The solution of a x = b by substitution, and a itself."""
    require(_square(a).shape[-1] == b.shape[-2], f"A {list(a.shape)} does not fit self {list(b.shape)}.")
    batch, size = broadcast(a.shape[:-2], b.shape[:-2]), a.shape[-1]
    matrix, x = a.swapaxes(-1, -2) if transpose else a, np.broadcast_to(b, batch + b.shape[-2:]).copy()
    for row in reversed(range(size)) if upper != transpose else range(size):
        solved = slice(row + 1, None) if upper != transpose else slice(row)
        x[..., row, :] -= (matrix[..., row : row + 1, solved] @ x[..., solved, :])[..., 0, :]
        x[..., row, :] /= 1 if unit else matrix[..., row, row, None]
    return x, np.broadcast_to(a, batch + a.shape[-2:])
