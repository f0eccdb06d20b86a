#pragma once

#include <cstddef>

namespace jumar {

// Ops on large tiles drive the machine's own data out of the CPU's caches between one use and the next.
template <typename T>
void prefetch(const T& object) {
  constexpr size_t kLineBytes = 64;
  const char* bytes = reinterpret_cast<const char*>(&object);
  for (size_t at = 0; at < sizeof(T); at += kLineBytes) __builtin_prefetch(bytes + at);
  __builtin_prefetch(bytes + sizeof(T) - 1);
}

}  // namespace jumar
