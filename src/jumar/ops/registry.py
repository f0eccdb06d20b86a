"""The list of ops. The frontend calls a registered function instead of inlining its text."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar, cast

from jumar.base.dtypes import DataType
from jumar.ir.traits import Trait
from jumar.ir.values import Composite
from jumar.ops import checks

Function = Callable[..., Any]
Definition = TypeVar("Definition", bound=Function)
Types = Collection[DataType]


@dataclass(frozen=True)
class Op:
    name: str  # as written after `pl.`, such as "load", "system.bar_all" or "vf.add"
    family: str  # its heading in the op reference, and nothing more
    function: Function
    traits: Trait = Trait.NONE
    dtypes: Mapping[str, Types] = field(default_factory=dict)
    literals: Mapping[str, str] = field(default_factory=dict)
    in_threads: str = ""


OPS: dict[str, Op] = {}


def op(
    family: str,
    *,
    name: str = "",
    namespace: str = "",
    traits: Trait = Trait.NONE,
    shared: Trait = Trait.NONE,
    dtypes: Types | Mapping[str, Types] = (),
    literals: Mapping[str, str] | None = None,
    in_threads: str = "",
) -> Callable[[Definition], Definition]:
    """Registers the function, or class. Editors still show its signature.

    `dtypes` are the element types of its first operand, or of each that is named. The reference lists them,
    and a tile or register of another type is refused. A key that is no parameter, such as "src with dim=1",
    is left for the function to check. `literals` are its leading parameters that PyPTO Pro reads from the
    call's text, so that not even the name of a constant will do; each comes with the advice for that.
    `shared` are the traits of its whole namespace. `in_threads` says what SIMT code writes in its place.
    """

    def register(function: Definition) -> Definition:
        short_name = name or function.__name__
        by_operand: Mapping[str, Types] = {}
        if dtypes:
            parameters = list(inspect.signature(function).parameters)
            by_operand = dtypes if isinstance(dtypes, Mapping) else {parameters[0]: dtypes}
            function = cast(Definition, _checking(function, parameters, by_operand))
        full_name = f"{namespace}.{short_name}" if namespace else short_name
        entry = Op(full_name, family, function, traits | shared, by_operand, literals or {}, in_threads)
        OPS[full_name] = entry
        function.jumar_op = entry  # type: ignore[attr-defined]
        return function

    return register


def _checking(function: Function, parameters: list[str], dtypes: Mapping[str, Types]) -> Function:
    @functools.wraps(function)
    def checked(*arguments: object, **keywords: object) -> object:
        for parameter, value in (*zip(parameters, arguments, strict=False), *keywords.items()):
            if parameter in dtypes and isinstance(value, Composite) and hasattr(value, "dtype"):
                checks.dtype(value, parameter, dtypes[parameter])
        return function(*arguments, **keywords)

    return checked


def op_of(function: object) -> Op | None:
    entry = getattr(function, "jumar_op", None)
    return entry if isinstance(entry, Op) else None


def is_op(function: object) -> bool:
    return op_of(function) is not None
