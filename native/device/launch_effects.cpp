#include "device/launch_effects.h"

namespace jumar {
namespace {

// The upper half of the origins is for launches, and the lower half for the device's own.
uint32_t next_launch_origin() {
  constexpr uint32_t kHalf = 1U << (kOriginBits - 1);
  static std::atomic<uint32_t> made{0};
  return kHalf + made++ % kHalf;
}

Mark tainted(Mark mark) { return make_mark(MarkKind::Tainted, origin_of(mark)); }

}  // namespace

void Footprints::take(Footprints& other) {
  sets_.resize(std::max(sets_.size(), other.sets_.size()));
  for (size_t index = 0; index < other.sets_.size(); ++index) sets_[index].take(other.sets_[index]);
}

void Footprints::write(const Plan& plan, Writer writer) {
  for (size_t index = 0; index < sets_.size(); ++index) {
    if (sets_[index].empty()) continue;
    const std::vector<Span> spans = sets_[index].spans();
    const int64_t base = plan.buffers()[index / 2].address, low = spans[0].start;
    int64_t high = low;
    for (const Span& span : spans) high = std::max(high, span.end);
    const bool is_dense = spans.size() == 1 && spans[0].rank == 0;
    writer.put(Record::Footprint, index / 2, index % 2, low - base, high - base, is_dense ? 0 : spans.size());
    if (is_dense) continue;
    for (const Span& span : spans) {
      const PackedSpan packed = PackedSpan::of(span, low);
      writer.put(packed.start, packed.run);
      for (const Span::Level& level : packed.levels) writer.put(level.count, level.stride);
    }
  }
}

uint32_t LaunchEffects::origin_for(const Touch& store, const MarkSource& source) {
  const std::scoped_lock lock(mutex_);
  // Data that went through global memory earlier in this launch stems from where it did then.
  const auto earlier = sources_.find(source.inherited);
  const MarkSource& first = earlier == sources_.end() ? source : earlier->second;
  const auto [found, is_new] =
      stores_.try_emplace({store.place.site, store.owner, first.read.place.site, first.inherited});
  MarkedStore& kept = found->second;
  if (is_new) {
    kept.origin = next_launch_origin();
    sources_.emplace(kept.origin, first);
    if (store.access == Access::Atomic && !store.has(kReplaces)) accumulated_.insert(kept.origin);
  }
  if (is_new || store.place.block < kept.store.place.block) kept = {kept.origin, store, first};
  return kept.origin;
}

ByteSet& LaunchEffects::summed_bytes(int32_t buffer) {
  const std::scoped_lock lock(mutex_);
  return summed_bytes_.try_emplace(buffer, plan_.buffers()[buffer]).first->second;
}

void LaunchEffects::accumulate_marked(const Touch& update, Mark mark) {
  if (mark == 0) return;
  GlobalMarks& target = *marks(update.owner);
  const auto before = target.marked_in(update.span);
  target.write(update.span, mark);
  for (const GlobalMarks::Stretch& old : before) {
    if (kind_of(old.mark) >= kind_of(mark)) target.write(old.span(), old.mark);
  }
  summed_bytes(update.owner).for_each(update.span, [&](const Span& run) {
    target.write(run, tainted(mark));
  });
}

void LaunchEffects::check_accumulation(const Touch& update) {
  GlobalMarks& target = *marks(update.owner);
  const auto marked = target.marked_in(update.span);
  if (marked.empty()) return;
  const std::scoped_lock lock(mutex_);
  Accumulation found{update, 0, INT64_MAX, 0, 0};
  for (const auto& [start, end, mark] : marked) {
    const bool is_term = accumulated_.count(origin_of(mark)) != 0;
    target.write(Span::dense(start, end - start), is_term ? tainted(mark) : 0);
    if (is_term) continue;
    found = {update, std::max(found.mark, mark), std::min(found.low, start), std::max(found.high, end), 0};
  }
  if (found.mark == 0) return;
  Accumulation& kept = accumulations_.try_emplace({update.place.site, update.owner}, found).first->second;
  if (update.place.block < kept.update.place.block) kept.update = update;
  kept.low = std::min(kept.low, found.low);
  kept.high = std::max(kept.high, found.high);
  ++kept.count;
}

void LaunchEffects::add_footprints(Footprints& footprints) {
  const std::scoped_lock lock(mutex_);
  footprints_.take(footprints);
}

ByteSet& LaunchEffects::scattered_writes(int32_t buffer) {
  const std::scoped_lock lock(mutex_);
  return scattered_writes_.try_emplace(buffer, plan_.buffers()[buffer]).first->second;
}

void LaunchEffects::write(Writer writer) {
  for (const auto& entry : scattered_writes_)
    entry.second.for_each(entry.second.whole(),
                          [&](const Span& run) { footprints_.add(entry.first, true, run); });
  footprints_.write(plan_, writer);
  for (const auto& [key, kept] : stores_)
    writer.put(Record::MarkedStore, kept.origin, kept.store, kept.source.read, kept.source.inherited);
  for (const auto& [key, kept] : accumulations_) {
    const int64_t base = plan_.buffers()[kept.update.owner].address;
    writer.put(Record::Accumulation, kept.update, origin_of(kept.mark), kept.low - base, kept.high - base,
               kept.count);
  }
}

}  // namespace jumar
