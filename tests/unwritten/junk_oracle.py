"""Random kernels, run with different junk in their unwritten bytes: each byte that varies must be marked.

A kernel is a menu of ops and random vector and SIMT functions, and a run picks a sequence of them, so that
one compilation serves many programs. The junk comes from the kernel's own loads, and not from Jumar.

For a longer campaign: python tests/unwritten/junk_oracle.py KERNELS PROGRAMS
"""

import random
import re
import runpy
import sys
import tempfile
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import numpy as np

import jumar
from jumar.device import arrays, views

SLOTS, ROWS, COLUMNS = 4, 16, 64
JUNK_RUNS = 6

# Groups over the same four slots, with the type and the valid shape that a step gives their tiles.
VIEWS = {
    "F": ("[16, 64], dtype=pl.DT_FP32", "[r, c]"),
    "I": ("[16, 64], dtype=pl.DT_INT32", "[r, c]"),
    "U": ("[16, 64], dtype=pl.DT_UINT32", "[r, c]"),
    "H": ("[16, 128], dtype=pl.DT_FP16", "[r, c]"),
    "B": ("[16, 128], dtype=pl.DT_BF16", "[r, c]"),
    "Q": ("[16, 256], dtype=pl.DT_INT8", "[r, c]"),
    "M": ("[16, 256], dtype=pl.DT_UINT8", "[r, 32]"),
    "C": ("[16, 1], dtype=pl.DT_FP32, layout=pl.DN", "[r, 1]"),
    "P": ("[16, 64], dtype=pl.DT_FP32, pad=pl.TilePad.zero", "[16, 64]"),
    "T": ("[64, 16], dtype=pl.DT_FP32", "[c, r]"),
    "S": ("[16, 64], dtype=pl.DT_FP32", "[r, 32]"),
    "W": ("[16, 64], dtype=pl.DT_FP32", "[r, 64]"),
    "L": ("[1, 1024], dtype=pl.DT_FP32", "[1, 256]"),
    "Z": ("[16, 64], dtype=pl.DT_FP32, layout=pl.NZ", "[16, 64]"),
    "K": ("[4, 256], dtype=pl.DT_UINT32", "[pl.min(r, 4), 256]"),
    "J": ("[16, 128], dtype=pl.DT_UINT16", "[pl.min(r, 4), c]"),
    "X": ("[32, 1], dtype=pl.DT_UINT8, layout=pl.DN", "[r, 1]"),
}
LOADS = [
    "pl.load(F[d], x, [0, 0])",
    "pl.load(F[d], padded, [0, 0])",
    "pl.load(P[d], earlier, [0, 0]); pl.system.bar_all(); pl.load(F[d], x, [0, 0])",
    "pl.expands(P[d], 0.0); pl.system.bar_all(); pl.load(F[d], x, [0, 0])",
]
TILE_OPS = [
    *(f"pl.{op}(F[d], F[a], F[b])" for op in ("add", "mul", "div", "maximum", "mul_add_dst", "partadd")),
    *(f"pl.{op}(I[d], I[a], I[b])" for op in ("sub", "mul", "and_", "or_", "minimum")),
    *(f"pl.{op}(F[d], F[a])" for op in ("exp", "log", "abs", "relu", "move")),
    *(f"pl.cast({to}[d], {source}[a])" for source, to in ("FH", "HF", "FB", "BF", "FI", "HQ")),
    *(f"pl.{op}(C[d], F[a], F[b], dim=0)" for op in ("sum", "maximum")),
    *(f"pl.{op}({view}[d], {view}[a], {view}[b], dim=1)" for op, view in (("sum", "F"), ("prod", "I"))),
    *(f"pl.argmax(I[d], F[a], dim={dim})" for dim in (0, 1)),
    "pl.shr(I[d], I[a], 9)",
    "pl.add(H[d], H[a], H[b])",
    "pl.expand_sub(F[d], F[a], C[b])",
    "pl.expand_mul(F[d], F[a], F[b], dim=1)",
    "pl.gt(M[d], F[a], F[b])",
    "pl.eq(M[d], I[a], 0)",
    "pl.select(F[d], M[b], F[a], 0.0, tmp)",
    "pl.lt(M[b], F[a], 0.5); pl.select(F[d], M[b], F[a], F[d], tmp)",
    "pl.fillpad(P[d], F[a])",
    "pl.transpose(T[d], F[a])",
    "pl.move(Z[d], F[a])",
    "pl.gathermask(F[d], F[a], pattern_mode=2)",
    "pl.gather(F[d], F[a], order)",
    "pl.scatter(F[d], F[a], order)",
    "pl.sort32(W[d], S[a], U[b])",
    "pl.mrgsort(L[d], L[a], block_len=64)",
    "pl.histogram(K[d], J[a], X[b], is_msb=True)",
]
# On registers x, y and z, and masks m and n.
REGISTER_OPS = [
    *(f"{{x}} = vf.{op}({{y}}, {{z}}, {{m}})" for op in ("add", "mul", "div", "max", "exp_sub")),
    *(
        f"{{x}} = vf.{op}({{y}}, {{m}})"
        for op in ("exp", "abs", "reduce_sum", "reduce_max", "pair_reduce_sum")
    ),
    *(f"{{m}} = vf.{op}({{y}}, {{z}}, {{n}})" for op in ("gt", "eq")),
    *(f"{{m}} = vf.{op}({{m}}, {{n}}, every)" for op in ("and_", "or_")),
    "{x} = vf.reduce_min({y}, {m}, datablock=True)",
    "{x} = vf.select({y}, {z}, {m})",
    "{x} = vf.full({y}, {m})",
    "{x}, {y} = vf.interleave({y}, {z})",
    "{x} = vf.squeeze({y}, {m}, gather_mode=pl.SqueezeMode.NO_STORE_REG)",
    "{x} = vf.bit_cast(vf.unsqueeze({m}), dtype=pl.DT_FP32)",
    "{x} = vf.gather({y}, vf.bit_cast({z}, dtype=pl.DT_UINT32))",
    "{x} = vf.gather(first, vf.load_align(order, row * 64), {m})",
    "{x} = vf.load(second + 5)",
    "{x} = vf.load_align(first, row, dist=pl.LoadDist.BRC_B32)",
    "{x} = vf.bit_cast(vf.astype({y}, {m}, dtype=pl.DT_FP16), dtype=pl.DT_FP32)",
    "{x} = vf.astype(vf.bit_cast({y}, dtype=pl.DT_BF16), {m}, dtype=pl.DT_FP32)",
    "{x} = vf.bit_cast(vf.shift_left(vf.bit_cast({y}, dtype=pl.DT_UINT32), 12, {m}), dtype=pl.DT_FP32)",
    "bins = vf.histogram_acc(vf.full(0, dtype=pl.DT_UINT16), vf.bit_cast({y}, dtype=pl.DT_UINT8), {m}); "
    "{x} = vf.bit_cast(bins, dtype=pl.DT_FP32)",
]
THREAD_OPS = [
    "{x} = {y} * {z} + 1.0",
    "{x} = pl.simt.max({y}, {z})",
    "{x} = pl.simt.exp({y})",
    "{x} = pl.simt.warp_shfl_xor({y}, 3)",
    "{x} = pl.simt.warp_reduce_add({y})",
    "{x} = pl.simt.cast(pl.simt.warp_ballot({y} > {z}), pl.DT_FP32)",
    "{x} = padded[row, column]",
    "{x} = {y} if {z} > 0.0 else 1.0",
    "{x} = 1.0 if {y} > 0.0 or second[0, column] > 0.0 else 2.0",
]

VECTOR_FUNCTION = """
@pl.vector_function
def lanes{number}(target, first, second, order, rows, columns):
    every = vf.create_mask()
    for row in pl.range(rows):
        m0, m1 = vf.update_mask(columns), vf.create_mask()
        r0, r1 = vf.load_align(first, row * 64), vf.load_align(second, row * 64)
        r2 = vf.load_align({third}, row * 64)
        {steps}
        vf.store_align(target + row * 64, {result}, {mask})
"""
THREAD_FUNCTION = """
@pl.vector_function(mode="simt", max_threads=64)
def threads{number}(target, first, second, padded, rows):
    column = pl.simt.thread_idx().x
    for row in pl.range(rows):
        r0 = first[row, column]
        r1 = second[row, column]
        r2 = target[row, column]
        {steps}
        target[row, column] = {result}
"""
HEAD = """
import pypto_pro.language as pl
from pypto_pro.language import Vf as vf

Steps = pl.Tensor[[pl.DYNAMIC, 6], pl.DT_INT64]
"""
STEP = """
        for step in pl.range(steps.shape[0]):
            op, d, a = steps[step, 0], steps[step, 1], steps[step, 2]
            b, r, c = steps[step, 3], steps[step, 4], steps[step, 5]
            pl.system.bar_all()
            {menu}
        pl.system.bar_all()
"""
VECTOR_KERNEL = """
Floats, Slots = pl.Tensor[[16, 64], pl.DT_FP32], pl.Tensor[[64, 64], pl.DT_FP32]

@pl.jit(auto_mutex=False)
def kernel(steps: Steps, is_junked: pl.DT_INT32, junk: Slots, x: Floats, padded: Floats, earlier: Floats,
           indices: pl.Tensor[[16, 64], pl.DT_UINT32], out: Slots):
    with pl.section_vector():
        whole = pl.make_tile(pl.TileType(shape=[64, 64], dtype=pl.DT_FP32), addr=0)
        tmp = pl.make_tile(pl.TileType(shape=[16, 64], dtype=pl.DT_FP32), addr=0x8000)
        words = pl.TileType(shape=[16, 64], dtype=pl.DT_UINT32, valid_shape=[-1, -1])
        order = pl.make_tile(words, addr=0xA000)
        {groups}
        pl.load(order, indices, [0, 0])
        if is_junked:
            pl.load(whole, junk, [0, 0])
{steps}
        pl.store(out, whole, [0, 0])
"""
CUBE_KERNEL = """
Slots = pl.Tensor[[64, 64], pl.{dtype}]

def square(memory, dtype):
    return pl.TileType(shape=[64, 64], dtype=dtype, target_memory=memory, valid_shape=[-1, -1])

@pl.jit(auto_mutex=False)
def kernel(steps: Steps, is_junked: pl.DT_INT32, junk: Slots, x: Slots, padded: Slots, earlier: Slots,
           indices: pl.Tensor[[16, 64], pl.DT_UINT32], out: pl.Tensor[[64, 64], pl.{sums}]):
    with pl.section_cube():
        buffers = pl.make_tile_group(type=square(pl.MemorySpace.Mat, x.dtype), addrs=[0, 0x4000], depth=2)
        first, second = buffers[0], buffers[1]
        left = pl.make_tile(square(pl.MemorySpace.Left, x.dtype), addr=0)
        right = pl.make_tile(square(pl.MemorySpace.Right, x.dtype), addr=0)
        sums = pl.make_tile(square(pl.MemorySpace.Acc, out.dtype), addr=0)
        if is_junked:
            pl.load(first, junk, [0, 0])
            pl.load(second, junk, [0, 0])
            pl.system.bar_all()
            pl.move(left, first)
            pl.move(right, second)
            pl.system.bar_all()
            pl.matmul(sums, left, right)
{steps}
        pl.store(out, sums, [0, 0])
"""
# Its steps take rows and columns up to 64, and K from `d` and `a`.
_PRODUCT = (
    "pl.move(left, first); pl.move(right, second); pl.system.bar_all(); k = 64 - 7 * d * a; "
    "pl.set_validshape(left, [64, k]); pl.set_validshape(right, [k, 64]); {0}; "
    "pl.set_validshape(left, [64, 64]); pl.set_validshape(right, [64, 64])"
)
CUBE_LOADS = [
    f"tile = buffers[d]; {before}pl.set_validshape(tile, [4 * r, c]); pl.load(tile, {source}, [0, 0]); "
    f"{after}pl.set_validshape(tile, [64, 64])"
    for before, source, after in [
        ("", "x", ""),
        ("", "padded", ""),
        ("pl.load(tile, earlier, [0, 0]); pl.system.bar_all(); ", "x", ""),
        ("", "x", "pl.system.bar_all(); pl.fillpad(tile, tile); "),
    ]
]
CUBE_OPS = [
    _PRODUCT.format(op) for op in ("pl.matmul(sums, left, right)", "pl.matmul_acc(sums, sums, left, right)")
]


def _menu(entries):
    lines = []
    for number, entry in enumerate(entries):
        tiles = sorted(set(re.findall(r"\b([A-Z])(\[[dab]\])", entry)))
        shapes = "".join(f"pl.set_validshape({view}{slot}, {VIEWS[view][1]}); " for view, slot in tiles)
        lines.append(f"if op == {number}: {shapes}{entry}")
    return STEP.format(menu="\n            ".join(lines))


def _steps(chance, menu):
    def step():
        (x, y, z), (m, n) = chance.sample(["r0", "r1", "r2"], 3), chance.choices(["m0", "m1"], k=2)
        return chance.choice(menu).format(x=x, y=y, z=z, m=m, n=n), x

    steps = [step() for _ in range(chance.randint(1, 3))]
    return {"steps": "\n        ".join(text for text, _ in steps), "result": steps[-1][1]}


class Kernel(NamedTuple):
    text: str
    loads: list[str]  # a program starts with one of these for each of `slots`
    ops: list[str]
    slots: int
    shape: tuple[int, int]  # of its inputs
    dtype: type
    result: type


def vector_kernel(chance, tile_ops, vector_functions, thread_functions):
    text, ops = HEAD, chance.sample(TILE_OPS, tile_ops)
    for number in range(vector_functions):
        choices = {"third": chance.choice(["target", "first"]), "mask": chance.choice(["m0", "m1"])}
        text += VECTOR_FUNCTION.format(number=number, **choices, **_steps(chance, REGISTER_OPS))
        ops.append(f"lanes{number}(F[d], F[a], F[b], order, r, c)")
    for number in range(thread_functions):
        text += THREAD_FUNCTION.format(number=number, **_steps(chance, THREAD_OPS))
        ops.append(f"threads{number}[64](F[d], F[a], F[b], padded, r)")
    groups = (
        f"{name} = pl.make_tile_group(type=pl.TileType(shape={kind}, valid_shape=[-1, -1]), "
        "addrs=[0, 0x1000, 0x2000, 0x3000], depth=4)"
        for name, (kind, _) in VIEWS.items()
    )
    text += VECTOR_KERNEL.format(groups="\n        ".join(groups), steps=_menu(LOADS + ops))
    return Kernel(text, LOADS, ops, SLOTS, (ROWS, COLUMNS), np.float32, np.float32)


def cube_kernel(dtype):
    names = {np.int8: "DT_INT8", np.int32: "DT_INT32", np.float16: "DT_FP16", np.float32: "DT_FP32"}
    result = np.int32 if dtype is np.int8 else np.float32
    text = HEAD + CUBE_KERNEL.format(
        dtype=names[dtype], sums=names[result], steps=_menu(CUBE_LOADS + CUBE_OPS)
    )
    return Kernel(text, CUBE_LOADS, CUBE_OPS, 2, (64, 64), dtype, result)


def _program(chance, kernel):
    def step(op, slots):
        return [op, *slots, *(chance.choice([most, chance.randint(1, most)]) for most in (ROWS, COLUMNS))]

    first = len(kernel.loads)
    loads = [step(chance.randrange(first), [slot, 0, 0]) for slot in range(kernel.slots)]
    ops = chance.choices(range(first, first + len(kernel.ops)), k=chance.randint(1, 3))
    return np.array(loads + [step(op, chance.sample(range(SLOTS), 3)) for op in ops])


class Oracle:
    def __init__(self, kernel, seed, folder):
        self.kernel, self.path = kernel, Path(folder) / f"kernel{seed}_{kernel.dtype.__name__}.py"
        self.path.write_text(kernel.text)
        self.launch = runpy.run_path(str(self.path))["kernel"][1]
        self.chance, self.generator = random.Random(seed), np.random.default_rng(seed)
        self.x, self.rest = self.numbers(kernel.shape), self.numbers(kernel.shape)
        self.indices = self.generator.permutation(ROWS * COLUMNS).astype(np.uint32).reshape(ROWS, COLUMNS)

    def numbers(self, shape, is_wild=False):
        """Wild ones are any bits. Stale data is never wild, because a zero hides it only if it is finite."""
        dtype = np.dtype(self.kernel.dtype)
        if is_wild or dtype.kind == "i":
            return self.generator.integers(0, 256, (shape[0], shape[1] * dtype.itemsize), np.uint8).view(
                dtype
            )
        return (self.generator.standard_normal(shape) * self.generator.choice([0.3, 3, 30])).astype(dtype)

    def run(self, steps, written, padded, out, junk=None):
        padded[:written] = self.rest[:written]
        earlier = self.numbers(self.kernel.shape)
        given = self.numbers((64, 64)) if junk is None else junk
        with jumar.capture_findings() as found:
            self.launch(steps, int(junk is not None), given, self.x, padded, earlier, self.indices, out)
        assert not [each for each in found if each.kind == "uninitialized" and "the host" not in each.message]
        # A zero that multiplies stale data leaves its sign open.
        return np.where(out == 0, 0, out).astype(out.dtype).view(np.uint8)

    def judge(self, steps):
        """Which words of the output are marked, and which vary. It fails on a byte that only varies."""
        kernel, written = self.kernel, self.chance.randint(1, self.kernel.shape[0])
        out = jumar.empty((64, 64), kernel.result)
        first = self.run(steps, written, jumar.empty(kernel.shape, kernel.dtype), out)
        marked = views.of_array(arrays.host_array(out).allocation, out.view(np.uint8)).load_marks() != 0
        varies = np.zeros_like(marked)
        for number in range(JUNK_RUNS):
            padded, junk = (self.numbers(shape, is_wild=number % 2) for shape in (kernel.shape, (64, 64)))
            varies |= first != self.run(steps, written, padded, np.zeros((64, 64), kernel.result), junk)
        menu, missed = kernel.loads + kernel.ops, np.argwhere(varies & ~marked)[:4].tolist()
        story = "\n".join(f"{menu[op]} with d, a, b, r, c = {rest}" for op, *rest in steps.tolist())
        assert not missed, f"{self.path}: the bytes {missed} vary after\n{story}"
        return [flags.reshape(-1, 4).any(axis=1) for flags in (marked, varies)]

    def campaign(self, programs):
        counts = Counter()
        for _ in range(programs):
            marked, varies = self.judge(_program(self.chance, self.kernel))
            counts.update(
                elements=marked.size, marked=int(marked.sum()), steady=int((marked & ~varies).sum())
            )
        return counts


def main(kernels, programs):
    """`steady` counts the elements that are marked and never varied."""
    jumar.install()
    with tempfile.TemporaryDirectory() as folder:
        total = Counter()
        for seed in range(kernels):
            total += Oracle(vector_kernel(random.Random(seed), len(TILE_OPS), 20, 5), seed, folder).campaign(
                programs
            )
        print("vector cores:", dict(total))
        for dtype in (np.int8, np.float16, np.float32):
            print(f"cube, {dtype.__name__}:", dict(Oracle(cube_kernel(dtype), 0, folder).campaign(programs)))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
