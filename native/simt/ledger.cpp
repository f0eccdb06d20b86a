#include "simt/ledger.h"

#include <algorithm>

#include "check/ordering.h"

namespace jumar::threads {
namespace {

bool hands_to(const Point& first, const Point& second) {
  return (first.flags & kPublished) != 0 && (second.flags & kAcquired) != 0;
}

}  // namespace

void Heard::join(const Heard& other) {
  for (size_t lane = 0; lane < kSignalLanes; ++lane)
    signals[lane] = std::max(signals[lane], other.signals[lane]);
}

Ledger::Entry Ledger::add(const Entry& access, int64_t address, uint64_t value, const Heard& heard,
                          const Viewpoint& view) {
  if (cells_.size() >= kMostCells && cells_.count(address) == 0) {
    overflowed_ = true;
    return {};
  }
  Cell& cell = cells_[address];
  const Kind kind = access.point->kind;
  const auto is_own = [&](const Entry& entry) { return entry.batch->place.same_core(access.batch->place); };
  Entry rival;
  const auto check = [&](const Entry& earlier) {
    if (!earlier.batch || is_own(earlier)) return;
    if (!hands_to(*earlier.point, *access.point) && !hands_to(*access.point, *earlier.point)) return;
    const auto [lane, number] = earlier.batch->signalled;
    if ((number == 0 || heard.signals[lane] < number) && !view.sees(earlier.batch->place)) rival = earlier;
  };
  if (kind != Kind::Read) std::for_each(cell.reads.begin(), cell.reads.end(), check);
  if (kind != Kind::Atomic) std::for_each(cell.atomics.begin(), cell.atomics.end(), check);
  if (kind != Kind::Write || value != cell.value) check(cell.write);

  if (kind == Kind::Write) {
    cell = {{}, {}, access, value};
  } else {
    auto& [latest, other] = kind == Kind::Read ? cell.reads : cell.atomics;
    if (latest.batch && !is_own(latest)) other = latest;
    latest = access;
  }
  return rival;
}

void Ledger::listen(int64_t address, Heard& heard) const {
  const auto found = channels_.find(static_cast<uint64_t>(address) % kChannelSlots);
  if (found != channels_.end()) heard.join(found->second.heard);
}

Signalled Ledger::signal(int64_t address, Heard& heard) {
  const auto [found, is_new] = channels_.try_emplace(static_cast<uint64_t>(address) % kChannelSlots);
  Channel& channel = found->second;
  if (is_new) channel.lane = channels_.size() % kSignalLanes;
  heard.join(channel.heard);
  heard.signals[channel.lane] = ++signals_;
  channel.heard = heard;
  return {channel.lane, signals_};
}

}  // namespace jumar::threads
