"""Defining a function in torch's `npu` namespace, from its schema and a Python body.

A body makes its outputs with `new_empty` and fills them by means that do nothing on meta tensors, so it is
its own meta kernel. It takes the schema's arguments by name, with `x` for `self` or `input`. An argument
that it does not take is not implemented, and must keep its default.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import torch
from torch import Tensor

from jumar.torch.calls import map_items, tensors_in

Body = TypeVar("Body", bound=Callable[..., Any])

_LIBRARY = torch.library.Library("npu", "FRAGMENT")  # The kernels last as long as this object.
_RENAMED = {"self": "x", "input": "x"}

exported: dict[str, Any] = {}  # what `torch_npu` shows


def require(condition: object, message: str) -> None:
    if not condition:
        raise RuntimeError(message)


def require_shape(name: str, tensor: Tensor, *shapes: Sequence[int]) -> None:
    if not any(tuple(tensor.shape) == tuple(shape) for shape in shapes):
        wanted = " or ".join(str(list(shape)) for shape in shapes)
        raise RuntimeError(f"{name} has the shape {list(tensor.shape)}, but it must have {wanted}.")


def require_tensor(name: str, tensor: Tensor, ranks: Sequence[int], *dtypes: torch.dtype) -> None:
    """Without `dtypes`, any will do."""
    if tensor.dim() not in ranks:
        is_span = isinstance(ranks, range)
        allowed = f"{ranks[0]} to {ranks[-1]}" if is_span else " or ".join(map(str, ranks))
        raise RuntimeError(f"{name} has {tensor.dim()} dimensions, but it must have {allowed}.")
    if dtypes and tensor.dtype not in dtypes:
        raise RuntimeError(f"{name} is {tensor.dtype}, but it must be {' or '.join(map(str, dtypes))}.")


def _checked(schema: torch.FunctionSchema, body: Callable[..., Any], on_host: str) -> Callable[..., Any]:
    name, taken = schema.name.removeprefix("npu::"), inspect.getfullargspec(body)
    names = [argument.name for argument in schema.arguments]
    defaults = {each.name: each.default_value for each in schema.arguments if each.has_default_value()}
    missing = [key for key in names if not taken.varkw and _RENAMED.get(key, key) not in taken.args]

    def kernel(*args: object, **kwargs: object) -> Any:
        given = defaults | dict(zip(names, args, strict=False)) | kwargs
        for key in missing:
            value = given.pop(key)
            if tensors_in(value) or value not in (defaults[key], []):
                raise NotImplementedError(f"Jumar's {name} does not implement {key}. Leave it out.")
        devices = {each.device for key in given if key != on_host for each in tensors_in(given[key])}
        if len(devices) > 1 or torch.device("cpu") in devices:
            found = " and ".join(sorted(map(str, devices)))
            raise RuntimeError(f"{name} needs all its tensors on one npu device, not on {found}.")
        try:
            return body(**{_RENAMED.get(key, key): value for key, value in given.items()})
        except RuntimeError as error:
            error.args = (f"{name}: {error}",)
            raise

    return kernel


def _declare(text: str, body: Callable[..., Any], on_host: str = "") -> tuple[str, Callable[..., Any]]:
    packet, name = _LIBRARY.define(text), text.partition("(")[0]
    if "npu_" in packet:
        exported[packet] = getattr(torch.ops.npu, packet)
    return name, _checked(_overload(name)._schema, body, on_host)


def _overload(name: str) -> Any:
    packet, _, overload = name.partition(".")
    return getattr(getattr(torch.ops.npu, packet), overload or "default")


class _NoDerivative(torch.autograd.Function):
    """torch's own fallback would only warn, and leave the gradients out."""

    @staticmethod
    def forward(context: Any, name: str, result: Tensor, *inputs: Tensor) -> Tensor:
        context.label = name
        return result.detach()

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> Any:
        raise NotImplementedError(f"{context.label} has no backward pass. Call it on detached tensors.")


def _without_derivative(name: str) -> Callable[..., Any]:
    def kernel(*args: object, **kwargs: object) -> Any:
        with torch._C._AutoDispatchBelowAutograd():
            results = _overload(name)(*args, **kwargs)
        tracked = [each for each in tensors_in([*args, *kwargs.values()]) if each.requires_grad]
        if not (tracked and torch.is_grad_enabled()):
            return results
        return map_items(
            lambda each: _NoDerivative.apply(name, each, *tracked) if isinstance(each, Tensor) else each,
            results,
        )

    return kernel


def _keep(ctx: Any, inputs: Sequence[object], output: object) -> None:
    ctx.plain = [None if isinstance(each, Tensor) else each for each in inputs]
    ctx.save_for_backward(
        *(each if isinstance(each, Tensor) else None for each in inputs), *tensors_in(output)
    )


def _derived(derivative: Callable[..., Sequence[Tensor | None]]) -> Callable[..., Any]:
    def backward(context: Any, gradient: Tensor, *others: object) -> tuple[Tensor | None, ...]:
        saved, count = context.saved_tensors, len(context.plain)
        inputs = [plain if each is None else each for plain, each in zip(context.plain, saved, strict=False)]
        found = tuple(derivative(gradient, saved[count:], *inputs))
        return (found + (None,) * count)[: len(context.needs_input_grad)]

    return backward


def kernel(
    schema: str, derivative: Callable[..., Sequence[Tensor | None]] | None = None, on_host: str = ""
) -> Callable[[Body], Body]:
    """A function that torch does not look into. `on_host` names a tensor that may be the CPU's.

    `derivative` takes the first result's gradient, the results and the arguments. It gives the gradients of
    the leading arguments.
    """

    def define(body: Body) -> Body:
        name, checked = _declare(schema, body, on_host)
        for key in ("PrivateUse1", "Meta"):
            _LIBRARY.impl(name, checked, key)
        if derivative:
            torch.library.register_autograd(
                f"npu::{name}", _derived(derivative), setup_context=_keep, lib=_LIBRARY
            )
        else:
            _LIBRARY.impl(name, _without_derivative(name), "Autograd")
        return body

    return define


def composite(schema: str) -> Callable[[Body], Body]:
    """A function made of other ops, through which torch traces and differentiates."""

    def define(body: Body) -> Body:
        _LIBRARY.impl(*_declare(schema, body), "CompositeImplicitAutograd")
        return body

    return define
