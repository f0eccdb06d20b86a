"""C and C++ programs, compiled against the generated headers and run."""

import ctypes
import json
import os
import subprocess
import sys
import sysconfig

import pytest

from jumar import acl
from jumar.acl.abi import toolkit


@pytest.fixture(scope="module")
def plain(build):
    return build("plain.c")


def test_cpp_client_under_the_address_sanitizer(build, tmp_path):
    report = tmp_path / "report.json"
    result = build("descriptors.cpp", "-fsanitize=address")(JUMAR_REPORT=str(report))
    assert (result.stdout, result.returncode) == ("done\n", 3) and "Sanitizer" not in result.stderr
    called = {finding["kernel"] for finding in json.loads(report.read_text())["findings"]}
    assert called == {"aclInitTensor", "aclCreateFloatArray"}  # given dead handles and unreadable memory


@pytest.mark.parametrize("case", ["runtime", "threads"])
def test_c_client_ignores_the_python_settings_around_it(plain, case, tmp_path):
    report = tmp_path / "report.json"
    result = plain(case, PYTHONHOME="/nowhere", LC_ALL="C.UTF-8", JUMAR_REPORT=str(report))
    assert (result.stdout, result.stderr, result.returncode) == ("done\n", "", 0)
    assert json.loads(report.read_text())["findings"] == []


def test_c_client_passes_null_tensors_strings_and_lists_and_loads_only_their_families(build):
    result = build("operators.c")()
    assert (result.stderr, result.returncode) == ("", 0)
    loaded = result.stdout.split()
    assert "families.norms" in loaded and "families.pooling" not in loaded and "torch" not in loaded


def test_status_names_need_the_header_that_cann_has_them_in(home):
    def compiles(header):
        source = f"#include <{header}>\nint status = ACLNN_ERR_PARAM_INVALID;"
        command = ["cc", "-fsyntax-only", f"-I{home}/include", "-x", "c", "-"]
        return subprocess.run(command, input=source, text=True, capture_output=True).returncode == 0

    assert compiles("aclnn/opdev/op_errno.h") and not compiles("aclnnop/aclnn_add.h")


def test_a_bad_option_fails_aclinit_and_is_named(plain):
    result = plain("runtime", JUMAR_CHECK="bogus")
    assert result.returncode == 1 and "JUMAR_CHECK cannot be 'bogus'" in result.stderr


def test_a_users_file_named_as_the_report_fails_aclinit(plain, tmp_path):
    (tmp_path / "main.c").write_text("mine")
    result = plain("runtime", JUMAR_REPORT=str(tmp_path / "main.c"))
    assert (result.returncode, (tmp_path / "main.c").read_text()) == (1, "mine")
    assert "would be lost" in result.stderr


def test_warnings_name_the_c_line(plain, tmp_path):
    report = tmp_path / "报告.json"
    result = plain("careless", LC_ALL="C", JUMAR_REPORT=str(report))
    assert result.returncode == 0
    assert "already been freed" in result.stderr and "1 aclrtMalloc block (64 bytes)" in result.stderr
    freed, leaked = (finding["sites"][0] for finding in json.loads(report.read_text())["findings"])
    assert "freed again" in freed["text"] and "/* leaked */" in leaked["text"]


def test_leaks_at_unknown_lines_are_added_up(plain):
    result = plain("leaky", PATH="")  # without addr2line, as without -g
    assert "Leak: 2 aclrtMallocHost blocks (16 bytes)" in result.stderr and "with -g" in result.stderr


def test_the_c_library_shares_its_state_with_python(device, home):
    library = ctypes.CDLL(str(home / "lib64" / "libnnopbase.so"))
    tensor = acl.Tensor([4], "float32")
    dims = (ctypes.c_int64 * 2)(2, 1)
    two, offset = ctypes.c_uint64(2), ctypes.c_int64(1)
    assert (
        library.aclInitTensor(ctypes.c_void_p(tensor.handle), dims, two, 3, None, offset, 2, dims, two, None)
        == 0
    )
    assert (tensor.shape, tensor.dtype, tensor.offset) == ((2, 1), acl.DataType.INT32, 1)


def test_concurrent_first_builds_agree(tmp_path):
    cache = tmp_path / 'a "cache" 目录'
    command = [sys.executable, "-c", "from jumar.acl.abi import toolkit; print(toolkit.ensure_built().name)"]
    environment = {**os.environ, "JUMAR_CACHE_DIR": str(cache)}
    builders = [
        subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) for _ in range(2)
    ]
    names = {builder.communicate()[0].strip() for builder in builders}
    assert [builder.returncode for builder in builders] == [0, 0]
    assert names == {path.name for path in (cache / "toolkit").iterdir()}
    assert (cache / "toolkit" / names.pop() / "lib64" / "libopapi.so").exists()


@pytest.mark.parametrize(
    ("compiler", "words"),
    [("no-such-cc", "need a C compiler, and no-such-cc was not found"), ("'cc", "CC is not a command")],
)
def test_a_missing_compiler_is_named(tmp_path, monkeypatch, compiler, words):
    monkeypatch.setenv("JUMAR_CACHE_DIR", str(tmp_path))
    monkeypatch.setenv("CC", compiler)
    with pytest.raises(toolkit.ToolkitError, match=words):
        toolkit.ensure_built()
    assert not any((tmp_path / "toolkit").iterdir())


def test_a_missing_libpython_is_named(tmp_path, monkeypatch):
    monkeypatch.setenv("JUMAR_CACHE_DIR", str(tmp_path))
    monkeypatch.setitem(sysconfig.get_config_vars(), "LDVERSION", "0.0")
    with pytest.raises(toolkit.ToolkitError, match="libpython0.0.so.1.0 is not in"):
        toolkit.ensure_built()


def test_a_build_script_learns_the_chip_from_npu_smi(home):
    script = "npu-smi info | awk 'NR == 7 {print $3}'; npu-smi reset"
    variables = {**os.environ, "PATH": f"{home}/bin:{os.defpath}", "JUMAR_CHIP": "950-28"}
    done = subprocess.run(["sh", "-c", script], env=variables, capture_output=True, text=True)
    assert (done.stdout, done.returncode) == ("950PR_9579\n", 2)
