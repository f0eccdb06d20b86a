"""What no version of PyPTO Pro compiles in SIMT code."""

from __future__ import annotations

from jumar.base.dtypes import DataType
from jumar.base.errors import InvalidType, InvalidVal
from jumar.ir.values import Tensor, Tile
from jumar.ops import checks
from jumar.ops.scalar import dtype_of, is_scalar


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
