"""Loads the native machine and hands it a plan, laid out as native/abi/plan.h says."""

from __future__ import annotations

import ctypes
import functools
import importlib.util
import os
import struct
from collections.abc import Generator
from itertools import chain
from typing import Any

from jumar.base.chip import CAPACITY
from jumar.base.enums import CoreKind, Space
from jumar.ir.outcome import Outcome
from jumar.machine.decode import core_name, decode
from jumar.machine.plan import Buffer, CoreProgram, Plan, SharingTile, Timing

_EXPORTS = (
    "jumar_issue",
    "jumar_access",
    "jumar_memory",
    "jumar_buffer_bounds",
    "jumar_touched",
    "jumar_report",
    "jumar_hook",
    "jumar_stopping",
    "jumar_cycles",
    "jumar_mark",
    "jumar_passes",
    "jumar_backlog",
    "jumar_trail",
    "jumar_upcoming",
    "jumar_packed",
    "jumar_observe",
    "jumar_log_start",
    "jumar_log_begin",
    "jumar_log_review",
    "jumar_marks_distance",
    "jumar_marks_use",
    "jumar_marks_junk",
    "jumar_marks_scratch",
    "jumar_marks_smear",
    "jumar_threads_run",
    "jumar_threads_review",
    "jumar_thread_access",
    "jumar_thread_fence",
)
_WORDS = ctypes.POINTER(ctypes.c_int64)
_CALLBACK = ctypes.CFUNCTYPE(ctypes.c_int64, _WORDS)
_TWIN_CALL = -2
_WORD_MASK = 2**64 - 1
_CAPACITIES = tuple(CAPACITY.get(space, 0) for space in Space)
_NO_TIMING = Timing(max_events=-1)


@functools.cache
def library() -> ctypes.CDLL:
    # A build with sanitizers is chosen by path.
    path = os.environ.get("JUMAR_MACHINE_LIBRARY")
    if not path:
        spec = importlib.util.find_spec("jumar.machine._native")
        if spec is None:
            raise ImportError("Jumar's native machine is not built. Install Jumar with `pip install .`")
        path = spec.origin
    library = ctypes.CDLL(path)
    library.jumar_run.argtypes = [ctypes.c_char_p]
    library.jumar_run.restype = _WORDS
    library.jumar_free_outcome.argtypes = [_WORDS]
    library.jumar_free_outcome.restype = None
    return library


def _address(value: Any) -> int:
    return ctypes.cast(value, ctypes.c_void_p).value or 0


def symbols() -> dict[str, int]:
    """The addresses of the functions that generated code calls."""
    return {name: _address(getattr(library(), name)) for name in _EXPORTS}


def run(plan: Plan) -> Outcome:
    """Runs a launch to its end. Ctrl-C, or an exception in a callback, ends it early and is raised here."""
    mixed = len(plan.programs) == len(CoreKind)
    failures: list[BaseException] = []
    server = _serve(plan, mixed, failures)
    next(server)
    callback = _CALLBACK(server.send)
    records = library().jumar_run(_pack(plan, mixed, ctypes.c_void_p.from_buffer(callback).value or 0))
    words = []
    if records:
        words = records[1 : records[0] + 1]
        library().jumar_free_outcome(records)
    if failures:
        raise failures.pop()
    return decode(words, mixed) if words else Outcome()


def _serve(plan: Plan, mixed: bool, failures: list[BaseException]) -> Generator[int, Any, None]:
    """Answers the machine's calls.

    It is a generator because Python raises KeyboardInterrupt on entering a function, where ctypes would
    swallow it. A generator is resumed inside its `try`.
    """
    try:
        while True:
            site, hook, block, core, values, count = (yield 0)[:6]
            if site == _TWIN_CALL:
                twin = plan.programs[CoreKind.VECTOR if core else CoreKind.CUBE].twin
                ctypes.c_int64.from_address(values).value = twin(hook) if twin else 0
            elif site < 0:
                if plan.progress:
                    plan.progress(count)
            elif plan.hook:
                array: Any = (ctypes.c_int64 * count).from_address(values)
                plan.hook(site, hook, core_name(block, core, mixed), array)
    except GeneratorExit:
        return
    except BaseException as failure:
        failures.append(failure)
    yield 1


def _list_words(items: bytes, words_each: int) -> tuple[int, int]:
    address = ctypes.c_void_p.from_buffer(ctypes.c_char_p(items)).value if items else 0
    return address or 0, len(items) // 8 // words_each


def _program_words(program: CoreProgram | None) -> tuple[int, int, int]:
    return (0, 0, 0) if program is None else (program.entry, *_list_words(program.frame, 1))


def _pack(plan: Plan, mixed: bool, callback: int) -> bytes:
    chip, timing = plan.chip, plan.timing or _NO_TIMING
    resident = chip.cube_cores if CoreKind.CUBE in plan.programs else chip.vector_cores
    if mixed:
        resident = min(resident, chip.vector_cores // 2)
    return struct.pack(
        f"{len(Space) + 13}qQdQ6q3d8q{len(plan.arguments)}Q{len(Buffer._fields) * len(plan.buffers)}q",
        *_CAPACITIES,
        *_program_words(plan.programs.get(CoreKind.CUBE)),
        *_program_words(plan.programs.get(CoreKind.VECTOR)),
        plan.blocks if plan.programs else 0,
        max(resident, 1),
        plan.threads,
        plan.checks,
        plan.defers,
        plan.habits,
        plan.seed is not None,
        (plan.seed or 0) & _WORD_MASK,
        -1 if plan.timeout is None else plan.timeout,
        callback,
        timing.max_events,
        timing.memory_latency,
        timing.sync_latency,
        timing.issue_cycles,
        timing.cache_size,
        timing.cache_line,
        timing.core_bandwidth,
        timing.chip_bandwidth,
        timing.cache_bandwidth,
        plan.poison,
        plan.check_memory,
        *_list_words(plan.check_tables.handover_sites, 2),
        *_list_words(plan.check_tables.sharing_tiles, len(SharingTile._fields)),
        len(plan.arguments),
        len(plan.buffers),
        *[word & _WORD_MASK for word in plan.arguments],
        *chain.from_iterable(plan.buffers),
    )
