"""An op races with a load into the last bytes that it uses, and not with one into the bytes after them."""

import numpy as np
import pytest
from tile_runner import F32, GAP, Given, random, run_reporting


def tiles():
    return {
        "out": Given(random(F32, (8, 64)), (3, 24), "pad=pl.TilePad.zero"),
        "a": Given(random(F32, (8, 64)), (3, 24)),
        "column": random(F32, (16, 1)),
        "mask": random(np.uint8, (8, 64)),
        "indices": np.resize(np.arange(8, 32, dtype=np.int32), (8, 64)),
        "tall": random(F32, (64, 8)),
    }


@pytest.mark.parametrize(
    ("call", "name", "end"),
    [
        ("exp(out, a)", "a", 2 * 256 + 96),
        ("exp(out, a)", "out", 96),
        ("expand_mul(out, a, column)", "column", 32),
        ("sum(column, a, out)", "column", 32),
        ("sum(out, a, a, dim=1)", "out", 96),
        ("lt(mask, a, 0)", "mask", 2 * 64 + 32),
        ("fillpad(out, a)", "out", 3 * 256),
        ("transpose(tall, a)", "a", 256 + 96),
        ("gather(out, a, indices)", "a", 128),
    ],
)
def test_a_region_ends_where_the_op_does(call, name, end):
    def races_with_a_load_at(offset):
        given = tiles()
        sizes = [getattr(tile, "array", tile).nbytes + GAP for tile in given.values()]
        address = sum(sizes[: list(given).index(name)]) + offset
        block = "pl.TileType(shape=[1, 32], dtype=pl.DT_UINT8, target_memory=pl.MemorySpace.Vec)"
        code = f"pl.{call}; block = pl.make_tile({block}, addr={address}); pl.load(block, memory, [0, 0])"
        return any(finding.kind == "race" for finding in run_reporting(code, **given))

    assert races_with_a_load_at(end - 32)
    assert not races_with_a_load_at(end)
