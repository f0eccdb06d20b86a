"""Kernels in coverage.py's data. Where it can, the same text run as plain Python gives the answer."""

import json
import runpy
import subprocess
import sys

import coverage
import numpy as np
import pytest

import jumar
from jumar import findings
from jumar.runtime import tracing

FLOW = '''
def clipped(value, most):
    """A docstring is no line."""
    if value > most:
        return most
    elif value < 0:
        value = 0
    return value


def count(out, n):
    for i in pl.range(n):
        if i == 1:
            continue
        if i == 3:
            break
        out[0] = out[0] + clipped(
            i, 1
        )


@kernel
def flow(out: Numbers, n: Number):
    with pl.section_vector():
        count(out, n)
        if UNUSED:
            out[1] = 1
        left = n
        while left > 2:
            left = left - 1
            if n == 7:
                return
        if n == 2:
            out[2] = 2
        else:
            pass
        if n > 4:
            out[3] = 3
'''
AS_KERNEL = (
    "import jumar.language as pl; kernel, Numbers, Number = pl.jit, pl.Tensor[[4], pl.DT_INT32], pl.DT_INT64"
)
AS_PYTHON = (
    "import contextlib, types; kernel, Numbers, Number = (lambda f: f), None, None; "
    "pl = types.SimpleNamespace(range=range, section_vector=contextlib.nullcontext)"
)

KINDS = """
import numpy as np
import jumar.language as pl
from jumar.language import Vf as vf


@pl.vector_function
def double(tile, n):
    everything = vf.create_mask(pattern=pl.MaskPattern.ALL, dtype=pl.DT_FP32)
    if n > 1:
        vf.store_align(tile, vf.load_align(tile, 0), everything)  # never
    vf.store_align(tile, vf.muls(vf.load_align(tile, 0), 2.0, everything), everything)


@pl.vector_function(mode="simt", max_threads=64)
def clear(tile):
    column = pl.simt.thread_idx().x
    if column == 63:
        tile[0, column] = 0.0
    if column > 63:
        tile[0, 0] = 0.0  # never


@pl.jit
def kernel(x: pl.Tensor[[8, 64], pl.DT_FP32], n: pl.DT_INT32):
    shape = pl.TileType(shape=[1, 64], dtype=pl.DT_FP32, target_memory=pl.MemorySpace.Vec)
    tile = pl.make_tile_group(type=shape, addrs=0, mutex_ids=[0]).next()
    with pl.section_cube():
        if n > 1:
            pl.system.bar_all()  # never
    with pl.section_vector():
        row = pl.get_block_idx()
        pl.load(tile, x, [row, 0])
        if row == 7:
            double(tile, n)
        if n == 0:
            clear[64](tile)
        pl.store(x, tile, [row, 0])


def launch(n):
    x = np.ones((8, 64), np.float32)
    kernel[4](x, n)
    assert (x[7, 0], x[0, 0], x[0, 63]) == (2, 1, n)
"""
NEVER = [number for number, text in enumerate(KINDS.splitlines(), 1) if text.endswith("# never")]


def measure(path, run, **settings):
    measurer = coverage.Coverage(data_file=None, config_file=False, include=[str(path)], **settings)
    with measurer.collect():
        run(runpy.run_path(str(path)))
    measurer.json_report(outfile=str(path.with_suffix(".json")))
    (report,) = json.loads(path.with_suffix(".json").read_text())["files"].values()
    return {key: value for key, value in report.items() if key.endswith(("_lines", "_branches"))}


@pytest.mark.parametrize("branch", [False, True])
@pytest.mark.parametrize("sizes", [[0], [1], [2], [3], [5], [7], [0, 2, 5]])
def test_lines_and_branches_are_those_of_plain_python(tmp_path, sizes, branch):
    def run(names):
        for n in sizes:
            getattr(names["flow"], "__getitem__", lambda _: names["flow"])(1)(np.zeros(4, np.int32), n)

    reports = []
    for name, heading in {"kernel": AS_KERNEL, "python": AS_PYTHON}.items():
        (path := tmp_path / f"{name}.py").write_text(f"{heading}; UNUSED = False\n{FLOW}")
        reports.append(measure(path, run, branch=branch))
    assert reports[0] == reports[1] and reports[0]["missing_lines"]


def test_both_kinds_of_core_vector_functions_and_threads(tmp_path):
    (path := tmp_path / "kinds.py").write_text(KINDS)
    with jumar.options(threads=2):
        report = measure(path, lambda names: [names["launch"](n) for n in (0, 1)], branch=True)
    assert report["missing_lines"] == NEVER
    assert report["missing_branches"] == [[line - 1, line] for line in NEVER]


def test_a_launch_that_traps_counts_as_far_as_it_came(tmp_path):
    text = f"{AS_KERNEL}\n@kernel\ndef ends(out: Numbers):\n    with pl.section_vector():\n"
    (path := tmp_path / "ends.py").write_text(text + "        pl.trap()\n        out[0] = 1\n")

    def run(names):
        with findings.capture(), pytest.raises(RuntimeError):
            names["ends"][1](np.zeros(4, np.int32))

    assert measure(path, run)["missing_lines"] == [6]


def test_measuring_changes_no_estimate(tmp_path, monkeypatch):
    (path := tmp_path / "kinds.py").write_text(KINDS)
    estimates = []
    monkeypatch.setattr(tracing, "watchers", [estimates.append])
    runpy.run_path(str(path))["launch"](0)
    measure(path, lambda names: names["launch"](0))
    assert estimates[0] == estimates[1]


def test_pytest_cov_with_two_workers(tmp_path):
    (tmp_path / "kinds.py").write_text(KINDS)
    tests = "import kinds\ndef test_0(): kinds.launch(0)\ndef test_1(): kinds.launch(1)\n"
    (tmp_path / "test_kinds.py").write_text(tests)
    options = ["-n", "2", "--cov=kinds", "--cov-branch", "--cov-context=test", "--cov-report=json"]
    subprocess.run([sys.executable, "-m", "pytest", "-q", *options], cwd=tmp_path, check=True, timeout=120)
    report = json.loads((tmp_path / "coverage.json").read_text())["files"]["kinds.py"]
    assert report["missing_branches"] == [[line - 1, line] for line in NEVER]
    data = coverage.CoverageData(str(tmp_path / ".coverage"))
    data.read()
    assert data.contexts_by_lineno(str(tmp_path / "kinds.py"))[NEVER[1] - 2] == ["test_kinds.py::test_0|run"]
