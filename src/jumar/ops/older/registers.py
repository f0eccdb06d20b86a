"""Older spellings of the `vf` ops."""

from __future__ import annotations

from dataclasses import replace

from jumar.base.dtypes import DataType
from jumar.ir.expr import Const, Index
from jumar.ops import checks, formulas
from jumar.ops.older.spellings import older_form, renamed
from jumar.ops.registry import Function
from jumar.ops.tile.constraints import Scalar
from jumar.ops.vf import arithmetic, lanes, logic, memory, unaligned
from jumar.ops.vf.enums import MergeMode
from jumar.ops.vf.operands import INTEGERS, NUMBERS, destination, element_type, mask, register, viewed_as
from jumar.ops.vf.predicates import Mask
from jumar.ops.vf.state import vector_function
from jumar.ops.vf.values import AddressRegister, Register, TilePointer, UnalignRegister

_CURSOR_KEYWORDS = "post_update", "repeat_stride", "count"
_BY_POSITION = "pass the stride or count by position"


@renamed("vf.subs", "use vf.adds with the negated scalar", like=arithmetic.adds)
def _subs(src: Register, scalar: Scalar, preg: Mask, /, *, mode: MergeMode | None = None) -> Register:
    return arithmetic.with_scalar(formulas.sub, register(src, "src", NUMBERS), scalar, preg, mode)


@older_form(
    "vf.add/max/min/full(mode=MERGING)",
    "follow the op with vf.select(result, old, preg)",
    arithmetic.add,
    arithmetic.max,
    arithmetic.min,
    lanes.full,
    when=lambda _, keywords: keywords.get("mode") is MergeMode.MERGING,
)
def _merging(op: Function, *arguments: object, mode: MergeMode, **keywords: object) -> logic.Bits:
    result, preg = op(*arguments, **keywords), arguments[-1]
    if not isinstance(preg, Mask):
        return result
    return logic.select(result, destination(result.dtype, preg), preg)


@older_form(
    "vf.select/mull/addc/subc(mode=)",
    "leave it out",
    logic.select,
    arithmetic.mull,
    arithmetic.addc,
    arithmetic.subc,
    keywords=("mode",),
)
def _without_mode(op: Function, *arguments: object, mode: MergeMode | None) -> object:
    return op(*arguments)


@older_form(
    "vf.xor/shift_right(dtype=)", "use vf.bit_cast", logic.xor, logic.shift_right, keywords=("dtype",)
)
def _retyped(
    op: Function, src: logic.Bits, *others: object, dtype: DataType, **keywords: object
) -> logic.Bits:
    first = viewed_as(src, element_type(dtype, src.dtype)) if isinstance(src, Register) else src
    if op is logic.xor and isinstance(first, Register):
        others = tuple(
            viewed_as(each, first.dtype) if isinstance(each, Register) else each for each in others
        )
    return op(first, *others, **keywords)


@older_form("vf.unsqueeze(dtype=)", "make the mask for that type", lanes.unsqueeze, keywords=("dtype",))
def _unsqueeze(op: Function, preg: Mask, /, *, dtype: DataType | None) -> Register:
    return op(preg if dtype is None else replace(mask(preg), dtype=element_type(dtype, None, INTEGERS)))


@older_form("vf.squeeze(dtype=)", "use vf.bit_cast", unaligned.squeeze, keywords=("dtype",))
def _squeeze(op: Function, src: Register, preg: Mask, /, *, dtype: DataType, **keywords: object) -> Register:
    return op(viewed_as(src, element_type(dtype, register(src, "src").dtype, NUMBERS)), preg, **keywords)


@older_form(
    "vf.eq/ne/lt/le/gt/ge(cmp_dtype=)",
    "use vf.bit_cast on the operands",
    *(logic.eq, logic.ne, logic.lt, logic.le, logic.gt, logic.ge),
    keywords=("cmp_dtype",),
)
def _compare(
    op: Function, src0: Register, src1: Register | Scalar, preg: Mask, /, *, cmp_dtype: DataType
) -> Mask:
    dtype = element_type(cmp_dtype, register(src0, "src0").dtype, NUMBERS)
    return op(viewed_as(src0, dtype), viewed_as(src1, dtype) if isinstance(src1, Register) else src1, preg)


def _has_indices(arguments: list[object], _keywords: dict[str, object]) -> bool:
    counters = [turn.counter for turn in vector_function().loops]
    indices = [index for index in arguments[::2] if not isinstance(index, int | Const)]
    return len(arguments) % 2 == 0 and any(index is counter for index in indices for counter in counters)


@older_form(
    "vf.create_addr_reg(index, stride)", "pass only the strides", memory.create_addr_reg, when=_has_indices
)
def _create_addr_reg(_op: Function, *pairs: Index, dtype: DataType | None = None) -> AddressRegister:
    return memory.address_register(
        [checks.integer(index, "index") for index in pairs[::2]], pairs[1::2], dtype
    )


@older_form(
    "vf.load(post_update=, repeat_stride=, count=)", _BY_POSITION, unaligned.load, keywords=_CURSOR_KEYWORDS
)
def _load(op: Function, *arguments: object, **keywords: object) -> Register:
    return op(*arguments, **{name: value for name, value in keywords.items() if name not in _CURSOR_KEYWORDS})


@older_form(
    "vf.store(post_update=, repeat_stride=, count=)", _BY_POSITION, unaligned.store, keywords=_CURSOR_KEYWORDS
)
def _store(
    op: Function,
    tile: TilePointer,
    src: Register,
    length: Index | None = None,
    /,
    *,
    count: Index | None = None,
    post_update: bool = False,
    repeat_stride: Index | None = None,
) -> None:
    place, source = memory.pointer(tile), register(src, "src")
    elements = next(number for number in (length, count, source.lanes) if number is not None)
    if post_update:
        distance = checks.integer(elements, "count") * source.dtype.size
        place = replace(place, address=memory.step_cursor(place, distance))
    op(place, source, elements)


@older_form(
    "vf.store_unalign without a stride",
    "use vf.squeeze_store_unalign and vf.squeeze_store_unalign_post",
    unaligned.store_unalign,
    when=lambda arguments, _: len(arguments) == 3 and not isinstance(arguments[1], Mask),
)
def _store_squeezed(
    _op: Function,
    tile: TilePointer,
    src: Register,
    align_reg: UnalignRegister,
    /,
    *,
    post_update: bool = False,
) -> None:
    unaligned.squeeze_store_unalign(tile, src, align_reg)
