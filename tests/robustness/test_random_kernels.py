"""A quick share of the campaign, and the kernels that it once caught."""

import signal

import campaign
import numpy as np
import pypto_pro.language as pl
import pytest
from kernel_files import python

import jumar

STRAY = """\
import sys
sys.path.insert(0, {folder!r})
import fences
from counting import works
from jumar.ops.access import elements

fences.install()
element = elements.element
elements.element = lambda *arguments: element(*arguments) + {shift}
works()
"""


@pytest.mark.parametrize("share", range(2))
def test_random_kernels_end_well(share):
    turns = len(campaign.TURNS)
    counts, faults = campaign.run(share * turns, turns)
    assert not faults, "\n\n".join(faults)
    assert all(counts[outcome] > 20 for outcome in ("refusals", "answers checked", "launches with a finding"))


@pytest.mark.parametrize("shift", [-1, 0, 1])
def test_the_fences_catch_one_stray_byte(tmp_path, shift):
    (tmp_path / "stray.py").write_text(STRAY.format(folder=str(campaign.FOLDER), shift=shift))
    assert python(tmp_path, "stray.py").returncode in ((-signal.SIGILL, -signal.SIGTRAP) if shift else (0,))


@pytest.mark.parametrize("memory", [pl.MemorySpace.Left, pl.MemorySpace.Right])
def test_an_operand_cannot_have_an_accumulators_fractals(memory):
    with pytest.raises(ValueError, match="have 512 bytes"):
        pl.TileType(shape=[64, 64], dtype=pl.DT_FP32, target_memory=memory, fractal=1024)


@pytest.mark.parametrize("source", [pl.Layout.ND, pl.Layout.ZZ])
def test_a_move_within_ub_takes_no_layout_of_scales(source):
    @pl.jit
    def kernel(out: pl.Tensor[[1], pl.DT_INT32]):
        with pl.section_vector():
            a = pl.make_tile(pl.TileType(shape=[32, 32], dtype=pl.DT_FP32, layout=source), addr=0)
            b = pl.make_tile(pl.TileType(shape=[32, 32], dtype=pl.DT_FP32, layout=pl.Layout.ZZ), addr=4096)
            pl.move(b, a)

    with pytest.raises(ValueError, match="must have layout .* got ZZ"):
        kernel[1](np.zeros(1, np.int32))


@pytest.mark.parametrize("row", [1, 2**56 + 1, 2**57 + 1, 2**58 + 1])
def test_a_far_row_does_not_wrap_back_into_the_tensor(row):
    @pl.jit
    def kernel(x: pl.Tensor[[16], pl.DT_INT32], out: pl.Tensor[[1, 8], pl.DT_INT32], row: pl.DT_INT64):
        with pl.section_vector():
            tile = pl.make_tile(pl.TileType(shape=[1, 8], dtype=pl.DT_INT32), addr=0)
            pl.load(tile, pl.make_tensor(pl.make_ptr(x), [2**62, 8], [8, 1]), [row, 0])
            pl.system.bar_all()
            pl.store(out, tile, [0, 0])

    out = np.zeros((1, 8), np.int32)
    with jumar.capture_findings() as found:
        kernel[1](np.arange(16, dtype=np.int32), out, row)
    assert [f.kind for f in found if f.severity == "error"] == ([] if row == 1 else ["out-of-bounds"])
    assert (out.tolist() == [list(range(8, 16))]) == (row == 1)
