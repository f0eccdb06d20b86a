#include "exec/stage.h"

#include <cstring>

#include "exec/on_chip_memory.h"

namespace jumar {
namespace {

constexpr int64_t kMostStagedBytes = int64_t{64} << 20;

}  // namespace

bool Stage::fits(const Region& region, const Span& span) {
  const int64_t dense_size = region.run * region.count[0] * region.count[1] * region.count[2];
  return dense_size <= kMostStagedBytes &&
         (region.space == Space::GM || span.end - span.start <= kMostStagedBytes);
}

Stage::Stage(Region& region, const Span& span, const Bounds& bounds, int planes)
    : region_(region), bounds_(bounds) {
  const bool packs = region.space == Space::GM;
  int64_t dense_size = region.run;
  for (int axis = kRegionRank - 1; axis >= 0; --axis) {
    if (packs) region.stride[axis] = dense_size;
    strides_[axis] = region.stride[axis];
    dense_size *= region.count[axis];
  }
  origin_ = packs ? 0 : region.start - span.start;
  size_ = (packs ? dense_size : span.end - span.start) + kGuardBytes;
  bytes_.assign(planes * size_, kPoison);
  for_each_part(
      [this](int64_t address, int64_t size, uint8_t* copy) { std::memcpy(copy, bounds_.at(address), size); });
}

void Stage::write_back() {
  if (region_.access == Access::Read) return;
  for_each_part(
      [this](int64_t address, int64_t size, uint8_t* copy) { std::memcpy(bounds_.at(address), copy, size); });
}

}  // namespace jumar
