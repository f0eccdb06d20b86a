"""The limits of the Ascend 950."""

from dataclasses import dataclass

from jumar.base.enums import CoreKind, PipeType, Space


@dataclass(frozen=True)
class Chip:
    cube_cores: int
    vector_cores: int


CHIPS = {"950-32": Chip(32, 64), "950-28": Chip(28, 56)}

KIB = 1024
CAPACITY = {
    Space.UB: 248 * KIB,
    Space.L1: 512 * KIB,
    Space.L0A: 64 * KIB,
    Space.L0B: 64 * KIB,
    Space.L0C: 256 * KIB,
    Space.BIAS: 4 * KIB,
    Space.SCALING: 6 * KIB,
    Space.SCALE_LEFT: 4 * KIB,
    Space.SCALE_RIGHT: 4 * KIB,
    Space.SSBUF: 3 * KIB,
}
ALIGNMENT = {
    Space.UB: 32,
    Space.L1: 32,
    Space.L0A: 512,
    Space.L0B: 512,
    Space.L0C: 64,
    Space.SCALE_LEFT: 32,
    Space.SCALE_RIGHT: 32,
}
PIPES = {
    CoreKind.VECTOR: (PipeType.S, PipeType.V, PipeType.MTE2, PipeType.MTE3),
    CoreKind.CUBE: (PipeType.S, PipeType.MTE1, PipeType.MTE2, PipeType.MTE3, PipeType.M, PipeType.FIX),
}
# For each pipe that can set a flag, the pipes that can wait for it.
FLAG_PATHS = {
    CoreKind.VECTOR: {
        setter: tuple(pipe for pipe in PIPES[CoreKind.VECTOR] if pipe is not setter)
        for setter in PIPES[CoreKind.VECTOR]
    },
    CoreKind.CUBE: {
        PipeType.S: (PipeType.MTE2, PipeType.MTE3),
        PipeType.MTE1: (PipeType.MTE2, PipeType.MTE3, PipeType.M, PipeType.FIX),
        PipeType.MTE2: (PipeType.S, PipeType.MTE1, PipeType.MTE3, PipeType.M, PipeType.FIX),
        PipeType.MTE3: (PipeType.S, PipeType.MTE1, PipeType.MTE2),
        PipeType.M: (PipeType.S, PipeType.MTE1, PipeType.MTE2, PipeType.FIX),
        PipeType.FIX: (PipeType.S, PipeType.MTE1, PipeType.MTE2, PipeType.MTE3, PipeType.M),
    },
}

BLOCK_BYTES = 32
REGISTER_BYTES = 256
CACHE_LINE_BYTES = 64
MUTEX_COUNT = 32
FLAG_COUNT = 8
EVENT_COUNT = 16
