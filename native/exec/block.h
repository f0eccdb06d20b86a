// One block of a launch: its cores and their on-chip memories. It runs on one thread at a time.
#pragma once

#include <memory>

#include "abi/outcome.h"
#include "check/checker.h"
#include "check/tracker.h"
#include "device/launch_effects.h"
#include "exec/core.h"
#include "exec/deferred_copies.h"
#include "exec/first_touches.h"
#include "exec/forecast.h"
#include "exec/habits.h"
#include "exec/on_chip_memory.h"
#include "exec/unit_flags.h"
#include "timing/timeline.h"

namespace jumar {

class Launch;

enum class EventMode : uint8_t { InterBlock, InterSubblock, IntraBlock, Unicast };

enum class Halt : uint8_t {
  Finished,
  Yielded,     // it can go on
  Lagging,     // it can go on, but lets the others come first
  Waiting,     // for other blocks
  Deadlocked,  // whatever other blocks do
  Stopped,     // the launch is ending
};

// Among the buffers that hold the address, the one that allows the most; -1 for none.
int32_t buffer_holding(const Plan& plan, int64_t address, bool writes);

// NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): its fields are grouped by job
class Block {
 public:
  // block.cpp: whose turn it is.
  void start(Launch& launch, int32_t index);
  Halt run(FirstTouches::Notes& notes);
  int32_t index() const { return index_; }
  Launch& launch() const { return *launch_; }
  const std::array<Core, kCores>& cores() const { return cores_; }
  Footprints& footprints() { return footprints_; }
  Tracker& tracker() { return tracker_; }
  BlockLog* log() const { return log_; }
  bool should_stop();

  // issue.cpp: from the scalar program into the queues. True if the program must pause.
  bool issue(Core& core, const Instruction& instruction);

  // access.cpp: what a running instruction may touch.
  uint8_t* access(Core& core, Region& region);
  uint8_t* whole_memory(const Core& core, Space space);
  void touched(Core& core, const Region& region);
  // Until the instruction ends, no other thread writes these bytes of global memory.
  void claim(Core& core, const Span& span);
  Tracker::OnChip& marks_of(const Core& core, Space space, int64_t owner = -1);

  // deferring.cpp: before the bytes of an on-chip memory are used. -1 is global memory.
  void make_copies(int memory, const Span& span);
  uint8_t* packed(const Core& core, Packing& packing);
  Upcoming* upcoming();

  // deadlock.cpp
  void write_stuck(Writer writer, const std::vector<const Block*>& blocks) const;

 private:
  static constexpr int kFlagCounters = kCores * kPipes * kPipes * kFlags;
  static constexpr int kCounters = kFlagCounters + kCores * kCores * kEvents;

  // block.cpp
  void start_core(Core& core, const Program& program);
  Halt run_in_order();
  Halt run_shuffled();
  bool take_turn(Core& core);
  bool shuffled_step();
  void resume(Core& core);
  bool is_middle() const;
  bool lags_before(const Pending& pending);
  void count_tank(const Core& spender);
  bool lift_limits();
  Halt conclude();
  void report_leftovers();

  // issue.cpp
  Pending& enqueue(Core& core, Step step, const Place& place);
  void enqueue_meeting(Core& core, Step step, const Instruction& instruction, const Place& place,
                       int channel);
  void issue_data(Core& core, const Instruction& instruction, const Place& place);
  void issue_flag(Core& core, const Instruction& instruction, const Place& place);
  void issue_mutex(Core& core, const Instruction& instruction, const Place& place);
  void issue_event(Core& core, const Instruction& instruction, const Place& place);
  void issue_sync_all(Core& core, const Instruction& instruction, const Place& place);
  int64_t take_ticket(Core& core, int id, Pending& pending);
  bool check_id(const Instruction& instruction, const Place& place, int64_t count);
  void check_event_clash(const Core& core, const Place& place);
  Counter& counter(int number);
  Counter& event_counter(int setter, int waiter, int id);

  // retire.cpp: from the head of a queue into effect.
  bool is_ready(const Core& core, const Pending& pending) const;
  void retire(Core& core, int pipe);
  void execute(Core& core, const Pending& pending);
  void lock(Core& core, const Pending& pending);
  void unlock(Core& core, const Pending& pending);
  void set(Core& core, const Pending& pending);
  void wait(Core& core, const Pending& pending);
  void drain(Core& core, const Pending& pending);
  void arrive(Core& core, const Pending& pending);
  void meet(Core& core, const Pending& pending);
  void send(const Core& core, const Place& place, Signal& signal) const;
  void receive(Core& core, const Place& place, const Signal& signal);
  void learn(Core& core, int pipe, const Clock& clock) const;

  // twins.cpp
  int64_t run_function(Core& core, const Pending& pending);

  // access.cpp
  struct Target {
    Bounds bounds;
    int memory = -1;  // on chip
  };
  const Target& open(const Core& core, Space space, int64_t owner);
  uint8_t* access_outside(Core& core, Region& region, const Target& target, bool is_sane, bool is_new);
  const Target& locate(const Core& core, const Region& region, Touch& touch);
  bool is_plain_scalar(const Region& region) const;
  uint8_t* access_scalar(Core& core, Region& region);
  uint8_t* access_anew(Core& core, Region& region, Habit* habit);
  void touch_anew(Core& core, const Region& region, Habit* habit);
  Habit* habit_of(const Core& core, const Region& region, bool afterwards);
  bool repeat(Core& core, const Habit& habit);
  void learn_habit(const Core& core, const Region& region, const Target& target, Habit* habit);
  bool declare(Core& core, const Touch& touch, const Target& target, bool afterwards);
  void declare_global(Core& core, const Touch& touch, bool afterwards);
  void note_access(Core& core, const Touch& touch, int memory);
  void log_touch(const Touch& touch, int memory);
  void check_drain(const Touch& touch);
  uint8_t* start_of(Core& core, Region& region, const Span& span, int memory, uint8_t* start);
  void declare_inside(Core& core, const Touch& touch, const Target& target, bool afterwards);
  uint8_t* track(Core& core, Region& region, const Target& target);
  void end_accesses(Core& core);

  // deferring.cpp
  struct CopySource {
    Region region;
    Span span;
    int memory;
    uint8_t* start;
    std::optional<Origin> origin;  // if the copy can be put off
  };
  uint8_t* defer_or_make(Core& core, Region& region, const Span& span, int memory, uint8_t* start);
  uint8_t* read_anywhere(Region& region, const Span& span, int memory, uint8_t* start);
  bool defer_copy(const Region& write, const Span& span, int memory);
  bool defer_op(Core& core, const Region& write, const Span& span, int memory);
  void check_first_piece(const Core& core);
  bool copy_now(const Region& write, const Span& span, int memory, uint8_t* start);

  Habits habits_;
  Launch* launch_ = nullptr;
  FirstTouches::Notes* notes_ = nullptr;  // of the thread that runs it
  int32_t index_ = 0;
  int64_t launch_number_ = -1;
  bool checks_ = false, has_habits_ = false, yields_ = false;
  bool lags_ = false;
  int lags_left_ = 0;
  int until_poll_ = 0;
  int patience_ = 0;          // tanks of fuel before it yields even though it writes
  bool has_written_ = false;  // on this tank
  std::array<Core, kCores> cores_;
  std::array<Memory, kMemories> memories_;
  std::array<Target, kMemories> opened_;
  Target global_target_;  // of the latest access
  std::array<DeferredCopies, kMemories> deferred_;
  bool has_copy_source_ = false;  // the running instruction has declared the read of a copy
  CopySource copy_source_;
  FoundSources found_sources_;
  int64_t first_piece_ = -1;  // where the running instruction's result starts, if that is deferred
  std::array<std::unique_ptr<Counter>, kCounters> counters_;
  std::vector<Counter*> used_counters_;
  UnitFlags unit_flags_;
  Checker checker_;
  Tracker tracker_;
  Footprints footprints_;
  BlockLog* log_ = nullptr;  // null unless a trace is wanted

  int64_t* trail_ = nullptr;  // null unless the launch is recorded for --why
  bool is_echo_ = false;      // the running function only repeats its twin, for that record
  Forecast forecast_;

  // Of the random schedule: the pipe with the highest priority that is ready goes next.
  std::array<uint32_t, kCores*(kPipes + 1)> priorities_{};
  bool youngest_first_ = false;
  int64_t until_reshuffle_ = 0;
};

}  // namespace jumar
