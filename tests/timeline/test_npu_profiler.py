"""`torch_npu.profiler`."""

import csv
import json

import pytest
import torch
import torch_npu
from timed_kernels import arrays, chain

from jumar.runtime import tracing
from jumar.timeline import profile_files

profiler = torch_npu.profiler


def tables(folder, name="kernel_details.csv"):
    paths = sorted(folder.glob(f"*_ascend_pt/ASCEND_PROFILER_OUTPUT/{name}"))
    return [list(csv.DictReader(path.read_text().splitlines())) for path in paths]


def test_the_files_hold_the_estimate(tmp_path, capsys):
    x, out = (torch.zeros(1, 6400, device="npu") for _ in range(2))
    config = profiler._ExperimentalConfig(aic_metrics=profiler.AiCMetrics.L2Cache)
    handler = profiler.tensorboard_trace_handler(tmp_path)
    with profiler.profile(on_trace_ready=handler, experimental_config=config) as profile:
        chain[1](x, out)
        chain[1](x, out)
    chain[1](x, out)
    [[first, second]] = tables(tmp_path)
    assert (first["Name"], first["Accelerator Core"], first["Block Dim"]) == ("chain", "AI_VECTOR_CORE", "1")
    assert float(first["Duration(us)"]) == round(1777 / 1650, 3)
    assert float(first["aiv_vec_ratio"]) == round(135 / 1777, 3) and float(first["aic_mac_ratio"]) == 0
    assert float(second["Start Time(us)"]) > float(first["Start Time(us)"]) + float(first["Duration(us)"])
    assert tables(tmp_path, "op_statistic.csv")[0][0]["Count"] == "2"
    profile.export_chrome_trace(tmp_path / "own.json")
    events = json.loads(next(tmp_path.rglob("trace_view.json")).read_text())
    assert events == json.loads((tmp_path / "own.json").read_text())
    assert [(e["name"], e["dur"]) for e in events if e["ph"] == "X"] == [("chain", 1.077)] * 2
    assert "no estimate of the metrics of AiCMetrics.L2Cache" in capsys.readouterr().err
    assert not tracing.watchers


def test_only_the_scheduled_steps_are_recorded(tmp_path):
    plan = profiler.schedule(wait=1, warmup=1, active=2, repeat=2, skip_first=1)
    with profiler.profile(
        schedule=plan, on_trace_ready=profiler.tensorboard_trace_handler(tmp_path)
    ) as profile:
        for _ in range(14):
            chain[1](*arrays())
            profile.step()
    assert [[row["Step Id"] for row in table] for table in tables(tmp_path)] == [["3", "4"], ["7", "8"]]


@pytest.mark.parametrize(
    "more", [{}, {"repeat": 2, "skip_first": 3}, {"skip_first": 2, "skip_first_wait": 1}]
)
def test_a_schedule_is_that_of_torch(more):
    ours, theirs = (each.schedule(wait=2, warmup=1, active=3, **more) for each in (profiler, torch.profiler))
    assert list(map(ours, range(30))) == list(map(theirs, range(30)))


def test_a_name_is_no_formula(tmp_path):
    with profiler.profile() as profile:
        chain[1](*arrays())
    profile._launches[0].estimate.kernel = '=cmd("x"),1'
    profile_files.write_all(tmp_path / "a_ascend_pt/ASCEND_PROFILER_OUTPUT", profile._launches)
    assert tables(tmp_path)[0][0]["Name"] == '\'=cmd("x"),1'
