"""What no version of PyPTO Pro compiles is rejected at its line. Its twin passes."""

import textwrap

import numpy as np
import pytest
from frontend.kernel_text import execute
from pypto_pro import _errors as errors

import jumar
from jumar import findings

PRELUDE = """
Space = pl.MemorySpace

def group(space, shape, ids, address=0, dtype=pl.DT_FP32, layout=None, forward=None, backward=None):
    kind = pl.TileType(shape=shape, dtype=dtype, target_memory=space, layout=layout)
    return pl.make_tile_group(type=kind, addrs=address, mutex_ids=ids, fwd_ids=forward, bwd_ids=backward)

def plus(a, b=1):
    return a + b

def named_plus(a, *, b=1):
    return a + b

@pl.pipeline.stage
def produce(shared):
    pl.expands(shared.next(), 1.0)

@pl.pipeline.stage
def consume(shared, sums):
    pl.move(shared.next(), sums.next())

@pl.pipeline.stage
def idle():
    pass

@pl.pipeline.stage
def rest():
    pass
"""
HEAD = "def kernel(out: pl.Tensor[[1, 64], pl.DT_FP32], n: pl.DT_INT64):\n"
VECTOR = "with pl.section_vector(): "
CUBE = "with pl.section_cube(): "


def block(*lines, depth=1):
    return textwrap.indent("\n".join(lines), "    " * depth) + "\n"


def in_kernel(*lines):
    return f"@pl.jit\n{HEAD}    with pl.section_vector():\n{block(*lines, depth=2)}"


def in_vector_function(*lines):
    mask = "pl.Vf.update_mask(count, dtype=pl.DT_FP32)"
    store = f"pl.Vf.store_align(tile, pl.Vf.full(1.0, dtype=pl.DT_FP32), {mask})"
    function = f"@pl.vector_function\ndef fill(tile, n):\n{block('count = 64', *lines, store)}"
    return function + in_kernel("fill(group(Space.Vec, [1, 64], [0]).next(), n)")


def in_pipeline(*lines):
    start = block(
        "shared = group(Space.Vec, [16, 16], [0, 1], 0, pl.DT_FP32, None, [0, 1], [2, 3])",
        "sums = group(Space.Acc, [16, 16], [2])",
        "first = shared[0]",
        "for turn in pl.range(2):",
    )
    return f"@pl.jit(pipeline=pl.pipeline.PipelineConfig(preload=0))\n{HEAD}{start}{block(*lines, depth=2)}"


def in_gemm(operands, options="", layout="None", depth=64):
    return f"@pl.jit\n{HEAD}    with pl.section_cube():\n" + block(
        f"a = group(Space.Mat, [64, 64], [0, 1], 0, pl.DT_FP16, {layout})",
        "b = group(Space.Mat, [64, 64], [2], 0x8000, pl.DT_FP16)[0]",
        f"left = group(Space.Left, [64, {depth}], [3], 0, pl.DT_FP16)",
        f"right = group(Space.Right, [{depth}, 64], [4], 0, pl.DT_FP16)",
        "sums = group(Space.Acc, [64, 64], [5, 6])",
        f"pl.gemm({operands}, b, l0a=left, l0b=right, {options})",
        depth=2,
    )


FILL, DRAIN = VECTOR + "produce(shared)", CUBE + "consume(shared, sums)"
CHAIN = in_pipeline("ahead = turn + 1", FILL, DRAIN, "behind = turn")
ADDED = in_kernel("out[0, 0] = plus(n, 2)")
CLAMPED = in_vector_function(
    "count = pl.min(n, 64)", "wide = False", "if n > 1: wide = True", "if wide: pass"
)
FIXED = "sums[0], a[0]"
Unsupported, Invalid = errors.NotSupported, errors.InvalidOperation

# The text, the words on the line that is named, the error, and the twin.
CASES = [
    (in_kernel("out[0, 0] = plus(n, b=2)"), "b=2", Unsupported, ADDED),
    (in_kernel("out[0, 0] = plus(*(n, 2))"), "*(n, 2)", Unsupported, ADDED),
    (in_kernel("out[0, 0] = named_plus(n)"), "named_plus", Unsupported, ADDED),
    (in_vector_function("count = plus(n)"), "plus", Invalid, CLAMPED),
    (in_vector_function("if n > 9: return"), "return", Invalid, CLAMPED),
    (in_vector_function("if n > 1: count = 8"), "if n > 1", Unsupported, CLAMPED),
    (in_vector_function("count = 8 if n else 9"), "8 if n", Unsupported, CLAMPED),
    (in_vector_function("for i in pl.range(0, 8, n): pass"), "pl.range", Unsupported, CLAMPED),
    (in_pipeline(FILL, "ahead = turn + 1", DRAIN), "ahead", Invalid, CHAIN),
    (in_pipeline(FILL + "; ahead = turn", DRAIN), "ahead", Invalid, CHAIN),
    (in_pipeline("shared.next()", FILL, DRAIN), "shared.next", Invalid, CHAIN),
    (in_pipeline(FILL, DRAIN, VECTOR + "pl.expands(first, 0.0)"), "first, 0.0", Invalid, CHAIN),
    (in_pipeline(FILL, CUBE + "idle()"), "fwd_ids", Invalid, CHAIN),
    (in_pipeline(FILL, CUBE + "idle()", VECTOR + "rest()", DRAIN), "fwd_ids", Invalid, CHAIN),
    (in_pipeline(VECTOR + "idle()", CUBE + "idle()"), CUBE, Invalid, CHAIN),
    (in_gemm(FIXED, "splitk=32"), "gemm", errors.InvalidVal, in_gemm(FIXED, "splitk=32", depth=32)),
    (in_gemm("sums[n], a[0]", "splitn=64"), "gemm", Unsupported, in_gemm(FIXED, "splitn=64")),
    (in_gemm("sums[0], a[n]", "trans_a=True"), "gemm", Unsupported, in_gemm(FIXED, "trans_a=True")),
    (in_gemm(FIXED, "trans_a=True", "pl.ZN"), "gemm", Unsupported, in_gemm(FIXED, "", "pl.ZN")),
]


def launch(text, n=1):
    kernel = execute(PRELUDE + text)["kernel"]
    with findings.capture() as found:
        kernel[1](np.zeros((1, 64), np.float32), n)
    return found


@pytest.mark.parametrize(("text", "words", "error", "twin"), CASES, ids=range(len(CASES)))
def test_no_version_compiles(text, words, error, twin):
    with pytest.raises(error) as raised:
        launch(text)
    assert words in raised.value.location.text
    with jumar.options(strict=True):
        launch(twin)


@pytest.mark.parametrize("leaving", [["if turn == n: return"], ["for inner in pl.range(n): return"]])
def test_a_pipelined_loop_is_left_by_break_and_not_by_return(leaving):
    with pytest.raises(errors.NotSupported, match="would skip the stages") as raised:
        launch(in_pipeline(FILL, DRAIN, *leaving))
    assert "return" in raised.value.location.text
    assert not launch(in_pipeline(FILL, DRAIN, "if turn == n: break") + "    return\n")


@pytest.mark.parametrize(("n", "wraps"), [(-1, True), (0, False), (65535, False), (65536, True)])
def test_a_vector_function_counts_in_sixteen_bits(n, wraps):
    found = launch(in_vector_function("for i in pl.range(n): pass"), n)
    assert [(f.kind, f.severity, f"is {n}." in f.message) for f in found] == [
        ("misuse", "error", True)
    ] * wraps
    assert not launch(in_vector_function("for i in pl.range(pl.min(pl.max(n, 0), 9)): pass"), n)


def test_the_newest_has_no_simt_launch_in_a_pipelined_kernel():
    threads = "@pl.vector_function(mode='simt', max_threads=1)\ndef threads(): pass\n"
    [finding] = launch(threads + CHAIN + block(VECTOR + "threads[1]()"))
    assert finding.kind == "portability" and "SIMT launch in a pipelined kernel" in finding.message
    assert not launch(threads + in_kernel("threads[1]()"))
