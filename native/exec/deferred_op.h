// An op whose sources all lie in global memory that the launch cannot change. Its result is a copy of them
// with a formula on the way, so it can be made at any later time, and straight where a store wants it.
#pragma once

#include "exec/core.h"
#include "exec/lines.h"

namespace jumar {

// Where the running instruction has found its sources, in the order of its regions.
struct FoundSources {
  static constexpr int kMost = 4;

  std::array<Lines, kMost> lines{};
  int count = 0;  // may be more than are kept

  void add(Lines source) {
    if (count < kMost) lines[count] = source;
    ++count;
  }
};

// The second call of a deferred op's function. That is no instruction: it declares and reports nothing.
struct Making {
  const Lines* next_source;
  Lines target;
  bool streams;

  // In place of jumar_access.
  uint8_t* answer(Region& region);
};

class DeferredOp {
 public:
  // Of the running instruction, whose words must be few.
  DeferredOp(Core& core, const FoundSources& sources, const Region& result, const Span& span);

  const Span& span() const { return span_; }
  int32_t site() const { return site_; }
  // Whether the region is just the lines of its result.
  bool gives(const Region& read) const;

  void make(Lines target, bool streams) const;
  void make_on_chip(uint8_t* memory) const { make({memory + span_.start, stride_}, false); }

 private:
  Span span_;
  int64_t run_, count_, stride_;
  Core* core_;
  InstructionFunction function_;
  int32_t site_, first_operand_;
  decltype(Pending::few_words) words_;
  FoundSources sources_;
};

}  // namespace jumar
