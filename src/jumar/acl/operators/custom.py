"""Custom operators: a PyPTO Pro kernel and the Python function that plans its launch."""

from __future__ import annotations

import inspect
import sys
import traceback
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Annotated, Any

import numpy as np

from jumar.acl.abi.enums import BY_NUMPY_NAME, DataType
from jumar.acl.abi.status import AclError, Status
from jumar.acl.abi.table import Parameter, snake_case
from jumar.acl.descriptors.views import Array, TensorInfo
from jumar.acl.operators.executors import Operator, Plan, members
from jumar.acl.operators.packing import CODED_TYPES
from jumar.acl.operators.running import Done
from jumar.acl.python.calls import Call
from jumar.base import dtypes
from jumar.device import staging
from jumar.device.pages import libc
from jumar.ops.resources.lists import descriptor_words

Input = Annotated[TensorInfo, "input"]
Output = Annotated[TensorInfo, "output"]

_C_TYPES: dict[Any, str] = {
    Input: "const aclTensor*",
    Output: "aclTensor*",
    list[Input]: "const aclTensorList*",
    list[Output]: "aclTensorList*",
    int: "int64_t",
    float: "double",
    bool: "bool",
    str: "const char*",
    DataType: "aclDataType",
    list[int]: "const aclIntArray*",
    list[float]: "const aclFloatArray*",
    list[bool]: "const aclBoolArray*",
}
_OPTIONAL = {kind | None: kind for kind, ctype in _C_TYPES.items() if ctype.endswith("*")}
_KERNEL_TYPES = {
    **{BY_NUMPY_NAME[t.array_name]: t for t in dtypes.DataType if t.array_name in BY_NUMPY_NAME},
    **CODED_TYPES,
}


@dataclass(frozen=True)
class Launch:
    """How to launch the kernel: its tiling data, block count, workspace bytes and tiling key."""

    blocks: int = 1
    tiling: Any = None
    workspace: int = 0
    key: Mapping[str, Any] | None = None

    def __post_init__(self) -> None:
        for name, least in (("blocks", 1), ("workspace", 0)):
            value = getattr(self, name)
            if not isinstance(value, Integral) or value < least:
                raise ValueError(f"{name} must be an integer of at least {least}, not {value!r}")


class CustomOperator(Call):
    """What `operator` makes of a planning function. Python calls it like one of `acl.ops`."""

    def __init__(self, kernel: Any, planner: Callable[..., Launch]) -> None:
        if not hasattr(kernel, "function"):
            raise TypeError("@acl.operator takes the @pl.jit kernel as its argument: @acl.operator(kernel)")
        name = "".join(word[:1].upper() + word[1:] for word in planner.__name__.split("_"))
        if not (name.isascii() and name.isidentifier()):
            raise ValueError(f"{planner.__name__} cannot name a C function: use ASCII letters and digits")
        self._kernel, self._planner = kernel, planner
        parameters = _parameters(planner)
        self._names = [parameter.name for parameter in parameters]
        self._sources = _kernel_sources(kernel, parameters)
        self._tensors = [parameter.name for parameter in parameters if "aclTensor" in parameter.ctype]
        self._outputs = [parameter.name for parameter in parameters if parameter.writes]
        header = f"aclnn_{snake_case(planner.__name__).strip('_')}.h"
        super().__init__(Operator(f"aclnn{name}", header, parameters, self._plan, False))

    def _plan(self, *arguments: Any) -> Plan:
        given = dict(zip(self._names, arguments, strict=True))
        outputs = [tensor for name in self._outputs for tensor in members(given[name])]
        if outputs and not any(tensor.size for tensor in outputs):
            return Plan(0, lambda *_: Done())  # the real library neither plans nor launches
        launch = self._launch_for(arguments)
        tensors = [tensor for name in self._tensors for tensor in members(given[name])]
        typed = [name for name in self._kernel.datatype or {} if given.get(name)]
        types = {name: _kernel_type(members(given[name])[0]) for name in typed}
        brackets = (None, int(launch.blocks), *(dict(item) for item in (launch.key, types) if item))

        def run(arrays: Sequence[Array], workspace: Array | None) -> Done:
            # Kernels take contiguous tensors: strided ones are gathered, and outputs scattered again.
            views = {info.name: array for info, array in zip(tensors, arrays, strict=True)}
            packed = {name: staging.gathered(self.operator.name, view) for name, view in views.items()}
            scratch = np.empty(0, np.uint8) if workspace is None else workspace
            lists = {
                name: self._listed([packed[tensor.name] for tensor in given[name]])
                for name in self._tensors
                if isinstance(given[name], list)
            }
            values = {"workspace": scratch, "tiling": launch.tiling, **given, **packed, **lists}
            self._run(brackets, [values[source] for source in self._sources])
            for name in (tensor.name for tensor in outputs):
                if packed[name] is not views[name]:
                    staging.copy_elements(self.operator.name, views[name], packed[name])
            return Done()

        return Plan(int(launch.workspace), run)

    def _listed(self, arrays: Sequence[Array]) -> Array:
        """What `pl.dynamic_input_ptr` reads. It has room for shapes only if they are of one rank."""
        shapes = [array.shape for array in arrays] if len({array.ndim for array in arrays}) == 1 else []
        words = np.array(descriptor_words([array.ctypes.data for array in arrays], shapes), np.int64)
        descriptor = staging.scratch(words.shape, words.dtype)
        staging.copy_elements(self.operator.name, descriptor, words)
        return descriptor

    def _launch_for(self, arguments: tuple[Any, ...]) -> Launch:
        name = self._planner.__name__
        try:
            launch = self._planner(*arguments)
        except Exception as error:
            message = describe_failure(error, self._planner.__code__.co_filename)
            raise AclError(message, Status.ACLNN_ERR_INNER_TILING_ERROR) from error
        if not isinstance(launch, Launch):
            raise AclError(f"{name} must return an acl.Launch.", Status.ACLNN_ERR_INNER_TILING_ERROR)
        if (launch.tiling is None) == ("tiling" in self._sources):
            needs = "takes tiling data" if launch.tiling is None else "has no parameter for tiling data"
            message = f"The Launch from {name} does not fit: its kernel {needs}."
            raise AclError(message, Status.ACLNN_ERR_INNER_TILING_ERROR)
        return launch

    def _run(self, brackets: tuple[Any, ...], arguments: list[Any]) -> None:
        libc.fflush(None)  # what a C program and its kernel print stays in order
        try:
            self._kernel[brackets](*arguments)
        except Exception as error:
            raise AclError(f"{type(error).__name__}: {error}", Status.ACLNN_ERR_RUNTIME_ERROR) from error
        finally:
            sys.stdout.flush()


def operator(kernel: Any) -> Callable[[Callable[..., Launch]], CustomOperator]:
    """Make an aclnn operator of `kernel`. The decorated function's name and annotations are its signature."""
    return lambda planner: CustomOperator(kernel, planner)


def describe_failure(error: Exception, file: str) -> str:
    """An exception from the user's Python, with the last line of `file` that it passed through."""
    lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == file]
    return f"{file}{f':{lines[-1]}' if lines else ''}: {type(error).__name__}: {error}"


def _parameters(planner: Callable[..., Launch]) -> tuple[Parameter, ...]:
    parameters = []
    for name, parameter in inspect.signature(planner, eval_str=True).parameters.items():
        kind = _OPTIONAL.get(parameter.annotation, parameter.annotation)
        if parameter.kind is not parameter.POSITIONAL_OR_KEYWORD or kind not in _C_TYPES:
            raise TypeError(
                f"{planner.__name__}: {name} must be a plain parameter annotated as acl.Input, acl.Output, "
                "acl.DataType, int, float, bool, str, or a list of tensors, int, float or bool"
            )
        if name in ("workspace", "tiling"):
            raise TypeError(f"{planner.__name__}: {name} is given by the Launch; rename this parameter")
        writes, optional = kind in (Output, list[Output]), parameter.annotation in _OPTIONAL
        parameters.append(Parameter(_C_TYPES[kind], name, reads=not writes, writes=writes, optional=optional))
    return tuple(parameters)


def _kernel_sources(kernel: Any, parameters: Sequence[Parameter]) -> list[str]:
    """Where each kernel argument comes from: the operator's parameter of that name, or the Launch."""
    known = [parameter.name for parameter in parameters]
    names = list(inspect.signature(kernel.function).parameters)
    if names and names[-1] not in (*known, "workspace"):
        names[-1] = "tiling"
    if unknown := [name for name in names if name not in (*known, "workspace", "tiling")]:
        raise TypeError(
            f"{kernel.function.__name__} takes {', '.join(unknown)}, but the operator's parameters are "
            f"({', '.join(known)}). Use the same names; only `workspace` and the tiling data come besides."
        )
    if unused := [p.name for p in parameters if p.writes and p.name not in names]:
        raise TypeError(f"{kernel.function.__name__} has no parameter for the output {', '.join(unused)}")
    return names


def _kernel_type(tensor: TensorInfo) -> dtypes.DataType:
    if tensor.dtype not in _KERNEL_TYPES:
        raise AclError(f"{tensor.name} is {tensor.dtype.c_name}, which kernels do not take.")
    return _KERNEL_TYPES[tensor.dtype]
