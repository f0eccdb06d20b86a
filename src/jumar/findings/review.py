"""Judges a finished launch."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

from jumar.base.errors import RuntimeFailure
from jumar.findings import causes, endings, faults, journal, misuses, notices, races, unwritten
from jumar.findings.finding import ERROR, MISUSE, Finding
from jumar.findings.journal import Policy
from jumar.findings.naming import Argument, Names
from jumar.findings.overlaps import Overlaps
from jumar.findings.sanitizer import Review
from jumar.ir.outcome import Ending, Outcome
from jumar.ir.sites import Tables

_CLEAN = Outcome()


def review_launch(
    kernel: str,
    tables: Tables,
    outcome: Outcome,
    arguments: Sequence[Argument] | Callable[[], Sequence[Argument]],
    policy: Policy,
    *,
    memory: unwritten.GlobalMemory | None = None,
    sanitizer: bool = False,
    remark: str = "",
) -> list[Finding]:
    """Publishes the launch's findings, and raises if it did not finish or `sanitizer` forbids an error.

    `arguments` describes the launch's buffers, by number. As a function, it is called only when needed.
    `remark` is a sentence about the launch, which ends the message of each finding of its run.
    """
    if outcome == _CLEAN and not sanitizer and not tables.notices.entries:
        journal.record(journal.sift((), policy, launches=1), policy)
        return []
    names = Names(kernel, tables, arguments)
    ending = [endings.describe(outcome, names)] if outcome.ending is not Ending.FINISHED else []
    review = Review(outcome, names) if sanitizer else None
    found = _describe(outcome, names, policy, memory)
    # PyPTO Pro's sanitizer lists every line, and its users' tests count them.
    found = found + review.extra if review else causes.without_effects(found, outcome, names, policy)
    found += ending
    if remark:
        found = [replace(finding, message=f"{finding.message} {remark}") for finding in found]
        ending = found[len(found) - len(ending) :]
    news = journal.sift([*notices.describe(kernel, tables), *found], policy, launches=1)
    raised = ending or (review.to_raise(news.findings, any_error=policy.check != "warn") if review else [])
    journal.record(news, policy, raised)
    if ending:
        raise RuntimeFailure(str(ending[0]))
    if review and raised:
        raise review.error(raised)
    return news.findings


def _describe(
    outcome: Outcome, names: Names, policy: Policy, memory: unwritten.GlobalMemory | None
) -> list[Finding]:
    reports = [
        report
        for report in outcome.reports
        if policy.check != "off" or not names.tables.diagnostics[report.diagnostic].is_check
    ]
    overlaps = Overlaps(outcome.overlays, names)
    findings = [
        *(overlaps.in_report(faults.describe_report(report, names), report) for report in reports),
        *(faults.describe_outside(outside, names) for outside in outcome.outside),
        *races.describe(outcome.races, names, overlaps),
        *unwritten.describe(outcome, names, memory),
        *(misuses.describe(misuse, names) for misuse in outcome.misuses),
    ]
    findings = unwritten.without_wild_accesses(findings)
    findings[:0] = overlaps.findings(findings)
    if outcome.dropped:
        message = "This launch has more findings than Jumar keeps, so some are not listed, and may be errors."
        hint = "Fix those that are listed, and run it again."
        findings.append(Finding(MISUSE, ERROR, names.kernel, outcome.dropped, message, hint))
    if outcome.gave_up:
        message = "This launch is too large to check for races to its end."
        hint = "Allow the checks more memory with --check-memory, or check the kernel on a smaller problem."
        findings.append(Finding(MISUSE, ERROR, names.kernel, 1, message, hint))
    return findings
