"""The ops that compute on whole tiles, on the vector unit. `elementwise` lists its own."""

from jumar.ops.tile.broadcasts import (
    expand_add,
    expand_div,
    expand_expdif,
    expand_max,
    expand_min,
    expand_mul,
    expand_sub,
)
from jumar.ops.tile.casts import QuantMode, cast, dequant, quant
from jumar.ops.tile.comparisons import eq, ge, gt, le, lt, ne, select
from jumar.ops.tile.control import (
    SaturationFlagMode,
    get_ctrl_spr,
    get_saturation_flag,
    reset_ctrl_spr,
    reset_mask,
    set_ctrl_spr,
    set_mask_count,
    set_mask_norm,
    set_saturation_flag,
    set_vec_mask,
)
from jumar.ops.tile.fills import FillPadMode, expands, fill_index, fillpad
from jumar.ops.tile.fused import (
    add_relu,
    add_relu_cast,
    axpy,
    fused_mul_add,
    fused_mul_add_relu,
    mul_add_dst,
    mul_cast,
    sub_relu,
    sub_relu_cast,
)
from jumar.ops.tile.indexing import gather, gatherb, scatter
from jumar.ops.tile.partial import partadd, partmax, partmin, partmul
from jumar.ops.tile.rearranging import gathermask, transpose
from jumar.ops.tile.reductions import argmax, argmin, prod, sum
from jumar.ops.tile.sorting import histogram, mrgsort, mrgsort2, sort32

__all__ = [
    "FillPadMode", "QuantMode", "SaturationFlagMode", "add_relu", "add_relu_cast", "argmax", "argmin", "axpy",
    "cast", "dequant", "eq", "expand_add", "expand_div", "expand_expdif", "expand_max", "expand_min",
    "expand_mul", "expand_sub", "expands", "fill_index", "fillpad", "fused_mul_add", "fused_mul_add_relu",
    "gather", "gatherb", "gathermask", "ge", "get_ctrl_spr", "get_saturation_flag", "gt", "histogram", "le",
    "lt", "mrgsort", "mrgsort2", "mul_add_dst", "mul_cast", "ne", "partadd", "partmax", "partmin", "partmul",
    "prod", "quant", "reset_ctrl_spr", "reset_mask", "scatter", "select", "set_ctrl_spr", "set_mask_count",
    "set_mask_norm", "set_saturation_flag", "set_vec_mask", "sort32", "sub_relu", "sub_relu_cast", "sum",
    "transpose",
]  # fmt: skip
