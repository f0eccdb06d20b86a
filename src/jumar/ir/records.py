"""The numbers in instruction records and regions, which native/abi/instructions.h explains."""

from enum import IntEnum, IntFlag


class Opcode(IntEnum):
    DATA = 0
    SET_FLAG = 1
    WAIT_FLAG = 2
    LOCK = 3
    UNLOCK = 4
    BARRIER = 5
    SET_EVENT = 6
    WAIT_EVENT = 7
    SYNC_ALL = 8
    CACHE_FLUSH = 9
    TRAP = 10
    SETTLE = 11


class UnitFlag(IntEnum):
    NONE = 0
    FILL_PARTIAL = 1
    FILL_FINAL = 2
    DRAIN_PARTIAL = 3
    DRAIN_FINAL = 4


class Access(IntEnum):
    READ = 0
    WRITE = 1
    UPDATE = 2
    ATOMIC = 3


class RegionFlag(IntFlag):
    NONE = 0
    SCALAR = 1
    ORDERED = 2
    SCRATCH = 4
    UNPROMISED = 8
    SPECULATIVE = 16
    UNIFORM = 32
    KEPT = 64
    PUBLISHED = 128
    ACQUIRED = 256
    LOAD = 512
    NARROW = 1024
    HULL = 2048
    LEFT_OVER = 4096
    AFTERWARDS = 1 << 16
    REPLACES = 1 << 17
    RELAYED = 1 << 18


class CopyFlag(IntFlag):
    BY_LINES = 1 << 20
    COPY = 1 << 21
    TRANSPOSED = 1 << 22
    ANYWHERE = 1 << 23
    DEFERRED = 1 << 24
    FOUND_TRANSPOSED = 1 << 25
    FILLS = 1 << 26
    STREAMS = 1 << 27


class FrameSlot(IntEnum):
    RESUME_POINT = 0
    FUEL = 1
    BLOCK = 2
    SUBBLOCK = 3
    BLOCK_COUNT = 4
    FIRST_ARGUMENT = 5


class Pause(IntEnum):
    FINISHED = 0
    STALLED = 1
    OUT_OF_FUEL = 2


FIRST_OPERAND = 13  # the words of an instruction record before its operands
REGION_RANK = 3
SPAN_WORDS = 2 + 2 * REGION_RANK
PIECE_BYTES, STREAM_ALIGNMENT, PACKING_WORDS = 32, 16, 7
CHUNK_BYTES, UPCOMING_CHUNKS = 256, 1024
GUARD_BYTES = 4096
POISON_BYTE = 0xFF
