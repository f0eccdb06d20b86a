// The timing estimate. While a launch runs, each block logs its instructions and what they waited for.
// Afterwards the logs are replayed together in estimated time, so the host's threads leave no mark on it.
#pragma once

#include <atomic>
#include <mutex>

#include "timing/replay.h"

namespace jumar {

class Timeline {
 public:
  explicit Timeline(const Plan& plan) : plan_(plan) {}

  // Null if no trace is wanted.
  BlockLog* open(int32_t block);
  // Counts one node. False once the logs are full.
  bool has_room() { return nodes_.fetch_add(1, std::memory_order_relaxed) < kMostNodes; }
  // The block has a fault to show, so its events are the last to be left out.
  void favour(int32_t block) { favoured_.insert(block); }
  void write(const Findings& findings, Writer writer);

 private:
  static constexpr int64_t kMostNodes = 6'000'000;

  const Plan& plan_;
  std::mutex mutex_;
  Logs logs_;
  std::set<int32_t> favoured_;
  std::atomic<int64_t> nodes_{0};
};

}  // namespace jumar
