#include "check/shadow.h"

namespace jumar {

Shadow::Shadow(const Bounds& memory)
    : planes_{memory.at(0), Memory::plane_bytes(memory.high)},
      grains_((memory.high + kGrain - 1) / kGrain, kUntouched) {}

void Shadow::clear() {
  std::fill(grains_.begin(), grains_.end(), kUntouched);
  has_guard_ = false;
  ++era_;
}

bool Shadow::are_clean(int64_t first, int64_t end) const {
  if (first >= end) return true;
  const Grain* grain = &grains_[first];
  return *grain == kClean && (end - first == 1 || std::memcmp(grain, grain + 1, end - first - 1) == 0);
}

bool Shadow::is_known_clean(const Span& span) {
  if (span.end - span.start <= kGrain) return are_clean(span.start / kGrain, (span.end - 1) / kGrain + 1);
  const auto& [known, era] = clean_[span.hash() % kRemembered];
  return era == era_ && known == span;
}

bool Shadow::is_clean(const Span& span) {
  if (is_known_clean(span)) return true;
  bool clean = true;
  if (!are_clean(span.start / kGrain, (span.end - 1) / kGrain + 1))
    for_each_run(span, [&](int64_t start) { clean = clean && is_clean(start, start + span.run); });
  if (clean) clean_[span.hash() % kRemembered] = {span, era_};
  return clean;
}

bool Shadow::is_clean(int64_t start, int64_t end) const {
  if (are_clean(start / kGrain, (end + kGrain - 1) / kGrain)) return true;
  for (int64_t at = start; at < end;) {
    if (tag_at(at) >= kStale) return false;
    at = grains_[at / kGrain] == kClean ? (at / kGrain + 1) * kGrain : at + 1;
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
  const int64_t era = era_;
  spell_out(start, end);
  planes_.fill(start, end - start, kWritten);
  sum_up(start, end);
  era_ = era;
}

void Shadow::make_stale(int64_t start, int64_t end) {
  ++era_;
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
  ++era_;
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
  ++era_;
  for (int64_t grain = start / kGrain; grain * kGrain < end; ++grain) {
    if (grains_[grain] != kSpelledOut) continue;
    Tag* tags = planes_.tags() + grain * kGrain;
    Tag any = 0;
    for (int byte = 0; byte < kGrain; ++byte) any |= tags[byte] = std::max(tags[byte], kWritten);
    if (any < kStale) grains_[grain] = kClean;
  }
}

}  // namespace jumar
