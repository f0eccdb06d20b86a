// Why each pipe of a block that can never go on is stuck.
#include "exec/block.h"
#include "exec/launch.h"

namespace jumar {
namespace {

enum class Wait : uint8_t { Flag, Mutex, Event, SyncAll, UnitFilled, UnitDrained, OwnPipes };

// Where a core that has stopped is held up: preferably not in its wait for its own pipes.
Place oldest_head(const Core& core) {
  Place oldest;
  for_each_bit(core.busy, [&](int pipe) {
    const Place& head = core.pipes[pipe].pending.front().place;
    if (!oldest || head.order < oldest.order) oldest = head;
  });
  return oldest;
}

// The oldest queued instruction of a core that passes the test.
template <typename Test>
Place find_queued(const Core& core, Test test) {
  Place oldest;
  for (const Queue& queue : core.pipes) {
    for (size_t index = 0; index < queue.pending.size(); ++index) {
      const Pending& pending = queue.pending[index];
      if ((!oldest || pending.place.order < oldest.order) && test(pending)) oldest = pending.place;
    }
  }
  return oldest;
}

int64_t count_stuck_at(const Place& place, const std::vector<const Block*>& blocks) {
  int64_t count = 0;
  for (const Block* block : blocks) {
    for (const Core& core : block->cores()) {
      const auto& pending = core.pipes[place.pipe].pending;
      if (!pending.empty() && pending.front().place.site == place.site) ++count;
    }
  }
  return count;
}

struct Stuck {
  Wait wait = Wait::OwnPipes;
  int64_t id = 0, peer = 0, sets = 0, waits = 0;
  Place holder{}, previous{};
  std::vector<int64_t> silent{};  // pairs of block and core
};

Stuck explain_wait(const Block& block, const Pending& pending) {
  Stuck stuck{pending.counters[0]->is_flag ? Wait::Flag : Wait::Event, pending.id, pending.peer};
  for (const Counter* counter : pending.counters) {
    if (counter == nullptr || counter->sets > counter->waits) continue;
    if (!counter->is_flag) stuck.silent.insert(stuck.silent.end(), {block.index(), counter->setter});
    if (stuck.waits > 0) continue;
    stuck.sets = counter->sets;
    stuck.waits = counter->waits + 1;
    stuck.previous = counter->last_set;
    const Core& setter = block.cores()[counter->is_flag ? pending.place.core : counter->setter];
    stuck.holder = find_queued(setter, [&](const Pending& other) {
      return other.step == Step::Set && (other.counters[0] == counter || other.counters[1] == counter);
    });
  }
  return stuck;
}

std::optional<Stuck> explain_lock(const Core& core, const Pending& pending) {
  std::optional<Stuck> stuck;
  const int64_t* tickets = pending.words();
  for_each_bit(pending.locks, [&](int id) {
    const Mutex& mutex = core.mutexes[id];
    const int64_t ticket = *tickets++;
    if (stuck || mutex.unlocks >= ticket) return;
    const Place ahead = find_queued(core, [&](const Pending& other) {
      return (other.locks >> id & 1U) != 0 && other.place.order < pending.place.order;
    });
    stuck = {Wait::Mutex, id, 0, mutex.unlocks, ticket, ahead ? ahead : mutex.holder, mutex.released.place};
  });
  return stuck;
}

Stuck explain_units(const Core& core, const Pending& pending, const UnitFlags& flags) {
  const bool drains = is_drain(pending.unit_flag);
  const int64_t offset = first_byte(flags.awaited_by(pending));
  const Place holder = find_queued(core, [&](const Pending& other) {
    return is_final(other.unit_flag) && is_drain(other.unit_flag) != drains &&
           other.units[offset / kUnitBytes];
  });
  return {drains ? Wait::UnitFilled : Wait::UnitDrained, offset, 0, 0, 1, holder, flags.latest(offset)};
}

Stuck explain_meeting(Rendezvous& rendezvous, const Pending& pending,
                      const std::vector<const Block*>& blocks) {
  const Rendezvous::Attendance attendance = rendezvous.attendance(pending.channel, pending.round);
  Stuck stuck{Wait::SyncAll, pending.id, pending.peer, attendance.arrived, attendance.expected};
  if (pending.channel < kSyncAllChannel) {
    stuck = {Wait::Event, pending.id, pending.peer, rendezvous.completed(pending.channel), pending.round};
  }
  for (const Place& missing : attendance.missing) {
    stuck.silent.insert(stuck.silent.end(), {missing.block, missing.core});
    for (const Block* block : blocks) {
      if (!stuck.holder && block->index() == missing.block)
        stuck.holder = oldest_head(block->cores()[missing.core]);
    }
  }
  return stuck;
}

}  // namespace

void Block::write_stuck(Writer writer, const std::vector<const Block*>& blocks) const {
  for (const Core& core : cores_) {
    for_each_bit(core.busy, [&](int pipe) {
      const Pending& pending = core.pipes[pipe].pending.front();
      if (is_ready(core, pending)) return;
      Stuck stuck;
      if (pending.step == Step::Wait) {
        stuck = explain_wait(*this, pending);
      } else if (pending.step == Step::Meet) {
        stuck = explain_meeting(launch_->rendezvous(), pending, blocks);
      } else if (pending.step == Step::Drain) {
        stuck.holder = oldest_head(core);
      } else if (const std::optional<Stuck> locked_out = explain_lock(core, pending)) {
        stuck = *locked_out;
      } else {
        stuck = explain_units(core, pending, unit_flags_);
      }
      writer.put(Record::Stuck, pending.place, stuck.wait, stuck.id, stuck.peer, stuck.sets, stuck.waits,
                 stuck.holder, stuck.previous, stuck.silent, count_stuck_at(pending.place, blocks));
    });
  }
}

}  // namespace jumar
