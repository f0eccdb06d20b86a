"""Which type an operator computes in, and which types its result may be stored as."""

from __future__ import annotations

from jumar.acl.abi.enums import DataType as T
from jumar.acl.abi.status import AclError

FLOATS = frozenset({T.FLOAT16, T.BF16, T.FLOAT, T.DOUBLE})
COMPLEX = frozenset({T.COMPLEX64, T.COMPLEX128})
# These promote with no other type.
_WIDE_UNSIGNED = frozenset({T.UINT16, T.UINT32, T.UINT64})
INTEGERS = frozenset({T.INT8, T.UINT8, T.INT16, T.INT32, T.INT64}) | _WIDE_UNSIGNED
NUMBERS = FLOATS | COMPLEX | INTEGERS
ARITHMETIC = NUMBERS | {T.BOOL}


def category(dtype: T) -> int:
    """Bool, integer, floating point and complex, in rising order."""
    return 0 if dtype is T.BOOL else 1 if dtype in INTEGERS else 3 if dtype in COMPLEX else 2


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


def floating(dtype: T) -> T:
    return dtype if category(dtype) >= 2 else T.FLOAT


def working(dtype: T) -> T:
    """16-bit floats are computed in 32 bits and rounded once."""
    return T.FLOAT if dtype in (T.FLOAT16, T.BF16) else dtype
