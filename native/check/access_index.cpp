#include "check/access_index.h"

#include "check/ordering.h"

namespace jumar {
namespace {

constexpr int32_t kSteadySteps = 3;  // fewer may be chance
constexpr size_t kMostSteps = 16;    // each takes a shelf, and every search visits all shelves
constexpr int kNewestTried = 8;
constexpr int64_t kFewestForgotten = 1024;

Touch moved(Touch touch, int64_t start, int32_t order) {
  touch.span.end += start - touch.span.start;
  touch.span.start = start;
  touch.place.order = order;
  return touch;
}

bool has_pattern(const Touch& touch, const Touch& pattern) {
  return repeats(touch, pattern) && touch.mutexes == pattern.mutexes && touch.owner == pattern.owner &&
         touch.element == pattern.element && touch.span.has_shape_of(pattern.span);
}

// The span that a trail has once it is full.
Span stepping(const Span& first, int64_t count, int64_t step) {
  if (step == first.run) return Span::dense(first.start, count * step);
  return {first.start, first.end + (count - 1) * step, first.run, 1, {{{count, step}}}};
}

}  // namespace

size_t AccessIndex::Alike::operator()(const Touch& touch) const {
  const Place& place = touch.place;
  const uint64_t who =
      (static_cast<uint64_t>(place.site) << 32) + place.block * uint64_t{kCores} + place.core;
  return ((who * kMixer + touch.mutexes) * kMixer >> 32) + touch.span.hash();
}

bool AccessIndex::Alike::operator()(const Touch& first, const Touch& second) const {
  return has_pattern(first, second);
}

Touch AccessIndex::Entry::touch() const {
  return moved(trail_.pattern->first, trail_.start + member_ * trail_.step,
               trail_.order + member_ * trail_.order_step);
}

std::shared_ptr<Written> AccessIndex::Entry::written() const {
  const bool is_kept = trail_.extra && static_cast<size_t>(member_) < trail_.extra->written.size();
  return is_kept ? trail_.extra->written[member_] : nullptr;
}

void AccessIndex::Entry::keep(std::shared_ptr<Written> written) const {
  if (!trail_.extra) trail_.extra = std::make_unique<Extra>();
  auto& all = trail_.extra->written;
  all.resize(std::max<size_t>(all.size(), member_ + 1));
  all[member_] = std::move(written);
}

uint64_t AccessIndex::Trail::members_near(const Span& span) const {
  const int64_t end = start + pattern->first.span.end;
  if (span.end <= start) return 0;
  if (step == 0) return span.start < end ? members : 0;
  const int64_t first = span.start < end ? 0 : (span.start - end) / step + 1;
  const int64_t last = std::min<int64_t>((span.end - start - 1) / step, kMembers - 1);
  return first > last ? 0 : members & ~uint64_t{0} << first & ~uint64_t{0} >> (kMembers - 1 - last);
}

void AccessIndex::Trail::drop(int member) {
  members &= ~(uint64_t{1} << member);
  if (extra && static_cast<size_t>(member) < extra->written.size()) extra->written[member] = nullptr;
}

Then AccessIndex::Trail::verdict() {
  if (members != 0) return Then::Keep;
  if (pattern->second.open == this) pattern->second.open = nullptr;
  return Then::Erase;
}

AccessIndex::Entry AccessIndex::add(const Touch& touch, std::shared_ptr<CacheLine> line) {
  const int64_t start = touch.span.start;
  const int32_t order = touch.place.order;
  Patterns::value_type*& latest = latest_[(touch.place.site * 3 + touch.mutexes % 7) % latest_.size()];
  if (latest == nullptr || !has_pattern(touch, latest->first))
    latest = &*patterns_.try_emplace(moved(touch, 0, 0)).first;
  Patterns::value_type& pattern = *latest;
  Pace& pace = pattern.second;
  const int64_t step = start - pace.start;
  const int32_t order_step = order - pace.order;
  const bool is_steady = step == pace.step && order_step == pace.order_step;
  pace = {start,
          step,
          order,
          order_step,
          is_steady ? std::min(pace.steady + 1, kSteadySteps) : 0,
          pace.member + 1,
          is_steady ? pace.open : nullptr};
  if (pace.open != nullptr && pace.member < kMembers) {
    pace.open->members |= uint64_t{1} << pace.member;
    return {*pace.open, pace.member};
  }
  pace.member = 0;

  const bool leads = pace.steady == kSteadySteps && !line && may_step(touch, step);
  // A repeated write has been dropped already, when it was judged against this one.
  const bool may_repeat = !leads && (touch.access == Access::Read || touch.access == Access::Atomic);
  Trail& trail = trails_.add(
      leads ? stepping(touch.span, kMembers, step) : touch.span, may_repeat ? kNewestTried : 0,
      [&](const Trail& old) { return old.start == start && old.pattern == &pattern && old.step == 0; },
      [&](auto for_each) {
        uint64_t members = 0;
        for_each([&](const Trail& old) {
          members += __builtin_popcountll(old.members);
          return Then::Keep;
        });
        seen_.assign(size_t{4} << (63 - __builtin_clzll(members)), {});
        for_each([&](Trail& old) { return drop_repeated(old); });
      });
  if (trail.members == 0) --until_forgetting_;
  trail = {&pattern, start, leads ? step : 0, order, order_step, 1, nullptr};
  if (line) trail.extra = std::make_unique<Extra>(Extra{std::move(line), {}});
  pace.open = leads ? &trail : nullptr;
  return {trail, 0};
}

bool AccessIndex::may_step(const Touch& touch, int64_t step) {
  if (touch.span.rank > 0 || step < touch.span.run) return false;
  if (step == touch.span.run || std::find(steps_.begin(), steps_.end(), step) != steps_.end()) return true;
  if (steps_.size() == kMostSteps) return false;
  steps_.push_back(step);
  return true;
}

// Of the accesses with one pattern and address, only the first to come here stays.
Then AccessIndex::drop_repeated(Trail& trail) {
  const size_t mask = seen_.size() - 1;
  for (uint64_t rest = trail.members; rest != 0 && !trail.extra; rest &= rest - 1) {
    const int member = __builtin_ctzll(rest);
    const Seen access{trail.pattern, trail.start + member * trail.step};
    size_t slot = (reinterpret_cast<uintptr_t>(access.pattern) * kMixer + access.start) * kMixer >> 32 & mask;
    const auto is_other = [&](const Seen& seen) {
      return seen.pattern != nullptr && (seen.pattern != access.pattern || seen.start != access.start);
    };
    while (is_other(seen_[slot])) slot = (slot + 1) & mask;
    if (seen_[slot].pattern != nullptr) trail.drop(member);
    seen_[slot] = access;
  }
  return trail.verdict();
}

void AccessIndex::forget_before(const Progress& horizon) {
  if (until_forgetting_ > -kFewestForgotten) return;
  until_forgetting_ = 0;
  trails_.for_each([&](Trail& trail) {
    if (is_over(Entry(trail, 63 - __builtin_clzll(trail.members)).touch().place, horizon)) trail.members = 0;
    until_forgetting_ += trail.members != 0 ? 1 : 0;
    return trail.verdict();
  });
}

int64_t AccessIndex::bytes() const {
  return trails_.bytes() + static_cast<int64_t>(patterns_.size() * sizeof(Patterns::value_type));
}

}  // namespace jumar
