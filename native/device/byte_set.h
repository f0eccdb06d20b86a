// Scattered bytes of one buffer, which any thread may add to at the cost of a bit.
#pragma once

#include <atomic>
#include <climits>
#include <cstdlib>
#include <memory>

#include "abi/plan.h"
#include "check/span.h"
#include "exec/host_cache.h"

namespace jumar {

class ByteSet {
 public:
  explicit ByteSet(const Span& whole)
      : whole_(whole), room_(std::calloc(whole.run / CHAR_BIT + 2 * kHostLineBytes, 1), std::free) {
    // Neighbouring tiles, which other threads work on, then have lines of their own.
    words_ = reinterpret_cast<Word*>((reinterpret_cast<uintptr_t>(room_.get()) | (kHostLineBytes - 1)) + 1);
  }
  explicit ByteSet(const Buffer& buffer) : ByteSet(Span::dense(buffer.address, buffer.size)) {}

  // Spans lie inside this.
  const Span& whole() const { return whole_; }

  void add(const Span& span) {
    for_each_run(span, [&](int64_t start) { add_run(start, span.run); });
  }
  // True if it had none of them.
  bool add_run(int64_t start, int64_t size) {
    uint64_t had = 0;
    for_each_word(start, size, [&](Word& word, uint64_t bits, int64_t) {
      const bool has_all = (word.load(std::memory_order_relaxed) & bits) == bits;
      had |= has_all ? bits : word.fetch_or(bits, std::memory_order_relaxed) & bits;
    });
    return had == 0;
  }

  // Calls visit(run) for its bytes within the span. Some of the runs touch.
  template <typename Visit>
  void for_each(const Span& span, Visit visit) const {
    const auto visit_word = [&](const Word& word, uint64_t bits, int64_t address) {
      for (bits &= word.load(std::memory_order_relaxed); bits != 0;) {
        const int first = __builtin_ctzll(bits);
        const uint64_t carried = bits + (uint64_t{1} << first);
        visit(Span::dense(address + first, __builtin_popcountll(bits & ~carried)));
        bits &= carried;
      }
    };
    for_each_run(span, [&](int64_t start) { for_each_word(start, span.run, visit_word); });
  }

 private:
  using Word = std::atomic<uint64_t>;
  static constexpr int64_t kWordBits = 64;

  // Calls visit(word, the run's bits in it, the address of its first bit).
  template <typename Visit>
  void for_each_word(int64_t start, int64_t size, Visit visit) const {
    const int64_t low = start - whole_.start, high = low + size;
    for (int64_t base = low & -kWordBits; base < high; base += kWordBits) {
      uint64_t bits = ~uint64_t{0} << std::max<int64_t>(low - base, 0);
      if (high - base < kWordBits) bits &= (uint64_t{1} << (high - base)) - 1;
      visit(words_[base / kWordBits], bits, whole_.start + base);
    }
  }

  Span whole_;
  std::unique_ptr<void, void (*)(void*)> room_;  // pages that stay zero cost no memory
  Word* words_;
};

}  // namespace jumar
