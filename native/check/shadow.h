// Which bytes of an on-chip memory are unwritten, or were computed from such bytes: exactly where an op works
// element by element, and otherwise roughly.
#pragma once

#include <vector>

#include "check/span.h"
#include "exec/on_chip_memory.h"

namespace jumar {

// Of the byte with that number, in a span of at most one level.
inline int64_t address_in(const Span& span, int64_t byte) {
  return span.start + byte / span.run * span.levels[0].stride + byte % span.run;
}

class Shadow {
 public:
  // Numbers the reads of unwritten bytes that data may stem from. 0: none.
  using Source = uint8_t;
  static constexpr Source kLastSource = 127;

  struct State {
    int64_t first_unwritten = -1;
    int64_t unwritten_bytes = 0;
    Source source = 0;
    Source origin = 0;  // of the bytes that count as unwritten because they were computed from such
  };
  // Consecutive elements of a span, by their numbers.
  struct Gap {
    int64_t first, end;
  };

  void open(int64_t capacity);
  void clear();
  State read(const Span& span);
  void write(const Span& span, Source source);
  // Adds the span's unwritten elements to `gaps`.
  void find_gaps(const Span& span, int64_t element, std::vector<Gap>& gaps) const;
  // Makes those elements of a span that was just written count as unwritten.
  void pass_on(const Span& span, int64_t element, const std::vector<Gap>& gaps, Source origin);
  void unwrite_run(int64_t start, int64_t end, Source origin);

 private:
  static constexpr int64_t kGrain = 32;
  static constexpr uint8_t kIncomplete = kLastSource + 1;
  static constexpr size_t kRemembered = 128;

  uint8_t worst(int64_t start, int64_t end) const;
  bool is_clean(const Span& span);
  void note_clean(const Span& span) { clean_[span.hash() % kRemembered] = {span, era_}; }
  void read_run(int64_t start, int64_t end, State& state) const;
  void write_run(int64_t start, int64_t end, Source source);
  void write_part(int64_t grain, uint32_t bytes, Source source);

  std::vector<uint8_t> grains_;      // a Source, plus kIncomplete if any byte is unwritten
  std::vector<uint32_t> unwritten_;  // of an incomplete grain: a bit for each byte
  std::vector<Source> origins_;      // of an incomplete grain
  DirtyPages dirty_;
  // By hash: spans that were found clean, and when. That saves looking at large ones, and round their gaps.
  std::array<std::pair<Span, int64_t>, kRemembered> clean_;
  int64_t era_ = 1;  // ends when any byte stops being clean
};

}  // namespace jumar
