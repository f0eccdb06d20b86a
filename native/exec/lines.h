// Copies rows between global memory and the chip, in the way that the host's memory is fastest at.
#pragma once

#include <cstdint>

namespace jumar {

// Of host memory.
struct Lines {
  uint8_t* start = nullptr;
  int64_t stride = 0;
};

// No two lines of the target may overlap each other, or the source.
void copy_lines(Lines target, Lines source, int64_t count, int64_t run);
// The same for a target that the host's caches could not keep anyway. It is written without being read.
void stream_lines(Lines target, Lines source, int64_t count, int64_t run);

// For generated code that streams: whether it can, and what must follow.
bool can_stream_vectors(Lines target);
void end_streaming();

}  // namespace jumar
