"""Where findings go: to whoever captures them, or to the terminal, the report and the exit status."""

from __future__ import annotations

import atexit
import functools
import sys
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from jumar.base.locations import Location
from jumar.findings import exit_status, report, terminal
from jumar.findings.finding import WARNING, Finding, SourceLine, merge
from jumar.findings.report import Report


class Policy(Protocol):
    """The options that matter here."""

    @property
    def check(self) -> str: ...

    @property
    def fail_on(self) -> str: ...

    @property
    def report(self) -> Path | None: ...

    @property
    def baseline(self) -> Path | None: ...


@dataclass(frozen=True)
class Entry:
    """What one launch, or one call of the host API, adds to the run."""

    news: Report
    policy: Policy
    raised: Sequence[Finding]  # those that the caller gets as an exception

    @property
    def failures(self) -> list[Finding]:
        if self.policy.check == "warn":
            return []
        return [each for each in self.news.findings if each.is_error or self.policy.fail_on == WARNING]


_captured: ContextVar[list[Finding] | None] = ContextVar("jumar_findings", default=None)
_overheard: ContextVar[list[Finding] | None] = ContextVar("jumar_overheard", default=None)
_listeners: list[Callable[[Entry], None]] = []
_shown: dict[Hashable, Finding] = {}
_shown_in_cell: dict[Hashable, int] = {}


def begin(policy: Policy) -> None:
    """Starts a run, or joins the parent's. Raises ValueError for a baseline or report that cannot be used."""
    if policy.baseline:
        report.fingerprints(policy.baseline)
        if policy.report and _is_same_file(policy.report, policy.baseline):
            raise ValueError(f"the report would overwrite the baseline {policy.baseline}; name another file")
    if policy.report and not _listeners:
        report.start(policy.report)
    exit_status.watch_children()


@functools.lru_cache(maxsize=4)
def _is_same_file(first: Path, second: Path) -> bool:
    return first.resolve() == second.resolve()


@contextmanager
def capture() -> Iterator[list[Finding]]:
    """Collects, in a list, the findings of the launches that this thread makes inside a `with` block.

    They are the caller's to judge: they are not printed or reported, and fail neither the process nor a
    test. A deadlock or trap still raises.
    """
    found: list[Finding] = []
    token = _captured.set(found)
    try:
        yield found
    finally:
        _captured.reset(token)


@contextmanager
def overheard(found: list[Finding]) -> Iterator[None]:
    """Copies to `found` what this thread records or raises inside a `with` block."""
    token = _overheard.set(found)
    try:
        yield
    finally:
        _overheard.reset(token)


def is_reported(policy: Policy) -> bool:
    """Whether a race of this thread's would now reach the report."""
    return policy.check != "off" and _captured.get() is None


@contextmanager
def diverted(listener: Callable[[Entry], None]) -> Iterator[None]:
    """Hands the entries of all threads to `listener`, in place of publishing them."""
    _listeners.append(listener)
    try:
        yield
    finally:
        _listeners.remove(listener)


def add(
    kind: str,
    severity: str,
    message: str,
    hint: str,
    policy: Policy,
    *,
    kernel: str | None = None,
    location: Location | None = None,
) -> None:
    """Records a finding that no launch made."""
    sites = (SourceLine.at(location),) if location else ()
    record(sift([Finding(kind, severity, kernel, 1, message, hint, sites)], policy, launches=0), policy)


def sift(findings: Sequence[Finding], policy: Policy, launches: int) -> Report:
    """Drops what comments silence, and sets aside what the baseline holds."""
    begin(policy)
    known = report.fingerprints(policy.baseline) if policy.baseline else frozenset()
    news = Report(launches)
    for finding in merge(finding for finding in findings if not finding.is_ignored):
        (news.baselined if finding.fingerprint in known else news.findings).append(finding)
    return news


def record(news: Report, policy: Policy, raised: Sequence[Finding] = ()) -> None:
    if (overheard := _overheard.get()) is not None:
        overheard += news.findings + [each for each in raised if each not in news.findings]
    captured = _captured.get()
    if captured is not None:
        captured[:] = merge(captured + news.findings)
    else:
        (_listeners[-1] if _listeners else publish)(Entry(news, policy, raised))


def publish(entry: Entry) -> None:
    if entry.failures:
        exit_status.fail()
    cell, unseen = _cell_number(), []
    for finding in entry.news.findings:
        earlier = _shown.get(finding.identity)
        if _shown_in_cell.get(finding.identity) != cell or (earlier and finding.is_error > earlier.is_error):
            if not _shown:
                atexit.register(_summarise)
            _shown[finding.identity], _shown_in_cell[finding.identity] = finding, cell
            if finding not in entry.raised:
                unseen.append(finding)
    for group in terminal.by_fix(unseen):
        terminal.show(*group)
    if entry.policy.report:
        report.append(entry.policy.report, entry.news)


def _cell_number() -> int:
    """A notebook cell that is run again must show its findings again, or it would seem fixed."""
    shell = getattr(sys.modules.get("IPython"), "get_ipython", lambda: None)()
    return shell.execution_count if shell else 0


def _summarise() -> None:
    findings = list(_shown.values())
    errors = [f"  {terminal.headline(*group)}" for group in terminal.by_fix(findings) if group[0].is_error]
    sys.stdout.flush()
    print(f"jumar: {terminal.tally(findings)}", *errors, sep="\n", file=sys.stderr)
