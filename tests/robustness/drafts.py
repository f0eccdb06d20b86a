"""A kernel's text in the making, with holes for plausible and for extreme values."""

import random
import textwrap

import numpy as np

from jumar.base.chip import CAPACITY
from jumar.base.dtypes import DataType
from jumar.base.enums import MemorySpace
from jumar.ir.values import TileType

EDGES = [0, 1, 255, 65535, 2**20, 2**24, 2**30, 2**31, 2**32, 2**40, 2**56, 2**59, 2**60, 2**61, 2**62, 2**63]
NUMBERS = "FP32 FP16 BF16 INT8 UINT8 INT16 UINT16 INT32 UINT32 INT64 UINT64".split()
DTYPES = [*NUMBERS, *"FP8E4M3FN FP8E5M2 FP8E8M0 HF8 FP4E2M1 INT4 BOOL".split()]
LAYOUTS = "ND DN NZ ZN ZZ NN".split()


def wrapped(number):
    return (number + 2**63) % 2**64 - 2**63


def extreme(rng, near=0):
    """Often one whose product with a small power of two wraps round to a plausible value."""
    if rng.random() < 0.3:
        return near + rng.choice([-1, 1]) * rng.choice([1, 2, 7, 16, 33, 100, 1000, 5000])
    return wrapped(rng.choice([-1, 1]) * rng.choice(EDGES) + rng.choice([0, 0, 1, -1, near]))


def host_type(dtype):
    import ml_dtypes

    name = DataType[dtype].array_name if dtype in NUMBERS or dtype == "BOOL" else "uint8"
    return np.dtype(getattr(ml_dtypes, name, name))


class Draft:
    """`oddness` is the chance that a compile-time choice is any value rather than a plausible one."""

    def __init__(self, seed, oddness):
        self.rng = random.Random(seed)
        self.oddness = oddness
        self.helpers, self.declarations, self.lines = [], [], []
        self.section = "vector"
        self.annotations = {}
        self.arrays = {}  # name: (shape, NumPy dtype)
        self.scalars = {}  # name: plausible values
        self.constants = {}
        self.model = None  # turns the arguments into the expected ones, or says that there is no answer

    def chance(self, probability):
        return self.rng.random() < probability

    def pick(self, *plausible, odd=()):
        return self.rng.choice(odd if odd and self.chance(self.oddness) else plausible)

    def constant(self, *plausible):
        value = self.pick(*plausible)
        return extreme(self.rng, value) if self.chance(self.oddness) else value

    def index(self, *plausible):
        """The name of a constant or of a parameter."""
        name = f"n{len(self.scalars) + len(self.constants)}"
        if self.chance(0.2):
            self.constants[name] = self.constant(*plausible)
        else:
            self.scalars[name] = plausible
            self.annotations[name] = "pl.DT_INT64"
        return name

    def indices(self, sizes, start=False):
        """Offsets into a shape, or else extents within it."""
        choices = [(0, 0, 0, 1, size // 2) if start else (size, size, max(1, size - 3), 1) for size in sizes]
        return f"[{', '.join(self.index(*plausible) for plausible in choices)}]"

    def parameter(self, shape, dtype, layout="ND"):
        name = f"x{len(self.arrays)}"
        sizes = [size if size == 2 or self.chance(0.5) else "pl.DYNAMIC" for size in shape]
        self.annotations[name] = f"pl.Tensor[[{', '.join(map(str, sizes))}], pl.DT_{dtype}, pl.{layout}]"
        pairs = 2 if DataType[dtype].bits == 4 else 1
        self.arrays[name] = (*shape[:-1], max(1, shape[-1] // pairs)), host_type(dtype)
        return name

    def tensor(self, shape, dtype, layout="ND"):
        """A parameter, or a view of one whose address, sizes and strides may be anything."""
        name = self.parameter(shape, dtype, layout)
        if layout == "NZ" or self.chance(0.3):
            return name
        if self.chance(0.2):
            return self.declare(f"pl.tensor_view({name}, {self.indices(shape, True)}, {self.indices(shape)})")
        base = f"pl.make_ptr({name}) + {self.index(0, 0, 0, 8)}" if DataType[dtype].bits > 4 else name
        sizes = ", ".join("2" if size == 2 else self.index(size) for size in shape)
        strides = [self.index(int(np.prod(shape[axis + 1 :]))) for axis in range(len(shape) - 1)]
        strides.append("1" if self.chance(0.7) else self.index(1))
        view = self.declare(f"pl.make_tensor({base}, [{sizes}], [{', '.join(strides)}])")
        if self.chance(0.05):
            self.declarations.append(f"pl.set_stride({view}, [{self.index(shape[-1])}, {self.index(1)}])")
        return view

    def declare(self, expression):
        name = f"t{len(self.declarations)}"
        self.declarations.append(f"{name} = {expression}")
        return name

    def plain_tile(self, memory, shape, dtype, address=0, options=""):
        kind = f"shape={list(shape)}, dtype=pl.DT_{dtype}, target_memory=pl.MemorySpace.{memory}{options}"
        return self.declare(f"pl.make_tile(pl.TileType({kind}), addr={address})")

    def tile(self, memory, shape, dtype, layout=None, address=None):
        """Often at the very end of its memory, narrowed, sliced or reinterpreted."""
        shape = [self.pick(size, odd=(1, 2, 8, 16, 17, 32, 48, 64, 256, 1024)) for size in shape]
        dtype, layout = self.pick(dtype, odd=DTYPES), self.pick(layout, odd=LAYOUTS)
        options = f", layout=pl.Layout.{layout}" if layout else ""
        options += f", compact={self.pick(0, 1, 1, 2)}, pad={self.pick(0, 1, 2, 3)}"
        options += self.pick("", odd=(", fractal=1024", ", fractal=512", ", fractal=32"))
        if address is None:
            kind = TileType((1, int(np.prod(shape))), DataType[dtype], MemorySpace[memory])
            unit = 32 if memory in ("Vec", "Mat") else 512
            last = max(0, CAPACITY[kind.space] - kind.size) // unit * unit
            address = self.pick(0, last, last, last // 2 // unit * unit)
        name = self.plain_tile(memory, shape, dtype, address, options)
        if self.chance(0.05) and len(shape) == 2:
            name = self.declare(f"pl.reinterpret({name}, shape={shape[::-1]})")
        if self.chance(0.7):
            self.declarations.append(f"pl.set_validshape({name}, {self.indices(shape)})")
        if memory == "Vec" and layout in (None, "ND", "DN") and self.chance(0.25):
            ranges = (f"{self.index(0, 1, size - 1)}:{self.index(size)}" for size in shape)
            name = self.declare(f"{name}[{', '.join(ranges)}]")
        return name

    def add(self, *lines):
        self.lines += lines

    def function(self, parameters, body, decorator="@pl.vector_function"):
        """Defines a function that is also passed every scalar parameter, and gives its arguments."""
        names = ", ".join([*parameters, *self.scalars])
        self.helpers += [decorator, f"def inner({names}):", *(f"    {line}" for line in body)]
        return names

    @property
    def text(self):
        parameters = ", ".join(f"{name}: {kind}" for name, kind in self.annotations.items())
        return "\n".join(
            [
                *(f"{name} = {value}" for name, value in self.constants.items()),
                *self.helpers,
                "@pl.jit",
                f"def kernel({parameters}):",
                f"    with pl.section_{self.section}():",
                textwrap.indent("\n".join(self.declarations + self.lines), " " * 8),
                "",
            ]
        )

    def values(self, wildness):
        """The scalar arguments of one launch."""
        chosen = {name: self.rng.choice(plausible) for name, plausible in self.scalars.items()}
        return {name: extreme(self.rng, n) if self.chance(wildness) else n for name, n in chosen.items()}
