"""Drives the machine without the compiler: a program is a list of instruction records for each core."""

import ctypes
import functools
import subprocess
import tempfile
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import numpy as np

from jumar import machine
from jumar.base.enums import CoreKind, CrossCoreSyncMode, PipeType, Space, SyncCoreType
from jumar.ir.records import Access, FrameSlot, Opcode, RegionFlag, UnitFlag
from jumar.machine import binding

S, V, MTE1, MTE2, MTE3, M, FIX, ALL = PipeType
GM, UB, L1, L0C = Space.GM, Space.UB, Space.L1, Space.L0C
END, POLL, REPEAT = -1, -2, -3
HOOK, SPIN, AFTERWARDS = 1, 2, 3


@functools.cache
def _script_entry():
    ctypes.CDLL(binding.library()._name, mode=ctypes.RTLD_GLOBAL)
    with tempfile.TemporaryDirectory() as folder:
        library = f"{folder}/script.so"
        source = Path(__file__).with_name("script.cpp")
        subprocess.run(["c++", "-std=c++17", "-O1", "-shared", "-fPIC", source, "-o", library], check=True)
        return ctypes.cast(ctypes.CDLL(library).run_script, ctypes.c_void_p).value


@dataclass(frozen=True)
class Region:
    access: Access
    space: Space
    start: int
    run: int
    levels: tuple = ()  # (count, stride)
    owner: int = -1
    flags: RegionFlag = RegionFlag.NONE
    element: int = 1

    def offsets(self):
        steps = [[index * stride for index in range(count)] for count, stride in self.levels]
        return {self.start + sum(step) + at for step in product(*steps) for at in range(self.run)}

    def words(self, op, site, operand, buffers):
        owner, start = self.owner, self.start
        if self.space == GM:
            owner = max(owner, 0)
            start = (start + buffers[owner].ctypes.data + 2**63) % 2**64 - 2**63
        counts, strides = zip(*self.levels, *[(1, 0)] * (3 - len(self.levels)), strict=True)
        flags = self.flags | (RegionFlag.SCALAR if op.pipe == S else 0)
        head = [self.space, owner, self.access, flags, site, operand, self.element, start, self.run]
        return [*head, *counts, *strides]


def _region(access):
    return lambda space, start, run, *levels, **more: Region(access, space, start, run, levels, **more)


read, write, update, atomic = map(_region, Access)


@dataclass(frozen=True)
class Op:
    """Its site is its position in its core's list, unless one is given."""

    opcode: int
    pipe: PipeType = S
    id: int = 0
    peer: int = 0
    regions: tuple = ()
    value: int = 0
    locks: tuple = ()
    phase: UnitFlag = UnitFlag.NONE
    extra: int = 0
    site: int | None = None

    def words(self, position, buffers):
        if self.opcode in (POLL, REPEAT):
            return [self.opcode, self.id + (buffers[0].ctypes.data if self.opcode == POLL else 0)]
        site = position if self.site is None else self.site
        operands = [self.value, self.extra, len(self.regions)]
        if self.opcode == Opcode.CACHE_FLUSH:
            operands = [buffers[0].ctypes.data + self.value]
        for operand, region in enumerate(self.regions):
            operands += region.words(self, site, operand, buffers)
        units = next(([r.start, r.run, 1, 0] for r in self.regions if r.space == L0C), [0] * 4)
        locks = sum(1 << mutex for mutex in self.locks)
        head = [self.opcode, self.pipe, site, self.id, self.peer, locks, 0, self.phase, *units]
        return [*head, len(operands), *operands]


def data(pipe, *regions, **more):
    """Writes `value` plus the sum of the bytes that it read, and takes `value` cycles."""
    return Op(Opcode.DATA, pipe, regions=regions, **more)


def set_flag(source, target, id=0):
    return Op(Opcode.SET_FLAG, source, id, target)


def wait_flag(source, target, id=0):
    return Op(Opcode.WAIT_FLAG, target, id, source)


def sync(source, target, id=0):
    return [set_flag(source, target, id), wait_flag(source, target, id)]


def lock(pipe, id):
    return Op(Opcode.LOCK, pipe, id)


def unlock(pipe, id):
    return Op(Opcode.UNLOCK, pipe, id)


def barrier(pipe):
    return Op(Opcode.BARRIER, pipe)


def set_event(pipe, id, mode=CrossCoreSyncMode.INTRA_BLOCK):
    return Op(Opcode.SET_EVENT, pipe, id, mode)


def wait_event(pipe, id, mode=CrossCoreSyncMode.INTRA_BLOCK):
    return Op(Opcode.WAIT_EVENT, pipe, id, mode)


def sync_all(cores=SyncCoreType.AIV_ONLY, used=0):
    return Op(Opcode.SYNC_ALL, S, used, cores)


def flush(offset=None):
    return Op(Opcode.CACHE_FLUSH, S, int(offset is None), value=offset or 0)


def poll(offset):
    """Spins until that byte of the first buffer is not zero."""
    return Op(POLL, id=offset)


def repeat(passes):
    """Runs everything before it that many times."""
    return Op(REPEAT, id=passes)


def run_blocks(scripts, buffers=(), blocks=None, **options):
    """`scripts` has, per block, the lists of its cube core and two vector cores; None for a missing core.

    With `blocks`, all of them run the first entry.
    """
    packed = [
        np.array(
            [word for at, op in enumerate(ops or ()) for word in op.words(at, buffers)] + [END], np.int64
        )
        for block in scripts
        for ops in block
    ]
    table = np.array([words.ctypes.data for words in packed], np.uint64)
    programs = {
        kind: machine.CoreProgram(
            _script_entry(), np.array([0] * (FrameSlot.FIRST_ARGUMENT + 2) + [index, 0], np.int64).tobytes()
        )
        for index, kind in enumerate(CoreKind)
        if scripts[0][index] is not None
    }
    plan = machine.Plan(
        programs,
        arguments=[table.ctypes.data, blocks is None],
        buffers=[machine.Buffer(array.ctypes.data, array.nbytes, array.flags.writeable) for array in buffers],
        blocks=blocks or len(scripts),
        **options,
    )
    return machine.run(plan)


def run_vector(ops, *buffers, blocks=1, **options):
    return run_blocks([(None, ops, None)], buffers, blocks, **options)


def run_cube(ops, *buffers, **options):
    return run_blocks([(ops, None, None)], buffers, **options)


def run_vectors(scripts, *buffers, **options):
    return run_blocks([(None, ops, None) for ops in scripts], buffers, **options)


def zeros(size=256):
    return np.zeros(size, np.uint8)
