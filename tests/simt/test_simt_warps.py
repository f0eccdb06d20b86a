"""Warp operations, cooperative groups and atomics."""

import numpy as np
import pytest
from helpers.verdicts import assert_clean, expect, vec
from thread_runner import BF16, dtype_of, findings_of, per_thread, run_clean, tensor

import jumar.language as pl
from jumar.base.errors import InvalidArgument, InvalidShape, InvalidType, NotSupported, OutOfRange

simt = pl.simt
IDS = np.arange(64, dtype=np.int32)
LANES = IDS % 32
ALL = 2**32 - 1


def of_each_thread(function, threads=64):
    """`function(thread)` gives an integer of any type."""

    def widened(thread):
        return function(thread) + 0

    return per_thread(widened, np.arange(threads, dtype=np.int32), result=np.int64).tolist()


@pytest.mark.parametrize(
    ("name", "compare"),
    [("eq", np.equal), ("le", np.less_equal), ("lt", np.less), ("ge", np.greater_equal), ("gt", np.greater)],
)
def test_lane_masks(name, compare):
    mask = getattr(simt, f"lanemask_{name}")

    def own(_):
        return mask()

    expected = compare(np.arange(32), LANES[:, None]) @ (1 << np.arange(32))
    np.testing.assert_array_equal(per_thread(own, IDS).view(np.uint32), expected)


def test_votes_count_only_the_lanes_that_exist():
    def place(_):
        return simt.lane_id() + simt.warp_size()

    def active(_):
        return simt.warp_active_mask()

    assert of_each_thread(place) == (LANES + 32).tolist()
    assert of_each_thread(active, 36) == [ALL] * 32 + [0b1111] * 4
    votes = np.int32([0] * 30 + [-1, 2] + [7] * 32 + [0] * 32 + [1] * 3)
    assert per_thread(simt.warp_ballot, votes, result=np.uint32)[::32].tolist() == [3 << 30, ALL, 0, 7]
    assert per_thread(simt.warp_any, votes)[::32].tolist() == [1, 1, 0, 1]
    assert per_thread(simt.warp_all, votes)[::32].tolist() == [0, 1, 0, 1]


@pytest.mark.parametrize(("dtype", "width"), [(np.float32, 32), (BF16, 8), (np.int64, 4), (np.float16, 16)])
def test_shuffles(dtype, width):
    x, place = (IDS - 20).astype(dtype), IDS % width
    for function, options, source in [
        (simt.warp_shfl, {"src_lane": 5}, IDS - place + 5 % width),
        (simt.warp_shfl_up, {"delta": 3}, np.where(place >= 3, IDS - 3, IDS)),
        (simt.warp_shfl_down, {"delta": 3}, np.where(place + 3 < width, IDS + 3, IDS)),
        (simt.warp_shfl_xor, {"lane_mask": 3}, IDS ^ 3),
    ]:
        np.testing.assert_array_equal(per_thread(function, x, width=width, **options), x[source])


@pytest.mark.parametrize("dtype", [np.int32, np.uint32, np.float16, np.float32])
def test_reductions_of_a_whole_and_a_partial_warp(dtype):
    x = np.random.default_rng(0).integers(1, 50, 40).astype(dtype)
    for function, reference in (
        (simt.warp_reduce_add, sum),
        (simt.warp_reduce_max, max),
        (simt.warp_reduce_min, min),
    ):
        assert per_thread(function, x).tolist() == [reference(x[:32])] * 32 + [reference(x[32:])] * 8


def test_lanes_part_at_a_branch_and_meet_again_after_it():
    def masks(thread):
        inside = simt.warp_active_mask() if thread % 2 == 0 else simt.warp_ballot(thread < 4)
        return inside + simt.warp_reduce_add(simt.cast(1, pl.DT_UINT32))

    assert of_each_thread(masks, 8) == [0b01010101 + 8, 0b1010 + 8] * 4


def test_lanes_stay_in_the_same_pass_of_a_loop():
    """Lane 0 is slow in each pass, and lane n leaves after n + 1 of them."""

    def company(thread):
        total = 0
        for turn in pl.range(thread + 1):
            total = total * 10 + simt.popcount(simt.warp_active_mask())
            if thread == turn:
                for _ in pl.range(3000):
                    total = total + 0
                simt.warp_active_mask()
        return total

    assert of_each_thread(company, 4) == [4, 43, 432, 4321]


@pytest.mark.parametrize("faulty", [True, False])
def test_a_shuffle_from_an_idle_lane(faulty):
    @pl.jit(mode="simt", max_threads=32)
    def kernel(out: tensor(32)):
        lane = simt.lane_id()
        if lane < 16:
            out[lane] = simt.warp_shfl_down(lane, 1, 32 if faulty else 16)

    out = np.zeros(32, np.int32)
    captured = findings_of(kernel, 1, 32, out)
    assert out[14:16].tolist() == [15, -1 if faulty else 15]
    if faulty:
        expect(captured, "misuse warning", "warp_shfl_down", says="Lane 15 reads the value of lane 16")
    else:
        assert not captured


@pytest.mark.parametrize(
    ("options", "error"),
    [({"lane_mask": 1, "width": 3}, InvalidArgument), ({"lane_mask": 4, "width": 4}, OutOfRange)],
)
def test_bad_shuffles_are_rejected(options, error):
    with pytest.raises(error, match="width|lane_mask"):
        per_thread(simt.warp_shfl_xor, IDS, **options)


@pytest.mark.parametrize(
    ("name", "dtype"), [("shfl", "i4"), ("shfl_xor", "i4"), ("shfl_up", "u4"), ("shfl_down", "u4")]
)
def test_a_run_time_lane_or_distance_has_one_type_and_range(name, dtype):
    shuffle, ones = getattr(simt, f"warp_{name}"), np.ones(64, dtype)
    assert per_thread(shuffle, IDS, ones, result=np.int32)[2] == {"shfl_up": 1, "shfl": 1}.get(name, 3)
    with pytest.raises(InvalidType, match="DT_INT64(.|\n)*pl.simt.cast"):
        per_thread(shuffle, IDS, ones.astype(np.int64))
    with pytest.raises(InvalidType, match="width has unsupported dtype DT_UINT32"):
        per_thread(shuffle, IDS, ones, np.full(64, 32, np.uint32))
    with pytest.raises(AssertionError, match="mask 32, and only 0 to 31"):
        per_thread(shuffle, IDS, ones * 32, result=np.int32)


def test_tiles_of_a_block():
    @pl.jit(mode="simt", max_threads=64)
    def kernel(out: tensor(12, 64), size: pl.DT_INT32):
        block = simt.this_thread_block()
        tile, i = simt.tiled_partition(block, size), block.thread_rank()
        pair = simt.tiled_partition(tile, 2)
        out[0, i] = tile.thread_rank()
        out[1, i] = tile.size()
        out[2, i] = tile.meta_group_rank()
        out[3, i] = tile.meta_group_size()
        out[4, i] = tile.shfl(i, 9)
        out[5, i] = tile.shfl_xor(i, 5)
        out[6, i] = tile.shfl_up(i, 2)
        out[7, i] = tile.shfl_down(i, 2)
        out[8, i] = tile.any(i == 9)
        out[9, i] = tile.all(i != 9)
        out[10, i] = tile.ballot(i % 8 > 5)
        out[11, i] = pair.meta_group_rank()

    out, rank = np.zeros((12, 64), np.int32), IDS % 8
    run_clean(kernel, 1, 64, out, 8)
    up, down = np.where(rank >= 2, IDS - 2, IDS), np.where(rank < 6, IDS + 2, IDS)
    rows = (
        rank,
        8,
        IDS // 8,
        8,
        IDS - rank + 1,
        IDS ^ 5,
        up,
        down,
        IDS // 8 == 1,
        IDS // 8 != 1,
        0xC0,
        rank // 2,
    )
    np.testing.assert_array_equal(out, np.broadcast_arrays(*rows))
    expect(findings_of(kernel, 1, 64, out, 12), "misuse error", "block, size", says="is 12", alone=False)
    expect(findings_of(kernel, 1, 20, out, 8), "misuse error", "block, size", says="20 threads", alone=False)


def test_coalesced_groups_and_their_halves():
    @pl.jit(mode="simt", max_threads=32)
    def kernel(out: tensor(7, 10)):
        i = simt.linear_thread_idx()
        if i % 3 == 0:
            group = simt.coalesced_threads()
            half = simt.binary_partition(group, i > 0)
            out[0, i] = group.thread_rank()
            out[1, i] = group.shfl_down(i, 1)
            out[2, i] = group.ballot(i > 4)
            out[3, i] = half.size()
            out[4, i] = half.shfl(i, 1)
            out[5, i] = half.meta_group_rank()
            out[6, i] = half.meta_group_size()

    out = np.zeros((7, 10), np.int32)
    run_clean(kernel, 1, 10, out)
    expected = [0, 1, 2, 3], [3, 6, 9, 9], [12] * 4, [1, 3, 3, 3], [0, 6, 6, 6], [0, 1, 1, 1], [2] * 4
    np.testing.assert_array_equal(out[:, ::3], expected)


@pytest.mark.parametrize("faulty", [True, False])
def test_every_member_must_reach_a_call_of_its_group(faulty):
    @pl.jit(mode="simt", max_threads=32)
    def kernel():
        tile = simt.tiled_partition(simt.this_thread_block(), 8)
        if simt.lane_id() < (4 if faulty else 8):
            tile.sync()

    captured = findings_of(kernel, 1, 32)
    assert expect(captured, "misuse error", "tile.sync", says="0x0000000f") if faulty else not captured


def test_handles_on_the_grid_and_the_block():
    @pl.jit(mode="simt", max_threads=8)
    def kernel(out: tensor(10, 48)):
        grid, block = simt.this_grid(), simt.this_thread_block()
        i = grid.thread_rank()
        out[0, i] = grid.block_rank()
        out[1, i] = grid.size()
        out[2, i] = grid.num_blocks()
        out[3, i] = block.size()
        out[4, i] = grid.is_valid()
        out[5, i] = grid.group_dim().y
        out[6, i] = grid.block_index().y
        out[7, i] = block.group_index().x
        out[8, i] = block.thread_index().y
        out[9, i] = block.group_dim().x
        block.sync()

    out, i = np.zeros((10, 48), np.int32), np.arange(48)
    run_clean(kernel, (2, 3), (4, 2), out)
    expected = i // 8, 48, 6, 8, 1, 3, i // 16, i // 8 % 2, i // 4 % 2, 4
    np.testing.assert_array_equal(out, np.broadcast_arrays(*expected))


# name: operands, and the element after five threads have applied them to 12
ATOMICS = {
    "add": ([3], 27),
    "sub": ([2], 2),
    "max": ([20], 20),
    "min": ([4], 4),
    "and": ([6], 4),
    "or": ([6], 14),
    "xor": ([6], 10),
    "exch": ([7], 7),
    "inc": ([13], 3),
    "dec": ([2], 1),
    "cas": ([12, 5], 5),
}
TYPES = {
    "add max min": ["i4", "u8", "f4", "f2", BF16],
    "sub exch cas": ["u4", "i8", "f4"],
    "and or xor": ["i4", "u8"],
}
TYPES["inc dec"] = ["u4", "u8"]


@pytest.mark.parametrize(
    ("name", "dtype"), [(n, t) for names in TYPES for n in names.split() for t in TYPES[names]]
)
def test_atomics(name, dtype):
    update, (operands, expected) = getattr(simt, f"atomic_{name}"), ATOMICS[name]
    x, olds = np.full((2, 16), 12, dtype), np.zeros(5, dtype)
    element = dtype_of(x)

    @pl.vector_function(mode="simt", max_threads=5)
    def apply(target, olds):
        if len(operands) == 1:
            old = update(target, [1, 2], operands[0])
        else:
            old = update(target, [1, 2], operands[0], operands[1])
        if element.bits > 16:
            olds[simt.linear_thread_idx()] = old

    @pl.jit
    def kernel(x: tensor(2, 16, dtype=element), olds: tensor(5, dtype=element), on_chip: pl.DT_BOOL):
        tile = pl.make_tile_group(type=vec(2, 16, element), addrs=0, mutex_ids=[0]).current()
        with pl.section_vector():
            if element.bits < 64 and on_chip:
                pl.load(tile, x, [0, 0])
                apply[5](tile, olds)
                pl.store(x, tile, [0, 0])
            else:
                apply[5](x, olds)

    for on_chip in False, True:
        x[:] = 12
        assert_clean(kernel, x, olds, on_chip)
        assert x[1, 2] == expected and (x != 12).sum() == 1
        assert olds[0] == (0 if x.itemsize == 2 else 12)


@pytest.mark.parametrize(
    ("offset", "dtype", "error", "words"),
    [
        (0, "i4", InvalidType, "offset must be a list"),
        ([0, 0], "i4", InvalidShape, "rank 1"),
        ([0], "i2", NotSupported, "unsupported dtype DT_INT16"),
        ([0], "i8", InvalidType, "value has unsupported dtype DT_INT32"),
    ],
)
def test_bad_atomics_are_rejected(offset, dtype, error, words):
    x = np.zeros(1, dtype)

    @pl.jit(mode="simt", max_threads=1)
    def kernel(x: tensor(1, dtype=dtype_of(x))):
        simt.atomic_add(x, offset, simt.lane_id())

    with pytest.raises(error, match=words):
        kernel[1, 1](x)


@pytest.mark.unaudited
def test_a_histogram_from_many_blocks():
    @pl.jit(mode="simt", max_threads=256)
    def histogram(x: tensor(2**19), bins: tensor(5000)):
        simt.atomic_add(bins, [x[simt.block_idx().x * 256 + simt.thread_idx().x]], 1)

    x, bins = np.random.default_rng(0).integers(0, 5000, 2**19, np.int32), np.zeros(5000, np.int32)
    run_clean(histogram, 2048, 256, x, bins)
    np.testing.assert_array_equal(bins, np.bincount(x))


def test_an_atomic_on_a_subscript_names_the_form_to_use():
    @pl.jit(mode="simt", max_threads=64)
    def count(bins: tensor(2)):
        simt.atomic_add(bins[simt.lane_id() % 2], 1)

    with pytest.raises(InvalidType, match=r"write \(target, \[i, j\], value\)"):
        count[1, 1](np.zeros(2, np.int32))
