// The accesses of a whole launch to the global memory that it can write.
#pragma once

#include <atomic>
#include <list>
#include <mutex>
#include <tuple>

#include "check/equal_writes.h"
#include "check/ordering.h"
#include "check/span_index.h"

namespace jumar {

constexpr int64_t kLineBytes = 64;

// One stay of a line in a core's scalar cache.
struct CacheLine {
  Clock filled;
  std::atomic<int32_t> flushed{0};  // the order of the dcci that ended it
};

class GlobalHistory {
 public:
  // An access that is about to happen or, if `afterwards`, has just happened.
  struct Arrival {
    const Touch& touch;
    const Core& core;
    std::shared_ptr<CacheLine> line;  // of a scalar access
    bool afterwards;
  };

  // A write whose value must be looked at when its instruction ends.
  struct OpenWrite {
    std::shared_ptr<Written> written;
    std::vector<std::pair<std::shared_ptr<Written>, Verdict>> suspects;  // judged there and then
  };

  GlobalHistory(const Plan& plan, Findings& findings, Rendezvous& rendezvous);

  bool watches(int32_t buffer) const { return storage_of_[buffer] != nullptr; }
  // The first address of the cache line that holds this one; 0 outside the watched memory.
  int64_t line_of(int64_t address) const;
  bool is_full() const { return full_.load(std::memory_order_relaxed); }

  void add(const Arrival& arrival, std::vector<OpenWrite>& open_writes);
  void close(std::vector<OpenWrite>& open_writes);
  // Judges what depends on every core's last values.
  void finish();

 private:
  struct Entry {
    Touch touch;
    std::shared_ptr<CacheLine> line;
    std::shared_ptr<Written> written;
    bool comparable = false;  // a plain write, declared beforehand
  };
  using Index = SpanIndex<Entry>;
  using Then = Index::Then;

  // Buffers that overlap, as one.
  struct Storage {
    Storage(int64_t low, int64_t high) : start(low), end(high), reads(low), writes(low), atomics(low) {}
    int64_t start, end;
    bool written = false;
    Index reads, writes, atomics;
  };

  struct Scan {
    const Arrival& arrival;
    const Viewpoint& view;
    OpenWrite open{};
    std::vector<std::shared_ptr<Written>> rivals{};
    std::shared_ptr<Written> reusable{};  // of an entry that it replaces
    int64_t races = 0;
    std::map<std::tuple<int32_t, uint64_t, int64_t>, int64_t> alike{};  // races by site and span

    bool is_contested() const { return !rivals.empty() || !open.suspects.empty(); }
  };

  Then meet(Entry& entry, Scan& scan);
  static bool is_one_too_many(const Entry& entry, Scan& scan);
  void compare_later(Entry& entry, Verdict verdict, Scan& scan);
  void check_caches(const Entry& entry, const Scan& scan);
  void check_shared_line(const Entry& entry, const Scan& scan);
  void remember(Index& index, Scan& scan);
  static bool absorb(const Entry& old, Span& span, Scan& scan);
  bool is_written_alike(int64_t line, const Touch& first, const Touch& second);

  Findings& findings_;
  Rendezvous& rendezvous_;
  std::mutex mutex_;
  EqualWrites equal_writes_;  // outlives the entries, whose contents it counts
  std::list<Storage> storages_;
  std::vector<Storage*> storage_of_;
  // By line, and the later core's block and number.
  std::map<std::tuple<int64_t, int32_t, uint8_t>, std::pair<Touch, Touch>> shared_lines_;
  int64_t entries_ = 0;
  std::atomic<bool> full_{false};
};

}  // namespace jumar
