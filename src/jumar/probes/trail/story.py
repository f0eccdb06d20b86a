"""Tells a value's chain as a tree that fits a screen or two. It says wherever it leaves something out."""

from __future__ import annotations

import math
import os
from collections.abc import Sequence
from itertools import cycle, groupby

from jumar.base.locations import Location
from jumar.probes import session
from jumar.probes.trail.steps import Step

MOST_STEPS = 100
MOST_SKIPPED = 2000  # steps of a loop
_LISTED = 2  # elements of one operand that are each followed


class Story:
    def __init__(self, step: Step) -> None:
        self.lines: list[str] = []
        self._launch = step.flow.record.launches[-1]
        self._told: set[object] = set()
        self._count = 0
        self._tell(step, [], "  ", "  ")

    def _tell(self, step: Step, path: list[Step], lead: str, indent: str) -> None:
        """`lead` stands before the first line, and `indent` before the others."""
        origin = step.origin
        if origin.location is None:
            return self.lines.append(f"{lead}{_valued(step)}: {origin.remark}")
        here = _place(origin.location)
        places = [each.origin.location for each in path]
        if origin.location in places:
            first, passes = _earliest(step, places[places.index(origin.location) :])
            if passes:
                more = "more than " if passes == MOST_SKIPPED else ""
                self.lines.append(
                    f"{lead}{_valued(step)}: the lines above again, {more}{_counted(passes, 'step')}, back to"
                )
                lead = indent
            step, origin, path = first, first.origin, []
        elif _kind(step) in self._told:
            return self.lines.append(f"{lead}{self._heading(step)}: from {here} as above")
        self._told.add(_kind(step))
        self._count += 1
        assert origin.location is not None
        calls = "".join(f", called from {_place(call)}" for call in origin.location.callers)
        self.lines.append(f"{lead}{self._heading(step)}{origin.remark and ', '}{origin.remark}")
        self.lines.append(f"{indent}  {_place(origin.location)}{calls}: {origin.location.text.strip()}")
        if self._count >= MOST_STEPS:
            return self.lines.append(f"{indent}not followed further, after {MOST_STEPS} steps")
        return self._tell_sources(step, [*path, step], indent)

    def _tell_sources(self, step: Step, path: list[Step], indent: str) -> None:
        branches = _branches(step)
        if all(each.steers for _, each in branches):
            self.lines.append(f"{indent}from constants, counters and scalar arguments")
        for number, (summary, source) in enumerate(branches, 1):
            lead, deeper = ("└ ", "  ") if number == len(branches) else ("├ ", "│ ")
            lead, deeper = (indent, indent) if len(branches) == 1 else (indent + lead, indent + deeper)
            if summary:
                self.lines.append(lead + summary)
            self._tell(source, path, deeper if summary else lead, deeper)

    def _heading(self, step: Step) -> str:
        launch, note = step.origin.launch, step.origin.note
        assert launch is not None and note is not None
        launches = step.flow.record.launches
        back = len(launches) - 1 - launches.index(launch)
        where = f" in {launch.kernel}, {_counted(back, 'launch', 'es')} earlier" if back else ""
        return f"{_valued(step)} on {step.flow.actor(note)}{where}"


def _kind(step: Step) -> object:
    """A line is explained once in a launch, and once more if it also makes something that is not finite."""
    return step.origin.launch, step.origin.location, math.isfinite(_number(step))


def _earliest(step: Step, places: Sequence[Location | None]) -> tuple[Step, int]:
    """Goes round a loop, whose lines are `places`, as far as it leads. Also gives the number of steps."""
    for count, place in enumerate(cycle([*places[1:], places[0]])):
        earlier = next((each for _, each in _branches(step) if each.origin.location == place), None)
        if earlier is None or count == MOST_SKIPPED:
            break
        step = earlier
    return step, count


def _branches(step: Step) -> list[tuple[str, Step]]:
    """The sources to follow. One that stands for many comes with a line about those."""
    order = list(dict.fromkeys((each.steers, each.name) for each in step.sources))
    text = step.origin.location.text if step.origin.location else ""
    order.sort(key=lambda pair: (pair[0], text.rfind(pair[1])))  # as the line names them
    sources = sorted(step.sources, key=lambda each: (order.index((each.steers, each.name)), each.index))
    branches = []
    for (steers, _), members in groupby(sources, lambda each: (each.steers, each.name)):
        group, role = list(members), "as an index or in a condition:" if steers else ""
        if len(group) <= _LISTED:
            branches += [(role, each) for each in group]
        else:
            reason, chosen = _telling(group, step)
            branches.append((f"{role} {summary(group)}; {reason} is".strip(), chosen))
    return branches


def _telling(group: Sequence[Step], result: Step) -> tuple[str, Step]:
    if odd := next((each for each in group if not math.isfinite(_number(each))), None):
        if not math.isfinite(_number(result)):
            return "the first that is not finite", odd
    if equal := next((each for each in group if _number(each) == _number(result)), None):
        return "the first that equals the result", equal
    return "the largest in size", max(
        group, key=lambda each: abs(_number(each)) if math.isfinite(_number(each)) else -1
    )


def summary(group: Sequence[Step]) -> str:
    """Such as "a[3, 0:64]: 64 values from -1.0 to 2.5"."""
    axes = [sorted(set(axis)) for axis in zip(*(each.index for each in group), strict=True)]
    spans = [range(axis[0], axis[-1] + 1, math.gcd(*(i - axis[0] for i in axis)) or 1) for axis in axes]
    texts = [
        str(s.start) if len(s) == 1 else f"{s.start}:{s.stop}" + f":{s.step}" * (s.step > 1) for s in spans
    ]
    is_whole = math.prod(map(len, spans)) == len({each.index for each in group})
    where = group[0].name + (f"[{', '.join(texts)}]" if texts else "")
    ordered = sorted((each for each in group if not math.isnan(_number(each))), key=_number) or group
    values = f"{len(group)} values from {_spelled(ordered[0])} to {_spelled(ordered[-1])}"
    nans = f", with {len(group) - len(ordered)} NaN" if len(ordered) < len(group) else ""
    return f"{'' if is_whole else 'some of '}{where}: {values}{nans}"


def _number(step: Step) -> float:
    return 0.0 if step.value is None else float(step.value)  # type: ignore[arg-type]


def _spelled(step: Step) -> str:
    return "?" if step.value is None else session.spelled(step.value)


def _valued(step: Step) -> str:
    return str(step) if step.value is None else f"{step} = {_spelled(step)}"


def _place(location: Location) -> str:
    return f"{os.path.basename(location.file)}:{location.line}"


def _counted(count: int, noun: str, ending: str = "s") -> str:
    return f"{count} {noun}{ending * (count != 1)}"
