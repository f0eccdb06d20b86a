"""`jumar.tune`: ranks the variants of a kernel by their estimated time."""

from __future__ import annotations

import itertools
import sys
from collections.abc import Callable, Iterable
from typing import Any

from rich.console import Console
from rich.progress import track

from jumar import findings
from jumar.base import options
from jumar.base.errors import PyptoProError
from jumar.findings import terminal
from jumar.runtime import tracing
from jumar.timeline.estimate import Estimate, place_name
from jumar.timeline.ranking import Ranking, Trial


def tune(run: Callable[..., object], /, **choices: Iterable[Any]) -> Ranking:
    """Calls `run(**choice)` for each combination of `choices`, and ranks them by the time of their launches.

    A choice is set aside if it does not compile, has an error finding, or fails an `assert`. Any other
    exception is raised.
    """
    values = [_listed(name, each) for name, each in choices.items()]
    combinations = [dict(zip(choices, each, strict=True)) for each in itertools.product(*values)]
    console = Console(stderr=True)
    is_watched = console.is_terminal and sys.stderr.isatty() or console.is_jupyter
    shown = track(combinations, "tuning", console=console, transient=True, disable=not is_watched)
    # With checks off, the variant that lacks a sync would win.
    with options.override(check="error"):
        return Ranking([_try(run, choice) for choice in shown])


def _listed(name: str, values: Iterable[Any]) -> list[Any]:
    if isinstance(values, str | bytes) or not isinstance(values, Iterable):
        raise TypeError(f"tune needs a list of values for {name}, such as {name}=[{values!r}]")
    listed = list(values)
    if not listed:
        raise ValueError(f"tune needs at least one value for {name}")
    return listed


def _try(run: Callable[..., object], choice: dict[str, Any]) -> Trial:
    failure = ""
    with findings.capture() as found, tracing.capture() as estimates:
        try:
            run(**choice)
        except (PyptoProError, AssertionError) as error:
            failure = _first_line(error)
    # A finding comes first, since it explains a wrong result.
    errors = [terminal.headline(finding) for finding in found if finding.is_error]
    return Trial(choice, estimates, errors[0] if errors else failure or _untimed(estimates))


def _first_line(error: PyptoProError | AssertionError) -> str:
    text = next(filter(None, map(str.strip, str(error).splitlines())), "")
    location = error.location if isinstance(error, PyptoProError) else None
    where = f" at {place_name(location.file, location.line)}" if location else ""
    return ": ".join(filter(None, [type(error).__name__ + where, text]))


def _untimed(estimates: list[Estimate]) -> str:
    if not estimates:
        return "it launches no kernel"
    return next((f"{each.kernel} {each.ending}" for each in estimates if not each.is_complete), "")
