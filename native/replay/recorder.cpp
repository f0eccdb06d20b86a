#include "replay/recorder.h"

#include "exec/block.h"

namespace jumar {
namespace {

std::vector<Issued>::iterator running_step(const Core& core, Recorder::Tape& tape) {
  const auto is_earlier = [](const Issued& step, int64_t order) { return step.order < order; };
  return std::lower_bound(tape.steps.begin(), tape.steps.end(), core.running->place.order, is_earlier);
}

}  // namespace

void Recorder::start(int64_t blocks, int64_t budget) {
  delete active_.exchange(new Recorder(blocks, budget));
}

// Once the budget is spent only block 0 goes on, until it has spent one of its own.
Recorder::Tape* Recorder::tape_with_room(const Core& core) {
  const size_t index = core.block->index();
  if (index >= blocks_.size() || blocks_[index].is_dropped) return nullptr;
  BlockTapes& block = blocks_[index];
  if (++block.size > budget_ || (++used_ > budget_ && index > 0)) {
    used_ -= block.size;
    block = {{}, 0, true};
    return nullptr;
  }
  return &block.cores[core.index];
}

void Recorder::issued(const Core& core, const Instruction& instruction) {
  Tape* tape = instruction.opcode == Opcode::Settle ? nullptr : tape_with_room(core);
  if (tape == nullptr) return;
  Issued step{};
  step.opcode = static_cast<int64_t>(instruction.opcode);
  step.pipe = static_cast<int64_t>(instruction.pipe);
  step.site = instruction.site;
  step.id = instruction.id;
  step.peer = instruction.peer;
  step.order = core.order;
  if (instruction.opcode == Opcode::Data) {
    step.locks = instruction.locks;
    step.unit_flag = static_cast<int64_t>(instruction.unit_flag);
  }
  if (step.unit_flag != 0) {
    step.unit_offset = instruction.unit_offset;
    step.unit_run = instruction.unit_run;
    step.unit_count = instruction.unit_count;
    step.unit_stride = instruction.unit_stride;
  }
  tape->steps.push_back(step);
}

void Recorder::passed(const Core& core, int64_t site) {
  Issued step{};
  step.opcode = kMarkStep;
  step.site = site;
  step.order = core.order;
  if (Tape* tape = tape_with_room(core)) tape->steps.push_back(step);
}

void Recorder::reached(const Core& core, const Region& region) {
  Tape* tape = is_empty(region) || core.running == nullptr ? nullptr : tape_with_room(core);
  if (tape != nullptr) tape->reaches.push_back({running_step(core, *tape) - tape->steps.begin(), region});
}

void Recorder::ran(const Core& core, int64_t cycles) {
  if (Tape* tape = tape_with_room(core)) running_step(core, *tape)->cycles += cycles;
}

const Recorder::Tape* Recorder::tape(int64_t block, int64_t core) const {
  return blocks_[block].is_dropped ? nullptr : &blocks_[block].cores[core];
}

extern "C" {

void jumar_record_start(int64_t blocks, int64_t budget) { Recorder::start(blocks, budget); }

void jumar_record_stop() { Recorder::stop(); }

// For generated code: the program is at a place where a sync could stand.
void jumar_mark(Core* core, int64_t site) {
  if (Recorder* recorder = Recorder::active()) recorder->passed(*core, site);
}

// Fills `words` with the address and size in bytes of the core's steps, then of its reaches, then the size
// of one reach. Zero: the block was dropped.
int32_t jumar_recorded(int64_t block, int64_t core, int64_t* words) {
  const Recorder::Tape* tape = Recorder::active()->tape(block, core);
  if (tape == nullptr) return 0;
  words[0] = reinterpret_cast<int64_t>(tape->steps.data());
  words[1] = static_cast<int64_t>(tape->steps.size() * sizeof(Issued));
  words[2] = reinterpret_cast<int64_t>(tape->reaches.data());
  words[3] = static_cast<int64_t>(tape->reaches.size() * sizeof(Reach));
  words[4] = sizeof(Reach);
  return 1;
}
}

}  // namespace jumar
