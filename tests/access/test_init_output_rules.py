"""Each of init_output's rules, broken and kept."""

import numpy as np
import pytest
from helpers.verdicts import MTE2, MTE3, V, assert_clean, expect, flag, found, order, ramp, vec, zeros

import jumar.language as pl
from jumar.base.errors import InvalidOperation

Floats = pl.Tensor[[pl.DYNAMIC, 64], pl.DT_FP32]
ROW = vec(1, 64)


def test_only_in_a_vector_section():
    @pl.jit
    def bare(out: Floats):
        pl.init_output(out, size=64)

    @pl.jit
    def on_the_cube(out: Floats):
        with pl.section_cube():
            pl.init_output(out, size=64)

    for kernel in bare, on_the_cube:
        with pytest.raises(InvalidOperation, match="section_vector"):
            kernel[1](zeros(1, 64))


def test_beside_a_vector_section():
    @pl.jit
    def prepare(out: Floats):
        pl.init_output(out, size=64, value=1)
        with pl.section_vector():
            pass

    out = zeros(1, 64)
    expect(found(prepare, out), "misuse warning", "init_output", fix="section_vector")
    assert out.all()


def test_before_tiles_are_declared():
    def make(address):
        @pl.jit
        def prepare(out: Floats):
            with pl.section_vector():
                pl.make_tile_group(type=ROW, addrs=address, mutex_ids=[1])
                pl.init_output(out, size=64)

        return prepare

    captured = found(make(0x1F00), zeros(1, 64))
    expect(captured, "misuse warning", "make_tile_group", "init_output", says="0x1f00", fix="0x2000")
    assert_clean(make(0x2000), zeros(1, 64))


def reuse(address, mutex_id, synced, size=4096):
    @pl.jit(auto_mutex=True)
    def prepare(workspace: Floats, x: Floats):
        with pl.section_vector():
            pl.init_output(workspace, size=size)
            if synced:
                order(MTE3, MTE2)
            pl.load(pl.make_tile_group(type=ROW, addrs=address, mutex_ids=[mutex_id]).current(), x, [0, 0])

    return prepare


@pytest.mark.parametrize(("mutex_id", "verdict"), [(1, "race error"), (0, "race warning")])
@pytest.mark.parametrize("size", [4096, 1])
def test_reusing_the_buffer_needs_a_flag(mutex_id, verdict, size):
    arguments = ramp(64, 64), ramp(1, 64)
    expect(
        found(reuse(0x100, mutex_id, False, size), *arguments),
        verdict,
        "init_output",
        "pl.load",
        fix=flag(MTE3, MTE2),
    )
    assert_clean(reuse(0x100, mutex_id, True, size), *arguments)
    assert_clean(reuse(0x2000, mutex_id, False), *arguments)


@pytest.mark.parametrize(("mutex_id", "verdict"), [(1, "race error"), (0, "race warning")])
def test_loading_the_result_needs_a_flag(mutex_id, verdict):
    kernels = (reuse(0x2000, mutex_id, synced) for synced in (False, True))
    arguments = [ramp(64, 64)] * 2
    expect(found(next(kernels), *arguments), verdict, "init_output", "pl.load", fix=flag(MTE3, MTE2))
    assert_clean(next(kernels), *arguments)


def test_another_value_needs_a_flag():
    def make(second, synced):
        @pl.jit
        def prepare(out: Floats):
            with pl.section_vector():
                pl.init_output(out, size=64, value=1)
                if synced:
                    order(MTE3, V)
                pl.init_output(out, offset=64, size=64, value=second)

        return prepare

    out = zeros(2, 64)
    expect(found(make(2, False), out), "race warning", "value=1", "value=second", fix=flag(MTE3, V))
    assert out[:, 0].tolist() == [1, 2]
    assert_clean(make(2, True), out)
    assert_clean(make(1, False), out)


def test_a_row_of_calls_gets_one_warning_for_each_missing_flag():
    @pl.jit
    def prepare(out: Floats):
        with pl.section_vector():
            pl.init_output(out, size=64, value=1)
            pl.init_output(out, size=64, value=2)
            pl.init_output(out, size=64, value=3)

    captured = found(prepare, zeros(1, 64))
    assert len(captured) == 2
    expect(captured, "race warning", "value=1", "value=2", fix=flag(MTE3, V), alone=False)
    expect(captured, "race warning", "value=2", "value=3", fix=flag(MTE3, V), alone=False)


def test_other_vector_cores_need_sync_all():
    def make(synced):
        @pl.jit
        def rotate(workspace: Floats, out: Floats):
            with pl.section_vector():
                block = pl.get_block_idx()
                pl.init_output(workspace, offset=64 * block, size=64, value=block)
                if synced:
                    pl.system.sync_all(core_type=pl.SyncCoreType.AIV_ONLY)
                row = pl.make_tile_group(type=ROW, addrs=0x2000, mutex_ids=[1]).current()
                pl.load(row, workspace, [(block + 1) % 4, 0])
                pl.store(out, row, [block, 0])

        return rotate

    arguments = workspace, out = ramp(4, 64), zeros(4, 64)
    captured = found(make(False), *arguments, blocks=4)
    fix = "sync_all(core_type=pl.SyncCoreType.AIV_ONLY)"
    expect(captured, "race error", "init_output", "pl.load", says="of `workspace`", fix=fix)
    assert_clean(make(True), *arguments, blocks=4)
    assert out[:, 0].tolist() == [1, 2, 3, 0]


def test_the_cube_needs_a_mixed_sync_all():
    staging = pl.TileType(shape=[16, 64], dtype=pl.DT_FP32, target_memory=pl.MemorySpace.Mat)

    def make(synced):
        @pl.jit
        def prepare(workspace: Floats):
            with pl.section_vector():
                pl.init_output(workspace, offset=256 * pl.get_block_idx(), size=256)
                if synced:
                    pl.system.sync_all(core_type=pl.SyncCoreType.MIX)
            with pl.section_cube():
                if synced:
                    pl.system.sync_all(core_type=pl.SyncCoreType.MIX)
                pl.load(pl.make_tile(staging, addr=0), workspace, [0, 0])

        return prepare

    captured = found(make(False), ramp(16, 64), blocks=2)
    fix = "sync_all(core_type=pl.SyncCoreType.MIX)"
    finding = expect(captured, "race error", "init_output", "pl.load", fix=fix)
    assert "set_cross_core" not in finding.hint
    assert_clean(make(True), ramp(16, 64), blocks=2)


@pl.jit
def fill_part(out: Floats, offset: pl.DT_INT64, size: pl.DT_INT64):
    with pl.section_vector():
        pl.init_output(out, offset=offset, size=size, value=1)


def test_every_core_may_write_the_same_value():
    assert_clean(fill_part, zeros(4, 64), 0, 256, blocks=8)


@pytest.mark.parametrize(
    ("offset", "size", "filled"),
    [(-3, 5, 2), (60, 5, 4), (64, 1, 0), (1, 2**63 - 1, 63), (2**62, 4, 0), (-(2**63), 8, 0)],
)
def test_a_run_time_range_outside_the_tensor(offset, size, filled):
    out = zeros(1, 64)
    says = f"{size} elements from offset {offset}"
    expect(found(fill_part, out, offset, size), "out-of-bounds error", "init_output", says=says, fix="<= 64")
    assert np.count_nonzero(out) == filled


@pytest.mark.parametrize("size", [0, -5])
def test_a_run_time_size_that_is_not_positive(size):
    out = zeros(1, 64)
    expect(found(fill_part, out, 0, size), "misuse warning", "init_output", says=f"size {size}")
    assert not out.any()
