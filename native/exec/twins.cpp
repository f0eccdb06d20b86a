// Runs an instruction's function, and then its twin if it meets unwritten data.
#include "exec/block.h"
#include "exec/launch.h"

namespace jumar {

int64_t Block::run_function(Core& core, const Pending& pending) {
  const int64_t* operands = pending.words() + pending.tickets;
  tracker_.begin_instruction(pending.place.site, pending.peer != 0);
  std::array<int64_t, kTrailWords> trail;
  if (trail_ != nullptr) std::copy_n(trail_, kTrailWords, trail.begin());
  int64_t cycles = pending.function(&core, operands, pending.place.site);
  if (!tracker_.wants_twin()) return cycles;
  const auto twin = reinterpret_cast<InstructionFunction>(launch_->twin_of(core));
  if (twin == nullptr || launch_->stopping() || !tracker_.begin_twin()) return cycles;
  core.stages.clear();
  if (trail_ != nullptr) std::copy(trail.begin(), trail.end(), trail_);
  cycles = twin(&core, operands, pending.place.site);
  const auto is_global = [](const Stage& stage) { return stage.is_global(); };
  if (trail_ == nullptr || std::none_of(core.stages.begin(), core.stages.end(), is_global)) return cycles;

  // A twin works on copies of global memory, and the record of --why needs the real addresses. The copies are
  // not written back yet, so the function can make the same transfer once more.
  std::copy(trail.begin(), trail.end(), trail_);
  tracker_.repeat_all();
  is_echo_ = true;
  pending.function(&core, operands, pending.place.site);
  is_echo_ = false;
  return cycles;
}

}  // namespace jumar
