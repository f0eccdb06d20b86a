#include "check/shadow.h"

#include <atomic>
#include <functional>
#include <numeric>
#include <tuple>

namespace jumar {
namespace {

int64_t first_era() {
  static std::atomic<uint64_t> made{0};
  return static_cast<int64_t>((made++ << 40 | 1) & INT64_MAX);
}

}  // namespace

Shadow::Shadow(const Bounds& memory)
    : planes_{memory.at(0), Memory::plane_bytes(memory.high)},
      grains_((memory.high + kGrain - 1) / kGrain, kUntouched),
      era_(first_era()) {}

void Shadow::clear() {
  std::fill(grains_.begin(), grains_.end(), kUntouched);
  has_guard_ = false;
  end_era();
}

// The first grain that is not clean, or else `end`.
int64_t Shadow::first_unclean(int64_t first, int64_t end) const {
  static_assert(kClean == 0);
  constexpr int64_t kStretch = 32;  // long enough for vectors
  for (; first + kStretch <= end; first += kStretch) {
    const Grain* grains = &grains_[first];
    if (std::accumulate(grains, grains + kStretch, uint8_t{0}, std::bit_or<>()) != 0) break;
  }
  while (first < end && grains_[first] == kClean) ++first;
  return first;
}

void Shadow::end_era() {
  ++era_;
  island_count_ = 0;
}

void Shadow::add_island(int32_t first, int32_t end) {
  for (size_t index = island_count_; index-- > 0;) {
    auto& island = islands_[index];
    if (island.first > end || island.second < first) continue;
    first = std::min(first, island.first);
    end = std::max(end, island.second);
    island = islands_[--island_count_];
  }
  if (island_count_ < kIslands) islands_[island_count_++] = {first, end};
}

bool Shadow::is_clean(const Span& span) {
  for (size_t index = 0; index < island_count_; ++index) {
    if (span.start >= islands_[index].first * kGrain && span.end <= islands_[index].second * kGrain)
      return true;
  }
  return is_clean_off_islands(span);
}

[[gnu::noinline]] bool Shadow::is_clean_off_islands(const Span& span) {
  const int64_t first = span.start / kGrain, end = (span.end - 1) / kGrain + 1;
  auto& known = clean_[span.hash() % kRemembered];
  if (known.second == era_ && known.first == span) return true;
  bool clean = true;
  if (first_unclean(first, end) >= end) {
    add_island(static_cast<int32_t>(first), static_cast<int32_t>(end));
  } else {
    for_each_run(span, [&](int64_t start) { clean = clean && is_clean(start, start + span.run); });
  }
  if (clean) known = {span, era_};
  return clean;
}

bool Shadow::is_clean(int64_t start, int64_t end) const {
  const int64_t end_grain = (end + kGrain - 1) / kGrain;
  for (int64_t grain = start / kGrain; (grain = first_unclean(grain, end_grain)) < end_grain; ++grain) {
    for (int64_t at = std::max(start, grain * kGrain); at < std::min(end, (grain + 1) * kGrain); ++at) {
      if (tag_at(at) >= kStale) return false;
    }
  }
  return true;
}

Tag Shadow::tag_at(int64_t address) const {
  const Grain grain = grains_[address / kGrain];
  return grain == kSpelledOut ? planes_.tags()[address] : kTags[grain];
}

void Shadow::write(const Span& span) {
  if (is_clean(span)) return;
  for_each_run(span, [&](int64_t start) { write(start, start + span.run); });
}

void Shadow::write(int64_t start, int64_t end) {
  const int64_t first = (start + kGrain - 1) / kGrain, last = end / kGrain;  // the grains wholly inside
  if (first > last) return write_part(start, end);
  std::fill(grains_.begin() + first, grains_.begin() + last, kClean);
  write_part(start, first * kGrain);
  write_part(last * kGrain, end);
}

void Shadow::write_part(int64_t start, int64_t end) {
  if (start == end || grains_[start / kGrain] == kClean) return;
  const auto unchanged = std::pair(era_, island_count_);
  spell_out(start, end);
  planes_.fill(start, end - start, kWritten);
  sum_up(start, end);
  std::tie(era_, island_count_) = unchanged;
}

void Shadow::make_stale(int64_t start, int64_t end) {
  end_era();
  for (int64_t next = 0; start < end; start = next) {
    next = std::min(end, (start / kGrain + 1) * kGrain);
    Grain& grain = grains_[start / kGrain];
    if (grain == kClean && next - start == kGrain) grain = kLeft;
    if (grain == kLeft || grain == kUntouched) continue;
    spell_out(start, next);
    std::memset(planes_.bits() + start, UINT8_MAX, next - start);
    std::for_each(planes_.tags() + start, planes_.tags() + next,
                  [](Tag& tag) { tag = std::max(tag, kStale); });
  }
}

void Shadow::spell_out(int64_t start, int64_t end) {
  end_era();
  if (!std::exchange(has_guard_, true)) planes_.fill(capacity(), planes_.distance - capacity(), kWritten);
  const auto last = grains_.begin() + (end + kGrain - 1) / kGrain;
  for (auto grain = grains_.begin() + start / kGrain; grain < last;) {
    const Grain state = *grain;
    const auto other = std::find_if(grain, last, [&](Grain next) { return next != state; });
    if (state != kSpelledOut) {
      planes_.fill((grain - grains_.begin()) * kGrain, (other - grain) * kGrain, kTags[state]);
      std::fill(grain, other, kSpelledOut);
    }
    grain = other;
  }
}

void Shadow::sum_up(int64_t start, int64_t end) {
  end_era();
  for (int64_t grain = start / kGrain; grain * kGrain < end; ++grain) {
    if (grains_[grain] != kSpelledOut) continue;
    Tag* tags = planes_.tags() + grain * kGrain;
    Tag any = 0;
    for (int byte = 0; byte < kGrain; ++byte) any |= tags[byte] = std::max(tags[byte], kWritten);
    if (any < kStale) grains_[grain] = kClean;
  }
}

}  // namespace jumar
