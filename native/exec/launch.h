// One launch: its blocks as tasks that host threads take up and put down, and how it ends.
#pragma once

#include <chrono>
#include <list>
#include <thread>

#include "device/launch_effects.h"
#include "exec/block.h"
#include "exec/first_touches.h"
#include "exec/packed_operands.h"
#include "exec/rendezvous.h"
#include "exec/twins.h"
#include "simt/ledger.h"

namespace jumar {

// NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): its locks have cache lines of their own
class Launch {
 public:
  explicit Launch(const Plan& plan);

  // Returns the outcome's records.
  std::vector<int64_t> run();

  const Plan& plan() const { return plan_; }
  int64_t number() const { return number_; }
  Findings& findings() { return findings_; }
  Rendezvous& rendezvous() { return rendezvous_; }
  GlobalHistory& global_history() { return global_history_; }
  LaunchEffects& effects() { return effects_; }
  Handovers& handovers() { return handovers_; }
  Timeline& timeline() { return timeline_; }
  Claims& claims() { return claims_; }
  FirstTouches& first_touches() { return first_touches_; }
  threads::Ledger& ledger() { return ledger_; }
  PackedOperands& packed_operands() const { return PackedOperands::of_thread(number_, helpers_ + 1); }
  bool is_parallel() const { return helpers_ > 0; }
  bool stopping() const { return stopping_.load(std::memory_order_relaxed); }

  // Looks at the time. On the calling thread, it lets Python show progress and notice Ctrl-C.
  void poll();
  void call(const Call& call);
  // The address of the running instruction's twin, or of its threads'. 0 if the launch is ending.
  int64_t twin_of(const Core& core);
  void trap(const Place& place);
  void wake_waiting_blocks();
  uint64_t random();

 private:
  using Time = std::chrono::steady_clock;
  using Tasks = std::list<std::unique_ptr<Block>>;

  void work();
  bool can_start() const;
  void run_task(std::unique_lock<std::mutex>& lock, FirstTouches::Notes& notes);
  void dismiss(std::unique_ptr<Block> block);
  void stop(Ending ending);
  void stop_locked(Ending ending);
  void write_ending(std::vector<int64_t>& words);

  static inline std::atomic<int64_t> launches_{0};

  const Plan& plan_;
  Findings findings_;
  Rendezvous rendezvous_;
  GlobalHistory global_history_;
  LaunchEffects effects_;
  Handovers handovers_;
  Timeline timeline_;
  Claims claims_;
  Twins twins_;
  threads::Ledger ledger_;
  const int64_t helpers_;
  const int64_t number_ = launches_++;
  FirstTouches first_touches_;
  uint64_t random_state_;  // the random schedule has one thread

  const std::thread::id caller_ = std::this_thread::get_id();
  const Time::time_point started_ = Time::now();
  Time::time_point last_tick_ = started_;
  std::atomic<Time::time_point> stuck_since_{Time::time_point::max()};
  std::atomic<bool> stopping_{false};
  std::atomic<int64_t> finished_{0};
  std::mutex call_mutex_;

  std::mutex mutex_;  // guards the rest
  std::condition_variable changed_;
  Tasks ready_, lagging_, waiting_, deadlocked_;
  int64_t turns_of_lag_ = 0;  // that others may still take before the lagging blocks go on
  int64_t next_block_ = 0, running_ = 0, wakeups_ = 0;
  Ending ending_ = Ending::Finished;
  Place trap_;
};

}  // namespace jumar
