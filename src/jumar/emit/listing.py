"""Reads back the text of a function that `jumar.emit` wrote."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

# The machine's functions that give a pointer into a tile or tensor.
OPENERS = frozenset({"jumar_access", "jumar_memory", "jumar_thread_access"})
FRAME, SHARED = "%frame", "%shared"

_TYPE = r"<\d+ x \w+>|\w+"
_STATEMENT = re.compile(r"(?:(%\S+) = )?(; \w+|\w+) ?(.*)")
_CALL = re.compile(rf"({_TYPE}) @([\w.]+)\((.*)\)")
_ITEM = re.compile(r"(?:<[^>]*>|\([^)]*\)|[^,<(])+")
_OPERAND = re.compile(rf"({_TYPE}) (?:align \d+ )?(.+)")
_CASTS = {"trunc", "zext", "sext", "fptrunc", "fpext", "fptoui", "fptosi", "uitofp", "sitofp", "bitcast"}
_CASTS |= {"ptrtoint", "inttoptr"}
_PAIRS = {"add", "sub", "mul", "sdiv", "udiv", "and", "or", "xor", "shl", "lshr", "ashr", "icmp", "fcmp"}
_PAIRS |= {"fadd", "fsub", "fmul", "fdiv", "frem"}
_LISTS = {"select", "fneg", "shufflevector", "insertelement", "extractelement", "freeze"}
_LISTS |= {"; uses", "; note", "; offset"}
KEEP_ADDRESS = {"getelementptr", "ptrtoint", "inttoptr", "add", "sub", "select"}


class Operand(NamedTuple):
    type: str
    text: str


@dataclass(frozen=True)
class Statement:
    """`detail` is a call's function or a comparison's predicate. `type` is the result's, if it is stated."""

    line: str
    result: str = ""
    opcode: str = ""
    operands: tuple[Operand, ...] = ()
    type: str = ""
    detail: str = ""

    @property
    def source(self) -> Operand | None:
        """The pointer that it loads through."""
        is_load = self.opcode == "load" or self.detail.startswith(("llvm.masked.load", "llvm.masked.gather"))
        return self.operands[0] if is_load else None


def lanes_of(type_: str) -> int:
    return int(type_[1:].partition(" ")[0]) if type_.startswith("<") else 0


def element_of(type_: str) -> str:
    return type_.rpartition(" ")[2].removesuffix(">")


def _operands(text: str) -> tuple[Operand, ...]:
    items = (_OPERAND.fullmatch(item.strip()) for item in _ITEM.findall(text))
    return tuple(Operand(*item.groups()) for item in items if item and item[1] != "align")


def parse(line: str) -> Statement:
    match = None if line.endswith(":") else _STATEMENT.fullmatch(line)
    if not match:
        return Statement(line)
    result, opcode, rest = match.groups("")
    if opcode == "call" and (call := _CALL.fullmatch(rest)):
        return Statement(line, result, opcode, _operands(call[3]), call[1], call[2])
    if opcode in _CASTS:
        operand, _, type_ = rest.rpartition(" to ")
        return Statement(line, result, opcode, _operands(operand), type_)
    if opcode in _PAIRS:
        detail, _, rest = rest.partition(" ") if opcode.endswith("cmp") else ("", "", rest)
        first, second = _ITEM.findall(rest)
        [left] = _operands(first)
        return Statement(line, result, opcode, (left, Operand(left.type, second.strip())), detail=detail)
    if opcode in ("load", "getelementptr", "alloca"):
        type_, _, rest = rest.partition(", ")
        return Statement(line, result, opcode, _operands(rest), type_)
    return Statement(line, result, opcode, _operands(rest) if opcode in _LISTS or opcode == "store" else ())


def variables_of(statements: Iterable[Statement]) -> set[str]:
    """The places of the function's `Variable`s."""
    return {each.result for each in statements if each.opcode == "alloca" and not each.type.startswith("[")}


def reached(statements: list[Statement], starts: Iterable[str], only: set[str] | None = None) -> set[str]:
    """The values and variables that `starts` flow into, through any opcode or `only` those."""
    variables = variables_of(statements)
    users: dict[str, list[str]] = defaultdict(list)
    for each in statements:
        if each.opcode == "store" and each.operands[1].text in variables:
            users[each.operands[0].text].append(each.operands[1].text)
        elif only is None or each.opcode in only or (each.source and each.source.text in variables):
            for operand in each.operands:
                users[operand.text].append(each.result)
    found, waiting = set(), list(starts)
    while waiting:
        name = waiting.pop()
        if name and name not in found:
            found.add(name)
            waiting += users[name]
    return found


def is_shared_address(statement: Statement) -> bool:
    """A thread reaches the lanes' offers through this number, and the words after them directly."""
    return statement.opcode == "ptrtoint" and statement.operands[0].text == SHARED
