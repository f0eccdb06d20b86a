#include "check/local_history.h"

namespace jumar {
namespace {

constexpr int64_t kLongestWalk = 256;  // bytes, so that walks seldom differ
constexpr size_t kMostWalks = 8;       // side by side
constexpr size_t kMostPassedOn = 256;  // touches of one log
constexpr size_t kMostSearched = 128;  // touches, for the rivals of one
constexpr size_t kFewestUses = 128;    // that a log has room for
constexpr size_t kFewestSlots = 64;
constexpr int64_t kRepeatsForSeats = 8;

size_t hash_of(const Touch& touch) {
  return touch.span.hash() + static_cast<size_t>(touch.place.site) * 5 + touch.operand;
}

bool stands_for(const Touch& later, const Touch& earlier) {
  return later.span == earlier.span && repeats(earlier, later);
}

}  // namespace

void LocalHistory::clear() {
  for_each_bit(std::exchange(used_, 0), [this](int lane) {
    for (Log& log : logs_[lane]) log.clear();
  });
  ++version_;
  repeats_ = 0;
}

void LocalHistory::pass_to(int32_t block) {
  bool is_small = true;
  for_each_bit(used_, [&](int lane) {
    for (Log& log : logs_[lane]) is_small = is_small && log.touches().size() <= kMostPassedOn;
  });
  if (!is_small) return clear();
  for_each_bit(used_, [&](int lane) {
    for (Log& log : logs_[lane]) log.pass_to(block);
  });
}

bool LocalHistory::add(const Touch& touch, const Core& core) {
  used_ |= 1U << lane_of(touch.place);
  if (!log_for(touch).add(touch, core)) return ++repeats_ >= kRepeatsForSeats;
  ++version_;
  repeats_ = 0;
  return false;
}

void LocalHistory::find_seat(const Touch& touch, Seat& seat) {
  if (std::exchange(seat.version_, version_) == version_) return;
  seat.log_ = &log_for(touch);
  seat.index_ = seat.log_->latest_index();
  seat.rival_count_ = 0;
  size_t searched = 0;
  Touch& stored = seat.log_->touches()[seat.index_];
  seat.touch_ = stands_for(stored, touch) ? &stored : nullptr;
  bool is_complete = seat.touch_ != nullptr;
  const auto search = [&](Log& log) {
    searched += log.touches().size();
    is_complete = is_complete && searched <= kMostSearched;
    for (auto other = log.touches().begin(); is_complete && other != log.touches().end(); ++other) {
      if (!are_in_conflict(*other, touch)) continue;
      is_complete = seat.rival_count_ < Seat::kMostRivals;
      if (is_complete) seat.rivals_[seat.rival_count_++] = &*other;
    }
  };
  for_each_bit(lanes_to_search(touch), [&](int lane) {
    auto& [reads, writes] = logs_[lane];
    search(writes);
    if (touch.writes()) search(reads);
  });
  seat.has_all_rivals_ = is_complete;
  if (!is_complete) seat.rival_count_ = 0;
}

bool LocalHistory::is_any_open(const Touch& touch, const Clock& known) const {
  bool is_open = false;
  for_each_open(touch, known, [&](const Touch&) { is_open = true; });
  return is_open;
}

void LocalHistory::Log::clear() {
  touches_.clear();
  uses_.clear();
  latest_ = 0;
  slots_.clear();
  start_ = INT64_MAX;
  end_ = 0;
}

// No instruction has the order 0.
void LocalHistory::Log::pass_to(int32_t block) {
  uses_.clear();
  latest_ = 0;
  for (Touch& touch : touches_) {
    touch.place.block = block;
    touch.place.order = 0;
  }
}

bool LocalHistory::Log::add(const Touch& touch, const Core& core) {
  start_ = std::min(start_, touch.span.start);
  end_ = std::max(end_, touch.span.end);
  if (touch.place.on(Pipe::S) && touch.span.start % kLongestWalk != 0 && joins_walk(touch, core)) return true;
  const bool is_full = 2 * touches_.size() >= slots_.size();
  if (is_full) drop_repeats();
  uint32_t& slot = slot_for(touch);
  if (slot != 0) return renew(slot - 1, touch) || is_full;
  touches_.push_back(touch);
  touches_.back().place.order = 0;
  slot = static_cast<uint32_t>(touches_.size());
  use(slot - 1, touches_.back(), touch.place.order);
  return true;
}

uint32_t& LocalHistory::Log::slot_for(const Touch& touch) {
  const size_t mask = slots_.size() - 1;
  size_t at = hash_of(touch) & mask;
  while (slots_[at] != 0 && !stands_for(touch, touches_[slots_[at] - 1])) at = (at + 1) & mask;
  return slots_[at];
}

bool LocalHistory::Log::renew(uint32_t index, const Touch& touch) {
  Touch& kept = touches_[index];
  kept.mutexes = touch.mutexes;
  if (kept.place.order != touch.place.order && !uses_.empty() && uses_.back().index == index)
    uses_.pop_back();
  use(index, kept, touch.place.order);
  return std::exchange(kept.element, touch.element) != touch.element;
}

bool LocalHistory::Log::joins_walk(const Touch& touch, const Core& core) {
  for (size_t back = 1; back <= std::min(kMostWalks, uses_.size()); ++back) {
    const uint32_t index = uses_[uses_.size() - back].index;
    Span& walk = touches_[index].span;
    if (!continues_walk(touches_[index], touch, core)) continue;
    walk.end = touch.span.end;
    walk.run += touch.span.run;
    renew(index, touch);
    return true;
  }
  return false;
}

void LocalHistory::Log::drop_old_uses() {
  uses_.erase(std::remove_if(uses_.begin(), uses_.end(), [&](const Use& use) { return !is_latest(use); }),
              uses_.end());
}

void LocalHistory::Log::make_room() {
  drop_old_uses();
  uses_.reserve(std::max(kFewestUses, 4 * uses_.size()));
}

// Walks can grow into repeats of earlier ones. It keeps the latest of each, and makes room for more.
void LocalHistory::Log::drop_repeats() {
  drop_old_uses();
  const size_t wanted = std::max(kFewestSlots, 4 * uses_.size());
  slots_.assign(size_t{2} << (63 - __builtin_clzll(wanted - 1)), 0);
  if (touches_.empty()) return;
  const std::vector<Touch> all = std::exchange(touches_, {});
  touches_.reserve(slots_.size() / 2);
  const std::vector<Use> uses = std::exchange(uses_, {});
  for (const Use& old : uses) {
    uint32_t& slot = slot_for(all[old.index]);
    if (slot == 0) {
      touches_.emplace_back();
      slot = static_cast<uint32_t>(touches_.size());
    }
    touches_[slot - 1] = all[old.index];
    uses_.emplace_back(old.order, slot - 1);
  }
}

}  // namespace jumar
