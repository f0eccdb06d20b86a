"""Findings about a program's use of the host API, placed at the program's own line."""

from __future__ import annotations

from jumar.acl.abi.status import Fault
from jumar.device import sites
from jumar.device.sites import Site


def warn(message: str, hint: str, at: Site | None = None) -> None:
    _add("misuse", "warning", message, hint, at)


def report(fault: Fault) -> None:
    outcome = "A card returns success here; Jumar skipped the work." if fault.passes else "The call failed."
    _add(fault.kind, "error", f"{fault} {outcome}", fault.hint)


def _add(kind: str, severity: str, message: str, hint: str, at: Site | None = None) -> None:
    from jumar import findings
    from jumar.base import options
    from jumar.base.locations import Location

    found = sites.locate(sites.here() if at is None else at)
    location, name = Location(*found) if found else None, sites.call.function
    findings.add(kind, severity, message, hint, options.current(), kernel=name, location=location)


def begin() -> None:
    """Check the JUMAR_* options, and start the report, which a program without findings leaves too."""
    from jumar.base import options

    if options.current().report:
        from jumar import findings

        findings.begin(options.current())
