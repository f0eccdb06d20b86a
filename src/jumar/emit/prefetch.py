"""Lets a long computation fetch the memory that it, or the rest of its block, will probably touch next."""

from __future__ import annotations

from jumar.emit.emitter import Emitter
from jumar.emit.pointer import Pointer
from jumar.ir.records import CHUNK_BYTES, UPCOMING_CHUNKS

CACHE_LINE_BYTES = 64
_LINES = "".join(
    f"%line{at} = getelementptr i8, ptr %chunk, i64 {at}\n"
    f"call void @llvm.prefetch.p0(ptr %line{at}, i32 0, i32 2, i32 1)\n"
    for at in range(0, CHUNK_BYTES, CACHE_LINE_BYTES)
)
# A function of its own, so that a twin and the record, which read an instruction's text, pass over it.
_FUNCTION = f"""(ptr %upcoming) alwaysinline nounwind {{
%taken = load i64, ptr %upcoming
%end = getelementptr i64, ptr %upcoming, i64 1
%listed = load i64, ptr %end
%any = icmp slt i64 %taken, %listed
br i1 %any, label %take, label %done
take:
%next = add i64 %taken, 1
store i64 %next, ptr %upcoming
%slot = and i64 %taken, {UPCOMING_CHUNKS - 1}
%chunks = getelementptr i64, ptr %upcoming, i64 2
%place = getelementptr i64, ptr %chunks, i64 %slot
%chunk = load ptr, ptr %place
{_LINES}br label %done
done:
ret void
}}"""
_ONE_LINE = """(ptr %line) alwaysinline nounwind {
call void @llvm.prefetch.p0(ptr %line, i32 0, i32 3, i32 1)
ret void
}"""


def prefetch_chunk(e: Emitter) -> None:
    """One call in about a hundred cycles is what memory keeps up with."""
    if prefetch_chunk not in e.notes:
        with e.at_entry():
            e.notes[prefetch_chunk] = e.pointer(e.call_text("jumar_upcoming", "ptr", e.core))
    e.call_void(e.module.add("prefetch", "define internal void ", _FUNCTION), e.notes[prefetch_chunk])


def prefetch_line(place: Pointer) -> None:
    function = place.function
    function.call_void(function.module.add("prefetch", "define internal void ", _ONE_LINE), place)
