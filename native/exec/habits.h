// On-chip regions that a loop declares again and again, with what was worked out for them the last time.
// They change nothing but the time that the checks take.
#pragma once

#include <vector>

#include "check/local_history.h"
#include "check/overlays.h"
#include "check/tracker.h"
#include "exec/host_cache.h"

namespace jumar {

// Of a region that lies inside its memory.
struct alignas(kHostLineBytes) Habit {
  static int way_of(const Place& place, bool afterwards) {
    return lane_of(place) + (afterwards ? kLanes : 0);
  }

  Region region{};
  int32_t way = -1;
  int32_t memory = 0;
  uint8_t* start = nullptr;
  Tracker::OnChip* marks = nullptr;
  Habit* next = this;          // the one that followed it last time
  const void* load = nullptr;  // only to be prefetched: what EarlierLoads has on it
  Overlays::Spot spot;
  LocalHistory::Seat seat;
};

// One block's, which the next block of the launch inherits.
class Habits {
 public:
  void clear() {
    if (!habits_.empty()) slots_ = {};
    habits_.clear();
    latest_ = &none_;
    none_.next = &none_;
  }

  Habit* find(const Region& region, int way) {
    Habit* habit = latest_->next;
    if (!is_for(*habit, region, way)) {
      const uint16_t slot = slot_for(region, way);
      if (slot == 0) return nullptr;
      habit = latest_->next = &habits_[slot - 1];
    }
    const Habit& next = *habit->next;
    prefetch_at(next.next, sizeof(Habit));
    next.seat.prefetch();
    prefetch_at(habit->load, sizeof(EarlierLoads::Load));
    return latest_ = habit;
  }

  // For a region that has none.
  Habit& add(const Region& region, int way) {
    if (habits_.size() == kMost) clear();
    habits_.reserve(kMost);  // so that they stay where they are
    slot_for(region, way) = static_cast<uint16_t>(habits_.size() + 1);
    Habit& habit = habits_.emplace_back();
    habit.region = region;
    habit.way = way;
    return habit;
  }

 private:
  static constexpr int kSlotBits = 12;
  static constexpr size_t kSlots = size_t{1} << kSlotBits, kMost = kSlots / 4;

  static size_t hash_of(const Region& region, int way) {
    const auto word = [](int64_t value) { return static_cast<uint64_t>(value); };
    const uint64_t who = (word(region.site) * 8 + word(region.operand)) * 2 * kLanes + way;
    return ((who << 32) + (word(region.run) << 20) + word(region.start)) * kMixer >> (64 - kSlotBits);
  }

  uint16_t& slot_for(const Region& region, int way) {
    size_t at = hash_of(region, way);
    while (slots_[at] != 0 && !is_for(habits_[slots_[at] - 1], region, way)) at = (at + 1) % kSlots;
    return slots_[at];
  }

  static bool is_for(const Habit& habit, const Region& two, int way) {
    const Region& one = habit.region;
    return habit.way == way && one.start == two.start && one.site == two.site && one.run == two.run &&
           one.operand == two.operand && one.space == two.space && one.owner == two.owner &&
           one.access == two.access && one.flags == two.flags && one.element == two.element &&
           one.count[0] == two.count[0] && one.stride[0] == two.stride[0] && one.count[1] == two.count[1] &&
           one.stride[1] == two.stride[1] && one.count[2] == two.count[2] && one.stride[2] == two.stride[2];
  }

  Habit none_;
  Habit* latest_ = &none_;
  std::vector<Habit> habits_;
  std::array<uint16_t, kSlots> slots_{};  // an index plus one
};

}  // namespace jumar
