// The bytes that a piece of work has touched, as few spans.
#pragma once

#include <vector>

#include "check/span.h"

namespace jumar {

// How Python holds a span: its start and run, then each level's count and stride. Unused levels count 1.
struct PackedSpan {
  int64_t start, run;
  Span::Level levels[kRegionRank];

  static PackedSpan of(const Span& span, int64_t origin);
  Span at(int64_t origin) const;
};

class SpanSet {
 public:
  void add(const Span& span);
  // Moves the other's spans here.
  void take(SpanSet& other);
  bool empty() const { return runs_.empty() && strided_.empty(); }
  // In order of their starts, with neighbours joined. They may still overlap.
  std::vector<Span> spans();

 private:
  using Run = std::pair<int64_t, int64_t>;
  static constexpr size_t kFewestToCompact = 1024;

  void add_run(int64_t start, int64_t end);
  void compact();
  template <typename Key, typename Join>
  void join_strided(Key key, Join join);

  std::vector<Run> runs_;
  std::vector<Span> strided_;
  size_t limit_ = kFewestToCompact;
};

}  // namespace jumar
