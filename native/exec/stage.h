#pragma once

#include <vector>

#include "check/span.h"

namespace jumar {

// The memory that a region lies in, or should.
struct Bounds {
  int64_t low = 0, high = 0;  // the bytes that may be touched
  uintptr_t base = 0;         // the host address of byte 0

  uint8_t* at(int64_t address) const { return reinterpret_cast<uint8_t*>(base + address); }
  bool holds(const Span& span) const { return span.start >= low && span.end <= high; }
};

// A copy of a region that has bytes outside its memory. Those read as poison, and are not written back.
class Stage {
 public:
  static bool fits(const Region& region, const Span& span);
  // In global memory, the region gets the copy's dense strides. A twin's copy has room for its marks.
  Stage(Region& region, const Span& span, const Bounds& bounds, int planes);

  uint8_t* start() { return bytes() + origin_; }
  uint8_t* bytes() { return bytes_.data(); }
  int64_t size() const { return size_; }  // of one plane
  bool is_global() const { return region_.space == Space::GM; }
  void write_back();

  // Calls visit(address, size, its copy) for each run, as far as that lies inside the memory.
  template <typename Visit>
  void for_each_part(Visit visit) {
    const auto& [count_i, count_j, count_k] = region_.count;
    for (int64_t run = 0; run < count_i * count_j * count_k; ++run) {
      const std::array<int64_t, kRegionRank> index{run / (count_j * count_k), run / count_k % count_j,
                                                   run % count_k};
      int64_t address = region_.start, offset = 0;
      for (int axis = 0; axis < kRegionRank; ++axis) {
        address += index[axis] * region_.stride[axis];
        offset += index[axis] * strides_[axis];
      }
      const int64_t low = std::max(address, bounds_.low),
                    high = std::min(address + region_.run, bounds_.high);
      if (low < high) visit(low, high - low, start() + offset + (low - address));
    }
  }

 private:
  Region region_;  // as it was declared
  Bounds bounds_;
  std::array<int64_t, kRegionRank> strides_{};
  int64_t origin_ = 0, size_ = 0;
  std::vector<uint8_t> bytes_;
};

}  // namespace jumar
