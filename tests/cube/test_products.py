"""matmul and gemm against NumPy."""

import ml_dtypes
import numpy as np
import pypto_pro.language as pl
import pytest
from cube_kit import ANY, HOST, Space, integers, product, stage, tile, times
from helpers.expected import take

from jumar.base.errors import PyptoProError

F16, F32 = pl.DT_FP16, pl.DT_FP32
SIZES = [(64, 64, 64), (37, 19, 23), (1, 1, 1), (16, 33, 49)]


def plain(left, right, sums):
    @pl.jit
    def kernel(a: pl.Tensor[ANY, left], b: pl.Tensor[ANY, right], out: pl.Tensor[ANY, sums]):
        with pl.section_cube():
            pl.store(out, product(a, b, sums), [0, 0])

    return kernel


@pytest.mark.parametrize(
    ("left", "right"),
    [(F16, F16), (pl.DT_BF16,) * 2, (F32, F32), (pl.DT_INT8,) * 2, (pl.DT_FP8E4M3FN, pl.DT_FP8E5M2)],
)
def test_every_dtype_with_tails_on_every_axis(left, right):
    sums = pl.DT_INT32 if left is pl.DT_INT8 else F32
    kernel, limit = plain(left, right, sums), 127 if left is pl.DT_INT8 else 4
    for m, k, n in SIZES:
        a, b = integers((m, k), left, 0, limit), integers((k, n), right, 1, limit)
        out = np.zeros((m, n), HOST[sums])
        kernel[1](a, b, out)
        np.testing.assert_array_equal(out, times(a, b))


def test_hifloat8_operands():
    codes, values = (
        np.array([0x00, 0x08, 0x88, 0x0C, 0x10, 0x18], np.uint8),
        np.array([0, 1, -1, 1.5, 2, 0.5]),
    )
    a, b = np.random.default_rng(0).integers(0, 6, (2, 40, 40))
    out = np.zeros((40, 40), np.float32)
    plain(pl.DT_HF8, pl.DT_HF8, F32)[1](codes[a], codes[b], out)
    np.testing.assert_array_equal(out, values[a] @ values[b])


@pytest.mark.parametrize("dtype", [F16, F32, pl.DT_INT8])
@pytest.mark.parametrize("layout", [pl.ZN, pl.NZ])
def test_transposed_loads(dtype, layout):
    sums = pl.DT_INT32 if dtype is pl.DT_INT8 else F32

    @pl.jit
    def kernel(a: pl.Tensor[[45, 37], dtype], b: pl.Tensor[[70, 45], dtype], out: pl.Tensor[[37, 70], sums]):
        with pl.section_cube():
            a_l1, b_l1 = (
                tile(Space.Mat, [64, 64], dtype, 0, 0, layout),
                tile(Space.Mat, [64, 96], dtype, 1, 0x8000, layout),
            )
            pl.set_validshape(a_l1, [37, 45])
            pl.set_validshape(b_l1, [45, 70])
            pl.load(a_l1, a, [0, 0], order=[1, 0])
            pl.load(b_l1, b, [0, 0], order=[1, 0])
            result, left = tile(Space.Acc, [64, 96], sums, 2), tile(Space.Left, [64, 64], dtype, 3)
            pl.gemm(result, a_l1, b_l1, l0a=left, l0b=tile(Space.Right, [64, 96], dtype, 4), m=37, k=45, n=70)
            pl.store(out, result, [0, 0])

    a, b, out = integers((45, 37), dtype), integers((70, 45), dtype), np.zeros((37, 70), HOST[sums])
    kernel[1](a, b, out)
    np.testing.assert_array_equal(out, times(a.T, b.T))


@pytest.mark.parametrize(("order", "layout"), [([1, 3, 4], pl.NZ), ([4, 3, 1], pl.ZN)])
def test_three_axes_merge_into_rows(order, layout):
    shape = [48, 32] if layout is pl.NZ else [32, 48]
    valid = [41, 20] if layout is pl.NZ else [20, 41]

    @pl.jit
    def kernel(x: pl.Tensor[[2, 9, 2, 6, 24], F16], eye: pl.Tensor[ANY, F16], out: pl.Tensor[valid, F32]):
        with pl.section_cube():
            merged, left = tile(Space.Mat, shape, F16, 0, 0, layout), tile(Space.Left, shape, F16, 1)
            result = tile(Space.Acc, [48, 48], F32, 2)
            pl.set_validshape(merged, valid)
            pl.set_validshape(left, valid)
            pl.set_validshape(result, valid)
            pl.load(merged, x, [1, 2, 1, 0, 4], order=order)
            pl.move(left, merged)
            pl.matmul(result, left, stage(tile(Space.Right, [48, 48], F16, 3), eye, 4, 0x8000))
            pl.store(out, result, [0, 0])

    x, out = integers((2, 9, 2, 6, 24), F16), np.zeros(valid, np.float32)
    kernel[1](x, np.eye(valid[1], dtype=np.float16), out)
    expected = x[1, 2:, 1, :, 4:].reshape(-1, 20)[:41]
    np.testing.assert_array_equal(out, expected if layout is pl.NZ else expected.T)


@pytest.mark.parametrize(("dtype", "sums"), [(F16, F32), (pl.DT_BF16, F32), (pl.DT_INT8, pl.DT_INT32)])
def test_bias_then_accumulation_under_phases(dtype, sums):
    given = sums if dtype is pl.DT_INT8 else dtype

    @pl.jit
    def kernel(
        a: pl.Tensor[ANY, dtype],
        b: pl.Tensor[ANY, dtype],
        c: pl.Tensor[[1, 64], given],
        out: pl.Tensor[ANY, sums],
    ):
        with pl.section_cube():
            left = stage(tile(Space.Left, [64, 64], dtype, 0), a, 1, 0)
            right = stage(tile(Space.Right, [64, 64], dtype, 2), b, 3, 0x8000)
            buffer, bias = tile(Space.Mat, [1, 64], given, 4, 0x10000), tile(Space.Bias, [1, 64], sums, 5)
            pl.load(buffer, c, [0, 0])
            pl.move(bias, buffer)
            result = tile(Space.Acc, [64, 64], sums, 6)
            pl.set_validshape(result, [50, 60])
            pl.system.set_mm_layout_transform(enabled=True)
            for row in pl.range(0, 100, 50):
                pl.matmul(result, left, right, bias, phase=pl.AccPhase.Partial)
                pl.matmul_acc(result, result, left, right, phase=pl.AccPhase.Final)
                pl.store(out, result, [row, 0], phase=pl.STPhase.Final)

    a, b, c = integers((50, 40), dtype), integers((40, 60), dtype), integers((1, 64), given)
    out = np.zeros((100, 60), HOST[sums])
    kernel[1](a, b, c, out)
    np.testing.assert_array_equal(out, np.tile(2 * times(a, b) + c[:, :60].astype(float), (2, 1)))


def test_a_bias_is_refused_by_name():
    @pl.jit
    def kernel(out: pl.Tensor[ANY, F32]):
        with pl.section_cube():
            left, right = tile(Space.Left, [64, 64], F16, 0), tile(Space.Right, [64, 64], F16, 1)
            bias = tile(Space.Bias, [1, 64], F32, 2)
            pl.matmul(tile(Space.Acc, [64, 64], F32, 3), left, right, bias_tile=bias)

    with pytest.raises(PyptoProError, match="bias_tile.*positional"):
        kernel[1](np.zeros((64, 64), np.float32))


def test_hf32_rounds_operands_as_set():
    @pl.jit
    def kernel(a: pl.Tensor[ANY, F32], b: pl.Tensor[ANY, F32], out: pl.Tensor[ANY, F32], mode: pl.DT_INT32):
        with pl.section_cube():
            pl.system.enable_hf32()
            if mode == 2:
                pl.system.disable_hf32()
            else:
                pl.system.set_hf32_round_mode(mode)
            pl.store(out, product(a, b), [0, 0])

    step = 2.0**-11
    a, out = np.array([[1 + step], [-1 - 3 * step], [np.nan]], np.float32), np.zeros((3, 1), np.float32)
    for mode, expected in enumerate(
        [[1 + 2 * step, -1 - 4 * step, np.nan], [1, -1 - 4 * step, np.nan], a[:, 0]]
    ):
        kernel[1](a, np.ones((1, 1), np.float32), out, mode)
        np.testing.assert_array_equal(out[:, 0], expected)


@pytest.mark.parametrize(
    ("splitk", "splitn", "transposed"), [(32, None, False), (None, 48, False), (32, None, True)]
)
def test_gemm_splits_and_transposes(splitk, splitn, transposed):
    a_shape, b_shape = ([96, 64], [80, 96]) if transposed else ([64, 96], [96, 80])
    depth, width = splitk or 96, splitn or 80

    @pl.jit
    def kernel(a: pl.Tensor[a_shape, F16], b: pl.Tensor[b_shape, F16], out: pl.Tensor[[64, 72], F32]):
        with pl.section_cube():
            a_l1, b_l1 = tile(Space.Mat, a_shape, F16, 0), tile(Space.Mat, b_shape, F16, 1, 0x8000)
            left = pl.TileType(shape=[64, depth], dtype=F16, target_memory=Space.Left)
            right = pl.TileType(shape=[depth, width], dtype=F16, target_memory=Space.Right)
            lefts = pl.make_tile_group(type=left, addrs=0, mutex_ids=[2, 3])
            rights = pl.make_tile_group(type=right, addrs=0, mutex_ids=[4, 5])
            result = tile(Space.Acc, [64, 80], F32, 6)
            pl.load(a_l1, a, [0, 0])
            pl.load(b_l1, b, [0, 0])
            pl.gemm(
                result,
                a_l1,
                b_l1,
                l0a=lefts,
                l0b=rights,
                k=72,
                n=72,
                splitk=splitk,
                splitn=splitn,
                trans_a=transposed,
                trans_b=transposed,
            )
            pl.store(out, result, [0, 0])

    a, b, out = integers(a_shape, F16), integers(b_shape, F16), np.zeros((64, 72), np.float32)
    kernel[1](a, b, out)
    a, b = (a.T, b.T) if transposed else (a, b)
    np.testing.assert_array_equal(out, times(a[:, :72], b[:72, :72]))


def narrowed(operands, sums):
    @pl.jit
    def kernel(a: pl.Tensor[[48, 64], F16], b: pl.Tensor[[64, 40], F16], out: pl.Tensor[[48, 40], F32]):
        with pl.section_cube():
            left = stage(tile(Space.Left, [64, 64], F16, 0, 0, None, operands), a, 1, 0)
            right = stage(tile(Space.Right, [64, 64], F16, 2, 0, None, operands), b, 3, 0x8000)
            result = tile(Space.Acc, [64, 64], F32, 4, 0, None, sums)
            pl.set_validshape(result, [48, 40])
            pl.matmul(result, left, right)
            pl.store(out, result, [0, 0])

    a, b, out = integers((48, 64), F16), integers((64, 40), F16), np.zeros((48, 40), np.float32)
    kernel[1](a, b, out)
    return np.array_equal(out, times(a, b))


@pytest.mark.parametrize(
    ("operands", "sums", "words"), [(0, 1, "pitch of 64 lines"), (1, 0, "pitch of 48 lines")]
)
def test_narrowing_without_compact_is_reported(found, operands, sums, words):
    assert not narrowed(operands, sums)
    assert take(found, "misuse", words).severity == "error"


def test_narrowing_with_compact_is_right():
    assert narrowed(1, 1)


E2M1 = np.arange(16, dtype=np.uint8).view(ml_dtypes.float4_e2m1fn).astype(np.float64)
E1M2 = np.concatenate([np.arange(8), -np.arange(8)]) / 4


def mx_operand(dtype, shape, seed):
    """What the kernel gets, and the numbers in it."""
    if dtype.get_bit() == 8:
        data = integers(shape, dtype, seed)
        return data, data.astype(np.float64)
    codes = np.random.default_rng(seed).integers(0, 16, shape, dtype=np.uint8)
    return codes[:, ::2] | codes[:, 1::2] << 4, (E2M1 if dtype is pl.DT_FP4E2M1 else E1M2)[codes]


def mx_product(left, right, scale_slots, slots=(0, 0x8000)):
    """Twice the product of [50, 128] and [128, 60], each time through other slots, plus a bias."""
    scale = pl.DT_FP8E8M0

    @pl.jit
    def kernel(
        a: pl.Tensor[[50, 128], left],
        b: pl.Tensor[[128, 60], right],
        a_scales: pl.Tensor[[50, 2, 2], scale],
        b_scales: pl.Tensor[[2, 60, 2], scale],
        c: pl.Tensor[[1, 64], F32],
        out: pl.Tensor[[50, 60], F32],
    ):
        with pl.section_cube():
            a_l1, b_l1 = tile(Space.Mat, [64, 128], left, 0), tile(Space.Mat, [128, 64], right, 1, 0x4000)
            sa_l1, sb_l1 = (
                tile(Space.Mat, [64, 4], scale, 2, 0x8000, pl.ZZ),
                tile(Space.Mat, [4, 64], scale, 3, 0x9000, pl.NN),
            )
            pl.set_validshape(a_l1, [50, 128])
            pl.set_validshape(b_l1, [128, 60])
            pl.set_validshape(sa_l1, [50, 4])
            pl.set_validshape(sb_l1, [4, 60])
            pl.load(a_l1, a, [0, 0])
            pl.load(b_l1, b, [0, 0])
            pl.load(sa_l1, a_scales, [0, 0, 0])
            pl.load(sb_l1, b_scales, [0, 0, 0])
            data = pl.TileType(shape=[64, 128], dtype=left, target_memory=Space.Left)
            plane = pl.TileType(shape=[64, 4], dtype=scale, target_memory=Space.ScaleLeft)
            lefts = pl.make_tile_group(type=data, addrs=slots, mutex_ids=[4, 5])
            planes = pl.make_tile_group(type=plane, addrs=scale_slots, mutex_ids=[6, 7])
            l0b, scale_b = tile(Space.Right, [128, 64], right, 8), tile(Space.ScaleRight, [4, 64], scale, 9)
            result, bias = tile(Space.Acc, [64, 64], F32, 10), tile(Space.Bias, [1, 64], F32, 11)
            c_l1 = tile(Space.Mat, [1, 64], F32, 12, 0xA000)
            pl.load(c_l1, c, [0, 0])
            pl.move(bias, c_l1)
            pl.gemm_mx(
                result,
                a_l1,
                b_l1,
                sa_l1,
                sb_l1,
                l0a=lefts,
                l0b=l0b,
                scale_a=planes,
                scale_b=scale_b,
                m=50,
                n=60,
                bias=bias,
            )
            l0a, scale_a = lefts.next(), planes.next()
            pl.set_validshape(l0a, [50, 128])
            pl.move(l0a, a_l1)
            pl.move(scale_a, sa_l1)
            pl.matmul_mx_acc(result, result, l0a, l0b, scale_a, scale_b)
            pl.store(out, result, [0, 0])

    (a, a_values), (b, b_values) = mx_operand(left, (50, 128), 0), mx_operand(right, (128, 60), 1)
    random = np.random.default_rng(2)
    a_powers, b_powers = random.integers(-2, 3, (50, 4)), random.integers(-2, 3, (4, 60))
    a_scales = (a_powers + 127).astype(np.uint8).reshape(50, 2, 2)
    b_scales = np.ascontiguousarray((b_powers + 127).astype(np.uint8).reshape(2, 2, 60).swapaxes(1, 2))
    out = np.zeros((50, 60), np.float32)
    c = integers((1, 64), F32)
    kernel[1](a, b, a_scales, b_scales, c, out)
    product = (a_values * 2.0 ** a_powers.repeat(32, 1)) @ (b_values * 2.0 ** b_powers.repeat(32, 0))
    return out, 2 * product + c[:, :60]


@pytest.mark.parametrize("dtypes", [(pl.DT_FP8E4M3FN, pl.DT_FP8E5M2), (pl.DT_FP4E2M1, pl.DT_FP4E1M2)])
def test_mx_products(dtypes):
    np.testing.assert_array_equal(*mx_product(*dtypes, [0, 0x800]))


def test_a_scale_slot_that_is_not_at_its_data_address_is_reported(found):
    assert not np.array_equal(*mx_product(pl.DT_FP8E4M3FN, pl.DT_FP8E5M2, 0))
    assert "0x800" in take(found, "misuse", "`scale_a` lies at 0x100").message


def test_scales_placed_for_the_older_spacing_of_four_bit_slots_give_the_product(found):
    np.testing.assert_array_equal(*mx_product(pl.DT_FP4E2M1, pl.DT_FP4E1M2, [0, 64 * 128 >> 4], slots=0))
    assert {finding.kind for finding in found} == {"portability"}
    found.clear()


def test_mx_scales_may_be_extreme_where_their_product_is_not():
    fp8, scale = pl.DT_FP8E4M3FN, pl.DT_FP8E8M0

    @pl.jit
    def kernel(
        a: pl.Tensor[ANY, fp8],
        b: pl.Tensor[ANY, fp8],
        scales: pl.Tensor[[2, 32, 2], scale],
        out: pl.Tensor[ANY, F32],
    ):
        with pl.section_cube():
            sa_l1, sb_l1 = (
                tile(Space.Mat, [16, 2], scale, 4, 0x10000, pl.ZZ),
                tile(Space.Mat, [2, 32], scale, 5, 0x11000, pl.NN),
            )
            scale_a, scale_b = (
                tile(Space.ScaleLeft, [16, 2], scale, 6),
                tile(Space.ScaleRight, [2, 32], scale, 7),
            )
            pl.load(sa_l1, scales, [0, 0, 0], order=[1, 0])
            pl.load(sb_l1, scales, [1, 0, 0])
            pl.move(scale_a, sa_l1)
            pl.move(scale_b, sb_l1)
            left = stage(tile(Space.Left, [16, 64], fp8, 0), a, 1, 0)
            right = stage(tile(Space.Right, [64, 32], fp8, 2), b, 3, 0x8000)
            result = tile(Space.Acc, [16, 32], F32, 8)
            pl.matmul_mx(result, left, right, scale_a, scale_b)
            pl.store(out, result, [0, 0])

    a, b, out = integers((16, 64), fp8), integers((64, 32), fp8), np.zeros((16, 32), np.float32)
    kernel[1](a, b, np.array([[[254, 0]] * 32, [[0, 254]] * 32], np.uint8), out)
    np.testing.assert_array_equal(out, times(a, b))


def test_an_accumulator_narrowed_after_its_product_counts_on_the_older_default(found):
    @pl.jit
    def kernel(a: pl.Tensor[[64, 8], F16], b: pl.Tensor[[8, 64], F16], out: pl.Tensor[[20, 64], F32]):
        with pl.section_cube():
            left = stage(tile(Space.Left, [64, 16], F16, 0), a, 1, 0)
            right = stage(tile(Space.Right, [16, 64], F16, 2), b, 3, 0x8000)
            unstated = pl.TileType(shape=[64, 64], dtype=F32, target_memory=Space.Acc)
            result = pl.make_tile_group(type=unstated, addrs=0, mutex_ids=[4]).next()
            pl.matmul(result, left, right)
            pl.set_validshape(result, [20, 64])
            pl.store(out, result, [0, 0])

    a, b, out = integers((64, 8), F16), integers((8, 64), F16), np.zeros((20, 64), np.float32)
    kernel[1](a, b, out)
    np.testing.assert_array_equal(out, times(a, b)[:20])
    assert take(found, "portability", "compact=0").severity == "warning"


def test_a_move_starts_at_a_whole_fractal_and_inside_its_source(found):
    @pl.jit
    def kernel(
        a: pl.Tensor[[16, 64], F16],
        eye: pl.Tensor[ANY, F16],
        out: pl.Tensor[[16, 16], F32],
        start: pl.DT_INT64,
    ):
        with pl.section_cube():
            wide, left = tile(Space.Mat, [16, 64], F16, 0), tile(Space.Left, [16, 16], F16, 1)
            result = tile(Space.Acc, [16, 16], F32, 4)
            pl.load(wide, a, [0, 0])
            pl.move(left, wide, [0, start])
            pl.matmul(result, left, stage(tile(Space.Right, [16, 16], F16, 2), eye, 3, 0x8000))
            pl.store(out, result, [0, 0])

    a, eye, out = integers((16, 64), F16), np.eye(16, dtype=np.float16), np.zeros((16, 16), np.float32)
    kernel[1](a, eye, out, 48)
    np.testing.assert_array_equal(out, a[:, 48:])
    assert not found
    kernel[1](a, eye, out, 20)
    np.testing.assert_array_equal(out, a[:, 16:32])
    take(found, "misuse", "starts at [0, 16]")
    for start in (64, -16, 1 << 62):
        kernel[1](a, eye, out, start)
        take(found, "out-of-bounds", "overruns `wide`")
