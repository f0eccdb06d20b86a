// In most launches no byte of writable global memory is touched twice. While that holds there is nothing to
// judge and no write to wait for, so a thread notes its touches by itself, and takes no lock that others use.
#pragma once

#include "check/global_history.h"
#include "check/handovers.h"
#include "device/byte_set.h"
#include "exec/claims.h"

namespace jumar {

class FirstTouches {
 public:
  // One thread's touches that the history has not got yet.
  class alignas(kHostLineBytes) Notes {
    friend FirstTouches;

    std::mutex mutex_;
    bool is_held_ = false;  // by its thread, from an instruction's first note to its end
    size_t running_ = 0;    // where that instruction's touches begin
    std::vector<Touch> touches_;
  };

  FirstTouches(const Plan& plan, int64_t threads, GlobalHistory& history, const Handovers& handovers,
               Claims& claims);

  // Once for each thread.
  Notes& take_notes() { return notes_[taken_++]; }

  // False if the touch needs its claim and the history, as all do from then on.
  bool add(Notes& notes, Core& core, const Touch& touch) {
    return state_.load(std::memory_order_acquire) != State::Over && history_.watches(touch.owner) &&
           try_to_add(notes, core, touch);
  }
  // Before any claim. It waits for the others' instructions, and gives the history all notes.
  void end(Notes& notes, Core& core);
  void end_instruction(Notes& notes) {
    if (notes.is_held_) release(notes);
  }
  // When the thread puts its block down, so that each block's touches reach the history in order.
  void hand_in(Notes& notes);

 private:
  enum class State : uint8_t { Open, Ending, Over };

  // The touched parts of one storage, in grains of a power of two bytes.
  struct Grains {
    int64_t start;
    int shift;
    ByteSet touched;

    // False if any had been touched.
    bool add(const Span& span);
  };

  bool try_to_add(Notes& notes, Core& core, const Touch& touch);
  void release(Notes& notes);

  GlobalHistory& history_;
  Claims& claims_;
  std::atomic<State> state_;
  std::atomic<size_t> taken_{0};
  std::vector<Notes> notes_;
  std::map<int64_t, Grains> storages_;  // by their start
  std::vector<Grains*> grains_of_;      // by buffer
};

}  // namespace jumar
