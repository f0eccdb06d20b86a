"""What `jumar.tune` gives."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from jumar.timeline.estimate import Estimate, microseconds
from jumar.timeline.summary import columns, duration, shorten


@dataclass(frozen=True)
class Trial:
    """One combination, and the launches that it made."""

    choice: dict[str, Any]
    estimates: list[Estimate]
    reason: str = ""  # why it was set aside

    @property
    def cycles(self) -> int:
        return sum(each.cycles for each in self.estimates)

    @property
    def microseconds(self) -> float:
        return microseconds(self.cycles)

    @property
    def bound_microseconds(self) -> float:
        return sum(each.bound_microseconds or 0 for each in self.estimates)


class Ranking:
    """The trials that ran clean, the fastest first, and those that were set aside. It prints as a table."""

    def __init__(self, trials: Sequence[Trial]) -> None:
        self.trials = sorted((each for each in trials if not each.reason), key=lambda each: each.cycles)
        self.set_aside = [each for each in trials if each.reason]

    @property
    def best(self) -> dict[str, Any]:
        if not self.trials:
            raise ValueError(f"there is no best choice, since every one was set aside\n{self}")
        return dict(self.trials[0].choice)

    def __iter__(self) -> Iterator[Trial]:
        return iter(self.trials)

    def __len__(self) -> int:
        return len(self.trials)

    def __getitem__(self, rank: int) -> Trial:
        return self.trials[rank]

    def __repr__(self) -> str:
        lines: list[str] = []
        if self.trials:
            names = list(self.trials[0].choice)
            rows = [[*names, "estimate", "against best", "bound", "limited by"], *map(self._row, self.trials)]
            lines += columns(rows, ">" * (len(names) + 3) + "<", indent="")
        if self.set_aside:
            rows = [[_spelled(each.choice), each.reason] for each in self.set_aside]
            lines += ["set aside:", *columns(rows, "<<")]
        return "\n".join(lines)

    def _row(self, trial: Trial) -> list[str]:
        longest = max(trial.estimates, key=lambda each: each.cycles)
        return [
            *map(_shown, trial.choice.values()),
            duration(trial.cycles),
            f"{max(trial.cycles, 1) / max(self.trials[0].cycles, 1):,.2f}x",
            f"{trial.bound_microseconds:,.2f} us",
            longest.bottleneck,
        ]


def _shown(value: object) -> str:
    """A choice may be a function or a kernel."""
    return shorten(getattr(value, "__name__", None) or str(value))


def _spelled(choice: dict[str, Any]) -> str:
    return ", ".join(f"{name}={_shown(value)}" for name, value in choice.items())
