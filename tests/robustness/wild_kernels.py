"""Kernels of every op family with no known answer. Those read from signatures cover new ops by themselves."""

import inspect
from enum import Enum

from drafts import DTYPES, NUMBERS

import jumar.language as pl
from jumar.base.chip import CAPACITY
from jumar.base.dtypes import DataType
from jumar.base.enums import Space
from jumar.ops.registry import OPS

COMMON = ["FP32", "FP32", "FP16", "INT32", "UINT32", "UINT16", *NUMBERS]
MATRIX_TYPES = ["FP16", "BF16", "FP32", "INT8", "FP8E4M3FN", "HF8"]
ENUMS = {name: kind for name, kind in vars(pl).items() if isinstance(kind, type) and issubclass(kind, Enum)}
FLOATS = ["0.5", "-1.0", "1e38", "1e300", "float('nan')", "float('inf')"]


def ops_of(*modules):
    return [op for op in OPS.values() if any(module in op.function.__module__ for module in modules)]


def member(d, kind):
    return f"pl.{kind}.{d.pick(*ENUMS[kind].__members__)}"


def call_of(d, op, fillers):
    """A call whose arguments follow the op's annotations. `fillers` gives one for a kind and a name."""
    common = {
        "bool": lambda _: d.pick(True, False),
        "int": lambda _: d.constant(0, 0, 1, 1, 2, 4, 7, 8, 16, 48),
        "Index": lambda _: d.index(0, 1, 5),
        "Scalar": lambda _: d.pick(d.index(0, 1, 3), odd=FLOATS),
        "DataType": lambda _: f"pl.DT_{d.pick(*COMMON, odd=DTYPES)}",
    }
    fillers = {kind: lambda _, kind=kind: member(d, kind) for kind in ENUMS} | common | fillers
    arguments, skipped = [], False
    for name, parameter in inspect.signature(op.function).parameters.items():
        kinds = [kind for kind in str(parameter.annotation).split(" | ") if kind in fillers]
        by_name = parameter.kind is parameter.KEYWORD_ONLY
        optional = parameter.default is not parameter.empty or parameter.kind is parameter.VAR_POSITIONAL
        if not kinds or (optional and (d.chance(0.5) or (skipped and not by_name))):
            skipped = True
            continue
        arguments.append(f"{name}=" * by_name + str(fillers[d.pick(*kinds)](name)))
    return f"{'' if op.name.startswith('vf.') else 'pl.'}{op.name}({', '.join(arguments)})"


def fill_ub(d):
    """With whatever the launch's arrays hold, which serves as indices too."""
    shape = [CAPACITY[Space.UB] // 1024, 1024]
    whole, noise = d.plain_tile("Vec", shape, "UINT8"), d.parameter(shape, "UINT8")
    d.add(f"pl.load({whole}, {noise}, [0, 0])", "pl.system.bar_all()")


def tile_op(d, op):
    dtype, rows, columns = d.pick(*COMMON), d.pick(1, 1, 8, 16, 32), d.pick(32, 32, 64, 256)

    def tile(name):
        kind = dtype if d.chance(0.8) else d.pick(*DTYPES)
        if name in ("idx", "indices_or_k_value", "offsets", "tmp_or_cdst", "mask") and d.chance(0.8):
            kind = d.pick("UINT32", "UINT32", "UINT16", "UINT8")
        shapes = [[rows, columns]] * 8 + [[rows, 1], [1, columns], [columns, rows], [3, columns]]
        return d.tile("Vec", d.pick(*shapes), kind)

    fill_ub(d)
    d.add(call_of(d, op, {"Tile": tile}))


def scalar_op(d, op):
    dtype, shape = d.pick(*COMMON), [4, 32]
    d.section = d.pick("vector", odd=["cube"])
    fillers = {
        "Tile": lambda _: d.tile("Vec", shape, dtype, d.pick("ND", "ND", "NZ", "ZN", "DN")),
        "Tensor": lambda _: d.tensor(shape, dtype, d.pick("ND", "ND", "NZ")),
        "Sequence[Index]": lambda name: d.indices(shape, name != "shapes"),
        "str": lambda _: repr(d.pick("%d", "%x %u", odd=["%s", "%n", "%", "%99999999999d", "%.9999999999f"])),
        "Any": lambda name: (
            d.declare("pl.struct('Pair', a=1, b=2.0)")
            if name == "struct_var"
            else d.pick(d.index(0, 1, 3), odd=FLOATS)
        ),
    }
    d.add(call_of(d, op, fillers))


def vector_op(d, op):
    dtype = d.pick(*COMMON, odd=DTYPES)
    kinds = {"data": dtype, "positions": d.pick("UINT16", "UINT32", "UINT32", "INT32", "UINT64")}
    tiles = [d.tile("Vec", [4, 256], kind) for kind in kinds.values()]
    shift = d.index(0, 0, 64, 3)
    body = [
        f"m = vf.update_mask({d.index(64, 256, 5, 0)}, dtype=pl.DT_{dtype})",
        "a = vf.load(data)",
        "b = vf.load(data + 64)",
        "i = vf.load(positions)",
        "u = vf.load_unalign_init()",
        f"for step in pl.range({d.index(1, 2, 5)} % 70):",
        f"    at = vf.create_addr_reg({d.index(64)})",
    ]

    def anything(name):
        if name == "more":
            return d.pick("m", f"m, {d.index(0, 64)}", "b, m", f"m, {d.index(1)}, {d.index(1)}", "m, at")
        if name in ("src", "src0", "src1"):
            return d.pick("a", "a", "b", "m", d.index(1))
        return d.pick(*[d.index(0, 1, 64)] * 4, "m", "at", "i", odd=FLOATS)

    fillers = {
        "TilePointer": lambda _: d.pick("data", f"data + {shift}"),
        "Register": lambda name: "i" if name == "index" else d.pick("a", "b", odd=["i", "m"]),
        "Bits": lambda _: d.pick("a", "b", "m"),
        "Mask": lambda _: "m",
        "UnalignRegister": lambda _: "u",
        "Any": anything,
    }
    call = call_of(d, op, fillers)
    if inspect.signature(op.function).return_annotation == "None":
        body.append(f"    {call}")
    else:
        body += [f"    {d.pick('a', 'r', 'r', 'r, s')} = {call}"]
        body += [f"    vf.store_align(data, {body[-1][4]}{d.pick(', m', ', m', '')})"]
    if d.chance(0.3):
        body.append("    vf.squeeze_store_unalign(data, vf.squeeze(b, m), u)")
    names = d.function(kinds, body).split(", ")
    fill_ub(d)
    d.add(f"inner({', '.join(tiles + names[2:])})")


def thread_op(d, op):
    dtype = d.pick(*COMMON)
    places = {"shared": d.tile("Vec", [4, 32], dtype), "data": d.tensor([4, 32], dtype)}

    def element():
        return f"[{d.index(0, 3)}, i % 32 + {d.index(0)}]"

    def argument(name):
        if name in ("target", "offset"):
            return d.pick(*places) if name == "target" else element()
        if name in ("order", "exponent", "src_lane", "delta", "lane_mask", "width", "n"):
            return d.pick(d.constant(2, 32), f"pl.simt.cast({d.index(1, 4)}, pl.DT_INT32)")
        return d.pick("i < 7") if name == "predicate" else d.pick("a", "b", odd=[d.index(1), *FLOATS])

    call = call_of(d, op, {"Any": argument, "int": argument, str(inspect.Parameter.empty): argument})
    body = ["i = pl.simt.linear_thread_idx()", f"a, b = data{element()}, shared{element()}"]
    body += [
        f"if i < {d.index(9, 64)}:",
        f"    r = {call}",
        f"    {d.pick(*places)}{element()} = {d.pick('r', 'r', 'b')}",
    ]
    names = d.function(places, body, '@pl.vector_function(mode="simt", max_threads=2048)').split(", ")
    fill_ub(d)
    d.add(f"inner[{d.constant(1, 32, 33, 100)}]({', '.join([*places.values(), *names[2:]])})")


def sides(d, count=2):
    return [d.pick(16, 32, 32, 64, 64, 128) for _ in range(count)]


def options(d, **choices):
    return "".join(f", {name}={choice()}" for name, choice in choices.items() if d.chance(0.3))


def fixpipe(d, columns):
    return options(
        d,
        relu_pre_mode=lambda: member(d, "ReluPreMode"),
        phase=lambda: member(d, "STPhase"),
        scale=lambda: d.pick(0.5, d.index(1), d.tile("Scaling", [1, columns], "INT64")),
    )


def global_transfer(d, name):
    dtype, (rows, columns) = d.pick(*DTYPES), sides(d)
    memory = d.pick("Vec", "Mat" if name.startswith("load") else "Acc")
    d.section = "vector" if memory == "Vec" else "cube"
    layout = d.pick("ND", "ND", "ND", "NZ", "NCHW")
    shape = d.pick([128, 128], [128, 128], [3, 70, 130], [2, 5, 20, 64], [4096], [64, 64, 2])
    order = options(d, order=lambda: d.rng.sample(range(max(3, len(shape))), d.pick(2, 2, 3)))
    tile_layout = None if memory == "Acc" else d.pick("ND", "NZ", "NZ", "ZN", "DN", "ZZ", "NN")
    tile_type = d.pick("FP32", "INT32") if memory == "Acc" else dtype
    tile = d.tile(memory, [d.pick(rows, rows, 1), d.pick(columns, columns, 1)], tile_type, tile_layout)
    tensor, offsets = d.tensor(shape, dtype, layout), d.indices(shape, True)
    if name.startswith("load"):
        return d.add(f"pl.{name}({tile}, {tensor}, {offsets}{order})")
    extras = options(d, atomic=lambda: member(d, "AtomicType")) + (
        fixpipe(d, columns) if memory == "Acc" else ""
    )
    d.add(f"pl.{name}({tensor}, {tile}, {offsets}{order}{extras})")


def tile_transfer(d, route):
    source, target = route.split(">")
    d.section = "vector" if source == "Vec" else "cube"
    dtype, shape = d.pick(*DTYPES), sides(d)
    dtype = {"Bias": "FP32", "Scaling": "INT64", "ScaleLeft": "FP8E8M0", "ScaleRight": "FP8E8M0"}.get(
        target, dtype
    )
    shape[0] = 1 if target in ("Bias", "Scaling") else shape[0]

    def tile(memory, shape, dtype):
        layouts = ("ND", "NZ", "NZ", "ZN", "DN", "ZZ", "NN") if memory in ("Vec", "Mat") else [None]
        return d.tile(memory, shape, dtype, d.pick(*layouts))

    origin = tile(source, shape, d.pick("FP32", "INT32") if source == "Acc" else dtype)
    destination = tile(target, d.pick(shape, shape, shape[::-1], sides(d)), dtype)
    offset = f", [{d.index(0, 0, 16, 3)}, {d.index(0, 0, 16, 32)}]" if d.chance(0.7) else ""
    extras = fixpipe(d, shape[1]) + options(d, acc_to_vec_mode=lambda: member(d, "AccToVecMode"))
    d.add(
        f"pl.{d.pick('move', 'move', 'insert')}({destination}, {origin}{offset}{extras * (source == 'Acc')})"
    )


def product(d, name):
    d.section, (m, k, n), scaled = "cube", sides(d, 3), "mx" in name
    dtype = d.pick("FP8E4M3FN", "FP4E2M1") if scaled else d.pick(*MATRIX_TYPES)
    sums, address = "INT32" if dtype == "INT8" else "FP32", 0 if scaled else None
    result = d.tile("Acc", [m, n], sums)
    left, right = d.tile("Left", [m, k], dtype, None, address), d.tile("Right", [k, n], dtype, None, address)
    shapes = {"ScaleLeft": [m, max(1, k // 32)], "ScaleRight": [max(1, k // 32), n]} if scaled else {}
    scales = [d.tile(memory, shape, "FP8E8M0", None, 0) for memory, shape in shapes.items()]
    if name.startswith("matmul"):
        bias = [d.tile("Bias", [1, n], sums)] if "acc" not in name and d.chance(0.4) else []
        operands = [result] * (1 + ("acc" in name)) + [left, right, *scales, *bias]
        return d.add(f"pl.{name}({', '.join(operands)}{options(d, phase=lambda: member(d, 'AccPhase'))})")
    sources = [d.tile("Mat", [m, k], dtype), d.tile("Mat", [k, n], dtype)]
    sources += [
        d.tile("Mat", *pair) for pair in zip(shapes.values(), ["FP8E8M0"] * 2, ["ZZ", "NN"], strict=False)
    ]
    extras = options(d, m=lambda: d.index(m, 5), k=lambda: d.index(k, 7), n=lambda: d.index(n, 9))
    if scaled:
        extras += f", scale_a={scales[0]}, scale_b={scales[1]}"
    else:
        extras += options(
            d, splitk=lambda: d.constant(16, 32), splitn=lambda: d.constant(16), trans_a=lambda: True
        )
    d.add(f"pl.{name}({result}, {', '.join(sources)}, l0a={left}, l0b={right}{extras})")


def convolution(d, layout):
    d.section, dtype = "cube", d.pick("FP16", odd=DTYPES)
    strip = 32 // DataType[dtype].size
    extents, shape = {
        "NC1HWC0": ([1, 2, 8, 12, strip], [3, 20, 7, 9]),
        "NDC1HWC0": ([1, 1, 2, 8, 12, strip], [3, 20, 3, 7, 9]),
        "FRACTAL_Z": ([12, 3, 16, strip], [24, 20, 3, 2]),
        "FRACTAL_Z_3D": ([12, 3, 16, strip], [24, 20, 3, 3, 2]),
    }[layout]
    tile = d.tile("Mat", extents, dtype, layout)
    d.add(f"pl.load({tile}, {d.tensor(shape, dtype)}, {d.indices(shape, True)})")
    if layout.startswith("FRACTAL"):
        return d.add(f"pl.move({d.tile('Right', [96, 32], dtype)}, {tile}, {d.indices([192, 32], True)})")
    pairs = (f"{name}=[{d.constant(1, 3)}, {d.constant(1, 2)}]" for name in ("kernel", "stride", "dilation"))
    config = f"pl.Img2ColConfig({', '.join(pairs)}, padding={d.indices([2] * 4, True)})"
    places = f"pos_m={d.index(0, 32)}, pos_k={d.index(0, 96)}"
    d.add(f"pl.img2col({d.tile('Left', [32, 96], dtype)}, {tile}, config={config}, {places})")


def l1_fill(d, name):
    d.section = "cube"
    tile = d.tile("Mat", sides(d), d.pick(*DTYPES))
    d.add(f"pl.{name}({tile}, {tile if name == 'fillpad' else d.index(1)})")


def container(d, kind):
    """Run-time choices among scalars, tiles and tensors."""
    out, index = d.tensor([4, 32], "INT32"), d.index(0, 1)
    row = "pl.TileType(shape=[1, 32], dtype=pl.DT_INT32)"
    made, item = {
        "array": (f"pl.array({d.constant(2, 9)}, dtype=pl.DT_INT64)", "{}[{}]"),
        "structs": (f"pl.struct_array({d.constant(2, 9)}, 'S', a=[0, 0])", f"{{}}[{{}}].a[{d.index(0, 1)}]"),
        "group": (f"pl.make_tile_group(type={row}, addrs=0, mutex_ids=[0, 1])", "{}[{}][0, 3]"),
        "tensors": (f"({out}, {d.tensor([4, 32], 'INT32')})", f"{{}}[{{}}][{d.index(0)}, {d.index(5)}]"),
    }[kind]
    place = item.format(d.declare(made), index)
    d.add(f"{place} = {d.index(7)}", f"{out}[{d.index(0, 3)}, {d.index(0, 31)}] = {place}")


ROUTES = (
    "Vec>Vec Vec>Mat Acc>Vec Acc>Mat Mat>Left Mat>Right Mat>ScaleLeft Mat>ScaleRight Mat>Bias Mat>Scaling"
)
VECTOR_MEMORY = ops_of("vf.aligned", "vf.unaligned", "vf.indexed")
# Each kind of kernel, and the subjects that it has.
FAMILIES = {
    tile_op: [op for op in ops_of("ops.tile") if op.family != "Old names"],
    scalar_op: ops_of("ops.access", "ops.debug", "ops.system", "ops.scalar"),
    vector_op: [op for op in ops_of("ops.vf") + VECTOR_MEMORY * 4 if op.name.startswith("vf.")],
    thread_op: [op for op in ops_of("ops.simt") if not op.name.split(".")[1][0].isupper()],
    global_transfer: ["load", "load", "load_tile", "store", "store", "store_tile"],
    tile_transfer: ROUTES.split(),
    product: ["matmul", "matmul_acc", "matmul_mx", "matmul_mx_acc", "gemm", "gemm_mx"],
    convolution: ["NC1HWC0", "NDC1HWC0", "FRACTAL_Z", "FRACTAL_Z_3D"],
    l1_fill: ["expands", "fillpad"],
    container: ["array", "structs", "group", "tensors"],
}
