"""What PyPTO Pro asks of statements, expressions and calls of functions. Each case is `<faulty|legal>`."""

import numpy as np
import pytest
from frontend.kernel_text import execute
from ir_only import assert_older_only, assert_rejected, notices_of, variants

from jumar.base.errors import PyptoProError

F, INT = "Vec[8, 64]:FP32", "Vec[8, 64]:INT32"
GROUP = "pl.make_tile_group(type=pl.TileType(shape=[1, 8], dtype=pl.DT_FP32), addrs=0, depth=2)"
HELPER = "@pl.vector_function(mode='simt')\ndef helper"


def in_threads(body="pass", argument=F, above=""):
    head = "@pl.vector_function(mode='simt', max_threads=32)\ndef threads(t):"
    return f"{above}\n{head} {body}\n--\nvector:threads[1]({argument})"


EVERY_VERSION_REJECTS = {
    "x: int<| = 1>": "needs a value",
    "x, y = n<|, n>": "only a tuple can be unpacked",
    "x = (<|1, 2>)[n]": "an empty tuple",
    "k = <0.0|0>\nx = (1, 2)[k]": "must be an integer",
    "k = 1, 2\nx = k[0<, 1|>]": "one integer index",
    "x = n <is|==> n": "only with None",
    "x = <(p + 1)|p> is None": "only a plain name",
    "x = <None is p|p is None>": "only a plain name",
    "x = n<.real|>": "no attribute `real`",
    "x = n in <n|(1, 2)>": "in a list or a pl.range",
    "x = <pl.constexpr(n)|n>": "compile-time constant",
    f"t = {F}\nx = t[0:1<|, 0:8>]": "two ranges",
    "with pl.section_vector()<, pl.section_cube()|>: pass": "one section",
    "for i<, j|> in pl.range(2): pass": "must be one name",
    "for i in pl.range(<|2>): pass": "1 to 3 arguments",
    "x = pl.make_tuple(<|a=n>)": "at least one keyword",
    "s = pl.struct('S'<|, a=1>)": "at least one keyword",
    "s = pl.struct('<1S|S1>', a=1)": "an identifier",
    "s = pl.struct_array(<n|2>, 'S', a=1)": "size must be a compile-time",
    "s = pl.struct_array(<0|1>, 'S', a=1)": "size must be in",
    "s = pl.struct('S', a=1)\ns.a = <'a'|n>": "expected a number",
    "s = pl.struct('S', a=[1, 2])\ns.a = [1<|, 2>]": "expects 2 elements",
    in_threads(argument="Vec[16, 16]:FP16(layout=pl.<NZ|ND>)"): "the ND layout",
    in_threads(argument="<Mat|Vec>[16, 16]:FP16"): "must be in Vec",
    in_threads(argument="GM[8, 64]:<FP4E2M1|UINT8>"): "less than a byte",
    in_threads("x = t[<0:1, 0:8|0, 0>]"): "cannot be sliced",
    in_threads("x = pl.<max|simt.max>(t[0, 0], 1.0)"): "use pl.simt.max",
    in_threads("x = pl.simt.thread_idx().<w|z>"): "no field `w`",
    in_threads("x = pl.simt.exp(<*[t[0, 0]]|t[0, 0]>)"): r"cannot have `\*`",
    in_threads("pl.simt.atomic_add(t, [0, <True|1>], 1.0)"): "not a bool",
    in_threads("pl.simt.atomic_add(t, <0|[0, 0]>, 1.0)"): "a list of integers",
    in_threads("pl.simt.atomic_add(t, [0, <64|63>], 1.0)"): "out of range",
    in_threads("pl.simt.atomic_add(t, [0<|, 0>], 1.0)"): "has rank 2",
    in_threads("pl.simt.atomic_add(t, [<-1|1>, 0], 1.0)"): "non-negative",
    in_threads("pl.simt.atomic_add(t<[0, 0]|>, [0, 0], 1.0)"): "a Tile or Tensor",
    in_threads("pl.simt.atomic_add(t, [0, 0], <1.0|1>)", INT): "must be an integer",
    in_threads("pl.simt.atomic_add(t, [0, 0], 2**<40|30>)", INT): "out of range",
    in_threads("pl.simt.atomic_add(t, [0, 0], pl.simt.<linear_thread_idx|lane_id>())", INT): "DT_UINT32",
    in_threads("pl.simt.atomic_add(t, [0, 0], 1)", "<Vec|GM>[8, 64]:INT64"): "unsupported dtype DT_INT64",
    in_threads("x = pl.simt.warp_all(t[0, 0]<| == 0>)"): "predicate has unsupported dtype",
    in_threads("x = pl.simt.warp_shfl(t[0, 0], <32|31>)"): "src_lane must be in",
    in_threads("x = pl.simt.warp_shfl(t[0, 0], <1.0|1>)"): "src_lane must be an integer",
    in_threads("x = pl.simt.warp_shfl(t[0, 0], 0, <3|4>)"): "width must be one of",
    in_threads("x = pl.simt.warp_shfl(t[0, 0], 0)", "Vec[8, 64]:<INT16|FP16>"): "unsupported dtype DT_INT16",
    in_threads("x = pl.simt.warp_shfl_up(t[0, 0], <32|31>)"): "delta must be in",
    in_threads("x = pl.simt.warp_shfl_<up|xor>(t[0, 0], pl.simt.lane_id())"): "delta has unsupported dtype",
    in_threads("x = pl.simt.warp_shfl_xor(t[0, 0], <8|7>, 8)"): "lane_mask must be in",
    in_threads("x = pl.simt.cast(t[0, 0], pl.DT_FP16, mode=<1|pl.RoundMode.CAST_ODD>)"): "a RoundMode",
    in_threads("x = pl.simt.cast(t[0, 0], <1|pl.DT_FP16>)"): "a DataType",
    in_threads("x = pl.simt.cast(t[0, 0], pl.DT_<INT8|INT32>)"): "does not support DT_FP32 to DT_INT8",
    in_threads("x = pl.simt.bitcast(t[0, 0], pl.DT_<INT16|INT32>)"): "the same bit width",
    in_threads("x = pl.simt.max(t[0, 0], <pl.simt.lane_id()|t[0, 1]>)"): "but lhs has DT_FP32",
    in_threads("x = pl.simt.exp(t<|[0, 0]>)"): "must be a scalar",
    in_threads("helper(t[0, 0])", above=f"{HELPER}(a):\n  if a: return a\n  return <1|-a>"): "on one path",
    in_threads("helper(t[0, 0])", above=f"{HELPER}(a) -> pl.DT_<INT32|FP32>: return a"): "its annotation",
    in_threads(
        "helper(t)", above="@pl.vector_function(mode='simt'<, max_threads=1|>)\ndef helper(a): pass"
    ): "cannot be called like this",
    in_threads(argument=f"<t=|>{F}"): "cannot have keywords",
    in_threads("helper(t)", above=f"{HELPER}(a<=1|>): pass"): "cannot have defaults",
    in_threads("helper(t)", above="@pl.vector_function(mode='<simd|simt>')\ndef helper(a): pass"): "inside",
    "@pl.vector_function(mode='<simd|simd_tile>')\ndef inner(t): pass\n"
    f"@pl.vector_function(mode='simd_tile')\ndef outer(t): inner(t)\n--\nouter({F})": "made of register ops",
    "@pl.vector_function(mode='simd_tile')\ndef inner(t<=1|>): pass\n--\ninner(n)": "cannot have defaults",
}

ONLY_THE_NEWEST_REJECTS = {
    "x = vf.full(<pl.astype(n, pl.DT_INT32)|n>, dtype=pl.DT_INT32)": "astype inside a vector function",
    "x = vf.update_mask(pl.<ceildiv|min>(n, 2), dtype=pl.DT_FP32)": "ceildiv inside a vector function",
    "x = vf.full(<pl.get_block_idx()|pl.const(1, pl.DT_INT32)>, dtype=pl.DT_INT32)": "get_block_idx inside",
    f"@pl.vector_function\ndef f(t): x = t<.next()|>\n--\nf({GROUP}<|.next()>)": "next inside",
    "@pl.vector_function\ndef f(count<=1|>): pass\n--\nf(<|1>)": "with a default",
}

THE_NEWEST_TAKES = [
    f"@pl.vector_function\ndef f(t, count): pass\n--\nf(count=n, t={F})",
    in_threads("helper(b=1, a=t)", above=f"{HELPER}(a, b): a[0, b] = 0.0"),
    in_threads("x = twice(t[0, 0])", above="def twice(a): return a + a"),
    "x = vf.update_mask(pl.ceildiv(100, 2), dtype=pl.DT_FP32)",
]


@pytest.mark.parametrize("case", EVERY_VERSION_REJECTS)
def test_a_rule_of_every_version_is_an_error(case):
    assert_rejected(case, EVERY_VERSION_REJECTS[case])


@pytest.mark.parametrize("case", ONLY_THE_NEWEST_REJECTS)
def test_a_newer_rule_warns_and_strict_enforces_it(case):
    assert_older_only(case, ONLY_THE_NEWEST_REJECTS[case])


@pytest.mark.parametrize("lines", THE_NEWEST_TAKES)
def test_what_is_near_a_rule_and_legal_passes(lines):
    assert notices_of(lines, strict=True) == []


def test_threads_take_an_image_as_the_plain_tensor_that_it_is():
    head = "@pl.jit(mode='simt', max_threads=32)\n"
    head += "def kernel(x: pl.Tensor[[1, 2, 16, 16], pl.DT_FP32, pl.<NZ|NCHW>])"
    faulty, twin = (execute(text)["kernel"] for text in variants(f"{head}: x[0, 1, 2, 3] = 1.0"))
    image = np.zeros((1, 2, 16, 16), np.float32)
    with pytest.raises(PyptoProError, match="the ND layout"):
        faulty[1, 1](image)
    twin[1, 1](image)
    assert np.argwhere(image).tolist() == [[0, 1, 2, 3]]


def test_a_block_has_at_most_2048_threads():
    faulty, twin = variants("f = pl.vector_function(print, mode='simt', max_threads=<2049|2048>)")
    with pytest.raises(PyptoProError, match="max_threads must be"):
        execute(faulty)
    assert execute(twin)["f"].max_threads == 2048


def test_the_older_launch_takes_its_arguments_as_a_tuple():
    case = in_threads().replace(f"threads[1]({F})", f"pl.simt.launch(threads, threads=1, args=({F}<|,>))")
    faulty, twin = variants(case)
    with pytest.raises(PyptoProError, match="as a tuple"):
        notices_of(faulty)
    assert ["simt.launch" in notice.message for notice in notices_of(twin)] == [True]
