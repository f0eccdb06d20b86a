#include "check/vector_marks.h"

#include "exec/block.h"

namespace jumar::trace {
namespace {

constexpr int32_t kRegisterBytes = 256;

// Calls visit(span) for each tile that a point of that kind may reach.
template <typename Visit>
void for_each_tile(const Plan& plan, const Tile* tiles, Kind kind, Visit visit) {
  for (int32_t index = 0; index < plan.tile_count; ++index) {
    const Tile& tile = tiles[index];
    const int32_t least = kind == Kind::Load ? plan.margins()[index].load : plan.margins()[index].store;
    if (least < 0) continue;
    // A register that starts in the tile's last row may end after it.
    const int64_t margin = tile.pitch % kRegisterBytes == 0 ? least : kRegisterBytes;
    const int64_t start = std::max(tile.start, 0),
                  end = std::min<int64_t>(tile.end + margin, plan.memory_size);
    if (start < end) visit(Span::dense(start, end - start));
  }
}

}  // namespace

void Reach::add(const Plan& plan, int32_t point, int64_t start, int64_t end) {
  const Run run{point, static_cast<int32_t>(start), static_cast<int32_t>(end)};
  hulls_.resize(plan.point_count, {0, INT32_MAX, 0});
  has_gaps_.resize(plan.point_count);
  if (hulls_[point].end != 0 && hulls_[point].end != run.start) has_gaps_[point] = true;
  hulls_[point] = {point, std::min(hulls_[point].start, run.start), std::max(hulls_[point].end, run.end)};
  if (!runs_.empty() && runs_.back().point == point && runs_.back().end == start) {
    runs_.back().end = run.end;
  } else {
    runs_.push_back(run);
  }
}

void Reach::sort_out(const Plan& plan) {
  thread_local std::vector<uint8_t> is_stored;
  is_stored.resize(plan.memory_size);
  const auto is_own = [&](const Run& run) {
    if (plan.points()[run.point].kind == Kind::Load)
      return std::memchr(&is_stored[run.start], 0, run.end - run.start) == nullptr;
    std::memset(&is_stored[run.start], 1, run.end - run.start);
    return false;
  };
  std::vector<Run> runs;
  std::remove_copy_if(runs_.begin(), runs_.end(), std::back_inserter(runs), is_own);
  std::sort(runs.begin(), runs.end(), [](const Run& first, const Run& second) {
    return std::pair(first.point, first.start) < std::pair(second.point, second.start);
  });
  runs_.clear();
  for (const Run& run : runs) {
    if (runs_.empty() || runs_.back().point != run.point || runs_.back().end < run.start)
      runs_.push_back(run);
    runs_.back().end = std::max(runs_.back().end, run.end);
  }
  for (const Run& run : runs_) std::memset(&is_stored[run.start], 0, run.end - run.start);
  is_sorted_out_ = true;
}

bool Reach::works_in_place(const Plan& plan, int32_t store) const {
  const auto* first = plan.dependencies();
  return std::any_of(first, first + plan.dependency_count, [&](const Dependency& dependency) {
    const Run& load = hulls_[dependency.load];
    return dependency.store == store && load.start < hulls_[store].end && hulls_[store].start < load.end;
  });
}

void Reach::settle_loads(Core& core, int64_t site, const Plan& plan) const {
  Tracker::OnChip& ub = core.block->marks_of(core, Space::UB);
  const auto is_load = [&](const Run& hull) { return plan.points()[hull.point].kind == Kind::Load; };
  std::optional<Descent> descent;
  const auto for_each_read = [&](auto visit) {
    for (const Run& hull : hulls_) {
      if (hull.end != 0 && is_load(hull)) visit(ub.loads, hull.span());
    }
  };
  for (const Run& hull : hulls_) {
    if (hull.end == 0 || is_load(hull) || works_in_place(plan, hull.point)) continue;
    if (!descent) descent = EarlierLoads::descent_of(for_each_read);
    if (has_gaps_[hull.point]) {
      ub.loads.replace(hull.span());
    } else {
      const auto own_site = static_cast<int32_t>(site + plan.points()[hull.point].site);
      ub.loads.load(hull.span(), own_site, *descent, ub.shadow);
    }
  }
}

bool Reach::are_clean(const std::vector<Run>& runs, Shadow& shadow) {
  return std::all_of(runs.begin(), runs.end(),
                     [&](const Run& run) { return run.end == 0 || shadow.is_clean(run.span()); });
}

// The hulls will do if they are clean.
const std::vector<Reach::Run>& Reach::runs_to_follow(Shadow& shadow, const Plan& plan) {
  if (are_clean(hulls_, shadow)) return hulls_;
  if (!is_sorted_out_) sort_out(plan);
  return runs_;
}

// A call that loads and stores only clean bytes needs no twin, and mostly changes no mark.
void Reach::follow(Core& core, int64_t site, const Plan& plan, bool is_whole) {
  Tracker& tracker = core.block->tracker();
  Tracker::OnChip& ub = core.block->marks_of(core, Space::UB);
  int64_t& clean_era = clean_eras_[core.index / 2];
  const bool may_skip = is_whole && !tracker.has_met_marks();
  bool is_clean = may_skip && clean_era == ub.shadow.era();
  if (!is_clean) {
    const std::vector<Run>& runs = runs_to_follow(ub.shadow, plan);
    is_clean = may_skip && (&runs == &hulls_ || are_clean(runs, ub.shadow));
    if (is_clean) clean_era = ub.shadow.era();
    if (!is_clean) add_accesses(core, site, plan, runs);
  }
  settle_loads(core, site, plan);
  if (!is_clean || clean_era == ub.shadow.era()) return;
  // What one of its stores has made stale, another may have written.
  for (const Run& run : runs_) {
    if (plan.points()[run.point].kind == Kind::Store) tracker.add_store(ub, run.span());
  }
}

void Reach::add_accesses(Core& core, int64_t site, const Plan& plan, const std::vector<Run>& runs) const {
  Tracker& tracker = core.block->tracker();
  Tracker::OnChip& ub = core.block->marks_of(core, Space::UB);
  for (const Run& hull : hulls_) {
    if (hull.end != 0 && plan.points()[hull.point].kind == Kind::Load) tracker.require(hull.span());
  }
  Touch load;
  load.place = core.running->place;
  load.owner = core.index / 2;
  load.space = Space::UB;
  for (const Run& run : runs) {
    const Point& point = plan.points()[run.point];
    if (run.end == 0) continue;
    if (point.kind == Kind::Store) {
      tracker.add_store(ub, run.span());
      continue;
    }
    load.place.site = static_cast<int32_t>(site + point.site);
    load.element = point.element;
    load.span.assign_run(run.start, run.end - run.start);
    tracker.add(load, &ub);
  }
}

extern "C" void jumar_log_begin(Core* core, const Plan* plan, const Tile* tiles, int64_t has_junk) {
  Tracker& tracker = core->block->tracker();
  if (tracker.in_twin()) return;
  Tracker::OnChip& ub = core->block->marks_of(*core, Space::UB);
  // The AR register is at the end of the guard.
  tracker.keep(ub, Span::dense(plan->memory_size + kGuardBytes - int64_t{sizeof(int64_t)}, sizeof(int64_t)));
  bool is_clean = has_junk == 0;
  for_each_tile(*plan, tiles, Kind::Load,
                [&](const Span& tile) { is_clean = is_clean && ub.shadow.is_clean(tile); });
  if (!is_clean) for_each_tile(*plan, tiles, Kind::Store, [&](const Span& tile) { tracker.keep(ub, tile); });
}

}  // namespace jumar::trace
