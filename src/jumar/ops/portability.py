"""Code that Jumar can run and PyPTO Pro's compiler rejects: a warning, or an error under `--strict`."""

from __future__ import annotations

import warnings
from collections import defaultdict
from typing import Any

from jumar.base.errors import PyptoProError, PyptoProWarning
from jumar.base.locations import Location
from jumar.ir.builder import current

# By file. A line is compiled once for each core, variant and call of its helper, and should warn once.
_shown: defaultdict[str, dict[Any, Any]] = defaultdict(dict)


def reject(error: type[PyptoProError], what: str, hint: str, location: Location | None = None) -> None:
    """`error` is the class that PyPTO Pro raises."""
    builder, message = current(), f"PyPTO Pro does not compile {what}"
    where = location or builder.call.location
    if builder.settings.strict:
        raise error(message, hint=hint, location=where)
    warnings.warn_explicit(
        f"{message}: {hint}", PyptoProWarning, where.file, where.line, registry=_shown[where.file]
    )
