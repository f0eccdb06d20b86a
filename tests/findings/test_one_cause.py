"""One slip gives one finding, and its hint undoes the slip."""

import contextlib
import re
import runpy

import numpy as np
import pytest
from helpers.verdicts import MTE2, MTE3, V, assert_clean, expect, found, ramp, vec, zeros

import jumar.language as pl
from jumar import findings
from jumar.base.errors import RuntimeFailure
from jumar.fix.rewriting import rewrite

Rows = pl.Tensor[[pl.DYNAMIC, pl.DYNAMIC], pl.DT_FP32]
DOUBLE_BUFFERED = """\
@pl.jit(auto_mutex=False)
def kernel(x: Rows, out: Rows):
    with pl.section_vector():
        tiles = pl.make_tile_group(type=vec(8, 64), addrs=0, depth=2)
        pl.system.sync_src(set_pipe=MTE3, wait_pipe=MTE2, event_id=0)  # prime
        pl.system.sync_src(set_pipe=MTE3, wait_pipe=MTE2, event_id=1)  # prime the other
        for i in pl.range(x.shape[0] // 8):
            tile = tiles[i % 2]
            pl.system.sync_dst(set_pipe=MTE3, wait_pipe=MTE2, event_id=i % 2)  # await room
            pl.load(tile, x, [i * 8, 0])
            pl.system.sync_src(set_pipe=MTE2, wait_pipe=V, event_id=0)  # loaded
            pl.system.sync_dst(set_pipe=MTE2, wait_pipe=V, event_id=0)  # await load
            pl.add(tile, tile, tile)
            pl.system.sync_src(set_pipe=V, wait_pipe=MTE3, event_id=i % 2)  # added
            pl.system.sync_dst(set_pipe=V, wait_pipe=MTE3, event_id=i % 2)  # await add
            pl.store(out, tile, [i * 8, 0])
            pl.system.sync_src(set_pipe=MTE3, wait_pipe=MTE2, event_id=i % 2)  # room
        pl.system.sync_dst(set_pipe=MTE3, wait_pipe=MTE2, event_id=0)  # drain
        pl.system.sync_dst(set_pipe=MTE3, wait_pipe=MTE2, event_id=1)  # drain the other
"""
SLIPS = [
    ("prime", "event_id=1"),
    ("prime", "event_id=3"),
    ("prime the other", None),
    ("await room", "event_id=0"),
    ("await room", "event_id=(i + 1) % 2"),
    ("await room", None),
    ("loaded", "set_pipe=MTE3"),
    ("await load", "event_id=1"),
    ("await load", "wait_pipe=MTE3"),
    ("await load", None),
    ("await add", "event_id=0"),
    ("await add", None),
    ("room", "event_id=0"),
    ("room", "event_id=(i + 1) % 2"),
    ("drain", "event_id=1"),
]


def with_slip(comment, keyword):
    [line] = re.findall(rf".*# {comment}\n", DOUBLE_BUFFERED)
    changed = re.sub(rf"{keyword.partition('=')[0]}=.*?(?=,|\)  #)", keyword, line) if keyword else ""
    return DOUBLE_BUFFERED.replace(line, changed)


def run(text, path):
    path.write_text(text)
    scope = {"pl": pl, "Rows": Rows, "vec": vec, "MTE2": MTE2, "MTE3": MTE3, "V": V}
    out = zeros(40, 64)
    with findings.capture() as captured, contextlib.suppress(RuntimeFailure):
        runpy.run_path(str(path), scope)["kernel"][1](ramp(40, 64), out)
    return captured, out


@pytest.mark.parametrize(("comment", "keyword"), SLIPS)
def test_a_slip_in_a_flag(comment, keyword, tmp_path):
    text = with_slip(comment, keyword)
    [finding], _ = run(text, tmp_path / "faulty.py")
    assert finding.is_error and {edit.action for edit in finding.edits} == {
        "replace" if keyword else "before"
    }
    remaining, out = run(rewrite(text, finding.edits), tmp_path / "fixed.py")
    assert not remaining, finding.hint
    np.testing.assert_array_equal(out, 2 * ramp(40, 64))


def test_a_silenced_cause_hides_nothing(tmp_path):
    text = with_slip("await load", None).replace("# loaded", "# jumar: ignore[misuse]")
    captured, _ = run(text, tmp_path / "silenced.py")
    expect(captured, "race error", "pl.load", "pl.add")


def test_a_row_that_is_too_wide_for_its_tiles():
    @pl.jit
    def kernel(x: Rows, out: Rows):
        with pl.section_vector():
            sources = pl.make_tile_group(type=vec(4, 64), addrs=0, mutex_ids=[0, 1])
            targets = pl.make_tile_group(type=vec(4, 64), addrs=2048, mutex_ids=[2, 3])
            for row in pl.range(0, x.shape[0], 4):
                source, target = sources.next(), targets.next()
                pl.set_validshape(source, [4, x.shape[1]])
                pl.set_validshape(target, [4, x.shape[1]])
                pl.load(source, x, [row, 0])
                pl.exp(target, source)
                pl.add(target, target, source)
                pl.store(out, target, [row, 0])

    assert not found(kernel, zeros(16, 64), zeros(16, 64))
    too_wide = found(kernel, zeros(16, 96), zeros(16, 96))
    expect(too_wide, "out-of-bounds error", "set_validshape(source", fix="may follow from this")


def test_a_group_that_reaches_into_another_tile():
    def scaling(weights_at):
        @pl.jit
        def kernel(x: pl.Tensor[[32, 64], pl.DT_FP32], out: pl.Tensor[[32, 64], pl.DT_FP32]):
            with pl.section_vector():
                tiles = pl.make_tile_group(type=vec(8, 64), addrs=0, mutex_ids=[0, 1])
                weights = pl.make_tile_group(type=vec(1, 64), addrs=weights_at, mutex_ids=[2]).current()
                pl.load(weights, x, [0, 0])
                for row in pl.range(0, 32, 8):
                    tile = tiles.next()
                    pl.load(tile, x, [row, 0])
                    pl.expand_mul(tile, tile, weights, dim=1)
                    pl.store(out, tile, [row, 0])

        return kernel

    x, out = ramp(32, 64), zeros(32, 64)
    captured = found(scaling(0x800), x, out)
    expect(
        captured, "race error", "pl.load(tile", "pl.expand_mul", says="overlap", fix="may follow from this"
    )
    assert_clean(scaling(0x1000), x, out)
    assert (out == x * x[0]).all()


def test_blocks_that_all_update_the_same_rows():
    @pl.jit
    def kernel(x: pl.Tensor[[8, 64], pl.DT_FP32]):
        with pl.section_vector():
            tile = pl.make_tile_group(type=vec(8, 64), addrs=0, mutex_ids=[0]).current()
            pl.load(tile, x, [0, 0])
            pl.add(tile, tile, 1.0)
            pl.store(x, tile, [0, 0])

    expect(found(kernel, zeros(8, 64), blocks=4), "race error", "pl.load", "pl.store", fix="its own part")
    assert_clean(kernel, zeros(8, 64))


def test_an_expanded_argument_is_not_also_too_short():
    @pl.jit
    def kernel(x: pl.Tensor[[8, 64], pl.DT_FP32]):
        with pl.section_vector():
            pl.load(pl.make_tile(vec(8, 64), addr=0), x, [0, 0])

    expanded = np.broadcast_to(ramp(1, 64), (8, 64))
    expect(found(kernel, expanded), "misuse error", "def kernel", says="not contiguous")
    assert_clean(kernel, expanded.copy())


def test_a_sync_all_needs_no_barrier_beside_it():
    @pl.jit
    def kernel(out: pl.Tensor[[8, 64], pl.DT_FP32], meets: pl.DT_INT32):
        with pl.section_vector():
            if pl.get_block_idx() == 0:
                pl.init_output(out, size=512)
            if meets:
                pl.system.sync_all(core_type=pl.SyncCoreType.AIV_ONLY)
            tile = pl.make_tile_group(type=vec(8, 64), addrs=0x4000, mutex_ids=[1]).current()
            pl.expands(tile, 1.0)
            pl.store(out, tile, [0, 0], atomic=pl.AtomicType.AtomicAdd)

    finding = expect(found(kernel, zeros(8, 64), 0, blocks=3), "race error", "init_output", "pl.store")
    assert [edit.code for edit in finding.edits] == [
        ("pl.system.sync_all(core_type=pl.SyncCoreType.AIV_ONLY)",)
    ]
    assert_clean(kernel, zeros(8, 64), 1, blocks=3)
