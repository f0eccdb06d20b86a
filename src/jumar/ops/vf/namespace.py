"""The ops of vector functions: `from pypto_pro.language import Vf as vf`."""

# ruff: noqa: F401, F403
from jumar.ops.vf.aligned import load_align, store_align
from jumar.ops.vf.arithmetic import *
from jumar.ops.vf.casts import astype, bit_cast, exp_sub, muls_cast, truncate
from jumar.ops.vf.indexed import gather, scatter
from jumar.ops.vf.lanes import arange, de_interleave, full, interleave, pack, unpack, unsqueeze
from jumar.ops.vf.logic import (
    and_,
    eq,
    ge,
    gt,
    le,
    lt,
    move,
    move_acc,
    move_merg,
    ne,
    not_,
    or_,
    select,
    shift_left,
    shift_right,
    xor,
)
from jumar.ops.vf.masks import create_mask, get_mask_spr, mask_gen_with_reg_tensor, update_mask
from jumar.ops.vf.memory import create_addr_reg, mem_bar
from jumar.ops.vf.reductions import (
    histogram_acc,
    histograms,
    pair_reduce_sum,
    reduce_max,
    reduce_min,
    reduce_sum,
)
from jumar.ops.vf.unaligned import (
    clear_spr,
    load,
    load_unalign,
    load_unalign_init,
    load_unalign_pre,
    squeeze,
    squeeze_store_unalign,
    squeeze_store_unalign_post,
    store,
    store_unalign,
    store_unalign_post,
    unalign_reg_for_store,
)
