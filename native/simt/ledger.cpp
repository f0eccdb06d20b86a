#include "simt/ledger.h"

#include <algorithm>

#include "check/ordering.h"

namespace jumar::threads {
namespace {

bool hands_to(const Point& first, const Point& second) {
  return (first.flags & kPublished) != 0 && (second.flags & kAcquired) != 0;
}

}  // namespace

void Heard::add(Signalled signal) {
  Lanes lanes{};
  lanes[signal.lane % kLanes] = signal.number;
  lanes_.raise(signal.lane / kLanes, lanes);
}

Ledger::Entry Ledger::add(const Entry& access, int64_t address, uint64_t value, const Heard& heard,
                          const Viewpoint& view) {
  if (static_cast<int64_t>(cells_.size() * sizeof(Cell)) > most_bytes_ && cells_.count(address) == 0) {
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
    const Signalled signal = earlier.batch->signalled;
    if ((signal.number == 0 || !heard.has(signal)) && !view.sees(earlier.batch->place)) rival = earlier;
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
  const auto found = channels_.find(address);
  if (found != channels_.end()) heard.join(found->second.heard);
}

Signalled Ledger::signal(int64_t address, Heard& heard) {
  const auto [found, is_new] = channels_.try_emplace(address);
  Channel& channel = found->second;
  if (is_new) channel.latest.lane = static_cast<int32_t>(channels_.size() - 1);
  ++channel.latest.number;
  heard.join(channel.heard);
  heard.add(channel.latest);
  channel.heard = heard;
  return channel.latest;
}

}  // namespace jumar::threads
