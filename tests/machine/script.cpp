// A stand-in for generated code: a scalar program that issues the records that machine_script.py packed.
#include <algorithm>
#include <cstring>

#include "../../native/abi/instructions.h"

namespace jumar {
namespace {

enum Extra : int64_t { kNothing, kHook, kSpin, kDeclareAfterwards };

// Opcodes that only this program knows.
constexpr int64_t kEnd = -1, kPoll = -2, kRepeat = -3;

template <typename Visit>
void for_each_byte(uint8_t* start, const Region& region, Visit visit) {
  if (region.run <= 0 || *std::min_element(region.count, region.count + kRegionRank) <= 0) return;
  for (int64_t i = 0; i < region.count[0]; ++i) {
    for (int64_t j = 0; j < region.count[1]; ++j) {
      for (int64_t k = 0; k < region.count[2]; ++k) {
        uint8_t* run = start + i * region.stride[0] + j * region.stride[1] + k * region.stride[2];
        for (int64_t at = 0; at < region.run; ++at) visit(run[at]);
      }
    }
  }
}

// Operands: a value, an Extra, a count, and regions, reads first. It writes the value plus all bytes read.
int64_t work(Core* core, const int64_t* operands, int64_t site) {
  int64_t value = operands[0];
  if (operands[1] == kHook) jumar_hook(core, site, 7, &value, 1);
  while (operands[1] == kSpin && jumar_stopping(core) == 0) continue;
  for (int64_t index = 0; index < operands[2]; ++index) {
    Region region = reinterpret_cast<const Region*>(operands + 3)[index];
    if (operands[1] == kDeclareAfterwards) {
      jumar_touched(core, &region);
      continue;
    }
    uint8_t* start = jumar_access(core, &region);
    if (start == nullptr) return 0;
    for_each_byte(start, region, [&](uint8_t& byte) {
      if (region.access == Access::Read) value += byte;
      if (region.access != Access::Read) byte = value + (region.access == Access::Write ? 0 : byte);
    });
  }
  return operands[0];
}

}  // namespace

// Argument 0 is a table with a script for each core of each block, or, if argument 1 is 0, of all blocks.
extern "C" Pause run_script(Core* core, int64_t* frame) {
  const int64_t is_vector = frame[kFirstArgument + 2];
  int64_t& passes = frame[kFirstArgument + 3];
  const auto* const* table = reinterpret_cast<const int64_t* const*>(frame[kFirstArgument]);
  const int64_t* script = table[3 * frame[kBlock] * frame[kFirstArgument + 1] + is_vector + frame[kSubblock]];
  for (int64_t& at = frame[kResumePoint]; script[at] != kEnd;) {
    if (script[at] == kPoll) {
      if (__atomic_load_n(reinterpret_cast<const uint8_t*>(script[at + 1]), __ATOMIC_RELAXED) != 0) at += 2;
      if (--frame[kFuel] <= 0) return Pause::OutOfFuel;
    } else if (script[at] == kRepeat) {
      at = ++passes < script[at + 1] ? 0 : at + 2;
      if (--frame[kFuel] <= 0) return Pause::OutOfFuel;
    } else {
      int64_t words[256];
      const auto* packed = reinterpret_cast<const Instruction*>(script + at);
      const int64_t size = static_cast<int64_t>(sizeof(Instruction) / 8) + packed->operand_count;
      std::copy_n(script + at, size, words);
      at += size;
      auto* instruction = reinterpret_cast<Instruction*>(words);
      instruction->function = work;
      if (jumar_issue(core, instruction) != 0) return Pause::Stalled;
    }
  }
  return Pause::Finished;
}

}  // namespace jumar
