"""Turns the machine's records into findings, for the terminal, the report and the exit status."""

from jumar.findings.finding import PORTABILITY, Finding, SourceLine
from jumar.findings.journal import Policy, add, begin, capture
from jumar.findings.naming import Argument
from jumar.findings.review import review_launch

__all__ = [
    "PORTABILITY",
    "Argument",
    "Finding",
    "Policy",
    "SourceLine",
    "add",
    "begin",
    "capture",
    "review_launch",
]
