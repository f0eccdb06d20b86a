import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pypto_pro.language as pl
import pytest

from jumar.codegen import cache, llvm

SCRIPT = """
import jumar; jumar.install()
import numpy as np, pypto_pro.language as pl

def helper(x):
    return x + {step}

@pl.jit
def kernel(out: pl.Tensor[[1], pl.DT_INT32], x: pl.DT_INT32):
    with pl.section_vector():
        pl.init_output(out, size=1, value=helper(x))

out = np.zeros(1, np.int32)
kernel[1](out, 10)
print(out[0])
"""


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("JUMAR_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


def entries(folder):
    return sorted(path for path in folder.rglob("*") if path.is_file())


def launch_new_kernel(value):
    @pl.jit
    def kernel(out: pl.Tensor[[1], pl.DT_INT32]):
        with pl.section_vector():
            pl.init_output(out, size=1, value=value)

    out = np.zeros(1, np.int32)
    kernel[1](out)
    return out[0]


def test_an_equal_kernel_is_not_compiled_again(folder, monkeypatch):
    assert launch_new_kernel(5) == 5
    monkeypatch.setattr(llvm, "_compile", lambda *arguments: pytest.fail("it was compiled again"))
    assert launch_new_kernel(5) == 5


def test_concurrent_processes_and_an_edited_helper(folder, tmp_path):
    script = tmp_path / "script.py"
    for step in (1, 2):
        script.write_text(SCRIPT.format(step=step))
        runs = [subprocess.Popen([sys.executable, script], stdout=subprocess.PIPE) for _ in range(2)]
        assert [int(run.communicate()[0]) for run in runs] == [10 + step] * 2


@pytest.mark.parametrize("damage", [lambda b: b[: len(b) // 2], lambda b: b"", lambda b: b[:-9] + b"x" * 9])
def test_a_damaged_entry_is_replaced(folder, damage):
    launch_new_kernel(5)
    whole = {path: path.read_bytes() for path in entries(folder)}
    for path, content in whole.items():
        path.write_bytes(damage(content))
    assert launch_new_kernel(5) == 5
    assert {path: path.read_bytes() for path in entries(folder)} == whole


def test_a_cache_that_cannot_be_written(folder):
    folder.write_text("a file, so no folder can be made here, even by root")
    assert launch_new_kernel(6) == 6


def test_the_cpu_is_part_of_the_key(folder):
    text = "define i32 @f() { ret i32 1 }"
    codes = {llvm.compile_module(text, target, optimise=False) for target in llvm.NAMED_TARGETS.values()}
    assert len(entries(folder)) == len(llvm.NAMED_TARGETS) and len(codes) > 1


def test_the_oldest_entries_and_abandoned_drafts_make_room(folder, monkeypatch):
    monkeypatch.setattr(cache, "MAX_BYTES", 16 * 3500)
    for age, key in enumerate(["a1", "a2"], 1):
        cache.store(key, bytes(1000))
        os.utime(cache.directory() / "a" / key, (age, age))
    draft = cache.directory() / "a" / "tmp-of-a-killed-writer"
    draft.write_bytes(bytes(1000))
    os.utime(draft, (0, 0))
    assert cache.load("a1")
    cache.store("a3", bytes(1000))
    cache.store("a4", bytes(1000))
    assert [path.name for path in entries(folder)] == ["a1", "a3", "a4"]


def test_threads_compile_and_launch_at_once(folder):
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(launch_new_kernel, range(12))) == list(range(12))


def test_a_rebound_closure_value_or_helper_is_noticed():
    value, helper = 1, lambda x: x + 10

    @pl.jit
    def kernel(out: pl.Tensor[[1], pl.DT_INT32], x: pl.DT_INT32):
        with pl.section_vector():
            pl.init_output(out, size=1, value=helper(x) + value)

    def result():
        out = np.zeros(1, np.int32)
        kernel[1](out, 100)
        return out[0]

    assert result() == 111
    value = 2
    assert result() == 112
    helper = lambda x: x + 20  # noqa: E731
    assert result() == 122
