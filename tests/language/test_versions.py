"""What only older versions of PyPTO Pro compile is a warning. A dropped spelling names its successor."""

import json

import numpy as np
import pytest
from helpers.verdicts import assert_only_older, expect, found
from ir_only import assert_older_only, assert_rejected, notices_of
from vf.registers import assert_same, launch

import jumar
import jumar.language as pl
from jumar.findings import terminal
from jumar.language import Vf as vf  # noqa: N813

F, ROW = "Vec[8, 64]:FP32", "Vec[1, 64]:FP32"
TYPE = "pl.TileType(shape=[1, 8], dtype=pl.DT_FP32)"
OLDER = {
    f"pl.make_tile({TYPE}, addr=0<, size=32|>)": "size=",
    "if <pl.constexpr|>(True): pass": "a plain `if`",
    f"pl.<addc|add>({F}, {F}, {F}<, {F}|>)": "pl.add twice",
    "<pl.set_stride(GM[8, 8]:FP32, [8, 1])|pass>": "make_tensor",
    "pl.system.mutex_lock(pipe=pl.PipeType.V, mutex_id=n<, max_mutex_id=4|>)": "max_mutex_id",
    "pl.system.sync_all(<mode=pl.SyncAllMode.HARD|>)": "only core_type",
    "layout = pl.<TensorLayout|Layout>.ND": "pl.Layout",
    "pl.expands(Vec[8, 64]:FP16, <-1e9|float('-inf')>)": "beyond the range of DT_FP16",
    "for i in pl.range(3, 0, <-1|1>): pass": "negative step",
    "x = pl.const(0, pl.DT_INT<32|64>)\nfor i in pl.range(3): x = x + 1\ny = x + 1": "wider type",
    "x = vf.<subs|adds>(reg:FP32, 1, m)": "negated scalar",
    "x = vf.max(reg:FP32, reg:FP32, m<, mode=pl.MergeMode.MERGING|>)": "vf.select",
    "x = vf.select(reg:FP32, reg:FP32, m<, mode=pl.MergeMode.ZEROING|>)": "Leave it out",
    "x = vf.xor(reg:INT32, reg:INT32, m<, dtype=pl.DT_UINT32|>)": "bit_cast",
    "x = vf.unsqueeze(m<, dtype=pl.DT_UINT32|>)": "mask for that type",
    "x = vf.squeeze(reg:INT32, m<, dtype=pl.DT_UINT32|>)": "bit_cast",
    "x = vf.eq(reg:INT32, 0, m<, cmp_dtype=pl.DT_UINT32|>)": "bit_cast",
    "for i in pl.range(2): x = vf.create_addr_reg(<i, |>64)": "only the strides",
    "x = vf.load(t, 64<, post_update=True|>)": "by position",
    "vf.store(t, reg:FP32, <count=|>8)": "by position",
    "vf.<|squeeze_>store_unalign(t, reg:FP32, vf.unalign_reg_for_store())": "squeeze_store_unalign",
}
DROPPED = {
    f"pl.<col_expand_add|expand_add>({F}, {F}, {ROW}<|, dim=1>)": "use pl.expand_add with dim=1",
    f"pl.load({F}, GM[8, 64]:FP32, [0, 0], <tile_dims|order>=[0, 1])": "as order=",
    f"pl.load({F}, GM[8, 64]:FP32, [0, 0]<, is_transpose=False|>)": "as order=",
    "pl.store(GM[16, 16]:FP16, Acc[16, 16]:FP32, [0, 0], <pre_quant_scalar|scale>=2.0)": "as scale=",
    f"pl.load({F}, <src_tensor=|>GM[8, 64]:FP32, offsets=[0, 0])": r"write load\(dst_tile, src_tensor, /",
    "kind = pl.TileType(<|shape=>[1, 8], <|dtype=>pl.DT_FP32)": r"write TileType\(\*, shape",
}


@pytest.mark.parametrize("case", OLDER)
def test_an_older_spelling_warns_and_strict_rejects_it(case):
    assert_older_only(case, OLDER[case])


@pytest.mark.parametrize("case", DROPPED)
def test_a_dropped_spelling_names_its_replacement(case):
    assert_rejected(case, DROPPED[case])


def test_an_older_name_changes_no_rule_of_another_op():
    lines = f"pl.make_tile({TYPE}, addr=0, size=32)\n"
    assert len(notices_of(lines + "pl.store(GM[16, 16]:BF16, Acc[16, 16]:FP32, [0, 0], scale=2.0)")) == 1


def test_older_keywords_of_vf_ops_keep_their_meaning():
    @pl.vector_function
    def function(a, b, out, n):
        x, on = vf.load(a), vf.create_mask(dtype=pl.DT_INT32)
        large = vf.gt(x, 5, on, cmp_dtype=pl.DT_UINT32)
        vf.store(out, vf.select(x, vf.full(0, dtype=pl.DT_INT32), large), 2, post_update=True)
        shifted = vf.shift_right(x, 28, on, dtype=pl.DT_UINT32)
        vf.store(out, vf.bit_cast(shifted, dtype=pl.DT_INT32), count=2, post_update=True)

    out, findings = launch(function, pl.DT_INT32, np.int32([-1, 3]))
    assert_same(out, [-1, 0, 15, 0])
    assert_only_older(findings, "cmp_dtype", "vf.store", "dtype=", "vf.store")


def test_the_default_rounding_of_truncate_names_both_versions():
    [notice] = notices_of("x = vf.truncate(reg:FP32, m)")
    assert "toward zero in PyPTO Pro of August" in notice.message and "November" in notice.message


@pl.jit
def count_down(out: pl.Tensor[[1], pl.DT_INT32]):
    with pl.section_vector():
        for i in pl.range(2, 0, -1):
            out[0] = i


def test_every_launch_has_the_warning_and_a_baseline_accepts_it(tmp_path):
    out, baseline = np.zeros(1, np.int32), tmp_path / "baseline.json"
    for _ in range(2):
        warning = expect(found(count_down, out), "portability warning", "pl.range(2, 0, -1)")
    assert out[0] == 1
    baseline.write_text(json.dumps({"version": 1, "launches": 1, "findings": [warning.to_json()]}))
    with jumar.options(baseline=baseline):
        assert found(count_down, out) == []


def test_a_launch_without_brackets_races_in_place_and_names_the_way_out():
    @pl.jit
    def bump(x: pl.Tensor[[1, 64], pl.DT_FP32]):
        with pl.section_vector():
            row = pl.TileType(shape=[1, 64], dtype=pl.DT_FP32)
            tile = pl.make_tile_group(type=row, addrs=0, mutex_ids=[0])[0]
            pl.load(tile, x, [0, 0])
            pl.add(tile, tile, 1.0)
            pl.store(x, tile, [0, 0])

    def races(kernel):
        x = np.zeros((1, 64), np.float32)
        with jumar.capture_findings() as seen:
            kernel(x)
        return x, [finding.message for finding in seen if finding.kind == "race"]

    assert {"`bump[1](...)`" in message for message in races(bump)[1]} == {True}
    assert {"brackets" in message for message in races(bump[2])[1]} == {False}
    with jumar.options(default_blocks="1"):
        x, messages = races(bump)
    assert (x == 1).all() and not messages


def test_one_older_spelling_on_many_lines_is_printed_once():
    @pl.jit
    def sized():
        with pl.section_vector():
            row = pl.TileType(shape=[1, 8], dtype=pl.DT_FP32)
            pl.make_tile(row, addr=0, size=32)
            pl.make_tile(row, addr=32, size=32)

    [group] = terminal.by_fix(found(sized))
    assert len(group) == 2 and "1 more warning" in terminal.plain_text(*group)
