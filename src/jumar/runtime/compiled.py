"""One variant of a kernel, as native code."""

from __future__ import annotations

from functools import partial

from jumar import codegen, machine
from jumar.base.enums import CoreKind
from jumar.emit import Target
from jumar.ir.program import KernelProgram
from jumar.runtime.check_tables import check_tables


class _Twins:
    """Each is compiled when its function first meets unwritten data."""

    def __init__(self, text: codegen.KernelText, target: Target) -> None:
        self._target = target
        self._definitions, self._tracked = text.definitions, text.tracked
        self._libraries: dict[str, codegen.Library] = {}

    def address_of(self, kind: CoreKind, number: int) -> int:
        name = self._tracked[kind][number - 1]
        with codegen.compiling():
            if name not in self._libraries:
                text = codegen.twin_module(name, self._definitions, self._target)
                code = codegen.compile_module(text, self._target, optimise=True)
                self._libraries[name] = codegen.link([code], machine.symbols(), [name])
            return self._libraries[name].address_of(name)


class CompiledKernel:
    def __init__(self, program: KernelProgram, *, checks: bool, threads: int) -> None:
        target = codegen.current_target()
        text = codegen.generate(program, target, checks=checks)
        if program.rewrite:  # its functions no longer have the text that they are named after
            objects = [
                codegen.compile_module(text.instructions, target, optimise=True),
                codegen.compile_module(text.programs, target, optimise=False),
            ]
        else:
            objects = codegen.compile_kernel(text.definitions, text.programs, target, threads)
        self._library = codegen.link(objects, machine.symbols(), set(text.entries.values()))
        twins = _Twins(text, target)
        self.name = program.name
        self.tables = program.tables
        self.check_tables = check_tables(program)
        self.programs = {
            kind: machine.CoreProgram(
                self._library.address_of(entry), text.frames[kind], partial(twins.address_of, kind)
            )
            for kind, entry in text.entries.items()
        }
        self.written_buffers = text.written_buffers
        self.may_write_any_buffer = text.may_write_any_buffer
        self.overwritten_buffers: set[int] = set()  # as of its last launch

    def most_blocks(self, cube_cores: int, vector_cores: int) -> int:
        """How many blocks these cores hold at once."""
        if CoreKind.CUBE not in self.programs:
            return vector_cores
        return min(cube_cores, vector_cores // 2) if CoreKind.VECTOR in self.programs else cube_cores
