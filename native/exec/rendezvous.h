// Where blocks meet: sync_all and inter-block events. A channel's n-th round is complete once every core
// that takes part has arrived n times.
#pragma once

#include <atomic>
#include <deque>
#include <memory>
#include <mutex>
#include <vector>

#include "abi/plan.h"
#include "check/clock.h"

namespace jumar {

// One channel per inter-block event and kind of core, and one per kind of sync_all.
constexpr int kSyncAllChannel = 2 * kEvents;
constexpr int kChannels = kSyncAllChannel + 3;

enum class SyncCores : uint8_t { Vector, Cube, Mixed };

class Rendezvous {
 public:
  struct Attendance {
    int64_t arrived = 0, expected = 0;
    std::vector<Place> missing;  // the first few; only block and core are set
  };

  explicit Rendezvous(const Plan& plan) : plan_(plan) {}

  static int event_channel(int core, int id) { return (core == 0 ? kEvents : 0) + id; }
  static int sync_all_channel(SyncCores cores) { return kSyncAllChannel + static_cast<int>(cores); }

  // `limit`: only that many cores take part, or 0 for all. True if this completes a round.
  bool arrive(int channel, int64_t limit, const Place& place, const Clock& clock);
  int32_t completed(int channel) const { return completed_[channel].load(std::memory_order_acquire); }
  // What a core learns by waiting for a round, counted from 1.
  Progress receive(int channel, int32_t round, const Place& place);
  bool is_everybody(int channel, int64_t limit) const;
  Attendance attendance(int channel, int32_t round);

 private:
  struct Round {
    int64_t limit = 0, arrived = 0, received = 0;
    Progress progress;
  };
  struct Channel {
    int64_t limit = 0;
    std::deque<Round> rounds;                           // from the oldest that a core has yet to wait for
    size_t forgotten = 0;                               // rounds before those
    Progress latest;                                    // of the complete rounds
    std::vector<std::array<int32_t, kCores>> arrivals;  // per block
  };

  int64_t expected(int channel, int64_t limit) const;
  bool takes_part(int channel, int64_t limit, int64_t block, int core) const;

  const Plan& plan_;
  std::mutex mutex_;
  std::array<std::atomic<int32_t>, kChannels> completed_{};
  std::array<std::unique_ptr<Channel>, kChannels> channels_;
};

}  // namespace jumar
