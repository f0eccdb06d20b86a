#include "check/earlier_loads.h"

namespace jumar {
namespace {

constexpr size_t kMostReplaced = 32;  // a load that is overwritten in more places counts as gone
constexpr int64_t kPadding = 32;      // a load may fill up its last block

}  // namespace

template <typename Visit>
void EarlierLoads::for_each_meeting(const Span& span, Visit visit) {
  for (auto at = loads_.upper_bound(span.start - longest_); at != loads_.end() && at->first < span.end;
       ++at) {
    Load& load = at->second;
    if (load.span.run > 0 && load.span.near(span) && overlap(load.span, span)) visit(load);
  }
}

EarlierLoads::Input EarlierLoads::input(const Span& read) const {
  const auto found = loads_.find(read.start);
  if (found == loads_.end()) return Input::Other;
  const Load& load = found->second;
  if (load.span.run == 0 || read.end + kPadding <= load.span.end) return Input::Other;
  return load.is_narrow ? Input::NarrowLoad : Input::WholeLoad;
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

void EarlierLoads::load(const Span& span, int32_t site, bool is_narrow, Shadow& shadow) {
  Load& latest = loads_[span.start];
  const bool is_same_site = std::exchange(latest.site, site) == site, is_repeat = latest.span == span;
  latest.is_narrow = is_narrow;
  if (is_repeat && latest.replaced.empty()) return;
  if (is_narrow && is_same_site && latest.span.run > 0 && !is_repeat) make_stale(latest, span, shadow);
  latest.span = {};
  latest.replaced.clear();
  if (span.run > 0) replace(span);
  latest.span = span;
  longest_ = std::max(longest_, span.end - span.start);
}

void EarlierLoads::make_stale(const Load& earlier, const Span& later, Shadow& shadow) {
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
  for (int64_t start = next(low, 1), end = 0; start < high; start = next(end, 1)) {
    end = next(start, 0);
    shadow.make_stale(start, end);
  }
}

}  // namespace jumar
