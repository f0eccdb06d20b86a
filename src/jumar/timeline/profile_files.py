"""The files of `torch_npu.profiler`, with the column names that its readers look for."""

from __future__ import annotations

import csv
import io
import itertools
import json
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from jumar.base import outputs
from jumar.ir import rates
from jumar.timeline import chrome
from jumar.timeline.estimate import Estimate, microseconds

_ORIGIN = {"Origin": "Jumar estimate"}
_TIME_COLUMNS = {"AIC": "aicore_time(us)", "AIV": "aiv_time(us)"}
_UNITS = {
    "AIC": {"M": "mac", "S": "scalar", "MTE1": "mte1", "MTE2": "mte2", "MTE3": "mte3", "FIX": "fixpipe"},
    "AIV": {"V": "vec", "S": "scalar", "MTE2": "mte2", "MTE3": "mte3"},
}
_CORE_TYPES = {("AIC",): "AI_CORE", ("AIV",): "AI_VECTOR_CORE", ("AIC", "AIV"): "MIX_AIC"}
_TRACE_VIEW = outputs.Kind("profile", outputs.begins_with("[", "is an estimate from Jumar's model"))
_NO_LAUNCH = Estimate("", [], 0, 0, True, {}, [], [])


class Launch(NamedTuple):
    step: int
    estimate: Estimate


def write_all(folder: Path, launches: Sequence[Launch]) -> None:
    details = [_details(task, *each) for task, each in enumerate(_back_to_back(launches))]
    _write_table(folder / "kernel_details.csv", list(_details(0, 0, Launch(0, _NO_LAUNCH))), details)
    kernels: dict[str, list[Estimate]] = {}
    for _, estimate in launches:
        kernels.setdefault(estimate.kernel, []).append(estimate)
    total = sum(estimate.cycles for _, estimate in launches)
    rows = [_statistics(estimates, total) for estimates in kernels.values()]
    _write_table(folder / "op_statistic.csv", list(_statistics([_NO_LAUNCH], 0)), rows)
    write_trace_view(folder / "trace_view.json", launches)


def write_trace_view(name: str | os.PathLike[str], launches: Sequence[Launch]) -> None:
    events = [
        chrome.metadata("process_name", 1, name="Ascend Hardware"),
        chrome.metadata("process_labels", 1, labels=chrome.NOTE),
        chrome.metadata("thread_name", 1, name="Stream 0"),
    ]
    for task, (start, (_, estimate)) in enumerate(_back_to_back(launches)):
        args = {"Task Type": _core_type(estimate), "Task Id": task, **_ORIGIN}
        span = chrome.span(start, start + estimate.cycles)
        events.append({**span, "name": estimate.kernel, "pid": 1, "tid": 0, "args": args})
    outputs.write(outputs.named(name, _TRACE_VIEW), _TRACE_VIEW, json.dumps(events, indent=1).encode())


def _back_to_back(launches: Sequence[Launch]) -> Iterator[tuple[int, Launch]]:
    # One idle microsecond before each keeps the start times distinct.
    lengths = (launch.estimate.cycles + rates.CLOCK_MHZ for launch in launches)
    return zip(itertools.accumulate(lengths, initial=rates.CLOCK_MHZ), launches, strict=False)


def _core_type(estimate: Estimate) -> str:
    return _CORE_TYPES.get(tuple(sorted(estimate.width)), "")


def _us(cycles: float) -> float:
    return round(microseconds(cycles), 3)


def _details(task: int, start: int, launch: Launch) -> dict[str, Any]:
    estimate = launch.estimate
    row = {
        "Step Id": launch.step,
        "Device_id": 0,
        "Task ID": task,
        "Name": estimate.kernel,
        "Type": estimate.kernel,
        "Accelerator Core": _core_type(estimate),
        "Start Time(us)": _us(start),
        "Duration(us)": _us(estimate.cycles),
        "Wait Time(us)": 1,
        "Block Dim": estimate.blocks,
        "Mix Block Dim": 2 * estimate.blocks if len(estimate.width) > 1 else 0,
        "Input Shapes": ";".join(",".join(map(str, each.shape)) for each in estimate.arguments),
        "Input Data Types": ";".join(each.dtype for each in estimate.arguments),
    }
    for kind in _UNITS:
        row.update(_utilisation(estimate, kind))
    return {**row, **_ORIGIN}


def _utilisation(estimate: Estimate, kind: str) -> dict[str, Any]:
    width = estimate.width.get(kind, 0)
    cores = [core for core in estimate.cores if core.kind == kind]
    prefix, cycles = kind.lower(), estimate.cycles if width else 0
    row: dict[str, Any] = {_TIME_COLUMNS[kind]: _us(cycles), f"{prefix}_total_cycles": cycles * width}
    for pipe, unit in _UNITS[kind].items():
        busy = sum(core.busy.get(pipe, 0) + core.instructions * rates.ISSUE * (pipe == "S") for core in cores)
        mean = min(busy / max(width, 1), cycles)
        row[f"{prefix}_{unit}_time(us)"] = _us(mean)
        row[f"{prefix}_{unit}_ratio"] = round(mean / max(cycles, 1), 3)
    return row


def _statistics(estimates: list[Estimate], total: int) -> dict[str, Any]:
    cycles = [estimate.cycles for estimate in estimates]
    return {
        "Device_id": 0,
        "OP Type": estimates[0].kernel,
        "Core Type": _core_type(estimates[0]),
        "Count": len(cycles),
        "Total Time(us)": _us(sum(cycles)),
        "Min Time(us)": _us(min(cycles)),
        "Avg Time(us)": _us(sum(cycles) / len(cycles)),
        "Max Time(us)": _us(max(cycles)),
        "Ratio(%)": round(100 * sum(cycles) / max(total, 1), 3),
        **_ORIGIN,
    }


def _write_table(path: Path, header: list[str], rows: list[dict[str, Any]]) -> None:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(header)
    writer.writerows([_as_text(cell) for cell in row.values()] for row in rows)
    kind = outputs.Kind("profile", outputs.begins_with(",".join(header)))
    outputs.write(path, kind, text.getvalue().encode())


def _as_text(cell: Any) -> Any:
    """A spreadsheet must not take a kernel's name for a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(tuple("=+-@\t\r")) else cell
