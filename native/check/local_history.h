// The accesses to one on-chip memory, per pipe and in order. A new access looks back along each pipe only
// as far as its clock leaves open, which in a well-synchronised kernel is a few instructions.
#pragma once

#include <vector>

#include "check/ordering.h"
#include "exec/host_cache.h"

namespace jumar {

class LocalHistory {
  class Log;

 public:
  // Where a touch is stored, and its rivals: the touches that it can be in conflict with.
  class Seat {
   public:
    // As it came last. Only after `repeat` has said yes.
    const Touch& touch() const { return *touch_; }
    void prefetch() const {
      prefetch_at(touch_, sizeof(Touch));
      __builtin_prefetch(log_);
      __builtin_prefetch(rivals_[0]);
    }

   private:
    friend LocalHistory;
    static constexpr size_t kMostRivals = 7;

    int64_t version_ = -1;    // of the history. The rest holds only while that lasts
    Touch* touch_ = nullptr;  // null if it has no stored form of its own
    Log* log_ = nullptr;
    uint32_t index_ = 0;
    uint16_t rival_count_ = 0;
    bool has_all_rivals_ = false;  // false if they are too many, or too costly to find
    std::array<const Touch*, kMostRivals> rivals_{};
  };

  void clear();
  // For the next block of a launch. It forgets the accesses, but keeps the seats if they are few.
  void pass_to(int32_t block);

  // Calls visit(earlier) for each access in conflict with `touch` that `known` does not order before it.
  // `visit` may raise the clock.
  template <typename Visit>
  void for_each_open(const Touch& touch, const Clock& known, Visit visit) const {
    for_each_bit(lanes_to_search(touch), [&](int lane) {
      const int32_t over = known_over(known, touch.space, lane / kLanesPerCore, lane % kLanesPerCore);
      const auto& [reads, writes] = logs_[lane];
      if (writes.latest() > over) writes.for_each_after(over, touch, visit);
      if (touch.writes() && reads.latest() > over) reads.for_each_after(over, touch, visit);
    });
  }

  // True if the touches have been repeating, so that seats are worth finding.
  bool add(const Touch& touch, const Core& core);
  // For the touch that was added last. Nothing if the seat is up to date.
  void find_seat(const Touch& touch, Seat& seat);

  // Adds the seat's touch again, for the instruction at `place`. False, with nothing done, if the seat is out
  // of date or `queue` leaves a rival open.
  bool repeat(const Seat& seat, const Place& place, const Queue& queue) {
    if (seat.version_ != version_ || seat.touch_ == nullptr) return false;
    if (!seat.has_all_rivals_ && is_any_open(*seat.touch_, queue.known)) return false;
    for (uint32_t index = 0; index < seat.rival_count_; ++index) {
      const Touch& rival = *seat.rivals_[index];
      if (rival.place.order > known_over(queue.known, rival.space, rival.place.core, rival.place.pipe))
        return false;
    }
    ++repeats_;
    seat.touch_->mutexes = queue.held;
    seat.log_->use(seat.index_, *seat.touch_, place.order);
    return true;
  }

 private:
  // A loop repeats a few touches, so each is stored once, and `uses_` has the order in which they came.
  class Log {
   public:
    void clear();
    void pass_to(int32_t block);
    int32_t latest() const { return latest_; }
    std::vector<Touch>& touches() { return touches_; }
    uint32_t latest_index() const { return uses_.back().index; }

    template <typename Visit>
    void for_each_after(int32_t order, const Touch& touch, Visit& visit) const {
      if (touch.span.end <= start_ || touch.span.start >= end_) return;
      for (auto use = uses_.rbegin(); use != uses_.rend() && use->order > order; ++use) {
        if (is_latest(*use) && are_in_conflict(touches_[use->index], touch)) visit(touches_[use->index]);
      }
    }

    // True if a stored touch has been added, moved or changed in more than its time.
    bool add(const Touch& touch, const Core& core);

    void use(uint32_t index, Touch& kept, int32_t order) {
      if (std::exchange(kept.place.order, order) == order) return;
      latest_ = order;
      if (uses_.size() == uses_.capacity()) make_room();
      uses_.emplace_back(order, index);
    }

   private:
    struct Use {
      Use(int32_t when, uint32_t which) : order(when), index(which) {}

      int32_t order;
      uint32_t index;
    };

    uint32_t& slot_for(const Touch& touch);
    bool is_latest(const Use& use) const { return touches_[use.index].place.order == use.order; }
    bool renew(uint32_t index, const Touch& touch);
    bool joins_walk(const Touch& touch, const Core& core);
    void drop_old_uses();
    [[gnu::noinline]] void make_room();
    void drop_repeats();

    std::vector<Use> uses_;
    int32_t latest_ = 0;                   // the order of the last use
    int64_t start_ = INT64_MAX, end_ = 0;  // of them all
    std::vector<Touch> touches_;
    std::vector<uint32_t> slots_;  // an open hash table of indices plus one, at most half full
  };

  static bool are_in_conflict(const Touch& earlier, const Touch& later) {
    return earlier.span.near(later.span) && overlap(earlier.span, later.span) &&
           (earlier.access != Access::Atomic || later.access != Access::Atomic);
  }

  // The order up to which a pipe's accesses need no look.
  static int32_t known_over(const Clock& known, Space space, int core, int pipe) {
    const int32_t over = std::max(known.lanes[lane_of(core, pipe)], known_by_unit_flags(known, space, pipe));
    return pipe == static_cast<int>(Pipe::MTE3) ? std::min(over, known.lanes[lane_of(core, kPromised)])
                                                : over;
  }

  [[gnu::noinline]] bool is_any_open(const Touch& touch, const Clock& known) const;
  uint32_t lanes_to_search(const Touch& touch) const {
    return follows_own_pipe(touch) ? used_ & ~(1U << lane_of(touch.place)) : used_;
  }
  Log& log_for(const Touch& touch) { return logs_[lane_of(touch.place)][touch.writes() ? 1 : 0]; }

  int64_t version_ = 0;  // rises whenever a seat may go out of date
  uint32_t used_ = 0;
  int64_t repeats_ = 0;                               // since the version last rose
  std::array<std::array<Log, 2>, kFilledLane> logs_;  // per lane: reads, then writes
};

}  // namespace jumar
