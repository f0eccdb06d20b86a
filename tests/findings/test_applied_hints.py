"""A hint's lines, pasted where it says, end the finding."""

import itertools
import linecache
import textwrap

import pytest
from helpers.verdicts import found, ramp, vec, zeros

import jumar.language as pl
from jumar.fix.rewriting import rewrite

HEAD = """\
@pl.jit
def kernel(x: pl.Tensor[[64, 64], pl.DT_FP32], out: pl.Tensor[[64, 64], pl.DT_FP32]):
    bare = pl.make_tile(TILE, addr=0)
    a = pl.make_tile_group(type=TILE, addrs=0x2000, mutex_ids=[0]).current()
    b = pl.make_tile_group(type=TILE, addrs=0x4000, mutex_ids=[1]).current()
    other = pl.make_tile(TILE, addr=0x6000)
    core = pl.get_block_idx()
"""
CASES = {
    "in an elif": """
        with pl.section_vector():
            pl.load(bare, x, [0, 0])
            if core > 5:
                pass
            elif bare[0, 0] > 0:
                out[core, 0] = 1.0
    """,
    "in a continued statement": """
        with pl.section_vector():
            pl.load(bare, x, [0, 0])
            out[core, 0] = (
                1.0 + bare[0, 0]
            )
    """,
    "in the condition of a while": """
        with pl.section_vector():
            row = 0
            while row == 0 or bare[0, 0] < 100:
                pl.system.bar_all()
                row += 1
                pl.load(bare, x, [row, 0])
    """,
    "a loop with one sync_all of two": """
        with pl.section_vector():
            for step in pl.range(3):
                pl.expands(a, step)
                pl.store(x, a, [core * 8, 0])
                pl.system.sync_all(core_type=pl.SyncCoreType.AIV_ONLY)
                pl.load(b, x, [(1 - core) * 8, 0])
    """,
    "a loop with no sync_all of two": """
        with pl.section_vector():
            for step in pl.range(3):
                pl.expands(a, step)
                pl.store(x, a, [core * 8, 0])
                pl.load(b, x, [(1 - core) * 8, 0])
    """,
    "across passes, with a relay through the cube in each": """
        for step in pl.range(2):
            with pl.section_vector():
                pl.expands(a, step)
                pl.store(x, a, [core * 8, 0])
                pl.system.set_cross_core(pipe=pl.PipeType.MTE3, event_id=0)
            with pl.section_cube():
                pl.system.wait_cross_core(pipe=pl.PipeType.FIX, event_id=0)
                pl.system.set_cross_core(pipe=pl.PipeType.FIX, event_id=1)
            with pl.section_vector():
                pl.system.wait_cross_core(pipe=pl.PipeType.MTE2, event_id=1)
                pl.load(b, x, [(core + 1 - 2 * pl.get_subblock_idx()) * 8, 0])
    """,
    "across passes, with an event of all blocks in each": """
        with pl.section_vector():
            everyone = pl.CrossCoreSyncMode.INTER_BLOCK
            for step in pl.range(2):
                pl.expands(a, step)
                pl.store(x, a, [core * 8, 0])
                pl.system.set_cross_core(pipe=pl.PipeType.MTE3, event_id=0, sync_mode=everyone)
                pl.system.wait_cross_core(pipe=pl.PipeType.MTE2, event_id=0, sync_mode=everyone)
                pl.load(b, x, [(1 - core) * 8, 0])
    """,
    "across passes of one core": """
        with pl.section_vector():
            for step in pl.range(2):
                pl.load(bare, x, [0, 0])
                pl.system.bar_all()
                pl.exp(a, bare)
    """,
    "a read of the neighbour's part": """
        with pl.section_vector():
            pl.load(a, x, [(1 - core) * 8, 0])
            pl.store(x, a, [core * 8, 0])
    """,
    "a mixed loop with one sync_all of two": """
        with pl.section_vector():
            for step in pl.range(3):
                pl.expands(a, step)
                pl.store(x, a, [core * 8, 0])
                pl.system.sync_all()
        with pl.section_cube():
            for step in pl.range(3):
                pl.system.sync_all()
                pl.load(pl.make_tile(L1, addr=0), x, [0, 0])
    """,
    "a buffer that a mutex passes on to MTE3": """
        with pl.section_cube():
            sums = pl.make_tile(ACC, addr=0)
            for step in pl.range(3):
                pl.move(a, sums, acc_to_vec_mode=pl.AccToVecMode.DualModeSplitM)
                pl.system.set_cross_core(pipe=pl.PipeType.FIX, event_id=0)
        with pl.section_vector():
            for step in pl.range(3):
                pl.system.wait_cross_core(pipe=pl.PipeType.V, event_id=0)
                pl.expands(a, 1.0)
                pl.store(out, a, [core * 8, 0])
    """,
    "one flag for many lines": """
        with pl.section_vector():
            pl.load(other, x, [0, 0])
            for step in pl.range(2):
                pl.load(bare, x, [0, 0])
                pl.add(bare, bare, bare)
                if step == 0:
                    pl.add(bare, bare, other)
                pl.system.bar_all()
    """,
    "a second load after the first use": """
        with pl.section_vector():
            pl.load(bare, x, [0, 0])
            pl.exp(bare, bare)
            pl.load(other, x, [0, 0])
            pl.exp(other, other)
    """,
    "a first use in a branch": """
        with pl.section_vector():
            pl.load(bare, x, [0, 0])
            if core == 0:
                pl.exp(other, bare)
            pl.neg(other, bare)
    """,
    "an event that another pipe sets": """
        with pl.section_cube():
            pl.move(a, pl.make_tile(ACC, addr=0), acc_to_vec_mode=pl.AccToVecMode.DualModeSplitM)
            pl.system.set_cross_core(pipe=pl.PipeType.M, event_id=0)
        with pl.section_vector():
            pl.system.wait_cross_core(pipe=pl.PipeType.V, event_id=0)
            pl.exp(b, a)
    """,
    "an event that another pipe awaits": """
        with pl.section_cube():
            pl.move(a, pl.make_tile(ACC, addr=0), acc_to_vec_mode=pl.AccToVecMode.DualModeSplitM)
            pl.system.set_cross_core(pipe=pl.PipeType.FIX, event_id=0)
        with pl.section_vector():
            pl.system.wait_cross_core(pipe=pl.PipeType.MTE2, event_id=0)
            pl.exp(b, a)
    """,
    "a workspace that the cube reads in a loop": """
        with pl.section_vector():
            for part in pl.range(2):
                pl.init_output(x, offset=core * 512 + part * 256, size=256)
        with pl.section_cube():
            for step in pl.range(3 + core):
                pl.load(pl.make_tile(L1, addr=0), x, [0, 0])
    """,
    "a workspace that each core reads for its own share": """
        with pl.section_vector():
            pl.init_output(x, offset=core * 512, size=512)
            for step in pl.range(core, 3, 2):
                pl.load(b, x, [step * 4, 0])
    """,
    "one result that is used in a loop": """
        with pl.section_cube():
            pl.move(a, pl.make_tile(ACC, addr=0), acc_to_vec_mode=pl.AccToVecMode.DualModeSplitM)
        with pl.section_vector():
            for step in pl.range(3):
                pl.exp(b, a)
    """,
    "data that one vector core writes in pieces": """
        with pl.section_vector():
            if core == 0:
                for step in pl.range(3):
                    pl.store(x, a, [step * 8, 0])
        with pl.section_cube():
            if core == 0:
                pl.load(pl.make_tile(L1, addr=0), x, [0, 0])
    """,
    "a buffer that an inner loop reads": """
        with pl.section_cube():
            for step in pl.range(2):
                pl.move(a, pl.make_tile(ACC, addr=0), acc_to_vec_mode=pl.AccToVecMode.DualModeSplitM)
                pl.system.set_cross_core(pipe=pl.PipeType.FIX, event_id=0)
        with pl.section_vector():
            for step in pl.range(2):
                pl.system.wait_cross_core(pipe=pl.PipeType.V, event_id=0)
                for part in pl.range(3):
                    pl.exp(b, a)
    """,
    "a tile given by keyword": """
        with pl.section_vector():
            pl.load(a, x, [0, 0])
            pl.expands(b, 1.0)
            pl.quant(pl.make_tile(BYTES, addr=0), b, b, mode=pl.QuantMode.ASYM, offset=a)
    """,
}
SCOPE = {
    "pl": pl,
    "TILE": vec(8, 64),
    "BYTES": vec(8, 64, pl.DT_UINT8),
    "L1": pl.TileType(shape=[32, 64], dtype=pl.DT_FP32, target_memory=pl.MemorySpace.Mat),
    "ACC": pl.TileType(shape=[16, 64], dtype=pl.DT_FP32, target_memory=pl.MemorySpace.Acc),
}
_numbers = itertools.count()


def lines_of(case):
    return (HEAD + textwrap.indent(textwrap.dedent(CASES[case]), "    ")).splitlines(keepends=True)


def races_in(lines):
    name, scope = f"<hinted {next(_numbers)}>", dict(SCOPE)
    linecache.cache[name] = (0, None, lines, name)
    exec(compile("".join(lines), name, "exec"), scope)
    captured = found(scope["kernel"], ramp(64, 64), zeros(64, 64), blocks=2)
    return [finding for finding in captured if finding.kind == "race"]


def with_hint_applied(lines, finding):
    assert finding.edits, finding.hint
    assert all(f"\n  {line}" in finding.hint for edit in finding.edits for line in edit.code)
    return rewrite("".join(lines), finding.edits).splitlines(keepends=True)


@pytest.mark.parametrize("case", CASES)
def test_the_hint_ends_the_race(case):
    lines = lines_of(case)
    before = races_in(lines)
    assert before
    for finding in before:
        after = races_in(with_hint_applied(lines, finding))
        assert texts(finding) not in map(texts, after), str(finding)


@pytest.mark.parametrize(
    ("case", "count"),
    [
        ("one flag for many lines", 1),
        ("a second load after the first use", 2),
        ("a first use in a branch", 1),
    ],
)
def test_races_that_one_fix_ends_are_one_finding(case, count):
    lines = lines_of(case)
    before = races_in(lines)
    assert len(before) == count
    assert len(races_in(with_hint_applied(lines, before[0]))) == count - 1


@pytest.mark.parametrize(
    ("end", "words"), [("sets", "pipe=M, but the move"), ("awaits", "pipe=MTE2, but the exp")]
)
def test_an_event_on_the_wrong_pipe_is_named(end, words):
    [race] = races_in(lines_of(f"an event that another pipe {end}"))
    assert words in race.hint


@pytest.mark.parametrize("case", [case for case in CASES if case.startswith("across passes")])
def test_a_race_across_passes_is_called_that(case):
    [race] = [race for race in races_in(lines_of(case)) if race.is_error]
    assert "different passes" in race.hint and len(race.edits) == 1


def texts(finding):
    return {site.text for site in finding.sites}
