"""Errors and warnings, under upstream's names. Each error is also the builtin that upstream's is."""

from __future__ import annotations

from collections.abc import Sequence

from jumar.base.locations import Location


class PyptoProError(Exception):
    """Ops raise these without a location, and the frontend adds the user's line."""

    def __init__(self, message: str = "", *, hint: str = "", location: Location | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.hint = hint
        self.location = location

    def __str__(self) -> str:
        lines = [self.message]
        if self.location:
            lines.append(f"  at {self.location}")
            if self.location.text:
                lines += [f"    {line}" for line in self.location.quote()]
            lines += [f"  called from {call}: {call.text.strip()}" for call in self.location.callers]
        if self.hint:
            lines.append(f"  hint: {self.hint}")
        return "\n".join(lines)


class InvalidType(PyptoProError, TypeError):
    """An operand has the wrong kind or element type."""


class InvalidArgument(PyptoProError, ValueError):
    """An argument is missing, surplus or not allowed."""


class InvalidOperation(PyptoProError, ValueError):
    """The op cannot stand here, or cannot join these operands."""


class InvalidShape(PyptoProError, ValueError):
    """Shapes, sizes or offsets do not fit."""


class InvalidVal(PyptoProError, ValueError):
    """A value is not one that the op takes."""


class OutOfRange(PyptoProError, ValueError):
    """A number is outside its type or its legal range."""


class InvalidFormat(PyptoProError, ValueError):
    """A layout is not allowed."""


class InvalidTile(PyptoProError, ValueError):
    """A tile's type or place is not allowed."""


class CommonExternal(PyptoProError, ValueError):
    """Any other fault in the user's input."""


class NotSupported(PyptoProError, NotImplementedError):
    """The language, or Jumar, lacks this feature."""


class DynamicShapeUnsupported(PyptoProError, NotImplementedError):
    """A shape must be known at compile time."""


class RuntimeFailure(PyptoProError, RuntimeError):
    """A launch failed."""


class CommonInner(PyptoProError, RuntimeError):
    """A fault of the compiler's own."""


class PassInner(PyptoProError, RuntimeError):
    """A fault in a compiler pass."""


class CodegenInner(PyptoProError, RuntimeError):
    """A fault in code generation."""


class KeyNotFound(PyptoProError, KeyError):
    """A key is missing."""


class NameNotFound(PyptoProError, NameError):
    """A name has no value here."""


class BadFd(PyptoProError, OSError):
    """A file cannot be used."""


class SanitizerReplayError(RuntimeFailure):
    """A launch of a `sanitizer=True` kernel has an error finding."""

    findings: Sequence[object] = ()


# Older upstream releases sort faults by compiler stage, across the classes above, so each name catches all.
ParserError = ParserSyntaxError = ParserTypeError = PyptoProError
UndefinedVariableError = NameNotFound
UnsupportedFeatureError = NotSupported
InvalidOperationError = InvalidOperation


class PyptoProWarning(UserWarning):
    """The base of the compiler's warnings."""


class CapacityUnknown(PyptoProWarning):
    """A memory's size is not known."""


class CheckSkipped(PyptoProWarning):
    """A check could not be made."""


class MutexMismatch(PyptoProWarning):
    """Tiles overlap, and their mutex ids do not."""
