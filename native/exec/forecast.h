// Guesses the memory that a block will touch next, so that long computations can prefetch it.
#pragma once

#include "check/span.h"

namespace jumar {

class Forecast {
 public:
  // A site's regions are taken to be evenly spaced, in rows that are evenly spaced and equally long.
  void add(int32_t site, const Span& span) {
    if (span.run < kLeastRun || span.end - span.start < kLeastBytes) return;
    Walk& walk = walks_[site % walks_.size()];
    const int64_t step = span.start - walk.latest.start;
    if (step == walk.last_step || site != walk.site || walk.step == 0)
      walk.step = site == walk.site ? step : 0;
    if (step == walk.step) {
      ++walk.steps;
    } else {
      walk.row_step = span.start - std::exchange(walk.row_start, span.start);
      walk.row_length = std::exchange(walk.steps, 0);
    }
    walk.site = site;
    walk.last_step = step;
    walk.latest = span;
    upcoming_.taken = std::max(upcoming_.taken, walk.listed);  // too late for those
    if (walk.step != 0) unlisted_ |= uint64_t{1} << site % walks_.size();
  }

  // Lists the sites' next regions, apart from those whose start passes the test.
  template <typename IsNeedless>
  Upcoming* upcoming(IsNeedless is_needless) {
    is_heeded_ = true;
    for (; unlisted_ != 0; unlisted_ &= unlisted_ - 1) {
      Walk& walk = walks_[__builtin_ctzll(unlisted_)];
      if (!is_needless(walk.next())) walk.listed = list(walk.latest, walk.next() - walk.latest.start);
    }
    return &upcoming_;
  }

  // Whether any code has asked for the list, since `start_launch`.
  bool is_heeded() const { return is_heeded_; }
  void start_launch() { is_heeded_ = false; }

  // The packed operand that will follow the one in hand.
  void add_packed(int64_t side, const Span& span) {
    upcoming_.taken = std::max(upcoming_.taken, packed_[side]);
    packed_[side] = list(span, 0);
  }

 private:
  static constexpr int64_t kLeastBytes = 1024, kLeastRun = 64;

  struct Walk {
    Span latest;
    int32_t site = -1;
    int64_t step = 0, last_step = 0;
    int64_t row_start = 0, row_step = 0, row_length = 0, steps = 0;  // an odd step starts a row
    int64_t listed = 0;                                              // where its chunks end

    int64_t next() const {
      return steps == row_length && steps > 0 ? row_start + row_step : latest.start + step;
    }
  };

  int64_t list(const Span& span, int64_t shift) {
    int64_t count = upcoming_.listed;
    const int64_t most = upcoming_.taken + kUpcomingChunks, run = span.run;
    for_each_run(span, [&](int64_t start) {
      int64_t at = (start + shift) & -kLeastRun;
      const int64_t last = std::min(most, count + (start + shift + run - at - 1) / kChunkBytes + 1);
      while (count < last) {
        int64_t* chunks = &upcoming_.chunks[count & (kUpcomingChunks - 1)];
        const int64_t part = std::min(last, (count | (kUpcomingChunks - 1)) + 1) - count;
        for (int64_t index = 0; index < part; ++index, at += kChunkBytes) chunks[index] = at;
        count += part;
      }
    });
    return upcoming_.listed = count;
  }

  std::array<Walk, 64> walks_;
  uint64_t unlisted_ = 0;
  bool is_heeded_ = false;
  std::array<int64_t, 2> packed_{};
  Upcoming upcoming_{};
};

}  // namespace jumar
