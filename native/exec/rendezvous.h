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
#include "exec/ring.h"

namespace jumar {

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
  // Fills in what a block knows after waiting for a round, counted from 1.
  void receive(int channel, int32_t round, int32_t block, Clock& clock);
  const Epoch* merge(const Epoch* first, const Epoch* second);
  // Whether `epoch` follows the point at which a lane of another block had reached `order`.
  bool follows(const Epoch& epoch, int32_t block, int lane, int32_t order);
  Attendance attendance(int channel, int32_t round);

 private:
  using Lanes = std::array<int32_t, kFilledLane>;
  struct Round {
    int64_t arrived = 0;
    Epoch epoch{};
  };
  struct Member {
    std::array<int32_t, kCores> arrivals{};
    Ring<Lanes> published;  // per round, over the block's cores
    size_t forgotten = 0;   // rounds before those

    void publish(size_t round, const Clock& clock);
  };
  struct Channel {
    int64_t limit = 0;
    std::deque<Round> rounds;
    std::vector<Member> members;  // per block
  };

  const Lanes* published(const Epoch& epoch, int channel, int32_t block) const;
  int64_t expected(int channel) const;
  bool takes_part(int channel, int64_t block, int core) const;

  const Plan& plan_;
  std::mutex mutex_;
  std::array<std::atomic<int32_t>, kChannels> completed_{};
  std::array<std::unique_ptr<Channel>, kChannels> channels_;
  std::vector<std::unique_ptr<Epoch>> merged_;
};

}  // namespace jumar
