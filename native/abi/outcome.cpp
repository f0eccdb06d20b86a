#include "abi/outcome.h"

#include <tuple>

namespace jumar {
namespace {

constexpr size_t kMostOfOneRecord = 1000;

// What a touch's addresses are counted from.
int64_t origin(const Plan& plan, const Touch& touch) {
  return touch.space == Space::GM && touch.owner >= 0 ? plan.buffers()[touch.owner].address : 0;
}

int64_t distance(int64_t address, int64_t origin) {
  return static_cast<int64_t>(static_cast<uint64_t>(address) - static_cast<uint64_t>(origin));
}

template <typename Enum>
int64_t number(Enum value) {
  return static_cast<int64_t>(value);
}

bool has_direction(RaceKind kind) {
  return kind == RaceKind::AfterScalar || kind == RaceKind::OnlyMutex || kind == RaceKind::UnflushedWrite ||
         kind == RaceKind::StaleRead;
}

}  // namespace

void Writer::put_one(const Place& place) {
  put(place.site, place.block, place.core, place.pipe, place.order);
}

void Writer::put_one(const Touch& touch) {
  const Span& span = touch.span;
  put(touch.place, touch.operand, touch.access, touch.flags, touch.element, touch.mutexes);
  put(touch.space, touch.owner, distance(span.start, origin(plan_, touch)), span.run, span.rank);
  for (int level = 0; level < span.rank; ++level) put(span.levels[level].count, span.levels[level].stride);
}

void Writer::put_one(const std::vector<int64_t>& list) {
  put(list.size());
  words_.insert(words_.end(), list.begin(), list.end());
}

template <typename Describe>
Findings::Finding* Findings::keep(const Key& key, const Rank& rank, Describe describe) {
  auto found = kept_.find(key);
  if (found == kept_.end()) {
    // The cap is per record, so that a flood of one kind cannot hide another.
    if (kept_counts_[key[0]] == kMostOfOneRecord) {
      ++dropped_;
      return nullptr;
    }
    ++kept_counts_[key[0]];
    found = kept_.emplace(key, Finding{}).first;
  }
  Finding& finding = found->second;
  if (finding.count++ == 0 || rank < finding.rank) {
    finding.rank = rank;
    finding.words.clear();
    describe(Writer(plan_, finding.words));
  }
  return &finding;
}

void Findings::race(Verdict verdict, const Touch& earlier, const Touch& later, const Span* line) {
  const auto position = [](const Place& place) { return std::tuple(place.block, place.core, place.order); };
  const bool swap = !has_direction(verdict.kind) && position(later.place) < position(earlier.place);
  const Touch& first = swap ? later : earlier;
  const Touch& second = swap ? earlier : later;
  const bool across = first.place.block != second.place.block;
  Key key{number(Record::Race), number(verdict.kind), number(verdict.is_error), first.place.site,
          second.place.site};
  // Which of two blocks' lines comes first says nothing about the fix.
  if (across && !has_direction(verdict.kind) && key[3] > key[4]) std::swap(key[3], key[4]);
  const Rank rank{first.place.block, second.place.block, across ? first.span.start : 0,
                  across ? second.span.start : 0};

  const std::scoped_lock lock(mutex_);
  Finding* finding = keep(key, rank, [&](Writer writer) {
    int64_t low = INT64_MAX, high = INT64_MIN, bytes = 0;
    any_shared(line != nullptr ? *line : first.span, line != nullptr ? *line : second.span,
               [&](const Shared& shared) {
                 low = std::min(low, shared.start);
                 high = std::max(high, shared.start + shared.size);
                 bytes += shared.size;
                 return false;
               });
    const int64_t base = origin(plan_, first);
    writer.put(verdict.kind, verdict.is_error, first, second, low - base, high - base, bytes);
  });
  if (finding != nullptr && across) finding->blocks.insert({first.place.block, second.place.block});
}

void Findings::misuse(MisuseKind kind, const Place& place, const Place& other, int64_t id, int64_t peer) {
  const std::scoped_lock lock(mutex_);
  keep({number(Record::Misuse), number(kind), place.site, other.site}, {place.block},
       [&](Writer writer) { writer.put(kind, place, other, id, peer); });
}

void Findings::outside(const Touch& touch, int64_t size, bool skipped) {
  const std::scoped_lock lock(mutex_);
  keep({number(Record::Outside), touch.place.site, touch.operand}, {touch.place.block},
       [&](Writer writer) { writer.put(touch, size, skipped); });
}

void Findings::unwritten(Use use, Tag kind, const Touch& touch, const MarkSource& source, int64_t address,
                         int64_t elements) {
  const std::scoped_lock lock(mutex_);
  keep({number(Record::Unwritten), touch.place.site}, {touch.place.block}, [&](Writer writer) {
    writer.put(use, kind, touch, source.read, source.inherited, address - origin(plan_, touch), elements);
  });
}

void Findings::overlay(const Touch& write, const Touch& read, int64_t writer, int64_t reader) {
  const std::scoped_lock lock(mutex_);
  keep({number(Record::Overlay), writer, reader}, {read.place.block, read.place.core, read.place.order},
       [&](Writer words) { words.put(write, read, writer, reader); });
}

void Findings::report(const Place& place, int64_t diagnostic, const std::vector<int64_t>& values) {
  const std::scoped_lock lock(mutex_);
  keep({number(Record::Report), place.site, diagnostic}, {place.block},
       [&](Writer writer) { writer.put(place, diagnostic, values); });
}

std::set<int32_t> Findings::racing_blocks() const {
  std::set<int32_t> blocks;
  for (const auto& [key, finding] : kept_) {
    if (key[0] != number(Record::Race)) continue;
    blocks.insert({static_cast<int32_t>(finding.rank[0]), static_cast<int32_t>(finding.rank[1])});
  }
  return blocks;
}

void Findings::write(std::vector<int64_t>& words) const {
  for (const auto& [key, finding] : kept_) {
    words.push_back(key[0]);
    words.insert(words.end(), finding.words.begin(), finding.words.end());
    words.push_back(finding.blocks.empty() ? finding.count : static_cast<int64_t>(finding.blocks.size()));
  }
}

}  // namespace jumar
