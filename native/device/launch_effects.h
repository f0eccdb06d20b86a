// What a launch tells the device: the bytes that it touched, and what it did with unwritten ones.
#pragma once

#include "abi/outcome.h"
#include "device/byte_set.h"
#include "device/global_marks.h"
#include "device/span_set.h"

namespace jumar {

// For each buffer, the bytes read and the bytes written.
class Footprints {
 public:
  void add(const Touch& touch) { add(touch.owner, touch.writes(), touch.span); }
  void add(int32_t buffer, bool writes, const Span& span) {
    const size_t index = 2 * buffer + (writes ? 1 : 0);
    if (index >= sets_.size()) sets_.resize(index + 1);
    sets_[index].add(span);
  }
  void take(Footprints& other);
  void write(const Plan& plan, Writer writer);

 private:
  std::vector<SpanSet> sets_;
};

class LaunchEffects {
 public:
  explicit LaunchEffects(const Plan& plan) : plan_(plan) {}

  // Null if the buffer's marks are not kept.
  GlobalMarks* marks(int32_t buffer) const { return plan_.buffers()[buffer].marks; }
  // The origin for what this store puts into global memory. It stands for the store and its source until the
  // launch ends, when the device replaces it.
  uint32_t origin_for(const Touch& store, const MarkSource& source);
  // Atomic updates are a reduction: bytes that get both written and marked terms, in any order, are tainted.
  ByteSet& summed_bytes(int32_t buffer);  // those that have got written terms
  void accumulate_marked(const Touch& update, Mark mark);
  // After written terms. Notes the bytes that were marked before any update, which then count as written.
  void check_accumulation(const Touch& update);
  void add_footprints(Footprints& footprints);
  // For the bytes that a region with kHull stands for.
  ByteSet& scattered_writes(int32_t buffer);
  void write(Writer writer);

 private:
  struct MarkedStore {
    uint32_t origin;
    Touch store;
    MarkSource source;
  };
  struct Accumulation {
    Touch update;
    Mark mark;
    int64_t low, high, count;
  };

  const Plan& plan_;
  std::mutex mutex_;
  Footprints footprints_;
  std::map<int32_t, ByteSet> scattered_writes_, summed_bytes_;
  std::set<uint32_t> accumulated_;  // the origins of marked terms
  std::map<std::array<int64_t, 4>, MarkedStore> stores_;
  std::map<uint32_t, MarkSource> sources_;  // by the origins in `stores_`
  std::map<std::pair<int32_t, int32_t>, Accumulation> accumulations_;
};

}  // namespace jumar
