"""Runs LLVM on one module. It imports nothing of Jumar's, so that it also starts quickly as a program."""

from __future__ import annotations

import contextlib
import ctypes
import functools
import sys
from collections.abc import Iterator
from typing import Any

_idle_machines: dict[tuple[str, str, str, int], list[Any]] = {}


@functools.cache
def binding() -> Any:
    from llvmlite import binding as llvm  # slow to import, so not before the first kernel

    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    return llvm


@contextlib.contextmanager
def _target_machine(triple: str, cpu: str, features: str, level: int) -> Iterator[Any]:
    """One that no other thread is using."""
    idle = _idle_machines.setdefault((triple, cpu, features, level), [])
    try:
        machine = idle.pop()
    except IndexError:
        target = binding().Target.from_triple(triple)
        machine = target.create_target_machine(cpu, features, level, reloc="pic", codemodel="small")
    yield machine
    idle.append(machine)


def _emit_object(machine: Any, module: Any) -> bytes:
    """As llvmlite's `emit_object` without its global lock: the machine and the context are ours alone."""
    ffi = binding().ffi
    with ffi.OutputString() as error:
        buffer = ffi.lib.LLVMPY_TargetMachineEmitToMemory._cfn(machine, module, 1, error)
        if not buffer:
            raise RuntimeError(str(error))
    code = ctypes.string_at(ffi.lib.LLVMPY_GetBufferStart(buffer), ffi.lib.LLVMPY_GetBufferSize(buffer))
    ffi.lib.LLVMPY_DisposeMemoryBuffer(buffer)
    return code


def assemble(text: str, triple: str, cpu: str, features: str, level: int) -> bytes:
    """Object code. Invalid text raises RuntimeError."""
    with _target_machine(triple, cpu, features, level) as machine:
        return _assemble(text, triple, machine, level)


def _assemble(text: str, triple: str, machine: Any, level: int) -> bytes:
    llvm = binding()
    header = f'target triple = "{triple}"\ntarget datalayout = "{machine.target_data}"\n'
    with llvm.parse_assembly(header + text, llvm.create_context()) as module:
        module.verify()
        if level:
            passes = llvm.create_new_module_pass_manager()
            passes.add_always_inliner_pass()
            passes.add_simplify_cfg_pass()
            passes.add_sroa_pass()
            passes.add_loop_rotate_pass()
            passes.run(module, llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options(0)))
        return _emit_object(machine, module)


if __name__ == "__main__":
    triple, cpu, features, level = sys.argv[1:]
    sys.stdout.buffer.write(assemble(sys.stdin.buffer.read().decode(), triple, cpu, features, int(level)))
