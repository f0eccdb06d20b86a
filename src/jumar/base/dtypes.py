"""Element types."""

from __future__ import annotations

from enum import Enum


class DataType(Enum):
    """Each member is (NumPy's or ml_dtypes' name where there is one, category, bits)."""

    BOOL = ("bool", "bool", 8)
    INT4 = ("int4", "signed", 4)
    INT8 = ("int8", "signed", 8)
    INT16 = ("int16", "signed", 16)
    INT32 = ("int32", "signed", 32)
    INT64 = ("int64", "signed", 64)
    UINT4 = ("uint4", "unsigned", 4)
    UINT8 = ("uint8", "unsigned", 8)
    UINT16 = ("uint16", "unsigned", 16)
    UINT32 = ("uint32", "unsigned", 32)
    UINT64 = ("uint64", "unsigned", 64)
    FP16 = ("float16", "float", 16)
    BF16 = ("bfloat16", "float", 16)
    FP32 = ("float32", "float", 32)
    FP64 = ("float64", "float", 64)  # for intermediate results: the language has no name for it
    HF4 = ("hifloat4", "float", 4)
    HF8 = ("hifloat8", "float", 8)
    FP4 = ("float4", "float", 4)
    FP4E2M1 = ("float4_e2m1fn", "float", 4)
    FP4E1M2 = ("float4_e1m2", "float", 4)
    FP8E4M3FN = ("float8_e4m3fn", "float", 8)
    FP8E5M2 = ("float8_e5m2", "float", 8)
    FP8E8M0 = ("float8_e8m0fnu", "float", 8)

    def __init__(self, array_name: str, category: str, bits: int) -> None:
        self.array_name = array_name
        self.bits = bits
        self.size = max(1, bits // 8)
        self.floating = category == "float"
        self.signed = category == "signed"
        self.unsigned = category == "unsigned"
        self.integer = self.signed or self.unsigned

    __hash__ = object.__hash__  # Enum's hashes the name in Python, and the emitter looks types up often

    def __repr__(self) -> str:
        return f"DT_{self.name}"

    __str__ = __repr__

    @property
    def bounds(self) -> tuple[int, int]:
        """The least and greatest value of an integer type."""
        if self is DataType.BOOL:
            return 0, 1
        if self.signed:
            return -(1 << (self.bits - 1)), (1 << (self.bits - 1)) - 1
        return 0, (1 << self.bits) - 1

    def wrap(self, value: int) -> int:
        """The value of this integer type that has the same low bits."""
        low, high = self.bounds
        return (value - low) % (high - low + 1) + low

    # Upstream's spellings, which kernels call at compile time.
    def get_bit(self) -> int:
        return self.bits

    def is_float(self) -> bool:
        return self.floating

    def is_int(self) -> bool:
        return self.integer

    def is_signed_int(self) -> bool:
        return self.signed

    def is_unsigned_int(self) -> bool:
        return self.unsigned


def integer_type(bits: int, *, signed: bool = False) -> DataType:
    return DataType[f"{'' if signed else 'U'}INT{bits}"]


BOOL, INT4, UINT4 = DataType.BOOL, DataType.INT4, DataType.UINT4
INT8, INT16, INT32, INT64 = DataType.INT8, DataType.INT16, DataType.INT32, DataType.INT64
UINT8, UINT16, UINT32, UINT64 = DataType.UINT8, DataType.UINT16, DataType.UINT32, DataType.UINT64
FP16, BF16, FP32, FP64 = DataType.FP16, DataType.BF16, DataType.FP32, DataType.FP64
HF8, FP8E4M3FN, FP8E5M2, FP8E8M0 = DataType.HF8, DataType.FP8E4M3FN, DataType.FP8E5M2, DataType.FP8E8M0
HF4, FP4, FP4E2M1, FP4E1M2 = DataType.HF4, DataType.FP4, DataType.FP4E2M1, DataType.FP4E1M2
