#include "check/address_log.h"

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <tuple>
#include <vector>

namespace jumar::trace {
namespace {

constexpr size_t kRemembered = 64;          // logs per thread
constexpr size_t kRememberedWords = 32768;  // of the longest log that is kept
constexpr size_t kRegionsPerPoint = 64;
constexpr size_t kSampledRegions = 8;

struct Span {
  int32_t point;
  int64_t start, end;  // a barrier's start holds its orders
  bool declared = true;
};

struct Note {
  Fault fault;
  int32_t point, other;
  int64_t offset, size;
};

// Sites are counted from the instruction's, so that a verdict depends on nothing but the plan and the log.
struct Verdict {
  std::vector<Region> regions;
  std::vector<Note> notes;
};

struct Memo {
  std::vector<int32_t> plan, log;
  Verdict verdict;
};

struct Workspace {
  std::vector<int32_t> log = std::vector<int32_t>(kCapacity);
  std::array<Memo, kRemembered> memos;
  size_t oldest = 0;
  // Per byte, the number of the latest span that stored or loaded it. All zero between reviews.
  std::vector<int32_t> stored, loaded;
  std::vector<uint8_t> marks;  // per byte, and likewise zero
};

Workspace& workspace() {
  thread_local Workspace own;
  return own;
}

const Point* points_of(const Plan& plan) { return reinterpret_cast<const Point*>(&plan + 1); }

// Joins neighbours of one shape that are evenly spaced into one region that repeats at `level`.
void fold(std::vector<Region>& regions, int level) {
  const auto shape = [level](const Region& r) {
    return std::tuple(r.run, level > 0 ? r.count[0] : 0, level > 0 ? r.stride[0] : 0);
  };
  size_t kept = 0;
  for (const Region& next : regions) {
    if (kept > 0 && shape(regions[kept - 1]) == shape(next)) {
      Region& last = regions[kept - 1];
      if (last.count[level] == 1) last.stride[level] = next.start - last.start;
      if (next.start == last.start + last.count[level] * last.stride[level]) {
        ++last.count[level];
        continue;
      }
    }
    regions[kept++] = next;
  }
  regions.resize(kept);
}

class Review {
 public:
  Review(const Plan& plan, const int32_t* log, const int32_t* end)
      : plan_(plan),
        points_(points_of(plan)),
        tiles_(reinterpret_cast<const Tile*>(log)),
        hulls_(plan.point_count, {0, INT64_MAX, 0}),
        outside_(plan.point_count) {
    spans_.reserve(end - log);
    read(reinterpret_cast<const int32_t*>(tiles_ + plan.tile_count), end);
  }

  Verdict finish() {
    if (plan_.checks != 0) {
      find_hazards();
      std::vector<std::vector<Span>> by_point(plan_.point_count);
      for (const Span& span : spans_) {
        if (span.declared) by_point[span.point].push_back(span);
      }
      for (std::vector<Span>& spans : by_point) {
        const std::vector<Span> stale = take_stale(spans);
        declare(spans, 0);
        declare(stale, kSpeculative);
      }
    }
    return std::move(verdict_);
  }

 private:
  void read(const int32_t* word, const int32_t* end) {
    while (word < end) {
      const int32_t index = *word / kPointFactor;
      const int32_t n = *word++ % kPointFactor;
      const Point& point = points_[index];
      if (point.kind == Kind::Barrier) {
        spans_.push_back({index, n, n, false});
      } else if (point.piece == 0) {
        add(index, *word++, n, 0);
      } else {
        for (int32_t lane = 0; lane < n; ++lane, ++word) {
          if (*word != kSkipped) add(index, *word, point.piece, lane * point.piece);
        }
      }
    }
  }

  // `position` is where in the register the bytes are.
  void add(int32_t index, int64_t start, int64_t size, int64_t position) {
    if (size == 0) return;
    const Point& point = points_[index];
    Span span{index, start, start + size};
    if (start < 0 || span.end > plan_.memory_size) {
      if (!outside_[index]) verdict_.regions.push_back(region(span, 0));
      outside_[index] = true;
      return;
    }
    if (point.alignment > 1 && (start - position) % point.alignment != 0)
      note(Fault::Misaligned, span, index, point.alignment);
    if (plan_.checks == 0) return;
    const Tile tile = tile_of(span);
    if (point.kind == Kind::Store && (start < tile.start || span.end > tile.end))
      note(Fault::OutsideTile, span, index, size);
    // A register is loaded whole, and lanes from beyond the tile are there to be dropped.
    if (point.kind == Kind::Load && start < tile.end) span.end = std::min<int64_t>(span.end, tile.end);
    spans_.push_back(span);
    hulls_[index] = {index, std::min(hulls_[index].start, span.start), std::max(hulls_[index].end, span.end)};
  }

  Tile tile_of(const Span& span) const {
    const int32_t known = points_[span.point].tile;
    if (known >= 0) return tiles_[known];
    const Tile* last = tiles_ + plan_.tile_count;
    const Tile* found = std::find_if(
        tiles_, last, [&](const Tile& tile) { return tile.start <= span.start && span.start < tile.end; });
    return found != last ? *found : Tile{0, plan_.memory_size, plan_.memory_size, plan_.memory_size};
  }

  Region region(const Span& span, int64_t flags) const {
    const Point& point = points_[span.point];
    const Access access = point.kind == Kind::Load ? Access::Read : Access::Write;
    const int64_t run = span.end - span.start;
    const int64_t site = point.site;
    return {Space::UB, -1, access, flags, site, 0, point.element, span.start, run, {1, 1, 1}, {}};
  }

  // Takes out of loads the bytes beyond the valid columns, or beyond the tile, which are seldom used.
  std::vector<Span> take_stale(std::vector<Span>& spans) const {
    std::vector<Span> valid;
    std::vector<Span> stale;
    if (spans.empty() || points_[spans.front().point].kind != Kind::Load) return stale;
    for (const Span& span : spans) {
      const Tile tile = tile_of(span);
      if (span.start < tile.start || span.start >= tile.end || tile.valid >= tile.pitch) {
        (span.start < tile.end ? valid : stale).push_back(span);
        continue;
      }
      for (int64_t at = span.start; at < span.end;) {
        const int64_t column = (at - tile.start) % tile.pitch;
        const bool is_valid = column < tile.valid;
        const int64_t next = std::min(span.end, at - column + (is_valid ? tile.valid : tile.pitch));
        (is_valid ? valid : stale).push_back({span.point, at, next});
        at = next;
      }
    }
    spans = std::move(valid);
    return stale;
  }

  void note(Fault fault, const Span& span, int32_t other, int64_t size) {
    const auto same = [&](const Note& n) {
      return n.fault == fault && n.point == span.point && n.other == other;
    };
    if (std::none_of(verdict_.notes.begin(), verdict_.notes.end(), same)) {
      const int64_t offset = span.start - tile_of(span).start;
      verdict_.notes.push_back({fault, span.point, other, offset, size});
    }
  }

  // Takes the spans of one point.
  void declare(const std::vector<Span>& spans, int64_t flags) {
    if (spans.empty()) return;
    std::vector<Region> regions = runs_of(spans, flags);
    const Span hull{spans.front().point, regions.front().start, regions.back().start + regions.back().run};
    fold(regions, 0);
    fold(regions, 1);
    // Scattered accesses give way to their hull. That of a load proves no race, so a few of its runs stay.
    if (regions.size() > kRegionsPerPoint) {
      const bool loads = points_[hull.point].kind == Kind::Load;
      regions.resize(loads ? kSampledRegions : 0);
      regions.push_back(region(hull, loads ? kSpeculative : flags));
    }
    verdict_.regions.insert(verdict_.regions.end(), regions.begin(), regions.end());
  }

  // In rising order. A gather has too many spans to sort them.
  std::vector<Region> runs_of(const std::vector<Span>& spans, int64_t flags) const {
    std::vector<uint8_t>& marks = workspace().marks;
    marks.resize(plan_.memory_size + 1);
    for (const Span& span : spans) std::memset(&marks[span.start], 1, span.end - span.start);
    const Span& hull = hulls_[spans.front().point];
    const auto next = [&](int64_t from, uint8_t mark) {
      const auto* found = static_cast<const uint8_t*>(std::memchr(&marks[from], mark, hull.end - from));
      return found != nullptr ? found - marks.data() : hull.end;
    };
    std::vector<Region> runs;
    runs.reserve(spans.size());
    for (int64_t start = next(hull.start, 1); start < hull.end;) {
      const int64_t end = next(start, 0);
      runs.push_back(region({hull.point, start, end}, flags));
      start = next(end, 1);
    }
    std::memset(&marks[hull.start], 0, hull.end - hull.start);
    return runs;
  }

  // The points whose hulls meet another's, where one of the two stores.
  std::vector<bool> suspects() const {
    std::vector<bool> found(hulls_.size());
    for (const Span& a : hulls_) {
      if (points_[a.point].kind != Kind::Store) continue;
      for (const Span& b : hulls_) {
        if (a.point != b.point && a.start < b.end && b.start < a.end) found[a.point] = found[b.point] = true;
      }
    }
    return found;
  }

  // Spans are numbered from 1 in the order in which they ran.
  void find_hazards() {
    const std::vector<bool> suspect = suspects();
    if (std::find(suspect.begin(), suspect.end(), true) == suspect.end()) return;
    Workspace& work = workspace();
    work.stored.resize(plan_.memory_size);
    work.loaded.resize(plan_.memory_size);
    latest_.resize(hulls_.size());
    seen_stores_.resize(hulls_.size());
    int32_t number = 0;
    for (Span& span : spans_) {
      ++number;
      const Kind kind = points_[span.point].kind;
      if (kind == Kind::Barrier) {
        pass_barrier(span, number);
      } else if (kind == Kind::Load) {
        load(span, number, suspect[span.point], work);
      } else {
        store(span, number, suspect[span.point], work);
      }
    }
    for (const Span& span : spans_) {
      if (!suspect[span.point]) continue;
      mark(work.stored, span, 0);
      mark(work.loaded, span, 0);
    }
  }

  void pass_barrier(const Span& barrier, int32_t number) {
    const auto orders = static_cast<uint32_t>(barrier.start);
    any_barrier_ = number;
    if ((orders & kStoreLoad) != 0) stores_before_loads_ = number;
    if ((orders & kLoadStore) != 0) loads_before_stores_ = number;
    if ((orders & kStoreStore) != 0) stores_before_stores_ = number;
  }

  void load(Span& span, int32_t number, bool suspect, Workspace& work) {
    const int32_t writer = suspect ? newest(work.stored, span) : 0;
    latest_[span.point] = number;
    seen_stores_[span.point] = std::max(stores_before_loads_, writer);
    if (!suspect) return;
    if (unordered(writer, stores_before_loads_, span)) {
      // Only the first lane is sure to be used.
      const int32_t first = work.stored[span.start];
      const bool certain = unordered(first, stores_before_loads_, span);
      const Fault fault = first < any_barrier_ ? Fault::StoreLoadWrongBarrier : Fault::StoreLoad;
      hazard(certain ? fault : Fault::StoreLoadInPart, span, certain ? first : writer);
    }
    mark(work.loaded, span, number);
    // What the function has stored itself is not unwritten, and the store's region stands for the load.
    span.declared =
        writer == 0 || std::count(work.stored.begin() + span.start, work.stored.begin() + span.end, 0) > 0;
  }

  void store(const Span& span, int32_t number, bool suspect, Workspace& work) {
    const auto* dependencies = reinterpret_cast<const Dependency*>(points_ + plan_.point_count);
    std::for_each_n(dependencies, plan_.dependency_count, [&](const Dependency& dependency) {
      if (dependency.store != span.point) return;
      loads_before_stores_ = std::max(loads_before_stores_, latest_[dependency.load]);
      stores_before_stores_ = std::max(stores_before_stores_, seen_stores_[dependency.load]);
    });
    if (!suspect) return;
    const int32_t writer = newest(work.stored, span);
    if (unordered(writer, stores_before_stores_, span)) {
      hazard(writer < any_barrier_ ? Fault::StoreStoreWrongBarrier : Fault::StoreStore, span, writer);
    }
    const int32_t reader = newest(work.loaded, span);
    if (unordered(reader, loads_before_stores_, span)) hazard(Fault::LoadStore, span, reader);
    mark(work.stored, span, number);
  }

  bool unordered(int32_t earlier, int32_t ordered_up_to, const Span& span) const {
    if (earlier <= ordered_up_to) return false;
    const int32_t other = spans_[earlier - 1].point;
    return other != span.point && (points_[other].registers & points_[span.point].registers) == 0;
  }

  void hazard(Fault fault, const Span& span, int32_t earlier) {
    const Span& other = spans_[earlier - 1];
    const Span shared{span.point, std::max(span.start, other.start), std::min(span.end, other.end)};
    note(fault, shared, other.point, shared.end - shared.start);
  }

  static int32_t newest(const std::vector<int32_t>& numbers, const Span& span) {
    int32_t found = 0;
    for (int64_t byte = span.start; byte < span.end; ++byte) found = std::max(found, numbers[byte]);
    return found;
  }

  static void mark(std::vector<int32_t>& numbers, const Span& span, int32_t number) {
    std::fill(numbers.begin() + span.start, numbers.begin() + span.end, number);
  }

  const Plan& plan_;
  const Point* points_;
  const Tile* tiles_;
  std::vector<Span> spans_;
  std::vector<Span> hulls_;    // by point
  std::vector<bool> outside_;  // by point
  Verdict verdict_;

  // Spans up to these numbers are ordered before whatever comes now.
  int32_t stores_before_loads_ = 0, loads_before_stores_ = 0, stores_before_stores_ = 0;
  int32_t any_barrier_ = 0;
  // By load point: its latest span, and the stores that had ended before that one did.
  std::vector<int32_t> latest_, seen_stores_;
};

void announce(Core* core, int64_t site, const Plan& plan, const Verdict& verdict) {
  for (Region region : verdict.regions) {
    region.site += site;
    jumar_touched(core, &region);
  }
  const Point* points = points_of(plan);
  for (const Note& note : verdict.notes) {
    const std::array<int64_t, 3> values{site + points[note.other].site, note.offset, note.size};
    jumar_report(core, site + points[note.point].site, plan.diagnostics[static_cast<size_t>(note.fault)],
                 values.data(), values.size());
  }
}

}  // namespace

int32_t* jumar_log_start() { return workspace().log.data(); }

// A kernel repeats a few logs over and over, so comparing is nearly all that this does.
void jumar_log_review(Core* core, int64_t site, const Plan* plan, const int32_t* end) {
  Workspace& work = workspace();
  const int32_t* log = work.log.data();
  const auto* plan_words = reinterpret_cast<const int32_t*>(plan);

  for (const Memo& memo : work.memos) {
    if (std::equal(log, end, memo.log.begin(), memo.log.end()) &&
        std::equal(plan_words, plan_words + plan->words, memo.plan.begin(), memo.plan.end())) {
      announce(core, site, *plan, memo.verdict);
      return;
    }
  }
  Verdict verdict = Review(*plan, log, end).finish();
  announce(core, site, *plan, verdict);
  if (static_cast<size_t>(end - log) <= kRememberedWords) {
    Memo& memo = work.memos[work.oldest++ % kRemembered];
    memo.plan.assign(plan_words, plan_words + plan->words);
    memo.log.assign(log, end);
    memo.verdict = std::move(verdict);
  }
}

}  // namespace jumar::trace
