"""What `--first-nan` counts as the origin of a NaN or an infinity, and what it prints."""

from __future__ import annotations

from collections.abc import Iterable
from enum import IntEnum
from typing import Any

import numpy as np

from jumar.ir.sites import HookCall, Tables
from jumar.probes import session

MOST_LINES = 5
_LISTED_VALUES = 4


class Urgency(IntEnum):
    NONE = 0
    NAN_FROM_INFINITY = 1  # such as a masked row less its maximum
    FROM_FINITE = 2


def grades(values: Any) -> Any:
    """0 for a finite element, 1 for an infinity, and 2 for a NaN, which unwritten memory holds too."""
    return (~np.isfinite(values)).astype(np.int8) + np.isnan(values)


def most_urgent(result: Any, worst_input: Any) -> tuple[Urgency, tuple[int, ...]]:
    """Given grades: the first element that is worse than all that it was computed from."""
    is_new = result > worst_input
    if not is_new.any():
        return Urgency.NONE, ()
    urgencies = np.where(is_new, Urgency.FROM_FINITE - worst_input, Urgency.NONE)
    index = np.unravel_index(urgencies.argmax(), urgencies.shape)
    return Urgency(urgencies[index]), tuple(map(int, index))


def described(name: str, values: Any) -> str:
    """The inputs that one element was computed from."""
    values = np.ravel(values)
    if values.size <= _LISTED_VALUES:
        return f"{name} = {', '.join(map(session.spelled, values))}"
    least, greatest = map(session.spelled, (values.min(), values.max()))
    return f"{name} = {values.size} values from {least} to {greatest}"


class Origins:
    """Those of one launch. The first may be harmless, so the first on each of a few more lines follows it."""

    def __init__(self, launch: session.Session, tables: Tables) -> None:
        self.launch = launch
        self.tables = tables
        self.told: list[Urgency] = []

    def tell(self, call: HookCall, urgency: Urgency, actor: str, result: str, inputs: Iterable[str]) -> None:
        if not self._raise_thresholds(call, urgency):
            return
        what = (
            "NaN or infinity from finite inputs" if urgency is Urgency.FROM_FINITE else "NaN from infinities"
        )
        heading = f"{'another' if urgency in self.told else 'first'} {what}"
        lines = [f"{heading}: {call.site.op} in {self.launch.kernel} on {actor}"]
        lines += [*session.quoted(call.site.location), f"  gives {result}"]
        session.say("\n".join([*lines, *(f"  from  {text}" for text in inputs)]))
        self.told.append(urgency)
        if urgency is Urgency.FROM_FINITE or self.told.count(urgency) == MOST_LINES:
            self._silence(urgency if self.told.count(urgency) == MOST_LINES else Urgency.NAN_FROM_INFINITY)

    def _raise_thresholds(self, call: HookCall, urgency: Urgency) -> bool:
        """For every site on the line. Gives whether this is news."""
        line, thresholds = str(call.site.location), self.launch.thresholds
        numbers = [n for n, site in enumerate(self.tables.sites.entries) if str(site.location) == line]
        is_news = thresholds[numbers[0]] < urgency
        for number in numbers:
            thresholds[number] = max(thresholds[number], urgency)
        return is_news

    def _silence(self, urgency: Urgency) -> None:
        thresholds = self.launch.thresholds
        thresholds[:] = [max(threshold, urgency) for threshold in thresholds]

    def conclude(self) -> None:
        if not self.told:
            session.say(
                f"no op in this launch of {self.launch.kernel} made a NaN or infinity from finite inputs"
            )


def current() -> Origins:
    return session.current().notes[Origins]
