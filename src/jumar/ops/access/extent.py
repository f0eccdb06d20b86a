"""How many elements a linear offset may count through, and the run-time check of that."""

from __future__ import annotations

import math
from collections.abc import Sequence

from jumar.base.enums import Layout
from jumar.base.layouts import block_elements, padded_matrix
from jumar.ir.builder import current
from jumar.ir.expr import Expr, as_index, choose
from jumar.ir.sites import Diagnostic
from jumar.ir.values import Tensor, Tile

_PAST_THE_END = Diagnostic(
    "out-of-bounds",
    "error",
    "The offset {0} is outside `{names[0]}`, which has {1} elements.",
    "Keep the offset from 0 to one less than the number of elements.",
)


def physical_elements(tensor: Tensor) -> Expr:
    """The tensor's elements, with the padding that makes an NZ tensor whole fractals."""
    sizes = list(tensor.shape)
    if tensor.layout is Layout.NZ and tensor.rank >= 2:
        sizes[-2:] = padded_matrix(sizes[-2], sizes[-1], block_elements(tensor.dtype))
    return math.prod(sizes, start=as_index(1))


def check_offset(container: Tile | Tensor, offset: Expr) -> None:
    count = as_index(math.prod(container.shape)) if isinstance(container, Tile) else reach(container)
    current().report_if(is_outside(offset, count), _PAST_THE_END, offset, count, about=[container])


def strided_offset(tensor: Tensor, indices: Sequence[Expr]) -> Expr:
    return sum((index * stride for index, stride in zip(indices, tensor.strides, strict=True)), as_index(0))


def is_outside(index: Expr, count: Expr) -> Expr:
    return choose(index < 0, count, index) >= count


def reach(tensor: Tensor) -> Expr:
    """A linear offset ignores strides, so in a view with gaps it may go as far as the last element."""
    count = physical_elements(tensor)
    last = strided_offset(tensor, [size - 1 for size in tensor.shape])
    return current().let(choose(last >= count, choose(count > 0, last + 1, 0), count))
