// The accesses of a whole launch to the global memory that it can write.
#pragma once

#include <list>
#include <mutex>

#include "check/scalar_caches.h"
#include "exec/host_cache.h"

namespace jumar {

class GlobalHistory {
 public:
  // An access that is about to happen or, with kAfterwards, has just happened.
  struct Arrival {
    const Touch& touch;
    const Core& core;
    const std::shared_ptr<CacheLine>& line;  // of a scalar access
    const std::vector<Touch>& polled;  // the writes that it is known to follow, although no clock says so
  };

  // A write whose value must be looked at when its instruction ends.
  struct OpenWrite {
    std::shared_ptr<Written> written;
    std::vector<std::pair<std::shared_ptr<Written>, Verdict>> suspects;  // judged there and then
  };

  GlobalHistory(const Plan& plan, Findings& findings);

  bool watches(int32_t buffer) const { return storage_of_[buffer] != nullptr; }
  bool is_aliased(int32_t buffer) const { return watches(buffer) && storage_of_[buffer]->buffers > 1; }
  Span storage_around(int32_t buffer) const {
    return Span::dense(storage_of_[buffer]->start, storage_of_[buffer]->end - storage_of_[buffer]->start);
  }
  // The first address of the cache line that holds this one; 0 outside the watched memory.
  int64_t line_of(int64_t address) const;

  void add(const Arrival& arrival, std::vector<OpenWrite>& open_writes);
  // Takes touches that overlap no other, before any has come through `add`.
  void add_first(std::vector<Touch>& touches);
  void close(std::vector<OpenWrite>& open_writes);
  // Every access from now on comes after `horizon`.
  void forget_before(const Progress& horizon);
  // Judges what depends on every core's last values.
  void finish();

  // The checks for races cannot go on, so the launch's verdict is an error.
  void give_up() { has_given_up_ = true; }
  bool has_given_up() const { return has_given_up_.load(std::memory_order_relaxed); }

 private:
  using Entry = AccessIndex::Entry;

  // Buffers that overlap, as one.
  struct Storage {
    Storage(int64_t low, int64_t high) : start(low), end(high) {}
    int64_t start, end, buffers = 0;
    bool written = false, is_cached = false;
    AccessIndex reads{start}, writes{start}, atomics{start}, cached_writes{start};
    int64_t frontier = 0;  // where the highest access ends
    // Scalar writes through a line that nothing else has touched. They enter the index when another access
    // comes.
    Touch walk;
    std::shared_ptr<CacheLine> walk_line;

    AccessIndex& index_for(const Touch& touch) {
      if (touch.access == Access::Atomic) return atomics;
      return touch.writes() ? writes : reads;
    }
    // Gives the frontier as it was.
    int64_t reach(const Span& span) { return std::exchange(frontier, std::max(frontier, span.end)); }
    bool is_untouched(const Span& span);
  };

  // One arrival's meeting with the history.
  struct Scan {
    const Arrival& arrival;
    const Viewpoint view;
    Storage& storage;
    OpenWrite open{};
    std::vector<std::shared_ptr<Written>> rivals{}, replaced{};
    int64_t strangers = 0;                                              // accesses of other blocks
    std::map<std::tuple<int32_t, uint64_t, int64_t>, int64_t> alike{};  // those, by site and span

    bool is_contested() const { return !rivals.empty() || !open.suspects.empty(); }
    CacheRules::Use use() const { return {arrival.touch, arrival.line.get()}; }
  };

  static bool add_without_scan(const Arrival& arrival, Storage& storage);
  void meet_cached_writes(Scan& scan);
  void meet_line(Scan& scan);
  Then meet(Entry entry, const Touch& earlier, Scan& scan);
  static bool is_one_too_many(const Touch& earlier, Scan& scan);
  std::shared_ptr<Written> value_of(Entry entry, const Touch& earlier);
  void compare_later(Entry entry, const Touch& earlier, Verdict verdict, Scan& scan);
  static Touch joined_to_walk(Scan& scan);
  void remember(Scan& scan);
  int64_t bytes() const;

  const Plan& plan_;
  Findings& findings_;
  std::vector<Storage*> storage_of_;
  std::atomic<bool> has_given_up_{false};

  alignas(kHostLineBytes) std::mutex mutex_;  // guards the rest
  int64_t arrivals_ = 0;
  EqualWrites equal_writes_;  // outlives the entries, whose contents it counts
  CacheRules cache_rules_;
  std::list<Storage> storages_;
  Progress horizon_;
};

}  // namespace jumar
