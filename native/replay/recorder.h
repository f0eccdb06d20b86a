// Keeps what each core of one launch issues and touches, so that the launch can be judged again with other
// syncs and without its code or data.
#pragma once

#include <atomic>
#include <memory>
#include <vector>

#include "exec/core.h"
#include "replay/step.h"

namespace jumar {

class Recorder {
 public:
  struct Tape {
    std::vector<Issued> steps;
    std::vector<Reach> reaches;
  };

  // Null unless a launch is being recorded. It is then the process's only one.
  static Recorder* active() { return active_.load(std::memory_order_relaxed); }
  static void start(int64_t blocks, int64_t budget);
  static void stop() { delete active_.exchange(nullptr); }

  // Called once the machine has the instruction.
  void issued(const Core& core, const Instruction& instruction);
  void passed(const Core& core, int64_t site);
  void reached(const Core& core, const Region& region);
  void ran(const Core& core, int64_t cycles);
  // Null for a block that did not fit the budget.
  const Tape* tape(int64_t block, int64_t core) const;

 private:
  struct BlockTapes {
    std::array<Tape, kCores> cores;
    int64_t size = 0;
    bool is_dropped = false;
  };

  Recorder(int64_t blocks, int64_t budget) : blocks_(blocks), budget_(budget) {}
  Tape* tape_with_room(const Core& core);

  static inline std::atomic<Recorder*> active_{nullptr};
  std::vector<BlockTapes> blocks_;
  int64_t budget_;  // of steps and reaches, for the launch and for any one block
  std::atomic<int64_t> used_{0};
};

}  // namespace jumar
