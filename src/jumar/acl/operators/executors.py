"""The two-phase call that every operator shares, and the functions that reuse its executor."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import Enum
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from jumar.acl.abi.enums import DataType
from jumar.acl.abi.handles import Resource, find
from jumar.acl.abi.status import AclError, Fault, Status, null_error
from jumar.acl.abi.table import Function, Parameter, parse_parameters
from jumar.acl.descriptors import views
from jumar.acl.descriptors.tensors import Descriptor, Fields, check_alignment, meta
from jumar.acl.descriptors.values import COLLECTIONS, Scalar, TensorList
from jumar.acl.descriptors.views import Array, TensorInfo
from jumar.acl.operators.running import Bound, Done, run_builtin
from jumar.acl.runtime import memory
from jumar.acl.runtime.library import find_stream
from jumar.device import streams
from jumar.device.views import View

_PLANNED = parse_parameters("out uint64_t* workspaceSize, out aclOpExecutor** executor")
LAUNCH_PARAMETERS = "void* workspace, uint64_t workspaceSize, aclOpExecutor* executor, aclrtStream stream"
_NULL = Status.ACLNN_ERR_INNER_NULLPTR


class Flow(Enum):
    """How an output element depends on the inputs' elements."""

    EACH = "on the same element of each input, after broadcasting"
    MOVE = "it is a copy of one of them, or a constant"
    COMBINE = "on several of them"


class Plan(NamedTuple):
    """What phase 1 decides. `run` takes an array for each tensor, in order, and the workspace.

    `stored` says how to view each tensor, if not as described. `spared` names the outputs that it leaves as
    they are.
    """

    workspace: int
    run: Callable[[Sequence[Array], Array | None], Done]
    stored: Sequence[TensorInfo] | None = None
    spared: frozenset[str] = frozenset()


@dataclass
class Operand:
    descriptor: Descriptor
    fields: Fields
    info: TensorInfo
    address: int
    reads: bool
    writes: bool
    is_index: bool


def members(value: Any) -> list[Any]:
    """A list's items, a single value, or nothing for None."""
    return [] if value is None else value if isinstance(value, list) else [value]


class Executor(Resource):
    c_type = "aclOpExecutor"
    gone = (
        "is spent or destroyed. An executor runs once and is then released, unless "
        "aclSetAclOpExecutorRepeatable was called on it"
    )

    def __init__(self, operator: Operator, operands: list[Operand], plan: Plan) -> None:
        self.operator = operator
        self.operands = operands
        self.plan = plan
        self.repeatable = False

    def redescribe(self, outputs: Sequence[TensorInfo]) -> None:
        for output in outputs:
            operand = next(operand for operand in self.operands if operand.info.name == output.name)
            operand.descriptor.fields = operand.fields = output.fields


@dataclass(frozen=True)
class Operator:
    """`plan` takes the arguments, with a `TensorInfo` for each tensor.

    As in the real library, an operator either follows its descriptors until it runs or has copied their
    addresses.
    """

    name: str
    header: str
    parameters: tuple[Parameter, ...]
    plan: Callable[..., Plan]
    follows_descriptors: bool
    family: str = ""
    flow: Flow | None = None  # a custom operator has none: its kernel is followed instead
    null_status: Status = Status.ACLNN_ERR_PARAM_NULLPTR

    def phases(self) -> tuple[Function, Function]:
        first = (f"{self.name}GetWorkspaceSize", "aclnnStatus", self.parameters + _PLANNED)
        second = (self.name, "aclnnStatus", parse_parameters(LAUNCH_PARAMETERS))
        return (
            Function(*first, self.header, self.prepare, self.family),
            Function(*second, self.header, self.launch, self.family),
        )

    def prepare(self, *arguments: Any) -> tuple[int, int]:
        operands: list[Operand] = []
        try:
            values = [_resolve(p, v, operands) for p, v in zip(self.parameters, arguments, strict=True)]
        except AclError as error:
            is_null = error.status is Status.ACLNN_ERR_PARAM_NULLPTR
            error.status = self.null_status if is_null else error.status
            raise
        plan = self.plan(*values)
        if plan.workspace >= 2**63:
            raise AclError(f"The workspace size, {plan.workspace} bytes, overflows.")
        for operand, stored in zip(operands, plan.stored or (), strict=False):
            operand.info = stored
            operand.writes &= stored.name not in plan.spared
        return plan.workspace, Executor(self, operands, plan).register()

    def launch(self, workspace: int, size: int, handle: int, stream_handle: int) -> None:
        executor = find(handle, Executor, "executor")
        if executor.operator is not self:
            other = executor.operator.name
            raise Fault(f"executor came from {other}GetWorkspaceSize.", f"Launch it with {other}.")
        stream = find_stream(stream_handle)
        try:
            if size and not workspace:
                raise null_error(f"workspaceSize is {size}, but workspace")
            self._run(executor, workspace, size, stream)
        finally:
            if not executor.repeatable:
                executor.release()  # after a failure too, as in the real library

    def _run(self, executor: Executor, workspace: int, size: int, stream: streams.Stream) -> None:
        scratch, reserved = _workspace(workspace, size, executor.plan.workspace)
        tensors = [
            Bound(o.info.name, *views.view(o.info, self._address(o)), o.reads, o.writes, o.is_index)
            for o in executor.operands
        ]
        for name, view in [*((tensor.name, tensor.view) for tensor in tensors), ("workspace", reserved)]:
            if view and view.allocation.card not in (None, stream.card):
                raise Fault(
                    f"{name} is on {view.allocation.card}, and the stream on {stream.card}.",
                    "Copy it to the stream's card first.",
                )
        described: list[TensorInfo] = []

        def compute(arrays: Sequence[Array]) -> Done:
            done = executor.plan.run(arrays, scratch)
            described[:] = done.described
            return done

        if self.flow:
            run_builtin(self.name, stream, tensors, reserved, compute, self.flow is Flow.EACH)
        else:  # its launch and its copies are the work
            with streams.made_current(stream):
                compute([tensor.array for tensor in tensors])
        executor.redescribe(described)

    def _address(self, operand: Operand) -> int:
        if not self.follows_descriptors:
            return operand.address
        name = operand.info.name
        if not operand.descriptor.alive:
            raise Fault(f"{name} was destroyed before its executor ran.", "Destroy it afterwards.")
        if operand.descriptor.fields != operand.fields:
            raise Fault(
                f"aclInitTensor changed more than the address of {name} after its executor was made.",
                f"Call {self.name}GetWorkspaceSize again.",
            )
        return operand.descriptor.address


def _resolve(parameter: Parameter, value: Any, operands: list[Operand]) -> Any:
    """The argument as a plan takes it. Tensors are added to `operands`."""

    def tensor(handle: int, name: str) -> TensorInfo:
        descriptor = find(handle, Descriptor, name)
        info = views.describe(name, descriptor.fields, parameter.is_matrix)
        access = parameter.reads, parameter.writes, parameter.is_index
        operands.append(Operand(descriptor, descriptor.fields, info, descriptor.address, *access))
        return info

    kind = parameter.ctype.removeprefix("const ").removesuffix("*")
    if parameter.optional and not value:
        return None
    if kind == "char" and value is None:
        raise null_error(parameter.name)
    if kind == "aclTensor":
        return tensor(value, parameter.name)
    if kind == "aclScalar":
        return find(value, Scalar, parameter.name).value
    if kind == "aclDataType":
        return DataType(value)
    if kind not in COLLECTIONS:
        return bool(value) if kind == "bool" else value
    items = find(value, COLLECTIONS[kind], parameter.name).items
    if kind == "aclTensorList":
        return [tensor(item, f"{parameter.name}[{index}]") for index, item in enumerate(items)]
    if kind == "aclScalarList":
        return [find(item, Scalar, f"{parameter.name}[{index}]").value for index, item in enumerate(items)]
    return list(items)


def _workspace(address: int, size: int, needed: int) -> tuple[Array | None, View | None]:
    if size < needed:
        raise Fault(
            f"workspaceSize is {size}, but the executor needs {needed} bytes.",
            "Allocate and pass the size that the first phase gave.",
        )
    if not needed:
        return None, None
    block, start = memory.on_device(address, needed, "workspace")
    # Not a view of the whole block, so that a kernel is held to the size that was asked for.
    data = memory.memory_at(block.address + start, needed)
    return np.frombuffer(data, np.uint8), View(block, start, (needed,), (1,), 1)


@meta("aclnnStatus aclSetAclOpExecutorRepeatable(aclOpExecutor* executor)")
def set_repeatable(handle: int) -> None:
    find(handle, Executor, "executor", _NULL).repeatable = True


@meta("aclnnStatus aclDestroyAclOpExecutor(aclOpExecutor* executor)")
def destroy_executor(handle: int) -> None:
    find(handle, Executor, "executor", _NULL).release()


def _side(executor: Executor, side: str) -> list[Operand]:
    """The inputs, the outputs, or (side "") the inputs and then the outputs."""
    inputs = [o for o in executor.operands if (o.reads or o.info.name == "selfRef") and side != "Output"]
    return inputs + [operand for operand in executor.operands if operand.writes and side != "Input"]


def _set_address(side: str, handle: int, index: int, tensor: int, address: int) -> None:
    descriptor = find(tensor, Descriptor, "tensor", _NULL)
    executor = find(handle, Executor, "executor", _NULL)
    operands, name = _side(executor, side), executor.operator.name
    if index >= len(operands):
        raise AclError(f"The index is {index}, but {name} has {len(operands)} {side.lower() or 'tensor'}(s).")
    if executor.operator.follows_descriptors and all(
        o.descriptor is not descriptor for o in executor.operands
    ):
        raise Fault(
            f"The tensor is none of those that {name}GetWorkspaceSize was given.",
            "Pass the same aclTensor, or make a new executor.",
        )
    check_alignment(address)
    descriptor.address = operands[index].address = address


def _set_list_address(side: str, handle: int, index: int, position: int, tensors: int, address: int) -> None:
    members = find(tensors, TensorList, "tensors", _NULL).items
    if position >= len(members):
        raise AclError(f"relativeIndex is {position}, but the list has {len(members)} tensor(s).")
    _set_address(side, handle, index, members[position], address)


for _prefix in ("acl", "Acl"):
    for _which in ("Input", "Output", ""):
        meta(
            f"aclnnStatus {_prefix}Set{_which}TensorAddr"
            "(aclOpExecutor* executor, size_t index, aclTensor* tensor, void* addr)"
        )(partial(_set_address, _which))
        meta(
            f"aclnnStatus {_prefix}SetDynamic{_which}TensorAddr"
            "(aclOpExecutor* executor, size_t irIndex, size_t relativeIndex, "
            "aclTensorList* tensors, void* addr)"
        )(partial(_set_list_address, _which))
