// Which bytes of one allocation in global memory are unwritten, or made from such bytes. It outlives
// launches: src/jumar/device/memory.py owns it. Any thread may use it.
#pragma once

#include <atomic>
#include <memory>
#include <vector>

#include "check/span.h"

namespace jumar {

// From best to worst.
enum class MarkKind : uint32_t { Written, Stale, Unwritten, Tainted };

// A kind above a number that says where the bytes stem from, so that the greater mark is the worse. 0:
// written.
using Mark = uint32_t;
constexpr int kOriginBits = 29;

constexpr Mark make_mark(MarkKind kind, uint32_t origin) {
  return static_cast<uint32_t>(kind) << kOriginBits | origin;
}
constexpr MarkKind kind_of(Mark mark) { return static_cast<MarkKind>(mark >> kOriginBits); }
constexpr uint32_t origin_of(Mark mark) { return mark & ((1U << kOriginBits) - 1); }

class GlobalMarks {
 public:
  struct Stretch {
    int64_t start, end;
    Mark mark;

    Span span() const { return Span::dense(start, end - start); }
  };

  // Addresses are the host's throughout.
  GlobalMarks(int64_t address, int64_t size, Mark initial);
  GlobalMarks(const GlobalMarks&) = delete;
  GlobalMarks& operator=(const GlobalMarks&) = delete;
  ~GlobalMarks();

  bool is_clean() const { return marked_chunks_.load(std::memory_order_relaxed) == 0; }
  void write(const Span& span, Mark mark);

  // Calls visit(start, end, mark) for the span's marked stretches. `visit` must not use these marks.
  template <typename Visit>
  void for_each_marked(const Span& span, Visit visit) {
    if (is_clean()) return;
    for_each_piece(span, [&](Chunk& chunk, int64_t base, int64_t low, int64_t high) {
      for (int64_t end = 0; low < high; low = end) {
        const Mark mark = stretch(chunk, low, high, end);
        if (mark != 0) visit(base + low, base + end, mark);
      }
    });
  }

  std::vector<Stretch> marked_in(const Span& span) {
    std::vector<Stretch> found;
    for_each_marked(span,
                    [&](int64_t start, int64_t end, Mark mark) { found.push_back({start, end, mark}); });
    return found;
  }

 private:
  static constexpr int64_t kChunkBytes = int64_t{1} << 16, kPartBytes = kChunkBytes / 64;

  // All zeros until it is first written, so that the table of a large allocation costs no memory.
  struct Chunk {
    std::atomic<bool> busy;
    bool was_written;  // otherwise it has the initial mark throughout
    Mark mark;         // of its marked bytes, unless it has `details`
    int32_t marked;    // how many of `bits` are set
    uint64_t parts;    // that have been written whole, until it has `bits`
    uint64_t* bits;    // one for each marked byte. Null: it has `mark` outside `parts`
    Mark* details;     // one for each byte, once it has held two different marks
  };

  // Calls visit(chunk, its address, low, high) for each piece of a run in a chunk, with that chunk locked.
  template <typename Visit>
  void for_each_piece(const Span& span, Visit visit) {
    Chunk* held = nullptr;
    for_each_run(span, [&](int64_t start) {
      const int64_t end = std::min(start + span.run - address_, size_);
      for (int64_t at = std::max<int64_t>(start - address_, 0); at < end;) {
        const int64_t base = at & ~(kChunkBytes - 1), high = std::min(end - base, kChunkBytes);
        hold(held, &chunks_[base / kChunkBytes]);
        visit(*held, address_ + base, at - base, high);
        at = base + high;
      }
    });
    hold(held, nullptr);
  }

  static void hold(Chunk*& held, Chunk* next);
  // The mark at `low`, and in `end` how far it goes on.
  Mark stretch(const Chunk& chunk, int64_t low, int64_t high, int64_t& end) const;
  void write_piece(Chunk& chunk, int64_t length, int64_t low, int64_t high, Mark mark);
  void spell_out(Chunk& chunk, int64_t length, Mark mark);
  void make_uniform(Chunk& chunk, Mark mark);

  const int64_t address_, size_;
  const Mark initial_;
  Chunk* const chunks_;
  std::atomic<int64_t> marked_chunks_, mixed_chunks_{0};
};

}  // namespace jumar
