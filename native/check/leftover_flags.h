// Flags that were not zero when the launch began, as when the last launch left them set. A poll that nothing
// orders after the first write to such a flag could have read the old value, whatever it has read here.
#pragma once

#include <map>

#include "check/ordering.h"
#include "check/span_index.h"

namespace jumar {

// Not thread-safe.
class LeftoverFlags {
 public:
  // A core whose first poll of the flag had this verdict. Its next deed shows that the wait has ended.
  struct Doubt {
    std::optional<Verdict> verdict;
    int64_t deeds;
  };
  struct Flag {
    Touch write;
    std::vector<uint8_t> old;  // its runs end to end, or one byte that repeats
    bool is_cleared = false;
    std::map<std::pair<int32_t, int>, Doubt> doubts;  // by block and core

    // Once the write has happened.
    void settle();
  };

  // The launch's first write to its bytes. They held what is now at `old` in the host's memory.
  Flag* add(const Touch& write, const Span& old);
  // Reports a poll that races with the clearing of its flag. Gives the bytes that it finds as they were left.
  std::vector<const Span*> review(const Touch& poll, const Queue& queue, int64_t deeds, Findings& findings);

 private:
  SpanIndex<Flag> flags_{0};
};

}  // namespace jumar
