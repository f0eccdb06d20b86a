"""Operands that the chip cannot take: misaligned, overlapping, or with arguments that it ignores."""

import numpy as np
import pytest
from helpers.verdicts import assert_clean, expect, found, ramp, vec, zeros
from tile_runner import F32, Given, random, run, run_reporting

import jumar.language as pl
from jumar.base.errors import InvalidArgument, InvalidShape, InvalidVal

Rows = pl.Tensor[[pl.DYNAMIC, 64], pl.DT_FP32]


def verdicts(code, **operands):
    return [(finding.severity, finding.message) for finding in run_reporting(code, **operands)]


def slot(kind, mutex):
    return pl.make_tile_group(type=kind, addrs=mutex * 0x4000, mutex_ids=[mutex]).current()


@pytest.mark.parametrize(
    "code",
    [
        "pl.add(a[:, 8:16], a[:, seven:15], 1.0)",
        "pl.expands(a[:, 3:11], 1.0)",
        "pl.sum(b, a[:, 4:], b, dim=1)",
        "pl.store(pl.make_tensor(memory, [8, 8], dtype=pl.DT_FP32), a[:, 1:9], [0, 0])",
        "pl.load(a[:, 1:9], pl.make_tensor(memory, [8, 8], dtype=pl.DT_FP32), [0, 0])",
    ],
)
def test_a_slice_must_start_on_a_block(code):
    [(severity, message)] = verdicts(code, a=ramp(8, 64), b=zeros(1, 64))
    assert severity == "error" and "multiple of 32 bytes" in message


def test_a_tile_must_be_whole_blocks_wide():
    with pytest.raises(InvalidShape, match=r"round it up to multiples of \[1, 8\]"):
        run("pl.exp(a, a)", a=zeros(8, 5))


def test_a_fractal_has_one_of_three_sizes():
    assert vec(8, 8, fractal=512).fractal == 512
    with pytest.raises(InvalidVal, match="32, 512 or 1024"):
        vec(8, 8, fractal=16)


@pytest.mark.parametrize(
    "code",
    [
        "pl.add(a[1:, :], a[:63, :], 1.0)",
        "pl.cast(a, pl.reinterpret(a, dtype=pl.DT_FP16, shape=[64, 64]))",
        "pl.transpose(pl.reinterpret(a, shape=[64, 64]), a)",
        "pl.expand_sub(a, a, a[0:1, :], dim=1)",
        "pl.gather(a, a, indices)",
        "pl.scatter(a, a, indices)",
        "pl.mrgsort(pl.reinterpret(a, shape=[1, 256]), pl.reinterpret(a, shape=[1, 256]), block_len=64)",
    ],
)
def test_a_result_must_not_overwrite_what_is_still_to_be_read(code):
    [(severity, message)] = verdicts(code, a=ramp(64, 64), indices=random(np.int32, (64, 64), 0, 4096))
    is_in_order = code.startswith(("pl.add", "pl.cast"))  # the order of the others is not published
    assert severity == ("error" if is_in_order else "warning") and "may not have read yet" in message


def test_one_register_may_be_widened_in_place():
    code = "pl.cast(a, pl.reinterpret(a, dtype=pl.DT_FP16, shape=[1, 64]))"
    assert [severity for severity, _ in verdicts(code, a=ramp(1, 64))] == ["warning"]


def test_a_result_may_trail_its_source_or_lie_between_its_rows():
    a, before = ramp(8, 64), ramp(8, 64)
    run("pl.add(a[:, 32:], a[:, :32], 1.0); pl.add(a[:7, :], a[1:, :], 0.0)", a=a)
    assert a[:7].tolist() == np.hstack([before[1:, :32], before[1:, :32] + 1]).tolist()
    a = ramp(8, 64)
    run("pl.cast(pl.reinterpret(a, dtype=pl.DT_FP16, shape=[8, 64]), a)", a=a)
    assert a.view(np.float16).ravel()[:512].tolist() == before.ravel().tolist()


def test_a_source_must_cover_the_result():
    [(severity, message)] = verdicts("pl.exp(b, a)", a=Given(ramp(8, 64), (3, 64)), b=zeros(8, 64))
    assert severity == "warning" and "[8, 64]" in message and "`a` is [3, 64]" in message
    assert not verdicts("pl.exp(b, a)", a=ramp(8, 64), b=Given(zeros(8, 64), (3, 64)))


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("pl.div(a, a, seven - 7)", "by zero"),
        ("pl.rem(a, a, 0)", "by zero"),
        ("pl.shl(a, a, 32)", "0 to 31"),
        ("pl.shr(a, a, -seven)", "0 to 31"),
        ("pl.gather(b, a, a, offset=8)", "offset=8 has no effect"),
    ],
)
def test_what_the_chip_ignores_or_leaves_undefined(code, words):
    [(severity, message)] = verdicts(code, a=ramp(8, 8, dtype=np.int32) - 1, b=zeros(8, 8, dtype=np.int32))
    assert severity == ("warning" if "gather" in code else "error") and words in message


def test_a_store_from_ub_has_no_phase():
    store = "pl.store(pl.make_tensor(memory, [8, 8], dtype=pl.DT_FP32), a, [0, 0], phase={})"
    [(severity, message)] = verdicts(store.format("pl.STPhase.Final"), a=random(F32, (8, 8)))
    assert severity == "warning" and "no effect" in message
    with pytest.raises(InvalidArgument, match="STPhase"):
        run(store.format("'final'"), a=random(F32, (8, 8)))


def test_a_packed_nz_tile_cannot_be_stored():
    @pl.jit
    def pack(x: Rows, out: pl.Tensor[[16, 64], pl.DT_FP32, pl.NZ], moved_rows: pl.DT_INT32):
        with pl.section_vector():
            flat, fractals = slot(vec(32, 64), 0), slot(vec(32, 64, layout=pl.NZ), 1)
            pl.load(flat, x, [0, 0])
            pl.expands(pl.reinterpret(fractals, layout=pl.ND), 0.0)
            pl.set_validshape(flat, [moved_rows, 64])
            pl.set_validshape(fractals, [moved_rows, 64])
            pl.move(fractals, flat)
            pl.set_validshape(fractals, [16, 64])
            pl.store(out, fractals, [0, 0])

    x, out = ramp(32, 64), zeros(16, 64)
    expect(found(pack, x, out, 16), "misuse error", "pl.store", says="pitch of 16", fix="full valid shape")
    assert_clean(pack, x, out, 32)
    assert out.reshape(8, 16, 8).transpose(1, 0, 2).reshape(16, 64).tolist() == x[:16].tolist()
