// What a running instruction may touch: every region passes through here.
#include "exec/block.h"
#include "exec/launch.h"

namespace jumar {

int32_t buffer_holding(const Plan& plan, int64_t address, bool writes) {
  int32_t best = -1;
  int64_t best_end = address;
  for (int32_t index = 0; index < plan.buffer_count; ++index) {
    const Buffer& buffer = plan.buffers()[index];
    if (buffer.address > address || buffer.address + buffer.size <= best_end) continue;
    if (writes && buffer.written == 0) continue;
    best = index;
    best_end = buffer.address + buffer.size;
  }
  return best;
}

const Block::Target& Block::open(const Core& core, Space space, int64_t owner) {
  const int number = static_cast<int>(space);
  const bool second = space == Space::UB && (owner < 0 ? core.index == 2 : owner == 1);
  const int memory = second ? kSpaces : number;
  const int64_t capacity = launch_->plan().capacity[number];
  Target& target = opened_[memory];
  if (target.memory < 0)
    target = {{0, capacity, reinterpret_cast<uintptr_t>(memories_[memory].open(capacity))}, memory};
  return target;
}

// Fills in `touch`, apart from its span.
const Block::Target& Block::locate(const Core& core, const Region& region, Touch& touch) {
  touch.place = core.running->place;
  touch.place.site = static_cast<int32_t>(region.site);
  touch.operand = static_cast<int32_t>(region.operand);
  touch.element = static_cast<int32_t>(std::clamp<int64_t>(region.element, 1, 8));
  touch.mutexes = core.pipes[touch.place.pipe].held;
  touch.space = region.space;
  touch.access = region.access;
  touch.flags = region.flags & (kByLines - 1);
  if (region.space > Space::GM && region.space <= Space::SSBUF) {
    const Target& target = open(core, region.space, region.owner);
    touch.owner = target.memory == kSpaces ? 1 : 0;
    return target;
  }
  const Plan& plan = launch_->plan();
  const bool named = region.owner >= 0 && region.owner < plan.buffer_count;
  touch.space = Space::GM;
  touch.owner =
      named ? static_cast<int32_t>(region.owner) : buffer_holding(plan, region.start, touch.writes());
  if (touch.owner < 0) return global_target_ = {};
  const Buffer& buffer = plan.buffers()[touch.owner];
  global_target_.bounds.low = buffer.address;
  global_target_.bounds.high = buffer.address + (touch.writes() && buffer.written == 0 ? 0 : buffer.size);
  return global_target_;
}

[[gnu::flatten]] uint8_t* Block::access(Core& core, Region& region) {
  if (is_plain_scalar(region)) return access_scalar(core, region);
  Habit* habit = habit_of(core, region, false);
  if (habit == nullptr || !repeat(core, *habit)) return access_anew(core, region, habit);
  const Touch& touch = habit->seat.touch();
  tracker_.add_plain(touch, *habit->marks);
  return tracker_.wants_twin() ? nullptr : start_of(core, region, touch.span, habit->memory, habit->start);
}

bool Block::is_plain_scalar(const Region& region) const {
  return region.flags == kScalar && region.space == Space::UB && checks_ && !is_echo_ && !tracker_.in_twin();
}

// As `access_anew`, less all that one element of a tile cannot need. Loops of those have no habits.
[[gnu::noinline]] uint8_t* Block::access_scalar(Core& core, Region& region) {
  Touch& touch = core.touch;
  const Target& target = locate(core, region, touch);
  if (is_empty(region) || !touch.span.assign(region) || !target.bounds.holds(touch.span))
    return access_anew(core, region, nullptr);
  checker_.add_on_chip(core, touch, target.memory, target.bounds);
  note_access(core, touch, target.memory);
  tracker_.add_plain(touch, tracker_.on_chip(target.memory, target.bounds));
  return tracker_.wants_twin()
             ? nullptr
             : start_of(core, region, touch.span, target.memory, target.bounds.at(region.start));
}

// `habit` is null if the region has none.
[[gnu::noinline]] uint8_t* Block::access_anew(Core& core, Region& region, Habit* habit) {
  if (is_empty(region)) {
    if (checks_ && !is_echo_ && (region.flags & kNarrow) != 0)
      tracker_.add_empty_load(marks_of(core, region.space, region.owner), region.start);
    const Bounds any = open(core, Space::SSBUF, -1).bounds;
    tracker_.distance = Memory::plane_bytes(any.high);
    return any.at(any.high);
  }
  Touch& touch = core.touch;
  const Target& target = locate(core, region, touch);
  const Bounds& bounds = target.bounds;
  const bool is_sane = touch.span.assign(region), is_new = tracker_.is_new();
  if (is_echo_) return is_sane && bounds.holds(touch.span) ? bounds.at(region.start) : nullptr;
  if (is_sane && bounds.holds(touch.span)) {
    if (is_new && declare(core, touch, target, false)) learn_habit(core, region, target, habit);
    const bool is_tracked = checks_ && (target.memory >= 0 || tracker_.follows(touch));
    uint8_t* start = is_tracked ? track(core, region, target) : bounds.at(region.start);
    return start == nullptr ? nullptr : start_of(core, region, touch.span, target.memory, start);
  }
  return access_outside(core, region, target, is_sane, is_new);
}

uint8_t* Block::start_of(Core& core, Region& region, const Span& span, int memory, uint8_t* start) {
  const bool is_plain = region.flags < kByLines && (memory < 0 || deferred_[memory].empty());
  return is_plain ? start : defer_or_make(core, region, span, memory, start);
}

uint8_t* Block::access_outside(Core& core, Region& region, const Target& target, bool is_sane, bool is_new) {
  const Touch& touch = core.touch;
  const Bounds& bounds = target.bounds;
  make_copies(target.memory, Span::dense(0, bounds.high));
  if (has_copy_source_) make_copies(copy_source_.memory, copy_source_.span);
  const bool fits = is_sane && Stage::fits(region, touch.span);
  if (is_new) launch_->findings().outside(touch, bounds.high - bounds.low, !fits);
  if (!fits) return nullptr;
  if (is_new) declare_inside(core, touch, target, false);
  return checks_ ? track(core, region, target)
                 : core.stages.emplace_back(region, touch.span, bounds, 1).start();
}

// Global memory has no planes of marks, so a twin gets a copy.
uint8_t* Block::track(Core& core, Region& region, const Target& target) {
  const Touch& touch = core.touch;
  const Bounds& bounds = target.bounds;
  Tracker::OnChip* memory = target.memory < 0 ? nullptr : &tracker_.on_chip(target.memory, bounds);
  const bool holds = bounds.holds(touch.span), in_twin = tracker_.in_twin();
  if (holds) {
    tracker_.add(touch, memory);
  } else {
    Touch inside = touch;
    inside.flags &= ~kLoad;
    clip(touch.span, bounds.low, bounds.high, [&](const Span& part) {
      inside.span = part;
      tracker_.add(inside, memory);
    });
  }
  if (tracker_.wants_twin()) return nullptr;
  if (holds && (memory != nullptr || !in_twin)) {
    tracker_.distance = Memory::plane_bytes(bounds.high);
    return bounds.at(region.start);
  }
  Stage& stage = core.stages.emplace_back(region, touch.span, bounds, in_twin ? kPlanes : 1);
  if (in_twin) tracker_.stage(touch, memory, stage);
  return stage.start();
}

Tracker::OnChip& Block::marks_of(const Core& core, Space space, int64_t owner) {
  const Target& target = open(core, space, owner);
  return tracker_.on_chip(target.memory, target.bounds);
}

uint8_t* Block::whole_memory(const Core& core, Space space) {
  const Target& target = open(core, space, -1);
  make_copies(target.memory, Span::dense(0, target.bounds.high));
  memories_[target.memory].mark_dirty(0, target.bounds.high + kGuardBytes);
  tracker_.distance = Memory::plane_bytes(target.bounds.high);
  return target.bounds.at(0);
}

[[gnu::flatten]] void Block::touched(Core& core, const Region& region) {
  Habit* habit = habit_of(core, region, true);
  if (habit == nullptr || !repeat(core, *habit)) touch_anew(core, region, habit);
}

[[gnu::noinline]] void Block::touch_anew(Core& core, const Region& region, Habit* habit) {
  if (is_empty(region)) return;
  Touch& touch = core.touch;
  const Target& target = locate(core, region, touch);
  touch.flags |= kAfterwards;
  const bool is_sane = touch.span.assign(region);
  if (is_sane && target.bounds.holds(touch.span)) {
    if (declare(core, touch, target, true)) learn_habit(core, region, target, habit);
    return;
  }
  launch_->findings().outside(touch, target.bounds.high - target.bounds.low, false);
  if (is_sane) declare_inside(core, touch, target, true);
}

void Block::declare_inside(Core& core, const Touch& touch, const Target& target, bool afterwards) {
  Touch inside = touch;
  clip(touch.span, target.bounds.low, target.bounds.high, [&](const Span& part) {
    inside.span = part;
    declare(core, inside, target, afterwards);
  });
}

Habit* Block::habit_of(const Core& core, const Region& region, bool afterwards) {
  const Place& place = core.running->place;
  if (region.space == Space::GM || !has_habits_ || place.on(Pipe::S) || tracker_.in_twin()) return nullptr;
  return habits_.find(region, Habit::way_of(place, afterwards));
}

// In place of `declare`. False, with nothing done, if that is needed.
bool Block::repeat(Core& core, const Habit& habit) {
  if (!checker_.repeat(core, habit.memory, habit.seat, habit.spot)) return false;
  note_access(core, habit.seat.touch(), habit.memory);
  return true;
}

void Block::learn_habit(const Core& core, const Region& region, const Target& target, Habit* habit) {
  if (!has_habits_ || tracker_.in_twin()) return;
  const Touch& touch = core.touch;
  if (habit == nullptr) {
    habit = &habits_.add(region, Habit::way_of(touch.place, touch.has(kAfterwards)));
    habit->memory = target.memory;
    habit->start = target.bounds.at(region.start);
    habit->spot = checker_.keep_spot(touch);
    habit->marks = &tracker_.on_chip(target.memory, target.bounds);
  }
  habit->load = habit->marks->loads.find(touch.span.start);
  checker_.find_seat(touch, target.memory, habit->seat);
}

// What any access inside its memory changes, apart from the checks' histories.
void Block::note_access(Core& core, const Touch& touch, int memory) {
  if (touch.has(kUnpromised) && touch.place.on(Pipe::MTE3)) core.unpromised = true;
  if (log_ != nullptr) log_touch(touch, memory);
  if (touch.writes()) {
    if (!has_written_) {
      const Handover role = launch_->handovers().role_of(touch.place.site);
      has_written_ = role == Handover::None || role == Handover::Signals || touch.access != Access::Atomic;
    }
    if (memory >= 0) memories_[memory].mark_dirty(touch.span.start, touch.span.end);
  } else if (touch.space == Space::L0C && touch.place.on(Pipe::FIX) &&
             core.running->unit_flag == UnitFlag::None) {
    check_drain(touch);
  }
}

[[gnu::noinline]] void Block::log_touch(const Touch& touch, int memory) {
  log_->add_touch(touch, memory, launch_->plan());
}

[[gnu::noinline]] void Block::check_drain(const Touch& touch) {
  const Units flagged = unit_flags_.set().none() ? Units() : unit_flags_.set() & units_of(touch.span);
  if (flagged.none()) return;
  const int64_t offset = first_byte(flagged);
  launch_->findings().misuse(MisuseKind::UnphasedDrain, touch.place, unit_flags_.latest(offset), offset, 0);
}

// The touch lies inside its memory. True if it is a habit.
bool Block::declare(Core& core, const Touch& touch, const Target& target, bool afterwards) {
  const bool is_habit =
      checks_ && target.memory >= 0 && checker_.add_on_chip(core, touch, target.memory, target.bounds);
  note_access(core, touch, target.memory);
  if (touch.space == Space::GM) declare_global(core, touch, afterwards);
  return is_habit;
}

void Block::declare_global(Core& core, const Touch& touch, bool afterwards) {
  core.gm_bytes += touch.span.bytes();
  forecast_.add(touch.place.site, touch.span);
  if (checks_) tracker_.buffer = touch.owner;
  if (checks_ && !touch.has(kHull)) footprints_.add(touch);
  if (launch_->first_touches().add(*notes_, core, touch)) return;
  const bool exclusive = touch.access == Access::Atomic || (checks_ && touch.writes());
  // A poll that sees what an atomic wrote must also hear what that leaves at the end of its instruction.
  if ((exclusive && !afterwards) ||
      (checks_ && Handovers::polls(launch_->handovers().role_of(touch.place.site))))
    claim(core, touch.span);
  if (checks_) checker_.add_global(core, touch);
}

void Block::claim(Core& core, const Span& span) {
  if (!launch_->is_parallel()) return;
  launch_->first_touches().end(*notes_, core);
  launch_->claims().take(core, span);
}

void Block::end_accesses(Core& core) {
  for (Stage& stage : core.stages) stage.write_back();
  if (first_piece_ >= 0) check_first_piece(core);
  if (checks_) tracker_.end_instruction(core.stages);
  core.stages.clear();
  // The others poll before it goes on, or they would learn from it more than they have waited for.
  if (checks_ && checker_.end_instruction()) yields_ = true;
  launch_->claims().release(core);
  launch_->first_touches().end_instruction(*notes_);
  has_copy_source_ = false;
  found_sources_.count = 0;
}

}  // namespace jumar
