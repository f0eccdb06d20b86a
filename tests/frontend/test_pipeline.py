"""A four-stage loop, relu(A @ B) @ B, which has no cross-core synchronisation of its own."""

import numpy as np
import pytest

import jumar.language as pl
from jumar import findings
from jumar.base import errors, options

N, HALF = 32, 16
Space = pl.MemorySpace
Rows = pl.Tensor[[pl.DYNAMIC, N], pl.DT_FP32]
SPLIT = pl.AccToVecMode.DualModeSplitM


def group(space, address, first_id, depth=2, layout=None, fwd_ids=None, bwd_ids=None):
    shape = [HALF if space is Space.Vec else N, N]
    kind = pl.TileType(shape=shape, dtype=pl.DT_FP32, target_memory=space, layout=layout)
    ids = [first_id + n for n in range(depth)]
    return pl.make_tile_group(type=kind, addrs=address, mutex_ids=ids, fwd_ids=fwd_ids, bwd_ids=bwd_ids)


def multiply(source, cube, results):
    left, right, product = cube.left.next(), cube.right.next(), cube.acc.next()
    pl.move(left, source)
    pl.move(right, cube.weights.current())
    pl.matmul(product, left, right)
    pl.move(results.next(), product, acc_to_vec_mode=SPLIT)


@pl.pipeline.stage
def first(place, a, cube, scores):
    rows = cube.rows.next()
    pl.load(rows, a, [place.row, 0])
    multiply(rows, cube, scores)


@pl.pipeline.stage
def second(scores, plain, fractal, activated):
    pl.relu(plain.next(), scores.next())
    pl.move(fractal.next(), plain.current())
    pl.insert(activated.next(), fractal.current(), [pl.get_subblock_idx() * HALF, 0])


@pl.pipeline.stage
def third(activated, cube, results):
    multiply(activated.next(), cube, results)


@pl.pipeline.stage
def fourth(place, out, results):
    pl.store(out, results.next(), [place.row + pl.get_subblock_idx() * HALF, 0])


def make(config, *, depth=2, results_at=0x8000, release=(2, 3)):
    @pl.jit(pipeline=config)
    def chain(a: Rows, b: pl.Tensor[[N, N], pl.DT_FP32], out: Rows, inner: pl.DT_INT64):
        scores = group(Space.Vec, 0, 0, 2, None, [0, 1], release)
        activated = group(Space.Mat, 0, 2, depth, None, [4, 5, 6][:depth], [7])
        results = group(Space.Vec, results_at, 6 if results_at else 0, 2, None, [8, 9], [10, 11])
        place = pl.struct("Place", row=0)
        with pl.section_cube():
            cube = pl.make_tuple(
                rows=group(Space.Mat, 0x8000, 8),
                weights=group(Space.Mat, 0x10000, 10, 1),
                left=group(Space.Left, 0, 12),
                right=group(Space.Right, 0, 14),
                acc=group(Space.Acc, 0, 16),
            )
            pl.load(cube.weights.current(), b, [0, 0])
        with pl.section_vector():
            plain, fractal = group(Space.Vec, 0x10000, 8), group(Space.Vec, 0x18000, 10, 2, pl.NZ)
        for outer in pl.range(0, a.shape[0] // N, inner):
            for turn in pl.range(outer, min(outer + inner, a.shape[0] // N)):
                place.row = turn * N
                with pl.section_cube():
                    first(place, a, cube, scores)
                with pl.section_vector():
                    second(scores, plain, fractal, activated)
                with pl.section_cube():
                    third(activated, cube, results)
                with pl.section_vector():
                    fourth(place, out, results)

    return chain


def run(kernel, turns, inner=3):
    generator = np.random.default_rng(turns)
    a, b = (generator.integers(-3, 4, (rows, N)).astype(np.float32) for rows in (turns * N, N))
    out = np.zeros_like(a)
    with findings.capture() as found:
        kernel[1](a, b, out, inner)
    return np.array_equal(out, np.maximum(a @ b, 0) @ b), [finding.kind for finding in found]


@pytest.mark.parametrize(("preload", "depth"), [(0, 2), (1, 2), (2, 2), ([3], 3)])
def test_every_preload_gives_the_serial_result(preload, depth):
    kernel = make(pl.pipeline.PipelineConfig(preload=preload), depth=depth)
    for turns in (1, 2, 7):
        assert run(kernel, turns) == (True, [])


@pytest.mark.parametrize("preload", [0, 1])
def test_two_buffers_may_share_addresses(preload):
    assert run(make(pl.pipeline.PipelineConfig(preload=preload), results_at=0), 7) == (True, [])


def test_a_buffer_with_too_few_tiles_for_the_preload_is_older_code():
    kernel = make(pl.pipeline.PipelineConfig(preload=3), depth=2)
    [notice] = kernel.build({}, {}, options.current()).tables.notices.entries
    assert "activated needs at least 3 tiles" in notice.hint
    with options.override(strict=True) as strict, pytest.raises(errors.InvalidShape, match="activated"):
        kernel.build({}, {}, strict)


def test_without_the_pipeline_the_stages_race():
    assert "race" in run(make(None), 7)[1]


def test_sync_only_names_its_replacement():
    with pytest.raises(errors.InvalidArgument, match="use preload=0"):
        pl.pipeline.PipelineConfig(sync_only=True)


@pl.pipeline.stage
def to_workspace(turn, a, ring, staging):
    half = pl.get_subblock_idx() * HALF
    pl.load(staging.next(), a, [turn * N + half, 0])
    pl.store(ring, staging.current(), [half, 0])


@pl.pipeline.stage
def from_workspace(turn, ring, out, rows, left, right, acc):
    pl.load(rows.next(), ring, [0, 0])
    pl.move(left.next(), rows.current())
    pl.move(right.next(), rows.current())
    pl.matmul(acc.next(), left.current(), right.current())
    pl.store(out, acc.current(), [turn * N, 0])


@pytest.mark.parametrize("release", [[2, 3], None])
def test_stages_may_hand_over_through_global_memory(release):
    @pl.jit(pipeline=pl.pipeline.PipelineConfig())
    def squares(a: Rows, workspace: pl.Ptr[pl.DT_FP32], out: Rows):
        ring = pl.make_tensor(workspace, [N, N], [2 * N, 1], depth=2, fwd_ids=[0, 1], bwd_ids=release)
        staging, rows = group(Space.Vec, 0, 0), group(Space.Mat, 0, 0)
        left, right, acc = group(Space.Left, 0, 2), group(Space.Right, 0, 4), group(Space.Acc, 0, 6)
        for turn in pl.range(5):
            with pl.section_vector():
                to_workspace(turn, a, ring, staging)
            with pl.section_cube():
                from_workspace(turn, ring, out, rows, left, right, acc)

    a = np.random.default_rng(0).integers(-3, 4, (5, N, N)).astype(np.float32)
    workspace, out = np.zeros((2, N, 2 * N), np.float32), np.zeros_like(a)
    with findings.capture() as found:
        squares[1](a.reshape(-1, N), workspace, out.reshape(-1, N))
    assert {finding.kind for finding in found} == (set() if release else {"race"})
    np.testing.assert_array_equal(workspace[:, :, :N], a[[4, 3]])
    assert not release or np.array_equal(out, a @ a)


@pl.pipeline.stage
def log_turn(out, cursor, value):
    out[cursor[0]] = value
    cursor[0] += 1


@pl.pipeline.stage
def log_again(out, cursor, value):
    out[cursor[0]] = value
    cursor[0] += 1


@pl.pipeline.stage
def idle():
    pass


def test_a_later_stage_runs_preload_turns_behind_with_its_own_arguments():
    Words = pl.Tensor[[32], pl.DT_INT64]

    @pl.jit(pipeline=pl.pipeline.PipelineConfig(preload=[2, 0]))
    def order(out: Words, cursor: Words):
        for n in pl.range(4):
            with pl.section_cube():
                log_turn(out, cursor, n)
            with pl.section_vector():
                idle()
            with pl.section_cube():
                log_again(out, cursor, 10 + n)
        for n in pl.range(2):
            with pl.section_cube():
                log_turn(out, cursor, 20 + n)

    out = np.zeros(32, np.int64)
    order[1](out, np.zeros(32, np.int64))
    assert out[:10].tolist() == [0, 1, 2, 10, 3, 11, 12, 13, 20, 21]


def test_a_stage_under_a_run_time_condition_is_refused():
    @pl.jit(pipeline=pl.pipeline.PipelineConfig())
    def sometimes(count: pl.DT_INT64):
        for n in pl.range(count):
            if n > 1:
                with pl.section_vector():
                    idle()

    with pytest.raises(errors.InvalidOperation, match="run-time condition"):
        sometimes[1](3)


def test_bad_options_are_refused():
    with pytest.raises(errors.InvalidArgument, match="preload"):
        pl.pipeline.PipelineConfig(preload=-1)
    with pytest.raises(errors.InvalidArgument, match="2 entries for 1"):
        run(make(pl.pipeline.PipelineConfig(preload=[1, 2])), 1)
    with pytest.raises(errors.InvalidShape, match="one id per tile"):
        run(make(pl.pipeline.PipelineConfig(), release=(2, 3, 12)), 1)


def test_a_delayed_stage_cannot_take_a_view_that_the_loop_makes():
    @pl.pipeline.stage
    def idle():
        pass

    @pl.pipeline.stage
    def clear(view):
        pl.expands(view, 0.0)

    @pl.jit(pipeline=pl.pipeline.PipelineConfig(preload=1))
    def kernel():
        tile = group(Space.Vec, 0, 0)[0]
        for row in pl.range(4):
            with pl.section_cube():
                idle()
            with pl.section_vector():
                clear(tile[row : row + 1, :])

    with pytest.raises(errors.InvalidOperation, match="made inside the pipelined loop"):
        kernel[1]()
