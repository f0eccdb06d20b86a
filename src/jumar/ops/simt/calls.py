"""SIMT functions and kernels: how they are started, and what they may be given."""

from __future__ import annotations

import inspect
import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any

from jumar.base.dtypes import INT64, DataType
from jumar.base.enums import Layout, MemorySpace
from jumar.base.errors import (
    DynamicShapeUnsupported,
    InvalidFormat,
    InvalidOperation,
    InvalidShape,
    InvalidVal,
    NotSupported,
    OutOfRange,
)
from jumar.ir.builder import current
from jumar.ir.expr import Const, Slot, as_index, constant_of
from jumar.ir.records import FrameSlot
from jumar.ir.threads import MAX_THREADS
from jumar.ir.values import Tensor, Tile
from jumar.ops import checks
from jumar.ops.scalar import dtype_of, get_block_idx, get_block_num, get_subblock_num, is_scalar
from jumar.ops.simt import restrictions
from jumar.ops.simt.instruction import threads
from jumar.ops.simt.state import Dimensions, ThreadFunction
from jumar.ops.structure import VectorFunction

LAUNCH_WORDS = 6  # a SIMT kernel's grid and block follow its arguments
_ROW_MAJOR = (Layout.ND, Layout.NCHW, Layout.NCDHW)


def call(callee: VectorFunction, parameters: dict[str, Any], inline: Callable[[list[Any]], Any]) -> Any:
    """`inline` compiles the function's text for these arguments, and gives its result."""
    builder, name = current(), callee.function.__name__
    declared = inspect.unwrap(callee.function).__annotations__
    arguments, site = list(parameters.values()), builder.call
    for key, value in parameters.items():
        _check_annotation(value, declared.get(key), key)
        restrictions.check_argument(value, key)
    if callee.threads is None:
        if callee.max_threads is not None or builder.function_mode != "simt":
            raise InvalidOperation(
                f"the SIMT function {name} cannot be called like this",
                hint=f"a kernel starts one that has max_threads as {name}[threads](...); SIMT code calls "
                "only those without max_threads",
            )
        result = inline(arguments)
        builder.call = site
        _check_annotation(result, declared.get("return"), "its result")
        restrictions.check_result(result)
        return result
    if builder.function_mode:
        raise NotSupported(f"nested launches are not supported: {name} cannot start inside a vector function")
    _check_memory(arguments)
    grid = as_index(get_block_num()) * get_subblock_num(), as_index(1), as_index(1)
    with threads(ThreadFunction(_block(callee), grid, get_block_idx(), is_kernel=False), arguments):
        result = inline(arguments)
    if result is not None:
        raise NotSupported(
            f"the SIMT function {name} cannot return a value to the kernel",
            hint="store the result in a tile or a tensor",
        )
    return None


def kernel(parameters: Mapping[str, object], argument_words: int) -> AbstractContextManager[None]:
    """The body of a SIMT kernel is compiled inside this."""
    for name, value in parameters.items():
        restrictions.check_argument(value, name)
    arguments = list(parameters.values())
    _check_memory(arguments)
    first = FrameSlot.FIRST_ARGUMENT + argument_words - LAUNCH_WORDS
    x, y, z, *block = (Slot(INT64, first + word) for word in range(LAUNCH_WORDS))
    shape = block[0], block[1], block[2]
    return threads(ThreadFunction(shape, (x, y, z), get_block_idx(), is_kernel=True), arguments)


def _block(callee: VectorFunction) -> Dimensions:
    name = callee.function.__name__
    if callee.max_threads is None:
        raise InvalidVal(
            f"{name} is not launchable: it is a helper for other SIMT code",
            hint="give its decorator max_threads=",
        )
    given = callee.threads if isinstance(callee.threads, tuple | list) else (callee.threads,)
    known = [constant_of(size) for size in given if not isinstance(size, bool)]
    sizes = [size for size in known if isinstance(size, int) and 1 <= size <= MAX_THREADS]
    if not 1 <= len(given) <= 3 or len(sizes) < len(given):
        raise InvalidShape(
            f"{name}: the threads have one to three dimensions, each a compile-time integer in "
            f"[1, {MAX_THREADS}]",
            hint="start a fixed number, and let the threads that have no work skip it",
        )
    if math.prod(sizes) > callee.max_threads:
        raise OutOfRange(
            f"{name}: {math.prod(sizes)} threads exceed its max_threads of {callee.max_threads}",
            hint=f"start fewer threads and let each loop, or raise max_threads (at most {MAX_THREADS})",
        )
    x, y, z = map(as_index, [*sizes, 1, 1][:3])
    return x, y, z


def _check_annotation(value: object, annotation: object, name: str) -> None:
    """It converts nothing. It tells only scalars from tensors, and integers from floats."""
    declared = getattr(annotation, "dtype", annotation)
    if not isinstance(declared, DataType):
        return
    actual = dtype_of(value) if is_scalar(value) else getattr(value, "dtype", None)
    is_kin = actual is not None and (actual.integer, actual.floating) == (declared.integer, declared.floating)
    if not is_kin or is_scalar(value) != (annotation is declared):
        raise InvalidVal(
            f"{checks.subject(name, value)} is {checks.describe(value)}, which its annotation does not allow",
            hint="convert it with pl.simt.cast, or change the annotation",
        )


def _check_memory(arguments: Sequence[object]) -> None:
    for value in (each for each in arguments if isinstance(each, Tile | Tensor)):
        subject = checks.subject("an argument", value)
        if value.dtype.bits < 8:
            raise NotSupported(f"{subject} has elements of less than a byte, which threads cannot address")
        if isinstance(value, Tile):
            checks.tile(value, "an argument", MemorySpace.Vec)
        elif not all(isinstance(size, Const) for size in value.shape):
            raise DynamicShapeUnsupported(
                f"{subject} must have a static shape in SIMT code",
                hint="declare its sizes as numbers or pl.STATIC, and pass the count in use as a scalar",
            )
        if (value.type.layout if isinstance(value, Tile) else value.layout) not in _ROW_MAJOR:
            raise InvalidFormat(f"{subject} must have the ND layout in SIMT code")
