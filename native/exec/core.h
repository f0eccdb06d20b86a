// The state of one core: its scalar program, its pipes' queues, and what they synchronise on.
#pragma once

#include <bitset>
#include <memory>
#include <vector>

#include "check/clock.h"
#include "exec/host_cache.h"
#include "exec/rendezvous.h"
#include "exec/ring.h"
#include "exec/stage.h"

namespace jumar {

class Block;
struct Making;
namespace threads {
class Team;
}

// What a set, an unlock or a Final phase hands to whoever waits for it.
struct Signal {
  Clock clock;
  Place place;
  int32_t node = -1;  // on the timeline
};

constexpr int64_t kMostPendingEvents = 15;  // what the chip's counter holds

// A flag, or one core's cross-core event as another core sees it.
struct Counter {
  Ring<Signal> signals;  // the oldest of those not yet waited for
  Signal overflow;       // stands for the ones that `signals` had no room for
  int64_t sets = 0, waits = 0;
  int64_t issued_balance = 0;  // sets less waits, in program order
  Place last_issued, last_set;
  std::array<Place, kMostPendingEvents> last_waits;  // of an event, round and round
  int32_t id = 0, peer = 0;
  uint8_t setter = 0;  // a core
  bool is_flag = false, in_use = false;
};

// A ticket lock: the n-th lock in program order waits for n - 1 unlocks.
struct Mutex {
  Signal released;
  int64_t tickets = 0, unlocks = 0;
  int64_t issued_depth = 0;  // locks less unlocks, in program order
  Place last_issued, holder;
};

using Units = std::bitset<512>;  // of L0C, each with a unit flag

enum class Step : uint8_t { Data, Set, Wait, Lock, Unlock, Barrier, Drain, Arrive, Meet, Flush, Trap };

// An instruction in a queue.
struct alignas(kHostLineBytes) Pending {
  Step step = Step::Data;
  bool inherits = false;  // the next clock in its pipe's `inherited` is what S knew when it was issued
  bool has_many_words = false;
  uint8_t tickets = 0;
  uint32_t locks = 0;
  Place place;
  UnitFlag unit_flag = UnitFlag::None;
  InstructionFunction function = nullptr;
  int64_t peer = 0;
  std::array<Counter*, 2> counters{};  // Set, Wait
  std::array<int64_t, 15> few_words{};
  int64_t id = 0;
  std::vector<int64_t> many_words;
  int32_t channel = 0, round = 0;  // Arrive, Meet
  int32_t after = -1;              // on the timeline: the latest node on S when it was issued
  Units units;

  // A ticket for each mutex in `locks`, then the operands.
  const int64_t* words() const { return has_many_words ? many_words.data() : few_words.data(); }
  int64_t* make_words(size_t count) {
    has_many_words = count > few_words.size();
    if (has_many_words) many_words.resize(count);
    return has_many_words ? many_words.data() : few_words.data();
  }
  void prefetch() const { prefetch_at(this, 2 * kHostLineBytes); }
};

struct Queue {
  Ring<Pending> pending;
  Ring<Clock> inherited;
  Clock known;
  int64_t scalar_version = 0;  // of the core, when this pipe last inherited from S
  int32_t unlocked = 0;        // the latest unlock by this pipe that it has locked again since
  uint32_t held = 0;           // mutexes
};

struct Core {
  Block* block = nullptr;
  uint8_t index = 0;
  ScalarProgram program = nullptr;
  std::vector<int64_t> frame;
  bool finished = true;    // the scalar program
  bool cut_short = false;  // an instruction was told to stop
  int32_t order = 0;       // of the latest instruction issued
  int64_t cycles = 0;
  int64_t queued = 0, queue_limit = 0;
  int32_t settling = 0;        // after Opcode::Settle: how many more tanks of others' fuel it may wait
  int64_t scalar_version = 0;  // rises with each instruction on S
  uint32_t busy = 0;           // the pipes with a queue, as bits
  uint32_t stalled = 0;        // those seen to wait for what only an instruction of this block can bring
  uint32_t used_mutexes = 0;
  std::array<Queue, kPipes> pipes;
  std::array<Mutex, kMutexes> mutexes;
  std::array<int32_t, kChannels> arrivals{}, meetings{};  // issued
  std::array<Place, kEvents> last_arrival;                // issued, per inter-block event
  int32_t last_sync_all = 0;                              // the order of the latest one that it arrived at
  int32_t last_fence = 0;  // the order of the latest instruction that is no scalar access
  Place latest;

  std::shared_ptr<threads::Team> team;
  bool has_threads = false;  // that have not finished
  bool has_fences = false;   // `team` knows of fences of this block

  // Of the running instruction.
  bool paused = false;  // it stays in its queue, to run again
  const Pending* running = nullptr;
  Making* making = nullptr;  // while it needs the result of a deferred op
  Touch touch;               // the latest
  std::vector<Stage> stages;
  int64_t gm_bytes = 0;
  bool unpromised = false, has_claims = false;

  Queue& scalar() { return pipes[static_cast<int>(Pipe::S)]; }
};

// Calls visit(n) for each bit n that is set, lowest first.
template <typename Visit>
void for_each_bit(uint32_t bits, Visit visit) {
  for (; bits != 0; bits &= bits - 1) visit(__builtin_ctz(bits));
}

}  // namespace jumar
