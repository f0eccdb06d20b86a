// What loads have left in one on-chip memory, to tell which bytes a later, narrower load makes stale.
#pragma once

#include <map>
#include <vector>

#include "check/shadow.h"

namespace jumar {

class EarlierLoads {
 public:
  void clear() {
    loads_.clear();
    longest_ = 0;
  }

  bool holds_any(const Span& span);
  // The bytes get other contents, such as a deliberate fill.
  void replace(const Span& span);
  // A load, which may be empty. If it is narrower than its tile, what the one before it left goes stale.
  void load(const Span& span, bool is_narrow, Shadow& shadow);

 private:
  struct Load {
    Span span;  // empty once nothing of it is left
    std::vector<Span> replaced;
  };

  template <typename Visit>
  void for_each_meeting(const Span& span, Visit visit);
  void make_stale(const Load& earlier, const Span& later, Shadow& shadow);

  std::map<int64_t, Load> loads_;  // by where they start
  int64_t longest_ = 0;
  std::vector<uint8_t> is_left_;
};

}  // namespace jumar
