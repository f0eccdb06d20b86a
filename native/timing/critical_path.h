// From the timed instructions of a launch to its records: the critical path, totals, and the events kept.
#pragma once

#include "timing/replay.h"

namespace jumar {

// Follows the causes back from the end. An event answers for the time until the next one on the path starts.
void mark_critical_path(Schedule& schedule);
void write_totals(const std::vector<TimedEvent>& events, Writer writer);
// Keeps whole blocks: the `favoured` ones, then the last to end, then the others. Of those first ones it
// keeps a start too. Gives how many events it left out.
int64_t write_events(const Schedule& schedule, const std::set<int32_t>& favoured, int64_t most,
                     Writer writer);

}  // namespace jumar
