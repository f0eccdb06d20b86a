"""Rewrites a call that passes its arguments as an older release took them."""

from __future__ import annotations

import inspect
from types import FunctionType
from typing import Any

from jumar.base.errors import InvalidArgument
from jumar.ir.values import Tensor
from jumar.ops.removed import use_of

_TRANSFERS = ("load", "load_tile", "store", "store_tile", "move")
_NOW_SCALE = ("pre_quant_scalar", "fp_tile")
_NEVER_BY_NAME = ("bias_tile",)


def update(name: str, function: FunctionType, arguments: list[Any], keywords: dict[str, Any]) -> None:
    """Changes `arguments` and `keywords` in place."""
    _take_operands_by_name(function, arguments, keywords)
    if name not in _TRANSFERS:
        return
    for keyword in keywords.keys() & _NOW_SCALE:
        raise InvalidArgument(
            f"{name}: got an unexpected keyword argument '{keyword}'",
            hint="pass it as scale=, and write a constant as the float that its bits stand for",
        )
    tensor = next((argument for argument in arguments if isinstance(argument, Tensor)), None)
    if tensor and "order" not in keywords and keywords.keys() & {"tile_dims", "is_transpose"}:
        use_of("load/store(tile_dims=, is_transpose=)")
        keywords["order"] = keywords.pop("tile_dims", None)
        if keywords.pop("is_transpose", False):
            keywords["order"] = (keywords["order"] or [tensor.rank - 2, tensor.rank - 1])[::-1]


def _take_operands_by_name(function: FunctionType, arguments: list[Any], keywords: dict[str, Any]) -> None:
    code = function.__code__
    for name in code.co_varnames[len(arguments) : code.co_posonlyargcount]:
        if name not in keywords or name in _NEVER_BY_NAME or code.co_flags & inspect.CO_VARKEYWORDS:
            return
        use_of("passing an op's leading operands by name")
        arguments.append(keywords.pop(name))
