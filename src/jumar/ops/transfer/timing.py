"""Estimated cycles of transfers."""

from jumar.base.dtypes import DataType
from jumar.emit import Value
from jumar.emit.tiles import bytes_of
from jumar.ir import rates


def transfer_cycles(elements: Value, dtype: DataType, bus_bytes: int = rates.BUS_BYTES) -> Value:
    return bytes_of(elements, dtype) // bus_bytes + rates.TRANSFER_START
