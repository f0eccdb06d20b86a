#include "timing/timeline.h"

#include "timing/causes.h"
#include "timing/critical_path.h"

namespace jumar {
namespace {

void write_passes(const Logs& logs, Writer writer) {
  BlockLog::Passes passes;
  for (const auto& [block, log] : logs) {
    for (const auto& [key, count] : log.passes) passes[key] += count;
  }
  for (const auto& [key, count] : passes) writer.put(Record::Passes, key.first, key.second, count);
}

}  // namespace

BlockLog* Timeline::open(int32_t block) {
  if (plan_.timing.max_events < 0 || nodes_ >= kMostNodes) return nullptr;
  const std::scoped_lock lock(mutex_);
  return &logs_[block];
}

void Timeline::write(const Findings& findings, Writer writer) {
  if (plan_.timing.max_events < 0) return;
  const bool is_complete = nodes_ < kMostNodes;
  Schedule schedule = replay(logs_, plan_.timing, plan_.resident_blocks);
  mark_critical_path(schedule);
  write_totals(schedule.events, writer);
  write_passes(logs_, writer);
  favoured_.merge(findings.racing_blocks());
  const int64_t dropped = write_events(schedule, favoured_, plan_.timing.max_events, writer);
  if (is_complete) write_causes(plan_, logs_, schedule, writer);
  writer.put(Record::Trace, schedule.cycles, dropped, is_complete);
}

}  // namespace jumar
