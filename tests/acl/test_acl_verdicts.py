"""The device's verdicts from C, C++, pyACL and jumar.acl, and from programs that mix them with torch."""

import json
import subprocess
import sys

import acl
import numpy as np
import pytest
from helpers.device_kernels import accumulate, twice
from helpers.verdicts import expect

from jumar.acl import AclError, Buffer, Device, Input, Launch, Output, Stream, Tensor, operator, ops

H2D, D2H, D2D = 1, 2, 3
both_ways = pytest.mark.parametrize("fixed", [False, True], ids=["faulty", "fixed"])
C_CASES = {
    "streams": ("race", ["aclrtMemsetAsync", "aclnnAbs("], "aclrtStreamWaitEvent(second, done)"),
    "copy": ("race", ["aclrtMemsetAsync", "aclrtMemcpy("], "aclrtSynchronizeStream(first)"),
    "download": ("race", ["aclrtMemcpyAsync", "pinned[3] == 0"], "aclrtSynchronizeStream(first)"),
    "upload": ("race", ["aclrtMemcpyAsync", "pinned[3] = 1"], "aclrtSynchronizeStream(first)"),
    "unwritten": ("uninitialized", ["aclrtMalloc(&x", "aclnnAbs(", "aclrtMemcpy("], "aclrtMemset"),
    "tainted": ("uninitialized", ["aclrtMalloc(&x", "aclnnReduceSum(", "aclrtMemcpy("], "aclrtMemset"),
    "overrun": ("out-of-bounds", ["aclnnAbs("], "Allocate all the bytes"),
    "pointer": ("misuse", ["aclrtMalloc(&x", "numbers[2]"], "aclrtMemcpy"),
}


@pytest.fixture(scope="module")
def clients(build):
    return {"c": build("verdicts.c"), "c++": build("verdicts.c", compiler="c++")}


@pytest.mark.parametrize(
    ("language", "case"), [*(("c", case) for case in C_CASES), ("c++", "download"), ("c++", "pointer")]
)
def test_from_c(clients, tmp_path, language, case):
    (kind, lines, remedy), report = C_CASES[case], tmp_path / "report.json"
    faulty = clients[language](case, JUMAR_REPORT=str(report))
    (finding,) = json.loads(report.read_text())["findings"]
    assert (finding["kind"], finding["severity"], faulty.returncode) == (kind, "error", 3), faulty.stderr
    assert all(words in site["text"] for words, site in zip(lines, finding["sites"], strict=True))
    assert remedy in finding["hint"] and (faulty.stdout == "done\n") == (case != "pointer")
    fixed = clients[language](case, "fixed")
    assert (fixed.stdout, fixed.stderr, fixed.returncode) == ("done\n", "", 0)


def verdict_unless(fixed, found, *expected, **words):
    assert found == [] if fixed else expect(found, *expected, **words)


@both_ways
def test_pyacl_streams(device, found, fixed):
    x, y, (one, _), (other, _) = Buffer(32), Buffer(32), acl.rt.create_stream(), acl.rt.create_stream()
    acl.rt.memset_async(x.address, 32, 0, 32, one)
    if fixed:
        done, _ = acl.rt.create_event()
        assert acl.rt.record_event(done, one) == acl.rt.stream_wait_event(other, done) == 0
        acl.rt.destroy_event(done)
    acl.rt.memcpy_async(y.address, 32, x.address, 32, D2D, other)
    verdict_unless(fixed, found, "race error", "memset_async", "memcpy_async", fix="wait_event(other, done)")


@both_ways
def test_a_launch_on_an_acl_stream(device, found, fixed):
    x, one, other = Tensor.from_numpy(np.ones((8, 64), np.float32)), Stream(), Stream()
    values = x.numpy()
    twice[one, 1](values, values, 0, 8)
    ops.inplace_neg(x, stream=one if fixed else other)
    device.synchronize()
    verdict_unless(fixed, found, "race error", "twice[", "inplace_neg")
    assert (x.numpy() == -2).all()
    one.close()
    with pytest.raises(AclError, match="stream has already been destroyed"):
        twice[one, 1](values, values, 0, 8)


@both_ways
@pytest.mark.parametrize("direction", [H2D, D2H])
def test_pyacl_pinned_memory(device, found, fixed, direction):
    x, stream, (host, _) = Tensor.from_numpy(np.ones(8, np.float32)), Stream(), acl.rt.malloc_host(32)
    staging = acl.util.ptr_to_numpy(host, (8,), 11)
    target, source = (x.address, host) if direction == H2D else (host, x.address)
    acl.rt.memcpy_async(target, 32, source, 32, direction, stream.handle)
    if fixed:
        stream.synchronize()
    staging[0] += 1
    verdict_unless(fixed, found, "race error", "memcpy_async", "+= 1")


@pytest.mark.parametrize(("size", "verdict"), [(0, "error"), (16, "warning"), (32, None)])
def test_an_output_that_is_not_written(device, found, size, verdict):
    x = Tensor([8], "float32")
    acl.rt.memset(x.address, 32, 0, size)
    out = Tensor([8], "float32")
    ops.abs(x, out)
    out.numpy()
    verdict_unless(not verdict, found, f"uninitialized {verdict}", "x = Tensor", "ops.abs", "out.numpy")


@both_ways
def test_a_custom_operator_that_forgets_init_output(device, found, fixed):
    @operator(accumulate)
    def add_up(x: Input, clears: int, total: Output) -> Launch:
        return Launch(blocks=1)

    total = Tensor([8, 64], "float32")
    add_up(Tensor.from_numpy(np.ones((8, 64), np.float32)), int(fixed), total)
    verdict_unless(fixed, found, "uninitialized error", "total = Tensor", "AtomicAdd", fix="pl.init_output")


def test_python_stops_at_a_device_pointer(tmp_path):
    script = tmp_path / "peek.py"
    script.write_text(
        "import acl, ctypes\nacl.init(), acl.rt.set_device(0)\naddress, _ = acl.rt.malloc(64, 0)\n"
        "print('before')\nprint(ctypes.c_float.from_address(address + 8).value)\n"
    )
    result = subprocess.run([sys.executable, "-m", "jumar", "run", script], capture_output=True, text=True)
    assert (result.stdout, result.returncode) == ("before\n", 3)
    assert "reads byte 8 of the 64-byte device block from peek.py:3" in result.stderr
    assert "peek.py:5" in result.stderr


def test_an_operator_stays_on_one_card(device, found):
    x = Tensor.from_numpy(np.ones(4, np.float32))
    with Device(1):
        y = Tensor([4], "float32")
        with pytest.raises(Exception, match="npu:0.*npu:1"):
            ops.abs(x, y)
        assert found == []


@pytest.fixture
def torch(found):
    return pytest.importorskip("torch")


@both_ways
@pytest.mark.parametrize("producer", ["op", "launch"])
def test_an_acl_stream_waits_for_torchs(torch, device, found, fixed, producer):
    x, stream = torch.ones(8, 64, device="npu"), Stream()
    torch.npu.synchronize()
    x.neg_() if producer == "op" else twice[1](x, x, 0, 8)
    if fixed:
        done, _ = acl.rt.create_event()
        acl.rt.record_event(done, torch.npu.current_stream().npu_stream)
        acl.rt.stream_wait_event(stream.handle, done)
        acl.rt.destroy_event(done)
    ops.inplace_neg(Tensor([64, 8], "float32", x.data_ptr(), strides=[1, 64]), stream=stream)
    verdict_unless(fixed, found, "race error", "x.neg_", "inplace_neg")


@both_ways
def test_a_memcpy_waits_for_no_torch_op(torch, device, found, fixed):
    x, host = torch.ones(4, device="npu"), np.zeros(4, np.float32)
    if fixed:
        assert acl.rt.synchronize_device() == 0
    acl.rt.memcpy(host.ctypes.data, 16, x.data_ptr(), 16, D2H)
    verdict_unless(fixed, found, "race error", "torch.ones", "memcpy")


@both_ways
def test_marks_pass_from_an_operator_to_torch(torch, device, found, fixed):
    x, out = (torch.zeros if fixed else torch.empty)(4, device="npu"), torch.zeros(4, device="npu")
    torch.npu.synchronize()
    ops.abs(*(Tensor([4], "float32", each.data_ptr()) for each in (x, out)))
    out[0].item()
    verdict_unless(fixed, found, "uninitialized error", "torch.empty", "ops.abs", "item()")
