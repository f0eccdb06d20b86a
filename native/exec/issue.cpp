// From the scalar program into the queues. Misuse that shows in program order is judged here.
#include "exec/block.h"
#include "exec/launch.h"

namespace jumar {
namespace {

// The event ids that the chip's sync_all is built from.
constexpr int kCubesMeet = 11, kVectorsArrive = 12, kVectorsLeave = 13, kVectorsMeet = 14;

constexpr int kSettlingTanks = 16;

// Whatever names ALL happens on S, after the other pipes have drained.
uint8_t pipe_number(int64_t pipe) { return pipe > 0 && pipe < kPipes ? static_cast<uint8_t>(pipe) : 0; }

// The cores, as bits, that a set of an event within a block signals, or that its wait listens to.
uint32_t other_ends(int core, const Instruction& instruction, bool mixed) {
  constexpr uint32_t kCube = 0b001, kFirstVector = 0b010, kSecondVector = 0b100;
  const auto mode = static_cast<EventMode>(instruction.peer);
  if (mode == EventMode::InterSubblock) return core != 0 && mixed ? kFirstVector | kSecondVector : 1U << core;
  if (core != 0) return kCube;
  if (mode == EventMode::Unicast) return instruction.id < kEvents ? kFirstVector : kSecondVector;
  return kFirstVector | kSecondVector;
}

Units flagged_units(const Instruction& instruction) {
  const Region region{Space::L0C,
                      -1,
                      Access::Read,
                      0,
                      0,
                      0,
                      1,
                      instruction.unit_offset,
                      instruction.unit_run,
                      {instruction.unit_count, 1, 1},
                      {instruction.unit_stride, 0, 0}};
  Span span;
  return !is_empty(region) && span.assign(region) ? units_of(span) : Units();
}

}  // namespace

bool Block::issue(Core& core, const Instruction& instruction) {
  const Place place{static_cast<int32_t>(instruction.site), index_, 0, core.index,
                    pipe_number(static_cast<int64_t>(instruction.pipe))};
  if (instruction.pipe == Pipe::ALL && instruction.opcode != Opcode::SyncAll)
    enqueue(core, Step::Drain, place);
  switch (instruction.opcode) {
    case Opcode::Data:
      issue_data(core, instruction, place);
      break;
    case Opcode::SetFlag:
    case Opcode::WaitFlag:
      issue_flag(core, instruction, place);
      break;
    case Opcode::Lock:
    case Opcode::Unlock:
      issue_mutex(core, instruction, place);
      break;
    case Opcode::Barrier:
      if (instruction.pipe != Pipe::ALL) enqueue(core, Step::Barrier, place);
      break;
    case Opcode::SetEvent:
    case Opcode::WaitEvent:
      issue_event(core, instruction, place);
      break;
    case Opcode::SyncAll:
      issue_sync_all(core, instruction, {place.site, index_, 0, core.index});
      break;
    case Opcode::CacheFlush: {
      Pending& flush = enqueue(core, Step::Flush, {place.site, index_, 0, core.index});
      flush.id = instruction.operand_count > 0 ? instruction.id : 1;
      flush.peer = flush.id == 0 ? *reinterpret_cast<const int64_t*>(&instruction + 1) : 0;
      break;
    }
    case Opcode::Trap:
      enqueue(core, Step::Trap, place);
      break;
    case Opcode::Settle:
      core.settling = kSettlingTanks;
      return true;
  }
  return core.queued >= core.queue_limit || !core.scalar().pending.empty();
}

Pending& Block::enqueue(Core& core, Step step, const Place& place) {
  Queue& queue = core.pipes[place.pipe];
  Pending& pending = queue.pending.push();
  if (core.order < INT32_MAX) {
    ++core.order;
  } else if (checks_) {
    launch_->global_history().give_up();
  }
  if (step != Step::Data || !place.on(Pipe::S)) core.last_fence = core.order;
  pending.step = step;
  pending.place = {place.site, place.block, core.order, place.core, place.pipe};
  pending.locks = 0;
  pending.unit_flag = UnitFlag::None;
  queue.pending[queue.pending.size()].prefetch();
  if (log_ != nullptr) pending.after = log_->latest(core.index, static_cast<int>(Pipe::S));
  pending.inherits = !place.on(Pipe::S) && queue.scalar_version != core.scalar_version;
  if (pending.inherits) {
    queue.scalar_version = core.scalar_version;
    queue.inherited.push() = core.scalar().known;
  }
  core.busy |= 1U << place.pipe;
  ++core.queued;
  return pending;
}

void Block::issue_data(Core& core, const Instruction& instruction, const Place& place) {
  Pending& pending = enqueue(core, Step::Data, place);
  const auto locks = static_cast<uint32_t>(instruction.locks);
  pending.tickets = 0;
  for_each_bit(locks, [&](int) { ++pending.tickets; });
  int64_t* word = pending.make_words(pending.tickets + instruction.operand_count);
  for_each_bit(locks, [&](int id) { *word++ = take_ticket(core, id, pending); });
  std::memcpy(word, &instruction + 1, instruction.operand_count * sizeof(int64_t));
  pending.function = instruction.function;
  pending.peer = instruction.peer;
  pending.unit_flag = instruction.unit_flag;
  if (instruction.unit_flag != UnitFlag::None) pending.units = flagged_units(instruction);
}

bool Block::check_id(const Instruction& instruction, const Place& place, int64_t count) {
  if (instruction.id >= 0 && instruction.id < count) return true;
  launch_->findings().misuse(MisuseKind::BadId, place, {}, instruction.id, instruction.peer);
  return false;
}

Counter& Block::counter(int number) {
  if (!counters_[number]) counters_[number] = std::make_unique<Counter>();
  Counter& found = *counters_[number];
  if (!found.in_use) {
    found.signals.clear();
    found.sets = found.waits = found.issued_balance = 0;
    found.last_issued = found.last_set = {};
    found.in_use = true;
    found.is_flag = number < kFlagCounters;
    used_counters_.push_back(&found);
  }
  return found;
}

void Block::issue_flag(Core& core, const Instruction& instruction, const Place& place) {
  if (!check_id(instruction, place, kFlags)) return;
  const bool sets = instruction.opcode == Opcode::SetFlag;
  const int peer = pipe_number(instruction.peer), id = static_cast<int>(instruction.id);
  const int pair = sets ? place.pipe * kPipes + peer : peer * kPipes + place.pipe;
  Counter& flag = counter((core.index * kPipes * kPipes + pair) * kFlags + id);
  if (sets && flag.issued_balance > 0) {
    launch_->findings().misuse(MisuseKind::FlagSetTwice, place, flag.last_issued, id, peer);
  }
  flag.issued_balance += sets ? 1 : -1;
  if (sets) flag.last_issued = place;
  Pending& pending = enqueue(core, sets ? Step::Set : Step::Wait, place);
  pending.counters = {&flag, nullptr};
  pending.id = id;
  pending.peer = peer;
}

int64_t Block::take_ticket(Core& core, int id, Pending& pending) {
  Mutex& mutex = core.mutexes[id];
  if (mutex.issued_depth > 0) {
    launch_->findings().misuse(MisuseKind::MutexNested, pending.place, mutex.last_issued, id, 0);
  }
  core.used_mutexes |= 1U << id;
  pending.locks |= 1U << id;
  return mutex.tickets++;
}

void Block::issue_mutex(Core& core, const Instruction& instruction, const Place& place) {
  if (!check_id(instruction, place, kMutexes)) return;
  const int id = static_cast<int>(instruction.id);
  Mutex& mutex = core.mutexes[id];
  if (instruction.opcode == Opcode::Lock) {
    Pending& pending = enqueue(core, Step::Lock, place);
    *pending.make_words(1) = take_ticket(core, id, pending);
    ++mutex.issued_depth;
    mutex.last_issued = place;
  } else if (mutex.issued_depth == 0) {
    launch_->findings().misuse(MisuseKind::MutexNotLocked, place, {}, id, 0);
  } else {
    if (--mutex.issued_depth == 0 && mutex.last_issued.pipe != place.pipe) {
      launch_->findings().misuse(MisuseKind::MutexOtherPipe, place, mutex.last_issued, id, 0);
    }
    enqueue(core, Step::Unlock, place).locks = 1U << id;
  }
}

Counter& Block::event_counter(int setter, int waiter, int id) {
  Counter& event = counter(kFlagCounters + (setter * kCores + waiter) * kEvents + id);
  event.setter = static_cast<uint8_t>(setter);
  return event;
}

void Block::issue_event(Core& core, const Instruction& instruction, const Place& place) {
  const auto mode = static_cast<EventMode>(instruction.peer);
  const bool sets = instruction.opcode == Opcode::SetEvent;
  const bool names_core = mode == EventMode::Unicast && core.index == 0;
  if (!check_id(instruction, place, names_core ? 2 * kEvents : kEvents)) return;
  const int id = static_cast<int>(instruction.id % kEvents);
  if (mode == EventMode::InterBlock) {
    if (sets) core.last_arrival[id] = place;
    enqueue_meeting(core, sets ? Step::Arrive : Step::Meet, instruction, place,
                    Rendezvous::event_channel(core.index, id));
    return;
  }
  Pending& pending = enqueue(core, sets ? Step::Set : Step::Wait, place);
  pending.id = instruction.id;
  pending.peer = instruction.peer;
  pending.counters = {};
  Counter** next = pending.counters.data();
  for_each_bit(other_ends(core.index, instruction, launch_->plan().mixed()), [&](int other) {
    *next++ = sets ? &event_counter(core.index, other, id) : &event_counter(other, core.index, id);
  });
}

void Block::enqueue_meeting(Core& core, Step step, const Instruction& instruction, const Place& place,
                            int channel) {
  Pending& pending = enqueue(core, step, place);
  pending.id = instruction.id;
  pending.peer = instruction.peer;
  pending.channel = channel;
  pending.round = ++(step == Step::Arrive ? core.arrivals : core.meetings)[channel];
}

void Block::issue_sync_all(Core& core, const Instruction& instruction, const Place& place) {
  const auto cores = static_cast<SyncCores>(std::clamp<int64_t>(instruction.peer, 0, 2));
  enqueue(core, Step::Drain, place);
  if (cores != SyncCores::Mixed && (core.index == 0) != (cores == SyncCores::Cube)) return;
  const int channel = Rendezvous::sync_all_channel(cores);
  for (const Step step : {Step::Arrive, Step::Meet}) enqueue_meeting(core, step, instruction, place, channel);
  if (instruction.id != 0) return;  // it goes through global memory, and uses no event
  const int id = core.index == 0 ? kCubesMeet : kVectorsMeet;
  const int user_channel = Rendezvous::event_channel(core.index, id);
  if ((core.index == 0 || cores == SyncCores::Vector) &&
      core.arrivals[user_channel] > core.meetings[user_channel]) {
    launch_->findings().misuse(MisuseKind::EventClash, place, core.last_arrival[id], id, instruction.peer);
  }
}

// After a MIX sync_all, any signal within the block on one of its ids was in flight during it.
void Block::check_event_clash(const Core& core, const Place& place) {
  const int id = core.index == 0 ? kVectorsArrive : kVectorsLeave;
  const Counter& event = event_counter(core.index == 0 ? 1 : 0, core.index, id);
  if (event.sets > event.waits && !event.signals.empty() &&
      event.signals.front().place.order < cores_[event.setter].last_sync_all) {
    launch_->findings().misuse(MisuseKind::EventClash, place, event.signals.front().place, id,
                               static_cast<int64_t>(SyncCores::Mixed));
  }
}

}  // namespace jumar
