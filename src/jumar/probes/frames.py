"""Reads a paused scalar program's values from its frame, so that a stop needs no code for each name."""

from __future__ import annotations

import ctypes
from dataclasses import dataclass, field
from typing import Any

from jumar.base.enums import Space
from jumar.emit import Emitter, Module, Target, Value
from jumar.emit.emitter import WORD
from jumar.emit.formats import encode
from jumar.emit.function import Function
from jumar.ir.builder import current
from jumar.ir.expr import AddressOf, Apply, Array, Const, Element, Expr, Slot, Var
from jumar.ir.sites import HookCall
from jumar.probes import session
from jumar.probes.views import Reader, Views, words_of

_Root = Var | Array | Slot | Space


@dataclass(eq=False)
class Frames:
    """For one kind of core. A core that starts passes on where each root is, or a slot's value."""

    roots: dict[_Root, None] = field(default_factory=dict)
    passed: list[Expr | Space] = field(default_factory=list)
    views: dict[int, View] = field(default_factory=dict)  # by the id() of the value

    def add_start(self) -> None:
        current().inline(_start, self.passed, frames=self)

    def view(self, value: Any) -> View:
        if id(value) not in self.views:
            views = Views()
            self.views[id(value)] = View(value, views.reader(value), views.items)
            for item in views.items:
                self._add_roots(item)
        return self.views[id(value)]

    def _add_roots(self, item: Expr | Array | Space) -> None:
        if isinstance(item, Apply | Element):
            for part in item.arguments if isinstance(item, Apply) else (item.array, item.index):
                self._add_roots(part)
        elif isinstance(item, _Root) and item not in self.roots:
            self.roots[item] = None
            self.passed.append(AddressOf(item) if isinstance(item, Var | Array) else item)

    def __call__(self, call: HookCall) -> None:
        session.current().notes[Frames, call.core] = dict(zip(self.roots, call.values, strict=True))


def _start(e: Emitter, passed: list[Any], *, frames: Frames) -> None:
    e.hook(frames, *words_of(e, passed))


@dataclass(frozen=True, eq=False)
class View:
    value: Any
    reader: Reader
    items: list[Expr | Space]

    def read(self, core: str) -> Any:
        evaluation = _Evaluation(session.current().notes[Frames, core])
        return self.reader(map(evaluation.word, self.items))


class _Evaluation:
    """Formulas only work out indices here, which the emitter folds when their arguments are constants."""

    def __init__(self, roots: dict[_Root, int]) -> None:
        self.roots = roots
        self.function = Function(Module(Target("", "", "")))

    def word(self, item: Expr | Space) -> int:
        if isinstance(item, Const):
            return encode(item.value, item.dtype) if item.dtype.floating else int(item.value)
        if isinstance(item, Apply):
            return item.formula(*map(self._constant, item.arguments)).constant
        if isinstance(item, Slot | Space):
            return self.roots[item]
        if isinstance(item, Var):
            address = self.roots[item]
        else:
            assert isinstance(item, Element)
            last = max(len(item.array.initial) - 1, 0)
            address = self.roots[item.array] + WORD * min(self.word(item.index) % (1 << 64), last)
        is_signed = item.dtype.signed and not item.dtype.floating
        return int.from_bytes(ctypes.string_at(address, item.dtype.size), "little", signed=is_signed)

    def _constant(self, expression: Expr) -> Value:
        return self.function.constant(expression.dtype, self.word(expression))
