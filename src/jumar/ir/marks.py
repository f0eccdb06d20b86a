"""The numbers of unwritten data's marks, which native/abi/marks.h explains."""

from enum import IntEnum

PLANES = 3
ELEMENT_PLANE_BYTES = 8
JUNK = "jumar_marks_junk"


class Tag(IntEnum):
    CONSTANT = 0
    WRITTEN = 1
    STALE = 0x40
    UNWRITTEN = 0x80
    TAINTED = 0xC0


class Use(IntEnum):
    SCALAR = 0
    INDEX = 1
    BRANCH = 2
    SUM = 3
