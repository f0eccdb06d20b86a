// A recorded launch, as src/jumar/machine/recording.py reads it and hands it back.
#pragma once

#include "abi/instructions.h"

namespace jumar {

// What a step can be, beside an Opcode.
constexpr int64_t kMarkStep = -1;  // the program passed a place in its text
constexpr int64_t kEndStep = -2;

// One instruction of a core, in program order.
struct Issued {
  int64_t opcode, pipe, site, id, peer, locks;
  int64_t unit_flag, unit_offset, unit_run, unit_count, unit_stride;
  int64_t cycles;
  int64_t order;                     // as the machine numbered it
  int64_t first_reach, reach_count;  // filled in for a replay
};

// A region that a step declared.
struct Reach {
  int64_t step;
  Region region;
};

}  // namespace jumar
