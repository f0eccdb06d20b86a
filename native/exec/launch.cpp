#include "exec/launch.h"

#include <cfenv>

#include "exec/pool.h"

namespace jumar {
namespace {

using std::chrono::milliseconds;

constexpr milliseconds kTickInterval{100}, kIdleNap{20};
// After one block deadlocks the others get this long, so that the report names the lowest and counts all.
constexpr milliseconds kDeadlockGrace{250};
constexpr int64_t kTurnsOfLag = 4;  // for each block, which may be polling for the one that lags

}  // namespace

Launch::Launch(const Plan& plan)
    : plan_(plan),
      findings_(plan),
      rendezvous_(plan),
      global_history_(plan, findings_),
      effects_(plan),
      handovers_(plan, findings_),
      timeline_(plan),
      ledger_(plan.check_memory),
      helpers_(plan.shuffled != 0 ? 0 : std::min({plan.threads, plan.blocks, plan.resident_blocks}) - 1),
      first_touches_(plan, std::max<int64_t>(helpers_, 0) + 1, global_history_, handovers_, claims_),
      random_state_(plan.seed) {}

std::vector<int64_t> Launch::run() {
  run_together(helpers_, [this] {
    // The host program may have told some of its threads to flush denormals.
    std::fenv_t environment;
    std::fegetenv(&environment);
    std::fesetenv(FE_DFL_ENV);
    work();
    std::fesetenv(&environment);
  });
  ready_.splice(ready_.end(), lagging_);
  if (ending_ == Ending::Finished) {
    global_history_.finish();
    handovers_.finish();
  }
  std::vector<int64_t> words;
  findings_.write(words);
  if (ending_ != Ending::Finished || !words.empty() || global_history_.has_given_up()) write_ending(words);
  if (ending_ != Ending::Interrupted) timeline_.write(findings_, Writer(plan_, words));
  for (Tasks* tasks : {&ready_, &waiting_, &deadlocked_}) {
    for (std::unique_ptr<Block>& block : *tasks) dismiss(std::move(block));
  }
  effects_.write(Writer(plan_, words));
  return words;
}

void Launch::dismiss(std::unique_ptr<Block> block) {
  effects_.add_footprints(block->footprints());
  return_block(std::move(block));
}

bool Launch::can_start() const {
  return next_block_ < plan_.blocks && next_block_ - finished_ < plan_.resident_blocks;
}

void Launch::work() {
  FirstTouches::Notes& notes = first_touches_.take_notes();
  std::unique_lock lock(mutex_);
  while (!stopping()) {
    if (!lagging_.empty() && !can_start() && (ready_.empty() ? running_ == 0 : --turns_of_lag_ < 0))
      ready_.splice(ready_.end(), lagging_);
    if (can_start() || !ready_.empty()) {
      run_task(lock, notes);
    } else if (running_ == 0) {
      stop_locked(finished_ >= plan_.blocks ? Ending::Finished : Ending::Deadlock);
    } else if (changed_.wait_for(lock, kIdleNap) == std::cv_status::timeout) {
      lock.unlock();
      poll();
      lock.lock();
    }
  }
}

// Starts a block if a core is free, since those that have yielded may be polling for its results.
void Launch::run_task(std::unique_lock<std::mutex>& lock, FirstTouches::Notes& notes) {
  Tasks task;
  const int64_t index = can_start() ? next_block_++ : -1;
  if (index < 0) {
    const auto skipped = static_cast<ptrdiff_t>(plan_.shuffled != 0 ? random() % ready_.size() : 0);
    task.splice(task.end(), ready_, std::next(ready_.begin(), skipped));
  }
  const int64_t wakeups = wakeups_;
  ++running_;
  lock.unlock();
  if (index >= 0) task.emplace_back(borrow_block())->start(*this, static_cast<int32_t>(index));
  const Halt halt = index >= 0 && plan_.shuffled != 0 ? Halt::Yielded : task.front()->run(notes);
  first_touches_.hand_in(notes);
  if (halt == Halt::Finished) dismiss(std::move(task.front()));
  lock.lock();
  --running_;
  if (halt == Halt::Finished) {
    ++finished_;
  } else if (halt == Halt::Lagging) {
    lagging_.splice(lagging_.end(), task);
    turns_of_lag_ = kTurnsOfLag * std::min(plan_.blocks, plan_.resident_blocks);
  } else if (halt == Halt::Deadlocked) {
    if (deadlocked_.empty()) stuck_since_ = Time::now();
    deadlocked_.splice(deadlocked_.end(), task);
  } else {
    Tasks& tasks = halt == Halt::Waiting && wakeups == wakeups_ ? waiting_ : ready_;
    tasks.splice(tasks.end(), task);
  }
}

void Launch::wake_waiting_blocks() {
  const std::scoped_lock lock(mutex_);
  ++wakeups_;
  ready_.splice(ready_.end(), waiting_);
  changed_.notify_all();
}

void Launch::poll() {
  const Time::time_point now = Time::now();
  if (now - kDeadlockGrace > stuck_since_.load()) stop(Ending::Deadlock);
  if (plan_.timeout >= 0 && std::chrono::duration<double>(now - started_).count() > plan_.timeout) {
    stop(Ending::Timeout);
  }
  if (std::this_thread::get_id() == caller_ && now - last_tick_ >= kTickInterval) {
    last_tick_ = now;
    call({-1, 0, 0, 0, nullptr, finished_});
  }
}

void Launch::call(const Call& call) {
  const std::scoped_lock lock(call_mutex_);
  if (!stopping() && plan_.callback(&call) != 0) stop(Ending::Interrupted);
}

int64_t Launch::twin_of(const Core& core) {
  return twins_.find(core.index, core.running->peer, [this](const Call& request) { call(request); });
}

void Launch::trap(const Place& place) {
  const std::scoped_lock lock(mutex_);
  if (!trap_ || place.block < trap_.block) trap_ = place;
  stop_locked(Ending::Trap);
}

void Launch::stop(Ending ending) {
  const std::scoped_lock lock(mutex_);
  stop_locked(ending);
}

void Launch::stop_locked(Ending ending) {
  if (!stopping_.exchange(true)) ending_ = ending;
  changed_.notify_all();
}

// SplitMix64, so that a seed means the same with every standard library.
uint64_t Launch::random() {
  uint64_t mixed = random_state_ += kMixer;
  mixed = (mixed ^ (mixed >> 30)) * 0xBF58476D1CE4E5B9;
  mixed = (mixed ^ (mixed >> 27)) * 0x94D049BB133111EB;
  return mixed ^ (mixed >> 31);
}

void Launch::write_ending(std::vector<int64_t>& words) {
  Writer writer(plan_, words);
  const bool never_started = ending_ == Ending::Deadlock && !can_start() && ready_.empty();
  writer.put(Record::Summary, ending_, never_started ? plan_.blocks - next_block_ : 0, findings_.dropped(),
             global_history_.has_given_up());
  const auto lower = [](const auto& first, const auto& second) { return first->index() < second->index(); };
  std::vector<const Block*> blocks;
  for (Tasks* tasks : {&deadlocked_, &waiting_, &ready_}) {
    tasks->sort(lower);
    for (const std::unique_ptr<Block>& block : *tasks) blocks.push_back(block.get());
  }
  if (ending_ == Ending::Trap) writer.put(Record::Trap, trap_);
  if (ending_ == Ending::Deadlock && !blocks.empty()) {
    blocks.front()->write_stuck(writer, blocks);
    timeline_.favour(blocks.front()->index());
  }
  if (ending_ != Ending::Timeout) return;
  std::sort(blocks.begin(), blocks.end(), lower);
  for (const Block* block : blocks) {
    for (const Core& core : block->cores()) {
      if (core.latest && (!core.finished || core.busy != 0 || core.cut_short)) {
        writer.put(Record::Position, core.latest);
      }
    }
  }
}

}  // namespace jumar
