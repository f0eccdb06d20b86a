"""The names that give a kernel its structure. The frontend carries out what they return."""

from __future__ import annotations

import copy
import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from jumar.base.dtypes import INT64
from jumar.base.enums import CoreKind
from jumar.base.errors import (
    InvalidArgument,
    InvalidOperation,
    InvalidType,
    InvalidVal,
    NotSupported,
    OutOfRange,
)
from jumar.ir.builder import current
from jumar.ir.expr import Const, Expr, Index, constant_of
from jumar.ir.sites import Diagnostic
from jumar.ir.threads import MAX_THREADS
from jumar.ir.traits import Trait
from jumar.ops import checks
from jumar.ops.registry import op
from jumar.ops.versions import older_only

__all__ = ["inline", "range", "section_cube", "section_vector", "vector_function"]

MAX_VECTOR_BOUND = 65535
_MODES = ("simd", "simd_tile", "simt")
_WRAPPED_BOUND = Diagnostic(
    "misuse",
    "error",
    f"A bound of this loop is {{0}}. A vector function counts in 16 bits, from 0 to {MAX_VECTOR_BOUND}, "
    "so on the chip the bound wraps around and the loop makes another number of turns.",
    "Keep it in that range: pl.max(bound, 0) for one that may be negative.",
    is_check=True,
)


@dataclass(frozen=True, eq=False)
class Range:
    start: Expr
    stop: Expr
    step: Expr

    def __iter__(self) -> Iterator[Any]:
        raise InvalidOperation("pl.range belongs in a kernel's `for` statement, or after `in`")


@dataclass(frozen=True)
class Section:
    core: CoreKind

    def __enter__(self) -> None:
        raise InvalidOperation("a section belongs in a kernel's `with` statement")

    def __exit__(self, *exception: object) -> None:
        return None


class VectorFunction:
    """A function that runs on the vector unit as one instruction."""

    def __init__(self, function: Callable[..., Any], mode: str, max_threads: int | None) -> None:
        functools.update_wrapper(self, function)
        self.function = function
        self.mode = mode
        self.max_threads = max_threads
        self.threads: Any = None  # what stands in the brackets of a SIMT function's call

    def on(self, threads: object) -> VectorFunction:
        """`function[threads]`."""
        if self.mode != "simt":
            raise InvalidOperation(
                f"{self.function.__name__} is not a SIMT function, so it takes no threads",
                hint='call it without brackets, or give its decorator mode="simt" and max_threads=',
            )
        configured = copy.copy(self)
        configured.threads = () if threads is None else threads
        return configured

    def __call__(self, *arguments: object, **keywords: object) -> Any:
        raise InvalidOperation(
            f"the vector function {self.function.__name__} can be called only from a kernel",
            hint="call it inside `with pl.section_vector():` in a function decorated with @pl.jit",
        )


@op("Structure", traits=Trait.IN_VECTOR_FUNCTIONS | Trait.IN_THREADS)
def range(*bounds: Index) -> Range:
    """The counter of a run-time loop: `range(stop)`, `range(start, stop)` or `range(start, stop, step)`."""
    builder = current()
    if not 1 <= len(bounds) <= 3:
        raise InvalidArgument(f"range takes 1 to 3 arguments, got {len(bounds)}")
    given = (0, bounds[0], 1) if len(bounds) == 1 else (*bounds, 1)[:3]
    for bound in given:
        if isinstance(bound, int):
            checks.constant_integer(bound, "each bound", *INT64.bounds)
    start, stop, step = map(checks.proper_integer, given, ("start", "stop", "step"))
    if constant_of(step) == 0:
        raise InvalidVal("range: step must not be zero", hint="use a positive step")
    if isinstance(step, Const) and step.value < 0:
        hint = "count upward, and subtract the counter from the last value"
        older_only(InvalidVal, "a negative step in pl.range", hint)
    if builder.function_mode == "simd":
        _check_vector_bounds(start=start, stop=stop, step=step)
    if isinstance(start, Const) and isinstance(stop, Const) and isinstance(step, Const):
        limit = MAX_VECTOR_BOUND if builder.function_mode == "simd" else INT64.bounds[1]
        end = stop.value + (start.value - stop.value) % step.value
        if start.value < stop.value and end > limit:
            what = f"a loop whose counter overflows to {end} on its last step"
            older_only(OutOfRange, what, "count in steps of 1, and multiply the counter")
    return Range(start, stop, step)


def _check_vector_bounds(**bounds: Expr) -> None:
    for name, bound in bounds.items():
        if isinstance(bound, Const):
            checks.constant_integer(bound, f"{name} in a vector function", 0, MAX_VECTOR_BOUND)
        elif name == "step":
            raise NotSupported(
                "a loop in a vector function cannot have a run-time step", hint="use a constant step"
            )
        else:
            current().report_if((bound < 0) | (bound > MAX_VECTOR_BOUND), _WRAPPED_BOUND, bound)


@op("Structure")
def section_vector() -> Section:
    """`with pl.section_vector():` holds code that runs on the vector cores only."""
    return Section(CoreKind.VECTOR)


@op("Structure")
def section_cube() -> Section:
    """`with pl.section_cube():` holds code that runs on the cube cores only."""
    return Section(CoreKind.CUBE)


def section_kind(name: str, value: object) -> CoreKind | None:
    """The kind of section that a name or attribute in a kernel's text opens."""
    opened = {section_cube: CoreKind.CUBE, section_vector: CoreKind.VECTOR}
    return next((kind for each, kind in opened.items() if value is each or name == each.__name__), None)


@op("Structure")
def vector_function(
    function: Callable[..., Any] | None = None, *, mode: str = "simd", max_threads: int | None = None
) -> Any:
    """Decorates a function that runs on the V pipe: of `vf` ops ("simd"), tile ops ("simd_tile") or threads.

    With mode="simt" and `max_threads`, a kernel starts it as `function[threads](...)`. Without
    `max_threads` it is a helper that other SIMT code calls.
    """
    if mode not in _MODES:
        raise InvalidArgument(f"vector_function: mode must be one of {', '.join(_MODES)}, got {mode!r}")
    if max_threads is not None:
        if mode != "simt":
            raise InvalidArgument('vector_function: max_threads needs mode="simt"')
        if type(max_threads) is not int or not 1 <= max_threads <= MAX_THREADS:
            raise InvalidArgument(
                f"vector_function: max_threads must be an integer in [1, {MAX_THREADS}], got {max_threads!r}"
            )
    if function is None:
        return functools.partial(vector_function, mode=mode, max_threads=max_threads)
    if not callable(function):
        raise InvalidType(f"vector_function decorates a function, got {checks.describe(function)}")
    return VectorFunction(function, mode, max_threads)


@op("Structure")
def inline(function: Callable[..., Any]) -> Callable[..., Any]:
    """Changes nothing: every plain function that a kernel calls is inlined."""
    return function
