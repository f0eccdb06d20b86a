// The accesses to one on-chip memory, per pipe and in order. A new access looks back along each pipe only
// as far as its clock leaves open, which in a well-synchronised kernel is a few instructions.
#pragma once

#include <vector>

#include "check/ordering.h"

namespace jumar {

class LocalHistory {
 public:
  void clear() {
    for_each_bit(used_, [this](int lane) {
      for (Log& log : logs_[lane]) log.clear();
    });
    used_ = 0;
  }

  // Calls visit(earlier) for each access in conflict with `touch` that `known` does not order before it.
  // `visit` may raise the clock.
  template <typename Visit>
  void for_each_open(const Touch& touch, const Clock& known, Visit visit) const {
    for_each_bit(follows_own_pipe(touch) ? used_ & ~(1U << lane_of(touch.place)) : used_, [&](int lane) {
      const int pipe = lane % kLanesPerCore;
      int32_t over = std::max(known.lanes[lane], known_by_unit_flags(known, touch.space, pipe));
      if (pipe == static_cast<int>(Pipe::MTE3)) over = std::min(over, known.lanes[lane - pipe + kPromised]);
      logs_[lane][1].for_each_after(over, touch, visit);
      if (touch.writes()) logs_[lane][0].for_each_after(over, touch, visit);
    });
  }

  void add(const Touch& touch, const Core& core) {
    used_ |= 1U << lane_of(touch.place);
    logs_[lane_of(touch.place)][touch.writes() ? 1 : 0].add(touch, core);
  }

 private:
  class Log {
   public:
    void clear() {
      touches_.clear();
      limit_ = kShortest;
      hull_ = {INT64_MAX, 0};
    }

    template <typename Visit>
    void for_each_after(int32_t order, const Touch& touch, Visit& visit) const {
      if (!hull_.near(touch.span)) return;
      for (auto earlier = touches_.rbegin(); earlier != touches_.rend() && earlier->place.order > order;
           ++earlier) {
        if (!earlier->span.near(touch.span) || !overlap(earlier->span, touch.span)) continue;
        if (earlier->access != Access::Atomic || touch.access != Access::Atomic) visit(*earlier);
      }
    }

    void add(const Touch& touch, const Core& core) {
      if (touches_.size() >= limit_) drop_repeats();
      touches_.push_back(touch);
      if (touch.place.on(Pipe::S) && touch.span.start % kLongestWalk != 0) join_walk(core);
      hull_.start = std::min(hull_.start, touch.span.start);
      hull_.end = std::max(hull_.end, touch.span.end);
    }

   private:
    static constexpr size_t kShortest = 32;
    static constexpr int64_t kLongestWalk =
        256;  // bytes, so that walks seldom differ and repeats can be dropped
    static constexpr ptrdiff_t kMostWalks = 8;  // side by side

    void join_walk(const Core& core) {
      Touch& last = touches_.back();
      const auto oldest = touches_.end() - std::min(kMostWalks + 1, touches_.end() - touches_.begin());
      for (auto earlier = touches_.end() - 1; earlier != oldest;) {
        if (!extend_walk(*--earlier, last, core, last.span)) continue;
        touches_.erase(earlier);
        return;
      }
    }

    // Keeps the latest of each, in order.
    void drop_repeats() {
      const size_t mask = (size_t{4} << (63 - __builtin_clzll(touches_.size()))) - 1;
      table_.assign(mask + 1, 0);
      size_t first = touches_.size();
      for (size_t index = first; index-- > 0;) {
        const Touch& touch = touches_[index];
        const auto stands_for_it = [&](const Touch& kept) {
          return kept.span == touch.span && repeats(touch, kept);
        };
        size_t slot = (touch.span.hash() + static_cast<size_t>(touch.place.site) * 5) & mask;
        while (table_[slot] != 0 && !stands_for_it(touches_[table_[slot] - 1])) slot = (slot + 1) & mask;
        if (table_[slot] != 0) continue;
        table_[slot] = static_cast<uint32_t>(first);
        touches_[--first] = touch;
      }
      touches_.erase(touches_.begin(), touches_.begin() + static_cast<ptrdiff_t>(first));
      limit_ = std::max(kShortest, 3 * touches_.size());
    }

    std::vector<Touch> touches_;
    std::vector<uint32_t> table_;  // of drop_repeats: an index plus one
    size_t limit_ = kShortest;
    Span hull_{INT64_MAX, 0};
  };

  std::array<std::array<Log, 2>, kFilledLane> logs_;  // per lane: reads, then writes
  uint32_t used_ = 0;
};

}  // namespace jumar
