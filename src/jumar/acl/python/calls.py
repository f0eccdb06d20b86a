"""Operators as Python calls: both phases, the workspace and the temporary handles in one step."""

from __future__ import annotations

from contextlib import ExitStack
from types import SimpleNamespace
from typing import Any

import numpy as np

from jumar.acl.abi.enums import DataType
from jumar.acl.abi.table import Parameter, functions, snake_case
from jumar.acl.descriptors import values
from jumar.acl.operators import executors
from jumar.acl.operators.builtin import declare_all
from jumar.acl.operators.executors import Operator
from jumar.acl.python.objects import Buffer, Owner, Stream, Tensor
from jumar.acl.python.pyacl import call
from jumar.acl.runtime import library


def _handle(name: str, tensor: Any) -> int:
    if not isinstance(tensor, Tensor):
        raise TypeError(f"{name} must be a jumar.acl.Tensor, not {type(tensor).__name__}")
    return tensor.handle


def _lower(parameter: Parameter, value: Any, temporaries: ExitStack) -> Any:
    """The C argument for a Python value."""
    kind = parameter.ctype.removeprefix("const ").removesuffix("*")
    if value is None and parameter.optional:
        return None
    if kind == "aclTensor":
        return _handle(parameter.name, value)
    if kind == "aclDataType":
        return DataType.of(value)
    if kind == "aclScalar":
        if not np.isscalar(value) and not isinstance(value, np.generic):
            raise TypeError(f"{parameter.name} must be a number, not {type(value).__name__}")
        number = np.asarray(value)
        handle = values.create_scalar(number.ctypes.data, DataType.of(number.dtype))
    elif kind in values.COLLECTIONS:
        member = Parameter(f"{kind.removesuffix('List')}*", parameter.name)
        items = [_lower(member, item, temporaries) for item in value] if kind.endswith("List") else value
        handle = call(functions[f"aclCreate{kind.removeprefix('acl')}"], items)
    else:
        return value
    # Not aclDestroyTensorList, which would destroy the caller's tensors too.
    temporaries.callback(values.forget, handle)
    return handle


class Executor(Owner):
    """A planned operator that can run many times: see `prepare`."""

    _destroy = executors.destroy_executor

    def __init__(self, operator: Operator, arguments: tuple[Any, ...]) -> None:
        prepare, self._launch = operator.phases()
        if len(arguments) != len(operator.parameters):
            names = ", ".join(parameter.name for parameter in operator.parameters)
            raise TypeError(f"{operator.name} takes ({names}), not {len(arguments)} arguments")
        with ExitStack() as temporaries:
            lowered = [
                _lower(p, value, temporaries) for p, value in zip(operator.parameters, arguments, strict=True)
            ]
            self.workspace_size, handle = call(prepare, *lowered)
        self._own(handle)
        executors.set_repeatable(handle)
        self._arguments = arguments  # keeps the tensors alive
        self._workspace = Buffer(self.workspace_size) if self.workspace_size else None

    def set_address(self, index: int, tensor: Tensor, memory: Buffer) -> None:
        """aclSetTensorAddr: `index` counts the input tensors and then the outputs."""
        call(functions["aclSetTensorAddr"], self.handle, index, tensor.handle, memory.address)
        tensor.memory = memory

    def run(self, stream: Stream | None = None) -> None:
        """Queue the operator on `stream`; without one, run it and wait."""
        workspace = self._workspace.address if self._workspace else 0
        self._launch(workspace, self.workspace_size, self.handle, stream.handle if stream else 0)
        if stream is None:
            library.synchronize_stream(0)


class Call:
    """An operator, with the arguments of its aclnn…GetWorkspaceSize."""

    def __init__(self, operator: Operator) -> None:
        self.operator = operator

    def __call__(self, *arguments: Any, stream: Stream | None = None) -> None:
        with self.prepare(*arguments) as executor:
            executor.run(stream)

    def prepare(self, *arguments: Any) -> Executor:
        return Executor(self.operator, arguments)


ops = SimpleNamespace(
    **{snake_case(name.removeprefix("aclnn")): Call(op) for name, op in declare_all().items()}
)
