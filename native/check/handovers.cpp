#include "check/handovers.h"

#include <cstring>

namespace jumar {
namespace {

uint64_t first_element(const Touch& touch) {
  uint64_t bits = 0;
  std::memcpy(&bits, Bounds{}.at(touch.span.start), std::min<int64_t>(touch.element, touch.span.run));
  return bits;
}

}  // namespace

Handovers::Use::Use(const Touch& atomic, Clock& of_its_pipe)
    : touch(atomic), known(of_its_pipe), before(atomic.place.on(Pipe::S) ? first_element(atomic) : 0) {}

void Handovers::pass(const Use& use) {
  const auto& [touch, known, before] = use;
  const std::scoped_lock lock(mutex_);
  if (is_listener(touch.place.site)) listen(touch, known);
  // Nobody can tell whether a load, a failed swap or a second store of one value has happened.
  if (!touch.place.on(Pipe::S) || first_element(touch) != before) signal(touch, known);
}

void Handovers::listen(const Touch& touch, Clock& known) {
  words_.for_each_near(touch.span, [&](const Word& word) {
    if (overlap(word.span, touch.span)) {
      known.blocks.join(word.earlier);
      known.blocks.raise(word.block, word.lanes);
    }
    return Then::Keep;
  });
  raise_each(known.lanes, known.blocks.of(touch.place.block));
}

void Handovers::signal(const Touch& touch, Clock known) {
  if (touch.place.on(Pipe::S)) complete(known, touch.place);
  Word& word =
      words_.add(touch.span, INT32_MAX, [&](const Word& old) { return old.span == touch.span; }, [](auto) {});
  if (touch.has(kReplaces)) word = {};  // its value says nothing of the atomics before it
  if (word.block != touch.place.block) word.earlier.raise(word.block, std::exchange(word.lanes, {}));
  word.span = touch.span;
  word.block = touch.place.block;
  word.earlier.join(known.blocks);
  raise_each(word.lanes, known.lanes);
}

}  // namespace jumar
