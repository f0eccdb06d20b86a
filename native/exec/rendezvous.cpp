#include "exec/rendezvous.h"

namespace jumar {
namespace {

constexpr size_t kMostNamedCores = 4;

SyncCores cores_of(int channel) {
  if (channel >= kSyncAllChannel) return static_cast<SyncCores>(channel - kSyncAllChannel);
  return channel >= kEvents ? SyncCores::Cube : SyncCores::Vector;
}

}  // namespace

int64_t Rendezvous::expected(int channel, int64_t limit) const {
  if (limit > 0) return limit;
  const SyncCores cores = cores_of(channel);
  if (cores == SyncCores::Mixed) return plan_.blocks * kCores;
  return plan_.blocks * (cores == SyncCores::Vector && plan_.mixed() ? 2 : 1);
}

bool Rendezvous::is_everybody(int channel, int64_t limit) const {
  return expected(channel, limit) == plan_.blocks * plan_.core_count();
}

bool Rendezvous::takes_part(int channel, int64_t limit, int64_t block, int core) const {
  const SyncCores cores = cores_of(channel);
  if (cores != SyncCores::Mixed && (core == 0) != (cores == SyncCores::Cube)) return false;
  const int64_t count = expected(channel, limit);
  if (core == 0 || !plan_.mixed()) return block < count && (core < 2 || cores == SyncCores::Mixed);
  return (cores == SyncCores::Mixed ? plan_.blocks : 0) + 2 * block + core - 1 < count;
}

bool Rendezvous::arrive(int channel, int64_t limit, const Place& place, const Clock& clock) {
  const std::scoped_lock lock(mutex_);
  if (!channels_[channel]) channels_[channel] = std::make_unique<Channel>();
  Channel& state = *channels_[channel];
  state.limit = limit;
  if (!takes_part(channel, limit, place.block, place.core)) return false;
  state.arrivals.resize(std::max<size_t>(state.arrivals.size(), place.block + 1));
  const int32_t number = ++state.arrivals[place.block][place.core];
  if (number <= completed(channel)) return false;
  const size_t index = number - 1 - state.forgotten;
  if (index == state.rounds.size()) state.rounds.emplace_back();
  Round& round = state.rounds[index];
  round.limit = limit;
  round.progress.join(clock.blocks);
  round.progress.raise(place.block, clock.lanes);
  if (++round.arrived < expected(channel, limit)) return false;
  round.progress.join(state.latest);
  state.latest = round.progress;
  completed_[channel].store(number, std::memory_order_release);
  return true;
}

Progress Rendezvous::receive(int channel, int32_t round, const Place& place) {
  const std::scoped_lock lock(mutex_);
  Channel& state = *channels_[channel];
  if (static_cast<size_t>(round) <= state.forgotten) return {};
  Round& found = state.rounds[round - 1 - state.forgotten];
  if (!takes_part(channel, found.limit, place.block, place.core)) return {};
  ++found.received;
  Progress progress = found.progress;
  while (state.forgotten < static_cast<size_t>(completed(channel)) &&
         state.rounds.front().received >= state.rounds.front().arrived) {
    state.rounds.pop_front();
    ++state.forgotten;
  }
  return progress;
}

Rendezvous::Attendance Rendezvous::attendance(int channel, int32_t round) {
  const std::scoped_lock lock(mutex_);
  if (!channels_[channel]) channels_[channel] = std::make_unique<Channel>();
  const Channel& state = *channels_[channel];
  Attendance attendance;
  attendance.expected = expected(channel, state.limit);
  const size_t index = round - 1 - state.forgotten;
  if (index < state.rounds.size()) attendance.arrived = state.rounds[index].arrived;
  for (int32_t block = 0; block < plan_.blocks && attendance.missing.size() < kMostNamedCores; ++block) {
    const bool seen = static_cast<size_t>(block) < state.arrivals.size();
    for (uint8_t core = 0; core < kCores; ++core) {
      const bool exists = core >= plan_.first_core() && core < plan_.first_core() + plan_.core_count();
      if (exists && takes_part(channel, state.limit, block, core) &&
          (!seen || state.arrivals[block][core] < round)) {
        attendance.missing.push_back({0, block, 0, core});
      }
    }
  }
  return attendance;
}

}  // namespace jumar
