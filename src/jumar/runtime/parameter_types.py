"""What users write as the types of kernel parameters."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum
from typing import Any, NoReturn

from jumar.base.dtypes import DataType
from jumar.base.enums import Layout
from jumar.base.errors import InvalidType


class SizePolicy(Enum):
    DYNAMIC = "a run-time value"
    STATIC = "a constant: each size that occurs is compiled separately"

    def __repr__(self) -> str:
        return f"pl.{self.name}"


class Direction(Enum):
    Input = 0
    Output = 1


class MemRef:
    """A placement note in a `Tensor[...]` annotation. An argument's place is wherever the caller has it."""

    def __init__(self, *description: Any) -> None:
        self.description = description


@dataclass(frozen=True)
class Tensor:
    """`Tensor[[shape], dtype]`, optionally with a layout: a parameter that is a tensor in global memory.

    A size is a positive integer, `pl.DYNAMIC` or `pl.STATIC`. A final `...` makes the rest static.
    """

    shape: Any
    dtype: DataType
    layout: Layout | None = None

    def __class_getitem__(cls, items: Any) -> Tensor:
        if not isinstance(items, tuple) or len(items) < 2:
            raise InvalidType("pl.Tensor needs a shape and a dtype", hint="pl.Tensor[[64, 128], pl.DT_FP32]")
        shape, dtype, *extras = items
        for extra in extras:
            if not isinstance(extra, Layout | Direction | MemRef | None):
                raise InvalidType(
                    f"pl.Tensor takes a layout, pl.Input or pl.Output after its dtype, not {extra!r}"
                )
        return cls(shape, dtype, next((extra for extra in extras if isinstance(extra, Layout)), None))


@dataclass(frozen=True)
class Ptr:
    """`Ptr[dtype]`: a parameter that is only an address. `pl.make_tensor` gives it a shape."""

    dtype: DataType

    def __class_getitem__(cls, items: Any) -> Ptr:
        return cls(items[0] if isinstance(items, tuple) else items)


class Scalar:
    """Documents a helper's parameter. A kernel's scalar is annotated with its bare dtype."""

    def __class_getitem__(cls, dtype: DataType) -> NoReturn:
        raise InvalidType("pl.Scalar takes no dtype in brackets", hint=f"write pl.{dtype} alone")


class Tile:
    """`Tile[[shape], dtype]` documents a helper's parameter, and is not checked."""

    def __class_getitem__(cls, items: Any) -> type[Tile]:
        return cls
