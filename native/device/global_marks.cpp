#include "device/global_marks.h"

#include <cstdlib>
#include <cstring>
#include <thread>

namespace jumar {
namespace {

// Sets or clears the bits [low, high), and returns how many changed.
int32_t assign_bits(uint64_t* words, int64_t low, int64_t high, bool value) {
  if (((low | high) & 63) == 0 && low < high) {
    uint64_t* first = words + low / 64;
    const size_t bytes = (high - low) / 8;
    if (*first == (value ? 0 : ~uint64_t{0}) &&
        std::memcmp(first, first + 1, bytes - sizeof(uint64_t)) == 0) {
      std::memset(first, value ? UINT8_MAX : 0, bytes);
      return static_cast<int32_t>(high - low);
    }
  }
  int32_t changed = 0;
  for (int64_t word = low / 64; word * 64 < high; ++word) {
    uint64_t mask = ~uint64_t{0};
    if (word * 64 < low) mask <<= low % 64;
    if (word * 64 + 64 > high) mask &= ~(~uint64_t{0} << (high & 63));
    const uint64_t flipped = (value ? ~words[word] : words[word]) & mask;
    changed += flipped == ~uint64_t{0} ? 64 : __builtin_popcountll(flipped);
    words[word] ^= flipped;
  }
  return changed;
}

// The first bit from `low` on that is not `value`, or `high`.
int64_t first_other_bit(const uint64_t* words, int64_t low, int64_t high, bool value) {
  for (int64_t at = low; at < high; at = (at / 64 + 1) * 64) {
    const uint64_t others = (value ? ~words[at / 64] : words[at / 64]) >> at % 64;
    if (others != 0) return std::min(at + __builtin_ctzll(others), high);
  }
  return high;
}

}  // namespace

GlobalMarks::GlobalMarks(int64_t address, int64_t size, Mark initial)
    : address_(address),
      size_(size),
      initial_(initial),
      chunks_(static_cast<Chunk*>(std::calloc(size / kChunkBytes + 1, sizeof(Chunk)))),
      marked_chunks_(initial == 0 ? 0 : (size + kChunkBytes - 1) / kChunkBytes) {}

GlobalMarks::~GlobalMarks() {
  for (Chunk* chunk = chunks_; mixed_chunks_ > 0; ++chunk) {
    if (chunk->bits != nullptr) make_uniform(*chunk, 0);
  }
  std::free(chunks_);
}

void GlobalMarks::hold(Chunk*& held, Chunk* next) {
  if (held == next) return;
  if (held != nullptr) held->busy.store(false, std::memory_order_release);
  held = next;
  while (held != nullptr && held->busy.exchange(true, std::memory_order_acquire)) std::this_thread::yield();
}

Mark GlobalMarks::stretch(const Chunk& chunk, int64_t low, int64_t high, int64_t& end) const {
  end = high;
  if (chunk.parts != 0) {
    const bool is_written = (chunk.parts >> low / kPartBytes & 1) != 0;
    end = std::min(high, first_other_bit(&chunk.parts, low / kPartBytes, 64, is_written) * kPartBytes);
    return is_written ? 0 : chunk.mark;
  }
  if (chunk.bits == nullptr) return chunk.was_written ? chunk.mark : initial_;
  const bool is_marked = (chunk.bits[low / 64] >> low % 64 & 1) != 0;
  if (!is_marked || chunk.details == nullptr) {
    end = first_other_bit(chunk.bits, low, high, is_marked);
    return is_marked ? chunk.mark : 0;
  }
  const Mark mark = chunk.details[low];
  end = std::find_if(chunk.details + low, chunk.details + high, [&](Mark other) { return other != mark; }) -
        chunk.details;
  return mark;
}

void GlobalMarks::write(const Span& span, Mark mark) {
  if (mark == 0 && is_clean()) return;
  for_each_piece(span, [&](Chunk& chunk, int64_t base, int64_t low, int64_t high) {
    write_piece(chunk, std::min(kChunkBytes, address_ + size_ - base), low, high, mark);
  });
}

void GlobalMarks::write_piece(Chunk& chunk, int64_t length, int64_t low, int64_t high, Mark mark) {
  if (!chunk.was_written) chunk.mark = initial_;
  chunk.was_written = true;
  if (high - low == length) return make_uniform(chunk, mark);
  if (chunk.bits == nullptr) {
    if (chunk.mark == mark && chunk.parts == 0) return;
    if (mark == 0 && (low | high | length) % kPartBytes == 0) {
      const auto parts_before = [](int64_t end) { return ~uint64_t{0} >> (64 - end / kPartBytes); };
      chunk.parts |= parts_before(high - low) << low / kPartBytes;
      if (chunk.parts == parts_before(length)) make_uniform(chunk, 0);
      return;
    }
    spell_out(chunk, length, mark);
  }
  if (mark != 0 && mark != chunk.mark && chunk.details == nullptr) {
    chunk.details = new Mark[length];
    for (int64_t at = 0; at < length; ++at)
      chunk.details[at] = (chunk.bits[at / 64] >> at % 64 & 1) != 0 ? chunk.mark : 0;
  }
  if (chunk.details != nullptr) std::fill(chunk.details + low, chunk.details + high, mark);
  const int32_t changed = assign_bits(chunk.bits, low, high, mark != 0);
  chunk.marked += mark != 0 ? changed : -changed;
  if (chunk.marked == 0) make_uniform(chunk, 0);
}

// Gives the chunk its `bits`, before some of its bytes get `mark`.
void GlobalMarks::spell_out(Chunk& chunk, int64_t length, Mark mark) {
  ++mixed_chunks_;
  chunk.bits = new uint64_t[length / 64 + 1];
  std::memset(chunk.bits, 0, (length / 64 + 1) * sizeof(uint64_t));
  chunk.marked = chunk.mark == 0 ? 0 : assign_bits(chunk.bits, 0, length, true);
  for (; chunk.parts != 0; chunk.parts &= chunk.parts - 1) {
    const int64_t start = __builtin_ctzll(chunk.parts) * kPartBytes;
    chunk.marked -= assign_bits(chunk.bits, start, start + kPartBytes, false);
  }
  if (chunk.mark != 0) return;
  ++marked_chunks_;
  chunk.mark = mark;
}

void GlobalMarks::make_uniform(Chunk& chunk, Mark mark) {
  chunk.parts = 0;
  if ((mark != 0) != (chunk.mark != 0)) marked_chunks_ += mark != 0 ? 1 : -1;
  if (chunk.bits != nullptr) --mixed_chunks_;
  delete[] std::exchange(chunk.bits, nullptr);
  delete[] std::exchange(chunk.details, nullptr);
  chunk.mark = mark;
}

}  // namespace jumar
