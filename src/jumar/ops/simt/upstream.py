"""SIMT code that Jumar can run and PyPTO Pro's compiler rejects: a warning, or an error under `--strict`."""

from __future__ import annotations

from typing import Any

from jumar.base.dtypes import DataType
from jumar.base.errors import InvalidType, InvalidVal, NotSupported
from jumar.ir.builder import current
from jumar.ir.values import Tensor, Tile
from jumar.ops import checks
from jumar.ops.portability import reject
from jumar.ops.scalar import dtype_of, is_scalar

_INSTEAD = {
    **dict.fromkeys(("const", "astype"), "use pl.simt.cast"),
    **dict.fromkeys(("getval", "setval"), "use a subscript"),
    **dict.fromkeys(("printf", "pto_assert"), "take it out before you build for the chip"),
    **{name: f"use pl.simt.{name}" for name in ("min", "max", "ceil", "floor")},
    **{f"scalar_{name}": f"use pl.simt.{name}" for name in ("abs", "ceil", "floor")},
    "ceildiv": "write (a + b - 1) // b",
    "get_block_idx": "use pl.simt.block_idx().x",
    "get_block_num": "use pl.simt.grid_dim().x",
}


def check_op(name: str) -> None:
    if name != "range" and not name.startswith("simt."):
        hint = _INSTEAD.get(name, "a thread has only pl.range and pl.simt; do the rest before its launch")
        reject(NotSupported, f"{name} in SIMT code", hint)


def check_argument(value: Any, name: str) -> None:
    if not is_scalar(value) and not isinstance(value, Tile | Tensor):
        what = f"{checks.describe(value)} as the parameter `{name}` of SIMT code"
        reject(InvalidVal, what, "pass scalars, tensors and tiles, one by one")


def check_result(value: Any) -> None:
    if value is not None and not is_scalar(value):
        reject(InvalidVal, f"{checks.describe(value)} as a SIMT helper's result", "return one scalar")


def check_literal(value: Any, name: str, dtype: DataType) -> None:
    if dtype_of(value) is not dtype:
        what = f"the {dtype_of(value)} literal {value} as `{name}` of {current().call.op} on {dtype}"
        reject(InvalidType, what, f"give it that type with pl.simt.cast({value}, pl.{dtype})")
