"""Names from outside a kernel's text, and the record of which of them it read."""

from __future__ import annotations

import builtins
from collections.abc import Iterator, Mapping
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any

from jumar.ops.registry import is_op
from jumar.ops.structure import VectorFunction

ABSENT: Any = object()


class _Cell:
    """A closure cell, seen as a namespace."""

    def __init__(self, cell: CellType) -> None:
        self.cell = cell

    def get(self, _name: str, default: Any) -> Any:
        try:
            return self.cell.cell_contents
        except ValueError:
            return default


class Dependencies:
    """The globals, closure values and attributes that went into a program."""

    def __init__(self) -> None:
        self._reads: dict[tuple[int, str], tuple[Mapping[str, Any] | _Cell, str, Any]] = {}

    def changed(self) -> bool:
        """Whether any has been bound to another value since."""
        for namespace, name, value in self._reads.values():
            now = namespace.get(name, ABSENT)
            if now is not value and not (type(now) is type(value) in (int, float, str) and now == value):
                return True
        return False

    def outer(self, function: FunctionType, name: str) -> Any:
        """What the name means in the function when it is not a local; `ABSENT` if nothing."""
        free = function.__code__.co_freevars
        if name in free and function.__closure__:
            cell = function.__closure__[free.index(name)]
            return self._read(cell, _Cell(cell), name)
        value = self._read(function.__globals__, function.__globals__, name)
        return getattr(builtins, name, ABSENT) if value is ABSENT else value

    def attribute(self, owner: object, name: str) -> None:
        namespace = getattr(owner, "__dict__", None)
        if namespace is not None and name in namespace and not belongs_to_language(owner):
            self._read(owner, namespace, name)

    def everything_in(self, function: FunctionType, arguments: list[Any]) -> None:
        """Records whatever the function could read, for one that runs as plain Python."""
        reads = [(name, self.outer(reached, name)) for reached, name, _ in reachable_names(function)]
        names = {name for name, _ in reads}
        for owner in (*arguments, *(value for _, value in reads)):
            for name in names.intersection(getattr(owner, "__dict__", ())):
                self.attribute(owner, name)

    def _read(self, owner: object, namespace: Mapping[str, Any] | _Cell, name: str) -> Any:
        value = namespace.get(name, ABSENT)
        self._reads[id(owner), name] = namespace, name, value
        return value


def belongs_to_language(value: object) -> bool:
    module = value.__name__ if isinstance(value, ModuleType) else getattr(value, "__module__", None)
    return isinstance(module, str) and module.partition(".")[0] in ("jumar", "pypto_pro")


def reachable_names(function: FunctionType) -> Iterator[tuple[FunctionType, str, Any]]:
    """Each outer name or attribute in the function, and in the functions that it names, with its value."""
    pending, seen, scratch = [function], {function}, Dependencies()
    while pending:
        reached = pending.pop()
        for name in _names_in(reached.__code__):
            value = scratch.outer(reached, name)
            yield reached, name, value
            callee = value.function if isinstance(value, VectorFunction) else value
            if isinstance(callee, FunctionType) and callee not in seen and not is_op(callee):
                seen.add(callee)
                pending.append(callee)


def _names_in(code: CodeType) -> Iterator[str]:
    yield from (*code.co_names, *code.co_freevars)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names_in(constant)
