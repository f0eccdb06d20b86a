"""Proves that instructions touch no byte outside the regions that they declare.

Each audited instruction runs twice. The first run must change only bytes that it declared written. For the
second, every byte that it did not declare is scrambled, and it must write the same values again.
"""

import ctypes
from ctypes import CFUNCTYPE, c_int32, c_int64, c_void_p

import numpy as np

from jumar.base.chip import CAPACITY
from jumar.base.enums import Space
from jumar.ir.records import Access, Opcode

RUNS_PER_SITE = 2
MOST_BYTES = 4 << 20  # a larger argument is not worth copying
NOISE = np.random.default_rng(0).integers(0, 256, MOST_BYTES, np.uint8)
SITE_WORD, FUNCTION_WORD = 2, 6

InstructionFunction = CFUNCTYPE(c_int64, c_void_p, c_void_p, c_int64)
SIGNATURES = {
    "jumar_issue": CFUNCTYPE(c_int32, c_void_p, c_void_p),
    "jumar_access": CFUNCTYPE(c_void_p, c_void_p, c_void_p),
    "jumar_memory": CFUNCTYPE(c_void_p, c_void_p, c_int64),
    "jumar_buffer_bounds": CFUNCTYPE(None, c_void_p, c_int64, c_void_p),
    "jumar_threads_run": CFUNCTYPE(c_int64, c_void_p, c_void_p, c_void_p, c_void_p, c_int64),
}
# What must not happen twice.
EFFECTS = {
    "jumar_touched": CFUNCTYPE(None, c_void_p, c_void_p),
    "jumar_log_begin": CFUNCTYPE(None, c_void_p, c_void_p, c_void_p, c_int64),
    "jumar_log_review": CFUNCTYPE(None, c_void_p, c_int64, c_void_p, c_void_p, c_int64),
    "jumar_threads_review": CFUNCTYPE(None, c_void_p),
    "jumar_report": CFUNCTYPE(None, c_void_p, c_int64, c_int64, c_void_p, c_int64),
    "jumar_hook": CFUNCTYPE(None, c_void_p, c_int64, c_int64, c_void_p, c_int64),
}


class Memory:
    def __init__(self, address, size):
        self.address = address
        self.now = np.ctypeslib.as_array((ctypes.c_uint8 * size).from_address(address))
        self.before = self.now.copy()
        self.declared = np.zeros(size, bool)
        self.written = np.zeros(size, bool)


class Region:
    def __init__(self, pointer):
        words = list((c_int64 * 15).from_address(pointer))
        self.space, self.owner, self.access = Space(words[0]), words[1], Access(words[2])
        self.start, self.run = words[7:9]
        self.counts, self.strides = words[9:12], words[12:15]
        self.empty = min(self.run, *self.counts) <= 0
        reaches = [(count - 1) * stride for count, stride in zip(self.counts, self.strides, strict=True)]
        self.low = self.start + sum(min(reach, 0) for reach in reaches)
        self.high = self.start + sum(max(reach, 0) for reach in reaches) + self.run

    def mark(self, flags, origin):
        shape, strides = (*self.counts, self.run), (*self.strides, 1)
        np.lib.stride_tricks.as_strided(flags[self.start - origin :], shape, strides)[...] = True


class Run:
    """What one execution of an instruction asked of the machine."""

    def __init__(self):
        self.memories = {}
        self.pointers = []
        self.judged = True  # False once it leaves its memory or calls Python: other tests cover those
        self.replaying = False


class RegionAudit:
    def __init__(self, symbols):
        kinds = SIGNATURES | EFFECTS
        self.real = {name: kind(symbols[name]) for name, kind in kinds.items()}
        self.stand_ins = {name: kind(getattr(self, name)) for name, kind in SIGNATURES.items()}
        self.stand_ins |= {name: kind(self.once(name)) for name, kind in EFFECTS.items()}
        self.symbols = symbols | {name: ctypes.cast(f, c_void_p).value for name, f in self.stand_ins.items()}
        self.observer = CFUNCTYPE(None, c_void_p, c_void_p)(self.observe)
        self.set_observer = CFUNCTYPE(None, c_void_p)(symbols["jumar_observe"])
        self.run = None
        self.faults = []
        self.audited_ops = set()

    def launch(self, run_plan, plan, tables):
        self.buffers, self.tables, self.issued, self.wrappers = plan.buffers, tables, {}, []
        self.unfinished = set()
        plan.threads, plan.defers = 1, False
        self.set_observer(self.observer)
        try:
            return run_plan(plan)
        finally:
            self.set_observer(None)

    def jumar_issue(self, core, record):
        words = (c_int64 * 7).from_address(record)
        if words[0] == Opcode.DATA:
            count = self.issued[words[SITE_WORD]] = self.issued.get(words[SITE_WORD], 0) + 1
            if count <= RUNS_PER_SITE or count & (count - 1) == 0:
                function = InstructionFunction(words[FUNCTION_WORD])
                self.wrappers.append(InstructionFunction(lambda *given: self.execute(function, *given)))
                words[FUNCTION_WORD] = ctypes.cast(self.wrappers[-1], c_void_p).value
        return self.real["jumar_issue"](core, record)

    def execute(self, function, core, operands, site):
        run = self.run = Run()
        cycles = function(core, operands, site)
        if run.judged:
            self.audited_ops.add(self.tables.sites[site].op)
            self.judge(run, lambda: function(core, operands, site), self.tables.sites[site])
        self.run = None
        return cycles

    def judge(self, run, again, site):
        results = {memory: memory.now.copy() for memory in run.memories.values()}
        for memory, result in results.items():
            self.expect_none((result != memory.before) & ~memory.written, "wrote an undeclared byte", site)
            np.copyto(memory.now, NOISE[: memory.now.size])
            np.copyto(memory.now, memory.before, where=memory.declared)
        run.replaying = True
        again()
        for memory, result in results.items():
            self.expect_none((result != memory.now) & memory.written, "depends on an undeclared byte", site)
            stray = (memory.now != NOISE[: memory.now.size]) & ~memory.declared
            self.expect_none(stray, "wrote an undeclared byte", site)
            np.copyto(memory.now, result)

    def expect_none(self, wrong, what, site):
        if wrong.any():
            self.faults.append(f"{site.op} at {site.location} {what}, seen at offset {wrong.argmax()}")

    def watch(self, key, address, size):
        if size > MOST_BYTES:
            self.run.judged = False
        elif key not in self.run.memories and size:
            self.run.memories[key] = Memory(address, size)
        return self.run.memories.get(key)

    def watch_buffer(self, number):
        buffer = self.buffers[number]
        return self.watch((buffer.address, buffer.size), buffer.address, buffer.size)

    def observe(self, core, pointer):
        region = Region(pointer)
        if self.run is None or region.empty:
            return
        if region.space is Space.GM:
            memory = self.watch_buffer(region.owner) if region.owner >= 0 else None
            self.declare(region, memory, memory.address if memory else 0)
        elif region.space is not Space.UB or region.owner < 0:
            start = self.real["jumar_memory"](core, region.space)
            self.declare(region, self.watch(start, start, CAPACITY[region.space]), 0)

    def declare(self, region, memory, origin):
        if memory is None or region.low < origin or region.high > origin + memory.now.size:
            self.run.judged = False
            return
        region.mark(memory.declared, origin)
        if region.access is not Access.READ:
            region.mark(memory.written, origin)

    def jumar_access(self, core, record):
        if self.run and self.run.replaying:
            return self.run.pointers.pop(0)
        region, pointer = Region(record), self.real["jumar_access"](core, record)
        if self.run:
            self.run.pointers.append(pointer)
            if region.space is Space.UB and region.owner >= 0 and not region.empty:
                inside = pointer and region.low >= 0 and region.high <= CAPACITY[Space.UB]
                start = pointer - region.start if inside else 0
                self.declare(region, self.watch(start, start, CAPACITY[Space.UB]) if inside else None, 0)
        return pointer

    def jumar_memory(self, core, space):
        start = self.real["jumar_memory"](core, space)
        if self.run:
            self.watch(start, start, CAPACITY[Space(space)])
        return start

    def jumar_buffer_bounds(self, core, buffer, bounds):
        if self.run and buffer >= 0:
            self.watch_buffer(buffer)
        self.real["jumar_buffer_bounds"](core, buffer, bounds)

    def jumar_threads_run(self, core, *rest):
        """Threads that pause cannot be replayed."""
        self.jumar_memory(core, Space.UB)
        for number in range(len(self.buffers) if self.run else 0):
            self.watch_buffer(number)
        status = self.real["jumar_threads_run"](core, *rest)
        if status:
            self.unfinished.add(core)
        if self.run and core in self.unfinished:
            self.run.judged = False
        return status

    def once(self, name):
        def call(*arguments):
            if self.run and name == "jumar_hook":
                self.run.judged = False
            if not (self.run and self.run.replaying):
                self.real[name](*arguments)

        return call
