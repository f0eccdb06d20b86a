#include "exec/block.h"

#include "exec/launch.h"

namespace jumar {
namespace {

constexpr int64_t kQueueLimit = 32;
constexpr int64_t kMostQueued = 4096;  // far beyond the chip's queues, so a core that needs more hangs there
constexpr int64_t kFullTank = 1 << 14;
constexpr int kStepsPerPoll = 16;
constexpr int kPatience = 16;

bool can_issue(Core& core) {
  return !core.finished && core.queued < core.queue_limit && core.scalar().pending.empty() &&
         (core.settling == 0 || core.queued == 0);
}

// Transfers on one pipe may finish in either order when nothing stands between them.
bool may_swap(const Queue& queue) {
  const auto is_plain = [](const Pending& pending) {
    return pending.step == Step::Data && pending.locks == 0 && !pending.inherits &&
           (pending.place.on(Pipe::MTE2) || pending.place.on(Pipe::MTE3));
  };
  return queue.pending.size() > 1 && is_plain(queue.pending[0]) && is_plain(queue.pending[1]);
}

}  // namespace

void Block::start(Launch& launch, int32_t index) {
  const Plan& plan = launch.plan();
  launch_ = &launch;
  index_ = index;
  checks_ = plan.checks != 0;
  const bool may_lag = checks_ && plan.shuffled == 0 && launch.handovers().are_used();
  lags_left_ = may_lag ? int{launch.handovers().has_waits()} + int{is_middle()} : 0;
  lags_ = false;
  until_reshuffle_ = 0;
  log_ = launch.timeline().open(index);
  has_habits_ = checks_ && plan.habits != 0;
  const bool is_first = std::exchange(launch_number_, launch.number()) != launch.number();
  if (is_first) habits_.clear();
  if (is_first) forecast_.start_launch();
  if (checks_) checker_.start(launch, index, has_habits_ && !is_first);
  if (checks_) tracker_.start(launch.findings(), launch.effects());
  for (Memory& memory : memories_) memory.poison(static_cast<uint8_t>(plan.poison));
  trail_ = *jumar_trail() != 0 ? jumar_trail() : nullptr;
  opened_ = {};
  for (DeferredCopies& copies : deferred_) copies.start_block(is_first);
  for (Counter* used : used_counters_) used->in_use = false;
  used_counters_.clear();
  unit_flags_.clear();
  for (uint8_t number = 0; number < kCores; ++number) {
    const bool exists = number >= plan.first_core() && number < plan.first_core() + plan.core_count();
    cores_[number].block = this;
    cores_[number].index = number;
    const Program& program = number == 0 ? plan.cube : plan.vector;
    if (exists || cores_[number].program != nullptr) start_core(cores_[number], exists ? program : Program{});
  }
}

void Block::start_core(Core& core, const Program& program) {
  for (Queue& queue : core.pipes) {
    queue.pending.clear();
    queue.inherited.clear();
    queue.known = {};
    queue.scalar_version = queue.unlocked = 0;
    queue.held = 0;
  }
  for_each_bit(core.used_mutexes, [&](int id) { core.mutexes[id] = {}; });
  core.used_mutexes = core.busy = core.stalled = 0;
  core.cycles = core.queued = core.scalar_version = core.order = 0;
  core.queue_limit = kQueueLimit;
  core.settling = 0;
  core.arrivals = core.meetings = {};
  core.latest = {-1, index_, 0, core.index};
  core.cut_short = core.has_threads = core.has_fences = core.paused = false;
  core.last_fence = 0;
  core.program = program.entry;
  core.finished = program.entry == nullptr;
  if (core.finished) return;

  const Plan& plan = launch_->plan();
  core.frame.assign(program.frame, program.frame + program.slots);
  core.frame.resize(std::max(program.slots, kFirstArgument + plan.argument_count));
  core.frame[kResumePoint] = 0;
  core.frame[kFuel] = kFullTank;
  core.frame[kBlock] = index_;
  core.frame[kSubblock] = core.index == 2 ? 1 : 0;
  core.frame[kBlockCount] = plan.blocks;
  std::copy_n(plan.arguments(), plan.argument_count, core.frame.begin() + kFirstArgument);
}

bool Block::should_stop() {
  if (--until_poll_ <= 0) {
    until_poll_ = kStepsPerPoll;
    launch_->poll();
  }
  return launch_->stopping();
}

Halt Block::run(FirstTouches::Notes& notes) {
  notes_ = &notes;
  patience_ = kPatience;
  has_written_ = false;
  yields_ = false;
  return launch_->plan().shuffled != 0 ? run_shuffled() : run_in_order();
}

Halt Block::run_in_order() {
  while (!should_stop()) {
    if (yields_) return std::exchange(lags_, false) ? Halt::Lagging : Halt::Yielded;
    bool moved = false;
    for (Core& core : cores_) {
      const bool may_move = (core.busy & ~core.stalled) != 0 || can_issue(core);
      moved = (may_move && take_turn(core)) || moved;
    }
    if (!moved && !lift_limits()) return conclude();
  }
  return Halt::Stopped;
}

// Runs the core's oldest ready instructions, up to and including one that moves data.
bool Block::take_turn(Core& core) {
  for (bool moved = false;; moved = true) {
    const Pending* oldest = nullptr;
    for_each_bit(core.busy & ~core.stalled, [&](int pipe) {
      const Pending& head = core.pipes[pipe].pending.front();
      if (oldest != nullptr && head.place.order >= oldest->place.order) return;
      if (is_ready(core, head)) {
        oldest = &head;
      } else if (head.step != Step::Meet) {
        core.stalled |= 1U << pipe;
      }
    });
    if (oldest != nullptr) {
      if ((lags_left_ > 0 || lags_) && lags_before(*oldest)) return true;
      const bool ends_turn = oldest->step == Step::Data || oldest->step == Step::Trap;
      retire(core, oldest->place.pipe);
      if (ends_turn) return true;
    } else if (can_issue(core)) {
      resume(core);
      if (yields_) return true;
    } else {
      return moved;
    }
  }
}

Halt Block::run_shuffled() {
  for (int64_t steps = int64_t{1} << launch_->random() % 12; steps > 0 && !yields_; --steps) {
    if (should_stop()) return Halt::Stopped;
    if (!shuffled_step() && !lift_limits()) return conclude();
  }
  return Halt::Yielded;
}

// Scalar programs run as far ahead as they may. Then, for a stretch, either the youngest ready instruction
// goes first, or some pipes starve the others.
bool Block::shuffled_step() {
  if (--until_reshuffle_ <= 0) {
    until_reshuffle_ = int64_t{16} << launch_->random() % 6;
    youngest_first_ = launch_->random() % 3 != 0;
    for (uint32_t& priority : priorities_) priority = static_cast<uint32_t>(launch_->random());
  }
  Core* chosen = nullptr;
  int chosen_pipe = 0;
  uint64_t best = 0;
  for (Core& core : cores_) {
    if (can_issue(core)) {
      resume(core);
      return true;
    }
    const uint32_t* priorities = &priorities_[size_t{core.index} * (kPipes + 1)];
    for_each_bit(core.busy, [&](int pipe) {
      const Pending& head = core.pipes[pipe].pending.front();
      const uint64_t priority = youngest_first_ ? (uint64_t{priorities[kPipes]} << 32) + head.place.order
                                                : uint64_t{priorities[pipe]};
      if (priority < best || !is_ready(core, head)) return;
      best = priority;
      chosen = &core;
      chosen_pipe = pipe;
    });
  }
  if (chosen == nullptr) return false;
  Queue& queue = chosen->pipes[chosen_pipe];
  if (may_swap(queue) && launch_->random() % 4 != 0) std::swap(queue.pending[0], queue.pending[1]);
  retire(*chosen, chosen_pipe);
  return true;
}

void Block::resume(Core& core) {
  core.settling = 0;
  const Pause pause = core.program(&core, core.frame.data());
  core.queue_limit = kQueueLimit;
  core.finished = pause == Pause::Finished;
  if (pause != Pause::OutOfFuel) return;
  if (core.frame[kFuel] > 0) {
    core.latest = {static_cast<int32_t>(core.frame[kFuel] - 1), index_, core.order, core.index};
  }
  core.frame[kFuel] = kFullTank;
  count_tank(core);
  // A block that writes is hardly polling, and starting the others would only crowd the host's caches.
  yields_ = !std::exchange(has_written_, false) || --patience_ <= 0 || yields_;
}

bool Block::is_middle() const { return index_ == launch_->plan().blocks / 2; }

// Polls come before the first signals, and the middle block signals last. In the blocks' own order, a kernel
// would get away with a flag that is set already, with taking the last block for the last to arrive, or with
// waiting for too few.
bool Block::lags_before(const Pending& pending) {
  const Handover role = launch_->handovers().role_of(pending.place.site);
  if (role != Handover::Signals && (role != Handover::Listens || !is_middle())) return false;
  if (!std::exchange(lags_, true)) --lags_left_;
  return yields_ = true;
}

// A settling core gives up in the end, since the core that it waits for may be polling for its next store.
void Block::count_tank(const Core& spender) {
  for (Core& core : cores_) {
    if (&core != &spender && core.settling > 0) --core.settling;
  }
}

bool Block::lift_limits() {
  bool lifted = false;
  for (Core& core : cores_) {
    if (core.settling > 0) continue;
    if (core.finished || core.queued >= kMostQueued || !core.scalar().pending.empty()) continue;
    core.queue_limit = core.queued + kQueueLimit;
    lifted = true;
  }
  for (Core& core : cores_) lifted = lifted || std::exchange(core.settling, 0) > 0;
  return lifted;
}

// Nothing in the block can move.
Halt Block::conclude() {
  Halt halt = Halt::Finished;
  for (const Core& core : cores_) {
    for_each_bit(core.busy, [&](int pipe) {
      const bool meets = core.pipes[pipe].pending.front().step == Step::Meet;
      halt = meets || halt == Halt::Waiting ? Halt::Waiting : Halt::Deadlocked;
    });
  }
  if (halt == Halt::Finished) report_leftovers();
  return halt;
}

void Block::report_leftovers() {
  Findings& findings = launch_->findings();
  for (const Counter* used : used_counters_) {
    if (used->sets == used->waits) continue;
    const MisuseKind kind = used->is_flag ? MisuseKind::FlagLeftSet : MisuseKind::EventLeftSet;
    findings.misuse(kind, used->last_set, {}, used->id, used->peer);
  }
  for (const Core& core : cores_) {
    for_each_bit(core.used_mutexes, [&](int id) {
      const Mutex& mutex = core.mutexes[id];
      if (mutex.issued_depth > 0) findings.misuse(MisuseKind::MutexLeftLocked, mutex.holder, {}, id, 0);
    });
    for (int id = 0; id < kEvents; ++id) {
      const int channel = Rendezvous::event_channel(core.index, id);
      if (core.arrivals[channel] <= core.meetings[channel] || core.meetings[channel] == 0) continue;
      findings.misuse(MisuseKind::EventLeftSet, core.last_arrival[id], {}, id, 0);
    }
  }
}

}  // namespace jumar
