#include "device/span_set.h"

#include <tuple>

namespace jumar {
namespace {

// Tiles side by side become one wider tile, and in the end whole rows.
bool widen(Span& left, const Span& right) {
  const auto same = [](Span::Level one, Span::Level two) {
    return one.count == two.count && one.stride == two.stride;
  };
  if (right.start < left.start || right.start > left.start + left.run) return false;
  if (!std::equal(left.levels.begin(), left.levels.end(), right.levels.begin(), same)) return false;
  const int64_t run = std::max(left.run, right.start + right.run - left.start);
  if (run < left.levels[0].stride) {
    left.end += run - std::exchange(left.run, run);
    return true;
  }
  PackedSpan both = PackedSpan::of(left, 0);
  both.run = run;
  left = both.at(0);
  return true;
}

// Tiles one above the other become one taller tile.
bool lengthen(Span& upper, const Span& lower) {
  if (upper.rank != 1 || lower.rank != 1 || upper.run != lower.run) return false;
  auto& [count, stride] = upper.levels[0];
  const int64_t distance = lower.start - upper.start;
  if (lower.levels[0].stride != stride || distance < 0 || distance % stride != 0) return false;
  if (distance / stride > count) return false;
  count = std::max(count, distance / stride + lower.levels[0].count);
  upper.end = std::max(upper.end, lower.end);
  return true;
}

}  // namespace

PackedSpan PackedSpan::of(const Span& span, int64_t origin) {
  PackedSpan packed{span.start - origin, span.run, {}};
  for (int level = 0; level < kRegionRank; ++level)
    packed.levels[level] = level < span.rank ? span.levels[level] : Span::Level{1, 0};
  return packed;
}

Span PackedSpan::at(int64_t origin) const {
  Region region{};
  region.start = origin + start;
  region.run = run;
  for (int level = 0; level < kRegionRank; ++level) {
    region.count[level] = levels[level].count;
    region.stride[level] = levels[level].stride;
  }
  Span span;
  span.assign(region);
  return span;
}

void SpanSet::add(const Span& span) {
  if (span.rank == 0) {
    add_run(span.start, span.end);
  } else if (strided_.empty() || !(widen(strided_.back(), span) || lengthen(strided_.back(), span))) {
    strided_.push_back(span);
  } else if (strided_.back().rank == 0) {
    add_run(strided_.back().start, strided_.back().end);
    strided_.pop_back();
  }
  if (runs_.size() + strided_.size() < limit_) return;
  compact();
  limit_ = std::max(kFewestToCompact, 2 * (runs_.size() + strided_.size()));
}

void SpanSet::add_run(int64_t start, int64_t end) {
  if (runs_.empty() || start > runs_.back().second || end < runs_.back().first) {
    runs_.emplace_back(start, end);
  } else {
    runs_.back() = {std::min(start, runs_.back().first), std::max(end, runs_.back().second)};
  }
}

void SpanSet::take(SpanSet& other) {
  for (const auto& [start, end] : other.runs_) add(Span::dense(start, end - start));
  for (const Span& span : other.strided_) add(span);
  other.runs_.clear();
  other.strided_.clear();
  other.limit_ = kFewestToCompact;
}

template <typename Key, typename Join>
void SpanSet::join_strided(Key key, Join join) {
  std::stable_sort(strided_.begin(), strided_.end(),
                   [&](const Span& first, const Span& second) { return key(first) < key(second); });
  size_t kept = 0;
  for (const Span& span : strided_) {
    if (kept == 0 || !join(strided_[kept - 1], span)) strided_[kept++] = span;
    if (const Span& last = strided_[kept - 1]; last.rank == 0) {
      runs_.emplace_back(last.start, last.end);
      --kept;
    }
  }
  strided_.resize(kept);
}

void SpanSet::compact() {
  const auto by_shape = [](const Span& span) {
    return std::tuple(span.levels[0].stride, span.end - span.start - span.run, span.start);
  };
  const auto by_column = [](const Span& span) {
    return std::tuple(span.levels[0].stride, span.run, span.start % span.levels[0].stride, span.start);
  };
  join_strided(by_shape, widen);
  join_strided(by_column, lengthen);
  join_strided(by_shape, widen);
  std::vector<Run> unsorted;
  unsorted.swap(runs_);
  const auto newer = std::is_sorted_until(unsorted.begin(), unsorted.end());
  // The blocks' runs come in sorted stretches, on which std::sort is slow.
  std::stable_sort(newer, unsorted.end());
  std::inplace_merge(unsorted.begin(), newer, unsorted.end());
  for (const auto& [start, end] : unsorted) add_run(start, end);
}

std::vector<Span> SpanSet::spans() {
  compact();
  std::vector<Span> all;
  all.reserve(runs_.size());
  for (const auto& [start, end] : runs_) all.push_back(Span::dense(start, end - start));
  for (const Span& span : strided_) {
    const auto after = std::upper_bound(runs_.begin(), runs_.end(), Run{span.start, INT64_MAX});
    if (after == runs_.begin() || std::prev(after)->second < span.end) all.push_back(span);
  }
  std::sort(all.begin(), all.end(), [](const Span& one, const Span& two) { return one.start < two.start; });
  return all;
}

}  // namespace jumar
