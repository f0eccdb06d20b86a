"""The error classes of PyPTO Pro."""

from jumar.base.errors import *  # noqa: F403
