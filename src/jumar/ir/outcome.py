"""What the machine gives back from a launch. Sites, operands and diagnostics are numbers into `Tables`.

Each list holds one entry per kind and site (or pair of sites): the occurrence in the lowest block, with a
`count` of all of them.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import IntEnum
from typing import NamedTuple

from jumar.base.enums import PipeType, Space
from jumar.ir.marks import Tag, Use
from jumar.ir.records import Access, RegionFlag


class Ending(IntEnum):
    FINISHED = 0
    DEADLOCK = 1  # see `stuck`
    TRAP = 2  # see `trap`
    TIMEOUT = 3  # see `positions`
    INTERRUPTED = 4  # by an exception, which is raised instead of giving an outcome


@dataclass(frozen=True)
class Place:
    """Where an instruction ran. Block b of a mixed kernel has the cores AIC<b>, AIV<2b> and AIV<2b+1>."""

    site: int
    block: int
    core: str
    pipe: PipeType
    order: int = field(default=0, compare=False)  # among the instructions that its core issued


@dataclass(frozen=True)
class Bytes:
    """start + sum(index * stride) + [0, run), with strides positive and rising, and dense levels merged."""

    space: Space
    owner: int  # GM: index into the plan's buffers, or -1 for none. UB: the block's vector core, 0 or 1
    start: int  # from the first byte of that buffer or memory
    run: int
    counts: tuple[int, ...]
    strides: tuple[int, ...]


@dataclass(frozen=True)
class Touch:
    """One access of one instruction."""

    place: Place
    operand: int
    access: Access
    flags: RegionFlag
    element: int  # bytes
    mutexes: tuple[int, ...]  # the ids that its pipe held
    region: Bytes


class RaceKind(IntEnum):
    BETWEEN_PIPES = 0  # of one core
    SAME_PIPE = 1  # two writes that may overlap in time, with no barrier on their pipe
    SAME_PIPE_MUTEX = 2  # likewise, with an unlock and a lock between them, which do not order one pipe
    AFTER_SCALAR = 3  # `first` is on S and `second` was issued after it, with no S->pipe flag
    ONLY_MUTEX = 4  # nothing but the mutex of an UNPROMISED access orders the two
    BETWEEN_CORES = 5  # of one block
    BETWEEN_BLOCKS = 6
    CACHE_LINE = 7  # writes to different bytes of one line, one or both scalar; the overlap is the line
    UNFLUSHED_WRITE = 8  # ordered, but the scalar write `first` was still in its core's cache: no dcci
    STALE_READ = 9  # ordered, but the scalar read `second` hit a line cached before the write `first`


@dataclass(frozen=True)
class Race:
    """Within one core, `first` comes first in program order."""

    kind: RaceKind
    is_error: bool  # the verdict of the ordering model; otherwise a warning
    first: Touch
    second: Touch
    overlap_start: int  # the first byte in conflict, counted like `first.region.start`
    overlap_end: int  # one past the last
    overlap_bytes: int  # how many between them are in conflict
    count: int


class Wait(IntEnum):
    FLAG = 0  # id; peer: the setting pipe
    MUTEX = 1  # id
    EVENT = 2  # id; peer: the CrossCoreSyncMode
    SYNC_ALL = 3  # peer: the SyncCoreType; sets: cores that arrived; waits: cores that must
    UNIT_FILLED = 4  # a phased drain waits for a Final matmul; id: the L0C offset
    UNIT_DRAINED = 5  # a phased matmul waits for a Final drain; id: the L0C offset
    OWN_PIPES = 6  # a barrier on ALL, or sync_all, waits for the core's other pipes


@dataclass(frozen=True)
class Stuck:
    """The instruction at the head of a pipe that can never go on. Those of one block are listed."""

    place: Place
    wait: Wait
    id: int
    peer: int
    sets: int  # how many signals have come (MUTEX: unlocks)
    waits: int  # how many waits there have been, this one included (MUTEX: earlier locks)
    # What would let it go on, if that was issued and is itself held up: the set, unlock or drain, or the
    # instruction that holds the mutex. SYNC_ALL: where a core that did not arrive is. Its pipe is stuck too.
    holder: Place | None
    # The latest instruction that signalled this (UNIT_*: the latest matmul or drain of those bytes).
    previous: Place | None
    silent_cores: tuple[str, ...]  # EVENT, SYNC_ALL: some of the cores whose signal is missing
    count: int  # cores of the launch that are stuck at this site


class MisuseKind(IntEnum):
    FLAG_LEFT_SET = 0  # never waited for; peer: the waiting pipe
    FLAG_SET_TWICE = 1  # in program order, with no wait between; other: the earlier set; peer as above
    EVENT_LEFT_SET = 2  # peer: the CrossCoreSyncMode
    EVENT_OVERFLOW = 3  # more than 15 signals pending; peer as above
    EVENT_CLASH = 4  # sync_all uses an event id that is in flight; other: the user's set
    MUTEX_NESTED = 5  # locked again before the unlock; other: the earlier lock
    MUTEX_NOT_LOCKED = 6  # an unlock with no lock; it is skipped
    MUTEX_LEFT_LOCKED = 7
    MUTEX_OTHER_PIPE = 8  # unlocked on another pipe than it was locked on; other: the lock
    BAD_ID = 9  # a flag, mutex or event id out of range; the instruction is skipped
    UNPHASED_DRAIN = 10  # reads L0C bytes that a Final matmul flagged, without a phase; other: the matmul


@dataclass(frozen=True)
class Misuse:
    kind: MisuseKind
    place: Place
    other: Place | None
    id: int
    peer: int
    count: int


@dataclass(frozen=True)
class Outside:
    """An access with bytes outside its buffer or on-chip memory. Those read as poison and are not written."""

    touch: Touch
    size: int  # of the buffer or memory
    skipped: bool  # too large to stage, so the instruction did nothing
    count: int


@dataclass(frozen=True)
class Unwritten:
    """A use of bytes that nothing wrote, or of data made from such."""

    use: Use
    kind: Tag
    touch: Touch  # with no bytes, if the data was in a register
    source: Touch | None  # the read of unwritten bytes that the data stems from, if that is another
    inherited: int  # the origin of those bytes' mark, if they were in global memory
    offset: int  # the first such byte, counted like `touch.region.start`
    elements: int  # how many elements of this access
    count: int


@dataclass(frozen=True)
class MarkedStore:
    """A store of such data into global memory, whose marks there have the number `origin`."""

    origin: int
    store: Touch
    source: Touch | None
    inherited: int


@dataclass(frozen=True)
class Accumulation:
    """Atomic updates of global memory that nothing wrote. Its bytes `start` to `end` take in all of them."""

    touch: Touch
    inherited: int
    start: int
    end: int
    count: int


class Footprint(NamedTuple):
    """The bytes from `low` to `high` of some memory, or with `spans` only some of them."""

    low: int
    high: int
    spans: bytes = b""  # as PackedSpan of native/device/span_set.h, counted from `low` and in order


@dataclass(frozen=True)
class Overlay:
    """A read through one tile of bytes that were written through it, and then overwritten through another."""

    write: Touch
    read: Touch
    writer: int  # the two tiles, among the allocations
    reader: int
    count: int


@dataclass(frozen=True)
class Report:
    """A diagnostic that generated code reported."""

    place: Place
    diagnostic: int
    values: tuple[int, ...]
    count: int


@dataclass(frozen=True)
class Event:
    """One data instruction on the estimated timeline, in cycles from the start of the launch."""

    place: Place
    start: int
    end: int
    stall: int  # how long its pipe stood idle for it before `start`
    gm_bytes: int
    cause: int  # index of the event whose end let it start; -1 if there is none, or it was not kept
    cause_site: int  # that event's site, or -1
    wait_site: int  # the wait that held it back, or -1. Its own site: one of its mutexes, or a phase
    signal_site: int  # the set or unlock that ended that wait, or -1
    is_cached: int  # whether the L2 cache held its bytes
    is_critical: int  # whether it lies on the chain of causes that ends the launch


@dataclass(frozen=True)
class SiteTime:
    """Totals per core, pipe and site. They cover every instruction, however many events were kept."""

    place: Place
    count: int
    busy: int
    stall: int
    gm_bytes: int
    cached_bytes: int
    critical: int  # cycles on the critical path; over all totals they add up to the launch's
    end: int  # of its last instruction
    cause_site: int  # the site that it stalled for longest, or -1
    work: int  # `busy`, had it had the memory to itself and no short rows


class CauseKind(IntEnum):
    SHORT_ROWS = 0  # bytes: of a row
    SINGLE_BUFFER = 1  # a refill waits until another pipe is done with the tile
    WIDE_BARRIER = 2
    RELOADED = 3  # a core loads a region of an input again; bytes: in all
    EVICTED = 4  # a region is used again after it has left the L2 cache; bytes: in all


class Blame(NamedTuple):
    site: int
    times: int
    bytes: int


class Saving(NamedTuple):
    """How much sooner the launch ends when it is replayed without one cause."""

    kind: CauseKind
    cycles: int
    blames: list[Blame]


class Passes(NamedTuple):
    """How often a stretch of a vector function ran, over all the calls that one site made."""

    site: int
    stretch: int
    times: int


@dataclass
class Trace:
    cycles: int = 0
    events: list[Event] = field(default_factory=list)
    totals: list[SiteTime] = field(default_factory=list)
    savings: list[Saving] = field(default_factory=list)
    passes: list[Passes] = field(default_factory=list)
    dropped: int = 0  # events beyond the cap, which keeps whole blocks, the last to end first
    is_complete: bool = True  # False: the launch was too long or did not finish, and this covers its start


@dataclass
class Outcome:
    ending: Ending = Ending.FINISHED
    races: list[Race] = field(default_factory=list)
    stuck: list[Stuck] = field(default_factory=list)
    misuses: list[Misuse] = field(default_factory=list)
    outside: list[Outside] = field(default_factory=list)
    unwritten: list[Unwritten] = field(default_factory=list)
    overlays: list[Overlay] = field(default_factory=list)
    accumulations: list[Accumulation] = field(default_factory=list)
    marked_stores: list[MarkedStore] = field(default_factory=list)
    # No findings, but news for the device. Each comes with its buffer, and whether it was written.
    footprints: list[tuple[int, bool, Footprint]] = field(default_factory=list, compare=False)
    reports: list[Report] = field(default_factory=list)
    trap: Place | None = None
    positions: list[Place] = field(default_factory=list)  # the latest instruction of each unfinished core
    waiting_blocks: int = 0  # DEADLOCK: blocks that never started, because every core was taken
    dropped: int = 0  # entries beyond the cap on what is kept
    gave_up: bool = False  # the checks for races ran out of memory, or of numbers for instructions
    trace: Trace | None = None
