"""How many bytes an x86-64 instruction touches. A fault gives only the address of the first."""

from __future__ import annotations

import ctypes

_REX_W, _ESCAPE, _VEX2, _VEX3, _EVEX = 0x48, 0x0F, 0xC5, 0xC4, 0x62
_PREFIXES = {0x66: 1, 0xF3: 2, 0xF2: 3}  # with the numbers that VEX and EVEX give them
_MOVES = (0x89, 0x8B, 0xC7)
# Opcodes after the escape that touch a whole vector, with the prefixes under which they do.
_WHOLE_VECTORS = {
    **dict.fromkeys((0x10, 0x11, 0x28, 0x29, 0x2B, 0x58, 0x59, 0x5C, 0x5D, 0x5E, 0x5F), (0, 1)),  # floats
    **dict.fromkeys((0x6F, 0x7F), (1, 2, 3)),  # moves of integers
    **dict.fromkeys((0xD4, 0xE7, 0xFE), (1,)),  # their sums, and their uncached store
}


def access_width(address: int) -> int:
    """Never too many: it knows what copies, fills and sums are made of, and gives 1 for all else."""
    code = ctypes.cast(address, ctypes.POINTER(ctypes.c_uint8))
    if code[0] == _EVEX:
        is_partial = code[3] & 0x17  # masked, or one element broadcast
        if code[1] & 7 != 1 or is_partial:
            return 1
        prefix, opcode, width = code[2] & 3, code[4], 16 << (code[3] >> 5 & 3)
    elif code[0] == _VEX2 or (code[0] == _VEX3 and code[1] & 0x1F == 1):
        last = 1 if code[0] == _VEX2 else 2
        prefix, opcode, width = code[last] & 3, code[last + 1], 32 if code[last] & 4 else 16
    elif code[0] & 0xF8 == _REX_W and code[1] in _MOVES:
        return 8
    else:
        prefix = _PREFIXES.get(code[0], 0)
        at = int(prefix > 0)
        at += code[at] & 0xF0 == 0x40  # REX
        if code[at] != _ESCAPE:
            return 1
        opcode, width = code[at + 1], 16
    return width if prefix in _WHOLE_VECTORS.get(opcode, ()) else 1
