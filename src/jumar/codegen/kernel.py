"""A whole kernel as LLVM text."""

from __future__ import annotations

from dataclasses import dataclass

from jumar.base.enums import CoreKind
from jumar.codegen.scalar_program import ScalarProgramWriter
from jumar.emit import Module, Target
from jumar.ir.expr import constant_of
from jumar.ir.program import KernelProgram


@dataclass(frozen=True)
class KernelText:
    """Two modules, because instructions are worth optimising and the long scalar programs are not."""

    instructions: str
    programs: str
    entries: dict[CoreKind, str]
    frames: dict[CoreKind, bytes]
    definitions: dict[str, str]  # those of `instructions`, by name
    tracked: dict[CoreKind, list[str]]  # the functions that may need a twin, from number 1 on
    written_buffers: frozenset[int]
    may_write_any_buffer: bool  # it picks the target of some write at run time


def generate(kernel: KernelProgram, target: Target, *, checks: bool) -> KernelText:
    instructions, programs = Module(target), Module(target)
    entries, frames, tracked = {}, {}, {}
    written: set[int | None] = set()
    for kind, core in kernel.cores.items():
        writer = ScalarProgramWriter(kernel, core, programs, instructions, checks)
        entries[kind] = writer.write_function()
        frames[kind] = writer.frame.image()
        tracked[kind] = writer.tracked.entries
        written.update(map(constant_of, writer.written_buffers))
    if kernel.rewrite:
        kernel.rewrite(instructions.definitions)
        kernel.rewrite(programs.definitions)
    known = frozenset(buffer for buffer in written if buffer is not None and buffer >= 0)
    return KernelText(
        str(instructions),
        str(programs),
        entries,
        frames,
        instructions.definitions,
        tracked,
        known,
        known != written,
    )
