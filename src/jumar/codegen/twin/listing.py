"""Where addresses and marked values can flow in a function."""

from __future__ import annotations

import re
from collections.abc import Iterator

from jumar.base.errors import CodegenInner
from jumar.emit.listing import FRAME, KEEP_ADDRESS, OPENERS, is_shared_address, parse, reached, variables_of
from jumar.ir.marks import JUNK

_SCRATCH = re.compile(r"\[(\d+) x i8\]")


class Listing:
    """The statements, and which of the function's variables can ever hold an address or a marked value."""

    def __init__(self, body: str) -> None:
        self.statements = [parse(line) for line in body.splitlines()]
        for each in self.statements:
            if each.result and not (each.operands or each.type):
                raise CodegenInner(
                    f"marks cannot be followed through `{each.line}`", hint="please report this"
                )
        # What the machine itself reads or writes has no marks.
        lent = {
            operand.text
            for each in self.statements
            if each.detail.startswith("jumar_")
            for operand in each.operands
        }
        allocas = [each for each in self.statements if each.opcode == "alloca"]
        self.scratch = {
            each.result: int(size[1])
            for each in allocas
            if (size := _SCRATCH.fullmatch(each.type)) and each.result not in lent
        }
        self.variables = variables_of(allocas)
        self.addresses = reached(self.statements, self._first_addresses(), only=KEEP_ADDRESS)
        loads = (each for each in self.statements if each.source and each.source.text not in self.variables)
        sources = [each for each in loads if each.operands[0].text in self.addresses]
        sources += [each for each in self.statements if each.detail == JUNK]
        self.markable = reached(self.statements, (each.result for each in sources))

    def _first_addresses(self) -> Iterator[str]:
        yield from (FRAME, *self.scratch)
        for each in self.statements:
            if each.detail in OPENERS or is_shared_address(each):
                yield each.result
