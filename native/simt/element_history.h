// Which thread of a block touched each element last, and what orders the threads.
#pragma once

#include <memory>
#include <unordered_map>
#include <vector>

#include "abi/threads.h"

namespace jumar::threads {

struct Stamp {
  uint32_t time = 0;  // 0: there was no access
  uint16_t thread = 0, point = 0;
};

class History {
 public:
  // For each thread, the time up to which its accesses are known to be over. Null: nothing is known.
  using Knowledge = std::shared_ptr<const std::vector<uint32_t>>;
  static constexpr uint32_t kBeforeStart = 1;

  struct Verdict {
    Stamp rival;  // an earlier access that races with this one, if any
    bool was_written = false;
  };

  void start(int64_t threads, int64_t most_bytes);
  void forget();
  // It has dropped accesses, so races may go unseen.
  bool overflowed() const { return overflowed_; }

  Verdict add(int thread, int64_t point, Kind kind, int64_t address, int64_t size, uint64_t value);
  // Stores again, at host addresses, the values that plain writes left there.
  void rewrite(int64_t start, int64_t end);

  void barrier();
  void meet(int first_thread, uint32_t lanes);
  void fence(int thread);

  uint32_t now() const { return now_; }
  uint32_t last_barrier() const { return last_barrier_; }
  const Knowledge& at_last_fence(int thread) const { return threads_[thread].released; }
  Knowledge joined(const Knowledge& first, const Knowledge& second) const;

 private:
  static constexpr int kPageShift = 7;
  static constexpr int64_t kPageBytes = 1 << kPageShift;

  using Stamps = std::array<Stamp, 2>;

  struct Cell {
    Stamps writes, reads, atomics;  // the writes all left `value`
    uint64_t value = 0;
  };
  // Its cells are as large as the smallest access so far.
  struct Page {
    int shift = 3;
    std::vector<Cell> cells;
  };
  struct Thread {
    Knowledge known, released;
    uint32_t fenced = 0;
  };

  Page& page_at(int64_t address, int shift);
  bool follows(int thread, const Stamp& earlier) const;
  void visit(Cell& cell, Stamp stamp, Kind kind, uint64_t value, Verdict& verdict) const;
  void pass_through_atomic(int thread, int64_t address);
  std::vector<uint32_t> copy_of(const Knowledge& knowledge) const;
  void tick();
  void check_size();

  std::unordered_map<int64_t, Page> pages_;
  std::array<std::pair<int64_t, Page*>, 256> recent_{};
  std::vector<Thread> threads_;
  std::unordered_map<int64_t, Knowledge> published_;  // by the address of an atomic
  int64_t cell_bytes_ = 0, most_bytes_ = 0;
  uint32_t now_ = 0, last_barrier_ = 0;
  bool has_fence_ = false;  // since the last barrier
  bool overflowed_ = false;
};

}  // namespace jumar::threads
