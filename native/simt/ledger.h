// What the SIMT threads of different cores hand to each other in global memory. The region history excuses
// a kPublished access from racing with a kAcquired one, so such pairs are judged here, element by element.
#pragma once

#include <memory>
#include <mutex>
#include <unordered_map>

#include "abi/threads.h"
#include "check/clock.h"

namespace jumar {
struct Viewpoint;
}

namespace jumar::threads {

// Each word that signals a fence gets a lane, and numbers its signals.
struct Signalled {
  int32_t lane = 0;
  int32_t number = 0;  // 0: not yet
};

// For each lane, the latest signal that a thread has heard of.
class Heard {
 public:
  bool has(Signalled signal) const {
    return lanes_.of(signal.lane / kLanes)[signal.lane % kLanes] >= signal.number;
  }
  void add(Signalled signal);
  void join(const Heard& other) { lanes_.join(other.lanes_); }

 private:
  Progress lanes_;  // so many to each of its blocks
};

// Accesses of one thread with no synchronisation between them, which one fence therefore covers.
struct Batch {
  Place place;
  uint32_t time = 0;  // in its core's History
  int thread = 0;
  Signalled signalled;
};

// Its callers hold `mutex`, also to touch a Batch.
class Ledger {
 public:
  struct Entry {
    std::shared_ptr<const Batch> batch;
    const Point* point = nullptr;
  };

  explicit Ledger(int64_t most_bytes) : most_bytes_(most_bytes) {}

  // Returns an earlier access of another core that races with this one, if any.
  Entry add(const Entry& access, int64_t address, uint64_t value, const Heard& heard, const Viewpoint& view);
  bool overflowed() const { return overflowed_; }

  // An atomic hears the earlier signals on its word. After a fence it is a signal too.
  void listen(int64_t address, Heard& heard) const;
  Signalled signal(int64_t address, Heard& heard);

  std::mutex mutex;

 private:
  struct Cell {
    std::array<Entry, 2> reads, atomics;  // since the write: the latest of two cores
    Entry write;
    uint64_t value = 0;
  };
  struct Channel {
    Signalled latest;
    Heard heard;
  };

  std::unordered_map<int64_t, Cell> cells_;
  std::unordered_map<int64_t, Channel> channels_;
  int64_t most_bytes_;
  bool overflowed_ = false;
};

}  // namespace jumar::threads
