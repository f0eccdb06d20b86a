"""What the frontend and the tools may know of an op. They go by these, and never by its name."""

from enum import Flag, auto


class Trait(Flag):
    NONE = 0
    COMPUTES = auto()  # it makes new numbers, so a NaN can start here; the others only move or fill
    SUMS_LANES = auto()  # of a register, or with `datablock` of each of its blocks
    SUMS_PAIRS = auto()  # of neighbouring lanes
    READS_TARGET = auto()  # the register that its result is assigned to is an operand too
    ATOMIC = auto()
    ONLY_READS = auto()  # an atomic that changes nothing
    SPECIAL_PORT = auto()  # a `vf` op that takes the slower port of divisions and exponentials
    INDEXED = auto()  # a `vf` access with an address for each lane
    FILLS_OUTPUT = auto()  # it fills global memory from a scratch row that it locks itself
    CHAINS_PRODUCTS = auto()  # one call issues several matmuls, and no sync can stand between them
    IN_VECTOR_FUNCTIONS = auto()  # it may stand in a function of register ops
    IN_THREADS = auto()  # it may stand in SIMT code
