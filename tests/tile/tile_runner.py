"""Runs lines of a kernel on UB tiles that mirror NumPy arrays, byte for byte."""

import itertools
import linecache
from dataclasses import dataclass

import ml_dtypes
import numpy as np

import jumar.language as pl
from jumar import findings
from jumar.base.dtypes import DataType

F16, BF16, F32 = np.float16, ml_dtypes.bfloat16, np.float32
SHAPE, VALID = (8, 160), (5, 147)  # whole registers and a tail, for every dtype
AREA = np.s_[: VALID[0], : VALID[1]]
GAP = 1024

_numbers = itertools.count()


@dataclass
class Given:
    """A tile's contents, its valid shape, and more keywords for its type."""

    array: np.ndarray
    valid: tuple | None = None
    options: str = ""
    dtype: DataType | None = None  # for the types that NumPy holds as bytes


def random(dtype, shape=SHAPE, low=-100, high=100, seed=0):
    values = np.random.default_rng(seed).uniform(low, high, shape)
    return values.astype(dtype) if np.dtype(dtype).kind not in "iu" else values.astype(np.int64).astype(dtype)


def partly(array):
    return Given(array, VALID)


def kernel_from(source):
    name = f"<tile test {next(_numbers)}>"
    linecache.cache[name] = (len(source), None, source.splitlines(keepends=True), name)
    scope = {"pl": pl, "__name__": __name__}
    exec(compile(source, name, "exec"), scope)
    return scope["kernel"]


def _declaration(name, given, address):
    dtype = given.dtype or next(d for d in DataType if d.array_name == given.array.dtype.name)
    shape = [given.array.shape[0], given.array.shape[1] * (2 if dtype.bits == 4 else 1)]
    kind = f"shape={shape}, dtype=pl.{dtype}, target_memory=pl.MemorySpace.Vec, valid_shape=[-1, -1]"
    yield f"{name} = pl.make_tile(pl.TileType({kind}, {given.options}), addr={address})"
    yield f"pl.set_validshape({name}, {list(given.valid or shape)})"


def run_reporting(code, **operands):
    """Updates the arrays, and gives the findings. Bytes between the tiles must stay as they were."""
    given = {name: value if isinstance(value, Given) else Given(value) for name, value in operands.items()}
    ends = list(itertools.accumulate(value.array.nbytes + GAP for value in given.values()))
    starts = [0, *ends[:-1]]
    image = np.full((1, ends[-1]), 0xA5, np.uint8)
    views = [image[0, start : end - GAP] for start, end in zip(starts, ends, strict=True)]
    lines = list(_declaration("image", Given(image), 0))
    for (name, value), start, view in zip(given.items(), starts, views, strict=True):
        view[:] = np.frombuffer(value.array.tobytes(), np.uint8)
        lines += _declaration(name, value, start)
    barrier = "pl.system.bar_all()"
    lines += [
        "pl.load(image, memory, [0, 0])",
        barrier,
        *code.split("; "),
        barrier,
        "pl.store(memory, image, [0, 0])  # jumar: ignore[misuse]",  # it lies over the tiles on purpose
    ]
    head = (
        f"@pl.jit()\ndef kernel(memory: pl.Tensor[{list(image.shape)}, pl.DT_UINT8], seven: pl.DT_INT32):\n"
    )
    kernel = kernel_from(
        head + "    with pl.section_vector():\n" + "".join(f"        {line}\n" for line in lines)
    )
    with findings.capture() as found:
        kernel[1](image, 7)
    for value, view in zip(given.values(), views, strict=True):
        value.array[...] = view.view(value.array.dtype).reshape(value.array.shape)
    if not found:
        assert all((image[0, end - GAP : end] == 0xA5).all() for end in ends)
    return found


def run(code, **operands):
    assert [finding.message for finding in run_reporting(code, **operands)] == []


def assert_only(out, before, area, expected, tolerance=0.0):
    """`out[area]` holds the expected numbers, and the rest of it is unchanged."""
    wanted = before.copy()
    wanted[area] = expected
    if tolerance:
        np.testing.assert_allclose(out.astype(np.float64), wanted.astype(np.float64), rtol=tolerance)
    else:
        assert out.tolist() == wanted.tolist()


def check(code, expected, out, area=AREA, tolerance=0.0, **operands):
    array = out.array if isinstance(out, Given) else out
    before = array.copy()
    run(code, out=out, **operands)
    assert_only(array, before, area, expected, tolerance)
