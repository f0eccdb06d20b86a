from functools import partial

import numpy as np
import pytest
from registers import assert_same, lanes, launch, numpy_type, run, sample

import jumar.language as pl
from jumar.language import Vf as vf

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

F32, F16, BF16 = pl.DT_FP32, pl.DT_FP16, pl.DT_BF16
I8, I16, I32, I64 = pl.DT_INT8, pl.DT_INT16, pl.DT_INT32, pl.DT_INT64
U8, U16, U32 = pl.DT_UINT8, pl.DT_UINT16, pl.DT_UINT32
ACTIVE = 27


def cases(table):
    return [
        pytest.param(op, rule, dtype, id=f"{op}-{dtype.name}") for op, rule, types in table for dtype in types
    ]


def zeroed(values):
    return np.where(np.arange(values.size) < ACTIVE, values, values.dtype.type(0))


def quotient(a, b):
    return a / b if a.dtype.kind == "f" else np.trunc(a / b).astype(a.dtype)


def leaky(x, slope):
    return np.where(x >= 0, x, x * slope)


BINARY = [
    ("add", np.add, [F32, F16, BF16, I8, U16, I64]),
    ("sub", np.subtract, [F32, BF16, U8, I32]),
    ("mul", np.multiply, [F32, F16, I16, U32]),
    ("div", quotient, [F32, F16, I16, U32]),
    ("max", np.maximum, [F32, BF16, U8, I32]),
    ("min", np.minimum, [F16, I8, U32]),
    ("abs_sub", lambda a, b: np.abs(a - b), [F32, F16]),
    ("prelu", leaky, [F32, F16]),
    ("and_", np.bitwise_and, [U8, I32]),
    ("or_", np.bitwise_or, [I16]),
    ("xor", np.bitwise_xor, [U32, I64]),
]


@pytest.mark.parametrize(("name", "rule", "dtype"), cases(BINARY))
def test_two_registers(name, rule, dtype):
    op = getattr(vf, name)

    @pl.vector_function
    def function(a, b, out, n):
        x, y = vf.load_align(a), vf.load_align(b)
        z = op(x, y, vf.update_mask(n, dtype=dtype))
        vf.store_align(out, z, vf.create_mask(dtype=dtype))

    a, b = sample(dtype, 1), sample(dtype, 2)
    assert_same(run(function, dtype, a, b, ACTIVE), zeroed(rule(a, b)))


WITH_SCALAR = [
    ("adds", np.add, [F32, BF16, U8]),
    ("subs", np.subtract, [F16, I32]),
    ("muls", np.multiply, [F32, I16]),
    ("maxs", np.maximum, [F32, I8]),
    ("mins", np.minimum, [F16, U32]),
    ("leaky_relu", leaky, [F32, F16]),
    ("shift_left", np.left_shift, [I8, U16, I32]),
    ("shift_right", np.right_shift, [I8, U16, I64]),
]


@pytest.mark.parametrize(("name", "rule", "dtype"), cases(WITH_SCALAR))
def test_constant_and_run_time_scalars(name, rule, dtype):
    op = getattr(vf, name)

    @pl.vector_function
    def function(a, b, out, n):
        x, some, everything = (
            vf.load_align(a),
            vf.update_mask(ACTIVE, dtype=dtype),
            vf.create_mask(dtype=dtype),
        )
        vf.store_align(out, op(x, 3, some), everything)  # jumar: ignore[portability]
        vf.store_align(out + lanes(dtype), op(x, n, some), everything)  # jumar: ignore[portability]

    a = sample(dtype)
    assert_same(run(function, dtype, a, n=5), [zeroed(rule(a, a.dtype.type(n))) for n in (3, 5)])


def unary(name, dtype, values, **options):
    op = partial(getattr(vf, name), **options)

    @pl.vector_function
    def function(a, b, out, n):
        y = op(vf.load_align(a), vf.update_mask(n, dtype=dtype))  # jumar: ignore[portability]
        vf.store_align(out, y, vf.create_mask(dtype=dtype))

    return run(function, dtype, values, n=ACTIVE)[: lanes(dtype)]


EXACT = [
    ("abs", np.abs, [F32, F16, I8]),
    ("neg", np.negative, [F32, I16]),
    ("relu", lambda x: np.maximum(x, 0), [F16, I32]),
    ("sqrt", np.sqrt, [F32, F16]),
    ("not_", np.invert, [U8, I32]),
]


@pytest.mark.parametrize(("name", "rule", "dtype"), cases(EXACT))
def test_one_register(name, rule, dtype):
    assert_same(unary(name, dtype, sample(dtype)), zeroed(rule(sample(dtype))))


ELEMENTARY = [("exp", np.exp, [F32, F16]), ("ln", np.log, [F32]), ("log", np.log, [F16])]
ELEMENTARY += [("log2", np.log2, [F32]), ("log10", np.log10, [F32])]


@pytest.mark.parametrize(("name", "rule", "dtype"), cases(ELEMENTARY))
def test_elementary_functions(name, rule, dtype):
    a = sample(dtype)
    expected = zeroed(rule(a.astype(np.float64)).astype(a.dtype))
    np.testing.assert_allclose(unary(name, dtype, a), expected, rtol=2 * np.finfo(a.dtype).eps)


@pytest.mark.parametrize("dtype", [F32, F16, BF16])
def test_the_default_of_truncate_depends_on_the_release(dtype, monkeypatch):
    assert_same(unary("truncate", dtype, sample(dtype)), zeroed(np.trunc(sample(dtype))))
    monkeypatch.setenv("JUMAR_STRICT", "1")
    assert_same(unary("truncate", dtype, sample(dtype)), zeroed(np.rint(sample(dtype))))


def test_exp_keeps_denormals_only_on_request():
    a = np.float32([-87, -88, -100, -np.inf])
    np.testing.assert_allclose(unary("exp", F32, a)[:4], [np.exp(-87), 0, 0, 0], rtol=1e-6)
    np.testing.assert_allclose(unary("exp", F32, a, precision=True)[:4], np.exp(a), rtol=1e-6)


@pytest.mark.parametrize("layout", [pl.CastLayout.ZERO, pl.CastLayout.ONE])
@pytest.mark.parametrize("dtype", [F32, F16])
def test_exp_sub_gives_fp32(dtype, layout):
    @pl.vector_function
    def function(a, b, out, n):
        y = vf.exp_sub(vf.load_align(a), vf.load_align(b), vf.update_mask(n), layout=layout)
        vf.store_align(out, y, vf.create_mask())

    a, b = sample(dtype, 1), sample(dtype, 2)
    difference = (a.astype(np.float32) - b)[slice(layout.value, None, 2) if dtype is F16 else slice(None)]
    out = run(function, dtype, a, b, ACTIVE, result=F32)
    np.testing.assert_allclose(out[:64], zeroed(np.exp(difference)), rtol=3e-7)


@pytest.mark.parametrize("dtype", [F32, F16])
def test_fused_ops_read_their_destination_and_round_once(dtype):
    width = lanes(dtype)

    @pl.vector_function
    def function(a, b, out, n):
        x, y, on = vf.load_align(a), vf.load_align(b), vf.create_mask(dtype=dtype)
        z = vf.load_align(a, width)
        vf.store_align(out, vf.mul_add_dst_acc(z, x, y, on), on)
        vf.store_align(out + width, vf.mul_dst_add_acc(z, x, y, on), on)
        vf.store_align(out + 2 * width, vf.axpy_acc(z, x, 1.375, on), on)
        p, q, r = z, z, z
        p = vf.mul_add_dst(x, y, on)
        q = vf.mul_dst_add(x, y, on)
        r = vf.axpy(x, 1.375, on)
        vf.store_align(out + 3 * width, p, on)
        vf.store_align(out + 4 * width, q, on)
        vf.store_align(out + 5 * width, r, on)

    a, b = sample(dtype, 1, 2 * width), sample(dtype, 2)
    (x, z), y = a.astype(np.float64).reshape(2, -1), b.astype(np.float64)
    assert_same(run(function, dtype, a, b), [x * y + z, z * x + y, x * 1.375 + z] * 2)


def test_an_accumulator_without_a_value_is_reported():
    @pl.vector_function
    def function(a, b, out, n):
        x, on = vf.load_align(a), vf.create_mask()
        total = vf.mul_add_dst(x, x, on)
        vf.store_align(out, total, on)

    out, [finding] = launch(function)
    assert finding.kind == "uninitialized" and "mul_add_dst" in finding.sites[0].text
    assert np.isnan(out[:64]).all()


def test_merging_keeps_the_inactive_lanes():
    @pl.vector_function
    def function(a, b, out, n):
        x, some, on = vf.load_align(a), vf.update_mask(n), vf.create_mask()
        y = vf.load_align(b)
        z = vf.move(y)
        y = vf.add(x, x, some, mode=pl.MergeMode.MERGING)  # jumar: ignore[portability]
        vf.store_align(out + 128, vf.move_merg(z, x, some), on)
        vf.store_align(out + 192, vf.move_acc(z, x, some), on)
        z = vf.move(x, some)
        vf.store_align(out, y, on)
        vf.store_align(out + 64, z, on)

    a, b, active = sample(F32, 1), sample(F32, 2), np.arange(64) < ACTIVE
    assert_same(run(function, F32, a, b, ACTIVE), [np.where(active, new, b) for new in (a + a, a, a, a)])


@pytest.mark.parametrize("dtype", [I32, U32])
def test_long_products(dtype):
    @pl.vector_function
    def function(a, b, out, n):
        low, high = vf.mull(vf.load_align(a), vf.load_align(b), vf.create_mask())
        vf.store_align(out, low, high, vf.create_mask(), dist=pl.StoreDist.INTLV)

    a, b, wide = sample(dtype, 1), sample(dtype, 2), I64 if dtype.signed else pl.DT_UINT64
    assert_same(run(function, dtype, a, b, result=wide), a.astype(numpy_type(wide)) * b)


@pytest.mark.parametrize(
    ("op", "start", "rule"),
    [(vf.addc, pl.MaskPattern.ALLF, np.add), (vf.subc, pl.MaskPattern.ALL, np.subtract)],
)
def test_carries_chain_into_64_bit_arithmetic(op, start, rule):
    @pl.vector_function
    def function(a, b, out, n):
        on = vf.create_mask()
        a_low, a_high = vf.load_align(a, dist=pl.LoadDist.DINTLV_B32, dtype=U32)
        b_low, b_high = vf.load_align(b, dist=pl.LoadDist.DINTLV_B32, dtype=U32)
        carry, low = op(a_low, b_low, vf.create_mask(pattern=start), on)
        carry, high = op(a_high, b_high, carry, on)
        vf.store_align(out, low, high, on, dist=pl.StoreDist.INTLV_B32)

    a, b = sample(I64, 1, 64), sample(I64, 2, 64)
    b[:2] = a[0], -a[1]
    assert_same(run(function, I64, a, b), rule(a, b))


def test_shifts_by_lane_and_beyond_the_width():
    @pl.vector_function
    def function(a, b, out, n):
        x, counts, on = vf.load_align(a), vf.load_align(b), vf.create_mask()
        vf.store_align(out, vf.shift_left(x, counts, on), on)
        vf.store_align(out + 64, vf.shift_right(x, counts, on), on)

    a, b = sample(I32), np.arange(64, dtype=np.int32)
    assert_same(run(function, I32, a, b), [a << b, a >> b])


@pytest.mark.parametrize("dtype", [F32, F16, BF16, U8, I16, I64])
def test_comparisons_and_select(dtype):
    width = lanes(dtype)

    @pl.vector_function
    def keep(out, x, chosen):
        vf.store_align(out, vf.select(x, vf.full(7, dtype=dtype), chosen), vf.create_mask(dtype=dtype))

    @pl.vector_function
    def function(a, b, out, n):
        x, y, some = vf.load_align(a), vf.load_align(b), vf.update_mask(n, dtype=dtype)
        keep(out, x, vf.eq(x, y, some))
        keep(out + width, x, vf.ne(x, y, some))
        keep(out + 2 * width, x, vf.lt(x, y, some))
        keep(out + 3 * width, x, vf.le(x, y, some))
        keep(out + 4 * width, x, vf.gt(x, 2, some))
        keep(out + 5 * width, x, vf.ge(x, n, some))

    a, b = sample(dtype, 1), sample(dtype, 2)
    b[::5] = a[::5]
    truths = [a == b, a != b, a < b, a <= b, a > 2, a >= ACTIVE]
    assert_same(run(function, dtype, a, b, ACTIVE), [np.where(zeroed(truth), a, 7) for truth in truths])


@pytest.mark.parametrize(("saturate", "greatest"), [(True, 65504), (False, np.inf)])
def test_fp16_overflow_follows_the_float_flag(saturate, greatest):
    @pl.vector_function
    def overflow(a, out):
        x, every = vf.load_align(a), vf.create_mask(dtype=F16)
        vf.store_align(out, vf.exp(x, every), every)
        vf.store_align(out + 128, vf.reduce_sum(x, every), every)

    def function(a, b, out, n):
        pl.set_saturation_flag(mode=pl.SaturationFlagMode.FLOAT, enable=saturate)
        overflow(a, out)

    assert_same(run(function, F16, np.full(128, 600, np.float16)), [greatest] * 129 + [0])
