// An op whose sources all lie in global memory that the launch cannot change. Its result is a copy of them
// with a formula on the way, so it can be made at any later time, and straight where a store wants it.
#pragma once

#include "exec/core.h"
#include "exec/lines.h"

namespace jumar {

// Where the running instruction has found its sources, in the order of its regions.
class FoundSources {
 public:
  void clear() { count_ = 0; }
  void add(int64_t start, int64_t stride) {
    if (count_ < kMost) found_[count_] = {start, stride};
    ++count_;
  }
  bool are_kept() const { return count_ <= kMost; }

 private:
  friend class DeferredOp;
  static constexpr int kMost = 4;

  std::array<std::pair<int64_t, int64_t>, kMost> found_{};
  int count_ = 0;
};

class DeferredOp {
 public:
  // Of the running instruction, whose words must be few.
  DeferredOp(Core& core, const FoundSources& sources, const Region& result, const Span& span);

  const Span& span() const { return span_; }
  int32_t site() const { return site_; }
  // Whether the region is just the lines of its result.
  bool gives(const Region& read) const;

  void make_on_chip(uint8_t* memory) { make({memory + span_.start, stride_}, false); }
  // Calls its function again. That is no instruction: it declares nothing and reports nothing.
  void make(Lines target, bool streams);
  // In place of jumar_access, during that call.
  uint8_t* answer(Region& region);

 private:
  Span span_;
  int64_t run_, count_, stride_;
  Core* core_;
  InstructionFunction function_;
  int32_t site_, first_operand_;
  decltype(Pending::few_words) words_;
  FoundSources sources_;

  // Of the call.
  Lines target_;
  bool streams_ = false;
  int answered_ = 0;
};

}  // namespace jumar
