// The library's C functions: those of abi/instructions.h for generated code, and two for Python.
#include "exec/launch.h"
#include "replay/recorder.h"

namespace jumar {
namespace {

std::atomic<void (*)(Core*, const Region*)> region_observer{nullptr};

void observe(Core* core, const Region* region) {
  if (const auto observer = region_observer.load(std::memory_order_relaxed)) observer(core, region);
  Recorder* recorder = Recorder::active();
  if (recorder != nullptr && !core->block->tracker().repeats()) recorder->reached(*core, *region);
}

Place running_at(const Core* core, int64_t site) {
  Place place =
      core->running != nullptr ? core->running->place : Place{0, core->block->index(), 0, core->index};
  place.site = static_cast<int32_t>(site);
  return place;
}

Touch of_register(const Core* core, int64_t site) {
  Touch touch;
  touch.place = running_at(core, site);
  touch.operand = -1;
  touch.space = Space::UB;
  return touch;
}

}  // namespace

extern "C" {

// Null if the launch finished and found nothing. Otherwise a count of words, then the records.
int64_t* jumar_run(const Plan* plan) {
  const std::vector<int64_t> words = Launch(*plan).run();
  if (words.empty()) return nullptr;
  auto* outcome = new int64_t[words.size() + 1]{static_cast<int64_t>(words.size())};
  std::copy(words.begin(), words.end(), outcome + 1);
  return outcome;
}

void jumar_free_outcome(const int64_t* outcome) { delete[] outcome; }

int32_t jumar_issue(Core* core, const Instruction* instruction) {
  const bool stalls = core->block->issue(*core, *instruction);
  if (Recorder* recorder = Recorder::active()) recorder->issued(*core, *instruction);
  return stalls ? 1 : 0;
}

uint8_t* jumar_access(Core* core, Region* region) {
  if (core->making != nullptr) return core->making->answer(*region);
  observe(core, region);
  return core->block->access(*core, *region);
}

uint8_t* jumar_memory(Core* core, Space space) { return core->block->whole_memory(*core, space); }

void jumar_buffer_bounds(Core* core, int64_t buffer, int64_t* bounds) {
  const Plan& plan = core->block->launch().plan();
  const Buffer found = buffer >= 0 && buffer < plan.buffer_count ? plan.buffers()[buffer] : Buffer{};
  bounds[0] = found.address;
  bounds[1] = found.address + found.size;
}

void jumar_touched(Core* core, const Region* region) {
  observe(core, region);
  core->block->touched(*core, *region);
}

void jumar_observe(void (*observer)(Core*, const Region*)) { region_observer = observer; }

uint8_t* jumar_packed(Core* core, Packing* packing) { return core->block->packed(*core, *packing); }

Upcoming* jumar_upcoming(Core* core) { return core->block->upcoming(); }

int64_t jumar_cycles(Core* core) { return core->cycles; }

void jumar_passes(Core* core, const int64_t* words, int64_t count) {
  if (BlockLog* log = core->block->log()) log->running_passes.assign(words, words + count);
}

int64_t jumar_backlog(Core* core) { return core->queued; }

int64_t* jumar_trail() {
  thread_local std::array<int64_t, kTrailWords> words;
  return words.data();
}

void jumar_report(Core* core, int64_t site, int64_t diagnostic, const int64_t* values, int64_t count) {
  if (core->making != nullptr || !core->block->tracker().is_new()) return;
  core->block->launch().findings().report(running_at(core, site), diagnostic, {values, values + count});
}

void jumar_hook(Core* core, int64_t site, int64_t hook, int64_t* values, int64_t count) {
  if (!core->block->tracker().is_new()) return;
  core->block->launch().call({site, hook, core->block->index(), core->index, values, count});
}

int64_t jumar_marks_distance(Core* core) { return core->block->tracker().distance; }

void jumar_marks_use(Core* core, int64_t site, Use use, int64_t tag) {
  const Touch touch = of_register(core, core->running->place.site + site);
  core->block->tracker().origins().report(use, touch, static_cast<Tag>(tag));
}

uint16_t jumar_marks_junk(Core* core, int64_t site) {
  return core->block->tracker().add_junk(of_register(core, site)) << 8 | kPoison;
}

int32_t jumar_stopping(Core* core) {
  core->cut_short = core->block->should_stop();
  return core->cut_short ? 1 : 0;
}
}

}  // namespace jumar
