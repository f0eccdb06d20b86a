// From the timed instructions of a launch to its records: the critical path, totals, and the events kept.
#pragma once

#include "abi/outcome.h"

namespace jumar {

struct TimedEvent {
  Place place;
  int64_t start, end, stall, bytes;
  int32_t cause, wait_site;
  bool cached;
  int64_t critical = -1;  // its cycles on the critical path, if it lies on it
};

// Follows the causes back from `last`. An event answers for the time until the next one on the path starts.
void mark_critical_path(std::vector<TimedEvent>& events, int32_t last, int64_t cycles);
void write_totals(const std::vector<TimedEvent>& events, Writer writer);
// Keeps whole blocks, that of `last` first, or else the start of that block. Gives how many it left out.
int64_t write_events(const std::vector<TimedEvent>& events, int32_t last, int64_t most, Writer writer);

}  // namespace jumar
