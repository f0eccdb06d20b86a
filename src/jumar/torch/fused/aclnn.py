"""Runs an operator of the aclnn table on torch's tensors, as torch_npu does."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import torch

from jumar.acl.abi.enums import Format
from jumar.device import streams
from jumar.torch import formats, memory
from jumar.torch.numbering import Typed, typed

if TYPE_CHECKING:
    from jumar.acl.descriptors.views import TensorInfo
    from jumar.acl.operators.table import Entry


@functools.cache
def _entry(path: str) -> Entry:
    from jumar.acl.operators import table
    from jumar.torch.fused import meanings

    family, _, name = path.rpartition(".")
    if not family:
        return meanings.ENTRIES[name]
    table.load(family)
    return table.entries[f"aclnn{name}"]


def _in_rows(operand: Typed, writes: bool) -> Typed:
    if not formats.fractals_of(operand.tensor):
        return operand
    if writes:
        raise NotImplementedError("Jumar's fused operators write no output in FRACTAL_NZ.")
    return operand._replace(tensor=operand.tensor.clone())


def _described(name: str, operand: Typed) -> TensorInfo:
    from jumar.acl.descriptors.views import TensorInfo

    dense, count = operand.packing
    if count > 1 and operand.tensor.shape[dense] > 1 and operand.tensor.stride(dense) != 1:
        raise RuntimeError(f"{name} is packed, so one of its last two axes must be contiguous.")
    strides = [1 if count > 1 and at == dense else n * count for at, n in enumerate(operand.tensor.stride())]
    return TensorInfo(name, operand.shape, operand.dtype, tuple(strides), 0, Format.ND, operand.shape)


def aclnn(path: str, *arguments: Any) -> None:
    """`path` is `family.Name`, or a name in `meanings`. The arguments are those of the first phase."""
    arguments = tuple(typed(each) if isinstance(each, torch.Tensor) else each for each in arguments)
    first = next(each for each in arguments if isinstance(each, Typed)).tensor
    if not first.is_meta:
        _submit(_entry(path), arguments, streams.current.streams[memory.card_of(first.device).index])


def _submit(entry: Entry, arguments: Sequence[Any], stream: streams.Stream) -> None:
    from jumar.acl.descriptors import views
    from jumar.acl.operators import builtin, running
    from jumar.acl.operators.executors import Flow

    values, operands = [], []
    for argument, value in zip(entry.arguments, arguments, strict=True):
        if isinstance(value, Typed):
            operand = _in_rows(value, argument.parameter.writes)
            operands.append((argument.parameter, operand.tensor))
            value = _described(argument.name, operand)
        values.append(value)
    plan = builtin.plan(entry, *values)
    bound = [
        running.Bound(info.name, *views.view(info, tensor.data_ptr()), each.reads, each.writes, each.is_index)
        for (each, tensor), info in zip(operands, plan.stored or (), strict=True)
    ]
    compute = functools.partial(plan.run, workspace=None)  # type: ignore[call-arg]
    running.run_builtin(entry.name, stream, bound, None, compute, entry.flow is Flow.EACH)
