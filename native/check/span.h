// Strided sets of bytes, and what they have in common.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstring>
#include <utility>

#include "abi/instructions.h"

namespace jumar {

// 2^64 over the golden ratio. The high bits of a product with it make a good hash.
constexpr uint64_t kMixer = 0x9E3779B97F4A7C15;

// The bytes of a Region in one canonical form: strides positive and rising, and dense levels merged.
struct Span {
  struct Level {
    int64_t count = 0, stride = 0;
  };

  int64_t start = 0, end = 0, run = 0;
  int rank = 0;
  std::array<Level, kRegionRank> levels{};

  static Span dense(int64_t start, int64_t size) {
    Span span;
    span.assign_run(start, size);
    return span;
  }
  // It stores the pairs that a copy loads, since a CPU stalls on a load that spans two recent stores.
  void assign_run(int64_t first, int64_t size) {
    using Pair = int64_t __attribute__((vector_size(16)));
    const Pair ends{first, first + size}, shape{size, 0};
    std::memcpy(static_cast<void*>(this), &ends, sizeof(Pair));
    std::memcpy(reinterpret_cast<char*>(this) + offsetof(Span, run), &shape, sizeof(Pair));
    levels = {};
  }
  // From a region that is not empty. False if its numbers are too large to compute with: then the span
  // has its start and run, and no bytes.
  bool assign(const Region& region) {
    const int64_t count = region.count[0], stride = region.stride[0], size = region.run;
    const bool is_plain = region.count[1] == 1 && region.count[2] == 1 &&
                          static_cast<uint64_t>(region.start) >> 60 == 0 &&
                          static_cast<uint64_t>(count | stride | size) >> 20 == 0;
    if (!is_plain) return assign_any(region);
    assign_run(region.start, size + (count - 1) * stride);
    if (count == 1 || stride <= size) return true;
    run = size;
    rank = 1;
    levels[0] = {count, stride};
    return true;
  }
  bool assign_any(const Region& region);

  const Level& outer() const { return levels[rank - 1]; }
  // One step of the outermost level.
  Span slice(int64_t index) const;
  // The steps of the outermost level that reach into [low, high), as first and one past last.
  std::pair<int64_t, int64_t> slices_near(int64_t low, int64_t high) const;
  int64_t bytes() const;
  bool near(const Span& other) const { return start < other.end && other.start < end; }
  bool has_shape_of(const Span& other) const {
    if (end - start != other.end - other.start || run != other.run || rank != other.rank) return false;
    return std::equal(levels.begin(), levels.begin() + rank, other.levels.begin(), [](Level one, Level two) {
      return one.count == two.count && one.stride == two.stride;
    });
  }
  bool operator==(const Span& other) const { return start == other.start && has_shape_of(other); }
  uint64_t hash() const {
    const uint64_t mixed = (static_cast<uint64_t>(start) * kMixer + static_cast<uint64_t>(end)) * kMixer;
    return ((mixed + static_cast<uint64_t>(run)) * kMixer) >> 32;
  }
};

inline bool is_empty(const Region& region) {
  return region.run <= 0 || region.count[0] <= 0 || region.count[1] <= 0 || region.count[2] <= 0;
}

// Calls visit(start) for each run.
template <typename Visit>
void for_each_run(const Span& span, Visit visit) {
  const auto& [inner, middle, outer] = span.levels;
  for (int64_t k = 0; k < std::max<int64_t>(outer.count, 1); ++k) {
    for (int64_t j = 0; j < std::max<int64_t>(middle.count, 1); ++j) {
      const int64_t row = span.start + k * outer.stride + j * middle.stride;
      for (int64_t i = 0; i < std::max<int64_t>(inner.count, 1); ++i) visit(row + i * inner.stride);
    }
  }
}

// Calls visit(part) for a few spans that together are the bytes of `span` within [low, high).
template <typename Visit>
void clip(const Span& span, int64_t low, int64_t high, const Visit& visit) {
  if (span.start >= high || span.end <= low || low >= high) return;
  if (span.start >= low && span.end <= high) return visit(span);
  if (span.rank == 0) {
    const int64_t start = std::max(span.start, low);
    return visit(Span::dense(start, std::min(span.end, high) - start));
  }
  auto [index, last] = span.slices_near(low, high);
  while (index < last) {
    Span part = span.slice(index);
    const int64_t inside = part.start < low ? 0 : (high - part.end) / span.outer().stride + 1;
    if (inside > 1) {
      const int64_t count = std::min(inside, last - index);
      part.levels[part.rank++] = {count, span.outer().stride};
      part.end += (count - 1) * span.outer().stride;
    }
    clip(part, low, high, visit);
    index += std::max<int64_t>(inside, 1);
  }
}

// Bytes that two spans share, with their offsets in each span's runs laid end to end.
struct Shared {
  int64_t start, size, first_offset, second_offset;
};

// Whether test(shared) holds for any stretch of bytes that the spans share.
template <typename Test>
bool any_shared(const Span& first, const Span& second, const Test& test, int64_t first_offset = 0,
                int64_t second_offset = 0) {
  if (!first.near(second)) return false;
  if (first.rank == 0 && second.rank == 0) {
    const int64_t start = std::max(first.start, second.start);
    return test(Shared{start, std::min(first.end, second.end) - start, first_offset + start - first.start,
                       second_offset + start - second.start});
  }
  const bool split_first =
      second.rank == 0 || (first.rank > 0 && first.outer().stride >= second.outer().stride);
  const Span& split = split_first ? first : second;
  const Span& whole = split_first ? second : first;
  const int64_t step = split.bytes() / split.outer().count;
  for (auto [index, last] = split.slices_near(whole.start, whole.end); index < last; ++index) {
    const Span part = split.slice(index);
    if (split_first ? any_shared(part, second, test, first_offset + index * step, second_offset)
                    : any_shared(first, part, test, first_offset, second_offset + index * step)) {
      return true;
    }
  }
  return false;
}

bool overlap(const Span& first, const Span& second);

// True only if `outer` has every byte of `inner`, though not whenever it has.
inline bool covers(const Span& outer, const Span& inner) {
  return outer == inner || (outer.rank == 0 && outer.start <= inner.start && outer.end >= inner.end);
}

}  // namespace jumar
