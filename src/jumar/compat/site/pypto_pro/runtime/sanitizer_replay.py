"""The error that a kernel with `sanitizer=True` raises."""

from jumar.base.errors import SanitizerReplayError

__all__ = ["SanitizerReplayError"]
