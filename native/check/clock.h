// Vector clocks: what is known to have happened before a point in one pipe.
#pragma once

#include <array>

#include "check/progress.h"
#include "check/span.h"

namespace jumar {

constexpr int kCores = 3;  // of a block: the cube core, then two vector cores
constexpr int kPipes = static_cast<int>(Pipe::ALL);
constexpr int kMutexes = 32, kFlags = 8, kEvents = 16;

// Where and when an instruction ran. `order` numbers one core's instructions from 1, in program order.
struct Place {
  int32_t site = -1, block = 0, order = 0;
  uint8_t core = 0, pipe = 0;

  explicit operator bool() const { return site >= 0; }
  bool on(Pipe which) const { return pipe == static_cast<uint8_t>(which); }
  bool same_core(const Place& other) const { return block == other.block && core == other.core; }
  bool same_pipe(const Place& other) const { return same_core(other) && pipe == other.pipe; }
};

// Each pipe has a lane, which holds the `order` up to which its instructions have completed. A few more
// lanes carry weaker promises.
constexpr int kPromised = kPipes;    // like MTE3's, but never passed on by the mutex of a kUnpromised access
constexpr int kIssued = kPipes + 1;  // like that of S, but passed on by merely issuing an instruction
constexpr int kLanesPerCore = kPipes + 2;
constexpr int kFilledLane = kCores * kLanesPerCore;  // like M's, for L0C alone: passed on by unit flags
constexpr int kDrainedLane = kFilledLane + 1;        // likewise for FIX
static_assert(kDrainedLane < kLanes);

constexpr int lane_of(int core, int pipe) { return core * kLanesPerCore + pipe; }
constexpr int lane_of(const Place& place) { return lane_of(place.core, place.pipe); }

struct Clock {
  Lanes lanes{};  // of its own block
  Progress blocks;

  void raise(int lane, int32_t order) { lanes[lane] = std::max(lanes[lane], order); }
  void join(const Clock& other) {
    raise_each(lanes, other.lanes);
    blocks.join(other.blocks);
  }
};

// Notes that the instruction at `place`, and all before it on its pipe, have completed.
inline void complete(Clock& clock, const Place& place) {
  clock.raise(lane_of(place), place.order);
  if (place.on(Pipe::MTE3)) clock.raise(lane_of(place.core, kPromised), place.order);
}

inline bool is_over(const Place& place, const Progress& progress) {
  return progress.of(place.block)[lane_of(place)] >= place.order;
}

// One access of one instruction. In global memory the span holds host addresses.
struct Touch {
  Place place;
  int32_t operand = 0, owner = 0, element = 1;
  uint32_t mutexes = 0;
  Space space = Space::GM;
  Access access = Access::Read;
  int64_t flags = 0;
  Span span;

  bool writes() const { return access != Access::Read; }
  bool has(RegionFlag flag) const { return (flags & flag) != 0; }
};

}  // namespace jumar
