import copy
import ctypes
import io
import pickle
import threading

import pytest
import torch
import torch.nn.functional as F
import torch_npu

from jumar.device import memory

OPS = {
    "arithmetic": lambda x: (x + 1) * x.T.T / 3 - x.exp(),
    "views": lambda x: x[1:, ::2].T.reshape(-1).unfold(0, 2, 1).contiguous(),
    "reductions": lambda x: torch.stack([x.sum(0), x.max(0).values, x.softmax(-1)[0]]),
    "matmul": lambda x: x @ x.T,
    "masks": lambda x: x[x > 0],
    "cpu indices": lambda x: x[torch.tensor([2, 0])],
    "cpu scalar": lambda x: x * torch.tensor(2.0),
    "lists": lambda x: torch.cat(x.split(2, dim=1)[::-1], dim=1),
    "attention": lambda x: F.scaled_dot_product_attention(x[None], x[None], x[None]),
    "narrow types": lambda x: x.to(torch.float8_e4m3fn).view(torch.uint8).to(torch.uint16),
    "conjugate": lambda x: torch.complex(x, -x).conj().clone(),
    "empty": lambda x: x[:0] + 1,
}


@pytest.fixture
def host():
    return torch.randn(4, 6, generator=torch.Generator().manual_seed(0))


@pytest.mark.parametrize("op", OPS.values(), ids=OPS)
@pytest.mark.parametrize("device", ["npu:0", "npu:3"])
def test_ops_stay_on_their_device_and_agree_with_the_cpu(op, device, host):
    result = op(host.to(device))
    assert str(result.device) == device
    torch.testing.assert_close(result.cpu(), op(host))


def test_a_tensor_is_the_host_memory_at_its_pointer():
    tensor = torch.zeros(2, 4, dtype=torch.int32, device="npu")
    ctypes.c_int32.from_address(tensor[1].data_ptr() + 4).value = 7
    assert tensor.tolist() == [[0, 0, 0, 0], [0, 7, 0, 0]]
    assert tensor.data_ptr() % 64 == 0


def test_moves_copy_and_views_share(host):
    before = host.clone()
    tensor = host.npu()
    tensor[1].zero_()
    tensor.cpu().fill_(5)
    assert torch.equal(host, before)
    before[1] = 0
    assert torch.equal(tensor.cpu(), before)


def test_a_forgotten_move_is_an_error(host):
    with pytest.raises(RuntimeError, match=r"same device.*\.npu\(\)"):
        host.npu() + host


def test_a_tensor_may_be_updated_after_inference_mode(host):
    x = host.npu()
    with torch.inference_mode():
        x[1:] + 1
    x[1:] += 1
    assert torch.equal(x[1:].cpu(), host[1:] + 1)


def test_lazy_conjugates_and_negations_keep_their_sign():
    z = torch.tensor([[1 + 2j, 3 - 1j], [0.5j, 2]])
    for op in (lambda z: z.conj() @ z), (lambda z: z.conj().clone()), (lambda z: z.conj().imag + 1):
        assert torch.equal(op(z.npu()).cpu(), op(z))


def test_out_and_resize(host):
    out = torch.empty(0, device="npu")
    assert torch.mul(host.npu(), 2, out=out) is out
    assert torch.equal(out.cpu(), host * 2)
    assert torch.equal(out.resize_(100)[:24].cpu(), host.flatten() * 2)


def test_a_view_keeps_its_memory_and_the_last_one_frees_it():
    before = torch.npu.memory_allocated()
    view = torch.arange(1000, dtype=torch.int32, device="npu")[990:]
    address = view.data_ptr()
    assert (memory.find(address).address, memory.find(address).size) == (address - 3960, 4000)
    assert torch.npu.memory_allocated() == before + 4000
    assert view.tolist() == list(range(990, 1000))
    del view
    assert torch.npu.memory_allocated() == before
    assert memory.find(address) is None


def save_and_load(tensor):
    file = io.BytesIO()
    torch.save(tensor, file)
    return torch.load(io.BytesIO(file.getvalue()))


@pytest.mark.parametrize("duplicate", [copy.deepcopy, save_and_load, lambda t: pickle.loads(pickle.dumps(t))])
def test_duplicates_are_independent(duplicate, host):
    tensor = host.npu()
    twin = duplicate(tensor)
    tensor.zero_()
    assert twin.is_npu and torch.equal(twin.cpu(), host)


def test_a_new_storage_is_empty_and_on_the_device(host):
    storage = host.npu().untyped_storage().new()
    assert (storage.nbytes(), storage.device.type) == (0, "npu")


def test_pinned_and_non_blocking_moves(host):
    back = host.pin_memory().to("npu", non_blocking=True).to("cpu", non_blocking=True)
    torch.npu.synchronize()
    assert back.is_pinned() and torch.equal(back, host)
    assert host.pin_memory()[1:].is_pinned() and not host.is_pinned()


@pytest.mark.parametrize(
    ("name", "arguments"), [("tensor", [[1, 2]]), ("zeros", [2, 3]), ("full", [(2,), 7]), ("arange", [5])]
)
def test_factories_pin(name, arguments):
    factory = getattr(torch, name)
    pinned, plain = factory(*arguments, pin_memory=True), factory(*arguments)
    assert pinned.is_pinned() and not plain.is_pinned() and torch.equal(pinned.npu().cpu(), plain)
    with pytest.raises(RuntimeError, match="only CPU tensors"):
        factory(*arguments, pin_memory=True, device="npu")


@pytest.mark.filterwarnings("ignore:.*torch.jit.script")
def test_torch_still_knows_its_factories():
    def shifted(x):
        return x + torch.ones(2)

    with torch.device("npu"):
        assert torch.zeros(2).is_npu
    assert torch.jit.script(shifted)(torch.arange(2)).tolist() == [1, 2]
    assert pickle.loads(pickle.dumps(torch.zeros)) is torch.zeros


def test_a_generator_for_the_device():
    generator = torch.Generator(device="npu").manual_seed(5)
    twin = copy.deepcopy(generator)
    drawn = torch.randn(4, device="npu", generator=generator)
    assert torch.equal(drawn.cpu(), torch.randn(4, generator=torch.Generator().manual_seed(5)))
    assert torch.equal(drawn, torch.empty_like(drawn).normal_(generator=twin))
    assert (generator.device.type, twin.device.type, torch.Generator().device.type) == ("npu", "npu", "cpu")
    assert isinstance(generator, torch.Generator) and isinstance(torch.default_generator, torch.Generator)
    assert not isinstance(5, torch.Generator)


def test_free_memory_falls_by_what_is_allocated():
    kept = torch.empty(2**20, dtype=torch.uint8, device="npu")
    free, total = torch.npu.mem_get_info()
    assert total - free == torch.npu.memory_allocated() >= kept.numel()


@pytest.mark.parametrize("device", ["npu:0", "npu:1"])
def test_gradients_agree_with_the_cpu(device, host):
    model = torch.nn.Sequential(torch.nn.Linear(6, 3), torch.nn.LayerNorm(3), torch.nn.GELU())
    moved = copy.deepcopy(model).to(device)
    model(host).square().sum().backward()
    moved(host.to(device)).square().sum().backward()
    torch.testing.assert_close(moved[0].weight.grad.cpu(), model[0].weight.grad)


def test_a_gradient_that_is_all_zeros(host):
    tensor = host.npu().requires_grad_()
    tensor.sgn().sum().backward()
    assert torch.equal(tensor.grad.cpu(), torch.zeros(4, 6))


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_half_matmuls_accumulate_in_float32(dtype):
    a = torch.randn(8, 512, generator=torch.Generator().manual_seed(1)).to(dtype)
    assert torch.equal((a.npu() @ a.npu().T).cpu(), (a.float() @ a.float().T).to(dtype))


def test_random_numbers_repeat_and_leave_the_cpu_generator_alone():
    torch.manual_seed(3)
    cpu_alone = torch.rand(4)
    torch.manual_seed(3)
    first, second = torch.randn(9, device="npu"), torch.randn(9, device="npu")
    assert torch.equal(torch.rand(4), cpu_alone)
    torch.npu.manual_seed(3)
    assert torch.equal(torch.randn(9, device="npu"), first) and not torch.equal(first, second)


def test_a_custom_op_reaches_its_npu_kernel(host):
    library = torch.library.Library("jumar_test", "DEF")
    library.define("twice(Tensor x) -> Tensor")
    library.impl("twice", lambda x: x + x, "NPU")
    assert torch.equal(torch.ops.jumar_test.twice(host.npu()).cpu(), host * 2)


def test_ops_run_on_other_threads(host):
    results = []
    thread = threading.Thread(target=lambda: results.append((host.npu() + 1).cpu()))
    thread.start()
    thread.join()
    assert torch.equal(results[0], host + 1)


def test_the_current_device_follows_set_device():
    with torch.npu.device("npu:2"):
        assert torch.ones(1, device="npu").device.index == 2
        torch.npu.set_device(5)
        assert torch.npu.current_device() == 5
    assert torch.npu.current_device() == 0
    with pytest.raises(ValueError, match="expected an npu device"):
        torch.npu.set_device("cpu")


def test_what_is_missing_is_named(host):
    with pytest.raises(AttributeError, match="Jumar has no torch_npu.npu_lstm"):
        _ = torch_npu.npu_lstm
    with pytest.raises(NotImplementedError, match="only dense tensors"):
        host.npu().to_sparse()
