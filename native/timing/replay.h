// Runs the logs of a launch's blocks together, in estimated time.
#pragma once

#include <map>

#include "abi/outcome.h"
#include "timing/block_log.h"

namespace jumar {

using Logs = std::map<int32_t, BlockLog>;  // by block

struct TimedEvent {
  Place place;
  int64_t start, end, stall, bytes;
  int32_t work;  // its cycles if it had the memory to itself, and no short rows
  int32_t cause, wait_site, signal_site;
  bool cached;
  int64_t critical = -1;  // its cycles on the critical path, if it lies on it
};

struct Schedule {
  std::vector<TimedEvent> events;
  int32_t last;  // the event that ends the launch, or -1
  int64_t cycles;
};

Schedule replay(const Logs& logs, const Timing& timing, int64_t resident_blocks);

}  // namespace jumar
