"""--watch."""

import re

import numpy as np
import pytest
from helpers.verdicts import MTE2, MTE3, assert_clean, found, order, ramp, vec, zeros

import jumar
import jumar.language as pl
from jumar.base import errors
from jumar.base.options import OptionError

Floats = pl.Tensor[[8, 32], pl.DT_FP32]


def writes(capsys):
    return re.findall(r"^jumar: (.*)", capsys.readouterr().err, re.MULTILINE)


@pl.jit
def accumulate(x: Floats, out: Floats):
    with pl.section_vector():
        if pl.get_block_idx() == 0:
            pl.init_output(out, size=256, value=0.5)
        pl.system.sync_all(core_type=pl.SyncCoreType.AIV_ONLY)
        tile = pl.make_tile(vec(4, 16), addr=0x4000)
        pl.load(tile, x, [0, 0])
        order(MTE2, MTE3)
        for i in pl.range(2):
            for j in pl.range(0, 32, 16):
                pl.store(out, tile, [4 * i, j], atomic=pl.AtomicType.AtomicAdd)


@pytest.mark.parametrize("options", [{"threads": 1}, {"threads": 4}, {"check": "off"}])
def test_every_write_is_told_with_its_core_loops_and_value(capsys, options):
    out = zeros(8, 32)
    with jumar.options(watches=["out[5, 17]"], **options):
        assert_clean(accumulate, ramp(8, 32), out, blocks=2)
    assert writes(capsys) == [
        "out[5, 17] = 0.5 (was 0.0), by init_output in accumulate on AIV0",
        "out[5, 17] = 34.5 (was 0.5), by atomic store in accumulate on AIV1 (i=1, j=16)",
        "out[5, 17] = 68.5 (was 34.5), by atomic store in accumulate on AIV0 (i=1, j=16)",
    ]
    assert out[5, 17] == 68.5


def test_scalar_writes_through_views_and_helpers(capsys):
    def bump(view, k):
        pl.atomic_add(view, 3, k)

    @pl.jit
    def kernel(counts: pl.Tensor[[2, 16], pl.DT_INT32]):
        with pl.section_vector():
            row = pl.make_tensor(pl.addptr(pl.make_ptr(counts), 16), [16], [1])
            counts[1, 3] = 0
            pl.setval(row, 4, 9)
            pl.atomic_load(row, 3)
            for k in pl.range(5, 7):
                bump(row, pl.astype(k, pl.DT_INT32))

    with jumar.options(watches=["counts[-1,3]", "kernel.counts[0,0]"]):
        found(kernel, zeros(2, 16, dtype=np.int32))
    text = capsys.readouterr().err
    assert re.findall(r"= (\d+) \(was (\d+)", text) == [("0", "0"), ("5", "0"), ("11", "5")]
    assert "(k=6)" in text and ": pl.atomic_add(view, 3, k)\n  called from " in text
    assert "counts[0, 0] was not written by this launch of kernel" in text


def test_a_store_that_leaves_the_tensor_shows_what_it_wrote(capsys):
    @pl.jit
    def overruns(x: Floats, out: Floats, row: pl.DT_INT64):
        tile = pl.make_tile(vec(4, 16), addr=0)
        with pl.section_vector():
            pl.load(tile, x, [0, 0])
            order(MTE2, MTE3)
            pl.store(out, tile, [row, 0])

    with jumar.options(watches=["out[7,2]", "out[6,16]"]):
        assert found(overruns, ramp(8, 32), zeros(8, 32), 6)
    assert writes(capsys) == [
        "out[7, 2] = 35.0 (was 0.0), by store in overruns on AIV0",
        "out[6, 16] was not written by this launch of overruns",
    ]


def test_an_nz_tensor_is_indexed_logically(capsys):
    Fractal = pl.Tensor[[16, 16], pl.DT_FP32, pl.NZ]

    @pl.jit
    def copy(x: Fractal, out: Fractal):
        tile = pl.make_tile(vec(16, 16, layout=pl.NZ), addr=0)
        with pl.section_vector():
            pl.load(tile, x, [0, 0])
            order(MTE2, MTE3)
            pl.store(out, tile, [0, 0])

    with jumar.options(watches=["out[2,9]"]):
        assert_clean(copy, ramp(16, 2, 8).transpose(1, 0, 2).reshape(16, 16), zeros(16, 16))
    assert writes(capsys)[0].startswith("out[2, 9] = 42.0 ")


def test_simt_writes_name_their_thread(capsys):
    @pl.vector_function(mode="simt", max_threads=32)
    def count(out):
        mine = pl.simt.linear_thread_idx()
        out[1, mine] = 7.0
        for turn in pl.range(mine % 2):
            pl.simt.atomic_add(out, [0, 0], 1.0 + turn)

    @pl.jit
    def kernel(out: Floats):
        with pl.section_vector():
            count[4](out)

    with jumar.options(watches=["out[0,0]", "out[1,2]"]):
        assert_clean(kernel, zeros(8, 32))
    assert [re.sub(", by .* on", "", line) for line in writes(capsys)] == [
        "out[0, 0] = 1.0 (was 0.0) AIV0 (thread=1, turn=0)",
        "out[1, 2] = 7.0 (was 0.0) AIV0 (thread=2)",
        "out[0, 0] = 2.0 (was 1.0) AIV0 (thread=3, turn=0)",
    ]


@pytest.mark.parametrize("element", ["out[8,0]", "out[0,-33]", "out[3]", "out[1,2,3]"])
def test_an_element_outside_the_shape_is_refused_before_the_launch(element):
    out = zeros(8, 32)
    with jumar.options(watches=[element]), pytest.raises(errors.InvalidArgument, match=r"\[8, 32\]") as info:
        accumulate[1](ramp(8, 32), out)
    assert not out.any() and len(info.traceback) == 2


@pytest.mark.parametrize("element", ["out", "out[]", "out[i]", "out[1:3]", "out[1.5]", "out[1][2]"])
def test_what_is_not_an_element_is_refused(element):
    with pytest.raises(OptionError, match="one whole number per dimension"), jumar.options(watches=[element]):
        pass
