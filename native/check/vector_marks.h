// Tells the tracker which bytes a vector function has really loaded and stored.
#pragma once

#include <vector>

#include "check/address_log.h"
#include "check/span.h"

namespace jumar::trace {

// The accesses of one log.
class Reach {
 public:
  // They lie inside UB, and come in the order in which they ran.
  void add(const Plan& plan, int32_t point, int64_t start, int64_t end);
  // `is_whole`: the log has all of the call.
  void follow(Core& core, int64_t site, const Plan& plan, bool is_whole);

 private:
  struct Run {
    int32_t point, start, end;

    Span span() const { return Span::dense(start, end - start); }
  };

  void sort_out(const Plan& plan);
  static bool are_clean(const std::vector<Run>& runs, Shadow& shadow);
  const std::vector<Run>& runs_to_follow(Shadow& shadow, const Plan& plan);
  void add_accesses(Core& core, int64_t site, const Plan& plan, const std::vector<Run>& runs) const;
  void settle_loads(Core& core, int64_t site, const Plan& plan) const;
  bool works_in_place(const Plan& plan, int32_t store) const;

  std::vector<Run> hulls_;      // by point
  std::vector<bool> has_gaps_;  // by point
  std::vector<Run> runs_;
  // Once a hull has held a marked byte: the runs are joined, and loads of what the function stored are gone.
  bool is_sorted_out_ = false;
  std::array<int64_t, 2> clean_eras_{};  // of each vector core's UB, when all its runs were clean
};

}  // namespace jumar::trace
