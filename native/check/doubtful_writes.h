// Two transfers of one pipe into the same bytes on chip, with only a mutex between, can end in either order.
// Under auto_mutex that mostly is a load that was never used, and then its tile's next. It is a warning, and
// becomes an error once those bytes are read.
#pragma once

#include <vector>

#include "check/ordering.h"

namespace jumar {

// Of one memory.
class DoubtfulWrites {
 public:
  bool empty() const { return pairs_.empty(); }
  void clear() { pairs_.clear(); }

  void add(const Touch& earlier, const Touch& later) {
    const bool is_known = std::any_of(pairs_.begin(), pairs_.end(), [&](const auto& pair) {
      return repeats(pair.first, earlier) && repeats(pair.second, later) && pair.second.span == later.span;
    });
    if (!is_known) pairs_.emplace_back(earlier, later);
  }

  // Before the access is judged itself. One that races with them settles nothing.
  void pass(const Touch& touch, const Viewpoint& view, Findings& findings) {
    const auto is_settled = [&](const std::pair<Touch, Touch>& pair) {
      const auto& [earlier, later] = pair;
      if (!view.sees(later.place) && !later.place.same_pipe(touch.place)) return false;
      if (touch.access == Access::Write)
        return covers(touch.span, earlier.span) || covers(touch.span, later.span);
      const bool is_read =
          !touch.has(kSpeculative) && any_shared(earlier.span, later.span, [&](const Shared& shared) {
            return overlap(Span::dense(shared.start, shared.size), touch.span);
          });
      if (is_read) findings.race({RaceKind::SamePipeMutex, true}, earlier, later);
      return is_read;
    };
    pairs_.erase(std::remove_if(pairs_.begin(), pairs_.end(), is_settled), pairs_.end());
  }

 private:
  std::vector<std::pair<Touch, Touch>> pairs_;
};

}  // namespace jumar
