#include "check/global_history.h"

#include <numeric>

namespace jumar {
namespace {

constexpr int64_t kMostEntries = 400'000;
constexpr int64_t kMostAlike = 96;  // the chip has no more cores

bool is_scalar_write(const Touch& touch) {
  return touch.has(kScalar) && touch.writes() && touch.access != Access::Atomic;
}

// Whether a dcci has written the line back, as far as the view knows.
bool sees_flush(const Viewpoint& view, Place writer, const CacheLine& line) {
  writer.order = line.flushed.load(std::memory_order_relaxed);
  return writer.order != 0 && view.sees(writer, kIssued);
}

bool covers(const Span& outer, const Span& inner) {
  return outer == inner || (outer.rank == 0 && outer.start <= inner.start && outer.end >= inner.end);
}

auto position_of(const Touch& touch) {
  return std::tuple(touch.place.block, touch.place.core, touch.place.site, touch.span.start);
}

}  // namespace

GlobalHistory::GlobalHistory(const Plan& plan, Findings& findings, Rendezvous& rendezvous)
    : findings_(findings), rendezvous_(rendezvous), storage_of_(plan.checks != 0 ? plan.buffer_count : 0) {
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
  const Touch& touch = arrival.touch;
  Storage& storage = *storage_of_[touch.owner];
  const Viewpoint view{arrival.core.pipes[touch.place.pipe].known, touch.place.block, rendezvous_};
  const std::scoped_lock lock(mutex_);  // outlasts the scan, which may be the last to hold a Content
  Scan scan{arrival, view};
  const auto visit = [&](Entry& entry) { return meet(entry, scan); };
  const bool is_atomic = touch.access == Access::Atomic;

  storage.writes.for_each_near(touch.span, visit);
  if (touch.writes()) storage.reads.for_each_near(touch.span, visit);
  if (!is_atomic) storage.atomics.for_each_near(touch.span, visit);
  if (arrival.line && is_scalar_write(touch)) {
    storage.writes.for_each_near(Span::dense(line_of(touch.span.start), kLineBytes), [&](const Entry& entry) {
      check_shared_line(entry, scan);
      return Then::Keep;
    });
  }
  Index& plain = touch.writes() ? storage.writes : storage.reads;
  remember(is_atomic ? storage.atomics : plain, scan);
  if (scan.open.written) open_writes.push_back(std::move(scan.open));
}

GlobalHistory::Then GlobalHistory::meet(Entry& entry, Scan& scan) {
  const Touch& touch = scan.arrival.touch;
  if (!overlap(entry.touch.span, touch.span)) return Then::Keep;
  const auto verdict = judge(entry.touch, touch, scan.arrival.core.pipes[touch.place.pipe], scan.view);
  if (!verdict) {
    check_caches(entry, scan);
    return Then::Keep;
  }
  if (verdict->kind == RaceKind::BetweenBlocks && is_one_too_many(entry, scan)) {
    --entries_;
    return Then::Erase;
  }
  const bool knows_both = !scan.arrival.afterwards || (touch.has(kKept) && entry.touch.has(kKept));
  if (entry.comparable && touch.access == Access::Write && knows_both) {
    compare_later(entry, *verdict, scan);
  } else {
    findings_.race(*verdict, entry.touch, touch);
  }
  return Then::Keep;
}

// When thousands of blocks race in the same way, the latest stand for the rest.
bool GlobalHistory::is_one_too_many(const Entry& entry, Scan& scan) {
  if (++scan.races <= kMostAlike) return false;
  return ++scan.alike[{entry.touch.place.site, entry.touch.span.hash(), entry.touch.span.start}] > kMostAlike;
}

void GlobalHistory::compare_later(Entry& entry, Verdict verdict, Scan& scan) {
  if (!entry.written) {
    entry.written = std::make_shared<Written>(Written{entry.touch});
    equal_writes_.record(*entry.written);
  }
  if (verdict.kind == RaceKind::BetweenCores || verdict.kind == RaceKind::BetweenBlocks) {
    scan.rivals.push_back(entry.written);
  } else {
    scan.open.suspects.emplace_back(std::make_shared<Written>(Written{entry.touch, entry.written->content}),
                                    verdict);
  }
}

// The two are ordered, but a scalar cache may stand between them.
void GlobalHistory::check_caches(const Entry& entry, const Scan& scan) {
  const Touch& touch = scan.arrival.touch;
  const Place& writer = entry.touch.place;
  if (!entry.touch.writes() || writer.same_pipe(touch.place)) return;
  const bool cached = entry.line && is_scalar_write(entry.touch);
  if (cached && !sees_flush(scan.view, writer, *entry.line)) {
    findings_.race({RaceKind::UnflushedWrite, false}, entry.touch, touch);
  } else if (scan.arrival.line && touch.access == Access::Read) {
    const Viewpoint when_filled{scan.arrival.line->filled, touch.place.block, rendezvous_};
    if (cached ? !sees_flush(when_filled, writer, *entry.line) : !when_filled.sees(writer)) {
      findings_.race({RaceKind::StaleRead, false}, entry.touch, touch);
    }
  }
}

// Each core writes a whole line back, so it must have filled it after the other wrote it back.
void GlobalHistory::check_shared_line(const Entry& entry, const Scan& scan) {
  const Touch& touch = scan.arrival.touch;
  if (!entry.line || !is_scalar_write(entry.touch) || entry.touch.place.same_core(touch.place)) return;
  const int64_t line = line_of(touch.span.start);
  if (line_of(entry.touch.span.start) != line || entry.touch.span == touch.span) return;
  const Viewpoint when_filled{scan.arrival.line->filled, touch.place.block, rendezvous_};
  if (sees_flush(when_filled, entry.touch.place, *entry.line)) return;
  const auto [first, second] = std::minmax(entry.touch, touch, [](const Touch& one, const Touch& other) {
    return position_of(one) < position_of(other);
  });
  auto& kept =
      shared_lines_.try_emplace({line, second.place.block, second.place.core}, first, second).first->second;
  if (std::pair(position_of(first), position_of(second)) <
      std::pair(position_of(kept.first), position_of(kept.second))) {
    kept = {first, second};
  }
}

// Whether the new access, whose entry will have `span`, can stand for an old one from now on.
bool GlobalHistory::absorb(const Entry& old, Span& span, Scan& scan) {
  const Arrival& arrival = scan.arrival;
  if (!repeats(old.touch, arrival.touch)) return false;
  if (old.line && old.line == arrival.line && !old.written && !scan.is_contested()) {
    extend_walk(old.touch, arrival.touch, arrival.core, span);
  }
  if (!covers(span, old.touch.span)) return false;
  const auto is_still_a_rival = [&](const Written* rival) {
    const auto at = std::partition_point(scan.rivals.begin(), scan.rivals.end(),
                                         [&](const auto& other) { return other.get() < rival; });
    return at != scan.rivals.end() && at->get() == rival;
  };
  if (old.written && std::all_of(old.written->rivals.begin(), old.written->rivals.end(), is_still_a_rival)) {
    scan.reusable = old.written;
  }
  return true;
}

void GlobalHistory::remember(Index& index, Scan& scan) {
  const Arrival& arrival = scan.arrival;
  const Touch& touch = arrival.touch;
  const bool comparable = touch.access == Access::Write && (!arrival.afterwards || touch.has(kKept));
  std::sort(scan.rivals.begin(), scan.rivals.end());
  Entry* entry = nullptr;
  if (entries_ < kMostEntries) {
    Span span = touch.span;
    entry = &index.add(touch.span, [&](const Entry& old) {
      // Blocks start in order, so this block's entries are hardly behind those of one long before it.
      if (old.touch.place.block + kMostAlike < touch.place.block) return Then::Stop;
      if (!absorb(old, span, scan)) return Then::Keep;
      --entries_;
      return Then::Erase;
    });
    ++entries_;
    *entry = {touch, arrival.line, nullptr, comparable};
    entry->touch.span = span;
  } else {
    full_ = true;
  }
  if (!scan.is_contested() && !(comparable && (touch.has(kUniform) || touch.has(kKept)))) return;
  std::shared_ptr<Written>& written = scan.open.written;
  written = scan.reusable ? scan.reusable : std::make_shared<Written>();
  written->touch = entry != nullptr ? entry->touch : touch;
  if (!scan.rivals.empty()) equal_writes_.set_rivals(written, scan.rivals);
  if (entry != nullptr) entry->written = written;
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

// Whether two cores wrote the same bytes of a line, so that either's copy will do if their values agree.
bool GlobalHistory::is_written_alike(int64_t line, const Touch& first, const Touch& second) {
  const Span bytes = Span::dense(line, kLineBytes);
  std::array<uint64_t, 2> masks{};
  storage_of_[first.owner]->writes.for_each_near(bytes, [&](const Entry& entry) {
    const Place& place = entry.touch.place;
    if (!is_scalar_write(entry.touch) || !(place.same_core(first.place) || place.same_core(second.place)))
      return Then::Keep;
    any_shared(bytes, entry.touch.span, [&](const Shared& shared) {
      masks[place.same_core(first.place) ? 0 : 1] |= ~uint64_t{0} >> (kLineBytes - shared.size)
                                                                         << shared.first_offset;
      return false;
    });
    return Then::Keep;
  });
  return masks[0] == masks[1];
}

void GlobalHistory::finish() {
  equal_writes_.judge_rivals(findings_);
  for (const auto& [key, touches] : shared_lines_) {
    const Span line = Span::dense(std::get<0>(key), kLineBytes);
    if (is_written_alike(line.start, touches.first, touches.second)) continue;
    findings_.race({RaceKind::CacheLine, true}, touches.first, touches.second, &line);
  }
}

}  // namespace jumar
