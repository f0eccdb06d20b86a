"""Ctrl-C and a timeout end every kind of endless kernel, and the next launch works."""

import _thread
import signal
import subprocess
import threading

import numpy as np
import pypto_pro.language as pl
import pytest

import jumar
from jumar import codegen
from jumar.base.errors import RuntimeFailure
from jumar.codegen import llvm

vf = pl.Vf
FOR_EVER = 2**62
WORDS = pl.TileType(shape=[1, 64], dtype=pl.DT_INT32)


def scalar_loop(out, n):
    while n > 0:
        pass


def polling(out, n):
    while out[0] == 0:
        pass


def transfers(out, n):
    tile = pl.make_tile(WORDS, addr=0)
    for _ in pl.range(n):
        pl.load(tile, out, [0])
        pl.system.bar_all()


def fills(out, n):
    for _ in pl.range(n):
        pl.init_output(out, size=n)
        pl.system.bar_all()


def staged_regions(out, n):
    """Each reaches far outside the argument, and so is copied."""
    tile = pl.make_tile(pl.TileType(shape=[4096, 8], dtype=pl.DT_INT32), addr=0)
    for _ in pl.range(n):
        pl.load(tile, pl.make_tensor(out, [n, 8], [2**40, 1]), [0, 0])


def only_syncs(out, n):
    for _ in pl.range(n):
        pl.system.sync_all(core_type=pl.SyncCoreType.AIV_ONLY)


@pl.vector_function
def spin_registers(tile, n):
    for _ in pl.range(n):
        for _ in pl.range(n):
            vf.store_align(tile, vf.full(1, dtype=pl.DT_INT32), vf.create_mask())
            vf.mem_bar(mode=pl.MemBarMode.VV_ALL)


def vector_loops(out, n):
    spin_registers(pl.make_tile(WORDS, addr=0), n - 1)


@pl.vector_function(mode="simt", max_threads=64)
def spin_threads(n):
    while n > 0:
        pl.simt.syncthreads()


def thread_loops(out, n):
    spin_threads[64](n)


def nothing(out, n):
    out[pl.get_block_idx() * 16] = 1


ENDLESS = [scalar_loop, polling, transfers, fills, staged_regions, only_syncs, vector_loops, thread_loops]


def launcher(body):
    @pl.jit
    def kernel(out: pl.Tensor[[pl.DYNAMIC], pl.DT_INT32], n: pl.DT_INT64):
        with pl.section_vector():
            body(out, n)

    def launch(n=FOR_EVER, first=0):
        out = np.zeros(1 << 20, np.int32)
        out[0] = first
        with jumar.capture_findings():
            kernel[2](out, n)
        return out

    launch(n=0, first=1)
    return launch


@pytest.fixture(autouse=True)
def hosted():
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, previous)
    assert launcher(nothing)().sum() == 2


@pytest.mark.parametrize("body", ENDLESS)
def test_ctrl_c_and_a_timeout_end_it(body):
    launch = launcher(body)
    with pytest.raises(KeyboardInterrupt):
        threading.Timer(0.1, _thread.interrupt_main).start()
        launch()
    with jumar.options(timeout=0.1), pytest.raises(RuntimeFailure, match=r"test_endless_kernels.py:\d+"):
        launch()


@pytest.mark.parametrize("value", [1, 0x01010101])
def test_one_enormous_fill_is_cut_short(value):
    @pl.jit
    def kernel(out: pl.Tensor[[pl.DYNAMIC], pl.DT_INT32], n: pl.DT_INT64):
        with pl.section_vector():
            pl.init_output(out, size=n, value=value)

    out, part = np.zeros(1 << 29, np.int32), 9_000_001
    kernel[1](out, part)
    assert (out[:part] == value).all() and out[part] == 0
    with jumar.capture_findings(), jumar.options(timeout=0.001), pytest.raises(RuntimeFailure):
        kernel[1](out, out.size)
    assert out[-1] == 0


def test_a_long_module_is_compiled_in_a_process_that_ctrl_c_ends(monkeypatch, tmp_path):
    monkeypatch.setenv("JUMAR_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(llvm, "_LONG_TEXT", {0: 0, 2: 0})
    children, communicate = [], subprocess.Popen.communicate

    def interrupted(child, *arguments, **options):
        children.append(child)
        if len(children) == 1:
            raise KeyboardInterrupt
        return communicate(child, *arguments, **options)

    monkeypatch.setattr(subprocess.Popen, "communicate", interrupted)
    with pytest.raises(KeyboardInterrupt):
        launcher(nothing)
    assert children[0].wait() == -signal.SIGKILL
    assert launcher(nothing)().sum() == 2 and len(children) == 3
    with pytest.raises(RuntimeError, match="LLVM ended with status 1"):
        codegen.compile_module("not LLVM text", codegen.current_target(), optimise=True)
