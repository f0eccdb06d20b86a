"""Catches stray accesses, which AddressSanitizer cannot see in generated code.

Arguments lie between a guard page and canaries. Every pointer into a declared region, an on-chip memory or
the stack carries its bounds, and an access outside them kills the process.
"""

import ctypes
import math
import mmap
from dataclasses import dataclass, replace

import numpy as np

from jumar.base.chip import CAPACITY
from jumar.base.dtypes import INT64
from jumar.codegen import instruction
from jumar.emit import Emitter, Pointer, Value
from jumar.emit.function import Function
from jumar.ir.records import GUARD_BYTES, PIECE_BYTES, CopyFlag

CANARY = 0xA5
PROT_NONE = 0
CHECK = """\
define internal void @fence(ptr %place, i64 %size, ptr %origin, i64 %low, i64 %high) noinline {
  %address = ptrtoint ptr %place to i64
  %base = ptrtoint ptr %origin to i64
  %start = sub i64 %address, %base
  %room = sub i64 %high, %start
  %before = icmp slt i64 %start, %low
  %after = icmp sgt i64 %start, %high
  %long = icmp ugt i64 %size, %room
  %apart = or i1 %before, %after
  %outside = or i1 %apart, %long
  %some = icmp ne i64 %size, 0
  %stray = and i1 %outside, %some
  br i1 %stray, label %kill, label %pass
kill:
  call void @llvm.trap()
  unreachable
pass:
  ret void
}"""


class GuardedArray:
    """`array` touches a guard page at one end, and canaries at the other."""

    def __init__(self, shape, dtype, at_end):
        size, page = math.prod(shape) * np.dtype(dtype).itemsize, mmap.PAGESIZE
        room = (size // page + 2) * page
        pages = mmap.mmap(-1, room + 2 * page)
        inner = np.frombuffer(pages, np.uint8, room, page)
        for address in inner.ctypes.data - page, inner.ctypes.data + room:
            ctypes.CDLL(None).mprotect(ctypes.c_void_p(address), ctypes.c_size_t(page), PROT_NONE)
        self.canaries = inner[: room - size] if at_end else inner[size:]
        self.canaries[:] = CANARY
        self.bytes = np.frombuffer(pages, np.uint8, size, page + (room - size) * at_end)
        self.array = self.bytes.view(dtype).reshape(shape)

    @property
    def intact(self):
        return bool((self.canaries == CANARY).all())


@dataclass(eq=False)
class Fenced(Pointer):
    """It may touch the bytes from `low` to `high`, counted from `origin`."""

    origin: Pointer
    low: Value
    high: Value

    def __add__(self, offset):
        return replace(self, text=super().__add__(offset).text)

    def load(self, dtype, lanes=0, mask=None, other=0):
        self.check_lanes(dtype, lanes, mask)
        return super().load(dtype, lanes, mask, other)

    def store(self, value, mask=None):
        self.check_lanes(value.dtype, value.lanes, mask)
        super().store(value, mask)

    def gather(self, dtype, offsets, mask=None):
        self.check_offsets(dtype, offsets, mask)
        return super().gather(dtype, offsets, mask)

    def scatter(self, value, offsets, mask=None):
        self.check_offsets(value.dtype, offsets, mask)
        super().scatter(value, offsets, mask)

    def copy_from(self, source, size):
        self.check(size)
        if isinstance(source, Fenced):
            source.check(size)
        super().copy_from(source, size)

    def fill(self, byte, size):
        self.check(size)
        super().fill(byte, size)

    def check_lanes(self, dtype, lanes, mask):
        if mask is None or mask.constant:
            return self.check(max(lanes, 1) * dtype.size)
        function = self.function
        bits = function.fresh("%mask")
        function.line(f"{bits} = bitcast {mask} to i{lanes}")
        function.line(f"{bits}.idle = call i{lanes} @llvm.ctlz.i{lanes}(i{lanes} {bits}, i1 0)")
        resize = "zext" if lanes < 64 else "trunc" if lanes > 64 else "bitcast"
        idle = function.define(f"{resize} i{lanes} {bits}.idle to i64", INT64)
        self.check((function.index(lanes) - idle) * dtype.size)

    def check_offsets(self, dtype, offsets, mask):
        for lane in range(offsets.lanes):
            size = dtype.size if mask is None else mask.lane(lane).cast(INT64) * dtype.size
            (self + offsets.lane(lane).cast(INT64)).check(size)

    def check(self, size):
        function = self.function
        function.module.definitions["fence"] = CHECK
        function.call_void("fence", self, function.index(size), self.origin, self.low, self.high)


def fenced(pointer, low, high):
    function = pointer.function
    return Fenced(function, pointer.text, pointer, function.index(low), function.index(high))


def as_found(e, region, dtype):
    """The pieces of a read that the machine may have led to the source of a deferred copy."""
    lines, strips, width = (
        e.index(region.run) // PIECE_BYTES,
        e.index(region.repeats[0][0]),
        PIECE_BYTES // dtype.size,
    )
    flipped = e.answered(CopyFlag.FOUND_TRANSPOSED)
    counts = flipped.select(lines.ceildiv(width), strips), flipped.select(strips * width, lines)
    return replace(region, run=PIECE_BYTES, repeats=[(count, None) for count in counts])


def install():
    """For the rest of the process."""
    instruction._portable.clear()
    access, memory, scratch = Emitter.access, Emitter.memory, Function.scratch

    def fenced_access(e, operand, kind, region, **options):
        window = access(e, operand, kind, region, **options)
        if options.get("anywhere") is not None and len(region.repeats) > 1:
            region = as_found(e, region, operand.dtype)
        low, high = e.index(0), e.index(region.run)
        filled = high > 0
        for (count, _), stride in zip(region.repeats, window.strides, strict=True):
            reach = (e.index(count) - 1) * stride
            low, high, filled = low + reach.min(0), high + reach.max(0), filled & (e.index(count) > 0)
        return replace(window, pointer=fenced(window.pointer, low, filled.select(high, low)))

    def fenced_scratch(function, size):
        pointer = scratch(function, size)
        return pointer if pointer.text == "%s1" else fenced(pointer, 0, size)  # not the region's record

    Emitter.access = fenced_access
    Emitter.memory = lambda e, space: fenced(memory(e, space), 0, CAPACITY[space] + GUARD_BYTES)
    Function.scratch = fenced_scratch
