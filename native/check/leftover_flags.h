// Flags that were not zero when the launch began, as when the last launch left them set. A poll that nothing
// orders after the first write to such a flag, and that reads the old value, could have come before any
// write.
#pragma once

#include <map>

#include "check/ordering.h"
#include "check/span_index.h"

namespace jumar {

// Not thread-safe.
class LeftoverFlags {
 public:
  // The launch's first write to its bytes. They held what is now at `old` in the host's memory.
  void add(const Touch& write, const Span& old);
  // The flags that a poll finds as they were left. `deeds` counts its core's other accesses.
  std::vector<const Span*> unchanged_for(const Touch& poll, const Queue& queue, int64_t deeds);

 private:
  struct Flag {
    Touch write;
    std::vector<uint8_t> old;  // its runs end to end
    // By block and core: its deeds at its first poll, or -1 if that was sure to follow the write. Only its
    // first wait is in doubt, and that has ended by its next deed.
    std::map<std::pair<int32_t, int>, int64_t> doubts;

    bool is_as_left(const Span& polled) const;
  };

  SpanIndex<Flag> flags_{0};
};

}  // namespace jumar
