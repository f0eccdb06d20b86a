// The marks of one on-chip memory. Most 32-byte grains are written, stale or unwritten throughout, and only
// the others, and those that a twin is about to touch, have their tags and marked bits spelled out.
#pragma once

#include <vector>

#include "abi/marks.h"
#include "check/span.h"
#include "exec/on_chip_memory.h"
#include "exec/stage.h"

namespace jumar {

// The bytes that a twin sees, with their marks.
struct Planes {
  uint8_t* bytes = nullptr;
  int64_t distance = 0;

  Tag* tags() const { return bytes + distance; }
  uint8_t* bits() const { return bytes + 2 * distance; }
  void fill(int64_t start, int64_t size, Tag tag) const {
    std::memset(tags() + start, tag, size);
    std::memset(bits() + start, tag >= kStale ? UINT8_MAX : 0, size);
  }
};

class Shadow {
 public:
  explicit Shadow(const Bounds& memory);
  void clear();

  const Planes& planes() const { return planes_; }
  int64_t capacity() const { return static_cast<int64_t>(grains_.size()) * kGrain; }
  // What was found clean stays so while this is the same. No two memories ever share one.
  int64_t era() const { return era_; }
  bool is_clean(const Span& span);
  bool is_clean(int64_t start, int64_t end) const;
  Tag tag_at(int64_t address) const;
  void write(const Span& span);
  void write(int64_t start, int64_t end);
  void make_stale(int64_t start, int64_t end);

  // The planes hold the marks of these bytes, and may be changed, from `spell_out` until `sum_up`.
  void spell_out(int64_t start, int64_t end);
  void sum_up(int64_t start, int64_t end);

 private:
  enum Grain : uint8_t { kClean, kLeft, kUntouched, kSpelledOut };
  static constexpr std::array<Tag, kSpelledOut> kTags{kWritten, kStale, kUnwritten};
  static constexpr int64_t kGrain = 32;
  static constexpr size_t kIslands = 6, kRemembered = 128;

  int64_t first_unclean(int64_t first, int64_t end) const;
  bool is_clean_off_islands(const Span& span);
  void add_island(int32_t first, int32_t end);
  void end_era();
  void write_part(int64_t start, int64_t end);

  Planes planes_;
  std::vector<Grain> grains_;
  bool has_guard_ = false;  // whether the bytes after the memory have their marks, which say written
  int64_t era_;             // ends when any byte may stop being clean
  // Runs of grains that were found clean in this era. Tiles that lie side by side share one.
  size_t island_count_ = 0;
  std::array<std::pair<int32_t, int32_t>, kIslands> islands_;
  // By hash: other spans that were found clean, and when. That saves looking round their gaps.
  std::array<std::pair<Span, int64_t>, kRemembered> clean_;
};

}  // namespace jumar
