"""Ops that make masks."""

from __future__ import annotations

from jumar.base.dtypes import FP32, INT64, UINT16, UINT32, DataType
from jumar.emit import Value
from jumar.ir.builder import current
from jumar.ir.expr import Apply, Const
from jumar.ir.sites import Diagnostic
from jumar.ops import checks
from jumar.ops.tile.control import MASK_HIGH, MASK_IS_COUNT, MASK_LOW
from jumar.ops.vf import operands
from jumar.ops.vf.enums import MaskPattern, MaskWidth
from jumar.ops.vf.operands import NUMBERS, element_type, option, register, vf_op
from jumar.ops.vf.predicates import MASK_BITS, UNSET, Mask, constant_mask, counted_mask, mask_of_bits, spread
from jumar.ops.vf.state import vector_function
from jumar.ops.vf.values import Register, lanes_of

FAMILY = "Vector functions: masks"
_WORD_BITS = 64
_COUNT_AS_BITS = Diagnostic(
    "misuse",
    "error",
    "After pl.set_mask_count the mask register holds a count, but vf.get_mask_spr is defined on bits.",
    "Make the mask of a count with vf.update_mask, or call pl.set_mask_norm first.",
)


@vf_op(FAMILY)
def create_mask(*, pattern: MaskPattern | None = None, dtype: DataType | None = None) -> Mask:
    """A constant mask for `dtype` (FP32): all lanes, none, the first n, half or quarter, or every nth."""
    vector_function()
    name, dtype = option(pattern, "pattern", MaskPattern.ALL).name, element_type(dtype, FP32)
    lanes = lanes_of(dtype)
    if name.startswith("M"):
        return constant_mask(dtype, [lane % int(name[1:]) == 0 for lane in range(lanes)])
    named = {"ALL": lanes, "ALLF": 0, "H": lanes // 2, "Q": lanes // 4}
    count = named[name] if name in named else int(name.removeprefix("VL"))
    return constant_mask(dtype, [lane < count for lane in range(lanes)])


@vf_op(FAMILY)
def update_mask(scalar: object, /, *, dtype: DataType | None = None) -> Mask:
    """The first `scalar` lanes of `dtype` (FP32). The count is a UINT32, so a negative one selects all."""
    vector_function()
    count, dtype = operands.scalar(scalar, "scalar", INT64), element_type(dtype, FP32)
    lanes = lanes_of(dtype)
    if isinstance(count, Const):
        return constant_mask(dtype, [lane < UINT32.wrap(int(count.value)) for lane in range(lanes)])

    def limited(value: Value) -> Value:
        return value.cast(UINT32).min(lanes).cast(INT64)

    return counted_mask(dtype, current().let(Apply(INT64, limited, (count,))), lanes)


@vf_op(FAMILY)
def mask_gen_with_reg_tensor(src: Register, /, *, offset: int | None = None) -> Mask:
    """A mask of one bit of `src` per lane. `offset` counts masks' worth of bits."""
    source = register(src, "src", {dtype for dtype in NUMBERS if dtype.bits in (16, 32)})
    first = source.lanes * checks.constant_integer(offset or 0, "offset", 0, source.dtype.bits - 1)
    return mask_of_bits(source.dtype, source.value, spread(range(first, first + source.lanes)))


@vf_op(FAMILY)
def get_mask_spr(*, width: MaskWidth | None = None) -> Mask:
    """The bits that `pl.set_vec_mask` gave, one per 32-bit (default) or 16-bit lane."""
    vector_function()
    current().report_if(current().mode(MASK_IS_COUNT).ne(0), _COUNT_AS_BITS)
    dtype = UINT32 if option(width, "width", MaskWidth.B32) is MaskWidth.B32 else UINT16
    lanes = [bit // dtype.size for bit in range(MASK_BITS)]
    low, high = (
        mask_of_bits(
            dtype, current().mode(mode), [n % _WORD_BITS if n // _WORD_BITS == word else UNSET for n in lanes]
        )
        for word, mode in enumerate((MASK_LOW, MASK_HIGH))
    )
    return low | high
