"""What a launch asks of the machine."""

from __future__ import annotations

from array import array
from collections.abc import Callable, Iterable, Mapping, MutableSequence, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

from jumar.base.chip import CHIPS, Chip
from jumar.base.enums import CoreKind
from jumar.ir import rates


class CoreProgram(NamedTuple):
    entry: int  # address of the ScalarProgram
    frame: bytes  # the frame's image, a whole number of 8-byte slots
    twin: Callable[[int], int] | None = None  # gives the address of a twin that its instructions number


class Buffer(NamedTuple):
    """Host memory that the kernel may reach. Buffers may overlap or be empty."""

    address: int
    size: int
    written: bool  # whether the kernel may write it; races are looked for only in those, and their aliases
    marks: int = 0  # the handle of its `Marks`, if what is unwritten in it is to be followed


class SharingTile(NamedTuple):
    """A tile that an operand may be, and that shares bytes with another."""

    site: int
    operand: int
    start: int
    end: int
    number: int  # among the allocations, or -1 if the operand may be any tile


class CheckTables(NamedTuple):
    """What the checks need to know of a kernel's text, as sorted 8-byte words."""

    handover_sites: bytes = b""  # each with its `Handover`
    sharing_tiles: bytes = b""

    @staticmethod
    def of(handover_sites: Mapping[int, int], sharing_tiles: Iterable[SharingTile]) -> CheckTables:
        tables: list[Iterable[tuple[int, ...]]] = [handover_sites.items(), sharing_tiles]
        return CheckTables(*(array("q", chain.from_iterable(sorted(rows))).tobytes() for rows in tables))


@dataclass(frozen=True)
class Timing:
    """Asks for a trace. Rates are bytes per cycle, to or from global memory.

    An instruction lasts its own cycles, or its transfer's if that is longer.
    """

    core_bandwidth: float = rates.CORE_BYTES  # of one transfer
    chip_bandwidth: float = rates.MEMORY_BYTES  # shared equally by the transfers under way
    cache_bandwidth: float = rates.CACHE_BYTES  # likewise, by those whose region the L2 cache holds
    cache_size: int = rates.CACHE_MIB << 20
    cache_line: int = rates.CACHE_LINE  # a run of under half this costs the cache as much
    memory_latency: int = rates.MEMORY_LATENCY  # cycles from the end of a transfer until its data can be used
    sync_latency: int = rates.SYNC_LATENCY  # cycles from a signal until its wait ends
    issue_cycles: int = rates.ISSUE  # of the scalar unit, per instruction
    max_events: int = 100_000


# Called with the site, the hook's number, the core's name and the values, which it may change.
HookCallback = Callable[[int, int, str, MutableSequence[int]], None]


@dataclass
class Plan:
    """A kernel with both programs is mixed: each block has one cube core and two vector cores.

    Each frame gets kBlock (the block, 0..blocks-1), kSubblock (0, or 1 for the second vector core),
    kBlockCount, and the arguments. kResumePoint starts at 0, and kFuel is refilled at every resumption.
    """

    programs: Mapping[CoreKind, CoreProgram]
    arguments: Sequence[int] = ()  # 64-bit words, signed or unsigned
    buffers: Sequence[Buffer] = ()
    blocks: int = 1
    chip: Chip = CHIPS["950-32"]
    threads: int = 1
    checks: bool = True  # races and unwritten data; everything else is always on
    check_tables: CheckTables = CheckTables()
    defers: bool = False  # whether copies from inputs are put off, which changes nothing but the time
    habits: bool = True  # whether checks take a short way with regions that repeat, likewise
    check_memory: int = 4 << 30  # bytes
    seed: int | None = None  # None: the `program` schedule
    poison: int = 0xFF  # the byte that unwritten on-chip memory holds
    timeout: float | None = None  # seconds
    hook: HookCallback | None = None  # an exception in it ends the launch and is raised again by `run`
    progress: Callable[[int], None] | None = None  # blocks done; about every 0.1 s, on the calling thread
    timing: Timing | None = None
