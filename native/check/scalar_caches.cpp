#include "check/scalar_caches.h"

namespace jumar {
namespace {

// Whether the write is in memory, as far as the view knows.
bool sees_in_memory(const Viewpoint& view, const CacheRules::Use& write) {
  if (write.line == nullptr) return view.sees(write.touch.place);
  Place flush = write.touch.place;
  flush.order = write.line->flushed.load(std::memory_order_relaxed);
  return flush.order != 0 && view.sees(flush, kIssued);
}

Viewpoint when_filled(const CacheRules::Use& use) { return {use.line->filled, use.touch.place.block}; }

auto position_of(const Touch& touch) {
  return std::tuple(touch.place.block, touch.place.core, touch.place.site, touch.span.start);
}

// The bytes of the line that a core's scalar unit wrote, as bits.
uint64_t written_by(const Place& core, const Span& line, AccessIndex& cached) {
  uint64_t bits = 0;
  cached.for_each_overlapping(line, [&](AccessIndex::Entry, const Touch& touch) {
    any_shared(line, touch.span, [&](const Shared& shared) {
      if (touch.place.same_core(core))
        bits |= ~uint64_t{0} >> (kLineBytes - shared.size) << shared.first_offset;
      return false;
    });
    return Then::Keep;
  });
  return bits;
}

}  // namespace

void CacheRules::check_ordered(const Use& earlier, const Use& later, const Viewpoint& view) {
  const bool share_cache =
      earlier.line != nullptr && later.line != nullptr && earlier.touch.place.same_core(later.touch.place);
  if (!earlier.touch.writes() || share_cache) return;
  if (earlier.line != nullptr && !sees_in_memory(view, earlier)) {
    findings_.race({RaceKind::UnflushedWrite, true}, earlier.touch, later.touch);
  } else if (later.line != nullptr && !later.touch.writes() && !sees_in_memory(when_filled(later), earlier)) {
    findings_.race({RaceKind::StaleRead, true}, earlier.touch, later.touch);
  }
}

// Writing a line back undoes every write that reached memory after the line was filled.
void CacheRules::check_neighbours(const Use& earlier, const Use& later, const Viewpoint& view,
                                  AccessIndex& cached) {
  if (earlier.line == nullptr || later.line == nullptr) {
    const CacheLine* cached_line = later.line != nullptr ? later.line : earlier.line;
    if (cached_line == nullptr) return;
    if (sees_in_memory(later.line != nullptr ? when_filled(later) : view, earlier)) return;
    const Span line = cached_line->bytes();
    findings_.race({RaceKind::CacheLine, true}, earlier.touch, later.touch, &line);
  } else if (!earlier.touch.place.same_core(later.touch.place) &&
             !sees_in_memory(when_filled(later), earlier)) {
    note_sharers(earlier, later, cached);
  }
}

// Keeps the same pair whichever came first.
void CacheRules::note_sharers(const Use& earlier, const Use& later, AccessIndex& cached) {
  const auto [first, second] =
      std::minmax(earlier.touch, later.touch,
                  [](const Touch& one, const Touch& other) { return position_of(one) < position_of(other); });
  const Sharers sharers{first, second, &cached};
  Sharers& kept =
      shared_lines_.try_emplace({later.line->start, second.place.block, second.place.core}, sharers)
          .first->second;
  if (std::pair(position_of(first), position_of(second)) <
      std::pair(position_of(kept.first), position_of(kept.second))) {
    kept = sharers;
  }
}

// Where two cores wrote the same bytes of a line, either's copy will do if their values agree.
void CacheRules::finish() {
  for (const auto& [key, sharers] : shared_lines_) {
    const auto& [first, second, cached] = sharers;
    const Span line = Span::dense(std::get<0>(key), kLineBytes);
    if (written_by(first.place, line, *cached) != written_by(second.place, line, *cached))
      findings_.race({RaceKind::CacheLine, true}, first, second, &line);
  }
}

}  // namespace jumar
