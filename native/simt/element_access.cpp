#include "simt/element_access.h"

#include "exec/launch.h"

namespace jumar::threads {

constexpr int64_t kFewestRepeats = 6;

void Footprint::add(int thread, const Run& run) {
  const auto extends = [&](size_t index) {
    if (index >= runs_.size()) return false;
    Run& old = runs_[index];
    if (old.owner != run.owner || run.start > old.end || run.end < old.start) return false;
    old = {run.owner, std::min(old.start, run.start), std::max(old.end, run.end)};
    latest_ = index;
    return true;
  };
  if (!extends(latest_) && !extends(latest_ + 1) && !extends(first_of_thread_)) {
    if (runs_.size() >= limit_) limit_ = std::max(limit_, 2 * sorted().size());
    latest_ = runs_.size();
    runs_.push_back(run);
  }
  if (thread != thread_) first_of_thread_ = latest_;
  thread_ = thread;
}

void Footprint::widen(const Run& run) {
  if (runs_.empty()) runs_.push_back(run);
  runs_[0] = {run.owner, std::min(runs_[0].start, run.start), std::max(runs_[0].end, run.end)};
}

const std::vector<Footprint::Run>& Footprint::sorted() {
  std::sort(runs_.begin(), runs_.end(), [](const Run& first, const Run& second) {
    return std::pair(first.owner, first.start) < std::pair(second.owner, second.start);
  });
  size_t kept = 0;
  for (const Run& run : runs_) {
    if (kept > 0 && runs_[kept - 1].owner == run.owner && runs_[kept - 1].end >= run.start) {
      runs_[kept - 1].end = std::max(runs_[kept - 1].end, run.end);
    } else {
      runs_[kept++] = run;
    }
  }
  runs_.resize(kept);
  return runs_;
}

void Accesses::start(Core& core, const Function& function, int64_t threads) {
  core_ = &core;
  function_ = &function;
  on_chip_ = nullptr;
  marks_.start(core);
  if (function.has_fences != 0) fences_.start(core, threads);
  history_.start(threads, core.block->launch().plan().check_memory);
  records_.assign(function.point_count, {});
  claimed_.clear();
  overtaken_ = core.block->launch().is_parallel();
}

void Accesses::pause() {
  on_chip_ = nullptr;  // a load may be deferred meanwhile
  claimed_.clear();
  overtaken_ = true;
}

uint8_t* Accesses::locate(int thread, int64_t index, int64_t owner, int64_t start, int64_t offset,
                          uint64_t value) {
  marks_.close();
  const Point& point = function_->point(index);
  const Plan& plan = core_->block->launch().plan();
  const auto address = static_cast<int64_t>(start + static_cast<uint64_t>(offset) * point.element);
  const bool writes = point.kind != Kind::Read;
  Bounds bounds;
  bool is_plain = false;  // no mark can come or go
  if (point.space == Space::UB) {
    if (on_chip_ == nullptr) on_chip_ = jumar_memory(core_, Space::UB);
    bounds = {0, plan.capacity[static_cast<int>(Space::UB)], reinterpret_cast<uintptr_t>(on_chip_)};
  } else {
    if (owner < 0 || owner >= plan.buffer_count) owner = buffer_holding(plan, address, writes);
    const Buffer buffer = owner < 0 ? Buffer{} : plan.buffers()[owner];
    if (!writes || buffer.written != 0) bounds = {buffer.address, buffer.address + buffer.size};
    is_plain = point.kind != Kind::Atomic && !marks_.in_twin() &&
               (buffer.marks == nullptr || buffer.marks->is_clean());
  }
  if (address < bounds.low || address > bounds.high - point.element) {
    Region region = region_of(point, {owner, 0, point.element});
    region.start = address;
    jumar_touched(core_, &region);
    return marks_.open_spare();
  }
  if (point.kind == Kind::Atomic && point.space == Space::GM) claim(owner);
  if (plan.checks == 0) return bounds.at(address);
  const Element element{point, owner, address};
  if (!is_plain && marks_.stops(element)) return nullptr;
  note(thread, index, owner, address, offset, value);
  return is_plain ? bounds.at(address) : marks_.open(element, bounds.at(address));
}

void Accesses::note(int thread, int64_t index, int64_t owner, int64_t address, int64_t offset,
                    uint64_t value) {
  const Point& point = function_->point(index);
  Record& record = records_[index];
  const bool on_chip = point.space == Space::UB;
  const bool is_watched =
      point.watched != 0 &&
      (on_chip || core_->block->launch().global_history().watches(static_cast<int32_t>(owner)));
  History::Verdict verdict;
  if (is_watched) verdict = history_.add(thread, index, point.kind, address, point.element, value);
  if (verdict.rival.time != 0)
    report(thread, index, offset, function_->point(verdict.rival.point), verdict.rival.thread, true);
  if (function_->has_fences != 0) {
    const bool is_handed = point.handed == Handed::Always ||
                           (point.handed == Handed::IfAliased &&
                            core_->block->launch().global_history().is_aliased(static_cast<int32_t>(owner)));
    const Ledger::Entry rival = fences_.add(thread, point, address, value, is_handed ? function_->grain : 0);
    if (rival.point != nullptr) report(thread, index, offset, *rival.point, rival.batch->thread, false);
  }
  // The write's region stands for this access.
  if (on_chip && verdict.was_written && point.kind != Kind::Write) return;
  const Footprint::Run run{owner, address, address + point.element};
  if ((point.flags & kHull) == 0) return record.footprint.add(thread, run);
  record.footprint.widen(run);
  if (record.exact == nullptr)
    record.exact = &core_->block->launch().effects().scattered_writes(static_cast<int32_t>(owner));
  record.exact->add(Span::dense(address, point.element));
}

void Accesses::report(int thread, int64_t index, int64_t offset, const Point& earlier, int rival,
                      bool in_block) {
  const Point& point = function_->point(index);
  const auto kind = static_cast<size_t>(earlier.kind);
  const uint32_t bit = 1U << (in_block ? kind : kKinds + kind);
  if ((records_[index].reported & bit) != 0) return;
  records_[index].reported |= bit;
  const Function::Races& races = in_block ? function_->in_block : function_->between_blocks;
  const std::array<int64_t, 4> values{earlier.site, rival, thread, offset};
  jumar_report(core_, point.site, races[kind][static_cast<size_t>(point.kind)], values.data(), values.size());
}

void Accesses::fence(int thread, bool beyond_block) {
  marks_.close();
  history_.fence(thread);
  if (beyond_block && function_->has_fences != 0) fences_.fence(thread);
}

void Accesses::barrier() {
  if (function_->has_fences != 0) fences_.barrier();
  history_.barrier();
}

void Accesses::meet(int first_thread, uint32_t lanes) {
  if (function_->has_fences != 0) fences_.meet(first_thread, lanes);
  history_.meet(first_thread, lanes);
}

// Until the instruction returns, no other host thread has an atomic or a declared write in the buffer.
void Accesses::claim(int64_t owner) {
  Launch& launch = core_->block->launch();
  if (!launch.is_parallel() || std::find(claimed_.begin(), claimed_.end(), owner) != claimed_.end()) return;
  const Buffer& buffer = launch.plan().buffers()[owner];
  core_->block->claim(*core_, Span::dense(buffer.address, buffer.size));
  claimed_.push_back(owner);
}

// Racing writes are judged by their values, so memory must hold this block's own when it declares them.
void Accesses::restore_writes() {
  const auto for_each_kept_run = [&](auto visit) {
    for (int64_t index = 0; index < function_->point_count; ++index) {
      if ((function_->point(index).flags & kKept) == 0) continue;
      for (const Footprint::Run& run : records_[index].footprint.sorted()) visit(run);
    }
  };
  for_each_kept_run([&](const Footprint::Run& run) { claim(run.owner); });
  for_each_kept_run([&](const Footprint::Run& run) { history_.rewrite(run.start, run.end); });
}

void Accesses::declare() {
  if (overtaken_) restore_writes();
  for (int64_t index = 0; index < function_->point_count; ++index) {
    declare_runs(function_->point(index), records_[index].footprint.sorted());
    records_[index].footprint = {};
  }
  if (history_.overflowed() || (function_->has_fences != 0 && fences_.overflowed()))
    core_->block->launch().global_history().give_up();
  history_.forget();
}

// Runs of one length at one distance become one region, unless they are so few that it is by chance: a
// region that is wide and nearly empty is compared with everything in its reach.
void Accesses::declare_runs(const Point& point, const std::vector<Footprint::Run>& runs) {
  for (size_t first = 0, next = 1; first < runs.size(); first = next++) {
    Region region = region_of(point, runs[first]);
    for (; next < runs.size(); ++next, ++region.count[0]) {
      const int64_t stride = runs[next].start - runs[next - 1].start;
      if (runs[next].owner != region.owner || runs[next].end - runs[next].start != region.run) break;
      if (region.count[0] > 1 && stride != region.stride[0]) break;
      region.stride[0] = stride;
    }
    if (region.count[0] < kFewestRepeats) {
      region.count[0] = 1;
      next = first + 1;
    }
    jumar_touched(core_, &region);
  }
}

Region Accesses::region_of(const Point& point, const Footprint::Run& run) {
  const Access atomic = point.space == Space::GM ? Access::Atomic : Access::Update;
  const Access access = std::array{Access::Read, Access::Write, atomic}[static_cast<size_t>(point.kind)];
  return {point.space, run.owner,           access,    point.flags, point.site, 0, point.element,
          run.start,   run.end - run.start, {1, 1, 1}, {}};
}

}  // namespace jumar::threads
