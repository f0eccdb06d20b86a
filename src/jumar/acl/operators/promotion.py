"""Which type an operator computes in, and which types its result may be stored as."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce

import numpy as np
from numpy.typing import ArrayLike

from jumar.acl.abi.enums import DataType as T
from jumar.acl.abi.status import AclError
from jumar.acl.descriptors.views import Array

FLOATS = frozenset({T.FLOAT16, T.BF16, T.FLOAT, T.DOUBLE})
COMPLEX = frozenset({T.COMPLEX64, T.COMPLEX128})
# These promote with no other type.
_WIDE_UNSIGNED = frozenset({T.UINT16, T.UINT32, T.UINT64})
INTEGERS = frozenset({T.INT8, T.UINT8, T.INT16, T.INT32, T.INT64}) | _WIDE_UNSIGNED
ARITHMETIC = FLOATS | COMPLEX | INTEGERS | {T.BOOL}


def category(dtype: T) -> int:
    """Bool, integer, floating point and complex, in rising order."""
    return (
        0 if dtype is T.BOOL else 1 if dtype in INTEGERS or dtype is T.INT4 else 3 if dtype in COMPLEX else 2
    )


def can_cast(source: T, target: T) -> bool:
    return category(source) <= category(target)


def promote(a: T, b: T) -> T:
    if a is b:
        return a
    pair = {a, b}
    if pair & _WIDE_UNSIGNED or not pair <= ARITHMETIC:
        raise AclError(f"{a.c_name} and {b.c_name} have no common type. Convert one with aclnnCast.")
    if pair == {T.DOUBLE, T.COMPLEX64}:
        return T.COMPLEX128
    if pair == {T.INT8, T.UINT8}:
        return T.INT16
    if pair == {T.FLOAT16, T.BF16}:
        return T.FLOAT
    return max(a, b, key=lambda dtype: (category(dtype), dtype.bits))


def promote_with_scalar(tensor: T, scalar: T) -> T:
    """A scalar raises the result's category, but never its width within one."""
    if category(scalar) <= category(tensor):
        return tensor
    if scalar in INTEGERS:
        return scalar
    if scalar in COMPLEX:
        return T.COMPLEX128 if tensor is T.DOUBLE else T.COMPLEX64
    return T.FLOAT


def working(dtype: T) -> T:
    """Narrow floats are computed in 32 bits and rounded once."""
    return T.FLOAT if category(dtype) == 2 and dtype.bits < 32 else dtype


def type_of(value: ArrayLike) -> T:
    return T.of(np.asarray(value).dtype)


def convert(value: ArrayLike, dtype: T) -> Array:
    array = np.asarray(value)
    if array.dtype.kind == "c" and dtype not in COMPLEX and dtype is not T.BOOL:
        array = array.real
    if array.dtype != dtype.numpy and not np.can_cast(array.dtype, dtype.numpy, "unsafe"):
        array = array.astype(np.float32)  # some pairs of narrow floats have no direct conversion
    return array.astype(dtype.numpy, copy=False)


def widen(array: Array) -> Array:
    return convert(array, working(type_of(array)))


def common_type(operands: Sequence[ArrayLike]) -> T:
    """The type that arrays and scalars promote to."""
    dtype = reduce(promote, (type_of(value) for value in operands if isinstance(value, np.ndarray)))
    return reduce(promote_with_scalar, (type_of(v) for v in operands if not isinstance(v, np.ndarray)), dtype)


def type_by_rank(a: ArrayLike, b: ArrayLike) -> T:
    """Beside a larger tensor, one of rank 0 counts only if it is of a higher category."""
    if bool(np.ndim(a)) == bool(np.ndim(b)):
        return common_type([a, b])
    return max(map(type_of, (a, b) if np.ndim(a) else (b, a)), key=category)


def unify(operands: Sequence[ArrayLike], dtype: T, exact: bool) -> list[Array]:
    """The operands rounded to `dtype`, in its working type. Unless `exact`, scalars are not rounded."""
    with np.errstate(all="ignore"):
        rounded = (convert(v, dtype) if exact or isinstance(v, np.ndarray) else v for v in operands)
        return [convert(value, working(dtype)) for value in rounded]
