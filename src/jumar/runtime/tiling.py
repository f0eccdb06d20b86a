"""Tiling keys and datatype keys: the dictionaries in a launch's brackets, which become constants."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable, Iterator
from typing import Any

from jumar.base.dtypes import DataType
from jumar.base.errors import InvalidArgument, InvalidType, InvalidVal, OutOfRange

MAX_KEY_BITS = 64


class TilingKeyField:
    """One field of a tiling-key class. In the kernel, its name is a constant with one of `values`."""

    def __init__(self, *, bits: int, values: Iterable[int]) -> None:
        self.bits = bits
        self.values = tuple(values)


class TilingKeySchema:
    def __init__(self, key_class: type) -> None:
        if not isinstance(key_class, type):
            raise InvalidArgument(f"tiling_key must be a class, got {type(key_class).__name__}")
        self.name = key_class.__name__
        self.fields = {name: f for name, f in vars(key_class).items() if isinstance(f, TilingKeyField)}
        if not self.fields:
            raise InvalidArgument(f"the tiling key {self.name} has no TilingKeyField")
        for name, field in self.fields.items():
            _check_field(f"{self.name}.{name}", field)
        bits = sum(field.bits for field in self.fields.values())
        if bits > MAX_KEY_BITS:
            raise OutOfRange(f"the tiling key {self.name} has {bits} bits, and the limit is {MAX_KEY_BITS}")
        self._is_valid = getattr(object.__new__(key_class), "is_valid", lambda values: True)
        if not callable(self._is_valid):
            raise InvalidArgument(f"{self.name}.is_valid must be a method")

    @property
    def combinations(self) -> int:
        return math.prod(len(field.values) for field in self.fields.values())

    def legal_keys(self) -> Iterator[dict[str, int]]:
        for values in itertools.product(*(field.values for field in self.fields.values())):
            if self._is_valid(values):
                yield dict(zip(self.fields, values, strict=True))

    def constants(self, key: Any) -> dict[str, int]:
        if not isinstance(key, dict) or set(key) != set(self.fields):
            raise InvalidArgument(
                f"the tiling key must be a dict with the fields {list(self.fields)}, got {key!r}"
            )
        for name, field in self.fields.items():
            if key[name] not in field.values:
                raise InvalidVal(
                    f"the tiling key's {name} cannot be {key[name]!r}",
                    hint=f"use one of {list(field.values)}",
                )
        constants = {name: int(key[name]) for name in self.fields}
        if not self._is_valid(tuple(constants.values())):
            raise InvalidVal(f"{self.name}.is_valid rejects the tiling key {key}")
        return constants


def _check_field(name: str, field: TilingKeyField) -> None:
    if type(field.bits) is not int or not 0 < field.bits <= MAX_KEY_BITS:
        raise OutOfRange(f"{name} must have 1 to {MAX_KEY_BITS} bits, got {field.bits!r}")
    integers = all(isinstance(value, int) and not isinstance(value, bool) for value in field.values)
    if not (field.values and integers and len(set(field.values)) == len(field.values)):
        raise InvalidVal(f"the values of {name} must be one or more unique integers, got {field.values}")
    if len(field.values) > 1 << field.bits:
        raise OutOfRange(f"{name} has {len(field.values)} values, more than its {field.bits} bits can number")


class DatatypeSchema:
    """Maps parameters to the names by which the kernel knows their dtypes."""

    def __init__(self, names: Any) -> None:
        texts = [*names, *names.values()] if isinstance(names, dict) else []
        if not texts or not all(isinstance(text, str) and text.isidentifier() for text in texts):
            raise InvalidArgument(
                f"datatype must map parameter names to dtype names, got {names!r}",
                hint='for example datatype={"x": "io_dtype"}',
            )
        self.names: dict[str, str] = names

    def constants(self, key: Any) -> dict[str, DataType]:
        if not isinstance(key, dict) or set(key) != set(self.names):
            raise InvalidArgument(f"the datatype key must be a dict of {list(self.names)}, got {key!r}")
        constants: dict[str, DataType] = {}
        for parameter, name in self.names.items():
            dtype = key[parameter]
            if not isinstance(dtype, DataType):
                raise InvalidType(f"the datatype of {parameter} must be a pl.DT_* type, got {dtype!r}")
            if constants.setdefault(name, dtype) is not dtype:
                raise InvalidVal(f"the parameters that share {name} disagree: {constants[name]} and {dtype}")
        return constants
