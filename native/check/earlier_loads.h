// What loads have left in one on-chip memory, to tell which bytes a later, narrower load makes stale.
// An op that runs narrower because its input was loaded narrower counts as a load of its result.
#pragma once

#include <map>
#include <vector>

#include "check/shadow.h"

namespace jumar {

class EarlierLoads {
 public:
  static constexpr int32_t kFromGlobalMemory = -1;  // in place of a site

  // What an instruction's reads have taken. The greatest decides.
  enum class Input : uint8_t { WholeLoad, NarrowLoad, Other };

  void clear() {
    loads_.clear();
    longest_ = 0;
  }

  Input input(const Span& read) const;
  bool holds_any(const Span& span);
  // The bytes get other contents, such as a deliberate fill.
  void replace(const Span& span);
  // A load, which may be empty. If it is narrow, what the one before it left goes stale, given the same site.
  void load(const Span& span, int32_t site, bool is_narrow, Shadow& shadow);

 private:
  struct Load {
    Span span;  // empty once nothing of it is left
    int32_t site = kFromGlobalMemory;
    bool is_narrow = false;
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
