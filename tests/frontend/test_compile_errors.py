"""Each fault has upstream's class, the user's line, and words that say what is wrong."""

import numpy as np
import pytest
from helpers.verdicts import assert_only_older
from kernel_text import kernel_of, launch, outputs

import jumar.language as pl
from jumar.base import errors, options
from jumar.frontend import walker

T = pl.TileType(shape=[8, 8], dtype=pl.DT_FP32)
PRELUDE = """
    def again(n):
        return again(n)
    def either(n):
        if n:
            return 1
        return 1.5
    def peek(n):
        return n + b  # here
    @pl.vector_function
    def simd(tile):
        while tile:  # here
            pass
"""

FAULTS = [
    ("out[0] = missing", errors.NameNotFound, "undefined variable `missing`"),
    ("pl.lod(out)", errors.NameNotFound, "did you mean `load`"),
    ("if a:\n    x = 1\nout[0] = x", errors.NameNotFound, "not assigned on every path"),
    ("x = 1\nif a:\n    x = 1.5\nout[0] = x", errors.NameNotFound, "no single type"),
    ("peek(a)", errors.NameNotFound, "undefined variable `b`"),
    ("x = 0\nfor i in pl.range(2):  # here\n    x = x + 0.5", errors.InvalidVal, "Inconsistent types"),
    ("for i in range(2): pass", errors.NotSupported, "pl.range"),
    ("for i in pl.range(0, 4, 0): pass", errors.InvalidVal, "must not be zero"),
    ("for i in pl.range(a / 2): pass", errors.InvalidType, "integer"),
    ("while a:  # here\n    pass\nelse:\n    pass", errors.NotSupported, "no `else`"),
    ("try:  # here\n    pass\nfinally:\n    pass", errors.NotSupported, "Try"),
    ("import math", errors.NotSupported, "top of the file"),
    ("return 1", errors.InvalidOperation, "returns no value"),
    ("with pl.section_cube(): pass", errors.InvalidOperation, "nested"),
    ("x = 0 < a < 3", errors.NotSupported, "chained"),
    ("x = a ** 2", errors.NotSupported, "compile-time"),
    ("x = abs(a)", errors.NotSupported, "pl.scalar_abs"),
    ("x = a // 0", errors.InvalidVal, "zero"),
    ("x = a + (1 << 70)", errors.OutOfRange, "out of range"),
    ("x = 10 ** 10 ** 10", errors.OutOfRange, "bits"),
    ("x = [0] * 10 ** 12", errors.OutOfRange, "items"),
    ("x = pl.const(300, pl.DT_INT8)", errors.OutOfRange, "DT_INT8"),
    ("x = pl.const(1e9, pl.DT_FP16)", errors.OutOfRange, "DT_FP16"),
    ("x = pl.const(a, pl.DT_INT8)", errors.InvalidType, "astype"),
    ("x = 1.5 & a", errors.InvalidType, "bitwise"),
    ("x = 1 if a else 1.5", errors.InvalidType, "mismatched"),
    ("x = out + 1", errors.InvalidType, "does not work on"),
    ("x = int('seven')", errors.InvalidVal, "seven"),
    ("x = {}['key']", errors.KeyNotFound, "key"),
    ("x = [a for _ in (1, 2)]", errors.NotSupported, "run time"),
    ("x = [1]\nx.append(2)", errors.NotSupported, "immutable"),
    ("x = [1]\nx[0] = 2", errors.InvalidOperation, "immutable"),
    ("x, y = 1, 2, 3", errors.InvalidShape, "unpack"),
    ("x = (1, out)[a]", errors.InvalidType, "same type"),
    ("x = out[0:2]", errors.NotSupported, "tensor_view"),
    ("assert T.shape[0] == 4, 'four rows'", errors.CommonExternal, "four rows"),
    ("x = either(a)", errors.InvalidType, "one type"),
    ("pl.make_tile(T)", errors.InvalidArgument, "addr"),
    ("pl.make_tile(T, addr=a)", errors.InvalidType, "compile-time"),
    ("pl.make_tile(T, addr=8)", errors.InvalidTile, "0x20"),
    ("pl.make_tile(T, addr=248 * 1024 - 32)", errors.OutOfRange, "outside Vec memory"),
    ("pl.TileType(shape=[a, 8], dtype=pl.DT_FP32)", errors.InvalidType, "set_validshape"),
    ("pl.TileType(shape=[8], dtype=pl.DT_FP32)", errors.InvalidShape, "2D"),
    ("pl.TileType(shape=[8, 8], dtype=pl.DT_FP32, valid_shape=[9, 8])", errors.InvalidShape, "valid_shape"),
    (
        "pl.TileType(shape=[16, 16], dtype=pl.DT_FP16, target_memory=pl.MemorySpace.Right, layout=pl.NZ)",
        errors.InvalidFormat,
        "pl.ZN",
    ),
    ("pl.make_tile_group(type=T, addrs=0)", errors.InvalidArgument, "depth"),
    ("pl.make_tile_group(type=T, addrs=0, mutex_ids=[32])", errors.OutOfRange, "31"),
    ("pl.make_tile_group(type=T, addrs=[0], mutex_ids=[0, 1])", errors.InvalidShape, "addrs"),
    ("pl.make_tile_group(type=T, addrs=0, depth=2)[2]", errors.OutOfRange, "tile group"),
    (
        "pl.make_tile_group(type=T, addrs=0, mutex_ids=[0])\n"
        "pl.make_tile_group(type=T, addrs=32, mutex_ids='auto', depth=1)",
        errors.InvalidTile,
        "partially overlaps",
    ),
    ("pl.set_validshape(pl.make_tile(T, addr=0), [9, 8])", errors.InvalidShape, "rows"),
    ("pl.reinterpret(pl.make_tile(T, addr=0), shape=[16, 8])", errors.InvalidShape, "exceeds"),
    ("pl.make_tile(T, addr=0)[8:9, :]", errors.InvalidOperation, "starts at 8"),
    ("pl.tensor_view(out, [8], [9])", errors.InvalidShape, "outside"),
    ("pl.struct('S', v=0).w = 1", errors.InvalidOperation, "no field `w`"),
    ("pl.make_tuple(v=0).v = 1", errors.InvalidOperation, "immutable"),
    ("pl.struct_array(60000, 'S', v=0, w=0)", errors.OutOfRange, "at most"),
    ("simd(pl.make_tile(T, addr=0))", errors.NotSupported, "no `while`"),
]


@pytest.mark.parametrize(("body", "kind", "words"), FAULTS, ids=[fault[0][:40] for fault in FAULTS])
def test_fault(body, kind, words):
    kernel, out = kernel_of(f"out[1] = 1\n{body}", prelude=PRELUDE, T=T), np.zeros(16, np.int64)
    with pytest.raises(kind) as caught:
        kernel[1](out, 1, 1)
    assert words in str(caught.value)
    quoted = caught.value.location.text.strip()
    assert quoted == body.splitlines()[-1] or quoted.endswith("# here")
    assert not out.any()


def test_an_error_in_a_helper_names_the_calls_that_led_there():
    with pytest.raises(errors.NotSupported, match="calls itself") as caught:
        outputs(kernel_of("again(a)", prelude=PRELUDE))
    assert [call.text.strip() for call in caught.value.location.callers] == ["again(a)"]


def chain_of_helpers(depth, calls):
    levels = [f"def f{n + 1}(x):\n    return {' + '.join([f'f{n}(x)'] * calls)}" for n in range(depth - 1)]
    return kernel_of(f"out[0] = f{depth - 1}(a)", prelude="\n".join(["def f0(x):\n    return x", *levels]))


def test_inlining_has_a_stated_depth():
    assert outputs(chain_of_helpers(32, 1), 5)[0] == 5
    with pytest.raises(errors.NotSupported, match="32 deep"):
        outputs(chain_of_helpers(33, 1))


def test_a_kernel_that_inlines_to_billions_of_statements_is_refused(monkeypatch):
    monkeypatch.setattr(walker, "MAX_STEPS", 5000)
    with pytest.raises(errors.NotSupported, match="after inlining"):
        outputs(chain_of_helpers(31, 2))


def test_a_name_outlives_its_loop_only_without_strict():
    body = "for i in pl.range(a):\n    last = (i * 2, 3)\nout[0] = last[0] + last[1]"
    out, found = launch(kernel_of(body), 5)
    assert out[0] == 11
    assert_only_older(found, "`last` outside the block")
    with options.override(strict=True), pytest.raises(errors.NameNotFound, match="does not outlive"):
        outputs(kernel_of(body), 5)


def test_an_op_outside_a_kernel_says_where_it_belongs():
    with pytest.raises(errors.InvalidOperation, match="inside a kernel"):
        pl.make_tile(T, addr=0)
