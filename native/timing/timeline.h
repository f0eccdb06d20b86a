// The timing estimate. While a launch runs, each block logs its instructions and what they waited for.
// Afterwards the logs are replayed together in estimated time, so the host's threads leave no mark on it.
#pragma once

#include <atomic>
#include <map>
#include <mutex>

#include "abi/outcome.h"
#include "exec/core.h"

namespace jumar {

constexpr int kTimelineLanes = kCores * kPipes;

struct BlockLog {
  struct Node {
    int32_t site, order;
    int32_t after;          // the latest node on S when it was issued, or -1
    uint32_t first_signal;  // its signals end where the next node's start
    int32_t cycles = 0;     // Data. Arrive, Meet: the channel
    Step step = Step::Data;
    int64_t amount = 0;      // Data: bytes of global memory. Arrive, Meet: the round
    int64_t cache_work = 0;  // those bytes, counting each short run as a whole cache line
    uint64_t regions = 0;    // a hash of where those bytes lie
  };

  void add(const Pending& pending) {
    const Place& place = pending.place;
    lanes[place.core * kPipes + place.pipe].push_back(static_cast<int32_t>(nodes.size()));
    nodes.push_back({place.site, place.order, pending.after, static_cast<uint32_t>(signals.size()),
                     pending.channel, pending.step, pending.round});
  }

  int32_t latest(int core, int pipe) const {
    const std::vector<int32_t>& lane = lanes[core * kPipes + pipe];
    return lane.empty() ? -1 : lane.back();
  }

  // The latest node reaches these bytes of global memory.
  void add_region(const Span& span, int64_t cache_line) {
    nodes.back().cache_work +=
        2 * span.run < cache_line ? span.bytes() / span.run * cache_line : span.bytes();
    uint64_t& hash = nodes.back().regions;
    for (const int64_t word : {span.start, span.end, span.run}) hash = (hash + word) * 0x9E3779B97F4A7C15;
  }

  // The latest node waited for that one.
  void add_signal(int32_t node) {
    if (node >= 0 && node + size_t{1} < nodes.size()) signals.push_back(node);
  }

  std::vector<Node> nodes;
  std::vector<int32_t> signals;
  std::array<std::vector<int32_t>, kTimelineLanes> lanes;
};

class Timeline {
 public:
  explicit Timeline(const Plan& plan) : plan_(plan) {}

  // Null if no trace is wanted.
  BlockLog* open(int32_t block);
  // Counts one node. False once the logs are full.
  bool has_room() { return nodes_.fetch_add(1, std::memory_order_relaxed) < kMostNodes; }
  void write(Writer writer) const;

 private:
  static constexpr int64_t kMostNodes = 6'000'000;

  const Plan& plan_;
  std::mutex mutex_;
  std::map<int32_t, BlockLog> logs_;
  std::atomic<int64_t> nodes_{0};
};

}  // namespace jumar
