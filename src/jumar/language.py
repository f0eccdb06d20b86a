"""The kernel language: what `import pypto_pro.language as pl` gives.

Every name is imported or assigned in plain sight, because editors complete only those.
"""

# ruff: noqa: F401, F403
from functools import partial as _partial

from jumar.base.dtypes import DataType
from jumar.base.enums import (
    CrossCoreSyncMode,
    Layout,
    MemorySpace,
    PipeType,
    RoundMode,
    SyncCoreType,
    TilePad,
)
from jumar.ops import pipeline, simt, system
from jumar.ops.access import *
from jumar.ops.aicpu import numel
from jumar.ops.cube import *
from jumar.ops.debug import *
from jumar.ops.resources import *
from jumar.ops.scalar import *
from jumar.ops.structure import *
from jumar.ops.system.enums import *
from jumar.ops.tile import *
from jumar.ops.tile.elementwise import *
from jumar.ops.transfer import *
from jumar.ops.vf import Vf, get_spr
from jumar.ops.vf.enums import *
from jumar.runtime.jit import jit
from jumar.runtime.launch_forms import SkCap
from jumar.runtime.old_names import FunctionType, parser
from jumar.runtime.old_names import look_up as _look_up_old_name
from jumar.runtime.parameter_types import Direction, MemRef, Ptr, Scalar, SizePolicy, Tensor, Tile

DYNAMIC = SizePolicy.DYNAMIC
STATIC = SizePolicy.STATIC
Input = Direction.Input
Output = Direction.Output
mutex = system  # an older home of mutex_lock and mutex_unlock
__getattr__ = _partial(_look_up_old_name, "")
vars(Vf)["__getattr__"] = _partial(_look_up_old_name, "vf.")
vars(simt)["__getattr__"] = _partial(_look_up_old_name, "simt.")

ND = Layout.ND
DN = Layout.DN
NZ = Layout.NZ
ZN = Layout.ZN
NN = Layout.NN
ZZ = Layout.ZZ
NCHW = Layout.NCHW
NCDHW = Layout.NCDHW
NC1HWC0 = Layout.NC1HWC0
NDC1HWC0 = Layout.NDC1HWC0
FRACTAL_Z = Layout.FRACTAL_Z
FRACTAL_Z_3D = Layout.FRACTAL_Z_3D

DT_BOOL = DataType.BOOL
DT_INT4 = DataType.INT4
DT_INT8 = DataType.INT8
DT_INT16 = DataType.INT16
DT_INT32 = DataType.INT32
DT_INT64 = DataType.INT64
DT_UINT4 = DataType.UINT4
DT_UINT8 = DataType.UINT8
DT_UINT16 = DataType.UINT16
DT_UINT32 = DataType.UINT32
DT_UINT64 = DataType.UINT64
DT_FP16 = DataType.FP16
DT_BF16 = DataType.BF16
DT_FP32 = DataType.FP32
DT_HF4 = DataType.HF4
DT_HF8 = DataType.HF8
DT_FP4 = DataType.FP4
DT_FP4E2M1 = DataType.FP4E2M1
DT_FP4E1M2 = DataType.FP4E1M2
DT_FP8E4M3FN = DataType.FP8E4M3FN
DT_FP8E5M2 = DataType.FP8E5M2
DT_FP8E8M0 = DataType.FP8E8M0
