// Scattered bytes of one buffer, which any thread may add to at the cost of a bit.
#pragma once

#include <atomic>
#include <cstdlib>
#include <memory>

#include "abi/plan.h"
#include "check/span.h"

namespace jumar {

class ByteSet {
 public:
  explicit ByteSet(const Buffer& buffer)
      : address_(buffer.address),
        word_count_(buffer.size / kWordBits + 1),
        words_(static_cast<Word*>(std::calloc(word_count_, sizeof(Word))), std::free) {}

  // Of an element that lies inside the buffer.
  void add(int64_t address, int64_t size) {
    const int64_t word = (address - address_) / kWordBits, bit = (address - address_) % kWordBits;
    const uint64_t ones = (uint64_t{1} << size) - 1;
    set(word, ones << bit);
    if (bit + size > kWordBits) set(word + 1, ones >> (kWordBits - bit));
  }

  // Calls visit(span) for its runs in rising order. Some of them touch.
  template <typename Visit>
  void for_each(Visit visit) const {
    for (int64_t word = 0; word < word_count_; ++word) {
      for (uint64_t bits = words_[word].load(std::memory_order_relaxed); bits != 0;) {
        const int first = __builtin_ctzll(bits);
        const uint64_t carried = bits + (uint64_t{1} << first);
        visit(Span::dense(address_ + word * kWordBits + first, __builtin_popcountll(bits & ~carried)));
        bits &= carried;
      }
    }
  }

 private:
  using Word = std::atomic<uint64_t>;
  static constexpr int64_t kWordBits = 64;

  void set(int64_t word, uint64_t bits) {
    if ((words_[word].load(std::memory_order_relaxed) & bits) != bits)
      words_[word].fetch_or(bits, std::memory_order_relaxed);
  }

  int64_t address_, word_count_;
  std::unique_ptr<Word[], void (*)(void*)> words_;  // pages that stay zero cost no memory
};

}  // namespace jumar
