"""What no version of PyPTO Pro compiles in SIMT code."""

from __future__ import annotations

from jumar.base.dtypes import DataType
from jumar.base.errors import InvalidType, InvalidVal, NotSupported
from jumar.ir.values import Tensor, Tile
from jumar.ops import checks
from jumar.ops.scalar import dtype_of, is_scalar

_INSTEAD = {
    **dict.fromkeys(("const", "astype"), "use pl.simt.cast"),
    **dict.fromkeys(("getval", "setval"), "use a subscript"),
    **dict.fromkeys(
        ("printf", "pto_assert"), "store the value in a tensor, or stop there with `breakpoint()`"
    ),
    **{name: f"use pl.simt.{name}" for name in ("min", "max", "ceil", "floor")},
    **{f"scalar_{name}": f"use pl.simt.{name}" for name in ("abs", "ceil", "floor")},
    "ceildiv": "write (a + b - 1) // b",
    "get_block_idx": "use pl.simt.block_idx().x",
    "get_block_num": "use pl.simt.grid_dim().x",
}


def check_op(name: str) -> None:
    if name != "range" and not name.startswith("simt."):
        hint = _INSTEAD.get(name, "a thread has only pl.range and pl.simt; do the rest before its launch")
        raise NotSupported(f"{name} is not supported inside a SIMT function", hint=hint)


def check_argument(value: object, name: str) -> None:
    if not is_scalar(value) and not isinstance(value, Tile | Tensor):
        raise InvalidVal(
            f"the parameter `{name}` of SIMT code cannot be {checks.describe(value)}",
            hint="pass scalars, tensors and tiles, one by one",
        )


def check_result(value: object) -> None:
    if value is not None and not is_scalar(value):
        raise InvalidVal(
            f"a SIMT helper's result cannot be {checks.describe(value)}", hint="return one scalar"
        )


def check_literal(value: object, name: str, dtype: DataType) -> None:
    if dtype_of(value) is not dtype:
        raise InvalidType(
            f"{checks.subject(name)} is the {dtype_of(value)} literal {value}, and the operands are {dtype}",
            hint=f"give it that type with pl.simt.cast({value}, pl.{dtype})",
        )
