"""Gives every exception that compiling a kernel raises a class of the language and the user's line."""

from __future__ import annotations

from jumar.base import errors
from jumar.base.locations import Location

_CLASSES: tuple[tuple[type[Exception], type[errors.PyptoProError]], ...] = (
    (TypeError, errors.InvalidType),
    (AttributeError, errors.InvalidType),
    (KeyError, errors.KeyNotFound),
    (NameError, errors.NameNotFound),
    (IndexError, errors.OutOfRange),
    (OverflowError, errors.OutOfRange),
    (ArithmeticError, errors.InvalidVal),
    (ValueError, errors.InvalidVal),
    (NotImplementedError, errors.NotSupported),
)


def located(error: Exception, location: Location) -> errors.PyptoProError:
    if isinstance(error, errors.PyptoProError):
        error.location = error.location or location
        return error
    if isinstance(error, RecursionError):
        return errors.NotSupported(
            "the kernel's text is nested too deeply",
            hint="break long expressions and long chains of `elif` or of helpers into separate statements",
            location=location,
        )
    kind = next((ours for builtin, ours in _CLASSES if isinstance(error, builtin)), errors.CommonExternal)
    failure = kind(f"{type(error).__name__}: {error}", location=location)
    failure.__cause__ = error
    return failure
