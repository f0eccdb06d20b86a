#include "exec/lines.h"

#include <algorithm>
#include <cstring>
#include <utility>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

#include "abi/instructions.h"
#include "exec/host_cache.h"

namespace jumar {
namespace {

constexpr int64_t kSideBySide = 8;  // far-apart lines, so that the CPU waits for them all at once
constexpr int64_t kLookAhead = 2 * kHostLineBytes;
constexpr int64_t kShortestStreamed = 4 * kHostLineBytes;

bool are_dense(Lines target, Lines source, int64_t run) {
  return target.stride == run && source.stride == run;
}

void stream_run(uint8_t* target, const uint8_t* source, int64_t size) {
  int64_t done = 0;
#ifdef __SSE2__
  done = static_cast<int64_t>(-reinterpret_cast<uintptr_t>(target) % kHostLineBytes);
  if (done > 0) std::memcpy(target, source, done);
  for (; done + kHostLineBytes <= size; done += kHostLineBytes) {
    auto* to = reinterpret_cast<__m128i*>(target + done);
    const auto* from = reinterpret_cast<const __m128i*>(source + done);
    for (size_t part = 0; part < kHostLineBytes / sizeof(__m128i); ++part)
      _mm_stream_si128(to + part, _mm_loadu_si128(from + part));
  }
#endif
  if (done < size) std::memcpy(target + done, source + done, size - done);
}

}  // namespace

void copy_lines(Lines target, Lines source, int64_t count, int64_t run) {
  if (are_dense(target, source, run)) run *= std::exchange(count, 1);
  int64_t line = 0;
  for (; run >= kHostLineBytes && line + kSideBySide <= count; line += kSideBySide) {
    for (int64_t next = 0; next < run; next += kHostLineBytes) {
      const int64_t at = std::min(next, run - kHostLineBytes);
      const int64_t ahead = std::min(next + kLookAhead, run - 1);
      for (int64_t each = line; each < line + kSideBySide; ++each) {
        const uint8_t* from = source.start + each * source.stride;
        __builtin_prefetch(from + ahead);
        std::memcpy(target.start + each * target.stride + at, from + at, kHostLineBytes);
      }
    }
  }
  for (; line < count; ++line) {
    in_short_parts(run, [&](int64_t at, int64_t size) {
      std::memcpy(target.start + line * target.stride + at, source.start + line * source.stride + at, size);
    });
  }
}

void stream_lines(Lines target, Lines source, int64_t count, int64_t run) {
  if (are_dense(target, source, run)) run *= std::exchange(count, 1);
  if (run < kShortestStreamed) return copy_lines(target, source, count, run);
  for (int64_t line = 0; line < count; ++line)
    stream_run(target.start + line * target.stride, source.start + line * source.stride, run);
  end_streaming();
}

bool can_stream_vectors(Lines target) {
  return (reinterpret_cast<intptr_t>(target.start) | target.stride) % kStreamAlignment == 0;
}

void end_streaming() {
#ifdef __SSE2__
  _mm_sfence();  // or another thread could see a later store first
#endif
}

}  // namespace jumar
