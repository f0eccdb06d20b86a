"""Zero divisors and over-long shifts that only the data shows."""

import numpy as np
import pytest
from helpers.verdicts import assert_clean, expect, found, ramp, vec, zeros

import jumar.language as pl
from jumar import findings
from jumar.language import Vf as vf

Row = pl.Tensor[[1, pl.DYNAMIC], pl.DT_INT32]


@pl.vector_function
def in_registers(out, lhs, rhs):
    everything = vf.create_mask(dtype=pl.DT_INT32)
    vf.store_align(out, vf.div(vf.load_align(lhs), vf.load_align(rhs), everything), everything)


def elementwise(op):
    @pl.jit
    def kernel(x: Row, out: Row):
        with pl.section_vector():
            tile = pl.make_tile_group(type=vec(1, 64, pl.DT_INT32), addrs=0, mutex_ids=[0]).current()
            pl.load(tile[:, : x.shape[1]], x, [0, 0])
            pl.and_(tile, tile, 63)
            op(tile, tile, tile)
            pl.store(out, tile[:, : x.shape[1]], [0, 0])

    return kernel


@pytest.mark.parametrize(
    ("op", "call", "bad", "words"),
    [
        (pl.div, "op(", 0, "divisors are zero"),
        (pl.shl, "op(", 32, "outside 0 to 31"),
        (in_registers, "vf.div", 0, "divisors are zero"),
    ],
)
def test_one_bad_element_beside_unwritten_padding(op, call, bad, words):
    kernel = elementwise(op)
    for columns in 64, 24:
        x, out = ramp(1, columns, dtype=np.int32) % 31 + 1, zeros(1, columns, dtype=np.int32)
        assert_clean(kernel, x, out)
        x[0, 5] = bad
        expect(found(kernel, x, out), "misuse warning", call, says=words)


@pytest.mark.parametrize("is_guarded", [False, True])
def test_a_zero_divisor_in_a_thread(is_guarded):
    @pl.jit(mode="simt", max_threads=32)
    def kernel(x: pl.Tensor[[1, 32], pl.DT_INT32], out: pl.Tensor[[1, 32], pl.DT_INT32]):
        index = pl.simt.thread_idx().x
        if is_guarded:
            out[0, index] = 100 // x[0, index] if x[0, index] != 0 else 0
        else:
            out[0, index] = 100 // x[0, index]

    with findings.capture() as captured:
        kernel[1, 32](ramp(1, 32, dtype=np.int32) - 7, zeros(1, 32, dtype=np.int32))
    assert [(each.severity, "by zero" in each.message) for each in captured] == [("error", True)] * (
        not is_guarded
    )


def test_a_guarded_scalar_division_is_clean():
    @pl.jit
    def kernel(out: Row, n: pl.DT_INT32):
        with pl.section_vector():
            out[0, 0] = 7 // n if n != 0 else 0
            out[0, 1] = 1 if n != 0 and 7 % n == 0 else 0

    assert_clean(kernel, zeros(1, 2, dtype=np.int32), 0)
