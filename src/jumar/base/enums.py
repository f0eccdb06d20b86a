"""The language's enums that more than one op family uses."""

from enum import Enum, IntEnum


class Space(IntEnum):
    GM = 0
    UB = 1
    L1 = 2
    L0A = 3
    L0B = 4
    L0C = 5
    BIAS = 6
    SCALING = 7
    SCALE_LEFT = 8
    SCALE_RIGHT = 9
    SSBUF = 10


class CoreKind(Enum):
    CUBE = "cube"
    VECTOR = "vector"


class PipeType(IntEnum):
    S = 0
    V = 1
    MTE1 = 2
    MTE2 = 3
    MTE3 = 4
    M = 5
    FIX = 6
    ALL = 7


class MemorySpace(Enum):
    DDR = Space.GM
    Vec = Space.UB
    Mat = Space.L1
    Left = Space.L0A
    Right = Space.L0B
    Acc = Space.L0C
    Bias = Space.BIAS
    Scaling = Space.SCALING
    ScaleLeft = Space.SCALE_LEFT
    ScaleRight = Space.SCALE_RIGHT


class Layout(Enum):
    ND = 0
    DN = 1
    NZ = 2
    ZN = 3
    NN = 4
    ZZ = 5
    NCHW = 6
    NCDHW = 7
    NC1HWC0 = 8
    NDC1HWC0 = 9
    FRACTAL_Z = 10
    FRACTAL_Z_3D = 11


class TilePad(Enum):
    null = 0
    zero = 1
    max = 2
    min = 3


class RoundMode(Enum):
    CAST_NONE = 0
    CAST_RINT = 1
    CAST_ROUND = 2
    CAST_FLOOR = 3
    CAST_CEIL = 4
    CAST_TRUNC = 5
    CAST_ODD = 6
    CAST_HYBRID = 7


class CrossCoreSyncMode(IntEnum):
    INTER_BLOCK = 0
    INTER_SUBBLOCK = 1
    INTRA_BLOCK = 2
    UNICAST_BLOCK = 3


class SyncCoreType(IntEnum):
    AIV_ONLY = 0
    AIC_ONLY = 1
    MIX = 2
