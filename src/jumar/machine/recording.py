"""Records what a launch's cores issue and touch, and plays that back. native/replay/step.h has the layout."""

from __future__ import annotations

import ctypes
import struct
import threading
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from jumar.base.chip import Chip
from jumar.base.enums import CoreKind
from jumar.ir.outcome import Outcome, Race
from jumar.ir.points import Mark
from jumar.ir.records import FrameSlot
from jumar.ir.sites import Site, SyncUse
from jumar.machine import binding
from jumar.machine.plan import Buffer, CoreProgram, Plan

Rows = NDArray[np.int64]

MARK, END = -1, -2  # opcodes of steps that are no instruction
CORES = 3  # of a block: the cube core, and two vector cores
STEP_WORDS = 15
OPCODE, PIPE, SITE, ID, PEER = range(5)  # columns of steps
CYCLES, ORDER, FIRST_REACH, REACH_COUNT = range(11, STEP_WORDS)
STEP, SPACE, OWNER, ACCESS, REACH_FLAGS, REACH_SITE, _, _, START, RUN = range(10)  # columns of reaches
COUNTS, STRIDES = slice(10, 13), slice(13, 16)

TIMES, SUFFIX = "cycles.txt", ".launch"  # in the folder of a run

_MOST_BLOCKS = 64
_BUDGET = 1_000_000  # about 100 MB
_one_launch = threading.Lock()


class Tape(NamedTuple):
    """What one core did, in program order."""

    steps: Rows
    reaches: Rows


@dataclass
class Recording:
    """Some blocks of a launch, or none if it hung, is too long or is unchecked."""

    kernel: str
    kinds: list[CoreKind]
    chip: Chip
    buffers: list[Buffer]  # their addresses count from 0
    blocks: list[list[Tape]]
    sites: list[Site]
    marks: list[Mark]
    sync_uses: list[SyncUse]
    races: list[Race]  # of the whole launch
    texts: dict[str, str]  # of its sources: notebook cells are in no file, and a generated file may go


def record(plan: Plan, run: Callable[[Plan], Outcome]) -> tuple[Outcome, dict[int, list[Tape]]]:
    """Also gives the tapes of as many blocks as fit."""
    library, blocks = binding.library(), min(plan.blocks, _MOST_BLOCKS)
    with _one_launch:
        library.jumar_record_start(ctypes.c_int64(blocks), ctypes.c_int64(_BUDGET))
        try:
            outcome = run(plan)
            tapes = {block: _tapes(library, block) for block in range(blocks)}
        finally:
            library.jumar_record_stop()
    return outcome, {block: cores for block, cores in tapes.items() if cores}


def _tapes(library: ctypes.CDLL, block: int) -> list[Tape]:
    tapes, words = [], (ctypes.c_int64 * 5)()
    for core in range(CORES):
        if library.jumar_recorded(ctypes.c_int64(block), ctypes.c_int64(core), words):
            steps, reaches = (
                np.frombuffer(ctypes.string_at(words[at], words[at + 1]), np.int64) for at in (0, 2)
            )
            reaches = reaches.reshape(-1, words[4] // 8)
            tapes.append(
                Tape(steps.reshape(-1, STEP_WORDS), reaches[reaches[:, STEP].argsort(kind="stable")])
            )
    return tapes


def play(steps: Rows, reaches: Rows, kinds: Collection[CoreKind], settings: Plan) -> Outcome:
    """`steps` holds the cores of each block in turn, with no marks. An END closes each core's."""
    ends: Sequence[int] = np.flatnonzero(steps[:, OPCODE] == END).tolist()
    scripts = np.array([0, *(end + 1 for end in ends[:-1])]) * steps.strides[0] + steps.ctypes.data
    entry = ctypes.cast(binding.library().jumar_play, ctypes.c_void_p).value or 0
    frame = bytes(8 * (FrameSlot.FIRST_ARGUMENT + 2))
    programs = {kind: CoreProgram(entry, frame + struct.pack("q", kind is CoreKind.VECTOR)) for kind in kinds}
    arguments = reaches.ctypes.data, scripts.ctypes.data
    return binding.run(replace(settings, programs=programs, arguments=arguments, blocks=len(ends) // CORES))
