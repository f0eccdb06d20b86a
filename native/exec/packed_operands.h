// What products have made of operands that they found in constant global memory, to be used again.
#pragma once

#include <memory>
#include <unordered_map>

#include "check/clock.h"

namespace jumar {

// One host thread's, for one launch at a time.
class PackedOperands {
 public:
  struct Entry {
    uint8_t* bytes = nullptr;  // null if it is not kept
    int64_t size = 0;
    const Entry* next = nullptr;  // what was asked for after it last time, on the same side

    Span span() const { return Span::dense(reinterpret_cast<int64_t>(bytes), bytes != nullptr ? size : 0); }
  };

  static PackedOperands& of_thread(int64_t launch, int64_t threads);

  // The entry stays valid during the instruction at `place`.
  const Entry& find(Packing& packing, const Place& place);
  // Whether an operand that starts at this address is kept.
  bool holds(int64_t source) const;

 private:
  using Key = std::array<int64_t, kPackingWords>;
  // All keys of one source share a bucket.
  struct BySource {
    size_t operator()(const Key& key) const noexcept { return static_cast<size_t>(key[0]); }
  };
  struct Release {
    void operator()(uint8_t* bytes) const;
  };

  void clear();
  uint8_t* take(int64_t size);

  int64_t launch_ = -1, room_ = 0, used_ = 0;
  int64_t refused_ = 0;  // bytes, since it was full
  std::unique_ptr<uint8_t, Release> arena_;
  std::unordered_map<Key, Entry, BySource> entries_;
  std::array<Entry*, 2> latest_{};  // by side
  std::array<bool, 2> repeats_{};   // nothing is kept until some operand on that side has come twice
  Place place_;
};

}  // namespace jumar
