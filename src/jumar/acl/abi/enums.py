"""The C enumerations, and what each data type is in memory."""

from __future__ import annotations

from enum import IntEnum, IntFlag
from typing import TYPE_CHECKING, Any

from jumar.acl.abi.status import AclError

if TYPE_CHECKING:
    import numpy as np


class DataType(IntEnum):
    """`aclDataType`, without the `ACL_` prefix."""

    DT_UNDEFINED = -1
    FLOAT = 0
    FLOAT16 = 1
    INT8 = 2
    INT32 = 3
    UINT8 = 4
    INT16 = 6
    UINT16 = 7
    UINT32 = 8
    INT64 = 9
    UINT64 = 10
    DOUBLE = 11
    BOOL = 12
    STRING = 13
    COMPLEX64 = 16
    COMPLEX128 = 17
    BF16 = 27
    INT4 = 29
    UINT1 = 30
    COMPLEX32 = 33
    HIFLOAT8 = 34
    FLOAT8_E5M2 = 35
    FLOAT8_E4M3FN = 36
    FLOAT8_E8M0 = 37
    FLOAT6_E3M2 = 38
    FLOAT6_E2M3 = 39
    FLOAT4_E2M1 = 40
    FLOAT4_E1M2 = 41

    @classmethod
    def _missing_(cls, value: object) -> DataType:
        return cls.DT_UNDEFINED

    @property
    def c_name(self) -> str:
        return f"ACL_{self.name}"

    @property
    def bits(self) -> int:
        """The width of an element; 0 where it has none."""
        return _STORAGE[self][0]

    @property
    def numpy(self) -> np.dtype[Any]:
        import numpy as np

        name = _STORAGE[self][1]
        if name is None:
            raise AclError(f"Jumar does not compute with {self.c_name}.")
        if not hasattr(np, name):
            import ml_dtypes

            return np.dtype(getattr(ml_dtypes, name))
        return np.dtype(name)

    @classmethod
    def of(cls, dtype: Any) -> DataType:
        """The member for a member, its number, or a NumPy or torch type."""
        if isinstance(dtype, int):
            return cls(dtype)
        import numpy as np

        name = dtype.type.__name__ if isinstance(dtype, np.dtype) else str(dtype).removeprefix("torch.")
        member = BY_NUMPY_NAME.get(name)
        if member is None:
            member = BY_NUMPY_NAME.get(np.dtype(dtype).name)
        if member is None:
            raise AclError(f"No aclDataType matches {dtype}.")
        return member


_STORAGE: dict[DataType, tuple[int, str | None]] = {
    DataType.DT_UNDEFINED: (0, None),
    DataType.FLOAT: (32, "float32"),
    DataType.FLOAT16: (16, "float16"),
    DataType.INT8: (8, "int8"),
    DataType.INT32: (32, "int32"),
    DataType.UINT8: (8, "uint8"),
    DataType.INT16: (16, "int16"),
    DataType.UINT16: (16, "uint16"),
    DataType.UINT32: (32, "uint32"),
    DataType.INT64: (64, "int64"),
    DataType.UINT64: (64, "uint64"),
    DataType.DOUBLE: (64, "float64"),
    DataType.BOOL: (8, "bool"),
    DataType.STRING: (0, None),
    DataType.COMPLEX64: (64, "complex64"),
    DataType.COMPLEX128: (128, "complex128"),
    DataType.BF16: (16, "bfloat16"),
    DataType.INT4: (4, None),
    DataType.UINT1: (1, None),
    DataType.COMPLEX32: (32, None),
    DataType.HIFLOAT8: (8, None),
    DataType.FLOAT8_E5M2: (8, "float8_e5m2"),
    DataType.FLOAT8_E4M3FN: (8, "float8_e4m3fn"),
    DataType.FLOAT8_E8M0: (8, "float8_e8m0fnu"),
    DataType.FLOAT6_E3M2: (6, None),
    DataType.FLOAT6_E2M3: (6, None),
    DataType.FLOAT4_E2M1: (4, None),
    DataType.FLOAT4_E1M2: (4, None),
}
BY_NUMPY_NAME = {name: member for member, (_, name) in _STORAGE.items() if name}


class Format(IntEnum):
    """`aclFormat`, without the `ACL_FORMAT_` prefix."""

    UNDEFINED = -1
    NCHW = 0
    NHWC = 1
    ND = 2
    NC1HWC0 = 3
    FRACTAL_Z = 4
    NC1HWC0_C04 = 12
    HWCN = 16
    NDHWC = 27
    FRACTAL_NZ = 29
    NCDHW = 30
    NDC1HWC0 = 32
    FRACTAL_Z_3D = 33
    NC = 35
    NCL = 47
    FRACTAL_NZ_C0_16 = 50
    FRACTAL_NZ_C0_32 = 51
    FRACTAL_NZ_C0_2 = 52
    FRACTAL_NZ_C0_4 = 53
    FRACTAL_NZ_C0_8 = 54

    @classmethod
    def _missing_(cls, value: object) -> Format:
        return cls.UNDEFINED

    @property
    def c_name(self) -> str:
        return "ACL_FRACTAL_Z_3D" if self is Format.FRACTAL_Z_3D else f"ACL_FORMAT_{self.name}"

    @property
    def private(self) -> bool:
        """Whether memory holds blocks, so that view strides say nothing about it."""
        return "FRACTAL" in self.name or "C0" in self.name

    @property
    def is_nz(self) -> bool:
        return self.name.startswith("FRACTAL_NZ")


class EventFlag(IntFlag):
    """Without the `ACL_EVENT_` prefix."""

    SYNC = 1
    CAPTURE_STREAM_PROGRESS = 2
    TIME_LINE = 8
    EXTERNAL = 0x20


def _numbered(prefix: str, names: str) -> dict[str, int]:
    return {prefix + name: value for value, name in enumerate(names.split())}


C_ENUMS: dict[str, dict[str, int]] = {
    "aclDataType": {member.c_name: member.value for member in DataType},
    "aclFormat": {member.c_name: member.value for member in Format},
    "aclrtMemcpyKind": _numbered(
        "ACL_MEMCPY_",
        "HOST_TO_HOST HOST_TO_DEVICE DEVICE_TO_HOST DEVICE_TO_DEVICE DEFAULT HOST_TO_BUF_TO_DEVICE "
        "INNER_DEVICE_TO_DEVICE INTER_DEVICE_TO_DEVICE",
    ),
    "aclrtMemMallocPolicy": _numbered(
        "ACL_MEM_MALLOC_",
        "HUGE_FIRST HUGE_ONLY NORMAL_ONLY HUGE_FIRST_P2P HUGE_ONLY_P2P NORMAL_ONLY_P2P "
        "HUGE1G_ONLY HUGE1G_ONLY_P2P",
    )
    | {"ACL_MEM_TYPE_LOW_BAND_WIDTH": 0x100, "ACL_MEM_TYPE_HIGH_BAND_WIDTH": 0x1000},
    "aclrtMemAttr": _numbered(
        "ACL_", "DDR_MEM HBM_MEM DDR_MEM_HUGE DDR_MEM_NORMAL HBM_MEM_HUGE HBM_MEM_NORMAL"
    ),
    "aclrtMemLocationType": _numbered("ACL_MEM_LOCATION_TYPE_", "HOST DEVICE"),
    "aclrtMemAllocationType": _numbered("ACL_MEM_ALLOCATION_TYPE_", "PINNED"),
    "aclrtMemHandleType": _numbered("ACL_MEM_HANDLE_TYPE_", "NONE"),
    "aclrtMemGranularityOptions": _numbered("ACL_RT_MEM_ALLOC_GRANULARITY_", "MINIMUM RECOMMENDED"),
    "aclrtRunMode": _numbered("ACL_", "DEVICE HOST"),
    "aclrtEventRecordedStatus": _numbered("ACL_EVENT_RECORDED_STATUS_", "NOT_READY COMPLETE"),
    "aclrtStreamStatus": _numbered("ACL_STREAM_STATUS_", "COMPLETE NOT_READY"),
}
