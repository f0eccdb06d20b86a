// A scalar program that issues recorded steps. Their instructions touch what they touched, and compute
// nothing.
#include <cstring>

#include "check/span.h"
#include "exec/core.h"
#include "replay/step.h"

namespace jumar {
namespace {

// The arguments: the reaches, and the first step of each core of each block. The frame has one more slot.
enum PlayerSlot : int64_t { kReaches = kFirstArgument, kScripts, kIsVector };

struct Played {
  Instruction instruction;
  const Issued* step;
  const Reach* reaches;
};

// Racing writes of equal values are excused, so each write gets a value of its own.
void scribble(uint8_t* start, Region region, uint8_t value) {
  region.start = 0;
  Span span;
  if (span.assign(region)) for_each_run(span, [&](int64_t at) { std::memset(start + at, value, span.run); });
}

int64_t touch_again(Core* core, const int64_t* operands, int64_t /*site*/) {
  const auto& step = *reinterpret_cast<const Issued*>(operands[0]);
  const auto* reaches = reinterpret_cast<const Reach*>(operands[1]) + step.first_reach;
  for (int64_t index = 0; index < step.reach_count; ++index) {
    Region region = reaches[index].region;
    uint8_t* start = jumar_access(core, &region);
    if (start != nullptr && region.access != Access::Read) scribble(start, region, step.first_reach % 113);
  }
  return step.cycles;
}

}  // namespace

extern "C" Pause jumar_play(Core* core, int64_t* frame) {
  const auto* const* scripts = reinterpret_cast<const Issued* const*>(frame[kScripts]);
  const Issued* steps = scripts[kCores * frame[kBlock] + frame[kIsVector] + frame[kSubblock]];
  for (int64_t& at = frame[kResumePoint]; steps[at].opcode != kEndStep;) {
    const Issued& step = steps[at++];
    Played played{{}, &step, reinterpret_cast<const Reach*>(frame[kReaches])};
    Instruction& instruction = played.instruction;
    instruction.opcode = static_cast<Opcode>(step.opcode);
    instruction.pipe = static_cast<Pipe>(step.pipe);
    instruction.site = step.site;
    instruction.id = step.id;
    instruction.peer = step.peer;
    instruction.locks = step.locks;
    instruction.function = touch_again;
    instruction.unit_flag = static_cast<UnitFlag>(step.unit_flag);
    instruction.unit_offset = step.unit_offset;
    instruction.unit_run = step.unit_run;
    instruction.unit_count = step.unit_count;
    instruction.unit_stride = step.unit_stride;
    // Without its address, a dcci stands for the whole cache.
    instruction.operand_count = instruction.opcode == Opcode::Data ? 2 : 0;
    if (jumar_issue(core, &instruction) != 0) return Pause::Stalled;
  }
  return Pause::Finished;
}

}  // namespace jumar
