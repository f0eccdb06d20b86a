"""`jumar fix` as a user runs it."""

import os
import shutil
import signal
import subprocess
import sys
import time

import pytest

from jumar.base.locations import Location
from jumar.findings.edits import Edit
from jumar.fix.sources import Drafts, Source

HELPER = """\
import pypto_pro.language as pl

def copy(tile, x, out):
    pl.load(tile, x, [0, 0])  # 读入
    pl.store(out, tile, [0, 0])
"""
KERNEL = """\
import numpy as np
import pypto_pro.language as pl
from helper import copy

Row = pl.Tensor[[1, 64], pl.DT_FP32]

@pl.jit
def kernel(x: Row, out: Row):
    with pl.section_vector():
        tile = pl.make_tile(pl.TileType(shape=[1, 64], dtype=pl.DT_FP32), addr=0)
        copy(tile, x, out)
        pl.expands(tile, 0.0)  # 清零

def test_copy():
    x, out = np.ones((1, 64), np.float32), np.zeros((1, 64), np.float32)
    kernel[1](x, out)
    assert (out == 1).all()

if __name__ == "__main__":
    test_copy()
"""


def flag(setter, waiter, indent):
    arguments = f"(set_pipe=pl.PipeType.{setter}, wait_pipe=pl.PipeType.{waiter}, event_id=0)"
    return f"{indent}pl.system.sync_src{arguments}\n{indent}pl.system.sync_dst{arguments}\n"


FIXED_HELPER = HELPER.replace("    pl.store", flag("MTE2", "MTE3", " " * 4) + "    pl.store")
FIXED_KERNEL = KERNEL.replace("        pl.expands", flag("MTE3", "V", " " * 8) + "        pl.expands")


def from_windows(text):
    return text.replace("    ", "\t").replace("\n", "\r\n").encode("utf-8-sig")


def in_gbk(text):
    return f"# coding: gbk\n{text}".encode("gbk")


@pytest.fixture
def files(tmp_path):
    paths = tmp_path / "helper.py", tmp_path / "kernel.py"
    for path, text in zip(paths, (HELPER, KERNEL), strict=True):
        path.write_text(text, encoding="utf-8")
    return paths


def texts(files):
    return [path.read_text(encoding="utf-8") for path in files]


def test_files_keep_their_encoding_line_ends_and_mode_and_a_second_run_changes_nothing(files, command):
    files[0].write_bytes(in_gbk(HELPER))
    files[1].write_bytes(from_windows(KERNEL))
    files[1].chmod(0o751)
    first = command("kernel.py")
    assert first.returncode == 0 and b"estimated time" in first.stderr, first.stderr
    assert [path.read_bytes() for path in files] == [in_gbk(FIXED_HELPER), from_windows(FIXED_KERNEL)]
    assert files[1].stat().st_mode & 0o777 == 0o751
    second = command("kernel.py")
    assert (second.returncode, second.stdout) == (0, b"") and b"nothing to change" in second.stderr


def test_diff_only_prints_and_pytest_runs_the_drafts(files, command):
    result = command("--diff", "-m", "pytest", "kernel.py", "-p", "no:hypothesispytest")
    assert result.returncode == 0 and texts(files) == [HELPER, KERNEL], result.stderr
    added = [line[1:] for line in result.stdout.decode().splitlines(keepends=True) if line.startswith("+ ")]
    assert "".join(added) == flag("MTE2", "MTE3", " " * 4) + flag("MTE3", "V", " " * 8)


def test_a_program_that_still_fails_leaves_every_file(files, command):
    files[1].write_text(failing := KERNEL.replace("out == 1", "out == 2"), encoding="utf-8")
    result = command("kernel.py")
    assert result.returncode == 3 and texts(files) == [HELPER, failing]
    assert b"AssertionError" in result.stderr and b"sync_src" in result.stdout
    assert b"in test_copy\n    assert (out == 2).all()\n" in result.stderr and b"drafts" not in result.stderr


def test_a_file_that_is_swapped_for_an_older_one_meanwhile_is_not_replaced(files):
    started, source = time.time(), Source.read(str(files[0]))
    assert source.obstacle(started) is None
    files[0].write_text(HELPER + "# other work\n", encoding="utf-8")
    os.utime(files[0], (0, 0))
    assert "has changed" in source.obstacle(started)


@pytest.mark.skipif(os.geteuid(), reason="only root can give a file away")
def test_a_file_that_root_fixes_keeps_its_owner(files):
    os.chown(files[0], 1234, 5678)
    Drafts().edited([Edit.at("delete", Location(str(files[0]), 5))]).write()
    assert "store" not in texts(files)[0] and (files[0].stat().st_uid, files[0].stat().st_gid) == (1234, 5678)


@pytest.mark.skipif(not shutil.which("patch"), reason="needs patch")
def test_patch_takes_the_diff_of_a_name_with_a_space(files, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    path = files[0].rename("my helper.py")
    [source] = Drafts().edited([Edit.at("delete", Location(str(path), 5))]).changed
    subprocess.run(["patch", "-p0", "--batch"], input="".join(source.diff()).encode(), check=True)
    assert path.read_bytes() == source.data


def test_a_hang_is_not_given_as_the_time_before(files, command):
    files[1].write_text(FIXED_KERNEL, encoding="utf-8")
    files[0].write_text(FIXED_HELPER.replace("event_id=0", "event_id=1", 1), encoding="utf-8")
    assert b"before, the program hung" in command("--diff", "kernel.py").stderr


def test_diff_after_the_program_is_refused(files, command):
    result = command("kernel.py", "--diff")
    assert result.returncode == 2 and texts(files) == [HELPER, KERNEL] and b"Put it right" in result.stderr
    assert command("--", "kernel.py", "--diff").returncode == 0 and texts(files)[1] == FIXED_KERNEL


def test_a_read_only_file_and_an_installed_package_get_the_diff(files, command, tmp_path, monkeypatch):
    (tmp_path / "site-packages").mkdir()
    files = files[0].rename(tmp_path / "site-packages" / "helper.py"), files[1]
    files[1].chmod(0o444)
    monkeypatch.setenv("PYTHONPATH", str(files[0].parent), prepend=os.pathsep)
    result = command("kernel.py")
    assert (
        result.returncode == 3 and texts(files) == [HELPER, KERNEL] and result.stdout.count(b"sync_src") == 2
    )
    assert b"kernel.py is read-only" in result.stderr and b"an installed package" in result.stderr


def test_a_notebook_cell_gets_the_diff(files, command, tmp_path):
    (tmp_path / "notebook.py").write_text(
        "import linecache\n"
        "cell = open('kernel.py', encoding='utf-8').read()\n"
        "linecache.cache['<cell 1>'] = (0, None, cell.splitlines(True), '<cell 1>')\n"
        "exec(compile(cell, '<cell 1>', 'exec'))\n"
    )
    result = command("notebook.py")
    assert result.returncode == 3 and texts(files) == [HELPER, KERNEL]
    assert b"--- <cell 1>" in result.stdout and b"is a notebook cell" in result.stderr


def test_an_interrupt_leaves_every_file(files, tmp_path):
    pause = """
    import os, time
    if os.path.exists("ran"):
        open("again", "w")
        time.sleep(60)
    open("ran", "w")
"""
    files[1].write_text(KERNEL + pause, encoding="utf-8")
    with subprocess.Popen([sys.executable, "-m", "jumar", "fix", "kernel.py"], cwd=tmp_path) as process:
        while process.poll() is None and not (tmp_path / "again").exists():
            time.sleep(0.05)
        process.send_signal(signal.SIGINT)
    assert process.returncode == 130 and texts(files) == [HELPER, KERNEL + pause]
