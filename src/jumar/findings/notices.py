"""The compiler's notices, as findings."""

from __future__ import annotations

from jumar.findings.finding import PORTABILITY, WARNING, Finding, SourceLine
from jumar.ir.sites import Tables


def describe(kernel: str, tables: Tables) -> list[Finding]:
    return [
        Finding(
            PORTABILITY, WARNING, kernel, 1, notice.message, notice.hint, (SourceLine.at(notice.location),)
        )
        for notice in tables.notices.entries
    ]
