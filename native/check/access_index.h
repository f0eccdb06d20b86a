// Past accesses to global memory, found by the bytes that they touch. They are kept small in three ways: all
// that a site's accesses have in common is stored once, those that a loop makes at even steps share a record,
// and one that has been repeated is dropped.
#pragma once

#include <unordered_map>

#include "check/equal_writes.h"
#include "check/span_index.h"

namespace jumar {

struct CacheLine;

class AccessIndex {
  struct Trail;

 public:
  // One access. It is valid until the index is next used.
  class Entry {
   public:
    Entry(Trail& trail, int member) : trail_(trail), member_(member) {}

    Touch touch() const;
    // Its value, once that has been kept, and the cache line of a scalar write.
    std::shared_ptr<Written> written() const;
    const CacheLine* line() const { return trail_.extra ? trail_.extra->line.get() : nullptr; }
    void keep(std::shared_ptr<Written> written) const;

   private:
    Trail& trail_;
    int member_;
  };

  explicit AccessIndex(int64_t origin) : trails_(origin) {}

  Entry add(const Touch& touch, std::shared_ptr<CacheLine> line = nullptr);
  // Forgets the accesses that are over by `horizon`, if enough have come since it last did.
  void forget_before(const Progress& horizon);
  int64_t bytes() const;

  // Calls visit(entry, touch) for each access that overlaps the span, and drops it if that says so.
  template <typename Visit>
  void for_each_overlapping(const Span& span, Visit visit) {
    trails_.for_each_near(span, [&](Trail& trail) {
      for (uint64_t near = trail.members_near(span); near != 0; near &= near - 1) {
        const Entry entry(trail, __builtin_ctzll(near));
        const Touch touch = entry.touch();
        if (overlap(touch.span, span) && visit(entry, touch) == Then::Erase)
          trail.drop(__builtin_ctzll(near));
      }
      return trail.verdict();
    });
  }

 private:
  static constexpr int kMembers = 64;

  // Where the accesses of one pattern have come to.
  struct Pace {
    int64_t start = 0, step = 0;
    int32_t order = 0, order_step = 0, steady = 0;  // for how many steps
    int32_t member = 0;                             // of `open`
    Trail* open = nullptr;                          // the next may join it
  };
  struct Alike {
    size_t operator()(const Touch& touch) const;
    bool operator()(const Touch& first, const Touch& second) const;
  };
  // A pattern is a touch at address 0 and order 0.
  using Patterns = std::unordered_map<Touch, Pace, Alike, Alike>;

  struct Extra {
    std::shared_ptr<CacheLine> line;
    std::vector<std::shared_ptr<Written>> written;  // by member
  };
  // Member n is the pattern at `start + n * step` and `order + n * order_step`. A step of 0: it is alone.
  struct Trail {
    Patterns::value_type* pattern = nullptr;
    int64_t start = 0, step = 0;
    int32_t order = 0, order_step = 0;
    uint64_t members = 0;  // as bits
    std::unique_ptr<Extra> extra;

    uint64_t members_near(const Span& span) const;
    void drop(int member);
    Then verdict();  // Erase, once it has no members
  };
  struct Seen {
    const void* pattern = nullptr;
    int64_t start = 0;
  };

  bool may_step(const Touch& touch, int64_t step);
  Then drop_repeated(Trail& trail);

  Patterns patterns_;
  std::array<Patterns::value_type*, 8> latest_{};  // by site and mutexes
  SpanIndex<Trail> trails_;
  std::vector<int64_t> steps_;  // of its trails
  std::vector<Seen> seen_;      // of drop_repeated: an open hash table
  int64_t until_forgetting_ = 0;
};

}  // namespace jumar
