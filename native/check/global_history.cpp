#include "check/global_history.h"

#include <numeric>

namespace jumar {
namespace {

constexpr int64_t kMostAlike = 96;  // the chip has no more cores
constexpr int64_t kArrivalsPerWeighing = 256;

// Whether its value is in memory when its instruction ends.
bool is_comparable(const Touch& touch) {
  return touch.access == Access::Write && (!touch.has(kAfterwards) || touch.has(kKept));
}

// Scalar writes that walk through a line are kept as one.
bool is_among(const Touch& earlier, const std::vector<Touch>& writes) {
  return std::any_of(writes.begin(), writes.end(), [&](const Touch& write) {
    return repeats(earlier, write) &&
           (write.span == earlier.span || (write.has(kScalar) && covers(earlier.span, write.span)));
  });
}

}  // namespace

GlobalHistory::GlobalHistory(const Plan& plan, Findings& findings)
    : plan_(plan),
      findings_(findings),
      storage_of_(plan.checks != 0 ? plan.buffer_count : 0),
      cache_rules_(findings) {
  const Buffer* buffers = plan.buffers();
  std::vector<size_t> by_address(storage_of_.size());
  std::iota(by_address.begin(), by_address.end(), 0);
  std::sort(by_address.begin(), by_address.end(),
            [&](size_t first, size_t second) { return buffers[first].address < buffers[second].address; });
  for (const size_t index : by_address) {
    const auto [address, size, written, marks] = buffers[index];
    if (size <= 0) continue;
    if (storages_.empty() || address >= storages_.back().end) storages_.emplace_back(address, address + size);
    Storage& storage = storages_.back();
    storage.end = std::max(storage.end, address + size);
    storage.written = storage.written || written != 0;
    ++storage.buffers;
    storage_of_[index] = &storage;
  }
  for (Storage*& storage : storage_of_) {
    if (storage != nullptr && !storage->written) storage = nullptr;
  }
}

int64_t GlobalHistory::line_of(int64_t address) const {
  for (const Storage& storage : storages_) {
    if (address >= storage.start && address < storage.end)
      return address - (address - storage.start) % kLineBytes;
  }
  return 0;
}

void GlobalHistory::add(const Arrival& arrival, std::vector<OpenWrite>& open_writes) {
  if (has_given_up()) return;
  const Touch& touch = arrival.touch;
  Storage& storage = *storage_of_[touch.owner];
  std::unique_lock lock(mutex_,
                        std::defer_lock);  // outlasts the scan, which may be the last to hold a Content
  if (plan_.threads > 1 && plan_.blocks > 1) lock.lock();
  if (++arrivals_ % kArrivalsPerWeighing == 0 && bytes() > plan_.check_memory) give_up();
  if (add_without_scan(arrival, storage)) return;
  Scan scan{arrival, {arrival.core.pipes[touch.place.pipe].known, touch.place.block}, storage};
  const auto visit = [&](Entry entry, const Touch& earlier) { return meet(entry, earlier, scan); };

  storage.writes.for_each_overlapping(touch.span, visit);
  if (touch.writes()) storage.reads.for_each_overlapping(touch.span, visit);
  if (touch.access != Access::Atomic) storage.atomics.for_each_overlapping(touch.span, visit);
  if (storage.is_cached) meet_cached_writes(scan);
  if (scan.use().is_cached_write()) meet_line(scan);
  remember(scan);
  if (scan.open.written) open_writes.push_back(std::move(scan.open));
}

void GlobalHistory::add_first(std::vector<Touch>& touches) {
  const std::scoped_lock lock(mutex_);
  if (bytes() > plan_.check_memory) give_up();
  if (has_given_up()) touches.clear();
  for (const Touch& touch : touches) {
    Storage& storage = *storage_of_[touch.owner];
    storage.reach(touch.span);
    storage.index_for(touch).add(touch);
  }
  touches.clear();
}

// Most accesses go to bytes that nothing has touched yet. True if this one is seen to, and is dealt with.
bool GlobalHistory::add_without_scan(const Arrival& arrival, Storage& storage) {
  const Touch& touch = arrival.touch;
  const CacheLine* line = arrival.line.get();
  const bool is_plain = !touch.has(kUniform) && !touch.has(kKept);
  const bool may_walk =
      line != nullptr && touch.writes() && is_plain && touch.span.end <= line->start + kLineBytes;
  const int64_t frontier = storage.reach(touch.span);
  storage.is_cached = storage.is_cached || line != nullptr;
  if (Touch& walk = storage.walk; storage.walk_line) {
    if (may_walk && storage.walk_line.get() == line && continues_walk(walk, touch, arrival.core)) {
      walk.span.end = touch.span.end;
      walk.span.run += touch.span.run;
      walk.place.order = touch.place.order;
      return true;
    }
    storage.cached_writes.add(walk, std::exchange(storage.walk_line, nullptr));
  }
  if (may_walk && (line->start >= frontier || storage.is_untouched(line->bytes()))) {
    storage.walk = touch;
    storage.walk_line = arrival.line;
    return true;
  }
  const int64_t margin = touch.writes() && storage.is_cached ? kLineBytes : 0;
  if (!is_plain || touch.span.start < frontier + margin || (line != nullptr && touch.writes())) return false;
  storage.index_for(touch).add(touch);
  return true;
}

bool GlobalHistory::Storage::is_untouched(const Span& span) {
  bool is_touched = false;
  for (AccessIndex* index : {&cached_writes, &reads, &writes, &atomics}) {
    index->for_each_overlapping(span, [&](Entry, const Touch&) {
      is_touched = true;
      return Then::Keep;
    });
    if (is_touched) return false;
  }
  return true;
}

// A write also concerns the scalar writes to other bytes of the lines that it touches.
void GlobalHistory::meet_cached_writes(Scan& scan) {
  const Touch& touch = scan.arrival.touch;
  const int64_t margin = touch.writes() ? kLineBytes - 1 : 0;
  const auto& [start, end, run, rank, levels] = touch.span;
  const Span reach{start - margin, end + margin, run + 2 * margin, rank, levels};
  AccessIndex& cached = scan.storage.cached_writes;
  cached.for_each_overlapping(reach, [&](Entry entry, const Touch& earlier) {
    const bool shares_bytes = overlap(earlier.span, touch.span);
    const bool is_neighbour = scan.arrival.line ? !(earlier.span == touch.span) : !shares_bytes;
    if (touch.writes() && is_neighbour && overlap(entry.line()->bytes(), touch.span))
      cache_rules_.check_neighbours({earlier, entry.line()}, scan.use(), scan.view, cached);
    return shares_bytes ? meet(entry, earlier, scan) : Then::Keep;
  });
}

// And a scalar write concerns the other writes to its line.
void GlobalHistory::meet_line(Scan& scan) {
  const Touch& touch = scan.arrival.touch;
  for (AccessIndex* index : {&scan.storage.writes, &scan.storage.atomics}) {
    index->for_each_overlapping(scan.arrival.line->bytes(), [&](Entry, const Touch& earlier) {
      // One that races on the same bytes has been judged as that.
      const bool is_judged = overlap(earlier.span, touch.span) && !scan.view.sees(earlier.place);
      if (!is_judged && !covers(touch.span, earlier.span))
        cache_rules_.check_neighbours({earlier, nullptr}, scan.use(), scan.view, scan.storage.cached_writes);
      return Then::Keep;
    });
  }
}

Then GlobalHistory::meet(Entry entry, const Touch& earlier, Scan& scan) {
  const Touch& touch = scan.arrival.touch;
  const bool replaces = touch.writes() && covers(touch.span, earlier.span);
  if (is_among(earlier, scan.arrival.polled)) return replaces ? Then::Erase : Then::Keep;
  const auto verdict = judge(earlier, touch, scan.arrival.core.pipes[touch.place.pipe], scan.view);
  if ((verdict || replaces) && is_one_too_many(earlier, scan)) return Then::Erase;
  // Equal values do not excuse a scalar write beside a transfer, whose other bytes in the line it can undo.
  const bool may_excuse = is_comparable(earlier) && is_comparable(touch) &&
                          earlier.has(kScalar) == touch.has(kScalar) &&
                          (!touch.has(kAfterwards) || earlier.has(kKept));
  if (!verdict || verdict->kind == RaceKind::AfterScalar)
    cache_rules_.check_ordered({earlier, entry.line()}, scan.use(), scan.view);
  if (verdict && may_excuse) {
    compare_later(entry, earlier, *verdict, scan);
  } else if (verdict) {
    findings_.race(*verdict, earlier, touch);
  }
  // A write that has yet to come may race with the earlier one, and must be compared with what that wrote. A
  // pipe's own later write stands in for it.
  const bool stands_in = is_comparable(touch) && earlier.place.same_pipe(touch.place);
  if (touch.writes() && is_comparable(earlier) && !stands_in && !touch.has(kAfterwards) &&
      !is_over(earlier.place, horizon_)) {
    value_of(entry, earlier);
  }
  if (!replaces || !repeats(earlier, touch)) return Then::Keep;
  if (entry.written()) scan.replaced.push_back(entry.written());
  return Then::Erase;
}

// When thousands of blocks touch the same bytes in the same way, the latest stand for the rest.
bool GlobalHistory::is_one_too_many(const Touch& earlier, Scan& scan) {
  if (earlier.place.block == scan.view.block || ++scan.strangers <= kMostAlike) return false;
  return ++scan.alike[{earlier.place.site, earlier.span.hash(), earlier.span.start}] > kMostAlike;
}

std::shared_ptr<Written> GlobalHistory::value_of(Entry entry, const Touch& earlier) {
  if (!entry.written()) {
    entry.keep(std::make_shared<Written>(Written{earlier}));
    equal_writes_.record(*entry.written());
  }
  return entry.written();
}

void GlobalHistory::compare_later(Entry entry, const Touch& earlier, Verdict verdict, Scan& scan) {
  const std::shared_ptr<Written> written = value_of(entry, earlier);
  if (verdict.kind == RaceKind::BetweenCores || verdict.kind == RaceKind::BetweenBlocks) {
    scan.rivals.push_back(written);
  } else {
    scan.open.suspects.emplace_back(std::make_shared<Written>(Written{earlier, written->content}), verdict);
  }
}

// Scalar writes that walk through a line become one.
Touch GlobalHistory::joined_to_walk(Scan& scan) {
  const Arrival& arrival = scan.arrival;
  Touch touch = arrival.touch;
  if (!scan.use().is_cached_write() || scan.is_contested()) return touch;
  const Span before = Span::dense(touch.span.start - 1, 1);
  scan.storage.cached_writes.for_each_overlapping(before, [&](Entry entry, const Touch& earlier) {
    const bool may_join = entry.line() == arrival.line.get() && !entry.written();
    if (!may_join || !continues_walk(earlier, touch, arrival.core)) return Then::Keep;
    touch.span = Span::dense(earlier.span.start, earlier.span.run + touch.span.run);
    return Then::Erase;
  });
  return touch;
}

void GlobalHistory::remember(Scan& scan) {
  const Touch touch = joined_to_walk(scan);
  Storage& storage = scan.storage;
  const Entry entry = scan.use().is_cached_write() ? storage.cached_writes.add(touch, scan.arrival.line)
                                                   : storage.index_for(touch).add(touch);
  if (!scan.is_contested() && !(is_comparable(touch) && (touch.has(kUniform) || touch.has(kKept)))) return;

  // It takes over from a write that it replaces, if that had no rival which it has not.
  std::sort(scan.rivals.begin(), scan.rivals.end());
  const auto is_still_a_rival = [&](const Written* rival) {
    const auto at = std::partition_point(scan.rivals.begin(), scan.rivals.end(),
                                         [&](const auto& other) { return other.get() < rival; });
    return at != scan.rivals.end() && at->get() == rival;
  };
  const auto reusable = std::find_if(scan.replaced.begin(), scan.replaced.end(), [&](const auto& old) {
    return std::all_of(old->rivals.begin(), old->rivals.end(), is_still_a_rival);
  });
  std::shared_ptr<Written>& written = scan.open.written;
  written = reusable != scan.replaced.end() ? *reusable : std::make_shared<Written>();
  written->touch = touch;
  if (!scan.rivals.empty()) equal_writes_.set_rivals(written, scan.rivals);
  entry.keep(written);
}

void GlobalHistory::close(std::vector<OpenWrite>& open_writes) {
  const std::scoped_lock lock(mutex_);
  for (const OpenWrite& open : open_writes) {
    equal_writes_.record(*open.written);
    for (const auto& [suspect, verdict] : open.suspects) {
      if (EqualWrites::differ(*suspect, *open.written, {}))
        findings_.race(verdict, suspect->touch, open.written->touch);
    }
  }
  open_writes.clear();
}

void GlobalHistory::forget_before(const Progress& horizon) {
  const std::scoped_lock lock(mutex_);
  horizon_.join(horizon);
  equal_writes_.judge_rivals(findings_, &horizon_);
  for (Storage& storage : storages_) {
    storage.reads.forget_before(horizon_);
    if (storage.is_cached) continue;  // a line in a cache may be older than any of its writes
    storage.writes.forget_before(horizon_);
    storage.atomics.forget_before(horizon_);
  }
}

int64_t GlobalHistory::bytes() const {
  int64_t total = equal_writes_.bytes();
  for (const Storage& storage : storages_) {
    total += storage.reads.bytes() + storage.writes.bytes() + storage.atomics.bytes();
    total += storage.cached_writes.bytes();
  }
  return total;
}

void GlobalHistory::finish() {
  equal_writes_.judge_rivals(findings_);
  cache_rules_.finish();
}

}  // namespace jumar
