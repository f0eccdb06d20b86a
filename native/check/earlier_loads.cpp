#include "check/earlier_loads.h"

#include <functional>
#include <numeric>

namespace jumar {
namespace {

constexpr size_t kMostReplaced = 32;  // a load that is overwritten in more places counts as gone
constexpr size_t kMostKept = 64;      // entries, for the next block
constexpr int64_t kPadding = 32;      // a load may fill up its last block

}  // namespace

bool holds_only_zeros(const Shadow& shadow, const Span& span) {
  constexpr int64_t kStretch = 256;  // long enough for vectors
  uint8_t any = 0;
  const auto is_zero = [&] { return (any & 0x7F) == 0; };
  for_each_run(span, [&](int64_t start) {
    if (!is_zero()) return;
    const uint8_t *bytes = shadow.planes().bytes + start, *const end = bytes + span.run;
    for (any |= end[-1]; bytes < end && is_zero(); bytes += kStretch)
      any = std::accumulate(bytes, std::min(bytes + kStretch, end), any, std::bit_or<>());
  });
  return is_zero();
}

// The next block will load to the same places.
void EarlierLoads::clear() {
  longest_ = 0;
  if (loads_.size() > kMostKept) {
    loads_.clear();
    recent_ = {};
  }
  for (auto& [start, load] : loads_) load = {start, {}, kFromGlobalMemory, {}, {}};
}

template <typename Visit>
void EarlierLoads::for_each_meeting(const Span& span, Visit visit) {
  for (auto at = loads_.upper_bound(span.start - longest_); at != loads_.end() && at->first < span.end;
       ++at) {
    Load& load = at->second;
    if (load.span.run > 0 && load.span.near(span) && overlap(load.span, span)) visit(load);
  }
}

EarlierLoads::Load* EarlierLoads::find(int64_t start) {
  Load*& recent = recent_[static_cast<uint64_t>(start) * kMixer >> 56];
  if (recent != nullptr && recent->start == start) return recent;
  const auto found = loads_.find(start);
  return found == loads_.end() ? nullptr : recent = &found->second;
}

void EarlierLoads::add_whole(const Span& read, Descent& descent) {
  const Load* load = find(read.start);
  if (load == nullptr || load->span.run == 0) return;
  const auto& [buffers, narrow, running, latest] = load->descent;
  const bool is_whole = read.end + kPadding > load->span.end;
  descent.buffers |= buffers;
  descent.narrow |= is_whole ? narrow : 0;
  descent.running |= is_whole ? running : buffers;
  descent.latest = std::max(descent.latest, latest);
}

void EarlierLoads::add_parts(const Span& read, Descent& descent) {
  if (const Load* load = find(read.start); load != nullptr && load->span.run > 0) return;
  for_each_meeting(read, [&](const Load& load) { descent.running |= load.descent.buffers; });
}

bool EarlierLoads::holds_any(const Span& span) {
  bool found = false;
  for_each_meeting(span, [&](Load&) { found = true; });
  return found;
}

void EarlierLoads::replace(const Span& span) {
  for_each_meeting(span, [&](Load& load) {
    const bool covers = span.rank == 0 && span.start <= load.span.start && load.span.end <= span.end;
    if (covers || span == load.span || load.replaced.size() == kMostReplaced) {
      load.span = {};
    } else if (std::find(load.replaced.begin(), load.replaced.end(), span) == load.replaced.end()) {
      load.replaced.push_back(span);
    }
  });
}

void EarlierLoads::load(const Span& span, int32_t site, const Descent& descent, Shadow& shadow) {
  Load* found = find(span.start);
  Load& latest = found != nullptr ? *found : loads_[span.start];
  const bool is_repeat = latest.span == span;
  if (descent.tails() != 0 && latest.span.run > 0 && !is_repeat) {
    // Another line made the earlier pass if the tail has code of its own. That may also have been a fill.
    const bool is_same_line = latest.site == site;
    const bool is_older =
        (latest.descent.buffers & descent.tails()) != 0 && latest.descent.latest < descent.latest;
    if (is_same_line || (is_older && latest.site != kFromGlobalMemory))
      make_stale(latest, span, shadow, !is_same_line && is_ub_);
  }
  latest.start = span.start;
  latest.site = site;
  latest.descent = descent;
  if (is_repeat && latest.replaced.empty()) return;
  latest.span = {};
  latest.replaced.clear();
  if (span.run > 0) replace(span);
  latest.span = span;
  longest_ = std::max(longest_, span.end - span.start);
}

void EarlierLoads::make_stale(const Load& earlier, const Span& later, Shadow& shadow, bool spares_zeros) {
  const int64_t low = earlier.span.start, high = earlier.span.end;
  is_left_.assign(high - low, 0);
  const auto set = [&](const Span& span, uint8_t value) {
    clip(span, low, high, [&](const Span& part) {
      for_each_run(part, [&](int64_t start) { std::memset(&is_left_[start - low], value, part.run); });
    });
  };
  set(earlier.span, 1);
  set(later, 0);
  for (const Span& span : earlier.replaced) set(span, 0);
  const auto next = [&](int64_t from, uint8_t value) {
    const void* found = std::memchr(is_left_.data() + (from - low), value, high - from);
    return found == nullptr ? high : low + (static_cast<const uint8_t*>(found) - is_left_.data());
  };
  const auto for_each_left = [&](auto visit) {
    for (int64_t start = next(low, 1), end = 0; start < high; start = next(end, 1)) {
      end = next(start, 0);
      visit(Span::dense(start, end - start));
    }
  };
  bool is_fill = spares_zeros;
  if (is_fill) for_each_left([&](const Span& left) { is_fill = is_fill && holds_only_zeros(shadow, left); });
  if (!is_fill) for_each_left([&](const Span& left) { shadow.make_stale(left.start, left.end); });
}

}  // namespace jumar
