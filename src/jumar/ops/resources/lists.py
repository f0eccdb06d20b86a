"""A list of tensors behind one pointer.

The descriptor is INT64 words. Word 0 is the byte offset of the addresses, which come last. Between them
stands one entry per tensor: a header word and the sizes. The first header holds the rank in its low half and
the count in its high half. Without shapes there is that header alone, and a reserved word.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from jumar.base.dtypes import INT64
from jumar.base.enums import Layout, PipeType
from jumar.base.errors import InvalidShape, InvalidType, InvalidVal, NotSupported
from jumar.ir.builder import current
from jumar.ir.expr import Expr, Index, as_index, constant_of
from jumar.ir.records import Opcode
from jumar.ir.values import Ptr, Tensor
from jumar.ops import checks
from jumar.ops.access import read_element
from jumar.ops.registry import op
from jumar.ops.resources.indexing import report_outside

_LOW_HALF = 0xFFFFFFFF
_ANY_BUFFER = -1


@op("Resources")
def dynamic_input_ptr(x: Ptr, i: Index, /) -> Ptr:
    """The address of tensor `i` in the list that `x` describes."""
    position, buffer = _position(x, i), constant_of(x.buffer)
    if buffer is None or buffer == _ANY_BUFFER:
        raise NotSupported(
            "dynamic_input_ptr takes one of the kernel's parameters, not a pointer chosen at run time"
        )
    current().tables.tensor_lists.add(buffer)
    return Ptr(x.dtype, as_index(_ANY_BUFFER), _word(x, _word(x, 0) // INT64.size + position))


@op("Resources")
def dynamic_input_dim(x: Ptr, i: Index, axis: Index, /) -> Any:
    """The size of tensor `i` along `axis`. An axis that the tensor lacks ends the launch."""
    builder = current()
    position, dimension = _position(x, i), builder.let(checks.integer(axis, "axis"))
    rank = builder.let(_word(x, 1) & _LOW_HALF)
    with builder.when((dimension < 0) | (dimension >= rank)):
        builder.synchronise(Opcode.TRAP, PipeType.S)
    return _word(x, (rank + 1) * position + dimension + 2)


@op("Resources")
def make_list_tensor_desc(
    addrs: Sequence[int], shape: Sequence[int] | Sequence[Sequence[int]] | None = None
) -> Any:
    """On the host: a torch tensor that describes the tensors at `addrs`, with one shape or one each."""
    import torch

    if not addrs:
        raise InvalidVal("make_list_tensor_desc needs at least one address")
    shapes = [] if shape is None else _shapes(shape, len(addrs))
    return torch.tensor(descriptor_words(addrs, shapes), dtype=torch.int64)


def descriptor_words(addresses: Sequence[int], shapes: Sequence[Sequence[int]]) -> list[int]:
    """`shapes` is empty, or has one for each address, all of one rank."""
    entries = [word for sizes in shapes for word in (0, *sizes)] or [0, _LOW_HALF]
    entries[0] = len(addresses) << 32 | (len(shapes[0]) if shapes else 0)
    return [(1 + len(entries)) * INT64.size, *entries, *addresses]


def _shapes(shape: Any, count: int) -> list[Sequence[int]]:
    shapes = list(shape) if shape and isinstance(shape[0], Sequence) else [shape] * count
    if len(shapes) != count or any(not sizes or len(sizes) != len(shapes[0]) for sizes in shapes):
        raise InvalidShape(
            "make_list_tensor_desc takes one shape, or one per address, all of one rank above 0"
        )
    if any(type(size) is not int or size <= 0 for sizes in shapes for size in sizes):
        raise InvalidShape(f"make_list_tensor_desc: every size must be a positive integer, got {shape}")
    return shapes


def _position(descriptor: object, index: object) -> Expr:
    if not isinstance(descriptor, Ptr):
        raise InvalidType(
            f"{checks.subject('x', descriptor)} must be a Ptr, got {checks.describe(descriptor)}"
        )
    count = current().let(_word(descriptor, 1) // (_LOW_HALF + 1))
    return report_outside(checks.integer(index, "i"), count, "tensor list")


def _word(descriptor: Ptr, index: Index) -> Expr:
    position = current().let(as_index(index))
    words = Tensor(INT64, Layout.ND, descriptor.buffer, descriptor.address, (position + 1,), (as_index(1),))
    return as_index(read_element(words, (position,)))
