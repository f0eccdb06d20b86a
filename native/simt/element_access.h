// The element accesses of a block's threads: confined, checked against each other, and gathered into regions.
#pragma once

#include <vector>

#include "simt/element_marks.h"
#include "simt/fences.h"

namespace jumar::threads {

// The bytes that one access in the program's text has touched.
class Footprint {
 public:
  struct Run {
    int64_t owner, start, end;
  };

  void add(int thread, const Run& run);
  // Like `add`, but one run covers everything.
  void widen(const Run& run);
  const std::vector<Run>& sorted();

 private:
  std::vector<Run> runs_;
  // A thread mostly goes on where it was, or beside what the thread before it touched in the same pass.
  size_t latest_ = 0, first_of_thread_ = 0, limit_ = 4096;
  int thread_ = -1;
};

class Accesses {
 public:
  void start(Core& core, const Function& function, int64_t threads);
  // The instruction is about to return, so the machine releases its claims.
  void pause();
  uint8_t* locate(int thread, int64_t index, int64_t owner, int64_t start, int64_t offset, uint64_t value);
  void declare();
  ElementMarks& marks() { return marks_; }

  void fence(int thread, bool beyond_block);
  void barrier();
  void meet(int first_thread, uint32_t lanes);

 private:
  struct Record {
    Footprint footprint;
    ByteSet* exact = nullptr;  // if the footprint is a hull
    uint32_t reported = 0;     // the kinds of rival, in the block and then outside, as bits
  };

  void note(int thread, int64_t index, int64_t owner, int64_t address, int64_t offset, uint64_t value);
  void report(int thread, int64_t index, int64_t offset, const Point& earlier, int rival, bool in_block);
  void claim(int64_t owner);
  void restore_writes();
  void declare_runs(const Point& point, const std::vector<Footprint::Run>& runs);
  static Region region_of(const Point& point, const Footprint::Run& run);

  Core* core_ = nullptr;
  const Function* function_ = nullptr;
  uint8_t* on_chip_ = nullptr;
  History history_;
  Fences fences_{history_};
  std::vector<Record> records_;
  std::vector<int64_t> claimed_;
  bool overtaken_ = false;  // other cores may have run since these threads started
  ElementMarks marks_;
};

}  // namespace jumar::threads
