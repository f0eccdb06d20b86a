#include "check/span.h"

#include <numeric>

namespace jumar {
namespace {

constexpr int64_t kFar = int64_t{1} << 60;
constexpr int64_t kMostBytes = int64_t{1} << 40;

bool multiply_within(int64_t left, int64_t right, int64_t limit, int64_t& product) {
  return !__builtin_mul_overflow(left, right, &product) && product <= limit && product >= -limit;
}

// Adds a level whose stride is no smaller than any so far.
void add_level(Span& span, Span::Level level) {
  const int64_t reach = (level.count - 1) * level.stride;
  span.end += reach;
  if (span.rank == 0 && level.stride <= span.run) {
    span.run += reach;
  } else if (span.rank > 0 && level.stride == span.outer().count * span.outer().stride) {
    span.levels[span.rank - 1].count *= level.count;
  } else {
    span.levels[span.rank++] = level;
  }
}

}  // namespace

bool Span::assign_any(const Region& region) {
  start = end = region.start;
  run = region.run;
  rank = 0;
  levels = {};
  if (start > kFar || start < -kFar || run > kMostBytes) return false;
  std::array<Level, kRegionRank> sorted;
  int used = 0;
  int64_t lowest = start, bytes = run;
  for (int axis = 0; axis < kRegionRank; ++axis) {
    const int64_t count = region.count[axis], stride = region.stride[axis];
    if (count == 1) continue;
    int64_t reach = 0;
    if (!multiply_within(count - 1, stride, kFar, reach)) return false;
    if (!multiply_within(bytes, count, kMostBytes, bytes)) return false;
    lowest += std::min<int64_t>(reach, 0);
    int at = used++;
    for (; at > 0 && sorted[at - 1].stride > std::abs(stride); --at) sorted[at] = sorted[at - 1];
    sorted[at] = {count, std::abs(stride)};
  }
  start = lowest;
  end = lowest + run;
  for (int level = 0; level < used; ++level) add_level(*this, sorted[level]);
  return true;
}

Span Span::slice(int64_t index) const {
  Span part = *this;
  part.start += index * outer().stride;
  part.end -= (outer().count - 1 - index) * outer().stride;
  part.levels[--part.rank] = {};
  return part;
}

std::pair<int64_t, int64_t> Span::slices_near(int64_t low, int64_t high) const {
  const auto [count, stride] = outer();
  const int64_t first_end = end - (count - 1) * stride;
  return {low < first_end ? 0 : (low - first_end) / stride + 1,
          high <= start ? 0 : std::min(count, (high - start - 1) / stride + 1)};
}

int64_t Span::bytes() const {
  int64_t total = run;
  for (int level = 0; level < rank; ++level) total *= levels[level].count;
  return total;
}

bool overlap(const Span& first, const Span& second) {
  if (!first.near(second)) return false;
  if (first.start == second.start) return true;
  // Tiles side by side in one matrix interleave, and differ in their columns.
  int64_t pitch = 0;
  for (const Span* span : {&first, &second}) {
    for (int level = 0; level < span->rank; ++level) pitch = std::gcd(pitch, span->levels[level].stride);
  }
  if (pitch == 0) return true;
  const int64_t column = ((second.start - first.start) % pitch + pitch) % pitch;
  if (column >= first.run && column + second.run <= pitch) return false;
  return any_shared(first, second, [](const Shared&) { return true; });
}

}  // namespace jumar
