"""Atomic operations on one element of a tile or a tensor."""

from __future__ import annotations

import inspect
import operator
from collections.abc import Callable, Collection
from typing import Any

from jumar.base.dtypes import FP32, INT32, INT64, UINT32, UINT64, DataType
from jumar.base.errors import InvalidType
from jumar.ir.expr import Expr
from jumar.ir.threads import Kind
from jumar.ir.traits import Trait
from jumar.ir.values import Tensor, Tile
from jumar.ops import checks, formulas
from jumar.ops.access import atomics as scalar_unit
from jumar.ops.access.elements import offset_of
from jumar.ops.simt.floats import greater, lesser
from jumar.ops.simt.operands import HALVES, alike, require_type
from jumar.ops.simt.state import function, simt_op

_UNSIGNED = (UINT32, UINT64)
_INTEGERS = (*_UNSIGNED, INT32, INT64)
_WORDS = (*_INTEGERS, FP32)
_NUMBERS = (*_WORDS, *HALVES)


def _atomic(
    name: str, meaning: str, formula: formulas.Formula, allowed: Collection[DataType], operands: str = "value"
) -> Callable[..., Any]:
    kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
    signature = inspect.Signature(
        [inspect.Parameter(each, kind) for each in f"target offset {operands}".split()]
    )

    def update(*arguments: object, **keywords: object) -> Expr | None:
        function()
        if arguments and not isinstance(arguments[0], Tile | Tensor):
            raise InvalidType(
                f"{checks.subject('target')} must be a Tile or Tensor, got {checks.describe(arguments[0])}",
                hint="write (target, [i, j], value) instead of (target[i, j], value)",
            )
        values = signature.bind(*arguments, **keywords).arguments
        target, offset = values.pop("target"), values.pop("offset")
        checks.integers(offset, "offset")
        for index in offset:
            checks.refuse_bool(index, "each index in offset")
        position = offset_of(target, offset)
        usable = [dtype for dtype in allowed if dtype.bits < 64 or isinstance(target, Tensor)]
        dtype = require_type(target, "target", usable)
        typed, needs_old = alike([dtype], **values), formula is not scalar_unit.exchange
        old = function().access(Kind.ATOMIC, target, position, typed, formula, needs_old=needs_old)
        return None if dtype in HALVES else old

    update.__name__ = update.__qualname__ = name
    update.__doc__ = f"{meaning} `offset` lists one index per dimension. It returns the old element" + (
        ", except for FP16 and BF16." if allowed is _NUMBERS else "."
    )
    update.__signature__ = signature  # type: ignore[attr-defined]
    return simt_op("SIMT atomics", traits=Trait.ATOMIC, dtypes={"": allowed})(update)


atomic_add = _atomic("atomic_add", "Adds `value` to an element.", formulas.add, _NUMBERS)
atomic_sub = _atomic("atomic_sub", "Subtracts `value` from an element.", formulas.sub, _WORDS)
atomic_max = _atomic("atomic_max", "Keeps the greater of an element and `value`.", greater, _NUMBERS)
atomic_min = _atomic("atomic_min", "Keeps the lesser of an element and `value`.", lesser, _NUMBERS)
atomic_and = _atomic("atomic_and", "Clears the bits that are clear in `value`.", operator.and_, _INTEGERS)
atomic_or = _atomic("atomic_or", "Sets the bits that are set in `value`.", operator.or_, _INTEGERS)
atomic_xor = _atomic("atomic_xor", "Flips the bits that are set in `value`.", operator.xor, _INTEGERS)
atomic_exch = _atomic("atomic_exch", "Writes `value`.", scalar_unit.exchange, _WORDS)
atomic_inc = _atomic(
    "atomic_inc", "Counts up, from `limit` or above round to 0.", scalar_unit.increment, _UNSIGNED, "limit"
)
atomic_dec = _atomic(
    "atomic_dec",
    "Counts down, from 0 or above `limit` to `limit`.",
    scalar_unit.decrement,
    _UNSIGNED,
    "limit",
)
atomic_cas = _atomic(
    "atomic_cas",
    "Writes `value` if the element has the bits of `compare`.",
    scalar_unit.compare_and_swap,
    _WORDS,
    "compare value",
)
