"""What each aten op does with its arguments: what its schema says, and what that leaves out."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch

from jumar.torch.memory import CPU_KEYS
from jumar.torch.operands import INDEXES, READS, SHAPE_ONLY, WRITES

Arguments = Mapping[str, Any]
# From an op's arguments: how many leading axes of its operand it indexes, and how it picks from those.
Picker = Callable[[Arguments], tuple[int, Callable[[torch.Tensor], torch.Tensor]]]


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


COPIES = _names("copy_ copy _foreach_copy_ _to_copy")
_TAKE_CPU_TENSORS = COPIES | _names(
    "index index_put index_put_ _index_put_impl_ _unsafe_index _unsafe_index_put _pack_padded_sequence "
    "_ctc_loss _ctc_loss_backward"
)
# These replace every element of `self`, or without their last underscore of a tensor like it.
_OVERWRITE = _names(
    "copy_ fill_ zero_ uniform_ normal_ random_ bernoulli_ exponential_ cauchy_ geometric_ log_normal_ "
    "_foreach_zero_ _foreach_copy_"
)
_ACCUMULATE = _names(
    "add_ sub_ addcmul_ addcdiv_ addmm_ addmv_ addr_ addbmm_ baddbmm_ index_add_ scatter_add_ _foreach_add_ "
    "_foreach_sub_"
)
_ELEMENTWISE = _names(
    "copy_ copy _to_copy clone fill fill_ native_dropout bernoulli bernoulli_ poisson normal"
)
_SELECT = _names("where masked_fill masked_fill_")  # tagged as element-wise, but they drop elements
# The operand that settles the result, whatever integer or truth value the other is.
_ABSORBING = {"mul": 0, "bitwise_and": 0, "logical_and": 0, "bitwise_or": -1, "logical_or": -1}
_INDEX_PARAMETERS = _names("index indices target offsets repeats")
_LABELS = {"_to_copy": "to", "_local_scalar_dense": "item", "_index_put_impl_": "index_put_"}
_UNDECLARED_WRITES = {"native_batch_norm": "training", "batch_norm_update_stats": None}
# torch's CPU kernels for these are some 30 times slower on 16-bit floats than on float32.
_MATMULS = _names("mm bmm addmm baddbmm addbmm mv addmv dot")
_HALVES = (torch.float16, torch.bfloat16)


def _by_indices(given: Arguments) -> tuple[int, Callable[[torch.Tensor], torch.Tensor]]:
    indices = given["indices"]
    axes = sum(each.dim() if each is not None and is_mask(each) else 1 for each in indices)
    return axes, lambda tensor: torch.ops.aten.index(tensor, indices)


def _along_axis(given: Arguments) -> tuple[int, Callable[[torch.Tensor], torch.Tensor]]:
    axis = given["dim"] % max(given["self"].dim(), 1)
    return axis + 1, lambda tensor: tensor.index_select(axis, given["index"] % max(tensor.shape[axis], 1))


_PICKERS: dict[frozenset[str], Picker] = {
    _names("index _unsafe_index index_put_ _index_put_impl_"): _by_indices,
    _names("index_select index_copy_ index_add_ index_fill_ index_reduce_"): _along_axis,
    _names("embedding"): lambda given: (1, lambda tensor: tensor[given["indices"]]),
    _names("gather scatter_ scatter_add_ scatter_reduce_"): lambda given: (
        given["self"].dim(),
        lambda tensor: tensor.gather(given["dim"], given["index"]),
    ),
    _names("take put_"): lambda given: (given["self"].dim(), lambda tensor: tensor.take(given["index"])),
}


def is_mask(tensor: torch.Tensor) -> bool:
    return tensor.dtype in (torch.bool, torch.uint8)


def overload_named(name: str) -> Any:
    packet, _, overload = name.partition(".")
    return getattr(getattr(torch.ops.aten, packet), overload or "default")


class Schema:
    """One aten overload."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.packet = packet = name.partition(".")[0]
        self.label = _LABELS.get(packet, packet)
        self.overload = overload_named(name)
        arguments, tags = self.overload._schema.arguments, self.overload.tags
        self.roles = {argument.name: self._role(argument) for argument in arguments}
        self.takes_cpu = packet in _TAKE_CPU_TENSORS or "device" in self.roles
        self.is_random = torch.Tag.nondeterministic_seeded in tags
        self.is_elementwise = packet not in _SELECT and (
            torch.Tag.pointwise in tags or packet in _ELEMENTWISE
        )
        self.absorbing = _ABSORBING.get(packet.removesuffix("_"))
        self.gives_scalar = torch.Tag.data_dependent_output in tags
        self.finds_shape = torch.Tag.dynamic_output_shape in tags and packet not in ("index", "_unsafe_index")
        self.picker = next((picker for names, picker in _PICKERS.items() if packet in names), None)
        self.compute: Callable[..., Any] = self.overload._op
        # A quicker way to the same kernel, if all its `tensor_count` tensors are given, and no keyword.
        self.cpu_kernel: Callable[..., Any] = functools.partial(
            self.overload._handle.redispatch_boxed, CPU_KEYS
        )
        self.tensor_count = sum(str(each.type) in ("Tensor", "Optional[Tensor]") for each in arguments)
        if name in _MATMULS:
            self.compute = functools.partial(_widened, self.compute)
            self.cpu_kernel = functools.partial(_widened, self.cpu_kernel)
        self.is_in_place = bool(self.roles.get("self", 0) & WRITES)
        self.is_plain = self._is_plain()
        # Before any other op, torch applies a tensor's pending conjugation or negation.
        has_kernel = torch._C._dispatch_has_kernel_for_dispatch_key
        self.sees_lazy_signs = any(has_kernel(f"aten::{name}", key) for key in ("Conjugate", "Negative"))

    def _is_plain(self) -> bool:
        """Whether it reads whole tensors, and gives one value: a new one, or its first argument."""
        schema = self.overload._schema
        is_special = self.is_random or self.finds_shape or self.picker or self.packet in _UNDECLARED_WRITES
        if is_special or [str(each.type) for each in schema.returns] not in (["Tensor"], ["number"]):
            return False
        if self.is_in_place and not (self.is_elementwise or self.packet in _OVERWRITE):
            return False
        others = schema.arguments[self.is_in_place :]
        is_read = [self.roles[each.name] & (READS | WRITES) == READS for each in others]
        return all(is_read) and not any(each.kwarg_only and "Tensor" in str(each.type) for each in others)

    def _role(self, argument: torch.Argument) -> int:
        is_first = argument.name == "self"
        if argument.alias_info and argument.alias_info.is_write:
            return WRITES if argument.is_out or (is_first and self.packet in _OVERWRITE) else READS | WRITES
        is_pattern = self.packet.endswith("_like") or self.packet.startswith("new_")
        # `bernoulli` and `normal` alone read their tensor.
        is_pattern |= f"{self.packet}_" in _OVERWRITE and self.name not in ("bernoulli", "bernoulli.out")
        if is_first and is_pattern:
            return SHAPE_ONLY
        is_index = argument.name in _INDEX_PARAMETERS or (self.packet, argument.name) == (
            "masked_select",
            "mask",
        )
        return READS | INDEXES if is_index else READS

    def roles_for(self, args: Sequence[object]) -> Mapping[str, int]:
        if self.packet not in _UNDECLARED_WRITES:
            return self.roles
        condition = _UNDECLARED_WRITES[self.packet]
        if condition and not args[list(self.roles).index(condition)]:
            return self.roles
        return {**self.roles, "running_mean": READS | WRITES, "running_var": READS | WRITES}

    def accumulates(self, given: Arguments) -> bool:
        is_sum = given.get("accumulate") or given.get("reduce") in ("add", "sum")
        adds = self.packet in _ACCUMULATE or bool(is_sum and self.packet.endswith("_"))
        return adds and given.get("beta", 1) != 0 and given.get("include_self", True)


def _widened(op: Callable[..., torch.Tensor], /, *args: torch.Tensor, **kwargs: object) -> torch.Tensor:
    dtype = args[0].dtype
    if dtype in _HALVES and all(each.dtype == dtype for each in args):
        return op(*(each.float() for each in args), **kwargs).to(dtype)
    return op(*args, **kwargs)


schema_of = functools.cache(Schema)
