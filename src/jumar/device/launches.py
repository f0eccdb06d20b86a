"""A kernel launch's side of the device: its buffers beforehand, and what it did to them afterwards."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING

from jumar import machine
from jumar.device import footprints, origins
from jumar.device.arrays import HostArray
from jumar.device.memory import Allocation, Geometry
from jumar.device.origins import Origin
from jumar.device.work import Use
from jumar.findings import Finding, SourceLine
from jumar.findings.finding import ERROR, UNINITIALIZED
from jumar.findings.naming import Names
from jumar.findings.unwritten import holder, is_left_over
from jumar.ir.outcome import Accumulation, Footprint, Outcome

if TYPE_CHECKING:
    from jumar.machine.memory import Marks


class LaunchMemory:
    """`arrays`, `names` and `may_write` go by buffer. A caller's own array has marks for this launch only.

    `overwritten` is the kernel's: the buffers that its last launch wrote whole and never read.
    """

    def __init__(
        self,
        arrays: Sequence[HostArray],
        names: Sequence[str],
        may_write: Sequence[bool],
        checks: bool,
        overwritten: set[int],
    ) -> None:
        self._arrays, self._names, self._overwritten = arrays, names, overwritten
        for buffer, array in enumerate(arrays):
            if array.allocation and array.allocation.due and not (checks and buffer in overwritten):
                array.allocation.settle_poison()
        self._own: dict[int, Allocation] = {}
        self._blocks = [self._block(*pair) for pair in zip(arrays, may_write, strict=True)]
        self._renamed: dict[int, int] = {}
        self._written: list[tuple[Allocation, Footprint]] = []
        self._marks: list[Marks | None] = []  # kept alive while the machine has their handles
        self.uses: list[Use] = []
        self.buffers = []
        for array, name, writes in zip(arrays, names, may_write, strict=True):
            block = array.allocation or self._own.get(array.storage_address)
            if block:
                block.was_given = True
                if writes:
                    block.tensor = name, _dense_shape(block, array)
                    if not checks and block.marks:
                        block.marks.fill(block.whole, 0)
            marks = (block.open_marks() if writes else block.marks) if block and checks else None
            self._marks.append(marks)
            handle = marks.handle if marks else 0
            self.buffers.append(machine.Buffer(array.storage_address, array.storage_size, writes, handle))

    def _block(self, array: HostArray, writes: bool) -> Allocation | None:
        if array.allocation or not writes or not array.storage_size:
            return array.allocation
        if array.storage_address not in self._own:
            block = Allocation(array.owner, array.storage_address, array.storage_size, None, None, 0)
            self._own[array.storage_address] = block
        return self._own[array.storage_address]

    def take_footprints(self, outcome: Outcome) -> None:
        read, whole = set(), set()
        for buffer, writes, footprint in outcome.footprints:
            array, block = self._arrays[buffer], self._blocks[buffer]
            if block is None:
                continue
            if array.storage_address != block.address:
                footprint = footprints.shifted(footprint, array.storage_address - block.address)
            if array.allocation:
                self.uses.append(Use(block, footprint, writes))
            if not writes:
                read.add(buffer)
                continue
            self._written.append((block, footprint))
            if footprint == (0, block.size, b""):
                whole.add(buffer)
        self._overwritten.clear()
        self._overwritten |= whole - read - {each.touch.region.owner for each in outcome.accumulations}

    def origin_lines(self, number: int) -> tuple[SourceLine, ...] | None:
        """None if the data stems from a race in this launch."""
        from jumar.device import unwritten, verdicts

        if self._renamed.get(number) == 0:
            return None
        return verdicts.lines_of(unwritten.noted_lines(self._origin(number)))

    def origin_hint(self, number: int, is_tainted: bool) -> str:
        from jumar.device import unwritten

        return unwritten.hint_for_use(self._origin(number), is_tainted)

    def _origin(self, number: int) -> Origin:
        return origins.origin_of(self._renamed.get(number, number))

    def judge(self, outcome: Outcome, names: Names, racing: Collection[int]) -> list[Finding]:
        """Unwritten data that was read at a `racing` site came too early: the race is its only finding."""
        self._rename(outcome, names, racing)
        updates = [each for each in outcome.accumulations if each.touch.place.site not in racing]
        found = [self._describe(each, names) for each in updates if self._renamed.get(each.inherited) != 0]
        if outcome.marked_stores:
            from jumar.device import unwritten

            for block, footprint in self._written:
                is_own = block in self._own.values()
                if is_own or block.as_seen:
                    found += unwritten.on_host(block, footprint, names.kernel, only_tainted=not is_own)
        return found

    def _rename(self, outcome: Outcome, names: Names, racing: Collection[int]) -> None:
        for entry in outcome.marked_stores:
            source = entry.source or entry.store
            origin = (
                origins.origin_of(entry.inherited)
                if entry.inherited
                else Origin(
                    tile=holder(source, names), is_stale=is_left_over(source), space=source.region.space
                )
            )
            first_read = origin.first_read or names.source(source.place)
            origin = origin._replace(first_read=first_read, stored=names.source(entry.store.place))
            self._renamed[entry.origin] = 0 if source.place.site in racing else origins.number_of(origin)
        for block, footprint in self._written if self._renamed else ():
            if block.marks:
                block.marks.rename(footprint, self._renamed)

    def _describe(self, update: Accumulation, names: Names) -> Finding:
        touch, buffer = update.touch, update.touch.region.owner
        array, name = self._arrays[buffer], self._names[buffer]
        first = (update.start + array.storage_address - array.address) // touch.element
        size = (update.end - update.start) // touch.element
        extent = names.extent(touch, update.start, update.end)
        message = (
            f"The {names.call(touch.place)} atomically updates {extent}, which nothing has written. On a "
            "card the result starts from whatever earlier work left there."
        )
        hint = (
            "Clear it first, in a vector section, and put a sync_all between that and the first update:\n"
            f"  pl.init_output({name}, offset={first}, size={size}, value=0)\n"
            "Let one core make that call, or each core clear its share. Or allocate it with torch.zeros."
        )
        lines = (*(self.origin_lines(update.inherited) or ()), names.touching(touch))
        return Finding(UNINITIALIZED, ERROR, names.kernel, update.count, message, hint, lines)


def _dense_shape(block: Allocation, array: HostArray) -> Geometry:
    offset, skew = divmod(array.address - block.address, array.itemsize)
    return offset, array.shape, footprints.row_major(array.shape), array.itemsize, skew
