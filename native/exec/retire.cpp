// From the head of a queue into effect. Every happens-before edge is a `send` and a `receive`.
#include "exec/block.h"
#include "exec/launch.h"
#include "replay/recorder.h"

namespace jumar {
namespace {

constexpr size_t kMostSignals = 4096;

// Whether the wait that makes room for the counter's latest set is sure to come before it.
bool has_room_for_set(const Counter& counter, const Viewpoint& view) {
  const Place& wait = counter.last_waits[(counter.sets - 1) % kMostPendingEvents];
  return view.sees(wait, wait.on(Pipe::S) ? kIssued : wait.pipe) ||
         known_by_unit_flags(view.clock, Space::L0C, wait.pipe) >= wait.order;
}

}  // namespace

bool Block::is_ready(const Core& core, const Pending& pending) const {
  switch (pending.step) {
    case Step::Data:
    case Step::Lock: {
      const int64_t* ticket = pending.words();
      bool ready = true;
      for_each_bit(pending.locks, [&](int id) { ready = core.mutexes[id].unlocks >= *ticket++ && ready; });
      return ready && (pending.unit_flag == UnitFlag::None || unit_flags_.awaited_by(pending).none());
    }
    case Step::Wait:
      return std::all_of(pending.counters.begin(), pending.counters.end(),
                         [](const Counter* from) { return from == nullptr || from->sets > from->waits; });
    case Step::Drain:
      return core.busy == 1U << pending.place.pipe;
    case Step::Meet:
      return launch_->rendezvous().completed(pending.channel) >= pending.round;
    default:
      return true;
  }
}

void Block::retire(Core& core, int pipe) {
  Queue& queue = core.pipes[pipe];
  const Pending& pending = queue.pending.front();
  const Place& place = core.latest = pending.place;
  core.stalled = 0;
  queue.pending[1].prefetch();
  if (log_ != nullptr && !launch_->timeline().has_room()) log_ = nullptr;
  if (log_ != nullptr) log_->add(pending);
  if (pending.inherits) {
    learn(core, pipe, queue.inherited.front());
    queue.inherited.pop();
  }
  if (place.on(Pipe::S)) {
    queue.known.raise(lane_of(core.index, kIssued), place.order);
    ++core.scalar_version;
  }
  switch (pending.step) {
    case Step::Data:
      execute(core, pending);
      break;
    case Step::Set:
      set(core, pending);
      break;
    case Step::Wait:
      wait(core, pending);
      break;
    case Step::Lock:
      lock(core, pending);
      break;
    case Step::Unlock:
      unlock(core, pending);
      break;
    case Step::Barrier:
      complete(queue.known, place);
      break;
    case Step::Drain:
      drain(core, pending);
      break;
    case Step::Arrive:
      arrive(core, pending);
      break;
    case Step::Meet:
      meet(core, pending);
      break;
    case Step::Flush:
      if (checks_) checker_.flush(place, pending.id == 0 ? std::optional(pending.peer) : std::nullopt);
      break;
    case Step::Trap:
      launch_->trap(place);
      break;
  }
  if (core.paused) {
    queue.pending.front().inherits = core.paused = false;
    yields_ = true;
    count_tank(core);
    return;
  }
  queue.pending.pop();
  --core.queued;
  if (queue.pending.empty()) core.busy &= ~(1U << pipe);
}

void Block::learn(Core& core, int pipe, const Clock& clock) const {
  if (checks_) core.pipes[pipe].known.join(clock);
}

// A signal says that everything before it on its pipe has completed.
void Block::send(const Core& core, const Place& place, Signal& signal) const {
  signal.place = place;
  if (log_ != nullptr) signal.node = log_->latest(core.index, place.pipe);
  if (!checks_) return;
  signal.clock = core.pipes[place.pipe].known;
  if (core.unpromised) {
    signal.clock.raise(lane_of(place), place.order);
  } else {
    complete(signal.clock, place);
  }
}

void Block::receive(Core& core, const Place& place, const Signal& signal) {
  if (log_ != nullptr) log_->add_signal(signal.node);
  learn(core, place.pipe, signal.clock);
}

void Block::execute(Core& core, const Pending& pending) {
  const Place& place = pending.place;
  lock(core, pending);
  if (pending.unit_flag != UnitFlag::None) {
    unit_flags_.enter(pending, [&](const Signal& signal) { receive(core, place, signal); });
  }
  core.running = &pending;
  core.gm_bytes = 0;
  const int64_t cycles = std::clamp<int64_t>(run_function(core, pending), 1, INT32_MAX);
  core.cycles += cycles;
  if (Recorder* recorder = Recorder::active()) recorder->ran(core, cycles);
  if (log_ != nullptr) log_->end_instruction(static_cast<int32_t>(cycles), core.gm_bytes);
  end_accesses(core);
  core.running = nullptr;
  if (core.paused) return;
  if (is_final(pending.unit_flag)) {
    Signal signal;
    send(core, place, signal);
    signal.clock = core.pipes[place.pipe].known;  // it vouches for L0C alone
    signal.clock.raise(is_drain(pending.unit_flag) ? kDrainedLane : kFilledLane, place.order);
    unit_flags_.flip(pending, signal);
  }
  unlock(core, pending);
  core.unpromised = false;
}

void Block::lock(Core& core, const Pending& pending) {
  Queue& queue = core.pipes[pending.place.pipe];
  queue.held |= pending.locks;
  for_each_bit(pending.locks, [&](int id) {
    Mutex& mutex = core.mutexes[id];
    mutex.holder = pending.place;
    if (!mutex.released.place) return;
    // A pipe does not wait for its own unlock, so a mutex does not order one pipe.
    if (mutex.released.place.pipe == pending.place.pipe) {
      queue.unlocked = std::max(queue.unlocked, mutex.released.place.order);
    } else {
      receive(core, pending.place, mutex.released);
    }
  });
}

void Block::unlock(Core& core, const Pending& pending) {
  core.pipes[pending.place.pipe].held &= ~pending.locks;
  for_each_bit(pending.locks, [&](int id) {
    ++core.mutexes[id].unlocks;
    send(core, pending.place, core.mutexes[id].released);
  });
}

void Block::set(Core& core, const Pending& pending) {
  for (Core& other : cores_) other.stalled = 0;
  for (Counter* counter : pending.counters) {
    if (counter == nullptr) continue;
    const int64_t unread = counter->sets++ - counter->waits;
    const bool has_room =
        unread == static_cast<int64_t>(counter->signals.size()) && counter->signals.size() < kMostSignals;
    send(core, pending.place, has_room ? counter->signals.push() : counter->overflow);
    counter->last_set = pending.place;
    counter->id = static_cast<int32_t>(pending.id);
    counter->peer = static_cast<int32_t>(pending.peer);
    if (counter->is_flag || counter->sets <= kMostPendingEvents) continue;
    const Viewpoint view{core.pipes[pending.place.pipe].known, index_};
    const bool is_own = counter->last_waits[0].same_pipe(pending.place);
    if (unread >= kMostPendingEvents || (checks_ && !is_own && !has_room_for_set(*counter, view))) {
      launch_->findings().misuse(MisuseKind::EventOverflow, pending.place, {}, pending.id, pending.peer);
    }
  }
}

void Block::wait(Core& core, const Pending& pending) {
  for (Counter* counter : pending.counters) {
    if (counter == nullptr) continue;
    counter->last_waits[counter->waits++ % kMostPendingEvents] = pending.place;
    receive(core, pending.place, counter->signals.empty() ? counter->overflow : counter->signals.front());
    if (!counter->signals.empty()) counter->signals.pop();
  }
}

void Block::drain(Core& core, const Pending& pending) {
  Signal signal;
  for (Place from = pending.place; from.pipe < kPipes; ++from.pipe) {
    send(core, from, signal);
    receive(core, pending.place, signal);
  }
}

void Block::arrive(Core& core, const Pending& pending) {
  Signal signal;
  send(core, pending.place, signal);
  const bool is_sync_all = pending.channel >= kSyncAllChannel;
  if (is_sync_all) core.last_sync_all = pending.place.order;
  if (launch_->rendezvous().arrive(pending.channel, is_sync_all ? pending.id : 0, pending.place,
                                   signal.clock)) {
    launch_->wake_waiting_blocks();
  }
}

void Block::meet(Core& core, const Pending& pending) {
  Signal signal;
  Rendezvous& rendezvous = launch_->rendezvous();
  const Progress progress = rendezvous.receive(pending.channel, pending.round, pending.place);
  signal.clock = {progress.of(index_), progress};
  receive(core, pending.place, signal);
  const bool is_full_stop =
      pending.channel >= kSyncAllChannel && rendezvous.is_everybody(pending.channel, pending.id);
  if (checks_ && is_full_stop && index_ == 0) launch_->global_history().forget_before(progress);
  if (pending.channel == Rendezvous::sync_all_channel(SyncCores::Mixed) && pending.id == 0) {
    check_event_clash(core, pending.place);
  }
}

}  // namespace jumar
