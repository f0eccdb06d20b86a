"""One matrix product for each group of rows, or of terms."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from jumar.torch.fused.aclnn import aclnn
from jumar.torch.fused.layers import HALVES
from jumar.torch.fused.library import kernel, require, require_shape, require_tensor
from jumar.torch.fused.quantisation import codes_of, multiply
from jumar.torch.fused.steering import peek, steered
from jumar.torch.numbering import carrier, type_numbered, typed

_NO_GROUPS, _BY_ROWS, _BY_TERMS = -1, 0, 2
_ENDS, _SIZES, _PAIRS = range(3)
_ACTIVATIONS: dict[int, Callable[[Tensor], Tensor]] = {
    1: functional.relu,
    2: functools.partial(functional.gelu, approximate="tanh"),
    4: lambda x: x * (1.702 * x).sigmoid(),
    5: functional.silu,
}
Tensors = Sequence[Tensor] | None


class _Types(NamedTuple):
    """torch_npu's numbers, where a tensor's bytes are of another type than its own."""

    x: int | None
    weight: int | None
    scale: int | None
    row_scale: int | None


def _product(y: Tensor, x: Tensor, row_scale: Tensor | None, own: list[Tensor | None], types: _Types) -> None:
    weight, bias, scale, weight_scale, weight_offset = own
    assert weight is not None
    a, b = codes_of(x, types.x), codes_of(weight, types.weight)
    if a.dtype.bits <= 8:
        require(scale is not None or y.dtype == torch.int32, "A quantised x needs scale.")
        factors = x.new_ones(1, dtype=torch.float32) if scale is None else scale
        by_row = None if row_scale is None else typed(row_scale, types.row_scale)
        multiply(a, b, (by_row, typed(factors, types.scale)), bias, typed(y))
    elif b.dtype.bits <= 8:
        if weight_scale is None:
            raise RuntimeError("A quantised weight needs antiquant_scale.")
        group = a.shape[1] // len(weight_scale) if weight_scale.dim() == 2 and len(weight_scale) > 1 else 0
        aclnn(
            "experts.WeightQuantBatchMatmulV2",
            x.contiguous(),
            b,
            weight_scale,
            weight_offset,
            None,
            None,
            bias,
            group,
            y,
        )
    else:
        require(x.dtype == weight.dtype == y.dtype, "x, weight and the result must be of one type.")
        require(scale is None and row_scale is None and weight_scale is None, "Floats take no scales.")
        y.copy_(x @ weight if bias is None else x.float() @ weight.float() + bias)


def _cuts(listed: Tensor | Sequence[int], kind: int, length: int) -> list[tuple[int, slice]]:
    """Each group's number, and its part of the axis."""
    values = peek("npu_grouped_matmul", listed).tolist() if isinstance(listed, Tensor) else list(listed)
    numbers, sizes = zip(*values, strict=True) if kind == _PAIRS else (range(len(values)), values)
    bounds = [0, *(sizes if kind == _ENDS else itertools.accumulate(sizes))]
    require(
        bounds == sorted(bounds) and bounds[-1] <= length,
        f"With group_list_type {kind}, the groups end at {bounds[1:]}, but x has room for {length}.",
    )
    return [(number, slice(*pair)) for number, pair in zip(numbers, itertools.pairwise(bounds), strict=True)]


@steered
def _multiply_groups(
    ys: list[Tensor],
    xs: list[Tensor],
    row_scales: Tensors,
    by_group: list[Tensors],
    listed: Tensor | Sequence[int] | None,
    types: _Types,
    list_type: int,
    activation: int,
) -> None:
    """`by_group` has the weights first. One x is cut as `listed` says, and so is one y."""
    weights = by_group[0] or ()
    is_stacked = weights[0].dim() == 3
    count, is_cut = len(weights[0] if is_stacked else weights), listed is not None and len(xs) == 1
    if listed is None or not is_cut:
        listed, list_type = [len(x) for x in xs], _SIZES
    cuts = _cuts(listed, list_type, sum(map(len, xs)))
    fits = all(0 <= number < count for number, _ in cuts) and (len(cuts) == count or list_type == _PAIRS)
    require(fits, f"There are {count} weights, for the groups {[number for number, _ in cuts]}.")
    for number, rows in cuts:
        if rows.start == rows.stop:
            continue
        x, y, row_scale = (
            None if not each else each[0][rows] if len(each) == 1 else each[number]
            for each in (xs, ys, row_scales)
        )
        assert x is not None and y is not None
        own = [None if not each else (each[0] if is_stacked else each)[number] for each in by_group]
        wide = torch.empty_like(y, dtype=torch.float32) if activation else y
        _product(wide, x, row_scale, own, types)
        if activation:
            y.copy_(_ACTIVATIONS[activation](wide))


@steered
def _multiply_terms(y: Tensor, x: Tensor, weight: Tensor, listed: Tensor, list_type: int) -> None:
    for number, terms in _cuts(listed, list_type, len(weight)):
        y[number] = x[:, terms] @ weight[terms]


def _lists(names: str) -> str:
    return "".join(f"Tensor[]? {name}=None, " for name in names.split())


def _schema(overload: str, listed: str, ending: str) -> str:
    return (
        f"npu_grouped_matmul{overload}(Tensor[] x, Tensor[] weight, *, "
        + _lists("bias scale offset antiquant_scale antiquant_offset per_token_scale")
        + f"{listed}? group_list=None, "
        + _lists("activation_input activation_quant_scale activation_quant_offset")
        + f"int? split_item=0, int? group_type=None, int? group_list_type=0, int? act_type=0, {ending})"
        " -> Tensor[]"
    )


@kernel(_schema(".List", "int[]", "int? output_dtype=None"))
@kernel(
    _schema(
        "",
        "Tensor",
        "int[]? tuning_config=None, int? output_dtype=None, int? x_dtype=None, int? weight_dtype=None, "
        "int? scale_dtype=None, int? per_token_scale_dtype=None",
    )
)
def grouped_matmul(
    x: list[Tensor],
    weight: list[Tensor],
    bias: Tensors,
    scale: Tensors,
    antiquant_scale: Tensors,
    antiquant_offset: Tensors,
    per_token_scale: Tensors,
    group_list: Tensor | Sequence[int] | None,
    split_item: int | None,
    group_type: int | None,
    group_list_type: int | None,
    act_type: int | None,
    output_dtype: int | None,
    tuning_config: Sequence[int] | None = None,
    x_dtype: int | None = None,
    weight_dtype: int | None = None,
    scale_dtype: int | None = None,
    per_token_scale_dtype: int | None = None,
) -> list[Tensor]:
    split, list_type, activation = split_item or 0, group_list_type or 0, act_type or 0
    by_group: list[Tensors] = [weight, bias, scale, antiquant_scale, antiquant_offset]
    require(x and weight, "x and weight must not be empty lists.")
    require(
        all(not each or len(each) == len(weight) for each in by_group), "A list is not as long as weight."
    )
    require(split in range(4) and list_type in range(3), "split_item must be 0 to 3, group_list_type 0 to 2.")
    require(
        not activation or (activation in _ACTIVATIONS and per_token_scale),
        "act_type needs per_token_scale, and 1, 2, 4 or 5.",
    )
    require(group_type is not None or isinstance(group_list, Sequence), "Pass group_type: -1, 0 or 2.")
    if isinstance(group_list, Tensor):
        require_tensor("group_list", group_list, [1 + (list_type == _PAIRS)], torch.int64)
        require(
            group_type in (_BY_ROWS, _BY_TERMS), "With a tensor as group_list, group_type must be 0 or 2."
        )
    else:
        require(
            group_type in (None, _NO_GROUPS, _BY_ROWS),
            f"group_type {group_type} needs a tensor as group_list.",
        )
    for each in x:
        require_tensor("x", each, range(2, 7) if split < 2 and group_list is None else [2])
    for each in weight:
        require_tensor("weight", each, (2, 3) if len(weight) == 1 else [2])
    dtype = x[0].dtype if output_dtype is None else carrier(type_numbered(output_dtype))
    widths = [codes_of(each, weight_dtype).shape[-1] for each in weight]
    if group_type == _BY_TERMS and isinstance(group_list, Tensor):
        if any(by_group[1:]) or len(x) + len(weight) > 2 or dtype not in (*HALVES, torch.float32):
            raise NotImplementedError("With group_type 2, Jumar multiplies one x by one weight, of floats.")
        require_shape("weight", weight[0], (x[0].shape[1], widths[0]))
        ys = [x[0].new_empty((group_list.shape[0], x[0].shape[0], widths[0]))]
        _multiply_terms(ys[0], x[0], weight[0], group_list, list_type)
        return ys
    if split >= 2:
        require(all(width == widths[0] for width in widths), "For one result, all weights must be as wide.")
        shapes = [(sum(each.shape[0] for each in x), widths[0])]
    elif len(x) == len(weight) and weight[0].dim() == 2:
        shapes = [(*each.shape[:-1], width) for each, width in zip(x, widths, strict=True)]  # type: ignore[misc]
    elif isinstance(group_list, Sequence) and len(x) == 1 and len(group_list) == len(weight):
        cuts = _cuts(group_list, list_type, x[0].shape[0])
        shapes = [(rows.stop - rows.start, widths[number]) for number, rows in cuts]
    else:
        raise RuntimeError(f"split_item {split} needs a weight for each x, or a list of ints as group_list.")
    ys = [x[0].new_empty(shape, dtype=dtype) for shape in shapes]
    types = _Types(x_dtype, weight_dtype, scale_dtype, per_token_scale_dtype)
    _multiply_groups(ys, x, per_token_scale, by_group, group_list, types, list_type, activation)
    return ys
