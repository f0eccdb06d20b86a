#include "check/handovers.h"

#include <cstring>

namespace jumar {
namespace {

uint64_t first_element(const Touch& touch) {
  uint64_t bits = 0;
  std::memcpy(&bits, Bounds{}.at(touch.span.start), std::min<int64_t>(touch.element, touch.span.run));
  return bits;
}

bool is_scalar_atomic(const Touch& touch) {
  return touch.access == Access::Atomic && touch.place.on(Pipe::S);
}

}  // namespace

Handover Handovers::role_of(int64_t site) const {
  const HandoverSite* end = sites_.items + sites_.count;
  const HandoverSite* found =
      std::partition_point(sites_.items, end, [&](const HandoverSite& each) { return each.site < site; });
  return found != end && found->site == site ? found->role : Handover::None;
}

Handovers::Use::Use(const Touch& access, Clock& of_its_pipe)
    : touch(access), known(of_its_pipe), before(is_scalar_atomic(access) ? first_element(access) : 0) {}

Handovers::Passed Handovers::pass(const Use& use) {
  const auto& [touch, known, before] = use;
  const Handover role = role_of(touch.place.site);
  const bool listens = role != Handover::None && role != Handover::Signals;
  // Nobody can tell whether a load, a failed swap or a second store of one value has happened.
  const bool signals = is_scalar_atomic(touch) ? first_element(touch) != before : touch.writes();
  const std::scoped_lock lock(mutex_);
  if (listens) listen(touch, known, role);
  if (signals) signal(touch, known);
  return {listens, signals};
}

void Handovers::announce(const Touch& write, const Clock& known, std::shared_ptr<CacheLine> line) {
  const std::scoped_lock lock(mutex_);
  signal(write, known).line = std::move(line);
}

void Handovers::listen(const Touch& touch, Clock& known, Handover role) {
  words_.for_each_near(touch.span, [&](const Word& word) {
    if (!overlap(word.write.span, touch.span)) return Then::Keep;
    known.blocks.join(word.earlier);
    known.blocks.raise(word.write.place.block, word.lanes);
    if (word.write.place.same_pipe(touch.place)) return Then::Keep;
    if (role == Handover::PollsCache) findings_.race({RaceKind::StaleRead, true}, word.write, touch);
    if (word.line) {
      polled_lines_.try_emplace(word.line, word.write, touch);
      if (touch.place.on(Pipe::S)) word.line->polled = CacheLine::poll_of(word.write.place, touch.place);
    }
    return Then::Keep;
  });
  raise_each(known.lanes, known.blocks.of(touch.place.block));
}

Handovers::Word& Handovers::signal(const Touch& touch, Clock known) {
  if (touch.place.on(Pipe::S)) complete(known, touch.place);
  const auto is_same = [&](const Word& old) { return old.write.span == touch.span; };
  Word& word = words_.add(touch.span, INT32_MAX, is_same, [](auto) {});
  // Its value says nothing of the writes before it.
  if (touch.has(kReplaces) || touch.access == Access::Write) word = {};
  const int32_t last_block = word.write.place.block;
  if (last_block != touch.place.block) word.earlier.raise(last_block, std::exchange(word.lanes, {}));
  word.write = touch;
  word.line = nullptr;
  word.earlier.join(known.blocks);
  raise_each(word.lanes, known.lanes);
  return word;
}

void Handovers::finish() {
  for (const auto& [line, pair] : polled_lines_) {
    if (line->flushed == 0) findings_.race({RaceKind::UnflushedWrite, true}, pair.first, pair.second);
  }
}

}  // namespace jumar
