"""Elementary and special functions, and rounding."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from jumar.acl.abi.enums import DataType
from jumar.acl.abi.status import AclError
from jumar.acl.descriptors.views import Array
from jumar.acl.operators.promotion import category
from jumar.acl.operators.shapes import require
from jumar.acl.operators.table import CONST, INNER_NULL, MUTABLE, Tensors, each, each_real


def _from_c(function: Callable[[float], float]) -> Callable[[Array], Array]:
    return lambda x: np.fromiter(map(function, x.ravel().tolist()), x.dtype, x.size).reshape(x.shape)


def _from_torch(name: str) -> Callable[[Array], Array]:
    def function(x: Array) -> Array:
        """It needs torch."""
        try:
            import torch
        except ImportError as error:
            raise AclError("This operator needs torch. Run `pip install 'jumar[torch]'`.") from error
        return getattr(torch.special, name)(torch.from_numpy(np.array(x))).numpy()

    return function


def _times(x: Array, logarithm: Array, y: Array) -> Array:
    return np.where((x == 0) & (y == y), 0, x * logarithm)


def x_log_y(x: Array, y: Array) -> Array:
    return _times(x, np.log(y), y)


def _keeps_floats(tensors: Tensors) -> None:
    """out must have self's type, or be f32 for integers."""
    given = [tensor for (tensor,) in tensors.values()]
    x, out = given[0], given[-1]
    needed = x.dtype if category(x.dtype) > 1 else DataType.FLOAT
    require(out.dtype is needed, f"{out.name} is {out.dtype.c_name}, but must be {needed.c_name}.")


erf, erfc = _from_c(math.erf), _from_c(math.erfc)

each_real("Exp", "self: floats f64 i64 bool complex, out: floats f64 complex", np.exp, in_place=MUTABLE)
each_real("Exp2", "self: reals bool, out: floats f64", np.exp2, in_place=MUTABLE)
each_real("Expm1", "self: floats i64 bool, out: floats f64", np.expm1, in_place=MUTABLE)
each_real("Log", "self: reals bool complex, out: floats f64 complex", np.log, in_place=MUTABLE)
each_real("Log2", "self: reals bool complex, const out: floats f64 complex", np.log2, in_place=CONST)
each_real(
    "Log10",
    "self: reals bool complex, out: floats f64 complex",
    np.log10,
    in_place=MUTABLE,
    check=_keeps_floats,
)
each_real("Log1p", "self: reals bool, out: floats f64", np.log1p, in_place=MUTABLE)
each_real(
    "LogAddExp",
    "self: reals unsigned bool, other: ~self %self, out: floats %self",
    np.logaddexp,
    header="logaddexp",
)
each_real(
    "LogAddExp2",
    "self: reals unsigned bool, other: ~self %self, out: floats %self",
    np.logaddexp2,
    header="logaddexp2",
)
each_real("Sqrt", "self: reals bool complex, out: floats f64 complex", np.sqrt, in_place=MUTABLE)
each_real(
    "Rsqrt", "self: reals bool complex, out: floats f64 complex", lambda x: 1 / np.sqrt(x), in_place=MUTABLE
)
each_real("Sin", "self: reals bool complex, out: floats f64 complex", np.sin, in_place=MUTABLE)
each_real("Cos", "input: reals bool complex, out: floats f64 complex", np.cos, in_place=MUTABLE)
each_real("Tan", "self: reals bool complex, out: floats f64 complex", np.tan, in_place=CONST)
each_real("Asin", "self: reals bool, out: floats f64", np.arcsin, in_place=MUTABLE)
each_real("Acos", "input: reals bool, out: floats f64", np.arccos, in_place=MUTABLE)
each_real("Atan", "input: reals bool, out: floats f64", np.arctan, in_place=MUTABLE)
each_real("Atan2", "self: reals bool, other: ~self, out: floats f64", np.arctan2, in_place=MUTABLE)
each_real("Sinh", "self: reals bool complex, out: floats f64 complex", np.sinh, in_place=MUTABLE)
each_real("Cosh", "self: reals bool complex, out: floats f64 complex", np.cosh, in_place=MUTABLE)
each_real("Tanh", "self: floats ints bool, out: floats %self", np.tanh, in_place=MUTABLE)
each_real("Asinh", "input: reals bool complex, out: floats f64 complex", np.arcsinh, in_place=MUTABLE)
each_real("Acosh", "self: reals bool complex, out: floats f64 complex", np.arccosh, in_place=MUTABLE)
each_real("Atanh", "input: reals bool complex, out: floats f64 complex", np.arctanh, in_place=MUTABLE)
each_real("Sinc", "self: reals bool, out: floats f64", np.sinc, in_place=MUTABLE, null_status=INNER_NULL)
each_real("Erf", "self: floats f64 i64 bool, out: floats f64", erf, in_place=MUTABLE)
each_real("Erfc", "self: floats f64 i64 bool, out: floats f64", erfc, in_place=CONST)
each_real("Erfinv", "self: floats ints bool, out: floats", _from_torch("erfinv"), in_place=CONST)
each_real("Lgamma", "self: f16 f32 f64, out: =self %self", _from_torch("gammaln"))
each_real("Digamma", "self: f16 f32 f64, out: =self %self", _from_torch("digamma"))
each_real(
    "XLogYTensor",
    "self: floats ints bool, other: ~self, out: ~self",
    x_log_y,
    header="x_log_y_tensor",
    in_place=MUTABLE,
)
each_real(
    "XLogYScalarOther",
    "self: floats ints bool, other: Scalar, out: floats",
    x_log_y,
    header="x_log_y_scalar_other",
    in_place=MUTABLE,
)
each_real(
    "XLogYScalarSelf",
    "self: Scalar, other: reals bool, out: floats",
    x_log_y,
    header="x_log_y_scalar_self",
)
each_real("Xlog1py", "x: floats, y: =x, const out z: =x", lambda x, y: _times(x, np.log1p(y), y))


def _rounding(function: np.ufunc) -> Callable[[Array], Array]:
    return lambda x: function(x) if x.dtype.kind == "f" else x


each("Ceil", "self: floats f64, out: =self", _rounding(np.ceil), in_place=MUTABLE)
each("Floor", "self: reals unsigned, out: =self", _rounding(np.floor), in_place=MUTABLE)
each("Trunc", "self: floats i8 u8 i32, out: =self", _rounding(np.trunc), in_place=MUTABLE)
each("Round", "self: floats f64 i32 i64, out: =self", _rounding(np.rint), in_place=CONST)
each(
    "RoundDecimals",
    "self: floats f64 i32 i64, decimals: int64_t, out: =self",
    lambda x, decimals: np.round(x, min(max(decimals, -400), 400)),
    header="round",
    in_place=MUTABLE,
)
each("Frac", "input: floats ints, out: =input", lambda x: x - _rounding(np.trunc)(x), in_place=MUTABLE)


@each("Logit", "input: floats, eps: double, const out: =input")
def logit(x: Array, eps: float) -> Array:
    """A negative eps clamps nothing."""
    z = x if eps < 0 else np.where(x < eps, eps, np.minimum(x, 1 - eps))
    return np.log(z / (1 - z))


each(
    "NanToNum",
    "self: floats ints bool, nan: float, posinf: float, neginf: float, out: =self",
    lambda x, nan, high, low: np.nan_to_num(x, nan=nan, posinf=high, neginf=low),
    in_place=MUTABLE,
)
