"""Whatever is done to a kernel's text, it runs or gives an error at one of its lines."""

import ast
import copy
import random
import warnings

import numpy as np
import pytest
from kernel_text import execute

from jumar import findings
from jumar.base import errors, options

SEED_TEXT = """
ROWS = 8

def clamp(value, limit=ROWS):
    if value > limit:
        return limit
    return max(value, 1)

@pl.vector_function
def double(tile, rows):
    mask = vf.create_mask(pattern=pl.MaskPattern.ALL, dtype=pl.DT_FP32)
    total = vf.load_align(tile, 0)
    for row in pl.range(rows):
        total = vf.add(total, vf.load_align(tile, row * 64), mask)
    vf.store_align(tile, total, mask)

@pl.jit
def kernel(x: pl.Tensor[[16, 64], pl.DT_FP32], out: pl.Tensor[[16, 64], pl.DT_FP32], n: pl.DT_INT32):
    kind = pl.TileType(shape=[ROWS, 64], dtype=pl.DT_FP32, valid_shape=[-1, -1])
    group = pl.make_tile_group(type=kind, addrs=0, mutex_ids=[0, 1])
    spare = pl.make_tile_group(type=kind, addrs=[8192], mutex_ids="auto", depth=1)
    state = pl.struct_array(2, "State", turns=0, sizes=[1, 2])
    both = pl.make_tuple(source=pl.make_tensor(pl.make_ptr(x) + 0, [16, 64]), scale=pl.const(2.0, pl.DT_FP16))
    with pl.section_vector():
        tile, left = spare[0], n
        for row in pl.range(0, x.shape[0], ROWS):
            tile = group.next() if row % 2 == 0 and left in (3, 9) else tile
            pl.set_validshape(tile, [clamp(left), 64])
            pl.load(tile, both.source, [row, 0])
            state[row // ROWS].sizes[1] += pl.ceildiv(left, 3) << 1
            double(tile, 2)
            pl.mul(tile, tile, both.scale * (1.5, 2.5)[row & 1])
            pl.store(out, pl.reinterpret(tile, shape=[ROWS, 64])[0:4, :], [row, 0])
        while left > 0:
            left = pl.astype(left - 4, pl.DT_INT32)
            if not state[0].turns:
                continue
            out[left, 0] = x[1, 2] / left
            break
"""
STRANGERS = [
    "None",
    "-1",
    "0",
    "2**63",
    "1 << 40",
    "-2**63",
    "1e39",
    "0.5",
    "True",
    "'auto'",
    "[]",
    "(n, n)",
    "pl",
]
STRANGERS += [
    "pl.DT_INT4",
    "pl.DT_BF16",
    "...",
    "{1: 2}",
    "n",
    "x",
    "[[0]]",
    "pl.range(n)",
    "kernel",
    "float('nan')",
]
OPERATORS = [ast.Add, ast.Sub, ast.Mult, ast.Div, ast.FloorDiv, ast.Mod, ast.Pow, ast.LShift, ast.BitAnd]


def slots(tree, kind):
    """Where the nodes of a kind stand, within the functions' bodies."""
    bodies = [node for node in tree.body if isinstance(node, ast.FunctionDef)]
    for parent in [*bodies, *(node for f in bodies for line in f.body for node in ast.walk(line))]:
        for field, value in ast.iter_fields(parent):
            if isinstance(value, kind):
                yield vars(parent), field
            elif isinstance(value, list) and field != "decorator_list":
                yield from ((value, n) for n, item in enumerate(value) if isinstance(item, kind))


def mutate(tree, generator):
    kind = generator.choice([ast.expr, ast.expr, ast.expr, ast.stmt, ast.operator])
    places = list(slots(tree, kind))
    (owner, key), (donor, donor_key) = generator.choice(places), generator.choice(places)
    if kind is ast.operator:
        owner[key] = generator.choice(OPERATORS)()
    elif generator.random() < 0.5:
        owner[key] = copy.deepcopy(donor[donor_key])
    elif kind is ast.stmt:
        owner[key] = ast.parse(generator.choice(["pass", "return", "break", "continue"])).body[0]
    else:
        owner[key] = ast.parse(generator.choice(STRANGERS), mode="eval").body


def outcome_of(text):
    x, out = np.ones((16, 64), np.float32), np.zeros((16, 64), np.float32)
    with warnings.catch_warnings(), findings.capture(), options.override(timeout=0.2):
        warnings.simplefilter("ignore")
        try:
            kernel = execute(text)["kernel"]
        except SyntaxError:
            return "not Python"
        try:
            kernel[1](x, out, 9)
        except errors.RuntimeFailure:
            return "ended by the machine"
        except errors.PyptoProError as error:
            assert not isinstance(error, errors.CodegenInner | errors.CommonInner), text
            assert error.location and error.location.text, text
            assert not out.any(), text
            return "refused"
    return "ran"


def mutant(seed):
    generator, tree = random.Random(seed), ast.parse(SEED_TEXT)
    for _ in range(generator.randint(1, 2)):
        mutate(tree, generator)
    return ast.unparse(tree)


def test_the_kernel_itself_runs():
    assert outcome_of(SEED_TEXT) == "ran"


@pytest.mark.parametrize("batch", range(3))
def test_mutants(batch):
    outcomes = {outcome_of(mutant(seed)) for seed in range(50 * batch, 50 * batch + 50)}
    assert {"ran", "refused"} <= outcomes
