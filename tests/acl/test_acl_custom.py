"""Kernels as operators: called from Python, and exported for C++."""

import json
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pypto_pro.language as pl
import pytest
from pypto_pro.runtime.tilingkey import TilingKeyField

from jumar import acl

EXAMPLE = Path(__file__).parents[2] / "examples" / "host_api"
PADDED = "2 rows: 2 2 -1 -1 -1 -1\n5 rows: 5 5 5 5 5 -1\n3 rows: 3 3 3 -1 -1 -1\n"


@dataclass
class FillTiling:
    size: int
    value: int


class FillKey:
    doubled = TilingKeyField(bits=1, values=[0, 1])


@pl.jit(tiling_key=FillKey, datatype={"y": "element"})
def fill_kernel(y: pl.Ptr[pl.DT_UINT8], workspace: pl.Ptr[pl.DT_UINT8], plan: FillTiling):
    out = pl.make_tensor(y, [plan.size], [1], dtype=element)  # noqa: F821
    scratch = pl.make_tensor(workspace, [plan.size], [1], dtype=element)  # noqa: F821
    with pl.section_vector():
        pl.init_output(out, size=plan.size, value=plan.value * (1 + doubled))  # noqa: F821
        pl.init_output(scratch, size=plan.size, value=plan.value * (1 + doubled))  # noqa: F821


@acl.operator(fill_kernel)
def fill(terms: list[int], twice: bool, y: acl.Output) -> acl.Launch:
    if not terms:
        raise ValueError("no terms")
    tiling = FillTiling(y.size, sum(terms))
    return acl.Launch(tiling=tiling, workspace=y.size * y.dtype.bits // 8, key={"doubled": int(twice)})


@pytest.mark.parametrize(("dtype", "twice"), [("int32", False), ("int16", True)])
def test_python_calls_a_kernel_on_a_strided_output(device, found, dtype, twice):
    memory = acl.Buffer(64)
    memory.numpy()[:] = 0
    fill([1, 2], twice, acl.Tensor([3], dtype, memory, strides=[2], offset=1))
    value = 6 if twice else 3
    assert memory.numpy(dtype)[:7].tolist() == [0, value, 0, value, 0, value, 0]
    assert found == []


def test_a_custom_executor_takes_addresses_by_index(device):
    y, other = acl.Tensor([4], "int32"), acl.Buffer(16)
    first = y.memory
    first.numpy()[:] = 0
    with fill.prepare([5], False, y) as executor:
        assert executor.workspace_size == 16
        executor.set_address(0, y, other)
        executor.run()
    assert other.numpy("int32").tolist() == [5] * 4 and not first.numpy().any()


@dataclass
class EndsTiling:
    count: int
    has_bias: int


@pl.jit
def ends_kernel(
    xs: pl.Ptr[pl.DT_INT32],
    bias: pl.Ptr[pl.DT_INT32],
    ys: pl.Ptr[pl.DT_INT32],
    sizes: pl.Ptr[pl.DT_INT32],
    plan: EndsTiling,
):
    with pl.section_vector():
        for n in pl.range(0, plan.count):
            size = pl.dynamic_input_dim(xs, n, 0)
            y = pl.make_tensor(pl.dynamic_input_ptr(ys, n), [2])
            y[0] = pl.make_tensor(pl.dynamic_input_ptr(xs, n), [size])[size - 1]
            y[1] = 0
            if plan.has_bias != 0:
                y[1] = pl.make_tensor(bias, [1])[0]
            lengths = pl.make_tensor(sizes, [plan.count])
            lengths[n] = size


@acl.operator(ends_kernel)
def ends(xs: list[acl.Input], bias: acl.Input | None, ys: list[acl.Output], sizes: acl.Output) -> acl.Launch:
    return acl.Launch(tiling=EndsTiling(len(xs), int(bias is not None)))


@pytest.mark.parametrize("bias", [None, 7])
def test_lists_optional_tensors_and_several_outputs(device, found, bias):
    values = acl.Tensor.from_numpy(np.arange(10, 20, dtype=np.int32))
    xs = [values, acl.Tensor([3], "int32", values.memory, strides=[2])]
    ys, sizes = [acl.Tensor([2], "int32"), acl.Tensor([2], "int32", strides=[3])], acl.Tensor([2], "int32")
    ends(xs, bias and acl.Tensor.from_numpy(np.int32([bias])), ys, sizes)
    assert [y.numpy().tolist() for y in ys] == [[19, bias or 0], [14, bias or 0]]
    assert sizes.numpy().tolist() == [10, 3] and found == []


def test_a_failed_plan_names_its_line(device):
    with pytest.raises(acl.AclError, match=r"test_acl_custom.py:\d+: ValueError: no terms") as error:
        fill([], False, acl.Tensor([4], "int32"))
    assert error.value.status == 561002


def test_a_kernel_that_overruns_its_workspace_is_caught(device, found):
    @acl.operator(fill_kernel)
    def overrun(y: acl.Output) -> acl.Launch:
        return acl.Launch(tiling=FillTiling(64, 1), workspace=16, key={"doubled": 0})

    overrun(acl.Tensor([64], "int32"))
    assert [(finding.kind, finding.severity) for finding in found] == [("out-of-bounds", "error")]


def test_a_definition_that_does_not_fit_its_kernel_is_refused():
    def unannotated(y): ...
    def misnamed(out: acl.Output): ...

    with pytest.raises(TypeError, match="y must be a plain parameter annotated"):
        acl.operator(fill_kernel)(unannotated)
    with pytest.raises(TypeError, match="fill_kernel takes y"):
        acl.operator(fill_kernel)(misnamed)
    with pytest.raises(TypeError, match="takes the @pl.jit kernel"):
        acl.operator(misnamed)(misnamed)
    with pytest.raises(ValueError, match="blocks must be an integer of at least 1"):
        acl.Launch(blocks=0)


def export(script, directory):
    command = [sys.executable, "-m", "jumar", "export", script, "-o", directory]
    return subprocess.run(command, capture_output=True, text=True)


@pytest.fixture(scope="module")
def example(build, home, tmp_path_factory):
    """Runs the example's program against a directory of operators, by default the example's."""
    exported = tmp_path_factory.mktemp("exported")
    result = export(EXAMPLE / "ops.py", exported)
    assert result.returncode == 0, result.stderr
    run = build(EXAMPLE / "main.cpp", f"-I{exported}", f"-L{exported}", "-lcust_opapi")

    def run_with(directory=exported, **variables):
        return run(LD_LIBRARY_PATH=f"{directory}:{home}/lib64", **variables)

    run_with.exported = exported
    return run_with


def test_the_example(example):
    result = example()
    assert (result.stdout, result.stderr, result.returncode) == (PADDED, "", 0)


def test_kernel_findings_reach_the_c_program_from_a_moved_export(example, tmp_path):
    sources = tmp_path / "sources"
    sources.mkdir()
    lines = (EXAMPLE / "ops.py").read_text().splitlines()
    racy = "\r\n".join(line for line in lines if "pl.system.sync_" not in line)
    (sources / "kernels.py").write_text(f"# 填充\r\n{racy}", encoding="utf-8-sig")
    (sources / "ops.py").write_text("from kernels import pad_rows\n")
    assert export(sources / "ops.py", tmp_path / "first").returncode == 0
    shutil.rmtree(sources)

    result = example(
        (tmp_path / "first").rename(tmp_path / "moved"), JUMAR_REPORT=str(tmp_path / "report.json")
    )
    assert result.returncode == 3 and "pl.init_output(y" in result.stderr
    report = json.loads((tmp_path / "report.json").read_text())
    assert report["launches"] == 3
    assert {(f["kind"], f["kernel"]) for f in report["findings"]} == {("race", "pad_rows_kernel")}


@pytest.mark.parametrize(
    ("file", "old", "new", "words"),
    [
        ("jumar_operators.json", '"version": 1', '"version": 2', "its format is version 2"),
        ("jumar_sources/ops.py", "value: float, y", "value: int, y", "no longer match its library"),
    ],
)
def test_an_export_that_cannot_be_used_says_why(example, tmp_path, file, old, new, words):
    changed = shutil.copytree(example.exported, tmp_path / "changed") / file
    changed.write_text(changed.read_text().replace(old, new))
    result = example(tmp_path / "changed")
    assert result.returncode == 1 and "error 561003" in result.stderr and words in result.stderr


def test_export_without_operators_writes_nothing(tmp_path):
    (tmp_path / "ops.py").write_text("x = 1\n")
    (tmp_path / "exits.py").write_text("raise SystemExit(0)\n")
    (tmp_path / "fails.py").write_text("\nimport absent\n")
    for script, words in [
        ("ops.py", "defines no operator"),
        ("absent.py", "No such file"),
        ("exits.py", "exits when imported"),
        ("fails.py", "fails.py:2: ModuleNotFoundError"),
    ]:
        result = export(tmp_path / script, tmp_path / "out")
        assert result.returncode == 1 and words in result.stderr and "Traceback" not in result.stderr
    assert not (tmp_path / "out").exists()


def test_empty_outputs_need_neither_a_plan_nor_a_launch(device):
    with fill.prepare([], False, acl.Tensor([0, 3], "int32", 0)) as executor:  # its plan would raise
        assert executor.workspace_size == 0
        executor.run()


def test_awkward_names_and_every_kind_of_argument(build, home, tmp_path):
    folder = tmp_path / 'a "b" $c,d 算子'
    result = export(Path(__file__).parent / "clients" / "awkward.py", folder)
    assert result.returncode == 0, result.stderr
    # The built-in aclnn_add.h comes first on the include path, and -lascendcl first in the link.
    flags = [f"-I{home}/include", f"-I{folder}", f"-L{folder}", "-lascendcl", "-lcust_opapi"]
    result = build("awkward.cpp", *flags)(LD_LIBRARY_PATH=f"{folder}:{home}/lib64")
    planned = r"""'"%s\\\n算' -7 True FLOAT16 [1, -2] [0.5] [False, True]"""
    assert (result.stdout, result.stderr, result.returncode) == (f"{planned}\ndone\n", "", 0)


def test_an_operator_cannot_take_a_library_functions_name(tmp_path):
    (tmp_path / "ops.py").write_text((EXAMPLE / "ops.py").read_text().replace("def pad_rows(", "def init("))
    result = export(tmp_path / "ops.py", tmp_path / "out")
    assert result.returncode == 1 and "aclnnInit is a function of the library" in result.stderr
