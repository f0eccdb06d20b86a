#include "check/shadow.h"

namespace jumar {
namespace {

// The bits of a 32-byte grain's bytes that lie in [start, end).
uint32_t bytes_within(int64_t grain, int64_t start, int64_t end) {
  const int64_t low = std::max<int64_t>(start - grain * 32, 0),
                high = std::min<int64_t>(end - grain * 32, 32);
  return static_cast<uint32_t>((uint64_t{1} << high) - (uint64_t{1} << low));
}

}  // namespace

void Shadow::open(int64_t capacity) {
  if (!grains_.empty()) return;
  grains_.assign((capacity + kGrain - 1) / kGrain, kIncomplete);
  unwritten_.assign(grains_.size(), UINT32_MAX);
  origins_.assign(grains_.size(), 0);
  dirty_.resize(static_cast<int64_t>(grains_.size()));
}

void Shadow::clear() {
  dirty_.clean([this](int64_t first, int64_t count) {
    std::fill_n(grains_.begin() + first, count, kIncomplete);
    std::memset(&unwritten_[first], 0xFF, count * sizeof(uint32_t));
    std::fill_n(origins_.begin() + first, count, 0);
  });
  ++era_;
}

uint8_t Shadow::worst(int64_t start, int64_t end) const {
  using Bytes = uint8_t __attribute__((vector_size(16)));
  const uint8_t* grain = &grains_[start / kGrain];
  const uint8_t* last = &grains_[(end - 1) / kGrain] + 1;
  uint8_t found = 0;
  if (last - grain >= 64) {
    Bytes most{}, next{};
    for (; last - grain >= 16; grain += 16) {
      std::memcpy(&next, grain, sizeof next);
      most = most > next ? most : next;
    }
    for (int lane = 0; lane < 16; ++lane) found = std::max<uint8_t>(found, most[lane]);
  }
  for (; grain < last; ++grain) found = std::max(found, *grain);
  return found;
}

bool Shadow::is_clean(const Span& span) {
  if (span.end - span.start <= kGrain) return worst(span.start, span.end) == 0;
  const auto& [known, era] = clean_[span.hash() % kRemembered];
  if (era == era_ && known == span) return true;
  if (worst(span.start, span.end) != 0) return false;
  note_clean(span);
  return true;
}

Shadow::State Shadow::read(const Span& span) {
  State state;
  if (is_clean(span)) return state;
  for_each_run(span, [&](int64_t start) { read_run(start, start + span.run, state); });
  if (state.unwritten_bytes == 0 && state.source == 0) note_clean(span);
  return state;
}

void Shadow::read_run(int64_t start, int64_t end, State& state) const {
  const uint8_t found = worst(start, end);
  if (found < kIncomplete) {
    state.source = std::max(state.source, found);
    return;
  }
  for (int64_t grain = start / kGrain; grain * kGrain < end; ++grain) {
    state.source = std::max<Source>(state.source, grains_[grain] & kLastSource);
    const uint32_t bytes =
        grains_[grain] < kIncomplete ? 0 : unwritten_[grain] & bytes_within(grain, start, end);
    if (bytes == 0) continue;
    state.origin = std::max(state.origin, origins_[grain]);
    if (state.first_unwritten < 0) state.first_unwritten = grain * kGrain + __builtin_ctz(bytes);
    state.unwritten_bytes += bytes == UINT32_MAX ? kGrain : __builtin_popcount(bytes);
  }
}

void Shadow::write(const Span& span, Source source) {
  if (source == 0 && is_clean(span)) return;
  if (source != 0) ++era_;
  dirty_.mark(span.start / kGrain, (span.end - 1) / kGrain + 1);
  for_each_run(span, [&](int64_t start) { write_run(start, start + span.run, source); });
}

void Shadow::write_run(int64_t start, int64_t end, Source source) {
  const int64_t first = (start + kGrain - 1) / kGrain, last = end / kGrain;  // the grains wholly inside
  if (first < last) std::fill(grains_.begin() + first, grains_.begin() + last, source);
  if (start % kGrain != 0) write_part(first - 1, bytes_within(first - 1, start, end), source);
  if (end % kGrain != 0 && first <= last) write_part(last, bytes_within(last, start, end), source);
}

void Shadow::find_gaps(const Span& span, int64_t element, std::vector<Gap>& gaps) const {
  const size_t known = gaps.size();
  int64_t passed = 0;
  const auto add = [&](int64_t first, int64_t end) {
    if (gaps.size() == known || gaps.back().end < first) gaps.push_back({first, end});
    gaps.back().end = end;
  };
  for_each_run(span, [&](int64_t start) {
    const int64_t end = start + span.run;
    for (int64_t grain = start / kGrain; grain * kGrain < end; ++grain) {
      uint64_t bytes = grains_[grain] < kIncomplete ? 0 : unwritten_[grain] & bytes_within(grain, start, end);
      while (bytes != 0) {
        const int low = __builtin_ctzll(bytes), high = low + __builtin_ctzll(~(bytes >> low));
        const int64_t offset = passed + grain * kGrain - start;
        add(offset + low, offset + high);
        bytes = bytes >> high << high;
      }
    }
    passed += span.run;
  });
  for (size_t index = known; index < gaps.size(); ++index)
    gaps[index] = {gaps[index].first / element, (gaps[index].end + element - 1) / element};
}

void Shadow::pass_on(const Span& span, int64_t element, const std::vector<Gap>& gaps, Source origin) {
  for (const Gap& gap : gaps) {
    for (int64_t at = gap.first * element; at < gap.end * element;) {
      const int64_t size = std::min(gap.end * element - at, span.run - at % span.run);
      unwrite_run(address_in(span, at), address_in(span, at) + size, origin);
      at += size;
    }
  }
}

void Shadow::unwrite_run(int64_t start, int64_t end, Source origin) {
  ++era_;
  dirty_.mark(start / kGrain, (end - 1) / kGrain + 1);
  for (int64_t grain = start / kGrain; grain * kGrain < end; ++grain) {
    const uint32_t before = grains_[grain] < kIncomplete ? 0 : unwritten_[grain];
    unwritten_[grain] = before | bytes_within(grain, start, end);
    grains_[grain] |= kIncomplete;
    origins_[grain] = origin;
  }
}

void Shadow::write_part(int64_t grain, uint32_t bytes, Source source) {
  const bool incomplete = grains_[grain] >= kIncomplete && (unwritten_[grain] &= ~bytes) != 0;
  grains_[grain] = std::max<Source>(source, grains_[grain] & kLastSource) | (incomplete ? kIncomplete : 0);
}

}  // namespace jumar
