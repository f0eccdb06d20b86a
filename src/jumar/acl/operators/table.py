"""The operator table: each built-in operator once, with its signature, its rules and its meaning.

A meaning is a function of plain arrays. It takes the operator's inputs in order, with None for an absent
one, and returns its output, or a tuple if there are several. It never changes an argument. A keyword-only
parameter that is named after a tensor receives its `TensorInfo`. The first phase runs the meaning on
zeros, so what it raises there is refused, and what it returns gives the shapes that the outputs must have.
"""

from __future__ import annotations

import importlib
import inspect
import pkgutil
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Any, TypeVar

import numpy as np

from jumar.acl.abi.enums import DataType
from jumar.acl.abi.status import Status
from jumar.acl.abi.table import functions, parse, snake_case
from jumar.acl.descriptors.views import Array, TensorInfo
from jumar.acl.operators import families, promotion, signatures
from jumar.acl.operators.executors import Flow
from jumar.acl.operators.shapes import blank, broadcast
from jumar.acl.operators.signatures import Argument
from jumar.acl.operators.signatures import Tensors as Tensors

Meaning = Callable[..., Any]
M = TypeVar("M", bound=Meaning)

# The C type of an in-place form's `selfRef`.
CONST, MUTABLE = "const aclTensor*", "aclTensor*"
# What some operators return for a null argument.
INNER_NULL = Status.ACLNN_ERR_INNER_NULLPTR


@dataclass(frozen=True)
class Entry:
    """An operator. Only the first four fields are always needed.

    `outline` stands in for a costly meaning in the first phase: it takes the same arguments, refuses the
    same, and returns blanks. `check` is a further rule on the tensors, which its docstring states.
    """

    name: str
    signature: str
    meaning: Meaning
    flow: Flow
    header: str = ""
    outline: Meaning | None = None
    check: Callable[[Tensors], None] | None = None
    resizes: bool = False  # it fills only the start of its outputs, and its second phase sets their shapes
    to_nz: bool = False  # it rewrites its only tensor in that format
    raw: bool = False  # its tensors arrive in their own types
    floating: bool = False  # it computes integers as float32
    exact: bool = False  # it rounds scalars to its tensors' type first
    by_rank: bool = False  # a tensor of rank 0 promotes much as a scalar does
    tiled: bool = False  # only its tiling looks at shapes and settings, so a misfit has that status
    null_status: Status = Status.ACLNN_ERR_PARAM_NULLPTR
    idle_if_empty: str = ""  # the tensors for which, if one is empty, it succeeds and writes nothing
    self_ref: str | None = None  # in an in-place form, the C type of the tensor that it updates
    family: str = ""

    @cached_property
    def arguments(self) -> tuple[Argument, ...]:
        arguments = signatures.parse(self.signature)
        return signatures.in_place(arguments, self.self_ref) if self.self_ref else arguments

    @cached_property
    def inputs(self) -> list[Argument]:
        return [argument for argument in self.arguments if argument.parameter.reads]

    @cached_property
    def outputs(self) -> list[Argument]:
        return [argument for argument in self.arguments if argument.parameter.writes]

    @cached_property
    def _described(self) -> list[str]:
        if not inspect.isfunction(self.meaning):
            return []
        return inspect.getfullargspec(self.meaning).kwonlyargs

    @property
    def misfit_status(self) -> Status:
        return Status.ACLNN_ERR_INNER_TILING_ERROR if self.tiled else Status.ACLNN_ERR_PARAM_INVALID

    def check_types(self, tensors: Tensors) -> None:
        """Refuse the data types and formats that the real operator does."""
        for argument in self.arguments:
            if argument.is_tensor:
                signatures.check_type(argument, tensors)
                signatures.check_layout(argument, tensors)

    def check_shapes(self, tensors: Tensors) -> None:
        for argument in self.arguments:
            if argument.is_tensor:
                signatures.check_shape(argument, tensors)
        if self.check:
            self.check(tensors)

    def compute(self, inputs: Sequence[Any], tensors: Tensors) -> tuple[Any, ...]:
        """The outputs, not yet rounded to their types. `tensors` is needed for keyword-only parameters."""
        return self._call(self.meaning, self._converted(inputs), tensors)

    def predict(self, inputs: Sequence[Any], tensors: Tensors) -> tuple[Any, ...]:
        """Arrays of the outputs' shapes, for inputs that hold zeros."""
        if self.outline:
            return self._call(self.outline, inputs, tensors)
        if self.flow is not Flow.EACH:
            return self.compute(inputs, tensors)
        shape = broadcast(*(value.shape for value in inputs if isinstance(value, np.ndarray)))
        samples = [np.zeros((1,) * v.ndim, v.dtype) if isinstance(v, np.ndarray) else v for v in inputs]
        results = self.compute(samples, tensors)
        return tuple(None if result is None else blank(shape, np.asarray(result).dtype) for result in results)

    def _call(self, meaning: Meaning, inputs: Sequence[Any], tensors: Tensors) -> tuple[Any, ...]:
        described = {name: next(iter(tensors[name]), None) for name in self._described}
        with np.errstate(all="ignore"):
            results = meaning(*inputs, **described)
        return tuple(results) if len(self.outputs) > 1 else (results,)

    def _converted(self, inputs: Sequence[Any]) -> list[Any]:
        pairs = list(zip(self.inputs, inputs, strict=True))
        if self.raw:
            return list(inputs)
        if self.flow is Flow.COMBINE:
            return [_widened(value) if a.is_tensor and value is not None else value for a, value in pairs]
        is_operand = [
            a.kind in ("Tensor", "Scalar") and not a.parameter.is_index and v is not None for a, v in pairs
        ]
        operands = [value for value, chosen in zip(inputs, is_operand, strict=True) if chosen]
        dtype = promotion.type_by_rank(*operands) if self.by_rank else promotion.common_type(operands)
        dtype = DataType.FLOAT if self.floating and promotion.category(dtype) < 2 else dtype
        converted = iter(promotion.unify(operands, dtype, self.exact))
        return [next(converted) if chosen else v for v, chosen in zip(inputs, is_operand, strict=True)]


def _widened(value: Array | list[Array]) -> Array | list[Array]:
    return list(map(promotion.widen, value)) if isinstance(value, list) else promotion.widen(value)


entries: dict[str, Entry] = {}


def _declarer(flow: Flow, **fixed: Any) -> Callable[..., Callable[[M], M]]:
    def declare(
        name: str,
        signature: str,
        meaning: Meaning | None = None,
        *,
        header: str = "",
        in_place: str | None = None,
        **options: Any,
    ) -> Callable[[M], M]:
        """Enter aclnn<name>, and aclnnInplace<name> if `in_place` is given. `options` are Entry's fields.

        Without a meaning, it is a decorator.
        """
        family = sys._getframe(1).f_globals["__name__"].rpartition(".")[2]

        def enter(meaning: M) -> M:
            path = f"aclnnop/aclnn_{header or snake_case(name)}.h"
            entry = Entry(f"aclnn{name}", signature, meaning, flow, path, family=family, **(fixed | options))
            entries[entry.name] = entry
            if in_place:
                idle = entry.idle_if_empty.replace("self", "selfRef")
                entry = replace(entry, name=f"aclnnInplace{name}", self_ref=in_place, idle_if_empty=idle)
                entries[entry.name] = entry
            return meaning

        if meaning:
            enter(meaning)
        return enter

    return declare


# Operands are promoted to one type, with 16-bit floats computed in 32 bits.
each = _declarer(Flow.EACH)
each_real = _declarer(Flow.EACH, floating=True)
each_exact = _declarer(Flow.EACH, exact=True)
# Tensors arrive as they are.
moves = _declarer(Flow.MOVE, raw=True)
# Each float that is narrower than 32 bits arrives as float32.
combines = _declarer(Flow.COMBINE)
# For the cube, where the operands' own types decide what `cubeMathType` does.
multiplies = _declarer(Flow.COMBINE, raw=True)


def companion(header: str, prototype: str) -> Callable[[M], M]:
    """Declare a plain C function that comes with an operator, such as one that computes a size."""

    def enter(body: M) -> M:
        function = parse(prototype, f"aclnnop/aclnn_{header}.h", body)
        functions[function.name] = replace(function, family=body.__module__.rpartition(".")[2])
        return body

    return enter


def load(family: str) -> None:
    importlib.import_module(f"{families.__name__}.{family}")


@cache
def load_all() -> dict[str, Entry]:
    for module in pkgutil.iter_modules(families.__path__):
        load(module.name)
    return entries


def describe(name: str, array: Array) -> TensorInfo:
    """A plain array as a tensor, for callers that have no descriptors."""
    return TensorInfo.dense(name, array.shape, DataType.of(array.dtype))
