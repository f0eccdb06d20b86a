"""What each mode of kernel takes in `pl.jit` and in the brackets of a launch."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass
from enum import Flag
from numbers import Integral
from typing import Any, Protocol

from jumar.base.errors import InvalidArgument, InvalidType, NotSupported, OutOfRange, RuntimeFailure
from jumar.ir.threads import MAX_THREADS
from jumar.ops import aicpu
from jumar.ops.simt.calls import LAUNCH_WORDS

MAX_BLOCKS = 65535


class SkCap(Flag):
    """What a kernel allows when the chip's graph compiler fuses it with others. It changes no result."""

    CAP_0_SK_ONLY = 0
    CAP_1_EARLY_START_WAIT = 1
    CAP_2_EARLY_START_SET = 2
    CAP_4_DISABLE_DCCI_ALL = 4
    CAP_8_DISABLE_BATCHMODE_CHECK = 8
    CAP_16_BLOCKDIM_SCALE_UP = 16


class BadLaunch(InvalidType, InvalidArgument):
    """Upstream's releases differ on whether this is a TypeError or a ValueError."""


class TooManyBlocks(OutOfRange, RuntimeFailure):
    """Upstream's launcher reports it, as a RuntimeError."""


class UnkeyedLaunch(NotSupported, InvalidArgument):
    """Upstream's releases differ on whether this is a NotImplementedError or a ValueError."""


@dataclass(frozen=True)
class Request:
    """What the brackets say."""

    stream: Any = None
    blocks: int | None = None  # None: the default
    keys: tuple[Any, ...] = ()
    words: tuple[int, ...] = ()  # they follow the arguments' words


class Form(Protocol):
    mode: str
    word_count: int

    def bare(self, name: str) -> Request: ...

    def bracketed(self, name: str, items: tuple[Any, ...]) -> Request: ...


@dataclass
class Blocks:
    """`kernel[blocks]`, or `kernel[stream, blocks, *keys]`."""

    key_names: tuple[str, ...]
    mode: str = "simd"
    word_count: int = 0

    def bare(self, name: str) -> Request:
        if self.key_names:
            raise UnkeyedLaunch(f"{name} cannot be called without its keys", hint=self._usage(name))
        return Request()

    def bracketed(self, name: str, items: tuple[Any, ...]) -> Request:
        stream, blocks, *keys = items if len(items) > 1 else (None, items[0] if items else items)
        if len(keys) != len(self.key_names):
            raise InvalidArgument(f"the brackets of {name} have the wrong items", hint=self._usage(name))
        if not _is_count(blocks):
            raise BadLaunch(f"block_dim must be a positive integer, got {blocks!r}", hint=self._usage(name))
        return Request(stream, _within_limit(int(blocks), "block_dim"), tuple(keys))

    def _usage(self, name: str) -> str:
        items = ", ".join(("stream", "blocks", *self.key_names))
        return f"launch it as {name}[{items}](...), where stream may be None"


@dataclass
class Grid:
    """`kernel[grid, block]`, or `kernel[stream, grid, block]`."""

    max_threads: int
    mode: str = "simt"
    word_count: int = LAUNCH_WORDS

    def bare(self, name: str) -> Request:
        raise UnkeyedLaunch(f"the SIMT kernel {name} needs a grid and a block", hint=self._usage(name))

    def bracketed(self, name: str, items: tuple[Any, ...]) -> Request:
        if len(items) not in (2, 3):
            raise InvalidArgument(f"the brackets of {name} have the wrong items", hint=self._usage(name))
        stream, *shapes = (None, *items)[-3:]
        grid, block = (self._sizes(name, *each) for each in zip(("grid", "block"), shapes, strict=True))
        if math.prod(block) > self.max_threads:
            raise OutOfRange(
                f"{name}: {math.prod(block)} threads in a block exceed its max_threads of {self.max_threads}",
                hint=f"launch more blocks of fewer threads, or raise max_threads (at most {MAX_THREADS})",
            )
        return Request(stream, _within_limit(math.prod(grid), "the grid's size"), words=(*grid, *block))

    def _sizes(self, name: str, what: str, given: Any) -> list[int]:
        sizes = list(given) if isinstance(given, tuple | list) else [given]
        if not 1 <= len(sizes) <= 3 or not all(map(_is_count, sizes)):
            raise BadLaunch(
                f"{what} must be one to three positive integers, got {given!r}", hint=self._usage(name)
            )
        return [*map(int, sizes), 1, 1][:3]

    def _usage(self, name: str) -> str:
        return f"launch it as {name}[grid, block](...) or {name}[stream, grid, block](...)"


@dataclass
class Task:
    """`kernel[stream]`: the AI CPU runs it once."""

    mode: str = aicpu.MODE
    word_count: int = 0

    def bare(self, name: str) -> Request:
        return Request(blocks=1)

    def bracketed(self, name: str, items: tuple[Any, ...]) -> Request:
        if len(items) != 1 or isinstance(items[0], Integral):
            raise InvalidArgument(
                f"the AI CPU kernel {name} has no blocks",
                hint=f"launch it as {name}(...) or {name}[stream](...)",
            )
        return Request(items[0], blocks=1)


def form_for(mode: str | None, max_threads: Any, options: Mapping[str, Any]) -> Form:
    """`options` are those of `pl.jit` that only the default mode takes, as None where not given."""
    given = [name for name, value in options.items() if value is not None]
    if mode not in (None, "simd", "simt", aicpu.MODE):
        raise InvalidArgument(f'mode must be "simd", "simt" or "{aicpu.MODE}", got {mode!r}')
    if mode in (None, "simd") and max_threads is not None:
        raise InvalidArgument('max_threads needs mode="simt"')
    if not isinstance(options["sk_cap"], SkCap | None):
        raise InvalidArgument(
            f"sk_cap must be members of pl.SkCap, joined with `|`, got {options['sk_cap']!r}"
        )
    if mode in (None, "simd"):
        return Blocks(tuple(name for name in ("tiling_key", "datatype") if name in given))
    if given:
        raise NotSupported(
            f"a kernel with mode={mode!r} does not take {', '.join(given)}", hint="leave it out"
        )
    if mode == aicpu.MODE:
        return Task()
    if not _is_count(max_threads) or max_threads > MAX_THREADS:
        raise InvalidArgument(
            f"a SIMT kernel needs max_threads, an integer in [1, {MAX_THREADS}], got {max_threads!r}"
        )
    return Grid(max_threads)


def _is_count(value: Any) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool) and int(value) > 0


def _within_limit(blocks: int, what: str) -> int:
    if blocks > MAX_BLOCKS:
        raise TooManyBlocks(
            f"Kernel launch failed with error code 107000: {what} is {blocks}, and the limit is {MAX_BLOCKS}",
            hint="launch fewer blocks, and let each loop over its share of the work",
        )
    return blocks
