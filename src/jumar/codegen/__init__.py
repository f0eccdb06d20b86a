"""From the IR to native code that the machine can call."""

from jumar.codegen.batches import compile_kernel
from jumar.codegen.kernel import KernelText, generate
from jumar.codegen.llvm import Library, compile_module, compiling, current_target, link
from jumar.codegen.twin import twin_module

__all__ = [
    "KernelText",
    "Library",
    "compile_kernel",
    "compile_module",
    "compiling",
    "current_target",
    "generate",
    "link",
    "twin_module",
]
