#include "check/address_log.h"

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <tuple>
#include <unordered_map>
#include <vector>

#include "check/hazards.h"
#include "check/vector_marks.h"
#include "exec/block.h"

namespace jumar::trace {
namespace {

constexpr size_t kMostRememberedWords = size_t{1} << 21;  // per thread
constexpr size_t kWordsPerMemo = 512;                     // about what one takes besides its log
constexpr ptrdiff_t kHashedWords = 64;                    // at each end of a log
constexpr size_t kMostAlike = 16;                         // logs with one hash
constexpr size_t kRememberedWords = 32768;                // of the longest log that is kept
constexpr size_t kRegionsPerPoint = 64;
constexpr size_t kSampledRegions = 8;

struct Note {
  Fault fault;
  int32_t point, other;
  int64_t offset, size;
};

// Sites are counted from the instruction's, so that a verdict depends on nothing but the plan and the log.
struct Verdict {
  std::vector<Region> regions;
  std::vector<Note> notes;
  Reach reach;
};

struct Memo {
  std::vector<int32_t> plan, log;
  Verdict verdict;
};

struct Workspace {
  std::vector<int32_t> log = std::vector<int32_t>(kCapacity);
  std::unordered_map<uint64_t, std::vector<Memo>> memos;  // by the hash of the log
  size_t remembered_words = 0;
  Hazards hazards;
  bool is_long = false;        // the running call has filled the log before
  std::vector<uint8_t> marks;  // per byte; all zero between reviews
};

Workspace& workspace() {
  thread_local Workspace own;
  return own;
}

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
        points_(plan.points()),
        tiles_(reinterpret_cast<const Tile*>(log)),
        hulls_(plan.point_count, {0, INT64_MAX, 0}),
        outside_(plan.point_count) {
    spans_.reserve(end - log);
    read(reinterpret_cast<const int32_t*>(tiles_ + plan.tile_count), end);
  }

  // `is_whole`: the log has all of the call.
  Verdict finish(bool is_whole) {
    if (plan_.checks == 0) return std::move(verdict_);
    std::vector<std::vector<Stretch>> by_point(plan_.point_count), relayed(plan_.point_count);
    const std::vector<bool> suspect = is_whole ? suspects() : std::vector<bool>(hulls_.size(), true);
    Hazards& hazards = workspace().hazards;
    const bool has_suspects = std::find(suspect.begin(), suspect.end(), true) != suspect.end();
    if (has_suspects && !workspace().is_long) hazards.start(plan_);
    std::vector<Hazards::Hazard> found;
    for (const Stretch& span : spans_) {
      const Point& point = points_[span.point];
      if (has_suspects) hazards.add(plan_, span, suspect[span.point], found);
      for (const Hazards::Hazard& each : found)
        note(each.fault, each.shared, each.other, each.shared.end - each.shared.start);
      found.clear();
      // What the function has stored itself is not unwritten, and the store's region stands for the load.
      const int32_t storer = point.kind == Kind::Load && suspect[span.point] ? hazards.storer_of(span) : -1;
      if (storer < 0 && point.kind != Kind::Barrier) by_point[span.point].push_back(span);
      if (storer >= 0 && points_[storer].tile != point.tile) relayed[span.point].push_back(span);
    }
    for (std::vector<Stretch>& spans : by_point) {
      const std::vector<Stretch> stale = take_stale(spans);
      declare(spans, 0);
      declare(stale, kSpeculative);
    }
    for (const std::vector<Stretch>& spans : relayed) declare(spans, kRelayed);
    return std::move(verdict_);
  }

 private:
  void read(const int32_t* word, const int32_t* end) {
    while (word < end) {
      const int32_t index = *word / kPointFactor;
      const int32_t n = *word++ % kPointFactor;
      const Point& point = points_[index];
      if (point.kind == Kind::Barrier) {
        spans_.push_back({index, n, n});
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
    Stretch span{index, start, start + size};
    if (start < 0 || span.end > plan_.memory_size) {
      if (!outside_[index]) verdict_.regions.push_back(region(span, 0));
      outside_[index] = true;
      return;
    }
    if (point.alignment > 1 && (start - position) % point.alignment != 0)
      note(Fault::Misaligned, span, index, point.alignment);
    if (plan_.checks == 0) return;
    verdict_.reach.add(plan_, index, span.start, span.end);
    const Tile tile = tile_of(span);
    if (point.kind == Kind::Store && (start < tile.start || span.end > tile.end))
      note(Fault::OutsideTile, span, index, size);
    // A register is loaded whole, and lanes from beyond the tile are there to be dropped.
    if (point.kind == Kind::Load && start < tile.end) span.end = std::min<int64_t>(span.end, tile.end);
    spans_.push_back(span);
    hulls_[index] = {index, std::min(hulls_[index].start, span.start), std::max(hulls_[index].end, span.end)};
  }

  Tile tile_of(const Stretch& span) const {
    const int32_t known = points_[span.point].tile;
    if (known >= 0) return tiles_[known];
    const Tile* last = tiles_ + plan_.tile_count;
    const Tile* found = std::find_if(
        tiles_, last, [&](const Tile& tile) { return tile.start <= span.start && span.start < tile.end; });
    return found != last ? *found : Tile{0, plan_.memory_size, plan_.memory_size, plan_.memory_size};
  }

  Region region(const Stretch& span, int64_t flags) const {
    const Point& point = points_[span.point];
    const Access access = point.kind == Kind::Load ? Access::Read : Access::Write;
    const int64_t run = span.end - span.start;
    const int64_t site = point.site;
    return {Space::UB, -1, access, flags, site, 0, point.element, span.start, run, {1, 1, 1}, {}};
  }

  // Takes out of loads the bytes beyond the valid columns, or beyond the tile, which are seldom used.
  std::vector<Stretch> take_stale(std::vector<Stretch>& spans) const {
    std::vector<Stretch> valid;
    std::vector<Stretch> stale;
    if (spans.empty() || points_[spans.front().point].kind != Kind::Load) return stale;
    for (const Stretch& span : spans) {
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

  void note(Fault fault, const Stretch& span, int32_t other, int64_t size) {
    const auto same = [&](const Note& n) {
      return n.fault == fault && n.point == span.point && n.other == other;
    };
    if (std::none_of(verdict_.notes.begin(), verdict_.notes.end(), same)) {
      const int64_t offset = span.start - tile_of(span).start;
      verdict_.notes.push_back({fault, span.point, other, offset, size});
    }
  }

  // Takes the spans of one point.
  void declare(const std::vector<Stretch>& spans, int64_t flags) {
    if (spans.empty()) return;
    std::vector<Region> regions = runs_of(spans, flags);
    const Stretch hull{spans.front().point, regions.front().start, regions.back().start + regions.back().run};
    fold(regions, 0);
    fold(regions, 1);
    // Scattered accesses give way to their hull. That of a load proves no race, so a few of its runs stay.
    if (regions.size() > kRegionsPerPoint) {
      const bool loads = points_[hull.point].kind == Kind::Load;
      regions.resize(loads ? kSampledRegions : 0);
      regions.push_back(region(hull, loads ? flags | kSpeculative : flags));
    }
    verdict_.regions.insert(verdict_.regions.end(), regions.begin(), regions.end());
  }

  // In rising order. A gather has too many spans to sort them.
  std::vector<Region> runs_of(const std::vector<Stretch>& spans, int64_t flags) const {
    std::vector<uint8_t>& marks = workspace().marks;
    marks.resize(plan_.memory_size + 1);
    for (const Stretch& span : spans) std::memset(&marks[span.start], 1, span.end - span.start);
    const Stretch& hull = hulls_[spans.front().point];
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
    for (const Stretch& a : hulls_) {
      if (points_[a.point].kind != Kind::Store) continue;
      for (const Stretch& b : hulls_) {
        if (a.point != b.point && a.start < b.end && b.start < a.end) found[a.point] = found[b.point] = true;
      }
    }
    return found;
  }

  const Plan& plan_;
  const Point* points_;
  const Tile* tiles_;
  std::vector<Stretch> spans_;
  std::vector<Stretch> hulls_;  // by point
  std::vector<bool> outside_;   // by point
  Verdict verdict_;
};

uint64_t hash_of(const Plan* plan, const int32_t* log, const int32_t* end) {
  const ptrdiff_t head = std::min(end - log, kHashedWords), tail = std::min(end - log - head, kHashedWords);
  const auto hash = [](const int32_t* words, ptrdiff_t count) {
    uint64_t sum = 0, factor = kMixer;
    for (const int32_t* word = words; word + 2 <= words + count; word += 2, factor += 2 * kMixer) {
      uint64_t pair = 0;
      std::memcpy(&pair, word, sizeof pair);
      sum += (pair ^ pair >> 29) * factor;
    }
    return sum;
  };
  return hash(log, head) + 3 * hash(end - tail, tail) + reinterpret_cast<uintptr_t>(plan) + (end - log);
}

void announce(Core* core, int64_t site, const Plan& plan, Verdict& verdict, bool is_whole) {
  if (plan.checks != 0) verdict.reach.follow(*core, site, plan, is_whole);
  for (Region region : verdict.regions) {
    region.site += site;
    jumar_touched(core, &region);
  }
  const Point* points = plan.points();
  for (const Note& note : verdict.notes) {
    const std::array<int64_t, 3> values{site + points[note.other].site, note.offset, note.size};
    core->block->tracker().skip_count();
    jumar_report(core, site + points[note.point].site, plan.diagnostics[static_cast<size_t>(note.fault)],
                 values.data(), values.size());
  }
}

}  // namespace

int32_t* jumar_log_start() {
  workspace().is_long = false;
  return workspace().log.data();
}

// A kernel repeats a few logs over and over, so comparing is nearly all that this does.
void jumar_log_review(Core* core, int64_t site, const Plan* plan, const int32_t* end, int64_t is_last) {
  if (core->block->tracker().in_twin()) return;
  Workspace& work = workspace();
  const int32_t* log = work.log.data();
  const auto* plan_words = reinterpret_cast<const int32_t*>(plan);
  if (work.is_long || is_last == 0) {
    Verdict part = Review(*plan, log, end).finish(false);
    announce(core, site, *plan, part, false);
    work.is_long = true;
    return;
  }
  if (work.remembered_words > kMostRememberedWords) {
    work.memos.clear();
    work.remembered_words = 0;
  }
  std::vector<Memo>& alike = work.memos[hash_of(plan, log, end)];
  for (Memo& memo : alike) {
    if (std::equal(log, end, memo.log.begin(), memo.log.end()) &&
        std::equal(plan_words, plan_words + plan->words, memo.plan.begin(), memo.plan.end())) {
      announce(core, site, *plan, memo.verdict, true);
      return;
    }
  }
  Verdict verdict = Review(*plan, log, end).finish(true);
  announce(core, site, *plan, verdict, true);
  work.remembered_words += kWordsPerMemo;
  if (static_cast<size_t>(end - log) > kRememberedWords) return;
  if (alike.size() == kMostAlike) alike.erase(alike.begin());
  alike.push_back({{plan_words, plan_words + plan->words}, {log, end}, std::move(verdict)});
  work.remembered_words += end - log;
}

}  // namespace jumar::trace
