"""The tables of older spellings, and the step that rewrites a call before its op sees it."""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import dataclass

from jumar.base.errors import InvalidArgument, NotSupported
from jumar.ir.builder import current
from jumar.ir.traits import Trait
from jumar.ops import versions
from jumar.ops.registry import Function, Op, op_of

_WITH_DIM = {
    **{name: name for name in ("sum", "prod", "argmax", "argmin")},
    **{f"expand_{name}": f"expand_{name}" for name in ("add", "sub", "mul", "div", "max", "min", "expdif")},
    **{"max": "maximum", "min": "minimum", "expand": "expand_add on a tile of zeros"},
}
_IR_BUILDERS = ("function", "program", "parse", "loads", "parse_program", "loads_program")
_AS_ORDER = "pass the axes as order=, descending to transpose"
_AS_SCALE = "pass it as scale=, and write a constant as the float that its bits stand for"

# What to write instead of each that does not work. `named` takes over those that do.
DROPPED_NAMES = {
    "KernelDef": "use what pl.jit returns",
    **dict.fromkeys(_IR_BUILDERS, "write a @pl.jit kernel, and plain functions for its helpers"),
    **{
        f"{axis}_{old}": f"use pl.{new} with dim={dim}"
        for dim, axis in enumerate(("row", "col"))
        for old, new in _WITH_DIM.items()
    },
}
DROPPED_KEYWORDS = {
    "tile_dims": _AS_ORDER,
    "is_transpose": _AS_ORDER,
    "pre_quant_scalar": _AS_SCALE,
    "fp_tile": _AS_SCALE,
}

# Those that work, and what to write instead. `runtime.old_names` serves the first, which are no calls.
SPELLINGS = {
    "TensorLayout": "use pl.Layout",
    "kernel": "use pl.jit",
    "simt.function": 'use pl.vector_function(mode="simt")',
}
NAMES: dict[str, Function] = {}  # as written after `pl.`


@dataclass(frozen=True)
class _Form:
    spelling: str
    is_used: Callable[[list[object], dict[str, object]], bool]
    rewrite: Function


_FORMS: dict[Function, list[_Form]] = {}


def note(spelling: str) -> None:
    versions.older_only(NotSupported, f"`{spelling}`", SPELLINGS[spelling])


def named(name: str, function: Function, *, like: Function | None = None) -> Function:
    """Makes a function the meaning of an older name. It has the traits of the op that it is `like`."""

    @functools.wraps(function)
    def call(*arguments: object, **keywords: object) -> object:
        if name in SPELLINGS:
            note(name)
        return function(*arguments, **keywords)

    model = op_of(like)
    call.jumar_op = Op(name, "", call, model.traits if model else Trait.NONE)  # type: ignore[attr-defined]
    NAMES[name] = call
    DROPPED_NAMES.pop(name, None)
    return call


def renamed(name: str, instead: str, *, like: Function | None = None) -> Callable[[Function], Function]:
    """`named`, as a decorator, for a name that the newest version rejects."""
    SPELLINGS[name] = instead
    return functools.partial(named, name, like=like)


def older_form(
    spelling: str,
    instead: str,
    *ops: Function,
    keywords: tuple[str, ...] = (),
    when: Callable[[list[object], dict[str, object]], bool] | None = None,
) -> Callable[[Function], Function]:
    """A call of one of `ops` that has one of the `keywords` becomes `rewrite(op, ...)`; so does one for whose
    arguments and keywords `when` holds."""

    def is_used(arguments: list[object], given: dict[str, object]) -> bool:
        return any(keyword in given for keyword in keywords) or bool(when and when(arguments, given))

    def register(rewrite: Function) -> Function:
        SPELLINGS[spelling] = instead
        for op in ops:
            _FORMS.setdefault(op, []).append(_Form(spelling, is_used, rewrite))
        return rewrite

    return register


def rewritten(op: Function, arguments: list[object], keywords: dict[str, object]) -> Function:
    """What to call with these arguments: the op itself, unless they are in an older form."""
    for keyword in keywords.keys() & DROPPED_KEYWORDS.keys():
        raise InvalidArgument(
            f"{current().call.op}: got an unexpected keyword argument '{keyword}'",
            hint=DROPPED_KEYWORDS[keyword],
        )
    for form in _FORMS.get(op, ()):
        if form.is_used(arguments, keywords):
            note(form.spelling)
            return functools.partial(form.rewrite, op)
    return op
