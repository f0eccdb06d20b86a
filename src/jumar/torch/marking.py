"""Unwritten data through an aten op. It is imported only once an op meets some."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import ml_dtypes
import numpy as np
import torch

from jumar.base import options
from jumar.device import flows, origins, unwritten
from jumar.device.flows import Array, MarkArray
from jumar.device.history import Work
from jumar.machine.memory import Survey
from jumar.torch import random
from jumar.torch.calls import Call, tensors_in
from jumar.torch.memory import CPU
from jumar.torch.operands import INDEXES, READS, WRITES, Operand


def follow(call: Call, work: Work) -> Callable[[], None]:
    """Judges the op's inputs before it runs. What it returns marks the outputs afterwards."""
    marked = [each for each in call.operands if each.role & READS and _survey(each).worst]
    if marked and options.current().check == "off":
        marked = []
    marked = [each for each in marked if not _is_used_up(call, work, each)]
    marks = _passed_on(call, work, marked) if marked else []

    def leave_marks() -> None:
        outputs = [each for each in call.operands if each.role & WRITES] + call.results
        for number, output in enumerate(outputs):
            if marks:
                output.view.store_marks(marks[number if len(marks) == len(outputs) else 0])
            elif output.narrow and output.backing.allocation.marks:
                output.backing.allocation.marks.fill(output.narrow(), 0)
            else:
                output.view.clear_marks()

    return leave_marks


def _survey(operand: Operand) -> Survey:
    allocation = operand.backing.allocation
    if not (allocation.has_marks() and allocation.marks):
        return Survey(0, 0, 0, 0)
    survey = allocation.marks.survey(operand.view.footprint)
    if survey.worst and operand.narrow:
        try:
            return allocation.marks.survey(operand.narrow())
        except (IndexError, RuntimeError):  # the op itself is about to refuse its indices
            pass
    return survey


def _is_used_up(call: Call, work: Work, operand: Operand) -> bool:
    """Whether the op's use of this marked input is judged here, and its marks go no further."""
    schema, survey = call.schema, _survey(operand)
    is_target = operand.role & WRITES != 0
    if call.is_download:
        unwritten.report_on_host(work, operand.backing.allocation, operand.view.footprint, operand.view)
    elif schema.gives_scalar:
        unwritten.report_use(work, survey.worst, "a Python value")
    elif operand.role & INDEXES and not operand.dtype.is_floating_point:
        unwritten.report_use(work, survey.worst, "an index")
    elif schema.finds_shape and schema.packet != "masked_select":
        unwritten.report_use(work, survey.worst, "a shape")
    elif is_target and schema.accumulates(call.named(call.args, call.kwargs)):
        # An element-wise sum may just be carrying padding along.
        if not (survey.least or operand.narrow) or origins.origin_of(survey.worst).first_read:
            return False
        unwritten.report_accumulation(work, survey.worst)
    else:
        return False
    return True


def _passed_on(call: Call, work: Work, marked: list[Operand]) -> list[MarkArray]:
    """The marks of each output, or one array for all of them."""
    if call.schema.is_elementwise:
        passed_on = flows.elementwise(work, [each.view.load_marks() for each in marked])
        return [np.where(_is_masked_out(call, marked), np.uint32(0), passed_on)]
    # An indexing op leaves most of its target as it was, marks included.
    inputs = list(
        dict.fromkeys([*marked, *(each for each in call.operands if each.narrow and each.role & WRITES)])
    )
    marks = [each.view.load_marks() for each in inputs]
    arrays = [_as_numpy(each.host) for each in inputs]
    passed = flows.by_rerunning(work, lambda given: _rerun(call, inputs, given), arrays, marks)
    return passed or [flows.spoiled(work, marks)]


def _is_masked_out(call: Call, marked: list[Operand]) -> flows.Mask:
    """Where a written operand settles `x & mask` or `x * mask`. No zero does that to a float's NaN."""
    settled = np.zeros((), bool)
    has_floats = any(each.dtype.is_floating_point or each.dtype.is_complex for each in marked)
    if call.schema.absorbing is None or has_floats:
        return settled
    is_logical = call.schema.packet.startswith("logical") or all(each.dtype == torch.bool for each in marked)
    for value in call.args[:2]:
        mask = value.host if isinstance(value, Operand) else torch.as_tensor(value, device=CPU)
        settles = mask.bool() if call.schema.absorbing and is_logical else mask == call.schema.absorbing
        is_written = value.view.load_marks() == 0 if isinstance(value, Operand) else True
        settled = settled | (settles.numpy() & is_written)
    return settled


def _rerun(call: Call, inputs: list[Operand], arrays: Sequence[Array]) -> list[Array]:
    tensors = {each: _as_torch(array, each.dtype) for each, array in zip(inputs, arrays, strict=True)}
    written = [each for each in call.operands if each.role & WRITES]
    tensors |= {each: tensors.get(each, each.host).clone() for each in written}
    args, kwargs = call.on_host(lambda operand: tensors.get(operand, operand.host))
    with random.same_draws(kwargs.get("generator"), call.schema.is_random):
        value = call.schema.compute(*args, **kwargs)
    outputs = [tensors[each] for each in written]
    outputs += [tensor for tensor in tensors_in(value) if not any(tensor is each for each in outputs)]
    return [_as_numpy(tensor) for tensor in outputs]


def _as_numpy(tensor: torch.Tensor) -> Array:
    plain = tensor.detach().resolve_conj().resolve_neg()
    if not hasattr(ml_dtypes, name := str(plain.dtype).removeprefix("torch.")):
        return plain.numpy()
    return plain.view(getattr(torch, f"uint{8 * plain.itemsize}")).numpy().view(getattr(ml_dtypes, name))


def _as_torch(array: Array, dtype: torch.dtype) -> torch.Tensor:
    is_numpys = np.dtype(array.dtype).isbuiltin == 1
    return torch.from_numpy(array if is_numpys else array.view(f"u{array.itemsize}")).view(dtype)
