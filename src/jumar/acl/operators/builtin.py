"""The built-in operators. Each entry checks its inputs and says what its result is, in NumPy."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from functools import reduce
from itertools import zip_longest
from typing import Any, NamedTuple

import numpy as np

from jumar.acl.abi.enums import NUMPY_TYPES, DataType
from jumar.acl.abi.status import AclError
from jumar.acl.abi.table import Parameter, parse_parameters
from jumar.acl.descriptors.tensors import Dims
from jumar.acl.descriptors.values import Scalar
from jumar.acl.descriptors.views import Array, TensorInfo
from jumar.acl.operators.executors import Operator, Plan
from jumar.acl.operators.promotion import (
    ARITHMETIC,
    COMPLEX,
    FLOATS,
    NUMBERS,
    can_cast,
    floating,
    promote,
    promote_with_scalar,
    working,
)

MAX_OPERATOR_RANK = 8
_WORKSPACE_GRAIN = 512
_USE_FP16 = 2


class Result(NamedTuple):
    """`compute` takes the input tensors' arrays. An `exact` result needs an output of the same type."""

    shape: Dims
    dtype: DataType
    compute: Callable[..., Any]
    exact: bool = False


Rule = Callable[..., Result]
builtins: dict[str, Operator] = {}


def _convert(value: Any, dtype: DataType) -> Array:
    array = np.asarray(value)
    if array.dtype.kind == "c" and dtype not in COMPLEX and dtype is not DataType.BOOL:
        array = array.real
    if array.dtype != dtype.numpy and not np.can_cast(array.dtype, dtype.numpy, "unsafe"):
        array = array.astype(np.float32)  # some pairs of narrow floats have no direct conversion
    return array.astype(dtype.numpy, copy=False)


def _plan(rule: Rule, parameters: Sequence[Parameter], *arguments: Any) -> Plan:
    names = [parameter.name for parameter in parameters]
    flat = [item for value in arguments for item in (value if isinstance(value, list) else [value])]
    tensors = [item for item in flat if isinstance(item, TensorInfo)]
    for tensor in tensors:
        _check_tensor(tensor)
    result = rule(*(value for name, value in zip(names, arguments, strict=True) if name != "out"))
    in_place = "out" not in names
    output = tensors[0 if in_place else -1]
    _check_output(output, result)

    def run(arrays: Sequence[Array], workspace: Array | None) -> None:
        inputs, out = (arrays, arrays[0]) if in_place else (arrays[:-1], arrays[-1])
        if out.size:
            with np.errstate(all="ignore"):
                out[...] = _convert(_convert(result.compute(*inputs), result.dtype), output.dtype)

    # The real library stages strided tensors in the workspace, so a client must be able to supply one.
    staged = sum(tensor.size * tensor.dtype.bits // 8 for tensor in tensors if not tensor.contiguous)
    return Plan(-(-staged // _WORKSPACE_GRAIN) * _WORKSPACE_GRAIN, run)


def _check_tensor(tensor: TensorInfo) -> None:
    if len(tensor.shape) > MAX_OPERATOR_RANK:
        raise AclError(f"{tensor.name} has {len(tensor.shape)} dimensions; the most is {MAX_OPERATOR_RANK}.")
    if tensor.format.private:
        raise AclError(
            f"{tensor.name} has the format {tensor.format.c_name}, which this operator does not take."
        )
    _require(NUMPY_TYPES, tensor)


def _check_output(out: TensorInfo, result: Result) -> None:
    if out.shape != result.shape:
        raise AclError(
            f"{out.name} has the shape {list(out.shape)}, but the result has {list(result.shape)}."
        )
    if out.dtype is not result.dtype and (result.exact or not can_cast(result.dtype, out.dtype)):
        raise AclError(
            f"{out.name} is {out.dtype.c_name}, which cannot hold the {result.dtype.c_name} result."
        )


def _require(allowed: Collection[DataType], *tensors: TensorInfo) -> None:
    for tensor in tensors:
        if tensor.dtype not in allowed:
            raise AclError(f"{tensor.name} is {tensor.dtype.c_name}, which this operator does not take.")


def _broadcast(*shapes: Dims) -> Dims:
    # NumPy's own function takes a result that is too large for one that does not broadcast.
    axes = [set(sizes) - {1} for sizes in zip_longest(*map(reversed, shapes), fillvalue=1)]
    if any(len(sizes) > 1 for sizes in axes):
        raise AclError(f"The shapes {' and '.join(str(list(s)) for s in shapes)} do not broadcast.")
    return tuple(max(sizes, default=1) for sizes in reversed(axes))


def _axis(dim: int, shape: Dims) -> int:
    rank = max(len(shape), 1)
    if not -rank <= dim < rank:
        raise AclError(f"dim is {dim}, outside a tensor of shape {list(shape)}.")
    return dim % rank


def _elementwise(
    formula: Callable[..., Any],
    *operands: TensorInfo | Scalar,
    alpha: Scalar | None = None,
    takes: Collection[DataType] = ARITHMETIC,
    to_float: bool = False,
) -> Result:
    """Broadcast and promote the operands. `formula` takes the tensors, then the scalars, then alpha."""
    tensors = [operand for operand in operands if isinstance(operand, TensorInfo)]
    scalars = [operand for operand in operands if isinstance(operand, Scalar)]
    _require(takes, *tensors)
    dtype = reduce(promote, (tensor.dtype for tensor in tensors))
    dtype = reduce(promote_with_scalar, (scalar.dtype for scalar in scalars), dtype)
    dtype = floating(dtype) if to_float else dtype
    if alpha and not can_cast(alpha.dtype, DataType.INT64 if dtype is DataType.BOOL else dtype):
        raise AclError(f"alpha is {alpha.dtype.c_name}, which does not convert to the {dtype.c_name} result.")
    constants = [scalar.value for scalar in (*scalars, alpha) if scalar]

    def compute(*arrays: Array) -> Any:
        values = (*(_convert(array, dtype) for array in arrays), *constants)
        return formula(*(_convert(value, working(dtype)) for value in values))

    return Result(_broadcast(*(tensor.shape for tensor in tensors)), dtype, compute)


def builtin(name: str, header: str, signature: str, in_place: str | None = None) -> Callable[[Rule], Rule]:
    """Declare aclnn<name>, and aclnnInplace<name> if `in_place` gives the C type of its `selfRef`."""

    def declare(c_name: str, parameters: tuple[Parameter, ...], rule: Rule) -> None:
        def plan(*arguments: Any) -> Plan:
            return _plan(rule, parameters, *arguments)

        builtins[c_name] = Operator(c_name, f"aclnnop/aclnn_{header}.h", parameters, plan, True)
        builtins[c_name].declare()

    def enter(rule: Rule) -> Rule:
        parameters = parse_parameters(signature)
        declare(f"aclnn{name}", parameters, rule)
        if in_place:
            declare(f"aclnnInplace{name}", (Parameter(in_place, "selfRef"), *parameters[1:-1]), rule)
        return rule

    return enter


IN, OUT = "const aclTensor*", "aclTensor*"
UNARY = f"{IN} self, {OUT} out"
BINARY = f"{IN} self, {IN} other, {OUT} out"
WITH_SCALAR = f"{IN} self, const aclScalar* other, {OUT} out"
SCALED = f"{IN} self, {IN} other, const aclScalar* alpha, {OUT} out"
SCALED_SCALAR = f"{IN} self, const aclScalar* other, const aclScalar* alpha, {OUT} out"


@builtin("InplaceFillScalar", "fill_scalar", f"{OUT} selfRef, const aclScalar* value")
def fill_scalar(x: TensorInfo, value: Scalar) -> Result:
    constant = value.value
    return Result(x.shape, x.dtype, lambda _: constant)


@builtin("InplaceFillTensor", "fill_tensor", f"{OUT} selfRef, {IN} value")
def fill_tensor(x: TensorInfo, value: TensorInfo) -> Result:
    if value.shape not in ((), (1,)):
        raise AclError(f"value has the shape {list(value.shape)}; it must be [] or [1].")
    return Result(x.shape, x.dtype, lambda _, value: value.reshape(()))


@builtin("InplaceZero", "zero", f"{OUT} selfRef")
def zero(x: TensorInfo) -> Result:
    return Result(x.shape, x.dtype, lambda _: 0)


@builtin("InplaceOne", "ones", f"{IN} selfRef")
def one(x: TensorInfo) -> Result:
    return Result(x.shape, x.dtype, lambda _: 1)


@builtin("InplaceCopy", "copy", f"{OUT} selfRef, {IN} src")
def copy(x: TensorInfo, source: TensorInfo) -> Result:
    # NumPy's own guard against overlap misses some one-dimensional strided copies.
    return Result(_broadcast(x.shape, source.shape), x.dtype, lambda _, source: source.copy())


@builtin("Cast", "cast", f"{IN} self, aclDataType dtype, {OUT} out")
def cast(x: TensorInfo, dtype: int) -> Result:
    return Result(x.shape, DataType(dtype), np.copy, exact=True)


@builtin("Add", "add", SCALED, in_place=IN)
@builtin("Adds", "add", SCALED_SCALAR, in_place=IN)
def add(x: TensorInfo, other: TensorInfo | Scalar, alpha: Scalar) -> Result:
    return _elementwise(lambda a, b, k: a + (b if k == 1 else k * b), x, other, alpha=alpha)


@builtin("Sub", "sub", SCALED, in_place=OUT)
@builtin("Subs", "sub", SCALED_SCALAR, in_place=OUT)
def sub(x: TensorInfo, other: TensorInfo | Scalar, alpha: Scalar) -> Result:
    if x.dtype is other.dtype is DataType.BOOL:
        return _elementwise(lambda a, b, k: a ^ (k & b), x, other, alpha=alpha)
    return _elementwise(lambda a, b, k: a - (b if k == 1 else k * b), x, other, alpha=alpha)


@builtin("Mul", "mul", BINARY, in_place=OUT)
@builtin("Muls", "mul", WITH_SCALAR, in_place=OUT)
def mul(x: TensorInfo, other: TensorInfo | Scalar) -> Result:
    return _elementwise(np.multiply, x, other)


@builtin("Div", "div", BINARY, in_place=OUT)
@builtin("Divs", "div", WITH_SCALAR, in_place=OUT)
def div(x: TensorInfo, other: TensorInfo | Scalar) -> Result:
    return _elementwise(np.divide, x, other, to_float=True)


@builtin("Abs", "abs", UNARY)
def absolute(x: TensorInfo) -> Result:
    real = {DataType.COMPLEX64: DataType.FLOAT, DataType.COMPLEX128: DataType.DOUBLE}
    return _elementwise(np.abs, x)._replace(dtype=real.get(x.dtype, x.dtype), exact=True)


@builtin("Neg", "neg", UNARY, in_place=OUT)
def neg(x: TensorInfo) -> Result:
    return _elementwise(np.negative, x, takes=NUMBERS)


@builtin("Exp", "exp", UNARY, in_place=OUT)
def exp(x: TensorInfo) -> Result:
    return _elementwise(np.exp, x, to_float=True)


@builtin("Sqrt", "sqrt", UNARY, in_place=OUT)
def sqrt(x: TensorInfo) -> Result:
    return _elementwise(np.sqrt, x, to_float=True)


@builtin("Relu", "relu", f"{IN} self, {IN} out", in_place=OUT)
def relu(x: TensorInfo) -> Result:
    return _elementwise(lambda a: np.maximum(a, 0), x, takes=NUMBERS - COMPLEX)


@builtin("Softmax", "softmax", f"{IN} self, int64_t dim, {OUT} out")
def softmax(x: TensorInfo, dim: int) -> Result:
    axis = _axis(dim, x.shape)

    def formula(a: Array) -> Array:
        weights = np.exp(a - a.max(axis, keepdims=True))
        return weights / weights.sum(axis, keepdims=True)

    return _elementwise(formula, x, takes=FLOATS)


@builtin(
    "ReduceSum",
    "reduce_sum",
    f"{IN} self, const aclIntArray* dims, bool keepDims, aclDataType dtype, {OUT} out",
)
def reduce_sum(x: TensorInfo, dims: list[int], keep: bool, code: int) -> Result:
    _require(ARITHMETIC, x)
    dtype, every = DataType(code), range(len(x.shape))
    if dtype not in ARITHMETIC:
        raise AclError(f"dtype is {dtype.c_name}, which this operator does not sum in.")
    if len({_axis(dim, x.shape) for dim in dims}) < len(dims):
        raise AclError(f"dims is {dims}, which names an axis twice.")
    axes = tuple(_axis(dim, x.shape) for dim in dims) if dims and x.shape else tuple(every)
    shape = tuple(1 if axis in axes else x.shape[axis] for axis in every if keep or axis not in axes)
    return Result(
        shape, dtype, lambda a: _convert(a, dtype).sum(axes, working(dtype).numpy, keepdims=keep), True
    )


@builtin("Cat", "cat", f"const aclTensorList* tensors, int64_t dim, {OUT} out")
def cat(tensors: list[TensorInfo], dim: int) -> Result:
    # As in torch, a tensor of shape [0] joins any others.
    shapes = [tensor.shape for tensor in tensors if tensor.shape != (0,)] or [(0,)]
    if not tensors or () in shapes:
        raise AclError("tensors must hold at least one tensor, and none of rank 0.")
    axis, dtype = _axis(dim, shapes[0]), reduce(promote, (tensor.dtype for tensor in tensors))
    if len({(len(shape), shape[:axis], shape[axis + 1 :]) for shape in shapes}) > 1:
        raise AclError(f"The shapes {[list(shape) for shape in shapes]} differ outside dim {dim}.")
    shape = (*shapes[0][:axis], sum(shape[axis] for shape in shapes), *shapes[0][axis + 1 :])
    return Result(shape, dtype, lambda *xs: np.concatenate([_convert(x, dtype) for x in xs if x.size], axis))


@builtin("Matmul", "matmul", f"{IN} self, {IN} mat2, {OUT} out, int8_t cubeMathType")
def matmul(a: TensorInfo, b: TensorInfo, math_type: int) -> Result:
    _require(FLOATS - {DataType.DOUBLE}, a, b)
    if math_type not in range(5):
        raise AclError(f"cubeMathType is {math_type}; it must be 0 to 4.")
    if not a.shape or not b.shape or a.shape[-1] != b.shape[-2:][0]:
        raise AclError(f"The shapes {list(a.shape)} and {list(b.shape)} cannot be multiplied.")
    shape = _broadcast(a.shape[:-2], b.shape[:-2]) + a.shape[-2:-1] + b.shape[-2:][1:]
    dtype = promote(a.dtype, b.dtype)
    fed = DataType.FLOAT16 if math_type == _USE_FP16 and dtype is DataType.FLOAT else dtype
    # The cube sums in 32 bits, and the output's type alone decides how that is rounded.
    return Result(shape, DataType.FLOAT, lambda *xs: np.matmul(*(_convert(x, fed).astype("f4") for x in xs)))
