"""The table's entries as two-phase operators: check the arguments, then run the meaning on their memory."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np

from jumar.acl.abi import notices
from jumar.acl.abi.status import AclError, Fault, Status, null_error
from jumar.acl.abi.table import Function, functions
from jumar.acl.descriptors.tensors import row_major
from jumar.acl.descriptors.views import Array, TensorInfo
from jumar.acl.operators import packing, table
from jumar.acl.operators.executors import Flow, Operator, Plan, members
from jumar.acl.operators.promotion import can_cast, type_of
from jumar.acl.operators.running import Done
from jumar.acl.operators.selections import Selection
from jumar.acl.operators.shapes import blank, require
from jumar.acl.operators.signatures import Argument
from jumar.acl.operators.table import Entry, Tensors

_WORKSPACE_GRAIN, _MOST_PLANS = 512, 4096

builtins: dict[str, Operator] = {}
# A first phase can cost as much as the second, and a model makes the same calls for every token.
_plans: dict[Hashable, Plan] = {}


def _operator(entry: Entry) -> Operator:
    if entry.name not in builtins:
        parameters = tuple(argument.parameter for argument in entry.arguments)
        first = partial(plan, entry)
        builtins[entry.name] = Operator(
            entry.name, entry.header, parameters, first, True, entry.family, entry.flow, entry.null_status
        )
        functions.update({phase.name: phase for phase in builtins[entry.name].phases()})
    return builtins[entry.name]


def load(family: str, name: str) -> Function:
    """The C function `name`, for which only its family is imported."""
    table.load(family)
    if name not in functions:
        _operator(table.entries[name.removesuffix("GetWorkspaceSize")])
    return functions[name]


@cache
def declare_all() -> dict[str, Operator]:
    return {name: _operator(entry) for name, entry in table.load_all().items()}


def _input(argument: Argument, value: Any, array_of: Callable[[TensorInfo], Array]) -> Any:
    if value is None:
        return None
    if argument.is_tensor:
        return list(map(array_of, value)) if isinstance(value, list) else array_of(value)
    return value.item() if argument.kind == "Number" else value


@contextmanager
def _refusing(status: Status) -> Iterator[None]:
    """What NumPy refuses, such as shapes that do not fit or an index out of range, the operator does."""
    try:
        yield
    except AclError as error:
        error.status = status if error.status is Status.ACLNN_ERR_PARAM_INVALID else error.status
        raise
    except (ValueError, TypeError, IndexError, OverflowError, ZeroDivisionError) as error:
        raise AclError(f"The arguments do not fit: {error}.", status) from error


@contextmanager
def _on_the_card() -> Iterator[None]:
    """A launch returns before a card sees the data, so what the data breaks is a fault."""
    try:
        with _refusing(Status.ACLNN_ERR_RUNTIME_ERROR):
            yield
    except Fault:
        raise
    except AclError as error:
        raise Fault(str(error), "Check the values in the input tensors.", error.status) from error


def _paired(entry: Entry, tensors: Tensors, results: Sequence[Any]) -> list[tuple[TensorInfo, Array]]:
    """Each output tensor with its result. A result of None leaves its tensor as it is."""
    pairs = []
    for argument, result in zip(entry.outputs, results, strict=True):
        outputs, values = tensors[argument.name], members(result)
        if result is not None and (outputs or not argument.parameter.optional):
            require(
                len(outputs) == len(values),
                f"{argument.name} has {len(outputs)} tensor(s), but there are {len(values)} results.",
            )
            for out, value in zip(outputs, map(np.asarray, values), strict=True):
                fits = value.size == out.size and (argument.flat or value.size == 1) and not entry.resizes
                pairs.append((out, value.reshape(out.shape) if fits else value))
    return pairs


def _check_output(entry: Entry, out: TensorInfo, result: Array) -> None:
    require(
        out.shape == result.shape or entry.resizes,
        f"{out.name} has the shape {list(out.shape)}, but the result has {list(result.shape)}.",
    )
    dtype = type_of(result)
    require(
        can_cast(dtype, out.dtype),
        f"{out.name} is {out.dtype.c_name}, which cannot hold the {dtype.c_name} result.",
    )


def _rounded_up(size: int) -> int:
    return -(-size // _WORKSPACE_GRAIN) * _WORKSPACE_GRAIN


def _workspace(entry: Entry, tensors: Sequence[TensorInfo], results: Sequence[Array]) -> int:
    """The real library stages strided and converted tensors there, so a client must be able to supply it."""
    types = {tensor.dtype for tensor in tensors}
    converts = entry.flow is Flow.EACH and len(types) > 1 and all(r.dtype != bool for r in results)
    return _rounded_up(sum(-(-t.size * t.dtype.bits // 8) for t in tensors if converts or not t.contiguous))


def _resized(out: TensorInfo, array: Array, result: Array) -> TensorInfo:
    require(out.contiguous, f"{out.name} must be contiguous.")
    require(
        result.size <= out.size, f"{out.name} holds {out.size} elements, but the result has {result.size}."
    )
    revised = replace(out, shape=result.shape, strides=row_major(result.shape))
    packing.store(revised, array.reshape(-1)[: result.size].reshape(result.shape), result)
    return revised


def _plan_to_nz(tensor: TensorInfo) -> Plan:
    target = packing.in_nz(tensor)
    require(tensor.reach <= tensor.size or not tensor.size, f"{tensor.name} must have no gaps.")

    def run(arrays: Sequence[Array], workspace: Array | None) -> Done:
        packing.store(target, arrays[0], packing.unpack(tensor, arrays[0]).copy())
        return Done([target])

    stored = packing.stored(target)
    return Plan(_rounded_up(stored.size), run, [stored])


def _plan_nothing(entry: Entry, tensors: Tensors, empty: TensorInfo) -> Plan:
    fresh = (argument for argument in entry.outputs if not argument.parameter.reads)
    for out in (tensor for argument in fresh for tensor in tensors[argument.name] if tensor.size):
        notices.warn(
            f"{empty.name} is empty, so the operator succeeds and leaves {out.name} as it was.",
            "Handle the empty case before the call.",
        )
    every = [tensor for listed in tensors.values() for tensor in listed]
    return Plan(0, lambda *_: Done(), list(map(packing.stored, every)), frozenset(t.name for t in every))


def _check_presence(entry: Entry, given: dict[str, Any]) -> None:
    for name in (argument.name for argument in entry.arguments if argument.lacking):
        is_absent = not given[name] or isinstance(given[name], TensorInfo) and not given[name].size
        require(is_absent, f"Jumar does not implement {name} for this operator. It must be null.")
    for out, is_wanted in zip(entry.outputs, given.get("outputMask", ()), strict=False):
        if is_wanted and given[out.name] is None:
            raise null_error(f"outputMask asks for {out.name}, which")


def _inputs(entry: Entry, given: dict[str, Any], array_of: Callable[[TensorInfo], Array]) -> list[Any]:
    return [_input(argument, given[argument.name], array_of) for argument in entry.inputs]


def _run(entry: Entry, given: dict[str, Any], tensors: Tensors, arrays: Sequence[Array]) -> Done:
    names = (tensor.name for listed in tensors.values() for tensor in listed)
    memory, picked = dict(zip(names, arrays, strict=True)), None
    with _on_the_card():
        values = _inputs(entry, given, lambda tensor: packing.load(tensor, memory[tensor.name]))
        computed = entry.compute(values, tensors)
        if isinstance(selection := computed[0], Selection) and selection.tensor is arrays[0]:
            if selection.values is None:
                picked = selection.lasting_key()
            elif entry.arguments[0].parameter.writes:
                picked = selection.lasting_key()
                selection.write(arrays[0])
                return Done(picked=picked)
        # A result may be a view of an input that an output overlaps.
        results = [
            (out, result if result.flags.owndata else result.copy())
            for out, result in _paired(entry, tensors, computed)
        ]
        if entry.resizes:
            return Done([_resized(out, memory[out.name], result) for out, result in results])
        for out, result in results:
            _check_output(entry, out, result)  # its shape may depend on the data
    for out, result in results:
        packing.store(out, memory[out.name], result)
    return Done(picked=picked)


def _comparable(value: Any) -> Hashable:
    """Unlike ==, it tells 1 from 1.0 and 0.0 from -0.0."""
    if isinstance(value, list):
        return tuple(map(_comparable, value))
    if isinstance(value, np.generic):
        return value.dtype, value.tobytes()
    return value if isinstance(value, TensorInfo) else repr(value)


def plan(entry: Entry, *arguments: Any) -> Plan:
    """The first phase. The arguments hold a `TensorInfo` for each tensor."""
    key = entry.name, *map(_comparable, arguments)
    if known := _plans.get(key):
        return known
    # The plan outlives the caller's lists.
    given = {
        a.name: v[:] if isinstance(v, list) else v for a, v in zip(entry.arguments, arguments, strict=True)
    }
    tensors = {a.name: members(given[a.name]) for a in entry.arguments if a.is_tensor}
    every = [tensor for listed in tensors.values() for tensor in listed]
    _check_presence(entry, given)
    entry.check_types(tensors)
    with _refusing(entry.misfit_status):
        entry.check_shapes(tensors)
    if empty := [t for name in entry.idle_if_empty.split() for t in tensors[name] if not t.size]:
        return _plan_nothing(entry, tensors, empty[0])
    if entry.to_nz:
        return _plan_to_nz(*every)
    with _refusing(entry.misfit_status):
        zeros = _inputs(entry, given, lambda t: blank(t.shape, packing.plain_type(t.dtype).numpy))
        predicted = _paired(entry, tensors, entry.predict(zeros, tensors))
        for out, result in predicted:
            _check_output(entry, out, result)
    is_empty = not any(out.size for out, _ in predicted) and not entry.resizes

    def run(arrays: Sequence[Array], workspace: Array | None) -> Done:
        return Done() if is_empty else _run(entry, given, tensors, arrays)

    workspace = _workspace(entry, every, [result for _, result in predicted])
    spared = {tensor.name for tensor in every} - {out.name for out, _ in predicted}
    if len(_plans) >= _MOST_PLANS:
        _plans.clear()
    _plans[key] = made = Plan(workspace, run, [packing.stored(tensor) for tensor in every], frozenset(spared))
    return made
