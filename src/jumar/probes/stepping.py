"""Where `n`, `s`, `r` and `until` stop next."""

from __future__ import annotations

import ctypes
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from jumar.base.dtypes import BOOL, INT64
from jumar.base.locations import Location
from jumar.emit import Emitter, Value
from jumar.ir.builder import current
from jumar.ir.expr import Apply, Expr
from jumar.probes import session


class Runner(NamedTuple):
    core: str
    thread: int  # negative outside SIMT code

    def __str__(self) -> str:
        return self.core if self.thread < 0 else f"{self.core}, in thread {self.thread}"


@dataclass(frozen=True)
class Goal:
    """From `line` on in the call at `depth`, its return, or anywhere in its callers. The kernel is at 1."""

    depth: float = math.inf
    line: float = 0

    def is_met(self, depth: int, line: int, returns: bool) -> bool:
        return depth < self.depth or (depth == self.depth and (returns or line >= self.line))


class Stepper:
    """That of one launch. While it has a goal, one core calls its hook at every statement."""

    def __init__(self) -> None:
        self.core_address = ctypes.c_int64(0)
        self.goal: Goal | None = None
        self.runner = Runner("", -1)
        self.lines: dict[int, Location] = {}  # by depth: the latest that the runner has begun
        self.passed: set[Runner] = set()  # the others that have come to a breakpoint during the step

    def follows(self, runner: Runner) -> bool:
        threads = runner.thread, self.runner.thread
        is_same = runner.core == self.runner.core and (min(threads) < 0 or threads[0] == threads[1])
        return self.goal is not None and is_same

    def go_on(self, goal: Goal | None, runner: Runner, address: int, locations: Sequence[Location]) -> None:
        """From a stop at `locations`, of which the innermost comes first."""
        self.goal, self.runner, self.lines = goal, runner, dict(enumerate(reversed(locations), 1))
        self.core_address.value = address if goal else 0

    def remarks(self) -> list[str]:
        passed, self.passed = sorted(self.passed), set()
        others = f", and by {len(passed) - 1} more" if len(passed) > 1 else ""
        return [f"Meanwhile a breakpoint was passed by {passed[0]}{others}."] if passed else []


def is_stepping() -> Expr:
    """Whether this core is the one."""
    return Apply(BOOL, _is_this_core, (session.word(current().settings.probes, session.Word.STEPPING),))


def _is_this_core(place: Value) -> Value:
    e = place.function
    assert isinstance(e, Emitter)
    return e.pointer_at(place).load(INT64).eq(e.core.address)
