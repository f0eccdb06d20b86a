import pytest
from registers import launch

import jumar.language as pl
from jumar.base import errors
from jumar.language import Vf as vf


def wrong_kind(x, on, a):
    vf.add(x, on, on)


def no_mask(x, on, a):
    vf.add(x, x, x)


def mixed_types(x, on, a):
    vf.add(x, vf.bit_cast(x, dtype=pl.DT_INT32), on)


def unsupported_type(x, on, a):
    vf.exp(vf.bit_cast(x, dtype=pl.DT_INT32), on)


def no_such_conversion(x, on, a):
    vf.astype(vf.bit_cast(x, dtype=pl.DT_UINT8), on, dtype=pl.DT_FP32)


def no_such_rounding(x, on, a):
    vf.astype(x, on, dtype=pl.DT_BF16, round_mode=pl.VFRoundMode.CAST_ODD)


def no_such_layout(x, on, a):
    vf.astype(x, on, dtype=pl.DT_FP16, layout=pl.CastLayout.TWO)


def merging(x, on, a):
    vf.mul(x, x, on, mode=pl.MergeMode.MERGING)


def too_large(x, on, a):
    vf.full(256, dtype=pl.DT_UINT8)


def wrong_enum(x, on, a):
    vf.load_align(a, dist=pl.StoreDist.NORM)


def too_many(x, on, a):
    vf.store(a, x, 65)


def no_loop(x, on, a):
    vf.create_addr_reg(64)


def narrow_index(x, on, a):
    vf.gather(a, vf.bit_cast(x, dtype=pl.DT_UINT16), on)


def stride_without_update(x, on, a):
    vf.store_unalign(a, x, vf.unalign_reg_for_store(), 4)


def tile_op(x, on, a):
    pl.add(a, a, a)


FAULTS = [
    (wrong_kind, errors.InvalidType, "src1 must be a data register"),
    (no_mask, errors.InvalidType, "preg must be a mask"),
    (mixed_types, errors.InvalidType, "DT_INT32, but the first operand has DT_FP32"),
    (unsupported_type, errors.InvalidType, "unsupported dtype DT_INT32"),
    (no_such_conversion, errors.InvalidType, "DT_FP16"),
    (no_such_rounding, errors.InvalidArgument, "CAST_ODD is not supported"),
    (no_such_layout, errors.InvalidArgument, "use ZERO, ONE"),
    (merging, errors.InvalidArgument, "only supports ZEROING"),
    (too_large, errors.OutOfRange, "does not fit DT_UINT8"),
    (wrong_enum, errors.InvalidArgument, "pl.LoadDist"),
    (too_many, errors.OutOfRange, r"\[0, 64\]"),
    (no_loop, errors.InvalidOperation, "0 loops"),
    (narrow_index, errors.InvalidType, "index"),
    (stride_without_update, errors.InvalidArgument, "post_update=True"),
    (tile_op, errors.InvalidOperation, "inside a vector function"),
]


@pytest.mark.parametrize(("fault", "error", "words"), FAULTS)
def test_the_error_names_the_line(fault, error, words):
    inner = pl.vector_function(fault)

    @pl.vector_function
    def function(a, b, out, n):
        inner(vf.load_align(a), vf.create_mask(), a)

    with pytest.raises(error, match=words) as raised:
        launch(function)
    assert raised.value.location.line == fault.__code__.co_firstlineno + 1


def test_vf_ops_need_a_vector_function():
    def helper(a, b, out, n):
        vf.load_align(a)

    with pytest.raises(errors.InvalidOperation, match="@pl.vector_function"):
        launch(helper)
