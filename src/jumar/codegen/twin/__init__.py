"""The twin of a function: it computes the same values, and passes on the marks of unwritten data.

It is derived from the function's own LLVM text, so no op says how its marks travel. The machine asks for it
only when the function meets marked data. native/abi/marks.h tells what the two agree on.
"""

from jumar.codegen.twin.writer import twin_module

__all__ = ["twin_module"]
