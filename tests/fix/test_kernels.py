"""What `jumar fix` adds and removes. Each script checks its own numbers against NumPy."""

import re
import textwrap

import pytest

HEAD = """\
import numpy as np
import pypto_pro.language as pl
from pypto_pro.language import Vf as vf

Rows = pl.Tensor[[pl.DYNAMIC, 64], pl.DT_FP32]
P = pl.PipeType
VEC, HALF, MAT, LEFT, RIGHT, ACC = (
    pl.TileType(shape=[rows, 64], dtype=pl.DT_FP32, target_memory=getattr(pl.MemorySpace, space))
    for rows, space in zip((64, 32, 64, 64, 64, 64), ("Vec", "Vec", "Mat", "Left", "Right", "Acc"))
)
"""
BAR = "pl.system.bar_all()"


def script(kernel, passes=8, expected="2 * x", blocks=1):
    return f"""{HEAD}{textwrap.dedent(kernel)}
x = (np.arange({passes} * 4096, dtype=np.float32) % 7).reshape(-1, 64)
out = np.zeros_like(x)
kernel[{blocks}](x, out)
assert (out == {expected}).all()
"""


def doubling(slots=2, barrier="", auto_mutex=False):
    """With mutexes it is synchronised as well as can be, which gives the time to match."""
    size = f"mutex_ids={list(range(slots))}" if auto_mutex else f"depth={slots}"
    return f"""
    @pl.jit(auto_mutex={auto_mutex})
    def kernel(x: Rows, out: Rows):
        with pl.section_vector():
            tiles = pl.make_tile_group(type=VEC, addrs=0, {size})
            for row in pl.range(0, x.shape[0], 64):
                tile = tiles.next()
                pl.load(tile, x, [row, 0])
                {barrier}
                pl.add(tile, tile, tile)
                {barrier}
                pl.store(out, tile, [row, 0])
                {barrier}
    """


def with_passes(text, passes):
    return re.sub(r"arange\(\d+ \*", f"arange({passes} *", text)


@pytest.mark.parametrize("slots", [2, 4])
def test_buffers_keep_their_overlap_and_the_syncs_suit_other_trip_counts(slots, fixed):
    best = fixed(script(doubling(slots, auto_mutex=True), 16))
    session = fixed(script(doubling(slots), 16))
    assert session.is_clean and not session.latest.findings and session.program.runs == 4
    assert session.latest.cycles[0] <= 1.05 * best.latest.cycles[0]
    for passes in 1, 5:
        again = fixed(with_passes(session.text, passes))
        assert not again.first.findings and again.is_clean and again.program.runs == 1


def test_a_carried_dependency_is_primed_before_its_loop_and_drained_after(fixed):
    before, loop = fixed(script(doubling(4), 16)).text.split("for row in")
    flag = "set_pipe=pl.PipeType.MTE3, wait_pipe=pl.PipeType.MTE2, event_id="
    primed = before.count(f"sync_src({flag}")
    assert primed > 1 and loop.count(f"sync_dst({flag}") == primed + 1
    assert f"{flag}row // 64 % {primed})" in loop


def test_a_loop_that_reused_no_buffer_is_named(fixed):
    [spot] = fixed(script(doubling(), 2)).blind_spots
    assert "too few passes" in spot.reason and not fixed(script(doubling(), 3)).blind_spots


def test_minimize_narrows_barriers_and_then_changes_nothing(fixed):
    best = fixed(script(doubling(auto_mutex=True)))
    session = fixed(script(doubling(barrier=BAR)), minimize=True)
    assert session.is_clean and BAR not in session.text
    assert session.latest.cycles[0] <= 1.05 * best.latest.cycles[0] < session.first.cycles[0]
    assert fixed(session.text, minimize=True).text == session.text


def test_minimize_removes_what_mutexes_already_do(fixed):
    pair = "; ".join(
        f"pl.system.sync_{end}(set_pipe=P.V, wait_pipe=P.MTE2, event_id=0)" for end in ("src", "dst")
    )
    session = fixed(script(doubling(barrier=pair, auto_mutex=True)), minimize=True)
    assert session.is_clean and "pl.system" not in session.text


def test_minimize_lists_and_keeps_the_syncs_of_a_loop_that_reused_no_buffer(fixed):
    text = script(doubling(barrier=BAR), passes=2)
    session = fixed(text, minimize=True)
    assert session.text == text
    assert len(session.kept) == 3 and all("too few passes" in kept.reason for kept in session.kept)


def test_minimize_keeps_the_sync_that_only_a_branch_not_taken_needs(fixed):
    kernel = f"""
    @pl.jit
    def kernel(x: Rows, out: Rows):
        with pl.section_vector():
            a, b = pl.make_tile(VEC, addr=0), pl.make_tile(VEC, addr=0x4000)
            {BAR}  # needless
            pl.load(b, x, [0, 0])
            {BAR}  # for the branch
            pl.load(a, x, [0, 0])
            if x.shape[0] > 64:
                pl.exp(b, b)
            {BAR}
            pl.store(out, a, [0, 0])
    """
    session = fixed(script(kernel, 1, "x"), minimize=True)
    assert session.is_clean and f"{BAR}  # for the branch" in session.text
    assert f"{BAR}  # needless" not in session.text and "# needless" in session.text
    assert "only one way" in session.kept[0].reason


CHOOSING = f"""
pick = lambda first, second, is_first: first if is_first else second

def finish(tile, is_done):
    if is_done:
        return
    pl.add(tile, tile, 0.0)

@pl.jit
def kernel(x: Rows, out: Rows):
    with pl.section_vector():
        a, b = pl.make_tile(VEC, addr=0), pl.make_tile(VEC, addr=0x4000)
        is_large, slot, rows = x.shape[0] > 64, 0, 64
        @EARLY
        {BAR}
        pl.expands(a, 0.0)
        pl.load(b, x, [0, 0])
        {BAR}
        @LATE
"""
STORE = "pl.store(out, a, [rows - 64, 0])"


def choosing(early, late, passes=1):
    return script(CHOOSING.replace("@EARLY", early).replace("@LATE", late), passes, "out")


@pytest.mark.parametrize(
    ("early", "late"),
    [
        ("", "pl.store(out, b if is_large else a, [0, 0])"),
        ("", "pl.store(out, pick(b, a, is_large), [0, 0])"),
        ("chosen = b if is_large else a", "pl.store(out, chosen, [0, 0])"),
        ("if is_large: slot = 1", "both = [a, b]; tile = both[slot]; pl.store(out, tile, [0, 0])"),
        ("", f"finish(b, x.shape[0] == 64); {STORE}"),
    ],
)
def test_minimize_keeps_what_a_choice_of_tile_or_an_early_return_would_need(early, late, fixed):
    session = fixed(choosing(early, late), minimize=True)
    assert session.is_clean and session.text == choosing(early, late)
    assert all("only one way" in kept.reason for kept in session.kept) and len(session.kept) == 2


@pytest.mark.parametrize(
    ("early", "late"),
    [
        ("rows = 128 if is_large else 64", STORE),
        ("if is_large: rows = 128", STORE),
        ("", "for i in pl.range(2): pl.store(out, b if i == 1 else a, [64 * i, 0])"),
    ],
)
def test_minimize_goes_past_a_choice_of_offset_and_one_that_went_both_ways(early, late, fixed):
    session = fixed(choosing(early, late, 2), minimize=True)
    assert session.is_clean and BAR not in session.text and not session.kept


@pytest.mark.parametrize("turn", ["if is_large: tiles.next()", "if is_large: skip(tiles)"])
def test_minimize_keeps_what_a_groups_turn_in_a_branch_not_taken_would_need(turn, fixed):
    early = f"tiles = pl.make_tile_group(type=VEC, addrs=0, depth=2); tiles.next()\n        {turn}"
    text = choosing(early, "pl.store(out, tiles.current(), [0, 0])")
    text = text.replace("@pl.jit", "def skip(group):\n    group.next()\n\n@pl.jit")
    minimized = fixed(text, minimize=True).text
    assert fixed(minimized.replace("np.arange(1 * ", "np.arange(2 * ")).first.is_clean
    assert minimized == text


def test_minimize_keeps_a_helpers_sync_for_a_kernel_that_was_not_launched(fixed):
    kernels = f"""
    def fetch(tile, x):
        pl.load(tile, x, [0, 0])
        {BAR}

    @pl.jit
    def kernel(x: Rows, out: Rows):
        with pl.section_vector():
            tile = pl.make_tile(VEC, addr=0)
            fetch(tile, x)
            pl.store(out, tile, [0, 0])

    @pl.jit
    def other(x: Rows):
        with pl.section_vector():
            tile = pl.make_tile(VEC, addr=0)
            fetch(tile, x)
            pl.exp(tile, tile)
    """
    session = fixed(text := script(kernels, 1, "x"), minimize=True)
    assert session.text == text and "no launch made the call of `fetch`" in session.kept[0].reason


@pytest.mark.parametrize("blocks", [1, 2])
def test_minimize_judges_a_sync_all_only_if_several_blocks_meet_there(blocks, fixed):
    kernel = """
    @pl.jit
    def kernel(x: Rows, out: Rows):
        with pl.section_vector():
            pl.init_output(out, offset=pl.get_block_idx() * 2048, size=2048, value=0.0)
            pl.system.sync_all(core_type=pl.SyncCoreType.AIV_ONLY)
    """
    session = fixed(script(kernel, 1, "0", blocks), minimize=True)
    assert session.is_clean and ("sync_all" in session.text) == (blocks == 1) == bool(session.kept)


def test_a_helper_that_is_inlined_twice_gets_one_edit(fixed):
    kernel = """
    def double(tile, x, out, row):
        pl.load(tile, x, [row, 0])
        pl.add(tile, tile, tile)
        pl.store(out, tile, [row, 0])

    @pl.jit
    def kernel(x: Rows, out: Rows):
        with pl.section_vector():
            double(pl.make_tile(VEC, addr=0), x, out, 0)
            double(pl.make_tile(VEC, addr=0x4000), x, out, 64)
    """
    session = fixed(script(kernel, 2))
    helper, rest = session.text.split("@pl.jit")
    assert session.is_clean and helper.count("sync_src") == 2 and "sync_" not in rest


HANDING_OVER = """
    @pl.jit
    def kernel(x: Rows, out: Rows):
        halves = pl.make_tile_group(type=HALF, addrs=0, depth=2)
        with pl.section_cube():
            staged, acc = pl.make_tile(MAT, addr=0), pl.make_tile(ACC, addr=0)
            left, right = pl.make_tile(LEFT, addr=0), pl.make_tile(RIGHT, addr=0)
            for row in pl.range(0, x.shape[0], 64):
                pl.load(staged, x, [row, 0])
                pl.move(left, staged)
                pl.move(right, staged)
                pl.matmul(acc, left, right)
                pl.move(halves.next(), acc, acc_to_vec_mode=pl.AccToVecMode.DualModeSplitM)
        with pl.section_vector():
            for row in pl.range(0, x.shape[0], 64):
                half = halves.next()
                pl.add(half, half, half)
                pl.store(out, half, [row + 32 * pl.get_subblock_idx(), 0])
    """
SQUARES = "np.vstack([2 * a @ a for a in x.reshape(-1, 64, 64)])"


def test_cube_and_vector_cores_hand_two_slots_over_and_back(fixed):
    session = fixed(script(HANDING_OVER, 5, SQUARES))
    assert session.is_clean and not session.latest.findings
    assert session.text.split("section_vector")[1].split("for row")[0].count("set_cross_core") == 2
    again = fixed(with_passes(session.text, 1))
    assert again.is_clean and not again.first.findings


def test_blocks_meet_and_a_vector_function_gets_its_barrier(fixed):
    kernel = """
    @pl.vector_function
    def twice(tile):
        on = vf.create_mask(dtype=pl.DT_FP32)
        for row in pl.range(64):
            a = vf.load_align(tile, [row, 0])
            b = vf.add(a, a, on)
            vf.store_align(tile, b, on, [row, 0])
        for row in pl.range(64):
            c = vf.load_align(tile, [row, 0])
            d = vf.add(c, c, on)
            vf.store_align(tile, d, on, [row, 0])

    @pl.jit
    def kernel(x: Rows, out: Rows):
        with pl.section_vector():
            pl.init_output(out, offset=pl.get_block_idx() * 2048, size=2048, value=0.0)
            tile = pl.make_tile(VEC, addr=0x4000)
            pl.load(tile, x, [0, 0])
            twice(tile)
            pl.store(out, tile, [0, 0], atomic=pl.AtomicType.AtomicAdd)
    """
    session = fixed(script(kernel, 1, "8 * x", blocks=2))
    assert session.is_clean and session.text.count("sync_all") == 1
    assert "\n    vf.mem_bar(mode=pl.MemBarMode.VST_VLD)\n    for row" in session.text


def test_no_sync_is_offered_for_blocks_that_write_the_same_rows(fixed):
    kernel = """
    @pl.jit
    def kernel(x: Rows, out: Rows):
        with pl.section_vector():
            tile = pl.make_tile(VEC, addr=0)
            pl.load(tile, x, [pl.get_block_idx() * 64, 0])
            pl.store(out, tile, [0, 0])
    """
    session = fixed(script(kernel, 2, "out", blocks=2))
    assert not session.is_clean and not session.drafts.changed


def test_a_silenced_race_is_left_but_a_hostile_schedule_still_has_its_say(fixed):
    text = script(doubling().replace("[row, 0])", "[row, 0])  # jumar: ignore[race]", 1), 1)
    session = fixed(text)
    assert re.findall(r"sync_src\(set_pipe=pl.PipeType.(\w+)", session.text) == ["V"]
    assert session.latest.is_clean and session.hostile_failure and not session.is_clean


def twice_in_registers(rows, first="", middle="", last=""):
    loop = f"""
        for row in pl.range({rows}):
            a = vf.load_align(tile, [row, 0])
            b = vf.add(a, a, on)
            vf.store_align(tile, b, on, [row, 0])"""
    kernel = f"""
    @pl.vector_function
    def twice(tile, rows):
        on = vf.create_mask(dtype=pl.DT_FP32){first}{loop}{middle}{loop}{last}

    @pl.jit
    def kernel(x: Rows, out: Rows):
        with pl.section_vector():
            tile = pl.make_tile_group(type=VEC, addrs=0, mutex_ids=[0]).next()
            pl.load(tile, x, [0, 0])
            twice(tile, x.shape[0])
            pl.store(out, tile, [0, 0])
    """
    return script(kernel, 1, "4 * x")


MEM_BAR = "\n        vf.mem_bar(mode=pl.MemBarMode.VST_VLD)"


def test_minimize_keeps_only_the_barrier_that_a_vector_function_needs(fixed):
    other = MEM_BAR.replace("VST_VLD", "VLD_VST")
    session = fixed(twice_in_registers(64, MEM_BAR, MEM_BAR + other, MEM_BAR), minimize=True)
    assert session.is_clean and session.text == twice_in_registers(64, middle=MEM_BAR)


def test_minimize_leaves_a_vector_function_whose_loops_vary(fixed):
    text = twice_in_registers("rows", MEM_BAR, MEM_BAR)
    session = fixed(text, minimize=True)
    assert session.text == text and ["varying length" in kept.reason for kept in session.kept] == [True] * 2


@pytest.mark.parametrize("way", ['jumar.options(check="off")', "jumar.capture_findings()"])
def test_minimize_leaves_a_kernel_whose_races_it_would_not_hear_of(way, fixed):
    text = twice_in_registers(64, middle=MEM_BAR).replace("pl.store(", f"{BAR}; pl.store(")
    text = text.replace("kernel[1]", f"import jumar\nwith {way}:\n    kernel[1]")
    session = fixed(text, minimize=True)
    assert session.text == text and len(session.kept) == 2
    assert "checks off or its findings captured" in session.kept[0].reason


def test_minimize_frees_an_inner_loop_behind_one_barrier_for_the_outer_passes_that_did_not_run(fixed):
    kernel = f"""
    @pl.jit
    def kernel(x: Rows, out: Rows):
        with pl.section_vector():
            tiles = pl.make_tile_group(type=VEC, addrs=0, mutex_ids=[0, 1])
            for start in pl.range(0, x.shape[0], 512):
                for row in pl.range(start, start + 512, 64):
                    tile = tiles.next()
                    pl.load(tile, x, [row, 0])
                    {BAR}
                    pl.add(tile, tile, tile)
                    pl.store(out, tile, [row, 0])
                    {BAR}
    """
    session = fixed(script(kernel), minimize=True)
    assert session.is_clean and re.findall(r"( *)pl\.system", session.text) == [" " * 12]
    assert fixed(session.text, minimize=True).text == session.text


def test_a_reader_that_lags_a_pass_and_reads_in_two_branches_waits_once_for_each_write(fixed):
    read = """
                    if row % 128 == 0:
                        pl.add(half, half, half)
                    if row % 128 == 64:
                        pl.mul(half, half, 2.0)
                    pl.store(out, half, [row - 64 + 32 * pl.get_subblock_idx(), 0])"""
    text = HANDING_OVER.partition("with pl.section_vector")[0]
    text += f"""with pl.section_vector():
            for row in pl.range(0, x.shape[0] + 64, 64):
                if row > 0:
                    half = halves.next(){read}
    """
    session = fixed(script(text, 5, SQUARES))
    assert session.is_clean and not session.latest.findings and session.program.runs == 4
    assert session.text.count("wait_cross_core(pipe=pl.PipeType.V") == 1


def test_a_generated_file_that_is_gone_gets_its_diff(fixed, tmp_path):
    path = tmp_path / "generated.py"
    text = f"import os, runpy\nopen({str(path)!r}, 'w').write({script(doubling(), 1)!r})\n"
    session = fixed(
        text + f"try:\n    runpy.run_path({str(path)!r})\nfinally:\n    os.remove({str(path)!r})\n"
    )
    assert not session.is_checked and session.text.count("sync_src") == 2
