// What the code of a SIMT function and the machine agree on. src/jumar/ir/threads.py has the same numbers.
#pragma once

#include <array>

#include "abi/instructions.h"

namespace jumar::threads {

constexpr int kWarp = 32;

// Each thread has a frame. It starts with kResumePoint and kFuel, as a core's does, and then these.
enum ThreadSlot : int64_t { kThread = kFuel + 1, kOffered, kMeetingSite };

// The words that a block's threads share. The planes of their marks follow them, and then the function's own.
enum SharedSlot : int64_t { kPasses, kActive, kOffers };
constexpr int kOfferWords = kOffers + kWarp;

// Why a thread's program returned. Resume points rise in the order of the program's text.
enum class Stop : int32_t {
  Finished,
  Ready,
  OutOfFuel,
  Converge,  // at the end of a loop pass, for the lanes that are still in the pass
  Warp,      // it goes on with the lanes that meet it in kActive, and what each offered in kOffers
  Block,
  Grid,
  Marked,  // it has met unwritten data, and the program's twin goes on from there
};

enum class Status : int64_t { Finished, Paused, AtGridBarrier };

enum class Kind : int64_t { Read, Write, Atomic };
constexpr int kKinds = 3;

// When the Ledger judges an access. IfAliased: if another argument shares its memory.
enum class Handed : int64_t { Never, IfAliased, Always };

// One access in the program's text.
struct Point {
  int64_t site;
  Kind kind;
  Space space;
  int64_t flags;
  int64_t element;  // bytes
  int64_t watched;  // 0: a read of a space that the function never writes
  Handed handed;
};

// Its points follow it.
struct Function {
  int64_t frame_slots, point_count;
  int64_t has_fences;  // its kernel has a threadfence() that an atomic may follow
  int64_t grain;       // the bytes of one cell of the Ledger
  // Diagnostics. A race reports the earlier site, both threads and the element's offset.
  using Races = std::array<std::array<int64_t, kKinds>, kKinds>;  // by the earlier kind, then the later
  Races in_block, between_blocks;
  int64_t left_early, other_barrier;

  const Point& point(int64_t index) const { return reinterpret_cast<const Point*>(this + 1)[index]; }
};

// `distance` lies between the planes of the frame, for a twin.
using Program = Stop (*)(Core* core, int64_t* frame, int64_t* shared, int64_t distance);

extern "C" {

// Starts `count` threads, or goes on with the core's unfinished ones. After Paused the instruction must
// return at once, and the machine runs it again when other cores have had their turn.
Status jumar_threads_run(Core* core, const Function* function, Program program, int64_t* shared,
                         int64_t count);

// Declares what the threads have touched.
void jumar_threads_review(Core* core);

// Where the running thread finds an element: a spare word of poison if it is outside its memory.
// Null if the element is unwritten data: the thread then returns Stop::Marked.
// `owner` and `start` are as in a Region. `value` is what a write is about to store.
uint8_t* jumar_thread_access(Core* core, int64_t point, int64_t owner, int64_t start, int64_t offset,
                             uint64_t value);

// The running thread's next atomics hand on what it has done so far, within its block or beyond.
void jumar_thread_fence(Core* core, int64_t beyond_block);
}

}  // namespace jumar::threads
