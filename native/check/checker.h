// One block's share of the checks: races on chip, and its side of the global history.
#pragma once

#include <unordered_map>

#include "check/doubtful_writes.h"
#include "check/global_history.h"
#include "check/handovers.h"
#include "check/local_history.h"
#include "check/overlays.h"
#include "exec/stage.h"

namespace jumar {

class Launch;

class Checker {
 public:
  // `inherits`: it last served a block of the same launch.
  void start(Launch& launch, int32_t block, bool inherits);

  // The running instruction's accesses, each wholly inside its memory, and then its end.
  void add_global(Core& core, const Touch& touch);
  bool add_on_chip(Core& core, const Touch& touch, int memory,
                   const Bounds& bounds);  // true if it is a habit
  // True if it has polled, or drawn the block's first ticket.
  bool end_instruction() {
    const bool is_plain =
        suspects_.empty() && open_writes_.empty() && handover_uses_.empty() && !has_overlays_;
    return !is_plain && settle();
  }

  // For a habit, just after it was added.
  void find_seat(const Touch& touch, int memory, LocalHistory::Seat& seat) {
    histories_[memory]->find_seat(touch, seat);
  }
  Overlays::Spot keep_spot(const Touch& touch) { return overlays_.keep_spot(touch); }
  // In place of `add_on_chip`. False, with nothing done, if that is needed.
  bool repeat(const Core& core, int memory, const LocalHistory::Seat& seat, Overlays::Spot spot) {
    const Place& place = core.running->place;
    if (!doubtful_writes_[memory].empty() || !histories_[memory]->repeat(seat, place, core.pipes[place.pipe]))
      return false;
    overlays_.add(seat.touch(), memory, spot);
    return true;
  }

  // Whether a verdict depends on what the running instruction leaves in on-chip memory.
  bool watches_bytes() const { return !suspects_.empty(); }

  // dcci, of the line at that host address or of all.
  void flush(const Place& place, std::optional<int64_t> address);

 private:
  // A race that matters only if the running instruction changes the bytes.
  struct Suspect {
    Verdict verdict;
    Touch earlier, later;
    Span bytes;
    uintptr_t base;
    uint64_t digest;
  };

  bool settle();
  const std::shared_ptr<CacheLine>& line_for(const Touch& touch, const Clock& known);
  void judge_on_chip(Core& core, const Touch& earlier, const Touch& later, int memory, const Bounds& bounds);

  Launch* launch_ = nullptr;
  std::array<std::unique_ptr<LocalHistory>, kMemories> histories_;
  std::array<DoubtfulWrites, kMemories> doubtful_writes_;
  Overlays overlays_;
  bool has_overlays_ = false, has_drawn_ticket_ = false;
  std::array<std::unordered_map<int64_t, std::shared_ptr<CacheLine>>, kCores> caches_;
  std::array<std::shared_ptr<CacheLine>*, kCores> latest_lines_{};  // in `caches_`
  std::array<int64_t, kCores> deeds_{};  // accesses to global memory that were no polls

  // Of the running instruction.
  std::vector<Handovers::Use> handover_uses_;
  std::vector<Suspect> suspects_;
  std::vector<GlobalHistory::OpenWrite> open_writes_;
};

}  // namespace jumar
