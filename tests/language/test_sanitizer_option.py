"""`sanitizer=True` raises, and names findings as PyPTO Pro does."""

import pytest
from helpers.verdicts import MTE2, MTE3, V, assert_clean, found, order, ramp, vec, zeros

import jumar
import jumar.language as pl
from jumar.base.errors import SanitizerReplayError

Square = pl.Tensor[[16, 16], pl.DT_FP32]


def past_the_tensor(x, tile, excess):
    pl.load(tile, x, [excess, 0])


def past_the_last_element(x, tile, excess):
    pl.getval(x, 255 + excess)


def view_past_its_source(x, tile, excess):
    pl.make_tensor(pl.make_tensor(x, [2, 2]), [2, 16], [240 + excess, 1])


def past_the_tile(x, tile, excess):
    pl.set_validshape(tile, [16 + excess, 16])


def slice_past_the_valid_shape(x, tile, excess):
    pl.set_validshape(tile, [8, 16])
    return tile[2 : 8 + excess, :]


def slice_inside_a_fractal(x, tile, excess):
    return pl.reinterpret(tile, layout=pl.NZ)[:, excess:]


def unlock_without_lock(x, tile, excess):
    if excess == 0:
        pl.system.mutex_lock(pipe=V, mutex_id=3)
    pl.system.mutex_unlock(pipe=V, mutex_id=3)


def lock_without_unlock(x, tile, excess):
    pl.system.mutex_lock(pipe=V, mutex_id=3)
    if excess == 0:
        pl.system.mutex_unlock(pipe=V, mutex_id=3)


def flag_without_wait(x, tile, excess):
    pl.system.sync_src(set_pipe=V, wait_pipe=MTE3, event_id=1)
    if excess == 0:
        pl.system.sync_dst(set_pipe=V, wait_pipe=MTE3, event_id=1)


def sanitized(body):
    @pl.jit(sanitizer=True)
    def kernel(x: Square, excess: pl.DT_INT64):
        with pl.section_vector():
            body(x, pl.make_tile(vec(16, 16), addr=0), excess)

    return kernel


def raised(kernel, *arguments):
    with pytest.raises(SanitizerReplayError) as caught:
        found(kernel, *arguments)
    return caught.value.findings


@pytest.mark.parametrize(
    ("body", "kind"),
    [
        (past_the_tensor, "GM_OUT_OF_BOUNDS"),
        (past_the_last_element, "GM_OUT_OF_BOUNDS"),
        (view_past_its_source, "GM_OUT_OF_BOUNDS"),
        (past_the_tile, "TILE_OUT_OF_BOUNDS"),
        (slice_past_the_valid_shape, "TILE_OUT_OF_BOUNDS"),
        (slice_inside_a_fractal, "TILE_SLICE_UNALIGNED"),
        (unlock_without_lock, "MUTEX_UNLOCK_BEFORE_LOCK"),
        (lock_without_unlock, "UNPAIRED_MUTEX_LOCK"),
        (flag_without_wait, "SYNC_UNPAIRED_SRC"),
    ],
)
def test_each_fault_has_its_name(body, kind):
    kernel = sanitized(body)
    assert_clean(kernel, ramp(16, 16), 0)
    (finding,) = raised(kernel, ramp(16, 16), 1)
    assert str(finding).startswith(f"{kind}: ") and finding.location.startswith(__file__)


def poke(memory, row, column):
    memory[row, column] = 1.0


poke_in_a_thread = pl.vector_function(mode="simt", max_threads=1)(poke)


def poking(*, in_tile, in_thread, sanitizer=True):
    @pl.jit(sanitizer=sanitizer)
    def kernel(x: Square, row: pl.DT_INT64, column: pl.DT_INT64):
        with pl.section_vector():
            tile = pl.make_tile(vec(16, 16), addr=0)
            pl.set_validshape(tile, [3, 5])
            memory = tile if in_tile else pl.make_tensor(x, [3, 5])
            if in_thread:
                poke_in_a_thread[1](memory, row, column)
            else:
                poke(memory, row, column)

    return kernel


@pytest.mark.parametrize("in_thread", [False, True])
@pytest.mark.parametrize(("in_tile", "kind"), [(False, "GM_OUT_OF_BOUNDS"), (True, "TILE_OUT_OF_BOUNDS")])
def test_a_subscript_gives_an_item_for_each_axis_that_it_leaves(in_tile, kind, in_thread):
    kernel = poking(in_tile=in_tile, in_thread=in_thread)
    assert_clean(kernel, zeros(16, 16), 2, 4)
    for row, column, axes in (3, 4, [0]), (2, 5, [1]), (1, -1, [1]), (3, 5, [0, 1]), (-1, 20, [0, 1]):
        items = raised(kernel, zeros(16, 16), row, column)
        assert [(item.kind, item.hits) for item in items] == [(kind, 1)] * len(axes)
        assert all(f"dim{axis}" in item.hint for axis, item in zip(axes, items, strict=True))


@pytest.mark.parametrize("in_thread", [False, True])
def test_only_the_sanitizer_holds_a_subscript_to_the_valid_shape(in_thread):
    assert_clean(poking(in_tile=True, in_thread=in_thread, sanitizer=False), zeros(16, 16), 15, 15)


def test_tiles_that_overlap_are_a_warning_that_raises():
    def at(address):
        def declare(x, tile, excess):
            pl.make_tile(vec(8, 8), addr=address)

        return sanitized(declare)

    assert_clean(at(1024), ramp(16, 16), 0)
    (finding,) = raised(at(992), ramp(16, 16), 0)
    assert (finding.kind, finding.level) == ("TILE_OVERLAP", "WARNING")
    assert "0x3e0-0x4df" in finding.message


def test_a_race_raises_unless_findings_are_only_printed():
    def copy(x, tile, excess):
        pl.load(tile, x, [0, 0])
        if excess == 0:
            order(MTE2, MTE3)
        pl.store(x, tile, [0, 0])

    kernel = sanitized(copy)
    assert_clean(kernel, zeros(16, 16), 0)
    assert [finding.kind for finding in raised(kernel, zeros(16, 16), 1)] == ["RACE"]
    with jumar.options(check="warn"):
        assert [finding.kind for finding in found(kernel, zeros(16, 16), 1)] == ["race"]
        assert raised(sanitized(past_the_tensor), zeros(16, 16), 1)
