// The scalar unit reaches global memory through a cache of 64-byte lines, which transfers and atomics bypass.
// A line is filled at its first use, and written back whole by a dcci or at the end of the launch.
#pragma once

#include <atomic>
#include <map>
#include <tuple>

#include "check/access_index.h"
#include "check/ordering.h"

namespace jumar {

constexpr int64_t kLineBytes = 64;

// One stay of a line in a core's cache.
struct CacheLine {
  CacheLine(int64_t first_byte, Clock known, const Place& place)
      : start(first_byte), filled(std::move(known)) {
    complete(filled, place);
  }

  int64_t start;
  Clock filled;
  std::atomic<int32_t> flushed{0};  // the order of the dcci that ended it

  Span bytes() const { return Span::dense(start, kLineBytes); }
};

// What can go wrong although the accesses are ordered, or touch different bytes. Not thread-safe.
class CacheRules {
 public:
  struct Use {
    const Touch& touch;
    const CacheLine* line;  // null if it bypasses the cache

    bool is_cached_write() const { return line != nullptr && touch.writes(); }
  };

  explicit CacheRules(Findings& findings) : findings_(findings) {}

  // The two share bytes, and the view, which is the later one's, orders them.
  void check_ordered(const Use& earlier, const Use& later, const Viewpoint& view);
  // Two writes to different bytes of a line, one or both through a cache. `cached` holds all such writes.
  void check_neighbours(const Use& earlier, const Use& later, const Viewpoint& view, AccessIndex& cached);
  // Judges what depends on all that each core wrote.
  void finish();

 private:
  struct Sharers {
    Touch first, second;
    AccessIndex* cached;
  };

  void note_sharers(const Use& earlier, const Use& later, AccessIndex& cached);

  Findings& findings_;
  // By line, and the later core's block and number.
  std::map<std::tuple<int64_t, int32_t, uint8_t>, Sharers> shared_lines_;
};

}  // namespace jumar
