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

Stage::Stage(Region& region, const Span& span, const Bounds& bounds) : region_(region), bounds_(bounds) {
  const bool packs = region.space == Space::GM;
  int64_t dense_size = region.run;
  for (int axis = kRegionRank - 1; axis >= 0; --axis) {
    if (packs) region.stride[axis] = dense_size;
    strides_[axis] = region.stride[axis];
    dense_size *= region.count[axis];
  }
  origin_ = packs ? 0 : region.start - span.start;
  bytes_.assign((packs ? dense_size : span.end - span.start) + kGuardBytes, kPoison);
  copy(false);
}

void Stage::copy(bool back) {
  const auto& [count_i, count_j, count_k] = region_.count;
  for (int64_t run = 0; run < count_i * count_j * count_k; ++run) {
    const std::array<int64_t, kRegionRank> index{run / (count_j * count_k), run / count_k % count_j,
                                                 run % count_k};
    int64_t address = region_.start, offset = 0;
    for (int axis = 0; axis < kRegionRank; ++axis) {
      address += index[axis] * region_.stride[axis];
      offset += index[axis] * strides_[axis];
    }
    const int64_t low = std::max(address, bounds_.low), high = std::min(address + region_.run, bounds_.high);
    if (low >= high) continue;
    uint8_t* copied = start() + offset + (low - address);
    std::memcpy(back ? bounds_.at(low) : copied, back ? copied : bounds_.at(low), high - low);
  }
}

}  // namespace jumar
