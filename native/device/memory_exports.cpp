// The C functions that src/jumar/machine/memory.py calls between launches.
#include <cstring>

#include "device/global_marks.h"
#include "device/span_set.h"

namespace jumar {
namespace {

// The bytes [low, high), or if `count` is not 0 those spans, counted from `low` and in order of their starts.
std::vector<Span> unpack(int64_t low, int64_t high, const PackedSpan* spans, int64_t count) {
  if (count == 0) return {Span::dense(low, high - low)};
  std::vector<Span> unpacked(count);
  std::transform(spans, spans + count, unpacked.begin(),
                 [&](const PackedSpan& span) { return span.at(low); });
  return unpacked;
}

}  // namespace

extern "C" {

GlobalMarks* jumar_marks_new(int64_t address, int64_t size, Mark initial) {
  return new GlobalMarks(address, size, initial);
}

void jumar_marks_delete(GlobalMarks* marks) { delete marks; }

int64_t jumar_marks_clean(const GlobalMarks* marks) { return marks->is_clean() ? 1 : 0; }

void jumar_marks_fill(GlobalMarks* marks, int64_t low, int64_t high, const PackedSpan* spans, int64_t count,
                      Mark mark) {
  for (const Span& span : unpack(low, high, spans, count)) marks->write(span, mark);
}

// Gives the worst mark, the least, and the addresses of the first marked byte and one past the last.
void jumar_marks_survey(GlobalMarks* marks, int64_t low, int64_t high, const PackedSpan* spans, int64_t count,
                        int64_t* survey) {
  Mark worst = 0, least = UINT32_MAX;
  int64_t first = high, last = low, unmarked = 0;
  for (const Span& span : unpack(low, high, spans, count)) {
    unmarked += span.bytes();
    marks->for_each_marked(span, [&](int64_t start, int64_t end, Mark mark) {
      worst = std::max(worst, mark);
      least = std::min(least, mark);
      first = std::min(first, start);
      last = std::max(last, end);
      unmarked -= end - start;
    });
  }
  const std::array<int64_t, 4> found{worst, unmarked > 0 ? 0 : least, first, last};
  std::copy(found.begin(), found.end(), survey);
}

// The marks of `rows` rows of `length` elements each, into zeroed `values`. An element has its worst byte's.
void jumar_marks_load(GlobalMarks* marks, const int64_t* starts, int64_t rows, int64_t length,
                      int64_t element, Mark* values) {
  for (int64_t row = 0; row < rows; ++row, values += length) {
    const int64_t base = starts[row];
    marks->for_each_marked(Span::dense(base, length * element), [&](int64_t start, int64_t end, Mark mark) {
      for (int64_t at = (start - base) / element; at * element < end - base; ++at)
        values[at] = std::max(values[at], mark);
    });
  }
}

void jumar_marks_store(GlobalMarks* marks, const int64_t* starts, int64_t rows, int64_t length,
                       int64_t element, const Mark* values) {
  for (int64_t row = 0; row < rows; ++row, values += length) {
    for (int64_t first = 0, end = 0; first < length; first = end) {
      while (end < length && values[end] == values[first]) ++end;
      marks->write(Span::dense(starts[row] + first * element, (end - first) * element), values[first]);
    }
  }
}

// As memmove does with the bytes.
void jumar_marks_copy(GlobalMarks* target, int64_t to, GlobalMarks* source, int64_t from, int64_t size) {
  const auto stretches = source->marked_in(Span::dense(from, from + size - from));
  target->write(Span::dense(to, size), 0);
  for (const auto& [start, end, mark] : stretches)
    target->write(Span::dense(start - from + to, end - start), mark);
}

// `pairs` holds `count` origins, each followed by the one that replaces it, or by 0 to drop its marks.
void jumar_marks_rename(GlobalMarks* marks, int64_t low, int64_t high, const int64_t* pairs, int64_t count) {
  for (const auto& [start, end, mark] : marks->marked_in(Span::dense(low, high - low))) {
    for (const int64_t* pair = pairs; pair < pairs + 2 * count; pair += 2) {
      if (pair[0] != origin_of(mark)) continue;
      marks->write(Span::dense(start, end - start), pair[1] == 0 ? 0 : make_mark(kind_of(mark), pair[1]));
    }
  }
}

// Counts as written each `grain` bytes of the allocation at `address` that differ from those of its copy.
void jumar_marks_forget_changed(GlobalMarks* marks, const uint8_t* address, const uint8_t* copy, int64_t size,
                                int64_t grain) {
  const auto base = reinterpret_cast<int64_t>(address);
  const auto differs = [&](int64_t at, int64_t length) {
    return std::memcmp(address + at, copy + at, std::min(length, size - at)) != 0;
  };
  for (const GlobalMarks::Stretch& stretch : marks->marked_in(Span::dense(base, size))) {
    const int64_t low = (stretch.start - base) / grain * grain, high = stretch.end - base;
    if (!differs(low, high - low + grain)) continue;
    for (int64_t at = low; at < high; at += grain) {
      const int64_t first = at;
      while (at < high && differs(at, grain)) at += grain;
      if (at > first) marks->write(Span::dense(base + first, at - first), 0);
    }
  }
}

int64_t jumar_spans_overlap(int64_t low, int64_t high, const PackedSpan* spans, int64_t count,
                            int64_t other_low, int64_t other_high, const PackedSpan* other_spans,
                            int64_t other_count) {
  const std::array sides{unpack(low, high, spans, count),
                         unpack(other_low, other_high, other_spans, other_count)};
  // Of two that overlap, one starts within the other's reach.
  for (const size_t side : {0, 1}) {
    const std::vector<Span>& others = sides[1 - side];
    auto next = others.begin();
    for (const Span& span : sides[side]) {
      while (next != others.end() && next->start < span.start) ++next;
      for (auto other = next; other != others.end() && other->start < span.end; ++other) {
        if (overlap(span, *other)) return 1;
      }
    }
  }
  return 0;
}

void jumar_fill_words(uint64_t* words, int64_t count, uint64_t word) {
  // A long copy need not read the lines that it overwrites, as a loop of stores must.
  const int64_t part = std::min<int64_t>(count, 1 << 12);
  std::fill_n(words, part, word);
  for (int64_t at = part; at < count; at += part) std::copy_n(words, std::min(part, count - at), words + at);
}
}

}  // namespace jumar
