"""What SIMT adds to the IR. native/abi/threads.h explains the numbers and holds the same ones."""

from __future__ import annotations

from dataclasses import dataclass
from enum import IntEnum

from jumar.base.dtypes import INT64, DataType
from jumar.ir.expr import Expr

WARP = 32
MAX_THREADS = 2048


class ThreadSlot(IntEnum):
    THREAD = 2
    OFFERED = 3
    MEETING_SITE = 4


class SharedSlot(IntEnum):
    PASSES = 0
    ACTIVE = 1
    OFFERS = 2


OFFER_WORDS = SharedSlot.OFFERS + WARP


class Stop(IntEnum):
    FINISHED = 0
    READY = 1
    OUT_OF_FUEL = 2
    CONVERGE = 3
    WARP = 4
    BLOCK = 5
    GRID = 6
    MARKED = 7


class Status(IntEnum):
    FINISHED = 0
    PAUSED = 1
    AT_GRID_BARRIER = 2


class Handed(IntEnum):
    """When the machine judges an access that a fence may order. IF_ALIASED: if arguments share its memory."""

    NEVER = 0
    IF_ALIASED = 1
    ALWAYS = 2


class Kind(IntEnum):
    READ = 0
    WRITE = 1
    ATOMIC = 2


@dataclass(eq=False)
class ThreadNumber(Expr):
    """Of the running thread, within its block."""

    dtype: DataType = INT64


@dataclass(eq=False)
class SharedAddress(Expr):
    """The host address of the words that a block's threads share."""

    dtype: DataType = INT64


@dataclass(eq=False)
class Meet:
    """The thread waits here for the rest of its warp, block or grid."""

    site: int
    scope: Stop
    offer: Expr | None = None  # what the other lanes of its warp may read
