#pragma once

#include <cstddef>

namespace jumar {

// What threads write is kept off the lines that they all keep reading.
constexpr size_t kHostLineBytes = 64;

// Ops on large tiles drive the machine's own data out of the CPU's caches between one use and the next.
template <typename T>
void prefetch(const T& object) {
  const char* bytes = reinterpret_cast<const char*>(&object);
  for (size_t at = 0; at < sizeof(T); at += kHostLineBytes) __builtin_prefetch(bytes + at);
  __builtin_prefetch(bytes + sizeof(T) - 1);
}

}  // namespace jumar
