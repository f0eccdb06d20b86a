"""The spellings that PyPTO Pro has dropped. Those that its manual and tests of August 2026 use still work.

They are rewritten here, so no op knows of them. The others raise an error that names their replacement.
"""

from jumar.ops.older import registers, tiles
from jumar.ops.older.spellings import DROPPED_KEYWORDS, DROPPED_NAMES, NAMES, SPELLINGS, note, rewritten

__all__ = [
    "DROPPED_KEYWORDS",
    "DROPPED_NAMES",
    "NAMES",
    "SPELLINGS",
    "note",
    "registers",
    "rewritten",
    "tiles",
]
