// One core's part in the Ledger: which of its threads' accesses a threadfence() has covered, which atomic
// then signalled them, and which signals of other cores each thread has heard of.
#pragma once

#include <vector>

#include "simt/element_history.h"
#include "simt/ledger.h"

namespace jumar::threads {

class Fences {
 public:
  explicit Fences(const History& history) : history_(history) {}

  // The core's earlier SIMT functions count as being before a barrier.
  void start(Core& core, int64_t threads);
  // Returns an earlier access of another core that races with this one, if any. The Ledger judges it in
  // pieces of `grain` bytes, unless that is 0.
  Ledger::Entry add(int thread, const Point& point, int64_t address, uint64_t value, int64_t grain);
  bool overflowed() const;

  void fence(int thread);  // after History's own
  void barrier();
  void meet(int first_thread, uint32_t lanes);

 private:
  using Batches = std::vector<std::shared_ptr<Batch>>;
  static constexpr uint32_t kNever = UINT32_MAX;

  struct News {
    Heard heard;
    // What the fences that it follows cover: all up to a barrier, and more of some threads.
    uint32_t barrier = 0;
    History::Knowledge covered;
    bool follows_fence = false;
    bool is_signalled = true;  // all that they cover

    uint32_t covered_until(size_t thread) const;
  };

  void join(News& news, const News& other) const;
  std::shared_ptr<Batch> new_batch(int thread) const;
  std::shared_ptr<Batch> open_batch(int thread);
  void signal(News& news, int64_t address, Batch* own);

  const History& history_;
  Core* core_ = nullptr;
  Ledger* ledger_ = nullptr;
  std::vector<News> news_;        // per thread
  News between_threads_;          // what atomics in UB pass on
  bool has_news_ = false;         // since the last barrier
  std::vector<Batches> waiting_;  // for a signal: per thread, oldest first
  std::vector<uint32_t> oldest_;  // the time of each thread's first, which is quicker to scan
};

}  // namespace jumar::threads
