// What a launch found. src/jumar/ir/outcome.py explains the records, and machine/decode.py reads them.
#pragma once

#include <map>
#include <mutex>
#include <set>
#include <vector>

#include "abi/marks.h"
#include "abi/plan.h"
#include "check/clock.h"

namespace jumar {

enum class Ending : uint8_t { Finished, Deadlock, Trap, Timeout, Interrupted };

enum class Record : uint8_t {
  Summary,
  Race,
  Stuck,
  Misuse,
  Outside,
  Unwritten,
  Overlay,
  Report,
  Trap,
  Position,
  Trace,
  Event,
  SiteTime,
  Cause,
  Passes,
  Footprint,
  MarkedStore,
  Accumulation,
};

enum class RaceKind : uint8_t {
  BetweenPipes,
  SamePipe,
  SamePipeMutex,
  AfterScalar,
  OnlyMutex,
  BetweenCores,
  BetweenBlocks,
  CacheLine,
  UnflushedWrite,
  StaleRead,
};

enum class MisuseKind : uint8_t {
  FlagLeftSet,
  FlagSetTwice,
  EventLeftSet,
  EventOverflow,
  EventClash,
  MutexNested,
  MutexNotLocked,
  MutexLeftLocked,
  MutexOtherPipe,
  BadId,
  UnphasedDrain,
};

struct Verdict {
  RaceKind kind;
  bool is_error;
};

// Where marked data stems from.
struct MarkSource {
  Touch read;              // the launch's first read of it
  uint32_t inherited = 0;  // if that was of global memory, the origin that it had there
};

// Appends records, as 8-byte words, to a list.
class Writer {
 public:
  Writer(const Plan& plan, std::vector<int64_t>& words) : plan_(plan), words_(words) {}

  template <typename... Fields>
  void put(const Fields&... fields) {
    (put_one(fields), ...);
  }

 private:
  template <typename Number>
  void put_one(const Number& number) {
    words_.push_back(static_cast<int64_t>(number));
  }
  void put_one(const Place& place);
  void put_one(const Touch& touch);
  void put_one(const std::vector<int64_t>& list);

  const Plan& plan_;
  std::vector<int64_t>& words_;
};

// Keeps one occurrence per kind and site, the same one whichever thread comes first, and counts the rest.
class Findings {
 public:
  explicit Findings(const Plan& plan) : plan_(plan) {}

  // `line`: the bytes in conflict, if they are not those that the two accesses share.
  void race(Verdict verdict, const Touch& earlier, const Touch& later, const Span* line = nullptr);
  void misuse(MisuseKind kind, const Place& place, const Place& other, int64_t id, int64_t peer);
  void outside(const Touch& touch, int64_t size, bool skipped);
  void unwritten(Use use, Tag kind, const Touch& touch, const MarkSource& source, int64_t address,
                 int64_t elements);
  // `writer` and `reader` are the numbers of two tiles.
  void overlay(const Touch& write, const Touch& read, int64_t writer, int64_t reader);
  void report(const Place& place, int64_t diagnostic, const std::vector<int64_t>& values);

  bool empty() const { return kept_.empty(); }
  int64_t dropped() const { return dropped_; }
  std::set<int32_t> racing_blocks() const;  // of the occurrences that are kept
  void write(std::vector<int64_t>& words) const;

 private:
  using Key = std::array<int64_t, 5>;   // starts with the Record
  using Rank = std::array<int64_t, 4>;  // the lowest is kept
  struct Finding {
    Rank rank{};
    int64_t count = 0;
    std::set<int32_t> blocks;  // of a race between blocks, whose count is theirs
    std::vector<int64_t> words;
  };

  template <typename Describe>
  Finding* keep(const Key& key, const Rank& rank, Describe describe);

  const Plan& plan_;
  std::mutex mutex_;
  std::map<Key, Finding> kept_;
  std::array<size_t, static_cast<size_t>(Record::Report) + 1> kept_counts_{};
  int64_t dropped_ = 0;
};

}  // namespace jumar
