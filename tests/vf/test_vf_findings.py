"""Faults inside vector functions, each beside its fixed twin, and what other pipes see of their accesses."""

import numpy as np
import pytest
from helpers.verdicts import assert_clean, expect, found, vec, zeros
from registers import assert_same, launch

import jumar.language as pl
from jumar.language import Vf as vf

Bar = pl.MemBarMode
RAMP = np.arange(1024, dtype=np.float32)


def findings_of(function, n=0):
    return launch(function, a=RAMP, n=n)[1]


@pl.vector_function
def barrier(mode):
    if mode is not None:
        vf.mem_bar(mode=mode)


def store_then_load(mode):
    @pl.vector_function
    def function(a, b, out, n):
        x, on = vf.load_align(a), vf.create_mask()
        vf.store_align(b, x, on)
        barrier(mode)
        y = vf.load_align(b, n)
        vf.store_align(out, y, on)

    return function


def test_a_load_needs_a_barrier_after_a_store():
    calls, fix = ("store_align(b", "load_align(b"), "pl.MemBarMode.VST_VLD"
    expect(findings_of(store_then_load(None), 8), "race error", *calls, says="224 bytes of `b`", fix=fix)
    expect(findings_of(store_then_load(Bar.VST_VST)), "race error", *calls, says="wrong kind", fix=fix)
    assert not findings_of(store_then_load(None), 64)
    assert not findings_of(store_then_load(Bar.VST_VLD))
    assert not findings_of(store_then_load(Bar.VV_ALL))


@pytest.mark.unaudited
def test_checks_off_means_no_barrier_findings(monkeypatch):
    monkeypatch.setenv("JUMAR_CHECK", "off")
    out, findings = launch(store_then_load(None), a=RAMP)
    assert not findings
    assert_same(out, RAMP[:64])


def running_total(mode):
    @pl.vector_function
    def function(a, b, out, n):
        on = vf.create_mask()
        for row in pl.range(n):
            old = vf.load_align(b)
            new = vf.add(old, vf.load_align(a, row * 64), on)
            vf.store_align(b, new, on)
            barrier(mode)

    return function


def test_the_end_of_a_loop_orders_nothing():
    expect(findings_of(running_total(None), 2), "race error", "store_align(b", "load_align(b")
    assert not findings_of(running_total(None), 1)
    assert not findings_of(running_total(Bar.VST_VLD), 3)


def test_accesses_through_one_register_are_ordered():
    @pl.vector_function
    def function(a, b, out, n):
        for _ in pl.range(3):
            x = vf.load_align(b)
            x = vf.adds(x, 1, vf.create_mask())
            vf.store_align(b, x, vf.create_mask())

    assert not findings_of(function)


def two_stores(mode, second):
    @pl.vector_function
    def function(a, b, out, n):
        x, zero = vf.load_align(a), vf.full(0.0)
        low = vf.lt(x, 20, vf.create_mask())
        vf.store_align(out, zero, low)
        barrier(mode)
        vf.store_align(out, x, second(x, 20, vf.create_mask()))

    return function


def test_overlapping_stores_need_a_barrier_and_disjoint_lanes_do_not():
    calls = "store_align(out, zero", "store_align(out, x"
    expect(findings_of(two_stores(None, vf.le)), "race error", *calls, fix="VST_VST")
    expect(findings_of(two_stores(Bar.VST_VLD, vf.le)), "race error", *calls, says="wrong kind")
    assert not findings_of(two_stores(Bar.VST_VST, vf.le))
    assert not findings_of(two_stores(None, vf.ge))


def load_then_store(mode):
    @pl.vector_function
    def function(a, b, out, n):
        x, zero = vf.load_align(a), vf.full(0.0)
        barrier(mode)
        vf.store(a, zero)
        vf.store(out, x)

    return function


def test_a_store_may_overtake_a_load_that_it_does_not_need():
    expect(findings_of(load_then_store(None)), "race error", "load_align(a", "store(a", fix="VLD_VST")
    assert not findings_of(load_then_store(Bar.VLD_VST))


@pytest.mark.parametrize("mode", [None, Bar.VST_VLD])
def test_a_hazard_is_seen_across_any_number_of_accesses(mode):
    @pl.vector_function
    def function(a, b, out, n):
        x = vf.load_align(a)
        vf.store_align(b, x, vf.create_mask())
        for _ in pl.range(3):
            for _ in pl.range(60_000):
                x = vf.load_align(a, 64)
        barrier(mode)
        y = vf.load_align(b)
        vf.store(out, y)

    assert [finding.is_error for finding in findings_of(function)] == [True] * (mode is None)


def test_updating_in_place_column_by_column_is_clean():
    @pl.vector_function
    def function(a, b, out, n):
        for column in pl.range(0, 256, 64):
            for row in pl.range(4):
                x = vf.load_align(a, [row, column])
                y = vf.neg(x, vf.create_mask())
                vf.store_align(a, y, vf.create_mask(), [row, column])

    assert not findings_of(function)


def test_an_interleaving_store_ignores_its_mask():
    @pl.vector_function
    def function(a, b, out, n):
        even, odd = vf.load_align(a, dist=pl.LoadDist.DINTLV_B32)
        vf.store_align(out, even, odd, vf.update_mask(n), dist=pl.StoreDist.INTLV_B32)

    out, findings = launch(function, a=RAMP, n=10)
    expect(findings, "misuse warning", "INTLV_B32", says="ignores its mask")
    assert_same(out, RAMP[:128])
    assert not findings_of(function, 64)


@pl.vector_function
def copy_to(a, b, out, n):
    x = vf.load_align(a)
    vf.store_align(out, x, vf.create_mask(), n)


@pl.vector_function
def copy_from(a, b, out, n):
    x = vf.load_align(out, n)
    vf.store_align(b, x, vf.create_mask())


def test_alignment():
    expect(findings_of(copy_to, 3), "misuse error", "store_align", says=["32 bytes", "byte 12 of `out`"])
    expect(findings_of(copy_from, 3), "misuse error", "load_align")
    assert not findings_of(copy_to, 8)


def test_a_mask_does_not_excuse_a_misaligned_store():
    @pl.vector_function
    def function(a, b, out, n):
        x = vf.load_align(a)
        vf.store_align(out, x, vf.gt(x, 4, vf.create_mask()), n)

    expect(findings_of(function, 3), "misuse error", "store_align")
    assert not findings_of(function, 8)


@pytest.mark.unaudited  # lanes from beyond a tile are left undeclared on purpose
def test_only_a_store_must_stay_inside_its_tile():
    expect(findings_of(copy_to, 1000), "out-of-bounds warning", "store_align", says="beyond that tile")
    assert not findings_of(copy_to, 960)
    assert not findings_of(copy_from, 1000)


@pytest.mark.unaudited
@pytest.mark.parametrize("check", ["error", "off"])
@pytest.mark.parametrize("offset", [61440 - 8, 61440, 1 << 30, -4096])
def test_an_access_outside_ub_is_an_error_in_every_mode(offset, check, monkeypatch):
    monkeypatch.setenv("JUMAR_CHECK", check)
    expect(findings_of(copy_to, offset), "out-of-bounds error", "store_align")
    expect(findings_of(copy_from, offset), "out-of-bounds error", "load_align")


def test_a_wild_index_is_an_error():
    @pl.vector_function
    def function(a, b, out, n):
        index, on = vf.full(n, dtype=pl.DT_UINT32), vf.create_mask()
        vf.scatter(out, vf.load_align(a), index, on)

    expect(findings_of(function, 0x40000000), "out-of-bounds error", "scatter")
    assert not findings_of(function, 5)


def unaligned_chain(primed, flushed):
    @pl.vector_function
    def function(a, b, out, n):
        loading, storing = vf.load_unalign_init(), vf.unalign_reg_for_store()
        if primed:
            vf.load_unalign_pre(loading, a)
        x = vf.load_unalign(loading, a)
        vf.store_unalign(out, x, storing, n, post_update=True)
        if flushed:
            vf.store_unalign_post(out, storing, 0)

    return function


def test_unaligned_chains_need_their_ends():
    expect(
        findings_of(unaligned_chain(True, False), 11), "misuse error", "store_unalign(", says="last 12 bytes"
    )
    expect(
        findings_of(unaligned_chain(False, True), 11), "misuse error", "load_unalign(", fix="load_unalign_pre"
    )
    assert not findings_of(unaligned_chain(True, True), 11)


@pytest.mark.unaudited  # the audit scrambles the guard, which holds the counter
def test_a_squeezed_stream_needs_a_cleared_counter():
    @pl.vector_function
    def function(a, b, out, n):
        if n:
            vf.clear_spr()
        carrier = vf.unalign_reg_for_store()
        vf.squeeze_store_unalign(out, vf.squeeze(vf.load_align(a), vf.create_mask()), carrier)
        vf.squeeze_store_unalign_post(out, carrier)

    assert not findings_of(function, 1)
    expect(findings_of(function, 0), "misuse error", "squeeze_store_unalign(", fix="clear_spr")


def beside_a_load(function):
    """MTE2 fills columns 64 to 127 of four rows, with nothing to order it against the function."""

    @pl.jit
    def kernel(x: pl.Tensor[[4, 64], pl.DT_FP32], n: pl.DT_INT64):
        with pl.section_vector():
            rows, small = pl.make_tile(vec(4, 128), addr=0), pl.make_tile(vec(1, 64), addr=0)
            pl.load(rows[:, 64:], x, [0, 0])
            function(rows, small, n)

    return kernel


@pl.vector_function
def strided_stores(rows, small, n):
    zero = vf.full(0.0)
    for row in pl.range(4):
        for column in pl.range(0, n, 64):
            vf.store_align(rows, zero, vf.update_mask(n - column), [row, column])


@pl.vector_function
def broadcast(rows, small, n):
    x = vf.load_align(rows, n - 1, dist=pl.LoadDist.BRC)
    vf.store(rows + 128, x)


@pl.vector_function
def gathered(rows, small, n):
    index = vf.muls(vf.arange(0, dtype=pl.DT_UINT32), 128, vf.create_mask())
    x = vf.gather(rows + (n - 1), index, vf.update_mask(4))
    vf.store(rows, x)


@pytest.mark.parametrize(
    ("function", "call"), [(strided_stores, "vf.store"), (broadcast, "vf.load"), (gathered, "vf.gather")]
)
def test_footprints_are_exact(function, call):
    assert_clean(beside_a_load(function), zeros(4, 64), 64)
    expect(found(beside_a_load(function), zeros(4, 64), 65), "race error", "pl.load", call)


def test_a_race_of_a_scattered_gather_is_still_an_error():
    @pl.vector_function
    def function(rows, small, n):
        on, lane = vf.create_mask(), vf.arange(0, dtype=pl.DT_UINT32)
        for step in pl.range(n):
            index = vf.muls(vf.mul(vf.adds(lane, step * 64, on), lane, on), 40503, on)
            index = vf.and_(vf.shift_right(index, 7, on), vf.full(1023, dtype=pl.DT_UINT32), on)
            x = vf.gather(rows, index, on)
            vf.store_align(small, x, on)

    @pl.jit
    def kernel(x: pl.Tensor[[4, 256], pl.DT_FP32]):
        with pl.section_vector():
            table, result = pl.make_tile(vec(4, 256), addr=0), pl.make_tile(vec(1, 64), addr=4096)
            pl.load(table, x, [0, 0])
            function(table, result, 6)

    expect(found(kernel, zeros(4, 256)), "race error", "pl.load", "vf.gather")


def test_lanes_from_beyond_the_tile_race_with_nothing():
    @pl.vector_function
    def function(rows, small, n):
        x = vf.load_align(small, n)
        vf.store_align(small, x, vf.update_mask(8))

    assert_clean(beside_a_load(function), zeros(4, 64), 56)


def test_a_race_beyond_the_valid_columns_is_only_a_warning():
    @pl.vector_function
    def first_columns(rows):
        x = vf.load_align(rows, 8)
        vf.store_align(rows, x, vf.update_mask(8))

    def function(rows, small, n):
        first_columns(rows[:, :n])

    expect(found(beside_a_load(function), zeros(4, 64), 64), "race warning", "pl.load", "vf.load")
    expect(found(beside_a_load(function), zeros(4, 64), 65), "race error", "pl.load", "vf.load")


def test_pointers_may_swap_their_tiles():
    @pl.vector_function
    def function(a, b, out, n):
        for _ in pl.range(n):
            x = vf.load_align(a)
            vf.store_align(out, vf.adds(x, 1, vf.create_mask()), vf.create_mask())
            vf.mem_bar()
            a, out = out, a

    out, findings = launch(function, a=RAMP, n=3)
    assert not findings
    assert_same(out, RAMP[:64] + 3)


@pytest.mark.unaudited
def test_a_function_may_make_more_accesses_than_its_log_holds():
    @pl.vector_function
    def function(a, b, out, n):
        total = vf.full(0.0)
        for _ in pl.range(n):
            for _ in pl.range(n):
                total = vf.add(total, vf.load_align(a, 1, dist=pl.LoadDist.BRC), vf.create_mask())
        vf.store_align(out, total, vf.create_mask())
        y = vf.load_align(out)
        vf.store(b, y)

    out, findings = launch(function, a=RAMP, n=500)
    assert_same(out, [250000] * 64)
    expect(findings, "race error", "store_align(out", "load_align(out")


def test_scratch_that_the_function_wrote_itself_is_not_unwritten():
    @pl.vector_function
    def through(scratch, n):
        vf.store_align(scratch, vf.full(np.nan), vf.update_mask(n))
        vf.mem_bar()
        vf.store_align(scratch + 64, vf.load_align(scratch), vf.create_mask())

    @pl.jit
    def kernel(y: pl.Tensor[[1, 64], pl.DT_FP32], n: pl.DT_INT64):
        with pl.section_vector():
            scratch = pl.make_tile_group(type=vec(2, 64), addrs=0, mutex_ids=[0]).next()
            through(scratch, n)
            pl.store(y, scratch[1:, :], [0, 0])

    assert_clean(kernel, zeros(1, 64), 64)
    expect(found(kernel, zeros(1, 64), 60), "uninitialized warning", "vf.load_align", "pl.store")
