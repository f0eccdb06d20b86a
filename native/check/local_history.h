// The accesses to one on-chip memory, per pipe and in order. A new access looks back along each pipe only
// as far as its clock leaves open, which in a well-synchronised kernel is a few instructions.
#pragma once

#include <vector>

#include "check/ordering.h"
#include "exec/host_cache.h"

namespace jumar {

class LocalHistory {
 public:
  void clear() {
    for_each_bit(used_, [this](int lane) {
      for (Log& log : logs_[lane]) log.clear();
    });
    used_ = 0;
    latest_ = {};
  }

  // Calls visit(earlier) for each access in conflict with `touch` that `known` does not order before it.
  // `visit` may raise the clock.
  template <typename Visit>
  void for_each_open(const Touch& touch, const Clock& known, Visit visit) const {
    for_each_bit(follows_own_pipe(touch) ? used_ & ~(1U << lane_of(touch.place)) : used_, [&](int lane) {
      const int pipe = lane % kLanesPerCore;
      int32_t over = std::max(known.lanes[lane], known_by_unit_flags(known, touch.space, pipe));
      if (pipe == static_cast<int>(Pipe::MTE3)) over = std::min(over, known.lanes[lane - pipe + kPromised]);
      if (latest_[lane][1] > over) logs_[lane][1].for_each_after(over, touch, visit);
      if (touch.writes() && latest_[lane][0] > over) logs_[lane][0].for_each_after(over, touch, visit);
    });
  }

  void add(const Touch& touch, const Core& core) {
    used_ |= 1U << lane_of(touch.place);
    latest_[lane_of(touch.place)][touch.writes() ? 1 : 0] = touch.place.order;
    logs_[lane_of(touch.place)][touch.writes() ? 1 : 0].add(touch, core);
  }

 private:
  // A loop repeats a few touches, so each is stored once, and `uses_` has the order in which they came.
  class Log {
   public:
    void clear() {
      touches_.clear();
      uses_.clear();
      limit_ = kShortest;
      start_ = INT64_MAX;
      end_ = 0;
    }

    template <typename Visit>
    void for_each_after(int32_t order, const Touch& touch, Visit& visit) const {
      if (touch.span.end <= start_ || touch.span.start >= end_) return;
      for (auto use = uses_.rbegin(); use != uses_.rend() && use->order > order; ++use) {
        const Touch& earlier = touches_[use->index];
        if (!is_latest(*use) || !earlier.span.near(touch.span) || !overlap(earlier.span, touch.span))
          continue;
        if (earlier.access != Access::Atomic || touch.access != Access::Atomic) visit(earlier);
      }
    }

    void add(const Touch& touch, const Core& core) {
      if (uses_.size() >= limit_) drop_repeats();
      start_ = std::min(start_, touch.span.start);
      end_ = std::max(end_, touch.span.end);
      if (touch.place.on(Pipe::S) && touch.span.start % kLongestWalk != 0 && joins_walk(touch, core)) return;
      if (is_like(next_, touch)) return renew(next_, touch);
      uint32_t& index = guess_for(touch);
      if (is_like(index, touch)) return renew(index, touch);
      index = static_cast<uint32_t>(touches_.size());
      touches_.push_back(touch);
      uses_.emplace_back(touch.place.order, index);
    }

   private:
    static constexpr size_t kShortest = 32;
    static constexpr int64_t kLongestWalk = 256;  // bytes, so that walks seldom differ
    static constexpr size_t kMostWalks = 8;       // side by side

    struct Use {
      Use(int32_t when, uint32_t which) : order(when), index(which) {}

      int32_t order;
      uint32_t index;
    };

    static size_t hash_of(const Touch& touch) {
      return touch.span.hash() + static_cast<size_t>(touch.place.site) * 5 + touch.operand;
    }
    uint32_t& guess_for(const Touch& touch) { return guesses_[hash_of(touch) & (guesses_.size() - 1)]; }
    bool is_latest(const Use& use) const { return touches_[use.index].place.order == use.order; }

    bool is_like(uint32_t index, const Touch& touch) const {
      return index < touches_.size() && touches_[index].span == touch.span && repeats(touches_[index], touch);
    }

    void renew(uint32_t index, const Touch& touch) {
      next_ = index + 1 < touches_.size() ? index + 1 : 0;
      prefetch(touches_[next_]);
      Touch& kept = touches_[index];
      kept.mutexes = touch.mutexes;
      kept.element = touch.element;
      if (std::exchange(kept.place.order, touch.place.order) == touch.place.order) return;
      if (uses_.back().index == index) uses_.pop_back();
      uses_.emplace_back(touch.place.order, index);
    }

    bool joins_walk(const Touch& touch, const Core& core) {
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

    // Keeps the latest of each, in order.
    void drop_repeats() {
      uses_.erase(std::remove_if(uses_.begin(), uses_.end(), [&](const Use& use) { return !is_latest(use); }),
                  uses_.end());
      if (2 * uses_.size() < limit_) return;
      const size_t mask = (size_t{4} << (63 - __builtin_clzll(uses_.size()))) - 1;
      std::vector<uint32_t> table(mask + 1);  // an index plus one
      std::vector<Touch> kept;
      kept.reserve(uses_.size());
      for (auto use = uses_.rbegin(); use != uses_.rend(); ++use) {
        const Touch& touch = touches_[use->index];
        const auto stands_for_it = [&](const Touch& later) {
          return later.span == touch.span && repeats(touch, later);
        };
        size_t slot = hash_of(touch) & mask;
        while (table[slot] != 0 && !stands_for_it(kept[table[slot] - 1])) slot = (slot + 1) & mask;
        if (table[slot] != 0) continue;
        kept.push_back(touch);
        table[slot] = static_cast<uint32_t>(kept.size());
      }
      touches_.assign(kept.rbegin(), kept.rend());
      uses_.clear();
      guesses_.resize(std::max(guesses_.size(), 2 * table.size()));
      for (const Touch& touch : touches_) {
        guess_for(touch) = static_cast<uint32_t>(uses_.size());
        uses_.emplace_back(touch.place.order, static_cast<uint32_t>(uses_.size()));
      }
      limit_ = std::max(kShortest, 4 * uses_.size());
    }

    int64_t start_ = INT64_MAX, end_ = 0;  // of them all
    std::vector<Use> uses_;
    std::vector<Touch> touches_;
    std::vector<uint32_t> guesses_ =
        std::vector<uint32_t>(2 * kShortest);  // by hash: an index, perhaps wrong
    size_t limit_ = kShortest;
    uint32_t next_ = 0;  // a loop goes through `touches_` in order
  };

  std::array<std::array<Log, 2>, kFilledLane> logs_;  // per lane: reads, then writes
  uint32_t used_ = 0;
  std::array<std::array<int32_t, 2>, kFilledLane> latest_{};  // the order of each log's last, close together
};

}  // namespace jumar
