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

// Each word that signals a fence gets a lane. Words that share one order more than they should.
constexpr size_t kSignalLanes = 64;

// For each lane, the number of the latest signal that a thread has heard of.
struct Heard {
  std::array<uint64_t, kSignalLanes> signals{};

  void join(const Heard& other);
};

struct Signalled {
  size_t lane = 0;
  uint64_t number = 0;  // 0: not yet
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

  // Returns an earlier access of another core that races with this one, if any.
  Entry add(const Entry& access, int64_t address, uint64_t value, const Heard& heard, const Viewpoint& view);
  bool overflowed() const { return overflowed_; }

  // An atomic hears the earlier signals on its word. After a fence it is a signal too.
  void listen(int64_t address, Heard& heard) const;
  Signalled signal(int64_t address, Heard& heard);

  std::mutex mutex;

 private:
  static constexpr size_t kMostCells = size_t{1} << 19;
  static constexpr uint64_t kChannelSlots = 65521;

  struct Cell {
    std::array<Entry, 2> reads, atomics;  // since the write: the latest of two cores
    Entry write;
    uint64_t value = 0;
  };
  struct Channel {
    size_t lane = 0;
    Heard heard;
  };

  std::unordered_map<int64_t, Cell> cells_;
  std::unordered_map<uint64_t, Channel> channels_;
  uint64_t signals_ = 0;
  bool overflowed_ = false;
};

}  // namespace jumar::threads
