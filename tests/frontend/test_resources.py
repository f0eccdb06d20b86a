"""Tile groups, views, pointers, structs and tuples."""

import numpy as np
import pytest
from kernel_text import kernel_of, launch, outputs

import jumar.language as pl
from jumar import findings
from jumar.base import options

ROW = pl.TileType(shape=[1, 8], dtype=pl.DT_INT64)
SQUARE = pl.TileType(shape=[8, 8], dtype=pl.DT_FP32)
Square = pl.Tensor[[8, 8], pl.DT_FP32]
NUMBERED = """
group = pl.make_tile_group(type=ROW, addrs=0, mutex_ids=[0, 1, 2])
for n in pl.range(3):
    group[n][0, 0] = 10 + n
"""


def run(kernel, *arguments):
    with findings.capture() as found:
        kernel[1](*arguments)
    return found


def ramp():
    return np.arange(64, dtype=np.float32).reshape(8, 8)


def test_a_group_takes_turns():
    body = """
for n in pl.range(4):
    out[n] = group.next()[0, 0]
    out[4 + n] = group.current()[0, 0]
    out[8 + n] = group.previous()[0, 0]
"""
    assert outputs(kernel_of(NUMBERED + body, ROW=ROW))[:12] == [10, 11, 12, 10] * 2 + [12, 10, 11, 12]


def test_tiles_are_chosen_by_branches_and_carried_by_loops():
    body = """
tile, other = group[0] if a else group[2], group[1]
for n in pl.range(3):
    out[n] = tile[0, 0]
    tile, other = other, tile
"""
    kernel = kernel_of(NUMBERED + body, ROW=ROW)
    assert (outputs(kernel, 1)[:3], outputs(kernel, 0)[:3]) == ([10, 11, 10], [12, 11, 12])


@pytest.mark.parametrize(
    "access",
    [
        "group[a][0, 0]",
        "(4, 5, 6)[a]",
        "(b, b, 6)[a]",
        "pl.struct_array(3, 'S', v=1)[a].v",
        "pl.struct('S', v=[1, 2, 3]).v[a]",
    ],
)
def test_a_run_time_index_out_of_range_is_a_finding(access):
    kernel = kernel_of(f"{NUMBERED}out[0] = {access}", ROW=ROW)
    assert outputs(kernel, 2)[0] != 0
    for index in (3, -1, 2**62):
        _, [finding] = launch(kernel, index)
        assert finding.kind == "out-of-bounds"
        assert f"Index {index} " in finding.message


def test_a_valid_shape_beyond_the_tile_is_reported_and_clamped():
    body = """
        tile = pl.make_tile(ROW, addr=0)
        pl.set_validshape(tile, [1, a])
        out[0] = tile.valid_shape[1]
    """
    kernel = kernel_of(body, ROW=ROW)
    assert outputs(kernel, 5)[0] == 5
    for size, clamped in [(9, 8), (-3, 0)]:
        out, [finding] = launch(kernel, size)
        assert (finding.kind, out[0]) == ("out-of-bounds", clamped)


def test_a_cube_core_may_give_a_vec_tile_the_shape_of_both_halves():
    @pl.jit
    def narrow(rows: pl.DT_INT64):
        with pl.section_cube():
            pl.set_validshape(pl.make_tile(SQUARE, addr=0), [rows, 8])

    assert not run(narrow, 16)
    assert [finding.kind for finding in run(narrow, 17)] == ["out-of-bounds"]


def test_a_declaration_in_a_loop_starts_fresh_each_time():
    body = """
        for n in pl.range(2):
            tile, counts = pl.make_tile(ROW, addr=0), pl.struct("S", v=1)
            out[n] = tile.valid_shape[1] + counts.v
            pl.set_validshape(tile, [1, 2])
            counts.v = 50
    """
    assert outputs(kernel_of(body, ROW=ROW))[:2] == [9, 9]


def test_a_slice_is_cut_to_the_valid_shape():
    @pl.jit
    def part(x: Square, out: Square, first: pl.DT_INT64):
        with pl.section_vector():
            tile = pl.make_tile_group(type=SQUARE, addrs=0, mutex_ids=[0]).current()
            pl.set_validshape(tile, [6, 8])
            pl.load(tile, x, [0, 0])
            pl.store(out, tile[first : first + 4, :5], [0, 0])

    out, expected = np.zeros((8, 8), np.float32), np.zeros((8, 8), np.float32)
    expected[:3, :5] = ramp()[3:6, :5]
    assert not run(part, ramp(), out, 3)
    np.testing.assert_array_equal(out, expected)
    assert "out-of-bounds" in [finding.kind for finding in run(part, ramp(), out, -1)]


def test_a_reinterpreted_group_shares_bytes_locks_and_turns():
    @pl.jit
    def bits(x: Square, out: pl.Tensor[[16, 16], pl.DT_UINT16]):
        floats = pl.make_tile_group(type=SQUARE, addrs=0, mutex_ids=[0, 1])
        halves = pl.reinterpret(floats, dtype=pl.DT_UINT16, shape=[8, 16])
        with pl.section_vector():
            for n in pl.range(2):
                pl.load(floats.next(), x, [0, 0])
                pl.store(out, halves.current(), [8 * n, 0])

    out = np.zeros((16, 16), np.uint16)
    assert not run(bits, ramp(), out)
    np.testing.assert_array_equal(out, np.tile(ramp().view(np.uint16), (2, 1)))


def test_automatic_mutex_ids_avoid_listed_ones_and_cover_nested_tiles():
    half = pl.TileType(shape=[4, 8], dtype=pl.DT_FP32)

    @pl.jit
    def copy(x: Square, out: Square):
        whole = pl.make_tile_group(type=SQUARE, addrs=0, mutex_ids="auto", depth=1)
        halves = pl.make_tile_group(type=half, addrs=0, mutex_ids="auto", depth=2)
        _listed = pl.make_tile_group(type=SQUARE, addrs=1024, mutex_ids=[0])
        with pl.section_vector():
            pl.load(whole.current(), x, [0, 0])
            for n in pl.range(2):
                pl.store(out, halves[n], [4 * n, 0])

    out = np.zeros((8, 8), np.float32)
    assert not run(copy, ramp(), out)
    np.testing.assert_array_equal(out, ramp())
    ids = {tile.name: tile.mutex_ids for tile in copy.build({}, {}, options.current()).tables.allocations}
    assert ids == {"whole": (1, 2), "halves[0]": (1,), "halves[1]": (2,), "_listed": (0,)}


def test_views_of_global_memory():
    @pl.jit
    def gather(x: pl.Ptr[pl.DT_FP32], absent: pl.Ptr[pl.DT_FP32], out: Square, skip: pl.DT_INT64):
        with pl.section_vector():
            tile = pl.make_tile_group(type=SQUARE, addrs=0, mutex_ids=[0]).current()
            pl.set_validshape(tile, [2, 8])
            source = x if absent is None else absent
            pl.load(tile, pl.make_tensor(source + skip, [2, 8], [16, 1]), [0, 0])
            pl.store(pl.tensor_view(out, [5, 0], [2, 8]), tile, [0, 0])

    out, expected = np.zeros((8, 8), np.float32), np.zeros((8, 8), np.float32)
    expected[5:7] = ramp()[[1, 3]]
    assert not run(gather, ramp(), None, out, 8)
    np.testing.assert_array_equal(out, expected)


def test_a_list_of_tensors_behind_one_pointer():
    torch = pytest.importorskip("torch")

    @pl.jit
    def last_elements(descriptor: pl.Ptr[pl.DT_INT64], out: pl.Tensor[[2], pl.DT_INT64]):
        with pl.section_vector():
            for n in pl.range(2):
                size = pl.dynamic_input_dim(descriptor, n, 0)
                out[n] = pl.make_tensor(pl.dynamic_input_ptr(descriptor, n), [size])[size - 1]

    tensors = [torch.arange(size, device="npu") for size in (3, 9)]
    addresses = [tensor.data_ptr() for tensor in tensors]
    descriptor = pl.make_list_tensor_desc(addresses, [[3], [9]])
    assert descriptor.tolist() == [40, 2 << 32 | 1, 3, 0, 9, *addresses]
    out = torch.zeros(2, dtype=torch.int64, device="npu")
    assert not run(last_elements, descriptor.to("npu"), out)
    assert out.tolist() == [2, 8]


def test_structs_are_shared_by_their_names_and_copied_into_other_structs():
    prelude = "def bump(item):\n    item.v += 1\n    item.list[1] = item.v * 2"
    body = """
        items = pl.struct_array(3, "Item", v=a, list=[0, 0])
        chosen = items[b]
        before = chosen.v
        bump(chosen)
        outer = pl.struct("Outer", inner=chosen, scale=0.5)  # jumar: ignore[portability]
        bump(chosen)
        pair = pl.make_tuple(first=items[0], rest=(outer, 7))
        out[0] = before
        out[1] = items[b].v
        out[2] = items[b].list[1]
        out[3] = pair.first.v
        out[4] = pair.rest[0].inner.list[1]
        out[5] = outer.scale * 8
    """
    assert outputs(kernel_of(body, prelude=prelude), 5, 2)[:6] == [5, 7, 14, 5, 12, 4]


def test_an_array_keeps_its_element_type():
    body = """
        counts = pl.array(4, dtype=pl.DT_UINT8)
        for n in pl.range(4):
            counts[n] = 0
        for n in pl.range(6):
            counts[n % 4] += a
        p, q, r, s = counts
        out[0] = p; out[1] = q; out[2] = r; out[3] = s
    """
    assert outputs(kernel_of(body), 200)[:4] == [144, 144, 200, 200]
