// The ordering model: whether an earlier access is sure to be over before a later one, and how bad it is
// if not.
//
// A core numbers its instructions in program order, and each pipe has a clock: for every pipe, the number up
// to which that one is known to have finished. A set sends the clock, and its wait takes the maximum.
//
//     1  load a     MTE2 writes a
//     2  set        MTE2 sends {MTE2: 2}
//     3  load b     MTE2 writes b
//     4  wait       V's clock becomes {MTE2: 2}
//     5  add a, b   V reads a, written by 1 <= 2: ordered. It reads b, written by 3 > 2: a race
//
// The verdict is the same whether or not 3 really ran before 5. Mutexes, events and barriers pass clocks on
// in the same way; between blocks, so do sync_all (Rendezvous) and atomics (Handovers).
#pragma once

#include <optional>

#include "abi/outcome.h"
#include "exec/core.h"

namespace jumar {

// What one clock knows of the whole launch.
struct Viewpoint {
  const Clock& clock;
  int32_t block;

  // `lane` is one of its core's: a pipe, kPromised or kIssued.
  bool sees(const Place& place, int lane) const {
    const Lanes& lanes = place.block == block ? clock.lanes : clock.blocks.of(place.block);
    return lanes[lane_of(place.core, lane)] >= place.order;
  }
  bool sees(const Place& place) const { return sees(place, place.pipe); }
};

// The order up to which a pipe's accesses to L0C are known to be over through unit flags alone.
inline int32_t known_by_unit_flags(const Clock& clock, Space space, int pipe) {
  if (space != Space::L0C) return 0;
  if (pipe == static_cast<int>(Pipe::M)) return clock.lanes[kFilledLane];
  return pipe == static_cast<int>(Pipe::FIX) ? clock.lanes[kDrainedLane] : 0;
}

// Whether the hardware orders the access after the earlier ones of its own pipe.
inline bool follows_own_pipe(const Touch& touch) {
  return touch.place.on(Pipe::V) || touch.place.on(Pipe::S) || touch.has(kOrdered);
}

inline std::optional<Verdict> judge_on_one_pipe(const Touch& earlier, const Touch& later,
                                                const Queue& queue) {
  const Place& place = later.place;
  if (follows_own_pipe(later) || earlier.place.order == place.order) return std::nullopt;
  if (!(earlier.writes() && later.writes()) && !place.on(Pipe::M)) return std::nullopt;
  return Verdict{earlier.place.order <= queue.unlocked ? RaceKind::SamePipeMutex : RaceKind::SamePipe,
                 place.on(Pipe::MTE2) || place.on(Pipe::MTE3)};
}

// For two accesses in conflict. `earlier` has run; `later` is running from `queue`, whose clock is the
// view's.
inline std::optional<Verdict> judge(const Touch& earlier, const Touch& later, const Queue& queue,
                                    const Viewpoint& view) {
  const Place& place = earlier.place;
  if (view.sees(place) || known_by_unit_flags(view.clock, later.space, place.pipe) >= place.order) {
    const bool by_luck = earlier.has(kUnpromised) && place.on(Pipe::MTE3) && !view.sees(place, kPromised);
    return by_luck ? std::optional(Verdict{RaceKind::OnlyMutex, false}) : std::nullopt;
  }
  if (place.same_pipe(later.place)) return judge_on_one_pipe(earlier, later, queue);
  if ((earlier.has(kPublished) && later.has(kAcquired)) || (earlier.has(kAcquired) && later.has(kPublished)))
    return std::nullopt;
  if (place.on(Pipe::S) && view.sees(place, kIssued)) return Verdict{RaceKind::AfterScalar, false};
  const bool is_error = !earlier.has(kSpeculative) && !later.has(kSpeculative);
  if (place.same_core(later.place)) return Verdict{RaceKind::BetweenPipes, is_error};
  return Verdict{place.block == later.place.block ? RaceKind::BetweenCores : RaceKind::BetweenBlocks,
                 is_error};
}

// Whether `later` can stand for `earlier` in a history, bytes apart: whatever races with one of them from
// now on races with `later`, and gives the same finding.
inline bool repeats(const Touch& earlier, const Touch& later) {
  return earlier.place.site == later.place.site && earlier.place.same_pipe(later.place) &&
         earlier.operand == later.operand && earlier.access == later.access && earlier.flags == later.flags;
}

// Whether scalar accesses, with only their like between them, walk on through memory. One touch can then
// stand for both.
inline bool continues_walk(const Touch& earlier, const Touch& later, const Core& core) {
  return earlier.span.end == later.span.start && earlier.span.rank + later.span.rank == 0 &&
         later.place.on(Pipe::S) && earlier.place.order > core.last_fence && repeats(earlier, later);
}

}  // namespace jumar
