"""printf, assertions and traps."""

from __future__ import annotations

import re
import struct
from dataclasses import dataclass

from jumar.base.dtypes import BOOL, FP32, INT64, UINT64, DataType
from jumar.base.enums import PipeType
from jumar.base.errors import InvalidArgument, InvalidType, NotSupported
from jumar.emit import Emitter, Value
from jumar.ir.builder import current
from jumar.ir.expr import Const, Expr
from jumar.ir.records import Opcode
from jumar.ir.sites import Diagnostic, HookCall
from jumar.ir.values import Ptr
from jumar.ops import checks
from jumar.ops.registry import op
from jumar.ops.versions import older_only

_CONVERSION = re.compile(r"(%[-+ #0]*[0-9]{0,4}(?:\.[0-9]{1,4})?[diuxfp])")
_SIGNED = {dtype for dtype in DataType if dtype.signed}
# INT64 is also the type of indices, which every integer conversion takes.
_UNSIGNED = {dtype for dtype in DataType if dtype.unsigned} | {INT64}
_ACCEPTED = {
    "d": (_SIGNED | {BOOL}, "a signed integer or bool"),
    "i": (_SIGNED | {BOOL}, "a signed integer or bool"),
    "u": (_UNSIGNED | {BOOL}, "an unsigned integer, bool or index"),
    "x": (_UNSIGNED, "an unsigned integer or index"),
    "f": ({FP32}, "an FP32 scalar"),
    "p": (set(), "a pointer"),
}
_FAILED = Diagnostic(
    "misuse",
    "warning",
    "The assertion fails, first on {core}. The kernel goes on, as it does on the chip.",
    "To end the launch there, call pl.trap() under the opposite condition.",
)
_IN_THREADS = "store the value in a tensor, or stop there with `breakpoint()`"


@op("Debugging", in_threads=_IN_THREADS)
def printf(format_str: str, *args: object, loc: bool = False) -> None:
    """Prints scalars on standard output, by C's %d, %i, %u, %x, %f and %p. `loc` adds the file and line."""
    values = _arguments(format_str, args)
    current().inline(_print, values, printer=_Printer(heading(loc), format_str))


@op("Debugging", in_threads=_IN_THREADS)
def pto_assert(condition: object, /, format_str: str | None = None, *args: object, loc: bool = False) -> None:
    """If `condition` is false, prints its text and the message, as `printf` would. The kernel goes on."""
    builder = current()
    text = builder.call.names.get(id(condition), "condition")
    holds = Const(BOOL, condition) if isinstance(condition, bool) else condition
    if not isinstance(holds, Expr) or holds.dtype is not BOOL or holds.lanes:
        raise InvalidType(
            f"pto_assert requires a scalar bool condition, got {checks.describe(condition)}",
            hint="write a comparison, such as `count != 0`",
        )
    values = [] if format_str is None else _arguments(format_str, args)
    message = format_str.removesuffix("\n") + "\n" if format_str else ""
    printer = _Printer(f"{heading(loc)}Assertion failed: {text}\n", message)
    builder.inline(_assert, holds, values, printer=printer)


@op("Debugging")
def trap() -> None:
    """Ends the launch, which raises an error."""
    current().synchronise(Opcode.TRAP, PipeType.S)


def heading(loc: object) -> str:
    if not isinstance(loc, bool):
        raise InvalidType(f"{checks.subject('loc')} must be a bool, got {checks.describe(loc)}")
    return f"[{current().call.location}] " if loc else ""


def _arguments(format_str: object, args: tuple[object, ...]) -> list[Expr]:
    if not isinstance(format_str, str):
        raise InvalidType(
            f"{checks.subject('format_str')} must be a string, got {checks.describe(format_str)}"
        )
    parts = _CONVERSION.split(format_str)
    if unknown := re.search(r"%\S{0,4}", " ".join(parts[::2])):
        raise InvalidArgument(
            f"{current().call.op} does not support the conversion {unknown[0]!r}",
            hint="use %d, %i, %u, %x, %f or %p, with no length modifier; there is no %s, %c or %%",
        )
    conversions = parts[1::2]
    if fancy := next((conversion for conversion in conversions if len(conversion) > 2), None):
        older_only(NotSupported, f"the flags, width or precision of {fancy!r}", f"write '%{fancy[-1]}'")
    if len(conversions) != len(args):
        raise InvalidArgument(f"the format expects {len(conversions)} scalar arguments, but got {len(args)}")
    return [_argument(conversion, value) for conversion, value in zip(conversions, args, strict=True)]


def _argument(conversion: str, value: object) -> Expr:
    if isinstance(value, Ptr) and conversion.endswith("p"):
        return value.address
    scalar = value
    if isinstance(value, float):
        scalar = Const(FP32, value)
    elif isinstance(value, int):
        scalar = Const(BOOL if isinstance(value, bool) else INT64 if value < 1 << 63 else UINT64, value)
    types, expected = _ACCEPTED[conversion[-1]]
    if not isinstance(scalar, Expr) or scalar.lanes or scalar.dtype not in types:
        raise InvalidType(
            f"the conversion {conversion!r} requires {expected}, got {checks.describe(value)}",
            hint="choose another conversion, or convert the value with pl.astype",
        )
    return scalar


@dataclass(frozen=True)
class _Printer:
    heading: str
    template: str

    def __call__(self, call: HookCall) -> None:
        parts = _CONVERSION.split(self.template)
        parts[1::2] = [_formatted(conversion, call.values[n]) for n, conversion in enumerate(parts[1::2])]
        print(self.heading + "".join(parts), end="", flush=True)


def _formatted(conversion: str, word: int) -> str:
    """As C prints it."""
    if conversion[-1] in "di":
        return conversion % word
    if conversion[-1] == "f":
        return conversion % struct.unpack("<f", struct.pack("<I", word & 0xFFFFFFFF))
    unsigned = re.sub("[+ ]" if word else "[+ #]", "", conversion)
    return (f"%#{unsigned[1:-1]}x" if conversion[-1] == "p" else unsigned) % UINT64.wrap(word)


def _print(e: Emitter, values: list[Value], *, printer: _Printer) -> None:
    e.hook(printer, *values)


def _assert(e: Emitter, holds: Value, values: list[Value], *, printer: _Printer) -> None:
    with e.when(~holds, rarely=True):
        e.hook(printer, *values)
        e.report(_FAILED)
