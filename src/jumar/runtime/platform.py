"""What host programs are told about the simulated chip."""

from __future__ import annotations

import enum
from dataclasses import dataclass

from jumar.base import chip, options

SOC_VERSION = 260  # torch_npu's number for the 950 series
_DEVICE_NAMES = {"950-32": "Ascend950PR_9589", "950-28": "Ascend950PR_9579"}


class NpuArch(enum.Enum):
    """An architecture. Its text is its number, as `jit(arch=...)` takes it."""

    DAV_UNKNOWN = 0
    DAV_1001 = 1001
    DAV_2201 = 2201
    DAV_3510 = 3510
    DAV_9201 = 9201

    def __str__(self) -> str:
        return str(self.value)

    def __eq__(self, other: object) -> bool:
        # Older programs compare `PlatformInfo.arch` with "a5", and skip their tests when it differs.
        return self is other or (self is NpuArch.DAV_3510 and other == "a5")

    def __hash__(self) -> int:
        return hash("a5" if self is NpuArch.DAV_3510 else self.name)


@dataclass(frozen=True)
class PlatformInfo:
    """The chip's architecture and core counts. `core_num` counts blocks, one for each cube core."""

    soc_version: str
    core_num: int
    cube_core_num: int
    vector_core_num: int

    @property
    def arch(self) -> NpuArch:
        return NpuArch[self.soc_version]


def get_platform_info(force_refresh: bool = False) -> PlatformInfo:
    """Describe the chip that `--chip` selects. The answer is always fresh."""
    model = chip.CHIPS[options.current().chip]
    return PlatformInfo(NpuArch.DAV_3510.name, model.cube_cores, model.cube_cores, model.vector_cores)


def device_name() -> str:
    """The product name of the chip that `--chip` selects."""
    return _DEVICE_NAMES[options.current().chip]
