"""The compiler's rules, op by op. Each case is `<faulty|legal>`, with words from its verdict."""

import dataclasses

import pytest
from frontend.kernel_text import execute
from ir_only import assert_older_only, assert_rejected, notices_of, variants

from jumar.base import options
from jumar.base.errors import PyptoProError
from jumar.runtime.parameters import parameter_for
from jumar.runtime.tiling import TilingKeyField


def on_tiles(op, count, faulty, legal, more="", shape="[8, 64]"):
    return f"pl.{op}({', '.join([f'Vec{shape}:<{faulty}|{legal}>'] * count)}{more})"


def reduction(op, faulty, legal, dim):
    types = f"<{faulty}|{legal}>"
    out = f"Vec{'[1, 64]' if dim else '[32, 1]'}:{types}"
    return f"pl.{op}({out}, Vec[32, 64]:{types}, Vec[32, 64]:{types}, dim={dim})"


def astype(source, target, option):
    return f"x = vf.astype(reg:{source}, m, dtype=pl.DT_{target}, {option})"


F, ACC, NZ = "Vec[8, 64]:FP32", "Acc[16, 16]:FP32", "(layout=pl.NZ)"
FACTORS = "Left[16, 16]:FP16, Right[16, 16]:FP16"
MX = "Left[16, 64]:FP8E5M2, Right[64, 16]:FP8E5M2, ScaleLeft[16, 2]:FP8E8M0, ScaleRight[2, 16]:FP8E8M0"
GROUPS = """row = pl.TileType(shape=[1, 8], dtype=pl.DT_FP32)
a = pl.make_tile_group(type=row, addrs=0, mutex_ids=[0])
b = pl.make_tile_group(type=row, addrs=32, mutex_ids=[<[1, 2]|1>])
"""
PAIR = variants(GROUPS)[1]
BLOCKS = "data_copy_mode=pl.DataCopyMode.DATA_BLOCK_COPY"
ON, OFF = "saturate=pl.SaturateMode.ON", "saturate=pl.SaturateMode.OFF"

ONLY_THE_NEWEST_REJECTS = {
    on_tiles("neg", 2, "INT64", "INT32"): "neg with DT_INT64",
    on_tiles("mul_add_dst", 3, "INT32", "FP32"): "mul_add_dst with DT_INT32",
    on_tiles("fused_mul_add", 3, "BF16", "FP16"): "fused_mul_add with DT_BF16",
    on_tiles("fused_mul_add_relu", 3, "INT32", "FP32"): "fused_mul_add_relu with DT_INT32",
    on_tiles("expand_mul", 3, "INT8", "INT16", ", dim=1"): "expand_mul with DT_INT8",
    on_tiles("partmul", 3, "UINT8", "INT16"): "partmul with DT_UINT8",
    reduction("sum", "BF16", "FP16", 1): "sum with DT_BF16",
    reduction("maximum", "UINT32", "INT32", 0): "maximum with DT_UINT32",
    reduction("minimum", "UINT16", "UINT8", 0): "minimum with DT_UINT16",
    "pl.argmin(Vec[1, 64]:INT32, Vec[8, 64]:<INT32|FP32>, dim=1)": "argmin with DT_INT32",
    "pl.argmax(Vec[1, 64]:UINT32, Vec[8, 64]:<BF16|FP16>, dim=1)": "argmax with DT_BF16",
    f"pl.argmax(Vec[8, 1]:INT32, {F}<, {F}|>)": "Leave out tmp",
    f"pl.maximum(Vec[8, 1]:FP32, {F}, Vec[8, 64]:<FP16|FP32>, dim=0)": "workspace of DT_FP16",
    f"pl.sum(Vec[1, 64]:FP32, {F}, {F}, dim=<True|1>)": "bool as dim",
    on_tiles("expand_div", 3, "BF16", "FP16", ", dim=1"): "expand_div with DT_BF16",
    on_tiles("gathermask", 2, "FP8E8M0", "HF8", ", pattern_mode=1"): "gathermask with DT_FP8E8M0",
    "pl.transpose(Vec[8, 8]:<INT32|FP32>, Vec[8, 8]:FP32)": "from DT_FP32 to DT_INT32",
    f"pl.transpose(Vec[64, <16|8>]:FP32, {F})": r"shape=\[64, 8\]",
    f"pl.cast(Vec[8, 64]:FP8E5M2, {F}, mode=pl.RoundMode.CAST_<ROUND|RINT>)": "with CAST_ROUND",
    f"pl.cast(Vec[8, 64]:FP16(valid_shape=[<5|4>, 8]), {F}(valid_shape=[4, 8]))": "valid_shape of",
    "pl.mrgsort(Vec[1, 8192]:FP32, Vec[1, 8192]:FP32, block_len=<8192|2048>)": "over 4095 records",
    f"pl.mrgsort2({', '.join(['Vec[1, 64]:FP32'] * 4)}, exhausted=<1|True>)": "number as exhausted",
    "pl.setval(Vec[8, 64]:FP16, 0, <1e9|1e4>)": "beyond the range of DT_FP16",
    f"pl.load({F}, GM[8, 64]:FP32, [<n == 1|n>, 0])": r"bool as offsets\[0\]",
    f"pl.insert({F}, {F}, [<False|0>, 0])": r"bool as offset\[0\]",
    f"pl.set_validshape({F}, [<True|1>, 8])": r"bool as shape\[0\]",
    "pl.load(Mat[32, 2]:FP8E8M0(layout=pl.ZZ), GM[32, 1, 2]:FP8E8M0, [0, 0, <n|0>])": "their last axis",
    "pl.dump_data(GM[8, 64]:<FP4E2M1|UINT8>)": "dump_data of a DT_FP4E2M1 tensor",
    "s = pl.struct('S', a=[<1|1.0>, 2.0])": "DT_INT64 and DT_FP32 in the field `a`",
    "s = pl.<struct('S', |make_tuple(>a=pl.struct('T', b=1))": "a struct as the field `a`",
    f"pl.gathermask(Vec[8, 32]:<UINT32|FP32>, {F}, pattern_mode=1)": "from DT_FP32 to DT_UINT32",
    f"pl.matmul_acc({ACC}, Acc[<32|16>, 16]:FP32, {FACTORS})": r"acc_tile of shape \[32, 16\]",
    "pl.set_validshape(Vec[8, 64]:FP32(valid_shape=[<4|-1>, -1]), [2, 2])": "fixes its valid_shape",
    "pl.load(Vec[<2|1>, 64]:FP32, GM[128]:FP32, [0])": "tensor of one axis",
    "pl.load(Mat[1, 16]:<FP32|INT64>(layout=pl.ND), GM[1, 16]:<FP32|INT64>, [0, 0])": "ND tile in L1",
    f"pl.store(GM[8, 64]:FP32, {F}, [0, 0]<, relu_pre_mode=pl.ReluPreMode.NoRelu|>)": "relu_pre_mode=",
    f"pl.move({F}, {F}<, phase=pl.STPhase.Unspecified|>)": "phase=",
    f"pl.store(GM[16, 16]:FP16, {ACC}, [0, 0], scale=<True|1.0>)": "bool as scale",
    on_tiles("move", 2, "INT64", "UINT32"): "move with DT_INT64",
    on_tiles("move", 2, "INT16", "FP16", ", [0, 0]"): "move with DT_INT16",
    on_tiles("insert", 2, "UINT8", "INT8", ", [0, 0]"): "insert with DT_UINT8",
    f"pl.move(Vec[16, 16]:<INT16|FP16>{NZ}, Vec[16, 16]:<INT16|FP16>)": "move with DT_INT16",
    "pl.move(Vec[16, 16]:FP16(layout=pl.<ZN|NZ>), Vec[16, 16]:FP16)": "from ND in UB to ZN",
    f"vector:pl.move(Mat[16, 16]:<INT32|FP32>, Vec[16, 16]:<INT32|FP32>{NZ})": "move with DT_INT32",
    f"vector:pl.insert(Mat[32, 32]:FP16, Vec[16, 16]:FP16{NZ}, [0, <8|16>])": "multiple of 16",
    f"pl.move(Vec[16, 16]:FP16{NZ}, Vec[16, 32]:FP16{NZ}, [0, <8|16>])": "multiple of 16",
    "pl.move(Vec[16, 16]:FP16, Acc[32, 16]:FP32, [16, 0]<, scale=2.0|>)": "offset and these options",
    f"pl.insert(Vec[32, 16]:FP16, {ACC}, [16, 0]<, phase=pl.STPhase.Final|>)": "offset and these options",
    "pl.move(Vec[16, 16]:FP32(layout=pl.<DN|ND>), Acc[32, 16]:FP32, [16, 0])": "to DN in UB",
    f"pl.insert(Mat[32, 16]:FP16(layout=pl.<ND|NZ>), {ACC}, [16, 0])": "to ND in L1",
    "x = vf.adds(reg:UINT32, <-1|4294967295>, m)": "Write 4294967295",
    "x = vf.full(<2147483648|-2147483648>, dtype=pl.DT_INT32)": "Write -2147483648",
    "x = vf.gt(reg:FP16, <-1e9|-1e4>, m)": "beyond the range of DT_FP16",
    astype("INT32", "UINT8", f"<{OFF}|{ON}>"): "saturate=OFF",
    "for i in pl.range(<n == 1|n>): pass": "bool as stop",
    "for i in pl.range(0, 4, <True|1>): pass": "bool as step",
    "for i in pl.range(0, <65535|65530>, 10):\n  x = vf.load_align(t)": "overflows to 65540",
    "pl.system.mutex_lock(pipe=pl.PipeType.V, mutex_id=<True|1>)": "bool as mutex_id",
    "pl.printf('<%.2f|%f>', 1.0)": "width or precision",
    "pl.pto_assert(n == 1, '<%5d|%d>', n)": "width or precision",
    f"pl.dump_data({F}, [4, 0], [<5|4>, 8])": "leaves axis 0",
    "pl.dump_data(GM[8, 8]:FP32, [0, <-1|0>], [1, n])": "leaves axis 1",
    "x = n / 2 if n else pl.astype(n, pl.DT_<FP16|FP32>)": "scalars of DT_FP16 and DT_FP32",
    "x = n / 2\nif n:\n  x = pl.astype(n, pl.DT_<BF16|FP32>)\ny = x + 1": "pl.astype",
    f"{PAIR}x = a<|[0]>\nif n:\n  x = b<|[0]>\ny = x": "between tile groups",
    f"{PAIR}x = a[0]\nif n:\n  x = <pl.make_tile(row, addr=64)|b[0]>\ny = x": "and one without",
}

EVERY_VERSION_REJECTS = {
    "x = <y = n|n>": "has one `=`",
    f"t = {F}\n<t[0, 0]|x>, y = 1, 2": "only into a tuple of plain names",
    "<(x, y)|x>, z = (1, 2), 3": "only into a tuple of plain names",
    "<[x, y]|x, y> = 1, 2": "only into a tuple of plain names",
    "s = pl.struct('S', a=1)\ns.a<: int|> = 2": "only a plain name can be annotated",
    f"both = [{F}, {F}]\npl.exp(<*both|both[0], both[1]>)": r"exp in a kernel cannot have `\*`",
    "s = pl.make_tuple(a=n, <**{'b': 1}|b=1>)": r"make_tuple in a kernel cannot have `\*`",
    "k = 3\nx = pl.<const|astype>(k, pl.DT_INT32)": "value must be written as a literal, not as `k`",
    "x = pl.const(<1 + 2|-3>, pl.DT_INT32)": "written as a literal",
    "x = pl.const(1, pl.DT_<FP8E5M2|FP16>)": "storage-only",
    "k = 2\ns = pl.struct_array(<k|2>, 'S', a=1)": "size must be written as a literal",
    "k = 'S'\ns = pl.struct(<k|'S'>, a=1)": "name must be written as a literal",
    "s = pl.struct('S', a=<pl.make_tuple(b=1)|[1]>)": "must be a scalar or a non-empty list",
    "s = pl.struct('S', <default|default_>=1)": r"`default` is a C\+\+ keyword",
    "s = pl.struct_array(2, '<union|Union>', a=1)": r"`union` is a C\+\+ keyword",
    f"{PAIR}x = pl.make_tile(row, addr=<False|0>)": "addr must be an integer, not a bool",
    f"{PAIR}x = pl.make_tile_group(type=row, addrs=0, depth=<True|1>)": "depth must be an integer, not",
    f"{PAIR}x = a[<n == 1|n>]": "tile group must be an integer, not a bool",
    "pl.set_saturation_flag(mode=pl.SaturationFlagMode.INT, enable=<n|True>)": "compile-time bool",
    "pl.dump_data(GM[8, 8]:FP32([16, <2|1>]), [0, 0], [1, 1])": "last stride",
    on_tiles("partmul", 3, "INT64", "INT32"): "unsupported dtype DT_INT64",
    f"pl.move(Mat[16, 16]:<FP32|FP16>, {ACC}, scale=2.0)": "cannot give DT_FP32 in L1",
    f"pl.matmul_mx({ACC}, {MX}, Bias[1, <32|16>]:FP32)": r"must have shape \[1, 16\]",
    f"pl.matmul_mx_acc({ACC}, Acc[<32|16>, 16]:FP32, {MX})": "acc_tile.* has shape",
    "t = Vec[1, <4|8>]:FP32": "32-byte blocks",
    "t = Vec[<4|8>, 1]:FP32": "32-byte blocks",
    "t = Mat[<8|16>, 16]:FP16": r"multiples of \[16, 16\]",
    "t = Right[<16|32>, 16]:INT8": r"multiples of \[32, 16\]",
    "t = Acc[16, <8|16>]:FP32": "whole fractals",
    f"t = Vec[16, <1|8>]:FP32{NZ}": "whole fractals",
    "t = Bias[<2|1>, 16]:FP32": r"\[1, N\]",
    "t = ScaleLeft[16, 2]:FP8E8M0(fractal=<512|32>)": "MX scales have 32 bytes",
    f"t = pl.reinterpret({F}, shape=[4, <4|8>])": "32-byte blocks",
    "pl.load(Mat[16, 16]:FP16(fractal=<1024|512>), GM[2, 8, 16]:FP16, [0, 0, 0], order=[0, 1, 2])": "512",
    "pl.init_output(GM[8, 8]:FP32, offset=<True|1>, size=4)": "bools",
    "g = GM[8, 8]:FP32\nx = g.shape[<n|1>]": "compile-time integer",
    f"pl.load({F}, GM[8, 8]:FP32, [0, 0], order=[<False|0>, 1])": "not bools",
    "for i in pl.range(2**<63|62>): pass": "each bound must be in",
    "x = <n|p> is None": "compared with None",
    f"{GROUPS}x = a[0] if n else b[0]": "1 for a, 2 for b",
    f"{GROUPS}x = a[0]\nif n:\n  x = b[0]\npl.expands(x, 1.0)": "numbers of mutex ids",
    "x = vf.load_align(<t[0:1, 0:8]|t, [0, 0]>)": "cannot be indexed",
    "x = vf.add(reg:INT32, reg:<UINT32|INT32>, m)": "DT_UINT32, but the first operand has DT_INT32",
    "x = vf.and_(reg:FP32, reg:<UINT32|FP32>, m)": "but the first operand has DT_FP32",
    "x = vf.xor(reg:<INT4|INT8>, reg:<INT4|INT8>, m)": "unsupported dtype DT_INT4",
    "x = vf.lt(reg:INT32, reg:<INT16|UINT32>, m)": "not as wide",
    "x = vf.select(reg:FP32, reg:<FP16|INT32>, m)": "not as wide",
    "x, y = vf.interleave(reg:FP32, reg:<FP16|INT32>)": "not as wide",
    "x = vf.shift_left(reg:UINT32, reg:<UINT32|INT32>, m)": "shift.* unsupported dtype DT_UINT32",
    "x = vf.reduce_sum(reg:INT64, m, datablock=<True|False>)": "unsupported dtype DT_INT64",
    "x = vf.histogram_acc(reg:UINT16, reg:<INT8|UINT8>, m)": "unsupported dtype DT_INT8",
    "x = vf.gather(t, reg:<INT32|UINT32>, m)": "index.* unsupported dtype DT_INT32",
    "vf.scatter(t, reg:FP32, reg:<INT32|UINT32>, m)": "index.* unsupported dtype DT_INT32",
    "x = vf.truncate(reg:FP32, m, round_mode=pl.VFRoundMode.CAST_<ROUND|CEIL>)": "CAST_ROUND is not",
    astype("FP16", "FP32", "round_mode=pl.VFRoundMode.CAST_<FLOOR|RINT>"): "CAST_FLOOR is not",
    astype("INT32", "INT16", "round_mode=pl.VFRoundMode.CAST_<TRUNC|RINT>"): "CAST_TRUNC is not",
    astype("BF16", "FP32", f"<{ON}|{OFF}>"): "saturate cannot be",
    astype("INT32", "FP32", f"<{ON}|{OFF}>"): "saturate cannot be",
    astype("BF16", "FP4E2M1", f"<{ON}|{OFF}>"): "saturate cannot be",
    astype("FP32", "FP8E5M2", f"<{OFF}|{ON}>"): "saturate cannot be",
    astype("FP32", "INT64", "layout=pl.CastLayout.<ONE|ZERO>"): "layout ONE",
    "x = vf.load_align(t<, block_stride=2|>)": "without an offset",
    "x, y = vf.load_align(t, 0, dist=pl.LoadDist.DINTLV_B32<, block_stride=2|>)": "to two registers",
    "vf.store_align(t, reg:FP32, reg:FP32, m, dist=pl.StoreDist.INTLV<, post_update=True|>)": "two registers",
    "vf.store_align(t, m<, block_stride=2|>)": "to a mask",
    f"vf.store_align(t, reg:<INT64|INT32>, m, {BLOCKS}, block_stride=1)": "unsupported dtype DT_INT64",
}

THE_NEWEST_TAKES = [
    "x = vf.abs_sub(reg:INT64, reg:INT64, m)",
    f"pl.row_max(Vec[8, 1]:FP32, {F}, Vec[8, 64]:FP16)",
    f"pl.mul_cast(Vec[8, 64]:FP8E5M2, {F}, {F}, target_type=pl.DT_FP8E5M2)",
    f"pl.set_validshape({F}, [0, 8])",
    "x = n if n else pl.astype(n, pl.DT_INT16)",
    f"pl.move(Vec[32, 16]:FP32, {ACC})",
    "x = pl.const(float('-inf'), pl.DT_FP32)",
    "x = pl.TileType(**{'shape': [8, 8], 'dtype': pl.DT_FP32})",
    "t = Mat[1, 16]:FP16",
    f"t = Vec[17, 16]:FP16{NZ}",
    "t = Vec[1, 32]:FP4E2M1",
]


@pytest.mark.parametrize("case", ONLY_THE_NEWEST_REJECTS)
def test_a_newer_rule_warns_and_strict_enforces_it(case):
    assert_older_only(case, ONLY_THE_NEWEST_REJECTS[case])


@pytest.mark.parametrize("case", EVERY_VERSION_REJECTS)
def test_a_rule_of_every_version_is_an_error(case):
    assert_rejected(case, EVERY_VERSION_REJECTS[case])


@pytest.mark.parametrize("lines", THE_NEWEST_TAKES)
def test_what_is_near_a_rule_and_legal_passes(lines):
    assert notices_of(lines, strict=True) == []


@pytest.mark.parametrize(
    ("parameters", "words"),
    [
        ("<t: Tiling, n: int|n: int, t: Tiling>", "`t`: tiling data must be the last"),
        ("<t: Tiling, |>u: Tiling", "`t`: tiling data must be the last"),
        ("n<|: int>", "`n`: its type annotation is missing"),
        ("n: pl.DT_<FP8E5M2|FP16>", "`n`: a scalar cannot have the type DT_FP8E5M2"),
    ],
)
def test_the_rules_of_a_signature(parameters, words):
    head = "import dataclasses\n@dataclasses.dataclass\nclass Tiling:\n  n: int\n@pl.jit\n"
    texts = variants(f"{head}def kernel(p: pl.Ptr[pl.DT_INT8], {parameters}): pass")
    faulty, twin = (execute(text)["kernel"] for text in texts)
    with pytest.raises(PyptoProError, match=words):
        faulty.signature({})
    assert twin.signature({}).parameters


def test_a_tiling_class_names_each_field_once():
    @dataclasses.dataclass
    class Twice:
        rows: int
        rows: float  # noqa: PIE794

    @dataclasses.dataclass
    class Once:
        rows: int
        scale: float

    with pytest.raises(PyptoProError, match="Twice has the field rows twice"):
        parameter_for("tiling", Twice)
    assert list(parameter_for("tiling", Once).fields) == ["rows", "scale"]


def test_a_scalar_is_annotated_with_its_bare_dtype():
    faulty, twin = variants("@pl.jit\ndef kernel(n: <pl.Scalar[pl.DT_INT32]|pl.DT_INT32>): pass")
    with pytest.raises(PyptoProError, match="write pl.DT_INT32 alone"):
        execute(faulty)["kernel"].signature({})
    assert execute(twin)["kernel"].signature({}).parameters


def test_a_kernel_declares_no_result():
    texts = variants("@pl.jit\ndef kernel(p: pl.Ptr[pl.DT_INT8]) -> <pl.DT_INT32|None>: pass")
    faulty, twin = (execute(text)["kernel"] for text in texts)
    with pytest.raises(PyptoProError, match="returns no value"):
        faulty.build({}, {}, options.current())
    assert twin.build({}, {}, options.current()).cores


def test_a_tiling_key_field_does_not_hide_a_global():
    head = "class Key:\n  ROWS = Field(bits=1, values=[8, 16])\n@pl.jit(tiling_key=Key)\n"
    faulty, twin = variants(f"<ROWS|MOST_ROWS> = 16\n{head}def kernel(p: pl.Ptr[pl.DT_INT8]): pass")
    with pytest.raises(PyptoProError, match="field `ROWS` of kernel has the name of a variable"):
        execute(faulty, Field=TilingKeyField)
    assert list(execute(twin, Field=TilingKeyField)["kernel"].tiling_key.fields) == ["ROWS"]
