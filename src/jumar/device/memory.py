"""Allocations, and the one allocator."""

from __future__ import annotations

import ctypes
import weakref
from bisect import bisect_left, bisect_right, insort
from collections import deque
from typing import TYPE_CHECKING

from jumar.device import origins, pages, sites
from jumar.device.history import History, Leftover
from jumar.device.sites import Site
from jumar.device.streams import Card, Stream, lock
from jumar.ir.outcome import Footprint
from jumar.machine.memory import Marks

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from jumar.device.graphs import Graph

Geometry = tuple[int, tuple[int, ...], tuple[int, ...], int, int]  # a View's fields after its allocation

# Freed addresses stay taken for a while, so that a stale pointer does not name a newer block.
_QUARANTINE = 1024
# As in torch's caching allocator, which keeps small and large blocks apart.
_BLOCK_GRAIN, _LARGEST_SMALL_BLOCK = 512, 1 << 20


class Allocation:
    """A block of device memory, or of pinned host memory. `address` is where Jumar keeps its bytes."""

    # Most allocations never differ from these, and one is made for the result of every op.
    is_pinned = False
    is_freed = False
    due = 0  # the mark of the bytes that are still to get their poison; an output is mostly overwritten first
    slack = 0  # the bytes at its end that the program did not ask for
    was_given = False  # to a kernel or an operator
    marks: Marks | None = None  # None: all of it is written
    fence: pages.Mapping | None = None  # the addresses that the program has for it, which the host cannot use
    as_seen: pages.Poisoned | None = None  # if the host may write it: its bytes as the device left them
    host_grain = 8  # the bytes that the host is taken to write at a time
    tensor: tuple[str, Geometry] | None = None  # the name and shape under which it was last given
    overwritten_at: Site | None = None  # of a compiled function's result: the next call
    leftover: Leftover | None = None  # of the tensor that had this block before
    graph: weakref.ref[Graph] | None = None  # made during its capture, and its own for as long as it lives
    recorded: frozenset[Stream] = frozenset()  # the streams that `record_stream` has named

    def __init__(
        self, owner: object, address: int, size: int, card: Card | None, stream: Stream | None, site: Site
    ) -> None:
        self.owner = owner  # keeps the bytes alive
        self.address = address
        self.size = size
        self.card = card  # None: any card may use it
        self.stream = stream  # the one that gets the block back, if it is cached
        self.site = site
        self.history = History()

    def __str__(self) -> str:
        kind = "pinned host" if self.is_pinned else "device"
        return f"the {self.size - self.slack:,}-byte {kind} block from {sites.describe(self.site)}"

    @property
    def pointer(self) -> int:
        """Its address, as the program knows it."""
        return self.fence.address if self.fence else self.address

    @property
    def whole(self) -> Footprint:
        return Footprint(0, self.size)

    def reach_from(self, start: int) -> int:
        """The addresses that are taken for it there: a mapping is whole pages."""
        mapping = self.fence if self.fence and start == self.fence.address else self.owner
        return mapping.size if type(mapping) is pages.Mapping else self.size

    def has_marks(self) -> bool:
        if self.marks and self.marks.is_clean:
            self.marks = None
        return self.marks is not None

    def settle_poison(self) -> None:
        """Before anything can see the unwritten bytes."""
        mark, self.due = self.due, 0
        if not (mark and self.has_marks() and self.marks and isinstance(self.owner, pages.Poisoned)):
            return
        if self.marks.survey(self.whole)[:2] == (mark, mark):
            return self.owner.fill(self.size)
        import numpy as np

        from jumar.device.views import View

        poison = np.resize(np.frombuffer(pages.POISON, np.uint8), self.size)
        np.copyto(self.array(), poison, where=View(self, 0, (self.size,), (1,), 1).load_marks() == mark)

    def open_marks(self) -> Marks:
        """For work that may leave marks in it."""
        self.marks = self.marks or Marks(self.address, self.size, 0)
        return self.marks

    def array(self, keeper: object = None) -> NDArray[np.uint8]:
        """Its bytes in place. They stay valid after it is freed, and `keeper` lives as long as they do."""
        import numpy as np

        data = (ctypes.c_char * self.size).from_address(self.address)
        vars(data)["keepers"] = self.owner, keeper
        return np.frombuffer(memoryview(data), np.uint8)


class Lease:
    """Frees an allocation when it is collected."""

    __slots__ = ("allocation",)
    # The collector may run in the middle of anything, so it only notes what to free.
    ended: deque[Allocation] = deque()

    def __init__(self, allocation: Allocation) -> None:
        self.allocation = allocation

    def __del__(self) -> None:
        self.ended.append(self.allocation)


class _AddressMap:
    def __init__(self) -> None:
        # Most results die before anything looks an address up, so they are sorted in only then.
        self.unsorted: dict[int, Allocation] = {}
        self._blocks: dict[int, Allocation] = {}
        self._starts: list[int] = []

    def remove(self, start: int, allocation: Allocation) -> None:
        if self.unsorted.get(start) is allocation:
            del self.unsorted[start]
        elif self._blocks.get(start) is allocation:
            del self._blocks[start], self._starts[bisect_left(self._starts, start)]

    def find(self, address: int) -> Allocation | None:
        while self.unsorted:
            start, allocation = self.unsorted.popitem()
            if start not in self._blocks:
                insort(self._starts, start)
            self._blocks[start] = allocation
        index = bisect_right(self._starts, address)
        if not index:
            return None
        start = self._starts[index - 1]
        allocation = self._blocks[start]
        return allocation if address < start + allocation.reach_from(start) else None


_addresses = _AddressMap()
_quarantine: deque[Allocation] = deque()


def allocate(
    size: int, card: Card | None, stream: Stream | None = None, may_wait: bool = False
) -> Allocation:
    """New device memory: it counts as unwritten, and holds poison. With `may_wait`, that may be `due`."""
    collect()
    memory = pages.Poisoned(size, may_wait)
    spent = stream.spent.get(_grains(size)) if stream else None
    allocation = adopt(memory, memory.address, size, card, stream, sites.here())
    # An op's result is first written on its own stream. This block may be written on any.
    if spent and not (allocation.leftover or allocation.graph):
        allocation.leftover = Leftover(size, *spent)
    mark = origins.fresh_mark(allocation.site)
    allocation.marks = Marks(memory.address, size, mark)
    if may_wait and memory.is_due:
        allocation.due = mark
    return allocation


def allocate_fenced(size: int, card: Card | None) -> Allocation:
    """Likewise, for a program that gets an address which the host cannot use."""
    fence = pages.Mapping(min(size, pages.CAPACITY), pages.NO_ACCESS)
    allocation = allocate(size, card)
    allocation.fence = fence
    with lock:
        _addresses.unsorted[fence.address] = allocation
    return allocation


def allocate_pinned(size: int) -> Allocation:
    if size > pages.CAPACITY:
        raise MemoryError(f"{size:,} bytes are more than this host's {pages.CAPACITY:,}.")
    collect()
    memory = pages.Mapping(size)
    allocation = Allocation(memory, memory.address, size, None, None, sites.here())
    allocation.is_pinned = True
    with lock:
        _addresses.unsorted[memory.address] = allocation
    return allocation


def adopt(
    owner: object, address: int, size: int, card: Card | None, stream: Stream | None, site: Site
) -> Allocation:
    """Device memory over bytes that are written already, such as an op's result."""
    allocation = Allocation(owner, address, size, card, stream, site)
    with lock:
        if size:
            _addresses.unsorted[address] = allocation
        if card:
            card.bytes_in_use += size
            if card.bytes_in_use > card.peak_bytes:
                card.peak_bytes = card.bytes_in_use
        if stream and stream.capture:
            allocation.graph = weakref.ref(stream.capture)
            allocation.leftover = _take_fitting(stream.capture.leftovers[stream], size)
        elif stream and size:
            stream.spent.pop(_grains(size), None)
            if stream.leftovers:
                for done in [each for each in stream.leftovers if not each.history.is_pending_for(None)]:
                    stream.leftovers.remove(done)
                allocation.leftover = _take_fitting(stream.leftovers, size)
    return allocation


def _grains(size: int) -> int:
    return -(-size // _BLOCK_GRAIN)


def _take_fitting(leftovers: deque[Leftover], size: int) -> Leftover | None:
    is_small = size <= _LARGEST_SMALL_BLOCK
    fitting = [
        leftover
        for leftover in leftovers
        if 0 < size <= leftover.size and is_small == (leftover.size <= _LARGEST_SMALL_BLOCK)
    ]
    best = min(fitting, key=lambda leftover: leftover.size, default=None)
    if best:
        leftovers.remove(best)
    return best


def free(allocation: Allocation, quarantine: bool = False) -> None:
    """With `quarantine`, `find` knows its pointer for a while yet."""
    with lock:
        allocation.is_freed = True
        if allocation.card:
            allocation.card.bytes_in_use -= allocation.size
        if type(allocation.owner) is pages.Poisoned and allocation.history:
            allocation.owner.was_used = True
        home = allocation.stream
        if home and allocation.graph:
            _return_to_pool(allocation, home)
        elif home:
            if not allocation.recorded:
                home.spent[_grains(allocation.size)] = allocation.site, allocation.history
            if allocation.leftover and allocation.leftover.history.is_pending_for(home):
                home.leftovers.append(allocation.leftover)
            for stream, _ in allocation.history:
                if stream is not home:
                    _leave_over(allocation, home)
                    break
        if allocation.fence or not quarantine:
            _addresses.remove(allocation.address, allocation)
        if quarantine:
            _keep_address(allocation)


def _keep_address(allocation: Allocation) -> None:
    allocation.history.clear()
    if allocation.fence:
        allocation.owner = allocation.marks = allocation.as_seen = allocation.tensor = None
    _quarantine.append(allocation)
    if len(_quarantine) > _QUARANTINE:
        oldest = _quarantine.popleft()
        _addresses.remove(oldest.pointer, oldest)


def _leave_over(allocation: Allocation, home: Stream) -> None:
    others = History(
        {key: lane for key, lane in allocation.history.items() if key[0] not in allocation.recorded}
    )
    if others.is_pending_for(home):
        home.leftovers.append(Leftover(_grains(allocation.size) * _BLOCK_GRAIN, allocation.site, others))


def _return_to_pool(allocation: Allocation, home: Stream) -> None:
    """Its history is still empty: each replay fills it, before it comes to the block's next tensor."""
    graph = home.capture
    if graph and graph.users.get(allocation, set()) - allocation.recorded - {home}:
        size = _grains(allocation.size) * _BLOCK_GRAIN
        graph.leftovers[home].append(Leftover(size, allocation.site, allocation.history))


def collect() -> None:
    """Frees the allocations whose leases have ended."""
    while Lease.ended:
        try:
            free(Lease.ended.popleft())
        except IndexError:  # another thread was first
            return


def find(address: int, settles: bool = True) -> Allocation | None:
    """The allocation, live or in quarantine, that a pointer of the program's or an address of ours is in."""
    collect()
    with lock:
        found = _addresses.find(address)
    if found and found.due and settles:
        found.settle_poison()
    return found
