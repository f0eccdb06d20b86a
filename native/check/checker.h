// One block's share of the checks: races on chip, unwritten data, and its side of the global history.
#pragma once

#include <unordered_map>

#include "check/doubtful_writes.h"
#include "check/global_history.h"
#include "check/handovers.h"
#include "check/local_history.h"
#include "check/overlays.h"
#include "check/shadow.h"
#include "exec/stage.h"

namespace jumar {

class Launch;

constexpr int kMemories = kSpaces + 1;  // the second vector core's UB comes last

class Checker {
 public:
  void start(Launch& launch);

  // The running instruction's accesses, each wholly inside its memory, and then its end.
  void add_global(Core& core, const Touch& touch);
  void add_on_chip(Core& core, const Touch& touch, int memory, const Bounds& bounds);
  void end_instruction();

  // dcci, of the line at that host address or of all.
  void flush(const Place& place, std::optional<int64_t> address);

 private:
  struct OnChip {
    LocalHistory history;
    Shadow shadow;
  };
  struct Write {
    Shadow* shadow;
    Span span;
    int64_t element;
  };
  // A read in step that has unwritten elements: those of `read_gaps_` up to `gaps_end`.
  struct Flow {
    int64_t elements;
    bool by_columns;
    size_t gaps_end;
  };
  // A race that matters only if the running instruction changes the bytes.
  struct Suspect {
    Verdict verdict;
    Touch earlier, later;
    Span bytes;
    uintptr_t base;
    uint64_t digest;
  };

  void judge_on_chip(Core& core, const Touch& earlier, const Touch& later, int memory, const Bounds& bounds);
  void read_shadow(const Touch& touch, Shadow& shadow, const Bounds& bounds);
  void read_scalar(const Touch& touch, const Shadow::State& state, const Bounds& bounds);
  Shadow::Source source_for(const Touch& read, uint32_t inherited = 0);
  void read_global_marks(const Touch& touch);
  void mark_stored(const Touch& store, const Span& span, Shadow::Source source);
  bool follow_flows();
  void follow(const Flow& flow, const Shadow::Gap& gap, int64_t written);
  void report_gaps(const Touch& store);
  void spoil_results();
  void scan_for_poison(const Touch& store);

  Launch* launch_ = nullptr;
  std::array<std::unique_ptr<OnChip>, kMemories> memories_;
  std::array<DoubtfulWrites, kMemories> doubtful_writes_;
  Overlays overlays_;
  std::array<std::unordered_map<int64_t, std::shared_ptr<CacheLine>>, kCores> caches_;
  std::vector<MarkSource> sources_;  // of poison, from Shadow::Source 1 on

  // Of the running instruction.
  std::vector<Handovers::Use> atomics_;
  std::vector<Suspect> suspects_;
  std::vector<GlobalHistory::OpenWrite> open_writes_;
  std::vector<Write> on_chip_writes_;
  std::vector<Touch> stores_;
  Shadow::Source source_ = 0;
  bool reads_unwritten_ = false;
  std::vector<Flow> flows_;
  // The unwritten elements of its reads in step, the elements of its write that they decide, and their
  // source.
  std::vector<Shadow::Gap> read_gaps_, gaps_;
  Shadow::Source gap_source_ = 0;
  bool is_spoiled_ = false;  // a read that it needs is unwritten throughout
};

}  // namespace jumar
