"""`torch_npu.profiler`. It lists kernel launches with estimated times; torch's own ops are not in it."""

from __future__ import annotations

import enum
import os
import socket
import sys
from collections.abc import Callable, Iterable
from datetime import datetime
from pathlib import Path
from typing import Any

from torch.profiler import ProfilerAction

from jumar.runtime import tracing
from jumar.timeline import profile_files
from jumar.timeline.estimate import Estimate

__all__ = [
    "AiCMetrics",
    "ExportType",
    "ProfilerAction",
    "ProfilerActivity",
    "ProfilerLevel",
    "_ExperimentalConfig",
    "profile",
    "schedule",
    "supported_activities",
    "tensorboard_trace_handler",
]

ProfilerActivity = enum.Enum("ProfilerActivity", "CPU NPU")
ProfilerLevel = enum.Enum("ProfilerLevel", "Level0 Level1 Level2 Level_none")
ExportType = enum.Enum("ExportType", "Text Db")
AiCMetrics = enum.Enum(
    "AiCMetrics",
    "AiCoreNone PipeUtilization ArithmeticUtilization Memory MemoryL0 MemoryUB ResourceConflictRatio L2Cache "
    "MemoryAccess",
)
_RECORDING = (ProfilerAction.RECORD, ProfilerAction.RECORD_AND_SAVE)


def supported_activities() -> set[ProfilerActivity]:
    return set(ProfilerActivity)


class _ExperimentalConfig:
    """Takes torch_npu's settings. Whatever they are, the output is text, with the pipes' utilisation."""

    def __init__(
        self, profiler_level: Any = None, aic_metrics: Any = None, *_: Any, export_type: Any = None, **__: Any
    ) -> None:
        exports = export_type if isinstance(export_type, list | tuple) else [export_type]
        self.unavailable = ["the database"] * (ExportType.Db in exports)
        if aic_metrics not in (None, AiCMetrics.AiCoreNone, AiCMetrics.PipeUtilization):
            self.unavailable.append(f"the metrics of {aic_metrics}")


def schedule(
    wait: int, active: int, warmup: int = 0, repeat: int = 0, skip_first: int = 0, skip_first_wait: int = 0
) -> Callable[[int], ProfilerAction]:
    """Skips `skip_first` steps, then waits, warms up and records, `repeat` times (0: for ever)."""
    if active < 1 or min(wait, warmup, repeat, skip_first) < 0:
        raise ValueError("a schedule needs active >= 1, and wait, warmup, repeat and skip_first >= 0")
    period = wait + warmup + active

    def action(step: int) -> ProfilerAction:
        cycle, position = divmod(step - skip_first + (wait if skip_first_wait else 0), period)
        if step < skip_first or 0 < repeat <= cycle or position < wait:
            return ProfilerAction.NONE
        if position < wait + warmup:
            return ProfilerAction.WARMUP
        return ProfilerAction.RECORD_AND_SAVE if position == period - 1 else ProfilerAction.RECORD

    return action


def tensorboard_trace_handler(
    dir_name: str | os.PathLike[str] | None = None,
    worker_name: str | None = None,
    analyse_flag: bool = True,
    async_mode: bool = False,
) -> Callable[[profile], None]:
    """Writes each recorded cycle to <dir_name>/<worker>_<time>_ascend_pt/ASCEND_PROFILER_OUTPUT."""
    root = Path(dir_name or ".").absolute()

    def write(profiler: profile) -> None:
        worker = worker_name or f"{socket.gethostname()}_{os.getpid()}"
        folder = root / f"{worker}_{datetime.now():%Y%m%d%H%M%S%f}_ascend_pt" / "ASCEND_PROFILER_OUTPUT"
        profile_files.write_all(folder, profiler._launches)
        lacking = "".join(f"; it has no estimate of {what}" for what in profiler._unavailable)
        print(f"jumar: {folder} holds estimates, not measurements{lacking}", file=sys.stderr)

    return write


class profile:
    """Records the launches between `start` and `stop`, or inside a `with` block, as `schedule` says."""

    def __init__(
        self,
        *,
        activities: Iterable[ProfilerActivity] | None = None,
        schedule: Callable[[int], ProfilerAction] | None = None,
        on_trace_ready: Callable[[profile], None] | None = None,
        record_shapes: bool = False,
        profile_memory: bool = False,
        with_stack: bool = False,
        with_flops: bool = False,
        with_modules: bool = False,
        experimental_config: _ExperimentalConfig | None = None,
        use_cuda: bool | None = None,
    ) -> None:
        self.step_num = 0
        self._schedule = schedule or (lambda _: ProfilerAction.RECORD)
        self._on_trace_ready = on_trace_ready
        self._wants_kernels = activities is None or ProfilerActivity.NPU in activities
        self._unavailable = [*(experimental_config.unavailable if experimental_config else ())]
        self._unavailable += ["memory use"] * bool(profile_memory)
        self._action: ProfilerAction | None = None  # None: stopped
        self._in_cycle = False
        self._launches: list[profile_files.Launch] = []

    def __enter__(self) -> profile:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def start(self) -> None:
        self._enter(self._schedule(self.step_num))

    def stop(self) -> None:
        self._end_cycle()
        self._action = None

    def step(self) -> None:
        if self._action is None:
            return
        self.step_num += 1
        action = self._schedule(self.step_num)
        if self._action is ProfilerAction.RECORD_AND_SAVE or action not in _RECORDING:
            self._end_cycle()
        self._enter(action)

    def export_chrome_trace(self, output_path: str | os.PathLike[str]) -> None:
        """Writes the latest cycle as trace_view.json has it."""
        profile_files.write_trace_view(output_path, self._launches)

    def _enter(self, action: ProfilerAction) -> None:
        self._action = action
        if action in _RECORDING and not self._in_cycle:
            self._in_cycle, self._launches = True, []
            tracing.watchers.append(self._record)

    def _record(self, estimate: Estimate) -> None:
        if self._wants_kernels:
            self._launches.append(profile_files.Launch(self.step_num, estimate))

    def _end_cycle(self) -> None:
        if self._in_cycle:
            self._in_cycle = False
            tracing.watchers.remove(self._record)
            if self._on_trace_ready:
                self._on_trace_ready(self)
