"""What each op asks of the kinds, types and places of its operands. Each case is `<faulty|legal>`."""

import pytest
from ir_only import assert_older_only, assert_rejected, notices_of

from jumar.base.errors import InvalidVal

F, INT, ROW = "Vec[8, 64]:FP32", "Vec[8, 64]:INT32", "Vec[8, 1]:FP32"
G, ACC, MASK = "GM[64, 64]:FP32", "Acc[32, 32]:FP32", "Vec[8, 32]:UINT8"
FLOAT_OR_NOT, INDICES_OR_NOT = "Vec[8, 64]:<INT32|FP32>", "Vec[8, 64]:<FP32|INT32>"
FACTORS, MX = "Left[32, 32]:FP16, Right[32, 32]:FP16", "Left[32, 64]:FP8E5M2, Right[64, 32]:FP8E5M2"
SCALE_A, SCALE_B = "ScaleLeft[32, 2]:FP8E8M0", "ScaleRight[2, 32]:FP8E8M0"
SCALED = f"pl.store(GM[64, 64]:INT8, {ACC}, [0, 0], scale="
MERGED = "pl.load(Mat[16, 16]:FP16, GM[2, 8, 16]:"
TYPE = "pl.TileType(shape=[8, 64], dtype=pl.DT_FP32)"
GROUP = f"g = pl.make_tile_group(type={TYPE}, addrs=0, "
MX_GROUPS = """a = pl.make_tile_group(type=pl.TileType(shape=[32, 64], dtype=pl.DT_FP8E5M2,
  target_memory=pl.MemorySpace.Left), addrs=0, depth=2)
s = pl.make_tile_group(type=pl.TileType(shape=[32, 2], dtype=pl.DT_FP8E8M0,
  target_memory=pl.MemorySpace.ScaleLeft), addrs=<0|[0, 128]>, depth=2)
"""
IMAGE, WEIGHTS = "(layout=pl.Layout.NC1HWC0)", "(layout=pl.Layout.FRACTAL_Z)"


def img2col(source=f"Mat[1, 1, 8, 8, 16]:FP16{IMAGE}", target="Left[64, 144]:FP16", pos_m="0", **window):
    fields = {
        "kernel": "[3, 3]",
        "stride": "[1, 1]",
        "dilation": "[1, 1]",
        "padding": "[1, 1, 1, 1]",
    } | window
    config = ", ".join(f"{name}={value}" for name, value in fields.items())
    return f"pl.img2col({target}, {source}, config=pl.Img2ColConfig({config}), pos_m={pos_m}, pos_k=0)"


TRANSFERS = {
    f"pl.load({F}, <{F}|{G}>, [0, 0])": "src_tensor .* must be a Tensor",
    "pl.load(Vec[8, 64]:<INT4|INT8>, GM[64, 64]:<INT4|INT8>, [0, 0])": "unsupported dtype DT_INT4",
    f"pl.load({F}, {G}, [<0.0|0>, 0])": r"offsets\[0\] must be an integer",
    f"pl.load({F}, {G}, [0, 0], order=[<1|0>, 1])": "different axes",
    f"pl.load({F}, {G}, [0, 0], order=[0, <2|1>])": r"axis must be in \[0, 1\]",
    f"pl.load({F}, {G}, [0, 0], order=[<n|0>, 1])": "axis must be a compile-time",
    f"pl.load({F}, {G}, [0, 0], order=[0<|, 1>])": "order must have 2 elements",
    f"pl.load({F}, {G}, [0, 0], l2_cache_mode=pl.T<Store|Load>L2Hint.NotAllocClean)": "a pl.TLoadL2Hint",
    "pl.load(Vec[1, 64]:FP32, GM[64]:FP32, [0]<, order=[0]|>)": "at least two axes",
    "pl.load(Mat[32, 2]:FP8E8M0(layout=pl.ZZ), GM[32, 1, <4|2>]:FP8E8M0, [0, 0, 0])": "holds MX scales",
    MERGED + "FP16, [0, <n|0>, 0], order=[0, 1, 2])": "a constant 0 as the offset",
    MERGED + "<BF16|FP16>, [0, 0, 0], order=[0, 1, 2])": "a tile of one 8-, 16- or 32-bit dtype",
    MERGED + "FP16, [0, 0, 0], order=[0, <2, 1|1, 2>])": "must ascend",
    f"pl.store(<{F}|{G}>, {F}, [0, 0])": "dst_tensor .* must be a Tensor",
    f"pl.store({G}, <{G}|{F}>, [0, 0])": "src_tile .* must be a Tile",
    f"pl.store_tile(<{F}|{G}>, {F}, [0, 0])": "dst_tensor .* must be a Tensor",
    f"pl.store_tile({G}, <{G}|{F}>, [0, 0])": "src_tile .* must be a Tile",
    f"pl.store({G}, {ACC}, [0, 0], phase=<1|pl.STPhase.Final>)": "a pl.STPhase",
    f"pl.store({G}, {F}, [0, 0], atomic=<1|pl.AtomicType.AtomicAdd>)": "a pl.AtomicType",
    SCALED + "<p|2.0>)": "a number or a Tile",
    SCALED + "pl.astype(n, pl.DT_<FP16|FP32>))": "fp16 is not supported",
    SCALED + "Scaling[1, 32]:<FP32|INT64>)": "FP32 is not supported",
    SCALED + "<Mat|Scaling>[1, 32]:INT64)": "must be in pl.MemorySpace.Scaling",
    SCALED + "<GM|Scaling>[1, 32]:INT64)": "a scale Tensor",
    SCALED + "Scaling[1, 32]:INT64<, atomic=pl.AtomicType.AtomicAdd|>)": "combined with atomic",
    f"pl.move({F}, <{G}|{F}>)": "src_tile .* must be a Tile",
    f"pl.move(Vec[16, 32]:FP32, {ACC}, [0, 0]<, phase=pl.STPhase.Final|>)": "combined with an offset",
    "pl.move(Left[16, 16]:FP16, Mat[16, 16]:FP16(layout=pl.<ND|NZ>))": "takes the bytes for fractals",
    f"pl.insert({F}, {F}, [0<|, 0>])": "offset must have 2 elements",
}

CONVOLUTION = {
    f"t = Mat[1, 1, 8, 8, <4]:INT64|8]:INT32>{IMAGE}": "cannot hold DT_INT64",
    f"t = <Vec|Mat>[1, 1, 8, 8, 16]:FP16{IMAGE}": "must be in Mat",
    f"t = Mat[1, 1, 8, 8, <8|16>]:FP16{IMAGE}": r"ending in \[16\]",
    f"t = Mat[1, <|1, >8, 8, 16]:FP16{IMAGE}": "has 5 sizes",
    f"t = Mat[9, 1, <8|16>, 16]:FP16{WEIGHTS}": r"ending in \[16, 16\]",
    f"t = Mat[1, 3, 3, <24|32>, 16]:FP16{WEIGHTS}": "a multiple of 16 filters",
    f"t = Mat[9, 1, 16, 16]:FP16{WEIGHTS[:-1]}<, fractal=512|>)": "takes no fractal",
    f"t = Mat[9, 1, 16, 16]:FP16{WEIGHTS[:-1]}<, pad=pl.TilePad.zero|>)": "takes no pad",
    f"t = Mat[9, 1, 16, 16]:FP16{WEIGHTS[:-1]}, compact=<0|1>)": "takes no compact",
    f"pl.move(Right[16, 16]:FP16, Mat[1, 1, 16, 16]:FP16{WEIGHTS}<|, [0, 0]>)": "need an offset",
    f"pl.move(Right[16, 16]:FP16, Mat[1, 1, <1, |>16, 16]:FP16{WEIGHTS}, [0, 0])": "four sizes",
    f"pl.move(Right[16, 16]:FP16, Mat[1, 1, <1, |>16, 16]:FP16<{IMAGE}|{WEIGHTS}>, [0, 0])": "img2col",
    img2col(f"Mat[<2|1>, 1, 8, 8, 16]:FP16{IMAGE}"): "size 1 before C1",
    img2col("Mat[1, <2|1>, 1, 8, 8, 16]:FP16(layout=pl.Layout.NDC1HWC0)"): "size 1 before C1",
    img2col(f"Mat[1, <4096|4095>, 1, 1, 16]:FP16{IMAGE}"): r"C1 \* C0 must be in \[1, 65535\]",
    img2col(f"Mat[1, 1, 8, 8, 16]:<INT16|FP16>{IMAGE}"): "unsupported dtype DT_INT16",
    img2col(f"Mat[<64, 64]:FP16|1, 1, 8, 8, 16]:FP16{IMAGE}>"): "layout NC1HWC0 or NDC1HWC0",
    img2col(target="<Right|Left>[64, 144]:FP16"): "must be in Left",
    img2col(target="Left[64, 144]:<BF16|FP16>"): "but dst_tile has DT_BF16",
    img2col(pos_m="<-16|16>"): "must not be negative",
    img2col(pos_m="<n == 1|n>"): "pos_m must be an integer, not a bool",
    img2col(kernel="[<256|255>, 3]"): r"kernel must be in \[1, 255\]",
    img2col(kernel="[3<|, 3>]"): "kernel must have 2 elements",
    img2col(stride="[<64|63>, 1]"): r"stride must be in \[1, 63\]",
    img2col(dilation="[<True|1>, 1]"): "not a bool",
    img2col(padding="[<256|255>, 1, 1, 1]"): r"padding must be in \[0, 255\]",
    img2col(pad_value="<0.5|1>"): "pad_value must be an integer",
}

RESOURCES = {
    f"t = {F}(pad=<4|3>)": "0 to 3",
    f"t = {F}(pad=<'zero'|pl.TilePad.zero>)": "pad must be a pl.TilePad",
    f"t = {F}(compact=<4|2>)": "compact must be",
    "t = Vec[<0|1>, 64]:FP32": "must be positive",
    "t = pl.TileType(shape=[8, 64], dtype=<3|pl.DT_FP32>)": "dtype must be a value such as",
    "t = <DDR|Vec>[8, 64]:FP32": "not in DDR",
    f"t = pl.make_tile(<[8, 64]|{TYPE}>, addr=0)": "must be a pl.TileType",
    f"t = pl.make_tile({TYPE}, addr=<-32|32>)": "addr must be in",
    f"t = pl.make_tile({TYPE}, addr=0<, size=0|>)": "size",
    f"pl.set_validshape({F}, [1<|, 1>])": "must have 2 elements",
    f"pl.set_validshape({F}, [<1.0|1>, 1])": "must be an integer",
    f"t = pl.reinterpret(<{G}|{F}>, shape=[8, 64])": "must be a Tile",
    f"t = pl.reinterpret({F}<|, shape=[4, 64]>)": "at least one of",
    f"t = pl.reinterpret({F}, dtype=pl.DT_INT32<|, shape=[8, 64]>)": "needs shape too",
    GROUP + "mutex_ids=[[<|1>]])": "must not be empty",
    GROUP + "mutex_ids=[[1, 2], <3|[3, 4]>])": "the same mutex ID count",
    GROUP + "mutex_ids=<1|[1]>)": "must be a list",
    GROUP + "mutex_ids=[1], depth=<2|1>)": "but depth is 2",
    GROUP + "depth=<0|1>)": "depth must be in",
    "q = pl.addptr(pl.make_ptr(p, dtype=pl.DT_<INT4|INT8>), 2)": "sub-byte",
    f"q = pl.addptr(<{G}|p>, 1)": "must be a Ptr",
    "q = pl.make_tensor(<n|p>, [1])": "a Ptr or a Tensor",
    f"q = pl.tensor_view(<p|{G}>, 0, [1, 1])": "must be a Tensor",
    f"q = pl.tensor_view({G}, 0, [1<|, 1>])": "shape must have 2 elements",
    f"x = pl.getval(<n|{F}>, 0)": "a Tile or Tensor",
    "x = pl.getval(<Mat|Vec>[16, 16]:FP16, 0)": "must be in Vec",
    "x = pl.atomic_add(<Vec|GM>[8, 64]:INT32, 0, 1)": "must be a Tensor",
    "x = pl.const(1, <3|pl.DT_INT32>)": "dtype must be a type",
    "x = pl.astype(n, pl.DT_<FP8E5M2|FP16>)": "storage-only",
    "s = pl.struct('S', a=1)\npl.ssbuf_store(<n|s>, 0)": "must be a struct",
}

COMPUTING = {
    f"pl.mul_cast(Vec[8, 64]:FP16, {F}, {FLOAT_OR_NOT}, target_type=pl.DT_FP16)": "rhs .* DT_INT32",
    f"pl.select({F}, {MASK}, {F}, {FLOAT_OR_NOT}, {F})": "rhs .* DT_INT32",
    f"pl.axpy(Vec[8, 64]:<FP16|FP32>, {F}, 1.0)": "src .* DT_FP32",
    f"pl.sum(Vec[8, 1]:<INT32|FP32>, {F}, {F})": "out .* DT_INT32",
    f"pl.sum({ROW}, {F}, {F}, dim=<n|0>)": "dim must be a compile-time",
    f"pl.argmax(Vec[8, 1]:<FP32|INT32>, {F})": "out .* DT_FP32",
    f"pl.expand_div({F}, {F}, <Vec[8, 16]:FP32(layout=pl.DN)|{ROW}>, dim=0)": "expand_div: scalar",
    f"pl.cast(Vec[8, 64]:FP16, {F}, mode=<1|pl.RoundMode.CAST_RINT>)": "a pl.RoundMode",
    "pl.transpose(Vec[16, 16]:FP16, Vec[16, 16]:<FP32|FP16>)": "src .* DT_FP32",
    "pl.fillpad(Vec[8, 8]:<INT64|INT32>(pad=1), Vec[8, 8]:<INT64|INT32>)": "DT_INT64",
    "pl.fillpad(Vec[16, 16]:FP16(pad=1), Vec[16, 16]:<FP32|FP16>)": "src .* DT_FP32",
    "pl.fillpad(<Mat|Vec>[16, 16]:FP16(pad=1), Vec[16, 16]:FP16)": "must be in Mat",
    f"pl.quant(Vec[8, 64]:INT8, {F}, Vec[16, 1]:<FP16|FP32>)": "scale .* DT_FP16",
    f"pl.quant(Vec[8, 64]:<UINT8|INT8>, {F}, {ROW})": "out .* DT_UINT8",
    f"pl.dequant({F}, Vec[32, 64]:INT8(layout=pl.<DN|ND>), {ROW}, {ROW})": "dequant: src",
    f"pl.gather({F}, {FLOAT_OR_NOT}, {INT})": "src .* DT_INT32",
    f"pl.gather({F}, {F}, {INDICES_OR_NOT})": "indices .* DT_FP32",
    f"pl.gather({INDICES_OR_NOT}, {F}, Vec[1, 8]:UINT32, {INT}, {F}, cmp_mode=0)": "out .* DT_FP32",
    f"pl.gatherb({F}, {FLOAT_OR_NOT}, Vec[8, 8]:UINT32)": "src .* DT_INT32",
    f"pl.gathermask({F}, {F}, pattern_mode=<n|1>)": "pattern_mode must be a compile-time",
    f"pl.scatter({F}, {FLOAT_OR_NOT}, {INT})": "src .* DT_INT32",
    f"pl.scatter({F}, {F}, {INDICES_OR_NOT})": "idx .* DT_FP32",
    "pl.sort32(Vec[1, 128]:<FP16|FP32>, Vec[1, 32]:FP32, Vec[1, 32]:UINT32)": "src .* DT_FP32",
    "pl.mrgsort(Vec[1, 256]:<FP16|FP32>, Vec[1, 256]:FP32, block_len=64)": "src .* DT_FP32",
    "pl.mrgsort(Vec[1, 256]:FP32, Vec[1, 256]:FP32, block_len=<n|64>)": "block_len must be a compile-time",
    "pl.mrgsort2(Vec[1, 64]:FP32, Vec[1, 64]:<FP16|FP32>, Vec[1, 128]:FP32, Vec[1, 128]:FP32)": "src1",
    f"pl.matmul({ACC}, {FACTORS}, <Mat|Bias>[1, 32]:FP32)": "must be in Bias",
    f"pl.matmul({ACC}, {FACTORS}, Bias[1, 32]:<INT32|FP32>)": "bias_tile .* DT_INT32",
    f"pl.matmul({ACC}, {FACTORS}, phase=pl.<ST|Acc>Phase.Final)": "a pl.AccPhase",
    f"pl.matmul_acc({ACC}, <Mat|Acc>[32, 32]:FP32, {FACTORS})": "must be in Acc",
    f"pl.matmul_mx({ACC}, {MX}, <None|{SCALE_A}>, {SCALE_B})": "scale_a must be a Tile",
    f"pl.matmul_mx({ACC}, {MX}, <{SCALE_B}|{SCALE_A}>, {SCALE_B})": "must be in ScaleLeft",
    f"pl.matmul_mx({ACC}, {MX}, ScaleLeft[32, 2]:<UINT8|FP8E8M0>, {SCALE_B})": "unsupported dtype DT_UINT8",
    f"pl.matmul_mx({ACC}, {MX}, ScaleLeft[32, <4|2>]:FP8E8M0, {SCALE_B})": r"shape \[32, 2\]",
    f"{MX_GROUPS}pl.matmul_mx({ACC}, a[1], Right[64, 32]:FP8E5M2, s[1], {SCALE_B})": "place it at 0x80",
    f"pl.matmul_mx_acc({ACC}, Acc[32, 32]:<INT32|FP32>, {MX}, {SCALE_A}, {SCALE_B})": "acc_tile .* DT_INT32",
    "x = vf.pack(reg:<INT8|INT16>, dtype=pl.DT_UINT8)": "unsupported dtype DT_INT8",
    "x = vf.unpack(reg:INT8, dtype=pl.DT_<INT32|INT16>)": "cannot be DT_INT32",
    "x = vf.muls_cast(reg:FP32, 1.0, m, dtype=pl.DT_<BF16|FP16>)": "cannot be DT_BF16",
    "x = vf.gather(reg:<INT64|INT32>, reg:UINT32)": "not as wide",
    "x = vf.mask_gen_with_reg_tensor(reg:<INT8|UINT16>, offset=0)": "unsupported dtype DT_INT8",
    "x = vf.arange(0, dtype=pl.DT_<BF16|FP16>)": "cannot be DT_BF16",
}

DEBUGGING_AND_SYSTEM = {
    "pl.printf('a', loc=<1|True>)": "loc must be a bool",
    "pl.printf(<|'%d', >n)": "must be a string",
    "pl.pto_assert(n<| == 1>)": "a scalar bool condition",
    f"pl.dump_data(<n|{G}>)": "a Tensor or Tile",
    f"pl.dump_data({G}, flag=<1|'x'>)": "flag must be",
    f"pl.dump_data({G}, [0, 0]<|, [1, 1]>)": "provided together",
    f"pl.dump_data({G}, [0, 0], [1<|, 1>])": "shapes must have 2 elements",
    f"pl.dump_data({G}, [0, 0], [<0|1>, 1])": "must be positive",
    f"pl.dump_data({F}<, workspace={G}|>)": "only for an Acc tile",
    f"<vector:|>pl.dump_data({ACC})": "dump_data: data",
    f"pl.system.sync_all(<[{G}]|>)": "takes no workspace",
    "pl.system.sync_all(<mode=pl.SyncAllMode.SOFT|>)": "a list of workspaces",
    f"pl.system.dcci({G}, <'a'|0>)": "offset must be an integer",
    f"pl.system.dcci({F}, <[0, 0]|0>)": "offset must be an integer",
}

EVERY_VERSION_REJECTS = TRANSFERS | CONVOLUTION | RESOURCES | COMPUTING | DEBUGGING_AND_SYSTEM

ONLY_THE_NEWEST_REJECTS = {
    MX_GROUPS.replace("FP8E5M2", "FP4E2M1").replace("<0|[0, 128]>", "[0, <128|64>]")
    + f"pl.matmul_mx({ACC}, a[1], Right[64, 32]:FP4E2M1, s[1], {SCALE_B})": "a byte per element",
    f"pl.axpy({F}, Vec[8, 64]:FP16, pl.astype(n, pl.DT_<FP32|FP16>))": "run-time alpha of DT_FP32",
    f"pl.axpy({F}, Vec[8, 64]:FP16, <70000.0|60000.0>)": "beyond the range of DT_FP16",
    "pl.histogram(Vec[32, 256]:UINT32, Vec[32, 128]:UINT16, Vec[32, 1]:UINT8, is_msb=<1|True>)": "is_msb",
    f"{MX_GROUPS}pl.matmul_mx({ACC}, a[n], Right[64, 32]:FP8E5M2, s[n], {SCALE_B})": r"addrs=\[0x0, 0x80\]",
}

# The ops, their operands with `T` for a tile of the dtype, a dtype that no version takes, and a legal one.
DTYPES = [
    ("add sub maximum minimum partadd partmax partmin", "T, T, T", "FP8E5M2", "INT64"),
    ("mul div rem", "T, T, T", "HF8", "INT16"),
    ("and_ or_ shl shr", "T, T, T", "FP32", "UINT8"),
    ("xor", "T, T, T, T", "FP16", "INT16"),
    ("not_", "T, T", "FP32", "INT32"),
    ("abs relu", "T, T", "UINT32", "INT32"),
    ("add_relu sub_relu", "T, T, T", "UINT32", "INT32"),
    ("exp log sqrt rsqrt", "T, T", "INT32", "FP16"),
    ("recip", "T, T", "INT8", "INT16"),
    ("axpy", "T, T, 1", "INT8", "FP16"),
    ("expands", "T, 1", "FP8E5M2", "BF16"),
    ("eq ne lt le gt ge", f"{MASK}, T, T", "FP8E5M2", "BF16"),
    ("expand_add expand_sub expand_max expand_min", "T, T, T, dim=1", "HF8", "INT8"),
    ("expand_expdif", "T, T, T, dim=1", "INT32", "FP16"),
    ("prod", "T, T, T, dim=1", "INT8", "INT16"),
    ("fill_index", "T, 0", "FP32", "UINT16"),
]


@pytest.mark.parametrize("case", EVERY_VERSION_REJECTS)
def test_a_wrong_operand_is_an_error(case):
    assert_rejected(case, EVERY_VERSION_REJECTS[case])


@pytest.mark.parametrize("case", ONLY_THE_NEWEST_REJECTS)
def test_a_newer_rule_warns_and_strict_enforces_it(case):
    assert_older_only(case, ONLY_THE_NEWEST_REJECTS[case])


@pytest.mark.parametrize("elsewhere", ["pass", f"pl.set_stride({G}, [64, 1])"])
def test_four_bit_slots_are_packed_whatever_else_the_kernel_calls(elsewhere):
    groups = MX_GROUPS.replace("FP8E5M2", "FP4E2M1").replace("<0|[0, 128]>", "[0, {}]")
    lines = f"{elsewhere}\n{groups}pl.matmul_mx({ACC}, a[1], Right[64, 32]:FP4E2M1, s[1], {SCALE_B})"
    assert all("set_stride" in notice.message for notice in notices_of(lines.format(32 * 64 // 2 >> 4)))
    with pytest.raises(InvalidVal, match="place it at 0x40"):
        notices_of(lines.format(0x60))


@pytest.mark.parametrize(
    ("op", "operands", "faulty", "legal"), [(op, *rest) for ops, *rest in DTYPES for op in ops.split()]
)
def test_an_op_takes_only_its_dtypes(op, operands, faulty, legal):
    tiles = [f"Vec[1, 64]:<{faulty}|{legal}>" if each == "T" else each for each in operands.split(", ")]
    assert_rejected(f"pl.{op}({', '.join(tiles)})", f"unsupported dtype DT_{faulty}")
