#include "check/leftover_flags.h"

#include <cstring>

#include "exec/stage.h"

namespace jumar {
namespace {

bool is_all(const Span& span, uint8_t byte) {
  bool is_uniform = true;
  for_each_run(span, [&](int64_t start) {
    const uint8_t* run = Bounds{}.at(start);
    is_uniform = is_uniform && run[0] == byte && std::memcmp(run, run + 1, span.run - 1) == 0;
  });
  return is_uniform;
}

// Of the bytes of a flag that a poll has read.
struct Reading {
  bool was_set = false, is_set = false, has_changed = false;
};

Reading reading_of(const LeftoverFlags::Flag& flag, const Span& polled) {
  Reading reading;
  any_shared(flag.write.span, polled, [&](const Shared& shared) {
    for (int64_t at = 0; at < shared.size; ++at) {
      const uint8_t old = flag.old[flag.old.size() == 1 ? 0 : shared.first_offset + at];
      const uint8_t now = *Bounds{}.at(shared.start + at);
      reading = {reading.was_set || old != 0, reading.is_set || now != 0, reading.has_changed || old != now};
    }
    return false;
  });
  return reading;
}

}  // namespace

void LeftoverFlags::Flag::settle() { is_cleared = is_all(write.span, 0); }

LeftoverFlags::Flag* LeftoverFlags::add(const Touch& write, const Span& old) {
  const uint8_t first = *Bounds{}.at(old.start);
  const bool is_uniform = is_all(old, first);
  if (is_uniform && first == 0) return nullptr;
  Flag& flag = flags_.add(write.span, 0, [](const Flag&) { return false; }, [](auto) {});
  flag.write = write;
  if (is_uniform) {
    flag.old = {first};
  } else {
    for_each_run(old, [&](int64_t start) {
      flag.old.insert(flag.old.end(), Bounds{}.at(start), Bounds{}.at(start + old.run));
    });
  }
  return &flag;
}

std::vector<const Span*> LeftoverFlags::review(const Touch& poll, const Queue& queue, int64_t deeds,
                                               Findings& findings) {
  std::vector<const Span*> unchanged;
  flags_.for_each_near(poll.span, [&](Flag& flag) {
    if (!overlap(flag.write.span, poll.span)) return Then::Keep;
    const Doubt fresh{judge(flag.write, poll, queue, {queue.known, poll.place.block}), deeds};
    const Doubt& doubt = flag.doubts.try_emplace({poll.place.block, poll.place.core}, fresh).first->second;
    if (!doubt.verdict || !doubt.verdict->is_error || doubt.deeds != deeds) return Then::Keep;
    const auto [was_set, is_set, has_changed] = reading_of(flag, poll.span);
    if (was_set && is_set && flag.is_cleared) {
      findings.race(*doubt.verdict, flag.write, poll);
    } else if (was_set && !has_changed) {
      unchanged.push_back(&flag.write.span);
    }
    return Then::Keep;
  });
  return unchanged;
}

}  // namespace jumar
