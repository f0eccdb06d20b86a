// What loads have left in one on-chip memory, to tell which bytes a later, narrower load makes stale.
// An op that runs narrower because its input was loaded narrower counts as a load of its result.
//
//     load  t[:16] from x      t stems from x
//     cast  f[:16], t          so does f
//     load  t[:5]  from x      t[5:] goes stale, and t is narrow
//     cast  f[:5],  t          it takes all of the narrow t, and f held older data of x: f[5:] goes stale
//     add   f[:5],  s[:5], t   if s stems from x too, it is a running sum, and nothing goes stale
#pragma once

#include <map>
#include <vector>

#include "check/shadow.h"

namespace jumar {

// The loads that some data stems from. Its sets have a bit for each buffer of global memory.
struct Descent {
  uint64_t buffers = 0;
  uint64_t narrow = 0;   // it has taken all of a narrow load from these
  uint64_t running = 0;  // it has taken just a part of some data from these, whose rest may still be wanted
  int64_t latest = 0;    // the block's loads are numbered in turn

  uint64_t tails() const { return narrow & ~running; }
};

class EarlierLoads {
 public:
  static constexpr int32_t kFromGlobalMemory = -1;  // in place of a site

  struct Load {
    int64_t start = 0;
    Descent descent;
    int32_t site = kFromGlobalMemory;
    std::vector<Span> replaced;
    Span span;  // empty once nothing of it is left
  };

  explicit EarlierLoads(bool is_ub) : is_ub_(is_ub) {}
  void clear();
  Load* find(int64_t start);

  // Of a result. for_each_read(visit) calls visit(loads, span) for each read of its instruction.
  template <typename Reads>
  static Descent descent_of(Reads for_each_read) {
    Descent descent;
    for_each_read([&](EarlierLoads& loads, const Span& read) { loads.add_whole(read, descent); });
    if (descent.narrow != 0)
      for_each_read([&](EarlierLoads& loads, const Span& read) { loads.add_parts(read, descent); });
    return descent;
  }
  bool holds_any(const Span& span);
  // The bytes get other contents, such as a deliberate fill.
  void replace(const Span& span);
  // A load, which may be empty. If it is a tail, what an earlier pass left there goes stale.
  void load(const Span& span, int32_t site, const Descent& descent, Shadow& shadow);

 private:
  void add_whole(const Span& read, Descent& descent);
  void add_parts(const Span& read, Descent& descent);
  template <typename Visit>
  void for_each_meeting(const Span& span, Visit visit);
  void make_stale(const Load& earlier, const Span& later, Shadow& shadow, bool spares_zeros);

  // Only there can a result's bytes be tested for zeros: of a deferred one, the first piece says no.
  bool is_ub_;
  std::map<int64_t, Load> loads_;    // by where they start
  std::array<Load*, 256> recent_{};  // the same, by hash
  int64_t longest_ = 0;
  std::vector<uint8_t> is_left_;
};

bool holds_only_zeros(const Shadow& shadow, const Span& span);

}  // namespace jumar
