"""A valid shape that was computed wrongly ends in a finding, or in nothing, and never in a crash."""

import numpy as np
import pytest
from tile_runner import kernel_from

from jumar import findings

TILES = {
    "a": "shape=[8, 64], dtype=pl.DT_FP32",
    "b": "shape=[8, 64], dtype=pl.DT_FP32, pad=pl.TilePad.min",
    "line": "shape=[1, 256], dtype=pl.DT_FP32",
    "other": "shape=[1, 256], dtype=pl.DT_FP32",
    "column": "shape=[8, 1], dtype=pl.DT_FP32",
    "words": "shape=[8, 256], dtype=pl.DT_UINT32",
    "mask": "shape=[8, 32], dtype=pl.DT_UINT8",
}
CALLS = [
    "add(a, a, b)", "expand_sub(a, b, column)", "sum(column, a, b)", "sum(line, a, b, dim=1)",
    "argmax(words, a)", "partadd(a, a, b)", "gt(mask, a, b)", "select(a, mask, a, b, b)", "fillpad(b, a)",
    "transpose(b, a)", "gathermask(line, a, pattern_mode=4)", "gather(a, b, words)", "scatter(a, b, words)",
    "gather(words, a, words, words, b, cmp_mode=0)", "sort32(b, a, words, line)",
    "mrgsort(line, other, block_len=64)", "mrgsort2(line, line, other, line)",
    "histogram(words, words, mask, is_msb=True)",
]  # fmt: skip
SHAPES = [(0, 0), (8, 0), (0, 64), (1, 1), (-1, -1), (1 << 62, 1 << 62)]


@pytest.mark.parametrize("call", CALLS)
def test_a_wild_valid_shape_stays_inside_the_core(call):
    lines = []
    for number, (name, kind) in enumerate(TILES.items()):
        tile_type = f"pl.TileType({kind}, target_memory=pl.MemorySpace.Vec, valid_shape=[-1, -1])"
        lines += [f"{name} = pl.make_tile({tile_type}, addr={0x30000 + number * 0x2000})"]
        lines += [f"pl.set_validshape({name}, [rows, columns])"]
    lines += [f"pl.{call}", "pl.setval(done, 0, 1)"]
    head = (
        "@pl.jit()\ndef kernel(done: pl.Tensor[[1], pl.DT_INT32], rows: pl.DT_INT64, columns: pl.DT_INT64):\n"
    )
    kernel = kernel_from(head + "    with pl.section_vector():\n" + "".join(f"        {x}\n" for x in lines))
    for shape in SHAPES:
        done = np.zeros(1, np.int32)
        with findings.capture() as found:
            kernel[1](done, *shape)
        assert done[0] == 1
        if min(shape) > 8:
            assert any(finding.severity == "error" for finding in found)
