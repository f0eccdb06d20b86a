// What a function's twin and the machine agree on. src/jumar/ir/marks.py holds the same numbers.
//
// A twin computes what its function does, and also passes on the marks of unwritten data. The machine runs it
// in place of a function that has met such data. Each byte that a twin can reach has a tag some distance
// after it, and as far again a byte that tells which of its bits are marked.
#pragma once

#include "abi/instructions.h"

namespace jumar {

constexpr int kPlanes = 3;  // the bytes, their tags and their marked bits
// The marked bits of a thread's element lie this far after its tags, wherever the element itself is.
constexpr int64_t kElementPlaneBytes = 8;

// From kStale on, a tag is a kind plus an origin: the number of the read that the data stems from, or 0 if
// nothing has read it. The greater tag is the worse.
using Tag = uint8_t;
constexpr Tag kConstant = 0;  // written, and no term of a reduction, as the zero that a sum starts from
constexpr Tag kWritten = 1, kStale = 0x40, kUnwritten = 0x80, kTainted = 0xC0;
constexpr Tag kOriginMask = kStale - 1;

// What marked data must not become.
enum class Use : int64_t { Scalar, Index, Branch, Sum };

extern "C" {

// The distance between the planes of the memory that the machine has last given a pointer to.
int64_t jumar_marks_distance(Core* core);

// Reports a use of marked data. `site` is counted from the instruction's.
void jumar_marks_use(Core* core, int64_t site, Use use, int64_t tag);

// For lanes of a register that has no value yet: a byte of poison, and above it its tag.
uint16_t jumar_marks_junk(Core* core, int64_t site);

// This thread's bytes for a twin's nth large stack array.
uint8_t* jumar_marks_scratch(int64_t number, int64_t size);

// Gives each byte of a twin's stack array at least this tag.
void jumar_marks_smear(uint8_t* bytes, int64_t distance, int64_t tag);
}

}  // namespace jumar
