from functools import partial

import numpy as np
import pytest
from registers import assert_same, lanes, launch, numpy_type, run, sample

import jumar.language as pl
from jumar.language import Vf as vf

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

F32, F16 = pl.DT_FP32, pl.DT_FP16
I16, I32, I64 = pl.DT_INT16, pl.DT_INT32, pl.DT_INT64
U8, U16, U32 = pl.DT_UINT8, pl.DT_UINT16, pl.DT_UINT32


def filled(values, count):
    return np.pad(np.atleast_1d(values), (0, count - np.size(values)))


def reduced(op, dtype, values, n, **options):
    op = partial(op, **options)

    @pl.vector_function
    def function(a, b, out, n):
        y = op(vf.load_align(a), vf.update_mask(n, dtype=dtype))
        vf.store_align(out, y, vf.create_mask(dtype=dtype))

    return run(function, dtype, values, n=n)[: lanes(dtype)]


def tree_sums(values, n, results):
    sums = np.where(np.arange(values.size) < n, values, 0)
    sums = sums.astype(np.float32) if values.dtype.kind == "f" else sums
    while sums.size > results:
        sums = sums[::2] + sums[1::2]
    return filled(sums.astype(values.dtype), values.size)


@pytest.mark.parametrize("dtype", [F32, F16, I32, U16])
def test_sums_follow_a_binary_tree(dtype):
    a, n = np.nan_to_num(sample(dtype), posinf=1, neginf=1), lanes(dtype) - 11
    assert_same(reduced(vf.reduce_sum, dtype, a, n), tree_sums(a, n, 1))
    assert_same(reduced(vf.reduce_sum, dtype, a, n, datablock=True), tree_sums(a, n, 8))
    if dtype.floating:
        assert_same(reduced(vf.pair_reduce_sum, dtype, a, n), tree_sums(a, n, a.size // 2))


@pytest.mark.parametrize(("op", "pick"), [(vf.reduce_max, np.argmax), (vf.reduce_min, np.argmin)])
@pytest.mark.parametrize("dtype", [F32, F16, I16, U32, I64])
def test_extremes_come_with_their_first_index(op, pick, dtype):
    a = np.tile(sample(dtype, count=lanes(dtype) // 2), 2)
    for values in a, np.nan_to_num(a):
        n = a.size - 3
        out, index = reduced(op, dtype, values, n), pick(values[:n])
        assert_same(out, values[index])
        assert_same(out[1:].view(f"u{dtype.size}"), filled(index, a.size - 1))
    if dtype is not I64:
        blocks = a.reshape(8, -1)
        out = reduced(op, dtype, a, a.size, datablock=True)
        assert_same(out, filled(blocks[range(8), pick(blocks, 1)], a.size))


def test_an_empty_mask_gives_the_identity():
    assert_same(reduced(vf.reduce_max, F32, sample(F32), 0), [-np.inf, 0])
    assert_same(reduced(vf.reduce_min, I32, sample(I32), 0), [2**31 - 1, 0])


@pytest.mark.parametrize("kind", pl.HistType)
def test_histograms_add_to_their_destination(kind):
    @pl.vector_function
    def function(a, b, out, n):
        low, high = vf.full(0, dtype=U16), vf.full(0, dtype=U16)
        for start in pl.range(0, n, 256):
            x, some = vf.load_align(a, start), vf.update_mask(n - start, dtype=U8)
            low = vf.histograms(x, some, hist_type=kind)
            high = vf.histogram_acc(high, x, some, bin_type=pl.BinType.BIN1, hist_type=kind)
        vf.store(out, low)
        vf.store(out + 128, high)

    a = sample(U8, count=1024)
    counts = np.bincount(a[:900], minlength=256)
    expected = counts if kind is pl.HistType.FREQUENCY else np.cumsum(counts)
    assert_same(run(function, U8, a, n=900, result=U16), expected)


@pytest.mark.parametrize("dtype", [F32, F16, U8, I64])
def test_fills_and_ramps(dtype):
    width = lanes(dtype)

    @pl.vector_function
    def function(a, b, out, n):
        x, some = vf.load_align(a), vf.update_mask(n, dtype=dtype)
        vf.store(out, vf.full(n, some, dtype=dtype))
        vf.store(out + width, vf.full(x, some))
        vf.store(out + 2 * width, vf.full(x, vf.create_mask(dtype=dtype), pos=pl.DuplicatePos.HIGHEST))
        vf.store(out + 3 * width, vf.arange(n, dtype))
        vf.store(out + 4 * width, vf.arange(2, dtype=dtype, index_order=pl.IndexOrder.DECREASE_ORDER))

    a, steps = sample(dtype), np.arange(width).astype(numpy_type(dtype))
    fills = [filled(np.full(9, value, a.dtype), width) for value in (9, a[0])]
    assert_same(run(function, dtype, a, n=9), [*fills, np.full(width, a[-1]), steps + 9, steps[::-1] + 2])


def test_bools_take_a_byte_each():
    @pl.vector_function
    def function(a, b, out, n):
        vf.store(out, vf.full(True, vf.update_mask(n, dtype=pl.DT_BOOL), dtype=pl.DT_BOOL))

    assert_same(run(function, U8, n=3), filled([1, 1, 1], 256))


@pytest.mark.parametrize("dtype", [U8, F16, I32, I64])
def test_interleaving(dtype):
    width = lanes(dtype)

    @pl.vector_function
    def function(a, b, out, n):
        x, y = vf.load_align(a), vf.load_align(b)
        low, high = vf.interleave(x, y)
        even, odd = vf.de_interleave(x, y)
        vf.store(out, low)
        vf.store(out + width, high)
        vf.store(out + 2 * width, even)
        vf.store(out + 3 * width, odd)

    a, b = sample(dtype, 1), sample(dtype, 2)
    both = np.concatenate([a, b])
    assert_same(
        run(function, dtype, a, b), np.concatenate([np.stack([a, b], 1).ravel(), both[::2], both[1::2]])
    )


@pytest.mark.parametrize(("wide", "narrow"), [(I16, U8), (U32, U16), (I64, U32)])
def test_pack(wide, narrow):
    @pl.vector_function
    def function(a, b, out, n):
        x = vf.load_align(a)
        vf.store(out, vf.pack(x, dtype=narrow))
        vf.store(out + lanes(narrow), vf.pack(x, dtype=narrow, part=pl.PackPart.UPPER))

    low = sample(wide).astype(numpy_type(narrow))
    assert_same(run(function, wide, sample(wide), result=narrow), [low, 0 * low, 0 * low, low])


@pytest.mark.parametrize(("narrow", "wide"), [(pl.DT_INT8, I16), (U16, U32), (I32, I64)])
def test_unpack(narrow, wide):
    @pl.vector_function
    def function(a, b, out, n):
        x = vf.load_align(a)
        vf.store(out, vf.unpack(x, dtype=wide))
        vf.store(out + lanes(wide), vf.unpack(x, dtype=wide, part=pl.PackPart.UPPER))

    assert_same(run(function, narrow, sample(narrow), result=wide), sample(narrow))


@pytest.mark.parametrize("dtype", [U8, I16, U32])
def test_squeeze_unsqueeze_and_gather_within_a_register(dtype):
    @pl.vector_function
    def function(a, b, out, n):
        x = vf.load_align(a)
        chosen = vf.gt(x, vf.load_align(b), vf.create_mask(dtype=dtype))
        vf.store(out, vf.squeeze(x, chosen, gather_mode=pl.SqueezeMode.NO_STORE_REG))
        vf.store(out + lanes(dtype), vf.unsqueeze(chosen))
        vf.store(out + 2 * lanes(dtype), vf.gather(x, vf.load_align(b)))

    a, b = sample(dtype, 1), sample(dtype, 2)
    expected = [filled(a[a > b], a.size), np.cumsum(a > b) - (a > b), a[b.astype(int) % a.size]]
    assert_same(run(function, dtype, a, b), expected)


def test_two_squeezes_without_a_store_are_reported():
    @pl.vector_function
    def function(a, b, out, n):
        for _ in pl.range(n):
            kept = vf.squeeze(vf.load_align(a), vf.create_mask())
            vf.store(out, kept)

    assert not launch(function, n=1)[1]
    [finding] = launch(function, n=2)[1]
    assert finding.severity == "error" and "NO_STORE_REG" in finding.hint
