"""Stores that bypass the host's caches."""

from __future__ import annotations

from jumar.base.dtypes import BOOL
from jumar.emit.pointer import Pointer
from jumar.emit.value import Value, llvm_type
from jumar.ir.records import STREAM_ALIGNMENT


def can_stream(vector: Value) -> bool:
    return vector.dtype is not BOOL and vector.lanes * vector.dtype.size % STREAM_ALIGNMENT == 0


def stream(place: Pointer, vector: Value) -> None:
    """In a function of its own, so that a twin, which never streams, passes over it."""
    kind, function = llvm_type(vector.dtype, vector.lanes), place.function
    text = f"""(ptr %place, {kind} %vector) alwaysinline nounwind {{
store {kind} %vector, ptr %place, align {STREAM_ALIGNMENT}, !nontemporal !{{i32 1}}
ret void
}}"""
    function.call_void(function.module.add("stream", "define internal void ", text), place, vector)
