#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

namespace jumar {

// What threads write is kept off the lines that they all keep reading.
constexpr int64_t kHostLineBytes = 64;

// Ops on large tiles drive the machine's own data out of the CPU's caches between one use and the next.
// The address need not be valid.
inline void prefetch_at(const void* address, size_t size) {
  const auto start = reinterpret_cast<uintptr_t>(address);
  for (size_t at = 0; at < size; at += kHostLineBytes)
    __builtin_prefetch(reinterpret_cast<const void*>(start + at));
}

// Calls visit(offset, size) for parts of the bytes. For longer ones libc takes to string instructions, after
// which some CPUs are slow to use the bytes.
template <typename Visit>
void in_short_parts(int64_t size, Visit visit) {
  constexpr int64_t kLongest = 2048;
  for (int64_t at = 0; at < size; at += kLongest) visit(at, std::min(kLongest, size - at));
}

}  // namespace jumar
