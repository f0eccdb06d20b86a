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

bool Handovers::has_waits() const {
  return std::any_of(sites_.items, sites_.items + sites_.count,
                     [](const HandoverSite& each) { return waits(each.role); });
}

Handover Handovers::role_of(int64_t site) const {
  const HandoverSite* end = sites_.items + sites_.count;
  const HandoverSite* found =
      std::partition_point(sites_.items, end, [&](const HandoverSite& each) { return each.site < site; });
  return found != end && found->site == site ? found->role : Handover::None;
}

Handovers::Use::Use(const Touch& access, Queue& of_its_pipe, int64_t of_its_core)
    : touch(access),
      queue(of_its_pipe),
      deeds(of_its_core),
      before(is_scalar_atomic(access) ? first_element(access) : 0) {}

Handovers::Passed Handovers::pass(const Use& use) {
  const auto& [touch, queue, deeds, before] = use;
  const Handover role = role_of(touch.place.site);
  const bool listens = role != Handover::None && role != Handover::Signals;
  // Nobody can tell whether a load, a failed swap or a second store of one value has happened.
  const bool signals = is_scalar_atomic(touch) ? first_element(touch) != before : touch.writes();
  const std::scoped_lock lock(mutex_);
  if (listens) listen(use, role);
  if (signals && is_scalar_atomic(touch) && is_first_write(touch.span))
    leftovers_.add(touch, Span::dense(reinterpret_cast<int64_t>(&before), touch.span.run));
  if (signals) signal(touch, queue.known);
  return {listens, signals};
}

void Handovers::announce(const Touch& write, const Clock& known, std::shared_ptr<CacheLine> line) {
  const std::scoped_lock lock(mutex_);
  if (!write.has(kAfterwards) && is_first_write(write.span)) leftovers_.add(write, write.span);
  signal(write, known).line = std::move(line);
}

std::vector<Touch> Handovers::polled_before(const Touch& write) {
  const std::scoped_lock lock(mutex_);
  std::vector<Touch> polled;
  words_.for_each_near(write.span, [&](const Word& word) {
    const auto poll = word.polls.find({write.place.block, write.place.core});
    if (poll != word.polls.end() && poll->second < write.place.order && overlap(word.write.span, write.span))
      polled.push_back(word.write);
    return Then::Keep;
  });
  return polled;
}

bool Handovers::is_first_write(const Span& span) {
  bool is_first = true;
  words_.for_each_near(span, [&](const Word& word) {
    is_first = is_first && !overlap(word.write.span, span);
    return Then::Keep;
  });
  return is_first;
}

void Handovers::listen(const Use& use, Handover role) {
  const Touch& touch = use.touch;
  Clock& known = use.queue.known;
  std::vector<const Span*> unchanged;
  if (waits(role)) unchanged = leftovers_.unchanged_for(touch, use.queue, use.deeds);
  words_.for_each_near(touch.span, [&](Word& word) {
    if (!overlap(word.write.span, touch.span)) return Then::Keep;
    const auto hides_it = [&](const Span* flag) { return overlap(*flag, word.write.span); };
    if (std::none_of(unchanged.begin(), unchanged.end(), hides_it)) {
      known.blocks.join(word.earlier);
      known.blocks.raise(word.write.place.block, word.lanes);
      // What a longer write has yet to bring could land on top of a later one.
      if (polls(role) && (word.write.span.bytes() <= kLineBytes || covers(touch.span, word.write.span)))
        word.polls.try_emplace({touch.place.block, touch.place.core}, touch.place.order);
    }
    if (word.write.place.same_pipe(touch.place)) return Then::Keep;
    if (role == Handover::PollsCache) findings_.race({RaceKind::StaleRead, true}, word.write, touch);
    if (word.line) polled_lines_.try_emplace(word.line, word.write, touch);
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
  word.polls.clear();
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
