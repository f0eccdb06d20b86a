"""Elements of an allocation, and their marks as arrays."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from jumar.device import footprints
from jumar.device.memory import Allocation
from jumar.ir.outcome import Footprint

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    MarkArray = NDArray[np.uint32]


class View(NamedTuple):
    """`offset` and `strides` count elements. If they are not the storage's own, `order` leads there."""

    allocation: Allocation
    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    itemsize: int
    skew: int = 0  # bytes before element 0 of the storage
    order: NDArray[np.int64] | None = None

    @property
    def footprint(self) -> Footprint:
        if self.order is not None:
            return footprints.of_runs(self._rows()[0], self.itemsize)
        found = footprints.of_view(self.offset, self.shape, self.strides, self.itemsize)
        return footprints.shifted(found, self.skew) if self.skew else found

    def is_marked(self) -> bool:
        marks = self.allocation.marks
        return marks is not None and self.allocation.has_marks() and marks.survey(self.footprint).worst != 0

    def _rows(self) -> tuple[NDArray[np.int64], int]:
        """The offset in bytes of each stretch of consecutive elements, and their number."""
        import numpy as np

        axes, length = list(zip(self.shape, self.strides, strict=True)), 1
        while axes and self.order is None and (axes[-1][1] == length or axes[-1][0] == 1):
            length *= axes.pop()[0]
        starts = np.array([self.offset], np.int64)
        for size, stride in axes:
            starts = np.add.outer(starts, np.arange(size) * (stride if size > 1 else 0)).ravel()
        return (starts if self.order is None else self.order[starts]) * self.itemsize + self.skew, length

    def load_marks(self) -> MarkArray:
        import numpy as np

        values = np.zeros(self.shape, np.uint32)
        if marks := self.allocation.marks:
            starts, length = self._rows()
            starts += self.allocation.address
            marks.load(starts.ctypes.data, len(starts), length, self.itemsize, values.ctypes.data)
        return values

    def store_marks(self, marks: MarkArray) -> None:
        import numpy as np

        if not marks.any():
            return self.clear_marks()
        values = np.ascontiguousarray(np.broadcast_to(marks, self.shape), np.uint32)
        starts, length = self._rows()
        starts += self.allocation.address
        self.allocation.open_marks().store(
            starts.ctypes.data, len(starts), length, self.itemsize, values.ctypes.data
        )

    def clear_marks(self) -> None:
        if self.allocation.marks:
            self.allocation.marks.fill(self.footprint, 0)


def of_array(allocation: Allocation, array: NDArray[np.generic]) -> View:
    """For a NumPy view of the allocation's bytes, with no negative stride."""
    offset, skew = divmod(array.ctypes.data - allocation.address, array.itemsize)
    strides = tuple(stride // array.itemsize for stride in array.strides)
    return View(allocation, offset, array.shape, strides, array.itemsize, skew)
