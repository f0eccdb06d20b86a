#include "check/checker.h"

#include "exec/launch.h"

namespace jumar {

void Checker::start(Launch& launch, int32_t block, bool inherits) {
  launch_ = &launch;
  has_overlays_ = launch.plan().sharing_tiles.count > 0;
  has_drawn_ticket_ = false;
  overlays_.start(launch.plan(), launch.findings(), inherits);
  for (DoubtfulWrites& writes : doubtful_writes_) writes.clear();
  for (const std::unique_ptr<LocalHistory>& history : histories_) {
    if (history) inherits ? history->pass_to(block) : history->clear();
  }
  latest_lines_ = {};
  for (auto& cache : caches_) {
    if (!cache.empty()) cache = {};
  }
}

void Checker::add_global(Core& core, const Touch& touch) {
  GlobalHistory& history = launch_->global_history();
  if (!history.watches(touch.owner)) return;
  Clock& known = core.pipes[touch.place.pipe].known;
  Handovers& handovers = launch_->handovers();
  const Handover role = handovers.role_of(touch.place.site);
  if (!Handovers::waits(role)) ++deeds_[core.index];
  if (Handovers::polls(role) || (touch.access == Access::Atomic && handovers.are_used()))
    handover_uses_.emplace_back(touch, core.pipes[touch.place.pipe], deeds_[core.index]);
  if (Handovers::polls(role)) return;  // it is meant to meet the write
  static const std::shared_ptr<CacheLine> kNoLine;
  const bool is_cached = touch.has(kScalar) && touch.access != Access::Atomic && !history.has_given_up();
  const std::shared_ptr<CacheLine>& line = is_cached ? line_for(touch, known) : kNoLine;
  const std::vector<Touch> polled =
      touch.writes() && role != Handover::None ? handovers.polled_before(touch) : std::vector<Touch>();
  if (touch.access == Access::Write && role == Handover::Signals) handovers.announce(touch, known, line);
  history.add({touch, core, line, polled}, open_writes_);
}

const std::shared_ptr<CacheLine>& Checker::line_for(const Touch& touch, const Clock& known) {
  const int64_t start = launch_->global_history().line_of(touch.span.start);
  std::shared_ptr<CacheLine>*& line = latest_lines_[touch.place.core];
  if (line == nullptr || (*line)->start != start) line = &caches_[touch.place.core][start];
  if (!*line) *line = std::make_shared<CacheLine>(start, known, touch.place);
  return *line;
}

void Checker::flush(const Place& place, std::optional<int64_t> address) {
  auto& cache = caches_[place.core];
  const auto [first, last] = address ? cache.equal_range(launch_->global_history().line_of(*address))
                                     : std::pair(cache.begin(), cache.end());
  for (auto line = first; line != last; ++line) line->second->flushed = place.order;
  cache.erase(first, last);
  latest_lines_ = {};
}

bool Checker::add_on_chip(Core& core, const Touch& touch, int memory, const Bounds& bounds) {
  if (has_overlays_) overlays_.add(touch, memory);
  if (touch.has(kRelayed)) return false;
  if (!doubtful_writes_[memory].empty())
    doubtful_writes_[memory].pass(touch, {core.pipes[touch.place.pipe].known, touch.place.block},
                                  launch_->findings());
  if (!histories_[memory]) histories_[memory] = std::make_unique<LocalHistory>();
  LocalHistory& history = *histories_[memory];
  history.for_each_open(touch, core.pipes[touch.place.pipe].known,
                        [&](const Touch& earlier) { judge_on_chip(core, earlier, touch, memory, bounds); });
  return history.add(touch, core) && !touch.place.on(Pipe::S);
}

[[gnu::noinline]] void Checker::judge_on_chip(Core& core, const Touch& earlier, const Touch& later,
                                              int memory, const Bounds& bounds) {
  Queue& queue = core.pipes[later.place.pipe];
  const auto verdict = judge(earlier, later, queue, {queue.known, later.place.block});
  if (!verdict) return;
  const bool is_refill = verdict->kind == RaceKind::OnlyMutex && later.has(kUnpromised);
  const bool has_no_rule =
      earlier.place.same_pipe(later.place) && (later.place.on(Pipe::FIX) || later.place.on(Pipe::MTE1));
  if (is_refill || has_no_rule) {
    const int64_t start = std::max(earlier.span.start, later.span.start);
    const Span bytes = Span::dense(start, std::min(earlier.span.end, later.span.end) - start);
    core.block->make_copies(memory, bytes);
    suspects_.push_back({*verdict, earlier, later, bytes, bounds.base, digest_of(bytes, bounds.base)});
    return;
  }
  if (verdict->kind == RaceKind::SamePipeMutex && verdict->is_error) {
    doubtful_writes_[memory].add(earlier, later);
    return launch_->findings().race({verdict->kind, false}, earlier, later);
  }
  launch_->findings().race(*verdict, earlier, later);
  // One sync here would also settle whatever follows from this access.
  if (verdict->kind == RaceKind::OnlyMutex)
    queue.known.raise(lane_of(earlier.place.core, kPromised), earlier.place.order);
}

bool Checker::settle() {
  for (const Suspect& suspect : suspects_) {
    if (digest_of(suspect.bytes, suspect.base) == suspect.digest) continue;
    launch_->findings().race(suspect.verdict, suspect.earlier, suspect.later);
  }
  if (!open_writes_.empty()) launch_->global_history().close(open_writes_);
  bool gives_way = false;
  for (const Handovers::Use& use : handover_uses_) {
    const auto [has_listened, has_signalled] = launch_->handovers().pass(use);
    // Or the first block would draw every ticket of a work queue.
    if (has_listened && (!has_signalled || !std::exchange(has_drawn_ticket_, true))) gives_way = true;
  }
  handover_uses_.clear();
  if (has_overlays_) overlays_.end_instruction();
  suspects_.clear();
  return gives_way;
}

}  // namespace jumar
