#include "check/checker.h"

#include "exec/launch.h"

namespace jumar {
namespace {

// Poison is all ones, and arithmetic turns that into other NaNs. The machine cannot tell float16 from
// bfloat16, so it takes what is a NaN in both, and float16's usual one.
bool looks_poisoned(uint64_t bits, int32_t size, bool is_float) {
  const uint64_t ones = ~uint64_t{0} >> (64 - 8 * size), magnitude = bits & ones >> 1;
  if (!is_float) return bits == ones;
  if (size == 2) return magnitude > 0x7F80 || magnitude == 0x7E00;
  if (size == 4) return magnitude > 0x7F800000;
  return size == 8 ? magnitude > 0x7FF0000000000000 : magnitude == ones >> 1;
}

}  // namespace

void Checker::start(Launch& launch) {
  launch_ = &launch;
  overlays_.start(launch.plan(), launch.findings());
  for (DoubtfulWrites& writes : doubtful_writes_) writes.clear();
  for (const std::unique_ptr<OnChip>& memory : memories_) {
    if (!memory) continue;
    memory->history.clear();
    memory->shadow.clear();
  }
  for (auto& cache : caches_) {
    if (!cache.empty()) cache = {};
  }
  sources_.clear();
}

void Checker::add_global(Core& core, const Touch& touch) {
  GlobalHistory& history = launch_->global_history();
  if (touch.access == Access::Atomic) launch_->effects().check_accumulation(touch);
  if (touch.access == Access::Read) read_global_marks(touch);
  if (!history.watches(touch.owner)) return;
  if (touch.writes()) stores_.push_back(touch);
  Clock& known = core.pipes[touch.place.pipe].known;
  if (touch.access == Access::Atomic && launch_->handovers().are_used()) atomics_.emplace_back(touch, known);
  std::shared_ptr<CacheLine> line;
  if (touch.has(kScalar) && touch.access != Access::Atomic && !history.has_given_up()) {
    const int64_t start = history.line_of(touch.span.start);
    std::shared_ptr<CacheLine>& cached = caches_[core.index][start];
    if (!cached) cached = std::make_shared<CacheLine>(start, known, touch.place);
    line = cached;
  }
  history.add({touch, core, std::move(line)}, open_writes_);
}

void Checker::read_global_marks(const Touch& touch) {
  GlobalMarks* marks = launch_->effects().marks(touch.owner);
  if (marks == nullptr) return;
  Mark worst = 0;
  int64_t first = INT64_MAX, bytes = 0;
  marks->for_each_marked(touch.span, [&](int64_t start, int64_t end, Mark mark) {
    worst = std::max(worst, mark);
    first = std::min(first, start);
    bytes += end - start;
  });
  if (worst == 0) return;
  if (touch.has(kScalar))
    return launch_->findings().unwritten(touch, {{}, origin_of(worst)}, first, bytes / touch.element);
  gap_source_ = source_ = source_for(touch, origin_of(worst));
  reads_unwritten_ = true;
  is_spoiled_ = bytes == touch.span.bytes();
}

void Checker::mark_stored(const Touch& store, const Span& span, Shadow::Source source) {
  GlobalMarks* marks = launch_->effects().marks(store.owner);
  if (marks == nullptr) return;
  marks->write(span,
               make_mark(MarkKind::Unwritten, launch_->effects().origin_for(store, sources_[source - 1])));
}

void Checker::flush(const Place& place, std::optional<int64_t> address) {
  auto& cache = caches_[place.core];
  const auto [first, last] = address ? cache.equal_range(launch_->global_history().line_of(*address))
                                     : std::pair(cache.begin(), cache.end());
  for (auto line = first; line != last; ++line) line->second->flushed = place.order;
  cache.erase(first, last);
}

void Checker::add_on_chip(Core& core, const Touch& touch, int memory, const Bounds& bounds) {
  if (launch_->plan().sharing_tiles.count > 0) overlays_.add(touch, memory);
  if (touch.has(kRelayed)) return;
  doubtful_writes_[memory].pass(touch, {core.pipes[touch.place.pipe].known, touch.place.block},
                                launch_->findings());
  if (!memories_[memory]) {
    memories_[memory] = std::make_unique<OnChip>();
    memories_[memory]->shadow.open(bounds.high);
  }
  auto& [history, shadow] = *memories_[memory];
  history.for_each_open(touch, core.pipes[touch.place.pipe].known,
                        [&](const Touch& earlier) { judge_on_chip(core, earlier, touch, memory, bounds); });
  history.add(touch, core);
  if (touch.access != Access::Write) read_shadow(touch, shadow, bounds);
  if (touch.writes()) on_chip_writes_.push_back({&shadow, touch.span, touch.element});
}

void Checker::judge_on_chip(Core& core, const Touch& earlier, const Touch& later, int memory,
                            const Bounds& bounds) {
  Queue& queue = core.pipes[later.place.pipe];
  const auto verdict = judge(earlier, later, queue, {queue.known, later.place.block});
  if (!verdict) return;
  const bool is_refill = verdict->kind == RaceKind::OnlyMutex && later.has(kUnpromised);
  const bool has_no_rule =
      earlier.place.same_pipe(later.place) && (later.place.on(Pipe::FIX) || later.place.on(Pipe::MTE1));
  if (is_refill || has_no_rule) {
    const int64_t start = std::max(earlier.span.start, later.span.start);
    const Span bytes = Span::dense(start, std::min(earlier.span.end, later.span.end) - start);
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

void Checker::read_shadow(const Touch& touch, Shadow& shadow, const Bounds& bounds) {
  const Shadow::State state = shadow.read(touch.span);
  if (touch.has(kScalar)) return read_scalar(touch, state, bounds);
  if (touch.has(kMixed) && state.unwritten_bytes < touch.span.bytes()) return;
  if (!reads_unwritten_) source_ = std::max(source_, state.source);
  if (state.unwritten_bytes == 0) return;
  const Shadow::Source source = state.origin != 0 ? state.origin : source_for(touch);
  if (touch.has(kNeeded) && state.unwritten_bytes == touch.span.bytes()) {
    gap_source_ = source;
    is_spoiled_ = true;
  } else if (touch.has(kInStep) && touch.span.rank <= 1 && touch.span.run % touch.element == 0) {
    shadow.find_gaps(touch.span, touch.element, read_gaps_);
    flows_.push_back({touch.span.bytes() / touch.element, touch.has(kByColumns), read_gaps_.size()});
    gap_source_ = source;
  } else {
    source_ = source;
    reads_unwritten_ = true;
  }
}

void Checker::read_scalar(const Touch& touch, const Shadow::State& state, const Bounds& bounds) {
  Findings& findings = launch_->findings();
  if (state.unwritten_bytes > 0) {
    findings.unwritten(touch, state.origin != 0 ? sources_[state.origin - 1] : MarkSource{},
                       state.first_unwritten, (state.unwritten_bytes + touch.element - 1) / touch.element);
    return;
  }
  if (!reads_unwritten_) source_ = std::max(source_, state.source);
  if (state.source == 0 || !touch.has(kFloat) || touch.span.bytes() != touch.element) return;
  uint64_t bits = 0;
  std::memcpy(&bits, bounds.at(touch.span.start), touch.element);
  if (looks_poisoned(bits, touch.element, true))
    findings.unwritten(touch, sources_[state.source - 1], touch.span.start, 1);
}

Shadow::Source Checker::source_for(const Touch& read, uint32_t inherited) {
  auto source = std::find_if(sources_.begin(), sources_.end(),
                             [&](const MarkSource& old) { return repeats(old.read, read); });
  if (source == sources_.end()) {
    if (sources_.size() == Shadow::kLastSource) sources_.pop_back();
    source = sources_.insert(sources_.end(), {read, inherited});
  }
  return static_cast<Shadow::Source>(source - sources_.begin() + 1);
}

// Fills `gaps_`. False if reads and write do not pair up, as when one leaves its memory and arrives in parts.
bool Checker::follow_flows() {
  if (on_chip_writes_.size() + stores_.size() != 1) return false;
  const Span& span = stores_.empty() ? on_chip_writes_[0].span : stores_[0].span;
  const int64_t element = stores_.empty() ? on_chip_writes_[0].element : stores_[0].element;
  const int64_t written = span.bytes() / element;
  const auto fits = [&](const Flow& flow) {
    return std::max(flow.elements, written) % std::min(flow.elements, written) == 0;
  };
  if (span.rank > 1 || written == 0 || !std::all_of(flows_.begin(), flows_.end(), fits)) return false;
  size_t index = 0;
  for (const Flow& flow : flows_) {
    for (; index < flow.gaps_end; ++index) follow(flow, read_gaps_[index], written);
  }
  return true;
}

void Checker::follow(const Flow& flow, const Shadow::Gap& gap, int64_t written) {
  if (!flow.by_columns) {
    gaps_.push_back({gap.first * written / flow.elements, (gap.end * written - 1) / flow.elements + 1});
  } else if (flow.elements <= written) {
    for (int64_t row = 0; row < written; row += flow.elements)
      gaps_.push_back({row + gap.first, row + gap.end});
  } else {
    const int64_t first = gap.first % written, end = first + std::min(gap.end - gap.first, written);
    gaps_.push_back({first, std::min(end, written)});
    if (end > written) gaps_.push_back({0, end - written});
  }
}

void Checker::report_gaps(const Touch& store) {
  for (const Shadow::Gap& gap : gaps_) {
    for (int64_t element = gap.first; element < gap.end; ++element)
      mark_stored(store, Span::dense(address_in(store.span, element * store.element), store.element),
                  gap_source_);
  }
}

void Checker::spoil_results() {
  for (const Write& write : on_chip_writes_) {
    for_each_run(write.span, [&](int64_t start) {
      write.shadow->unwrite_run(start, start + write.span.run, gap_source_);
    });
  }
  for (const Touch& store : stores_) mark_stored(store, store.span, gap_source_);
}

void Checker::scan_for_poison(const Touch& store) {
  const bool is_float = store.has(kFloat);
  // In narrow integers that were merely computed near unwritten bytes, one -1 proves nothing.
  const int32_t size = is_float || reads_unwritten_ ? store.element : std::max(store.element, 4);
  for_each_run(store.span, [&](int64_t start) {
    for (int64_t at = start; at + size <= start + store.span.run; at += size) {
      uint64_t bits = 0;
      std::memcpy(&bits, Bounds{}.at(at), size);
      if (looks_poisoned(bits, size, is_float)) mark_stored(store, Span::dense(at, size), source_);
    }
  });
}

void Checker::end_instruction() {
  if (!flows_.empty() && !follow_flows()) {
    source_ = gap_source_;
    reads_unwritten_ = true;
  }
  for (const auto& [shadow, span, element] : on_chip_writes_) {
    shadow->write(span, source_);
    if (!gaps_.empty()) shadow->pass_on(span, element, gaps_, gap_source_);
  }
  for (const Suspect& suspect : suspects_) {
    if (digest_of(suspect.bytes, suspect.base) == suspect.digest) continue;
    launch_->findings().race(suspect.verdict, suspect.earlier, suspect.later);
  }
  if (!open_writes_.empty()) launch_->global_history().close(open_writes_);
  for (const Handovers::Use& atomic : atomics_) launch_->handovers().pass(atomic);
  atomics_.clear();
  overlays_.end_instruction();
  for (const Touch& store : stores_) {
    GlobalMarks* marks = launch_->effects().marks(store.owner);
    if (marks != nullptr && store.access != Access::Atomic) marks->write(store.span, 0);
  }
  if (is_spoiled_) {
    spoil_results();
  } else if (!gaps_.empty() && !stores_.empty()) {
    report_gaps(stores_[0]);
  } else if (source_ != 0) {
    for (const Touch& store : stores_) scan_for_poison(store);
  }
  flows_.clear();
  read_gaps_.clear();
  gaps_.clear();
  is_spoiled_ = false;
  on_chip_writes_.clear();
  suspects_.clear();
  stores_.clear();
  source_ = 0;
  reads_unwritten_ = false;
}

}  // namespace jumar
