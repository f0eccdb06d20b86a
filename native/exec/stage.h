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
  // In global memory, the region gets the copy's dense strides.
  Stage(Region& region, const Span& span, const Bounds& bounds);

  uint8_t* start() { return bytes_.data() + origin_; }
  void write_back() {
    if (region_.access != Access::Read) copy(true);
  }

 private:
  void copy(bool back);

  Region region_;  // as it was declared
  Bounds bounds_;
  std::array<int64_t, kRegionRank> strides_{};
  int64_t origin_ = 0;
  std::vector<uint8_t> bytes_;
};

}  // namespace jumar
