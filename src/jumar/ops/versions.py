"""Code that the versions of PyPTO Pro differ on. Jumar follows the newest, and knows that of August."""

from __future__ import annotations

from jumar.base.errors import PyptoProError
from jumar.base.locations import Location
from jumar.ir.builder import current
from jumar.ir.sites import Notice

OLDER, NEWEST = "PyPTO Pro of August 2026", "PyPTO Pro of November 2026"


def older_only(error: type[PyptoProError], what: str, hint: str, location: Location | None = None) -> None:
    """A warning, or under `--strict` the `error` that the newest version raises."""
    builder = current()
    notice = notice_of(error, what, hint, location or builder.call.location, strict=builder.settings.strict)
    builder.tables.notices.number(notice)


def notice_of(
    error: type[PyptoProError], what: str, hint: str, location: Location, *, strict: bool
) -> Notice:
    if strict:
        raise error(f"{NEWEST} does not compile {what}", hint=hint, location=location)
    return Notice(
        f"{OLDER} compiles {what}, and {NEWEST} does not.", f"{hint[0].upper()}{hint[1:]}.", location
    )


def keeps_older_meaning(message: str, hint: str) -> bool:
    """For code that both versions compile, to different results. `--strict` gets the newest's."""
    builder = current()
    if not builder.settings.strict:
        builder.tables.notices.number(Notice(message, hint, builder.call.location))
    return not builder.settings.strict
