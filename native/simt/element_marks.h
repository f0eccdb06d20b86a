// The marks of the elements that a block's threads touch. Their twin has a copy of one element's at a time.
#pragma once

#include "abi/threads.h"
#include "exec/block.h"

namespace jumar::threads {

struct Element {
  const Point& point;
  int64_t owner, address;

  int64_t end() const { return address + point.element; }
  // Other atomics are judged as updates.
  bool is_read() const { return point.kind == Kind::Read || (point.flags & kReplaces) != 0; }
};

class ElementMarks {
 public:
  void start(Core& core);
  bool in_twin() const { return in_twin_; }
  void begin_twin() { in_twin_ = true; }

  // Whether this access must be left to the twin.
  bool stops(const Element& element) { return !in_twin_ && element.is_read() && !is_clean(element); }
  // What the thread is given for the element, which lies at `place`.
  uint8_t* open(const Element& element, uint8_t* place);
  // For an element outside its memory.
  uint8_t* open_spare();
  // Ends the twin's latest access.
  void close() {
    if (std::exchange(is_writing_, false)) write_back();
  }

 private:
  static constexpr int64_t kWidest = kElementPlaneBytes;

  Planes copy() { return {bytes_.data(), kWidest}; }
  const Touch& touch_of(const Element& element);
  bool is_clean(const Element& element);
  void write(const Touch& touch);
  void write_back();

  Core* core_ = nullptr;
  Tracker* tracker_ = nullptr;
  Tracker::OnChip* ub_ = nullptr;
  bool in_twin_ = false;
  std::array<uint8_t, kPlanes * kWidest> bytes_{};
  Touch touch_;  // the latest
  bool is_writing_ = false;
};

}  // namespace jumar::threads
