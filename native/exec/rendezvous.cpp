#include "exec/rendezvous.h"

#include <functional>

namespace jumar {
namespace {

constexpr size_t kMostNamedCores = 4;
constexpr size_t kMostRounds = 1024;  // a pipe that lags further behind is credited with the oldest kept

SyncCores cores_of(int channel) {
  if (channel >= kSyncAllChannel) return static_cast<SyncCores>(channel - kSyncAllChannel);
  return channel >= kEvents ? SyncCores::Cube : SyncCores::Vector;
}

template <typename Target, typename Source>
void raise_each(Target& target, const Source& source) {
  for (size_t index = 0; index < target.size(); ++index)
    target[index] = std::max(target[index], source[index]);
}

bool includes(const Epoch& later, const Epoch& earlier) {
  return std::equal(later.begin(), later.end(), earlier.begin(), std::greater_equal<>());
}

}  // namespace

int64_t Rendezvous::expected(int channel) const {
  if (channels_[channel]->limit > 0) return channels_[channel]->limit;
  const SyncCores cores = cores_of(channel);
  if (cores == SyncCores::Mixed) return plan_.blocks * kCores;
  return plan_.blocks * (cores == SyncCores::Vector && plan_.mixed() ? 2 : 1);
}

bool Rendezvous::takes_part(int channel, int64_t block, int core) const {
  const SyncCores cores = cores_of(channel);
  if (cores != SyncCores::Mixed && (core == 0) != (cores == SyncCores::Cube)) return false;
  if (core == 0 || !plan_.mixed())
    return block < expected(channel) && (core < 2 || cores == SyncCores::Mixed);
  return (cores == SyncCores::Mixed ? plan_.blocks : 0) + 2 * block + core - 1 < expected(channel);
}

void Rendezvous::Member::publish(size_t round, const Clock& clock) {
  if (round == forgotten + published.size()) published.push() = {};
  const size_t index = std::max(round, forgotten) - forgotten;
  raise_each(published[index], clock.lanes);
  if (index > 0) raise_each(published[index], published[index - 1]);
  if (published.size() < kMostRounds) return;
  published.pop();
  ++forgotten;
}

bool Rendezvous::arrive(int channel, int64_t limit, const Place& place, const Clock& clock) {
  const std::scoped_lock lock(mutex_);
  if (!channels_[channel]) channels_[channel] = std::make_unique<Channel>();
  Channel& state = *channels_[channel];
  state.limit = limit;
  if (!takes_part(channel, place.block, place.core)) return false;
  state.members.resize(std::max<size_t>(state.members.size(), place.block + 1));
  Member& member = state.members[place.block];
  const size_t index = member.arrivals[place.core]++;
  if (plan_.checks != 0) member.publish(index, clock);
  if (index == state.rounds.size()) state.rounds.emplace_back();
  Round& round = state.rounds[index];
  if (round.arrived >= expected(channel)) return false;  // others may be reading its epoch
  if (clock.epoch != nullptr) raise_each(round.epoch, *clock.epoch);
  if (++round.arrived < expected(channel)) return false;
  if (index > 0) raise_each(round.epoch, state.rounds[index - 1].epoch);
  round.epoch[channel] = static_cast<int32_t>(index + 1);
  completed_[channel].store(round.epoch[channel], std::memory_order_release);
  return true;
}

void Rendezvous::receive(int channel, int32_t round, int32_t block, Clock& clock) {
  const std::scoped_lock lock(mutex_);
  clock.epoch = &channels_[channel]->rounds[round - 1].epoch;
  for (int other = 0; other < kChannels; ++other) {
    const Lanes* lanes = published(*clock.epoch, other, block);
    for (int lane = 0; lanes != nullptr && lane < kFilledLane; ++lane) clock.raise(lane, (*lanes)[lane]);
  }
}

const Rendezvous::Lanes* Rendezvous::published(const Epoch& epoch, int channel, int32_t block) const {
  if (epoch[channel] == 0 || static_cast<size_t>(block) >= channels_[channel]->members.size()) return nullptr;
  const Member& member = channels_[channel]->members[block];
  if (member.published.empty()) return nullptr;
  const size_t index = std::max<size_t>(epoch[channel] - 1, member.forgotten) - member.forgotten;
  return &member.published[std::min(index, member.published.size() - 1)];
}

const Epoch* Rendezvous::merge(const Epoch* first, const Epoch* second) {
  if (second == nullptr || (first != nullptr && includes(*first, *second))) return first;
  if (first == nullptr || includes(*second, *first)) return second;
  auto merged = std::make_unique<Epoch>(*first);
  raise_each(*merged, *second);
  const std::scoped_lock lock(mutex_);
  return merged_.emplace_back(std::move(merged)).get();
}

bool Rendezvous::follows(const Epoch& epoch, int32_t block, int lane, int32_t order) {
  const std::scoped_lock lock(mutex_);
  for (int channel = 0; channel < kChannels; ++channel) {
    const Lanes* lanes = published(epoch, channel, block);
    if (lanes != nullptr && (*lanes)[lane] >= order) return true;
  }
  return false;
}

Rendezvous::Attendance Rendezvous::attendance(int channel, int32_t round) {
  const std::scoped_lock lock(mutex_);
  if (!channels_[channel]) channels_[channel] = std::make_unique<Channel>();
  const Channel& state = *channels_[channel];
  Attendance attendance;
  attendance.expected = expected(channel);
  if (static_cast<size_t>(round) <= state.rounds.size()) attendance.arrived = state.rounds[round - 1].arrived;
  for (int32_t block = 0; block < plan_.blocks && attendance.missing.size() < kMostNamedCores; ++block) {
    const bool seen = static_cast<size_t>(block) < state.members.size();
    for (uint8_t core = 0; core < kCores; ++core) {
      const bool exists = core >= plan_.first_core() && core < plan_.first_core() + plan_.core_count();
      if (exists && takes_part(channel, block, core) &&
          (!seen || state.members[block].arrivals[core] < round)) {
        attendance.missing.push_back({0, block, 0, core});
      }
    }
  }
  return attendance;
}

}  // namespace jumar
