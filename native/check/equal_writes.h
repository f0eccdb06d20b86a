// Racing writes to global memory are excused where every writer's last value is the same. Values are looked
// at only once a race is seen, or when they are about to be lost: the earlier write's just before they are
// overwritten, the later one's just after.
#pragma once

#include <memory>
#include <unordered_map>
#include <vector>

#include "abi/outcome.h"

namespace jumar {

uint64_t digest_of(const Span& span, uintptr_t base);

// What one write left in memory.
struct Content {
  uint64_t digest = 0;
  std::vector<uint8_t> bytes;  // its runs end to end, or one element that repeats
};

struct Written {
  Touch touch;
  std::shared_ptr<const Content> content{};
  std::vector<Written*> rivals{};  // the writes of other cores that it races with, sorted
};

// Not thread-safe.
class EqualWrites {
 public:
  void record(Written& written);
  // `rivals` are sorted, and include those that it has.
  void set_rivals(const std::shared_ptr<Written>& written, std::vector<std::shared_ptr<Written>>& rivals);
  // On the bytes that they share, apart from those that an `overwriter` covers.
  static bool differ(const Written& first, const Written& second,
                     const std::vector<const Span*>& overwriters);
  // Judges and forgets the races of the writes that are over by `horizon`, or of all.
  void judge_rivals(Findings& findings, const Progress* horizon = nullptr);
  int64_t bytes() const { return kept_bytes_; }

 private:
  std::unordered_map<uint64_t, std::weak_ptr<const Content>> contents_;
  int64_t kept_bytes_ = 0;
  std::vector<std::shared_ptr<Written>> contested_;
};

}  // namespace jumar
