import ctypes
import io
import math
import pickle

import numpy as np
import pytest
import torch
import torch_npu


def raw(tensor, dtype):
    storage = tensor.untyped_storage()
    return np.frombuffer(ctypes.string_at(storage.data_ptr(), storage.nbytes()), dtype)


@pytest.mark.parametrize("dtype, width", [(np.int8, 32), (np.float16, 16), (np.float32, 16), (np.int32, 16)])
def test_nz_bytes_lie_in_padded_strips(dtype, width):
    values = np.random.default_rng(0).integers(1, 100, (2, 20, 40)).astype(dtype)
    nz = torch_npu.npu_format_cast(torch.from_numpy(values).npu(), 29)
    expected = np.zeros((2, math.ceil(40 / width), 32, width), dtype)
    for matrix, row, column in np.ndindex(values.shape):
        expected[matrix, column // width, row, column % width] = values[matrix, row, column]
    np.testing.assert_array_equal(raw(nz, dtype), expected.ravel())
    np.testing.assert_array_equal(nz.cpu().numpy(), values)
    assert torch_npu.get_npu_format(nz) == 29


def test_ops_read_and_write_nz_tensors_in_logical_order():
    host = torch.arange(18 * 20, dtype=torch.float16).reshape(18, 20)
    nz = torch_npu.npu_format_cast(host.npu(), 29)
    for tensor in (host, nz):
        tensor[3:, 17] += 1
    nd = torch_npu.npu_format_cast(nz, 2)
    assert (torch_npu.get_npu_format(nz), torch_npu.get_npu_format(nd)) == (29, 2)
    np.testing.assert_array_equal(raw(nd, np.float16), host.flatten().numpy())


def test_nz_tensors_keep_their_values_when_saved_or_resized():
    host = torch.arange(3 * 20, dtype=torch.float32).reshape(3, 20)
    nz, file = torch_npu.npu_format_cast(host.npu(), 29), io.BytesIO()
    torch.save(nz, file)
    assert torch.equal(torch.load(io.BytesIO(file.getvalue())).cpu(), host)
    assert torch.equal(pickle.loads(pickle.dumps(nz)).cpu(), host)
    nz.resize_(5, 20)[3:] = 7
    assert torch.equal(nz.cpu(), torch.cat([host, torch.full((2, 20), 7.0)]))


def test_the_partner_type_sets_the_width_of_a_fractal():
    x = torch.arange(16 * 32, dtype=torch.int32).reshape(16, 32).npu()
    for partner, width in (torch.int32, 8), (torch_npu.float16, 16), (torch.int8, 32):
        assert raw(torch_npu.npu_format_cast(x, 29, customize_dtype=partner), np.int32)[width] == 32
    assert torch_npu.empty_with_format([16, 8], acl_format=29).untyped_storage().nbytes() == 1024


def test_a_row_major_tensor_keeps_the_name_of_its_format():
    x = torch.ones(1, 1, 2, 2).npu()
    assert torch_npu.get_npu_format(torch_npu.npu_format_cast(x, 0)) == 0
    assert torch_npu.get_npu_format(torch_npu.npu_format_cast(x, 2)) == 2


@pytest.mark.filterwarnings("ignore:As on a card")
def test_a_cast_to_float64_gives_float32():
    x, wide = torch.ones(2, dtype=torch.float16).npu(), torch.ones(2, dtype=torch.float64)
    assert x.double().dtype == x.to(torch.float64).dtype == torch.float32
    assert x.to("cpu", torch.float64).dtype == wide.npu().double().dtype == torch.float64


def test_bad_format_casts_are_refused():
    with pytest.raises(RuntimeError, match="non-contiguous"):
        torch_npu.npu_format_cast(torch_npu.npu_format_cast(torch.ones(2, 3).npu(), 29).T, 2)
    with pytest.raises(NotImplementedError, match="format 3"):
        torch_npu.npu_format_cast(torch.ones(2, 2).npu(), 3)
    with pytest.raises(ValueError, match="two dimensions"):
        torch_npu.npu_format_cast(torch.ones(2).npu(), 29)
    with pytest.raises(TypeError, match=r"\.npu\(\)"):
        torch_npu.npu_format_cast(torch.ones(2, 2), 29)


def test_quant_params_hold_the_cut_scale_and_the_offset():
    scale = torch.tensor([2.0, -0.5, 0.01]).npu()  # 0.01 is 0x3C23D70A
    offset = torch.tensor([3.4, -1.0, 999.0]).npu()
    plain = [0x4000_4000_0000, 0x4000_BF00_0000, 0x4000_3C23_C000]
    assert torch_npu.npu_trans_quant_param(scale).tolist() == plain
    assert torch_npu.npu_trans_quant_param(scale, round_mode=1)[2].item() == 0x4000_3C23_E000
    with_offsets = [word | field << 37 for word, field in zip(plain, [3, 0x1FF, 255], strict=True)]
    assert torch_npu.npu_trans_quant_param(scale, offset).tolist() == with_offsets
    with pytest.raises(TypeError, match="takes float32"):
        torch_npu.npu_trans_quant_param(scale.half())


@pytest.mark.parametrize(
    "value, code",
    [
        (0.0, 0x00),
        (-1e-9, 0x00),
        (2.0**-22, 0x01),
        (1.0, 0x08),
        (1.0625, 0x09),
        (-1.0625, 0x89),
        (2.0, 0x10),
        (0.5, 0x18),
        (32768.0, 0x6E),
        (40960.0, 0x6F),
        (-math.inf, 0xEF),
        (math.nan, 0x80),
    ],
)
def test_hifloat8_codes(value, code):
    assert torch_npu.npu_dtype_cast(torch.tensor([value]).npu(), torch_npu.hifloat8).tolist() == [code]


def test_every_hifloat8_code_survives_a_round_trip():
    codes = torch.arange(256, dtype=torch.uint8).npu()
    values = torch_npu.npu_dtype_cast(codes, torch.float32, input_dtype=torch_npu.hifloat8)
    assert torch.equal(torch_npu.npu_dtype_cast(values, torch_npu.hifloat8), codes)
